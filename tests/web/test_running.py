"""Running models: the forms of tensors, overlapping calls, state, overflow, and a lost device."""

import re

import numpy as np
import pytest

from executorch_fixtures import fixture
from nets import AFFINE, onnx_bytes

X = np.arange(8, dtype="f4").reshape(2, 4)
PRODUCT = """g (float[4, 8] x) => (float[4, 8] y) <int64[2] shape = {8, 8}> {
    w = ConstantOfShape <value = float[1] {100}> (shape)
    a = MatMul(x, w)
    y = MatMul(a, w)
}"""


@pytest.fixture(scope="module")
def affine(site):
    return site.add({"net.onnx": onnx_bytes(AFFINE)})


def test_inner_values_and_shapes_from_lengths(host, affine):
    script = """
        const model = await pumice.load(url, {device});
        return [await model.run({x: x.data}, {outputs: ["a", "y"]}), await model.run({x})];
    """
    both, default = host.run(script, url=affine, device=host.device, x=X)
    assert (list(both), list(default)) == (["a", "y"], ["y"])
    np.testing.assert_array_equal([both["a"], both["y"], default["y"]], [2 * X, -2 * X, -2 * X])


def test_bad_inputs_leave_the_model_usable(host, affine):
    cases = {
        "{}": "BAD_INPUT: .*x",
        "x.data": "BAD_ARGUMENT: the inputs must be an object",
        "{z: x}": 'BAD_ARGUMENT: the model has no value "z"; its inputs are "x"',
        "{x: [1, 2, 3, 4]}": 'BAD_INPUT: input "x" must be a typed array',
        "{x: {data: [1, 2, 3, 4]}}": 'BAD_INPUT: input "x" must have a typed array',
        "{x: new Float32Array(5)}": r'BAD_INPUT: input "x" has 5 elements, and the shape \[2,4\]',
        "{x: new Int32Array(4)}": "BAD_INPUT: .*int32",
        "{x: {...x, shape: [4, 2]}}": "BAD_INPUT: .*4x2",
        "{x: {...x, shape: [-2, -4]}}": r'BAD_INPUT: input "x" has the shape \[-2,-4\]',
        "{x: {...x, dtype: 'int64'}}": "BAD_INPUT: .* must be a BigInt64Array",
        "{x: {...x, dtype: 'complex'}}": "BAD_INPUT: .* has the type complex",
        "{x}, {method: 'step'}": 'BAD_ARGUMENT: there is no method "step"',
        "{x}, {outputs: ['z']}": 'BAD_ARGUMENT: the model has no value "z"',
        "{x}, {into: {y: x.data}}": "BAD_ARGUMENT: .* must be a GPUBuffer",
    }
    script = f"""
        const model = await pumice.load(url, {{device}});
        await model.run({{x}});
        const failures = [{", ".join(f"await failure(model.run({call}))" for call in cases)}];
        return [failures, (await model.run({{x}})).y];
    """
    failures, y = host.run(script, url=affine, device=host.device, x=X)
    for pattern, failure in zip(cases.values(), failures, strict=True):
        assert re.match(pattern, failure)
    np.testing.assert_array_equal(y, -2 * X)


def test_overlapping_calls_take_effect_in_order(host, affine):
    script = """
        const model = await pumice.load(url, {device});
        const reused = new Float32Array(8);
        const runs = [1, 2, 3, 4].map((value) => model.run({x: reused.fill(value)}));
        const refused = failure(model.run({}));
        runs.push(model.run({x: reused.fill(5)}));
        const released = model.release();
        const late = await failure(model.run({x: reused}));
        await Promise.all([released, model.release()]);
        return [(await Promise.all(runs)).map(({y}) => y.data[7]), await refused, late];
    """
    values, refused, late = host.run(script, url=affine, device=host.device)
    assert values == [-2, -4, -6, -8, -10]
    assert refused.startswith("BAD_INPUT")
    assert late == "BAD_ARGUMENT: the model has been released"


def test_results_outlast_the_growth_of_memory(host, affine):
    script = """
        const model = await pumice.load(url, {device});
        const small = await model.run({x});
        const { y } = await model.run({x: new Float32Array(1 << 22).fill(3)});
        return [small.y, y.shape, y.data.every((value) => value === -6), (await model.run({x})).y];
    """
    before, shape, right, after = host.run(script, url=affine, device=host.device, x=X)
    assert (shape, right) == ([1 << 20, 4], True)
    np.testing.assert_array_equal([before, after], [-2 * X] * 2)


