"""The application's locale, and the script in which paths are written, change no result."""

import ctypes as c
import json
import locale
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import executorch_fixtures
from binding import Failure, Model, Session, call, size
from cli_models import classifier, classify, files_under, noise, saved, write_model
from onnx_text import load, parse

pytestmark = pytest.mark.usefixtures("in_tmp_path")

# Locales ------------------------------------------------------------------------------------------

POINTS = {"de_DE": ",", "ps_AF": "\u066b"}


@pytest.fixture(scope="session")
def locales(tmp_path_factory):
    """The real locales' numbers alone, since their rules for sorting take seconds to compile."""
    folder = tmp_path_factory.mktemp("locales")
    for name in POINTS:
        source = f'LC_NUMERIC\ncopy "{name}"\nEND LC_NUMERIC\n'
        command = ["localedef", "--force", "--quiet", "--charmap=UTF-8", folder / name]
        subprocess.run(command, input=source, text=True, check=False)
    return folder


@pytest.fixture(params=POINTS)
def enter_locale(request, locales, monkeypatch):
    def enter():
        locale.setlocale(locale.LC_NUMERIC, request.param)
        printed = c.create_string_buffer(16)
        c.CDLL(None).snprintf(printed, size(16), b"%g", c.c_double(0.5))
        assert printed.value.decode() == f"0{POINTS[request.param]}5"

    monkeypatch.setenv("LOCPATH", str(locales))
    yield enter
    locale.setlocale(locale.LC_NUMERIC, "C")


def text_of(function, session, *arguments):
    return call(function, session.handle, *arguments, out=c.c_char_p()).value.decode()


def test_numbers_are_read_and_written_with_a_point(enter_locale):
    layers = ["Input in 0 1 x", "Clip c 1 1 x t 0=-0.75 1=1.25e+00", "Dropout d 1 1 t y 0=1.5e-7"]
    param, x = Path(write_model(layers)), noise(64)

    def run():
        session = Session(Model(param), "vulkan", profile=True)
        assert_allclose(session.run({"x": x})[0], x.clip(-0.75, 1.25) * 1.5e-7, rtol=1e-6)
        events = json.loads(text_of("session_get_trace", session))["traceEvents"]
        steps = [event["cat"] for event in events if "nodes" in event["args"]]
        return text_of("session_get_kernel", session, size(steps.index("dispatch")))

    kernel = run()
    assert all(number in kernel for number in ("-0.75", "1.25", "1.5e-07"))
    enter_locale()
    assert run() == kernel


def test_messages_have_points_and_keep_their_commas(enter_locale):
    model = parse("""g () => (float[n] y) <float a = {0.5}, float b = {1.5e30}, float c = {0.25}> {
        y = Range(a, b, c)
    }""")
    model.graph.node[0].name = "1,5"
    enter_locale()
    with pytest.raises(Failure, match=r"1,5.*0\.5 to 1\.5e\+30 in steps of 0\.25 is too long"):
        Session(load(model)).run({})


@pytest.mark.parametrize("number", ["1,250000e+00", "-0,100000"])
def test_a_file_that_was_written_with_commas_is_refused(number):
    param = Path(write_model(["Input in 0 1 x", f"Clip c 1 1 x y 1={number}"]))
    with pytest.raises(Failure, match=r"line 4: parameter 1, .* has a decimal comma"):
        Model(param)


# Paths --------------------------------------------------------------------------------------------

ODD = "my mødel's 模型 (نسخة) 😀 %s"


@pytest.mark.parametrize("language", ["C", "C.UTF-8"])
def test_every_path_of_a_run(pumice, language):
    Path(ODD).mkdir()
    x = noise(3, 4, 5)
    Path(classifier()).rename(f"{ODD}/{ODD}.param")
    Path("net.bin").rename(f"{ODD}/{ODD}.bin")
    flags = ["-i", saved(f"{ODD}/{ODD}.npy", x), "-o", f"{ODD}/{ODD}", "--cache", f"{ODD}/缓 存"]
    result = pumice(
        "run", f"{ODD}/{ODD}.bin", *flags, "--device", "vulkan", "--precision", "fp32",
        env={"LC_ALL": language},
    )  # fmt: skip
    assert f"{ODD}/{ODD}/1_scores.npy" in result.stdout
    assert_allclose(np.load(f"{ODD}/{ODD}/1_scores.npy"), classify(x)["scores"], rtol=1e-5)
    assert files_under(f"{ODD}/缓 存")


def test_weights_beside_an_onnx_file():
    Path(ODD).mkdir()
    path, x, bias = Path(ODD, f"{ODD}.onnx"), noise(3), noise(3, seed=1)
    model = parse("g (float[3] x) => (float[3] y) { y = Add(x, bias) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(bias, "bias"))
    onnx.save(model, path, save_as_external_data=True, size_threshold=0, location=f"{ODD}.data")
    assert Path(ODD, f"{ODD}.data").stat().st_size == bias.nbytes
    assert_array_equal(Session(Model(path)).run({"x": x})[0], x + bias)


def test_weights_beside_an_executorch_file():
    Path(ODD).mkdir()
    case = executorch_fixtures.fixture("container/external_weights")
    for suffix in ("pte", "ptd"):
        Path(ODD, f"{ODD}.{suffix}").write_bytes(case.files[f"portable.{suffix}"])
    model = Model(Path(ODD, f"{ODD}.pte"))
    assert_allclose(Session(model).run(case.feeds(model))[0], case.outputs()[0], atol=1e-5)
