"""Commands, options and help: wrong syntax exits with 2, before any file is opened."""

import re
from pathlib import Path

import numpy as np
import pytest

from cli_models import identity, noise, received, saved

pytestmark = pytest.mark.usefixtures("in_tmp_path")

ROOT = Path(__file__).resolve().parents[2]
COMMANDS = ["run", "bench", "inspect", "verify", "compile", "upscale", "devices"]


def test_version_is_that_of_the_header(pumice):
    header = (ROOT / "include/pumice/pumice.h").read_text()
    version = re.search(r'PUM_VERSION "(.*)"', header)[1]
    assert pumice("--version").stdout == pumice("run", "--version").stdout == f"pumice {version}\n"


@pytest.mark.parametrize("word", ["--help", "-h", "help"])
def test_help_lists_the_commands(pumice, word):
    result = pumice(word)
    assert re.findall(r"^  (\w+) ", result.stdout, re.MULTILINE) == COMMANDS
    assert result.stderr == ""


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_and_its_options_are_in_the_manual(pumice, command):
    text = pumice(command, "--help").stdout
    assert text.startswith(f"usage: pumice {command} ")
    assert text == pumice("help", command).stdout
    options = set(re.findall(r"--[a-z-]+", text))
    assert ("--device" in options) == (command != "devices")
    assert ("--dump" in options) == (command == "run")
    assert options <= set(re.findall(r"--[a-z-]+", (ROOT / "docs/cli.md").read_text()))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "a command is missing"),
        ("rnu m", "no command 'rnu'; did you mean 'run'?"),
        ("frobnicate", "no command 'frobnicate'\n"),
        ("help nothing", "no command 'nothing'"),
        ("--device cpu run m", "a command must come before '--device'"),
        ("run", "run needs a model"),
        ("run m x.npy", "inputs go after -i"),
        ("devices m", "takes no argument"),
        ("run m --devcie=cpu", "no option '--devcie'; did you mean '--device'?"),
        ("run m --prec fp16", "did you mean '--precision'?"),
        ("run m -device cpu", "did you mean '--device'?"),
        ("run m -output y", "did you mean '--output'?"),
        ("run m --runs 3", "run has no option '--runs'"),
        ("run m -x", "no option '-x'"),
        ("run m -i", "-i needs a value"),
        ("run m -o --png", "-o needs a value"),
        ("run m --device=", "--device takes a value"),
        ("run m --png=yes", "--png takes no value"),
        ("run m --precision fp8", "auto, fp16 or fp32, not 'fp8'"),
        ("run m --threads 0", "from 1 to"),
        ("run m --resize 640", "WIDTHxHEIGHT"),
        ("run m --resize 70000x1", "at most 65535"),
        ("run m --mean 1,2", "one number, or three"),
        ("run m --mean 1,2,3,4", "one number, or three"),
        ("run m --scale 1/0", "one number, or three"),
        ("run m --scale nan", "one number, or three"),
        ("bench m --runs -1", "from 1 to"),
        ("bench m --runs 3x", "from 1 to"),
        ("bench m --runs 99999999999999999999", "from 1 to"),
        ("bench m --shape 3x0x4", "positive sizes"),
        ("bench m --shape 3x4x", "positive sizes"),
        ("bench m --shape x=", "positive sizes"),
        ("bench m --shape 1x1x1x1x1x1x1x1x1", "up to 8"),
        ("bench m --shape 99999999999999999999", "positive sizes"),
        ("inspect m --kernel first", "from 0 to"),
    ],
)
def test_wrong_syntax(pumice, line, message):
    error = pumice.fails(*line.split(), status=2)
    assert message in error
    assert "--help" in error


@pytest.mark.parametrize("words", ["-i x.npy", "-i=x.npy", "--input x.npy", "--input=x=x.npy"])
def test_spellings_of_a_value(pumice, words):
    x = noise(3)
    saved("x.npy", x)
    np.testing.assert_array_equal(received(pumice, identity(), *words.split()), x)


def test_two_dashes_end_the_options(pumice):
    Path(identity()).rename("--net.param")
    assert "ncnn" in pumice("inspect", "--", "--net.param").stdout


def test_failing_to_print_is_a_failure(pumice):
    with Path("/dev/full").open("w") as full:
        assert "cannot write to standard output" in pumice.fails("--help", stdout=full)
