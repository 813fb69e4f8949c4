"""Holds the public headers against tests/abi.txt, the list of what programs may rely on.

Run it after adding to the interface, and it rewrites the list. It refuses a change that would break
a program which was built for the list.
"""

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
LIST = ROOT / "tests/abi.txt"
CLANG = "clang-14"
HEADING = "# The binary interface on 64-bit systems. `python3 tools/abi.py` writes this.\n"

Node = dict[str, Any]
Facts = dict[str, str]  # Such as {"field pum_tensor.rank": "int at 4"}.


def declarations(source: str, flags: list[str], prefix: str) -> Iterator[Node]:
    """Clang's syntax trees of those whose names have `prefix`."""
    command = [CLANG, *flags, "-xc", "-", "-fsyntax-only", "-Xclang", "-ast-dump=json"]
    command += ["-Xclang", f"-ast-dump-filter={prefix}"]
    dump = subprocess.check_output(command, input=source, text=True)
    for tree in re.findall(r"^\{$.*?^\}$", dump, re.MULTILINE | re.DOTALL):
        yield json.loads(tree)


def members(node: Node, kind: str) -> list[Node]:
    return [member for member in node.get("inner", []) if member["kind"] == kind]


def describe(node: Node) -> Iterator[tuple[str, str]]:
    """A number is left as a C expression between backticks."""
    name, spelled = node["name"], node.get("type", {}).get("qualType", "")
    if node["kind"] == "FunctionDecl" and node.get("inline"):
        return
    if name == "pum_plugin_get":  # A plug-in exports it, and not the library.
        yield f"entry {name}", spelled
    elif node["kind"] == "FunctionDecl":
        yield f"function {name}", spelled
    elif node["kind"] == "TypedefDecl" and not spelled.endswith(f" {name}"):
        yield f"type {name}", spelled
    elif node["kind"] == "RecordDecl" and node.get("completeDefinition"):
        yield f"struct {name}", f"`sizeof({name})` bytes"
    for field in members(node, "FieldDecl"):
        place = f"`offsetof({name}, {field['name']})`"
        yield f"field {name}.{field['name']}", f"{field['type']['qualType']} at {place}"
    for constant in members(node, "EnumConstantDecl"):
        yield f"constant {constant['name']}", f"`{constant['name']}`"


def evaluate(facts: Facts, source: str, flags: list[str]) -> Facts:
    """Has Clang work out the numbers, so that nothing need run on the target."""
    expressions = re.findall("`(.*?)`", "\n".join(facts.values()))
    source += "enum asked {" + ",".join(f"n{i} = {x}" for i, x in enumerate(expressions)) + "};"
    constants = members(next(declarations(source, flags, "asked")), "EnumConstantDecl")
    values = iter(re.findall(r'"ConstantExpr".*?"value": "(-?\d+)"', json.dumps(constants)))
    return {key: re.sub("`.*?`", lambda _: next(values), text) for key, text in facts.items()}


def may_grow(struct: str, facts: Facts) -> bool:
    """If it tells its own size, or if only the library makes it, and hands it out by pointer."""
    functions = [text.partition("(") for key, text in facts.items() if key.startswith("function")]
    callbacks = [text.partition("(*)")[2] for text in facts.values()]
    pointer = f"const {struct} *"
    handed_out = any(pointer in text for text in callbacks + [parts[0] for parts in functions])
    taken = any(f"{struct} *" in parts[2] for parts in functions)
    return has_size(struct, facts) or (handed_out and not taken)


def has_size(struct: str, facts: Facts) -> bool:
    """At its start, or after a plug-in's version."""
    offset = 8 if f"field {struct}.abi" in facts else 0
    return facts.get(f"field {struct}.size") == f"size_t at {offset}"


def read_headers(include: Path = ROOT / "include", target: str | None = None) -> Facts:
    headers = sorted((include / "pumice").glob("*.h"))
    source = "".join(f"#include <pumice/{header.name}>\n" for header in headers)
    flags = [f"-I{include}", *([f"--target={target}", "-idirafter/usr/include"] if target else [])]
    text = "".join(header.read_text() for header in headers)
    macros = re.findall(r"^#define (PUM_\w+) \d", text, re.MULTILINE)
    facts = {f"constant {name}": f"`{name}`" for name in macros}
    for node in declarations(source, flags, "pum_"):
        facts |= describe(node)
    return evaluate(facts, source, flags)


def read_list() -> Facts:
    lines = LIST.read_text().removeprefix(HEADING).splitlines()
    return {key: text for key, _, text in (line.partition(": ") for line in lines)}


def number_in(text: str) -> int:
    """A struct's size, or a field's offset."""
    return int(re.findall(r"\d+", text)[-1])


def breaks(old: Facts, new: Facts) -> Iterator[str]:
    for key, text in old.items():
        kind, name = key.split()
        if key not in new:
            yield f"{key} is gone"
        elif new[key] != text and not (kind == "struct" and may_grow(name, old)):
            yield f"{key} was {text}, and is {new[key]}"
    for key in new.keys() - old.keys():
        struct = key.split()[1].partition(".")[0]
        size = old.get(f"struct {struct}")
        filled_by_caller = size and (has_size(struct, old) or not may_grow(struct, old))
        if size and filled_by_caller and number_in(new[key]) < number_in(size):
            yield f"{key} lies within the old {size}, where an old program leaves padding unset"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--breaking", action="store_true", help="accept a break too")
    facts = read_headers()
    if not parser.parse_args().breaking and (broken := sorted(breaks(read_list(), facts))):
        print(*broken, sep="\n")
        print("That breaks programs. Undo it, or raise SOVERSION and pass --breaking.")
        return 1
    LIST.write_text(HEADING + "".join(f"{key}: {text}\n" for key, text in facts.items()))
    return 0


if __name__ == "__main__":
    sys.exit(main())
