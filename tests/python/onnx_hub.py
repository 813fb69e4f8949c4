"""Public models as ONNX files: fetched from Hugging Face by name, or exported from PyTorch.

Exports are kept in the folder that PUMICE_EXPORTS names, or else in build/exports. Run this file to
make them all ahead of time.
"""

import os
import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDER = Path(os.environ.get("PUMICE_EXPORTS", ROOT / "build/exports"))

# "The quick brown fox jumps over the lazy dog.", for BERT and for GPT-2.
BERT_TOKENS = [101, 1996, 4248, 2829, 4419, 14523, 2058, 1996, 13971, 3899, 1012, 102]
GPT2_TOKENS = [464, 2068, 7586, 21831, 18045, 625, 262, 16931, 3290, 13]


def fetch(repository, file):
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, file))


def wrap(model, forward):
    """A module that holds `model`, and takes and gives only tensors."""
    import torch

    class Wrapper(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, *inputs):
            return forward(*inputs)

    return Wrapper().eval()


# Each of these gives a module, its inputs by name, their free axes, and the names of its outputs.


def resnet():
    import timm
    import torch

    model = timm.create_model("resnet50.a1_in1k", pretrained=True)
    free = {"image": {0: "batch", 2: "height", 3: "width"}}
    return wrap(model, model), {"image": torch.rand(2, 3, 224, 256)}, free, ["logits"]


def vit():
    import torch
    from transformers import ViTForImageClassification

    model = ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    module = wrap(model, lambda image: model(pixel_values=image).logits)
    return module, {"image": torch.rand(2, 3, 224, 224)}, {"image": {0: "batch"}}, ["logits"]


def whisper():
    import torch
    from transformers import WhisperForConditionalGeneration

    model = WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")

    def forward(features, tokens):
        mask = torch.ones_like(tokens)
        return model(features, None, tokens, mask, use_cache=False).logits

    inputs = {"features": torch.rand(1, 80, 3000), "tokens": torch.ones(1, 4, dtype=torch.int64)}
    return wrap(model, forward), inputs, {"tokens": {1: "length"}}, ["logits"]


def distilgpt2():
    import torch
    from transformers import AutoModelForCausalLM, DynamicCache

    model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    layers = model.config.n_layer
    names = [f"{layer}.{part}" for layer in range(layers) for part in ("key", "value")]

    def forward(tokens, mask, *past):
        cache = DynamicCache()
        for layer in range(layers):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        result = model(input_ids=tokens, attention_mask=mask, past_key_values=cache, use_cache=True)
        present = [x for layer in result.past_key_values.layers for x in (layer.keys, layer.values)]
        return result.logits, *present

    inputs = {
        "tokens": torch.ones(1, 3, dtype=torch.int64),
        "mask": torch.ones(1, 8, dtype=torch.int64),
    } | {f"past.{name}": torch.rand(1, 12, 5, 64) for name in names}
    free = {"tokens": {1: "length"}, "mask": {1: "total"}}
    free |= {f"past.{name}": {2: "past"} for name in names}
    return wrap(model, forward), inputs, free, ["logits", *(f"present.{name}" for name in names)]


RECIPES = {recipe.__name__: recipe for recipe in (resnet, vit, whisper, distilgpt2)}
EXPORTERS = ("dynamo", "torchscript")


def export(name, exporter):
    """The path of a model as one of PyTorch's two exporters writes it."""
    folder = FOLDER / f"{name}-{exporter}"
    if folder.is_dir():
        return folder / "model.onnx"

    import torch

    module, inputs, free, outputs = RECIPES[name]()
    options = {"dynamo": False, "dynamic_axes": free, "opset_version": 17}
    if exporter == "dynamo":
        shapes = tuple(dict.fromkeys(free.get(key, {}), torch.export.Dim.DYNAMIC) for key in inputs)
        options = {"dynamo": True, "dynamic_shapes": (shapes,), "verbose": False}
    draft = folder.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    with torch.no_grad():
        torch.onnx.export(
            module,
            tuple(inputs.values()),
            draft / "model.onnx",
            input_names=list(inputs),
            output_names=outputs,
            **options,
        )
    return draft.rename(folder) / "model.onnx"


if __name__ == "__main__":
    for exporter in EXPORTERS:
        for name in RECIPES:
            print(export(name, exporter))
