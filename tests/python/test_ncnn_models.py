"""Real models against the ncnn wheel's fp32 result, on every device and at two sizes.

A software driver compiles each plan for some ten seconds. So on Vulkan each size gets one
precision, unless PUMICE_THOROUGH is set. Images in fp32, and the longest of the detectors, are left
to the slow tests.
"""

import os
from itertools import product

import numpy as np
import pytest
from PIL import Image

from ncnn_nets import DEVICES, run_pumice, run_wheel, warp

THOROUGH = bool(os.environ.get("PUMICE_THOROUGH"))

# The flags, and the greatest relative L2 error.
SETTINGS = {
    "cpu": (DEVICES["cpu"], 1e-3),
    "vulkan-fp32": ([*DEVICES["vulkan"], "--precision", "fp32"], 1e-3),
    "vulkan-fp16": ([*DEVICES["vulkan"], "--precision", "fp16"], 2e-2),
}

RETINA_OUTPUTS = [
    f"face_rpn_{kind}_stride{stride}"
    for stride in (32, 16, 8)
    for kind in ("cls_prob_reshape", "bbox_pred", "landmark_pred")
]

# The input, the mean and the scale of its pixels, its sizes, and the default outputs.
IMAGE_MODELS = {
    "realesr-animevideov3-x2": ("data", 0, 255, [(32, 32), (21, 37)], ["output"]),
    "waifu2x-upconv7-photo": ("Input1", 0, 255, [(40, 40), (31, 45)], ["Eltwise4"]),
    "ultraface-rfb-320": ("input", 127, 128, [(240, 320), (97, 131)], ["boxes", "scores"]),
    "fastestdet": ("input.1", 0, 255, [(352, 352), (96, 160)], ["758"]),
    "retinaface-mnet025": ("data", 0, 1, [(240, 320), (101, 75)], RETINA_OUTPUTS),
    "mtcnn-rnet": ("data", 127.5, 128, [(24, 24)], ["conv5-2", "prob1"]),
    "yolov5n-pnnx": ("in0", 0, 255, [(192, 192), (96, 160)], ["out0", "out1", "out2"]),
}


LONGEST = ["retinaface-mnet025", "yolov5n-pnnx"]


def runs(sizes, *names):
    """A size and a setting for each, after the model's name if that is given."""
    pairs = [(size, "cpu") for size in sizes]
    pairs += [(sizes[0], "vulkan-fp16"), (sizes[-1], "vulkan-fp32")]
    slow = ["vulkan-fp32", *("vulkan-fp16" for name in names if name in LONGEST)]
    return [
        pytest.param(*names, size, setting, marks=pytest.mark.slow if setting in slow else ())
        for size, setting in (product(sizes, SETTINGS) if THOROUGH else pairs)
    ]


def param_of(models, name):
    (param,) = (models / "ncnn" / name).glob("*.param")
    return param


def picture(models, name, height, width):
    image = Image.open(models / "images" / name).convert("RGB").resize((width, height))
    return np.ascontiguousarray(np.asarray(image, np.float32).transpose(2, 0, 1))


def assert_near(results, expected, tolerance):
    for index, (got, want) in enumerate(zip(results, expected, strict=True)):
        assert got.shape == want.shape, index
        error = np.linalg.norm(got - want) / np.linalg.norm(want)
        print(f"relative error {error:.1e}")  # For `pytest -rP` to show.
        assert error <= tolerance, index


def test_every_model_has_a_test(models):
    tested = {*IMAGE_MODELS, "dtln-1", "rife-contextnet", "yolov5-lite-int8"}
    assert {folder.name for folder in (models / "ncnn").iterdir()} == tested


@pytest.mark.parametrize(
    ("name", "size", "setting"),
    [run for name, model in IMAGE_MODELS.items() for run in runs(model[3], name)],
    ids=str,
)
def test_image_model(pumice, models, tmp_path, name, size, setting):
    blob, mean, scale, _, outputs = IMAGE_MODELS[name]
    flags, tolerance = SETTINGS[setting]
    param = param_of(models, name)
    feeds = {blob: (picture(models, "astronaut.png", *size) - mean) / scale}
    results = run_pumice(pumice, param, feeds, [], tmp_path, *flags)
    assert_near(results, run_wheel(param, feeds, outputs), tolerance)


