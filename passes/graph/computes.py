"""Building `graph.compute` ops from Python functions of their indices."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence

from xdsl.ir import Operation, SSAValue

from ...dialects import graph
from ...dialects.core.attributes import Axes, AxesAttr, IndicesAttr, TextAttr
from ...dialects.core.dtypes import DType
from ...dialects.core.ops import derive_from
from ...dialects.core.rewriting import emit_before, insert_before, replace, substitute
from ...dialects.core.types import TensorType, as_scalar, scalar_type, shaped
from ...dialects.graph.constants import known_scalar
from ...dialects.index import ZERO, Conditions, Expr, Shape, variable, within
from ...dialects.loop import LoadOp, YieldOp
from ...dialects.loop.cleanup import simplify_indices
from ...dialects.loop.contraction import assign_reduction_role
from ...dialects.loop.kinds import Combiner
from ...dialects.loop.roles import RoleAttr
from ...dialects.loop.scalar import Body, Value
from ...dialects.program import CheckOp
from ..analysis.names import fresh
from ..loop.nests import index_names

Point = tuple[Expr, ...]
Element = Callable[[Body, Point], Value]


def axis_names(count: int, letters: str = "ijklmn") -> list[str]:
    return [letters[d] if d < len(letters) else f"{letters[0]}_{d}" for d in range(count)]


def space(names: Sequence[str], extents: Sequence[Expr]) -> tuple[Axes, Point]:
    """Axes, and the point that runs over them. An extent of 1 needs no axis."""
    pairs = list(zip(names, extents, strict=True))
    point = tuple(ZERO if extent == 1 else variable(name) for name, extent in pairs)
    return tuple(pair for pair in pairs if pair[1] != 1), point


def emit_compute(
    anchor: Operation,
    type: TensorType,
    axes: Axes,
    at: Point,
    value: Value,
    *,
    role: RoleAttr | None = None,
    window: Collection[str] = (),
) -> SSAValue:
    """A reduction gets its role here, for which `window` names the sliding axes and the taps."""
    value.body.insert(YieldOp([value.ssa]))
    op = graph.ComputeOp((), [type], [value.body.block], over=AxesAttr(axes), at=IndicesAttr(at))
    simplify_indices(op)
    if role is None:
        assign_reduction_role(op, window)
    else:
        op.role = role
    return emit_before(anchor, op)


def compute(anchor: Operation, dtype: DType, shape: Shape, element: Element) -> SSAValue:
    """A tensor whose axes are its dimensions, inserted before `anchor`."""
    axes, point = space(axis_names(len(shape)), shape)
    return emit_compute(anchor, TensorType.of(dtype, shape), axes, point, element(Body(), point))


def reduce(body: Body, kind: str, names: Sequence[str], extents: Shape, term: Element) -> Value:
    axes, point = space(names, extents)
    return body.reduce(kind, axes, term(Body(), point))


def read(body: Body, tensor: SSAValue, point: Sequence[Expr]) -> Value:
    """An element of a tensor that is broadcast, as in NumPy, over the point's space."""
    type = shaped(tensor)
    if (number := known_scalar(tensor)) is not None:
        return body.constant(as_scalar(number, type.dtype), scalar_type(type.dtype))
    own = point[len(point) - len(type.shape) :]
    return body.load(tensor, [ZERO if n == 1 else i for i, n in zip(own, type.shape, strict=True)])


def inside(tensor: SSAValue, indices: Sequence[Expr]) -> Conditions:
    pairs = zip(indices, shaped(tensor).shape, strict=True)
    return tuple(condition for index, dim in pairs for condition in within(index, dim))


def compute_result(op: graph.Named, element: Element) -> SSAValue:
    """A tensor of the op's own type, inserted before it."""
    return compute(op, op.type.dtype, op.type.shape, element)


def check_in_the_run(op: graph.Named, shape: Shape, fails: Element, message: str) -> None:
    """End the run if `fails`, an i32, is not 0 somewhere."""
    names = axis_names(len(shape))
    failed = compute(
        op, DType.i32, (), lambda body, _: reduce(body, Combiner.UMAX, names, shape, fails)
    )
    derive_from(check := CheckOp([failed], message=TextAttr(message)), op)
    insert_before(op, check)


def rename_axes(op: graph.ComputeOp, names: Mapping[str, str]) -> None:
    """`names` has a new name for each axis of the op and of its reductions."""
    substitute(op, {old: variable(new) for old, new in names.items()})
    role = op.role and op.role.renamed(names)
    for scope in (op, *op.reductions()):
        scope.axes = tuple((names[name], extent) for name, extent in scope.axes)
    op.role = role


def rename_apart(ops: Sequence[graph.ComputeOp]) -> None:
    """Give each op but the last names of its own, since directives find an op by its axes."""
    taken = index_names(ops[-1])
    for op in ops[:-1]:
        rename_axes(op, {name: fresh(name, taken) for name in sorted(index_names(op))})


def replace_load(old: Operation, new: LoadOp) -> None:
    insert_before(old, new)
    simplify_indices(new)
    replace(old, new.result)
