"""Model.upscale(), against one pass in ONNX Runtime."""

import pickle

import numpy as np
import pytest
from PIL import Image

import pumice
from upscaling import assert_close, doubling, noise, one_pass, shuffle

PIXELS = noise(50, 37)


def load(model):
    return pumice.load(model.SerializeToString(), "cpu")


def test_one_model_takes_many_pictures_and_options():
    model = load(shuffle())
    for pixels, tile in (PIXELS, 0), (PIXELS, 16), (PIXELS[::-1, 3:], 16), (PIXELS, 16):
        assert_close(model.upscale(pixels, tile=tile), one_pass(shuffle(), pixels))
    twin = pickle.loads(pickle.dumps(model))
    assert_close(twin.upscale(Image.fromarray(PIXELS)), one_pass(shuffle(), PIXELS))


@pytest.mark.parametrize("dtype", ["u1", "<u2", ">u2"])
@pytest.mark.parametrize("shape", [(9, 7), (9, 7, 1), (9, 7, 3)])
def test_every_level_comes_back(dtype, shape):
    pixels = np.random.default_rng(0).integers(0, np.iinfo(dtype).max + 1, shape).astype(dtype)
    result = load(doubling()).upscale(pixels, tile=4)
    assert result.itemsize == pixels.itemsize
    np.testing.assert_array_equal(result, pixels.repeat(2, 0).repeat(2, 1))


def test_the_result_can_go_into_an_array_that_holds_the_picture():
    out = np.zeros((74, 100, 3), "u1")
    corner = out.reshape(-1)[: PIXELS.size].reshape(PIXELS.shape)
    corner[:] = PIXELS
    assert load(doubling()).upscale(corner, tile=8, out=out) is out
    np.testing.assert_array_equal(out, PIXELS.repeat(2, 0).repeat(2, 1))


@pytest.mark.parametrize(
    ("picture", "options", "words"),
    [
        (PIXELS / 255, {}, "uint8 or uint16"),
        (PIXELS.transpose(2, 0, 1), {}, "1 to 4 channels"),
        (PIXELS[:0], {}, "a side has from 1"),
        (Image.fromarray(PIXELS).convert("P"), {}, "convert"),
        (PIXELS, {"out": np.zeros((5, 5, 3), "u1")}, "74, 100, 3"),
        (PIXELS, {"mean": (1, 2)}, "three colours"),
        (PIXELS, {"scale": (1, 0, 1)}, "zero"),
        (PIXELS, {"tile": -1}, "negative"),
    ],
)
def test_refusals(picture, options, words):
    with pytest.raises(ValueError, match=words):
        load(doubling()).upscale(picture, **options)
