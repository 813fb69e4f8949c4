"""Times the command line's picture encoders against Pillow's, on one core.

    .venv/bin/python bench/encoding.py PICTURE...

Give it what an upscaler wrote. Each file is decoded again and compared before it is reported.
"""

import argparse
import ctypes
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = ["libpng", "libjpeg", "libwebp", "libwebpdemux", "libwebpmux", "lcms2", "zlib"]

# A title, the picture_format, the quality, and Pillow's defaults for the same.
SETTINGS: list[tuple[str, int, int, dict[str, Any]]] = [
    ("PNG", 1, 0, {"format": "PNG"}),
    ("JPEG", 2, 0, {"format": "JPEG", "quality": 95, "subsampling": 0}),
    ("WebP", 3, 0, {"format": "WEBP", "quality": 95}),
    ("WebP, lossless", 3, 100, {"format": "WEBP", "lossless": True}),
]


class Picture(ctypes.Structure):
    _fields_ = (
        ("width", ctypes.c_size_t),
        ("height", ctypes.c_size_t),
        ("channels", ctypes.c_int),
        ("depth", ctypes.c_int),
        ("samples", ctypes.c_char_p),
        ("colour_metadata", ctypes.c_byte * 256),
    )


def build_codecs(folder: Path) -> ctypes.CDLL:
    patterns = ["picture*.c", "deflate.c", "common.c", "system.c", "posix/*.c"]
    sources = [path for pattern in patterns for path in (ROOT / "cli").glob(pattern)]
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", *PACKAGES], text=True)
    library = folder / "codecs.so"
    command = ["cc", "-O3", "-shared", "-fPIC", "-fno-semantic-interposition"]
    subprocess.run([*command, *map(str, sources), *flags.split(), "-o", library], check=True)
    codecs = ctypes.CDLL(str(library))
    codecs.fopen.restype = ctypes.c_void_p
    codecs.picture_write.restype = ctypes.c_bool
    return codecs


def write(codecs: ctypes.CDLL, picture: Picture, kind: int, quality: int, path: Path) -> None:
    stream = ctypes.c_void_p(codecs.fopen(bytes(path), b"wb"))
    written = codecs.picture_write(stream, bytes(path), ctypes.byref(picture), kind, quality)
    codecs.fclose(stream)
    if not written:
        raise SystemExit(1)


def measure(save: Callable[[Path], None], image: Image.Image, path: Path, exact: bool) -> str:
    seconds = []
    for _ in range(3):
        start = time.process_time()
        save(path)
        seconds.append(time.process_time() - start)
    with Image.open(path) as copy:
        error = np.abs(np.asarray(copy, np.int16) - np.asarray(image)).mean()
    if error > (0 if exact else 4):
        raise SystemExit(f"the written picture is off by {error:.2f} levels on average")
    return f"{min(seconds) * 1e3:.0f} ms, {path.stat().st_size / 1e3:.0f} kB, off by {error:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", nargs="+", type=Path)
    names = parser.parse_args().pictures
    with tempfile.TemporaryDirectory() as folder:
        codecs, path = build_codecs(Path(folder)), Path(folder, "copy")
        print("| Picture | Format | Pumice | Pillow |\n|---|---|---|---|")
        for name in names:
            image = Image.open(name).convert("RGB")
            picture = Picture(*image.size, 3, 8, image.tobytes())
            for title, kind, quality, options in SETTINGS:
                exact = "quality" not in options
                ours = measure(partial(write, codecs, picture, kind, quality), image, path, exact)
                theirs = measure(partial(image.save, **options), image, path, exact)
                print(
                    f"| {name.name}, {image.width}x{image.height} | {title} | {ours} | {theirs} |"
                )


if __name__ == "__main__":
    main()
