"""The benchmark's networks in PyTorch, with seeded weights, ready for inference.

As PyTorch initialises them, the deep ones give zeros or overflow fp16, and would check nothing. So
batch norm is folded, and then each product is scaled to keep the size of its output on a sample.
"""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

import networks
from cases import Case

VOCABULARY = 30522
CALIBRATION_BATCH, CALIBRATION_SIDE = 4, 224
# The share of each channel's mean that is taken out. With none, a deep network all but forgets its
# input; with all of it, rounding errors grow from layer to layer.
CENTRING = 0.1


class Upscaler(nn.Module):
    """The shape of Real-ESRGAN's compact network, realesr-animevideov3."""

    def __init__(self) -> None:
        super().__init__()
        layers = []
        for channels in [3] + [64] * 16:
            layers += [nn.Conv2d(channels, 64, 3, padding=1), nn.PReLU(64)]
            nn.init.uniform_(layers[-1].weight, 0.05, 0.45)
        self.body = nn.Sequential(*layers, nn.Conv2d(64, 48, 3, padding=1), nn.PixelShuffle(4))

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self.body(image) + nn.functional.interpolate(image, scale_factor=4, mode="nearest")


class MiniLM(nn.Module):
    """From the tokens of one text, without padding, to their embeddings."""

    def __init__(self) -> None:
        from transformers import BertConfig, BertModel

        super().__init__()
        sizes = {"hidden_size": 384, "intermediate_size": 1536, "vocab_size": VOCABULARY}
        config = BertConfig(num_hidden_layers=6, num_attention_heads=12, **sizes)
        self.bert = BertModel(config, add_pooling_layer=False)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.bert(tokens).last_hidden_state


def architecture(case: Case) -> nn.Module:
    """Imports only the library that it needs, since each takes seconds."""
    if case.network == "realesrgan-x4":
        return Upscaler()
    if case.network == "minilm-l6":
        return MiniLM()
    if case.network == "vit-b16":
        import timm

        return timm.create_model("vit_base_patch16_224", img_size=case.shape[-1])

    import torchvision

    name = case.network.replace("resnet-", "resnet").replace("-", "_")
    return torchvision.models.get_model(name, weights=None)


def fold_batch_norms(net: nn.Module) -> None:
    """In these networks a batch norm is always declared right after its convolution."""
    for parent in list(net.modules()):
        for (first, conv), (second, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, first, fuse_conv_bn_eval(conv, norm))
                setattr(parent, second, nn.Identity())


def rescale(size: float, layer: nn.Module, inputs: tuple[torch.Tensor], y: torch.Tensor) -> Any:
    """A forward hook. It gives the corrected output, so that one pass corrects every layer."""
    y = y.movedim(1, -1) if isinstance(layer, nn.Conv2d) else y
    y = (y - layer.bias).flatten(end_dim=-2)
    shift = CENTRING * y.mean(0)
    scale = size * (y - shift).square().mean().rsqrt()
    layer.weight.mul_(scale)
    layer.bias.uniform_(-size / 10, size / 10).sub_(shift * scale)
    return layer.forward(*inputs)


def output_size(case: Case, layer_name: str) -> float:
    """Swish and gates favour strong signals, which would soon overflow while weak ones fade. So
    swish is kept where it acts like ReLU, and gates where they move little."""
    if case.network != "efficientnet-b0":
        return 1.0
    return 0.3 if layer_name.endswith("fc2") else 4.0


def sample(shape: tuple[int, ...], seed: int = 0) -> torch.Tensor:
    if len(shape) == 2:
        tokens = np.random.default_rng(seed).integers(1, VOCABULARY, shape, np.int32)
        return torch.from_numpy(tokens)
    return torch.from_numpy(networks.picture(shape, seed))


def build(case: Case) -> nn.Module:
    """In fp32 on the CPU, and the same in every process."""
    torch.manual_seed(0)
    net = architecture(case).eval()
    fold_batch_norms(net)
    net.requires_grad_(False)
    hooks = [
        layer.register_forward_hook(partial(rescale, output_size(case, name)))
        for name, layer in net.named_modules()
        if isinstance(layer, nn.Conv2d | nn.Linear)
    ]
    shape = (CALIBRATION_BATCH, *(min(size, CALIBRATION_SIDE) for size in case.shape[1:]))
    net(sample(shape, seed=1))
    for hook in hooks:
        hook.remove()
    return net.eval()
