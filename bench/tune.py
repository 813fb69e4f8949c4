#!/usr/bin/env python3
"""Fits the cost model of tiles to the GPU at hand, and writes src/kernels/tile_models.c.

It times many tiles on many products through bench/tiles.c, finds non-negative weights for the
terms of src/kernels/tile_cost.c, and keeps the few tiles with which that model chooses best.
"""

import argparse
import itertools
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Tile = tuple[int, ...]  # Matrices, workers (3), cells (3), stages, buffers, patches.

ROOT = Path(__file__).resolve().parents[1]
MOST_TILES = 24
MOST_DISAGREEMENT = 2e-3

# Batch, size, inputs, outputs, kernel, stride: from the stem of a classifier to a large matrix.
PROBLEMS = """
    1 224 3 64 7 2      1 224 3 32 3 2      1 56 64 64 1 1      1 56 64 64 3 1
    1 56 64 256 1 1     1 56 256 64 1 1     1 56 256 128 1 1    1 28 128 512 1 1
    1 56 256 512 1 2    1 28 512 128 1 1    1 28 128 128 3 1    1 14 256 1024 1 1
    1 14 1024 256 1 1   1 14 256 256 3 1    1 14 1024 2048 1 2  1 7 512 2048 1 1
    1 7 2048 512 1 1    1 7 512 512 3 1     1 112 16 96 1 1     1 112 32 16 1 1
    1 56 144 24 1 1     1 28 32 192 1 1     1 14 384 64 1 1     1 14 112 672 1 1
    1 7 960 160 1 1     1 7 320 1280 1 1    1 27 32 128 3 1     1 13 512 1000 1 1
    1 224 64 64 3 1     1 112 128 128 3 1   1 56 256 256 3 1    1 28 512 512 3 1
    1 14 512 512 3 1    1 512 64 64 3 1     1 14 768 3072 1 1   1 14 3072 768 1 1
    1 11 384 1152 1 1   1 32 2048 2048 1 1  32 14 256 1024 1 1
    1 512 32 32 3 1     1 256 64 48 3 1     1 128 192 32 3 1    1 512 3 64 3 1
    32 56 64 64 3 1     32 14 256 256 3 1   1 56 128 128 3 2    32 56 64 256 1 1
    1 14 768 2304 1 1   1 14 768 768 1 1    1 23 576 3072 1 1   1 23 1536 576 1 1
    1 512 32 4 3 1      1 256 64 16 3 1     1 256 16 16 3 1     1 256 16 32 3 1
"""

