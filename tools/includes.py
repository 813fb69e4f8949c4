"""Checks that includes respect the layers.

A folder of src/ includes only itself, the folders before it in the table of docs/architecture.md,
and the public headers. The public headers and their clients include nothing from src/.
"""

import re
from collections.abc import Iterator
from pathlib import Path

ARCHITECTURE = Path(__file__).resolve().parents[1] / "docs/architecture.md"
LAYERS = re.findall(r"^\| `src/(\w+)/` \|", ARCHITECTURE.read_text(), re.MULTILINE)
CLIENTS = ["include", "cli", "plugins", "python", "examples"]
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)')


def c_files(root: Path, folders: list[str]) -> list[Path]:
    return sorted(path for folder in folders for path in (root / folder).rglob("*.[ch]"))


def part_of(root: Path, path: Path) -> str:
    """The layer that holds `path`, or else its top folder."""
    parts = path.resolve().relative_to(root).parts
    return parts[1] if parts[0] == "src" else parts[0]


def violations(root: Path) -> Iterator[str]:
    for path in c_files(root, ["src", *CLIENTS]):
        own, shown = part_of(root, path), path.relative_to(root)
        if own not in LAYERS + CLIENTS:
            yield f"{shown}: '{own}' is no layer; add it to docs/architecture.md"
            continue
        allowed = {own, "include", *(LAYERS[: LAYERS.index(own)] if own in LAYERS else [])}
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if not (match := INCLUDE.match(line)):
                continue
            places = (folder / match[1] for folder in (path.parent, root / "src"))
            header = next((place for place in places if place.exists()), None)
            if header and part_of(root, header) not in allowed:
                yield f"{shown}:{number}: '{own}' may not include {match[1]}"
