"""Counts the results of cmocka's programs, of pytest and of the other checks."""

import os
import re
from collections import Counter
from xml.etree import ElementTree


class Tally:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.failures: list[str] = []
        self.omissions: list[str] = []

    def add(self, outcome: str, name: str, count: int = 1) -> None:
        self.counts[outcome] += count
        if count and outcome != "passed":
            (self.failures if outcome == "failed" else self.omissions).append(name)

    def require(self, name: str, succeeded: bool) -> bool:
        self.add("failed", name, int(not succeeded))
        return succeeded

    def include(self, other: "Tally") -> None:
        self.counts += other.counts
        self.failures += other.failures
        self.omissions += other.omissions


def count_cmocka(tally: Tally, program: ElementTree.Element) -> None:
    """Counts the cases in one program's output. A case that began and did not end has failed."""
    name, output = program.get("name", ""), program.findtext("system-out", "")
    passed = output.count("[       OK ]")
    skipped = sum(map(int, re.findall(r"\[  SKIPPED \] (?:\S+: )?(\d+) test\(s\)", output)))
    unfinished = output.count("[ RUN      ]") - passed - skipped
    tally.add("passed", name, passed)
    tally.add("skipped", f"cases of {name}", skipped)
    # A program can also fail after its last case, with a leak.
    tally.add("failed", name, max(unfinished, int(program.get("status") != "run")))


def count_pytest(tally: Tally, test: ElementTree.Element) -> None:
    name = f"{test.get('classname')}.{test.get('name')}"
    if test.find("failure") is not None or test.find("error") is not None:
        tally.add("failed", name)
    else:
        tally.add("passed" if test.find("skipped") is None else "skipped", name)


def summarise(tally: Tally) -> bool:
    if os.environ.get("CI") == "true":
        tally.require("nothing may be skipped in CI", not tally.omissions)
    print()
    for name in tally.omissions:
        print(f"Skipped: {name}")
    for name in tally.failures:
        print(f"FAILED: {name}")
    print(", ".join(f"{tally.counts[word]} {word}" for word in ("passed", "failed", "skipped")))
    return not tally.failures
