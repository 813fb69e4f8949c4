"""The examples in examples/python and the chat's runner, on tiny models and on public ones."""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from tokenizers.pre_tokenizers import Whitespace

import onnx_hub
import pumice
from builds import ROOT
from executorch_fixtures import decoder, difference
from python_models import saved
from runner import Runner

pytestmark = pytest.mark.usefixtures("in_tmp_path")

# Its classes are red, green and blue.
COLOURS = "g (float[1,3,8,6] image) => (float[1,3,1,1] y) { y = GlobalAveragePool(image) }"
# Its words are [PAD], "cat", "kitten" and "rock".
WORDS = """g (int64[B,T] input_ids, int64[B,T] attention_mask) => (float[B,T,2] y)
    <float[4,2] table = {9, 9, 1, 0, 4, 3, 0, 1}> { y = Gather(table, input_ids) }"""


def output_of(script, *arguments):
    command = [sys.executable, ROOT / script, *arguments]
    return subprocess.check_output(command, encoding="utf-8", timeout=1200).splitlines()


def example(name, *arguments, device="cpu"):
    return output_of(f"examples/python/{name}.py", *arguments, "--device", device)


def test_classify():
    Image.new("RGB", (30, 20), (0, 255, 120)).save("photo.png")
    Path("labels.txt").write_text("red\ngreen\nblue\n")
    model = saved(COLOURS, Path("colours.onnx"))
    lines = example("classify", model, "photo.png", "--labels", "labels.txt")
    odds = np.exp([-0.485 / 0.229, (1 - 0.456) / 0.224, (120 / 255 - 0.406) / 0.225])
    red, green, blue = odds / odds.sum()
    assert lines == [f"{green:6.1%}  green", f"{blue:6.1%}  blue", f"{red:6.1%}  red"]


def test_embed():
    tokenizer = Tokenizer(WordLevel({"[PAD]": 0, "cat": 1, "kitten": 2, "rock": 3}, "[PAD]"))
    tokenizer.pre_tokenizer = Whitespace()
    tokenizer.save("tokenizer.json")
    model = saved(WORDS, Path("words.onnx"))
    lines = example("embed", model, "tokenizer.json", "cat", "rock", "cat rock", "kitten")
    assert lines == [" 0.800  kitten", " 0.707  cat rock", " 0.000  rock"]


def test_map_folder():
    Path("photos").mkdir()
    for name, colour in ("a, b.png", "blue"), ("c.JPG", "red"), ("é.webp", "lime"):
        Image.new("RGB", (9, 9), colour).save(f"photos/{name}")
    Path("photos/notes.txt").write_text("no photo")
    model = saved(COLOURS, Path("colours.onnx"))
    rows = list(csv.DictReader(example("map_folder", model, "photos", "--workers", "2")))
    assert [(row["photo"], row["class"], bool(row["error"])) for row in rows] == [
        ("a, b.png", "2", False),
        ("c.JPG", "0", False),
        ("notes.txt", "", True),
        ("é.webp", "1", False),
    ]


def test_the_runner_of_the_chat():
    case = decoder("portable")
    runner = Runner(pumice.load(case.program("portable"), "cpu"))
    assert runner.context == 16
    for index in range(3):
        tokens, position = case.inputs(index)
        assert runner.position == position
        logits = runner.feed(tokens[0].tolist())
        assert difference(logits, case.outputs(index)[0].ravel(), case.tolerance) is None


@pytest.mark.slow
def test_classify_with_resnet(models):
    lines = example("classify", onnx_hub.export("resnet", "torchscript"), models / "images/dog.jpg")
    assert 151 <= int(lines[0].split()[1]) <= 268  # ImageNet's breeds of dog.


@pytest.mark.slow
def test_embed_with_minilm():
    names = "onnx/model.onnx", "tokenizer.json"
    files = [onnx_hub.fetch("Xenova/all-MiniLM-L6-v2", name) for name in names]
    near, far = "A kitten is asleep on the couch.", "Interest rates rose again."
    lines = example("embed", *files, "The cat naps on the sofa.", far, near, device="vulkan")
    scores = {line[8:]: float(line[:6]) for line in lines}
    assert scores[near] > 0.5 > 0.2 > scores[far]


@pytest.mark.slow
def test_rehearsal_of_the_benchmark():
    assert "| Four of each | " in "".join(output_of("bench/overhead.py", "--runs", "1"))
