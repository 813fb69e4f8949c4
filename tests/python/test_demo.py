"""The demo's denoiser does better than the best blur."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFilter

import pictures

DEMO = Path(pictures.__file__).parent


def psnr(image, clean):
    return -10 * np.log10(np.mean((np.asarray(image) / 255 - clean) ** 2))


@pytest.mark.parametrize(
    ("device", "width", "height"), [("auto", 320, 200), ("vulkan", 320, 200), ("vulkan", 317, 193)]
)
def test_denoiser_beats_every_gaussian_blur(pumice, tmp_path, device, width, height):
    with Image.open(DEMO / "noisy.png") as picture:
        noisy = picture.crop((0, 0, width, height))
    noisy.save(tmp_path / "noisy.png")
    flags = ["-i", tmp_path / "noisy.png", "--png", "-o", tmp_path, "--device", device]
    pumice("run", DEMO / "denoise.param", *flags)

    clean = pictures.scene()[:height, :width]
    blurs = [noisy.filter(ImageFilter.GaussianBlur(tenths / 10)) for tenths in range(5, 20)]
    with Image.open(tmp_path / "0_clean.png") as result:
        assert psnr(result, clean) > max(psnr(blur, clean) for blur in blurs) + 4
