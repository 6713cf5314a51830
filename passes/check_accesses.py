from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, StringAttr, i32
from xdsl.ir import Block, Operation, SSAValue
from xdsl.utils.hints import isa

from ..dialects import loop
from ..dialects.core.attributes import AxesAttr, IndicesAttr, TextAttr, TextsAttr, WordAttr
from ..dialects.core.dtypes import DType
from ..dialects.core.errors import UnsupportedError
from ..dialects.core.limits import MAX_INDEX
from ..dialects.core.ops import around, derive_from, describe, indices_of, require
from ..dialects.core.rewriting import erase, insert_after, insert_before, replace
from ..dialects.core.types import BufferType, TensorType, dtype_of, shaped, with_lanes
from ..dialects.graph import ComputeOp
from ..dialects.graph.elementwise import FUNCTIONS
from ..dialects.index import ZERO, Conditions, Expr, atoms_in, follows, minimum, names_in, variable
from ..dialects.loop.cleanup import erase_unused
from ..dialects.loop.effects import origin, writes
from ..dialects.loop.kinds import CastKind, Combiner
from ..dialects.loop.scalar import Body, Value
from ..dialects.program import (
    Call,
    CheckOp,
    ConstantOp,
    Function,
    InvokeOp,
    Kernel,
    MainOp,
    kernels_of,
)
from .analysis.sites import Site, name_of, require_no_race
from .analysis.size_checks import require_assumptions
from .base import MainPass

_LARGE_STRIDE = 1 << 30
"""What a symbolic stride is taken to be at most."""


@dataclass(frozen=True)
class CheckAccesses(MainPass):
    """Prove each hand-written access in bounds, or check it at run time, or refuse it.

    An access that is checked is masked, so it touches nothing outside its buffer, and sets a flag
    that fails the run. Also refused are writes to inputs, and turns of a parallel loop that are
    seen to share an element. Outputs of explicit loops start as zeros or as the caller's arrays.
    What any op assumes of symbolic sizes is proved too, or becomes a `stair.require`.

        loop.for [i: ?n] { %v = loop.load %x[i + 1] : f32 }

    becomes, if %x may be shorter than ?n + 1,

        loop.for [i: ?n] {
          loop.store %one, %failed[] if ?m <= i + 1
          %v = loop.load %x[i + 1] if i + 1 < ?m : f32
        }
    """

    name = "check-accesses"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        kernels = kernels_of(module)
        known = tuple(condition for op in main.preconditions() for condition in op.kind.data)
        require_assumptions(main, kernels)
        if main.is_bufferized:
            _check_writes(main, kernels)
            main.updates = TextsAttr(main.outputs.data)
        for call in (op for op in main.walk() if isinstance(op, Call) and op.results):
            kernel = kernels[call.callee_name]
            kept = writes(kernel).isdisjoint(kernel.block.args[: len(call.operands)])
            require(kept, f"{describe(call)} writes a tensor that it is given")
        for function in (main, *kernels.values()):
            _Checker(function, main, known).run()


def _check_writes(main: MainOp, kernels: dict[str, Kernel]) -> None:
    """Code is generated on the promise that inputs stay, and that no two names share a target."""
    written = writes(main)
    for op in main.walk():
        if isinstance(op, Call):
            kernel, stored = kernels[op.callee_name], writes(kernels[op.callee_name])
            pairs = zip(op.operands, kernel.block.args, strict=True)
            targets = [origin(value) for value, argument in pairs if argument in stored]
        else:
            targets = list(map(origin, op.written)) if isinstance(op, InvokeOp) else []
        for target in targets:
            once = list(map(origin, op.operands)).count(target) == 1
            require(once, f"{describe(op)} takes {name_of(target)} twice, and writes it")
        written.update(targets)
    for name, value in zip(main.inputs.data, main.input_values, strict=True):
        require(value not in written, f"the input {name!r} is written; only outputs may be")
    require(not any(isinstance(v.owner, ConstantOp) for v in written), "a constant is written")


_PARTIAL = {
    "arith.divsi": ("div", True),
    "arith.divui": ("div", False),
    "arith.shli": ("shift_left", False),
    "arith.shrsi": ("shift_right", True),
    "arith.shrui": ("shift_right", False),
}
"""Ops that trap, or give no defined value, for some right operands: their function, and whether
they read their operands as signed."""


