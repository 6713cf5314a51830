"""Searching for data races between iterations that are meant to be independent."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

from xdsl.dialects.arith import ConstantOp

from ...dialects import loop
from ...dialects.core.diagnostics import blamed
from ...dialects.core.errors import Error
from ...dialects.core.ops import around, extents_around
from ...dialects.graph import ComputeOp
from ...dialects.index import Conditions, is_satisfied, is_symbol, linearize, names_in, variable
from ...dialects.loop.effects import origin
from ...dialects.program import Function, Kernel
from ...dialects.program.schedule import Bind, Parallel
from ..analysis.strides import linearized_axes
from .sites import Site, name_of, per_point

SAMPLED_POINTS = 1 << 14
"""The most points that one search tries."""
SAMPLED_SIZE = 70
"""The largest value of a symbol in the search for a race."""
_OUTER_ITERATIONS: list[Callable[[int], int]] = [
    lambda n: 0,
    lambda n: min(1, n - 1),
    lambda n: n - 1,
]
"""Which iterations of the loops around it the search tries, given their extents."""


def _independent(function: Function) -> Iterator[loop.Scope]:
    schedule = function.take() if isinstance(function, Kernel) else None
    shared = {e.loop for e in schedule.data if isinstance(e, Parallel | Bind)} if schedule else ()
    for op in function.walk():
        if isinstance(op, loop.ParallelOp | loop.NestOp | ComputeOp) or (
            isinstance(op, loop.ForOp) and op.variable in shared
        ):
            yield op


def require_no_race(function: Function, known: Conditions, where: str) -> None:
    """Look, at a few sizes, for two iterations that should be independent and share an element
    that one of them writes. A race that is found is real, but finding none proves nothing."""
    for scope in _independent(function):
        if isinstance(scope, ComputeOp):
            if not scope.is_plain and linearized_axes(scope.offset, scope.axes) is None:
                _search(scope, [Site.of(scope, known)], where)
            continue
        accesses = [op for op in scope.walk() if isinstance(op, loop.Access) and _is_regular(op)]
        stores = [op for op in accesses if isinstance(op, loop.StoreOp)]
        for buffer in dict.fromkeys(origin(op.target) for op in stores):
            own = [op for op in accesses if origin(op.memory) is buffer]
            if not scope.is_ancestor(buffer.owner) and not _all_store_one_number(own):
                sites = [Site.of(op, known) for op in own]
                _search(scope, sites, where)


def _is_regular(op: loop.Access) -> bool:
    """Whether data decides neither where it reaches nor whether it runs."""
    return not op.bound and not any(isinstance(each, loop.LetOp) for each in around(op))


def _all_store_one_number(accesses: list[loop.Access]) -> bool:
    """Whether they all store the same constant, as to a flag, so that no order matters."""
    makers = [op.value.owner if isinstance(op, loop.StoreOp) else op for op in accesses]
    scalars = [op.value.owner if isinstance(op, loop.BroadcastOp) else op for op in makers]
    numbers = {str(op.value) if isinstance(op, ConstantOp) else None for op in scalars}
    return len(numbers) == 1 and None not in numbers


def _search(scope: loop.Scope, sites: list[Site], where: str) -> None:
    expressions = (
        each
        for site in sites
        for part in (site.indices, site.shape, site.facts, site.extents.values(), *site.exceptions)
        for each in part
    )
    used, outer = names_in(expressions), extents_around(scope)
    mentioned = used | names_in(sites[0].known)
    symbols = sorted(filter(is_symbol, mentioned))
    samples = [
        dict.fromkeys(symbols, SAMPLED_SIZE),
        {name: SAMPLED_SIZE - 6 * number for number, name in enumerate(symbols, 1)},
        {name: 3 + 2 * number for number, name in enumerate(symbols)},
    ]
    for sizes in samples if any(map(is_symbol, used)) else samples[:1]:
        if min(sizes.values(), default=0) < 0 or not is_satisfied(sites[0].known, sizes):
            continue
        for choose in _OUTER_ITERATIONS if used & outer.keys() else _OUTER_ITERATIONS[:1]:
            fixed = dict(sizes)
            for name, extent in outer.items():
                fixed[name] = max(choose(int(extent.evaluate(fixed))), 0)
            _search_at(scope, sites, fixed, where)


def _search_at(scope: loop.Scope, sites: list[Site], fixed: Mapping[str, int], where: str) -> None:
    iterations: dict[int, set[tuple[int, ...]]] = {}
    written: set[int] = set()
    for site in sites:
        offset = linearize(site.indices, site.shape)
        wanted = [offset, *(variable(name) for name, _ in scope.axes)]
        points = site.points(wanted, fixed, SAMPLED_POINTS // len(sites), sample=True)
        if points is None:
            continue
        elements = per_point(offset.evaluate(points), points).tolist()
        for element, *iteration in zip(
            elements, *(points[n].tolist() for n, _ in scope.axes), strict=True
        ):
            iterations.setdefault(element, set()).add(tuple(iteration))
        written.update(() if isinstance(site.op, loop.LoadOp) else elements)
    if shared := sorted(element for element in written if len(iterations[element]) > 1):
        a, b = sorted(iterations[shared[0]])[:2]
        name = next(name for (name, _), i, j in zip(scope.axes, a, b, strict=True) if i != j)
        message = (
            f"{where}the iterations of the loop {name} can't run at the same time: two of them "
            f"use element {shared[0]} of {name_of(sites[0].memory)}, and one writes it"
        )
        raise blamed(Error(message), scope)
