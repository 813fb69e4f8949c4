"""The `pumice` command, and `python -m pumice`: they start the program that the package holds."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from pumice import _native


def main() -> None:
    program = Path(_native.__file__).with_name("bin") / "pumice"
    if sys.platform == "win32":
        sys.exit(subprocess.call([program, *sys.argv[1:]]))
    # Python ignores these, and the program would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    os.execv(program, ["pumice", *sys.argv[1:]])


if __name__ == "__main__":
    main()
