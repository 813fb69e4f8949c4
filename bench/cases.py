"""What the benchmark runs: networks by name, each at the size of one input."""

from dataclasses import dataclass

TITLES = {
    "squeezenet": "SqueezeNet 1.1",
    "mobilenet-v2": "MobileNetV2",
    "efficientnet-b0": "EfficientNet-B0",
    "resnet-18": "ResNet-18",
    "resnet-50": "ResNet-50",
    "vgg-16": "VGG-16",
    "vit-b16": "ViT-B/16",
    "minilm-l6": "MiniLM-L6",
    "realesrgan-x4": "Real-ESRGAN x4",
    "realesrgan-x2": "Real-ESRGAN x2",
}


@dataclass(frozen=True)
class Case:
    network: str
    shape: tuple[int, ...]

    @property
    def size(self) -> str:
        return "x".join(map(str, self.shape))


@dataclass(frozen=True)
class Sizes:
    """Of the networks that come from PyTorch."""

    side: int
    tokens: int
    batch: int
    upscaler_sides: tuple[int, int, int]

    def image(self, network: str, batch: int = 1, side: int = 0) -> Case:
        return Case(network, (batch, 3, side or self.side, side or self.side))

    def against_pytorch(self) -> list[Case]:
        classifiers = ["mobilenet-v2", "efficientnet-b0", "resnet-18", "resnet-50", "vit-b16"]
        return [
            *map(self.image, classifiers),
            Case("minilm-l6", (1, self.tokens)),
            self.image("realesrgan-x4", side=self.upscaler_sides[1]),
        ]

    def for_scaling(self) -> list[Case]:
        return [
            *(self.image("resnet-50", batch=batch) for batch in (1, self.batch)),
            *(self.image("realesrgan-x4", side=side) for side in self.upscaler_sides),
        ]

    def for_starting(self) -> Case:
        return self.image("resnet-50")


REAL = Sizes(side=224, tokens=128, batch=32, upscaler_sides=(256, 512, 1024))
TINY = Sizes(side=32, tokens=8, batch=2, upscaler_sides=(16, 32, 64))
