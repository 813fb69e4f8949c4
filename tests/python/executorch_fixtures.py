"""Reads and runs what tests/executorch/export.py has written. As a program, runs all on the CPU."""

import io
import json
import tarfile
from functools import cache

import ml_dtypes
import numpy as np

from binding import FP32, INPUTS, Model, Session
from builds import ROOT
from lesser import MASKED

FOLDER = ROOT / "tests/executorch/fixtures"


class Fixture:
    """Has the entries of case.json as attributes."""

    refusal = None

    def __init__(self, name):
        self.name = name
        with tarfile.open(FOLDER / f"{name}.tar.xz") as archive:
            self.files = {member.name: archive.extractfile(member).read() for member in archive}
        vars(self).update(json.loads(self.files["case.json"]))

    def program(self, kind):
        return self.files[f"{kind}.pte"]

    def model(self, kind):
        return Model(self.program(kind), self.files.get(f"{kind}.ptd", b""))

    def array(self, name):
        array = np.load(io.BytesIO(self.files[f"{name}.npy"]))
        return array.view(ml_dtypes.bfloat16) if array.dtype.kind == "V" else array

    def inputs(self, run=0):
        return [self.array(f"{run}/input_{n}") for n in range(self.runs[run]["inputs"])]

    def outputs(self, run=0):
        return [self.array(f"{run}/output_{n}") for n in range(len(self.runs[run]["outputs"]))]

    def feeds(self, model, run=0):
        return dict(zip(model.values(INPUTS), self.inputs(run), strict=True))


@cache
def fixture(name):
    """`name` is SUBJECT/CASE."""
    return Fixture(name)


def decoder(kind):
    """A language model with a cache of 16 tokens, and a vocabulary of 32."""
    names = {"portable": "floats", "vulkan": "four_bits", "xnnpack": "rounded_activations"}
    return fixture(f"decoder/{names[kind]}")


def all_fixtures(refused=False):
    paths = sorted(FOLDER.glob("*/*.tar.xz"))
    cases = [fixture(f"{path.parent.name}/{path.name.removesuffix('.tar.xz')}") for path in paths]
    return [case for case in cases if bool(case.refusal) == refused]


def difference(got, want, tolerance):
    """In words, or None. Integers, infinities and NaNs must be exact."""
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"is {got.dtype} {got.shape}, and should be {want.dtype} {want.shape}"
    if want.dtype.kind in "biu":
        close = got == want
    else:
        got, want = got.astype("f8"), want.astype("f8")
        largest = np.abs(want[np.isfinite(want)]).max(initial=0)
        close = np.isclose(got, want, rtol=0, atol=tolerance * largest, equal_nan=True)
    if close.all():
        return None
    return f"has {(~close).sum()} of {close.size} wrong: {got[~close][:4]} for {want[~close][:4]}"


def start(case, kind, device, precision, fallback=False):
    """A session for each method that the case runs, all with one state."""
    model, sessions = case.model(kind), {}
    for method in dict.fromkeys(run["method"] for run in case.runs):
        sessions[method] = Session(
            model.select(method),
            device,
            precision=precision,
            no_fallback=not (fallback or case.fallback),
            share_state=next((session.handle for session in sessions.values()), None),
        )
    return sessions


def check(case, kind, device, precision=FP32, fallback=False):
    sessions = start(case, kind, device, precision, fallback)
    tolerance = case.tolerance if precision == FP32 else case.fp16_tolerance
    for index, run in enumerate(case.runs):
        session = sessions[run["method"]]
        if run["reset"]:
            session.reset()
        results = session.run(case.feeds(session.model, index))
        faults = [
            f"{case.name} ({kind}), run {index}: output {name} {fault}"
            for name, got, want in zip(run["outputs"], results, case.outputs(index), strict=True)
            if (fault := difference(got, want, tolerance))
        ]
        assert not faults, "\n".join(faults)
        if case.dispatches is not None and not MASKED:
            assert session.plan.dispatches <= case.dispatches, session.plan.dispatches


if __name__ == "__main__":
    for each in all_fixtures():
        for its_kind in each.kinds:
            check(each, its_kind, "cpu")
