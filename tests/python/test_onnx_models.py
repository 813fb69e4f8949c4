"""Real models against ONNX Runtime, on every device, without fallback, and at two shapes.

A software driver takes long to compile a plan, so the quick tests give Vulkan one shape in fp16.
The slow ones run both shapes in one session, in each precision.
"""

import numpy as np
import pytest

from onnx_compare import SETTINGS, assert_near, compare, keyword_spotter, oracle, pictures, start
from onnx_text import floats

PHOTOS = ["astronaut.png", "dog.jpg"]

# The input, the mean and the scale of its pixels, and its shapes as batch, height and width.
IMAGE_MODELS = {
    "yunet": ("input", 0, 1, [(1, 320, 320), (2, 96, 160)]),
    "ultraface-rfb-320": ("input", 127, 128, [(1, 240, 320)]),
    "ppocr-cls": ("x", 127.5, 127.5, [(1, 48, 192), (2, 48, 100)]),
    "openseeface-lm0": ("input", 114, 57, [(1, 224, 224), (2, 224, 224)]),
}


# A setting, and which of a model's shapes it gets.
each_setting = pytest.mark.parametrize(
    ("setting", "which"),
    [
        pytest.param("cpu", slice(None), id="cpu"),
        pytest.param("vulkan-fp16", slice(1), id="fp16-first"),
        pytest.param("vulkan-fp16", slice(None), id="fp16-both", marks=pytest.mark.slow),
        pytest.param("vulkan-fp32", slice(None), id="fp32-both", marks=pytest.mark.slow),
    ],
)


def path_of(models, name):
    (path,) = (models / "onnx" / name).glob("*.onnx")
    return path


def test_every_model_has_a_test(models):
    tested = {*IMAGE_MODELS, "mnist", "magika", "silero-vad", "micro-kws-qdq"}
    assert {folder.name for folder in (models / "onnx").iterdir()} == tested


@pytest.mark.parametrize("name", IMAGE_MODELS)
@each_setting
def test_image_model(models, name, setting, which):
    key, mean, scale, shapes = IMAGE_MODELS[name]
    runs = [{key: (pictures(models, PHOTOS[:n], h, w) - mean) / scale} for n, h, w in shapes]
    compare(path_of(models, name), setting, runs[which])


@pytest.mark.parametrize("setting", SETTINGS)
def test_digit(models, setting):
    seven = np.zeros((1, 1, 28, 28), "f4")
    seven[..., 5:8, 6:22] = seven[..., 8:24, 18:21] = 1
    compare(path_of(models, "mnist"), setting, [{"Input3": seven}])


@each_setting
def test_file_types(models, setting, which):
    """Weights and a list of layers, which it is not sure about."""
    files = [(models / f"ncnn/mtcnn-rnet/det2.{kind}").read_bytes() for kind in ("bin", "param")]
    ends = np.int32([list(content[:1024] + content[-1024:]) for content in files])
    compare(path_of(models, "magika"), setting, [{"bytes": ends[:1]}, {"bytes": ends}][which])


@each_setting
def test_voice_activity_over_two_blocks(models, setting, which):
    """Without any noise, the empty bands would hold nothing but the rounding errors of fp16."""
    path = path_of(models, "silero-vad")
    session, reference = start(path, setting), oracle(path)
    for batch in (1, 2)[which]:
        phase = np.outer([120, 190][:batch], np.arange(1088) * 2 * np.pi / 16000)
        vowel = np.float32(sum(np.sin(k * phase) / (4 * k) for k in range(1, 12)))
        vowel += np.random.default_rng(0).normal(0, 0.003, vowel.shape)
        state = np.zeros((2, batch, 128), "f4")
        for first in (0, 512):
            feeds = {"input": vowel[:, first : first + 576], "state": state, "sr": np.array(16000)}
            expected = reference.run(None, feeds)
            assert_near(session.run(feeds), expected, SETTINGS[setting][2])
            state = expected[1]


@each_setting
def test_int8_model_is_within_one_step(models, setting, which):
    model, sizes = keyword_spotter(models)
    content = model.SerializeToString()
    session, reference = start(content, setting), oracle(content)
    for batch in (1, 16)[which]:
        feeds = {model.graph.input[0].name: floats(batch, 1960, seed=batch)}
        pairs = zip(session.run(feeds), reference.run(None, feeds), sizes, strict=True)
        steps = [round(np.abs(got - want).max() / size) for got, want, size in pairs]
        print(f"{steps} steps")
        assert max(steps) <= 1
