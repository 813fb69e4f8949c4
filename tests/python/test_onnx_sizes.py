"""Public models over many input sizes: few pipelines, and a cache that stays on the device."""

import numpy as np
import pytest

import onnx_hub
from binding import FP16, Model, Session
from onnx_compare import assert_near, oracle

pytestmark = pytest.mark.slow


def test_minilm_at_every_length_needs_four_plans():
    """Every length is prepared; to spare a software device, only some are run."""
    path = onnx_hub.fetch("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    session = Session(Model(path), "vulkan", precision=FP16, no_fallback=True)
    reference = oracle(path)
    words = np.random.default_rng(0).integers(1000, 20000, (1, 256))
    plans = []
    for second in False, True:
        for length in range(1, 257):
            tokens = words[:, :length]
            feeds = {"input_ids": tokens, "attention_mask": tokens**0, "token_type_ids": 0 * tokens}
            session.prepare(feeds)
            plans.append(session.plan.device_bytes)
            assert not (second and session.plan.compiled and length > 1)
            if second and length in (1, 2, 8, 33, 64, 137, 256):
                assert_near(session.run(feeds), reference.run(None, feeds), 2e-2)
    assert len(set(plans)) <= 4


@pytest.mark.parametrize("exporter", onnx_hub.EXPORTERS)
def test_gpt2_decodes_with_its_past_on_the_device(exporter):
    path = onnx_hub.export("distilgpt2", exporter)
    session = Session(Model(path), "vulkan", precision=FP16, no_fallback=True)
    reference = oracle(path)
    past = {port.name: np.zeros((1, 12, 0, 64), "f4") for port in reference.get_inputs()[2:]}
    for name in past:
        session.link(name.replace("past", "present"), name)
    session.bind(past)

    tokens, seen, compilations = [464, 2068, 7586, 21831], 0, 0
    for _ in range(12):
        seen += len(tokens)
        feeds = {"tokens": np.int64([tokens]), "mask": np.ones((1, seen), "i8")}
        logits, *present = reference.run(None, feeds | past)
        result, *kept = session.run(feeds)
        assert_near([result], [logits], 2e-2)
        assert all(value is None for value in kept)
        compilations += session.plan.compiled > 0
        tokens, past = [logits[0, -1].argmax()], dict(zip(past, present, strict=True))
    assert compilations <= 3
