"""Draws every picture that the denoiser sees: random ones to learn from, and the demo's scene.

Pictures are float32 arrays of height x width x RGB, from 0 to 1.
"""

import numpy as np
from PIL import Image, ImageDraw

DEMO_NOISE = 25 / 255
OVERSAMPLING = 3  # Shapes are drawn this much larger and then shrunk, which smooths their edges.


def shrink(canvas: Image.Image) -> np.ndarray:
    return np.asarray(canvas.reduce(OVERSAMPLING), np.float32) / 255


def clip(picture: np.ndarray) -> np.ndarray:
    return np.asarray(np.clip(picture, 0, 1), np.float32)


def clouds(random: np.random.Generator, size: int, cells: int) -> np.ndarray:
    """Smooth variations of brightness, from about -1 to 1."""
    coarse = Image.fromarray(random.uniform(-1, 1, (cells, cells)).astype(np.float32))
    return np.asarray(coarse.resize((size, size), Image.Resampling.BICUBIC))[..., None]


def random_picture(random: np.random.Generator, size: int) -> np.ndarray:
    """Shapes of all sizes that hide one another, which gives edges much like a photograph's."""
    side = size * OVERSAMPLING
    canvas = Image.new("RGB", (side, side))
    draw = ImageDraw.Draw(canvas)
    tint, saturation = random.normal(0, 30, 3), random.uniform(10, 70)
    radii = np.sort(side * 0.03 / random.uniform(0.02, 1, random.integers(3, 50)))[::-1]
    for radius in [4 * side, *radii]:
        color = tuple(int(c) for c in random.uniform(20, 235) + random.normal(tint, saturation))
        center = random.uniform(0, side, 2)
        corners = (center + random.normal(0, radius, (4, 2))).ravel().tolist()
        kind = random.random() if radius < side else 0
        if kind < 0.4:
            draw.ellipse([*(center - radius), *(center + radius)], color)
        elif kind < 0.8:
            draw.polygon(corners, color)
        else:
            draw.line(corners, color, int(random.integers(2, 9)))
    shading = 0.15 * clouds(random, size, 4)
    texture = 0.08 * random.random() ** 3 * clouds(random, size, int(random.integers(8, size // 2)))
    return clip(shrink(canvas) + shading + texture)


def add_noise(random: np.random.Generator, picture: np.ndarray, sigma: float) -> np.ndarray:
    noise = random.standard_normal(picture.shape, np.float32)
    return clip(picture + sigma * noise)


def scene() -> np.ndarray:
    """A volcano, a balloon and a boat at dusk. The denoiser never trains on it."""
    width, height, horizon = 320 * OVERSAMPLING, 200 * OVERSAMPLING, 430
    stops = {
        0: (50, 70, 140),
        250: (200, 130, 150),
        horizon: (250, 200, 130),
        horizon + 1: (90, 130, 165),
        height: (25, 55, 100),
    }
    reds_greens_blues = zip(*stops.values(), strict=True)
    column = np.stack([np.interp(range(height), list(stops), c) for c in reds_greens_blues], -1)
    canvas = Image.fromarray(column.astype(np.uint8)[:, None].repeat(width, axis=1))
    draw = ImageDraw.Draw(canvas)

    draw.pieslice((620, horizon - 85, 790, horizon + 85), 180, 360, (255, 240, 190))
    for i in range(6):
        y, half = horizon + 14 + 24 * i, 80 - 11 * i
        draw.line((705 - half, y, 705 + half, y), (245, 210, 150), 7)

    for x, y, radius in ((300, 165, 26), (325, 125, 36), (375, 92, 44), (440, 72, 36)):
        draw.circle((x, y), radius, (215, 205, 215))
    draw.polygon((20, horizon, 170, 330, 262, 195, 335, 195, 430, 335, 580, horizon), (80, 60, 85))
    draw.polygon((305, 195, 335, 195, 430, 335, 580, horizon, 350, horizon), (120, 85, 100))
    draw.line((290, 195, 280, 250, 300, 290, 270, 350, 282, 395), (245, 100, 45), 10, "curve")
    draw.polygon((0, horizon, 0, 360, 90, 375, 230, horizon), (40, 75, 70))

    draw.line((735, 185, 778, 255, 802, 255, 845, 185), (60, 40, 45), 4)
    draw.rectangle((775, 250, 805, 275), (110, 70, 45))
    for i, half in enumerate((78, 56, 34, 12)):
        draw.ellipse((790 - half, 50, 790 + half, 220), (250, 235, 205) if i % 2 else (215, 55, 60))

    draw.polygon((395, 535, 535, 535, 510, 562, 420, 562), (150, 50, 45))
    draw.polygon((470, 528, 470, 395, 405, 528), (245, 240, 230))
    draw.polygon((477, 528, 477, 420, 528, 528), (240, 195, 80))
    for x, y in ((560, 190), (610, 225), (545, 250)):
        draw.line((x - 20, y - 9, x, y, x + 20, y - 11), (45, 40, 65), 5)
    return shrink(canvas)


def noisy_scene() -> Image.Image:
    noisy = add_noise(np.random.default_rng(0), scene(), DEMO_NOISE)
    return Image.fromarray(np.round(noisy * 255).astype(np.uint8))
