"""The XNNPACK payload: its node types, its layouts, and its kinds of quantisation."""

from dataclasses import make_dataclass, replace
from importlib.resources import files
from unittest import mock

import torch
from executorch.backends.xnnpack import xnnpack_preprocess
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from executorch.backends.xnnpack.serialization import xnnpack_graph_schema as schema
from executorch.backends.xnnpack.serialization import xnnpack_graph_serialize as serializer
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
from executorch.exir._serialize._named_data_store import NamedDataStore
from executorch.runtime import Runtime
from torch import nn
from torch.export import Dim
from torch.nn import functional
from torchao.quantization import Int8DynamicActivationIntxWeightConfig, PerAxis, PerGroup, quantize_
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

from case import XNNPACK, Case, Function, fixture, noise, seeded

ONE_STEP = 1 / 127  # Of eight bits, as a share of the largest level.


def delegated(model, runs, **options):
    return Case(model, runs, kinds=(XNNPACK,), **options)


def program_of(model, inputs, dynamic_shapes=None, **options):
    program = torch.export.export(model, inputs, dynamic_shapes=dynamic_shapes)
    config = EdgeCompileConfig(_check_ir_validity=False)
    partitioner = [XnnpackPartitioner(**options)]
    edge = to_edge_transform_and_lower(program, partitioner=partitioner, compile_config=config)
    return edge.to_executorch().buffer


def as_xnnpack_runs_it(program, runs, **options):
    """A case whose outputs are those of ExecuTorch's own runtime."""

    def run(*inputs):
        return Runtime.get().load_program(program).load_method("forward").execute(inputs)

    return delegated(run, runs, export=lambda _: program, **options)


# Floats -------------------------------------------------------------------------------------------


@fixture
def arithmetic():
    def forward(x, y):
        size = x.abs() + 0.5
        plain = torch.ceil, torch.cos, torch.exp, torch.floor, torch.neg, torch.sigmoid, torch.sin
        activations = torch.tanh, functional.gelu, functional.hardswish, functional.relu6
        return {
            "plain": torch.cat([function(x) for function in plain]),
            "activations": torch.cat([function(x * 3) for function in activations], 1),
            "positive": torch.cat([size.log(), size.sqrt(), size.rsqrt()], -1),
            "with settings": torch.cat(
                [
                    functional.elu(x, 0.5),
                    functional.leaky_relu(x, 0.25),
                    functional.gelu(x * 2, approximate="tanh"),
                    x.clamp(min=-0.25),
                    x.clamp(max=0),
                ]
            ),
            "pairs": torch.cat(
                [x.minimum(y), x.maximum(y), y / size, (x - y).relu(), (y * x) ** 2]
            ),
            "softmax": (x + y).clone().softmax(-1),
        }

    return delegated(forward, [(noise(2, 3, 5), noise(3, 1))])


@fixture
def channels_last_inside():
    """All that follows a pool stays in its layout, and has its axes renumbered."""
    prelu, norm, row = nn.PReLU(3), nn.BatchNorm2d(3), noise(5)

    def forward(x, y):
        image = functional.max_pool2d(x, 2, 1)
        return {
            "pad": functional.pad(image, (1, 0, 0, 2, 1, 1), value=0.5),
            "slice": image[:, 1:, 2:-1, :3],
            "concat": [torch.cat([image, y], axis) for axis in (1, 3)],
            "permute": image.permute(3, 0, 2, 1) + 1,
            "reshape": image.reshape(2, -1, 10),
            "broadcast": (y - image) * row,
            "prelu": prelu(norm(image)),
        }

    model = seeded(Function(forward, prelu, norm))
    return delegated(model, [(noise(2, 3, 7, 6), noise(2, 3, 6, 5))])


@fixture
def windows():
    layers = nn.ModuleDict(
        {
            "grouped": nn.Conv2d(4, 6, (3, 2), (2, 1), (0, 2), (1, 2), groups=2),
            "multiplier": nn.Conv2d(4, 8, (2, 3), 2, 1, groups=4, bias=False),
            "transposed": nn.ConvTranspose2d(4, 6, (3, 2), (2, 3), (1, 0), (1, 2), groups=2),
            "maximum": nn.MaxPool2d((3, 2), 2, (1, 0), (1, 2), ceil_mode=True),
            "mean": nn.AvgPool2d((3, 2), (2, 1), 1, count_include_pad=False),
            "global": nn.AdaptiveAvgPool2d(1),
            "larger": nn.Upsample((11, 9), mode="bilinear"),
            "corners": nn.Upsample((4, 9), mode="bilinear", align_corners=True),
            "one row": nn.Upsample((1, 4), mode="bilinear", align_corners=True),
        }
    )
    model = Function(lambda x: {name: layer(x) for name, layer in layers.items()}, layers)
    return delegated(seeded(model), [(noise(2, 4, 8, 6),)])


