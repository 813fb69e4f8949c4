"""ONNX's own node tests, which its wheel carries.

As a program, runs those whose names hold any of the given words, and lists all that do not pass:

    python tests/python/onnx_nodes.py cpu|vulkan [WORD...]
"""

import re
import sys
from collections import Counter
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from binding import Failure, Model, Session, Status
from onnx_text import reference

FOLDER = Path(onnx.__file__).parent / "backend/test/data/node"
NAMES = sorted(path.name.removeprefix("test_") for path in FOLDER.iterdir())
PLAIN_TYPES = set(range(TensorProto.FLOAT, TensorProto.UINT64 + 1)) - {TensorProto.STRING}
OTHER_KINDS = r"\b(string|float[48]e\w+|u?int[24]|complex\d+|sequence|optional)\b"
KINDS = ("passed", "refused", "unmatchable", "wrong")

# The suite's own, and its exception for bfloat16.
RTOL, ATOL, BFLOAT16_RTOL = 1e-3, 1e-7, 2**-6


@dataclass(frozen=True)
class Outcome:
    kind: str  # One of KINDS.
    reason: str = ""


def check_inverse_transform(case, y):
    """Where the exact result is zero, the stored one has rounding errors above the tolerance."""
    exact = np.fft.ifft(case.feeds()["x"].astype("f8") @ [1, 1j], axis=1)
    np.testing.assert_allclose(y, np.stack([exact.real, exact.imag], -1), RTOL, ATOL)


def check_saturation(case, y):
    """The stored output wraps around, where the specification and ONNX Runtime saturate."""
    (expected,) = reference(onnx.load(case.folder / "model.onnx"), case.feeds())
    np.testing.assert_array_equal(y, expected)


# Cases that are checked otherwise, and so never count as passed.
UNMATCHABLE = {
    "dft_inverse": check_inverse_transform,
    "qlinearmatmul_.D_int8": check_saturation,
}


class Case:
    def __init__(self, name):
        self.name, self.folder = name, FOLDER / f"test_{name}"

    @cached_property
    def graph(self):
        return onnx.load(self.folder / "model.onnx").graph

    @property
    def is_plain(self):
        """Whether it is in the default domain, with numeric tensors for inputs and outputs."""
        ports = [*self.graph.input, *self.graph.output]
        return all(node.domain in ("", "ai.onnx") for node in self.graph.node) and all(
            port.type.tensor_type.elem_type in PLAIN_TYPES for port in ports
        )

    @property
    def op(self):
        """The op under test. An expanded case spells it in others, as its function does."""
        original = re.sub(r"_expanded(_ver\d+)?$", "", self.name)
        nodes = (case(original) if original in NAMES else self).graph.node
        return nodes[-1].op_type

    def arrays(self, role, ports):
        paths = (self.folder / f"test_data_set_0/{role}_{i}.pb" for i in range(len(ports)))
        return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]

    def feeds(self):
        names = [port.name for port in self.graph.input]
        return dict(zip(names, self.arrays("input", names), strict=True))

    def check(self, device):
        model = Model((self.folder / "model.onnx").read_bytes())
        feeds, outputs = self.feeds(), self.arrays("output", self.graph.output)
        results = Session(model, device).run(feeds)
        found, stored = ([f"{x.dtype}{x.shape}" for x in arrays] for arrays in (results, outputs))
        assert found == stored, f"{found} is not {stored}"
        for pattern, other_check in UNMATCHABLE.items():
            if re.match(pattern, self.name):
                other_check(self, *results)
                return Outcome("unmatchable")
        for result, expected in zip(results, outputs, strict=True):
            rtol = BFLOAT16_RTOL if expected.dtype.name == "bfloat16" else RTOL
            np.testing.assert_allclose(result.astype("f8"), expected.astype("f8"), rtol, ATOL)
        return Outcome("passed")

    def is_refused_by_name(self, failure):
        if failure.status == Status.BAD_INPUT:
            return "integers are computed as int32" in failure.message
        ops = {node.op_type for node in self.graph.node} & set(re.findall(r"\w+", failure.message))
        return failure.status == Status.UNSUPPORTED and (
            ops or re.search(OTHER_KINDS, failure.message)
        )


case = cache(Case)


@cache
def outcome(device, name):
    try:
        return case(name).check(device)
    except Failure as failure:
        return Outcome(
            "refused" if case(name).is_refused_by_name(failure) else "wrong", str(failure)
        )
    except AssertionError as error:
        return Outcome("wrong", str(error))


def main(device, *words):
    counts = Counter()
    for name in NAMES:
        if words and not any(word in name for word in words):
            continue
        result = outcome(device, name)
        if case(name).is_plain or result.kind == "wrong":
            counts[result.kind] += 1
            if result.kind != "passed":
                print(f"{result.kind} {name}: {' '.join(result.reason.split())[:400]}", flush=True)
    print(", ".join(f"{counts[kind]} {kind}" for kind in KINDS))
    return int(counts["wrong"] > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
