"""The LLVM instruction for each scalar and vector op."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.ir import Operation, SSAValue

from ....dialects import loop
from ....dialects.core.dtypes import DType
from ....dialects.core.types import dtype_of, lanes_of
from ....dialects.loop.kinds import CastKind, Combiner
from ..lowering import not_lowered
from .spelling import literal, memory_type, value_type, vector_of
from .writer import Writer

_INSTRUCTIONS = {
    **{f"arith.{name}f": f"f{name}" for name in ("add", "sub", "mul", "div", "neg")},
    **{f"arith.{name}i": name for name in ("add", "sub", "mul", "and", "or", "xor", "shl")},
    "arith.divsi": "sdiv",
    "arith.divui": "udiv",
    "arith.shrsi": "ashr",
    "arith.shrui": "lshr",
}
_INTRINSICS = {
    **{f"arith.{name}{sign}i": sign + name for name in ("max", "min") for sign in "su"},
    **{f"math.{name}": name for name in ("floor", "ceil", "sqrt", "copysign", "roundeven")},
    "arith.maximumf": "maximum",
    "arith.minimumf": "minimum",
    "math.absf": "fabs",
    "math.fma": "fmuladd",  # one instruction where the processor has it, and never a library call
}
# For floats, then for integers.
_LANE_REDUCTIONS: dict[str, tuple[str, str]] = {
    Combiner.ADD: ("fadd", "add"),
    Combiner.MUL: ("fmul", "mul"),
    Combiner.MAX: ("maximum", "smax"),
    Combiner.MIN: ("minimum", "smin"),
    Combiner.UMAX: ("maximum", "umax"),
    Combiner.UMIN: ("minimum", "umin"),
}
_HALF_TYPES: dict[str, str] = {CastKind.HALF: "half", CastKind.BFLOAT: "bfloat"}
_DOT_FACTORS = {
    loop.DotPairsOp.name: (DType.i16, DType.i16),
    loop.DotQuadsOp.name: (DType.u8, DType.i8),
    loop.DotSignedQuadsOp.name: (DType.i8, DType.i8),
}
"""The narrow types that each op finds packed in its operands."""


def compute(writer: Writer, op: Operation, operands: Sequence[str]) -> str:
    """Emit an op that touches no memory, and give its value."""
    if not op.results or op.regions:
        raise not_lowered("LLVM", op)
    type = value_type(op.results[0].type)
    typed = [f"{value_type(v.type)} {name}" for v, name in zip(op.operands, operands, strict=True)]
    if op.name in _INSTRUCTIONS:
        add = writer.let if isinstance(op, arith.DivSIOp | arith.DivUIOp) else writer.pure
        return add(f"{_INSTRUCTIONS[op.name]} {type} {', '.join(operands)}")
    if isinstance(op, arith.MaximumfOp | arith.MinimumfOp):
        return _extreme(writer, _INTRINSICS[op.name], op.result, *operands)
    if op.name in _INTRINSICS:
        return writer.pure(f"call {type} @llvm.{_INTRINSICS[op.name]}({', '.join(typed)})")
    match op:
        case arith.ConstantOp(value=FloatAttr() | IntegerAttr() as value):
            return literal(value.value.data, dtype_of(op.result.type))
        case loop.BroadcastOp():
            return writer.splat(operands[0], value_type(op.value.type), lanes_of(op.result) or 1)
        case loop.ExtractOp():
            return writer.pure(f"extractelement {typed[0]}, i32 {op.lane.data}")
        case loop.ShuffleOp():
            order = ", ".join(f"i32 {lane}" for lane in op.order.data)
            picks = f"<{len(op.order.data)} x i32> <{order}>"
            return writer.pure(f"shufflevector {', '.join(typed)}, {picks}")
        case loop.SelectOp():
            return writer.pure(f"select {', '.join(typed)}")
        case loop.CompareOp():
            instruction = "fcmp" if dtype_of(op.lhs.type).is_float else "icmp"
            return writer.pure(f"{instruction} {op.kind.data} {typed[0]}, {operands[1]}")
        case loop.CastOp() if op.kind.data in _HALF_TYPES:
            half = vector_of(_HALF_TYPES[op.kind.data], lanes_of(op.result))
            widens = dtype_of(op.result.type).is_float
            first, second = ("bitcast", "fpext") if widens else ("fptrunc", "bitcast")
            between = writer.pure(f"{first} {typed[0]} to {half}")
            return writer.pure(f"{second} {half} {between} to {type}")
        case loop.CastOp() if _saturates(op):
            return _to_integer(writer, op, typed[0])
        case loop.CastOp():
            return writer.pure(_cast(op, typed[0], type))
        case loop.DotSignedQuadsOp() if writer.unit.dot_intrinsics and _is_splat(op.operands[0]):
            # The product commutes, and Arm's instruction takes only its second factor from a lane.
            swapped = [typed[1], typed[0], typed[2]]
            return _dot(writer, swapped, lanes_of(op.result), _DOT_FACTORS[op.name])
        case loop.DotPairsOp() | loop.ByteDotOp():
            return _dot(writer, typed, lanes_of(op.result), _DOT_FACTORS[op.name])
        case loop.DotBytePairsOp():
            return _dot_byte_pairs(writer, typed, lanes_of(op.result), type)
        case loop.ReduceLanesOp():
            return _reduce_lanes(writer, op, operands[0])
        case _:
            raise not_lowered("LLVM", op)


def _is_splat(value: SSAValue) -> bool:
    return isinstance(value.owner, loop.BroadcastOp)


def _reduce_lanes(writer: Writer, op: loop.ReduceLanesOp, vector: str) -> str:
    name = _LANE_REDUCTIONS[op.kind.data][not dtype_of(op.result.type).is_float]
    if name in ("maximum", "minimum"):
        return _extreme_lane(writer, name, op, vector)
    type = value_type(op.result.type)
    start = {"fadd": f"{type} -0.0, ", "fmul": f"{type} 1.0, "}.get(name, "")
    call = f"{type} @llvm.vector.reduce.{name}({start}{value_type(op.value.type)} {vector})"
    return writer.pure(f"call {'reassoc ' * bool(start)}{call}")


def _extreme(writer: Writer, name: str, like: SSAValue, a: str, b: str) -> str:
    """The maximum or minimum of floats of the type that `like` has.

    The instruction of x86 gives its second operand if one is NaN or both are zeros. LLVM mends that
    with three selects in a row. It is faster to take it both ways round: the union of the results'
    bits keeps a NaN, and is the minimum of two zeros.
    """
    type, dtype, lanes = value_type(like.type), dtype_of(like.type), lanes_of(like)
    if not (writer.unit.is_x86 and lanes):
        return writer.pure(f"call {type} @llvm.{name}({type} {a}, {type} {b})")
    word = f"i{8 * dtype.size}"
    bits, test = vector_of(word, lanes), "ogt" if name == "maximum" else "olt"

    def one_way(x: str, y: str) -> str:
        wins = writer.pure(f"fcmp {test} {type} {x}, {y}")
        chosen = writer.pure(f"select <{lanes} x i1> {wins}, {type} {x}, {type} {y}")
        return writer.pure(f"bitcast {type} {chosen} to {bits}")

    p, q = one_way(a, b), one_way(b, a)
    result = writer.pure(f"or {bits} {p}, {q}")
    if name == "maximum":
        differing = writer.pure(f"xor {bits} {p}, {q}")
        sign = writer.splat(str(-(1 << 8 * dtype.size - 1)), word, lanes)
        result = writer.pure(
            f"xor {bits} {result}, {writer.pure(f'and {bits} {differing}, {sign}')}"
        )
    return writer.pure(f"bitcast {bits} {result} to {type}")


def _extreme_lane(writer: Writer, name: str, op: loop.ReduceLanesOp, vector: str) -> str:
    """Combine rotations of the vector. LLVM's own reduction would branch on the scalars' signs."""
    type, lanes, shift = value_type(op.value.type), lanes_of(op.value) or 1, 1
    while shift < lanes:
        order = ", ".join(f"i32 {(lane + shift) % lanes}" for lane in range(lanes))
        rotated = writer.pure(
            f"shufflevector {type} {vector}, {type} poison, <{lanes} x i32> <{order}>"
        )
        vector = _extreme(writer, name, op.value, vector, rotated)
        shift *= 2
    return writer.pure(f"extractelement {type} {vector}, i64 0")


def _dot(
    writer: Writer, operands: Sequence[str], lanes: int | None, dtypes: tuple[DType, DType]
) -> str:
    """A widening dot product of the first two operands, added to the third if there is one."""
    factors, addends = operands[:2], operands[2:]
    for row in writer.unit.dot_intrinsics:
        if (row.lanes, row.left, row.right, row.sum) == (lanes, *dtypes, DType.i32):
            type = vector_of(memory_type(row.sum), lanes)
            narrow = vector_of(memory_type(row.left), row.depth * row.lanes)
            a, b = (f"{narrow} {writer.pure(f'bitcast {each} to {narrow}')}" for each in factors)
            start = addends[0] if addends else f"{type} zeroinitializer"
            return writer.pure(f"call {type} @{row.intrinsic}({start}, {a}, {b})")
    total = _portable_dot(writer, factors, lanes, dtypes, 32 // dtypes[0].bits)
    return writer.pure(f"add {addends[0]}, {total}") if addends else total


def _dot_byte_pairs(writer: Writer, operands: Sequence[str], lanes: int | None, type: str) -> str:
    count, dtypes = 2 * (lanes or 1), (DType.u8, DType.i8)
    sums, narrow, wide = f"<{count} x i16>", f"<{2 * count} x i8>", f"<{count} x i32>"
    rows = writer.unit.dot_intrinsics
    if row := next((x for x in rows if (x.lanes, x.sum) == (count, DType.i16)), None):
        a, b = (f"{narrow} {writer.pure(f'bitcast {each} to {narrow}')}" for each in operands[:2])
        pairs = writer.pure(f"call {sums} @{row.intrinsic}({a}, {b})")
    else:
        pairs = _portable_dot(writer, operands[:2], count, dtypes, parts=2)
        for function, limit in (("smin", DType.i16.highest), ("smax", DType.i16.lowest)):
            splat = writer.splat(str(limit), "i32", count)
            pairs = writer.pure(f"call {wide} @llvm.{function}({wide} {pairs}, {wide} {splat})")
        pairs = writer.pure(f"trunc {wide} {pairs} to {sums}")
    total = writer.pure(f"add {sums} {pairs}, {writer.pure(f'bitcast {operands[2]} to {sums}')}")
    if row:  # LLVM would reorder the additions of a register tile, and run out of registers
        total = writer.let(f'call {sums} asm sideeffect "", "=v,0"({sums} {total}) nounwind')
    return writer.pure(f"bitcast {sums} {total} to {type}")


def _portable_dot(
    writer: Writer,
    operands: Sequence[str],
    lanes: int | None,
    dtypes: tuple[DType, DType],
    parts: int,
) -> str:
    """Sums of so many products, in the spelling in which LLVM recognises the instructions that need
    no intrinsic."""
    widening = ["sext" if dtype.is_signed else "zext" for dtype in dtypes]
    count = lanes or 1
    narrow, wide = (f"<{parts * count} x i{bits}>" for bits in (dtypes[0].bits, 32))
    a, b = (
        writer.pure(f"{widen} {narrow} {writer.pure(f'bitcast {each} to {narrow}')} to {wide}")
        for each, widen in zip(operands, widening, strict=True)
    )
    products, type = writer.pure(f"mul {wide} {a}, {b}"), f"<{count} x i32>"
    places = (", ".join(f"i32 {parts * i + part}" for i in range(count)) for part in range(parts))
    total, *others = (
        writer.pure(f"shufflevector {wide} {products}, {wide} poison, {type} <{each}>")
        for each in places
    )
    for other in others:
        total = writer.pure(f"add {type} {total}, {other}")
    return total if lanes else writer.pure(f"bitcast {type} {total} to i32")


def _saturates(op: loop.CastOp) -> bool:
    from_float = dtype_of(op.value.type).is_float and op.kind.data != CastKind.BITS
    return from_float and not dtype_of(op.result.type).is_float


def _to_integer(writer: Writer, op: loop.CastOp, x: str) -> str:
    """Unless an instruction saturates, LLVM's saturating conversion goes lane by lane. So what fits
    an i32 is then clamped by hand."""
    source, target, lanes = dtype_of(op.value.type), dtype_of(op.result.type), lanes_of(op.result)
    type, signed = value_type(op.result.type), op.kind.data == CastKind.SIGNED
    is_native = writer.unit.saturates_conversions and source is DType.f32
    if is_native or lanes is None or target.size > (4 if signed else 2):
        return writer.pure(f"call {type} @llvm.{'fptosi' if signed else 'fptoui'}.sat({x})")
    real, low = value_type(op.value.type), target.lowest if signed else 0
    high, mask, wide = low + 256**target.size - 1, f"<{lanes} x i1>", f"<{lanes} x i32>"
    beyond = ""
    for test, limit in (("uno", 0), ("olt", low), ("oge", high)):
        splat = writer.splat(literal(limit, source), memory_type(source), lanes)
        beyond = writer.pure(f"fcmp {test} {x}, {splat}")
        x = f"{real} {writer.pure(f'select {mask} {beyond}, {real} {splat}, {x}')}"
    whole = writer.pure(f"fptosi {x} to {wide}")
    if target.size < 4:
        return writer.pure(f"trunc {wide} {whole} to {type}")
    # As an f32, the largest i32 rounds up and out of range.
    largest = writer.splat(str(high), "i32", lanes)
    return writer.pure(f"select {mask} {beyond}, {wide} {largest}, {wide} {whole}")


def _cast(op: loop.CastOp, operand: str, type: str) -> str:
    source, target = dtype_of(op.value.type), dtype_of(op.result.type)
    signed = op.kind.data == CastKind.SIGNED
    wider = source is DType.bool or target.size > source.size
    if op.kind.data == CastKind.BITS:
        instruction = "bitcast"
    elif source.is_float and target.is_float:
        instruction = "fpext" if wider else "fptrunc"
    elif target.is_float:
        instruction = "sitofp" if signed else "uitofp"
    else:
        instruction = ("sext" if signed else "zext") if wider else "trunc"
    return f"{instruction} {operand} to {type}"
