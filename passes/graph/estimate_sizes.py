from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.types import Shaped, shaped
from ...dialects.graph import LoopOp
from ...dialects.index import Expr, names_in
from ...dialects.program import BindOp, MainOp
from ...dialects.program.estimates import add_estimates, read_estimates
from ..analysis.dataflow import graph_ops, ops_of
from ..analysis.estimates import SYMBOL_ESTIMATE
from ..base import MainPass

_HUGE = 1 << 24


@dataclass(frozen=True)
class EstimateSizes(MainPass):
    """Give an estimate to each symbol for which the user gave no typical size.

    A batch is taken to be 1. Any other symbol is taken to be so large that the smallest tensor made
    from it is still of a useful size: a model that divides its input by 320 is meant for long ones.

        stair.main(%audio: f32[?batch, ?samples]) { ... f32[?batch, ?samples floordiv 320] ... }

    gets the attribute

        stair.estimates = {batch = 1 : i64, samples = 49152 : i64}
    """

    name = "estimate-sizes"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        sizes, given = _Sizes(main), read_estimates(module)
        estimates = dict.fromkeys(sizes.free, SYMBOL_ESTIMATE) | dict.fromkeys(_batches(main), 1)
        unknown = [name for name in sizes.free if estimates[name] > 1 and name not in given]
        estimates |= given
        # The dimensions of an image share the points that one of a sentence has to itself.
        shapes = [names_in(shaped(value).shape) for value in main.input_values]
        for name in unknown:
            rank = max((len(s.intersection(unknown)) for s in shapes if name in s), default=1)
            estimates[name] = sizes.large_enough(name, SYMBOL_ESTIMATE ** (1 / rank), estimates)
        add_estimates(module, sizes.with_defined(estimates))


def _batches(main: MainOp) -> frozenset[str]:
    """The symbols that only ever count an input's images or sequences. Those that count the rows
    of a plain matrix are as often large as they are 1, and one that a loop runs over is a time."""
    shapes = [shaped(value).shape for value in main.input_values]
    leading = (dim for s in shapes for dim in s[:1] if len(s) > 2 or names_in(s[1:]))
    times = names_in(each for op in ops_of(main, LoopOp) for each in op.when.data)
    return names_in(leading) - names_in(dim for shape in shapes for dim in shape[1:]) - times


class _Sizes:
    """All symbolic dimensions of a model, as functions of its free symbols."""

    def __init__(self, main: MainOp) -> None:
        values = [*main.input_values, *(value for op in graph_ops(main) for value in op.results)]
        shapes = (value.type.shape for value in values if isinstance(value.type, Shaped))
        self.dims = {dim for shape in shapes for dim in shape if dim.names}
        self.defined: dict[str, Expr] = {}
        for op in ops_of(main, BindOp):
            self.defined.update(zip(op.symbol_names, op.to.data if op.to else (), strict=False))
        self.names = names_in([*self.dims, *self.defined.values()])
        self.free = sorted(self.names - self.defined.keys())

    def with_defined(self, estimates: Mapping[str, int]) -> dict[str, int]:
        values = dict.fromkeys(self.names, SYMBOL_ESTIMATE) | dict(estimates)
        for name, size in self.defined.items():
            values[name] = max(size.evaluate(values), 0)
        return values

    def large_enough(self, name: str, least: float, estimates: Mapping[str, int]) -> int:
        """Double the symbol until each dimension that grows with it has `least` elements."""
        dims = [dim for dim in self.dims if name in dim.names or dim.names & self.defined.keys()]

        def dims_at(size: int) -> list[int]:
            values = self.with_defined({**estimates, name: size})
            return [dim.evaluate(values) for dim in dims]

        grows = [b > 2 * a > 0 for a, b in zip(dims_at(_HUGE), dims_at(4 * _HUGE), strict=True)]
        size = SYMBOL_ESTIMATE
        while size < _HUGE and any(
            g and n < least for g, n in zip(grows, dims_at(size), strict=True)
        ):
            size *= 2
        return size
