"""SmolLM2-135M-Instruct in four bits, as examples/chat exports it. These tests download 270 MB."""

import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from builds import ROOT
from decoding import allocations_by_token, feeds
from onnx_compare import SETTINGS, relative_error, start
from onnx_hub import FOLDER

pytestmark = pytest.mark.slow

PROMPT, STEPS = 8, 64
TEXT = (
    "Pumice is a light, porous rock that forms when gas-rich lava cools quickly. It holds so much "
    "air that it can float on water for months, and rafts of it have been seen drifting across the "
    "Pacific Ocean. People have used it since ancient times to make concrete, to polish wood and "
    "metal, and to smooth their skin. Today it is mined in many countries."
)
MODES = {"vulkan": "4w", "xnnpack": "8da4w"}


def recipe(back_end):
    from export_model import Recipe

    return Recipe(back_end, MODES[back_end])


def exported(back_end):
    import export_model

    folder = FOLDER / f"chat-{back_end}"
    if not (folder / "model.pte").exists():
        export_model.export_for_chat(export_model.MODEL, recipe(back_end), folder)
    return folder


@cache
def teacher(back_end):
    """The feeds of each step, and the logits that the quantised model gives for them in PyTorch."""
    import torch
    from tokenizers import Tokenizer

    import export_model

    folder = export_model.find(export_model.MODEL)
    tokens = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(TEXT).ids
    steps = [feeds(tokens[:PROMPT], 0)]
    steps += [feeds([tokens[at]], at) for at in range(PROMPT, PROMPT + STEPS)]
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        chosen = export_model.settings(*export_model.read(folder), recipe(back_end), Path(scratch))
        model = export_model.Eager(chosen)
        return [(step, model(*map(torch.from_numpy, step.values())).numpy()) for step in steps]


@pytest.mark.parametrize("setting", SETTINGS)
def test_logits_over_64_steps(setting):
    session = start(exported("vulkan") / "model.pte", setting)
    errors = [relative_error(session.run(step), [logits]) for step, logits in teacher("vulkan")]
    print(f"relative errors: median {np.median(errors):.1e}, largest {max(errors):.1e}")
    assert max(errors) <= SETTINGS[setting][2]


def test_logits_with_rounded_activations():
    """A rounding that falls the other way spreads, so only the prediction can be compared."""
    session = start(exported("xnnpack") / "model.pte", "vulkan-fp32")
    pairs = [(session.run(step)[0], logits) for step, logits in teacher("xnnpack")]
    print(f"median relative error {np.median([relative_error([a], [b]) for a, b in pairs]):.1e}")
    assert all(got.argmax() in np.argsort(want[0])[-5:] for got, want in pairs)


def test_decoding_allocates_nothing_after_the_first_token(tmp_path):
    first, *later = allocations_by_token(exported("vulkan") / "model.pte", 9, tmp_path)
    assert first > 0
    assert later == [0] * 8


@pytest.mark.parametrize("back_end", MODES)
def test_it_answers(back_end):
    command = [sys.executable, ROOT / "examples/chat/chat.py", exported(back_end)]
    command += ["What is the capital of France?", "--device", "vulkan", "--temperature", "0"]
    assert "Paris" in subprocess.check_output([*command, "--limit", "20"], text=True)