def _make_total(op: Operation) -> None:
    """Give the op the meaning of the elementwise function, as the interpreter does."""
    (function, signed), dtype = _PARTIAL[op.name], dtype_of(op.results[0].type)
    require(dtype is not DType.bool, f"{describe(op)} can't compute in i1", UnsupportedError)
    right = op.operands[1].owner
    if isinstance(right, arith.ConstantOp) and isa(right.value, IntegerAttr):
        number = right.value.value.data
        if number > 0 if function == "div" else 0 <= number < 8 * dtype.size:
            return
    body, read_as = Body(before=op), dtype if signed else DType[f"u{8 * dtype.size}"]
    replace(op, FUNCTIONS[function].body(read_as, *map(body, op.operands)).ssa)


class _Checker:
    def __init__(self, function: Function, main: MainOp, known: Conditions) -> None:
        self.function, self.main, self.known = function, main, known
        self.where = f"in @{function.symbol}, " if isinstance(function, Kernel) else ""
        self.flags: dict[SSAValue, SSAValue] = {}

    def run(self) -> None:
        if any(isinstance(op, loop.StoreOp | ComputeOp) for op in self.function.walk()):
            require_no_race(self.function, self.known, self.where)
        for op in list(self.function.walk()):
            if op.name in _PARTIAL:
                _make_total(op)
            if isinstance(op, loop.AllocOp | loop.ViewOp | ComputeOp):
                self._check_size(op)
            if isinstance(op, loop.Access | ComputeOp):
                site = Site.of(op, self.known)
                if doubts := site.unproved_bounds(self.where):
                    self._check_at_run_time(site, doubts)

    def _check_size(self, op: loop.AllocOp | loop.ViewOp | ComputeOp) -> None:
        type = op.result.type
        require(all(name[0] == "?" for name in type.size.names), f"{type.text()} depends on a loop")
        if isinstance(op, loop.ViewOp) and self.main.arena is None:
            room = shaped(op.source).size - type.size
            fits = follows(room, self.known, {})
            require(fits, f"{self.where}the view {type.text()} may be larger than its buffer")

    def _check_at_run_time(self, site: Site, doubts: Conditions) -> None:
        op, outer = site.op, around(site.op)
        refusal = f"{self.where}{site} can't be proved in bounds"
        compute = next((each for each in outer if isinstance(each, ComputeOp)), None)
        require(isinstance(op, loop.Access), refusal)
        assert isinstance(op, loop.Access)
        message = f"{self.where}{site} is out of bounds"
        doubts += _clamp_loaded_indices(op)
        if compute is not None:
            self._check_compute(compute, op, doubts, message, refusal)
        else:
            in_nest = any(isinstance(each, loop.NestOp) for each in outer)
            require(not in_nest, f"{refusal}; give it a mask, or write its nest as loops")
            body = Body(before=op)
            one = body.constant(1, with_lanes(i32, op.lanes)).ssa
            reached = op.conditions
            if isinstance(op, loop.LoadOp) and isinstance(window := op.source.owner, loop.WindowOp):
                reached, op.fill = reached + window.when.data, op.fill or window.fill
            for doubt in doubts:
                outside = (*reached, -doubt - 1)
                body.insert(loop.StoreOp.of(one, self._flag(site), (), outside, op.bound))
        op.conditions += doubts

    def _calls(self) -> list[Call]:
        calls = (op for op in self.main.walk() if isinstance(op, Call))
        return [
            op for op in calls if StringAttr(op.callee_name) == self.function.properties["sym_name"]
        ]

    def _flag(self, site: Site) -> SSAValue:
        """One for each buffer. A kernel gets it from its caller, which clears and checks it."""
        if site.memory not in self.flags:
            block, type = self.function.block, BufferType.of(DType.i32, ())
            message = f"{self.where}an access to {name_of(site.memory)} is out of bounds"
            if self.function is self.main:
                first = loop.enclosing(site.op, block)
                self.flags[site.memory] = _new_flag(first, self.main.terminator.prev_op, message)
            else:
                self.flags[site.memory] = block.insert_arg(type, len(block.args))
                for call in self._calls():
                    top = loop.outside_loops(call)
                    call.operands = [*call.operands, _new_flag(top, top, message)]
        return self.flags[site.memory]

    def _check_compute(
        self, compute: ComputeOp, load: loop.Access, doubts: Conditions, message: str, refusal: str
    ) -> None:
        """A compute can't store, so another goes over the same points and looks for a stray."""
        anchors: list[Operation] = [compute] if self.function is self.main else [*self._calls()]
        for anchor in anchors:
            given: dict[SSAValue, SSAValue] = {}
            if anchor is not compute:
                given.update(zip(self.function.block.args, anchor.operands, strict=True))
            insert_before(anchor, flag := _strays(compute, load, doubts, given))
            sources = (each.source.owner for each in flag.loads())
            require(anchor is compute or not any(map(self.function.is_ancestor, sources)), refusal)
            insert_before(anchor, check := CheckOp([flag.result], message=TextAttr(message)))
            derive_from(check, anchor)


