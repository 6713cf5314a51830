"""Loads and stores, and the other ops that turn index expressions into values.

On a CPU a mask never becomes a branch. One that is the same in all lanes chooses the address: a
constant row for a load, a slot on the stack for a store. On a GPU, a branch costs only a predicate.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

from xdsl.ir import SSAValue

from ....dialects import loop
from ....dialects.core.dtypes import DType
from ....dialects.core.types import dtype_of, lanes_of, shaped
from ....dialects.index import (
    LANE,
    NEVER,
    Conditions,
    Expr,
    expr,
    in_lane,
    is_symbol,
    names_in,
    simplify_conditions,
)
from ....dialects.index.memo import remembered
from ....dialects.simt import LOCAL_ALIGNMENT
from ...descriptions.instructions import MAX_SHUFFLED_STRIDE
from .spelling import literal, memory_type, value_type, vector_of
from .writer import Writer

Values = Mapping[SSAValue, str]


def address(writer: Writer, base: str, dtype: DType, offset: Expr) -> str:
    """The part that varies comes first, since the accesses of a register tile share it. The
    constant part comes last, where it can be an instruction's displacement."""
    for part in _parts(offset):
        index = f"{writer.type_of(part)} {writer.index(part)}"
        base = writer.pure(f"getelementptr {memory_type(dtype)}, ptr {base}, {index}")
    return base


@remembered
def _parts(offset: Expr) -> tuple[Expr, ...]:
    varying = offset.part_with(name for name in offset.names if not is_symbol(name))
    parts = (varying, offset - varying - offset.constant_term, expr(offset.constant_term))
    return tuple(part for part in parts if part != 0)


def choose(writer: Writer, conditions: Conditions, pointer: str, otherwise: str) -> str:
    """`pointer` where the conditions hold, and `otherwise` elsewhere."""
    return writer.pure(f"select i1 {writer.predicate(conditions)}, ptr {pointer}, ptr {otherwise}")


def index_value(writer: Writer, index: Expr, lanes: int | None) -> str:
    if lanes is None:
        return writer.index(index, "i64")
    if (stride := index.stride(LANE)) is not None and stride.constant is not None:
        first = writer.splat(writer.index(in_lane(index, 0), "i64"), "i64", lanes)
        offsets = ", ".join(f"i64 {stride.constant * lane}" for lane in range(lanes))
        return writer.pure(f"add <{lanes} x i64> {first}, <{offsets}>")
    return writer.assemble(
        [writer.index(in_lane(index, lane), "i64") for lane in range(lanes)], "i64"
    )


def mask_value(writer: Writer, conditions: Conditions, lanes: int | None) -> str:
    if lanes is None:
        return writer.predicate(conditions)
    uniform = tuple(each for each in conditions if LANE not in each.names)
    mask = writer.splat(writer.predicate(uniform), "i1", lanes)
    for condition in (each for each in conditions if LANE in each.names):
        stride = condition.stride(LANE)
        if stride is None or stride.constant is None or abs(stride.constant) * lanes >= 2**30:
            tests = [writer.predicate((in_lane(condition, lane),)) for lane in range(lanes)]
            test = writer.assemble(tests, "i1")
        else:  # once clamped, the first lane's value can be compared in 32 bits
            first = writer.index(in_lane(condition, 0), "i64")
            for function, limit in (("smin", 2**30), ("smax", -(2**30))):
                first = writer.pure(f"call i64 @llvm.{function}(i64 {first}, i64 {limit})")
            firsts = writer.splat(writer.pure(f"trunc i64 {first} to i32"), "i32", lanes)
            limits = ", ".join(f"i32 {-stride.constant * lane}" for lane in range(lanes))
            test = writer.pure(f"icmp sge <{lanes} x i32> {firsts}, <{limits}>")
        mask = writer.pure(f"and <{lanes} x i1> {mask}, {test}")
    return mask


