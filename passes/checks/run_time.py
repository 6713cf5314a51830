"""Checking at run time the accesses that can't be proved in bounds."""

from __future__ import annotations

from xdsl.dialects.builtin import i32
from xdsl.ir import Operation, SSAValue

from ...dialects import loop
from ...dialects.core.attributes import TextAttr
from ...dialects.core.dtypes import DType
from ...dialects.core.limits import MAX_INDEX
from ...dialects.core.ops import around, derive_from, require
from ...dialects.core.rewriting import erase, insert_after, insert_before
from ...dialects.core.types import BufferType, TensorType, with_lanes
from ...dialects.graph import ComputeOp
from ...dialects.index import Conditions, Expr, atoms_in, names_in, variable
from ...dialects.loop.kinds import Combiner
from ...dialects.program import Call, CallOp, CheckOp, Function, Kernel, MainOp
from ..loop.derived import DerivedBody
from .sites import Site, name_of
from .strays import search_for_strays

_LARGE_STRIDE = 1 << 30
"""What a symbolic stride is taken to be at most."""


class RunTimeChecks:
    """Adds the checks to one function. `where` starts each message."""

    def __init__(self, function: Function, main: MainOp, where: str) -> None:
        self.function, self.main, self.where = function, main, where
        self.flags: dict[SSAValue, SSAValue] = {}

    def add(self, site: Site, doubts: Conditions) -> None:
        """Mask the access with the unproved conditions, and fail the run where they don't hold."""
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
            body = DerivedBody(op)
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
        assert isinstance(self.function, Kernel)
        return [op for op in calls if op.callee_name == self.function.symbol]

    def _flag(self, site: Site) -> SSAValue:
        """There is one flag for each buffer. A kernel gets it from its caller."""
        if site.memory not in self.flags:
            block, type = self.function.block, BufferType.of(DType.i32, ())
            message = f"{self.where}an access to {name_of(site.memory)} is out of bounds"
            if self.function is self.main:
                first = loop.enclosing(site.op, block)
                self.flags[site.memory] = _new_flag(first, self.main.terminator.prev_op, message)
            else:
                self.flags[site.memory] = block.insert_arg(type, len(block.args))
                calls = self._calls()
                if any(call.results for call in calls):  # no caller can clear a result
                    assert block.first_op is not None
                    _clear(self.flags[site.memory], DerivedBody(block.first_op))
                for call in calls:
                    _pass_flag(call, message)
        return self.flags[site.memory]

    def _check_compute(
        self, compute: ComputeOp, load: loop.Access, doubts: Conditions, message: str, refusal: str
    ) -> None:
        """Search for a stray load before the compute, or before each call of its kernel."""
        anchors: list[Operation] = [compute] if self.function is self.main else [*self._calls()]
        for anchor in anchors:
            given: dict[SSAValue, SSAValue] = {}
            if anchor is not compute:
                given.update(zip(self.function.block.args, anchor.operands, strict=True))
            insert_before(anchor, flag := search_for_strays(compute, load, doubts, given))
            sources = (each.source.owner for each in flag.loads())
            require(anchor is compute or not any(map(self.function.is_ancestor, sources)), refusal)
            insert_before(anchor, check := CheckOp([flag.result], message=TextAttr(message)))
            derive_from(check, anchor)


def _clamp_loaded_indices(op: loop.Access) -> Conditions:
    """Clamp each loaded index, since a huge one could wrap around into the bounds.

    A clamped index is still out of bounds, unless it is scaled or added to another. For those this
    gives the conditions that the clamp changed nothing.
    """
    body, operands, unchanged = DerivedBody(op), list(op.operands), list[Expr]()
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
        wide = body(value).cast(DType.i64)
        clamped = wide.combine(Combiner.MAX, -limit - 1).combine(Combiner.MIN, limit + 1)
        operands[op.leading() + number] = clamped.ssa
        if scale > 1 or len(op.bound) > 1:
            unchanged += (limit - variable(name), limit + variable(name))
    op.operands = operands
    return tuple(unchanged)


def _pass_flag(call: Call, message: str) -> None:
    """The flag is the kernel's last argument. So a call on tensors gets it as a result."""
    if not call.results:
        top = loop.outside_loops(call)
        call.operands = [*call.operands, _new_flag(top, top, message)]
        return
    types = [*call.result_types, TensorType.of(DType.i32, ())]
    flagged = CallOp(call.operands, types, callee=call.properties["callee"])
    for op in (flagged, CheckOp(flagged.results[-1:], message=TextAttr(message))):
        insert_before(call, op)
        derive_from(op, call)
    for old, new in zip(call.results, flagged.results, strict=False):
        old.replace_all_uses_with(new)
    erase(call)


def _clear(flag: SSAValue, body: DerivedBody) -> None:
    body.insert(loop.StoreOp.of(body.constant(0, i32).ssa, flag, ()))


def _new_flag(first: Operation, last: Operation | None, message: str) -> SSAValue:
    """A flag that is cleared before `first` and checked after `last`."""
    assert last is not None
    body = DerivedBody(first)
    body.insert(flag := loop.AllocOp.of(DType.i32, ()))
    _clear(flag.result, body)
    insert_after(last, check := CheckOp([flag.result], message=TextAttr(message)))
    derive_from(check, first)
    return flag.result
