"""Counts the lines of src/ and cli/ that have run in a build made with --coverage."""

import json
import subprocess
from collections import Counter
from pathlib import Path

Lines = dict[tuple[Path, int], bool]  # Whether each has run, by file and number.


def read(root: Path, build: Path) -> Lines:
    """A header's line has run if it has in any file that includes it."""
    lines: Lines = {}
    command = ["gcov", "--json-format", "--stdout", *map(str, build.rglob("*.gcno"))]
    output = subprocess.run(command, cwd=build, capture_output=True, text=True, check=True).stdout
    for unit in map(json.loads, output.splitlines()):
        for file in unit["files"]:
            path = (build / file["file"]).resolve()
            if not any(path.is_relative_to(root / folder) for folder in ("src", "cli")):
                continue
            for line in file["lines"]:
                key = path.relative_to(root), line["line_number"]
                lines[key] = lines.get(key, False) or line["count"] != 0
    return lines


def report(root: Path, build: Path) -> None:
    """Prints a row for each folder, and lists the lines that never ran in a file."""
    lines = read(root, build)
    total, covered = Counter[str](), Counter[str]()
    for (path, _), has_run in lines.items():
        for row in ("/".join(path.parent.parts[:3]), "total"):
            total[row] += 1
            covered[row] += has_run
    for row, count in sorted(total.items()):
        print(f"{row:24} {covered[row]:6} of {count:6} lines {covered[row] / count:7.1%}")
    missed = build / "missed.txt"
    missed.write_text("".join(f"{p}:{n}\n" for (p, n), ran in sorted(lines.items()) if not ran))
    print(f"The others are listed in {missed.relative_to(root)}.")
