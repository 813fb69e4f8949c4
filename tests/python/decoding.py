"""Counts what decoding allocates. As a program, with allocation_counter.c preloaded, it prints
the count for each token after a prompt.

    python tests/python/decoding.py MODEL.pte STEPS
"""

import ctypes
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from binding import FP16, Model, Session
from builds import ROOT


def count_allocations(folder, script, *arguments):
    """Runs a program of this folder, and gives the counts that it prints."""
    counter = folder / "counter.so"
    source = Path(__file__).with_name("allocation_counter.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-O1", source, "-o", counter], check=True)
    # A sanitizer has an allocator of its own.
    environment = os.environ | {"LD_PRELOAD": str(counter), "PUMICE": str(ROOT / "build/pumice")}
    command = [sys.executable, Path(__file__).with_name(script), *arguments]
    return json.loads(subprocess.check_output(command, env=environment))


def allocations_by_token(path, steps, folder):
    return count_allocations(folder, "decoding.py", path, str(steps))


def feeds(tokens, position):
    return {"input_0": np.int64([tokens]), "input_1": np.int64([position])}


def start_counting():
    process, maps = ctypes.CDLL(None), Path("/proc/self/maps").read_text()
    code = re.search(r"^(\w+)-(\w+) r-xp .*libpumice", maps, re.MULTILINE)
    for name, address in zip(("code_start", "code_end"), code.groups(), strict=True):
        ctypes.c_size_t.in_dll(process, name).value = int(address, 16)
    return ctypes.c_long.in_dll(process, "allocations")


def main(path, steps):
    session = Session(Model(Path(path)), "vulkan", precision=FP16, mask="no-matrices")
    count = start_counting()
    prompt = [1, 2, 3, 4, 5]
    (logits,) = session.run(feeds(prompt, 0))
    counts = []
    for position in range(len(prompt), len(prompt) + int(steps)):
        count.value = 0
        (logits,) = session.run(feeds([logits.argmax()], position))
        counts.append(count.value)
    print(counts)


if __name__ == "__main__":
    main(*sys.argv[1:])
