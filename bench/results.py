"""The file of results. It is written after every measurement, so a later command can go on from it.

    {"setup": {...}, "parts": {PART: {NETWORK: {CONTENDER: {...}}}}}

A measurement that has failed holds its cause under "failure".
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from timing import Failure

Entry = dict[str, Any]


class Key(NamedTuple):
    part: str
    network: str
    contender: str


def replace_file(path: Path, text: str) -> None:
    """A reader, or a later command, finds the old content or the new."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def boot() -> str:
    """Tells apart machines that are described alike, whose hosts may still differ in speed."""
    path = Path("/proc/sys/kernel/random/boot_id")
    return path.read_text()[:8] if path.exists() else ""


class Results:
    def __init__(self, path: Path, setup: Entry | None = None) -> None:
        """Without `setup` the file must exist. With it, one that exists must agree."""
        self.path = path
        try:
            is_new = setup and not path.exists()
            saved: Entry = (
                {"setup": setup, "parts": {}} if is_new else json.loads(path.read_bytes())
            )
            self.setup: Entry = dict(saved["setup"])
            self.parts: dict[str, dict[str, dict[str, Entry]]] = dict(saved["parts"])
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise Failure(f"{path} is no file of results: {error}") from None
        for name, value in (setup or {}).items():
            if self.setup.get(name) != value:
                raise Failure(
                    f"{path} was measured with the {name} {self.setup.get(name)!r}, not {value!r}; "
                    "delete it, or name another file with --results"
                )

    def save(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        content = {"setup": self.setup, "parts": self.parts}
        replace_file(self.path, json.dumps(content, indent=1) + "\n")

    def entries(self, part: str) -> dict[Key, Entry]:
        return {
            Key(part, network, contender): entry
            for network, row in self.parts.get(part, {}).items()
            for contender, entry in row.items()
        }

    def get(self, key: Key) -> Entry:
        """Empty unless it was measured with success."""
        entry = self.entries(key.part).get(key, {})
        return {} if "failure" in entry else entry

    def row(self, part: str, network: str, *contenders: str) -> list[Entry]:
        return [self.get(Key(part, network, contender)) for contender in contenders]

    def measure(self, key: Key, function: Callable[[], Entry]) -> None:
        start = time.monotonic()
        try:
            entry = function()
        except Failure as failure:
            entry = {"failure": str(failure), "log": failure.log}
        except Exception as error:
            entry = {"failure": f"{type(error).__name__}: {error}"}
        entry["boot"] = boot()
        self.parts.setdefault(key.part, {}).setdefault(key.network, {})[key.contender] = entry
        self.save()
        time_ms = entry.get("first_result_ms" if key.part == "start" else "median_ms")
        outcome = f"FAILED: {entry['failure']}" if "failure" in entry else f"{time_ms:.3f} ms"
        print(
            *key, outcome, f"(took {time.monotonic() - start:.0f} s)", file=sys.stderr, flush=True
        )
