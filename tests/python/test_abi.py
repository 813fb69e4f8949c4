"""The interface is what tests/abi.txt lists, and tools/abi.py tells an addition from a break."""

import shutil
import subprocess

import pytest

import abi

pytestmark = pytest.mark.skipif(not shutil.which(abi.CLANG), reason=f"needs {abi.CLANG}")


def test_the_headers_are_as_listed():
    listed, found = abi.read_list(), abi.read_headers()
    assert not list(abi.breaks(listed, found)), "this change breaks existing programs"
    assert found == listed, "this change is compatible: run `python3 tools/abi.py` to list it"


def test_the_library_exports_what_is_listed():
    command = ["nm", "--dynamic", "--defined-only", abi.ROOT / "build/libpumice.so"]
    exported = subprocess.check_output(command, text=True).split()[2::3]
    listed = {key for key in abi.read_list() if key.startswith("function ")}
    assert {f"function {name}" for name in exported} == listed
    assert all(name.startswith("pum_") for name in exported)


HEADER = """#include <stddef.h>
#define PUM_MOST 8
typedef enum pum_kind { PUM_A, PUM_B } pum_kind;
typedef struct pum_options { size_t size; pum_kind kind; } pum_options;
typedef struct pum_pair { int left, right; } pum_pair;
typedef struct pum_info { void *owner; int count; } pum_info;
typedef void (*pum_fn)(int);
const pum_info *pum_get(const pum_options *options, const pum_pair *pairs);
"""


def facts_of(folder, text):
    (folder / "pumice").mkdir()
    (folder / "pumice/pumice.h").write_text(text)
    return abi.read_headers(folder)


@pytest.fixture(scope="module")
def before(tmp_path_factory):
    return facts_of(tmp_path_factory.mktemp("before"), HEADER)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("PUM_B }", "PUM_B, PUM_C }", None),
        ("typedef void", "void pum_more(void); typedef void", None),
        ("kind; }", "kind; double rate; }", None),
        ("count; }", "count, more, most; }", None),
        ("PUM_A,", "PUM_A, PUM_C,", "constant PUM_B was 1, and is 2"),
        ("MOST 8", "MOST 9", "constant PUM_MOST was 8, and is 9"),
        ("kind; }", "kind; int more; }", "field pum_options.more lies within the old 16 bytes"),
        ("right; }", "right, more; }", "struct pum_pair was 8 bytes, and is 12 bytes"),
        ("left, right", "right, left", "field pum_pair.left was int at 0, and is int at 4"),
        ("int count", "float count", "field pum_info.count was int at 8, and is float at 8"),
        ("(int)", "(long)", "type pum_fn was void (*)(int), and is void (*)(long)"),
        ("*pairs", "*pairs, int more", "function pum_get was"),
        ("pum_get", "pum_fetch", "function pum_get is gone"),
    ],
)
def test_an_addition_is_told_from_a_break(before, tmp_path, old, new, complaint):
    after = facts_of(tmp_path, HEADER.replace(old, new))
    complaints = "\n".join(abi.breaks(before, after))
    assert after != before
    assert complaint in complaints if complaint else not complaints
