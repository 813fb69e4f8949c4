"""Quantised kernels, and what the Vulkan back end makes of quantised models."""

import copy

import executorch.exir.passes._quant_patterns_and_replacements  # Defines the embeddings.
import executorch.extension.pybindings.portable_lib
import executorch.kernels.quantized  # noqa: F401 - defines the forms that a kernel call has.
import torch
from executorch.backends.vulkan.quantizer import vulkan_quantizer
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from torch import nn
from torchao import quantization
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

from case import PORTABLE, VULKAN, Case, Function, fixture, integers, noise, seeded

ops, affine = torch.ops.quantized_decomposed, torch.ops.torchao
INT8 = -128, 127, torch.int8
ROWS = torch.export.Dim("rows", min=1, max=8)


def codes(*shape, dtype=torch.int8):
    return integers(torch.iinfo(dtype).min, torch.iinfo(dtype).max + 1, *shape).to(dtype)


def steps(*shape):
    return (noise(*shape).abs() + 0.25) / 32


class Weights(nn.Module):
    """The Vulkan exporter packs only what the module owns."""

    def __init__(self, **tensors):
        super().__init__()
        for name, tensor in tensors.items():
            self.register_buffer(name, tensor)


def with_pt2e(model, quantizer, inputs):
    prepared = prepare_pt2e(torch.export.export(model, inputs).module(), quantizer)
    prepared(*inputs)
    return convert_pt2e(prepared)


@fixture
def levels():
    scales, zeros = steps(3).double(), integers(-9, 9, 3)

    def forward(x, q):
        scale, zero = ops.choose_qparams.tensor(x, -128, 127, 1e-7, torch.int8)
        by_token = ops.choose_qparams_per_token_asymmetric(x, torch.int8)
        return {
            "tensor": ops.quantize_per_tensor(x, 0.0625, 3, *INT8),  # Half of x are ties.
            "unsigned": ops.quantize_per_tensor(x, 0.011, 120, 0, 255, torch.uint8),
            "narrow": ops.quantize_per_tensor(x, 0.13, 0, -8, 7, torch.int8),
            "short": ops.quantize_per_tensor(x, 0.00071, 0, -32768, 32767, torch.int16),
            "from_tensor": ops.dequantize_per_tensor(q, 0.03, -5, *INT8),
            "channel": ops.quantize_per_channel(x, scales, zeros, 1, *INT8),
            "from_channel": ops.dequantize_per_channel(q, scales, zeros, 1, *INT8),
            "from_symmetric": ops.dequantize_per_channel(q, scales, None, 1, *INT8),
            "chosen": (scale, zero),
            "dynamic": ops.quantize_per_tensor.tensor(x, scale, zero, *INT8),
            "from_dynamic": ops.dequantize_per_tensor.tensor(q, scale, zero, *INT8),
            "chosen_by_token": by_token,
            "token": ops.quantize_per_token(x, *by_token, *INT8),
            "from_token": ops.dequantize_per_token(q, *by_token, *INT8, torch.float32),
        }

    runs = [(noise(2, 3, 10), codes(2, 3, 10)), (noise(2, 3, 10).abs() + 1, codes(2, 3, 10))]
    return Case(forward, runs, (PORTABLE, VULKAN))


@fixture
def blocks():
    def forward(x, q):
        results = {}
        for mapping, block in [
            ("ASYMMETRIC", [1, 1, 12]),
            ("SYMMETRIC", [1, 2, 4]),
            ("SYMMETRIC_NO_CLIPPING_ERR", [2, 1, 12]),
        ]:
            chosen = affine.choose_qparams_affine(
                x, mapping, block, torch.int8, -8, 7, 1e-6, torch.float32, torch.int8
            )
            # A block's largest value is a tie, so other values are quantised.
            rounded = affine.quantize_affine(x * 0.9, block, *chosen, torch.int8, -8, 7)
            results[mapping] = (
                *chosen,
                rounded,
                affine.dequantize_affine(q, block, *chosen, q.dtype),
            )
        return results

    holds = {VULKAN: ["choose_qparams_affine", ".quantize_affine", "dequantize_affine"]}
    return Case(forward, [(torch.randn(2, 4, 12), codes(2, 4, 12))], (VULKAN,), holds=holds)


