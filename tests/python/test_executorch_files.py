"""What is wrong with a program or with its inputs is said clearly, and costs nothing else."""

import ctypes

import numpy as np
import pytest

from binding import FP32, INPUTS, Failure, Model, Session, Status, call
from decoding import allocations_by_token, feeds
from executorch_fixtures import decoder, difference, fixture

KINDS = ["portable", "vulkan", "xnnpack"]
each_kind = pytest.mark.parametrize("kind", KINDS)
each_device = pytest.mark.parametrize("device", ["cpu", "vulkan"])


def refusal(status, function, *arguments):
    with pytest.raises(Failure) as caught:
        function(*arguments)
    assert caught.value.status == status, caught.value
    return caught.value.message


def assert_runs(session, case, run):
    results = session.run(case.feeds(session.model, run))
    for got, want in zip(results, case.outputs(run), strict=True):
        assert difference(got, want, case.tolerance) is None


@each_kind
@each_device
def test_a_shape_above_its_bound(kind, device):
    case = fixture("networks/encoder")
    session = Session(case.model(kind), device)
    assert_runs(session, case, 0)
    text = refusal(Status.BAD_INPUT, session.run, {"input_0": np.ones((1, 13), "i8")})
    assert "'input_0' of shape 1x13 is above its bound, 1x12" in text
    assert_runs(session, case, 1)


@each_kind
@each_device
def test_a_position_past_the_cache_leaves_it_as_it_was(kind, device):
    case = decoder(kind)
    session = Session(case.model(kind), device)
    assert_runs(session, case, 0)
    for tokens, position, words in [
        ([1], 16, "holds 16, but must be at most 15"),
        ([1] * 5, 12, "holds 12, but must be at most 11"),
        ([1], -1, "holds -1, but must be at least 0"),
        ([32], 5, "holds 32, but must be at most 31"),
    ]:
        assert words in refusal(Status.BAD_INPUT, session.run, feeds(tokens, position))
    assert_runs(session, case, 1)
    assert_runs(session, case, 2)


@each_device
def test_an_integer_beyond_32_bits(device):
    case = fixture("container/wide_integers")
    session = Session(case.model("portable"), device)
    text = refusal(Status.BAD_INPUT, session.run, {"input_0": np.int64([0, 1, 2**31, 3])})
    assert "beyond 32 bits" in text
    assert_runs(session, case, 0)


def test_a_missing_key():
    case = fixture("container/external_weights")
    program, weights = case.program("portable"), case.files["portable.ptd"]
    assert "'0.weight' lies in a .ptd file" in refusal(Status.IO_ERROR, Model, program)
    text = refusal(Status.BAD_MODEL, Model, program, weights.replace(b"2.bias", b"2.BIAS"))
    assert "the key '2.bias' is missing" in text
    assert "not a .ptd file" in refusal(Status.BAD_MODEL, Model, program, program)
    assert_runs(Session(Model(program, weights)), case, 0)


def test_another_delegate_is_refused_by_name():
    program = fixture("networks/products").program("xnnpack")
    text = refusal(Status.UNSUPPORTED, Model, program.replace(b"XnnpackB", b"QualcomB"))
    assert "QualcomBackend" in text
    assert "VulkanPartitioner" in text


@pytest.mark.parametrize("kind", ["portable", "vulkan"])
def test_all_unknown_ops_are_listed(kind):
    program = fixture("elementwise/functions").program(kind)
    program = program.replace(b"sigmoid", b"zigzags").replace(b"rsqrt", b"rcube")
    text = refusal(Status.UNSUPPORTED, Model, program)
    assert all(words in text for words in ("lacks 2 of", "zigzags", "rcube"))


@each_device
def test_constant_methods(device):
    model = fixture("container/methods").model("vulkan")
    expected = {"get_count": [7], "get_ids": [1, 2, 3], "get_flag": [True], "get_scale": [0.25]}
    for name, values in expected.items():
        method = model.select(name)
        assert method.values(INPUTS) == {}
        assert [x.item() for x in Session(method, device).run({})] == values
    assert "twice" in refusal(Status.BAD_ARGUMENT, model.select, "thrice")


def test_sessions_keep_their_own_state():
    case = fixture("container/state")
    model = case.model("portable")
    sessions = [Session(model, "vulkan") for _ in range(2)]
    for run in range(2):
        for session in sessions:
            assert_runs(session, case, run)


@each_kind
def test_a_sealed_decoder_does_without_its_file(kind):
    case = decoder(kind)
    lent = ctypes.create_string_buffer(case.program(kind))
    session = Session(Model(lent), "vulkan", precision=FP32)
    each_run = [case.feeds(session.model, run) for run in range(3)]
    for given in each_run:
        session.prepare(given)
    call("session_seal", session.handle)
    ctypes.memset(lent, 0xFF, len(lent))
    for _ in range(2):
        session.reset()
        for run in range(3):
            assert_runs(session, case, run)


@each_kind
def test_decoding_allocates_nothing_after_the_first_token(kind, tmp_path):
    path = tmp_path / "model.pte"
    path.write_bytes(decoder(kind).program(kind))
    first, *later = allocations_by_token(path, 11, tmp_path)
    assert first > 0
    assert later == [0] * 10


@each_kind
def test_every_truncation_is_refused(kind):
    program = fixture("networks/residual_block").program(kind)
    for length in range(0, len(program) - 128, 7):  # The end may be padding.
        assert refusal(Status.BAD_MODEL, Model, program[:length])
