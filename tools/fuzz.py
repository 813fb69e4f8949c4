"""Goes on with the search for inputs that break the readers, one target after another.

All that it learns lies in build/fuzz/campaign/TARGET: the corpus, the log of the last round, and
the findings. It prints a line for each target, and fails if there is a finding.
"""

import argparse
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TARGETS = "ncnn-text ncnn-binary onnx pte ptd vgf spirv npy npz pum cache".split()  # noqa: SIM905
KINDS_OF_FINDING = ["crash", "leak", "oom", "undefined"]

# The targets' limits keep honest inputs far below these. libfuzzer.c watches the time.
FLAGS = ["-timeout=0", "-malloc_limit_mb=256", "-rss_limit_mb=2048"]
FLAGS += ["-close_fd_mask=2", "-print_final_stats=1", "-report_slow_units=1000", "-len_control=0"]
# With so much code, keeping accounts of rare features takes longer than running.
FLAGS += ["-entropic=0", "-use_counters=0", "-mutate_depth=3", "-print_funcs=0"]
SANITIZERS = {
    "ASAN_OPTIONS": "malloc_context_size=0:quarantine_size_mb=32",
    "UBSAN_OPTIONS": "print_stacktrace=1",
}


def findings_in(folder: Path) -> set[Path]:
    return {path for kind in KINDS_OF_FINDING for path in folder.glob(f"{kind}-*")}


def cpu_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def sow(target: str, corpus: Path) -> None:
    if not corpus.exists():
        command = [ROOT / "tools/env", "python", ROOT / "tests/fuzz/seeds.py", target, corpus]
        subprocess.run(list(map(str, command)), check=True)
    for path in (ROOT / "tests/fuzz/findings" / target).glob("*"):
        shutil.copy(path, corpus)


def search(program: Path, target: str, folder: Path, seconds: int) -> bool:
    """Counts CPU time, which the clock overstates on a busy machine. Tells whether it was clean."""
    sow(target, folder / "corpus")
    known, start = findings_in(folder), cpu_seconds_of_children()
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            [program, *FLAGS, "corpus"],
            cwd=folder,
            env=os.environ | SANITIZERS | {"FUZZ_TARGET": target},
            stdout=log,
            stderr=log,
        )
        wait_for(process, seconds)
    spent = cpu_seconds_of_children() - start
    runs = re.findall(r"executed_units: (\d+)", (folder / "log").read_text(errors="replace"))
    found = sorted(path.name for path in findings_in(folder) - known)
    clean = process.returncode == 0 and not found
    verdict = "clean" if clean else f"FOUND {' '.join(found)}; see {folder / 'log'}"
    print(f"{target}: {spent:.0f} CPU s, {runs[0] if runs else 0} runs, {verdict}", flush=True)
    return clean


def wait_for(process: subprocess.Popen[bytes], seconds: int) -> None:
    """Asks the fuzzer to end once it has had so much CPU time."""
    while True:
        try:
            process.wait(1)
            return
        except subprocess.TimeoutExpired:
            fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
        if int(fields[11]) + int(fields[12]) >= seconds * os.sysconf("SC_CLK_TCK"):
            process.send_signal(signal.SIGUSR1)
            process.wait()
            return


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=TARGETS, help=f"any of {', '.join(TARGETS)}")
    parser.add_argument("--seconds", type=int, default=600, help="of CPU time for each")
    parser.add_argument("--program", type=Path, default=ROOT / "build/fuzz/tests/fuzz/fuzz_search")
    parser.add_argument("--folder", type=Path, default=ROOT / "build/fuzz/campaign")
    given = parser.parse_args()
    program = given.program.resolve()
    results = [search(program, name, given.folder / name, given.seconds) for name in given.targets]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