@fixture
def embeddings():
    tall = Weights(
        codes=codes(61, 16, dtype=torch.uint8).repeat(270, 1), scales=steps(54, 2).repeat(305, 1)
    )
    nibbles, pairs = codes(9, 6, dtype=torch.uint8), codes(9, 6, dtype=torch.uint8)
    signed, unsigned = codes(9, 10), codes(9, 10, dtype=torch.uint8)
    by_row, by_group, zeros = steps(9), steps(9, 2), integers(-2, 2, 9, 2).float()

    def forward(few, many):
        return {
            "tall": ops.embedding_4bit.dtype(
                tall.codes, tall.scales, None, -8, 7, many, dtype=torch.float32
            ),
            "nibbles": ops.embedding_4bit(nibbles, by_group, zeros, -8, 7, few),
            "pairs": ops.embedding_2bit(pairs, by_group, None, -2, 1, few),
            "signed": ops.embedding_byte(signed, by_row, None, -128, 127, few),
            "unsigned": ops.embedding_byte(unsigned, by_group, zeros + 128, 0, 255, few),
        }

    runs = [(integers(0, 9, 2, 3), torch.tensor([[0, 16383, 16384, 16469, 77]]))]
    holds = {VULKAN: ["embedding_q4gsw"], PORTABLE: ["embedding_2bit", "embedding_byte"]}
    return Case(Function(forward, tall), runs, (PORTABLE, VULKAN), holds=holds, fp16_tolerance=2e-3)


@fixture
def mixed():
    """PyTorch has no kernels for these, so they are spelled out for it."""
    weights, by_row, by_column, by_group = codes(6, 16), steps(6), steps(6), steps(6, 2)

    def forward(x, y, q):
        return {
            "rows": ops.mixed_linear(x, weights, by_row, None),
            "groups": ops.mixed_linear(x, weights, by_group, None),
            "columns": ops.mixed_mm(y, weights, by_column, None),
            "add": ops.add(q, 0.02, 7, 0, 255, q.flip(0), 0.013, 200, 0, 255, 0.0171, 99, 0, 255),
        }

    def reference(x, y, q):
        total = (q.float() - 7) * 0.02 + (q.flip(0).float() - 200) * 0.013
        return {
            "rows": x @ (weights * by_row[:, None]).T,
            "groups": x @ (weights * by_group.repeat_interleave(8, 1)).T,
            "columns": y @ (weights * by_column[:, None]),
            "add": ops.quantize_per_tensor(total, 0.0171, 99, 0, 255, torch.uint8),
        }

    for name, shape in [
        ("mixed_linear", lambda x, weights, *_: (x.shape[0], weights.shape[0])),
        ("mixed_mm", lambda x, weights, *_: (x.shape[0], weights.shape[1])),
        ("add", lambda x, *_: x.shape),
    ]:
        torch.library.register_fake(
            f"quantized_decomposed::{name}", lambda x, *rest, s=shape: x.new_empty(s(x, *rest))
        )
    runs = [(noise(3, 16), noise(3, 6), codes(4, 5, dtype=torch.uint8))]
    return Case(forward, runs, (PORTABLE,), reference=reference)


@fixture
def weights_by_channel():
    wide, narrow = seeded(nn.Linear(16, 6)), seeded(nn.Linear(16, 6, bias=False))
    inputs = (noise(3, 16),)
    parts = []
    for part, bits in [(wide, 8), (narrow, 4)]:
        config = vulkan_quantizer.get_symmetric_quantization_config(weight_bits=bits)
        quantizer = vulkan_quantizer.VulkanQuantizer().set_global(config)
        parts.append(with_pt2e(nn.Sequential(part), quantizer, inputs))
    model = Function(lambda x: [part(x) for part in parts], *parts)
    holds = {VULKAN: ["_weight_int8pack_mm", "linear_qcs4w"]}
    return Case(model, [inputs], (PORTABLE, VULKAN), holds=holds, fp16_tolerance=3e-3)


