"""The examples of compute.h and vulkan.h, the classifier's labels, and the replay's benchmark."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
from PIL import Image

from ncnn_nets import run_wheel
from onnx_text import parse
from test_library import LINK, ROOT, STRICT, output_of

EXAMPLES = ROOT / "examples"


def build(folder, source, *shaders, libraries=()):
    for shader in shaders:
        words = folder / f"{shader}.inc"
        output_of("glslangValidator", "-V", "-x", "-o", words, source.with_name(shader))
    output_of(
        "cc",
        *STRICT,
        "-Wno-missing-field-initializers",
        f"-I{folder}",
        source,
        *LINK,
        *libraries,
        "-o",
        folder / "program",
    )
    return folder / "program"


def test_saxpy_takes_under_thirty_lines(tmp_path):
    assert len((EXAMPLES / "saxpy.c").read_text().splitlines()) < 30
    program, code = build(tmp_path, EXAMPLES / "saxpy.c"), tmp_path / "saxpy.spv"
    output_of("glslangValidator", "-V", "-o", code, EXAMPLES / "saxpy.comp")
    assert output_of(program, code) == "12 24 36 48\n"

    code.write_bytes(code.read_bytes()[:-4])
    result = subprocess.run([program, code], capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "saxpy.spv: " in result.stderr


def test_upscale_passes_a_frame_through_shader_network_and_shader(models, tmp_path):
    shaders = "expose.comp", "vignette.comp"
    program = build(tmp_path, EXAMPLES / "upscale.c", *shaders, libraries=["-lvulkan"])
    (param,) = (models / "ncnn/realesr-animevideov3-x2").glob("*.param")
    frame = Image.open(models / "images/astronaut.png").convert("RGB").resize((37, 21))
    frame.save(tmp_path / "in.ppm")
    assert output_of(program, param, tmp_path / "in.ppm", tmp_path / "out.ppm") == ""

    exposed = (np.asarray(frame)[:, ::-1] / 255 * 0.875).astype("f2").astype("f4")
    feeds = {"data": np.ascontiguousarray(exposed.transpose(2, 0, 1))}
    (upscaled,) = run_wheel(param, feeds, ["output"])
    y, x = ((np.arange(count) + 0.5) / count - 0.5 for count in upscaled.shape[1:])
    wanted = np.clip(upscaled * (1 - y[:, None] ** 2 - x**2), 0, 1).transpose(1, 2, 0) * 255
    got = np.asarray(Image.open(tmp_path / "out.ppm"))
    assert got.shape == (42, 74, 3)
    assert np.abs(got - wanted).max() < 1  # Half a step from rounding, and a little from fp16.


def test_classify_refuses_labels_with_a_class_too_many(in_tmp_path):
    onnx.save(parse("g (float[1,3,2,2] x) => (float[1,3,1,1] y) { y = GlobalMaxPool(x) }"), "m")
    Image.new("RGB", (2, 2)).save("photo.png")
    Path("labels").write_text("background\nred\ngreen\nblue\n")
    command = [sys.executable, EXAMPLES / "python/classify.py", "m", "photo.png", "--device=cpu"]
    done = subprocess.run([*command, "--labels=labels"], capture_output=True, check=False)
    assert (done.returncode, done.stdout) == (2, b"")
    assert b"4 lines for 3 classes" in done.stderr


def test_the_benchmark_checks_its_replays(tmp_path):
    program = build(tmp_path, ROOT / "bench/replay.c", "replay.comp")
    assert re.search(
        r": 5 replays, in microseconds: .* median \d", output_of(program, "vulkan", "5")
    )
