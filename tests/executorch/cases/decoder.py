"""A tiny language model from ExecuTorch's own exporter, and the kernels that such models call."""

import json
import sys
import tempfile
from pathlib import Path

import torch
from executorch.extension.llm.custom_ops import custom_ops, op_tile_crop_aot  # noqa: F401 - define ops.
from torch import nn

from case import PORTABLE, VULKAN, XNNPACK, Case, Run, fixture, integers, noise

ROOT = Path(__file__).resolve().parents[3]
sys.path += [str(ROOT / "bench"), str(ROOT / "examples/chat")]

import export_model  # noqa: E402
import seeded_decoder  # noqa: E402

ops = torch.ops.llama
CONTEXT = 16
# Equal widths let products share their kernels.
CONFIG = seeded_decoder.TINY | {"intermediate_size": 64, "vocab_size": 32}


def conversation(*lengths):
    """Runs with that many tokens each. None starts again."""
    runs, position = [], 0
    for previous, length in zip((0, *lengths), lengths, strict=False):
        position = position if length else 0
        if length:
            inputs = integers(0, CONFIG["vocab_size"], 1, length), torch.tensor([position])
            runs.append(Run(inputs, reset=previous is None))
            position += length
    return runs


def decoder(mode, runs, kinds, layers=1, hf_rope=True, options=None, longest=CONTEXT, **case):
    config = CONFIG | {"num_hidden_layers": layers}
    weights = {k: torch.from_numpy(v) for k, v in seeded_decoder.weights(config, False).items()}

    def settings(kind, scratch):
        recipe = export_model.Recipe(kind, mode, context=CONTEXT, search_scales=False)
        result = export_model.settings(config, weights, recipe, Path(scratch))
        params = export_model.parameters(config) | {"use_hf_rope": hf_rope}
        Path(result.base.params).write_text(json.dumps(params))
        vars(result.model).update(options or {})
        result.export.max_seq_length = longest
        result.export.output_name = f"{scratch}/model.pte"
        return result

    def export(kind):
        with tempfile.TemporaryDirectory() as scratch:
            return Path(export_model.export_llama(settings(kind, scratch))).read_bytes()

    with tempfile.TemporaryDirectory() as scratch:
        model = export_model.Eager(settings(PORTABLE, scratch))
    return Case(model, runs, kinds, export=export, **case)


def to_the_end():
    """The last run ends where the cache does."""
    return conversation(5, 1, 1, None, 1, 5, 5, 5)


@fixture
def four_bits():
    holds = {VULKAN: ["linear_q4gsw", "sdpa_with_kv_cache", "emb_hf"]}
    return decoder("4w", to_the_end(), (VULKAN,), layers=2, holds=holds, fp16_tolerance=5e-3)


@fixture
def floats():
    """Without a back end, there is no kernel for a 4-bit product."""
    return decoder(None, to_the_end(), (PORTABLE,), holds={PORTABLE: ["custom_sdpa"]})


@fixture
def rounded_activations():
    holds = {VULKAN: ["linear_dq8ca_q4gsw", "apply_rotary_emb."], XNNPACK: ["update_cache"]}
    return decoder("8da4w", conversation(5, 1, 1), (VULKAN, XNNPACK), hf_rope=False, holds=holds)


@fixture
def quantized_cache():
    options, holds = {"quantize_kv_cache": True}, {PORTABLE: ["custom_quantized_sdpa"]}
    return decoder(None, conversation(5, 1, 1), (PORTABLE,), options=options, holds=holds)


@fixture
def sliding_window():
    """The cache is a ring of ten positions."""
    options, holds = {"local_global_attention": [5]}, {PORTABLE: ["update_cache_with_indices"]}
    return decoder(
        None, conversation(5, 1, 5, 1), (PORTABLE,), options=options, longest=6, holds=holds
    )


@fixture
def cache_in_aten():
    options = {"use_sdpa_with_kv_cache": False, "enable_dynamic_shape": False}
    return decoder(None, conversation(1, 1, 1), (PORTABLE, XNNPACK), options=options)


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        for name in "keys", "values":
            self.register_buffer(name, torch.zeros(2, 8, 2, 8))

    def forward(self, q, k, v, position, mask):
        start = position[0].item()
        torch._check(start >= 0)
        torch._check(start < 6)
        caches = self.keys, self.values
        return {
            "causal": ops.sdpa_with_kv_cache(q, k, v, *caches, start, 3, None, 0.0, True, 0.2),
            "all_so_far": ops.custom_sdpa(q, *caches, start, None, 0.0, False),
            "masked": ops.custom_sdpa(q, *caches, 0, mask, 0.0, False),
        }


@fixture
def attention():
    def inputs(start):
        keys = [noise(2, 3, 2, 8) for _ in range(2)]
        return noise(2, 3, 4, 8), *keys, torch.tensor([start]), noise(3, 8)

    return Case(Attention(), [inputs(0), inputs(3), inputs(5)], (PORTABLE,))


@fixture
def other_kernels():
    def forward(x, q, k, v, decay, beta, state):
        return {
            "hadamard": ops.fast_hadamard_transform(x),
            "delta_rule": ops.gated_delta_rule(q, k, v, decay, beta, state),
        }

    def gates(*shape):
        return noise(*shape).sigmoid()

    sequence = noise(1, 4, 2, 4), noise(1, 2, 2, 4), noise(1, 2, 2, 3)
    inputs = noise(2, 8, 32), *sequence, gates(1, 2, 2, 4), gates(1, 2, 2), noise(1, 2, 4, 3)
    return Case(forward, [inputs], (PORTABLE,))


@fixture
def tiles():
    """PyTorch has only a stand-in for this kernel."""

    def reference(image):
        return torch.stack([tile for row in image.split(4, 1) for tile in row.split(4, 2)])

    def forward(image):
        return torch.ops.preprocess.tile_crop(image, 4)

    return Case(forward, [(noise(3, 8, 8),)], (PORTABLE,), reference=reference)
