"""Names what a photo shows, with a model that was trained on ImageNet. Needs Pillow.

python examples/python/classify.py resnet50.onnx photo.jpg --labels classes.txt
"""

import argparse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

import pumice

MEAN, DEVIATION = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def classify(model: pumice.Model, photo: Path) -> NDArray[np.float32]:
    """The probability of each class."""
    height, width = (size or 224 for size in (model.inputs[0].shape or (224, 224))[-2:])
    with Image.open(photo) as stored:
        picture = ImageOps.fit(ImageOps.exif_transpose(stored).convert("RGB"), (width, height))
    pixels = (np.asarray(picture) / 255 - MEAN) / DEVIATION
    logits = model.run(pixels.transpose(2, 0, 1)[None])[0].ravel()
    odds = np.exp(logits - logits.max())
    return np.asarray(odds / odds.sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("photo", type=Path)
    parser.add_argument("--labels", type=Path, help="a line for each class")
    parser.add_argument("--device", default="auto")
    args = parser.parse_args()

    labels = args.labels.read_text(encoding="utf-8-sig").splitlines() if args.labels else None
    probabilities = classify(pumice.load(args.model, args.device), args.photo)
    if labels and len(labels) != len(probabilities):  # Some lists begin with a background class.
        parser.error(f"{args.labels} has {len(labels)} lines for {len(probabilities)} classes")
    for index in probabilities.argsort()[::-1][:5]:
        print(f"{probabilities[index]:6.1%}  {labels[index] if labels else index}")


if __name__ == "__main__":
    main()
