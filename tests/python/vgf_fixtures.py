"""Reads and runs what tests/vgf/export.py has written. As a program, runs all on the CPU."""

import hashlib

import ml_dtypes
import numpy as np

from binding import FP16, FP32, INPUTS, Model, Session
from builds import ROOT
from executorch_fixtures import difference

FOLDER = ROOT / "tests/vgf/fixtures"
NAMES = sorted(path.stem for path in FOLDER.glob("*.npz"))

# Of the largest element. A narrow float may round the other way, which is one step of its type.
TOLERANCES = {"float32": 2e-6, "float16": 2**-10, "bfloat16": 2**-7}
FP16_TOLERANCE = 2**-7

# The file of each real model, and the shape of its input.
REAL_MODELS = {
    "nss": ("vgf/nss/nss_v0_1_1_int8.vgf", (1, 40, 56, 12)),
    "vww4": ("vgf/vww4/vww4.vgf", (1, 128, 128, 1)),
}


def as_pumice_has_it(array):
    """An int48 is the two words of its int64."""
    if array.dtype == "i8":
        return array[..., None].view("i4")
    return array.view(ml_dtypes.bfloat16) if array.dtype.kind == "V" else array


def signed(array, dtype):
    """TOSA's integers have no sign, and the converter chooses one for inputs and outputs."""
    twins = {array.dtype.kind, dtype.kind} == {"i", "u"} and array.itemsize == dtype.itemsize
    return array.view(dtype) if twins else array


class Fixture:
    def __init__(self, model, feeds, outputs):
        self.model = model
        self.feeds = list(map(as_pumice_has_it, feeds))
        self.outputs = list(map(as_pumice_has_it, outputs))

    def run(self, session):
        inputs = session.model.values(INPUTS)
        return session.run(
            {name: signed(x, inputs[name][0]) for name, x in zip(inputs, self.feeds, strict=True)}
        )

    def check(self, device, precision=FP32, mask="", fallback=False):
        session = Session(Model(self.model), device, (), precision, mask, no_fallback=not fallback)
        for index, (got, want) in enumerate(zip(self.run(session), self.outputs, strict=True)):
            tolerance = FP16_TOLERANCE if precision == FP16 else TOLERANCES.get(want.dtype.name)
            fault = difference(got, signed(want, got.dtype), tolerance)
            assert not fault, f"output {index} {fault}"
        return session


def fixture(name):
    with np.load(FOLDER / f"{name}.npz") as file:
        sides = [
            [file[key] for key in file if key.startswith(side)] for side in ("input", "output")
        ]
        return Fixture(file["model"].tobytes(), *sides)


def picture(shape):
    """Smooth shapes under noise, in int8. It is the same with every version of NumPy."""
    noise = np.frombuffer(hashlib.shake_128(b"picture").digest(int(np.prod(shape))), "i1")
    _, y, x, channel = np.indices(shape)
    return (noise.reshape(shape) // 4 + (x * x + 5 * x * y + 40 * channel) // 9 % 192 - 96).astype(
        "i1"
    )


def digest(arrays):
    return [hashlib.sha256(array.tobytes()).hexdigest()[:32] for array in arrays]


if __name__ == "__main__":
    for each in NAMES:
        fixture(each).check("cpu")
