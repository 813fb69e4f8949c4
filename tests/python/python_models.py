"""Tiny models for the tests of the Python package, and a way to run a script against it."""

import subprocess
import sys
import textwrap

import numpy as np

import pumice
from onnx_text import parse

MINUS = (
    "g (float[N,3] a, float[N,3] b) => (float[N,3] y, float[N,3] z) { y = Sub(a, b) z = Neg(a) }"
)
# A running total, once `total` is linked to `before`.
TOTAL = """g (float[2] x, float[2] before) => (float[2] total, float[2] twice)
    { total = Add(x, before) twice = Add(total, total) }"""
# Products that keep one core busy for seconds, in steps of a few milliseconds.
LENGTHY = (
    "g (float[N,N] v0) => (float[N,N] v400) {"
    + " ".join(f"v{i + 1} = MatMul(v{i}, v0)" for i in range(400))
    + "}"
)

A, B = np.arange(6, dtype="f4").reshape(2, 3), np.full((2, 3), 0.5, "f4")


def content(text):
    return parse(text).SerializeToString()


def saved(text, path):
    path.write_bytes(content(text))
    return path


def load(text, device="cpu", **options):
    return pumice.load(content(text), device, **options)


def identity(element="float", shape="[]"):
    """A shape of "[]" leaves the rank open."""
    return load(f"g ({element}{shape} x) => ({element}{shape} y) {{ y = Identity(x) }}")


def assert_equal(results, expected):
    assert isinstance(results, list)
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_array_equal(result, wanted, strict=True)


def run_script(script, *arguments):
    """Gives what it prints. It must end well and in time, with nothing on standard error."""
    command = [sys.executable, "-c", textwrap.dedent(script), *arguments]
    result = subprocess.run(command, capture_output=True, text=True, timeout=90, check=False)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout
