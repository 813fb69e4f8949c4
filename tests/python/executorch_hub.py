"""Public models as ExecuTorch programs, and as ONNX files to compare their plans with.

Exports are kept beside those of onnx_hub.py, each with what eager PyTorch makes of its inputs. Run
this file with a folder of real models to make them all ahead of time.
"""

import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from onnx_compare import pictures
from onnx_hub import BERT_TOKENS, FOLDER, wrap

BACK_ENDS = ("vulkan", "xnnpack")


@dataclass
class Recipe:
    module: object
    runs: list  # The inputs of each. The first is the exporter's sample.
    dynamic: tuple | None = None
    original: object = None  # What `module` was before it was quantised.


def photographs(models, size=224):
    import torch

    batch = pictures(models, ["dog.jpg", "astronaut.png", "page.png"], size, size) / 127.5 - 1
    return torch.tensor(batch).contiguous()


def classifier(model, models):
    return Recipe(wrap(model, model), [(x[None].clone(),) for x in photographs(models)[:2]])


def mobilenet(models):
    """Seeded, with the statistics of real pictures in its batch norms.

    Shifts that keep most units active, and weak residual branches, stop it from amplifying
    rounding errors as an untrained network otherwise does.
    """
    import torch
    import torchvision

    torch.manual_seed(0)
    model = torchvision.models.mobilenet_v2()
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
            layer.weight.uniform_(0.5, 1)
            layer.bias.uniform_(0.5, 1.5)
    for block in model.features:
        if getattr(block, "use_res_connect", False):
            block.conv[-1].weight.mul_(0.3)
    model.train()
    features = model.features(photographs(models)).mean((0, 2, 3))
    last = model.classifier[-1]
    last.bias.copy_(-last.weight @ features)  # The logits then hold only what depends on the input.
    return classifier(model, models)


def mobilenet_int8(models):
    import torch
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    recipe = mobilenet(models)
    config = xnnpack_quantizer.get_symmetric_quantization_config(is_per_channel=True)
    module = torch.export.export(mobilenet(models).module, recipe.runs[0]).module()
    module = prepare_pt2e(module, xnnpack_quantizer.XNNPACKQuantizer().set_global(config))
    for inputs in recipe.runs:
        module(*inputs)
    return Recipe(convert_pt2e(module), recipe.runs, original=recipe.module)


def resnet18(models):
    import timm

    return classifier(timm.create_model("resnet18.a1_in1k", pretrained=True), models)


def vit(models):
    from transformers import ViTForImageClassification

    model = ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    module = wrap(model, lambda image: model(pixel_values=image).logits)
    return Recipe(module, classifier(model, models).runs)


def minilm(_):
    """A padded sentence, and then a shorter one."""
    import torch
    from transformers import AutoModel

    model = AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    module = wrap(model, lambda tokens, mask: model(tokens, mask).last_hidden_state)
    sentences = [torch.tensor([BERT_TOKENS * 3 + [0] * 12]), torch.tensor([BERT_TOKENS])]
    length = {1: torch.export.Dim("length", min=2, max=128)}
    return Recipe(module, [(x, (x != 0).long()) for x in sentences], ((length, length),))


RECIPES = {each.__name__: each for each in (resnet18, mobilenet, mobilenet_int8, minilm, vit)}


def lower(recipe, back_end):
    """The bytes of a program. Any other name than those of BACK_ENDS delegates nothing."""
    import torch
    from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import to_edge_transform_and_lower

    partitioners = {
        "vulkan": [VulkanPartitioner({"require_dynamic_shapes": bool(recipe.dynamic)})],
        "xnnpack": [XnnpackPartitioner()],
    }
    program = torch.export.export(recipe.module, recipe.runs[0], dynamic_shapes=recipe.dynamic)
    edge = to_edge_transform_and_lower(program, partitioner=partitioners.get(back_end))
    return edge.to_executorch().buffer


def write(recipe, kind, folder):
    import torch

    for index, inputs in enumerate(recipe.runs):
        np.savez(folder / f"inputs{index}.npz", *inputs)
        np.save(folder / f"expected{index}.npy", recipe.module(*inputs))
        if recipe.original:
            np.save(folder / f"original{index}.npy", recipe.original(*inputs))
    if kind == "onnx":
        options = {"dynamic_shapes": recipe.dynamic, "verbose": False}
        torch.onnx.export(recipe.module, recipe.runs[0], folder / "model.onnx", **options)
    else:
        (folder / "model.pte").write_bytes(lower(recipe, kind))


def export(name, kind, models):
    """The path of a model for one of BACK_ENDS, or in "onnx". The tensors lie beside it."""
    folder = FOLDER / f"{name}-{kind}"
    if not folder.is_dir():
        import torch

        draft = folder.with_suffix(".draft")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        with torch.no_grad():
            write(RECIPES[name](models), kind, draft)
        draft.rename(folder)
    return folder / ("model.onnx" if kind == "onnx" else "model.pte")


if __name__ == "__main__":
    for name in RECIPES:
        for kind in BACK_ENDS:
            print(export(name, kind, Path(sys.argv[1])))
