"""What a program holds besides ops: methods, state, numbers, jumps and weights in another file."""

import torch
from executorch.devtools import BundledProgram
from executorch.devtools.bundled_program.config import MethodTestCase, MethodTestSuite
from executorch.devtools.bundled_program.serialize import (
    serialize_from_bundled_program_to_flatbuffer,
)
from executorch.exir import to_edge
from executorch.exir.passes import MemoryPlanningPass
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from torch import nn
from torch._higher_order_ops.map import map as map_rows

from case import PORTABLE, VULKAN, Case, Function, Run, fixture, integers, noise, seeded

CONSTANTS = {"get_count": 7, "get_ids": [1, 2, 3], "get_flag": True, "get_scale": 0.25}
IN_PLACE = {VULKAN: {"compile_options": {"alias_buffer_mutations": True}}}


class Methods(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4)

    def forward(self, x):
        return self.linear(x).relu()

    def twice(self, x, y):
        return self.linear(self.linear(x) * y)


@fixture
def methods():
    runs = [Run((noise(2, 4),)), Run((noise(3, 4), noise(4)), "twice")]
    return Case(seeded(Methods()), runs, to_edge={"constant_methods": CONSTANTS})


@fixture
def external_weights():
    model = seeded(nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 3)))
    return Case(model, [(noise(2, 4),)], (PORTABLE,), to_executorch={"external_constants": True})


class Memory(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(2, 3))
        self.register_buffer("calls", torch.zeros(1, dtype=torch.int64))

    def forward(self, x):
        before = self.total.reshape(3, 2) * 2
        self.total.add_(x)
        self.calls.add_(1)
        return before, self.total / self.calls

    def peek(self, x):
        self.calls.add_(10)
        self.total.mul_(0.5)
        return self.total - x


@fixture
def state():
    runs = [Run((noise(2, 3),), reset=reset) for reset in (False, False, True)]
    return Case(Memory(), runs, partitioner=IN_PLACE)


@fixture
def state_that_is_lost():
    """Without the option, the payload does not say which buffers its further outputs replace."""
    return Case(Memory(), [(noise(2, 3),)], (VULKAN,), refusal="alias_buffer_mutations")


@fixture
def shared_state():
    steps = [("forward", False), ("peek", False), ("forward", False), ("peek", True)]
    runs = [Run((noise(2, 3),), method, reset) for method, reset in steps]
    planning = MemoryPlanningPass(share_mutable_buffers=True)
    return Case(Memory(), runs, (PORTABLE,), to_executorch={"memory_planning_pass": planning})


@fixture
def initial_state():
    model = Memory()
    model.total.copy_(noise(2, 3))
    model.calls.fill_(3)
    runs = [Run((noise(2, 3),), reset=reset) for reset in (False, False, True)]
    passes = [InitializedMutableBufferPass(["total", "calls"])]
    return Case(model, runs, partitioner=IN_PLACE, to_executorch={"passes": passes})


class Cache(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("rows", torch.zeros(1, 6, 4))

    def forward(self, x, position):
        self.rows[:, position + torch.arange(x.shape[1])] = x
        return self.rows.cumsum(1).sigmoid()


@fixture
def cache():
    steps = [(2, 0), (1, 2), (3, 3)]
    runs = [(noise(1, count, 4), torch.tensor([start])) for count, start in steps]
    return Case(Cache(), runs, dynamic_shapes=({1: torch.export.Dim("count", max=4)}, None))


@fixture
def sizes_as_numbers():
    def forward(x):
        rows = x.shape[0]
        return x[: rows // 2] * (rows - 1), x.reshape(rows * 2, 3) / rows, rows % 3

    rows = {0: torch.export.Dim("rows", min=4, max=9)}
    return Case(forward, [(noise(n, 6),) for n in (5, 9, 4)], dynamic_shapes=(rows,))


@fixture
def numbers_from_tensors():
    def forward(x, count):
        end = count.item()
        torch._check(end >= 1)
        torch._check(end <= 5)
        return x[:end].sum(0) + end

    return Case(forward, [(noise(5, 3), torch.tensor(count)) for count in (2, 5, 1)])


@fixture
def branches():
    linear = seeded(nn.Linear(3, 3))

    def forward(x):
        y = linear(x)
        return torch.cond(y.sum() > 0, lambda y: y.sin() + 1, lambda y: y * y, (y,)) - x

    x = noise(2, 3, scale=4)
    return Case(Function(forward, linear), [(x,), (-x,), (x * 2,)])


@fixture
def loops():
    def forward(rows, y):
        return map_rows(lambda row, y: (row * y).softmax(0), rows, y) + 1

    return Case(forward, [(noise(3, 4), noise(4))], (PORTABLE,))


@fixture
def wide_integers():
    return Case(lambda i: i * 2 + 1, [(integers(-(10**9), 10**9, 4),)], (PORTABLE, VULKAN))


def with_test_cases(model, inputs):
    """A .bpte. `inputs` has those of each case, by method."""

    def export(_):
        programs, suites = {}, []
        for name, cases in inputs.items():
            method = Function(getattr(model, name), model)
            programs[name] = torch.export.export(method, cases[0])
            with torch.no_grad():
                tests = [MethodTestCase(each, method(*each)) for each in cases]
            suites.append(MethodTestSuite(name, tests))
        bundle = BundledProgram(to_edge(programs).to_executorch(), suites)
        return serialize_from_bundled_program_to_flatbuffer(bundle)

    runs = [Run(cases[0], name) for name, cases in inputs.items()]
    return Case(model, runs, (PORTABLE,), export=export)


@fixture
def bundled():
    model = seeded(Methods())
    inputs = {
        "forward": [(noise(2, 4),) for _ in range(2)],
        "twice": [(noise(3, 4), noise(4)) for _ in range(2)],
    }
    return with_test_cases(model, inputs)


@fixture
def bundled_choices():
    return with_test_cases(Function(lambda x: (x.argmax(1), x * 2)), {"forward": [(noise(40, 3),)]})