def _clamp_loaded_indices(op: loop.Access) -> Conditions:
    """A huge value could wrap around into the bounds, so it is first brought down to one that is
    outside them and can't wrap. Gives the conditions that it was not changed, if those matter."""
    body, operands, unchanged = Body(before=op), list(op.operands), list[Expr]()
    indices = (*op.indices, *op.conditions)
    wrapped = names_in(a.args[0] for x in indices for a in atoms_in(x) if a.kind == "mod")
    for number, value in enumerate(op.bound):
        if (name := f"%{number}") in wrapped:  # a remainder needs every bit
            continue
        strides = [stride for index in indices if (stride := index.stride(name)) is not None]
        scale = max(
            (abs(s.constant or 1) if not s.names else _LARGE_STRIDE for s in strides), default=1
        )
        limit = MAX_INDEX // 4 // scale
        clamped = body(value).cast(DType.i64).combine("max", -limit - 1).combine("min", limit + 1)
        operands[op.leading() + number] = clamped.ssa
        if scale > 1 or len(op.bound) > 1:
            unchanged += (limit - variable(name), limit + variable(name))
    op.operands = operands
    return tuple(unchanged)


def _new_flag(first: Operation, last: Operation | None, message: str) -> SSAValue:
    assert last is not None
    body = Body(before=first)
    body.insert(flag := loop.AllocOp.of(DType.i32, ()))
    body.insert(loop.StoreOp.of(body.constant(0, i32).ssa, flag.result, ()))
    insert_after(last, check := CheckOp([flag.result], message=TextAttr(message)))
    derive_from(check, first)
    return flag.result


def _strays(
    compute: ComputeOp, load: loop.Access, doubts: Conditions, given: dict[SSAValue, SSAValue]
) -> ComputeOp:
    """A compute that gives 1 if the load, at any point, breaks one of the conditions."""
    root = compute.clone(given)
    inner = given[load.results[0]].owner
    assert isinstance(inner, loop.Access)
    body = Body(before=inner)
    stray = body.predicate(()) ^ 1
    for doubt in doubts:
        stray |= _holds(body, (*inner.conditions, -doubt - 1), inner)
    last: Operation = inner
    value = stray.cast(DType.i32, CastKind.UNSIGNED).ssa
    for scope in reversed(around(inner)):
        assert isinstance(scope, loop.Scope)
        ops = list(scope.block.ops)
        for op in reversed(ops[ops.index(last) :]):
            erase(op)
        scope.block.add_op(loop.YieldOp([value]))
        reduction = loop.ReduceOp(
            (),
            [i32],
            [scope.body.detach_block(0)],
            kind=WordAttr(Combiner.UMAX),
            over=AxesAttr(scope.axes),
        )
        if scope is not root:
            insert_before(scope, reduction)
        last, value = scope, reduction.result
    assert isinstance(value.owner, Operation)
    block = Block([value.owner, loop.YieldOp([value])])
    erase_unused(block)
    type = TensorType.of(DType.i32, ())
    flag = ComputeOp((), [type], [block], over=AxesAttr(()), at=IndicesAttr(()))
    for reduction in flag.reductions():
        _drop_idle_axes(reduction)
    return flag


def _drop_idle_axes(reduction: loop.ReduceOp) -> None:
    """An axis that the search does not depend on needs only one turn, if it has any."""
    used = names_in(index for op in reduction.body.walk() for index in indices_of(op))
    if reduction.kind.data == Combiner.UMAX:
        reduction.axes = tuple((a, n if a in used else minimum(n, 1)) for a, n in reduction.axes)


def _holds(body: Body, conditions: Conditions, access: loop.Access) -> Value:
    """The conditions as a value. Those on a loaded index are computed from it."""
    loaded = [each for each in conditions if any(name[0] == "%" for name in each.names)]
    result = body.predicate(tuple(each for each in conditions if each not in loaded))
    for condition in loaded:
        result &= body.index(ZERO).compare("sle", _as_value(body, condition, access))
    return result


def _as_value(body: Body, index: Expr, access: loop.Access) -> Value:
    total, rest = body.index(ZERO), index
    for number, value in enumerate(access.bound):
        stride = index.stride(f"%{number}")
        linear = stride is not None and not any(name[0] == "%" for name in stride.names)
        require(linear, f"a loaded index may only be scaled and added to, unlike in {index}")
        assert stride is not None
        total, rest = (
            total + body(value) * body.index(stride),
            rest - variable(f"%{number}") * stride,
        )
    return total + body.index(rest)
