"""The native WebGPU back end. tests/plan runs the op table and random graphs on it, and
`make test-slow` every real model and fixture."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import executorch_fixtures
from binding import FP16, INPUTS, Model, Session, Status, call
from builds import ROOT
from lesser import needs
from lists import List
from onnx_compare import assert_near, oracle
from onnx_text import assert_same, check, failure, floats, load, parse, reference
from vgf_fixtures import FOLDER, REAL_MODELS, digest, picture

LIBRARY = os.environ.get("PUMICE_WGPU")
DEFAULTS = {"device": "webgpu", "mask": "webgpu-defaults"}
RNET = "ncnn/mtcnn-rnet/det2.param"

pytestmark = pytest.mark.skipif(not LIBRARY, reason="no wgpu-native: set PUMICE_WGPU")

# A model of each format


def test_ncnn(pumice, models):
    shown = pumice("verify", models / RNET, "--shape", "3x24x24", "--device", "webgpu").stdout
    assert "The device agrees with the CPU" in shown


def test_onnx(models):
    (path,) = (models / "onnx/mnist").glob("*.onnx")
    feeds = {"Input3": floats(1, 1, 28, 28)}
    session = Session(Model(path), "webgpu", precision=FP16, no_fallback=True)
    assert_near(session.run(feeds), oracle(path).run(None, feeds), 2e-2)


def test_a_decoder_of_four_bits():
    executorch_fixtures.check(executorch_fixtures.decoder("vulkan"), "vulkan", "webgpu")


def test_every_bit_of_an_int8_network(models):
    file, shape = REAL_MODELS["nss"]
    model, want = Model(models / file), json.loads((FOLDER / "real_models.json").read_text())["nss"]
    session = Session(model, "webgpu", no_fallback=True)
    assert digest(session.run(dict.fromkeys(model.values(INPUTS), picture(shape)))) == want


# At the default limits


def test_weights_beyond_a_binding():
    model = parse("g (int64[4] i) => (float[4, 512] y) { y = Gather(table, i) }")
    table = np.arange(70000 * 512, dtype="f4").reshape(70000, 512)
    assert table.nbytes > 128 << 20
    model.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
    rows = np.array([0, 69999, 65536, 35000])
    session = Session(load(model), "webgpu", mask="webgpu-defaults", no_fallback=True)
    assert_same(session.run({"i": rows}), [table[rows]])


def test_an_activation_beyond_a_binding_goes_to_the_cpu():
    model = """g (float[6000, 1] a, float[1, 6000] b) => (float[6000, 1] y) {
        axes = Constant<value_ints = [1]>()
        product = MatMul(a, b)
        y = ReduceMax<keepdims = 1>(product, axes)
    }"""
    feeds = {"a": floats(6000, 1), "b": floats(1, 6000, seed=1)}
    session = Session(load(model), "webgpu", mask="webgpu-defaults")
    assert_same(session.run(feeds), reference(parse(model), feeds))
    assert session.plan.cpu_ops > 0


def test_a_concat_of_32():
    names = [f"x{i}" for i in range(32)]
    inputs = ", ".join(f"float[2, 5] {name}" for name in names)
    model = f"g ({inputs}) => (float[2, 160] y) {{ y = Concat<axis = 1>({', '.join(names)}) }}"
    feeds = {name: floats(2, 5, seed=i) for i, name in enumerate(names)}
    check(model, feeds, no_fallback=True, **DEFAULTS)


def test_more_than_65535_workgroups(pumice, tmp_path):
    model = parse("g (float[4300000, 2] x) => (float[4300000, 2] y) { y = Softmax(x) }")
    feeds = {"x": floats(4300000, 2)}
    check(model, feeds, no_fallback=True, **DEFAULTS)
    onnx.save(model, tmp_path / "wide.onnx")
    flags = ["--device", "webgpu", "--mask", "webgpu-defaults", "--kernel", "0"]
    assert "group.y" in pumice("inspect", tmp_path / "wide.onnx", *flags).stdout


# Sessions


def test_an_overflow_is_reported_and_then_forgotten():
    model = "g (float[8, 8] a, float[8, 8] b) => (float[8, 8] y) { y = MatMul(a, b) }"
    session = Session(load(model), "webgpu", precision=FP16)
    small = {"a": np.ones((8, 8), "f4"), "b": np.ones((8, 8), "f4")}
    for _ in range(3):
        message = failure(Status.OVERFLOW, session.run, small | {"a": small["a"] * 1e6})
        assert "fp32" in message
        assert_same(session.run(small), [np.full((8, 8), 8, "f4")])


def test_a_linked_value_stays_on_the_device():
    session = Session(
        load("g (float[5] x) => (float[5] y, float[5] z) { y = Add(x, x) z = Neg(x) }"), "webgpu"
    )
    session.link("y", "x")
    results = [session.run(feeds)[1] for feeds in ({"x": np.ones(5, "f4")}, {}, {}, {})]
    assert [z[0] for z in results] == [-1, -2, -4, -8]


def test_a_list_runs_a_model_and_a_cast():
    x, y, whole = floats(8) * 10, np.zeros(8, "f4"), np.zeros(8, "i4")
    commands = List(api="webgpu")
    commands.model(load("g (float[8] x) => (float[8] y) { y = Add(x, x) }"), {"x": x}, {"y": y})
    commands.cast(y, whole)
    for _ in range(3):
        x += 1
        commands.run()
        assert_same([y, whole], [2 * x, (2 * x).astype("i4")])


def test_a_list_casts_within_one_array():
    x, commands = np.arange(128, dtype="f4"), List(api="webgpu")
    commands.copy(x, np.zeros_like(x))  # All of it now lies in one buffer.
    commands.cast(x[:64], x[64:].view("i4"))
    commands.run()
    np.testing.assert_array_equal(x[64:].view("i4"), np.arange(64))


@pytest.mark.parametrize(("verb", "rest"), [("submit", [None]), ("record", [8]), ("collect", [])])
def test_a_list_is_not_taken_for_vulkans(verb, rest):
    commands = List(api="webgpu")
    commands.run()
    message = failure(Status.UNSUPPORTED, call, f"vulkan_{verb}", commands.handle, *rest)
    assert "need a Vulkan device" in message


@needs("timestamps")
def test_the_profile_and_the_memory_are_reported(pumice, models):
    flags = ["--shape", "3x24x24", "--device", "webgpu", "--runs", "2", "--profile", "--json"]
    report = json.loads(pumice("bench", models / RNET, *flags).stdout)
    assert report["device"].startswith("webgpu:0")
    assert all(step["time_ms"] > 0 for step in report["steps"])
    parts = [report[f"{part}_bytes"] for part in ("weight", "activation", "staging")]
    assert min(parts) > 0
    assert sum(parts) == report["device_bytes"]


# Finding the library


def test_devices_are_listed_before_the_cpu(pumice):
    ids = [device["id"] for device in json.loads(pumice("devices", "--json").stdout)]
    assert ids[-2:] == ["webgpu:0", "cpu"]


@pytest.mark.parametrize(
    ("device", "library", "words"),
    [
        ("webgpu", "/nowhere/libwgpu.so", "/nowhere/libwgpu.so cannot be loaded. Install"),
        ("webgpu", "libm.so.6", "is not the wgpu-native that is needed"),
        ("webgpu:7", LIBRARY, "there is no device webgpu:7; use webgpu:0 for"),
    ],
    ids=["missing", "another library", "no such device"],
)
def test_refusals(pumice, models, device, library, words):
    flags = ["--shape", "3x24x24", "--device", device]
    assert words in pumice.fails("bench", models / RNET, *flags, env={"PUMICE_WGPU": library})


# Our name of each struct, theirs, and our fields with theirs.
STRUCTS = """
    text StringView data length
    link ChainedStruct next type=sType
    head ShaderModuleDescriptor chain=nextInChain label
    callback BufferMapCallbackInfo mode function=callback user=userdata1
    instance_desc InstanceDescriptor
    instance_extras InstanceExtras backends flags
    adapter_info AdapterInfo device description backend=backendType type=adapterType
    adapter_info AdapterInfo vendor_id=vendorID
    limits Limits storage_buffers=maxStorageBuffersPerShaderStage buffer_bytes=maxBufferSize
    limits Limits binding_bytes=maxStorageBufferBindingSize threads_along=maxComputeWorkgroupSizeX
    limits Limits binding_alignment=minStorageBufferOffsetAlignment
    limits Limits shared_bytes=maxComputeWorkgroupStorageSize
    limits Limits threads=maxComputeInvocationsPerWorkgroup groups=maxComputeWorkgroupsPerDimension
    device_desc DeviceDescriptor features=requiredFeatures limits=requiredLimits
    device_desc DeviceDescriptor on_loss=deviceLostCallbackInfo
    device_desc DeviceDescriptor on_error=uncapturedErrorCallbackInfo.callback
    buffer_desc BufferDescriptor usage size
    wgsl_source ShaderSourceWGSL code
    layout_entry BindGroupLayoutEntry binding stages=visibility type=buffer.type
    layout_desc BindGroupLayoutDescriptor items=entries
    layout_desc PipelineLayoutDescriptor items=bindGroupLayouts
    pipeline_desc ComputePipelineDescriptor module=compute.module entry_point=compute.entryPoint
    group_entry BindGroupEntry binding buffer offset size
    group_desc BindGroupDescriptor layout entries
    queries_desc QuerySetDescriptor type count
    pass_stamps ComputePassTimestampWrites end=endOfPassWriteIndex
    pass_desc ComputePassDescriptor stamps=timestampWrites
"""


def test_our_structs_lie_as_in_its_headers():
    lines = ['#include "wgpu.h"', '#include "gpu/webgpu/native/abi.h"']
    for row in STRUCTS.strip().splitlines():
        ours, theirs, *fields = row.split()
        facts = [f"sizeof(wg_{ours}) == sizeof(WGPU{theirs})"]
        for own, _, other in (field.partition("=") for field in fields):
            facts.append(f"offsetof(wg_{ours}, {own}) == offsetof(WGPU{theirs}, {other or own})")
        lines += [f'_Static_assert({fact}, "{fact}");' for fact in facts]
    declared = re.findall(r"struct wg_(\w+) {", (ROOT / "src/gpu/webgpu/native/abi.h").read_text())
    assert set(declared) - set(STRUCTS.split()) == {"future", "functions"}
    includes = [f"-I{Path(LIBRARY).parents[1] / 'include'}", f"-I{ROOT / 'src'}"]
    subprocess.run(
        ["cc", "-fsyntax-only", *includes, "-xc", "-"],
        input="\n".join(lines),
        text=True,
        check=True,
    )
