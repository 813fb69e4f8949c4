"""Where models come from, what loading tells of them, and how it fails."""

import re

import numpy as np
import onnx
import pytest

from executorch_fixtures import fixture
from hosts import ScriptError
from nets import AFFINE, DENOISE, files_beside, onnx_bytes, run
from onnx_text import parse

X = np.arange(4, dtype="f4").reshape(1, 4)


def with_external_data(*locations):
    """A model that adds a vector from each file to its input, and the content of such a file."""
    names = [f"w{index}" for index in range(len(locations))]
    model = parse(f"g (float[1, 4] x) => (float[1, 4] y) {{ y = Sum(x, {', '.join(names)}) }}")
    for name, location in zip(names, locations, strict=True):
        tensor = model.graph.initializer.add(name=name, dims=[4], data_type=onnx.TensorProto.FLOAT)
        tensor.data_location = onnx.TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value=location)
    return model.SerializeToString(), np.full(4, 10, "f4").tobytes()


def failure_to_load(host, url, **options):
    with pytest.raises(ScriptError) as caught:
        host.run("await pumice.load(url, options)", url=url, options={"device": "cpu"} | options)
    assert caught.value.name == "PumiceError"
    return f"{caught.value.status}: {caught.value.message}"


def test_every_kind_of_source(host, site):
    script = """
        const bytes = new Uint8Array(await (await fetch(url)).arrayBuffer());
        const padded = Uint8Array.of(9, ...bytes, 9).subarray(1, -1);
        const sources = [new URL(url), await fetch(url), new Response(bytes), new Blob([bytes]),
                         bytes.buffer, padded];
        const models = await Promise.all(sources.map((each) => pumice.load(each, {device: "cpu"})));
        return Promise.all(models.map(async (model) => (await model.run({x})).y));
    """
    results = host.run(script, url=site.add({"net.onnx": onnx_bytes(AFFINE)}), x=X)
    np.testing.assert_array_equal(results, [-2 * X] * 6)


def test_description(node, site):
    script = """
        const { format, inputs, outputs, methods, device, plan } =
            await pumice.load(url, {device: "cpu"});
        return { format, inputs, outputs, methods, device, plan };
    """
    value = {
        "dtype": "float32",
        "shape": [-1, 4],
    }
    assert node.run(script, url=site.add({"net.onnx": onnx_bytes(AFFINE)})) == {
        "format": "onnx",
        "inputs": [{"name": "x", "suggestedShape": [1, 4]} | value],
        "outputs": [{"name": "y", "suggestedShape": None} | value],
        "methods": [],
        "device": {"kind": "cpu", "name": "CPU", "software": False, "gpu": None},
        "plan": None,
    }
    case = fixture("container/methods")
    methods = node.run(script, url=site.add({"net.pte": case.program(case.kinds[0])}))["methods"]
    assert {method["name"] for method in methods} >= {each["method"] for each in case.runs}


def test_weights_beside_a_path_or_given_as_bytes(node):
    script = """
        const { readFile } = await import("node:fs/promises");
        const [param, bin] = await Promise.all([readFile(path), readFile(weights)]);
        const models = [
            await pumice.load(path, {device: "cpu"}),
            await pumice.load(param, {device: "cpu", weights: bin}),
        ];
        return Promise.all(models.map(async (model) => (await model.run({picture})).clean));
    """
    paths = {"path": str(DENOISE / "denoise.param"), "weights": str(DENOISE / "denoise.bin")}
    first, second = node.run(script, **paths, picture=np.full((3, 16, 16), 0.5, "f4"))
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(first, 0.5, atol=0.05)


def test_external_data_in_several_files(host, site):
    model, data = with_external_data("a b#1.data", "more/b.data")
    url = site.add({"net.onnx": model, "a b#1.data": data, "more/b.data": data})
    (result,) = run(host, url, {"inputs": [X]}, device="cpu")
    np.testing.assert_array_equal(result["outputs"], [X + 20])

    script = """
        const files = {"a b#1.data": data.data, "more/b.data": new Blob([data.data])};
        const model = await pumice.load(bytes.data, {device: "cpu", files});
        return (await model.run({x})).y;
    """
    as_arrays = {"bytes": np.frombuffer(model, "u1"), "data": np.frombuffer(data, "u1")}
    np.testing.assert_array_equal(host.run(script, x=X, **as_arrays), X + 20)


@pytest.mark.parametrize("location", ["../w.data", "%2e%2e/w.data", "/w.data", "{site}/w.data"])
def test_a_model_names_no_file_outside_its_folder(node, site, location):
    model, _ = with_external_data(location.format(site=site.url))
    url = site.add({"inner/net.onnx": model})
    site.requests.clear()
    assert "w.data" in failure_to_load(node, url)
    folder = url.removeprefix(site.url).removesuffix("net.onnx")
    assert [path for path in site.requests if not path.startswith(folder) or ".." in path] == []


def test_progress(host, site):
    script = """
        const events = [];
        const model = await pumice.load(url, {device, onProgress: (event) => events.push(event)});
        return events;
    """
    files = files_beside(DENOISE / "denoise.param")
    events = host.run(script, url=site.add(files), device="cpu")
    for name, content in files.items():
        own = [event for event in events if event["file"] == name]
        assert {(event["phase"], event["total"]) for event in own} == {("download", len(content))}
        loaded = [event["loaded"] for event in own]
        assert loaded == sorted(set(loaded)) and loaded[-1] == len(content)


def test_abort(host, site):
    script = """
        const controller = new AbortController();
        const options = {signal: controller.signal, onProgress: () => controller.abort()};
        return failure(pumice.load(url, {device: "cpu", ...options}));
    """
    url = site.add(files_beside(DENOISE / "denoise.param"))
    assert host.run(script, url=url).startswith("AbortError: ")


def test_abort_ends_a_stream_that_has_stalled(node):
    script = """
        const controller = new AbortController();
        const stream = new ReadableStream({start: (queue) => queue.enqueue(Uint8Array.of(1))});
        const onProgress = () => setTimeout(() => controller.abort());
        const options = {device: "cpu", signal: controller.signal, onProgress};
        return failure(pumice.load(new Response(stream), options));
    """
    assert node.run(script).startswith("AbortError: ")


def test_failures(host, site):
    param = (DENOISE / "denoise.param").read_bytes()
    cases = [
        (f"{site.url}/none.onnx", {}, "IO_ERROR: cannot read .*/none.onnx: HTTP status 404"),
        (site.add({"a.onnx": b"<!DOCTYPE html>"}), {}, "BAD_MODEL: a.onnx is a web page"),
        (site.add({"a.onnx": b""}), {}, "BAD_MODEL: a.onnx is empty"),
        (site.add({"a.onnx": onnx_bytes(AFFINE)[:-20]}), {}, "BAD_MODEL: .*a.onnx"),
        (site.add({"a.param": param}), {}, "IO_ERROR: a.bin is missing.* the option `weights`"),
        (42, {}, "BAD_ARGUMENT: a file must be a URL"),
        (site.add({"a.param": param}), {"device": "cuda"}, "BAD_ARGUMENT: there is no device cuda"),
        (site.add({"a.param": param}), {"precision": "fp8"}, "BAD_ARGUMENT: there is no precision"),
    ]
    for url, options, pattern in cases:
        assert re.match(pattern, failure_to_load(host, url, **options))


def test_without_webgpu(node, site):
    url = site.add({"net.onnx": onnx_bytes(AFFINE)})
    assert failure_to_load(node, url, device="webgpu") == "NO_DEVICE: there is no WebGPU here"
