"""Picture files and ICC profiles of the kinds that Pillow does not write."""

import itertools
import struct
import zlib

import numpy as np
from PIL import Image

# The first row, the step between rows, the first column and the step between columns.
ADAM7 = [
    (0, 8, 0, 8),
    (0, 8, 4, 8),
    (4, 8, 0, 4),
    (0, 4, 2, 4),
    (2, 4, 0, 2),
    (0, 2, 1, 2),
    (1, 2, 0, 1),
]
PNG_TYPE_OF_CHANNELS = {1: 0, 2: 4, 3: 2, 4: 6}


def chunk(kind, content=b""):
    body = kind + content
    return struct.pack(">I", len(content)) + body + struct.pack(">I", zlib.crc32(body))


def chunks(content):
    """The (type, content) pairs of a PNG file, whose checksums must be right."""
    at, found = 8, []
    while at < len(content):
        (size,) = struct.unpack_from(">I", content, at)
        found.append((content[at + 4 : at + 8], content[at + 8 : at + 8 + size]))
        assert chunk(*found[-1]) == content[at : at + size + 12]
        at += size + 12
    return found


def png_bytes(samples, depth=8, *, kind=None, interlaced=False, before=b"", after=b"", size=None):
    """`samples` is height x width x channels. `before` and `after` are chunks around the pixels."""
    height, width, channels = samples.shape

    def packed(row):
        bits = row.reshape(-1, 1) >> np.arange(depth)[::-1] & 1
        return b"\0" + np.packbits(bits.astype(np.uint8)).tobytes()

    passes = ADAM7 if interlaced else [(0, 1, 0, 1)]
    rows = [packed(row) for y, dy, x, dx in passes for row in samples[y::dy, x::dx] if row.size]
    kind = PNG_TYPE_OF_CHANNELS[channels] if kind is None else kind
    header = struct.pack(">IIBBBBB", *(size or (width, height)), depth, kind, 0, 0, interlaced)
    pixels = chunk(b"IDAT", zlib.compress(b"".join(rows)))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + before + pixels + after + chunk(b"IEND")


def deep_samples(content):
    """The samples of a 16-bit PNG file, which Pillow would cut to 8 bits. Filters work on single
    bytes, so the high ones and the low ones are each a picture that it can decode."""
    parts = chunks(content)
    width, height, depth, kind = struct.unpack_from(">IIBB", parts[0][1])
    assert depth == 16
    data = zlib.decompress(b"".join(body for name, body in parts if name == b"IDAT"))
    rows = np.frombuffer(data, np.uint8).reshape(height, -1)
    mode = {0: "L", 4: "LA", 2: "RGB", 6: "RGBA"}[kind]

    def plane(first):
        half = zlib.compress(np.hstack([rows[:, :1], rows[:, first::2]]).tobytes())
        return np.atleast_3d(Image.frombytes(mode, (width, height), half, "zip", mode))

    return plane(1).astype(np.uint16) << 8 | plane(2)


def exif(orientation):
    tags = Image.Exif()
    tags.endian = "<>"[orientation % 2]
    tags[0x010F], tags[0x0112] = "maker", orientation
    return tags


def icc_profile(kind, space, connection, tag, content):
    """Of version 2, with one tag."""
    white = struct.pack(">3i", 0xF6D6, 0x10000, 0xD32D)
    header = struct.pack(">I4xI", 144 + len(content), 0x02100000) + kind + space + connection
    header = (header + bytes(12) + b"acsp").ljust(68, b"\0") + white
    return header.ljust(128, b"\0") + struct.pack(">I4sII", 1, tag, 144, len(content)) + content


def grey_profile():
    return icc_profile(b"mntr", b"GRAY", b"XYZ ", b"kTRC", b"curv" + struct.pack(">4xIH2x", 1, 461))


def press_profile():
    """For dull inks: a table of the Lab colour of each of their 16 overprints."""
    effects = [[-90, -30, -40], [-100, 55, -5], [-20, -5, 70], [-200, 0, 0]]
    corners = [255, 128, 128] + np.array(list(itertools.product((0, 1), repeat=4))) @ effects
    matrix = (np.eye(3) * 0x10000).astype(">i4").tobytes()
    table = corners.clip(0, 255).astype(np.uint8).tobytes()
    line = bytes(range(256))
    lookup = b"mft1" + bytes([0, 0, 0, 0, 4, 3, 2, 0]) + matrix + line * 4 + table + line * 3
    return icc_profile(b"prtr", b"CMYK", b"Lab ", b"A2B0", lookup)
