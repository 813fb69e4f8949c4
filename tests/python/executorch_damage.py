"""Loads and runs fixtures with a few bytes changed. Each must run or fail with a message.

python tests/python/executorch_damage.py COUNT [FIRST_SEED]
"""

import random
import sys
from collections import Counter

from binding import INPUTS, Failure, Model, Session, Status
from executorch_fixtures import all_fixtures
from onnx_damage import damage


def attempt(seed, cases):
    generator = random.Random(seed)
    case = generator.choice(cases)
    kind = generator.choice(case.kinds)
    files = [case.program(kind), case.files.get(f"{kind}.ptd", b"")]
    chosen = generator.randrange(2) if files[1] else 0
    files[chosen] = damage(files[chosen], generator)
    try:
        model = Model(*files).select(case.runs[0]["method"])
        Session(model).run(dict(zip(model.values(INPUTS), case.inputs(), strict=False)))
    except Failure as failure:
        assert failure.message, seed
        return failure.status
    return Status.OK


def main(count, first="0"):
    cases = all_fixtures()
    statuses = Counter(attempt(int(first) + seed, cases) for seed in range(int(count)))
    assert {Status.OK, Status.BAD_MODEL, Status.UNSUPPORTED, Status.BAD_INPUT} <= set(statuses)


if __name__ == "__main__":
    main(*sys.argv[1:])