@pytest.mark.slow
def test_addresses_beyond_two_gibibytes(node, site):
    """Weights that no tensor lies in push all that follows up there."""
    script = """
        const chunks = Array(127).fill(new Uint8Array(1 << 24));
        const pull = (stream) => (chunks.length ? stream.enqueue(chunks.pop()) : stream.close());
        const options = {device: "cpu", weights: new Response(new ReadableStream({pull}))};
        const model = await pumice.load(url, options);
        const { y } = await model.run({x: new Float32Array(1 << 23).fill(3)});
        await model.release();
        return y.data.every((value) => value === -6);
    """
    assert node.run(script, url=site.add({"net.onnx": onnx_bytes(AFFINE)}))


def test_a_result_too_large_for_the_memory(node, site):
    text = "g (float[1] x, int64[2] n) => (float[a, b] y) { y = Expand(x, n) }"
    script = """
        const model = await pumice.load(url, {device: "cpu", limits: "tensor=8G"});
        const run = (...n) => model.run({x: Float32Array.of(7), n: BigInt64Array.from(n, BigInt)});
        return [await failure(run(1 << 15, (1 << 15) + 1)), (await run(1, 2)).y];
    """
    failure, y = node.run(script, url=site.add({"net.onnx": onnx_bytes(text)}))
    assert failure.startswith("NO_MEMORY")
    np.testing.assert_array_equal(y, [[7, 7]])


def test_a_true_of_any_byte_is_one(node, site):
    text = "g (bool[3] x) => (bool[3] y) { y = Identity(x) }"
    script = """
        const model = await pumice.load(url, {device: "cpu"});
        return [...(await model.run({x: Uint8Array.of(0, 2, 255)})).y.data];
    """
    assert node.run(script, url=site.add({"net.onnx": onnx_bytes(text)})) == [0, 1, 1]


def test_names_that_objects_have(node, site):
    text = "g (float[1] constructor) => (float[1] __proto__) { __proto__ = Neg(constructor) }"
    script = """
        const model = await pumice.load(url, {device: "cpu"});
        const results = await model.run({constructor: Float32Array.of(1)});
        return Object.entries(results).map(([name, {data}]) => [name, ...data]);
    """
    assert node.run(script, url=site.add({"net.onnx": onnx_bytes(text)})) == [["__proto__", -1]]


# WebGPU ------------------------------------------------------------------------------------------


def test_auto_passes_over_a_software_adapter(chromium, affine):
    script = """
        const warnings = [];
        const auto = await pumice.load(url, {onWarning: (text) => warnings.push(text)});
        const { device } = await pumice.load(url, {device: "webgpu"});
        return [auto.device.kind, warnings, device.kind, device.software];
    """
    auto, warnings, asked, software = chromium.run(script, url=affine)
    assert (auto, len(warnings), asked, software) == ("cpu", 1, "webgpu", True)


def test_the_pages_device_at_default_limits(chromium, affine):
    script = """
        const device = await plainDevice();
        const calls = spy(device, "createComputePipeline", "createComputePipelineAsync");
        const buffers = [], create = device.createBuffer.bind(device);
        device.createBuffer = (descriptor) => {
            const buffer = create(descriptor);
            buffers.push(spy(buffer, "destroy"));
            return buffer;
        };
        const events = [];
        const model = await pumice.load(url, {device, onProgress: (event) => events.push(event)});
        await model.run({x});
        const { y } = await model.run({x});
        await model.release();
        return {y, calls, buffers, last: events.at(-1), same: model.device.gpu === device};
    """
    result = chromium.run(script, url=affine, x=X)
    np.testing.assert_array_equal(result["y"], -2 * X)
    assert result["same"]
    assert result["calls"] == {"createComputePipeline": 0, "createComputePipelineAsync": 1}
    assert result["last"] == {"phase": "compile", "loaded": 1, "total": 1}
    assert result["buffers"] and all(each == {"destroy": 1} for each in result["buffers"])


def test_profile(chromium, affine):
    script = """
        const model = await pumice.load(url, {device: "webgpu", profile: true});
        await model.run({x: new Float32Array(1 << 22)});
        return model.plan.steps;
    """
    assert sum(step["milliseconds"] for step in chromium.run(script, url=affine)) > 0


