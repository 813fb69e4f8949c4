"""Real models against ONNX Runtime, on every device, without fallback, and at two shapes."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from onnx_compare import SETTINGS, assert_near, compare, oracle, pictures, start

PHOTOS = ["astronaut.png", "dog.jpg"]

# The input, the mean and the scale of its pixels, and its shapes as batch, height and width.
IMAGE_MODELS = {
    "yunet": ("input", 0, 1, [(1, 320, 320), (2, 96, 160)]),
    "ultraface-rfb-320": ("input", 127, 128, [(1, 240, 320)]),
    "ppocr-cls": ("x", 127.5, 127.5, [(1, 48, 192), (2, 48, 100)]),
    "openseeface-lm0": ("input", 114, 57, [(1, 224, 224), (2, 224, 224)]),
}


@pytest.fixture(params=SETTINGS)
def setting(request):
    return request.param


def path_of(models, name):
    (path,) = (models / "onnx" / name).glob("*.onnx")
    return path


def test_every_model_has_a_test(models):
    tested = {*IMAGE_MODELS, "mnist", "magika", "silero-vad", "micro-kws-qdq"}
    assert {folder.name for folder in (models / "onnx").iterdir()} == tested


@pytest.mark.parametrize("name", IMAGE_MODELS)
def test_image_model(models, name, setting):
    key, mean, scale, shapes = IMAGE_MODELS[name]
    runs = [{key: (pictures(models, PHOTOS[:n], h, w) - mean) / scale} for n, h, w in shapes]
    compare(path_of(models, name), setting, runs)


def test_digit(models, setting):
    seven = np.zeros((1, 1, 28, 28), "f4")
    seven[..., 5:8, 6:22] = seven[..., 8:24, 18:21] = 1
    compare(path_of(models, "mnist"), setting, [{"Input3": seven}])


def test_file_types(models, setting):
    files = [Path(__file__).read_bytes(), (models / "images/dog.jpg").read_bytes()]
    ends = np.int32([list(content[:1024] + content[-1024:]) for content in files])
    compare(path_of(models, "magika"), setting, [{"bytes": ends[:1]}, {"bytes": ends}])


def test_voice_activity_over_two_blocks(models, setting):
    path = path_of(models, "silero-vad")
    session, reference = start(path, setting), oracle(path)
    for batch in (1, 2):
        phase = np.outer([120, 190][:batch], np.arange(1088) * 2 * np.pi / 16000)
        vowel = np.float32(sum(np.sin(k * phase) / (4 * k) for k in range(1, 12)))
        state = np.zeros((2, batch, 128), "f4")
        for first in (0, 512):
            feeds = {"input": vowel[:, first : first + 576], "state": state, "sr": np.array(16000)}
            expected = reference.run(None, feeds)
            assert_near(session.run(feeds), expected, SETTINGS[setting][2])
            state = expected[1]


def test_int8_model_is_within_one_step(models, setting):
    path = path_of(models, "micro-kws-qdq")
    graph = onnx.load(path).graph
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    first = next(node for node in graph.node if node.op_type == "QuantizeLinear")
    (scale, zero), step = (
        (constants[x] for x in first.input[1:]),
        constants[graph.node[-1].input[1]],
    )
    session, reference = start(path, setting), oracle(path)
    for batch in (1, 16):
        levels = np.random.default_rng(batch).integers(-128, 128, (batch, 1960))
        feeds = {graph.input[0].name: np.float32((levels - zero) * scale)}
        (result,), (expected,) = session.run(feeds), reference.run(None, feeds)
        steps = np.rint(np.abs(result - expected) / step).max()
        print(f"{steps:.0f} steps")
        assert result.shape == expected.shape
        assert steps <= 1