@pytest.mark.parametrize("setting", SETTINGS)
def test_speech_model_over_two_blocks(pumice, models, tmp_path, setting):
    flags, tolerance = SETTINGS[setting]
    param, states = param_of(models, "dtln-1"), np.zeros((4, 128), np.float32)
    for block in np.random.default_rng(1).normal(0, 0.1, (2, 1, 512)):
        feeds = {"in0": np.abs(np.fft.rfft(block)).astype(np.float32)}
        feeds |= {f"in{index + 1}": state[None] for index, state in enumerate(states)}
        expected = run_wheel(param, feeds, ["out1", "out0"])
        assert_near(run_pumice(pumice, param, feeds, [], tmp_path, *flags), expected, tolerance)
        states = expected[0]


@pytest.mark.parametrize(("size", "setting"), runs([(64, 64), (32, 96)]), ids=str)
def test_frame_interpolation(pumice, models, tmp_path, size, setting):
    """The wheel lacks rife.Warp, so it computes what each warp reads and NumPy does the rest."""
    flags, tolerance = SETTINGS[setting]
    param = param_of(models, "rife-contextnet")
    rows, columns = np.mgrid[: size[0] // 2, : size[1] // 2]
    flow = np.float32([3 * np.sin(rows / 5), 4 * np.cos(columns / 7)])
    flow_blob = "flow.1" if size == (64, 64) else "flow.0"  # The application feeds this one too.
    feeds = {"input.1": picture(models, "astronaut.png", *size) / 255, flow_blob: flow}

    text = param.read_text()
    (tmp_path / "plain.param").write_text(text.replace("rife.Warp", "BinaryOp"))
    (tmp_path / "plain.bin").write_bytes(param.with_suffix(".bin").read_bytes())
    warps = [line.split()[4:6] for line in text.splitlines() if line.startswith("rife.Warp")]
    expected = [warp(*run_wheel(tmp_path / "plain.param", feeds, blobs)) for blobs in warps]
    assert_near(run_pumice(pumice, param, feeds, [], tmp_path, *flags), expected, tolerance)


ANCHORS = [[10, 13, 16, 30, 33, 23], [30, 61, 62, 45, 59, 119], [116, 90, 156, 198, 373, 326]]


def decode(heads, width):
    """The class scores and the corners of every candidate box."""
    scores, boxes = [], []
    for head, stride, anchors in zip(heads, (8, 16, 32), ANCHORS, strict=True):
        values = 1 / (1 + np.exp(-head))
        cells = np.stack(np.divmod(np.arange(head.shape[1]), width // stride)[::-1], axis=1)
        centres = (values[..., :2] * 2 - 0.5 + cells) * stride
        halves = (values[..., 2:4] * 2) ** 2 * np.reshape(anchors, (3, 1, 2)) / 2
        boxes.append(np.concatenate([centres - halves, centres + halves], axis=2).reshape(-1, 4))
        scores.append((values[..., 4:5] * values[..., 5:]).reshape(-1, 80))
    return np.concatenate(scores), np.concatenate(boxes)


def overlap(a, b):
    shared = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


def assert_detections_recur(first, second):
    """Each box that `first` is sure of is in `second` too, with a similar score for its class."""
    (scores, boxes), (other_scores, other_boxes) = first, second
    sure = np.argwhere(scores > 0.4)
    assert len({label for _, label in sure}) >= 2
    for index, label in sure:
        rivals = np.flatnonzero(other_scores[:, label] > scores[index, label] - 0.15)
        assert any(overlap(boxes[index], other_boxes[rival]) > 0.7 for rival in rivals), label


@pytest.mark.parametrize(("size", "setting"), runs([(480, 640), (288, 384)]), ids=str)
def test_int8_detector_finds_the_same(pumice, models, tmp_path, size, setting):
    """Packed, the wheel rescales depthwise sums by an approximate reciprocal, so it runs unpacked.
    The CPU then gives its numbers. On a GPU a rounding may fall the other way and spread through
    the network, so only the objects must be the same."""
    param = param_of(models, "yolov5-lite-int8")
    feeds = {"images": picture(models, "dog.jpg", *size) / 255}
    results = run_pumice(pumice, param, feeds, [], tmp_path, *SETTINGS[setting][0])
    heads = run_wheel(param, feeds, ["output", "917", "937"], packing=False)
    if setting == "cpu":
        assert_near(results, heads, SETTINGS[setting][1])
    found, expected = decode(results, size[1]), decode(heads, size[1])
    assert_detections_recur(expected, found)
    assert_detections_recur(found, expected)
