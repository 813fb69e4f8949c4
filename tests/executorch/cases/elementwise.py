"""Arithmetic, activations, comparisons and casts."""

import torch
from torch.nn import functional

from case import BEYOND_THE_CORE, PORTABLE, VULKAN, Case, fixture, integers, noise


def by_name(space, names, *operands):
    return {name: getattr(space, name)(*operands) for name in names.split()}


def joined(results):
    """Results of one type and shape, as one output that takes one kernel."""
    return {" ".join(results): torch.stack(list(results.values()))}


@fixture
def functions():
    def forward(x, small, positive):
        anywhere = "abs neg sign ceil floor round trunc sin cos atan asinh tanh sigmoid erf"
        return (
            joined(by_name(torch, anywhere, x))
            | joined(by_name(torch, "acos asin atanh tan exp expm1 sinh cosh", small))
            | joined(by_name(torch, "log log2 log10 log1p sqrt rsqrt reciprocal acosh", positive))
        )

    return Case(forward, [(noise(3, 5, scale=2), noise(3, 5).tanh() * 0.9, noise(3, 5).abs() + 1)])


@fixture
def activations():
    def forward(x):
        names = "relu relu6 leaky_relu elu selu celu gelu silu mish softplus logsigmoid"
        return joined(by_name(functional, names, x)) | {
            "hard": torch.stack([functional.hardswish(x), functional.hardsigmoid(x)]),
            "clipped": torch.stack([functional.hardtanh(x, -0.5, 2), functional.hardshrink(x)]),
            "logit": torch.logit(x / 4, 0.01),
            "glu": functional.glu(x, 1),
            "softmax": [x.softmax(axis) for axis in (0, -1)],
            "log_softmax": x.log_softmax(1),
        }

    return Case(forward, [(noise(2, 6, 5, scale=3),)])


@fixture
def arithmetic():
    def forward(x, y, row):
        names = "add sub mul div minimum maximum atan2 fmod remainder floor_divide"
        scaled = [x.add(y, alpha=2), x.sub(row, alpha=0.5), 3 - x, x / 7, x * 0.3 + 1]
        return joined(by_name(torch, names, x, y)) | {
            "scaled": torch.stack(scaled),
            "divided": torch.stack([x.div(y, rounding_mode=m) for m in ("trunc", "floor")]),
            "powers": torch.stack([x**2, x**3, x.abs() ** 0.5, (x * 0 + y) ** -1.5, y**x, 2**x]),
            "clamped": torch.stack([x.clamp(-1, 0.5), x.clamp(min=0.25), x.clamp(-y, y)]),
        }

    return Case(forward, [(noise(2, 3, 5), noise(2, 1, 5).abs() + 0.3, noise(5))])


@fixture
def whole_numbers():
    def forward(i, j, byte):
        names = "add sub mul minimum maximum fmod remainder floor_divide"
        bits = [i & j, i | j, i ^ j, ~i, i.bitwise_left_shift(2), i.bitwise_right_shift(1)]
        return joined(by_name(torch, names, i, j)) | {
            "bits": torch.stack(bits),
            "signs": torch.stack([i.abs(), -i, i.sign(), i.clamp(-3, 4), i**2]),
            "quotient": i / j,
            "wrapped": byte + byte,
        }

    divisors = integers(1, 9, 3, 5) * (integers(0, 2, 3, 5) * 2 - 1)
    inputs = integers(-50, 50, 3, 5), divisors, integers(0, 256, 3, 5).byte()
    return Case(forward, [inputs], (PORTABLE, VULKAN), to_edge=BEYOND_THE_CORE)


@fixture
def logic():
    def forward(x, y, odd):
        p, q = x > 0, y <= 0.25
        names = "eq ne lt le gt ge"
        truths = [p.logical_and(q), p.logical_or(q), p.logical_xor(q), ~p, p & q, p | q]
        return {
            "tensors": torch.stack(list(by_name(torch, names, x, y).values())),
            "numbers": torch.stack(list(by_name(torch, names, x, 0.5).values())),
            "truths": torch.stack(truths),
            "odd": torch.stack([odd.isnan(), odd.isinf()]),
            "chosen": torch.stack(
                [torch.where(p, x, y), x.masked_fill(q, -3), x.tril(), x.triu(1)]
            ),
        }

    x, y = ((noise(4, 5) * 2).round() / 2 for _ in range(2))
    return Case(forward, [(x, y, torch.tensor([1, torch.nan, torch.inf, -torch.inf]))])


@fixture
def casts():
    def forward(x, i, half, flag):
        return {
            "from_float": [x.to(t) for t in (torch.int64, torch.int8, torch.bool, torch.float16)],
            "from_int": [i.to(t) for t in (torch.float32, torch.float64, torch.int32, torch.uint8)],
            "brain": x.bfloat16(),
            "promoted": [x + i, half * x, flag * i],
        }

    inputs = torch.randn(2, 5) * 20, integers(-300, 300, 2, 5), noise(2, 5).half(), noise(5) > 0
    return Case(forward, [inputs])


@fixture
def exact_numbers():
    """Numbers that float32, or the tensor's own type, does not hold."""

    def forward(half, brain, i):
        return {
            "compared": torch.stack([half == 0.1, half > 0.3, brain <= 0.3, half >= 0.5]),
            "padded": functional.pad(torch.cat([i << 2, i >> 1]), (1, 1), value=2**24 + 1),
            "window": i.sum().unfold(0, 1, 1),
        }

    x = torch.tensor([0.1, 0.3, 0.5, -2])
    inputs = x.half(), x.bfloat16(), integers(-50, 50, 3)
    return Case(forward, [inputs], (PORTABLE,), to_edge=BEYOND_THE_CORE)


@fixture
def fillers():
    def forward(x):
        rows = x.shape[0]
        return {
            "full": [x + torch.full((rows, 1), 2.5), x + torch.ones(rows, 4), torch.zeros(rows, 2)],
            "like": [torch.full_like(x, -1), torch.ones_like(x) + x, torch.zeros_like(x).long()],
            "ranges": [torch.arange(rows), torch.arange(1, 3, 0.5) * x],
            "scalar": torch.where(x > 0, x, 2.0),
        }

    rows = {0: torch.export.Dim("rows", min=2, max=6)}
    return Case(forward, [(noise(3, 4),), (noise(6, 4),)], dynamic_shapes=(rows,))