@fixture
def channels_last_outside():
    def forward(x, y):
        image = functional.avg_pool2d(x, 2)
        return image + y, image.contiguous(), y.to(memory_format=torch.channels_last) * 2

    x = noise(2, 3, 4, 8).to(memory_format=torch.channels_last)
    return delegated(forward, [(x, noise(2, 3, 2, 4))])


@fixture
def below_bounds():
    conv, linear = nn.Conv2d(4, 4, 3, 2, 1, groups=4), nn.Linear(4, 3)

    def forward(x):
        image = functional.max_pool2d(functional.pad(conv(x).relu(), (1, 1)), 2, 1)
        gated = image * image.mean((2, 3), keepdim=True).sigmoid()
        return linear(gated.permute(0, 2, 3, 1).reshape(-1, 4)).softmax(-1)

    sizes = {2: 2 * Dim("height", min=3, max=8), 3: 2 * Dim("width", min=3, max=8)}
    runs = [(noise(1, 4, *size),) for size in ((12, 10), (6, 8), (16, 16))]
    return delegated(seeded(Function(forward, conv, linear)), runs, dynamic_shapes=(sizes,))


@fixture
def half_floats():
    conv, linear = nn.Conv2d(4, 4, 3, groups=4), nn.Linear(4, 6)
    model = Function(lambda x: functional.silu(linear(conv(x).permute(0, 2, 3, 1))), conv, linear)
    return delegated(seeded(model).half(), [(noise(1, 4, 3, 5).half(),)], tolerance=2e-3)


@fixture
def brain_floats():
    model, runs = seeded(nn.Linear(8, 6)).bfloat16(), [(noise(2, 8).bfloat16(),)]
    options = {XNNPACK: {"enable_bf16": True}}
    return delegated(model, runs, partitioner=options, tolerance=1e-2)


# Quantisation -------------------------------------------------------------------------------------


def calibrated(model, runs, **options):
    config = xnnpack_quantizer.get_symmetric_quantization_config(**options)
    module = torch.export.export(seeded(model), runs[0]).module()
    module = prepare_pt2e(module, xnnpack_quantizer.XNNPACKQuantizer().set_global(config))
    module(*runs[0])
    return convert_pt2e(module)


def quantised(model, runs, **options):
    """Its second run exceeds the ranges that the first has set."""
    runs = [*runs, tuple(x.flip(-1) * 1.5 for x in runs[0])]
    program = program_of(calibrated(model, runs, **options), runs[0])
    tolerance = 1e-5 if options.get("is_dynamic") else ONE_STEP
    return as_xnnpack_runs_it(program, runs, tolerance=tolerance, fp16_tolerance=ONE_STEP)


@fixture
def levels_per_channel():
    stem = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.ReLU6())
    branch, up, head = (
        nn.Conv2d(8, 8, 3, 1, 1, groups=8),
        nn.ConvTranspose2d(8, 2, 2, 2),
        nn.Linear(8, 5),
    )

    def forward(x):
        x = stem(x)
        x = torch.relu(x + branch(x))
        return up(x), head(functional.adaptive_avg_pool2d(x, 1).flatten(1))

    model = Function(forward, stem, branch, up, head)
    return quantised(model, [(noise(1, 3, 5, 4),)], is_per_channel=True)


@fixture
def levels_per_tensor():
    """The flip is not delegated, so levels cross the border."""
    conv = nn.Conv2d(4, 4, 3, groups=4)

    def forward(x, y):
        image = conv(x)
        pooled = functional.max_pool2d(image, 2)
        padded = functional.pad(image * y, (1, 1), value=0.5)
        return torch.cat([image, y], 1), pooled.flip(1) + pooled, padded[:, 1:].permute(0, 3, 1, 2)

    return quantised(Function(forward, conv), [(noise(1, 4, 6, 6), noise(1, 4, 4, 4))])


@fixture
def dynamic_levels():
    """A convolution's levels hold for an image, and those of a linear layer for a row."""
    conv, linear = nn.Conv2d(3, 4, 3, padding=1), nn.Linear(16, 5)
    model = Function(lambda x, y: (conv(x), linear(y).relu()), conv, linear)
    rows = torch.stack([torch.randn(16), torch.rand(16) + 1, torch.zeros(16)])
    runs = [(torch.randn(2, 3, 4, 4), rows)]
    return quantised(model, runs, is_per_channel=True, is_dynamic=True)


@fixture
def four_bit_levels():
    """Static activations, and rows that end in half a byte."""
    options = {"is_per_channel": True, "weight_qmin": -8, "weight_qmax": 7}
    return quantised(nn.Linear(9, 4), [(noise(3, 9),)], **options)


def four_bit_layers():
    grouped, whole = nn.Linear(64, 12), nn.Linear(64, 8, bias=False)
    model = seeded(Function(lambda x: (grouped(x), whole(x)), grouped, whole))
    for layer, granularity in (grouped, PerGroup(32)), (whole, PerAxis(0)):
        quantize_(layer, Int8DynamicActivationIntxWeightConfig(torch.int4, granularity))
    return model


