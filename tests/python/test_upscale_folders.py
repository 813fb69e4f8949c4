"""What `pumice upscale` does with files and folders: nothing is lost, and nothing is done twice."""

import contextlib
import json
import os
import pty
import resource
import signal
import subprocess
from pathlib import Path

import onnx
import pytest
from PIL import Image

from cli_models import NO_VULKAN, build_mock
from upscaling import assert_close, doubling, noise, read, save


@pytest.fixture
def upscale(pumice, in_tmp_path):
    """Runs the command in a folder that holds the model and an empty `in`."""
    onnx.save(doubling(), "model.onnx")
    Path("in").mkdir()

    def run(*arguments, how=pumice, **options):
        device = [] if "--device" in arguments else ["--device", "cpu"]
        return how("upscale", "model.onnx", *arguments, *device, **options)

    return run


def add(*names, size=(9, 6)):
    for seed, name in enumerate(names):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        save(noise(*size, seed=seed), name)


def files(folder):
    return sorted(str(p.relative_to(folder)) for p in Path(folder).rglob("*") if p.is_file())


def assert_doubled(source, result):
    assert_close(read(result), read(source).repeat(2, 0).repeat(2, 1), levels=0)


def outcomes(done):
    return {Path(file["input"]).name: file["outcome"] for file in json.loads(done.stdout)["files"]}


def test_a_folder_is_mirrored_under_the_same_names(upscale):
    names = ["A.PNG", "b c.Jpeg", "deep/er/写真.png", "d.webp", "ünï.v2.png"]
    add(*(f"in/{name}" for name in names), "in/.hidden.png")
    add("in/other size.png", size=(5, 11))
    Path("in/notes.txt").write_text("no picture")
    Path("in/deep/loop").symlink_to("..")
    done = upscale("in", "out/new")
    assert "6 written" in done.stdout
    assert "leaving out 1 file not named as" in done.stderr
    assert files("out/new") == sorted([*names, "other size.png"])
    for name in files("out/new"):
        assert Image.open(f"out/new/{name}").format == Image.open(f"in/{name}").format
        if name.lower().endswith(".png"):
            assert_doubled(f"in/{name}", f"out/new/{name}")


def test_a_new_format_never_gives_two_results_one_name(upscale):
    add("in/a.jpg", "in/a.png", "in/A.webp", "in/a.jpg.png", "in/b.jpg")
    upscale("in", "out", "--format", "png")
    assert files("out") == ["A.webp.png", "a.jpg.jpg.png", "a.jpg.png", "a.png", "b.png"]
    assert_doubled("in/a.png", "out/a.png")
    assert_doubled("in/a.jpg.png", "out/a.jpg.png")


def test_a_rerun_makes_only_what_is_missing_or_outdated(upscale):
    add("in/a.png", "in/b.png", "in/c.png", "in/d.png")
    upscale("in", "out")
    kept = Path("out/a.png").stat()
    Path("out/b.png").unlink()
    Path("out/c.png").write_bytes(b"")
    os.utime("out/d.png", (0, 0))
    expected = {"a.png": "skipped", "b.png": "written", "c.png": "written", "d.png": "written"}
    assert outcomes(upscale("in", "out", "--json")) == expected
    assert Path("out/a.png").stat().st_ino == kept.st_ino
    assert "4 skipped" in upscale("in", "out").stdout
    assert "4 written" in upscale("in", "out", "--force").stdout


def test_a_bad_file_does_not_stop_the_folder(upscale):
    add("in/a.png", "in/cut.png", "in/z.png")
    Path("in/cut.png").write_bytes(Path("in/cut.png").read_bytes()[:60])
    Path("in/text\x1b[2J.jpg").write_text("no picture")
    Path("in/gone.png").symlink_to("nowhere")
    done = upscale("in", "out", check=False)
    assert done.returncode == 1
    assert "2 written, 3 failed" in done.stdout
    assert all(name in done.stderr for name in ("cut.png", "text\\x1b[2J.jpg", "gone.png"))
    assert files("out") == ["a.png", "z.png"]


def test_an_input_is_never_overwritten(upscale, pumice):
    add("in/a.png", "in/in/a.png")
    Path("link.png").symlink_to("in/a.png")
    Path("same").symlink_to("in")
    before = {name: Path(name).read_bytes() for name in ("in/a.png", "in/in/a.png")}
    for out in ("in/a.png", "./in//a.png", "link.png", "in", "same/"):
        assert "never overwritten" in upscale("in/a.png", out, how=pumice.fails)
    assert "would overwrite" in upscale("in", "same", how=pumice.fails)
    # The result of in/in/a.png would be in/a.png.
    assert "1 written, 1 failed" in upscale("in", ".", "--force", check=False).stdout
    assert {name: Path(name).read_bytes() for name in before} == before