def _opaque(writer: Writer, mask: str, lanes: int) -> str:
    """The same mask, which LLVM can't take for a constant. With AVX-512, LLVM 22 folds a `trunc`
    into a masked store, and if it knows that one lane is on, stores that lane at its full width."""
    one = writer.pure('call i32 asm "", "=r,0"(i32 1) nounwind willreturn memory(none)')
    everywhere = writer.splat(writer.pure(f"trunc i32 {one} to i1"), "i1", lanes)
    return writer.pure(f"and <{lanes} x i1> {mask}, {everywhere}")


class Transfer:
    """One load or store."""

    def __init__(self, writer: Writer, op: loop.Access, values: Values) -> None:
        self.writer, self.op, self.values = writer, op, values
        self.dtype, self.offset = shaped(op.memory).dtype, op.offset
        self.element = memory_type(self.dtype)
        self.type = vector_of(self.element, op.lanes)
        self.masks_lanes = LANE in names_in(op.conditions)
        self.branches = writer.unit.is_gpu
        """Whether a mask becomes a branch."""
        scattered = op.lanes and (self.offset.stride(LANE) != 1 or any(map(lanes_of, op.bound)))
        apart = scattered or (self.branches and self.masks_lanes)
        self.lane_by_lane = range(op.lanes or 0) if apart else None
        """The lanes, if each must be moved by itself."""
        # A GPU moves a vector at once only if it is known to be aligned. Given that, LLVM also
        # joins the loads of neighbouring scalars.
        counts = (16, 8, 4, 2) if self.branches and not apart else ()
        count = next(filter(op.starts_at_multiple_of, counts), 1)
        self.align = min(self.dtype.size * count, LOCAL_ALIGNMENT)

    def _locate(self, lane: int) -> tuple[str, Conditions]:
        """The address of one lane's element, and the mask in that lane."""
        for number, value in enumerate(self.op.bound):
            name = self.values[value]
            if lanes_of(value):
                name = self.writer.pure(
                    f"extractelement {value_type(value.type)} {name}, i64 {lane}"
                )
            if dtype_of(value.type) is DType.i32:
                name = self.writer.pure(f"sext i32 {name} to i64")
            self.writer.variables[f"%{number}"] = name
        base = self.values[self.op.memory]
        pointer = address(self.writer, base, self.dtype, in_lane(self.offset, lane))
        return pointer, simplify_conditions(in_lane(each, lane) for each in self.op.conditions)

    def _row(self, lane: int, count: int, fill: float) -> tuple[str, Conditions]:
        """Where to load so many elements from one lane's on, and the conditions still to be tested.

        Those that all lanes share choose the address, so the rows of a tile can share their masks.
        """
        pointer, conditions = self._locate(lane)[0], self.op.conditions
        if shared := tuple(each for each in conditions if LANE not in each.names):
            filled = self.writer.unit.filled(self.dtype, fill, count)
            pointer = choose(self.writer, shared, pointer, filled)
        return pointer, tuple(each for each in conditions if LANE in each.names)

    def _short_stride(self) -> int | None:
        """The distance between the lanes, if a few whole vectors cover them all."""
        stride = self.offset.stride(LANE)
        if not self.lane_by_lane or self.branches or self.op.bound or stride is None:
            return None
        is_short = 0 < abs(stride.constant or 0) <= MAX_SHUFFLED_STRIDE
        # Few processors can mask a load of narrower elements.
        return (
            stride.constant
            if is_short and (self.dtype.size >= 4 or not self.op.conditions)
            else None
        )

    def _load_strided(self, lanes: int, stride: int, fill: float) -> str:
        """Load all that lies between the first lane and the last, and pick the lanes from it."""
        writer, span = self.writer, (lanes - 1) * abs(stride) + 1
        wide = vector_of(self.element, span)
        pointer, conditions = self._row(0 if stride > 0 else lanes - 1, span, fill)
        places = list(range(0, span, abs(stride)))[:: 1 if stride > 0 else -1]

        def shuffled(type: str, vector: str, order: list[int]) -> str:
            picks = f"<{len(order)} x i32> <{', '.join(f'i32 {each}' for each in order)}>"
            return writer.let(f"shufflevector {type} {vector}, {type} zeroinitializer, {picks}")

        if not conditions:
            return shuffled(
                wide, writer.let(f"load {wide}, ptr {pointer}, align {self.align}"), places
            )
        order = [places.index(i) if i in places else lanes for i in range(span)]
        mask = shuffled(f"<{lanes} x i1>", mask_value(writer, conditions, lanes), order)
        others = writer.splat(literal(fill, self.dtype), self.element, span)
        operands = f"ptr align {self.align} {pointer}, <{span} x i1> {mask}, {wide} {others}"
        return shuffled(wide, writer.let(f"call {wide} @llvm.masked.load({operands})"), places)

    def load(self, fill: float, is_steady: Callable[[], bool]) -> str:
        """`is_steady` tells whether the load lies right in a loop that leaves its buffer alone."""
        writer, lanes, filler = self.writer, self.op.lanes, literal(fill, self.dtype)

        def read(lane: int, type: str, count: int) -> str:
            pointer, mask = self._locate(lane)
            if mask == NEVER and count == 1:
                return filler if type == self.element else writer.splat(filler, self.element, 1)
            if mask and self.branches:
                others = (
                    filler if type == self.element else writer.splat(filler, self.element, count)
                )
                load = f"load {type}, ptr {pointer}, align {self.align}"
                return writer.when(mask, type, lambda: writer.let(load), others)
            if mask:
                pointer = choose(writer, mask, pointer, writer.unit.filled(self.dtype, fill, count))
            add = writer.before_loop if writer.is_invariant(pointer) and is_steady() else writer.let
            return add(f"load {type}, ptr {pointer}, align {self.align}")

        if lanes and (stride := self._short_stride()):
            value = self._load_strided(lanes, stride, fill)
        elif self.lane_by_lane:
            value = writer.assemble(
                [read(i, self.element, 1) for i in self.lane_by_lane], self.element
            )
        elif lanes and self.masks_lanes:
            pointer, conditions = self._row(0, lanes, fill)
            mask = mask_value(writer, conditions, lanes)
            others = writer.splat(filler, self.element, lanes)
            operands = (
                f"ptr align {self.align} {pointer}, <{lanes} x i1> {mask}, {self.type} {others}"
            )
            value = writer.let(f"call {self.type} @llvm.masked.load({operands})")
        else:
            value = read(0, self.type, lanes or 1)
        if self.dtype is DType.bool:
            return writer.pure(f"icmp ne {self.type} {value}, zeroinitializer")
        return value

    def store(self, value: str) -> None:
        writer, lanes = self.writer, self.op.lanes
        if self.dtype is DType.bool:
            value = writer.let(f"zext {vector_of('i1', lanes)} {value} to {self.type}")

        def write(lane: int, type: str, part: str) -> None:
            pointer, mask = self._locate(lane)
            if mask and self.branches:
                store = f"store {type} {part}, ptr {pointer}, align {self.align}"
                writer.when(mask, type, lambda: writer.do(store))
            elif mask != NEVER:
                pointer = choose(writer, mask, pointer, writer.local(type)) if mask else pointer
                writer.do(f"store {type} {part}, ptr {pointer}, align {self.align}")

        if self.lane_by_lane:
            for lane in self.lane_by_lane:
                write(
                    lane,
                    self.element,
                    writer.let(f"extractelement {self.type} {value}, i64 {lane}"),
                )
        elif lanes and self.masks_lanes:
            pointer, mask = self._locate(0)[0], mask_value(writer, self.op.conditions, lanes)
            if writer.unit.may_have_avx512 and self.element in ("i8", "i16", "i32"):
                mask = _opaque(writer, mask, lanes)
            operands = (
                f"{self.type} {value}, ptr align {self.align} {pointer}, <{lanes} x i1> {mask}"
            )
            writer.do(f"call void @llvm.masked.store({operands})")
        else:
            write(0, self.type, value)
