"""Chromium's WGSL compiler accepts every kernel, also those that only a real GPU would get.

It is stricter than wgpu-native's about uniformity and constants. SwiftShader takes seconds for a
pipeline, so here the modules are only checked, and an empty one runs in their place.
"""

import pytest

import onnx_nodes
import vgf_fixtures
from binding import Failure, Model
from executorch_fixtures import all_fixtures
from nets import executorch_files, executorch_runs, vgf_feeds

CHECK = """
    const adapter = await navigator.gpu.requestAdapter();
    const device = await adapter.requestDevice(pumice.deviceDescriptor(adapter));
    Object.defineProperty(device, "adapterInfo", {value: info});
    const create = device.createShaderModule.bind(device);
    const empty = create({code: "@compute @workgroup_size(1) fn main() {}"});
    const checks = new Map();
    const check = async (code) => {
        device.pushErrorScope("validation");
        create({code});
        return (await device.popErrorScope())?.message;
    };
    if (!(await check("const infinite = 1.0 / 0.0;"))) throw new Error("the check sees nothing");
    device.createShaderModule = ({code}) => {
        if (!checks.has(code)) checks.set(code, check(code));
        return empty;
    };

    const faults = [];
    for (const { url, runs } of cases) {
        const model = await pumice.load(url, {device, precision, onWarning() {}});
        for (const { inputs, method } of runs) {
            const infos = (model.methods.find(({ name }) => name === method) ?? model).inputs;
            const named = Object.fromEntries(inputs.map((tensor, i) => [infos[i].name, tensor]));
            // The results are nonsense, which a later stage of a run may refuse.
            const outcome = await failure(model.run(named, {method}));
            if (/^DEVICE|crashed/.test(outcome)) faults.push(`${url}: ${outcome}`);
        }
        await model.release();
    }
    faults.push(...(await Promise.all(checks.values())).filter(Boolean));
    device.destroy();
    return {count: checks.size, faults};
"""

TIERS = [
    ("fp32", {}),
    ("fp16", {"subgroupMinSize": 32, "subgroupMaxSize": 32}),
]


def check(chromium, cases, precision, info):
    result = chromium.run(CHECK, cases=cases, precision=precision, info=info)
    print(f"{result['count']} kernels")
    assert result["count"] > 0
    assert not result["faults"], "\n".join(result["faults"])


@pytest.mark.slow
@pytest.mark.parametrize(("precision", "info"), TIERS)
def test_executorch(chromium, site, precision, info):
    cases = [
        {"url": site.add(executorch_files(case, kind)), "runs": executorch_runs(case)}
        for case in all_fixtures()
        for kind in case.kinds
    ]
    check(chromium, cases, precision, info)


@pytest.mark.slow
@pytest.mark.parametrize(("precision", "info"), TIERS)
def test_vgf(chromium, site, precision, info):
    cases = [
        {"url": site.add({"a.vgf": case.model}), "runs": [{"inputs": [*vgf_feeds(case).values()]}]}
        for case in map(vgf_fixtures.fixture, vgf_fixtures.NAMES)
    ]
    check(chromium, cases, precision, info)


def onnx_cases(site):
    for case in map(onnx_nodes.case, onnx_nodes.NAMES):
        model = (case.folder / "model.onnx").read_bytes()
        if not case.is_plain:
            continue
        try:
            Model(model)
        except Failure:
            continue
        runs = [{"inputs": [*case.feeds().values()]}]
        yield {"url": site.add({f"{case.name}.onnx": model}), "runs": runs}


@pytest.mark.slow
def test_onnx_nodes(chromium, site):
    check(chromium, list(onnx_cases(site)), *TIERS[1])
