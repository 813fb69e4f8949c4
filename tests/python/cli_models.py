"""Tiny ncnn models for the tests of the command line, written to the current folder.

Also the ways in which those tests run it.
"""

import os
import subprocess
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
NO_VULKAN = {"VK_ICD_FILENAMES": "absent.json", "VK_DRIVER_FILES": "absent.json"}


def write_model(layers, weights=b"", name="net"):
    """Each layer is a line of a .param file. Surrogate escapes stand for invalid UTF-8."""
    blobs = sum(int(layer.split(" ")[3]) for layer in layers)
    text = "\n".join(["7767517", f"{len(layers)} {blobs}", *layers, ""])
    Path(f"{name}.param").write_bytes(text.encode(errors="surrogateescape"))
    Path(f"{name}.bin").write_bytes(weights)
    return f"{name}.param"


def pack(kernel, bias=()):
    return bytes(4) + np.float32(kernel).tobytes() + np.float32(bias).tobytes()


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def saved(name, array):
    np.save(name, array)
    return name


def identity(sizes="", name="x", output="y"):
    return write_model([f"Input in 0 1 {name} {sizes}", f"Noop copy 1 1 {name} {output}"])


def difference(first="a", second="b"):
    return write_model(
        [
            f"Input in0 0 1 {first}",
            f"Input in1 0 1 {second}",
            f"BinaryOp minus 2 1 {first} {second} y 0=1",
        ]
    )


KERNEL, BIAS = noise(5, 3, seed=1), noise(5, seed=2)


def classifier(sizes=""):
    """data -> mixed -> positive -> two copies, which give `map` and (through pooled) `scores`."""
    layers = [
        f"Input in 0 1 data {sizes}",
        "Convolution mix 1 1 data mixed 0=5 1=1 5=1 6=15",
        "ReLU relu 1 1 mixed positive",
        "Split split 1 2 positive left right",
        "Sigmoid sigmoid 1 1 left map",
        "Pooling pool 1 1 right pooled 0=1 4=1",
        "Softmax softmax 1 1 pooled scores",
    ]
    return write_model(layers, pack(KERNEL, BIAS))


def classify(data):
    """Every value of classifier(), in order."""
    mixed = np.einsum("oi,ihw->ohw", KERNEL, data) + BIAS[:, None, None]
    positive = np.maximum(mixed, 0)
    pooled = positive.mean(axis=(1, 2))
    return {
        "data": data,
        "mixed": mixed,
        "positive": positive,
        "left": positive,
        "right": positive,
        "map": 1 / (1 + np.exp(-positive)),
        "pooled": pooled,
        "scores": np.exp(pooled) / np.exp(pooled).sum(),
    }


def affine_chain(*steps):
    """Convolutions step0, step1... on 4x6x6, which each compute v<i> = scale * x + bias."""
    layers, weights, source = ["Input in 0 1 x 0=6 1=6 2=4"], b"", "x"
    for i, (scale, bias) in enumerate(steps):
        layers.append(f"Convolution step{i} 1 1 {source} v{i} 0=4 1=1 5=1 6=16")
        weights += pack(scale * np.eye(4), [bias] * 4)
        source = f"v{i}"
    return write_model(layers, weights)


def files_under(folder="."):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*"))


def received(pumice, model, *arguments, **options):
    """The first output, computed on the CPU. For identity() that is what the model was given."""
    pumice("run", model, "--device", "cpu", "-o", "out", *arguments, **options)
    return np.load(next(Path("out").glob("0_*.npy")))


def refusal(pumice, model, *arguments):
    message = pumice.fails("run", model, "--device", "cpu", "-o", "refused", *arguments)
    assert not Path("refused").exists()
    return message


def build_mock(folder):
    """A function from the settings of cli_mock.c, named without their prefix, to an environment."""
    library, include = Path(folder, "mock.so").resolve(), f"-I{HERE.parents[1]}/include"
    subprocess.run(
        ["cc", "-shared", "-fPIC", include, HERE / "cli_mock.c", "-o", library], check=True
    )
    preload = {
        "LD_PRELOAD": str(library),
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }
    return lambda **settings: preload | {f"MOCK_{k.upper()}": str(v) for k, v in settings.items()}
