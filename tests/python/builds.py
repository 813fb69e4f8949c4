"""Where the source tree lies, and the build that is being tested."""

import ctypes
import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
GPU = "webgpu" if os.environ.get("PUMICE_ALL_ON_WEBGPU") else "vulkan"


def library_beside_program():
    return Path(os.environ.get("PUMICE", ROOT / "build/pumice")).resolve().parent / "libpumice.so"


def loadable_library():
    """A sanitized library would end a process that did not start with the sanitizer."""
    path = library_beside_program()
    if b"__asan_init" in path.read_bytes() and not hasattr(ctypes.CDLL(None), "__asan_init"):
        return ROOT / "build/libpumice.so"
    return path


def run_sanitized(script, *arguments):
    """Runs a Python program with the sanitizers' runtime, if the library has them."""
    needed = subprocess.check_output(["ldd", library_beside_program()], text=True)
    environment = os.environ | {
        "LD_PRELOAD": " ".join(re.findall(r"libasan\S* => (\S+)", needed)),
        # Python does not free all its memory.
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0",
    }
    command = [sys.executable, script, *arguments]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
