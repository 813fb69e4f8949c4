"""`pumice bench --trace`."""

import json
import resource
from itertools import pairwise
from pathlib import Path

import pytest

from cli_models import classifier, write_model
from lesser import needs

pytestmark = pytest.mark.usefixtures("in_tmp_path")

ON_CPU = ["--device", "cpu", "--shape", "3x6x7", "--runs", 1]


def read_trace(text):
    """The spans of each track by its name, in the order of time, with their ends in nanoseconds."""
    events = json.loads(text)["traceEvents"]
    tracks = {}
    for track in (event for event in events if event["name"] == "thread_name"):
        spans = [event for event in events if event["ph"] == "X" and event["tid"] == track["tid"]]
        for span in spans:
            span["start"] = round(span["ts"] * 1000)
            span["end"] = span["start"] + round(span["dur"] * 1000)
        spans.sort(key=lambda span: span["start"])
        assert all(a["end"] <= b["start"] for a, b in pairwise(spans))
        tracks.setdefault(track["args"]["name"], []).extend(spans)
    assert sum(map(len, tracks.values())) == sum(event["ph"] == "X" for event in events)
    return tracks


@needs("timestamps")
def test_trace_holds_the_first_load_and_the_steps(pumice):
    flags = ["--device", "vulkan", "--shape", "3x6x7", "--runs", 1, "--cache", "off", "--json"]
    plain = json.loads(pumice("bench", classifier(), *flags).stdout)
    report = json.loads(pumice("bench", classifier(), *flags, "--profile", "--trace", "t").stdout)
    for key in ("dispatches", "barriers", "pipelines_compiled", "device_bytes"):
        assert report[key] == plain[key]

    tracks = read_trace(Path("t").read_text(encoding="utf-8"))
    phases = [*tracks["model"], *tracks["device"], *tracks["session"]]
    names = ["parse", "open", "import", "lower", "weights", "record"]
    assert [phase["name"] for phase in phases] == names
    assert phases[0]["start"] == 0
    assert all(a["end"] <= b["start"] for a, b in pairwise([*phases, *tracks["steps"]]))
    phase = dict(zip(names, phases, strict=True))
    for name in ("import", "lower", "weights"):
        assert phase[name]["dur"] == pytest.approx(report[f"{name}_ms"] * 1000, abs=0.01)

    (whole,), builds = tracks["compiler"], tracks["compiler thread"]
    assert phase["lower"]["start"] < whole["start"] < whole["end"] <= phase["record"]["start"]
    assert all(whole["start"] <= build["start"] < build["end"] <= whole["end"] for build in builds)
    assert len(builds) == report["pipelines_compiled"]
    assert {build["name"] for build in builds} <= {step["kernel"] for step in report["steps"]}

    assert sum(span["dur"] for span in tracks["steps"]) > 0
    for span, step in zip(tracks["steps"], report["steps"], strict=True):
        assert (span["cat"], span["name"]) == (step["kind"], step["kernel"])
        assert span["args"] == {key: step[key] for key in ("flops", "bytes", "nodes")}


def test_names_stay_text(pumice):
    # A stray byte, a surrogate, a slash in two bytes, a code beyond Unicode, half a character.
    broken = b"\xff" + b"\xed\xa0\x80" + b"\xc0\xaf" + b"\xf4\x90\x80\x80" + b"\xe2\x82"
    sound = '"},\\%s\x1bé€😀'
    name = sound + broken.decode(errors="surrogateescape")
    model = write_model(["Input in 0 1 x", f"Sigmoid {name} 1 1 x y"])
    result = pumice("bench", model, *ON_CPU, "--trace", "trace.json")
    (step,) = read_trace(Path("trace.json").read_text(encoding="utf-8"))["steps"]
    assert step["args"]["nodes"] == sound + "\ufffd" * len(broken)
    assert "TFLOP/s" not in result.stdout


def test_a_failure_leaves_the_old_file_and_no_other(pumice):
    def allow_small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    model = classifier()
    Path("out").mkdir()
    Path("out/t").write_text("old")
    pumice.fails("bench", model, "--device", "cpu", "--shape", "4x6x7", "--trace", "out/t")
    flags = ["bench", model, *ON_CPU, "--trace"]
    assert "cannot write out/t" in pumice.fails(*flags, "out/t", preexec_fn=allow_small_files)
    assert "cannot write out/no/t" in pumice.fails(*flags, "out/no/t")
    assert "cannot write out" in pumice.fails(*flags, "out")
    assert [(path.name, path.read_text()) for path in Path("out").iterdir()] == [("t", "old")]


def test_a_link_is_written_through(pumice):
    Path("link").symlink_to("target")
    pumice("bench", classifier(), *ON_CPU, "--trace", "link")
    assert Path("link").is_symlink()
    assert read_trace(Path("target").read_text())["steps"]


def test_standard_output_gets_the_trace_and_nothing_else(pumice):
    result = pumice("bench", classifier(), *ON_CPU, "--trace", "/dev/stdout")
    assert read_trace(result.stdout)["steps"]
