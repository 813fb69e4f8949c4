"""What the tests of plug-ins share."""

import json
import subprocess

import numpy as np
import onnx

from builds import ROOT
from onnx_text import parse


def build(source, folder, *flags):
    """Compiles a plug-in as docs/plugins.md says. Gives its path."""
    target = folder / f"{source.rpartition('/')[2].removesuffix('.c')}.so"
    command = ["cc", "-shared", "-fPIC", f"-I{ROOT}/include", ROOT / source, "-o", target, *flags]
    subprocess.run(command, check=True)
    return target


def save(folder, model, **feeds):
    """Gives the arguments with which a command reads the model and its inputs."""
    onnx.save(parse(model) if isinstance(model, str) else model, folder / "m.onnx")
    np.savez(folder / "in.npz", **feeds)
    return folder / "m.onnx", "-i", folder / "in.npz"


def results(folder):
    paths = sorted(folder.glob("*.npy"), key=lambda path: int(path.name.partition("_")[0]))
    return [np.load(path) for path in paths]


def plan_of(pumice, model, device, *flags, **options):
    command = ["inspect", model, "--plan", "--json", "--device", device, *flags]
    return json.loads(pumice(*command, **options).stdout)["plan"]


def places(plan):
    """For each op of the file, the devices that it runs on."""
    found = {}
    for node in plan["nodes"]:
        found.setdefault(node["op"], set()).add(node["device"].partition(":")[0])
    return found