# Workers and cells, each as rows, columns and depth.
MATRIX_BOXES = """
    4 2 1 2 4 4   2 2 1 4 4 4   4 1 1 2 4 4   4 2 1 2 2 4   2 2 1 4 2 4   4 2 1 4 2 4
    8 1 1 2 4 4   2 2 1 2 4 4   2 4 1 2 2 4   2 2 1 2 2 4   4 1 1 1 4 4   4 2 1 1 2 4
    2 2 2 2 2 2   2 2 2 2 2 4   2 2 1 2 1 4   4 1 1 1 2 4   2 1 2 2 2 2   4 1 1 2 2 4
    2 2 1 1 2 4   1 2 2 2 2 2   2 1 4 2 2 2   1 2 4 2 2 2   2 2 1 1 1 4   1 2 2 2 1 2
    1 1 4 2 2 2   2 1 4 1 2 2   1 2 2 2 1 4   1 1 8 2 2 2   1 1 4 1 2 2   1 1 4 2 1 2
    1 1 8 1 2 2   1 1 8 2 1 2   1 1 4 1 1 4   1 1 8 1 1 2   1 1 8 1 1 4   1 1 4 1 1 1
    4 1 1 1 2 2   4 1 1 1 1 2   2 2 1 1 1 2   4 1 1 2 2 2   4 1 1 1 1 4   4 2 2 1 2 2
    2 2 4 2 2 1   4 1 2 2 2 2
"""
PORTABLE_BOXES = """
    16 16 1 8 2 4   16 8 1 8 2 4   16 16 1 8 1 4   8 8 1 8 2 4    16 8 1 4 2 4   16 16 1 4 1 4
    16 16 1 4 1 8   8 16 1 8 1 8   16 8 1 4 1 4    16 8 1 4 1 8   8 8 2 8 1 4    8 8 2 4 2 4
    8 8 4 8 2 2     8 8 2 4 1 4    8 8 4 4 1 2     8 8 4 4 1 4    4 4 8 8 2 2    4 4 8 8 2 1
    8 4 8 4 2 2     8 4 4 4 1 2    8 4 8 4 1 2     4 4 8 4 1 2    4 4 16 4 1 2   4 2 16 4 2 1
    4 2 16 4 1 1    4 2 32 4 1 1   32 4 1 4 1 4    16 8 1 2 1 2   16 8 1 4 1 2   16 4 2 2 1 2
"""
MATRIX_PATCH_BOXES = """
    4 1 1 4 4 1   8 1 1 2 4 1   8 1 1 4 4 1   4 2 1 4 2 1   4 1 1 2 4 1   2 2 1 4 2 1
    4 2 1 2 2 1   2 4 1 4 2 1   4 2 1 2 4 1   4 1 1 4 2 1   4 1 1 4 2 2   8 1 1 2 2 2
    4 1 1 2 2 2   4 1 1 2 2 1   4 1 2 2 2 1   2 1 2 2 2 1   4 1 2 1 2 1   2 1 4 2 1 1
    4 1 1 1 2 1   2 2 2 2 1 1   4 1 1 4 3 1   16 1 1 2 4 1  8 2 1 4 2 1   4 1 2 4 2 1
    4 1 1 4 1 1   4 1 1 4 1 2   8 1 1 2 1 2   8 1 1 4 1 1   4 1 1 2 1 1   8 1 1 2 2 1
"""
PORTABLE_PATCH_BOXES = """
    16 8 1 8 2 1   16 8 1 8 2 2   32 8 1 8 2 1   32 4 1 8 2 2   16 8 1 4 2 2   16 8 1 8 1 2
    8 8 2 8 2 1    16 4 2 4 2 1   8 4 4 4 2 1    16 8 1 4 1 2
"""


def sixes(text: str) -> list[Tile]:
    return [tuple(row) for row in np.array(text.split(), int).reshape(-1, 6).tolist()]


def script(matrices: bool) -> str:
    """The input of bench/tiles.c. Portable tiles also serve fp32."""
    boxes = sixes(MATRIX_BOXES if matrices else PORTABLE_BOXES)
    pipelines = [(1, 1), (2, 1), (1, 2), *([(4, 1), (3, 2)] if matrices else [])]
    tiles = [(*box, *pipeline, 0) for box in boxes for pipeline in pipelines]
    boxes = sixes(MATRIX_PATCH_BOXES if matrices else PORTABLE_PATCH_BOXES)
    tiles += [(*box, *pipeline, 1) for box in boxes for pipeline in pipelines[:3]]
    problems = [(1, *problem) for problem in sixes(PROBLEMS)]
    problems += [] if matrices else [(0, *problem) for problem in sixes(PROBLEMS)[::4]]
    lines: list[tuple[object, ...]] = []
    for problem in problems:
        lines += [("conv", *problem), *(("tile", int(matrices), *tile) for tile in tiles)]
        lines.append(("time",))
    return "".join(" ".join(map(str, line)) + "\n" for line in lines)


@dataclass
class Problem:
    tiles: list[Tile]
    times: Floats
    terms: Floats


def parse(output: str) -> list[Problem]:
    problems = []
    for block in output.split("conv ")[1:]:
        title, *lines = block.splitlines()
        rows = np.array([line.split()[1:] for line in lines], float)
        if not len(rows):
            continue
        if not rows[:, 11].max() <= MOST_DISAGREEMENT:
            sys.exit(f"tiles disagree on the result of conv {title}")
        if rows[:, 10].min() <= 0:
            print(f"leaving out conv {title}: something else used the GPU", file=sys.stderr)
            continue
        tiles = [tuple(row) for row in rows[:, :10].astype(int).tolist()]
        problems.append(Problem(tiles, rows[:, 10], rows[:, 12:]))
    return problems


