"""The VGF container: its versions, and files or inputs that have to be refused."""

import struct

import numpy as np
import pytest
from flatbuffers.table import Table

import vgf_fixtures
from binding import Failure, Model, Session
from builds import run_sanitized
from vgf_fixtures import Fixture, fixture

SECTIONS = {"modules": 16, "sequence": 32, "resources": 48, "constants": 64}
EXT_INST = 12


class File:
    """A fixture, in which numbers can be found and changed."""

    def __init__(self, name="open_sizes"):
        self.case = fixture(name)
        self.data = bytearray(self.case.model)

    def get(self, kind, at):
        return struct.unpack_from(f"<{kind}", self.data, at)[0]

    def put(self, kind, at, value):
        struct.pack_into(f"<{kind}", self.data, at, value)

    def start(self, section):
        return self.get("Q", SECTIONS[section])

    def find(self, section, *path):
        """Where a field lies. A step of `path` is a slot, or in a list the index of an item."""
        at = self.start(section)
        for step in path:
            at += self.get("I", at)
            if isinstance(step, list):
                at += 4 + step[0] * (step[1] if step[1:] else 4)
            else:
                offset = Table(self.data, at).Offset(4 + 2 * step)
                assert offset, "the field has its default, and so is not stored"
                at += offset
        return at

    def instruction(self, opcode):
        at = self.find("modules", 0, [0], 4, 0, [5])
        while self.get("H", at) != opcode:
            at += 4 * self.get("H", at + 2)
        return at

    def check(self):
        Fixture(bytes(self.data), self.case.feeds, self.case.outputs).check("cpu")

    def refused(self, message):
        with pytest.raises(Failure, match=message):
            Model(bytes(self.data))


def test_older_versions_name_constants_by_their_index():
    file = File()
    segment = file.find("sequence", 0, [0])
    segment += file.get("I", segment)
    file.put("H", segment - file.get("i", segment) + 4 + 2 * 9, 0)
    file.data[8:11] = 0, 4, 3
    file.check()
    file.data[:4] = b"\xc3\xd2\xe1\xf0"
    file.data[8:11] = 0, 3, 0
    file.check()


def test_sections_need_no_alignment():
    file = File()
    file.data[128:128] = b"\0"
    for at in SECTIONS.values():
        file.put("Q", at, file.get("Q", at) + 1)
    file.check()


@pytest.mark.parametrize("version", [(0, 2, 0), (0, 6, 0), (1, 5, 0)])
def test_other_versions(version):
    file = File()
    file.data[8:11] = version
    file.refused(r"UNSUPPORTED.*version {}\.{}\.{} .* reads 0\.3 to 0\.5".format(*version))


def test_every_cut():
    data = fixture("tables").model
    end = max(sum(struct.unpack_from("<QQ", data, at)) for at in SECTIONS.values())
    for size in range(4, end, 7):
        with pytest.raises(Failure, match=r"BAD_MODEL.*download it again"):
            Model(data[:size])


@pytest.mark.parametrize("at", [at + part for at in SECTIONS.values() for part in (0, 8)])
def test_a_section_beyond_the_file(at):
    file = File()
    file.put("Q", at, 2**64 - 8)
    file.refused("BAD_MODEL.*are cut off")


@pytest.mark.parametrize(
    ("path", "kind", "value", "message"),
    [
        (("sequence", 1, [0], 1), "I", 99, "names resource 99, but the file has"),
        (("sequence", 0, [0], 3, [0], 0, [1], 1), "I", 2**32 - 1, "it names resource 4294967295"),
        (("sequence", 0, [0], 9, [1], 1), "I", 99, "segment 0: it names constant 99"),
        (("sequence", 0, [0], 9, [1], 0), "I", 99, "the file lacks constant 1"),
        (("sequence", 0, [0], 3, [0], 0, [1], 0), "I", 9, "no resource for binding 1 of set 0"),
        (("sequence", 0, [0], 3, [0], 0, [1], 0), "I", 2, "two resources at binding 2"),
        (("sequence", 0, [0], 0), "B", 0, "not of the kind of its module"),
        (("modules", 0, [0], 4, 0, [0]), "I", 0, "segment 0 .*SPIR-V"),
        (("modules", 0, [0], 2, [0]), "B", 120, "no graph called 'x"),
        (("resources", 0, [0], 1), "I", 1000460002, "UNSUPPORTED.*fp8 e4m3"),
        (
            ("resources", 0, [0], 1),
            "I",
            99,
            "constant 0: it has 576 bytes, but int32 .* takes 2304",
        ),
        (("resources", 0, [0], 3, 0, [0, 8]), "q", 2**62, "resource 0: its shape .* is too large"),
        (("resources", 0, [0], 3, 0, [0, 8]), "q", -1, "constant 0: its shape is not given"),
    ],
)
def test_a_field_that_does_not_fit(path, kind, value, message):
    file = File()
    file.put(kind, file.find(*path), value)
    file.refused(message)


def test_a_module_that_is_not_there():
    file = File()
    file.put("I", file.find("modules", 0, [-1]), 0)
    file.refused("segment 0: it names module 0, but the file has 0")


@pytest.mark.parametrize(
    ("at", "message"),
    [(8, "are damaged"), (16, "names resource"), (24, "are damaged"), (32, "are damaged")],
)
def test_a_constant_out_of_range(at, message):
    file = File()
    file.put("I", file.start("constants") + at, 2**31)
    file.refused(message)


def test_ops_of_other_sets_are_named():
    file = File()
    file.put("I", file.instruction(EXT_INST) + 16, 66)
    file.refused("UNSUPPORTED.*op 66 of the set TOSA.001000.1")
    file = File()
    file.data = file.data.replace(b"TOSA.001000.1", b"Arm.Motion.10")
    file.refused("UNSUPPORTED.*of the set Arm.Motion.10")


def test_an_op_with_the_operands_of_another():
    file = File()
    file.put("I", file.instruction(EXT_INST) + 16, 14)
    file.refused(r"op 0 \(add\): it takes 2 operands, not 10")


@pytest.mark.parametrize(
    ("name", "shape", "dtype", "expected"),
    [
        ("unsigned_pixels", (257,), "u1", "uint8 of shape 256"),
        ("unsigned_pixels", (256,), "f4", "uint8 of shape 256"),
        ("open_sizes", (1, 6, 8, 4), "i1", r"int8 of shape \?x\?x\?x3"),
        ("open_sizes", (6, 8, 3), "i1", r"int8 of shape \?x\?x\?x3"),
        ("open_sizes", (1, 0, 8, 3), "i1", r"int8 of shape \?x\?x\?x3"),
    ],
)
def test_an_input_that_does_not_fit(name, shape, dtype, expected):
    session = Session(Model(fixture(name).model), "vulkan")
    with pytest.raises(Failure, match=f"BAD_INPUT.*the model expects {expected}"):
        session.run({"input_0": np.zeros(shape, dtype)})


def test_an_input_whose_results_would_be_too_large(pumice, tmp_path):
    (tmp_path / "model.vgf").write_bytes(fixture("open_sizes").model)
    flags = ["--shape", "1x16384x16384x3", "--device", "vulkan", "--plan"]
    assert "is too large" in pumice.fails("inspect", tmp_path / "model.vgf", *flags)


def test_verify(pumice, tmp_path):
    (tmp_path / "model.vgf").write_bytes(fixture("tables").model)
    shown = pumice("verify", tmp_path / "model.vgf", "--device", "vulkan").stdout
    assert "output_1" in shown


def test_the_fixtures_under_the_sanitizers():
    run_sanitized(vgf_fixtures.__file__)
