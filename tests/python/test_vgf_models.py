"""Arm's published models, in the formats 0.3.0 and 0.4.0, against TOSA's reference model."""

import json

import pytest

from binding import INPUTS, Model, Session
from lesser import needs
from vgf_fixtures import FOLDER, REAL_MODELS, digest, picture

NSS = REAL_MODELS["nss"][0]


@pytest.mark.parametrize(
    ("name", "device", "mask"),
    [
        ("nss", "cpu", ""),
        ("nss", "vulkan", "no-int64"),
        ("vww4", "cpu", ""),
        pytest.param("nss", "vulkan", "", marks=pytest.mark.slow),
        pytest.param("vww4", "vulkan", "", marks=pytest.mark.slow),
        pytest.param("vww4", "vulkan", "no-int64", marks=pytest.mark.slow),
    ],
)
def test_every_bit(models, name, device, mask):
    file, shape = REAL_MODELS[name]
    model, want = Model(models / file), json.loads((FOLDER / "real_models.json").read_text())[name]
    session = Session(model, device, mask=mask, no_fallback=True)
    assert digest(session.run(dict.fromkeys(model.values(INPUTS), picture(shape)))) == want


@needs("more than four bindings")
def test_only_convolutions_reach_memory(models):
    """Super sampling has 18 of them. Its input is first laid out for the first."""
    model = Model(models / NSS)
    session = Session(model, "vulkan", no_fallback=True)
    session.prepare(dict.fromkeys(model.values(INPUTS), picture(REAL_MODELS["nss"][1])))
    assert session.plan.dispatches <= 19


def test_free_dimensions_come_from_the_command_line(pumice, models):
    assert "int8 ?x?x?x12" in pumice("inspect", models / NSS).stdout
    shown = pumice("inspect", models / NSS, "--shape", "1x544x960x12", "--device", "cpu").stdout
    assert shown.count("int8 1x544x960x4") == 6
    message = pumice.fails("bench", models / NSS, "--shape", "1x42x56x12", "--device", "cpu")
    assert "use a size that they divide" in message
    assert "was given as 1x42x56x12" in message
