"""A module with all that it takes to run and to judge it."""

import json
import random
from dataclasses import dataclass, field, replace

import numpy as np
from checks import lowered, parse
from onnx.reference import ReferenceEvaluator
from simulators import oclgrind_log, on_fake_driver

import stair
from stair.dialects.core.constants import DataAttr, Inline
from stair.dialects.core.syntax import number_text
from stair.dialects.program import ConstantOp, main_of
from stair.pipelines.order import OPTIMIZATIONS

from .draft import small_integers
from .graphs import random_graph
from .guards import Guards, SeparateBuffers

OCLGRIND = "opencl-gpu:oclgrind"


@dataclass
class Case:
    module: object
    target: str = "cpu"
    without: tuple = ("winograd",)
    after: str = ""
    """The last pass that the module has been through."""
    seed: int = 0
    sizes: list = field(default_factory=lambda: [{}])
    """The symbols' values in each run."""
    options: dict = field(default_factory=dict)
    """For `set-target`."""

    def passes(self):
        set_target, *rest = stair.pipeline(self.target)
        passes = [replace(set_target, **self.options), *rest]
        names = [each.name for each in passes]
        passes = passes[names.index(self.after) + 1 :] if self.after else passes
        passes = stair.Pipeline(each for each in passes if each.name not in self.without)
        return passes + [SeparateBuffers()] * (self.target == "cpu" and self.seed % 3 == 0)

    def feeds(self):
        numbers, inputs = np.random.default_rng(self.seed), main_of(self.module).signature().inputs
        return [
            {x.name: small_integers(numbers, x.shape_at(sizes), x.dtype) for x in inputs}
            for sizes in self.sizes
        ]

    def outputs(self, runs):
        if self.target == OCLGRIND:
            (log := oclgrind_log()).read()
            outputs = self._outputs(runs)
            assert not (reports := log.read()), f"Oclgrind reports: {reports[:2000]}"
            return outputs
        return self._outputs(runs)

    def _compiled(self):
        """A GPU that is named by its architecture is the fake driver's."""
        if self.target.startswith(("cuda:", "rocm:")):
            return on_fake_driver(self.module, self.passes())
        return stair.compile(self.module, threads=2, pipeline=self.passes())

    def _outputs(self, runs):
        guards = Guards(at_end=self.seed % 4 != 0)
        with guards.installed():
            model = self._compiled()
            return [model.run({k: guards.copy(x) for k, x in feeds.items()}) for feeds in runs]

    def check(self, tolerance=1e-4):
        """Against the interpreter, to a share of each output's largest finite value."""
        runs = self.feeds()
        for got, feeds in zip(self.outputs(runs), runs, strict=True):
            for name, want in stair.interpret(self.module, feeds).items():
                largest = np.abs(want[np.isfinite(want)].astype(float)).max(initial=1)
                assert_close(got[name], want, tolerance * largest * (want.dtype.kind == "f"), name)

    def text(self):
        """IR that needs no other file, under a comment that holds the rest."""
        module = self.module.clone()
        for op in (op for op in module.walk() if isinstance(op, ConstantOp)):
            op.kind = DataAttr(Inline(tuple(map(number_text, op.array().flat))))
        options = {name: value for name, value in vars(self).items() if name != "module"}
        return f"// {json.dumps(options)}\n{module!s}\n"

    @staticmethod
    def parse(text):
        return Case(parse(text), **json.loads(text.partition("\n")[0].removeprefix("//")))

    def lowered_to(self, name):
        passes = self.passes()
        end = [each.name for each in passes].index(name) + 1
        return replace(self, module=lowered(self.module, passes[:end]), after=name)


def assert_close(got, want, error, what):
    assert (got.dtype, got.shape) == (want.dtype, want.shape), (
        f"{what} is {got.dtype}{got.shape}, not {want.dtype}{want.shape}"
    )
    close = np.isclose(got, want, 0, error, equal_nan=True) if error else got == want
    assert close.all(), (
        f"{what} is {got[~close].flat[0]}, not {want[~close].flat[0]}, "
        f"at {np.argwhere(~close)[0]} and {(~close).sum() - 1} more of {got.shape}"
    )


class GraphCase:
    """A generated model, compared between ONNX Runtime, the interpreter and a target."""

    def __init__(self, seed, target="cpu", drops=False, **options):
        self.model, inputs, self.outputs = random_graph(seed, target != "webgpu", **options)
        count, rng = len(self.outputs[0].arrays), random.Random(seed)
        self.runs = [{x.name: x.arrays[run] for x in inputs} for run in range(count)]
        dropped = rng.sample(OPTIMIZATIONS, rng.choice([1, 1, 2, 4])) if drops else []
        module = stair.read(self.model)
        sizes = [main_of(module).signature().bind(feeds)[1] for feeds in self.runs]
        self.case = Case(module, target, ("winograd", *dropped), seed=seed, sizes=sizes)

    def check(self):
        """Says so if ONNX's reference had to decide between Stair and ONNX Runtime."""
        wanted = [stair.interpret(self.case.module, feeds) for feeds in self.runs]
        for got, want in zip(self.case.outputs(self.runs), wanted, strict=True):
            self._compare(got, want, "compiled")
        for run, (want, feeds) in enumerate(zip(wanted, self.runs, strict=True)):
            try:
                self._compare(want, {x.name: x.arrays[run] for x in self.outputs}, "interpreted")
            except AssertionError:
                results = map(np.asarray, ReferenceEvaluator(self.model).run(None, feeds))
                self._compare(want, dict(zip(want, results, strict=True)), "interpreted")
                return "ONNX Runtime differs from ONNX's reference"
        return None

    def _compare(self, got, want, how):
        for x in self.outputs:
            assert_close(got[x.name], want[x.name], 2 * x.error, f"{how}, {x.name}")