# Software adapters run in fp32 unless asked, so this one is made to pass for a real one.
AS_A_REAL_GPU = """
    const device = await plainDevice();
    Object.defineProperty(device, "adapterInfo", {value: {}});
    const warnings = [];
    const onWarning = (text) => warnings.push(text);
"""


def test_overflow_is_retried_in_fp32(chromium, site):
    script = """
        const model = await pumice.load(url, {device, onWarning});
        const seen = [];
        for (const value of [1 / 1024, 1000, 1 / 1024]) {
            const { y } = await model.run({x: new Float32Array(32).fill(value)});
            seen.push([y.data[0], model.plan.precision]);
        }
        const forced = await pumice.load(url, {device, precision: "fp16"});
        return [seen, warnings, await failure(forced.run({x: new Float32Array(32).fill(1000)}))];
    """
    url = site.add({"net.onnx": onnx_bytes(PRODUCT)})
    seen, warnings, forced = chromium.run(AS_A_REAL_GPU + script, url=url)
    assert seen == [[625, "fp16"], [6.4e8, "fp32"], [625, "fp32"]]
    assert len(warnings) == 1 and "fp32" in warnings[0]
    assert forced.startswith("OVERFLOW: ")


@pytest.mark.slow
def test_overflow_is_not_retried_without_the_state(chromium, site):
    case = fixture("decoder/attention")
    script = """
        const model = await pumice.load(url, {device, onWarning});
        const named = (scale) => Object.fromEntries(inputs.map(({dtype, shape, data}, index) => [
            model.inputs[index].name,
            {shape, data: dtype === "float32" ? data.map((x) => x * scale) : data},
        ]));
        await model.run(named(1));
        const refused = await failure(model.run(named(1e7)));
        await model.run(named(1e7));
        return [refused, model.plan.precision];
    """
    url = site.add({"net.pte": case.program(case.kinds[0])})
    refused, precision = chromium.run(AS_A_REAL_GPU + script, url=url, inputs=case.inputs())
    assert re.match("OVERFLOW: .*state", refused) and precision == "fp32"


@pytest.mark.parametrize(
    ("method", "spoil", "message"),
    [
        ("createBuffer", "{...descriptor, size: 2 ** 40}", "DEVICE_ERROR: WebGPU: Buffer size"),
        ("createBindGroup", "null", "DEVICE_ERROR: .*createBindGroup"),
    ],
)
def test_a_refusal_fails_one_run(chromium, affine, method, spoil, message):
    script = f"""
        const device = await plainDevice();
        const uncaptured = [];
        device.onuncapturederror = ({{error}}) => uncaptured.push(error.message);
        const model = await pumice.load(url, {{device}});
        const real = device[method].bind(device);
        device[method] = (descriptor) => (delete device[method], real({spoil}));
        return [await failure(model.run({{x}})), (await model.run({{x}})).y, uncaptured];
    """
    failure, y, uncaptured = chromium.run(script, url=affine, x=X, method=method)
    assert re.match(message, failure) and uncaptured == []
    np.testing.assert_array_equal(y, -2 * X)


def test_a_refused_kernel_gives_way_to_a_simpler_one(chromium, affine):
    script = """
        const device = await plainDevice();
        const model = await pumice.load(url, {device});
        const real = device.createShaderModule.bind(device);
        let calls = 0;
        device.createShaderModule = (given) => real(calls++ ? given : {code: "fn main("});
        return [(await model.run({x})).y, calls];
    """
    y, calls = chromium.run(script, url=affine, x=X)
    assert calls == 2
    np.testing.assert_array_equal(y, -2 * X)


def test_a_lost_device(chromium, affine):
    script = """
        const model = await pumice.load(url, {device: "webgpu"});
        await model.run({x});
        const { gpu } = model.device, submit = gpu.queue.submit.bind(gpu.queue);
        gpu.queue.submit = (commands) => (submit(commands), gpu.destroy());
        const failures = [await failure(model.run({x})), await failure(model.run({x}))];
        failures.push(await failure(pumice.load(url, {device: gpu})));
        await model.release();
        const again = await pumice.load(url, {device: "webgpu"});
        return [failures, (await again.run({x})).y];
    """
    failures, y = chromium.run(script, url=affine, x=X)
    assert [failure.split(":")[0] for failure in failures] == ["DEVICE_LOST"] * 3
    np.testing.assert_array_equal(y, -2 * X)