@fixture
def weights_by_group():
    plain = seeded(nn.Linear(32, 12))
    dynamic = copy.deepcopy(plain)
    group = quantization.PerGroup(16)
    quantization.quantize_(plain, quantization.IntxWeightOnlyConfig(torch.int4, group))
    config = quantization.Int8DynamicActivationIntxWeightConfig(torch.int4, group)
    quantization.quantize_(dynamic, config)
    return Case(
        Function(lambda x: (plain(x), dynamic(x)), plain, dynamic),
        [(torch.randn(1, rows, 32),) for rows in (7, 1)],
        (VULKAN,),
        dynamic_shapes=({1: ROWS},),
        holds={VULKAN: ["linear_q4gsw", "linear_dq8ca_q4gsw", "choose_qparams_affine"]},
        fp16_tolerance=3e-3,
    )


def int8(model, inputs):
    config = xnnpack_quantizer.get_symmetric_quantization_config(is_per_channel=True)
    return with_pt2e(seeded(model), xnnpack_quantizer.XNNPACKQuantizer().set_global(config), inputs)


@fixture
def int8_network():
    first = nn.Sequential(nn.Conv2d(3, 8, (3, 2), (2, 1), (1, 0)), nn.ReLU())
    depthwise = nn.Conv2d(8, 8, 3, padding=2, dilation=2, groups=8)
    pointwise = nn.Conv2d(8, 6, 1, bias=False)
    up = nn.ConvTranspose2d(6, 5, (3, 2), 2, padding=(1, 0), output_padding=(1, 0))
    rows, row = nn.Linear(4, 6), nn.Sequential(nn.Linear(72, 5), nn.ReLU())

    def forward(x):
        x = first(x)
        x = pointwise(x + depthwise(x))
        return up(x), rows(x.reshape(18, 4)), row(x.flatten(1))

    inputs = (noise(1, 3, 6, 5),)
    model = int8(Function(forward, first, depthwise, pointwise, up, rows, row), inputs)
    names = (
        "conv2d.",
        "conv2d_dw",
        "conv2d_pw",
        "conv2d_transposed",
        "add",
        "linear.",
        "linear_gemv",
    )
    return Case(model, [inputs], (PORTABLE, VULKAN), holds={VULKAN: [f"q8ta_{n}" for n in names]})


@fixture
def int8_patterns():
    """What the usual quantiser does not annotate."""
    own = Weights(codes=codes(8, 4), scales=steps(8), zeros=torch.zeros(8).long(), bias=noise(8))

    def between(function, q, before, after):
        x = ops.dequantize_per_tensor(q, *before, *INT8)
        return ops.quantize_per_tensor(function(x), *after, *INT8)

    def forward(q, x):
        x = ops.dequantize_per_tensor(ops.quantize_per_tensor(x, 0.017, 4, *INT8), 0.017, 4, *INT8)
        real_weights = ops.dequantize_per_channel(own.codes, own.scales, own.zeros, 0, *INT8)
        return {
            "relu": between(torch.relu, q, (0.03, 11), (0.0171, -100)),
            "shuffle": between(
                lambda x: nn.functional.pixel_shuffle(x, 2), q, (0.03, 1), (0.041, -3)
            ),
            "linear": nn.functional.linear(x, real_weights, own.bias),
        }

    holds = {VULKAN: ["q8ta_relu", "q8ta_pixel_shuffle", "linear_q8ta_q8csw"]}
    return Case(Function(forward, own), [(codes(1, 16, 2, 3), noise(3, 4))], (VULKAN,), holds=holds)
