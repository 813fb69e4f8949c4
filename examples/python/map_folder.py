"""Classifies a folder of photos on Dask workers, as CSV. Needs Pillow and dask[distributed].

python examples/python/map_folder.py resnet50.onnx photos/ --workers 2

The model travels as its path and options, and each worker opens it once. So a cluster of many
machines takes the place of the local one, if they see the files under the same paths.
"""

import argparse
import csv
import sys
from pathlib import Path

from distributed import Client, LocalCluster

import pumice
from classify import classify


def describe(photo: Path, model: pumice.Model) -> list[object]:
    try:
        probabilities = classify(model, photo)
    except pumice.Error:
        raise
    except OSError as error:  # One bad photo does not stop the folder.
        return [photo.name, "", "", error]
    return [photo.name, probabilities.argmax(), f"{probabilities.max():.3f}", ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--device", default="auto")
    args = parser.parse_args()

    model = pumice.load(args.model, args.device)
    photos = sorted(path.absolute() for path in args.folder.iterdir() if path.is_file())
    cluster = LocalCluster(
        n_workers=args.workers,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # Its health check takes any port.
    )
    with cluster, Client(cluster) as client:
        rows = client.gather(client.map(describe, photos, model=model))
    csv.writer(sys.stdout).writerows([["photo", "class", "probability", "error"], *rows])


if __name__ == "__main__":
    main()
