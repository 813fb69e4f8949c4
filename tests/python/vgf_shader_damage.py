"""Imports files with shaders after changing a few words, up to where the CPU refuses the shader.

python tests/python/vgf_shader_damage.py COUNT FILE...
"""

import random
import sys
from collections import Counter
from pathlib import Path

import numpy as np

from binding import INPUTS, Failure, Model, Session

MOST_ELEMENTS = 1 << 20


def damage(file, generator):
    words = np.frombuffer(file + bytes(-len(file) % 4), "u4").copy()
    for _ in range(generator.choice([1, 1, 2, 4])):
        at = generator.randrange(len(words))
        near = int(words[at]) + generator.randint(-4, 4)
        words[at] = generator.choice([near, near, generator.randrange(128), -1]) % (1 << 32)
    return words.tobytes()


def attempt(seed, files):
    """Whether it came as far as an undamaged file does."""
    generator = random.Random(seed)
    try:
        model = Model(damage(generator.choice(files), generator))
        feeds = {
            name: np.zeros([3 if n < 0 else n for n in shape], dtype)
            for name, (dtype, shape) in model.values(INPUTS).items()
            if abs(np.prod(shape, dtype=float)) < MOST_ELEMENTS
        }
        Session(model).prepare(feeds)
    except UnicodeDecodeError:
        return False
    except Failure as failure:
        assert failure.message, seed
        return "the CPU cannot run" in failure.message
    return False


def main(count, *paths):
    files = [Path(path).read_bytes() for path in paths]
    outcomes = Counter(attempt(seed, files) for seed in range(int(count)))
    assert len(outcomes) == 2, outcomes


if __name__ == "__main__":
    main(*sys.argv[1:])
