"""IR text with mistakes in it: it gets a diagnostic, or it verifies, and then runs safely."""

import contextlib
import math
import random
import re

from alarms import alarms
from checks import parse

import stair
from stair.dialects.program import main_of
from stair.pipelines.checking.differences import difference

from .cases import Case, GraphCase
from .guards import Guards
from .schedules import written_schedule
from .threads import dependent_threads

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[%@?]?[\w.]+|\S')
_ODD = [
    "0",
    "-1",
    "1e999",
    "99999999999999999999",
    "?n",
    "lane",
    "%0",
    "[]",
    '""',
    "é",
    "f16",
    "i1",
]
_SIZE = re.compile(r"\?\w+|(?<![\w%.\"])\d+(?![\w.])")
MUTANTS, RUN_MUTANTS = 25, 4


def check_mutants(seed):
    rng = random.Random(seed)
    case = GraphCase(seed, rng.choice(["cpu", "cpu", "cuda:sm_80"]), most=3).case
    last = rng.choice(["set-target"] * 8 + [each.name for each in stair.pipeline(case.target)])
    text = case.lowered_to(last if last != "winograd" else "fuse").text().partition("\n")[2]
    for _ in range(MUTANTS):
        mutant = _mutated(rng, text)
        try:
            with contextlib.suppress(stair.Error):
                printed = str(parse(mutant))
                _assert_reads_back(printed)
        except Exception as error:
            error.evidence = mutant
            raise


def run_mutants(seed):
    """Between guard pages. On named ops, the result must also be the interpreter's."""
    rng = random.Random(seed)
    made = rng.choice(
        [lambda: GraphCase(seed, most=3).case] * 4
        + [lambda: written_schedule(seed), lambda: dependent_threads(seed, "cpu")]
    )()
    last = rng.choice(["set-target"] * 4 + ["decompose", "fuse", "bufferize", "tile", "unroll"])
    text, tried = made.lowered_to(last).text().partition("\n")[2], set()
    for _ in range(4 * MUTANTS):
        mutant = _resized(rng, text) if rng.random() < 0.8 else _mutated(rng, text)
        try:
            with contextlib.suppress(stair.Error):
                module = parse(mutant)
                if mutant != text and mutant not in tried:
                    tried.add(mutant)
                    _run(module, seed, rng)
        except Exception as error:
            error.evidence = mutant
            raise
        if len(tried) == RUN_MUTANTS:
            return


def _run(module, seed, rng):
    signature = main_of(module).signature()
    sizes = [{name: rng.choice([0, 1, 2, 5, 9]) for name in signature.symbols} for _ in range(3)]
    case, guards = Case(module, seed=seed, sizes=sizes), Guards(at_end=seed % 4 != 0)
    if any(math.prod(spec.shape_at(each)) > 10**6 for spec in signature.inputs for each in sizes):
        return
    is_named = not any(op.name.startswith("loop.") for op in module.walk())
    with guards.installed():
        model = stair.compile(module, threads=2, pipeline=case.passes())
        for feeds in case.feeds():
            # A MemoryError is the guards' own, for an output that is too large to guard.
            with contextlib.suppress(stair.Error, TimeoutError, MemoryError), _time_limit(2):
                outputs = model.run({name: guards.copy(x) for name, x in feeds.items()})
                for name, want in stair.interpret(module, feeds).items() if is_named else ():
                    assert (text := difference(outputs[name], want, 1e-3)) is None, text


@contextlib.contextmanager
def _time_limit(seconds):
    """A mutant may loop for ever."""
    with alarms(TimeoutError) as set_alarm:
        set_alarm(seconds)
        yield


def _resized(rng, text):
    """Another size or index, in one place or in all from there on, which often still verifies."""
    sizes = list(_SIZE.finditer(text, text.index("\n")))
    if not sizes:
        return text
    old = rng.choice([each for each in sizes if "?" in each[0]] * 3 + sizes)
    changes = [
        "({} + 1)",
        "({} - 1)",
        "({} * 2)",
        "({} * 100000)",
        "({} floordiv 2)",
        "({} * 4611686018427387904)",
    ]
    new = rng.choice([*changes, *(each[0] for each in rng.choices(sizes, k=3))]).format(old[0])
    end = rng.choice([old.end(), text.index("\n", old.end()), len(text)])
    changed = _SIZE.sub(lambda m: new if m[0] == old[0] else m[0], text[old.start() : end])
    return text[: old.start()] + changed + text[end:]


def _assert_reads_back(printed):
    try:
        again = str(parse(printed))
    except stair.Error as error:
        raise AssertionError(f"what was printed can't be read: {error}") from None
    assert again == printed


def _mutated(rng, text):
    if rng.random() < 0.25:
        lines = text.splitlines(keepends=True)
        moved = lines[place := rng.randrange(len(lines))]
        del lines[place : place + (rng.random() < 0.7)]
        return "".join(
            [*lines[: (to := rng.randrange(len(lines)))], *[moved] * rng.randint(0, 1), *lines[to:]]
        )
    tokens = list(_TOKEN.finditer(text, 0 if rng.random() < 0.1 else text.index("\n")))
    words = [each for each in tokens if len(each[0]) > 1 or each[0].isalnum()]
    old = rng.choice(words if rng.random() < 0.8 else tokens)
    alike = [each[0] for each in tokens if _kind(each[0]) == _kind(old[0])]
    new = rng.choice([*rng.choices(alike, k=4), rng.choice(_ODD), rng.choice(tokens)[0], ""])
    return text[: old.start()] + new + text[old.end() :]


def _kind(token):
    return (
        "number"
        if token[0].isdigit()
        else ("word", "." in token)
        if token[0].isalpha()
        else token[0]
    )
