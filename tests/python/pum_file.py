"""Reads and writes compiled files as docs/compiled.md describes them, without the library."""

import ctypes
import struct
from dataclasses import dataclass
from pathlib import Path

MAGIC = b"\x89PUM\r\n\x1a\n"
HEADER, ROW = struct.Struct("<8sHHI"), struct.Struct("<4sIQQ16s16s")
PIECE, ALIGNMENT, NEEDED = 1 << 20, 64, 1


class Hash(ctypes.Structure):
    _fields_ = (("low", ctypes.c_uint64), ("high", ctypes.c_uint64))


XXH3 = ctypes.CDLL("libxxhash.so.0").XXH3_128bits
XXH3.argtypes, XXH3.restype = (ctypes.c_char_p, ctypes.c_size_t), Hash


def digest(data):
    result = XXH3(data, len(data))
    return struct.pack("<QQ", result.low, result.high)


def checksum(data):
    total = 0
    for index, start in enumerate(range(0, len(data), PIECE)):
        link = struct.pack("<QQ", index, 0) + digest(data[start : start + PIECE])
        total ^= int.from_bytes(digest(link), "little")
    return total.to_bytes(16, "little")


@dataclass
class Section:
    tag: bytes
    data: bytes
    flags: int = 0
    key: bytes = bytes(16)
    offset: int = 0  # Where it was read.


def read(path):
    """The sections, whose checksums must be right."""
    file = Path(path).read_bytes()
    magic, major, _, count = HEADER.unpack_from(file)
    end = HEADER.size + count * ROW.size
    assert (magic, major, file[end : end + 16]) == (MAGIC, 1, checksum(file[:end]))
    sections = []
    for tag, flags, offset, size, key, total in ROW.iter_unpack(file[HEADER.size : end]):
        assert (offset % ALIGNMENT, checksum(file[offset : offset + size])) == (0, total)
        sections.append(Section(tag, file[offset : offset + size], flags, key, offset))
    return sections


def encode(sections, version=(1, 0), edit_row=lambda row: row):
    """`edit_row` may falsify the fields of each row, which the header's checksum then covers."""
    head, body = HEADER.pack(MAGIC, *version, len(sections)), b""
    start = HEADER.size + len(sections) * ROW.size + 16
    for s in sections:
        body += bytes(-(start + len(body)) % ALIGNMENT)
        row = [s.tag, s.flags, start + len(body), len(s.data), s.key, checksum(s.data)]
        head += ROW.pack(*edit_row(row))
        body += s.data
    return head + checksum(head) + body


def text(words):
    return struct.pack("<I", len(words)) + words.encode()