@fixture
def four_bit_weights():
    """What the language models call 8da4w, for a prompt and for one token."""
    runs = [(torch.randn(1, tokens, 64),) for tokens in (6, 1)]
    program = program_of(four_bit_layers(), runs[0], (({1: Dim("tokens", max=8)},),))
    return as_xnnpack_runs_it(program, runs, fp16_tolerance=5e-3)


# What only other versions of the exporter write ---------------------------------------------------


def rewritten(model, inputs, change):
    """Calls `change(graph, data)` on each payload, with its constants' bytes by key."""
    data, store, serialize = {}, NamedDataStore.add_named_data, serializer.serialize_xnnpack_binary

    def remember(self, key, content, *others, **options):
        data[key] = content
        store(self, key, content, *others, **options)

    def write(graph, _):
        return serialize(*change(graph, data))

    with (
        mock.patch.object(NamedDataStore, "add_named_data", remember),
        mock.patch.object(xnnpack_preprocess, "serialize_xnnpack_binary", write),
    ):
        return program_of(model, inputs)


def move_scales_into_tables(graph, data):
    for value in graph.xvalues:
        levels = getattr(value.xvalue_union, "quant_params", None)
        if getattr(levels, "scale_buffer_idx", 0):
            content = bytearray(data[graph.constant_data[levels.scale_buffer_idx].named_key])
            dtype = torch.bfloat16 if hasattr(levels, "group_size") else torch.float32
            levels.scale, levels.scale_buffer_idx = (
                torch.frombuffer(content, dtype=dtype).tolist(),
                0,
            )


def older_case(change):
    """The same outputs as today's file gives."""
    model, runs = four_bit_layers(), [(torch.randn(1, 1, 64),)]
    case = as_xnnpack_runs_it(program_of(model, runs[0]), runs)
    program = rewritten(model, runs[0], change)
    return replace(case, export=lambda _: program)


@fixture
def constants_after_the_graph():
    def change(graph, data):
        move_scales_into_tables(graph, data)
        content = bytearray(1)  # So that nothing is aligned.
        for entry in graph.constant_data[1:]:
            entry.offset = len(content)
            content += data[entry.named_key]
            entry.named_key = ""
        return graph, content

    return older_case(change)


@fixture
def constants_in_the_graph():
    """XN00, whose schema the wheel keeps for its runtime."""

    def change(graph, data):
        move_scales_into_tables(graph, data)
        buffers = [{"storage": list(data.get(x.named_key, b""))} for x in graph.constant_data]
        graph.constant_data = []
        older = make_dataclass("Older", [("constant_buffer", list)], bases=(schema.XNNGraph,))
        return older(**vars(graph), constant_buffer=buffers), bytearray()

    text = (files(serializer.__package__) / "runtime_schema.fbs").read_bytes()
    with mock.patch.object(serializer, "_get_schema_bytes", lambda: text):
        return older_case(change)


def nodes_of(graph, kind):
    return [node.xnode_union for node in graph.xnodes if isinstance(node.xnode_union, kind)]


@fixture
def pool_with_indices():
    def change(graph, _):
        [most], [mean] = (
            nodes_of(graph, x) for x in (schema.XNNMaxPooling2d, schema.XNNAvgPooling2d)
        )
        both = schema.XNNArgMaxPooling2d(
            0, 0, 0, 0, 2, 3, most.input_id, most.output_id, mean.output_id, 0
        )
        graph.xnodes = [schema.XNode(both, 0)]
        return graph, bytearray()

    def reference(x):
        """XNNPACK counts down the columns of a window."""
        columns_first = x.unfold(3, 3, 3).unfold(2, 2, 2).flatten(-2)
        return columns_first.amax(-1), columns_first.argmax(-1).float()

    runs = [(torch.randn(1, 2, 4, 9).to(memory_format=torch.channels_last),)]
    model = Function(lambda x: (functional.max_pool2d(x, (2, 3)), functional.avg_pool2d(x, (2, 3))))
    program = rewritten(model, runs[0], change)
    return delegated(reference, runs, export=lambda _: program)


@fixture
def attention_and_copy():
    def change(graph, _):
        tensors = [value.xvalue_union for value in graph.xvalues]
        q, k, v, scale, mask, y = (
            x.id_out for x in sorted(tensors, key=lambda x: x.external_id)[:6]
        )
        inner = next(x.id_out for x in tensors if not x.flags)
        attention = schema.XNNScaledDotProductAttention(q, k, v, scale, mask, inner, 0)
        graph.xnodes = [schema.XNode(x, 0) for x in (attention, schema.XNNCopy(inner, y, 0))]
        return graph, bytearray()

    def forward(q, k, v, scale, mask):
        return (torch.bmm(q * scale, k.transpose(1, 2)) + mask).softmax(-1).bmm(v)

    runs = [(noise(2, 3, 8), noise(2, 5, 8), noise(2, 5, 8), noise(8), noise(3, 5))]
    program = rewritten(Function(forward), runs[0], change)
    return delegated(forward, runs, export=lambda _: program)
