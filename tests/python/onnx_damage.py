"""Loads and runs node tests with a few bytes changed. Each must run or fail with a message.

python tests/python/onnx_damage.py COUNT [FIRST_SEED]
"""

import random
import sys
from collections import Counter

from binding import Failure, Model, Session, Status
from onnx_nodes import NAMES, case


def damage(content, generator):
    """Most numbers in a file are small, and changing one of those leaves it valid protobuf."""
    result = bytearray(content)
    for _ in range(generator.choice([1, 1, 2, 3])):
        at = generator.randrange(len(result))
        result[at] = generator.choice([0, 1, 2, 3, 7, 9, 127, 255, result[at] ^ 1, result[at] ^ 8])
    return bytes(result)


def attempt(seed):
    generator = random.Random(seed)
    original = case(generator.choice(NAMES))
    content = damage((original.folder / "model.onnx").read_bytes(), generator)
    try:
        session = Session(Model(content))
        if original.is_plain:
            session.run(original.feeds())
    except Failure as failure:
        assert failure.message, seed
        return failure.status
    return Status.OK


def main(count, first="0"):
    statuses = Counter(attempt(int(first) + seed) for seed in range(int(count)))
    assert {Status.OK, Status.BAD_MODEL, Status.UNSUPPORTED, Status.BAD_INPUT} <= set(statuses)


if __name__ == "__main__":
    main(*sys.argv[1:])
