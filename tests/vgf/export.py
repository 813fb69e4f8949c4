"""Writes the fixtures: what Arm's converter makes of each case, with the reference model's outputs.

PYTHONPATH=tests/python tools/env python tests/vgf/export.py [CASE | delegate | real_models]...
"""

import importlib
import json
import os
import sys
import zlib
from pathlib import Path

import numpy as np

from graphs import CASES
from mlir import Graph
from rebuild import rebuild
from vgf_fixtures import FOLDER, REAL_MODELS, digest, picture


def build(name, seed=0):
    graph = Graph([zlib.crc32(name.encode()), seed])
    CASES[name](graph)
    return graph


def write(name, model, feeds, outputs):
    arrays = {f"input_{index}": array for index, array in enumerate(feeds)}
    arrays |= {f"output_{index}": array for index, array in enumerate(outputs)}
    np.savez_compressed(FOLDER / f"{name}.npz", model=np.frombuffer(model, "u1"), **arrays)


def write_digests(models):
    """Of the reference model's outputs for the real models, which cannot be committed."""
    digests = {
        name: digest(rebuild(models / file, [picture(shape)]).reference())
        for name, (file, shape) in REAL_MODELS.items()
    }
    (FOLDER / "real_models.json").write_text(json.dumps(digests, indent=1) + "\n")


def main(names):
    for name in names or [*CASES, "delegate", "real_models"]:
        if name == "real_models":
            write_digests(Path(os.environ["PUMICE_MODELS"]))
        elif name == "delegate":
            write(name, *importlib.import_module("delegate").export())
        else:
            graph = build(name)
            write(name, graph.vgf(), graph.feeds, graph.reference())


if __name__ == "__main__":
    main(sys.argv[1:])
