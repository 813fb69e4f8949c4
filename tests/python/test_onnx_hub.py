"""Public models against ONNX Runtime. These tests download about 1 GB, and export with PyTorch."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import onnx_hub
from onnx_compare import SETTINGS, assert_near, compare, oracle, pictures, relative_error, start
from onnx_hub import BERT_TOKENS, GPT2_TOKENS

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("setting", SETTINGS)]
each_exporter = pytest.mark.parametrize("exporter", onnx_hub.EXPORTERS)


def minilm(file):
    return onnx_hub.fetch("Xenova/all-MiniLM-L6-v2", f"onnx/{file}.onnx")


def sentences():
    """One alone, and then a longer one beside one that is padded."""
    for rows in [BERT_TOKENS], [BERT_TOKENS * 3, BERT_TOKENS + [0] * 24]:
        tokens = np.int64(rows)
        mask = np.int64(tokens != 0)
        yield {"input_ids": tokens, "attention_mask": mask, "token_type_ids": 0 * tokens}


def test_minilm(setting):
    compare(minilm("model"), setting, sentences())


def compare_in_fp16(path, setting):
    session, reference = start(path, setting), oracle(path)
    for feeds in sentences():
        assert_near(session.run(feeds), reference.run(None, feeds), SETTINGS["vulkan-fp16"][2])


def test_minilm_published_in_fp16(setting):
    from huggingface_hub.errors import EntryNotFoundError

    try:
        path = minilm("model_fp16")
    except EntryNotFoundError:
        pytest.skip("the hub does not serve model_fp16.onnx")
    compare_in_fp16(path, setting)


def test_minilm_fused_and_narrowed_by_onnx_runtime(tmp_path, setting):
    from onnxruntime.transformers.optimizer import optimize_model

    fused = optimize_model(str(minilm("model")), "bert", num_heads=12, hidden_size=384, opt_level=0)
    assert {"Attention", "SkipLayerNormalization"} <= {node.op_type for node in fused.nodes()}
    fused.model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    onnx.save(fused.model, tmp_path / "fused.onnx")
    compare(tmp_path / "fused.onnx", setting, sentences())
    fused.convert_float_to_float16(use_symbolic_shape_infer=False)
    fused.save_model_to_file(str(tmp_path / "narrow.onnx"))
    compare_in_fp16(tmp_path / "narrow.onnx", setting)


def test_minilm_quantised_step_by_step(setting):
    """Each product is fed ONNX Runtime's levels, and the next ones must be within a step."""
    model = onnx.load(minilm("model_quantized"))
    graph = model.graph
    quantisers = [node for node in graph.node if node.op_type == "DynamicQuantizeLinear"]
    names = [name for node in quantisers for name in node.output]
    graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    reference = oracle(model.SerializeToString())
    for node in graph.node:
        node.input[:] = [f"given {name}" if name in names else name for name in node.input]
    types = [TensorProto.UINT8, TensorProto.FLOAT, TensorProto.UINT8]
    for index, name in enumerate(names):
        shape = [None] * 3 if index % 3 == 0 else []
        graph.input.append(helper.make_tensor_value_info(f"given {name}", types[index % 3], shape))

    session = start(model.SerializeToString(), setting)
    for feeds in sentences():
        expected = reference.run(None, feeds)
        given = {f"given {name}": x for name, x in zip(names, expected[1:], strict=True)}
        results = session.run(feeds | given)
        assert_near(results[:1], expected[:1], SETTINGS[setting][2])
        for i in range(1, len(names), 3):
            got, want = (x[i].astype(int) - x[i + 2] for x in (results, expected))
            assert np.abs(got - want).max() <= 1, names[i - 1]


def test_minilm_quantised_as_a_whole(setting):
    """One rounding that falls the other way changes many in the layers after it. So two runtimes
    may differ by as much as quantising does, but neither is much further from the original."""
    path = minilm("model_quantized")
    session, reference, original = start(path, setting), oracle(path), oracle(minilm("model"))
    for feeds in sentences():
        results, expected = session.run(feeds), reference.run(None, feeds)
        exact = original.run(None, feeds)
        print(f"{relative_error(results, expected):.1e} from ONNX Runtime")
        assert_near(results, exact, 1.25 * relative_error(expected, exact))


def test_piper_without_noise(request, setting):
    if setting == "vulkan-fp16":
        reason = "rounding just its weights to fp16 moves the waveform by 6% in ONNX Runtime too"
        request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError))
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    hello_world = [20, 59, 24, 120, 27, 100, 3, 35, 120, 62, 122, 24, 17, 10]
    runs = []
    for phonemes in hello_world, hello_world[:6]:
        padded = [number for phoneme in (1, *phonemes) for number in (phoneme, 0)] + [2]
        lengths, scales = np.int64([len(padded)]), np.float32([0, 1, 0])
        runs.append({"input": np.int64([padded]), "input_lengths": lengths, "scales": scales})
    compare(onnx_hub.fetch("rhasspy/piper-voices", voice), setting, runs, no_fallback=False)


@each_exporter
@pytest.mark.parametrize(("name", "second_size"), [("resnet", (160, 192)), ("vit", (224, 224))])
def test_classifier(models, name, second_size, exporter, setting):
    batches = [
        pictures(models, ["dog.jpg"], 224, 224),
        pictures(models, ["astronaut.png", "dog.jpg"], *second_size),
    ]
    compare(onnx_hub.export(name, exporter), setting, [{"image": x / 127.5 - 1} for x in batches])


@each_exporter
def test_whisper(exporter, setting):
    bands, frames = np.mgrid[:80, :3000]
    features = np.float32([np.sin(bands / 5 + np.sin(frames / 9)) * np.cos(frames / 31)])
    tokens = np.int64([[50258, 50259, 50359, 50363, 2425, 1002, 13]])
    runs = [{"features": features, "tokens": tokens[:, :length]} for length in (7, 4)]
    compare(onnx_hub.export("whisper", exporter), setting, runs, no_fallback=False)


@each_exporter
def test_gpt2_with_past(exporter, setting):
    """A prompt with an empty past, then two tokens at once, then one by one."""
    path = onnx_hub.export("distilgpt2", exporter)
    session, reference = start(path, setting, no_fallback=False), oracle(path)
    past = {port.name: np.zeros((1, 12, 0, 64), "f4") for port in reference.get_inputs()[2:]}
    for first, end in (0, 6), (6, 8), (8, 9), (9, 10):
        feeds = {"tokens": np.int64([GPT2_TOKENS[first:end]]), "mask": np.ones((1, end), "i8")}
        expected = reference.run(None, feeds | past)
        assert_near(session.run(feeds | past), expected, SETTINGS[setting][2])
        past = dict(zip(past, expected[1:], strict=True))
