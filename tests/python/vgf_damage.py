"""Runs the fixtures, and then some with a few bytes changed: those must run or fail with a message.

python tests/python/vgf_damage.py COUNT [FIRST_SEED]
"""

import random
import sys
from collections import Counter

from binding import INPUTS, Failure, Model, Session, Status
from onnx_damage import damage
from vgf_fixtures import NAMES, fixture, signed


def attempt(seed, cases):
    generator = random.Random(seed)
    case = generator.choice(cases)
    try:
        model = Model(damage(case.model, generator))
        inputs = zip(model.values(INPUTS).items(), case.feeds, strict=False)
        Session(model).run({name: signed(array, dtype) for (name, (dtype, _)), array in inputs})
    except Failure as failure:
        assert failure.message, seed
        return failure.status
    return Status.OK


def main(count, first="0"):
    cases = list(map(fixture, NAMES))
    for case in cases:
        case.check("cpu")
    statuses = Counter(attempt(int(first) + seed, cases) for seed in range(int(count)))
    assert {Status.OK, Status.BAD_MODEL, Status.UNSUPPORTED, Status.BAD_INPUT} <= set(statuses)


if __name__ == "__main__":
    main(*sys.argv[1:])
