"""Hand-written GPU kernels in which threads use what other threads wrote, in any kind of memory.

The iterations of each bound loop are independent, so the sequential meaning is the only right one.
"""

import contextlib
import random

import stair

from .cases import Case


def dependent_threads(seed, target):
    rng, k = random.Random(seed), stair.LoopBuilder("phases")
    blocks, width = rng.choice([1, 2, 3]), rng.choice([8, 12, 40, 70])
    x = k.input("x", [blocks, width])
    outputs = [k.output(name, [blocks, width]) for name in "cd"]
    for _ in range(rng.choice([1, 1, 2])):
        with k.loop("b", blocks, bind="block.x") as b:
            # A block writes its own row. What it only reads may be another block's.
            writable = [_Row(each, b) for each in rng.sample(outputs, rng.choice([1, 2]))]
            others = [each for each in (x, *outputs) if all(each is not w.array for w in writable)]
            readable = [_Row(each, (b + rng.randint(0, 1)) % blocks) for each in others]
            for _ in range(rng.choice([0, 1])):
                writable.append(local := _Row(k.buffer("local", [1, width]), 0))
                with k.loop("t", width, bind="thread.x") as t:
                    local[t] = x[b, t]
            _statements(rng, k, b, width, writable, readable, depth=0)
    return Case(k.build(), target, seed=seed)


class _Row:
    def __init__(self, array, row):
        self.array, self.row = array, row

    def __getitem__(self, column):
        return self.array[self.row, column]

    def __setitem__(self, column, value):
        self.array[self.row, column] = value


def _statements(rng, k, outer, width, writable, readable, depth):
    for _ in range(rng.randint(1, 3) if depth else rng.randint(2, 4)):
        kind, arguments = rng.random(), (width, writable, readable)
        if kind < 0.15 and depth < 2:
            with k.loop("r", rng.choice([2, 3])) as r:
                _statements(rng, k, r, *arguments, depth + 1)
        elif kind < 0.25 and depth < 2:
            with k.when(outer < 1):
                _statements(rng, k, outer, *arguments, depth + 1)
        elif kind < 0.35:  # a statement of the block as a whole
            source = rng.choice(writable + readable)[rng.randrange(width)]
            rng.choice(writable)[rng.randrange(width)] = source + 1
        else:
            _phase(rng, k, outer, *arguments)


def _phase(rng, k, outer, width, writable, readable):
    count = rng.choice([width, width - 2, width // 2])
    target = rng.choice(writable)
    sources = [each for each in writable + readable if each is not target]
    with k.loop("t", count, bind="thread.x") as t:

        def place():
            shift = rng.randint(0, width - count)
            return rng.choice([t, t + shift, width - 1 - t, (t + outer + 1) % width])

        with k.when(t % 3 < 2) if rng.random() < 0.2 else contextlib.nullcontext():
            at, value = place(), rng.choice(sources)[place()] + rng.randint(1, 3)
            target[at] = value + target[at] if rng.random() < 0.4 else value
