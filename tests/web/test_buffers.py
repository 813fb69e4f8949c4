"""Inputs and outputs in the page's own GPUBuffers."""

import re

import numpy as np
import pytest

from executorch_fixtures import difference, fixture
from nets import AFFINE, onnx_bytes

X = np.arange(8, dtype="f4").reshape(2, 4)
START = """
    const device = await plainDevice();
    const calls = spy(device, "createBuffer", "createComputePipeline");
    const writes = spy(device.queue, "writeBuffer");
    const model = await pumice.load(url, {device});
"""


@pytest.fixture
def run(chromium, site):
    def run(script, model=AFFINE, **values):
        url = site.add({"net": onnx_bytes(model) if isinstance(model, str) else model})
        return chromium.run(START + script, url=url, x=X, **values)

    return run


def test_nothing_passes_through_the_host(run):
    result = run("""
        const { y: layout } = model.inferOutputs({x: {shape: x.shape}});
        const input = {buffer: makeBuffer(device, x.data), shape: x.shape};
        const options = {into: {y: makeBuffer(device, 32)}};
        await model.run({x: input}, options);
        const made = calls.createBuffer;
        const { y } = await model.run({x: input}, options);
        const counts = [calls.createBuffer - made, calls.createComputePipeline, writes.writeBuffer];
        await model.release();
        return {layout, counts, y: await readTensor(device, y)};
    """)
    assert result["layout"] == {"dtype": "float32", "shape": [2, 4]}
    assert result["counts"] == [0, 0, 0]
    np.testing.assert_array_equal(result["y"], -2 * X)


def test_buffers_beside_arrays(run):
    results = run("""
        const into = {y: makeBuffer(device, 32)};
        const first = await model.run({x}, {outputs: ["a"], into});
        const second = await model.run({x: x.data.map((n) => n + 1)}, {outputs: ["a"], into});
        const third = await model.run({x: second.y});
        return [first.a, second.a, third.y];
    """)
    np.testing.assert_array_equal(results, [2 * X, 2 * X + 2, 4 * X + 4])


@pytest.mark.parametrize(("source", "target"), [(0, 256), (4, 40), (0, 0), (0, 16)])
def test_both_ends_in_one_buffer(run, source, target):
    script = """
        const content = new Float32Array(128).fill(9);
        content.set(x.data, source / 4);
        const buffer = makeBuffer(device, content);
        await model.run({x: {buffer, offset: source, shape: x.shape}},
                        {into: {y: {buffer, offset: target}}});
        return readTensor(device, {dtype: "float32", shape: [128], buffer});
    """
    expected = np.full(128, 9, "f4")
    expected[source // 4 :][:8] = X.ravel()
    expected[target // 4 :][:8] = -2 * X.ravel()
    np.testing.assert_array_equal(run(script, source=source, target=target), expected)


def test_more_buffers_than_recordings(run):
    script = """
        const filled = (_, n) => makeBuffer(device, new Float32Array(4).fill(n));
        const inputs = Array.from({length: 10}, filled).map((buffer) => ({buffer, shape: [1, 4]}));
        const runs = [...inputs, ...inputs].map((x) => model.run({x}));
        return (await Promise.all(runs)).map(({y}) => y.data[3]);
    """
    assert run(script) == [-2 * n for n in range(10)] * 2


def test_an_array_that_decides_the_shape(run):
    model = "g (float[2, 4] x, int64[2] n) => (float[a, b] y) { r = Reshape(x, n)  y = Neg(r) }"
    script = """
        const buffer = makeBuffer(device, x.data, ["STORAGE", "COPY_SRC"]);
        const shaped = async (...n) => (await model.run({x: buffer, n: BigInt64Array.of(...n)})).y;
        return [await shaped(4n, 2n), await shaped(1n, 8n)];
    """
    first, second = run(script, model)
    np.testing.assert_array_equal(first, -X.reshape(4, 2), strict=True)
    np.testing.assert_array_equal(second, -X.reshape(1, 8), strict=True)


def test_state_is_shared_with_runs_on_arrays(run):
    case = fixture("container/state")
    script = """
        const results = [];
        for (const [index, { inputs, reset }] of runs.entries()) {
            if (reset) await model.reset();
            const place = ({data, ...rest}) => ({buffer: makeBuffer(device, data), ...rest});
            const tensors = inputs.map((tensor) => (index % 2 ? place(tensor) : tensor));
            const named = Object.fromEntries(model.inputs.map(({name}, i) => [name, tensors[i]]));
            results.push(Object.values(await model.run(named)));
        }
        return results;
    """
    runs = [{"inputs": case.inputs(n), "reset": each["reset"]} for n, each in enumerate(case.runs)]
    assert len(runs) > 2
    for index, outputs in enumerate(run(script, case.program(case.kinds[0]), runs=runs)):
        for got, want in zip(outputs, case.outputs(index), strict=True):
            assert not difference(got, want, case.tolerance)


def test_unfit_buffers_leave_the_model_usable(run):
    cases = {
        "{x: good.buffer}": 'BAD_INPUT: input "x" needs a `shape`',
        "{x: {...good, offset: 2}}": "BAD_INPUT: .* offset 2",
        "{x: {...good, offset: 16}}": 'BAD_INPUT: input "x": .* its buffer has 32',
        "{x}, {into: {y: makeBuffer(device, 16)}}": 'BAD_INPUT: output "y": .* its buffer has 16',
        "{x: {...good, buffer: makeBuffer(device, 32, ['UNIFORM'])}}": "BAD_INPUT: .*usage",
        "{x: {...good, buffer: makeBuffer(await plainDevice(), 32)}}": "DEVICE_ERROR: .*Device",
        "{x: {...good, buffer: destroyed}}": "DEVICE_ERROR: .*destroyed",
    }
    failures, on_cpu, y = run(f"""
        const good = {{buffer: makeBuffer(device, x.data), shape: x.shape}};
        const destroyed = makeBuffer(device, 32);
        destroyed.destroy();
        const failures = [{", ".join(f"await failure(model.run({call}))" for call in cases)}];
        const other = await pumice.load(url, {{device: "cpu"}});
        return [failures, await failure(other.run({{x: good}})), (await model.run({{x: good}})).y];
    """)
    for pattern, failure in zip(cases.values(), failures, strict=True):
        assert re.match(pattern, failure)
    assert on_cpu.startswith("BAD_ARGUMENT: the model is on the CPU")
    np.testing.assert_array_equal(y, -2 * X)


def test_parts_of_words_are_refused(run):
    script = """
        const buffer = makeBuffer(device, Int8Array.of(1, 2, 3, 4));
        const input = (length) => ({buffer, shape: [length]});
        return [await failure(model.run({x: input(3)})), (await model.run({x: input(4)})).y];
    """
    failure, y = run(script, "g (int8[n] x) => (int8[n] y) { y = Neg(x) }")
    assert re.match("UNSUPPORTED: .*multiples of 4", failure)
    np.testing.assert_array_equal(y, [-1, -2, -3, -4])
