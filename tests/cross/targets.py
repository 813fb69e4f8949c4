"""Runs the programs of a cross build, under Wine or qemu."""

import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from builds import ROOT, library_beside_program

WINE = Path("/usr/lib/wine/wine64")
WINE_SERVER = WINE.with_name("wineserver")
WINE_DLLS = Path("/usr/lib/x86_64-linux-gnu/wine/x86_64-windows")
QEMU = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]


@dataclass
class Target:
    build: Path
    library: str
    launcher: list
    suffix: str = ""
    environment: dict = field(default_factory=dict)

    def path(self, path):
        """As this system's users would write it."""
        return "Z:" + str(path).replace("/", "\\") if self.suffix else str(path)

    def run(self, program, *arguments, status=0, env=None, **options):
        command = [*self.launcher, self.build / (program + self.suffix), *arguments]
        result = subprocess.run(
            list(map(str, command)),
            capture_output=True,
            encoding="utf-8",
            env=os.environ | self.environment | (env or {}),
            timeout=1200,
            check=False,
            **options,
        )
        assert result.returncode == status, result.stdout[-2000:] + result.stderr
        return result


def natively(*arguments):
    """What this system's own `pumice` prints."""
    command = [library_beside_program().with_name("pumice"), *arguments]
    return subprocess.check_output([str(word).replace("\\", "/") for word in command], text=True)


def aarch64():
    return Target(ROOT / "build/test-aarch64", "libpumice.so", QEMU)


def windows(prefix):
    environment = {
        "WINEPREFIX": str(prefix),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=",
        "LC_ALL": "C.UTF-8",
    }
    return Target(ROOT / "build/test-windows", "libpumice.dll", [WINE], ".exe", environment)


def make_bare_prefix(prefix):
    """Enough of Windows for a console program. Wine's own installation copies a gigabyte."""
    (prefix / "drive_c/windows").mkdir(parents=True)
    (prefix / "drive_c/windows/system32").symlink_to(WINE_DLLS)
    (prefix / "dosdevices").mkdir()
    (prefix / "dosdevices/c:").symlink_to("../drive_c")
    (prefix / "dosdevices/z:").symlink_to("/")
    (prefix / ".update-timestamp").write_text("disable\n")


def stop_wine(target):
    """Ends the server of this prefix alone."""
    subprocess.run([WINE_SERVER, "--kill"], env=os.environ | target.environment, check=False)
