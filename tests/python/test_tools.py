"""The checks behind `make test` notice what they are there to notice."""

import time
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest

import includes
from commands import once
from tally import Tally, count_cmocka


@pytest.mark.parametrize(
    ("source", "include", "allowed"),
    [
        ("src/graph/a.c", '"base/x.h"', True),
        ("src/gpu/vulkan/a.c", '"gpu/x.h"', True),
        ("src/base/a.c", "<stdio.h>", True),
        ("cli/a.c", '"x.h"', True),
        ("src/base/a.c", '"gpu/x.h"', False),
        ("src/base/a.c", '"../gpu/x.h"', False),
        ("src/unheard_of/a.c", "<stdio.h>", False),
        ("cli/a.c", "<base/x.h>", False),
        ("cli/a.c", '"../src/base/x.h"', False),
    ],
)
def test_includes_respect_the_layers(tmp_path, source, include, allowed):
    files = {"src/base/x.h": "", "src/gpu/x.h": "", "cli/x.h": "", source: f"#include {include}\n"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert len(list(includes.violations(tmp_path))) == (0 if allowed else 1)


PASS = "[ RUN      ] a\n[       OK ] a\n"
FAIL = "[ RUN      ] b\n[  FAILED  ] b\n[  FAILED  ] 1 test(s), listed below:\n[  FAILED  ] b\n"
SKIP = "[ RUN      ] c\n[  SKIPPED ] c\n[  SKIPPED ] 1 test(s), listed below:\n[  SKIPPED ] c\n"
CRASH = "[ RUN      ] d\n"


@pytest.mark.parametrize(
    ("output", "status", "expected"),
    [
        (PASS + PASS, "run", (2, 0, 0)),
        (PASS + SKIP, "run", (1, 0, 1)),
        (PASS + FAIL, "fail", (1, 1, 0)),
        (FAIL + CRASH, "fail", (0, 2, 0)),
        (PASS + "ERROR: LeakSanitizer\n", "fail", (1, 1, 0)),
        (FAIL, "run", (0, 1, 0)),
    ],
)
def test_cmocka_cases_are_counted(output, status, expected):
    program = ElementTree.Element("testcase", name="program", status=status)
    ElementTree.SubElement(program, "system-out").text = output
    tally = Tally()
    count_cmocka(tally, program)
    assert tuple(tally.counts[word] for word in ("passed", "failed", "skipped")) == expected
    assert bool(tally.failures) == bool(expected[1])


def test_a_build_that_two_threads_need_is_made_once():
    begun = []

    @once
    def build(preset):
        begun.append(preset)
        time.sleep(0.05)
        return preset == "good"

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(build, ["good", "bad"] * 2)) == [True, False] * 2
    assert sorted(begun) == ["bad", "good"]