def fit(problems: list[Problem]) -> Floats:
    """Least squares of relative errors, by coordinate descent. Slow tiles count for less."""
    importance = np.concatenate([(p.times.min() / p.times) ** 2 for p in problems])
    terms = np.concatenate([p.terms / p.times[:, None] for p in problems]) * importance[:, None]
    gram, goal = terms.T @ terms, terms.T @ importance
    weights = np.zeros(len(goal))
    for _, i in itertools.product(range(5000), np.flatnonzero(np.diag(gram))):
        weights[i] = max(0, weights[i] + (goal[i] - gram[i] @ weights) / gram[i, i])
    return weights


def select(problems: list[Problem], weights: Floats) -> tuple[list[Tile], Floats]:
    """Adds the tile that helps most, for as long as one does.

    Also gives, for each problem, the time of the model's choice over that of the best tile.
    """
    candidates = sorted({tile for p in problems for tile in p.tiles})
    costs = np.full((len(problems), len(candidates)), np.inf)
    ratios = np.empty_like(costs)
    for i, p in enumerate(problems):
        timed = [candidates.index(tile) for tile in p.tiles]
        ratios[i] = p.times.max() / p.times.min()
        costs[i, timed], ratios[i, timed] = p.terms @ weights, p.times / p.times.min()

    def regret(tiles: list[int]) -> Floats:
        best = costs[:, tiles].argmin(axis=1, keepdims=True)
        return np.take_along_axis(ratios[:, tiles], best, axis=1).ravel()

    chosen: list[int] = []
    loss = np.inf
    while len(chosen) < MOST_TILES:
        least, tile = min((np.log(regret([*chosen, i])).mean(), i) for i in range(len(candidates)))
        if least > loss - 1e-3:
            break
        chosen.append(tile)
        loss = least
    return [candidates[i] for i in sorted(chosen)], regret(chosen)


def model_in_c(name: str, problems: list[Problem]) -> str:
    weights = fit(problems)
    tiles, ratios = select(problems, weights)
    rows = "".join(
        "    {{{}, {{{}, {}, {}}}, {{{}, {}, {}}}, {}, {}{}}},\n".format(
            "true" if tile[0] else "false", *tile[1:9], ", true" if tile[9] else ""
        )
        for tile in tiles
    )
    return (
        f"// Over {len(problems)} products its choice takes {np.exp(np.log(ratios).mean()):.2f} "
        f"times as long as the best tile, and {ratios.max():.2f} at worst.\n"
        f"static const pum_tile {name}[] = {{\n{rows}}};\n\n"
        f"const pum_tile_model pum_{name}_tiles = {{\n    {name},\n    PUM_COUNT_OF({name}),\n"
        f"    {{{', '.join(f'{weight:.4g}' for weight in weights)}}},\n}};\n"
    )


def measure(program: Path, matrices: bool, kept: Path) -> str:
    if not kept.exists():
        result = subprocess.run(
            program, input=script(matrices), stdout=subprocess.PIPE, text=True, check=True
        )
        kept.write_text(result.stdout)
    return kept.read_text()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build/bench_tiles")
    parser.add_argument(
        "--times", type=Path, default=ROOT / "build", help="a folder that keeps the measurements"
    )
    parser.add_argument("--output", type=Path, default=ROOT / "src/kernels/tile_models.c")
    args = parser.parse_args()

    outputs = {
        name: measure(args.program, name == "matrix", args.times / f"{name}-tiles.txt")
        for name in ("matrix", "portable")
    }
    device = outputs["matrix"].splitlines()[0].removeprefix("device ")
    args.output.write_text(
        f"// Written by bench/tune.py from measurements on: {device}.\n\n"
        '#include "base/numbers.h"\n#include "kernels/tile_cost.h"\n\n'
        + "\n".join(model_in_c(name, parse(output)) for name, output in outputs.items())
    )


if __name__ == "__main__":
    main()
