"""Ops that move elements: views, cuts, joins, pads, gathers and scatters."""

import torch
from torch import nn
from torch.nn import functional

from case import (
    BEYOND_THE_CORE,
    PORTABLE,
    VULKAN,
    XNNPACK,
    Case,
    Function,
    fixture,
    integers,
    noise,
)


@fixture
def views():
    def forward(x):
        return {
            "reshaped": [x.reshape(6, -1) + 1, x[:, :1].squeeze(1).unsqueeze(-1)],
            "permuted": [x.permute(3, 0, 2, 1), x.transpose(1, 2), x[0, 0].t()],
            "flipped": x.flip(1, 3),
            "shuffled": [
                functional.pixel_shuffle(x, 2),
                functional.pixel_unshuffle(x[..., 1:, :], 2),
            ],
            "repeated": [x[:, :, :1].expand(2, -1, -1, 2, -1), x[0].repeat(2, 1, 2)],
            "interleaved": x.repeat_interleave(2, 2),
            "strided": [x.as_strided((3, 2), (5, 2), 1), x.unfold(3, 3, 2), x.diagonal(1, 2, 3)],
        }

    return Case(forward, [(noise(1, 4, 3, 6),)])


@fixture
def squeezed_batch():
    """The export keeps an axis whose size is free, even in a run where PyTorch would drop it."""
    runs = [(noise(rows, 4, 1, 1),) for rows in (4, 1)]
    return Case(
        lambda x: x.squeeze().abs(),
        runs,
        (PORTABLE, VULKAN),
        ({0: torch.export.Dim("rows", min=1, max=4)},),
        reference=lambda x: x.flatten(1).abs(),
    )


@fixture
def cuts():
    def forward(x, y):
        return {
            "sliced": [x[:, 1:-1], x[..., 1::2], x[:, -2:, :100], x.narrow(2, 1, 3), x[:, -1]],
            "split": [*x.split([1, 3], 1), *x.chunk(2, 2), *x.unbind(0)],
            "joined": [torch.cat([x, y, x], 1), torch.stack([x, x * 2], -1)],
        }

    return Case(forward, [(noise(2, 4, 5), noise(2, 1, 5))])


@fixture
def rolls():
    """The Vulkan exporter fails on these."""

    def forward(x):
        return x.roll((1, -2), (1, 2)) + x, x.roll(3)

    return Case(forward, [(noise(2, 4, 5),)], (PORTABLE, XNNPACK))


@fixture
def pads():
    def forward(x):
        return {
            "constant": [functional.pad(x, (1, 2, 0, 1), value=0.5), functional.pad(x, (0, 3))],
            "reflect": [
                functional.pad(x, (2, 1, 1, 0), "reflect"),
                functional.pad(x[0], (1, 2), "reflect"),
            ],
            "replicate": functional.pad(x, (1, 0, 2, 2), "replicate"),
            "circular": functional.pad(x, (1, 1, 1, 0), "circular"),
        }

    return Case(forward, [(noise(1, 2, 4, 5),)])


@fixture
def gathers():
    def forward(x, rows, columns, each):
        return {
            "index_select": x.index_select(1, rows).sigmoid(),
            "gather": x.gather(2, each),
            "one_axis": x[:, rows],
            "neighbours": x[:, rows, columns],
            "apart": x[rows % 2, :, columns],
        }

    columns = torch.tensor([[-1], [2]])
    return Case(forward, [(noise(2, 4, 5), integers(0, 4, 3), columns, integers(0, 5, 2, 3, 2))])


@fixture
def tall_table():
    """A texture holds 16,384 rows. The table repeats with a prime period, and so compresses."""
    table = nn.Embedding.from_pretrained(noise(61, 4).repeat(300, 1))
    tokens = torch.tensor([[0, 16383, 16384, 18299], [5, 16385, 17000, 61]])
    return Case(
        Function(lambda tokens: table(tokens).abs(), table), [(tokens,)], fp16_tolerance=1e-3
    )


@fixture
def scatters():
    def forward(x, rows, each, values):
        mask = x > 0
        return {
            "slice": x.slice_scatter(values, 1, 1, 3),
            "stepped": x.slice_scatter(values, 1, 0, None, 2),
            "select": x.select_scatter(values[:, 0], 1, -1),
            "scatter": [x.scatter(1, each, values), x.scatter(1, each, 9.0)],
            "scatter_add": x.scatter_add(1, each // 2, values),
            "index_put": [
                x.index_put((rows,), x.flip(0)[:2]),
                x.index_put((rows * 0,), x[:2], True),
            ],
            "masked": x.masked_scatter(mask, x.flip(1)),
        }

    each = torch.rand(3, 4, 5).argsort(1)[:, :2]
    return Case(forward, [(noise(3, 4, 5), torch.tensor([2, 0]), each, noise(3, 2, 5))])


@fixture
def rows_by_data():
    """The stage that selects rows is handed them, and does not compute them again."""

    def forward(x):
        rows = x.softmax(0).cumsum(1)
        return rows[rows[:, 0] > 0.0625]

    return Case(forward, [(noise(12, 16),)], (PORTABLE,), fallback=True, dispatches=5)


@fixture
def sized_by_data():
    def forward(x):
        return {"nonzero": (x * 2).relu().nonzero(), "masked": x.masked_select(x < 0)}

    runs = [(noise(3, 4),), (noise(3, 4),), (torch.zeros(3, 4),)]
    return Case(forward, runs, (PORTABLE, XNNPACK), to_edge=BEYOND_THE_CORE, fallback=True)