def test_results_within_the_folder_are_no_inputs(upscale):
    add("in/a.png")
    upscale("in", "in/out")
    upscale("in", "in/out", "--force")
    assert files("in") == ["a.png", "out/a.png"]


def test_one_file_goes_where_it_is_told_and_is_always_made(upscale, pumice):
    add("in/a.png", "old.png")
    upscale("in/a.png", "old.png")
    assert_doubled("in/a.png", "old.png")
    upscale("in/a.png", "new/")
    upscale("in/a.png", "new", "--format", "webp")
    upscale("in/a.png", "new/deep/b.JPG", "--quality", 50)
    assert files("new") == ["a.png", "a.webp", "deep/b.JPG"]
    assert Image.open("new/deep/b.JPG").format == "JPEG"
    assert "tells no format" in upscale("in/a.png", "a.bmp", how=pumice.fails)
    assert "disagree" in upscale("in/a.png", "b.png", "--format", "jpg", how=pumice.fails)


def test_standard_output_gets_the_picture_and_nothing_else(upscale):
    add("a.png")
    with Path("result.png").open("wb") as stream:
        upscale("a.png", "/dev/stdout", "--format", "png", stdout=stream)
    assert_doubled("a.png", "result.png")


def test_wrong_words_are_explained(upscale, pumice):
    assert "needs an IN and an OUT" in upscale("in", how=pumice.fails, status=2)
    assert "name their folder" in upscale("a.png", "b.png", "out", how=pumice.fails, status=2)
    assert "no such file" in upscale("absent", "out", how=pumice.fails)
    assert "Not a directory" in upscale("model.onnx/a.png", "out", how=pumice.fails)
    assert "cannot be zero" in upscale("in", "out", "--scale", 0, how=pumice.fails)
    assert "holds no PNG" in upscale("in", "out", how=pumice.fails)
    assert "must be one too" in upscale("in", "model.onnx", how=pumice.fails)
    assert not Path("out").exists()


def test_a_full_disk_leaves_no_part_of_a_file(upscale):
    add("in/large.png", size=(200, 200))
    add("in/small.png")
    done = upscale(
        "in",
        "out",
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)),
    )
    assert "cannot write out/large.png" in done.stderr
    assert files("out") == ["small.png"]


def test_several_devices_share_a_folder(upscale):
    add(*(f"in/{i}.png" for i in range(24)), size=(40, 30))
    done = upscale("in", "out", "--device", "vulkan,cpu", "--json")
    assert {file["device_id"] for file in json.loads(done.stdout)["files"]} == {"vulkan:0", "cpu"}
    for name in files("in"):
        assert_doubled(f"in/{name}", f"out/{name}")


def test_all_may_stand_among_other_devices(upscale):
    add("in/a.png")
    assert "1 written" in upscale("in", "out", "--device", "all,cpu", env=NO_VULKAN).stdout


def test_the_work_of_a_lost_device_goes_to_the_others(upscale):
    add(*(f"in/{i}.png" for i in range(9)))
    mock = build_mock(".")
    done = upscale("in", "out", "--device", "cpu,cpu,cpu", env=mock(losses=2))
    assert done.stderr == 2 * "pumice: warning: cpu does no more work: it has been unplugged\n"
    for name in files("in"):
        assert_doubled(f"in/{name}", f"out/{name}")

    flags = ["--device", "cpu,cpu", "--threads", 1, "--json"]
    done = upscale("in", "none", *flags, env=mock(losses=2), check=False)
    assert (done.returncode, set(outcomes(done).values())) == (1, {"failed", "not tried"})
    assert "no device is left" in done.stderr
    assert not Path("none").exists()


def start(pumice, **options):
    command = [pumice.program, "upscale", "model.onnx", "in", "out", "--device", "cpu"]
    environment = pumice.environment({"TERM": "xterm"})
    return subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, **options)


def test_only_a_terminal_gets_a_progress_bar(upscale, pumice):
    add("in/a.png", "in/b.png")
    assert upscale("in", "quiet").stderr == ""
    ours, theirs = pty.openpty()
    shown = b""
    with start(pumice, stderr=theirs) as process, contextlib.suppress(OSError):
        os.close(theirs)
        while True:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert process.returncode == 0
    assert b"#] 100%  2 of 2" in shown
    assert shown.endswith(b"\r\x1b[K")


def test_an_interrupted_run_leaves_whole_files_and_can_go_on(upscale, pumice):
    add(*(f"in/{i:02}.png" for i in range(40)), size=(90, 60))
    with start(pumice) as process:
        while process.poll() is None and not any(Path("out").glob("*.png")):
            pass
        process.send_signal(signal.SIGINT)
    for name in files("out"):
        assert_doubled(f"in/{name}", f"out/{name}")
    assert "skipped" in upscale("in", "out").stdout
    assert files("out") == files("in")
