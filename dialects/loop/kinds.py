"""The enums from which the `loop` ops take their kinds."""

from enum import StrEnum, auto


class Combiner(StrEnum):
    """How a reduction combines two values. Those with a `u` read integers as unsigned."""

    ADD = auto()
    MUL = auto()
    MAX = auto()
    MIN = auto()
    UMAX = auto()
    UMIN = auto()


class LoopKind(StrEnum):
    """The iterations of a `serial` loop are independent, and those of a `reduction` are not."""

    SERIAL = auto()
    REDUCTION = auto()


class BranchHint(StrEnum):
    """What the code generator may assume of a branch."""

    LIKELY = auto()


class Comparison(StrEnum):
    """LLVM's names: `o` and `u` are ordered and unordered, or `s` and `u` signed and unsigned."""

    OEQ = auto()
    UNE = auto()
    OLT = auto()
    OLE = auto()
    EQ = auto()
    NE = auto()
    SLT = auto()
    SLE = auto()
    ULT = auto()
    ULE = auto()


class PackedFloats(StrEnum):
    """What an i32 holds: two floats of a half type, or an f32 whose 13 low bits do not count."""

    F16 = auto()
    BF16 = auto()
    TF32 = auto()


class CastKind(StrEnum):
    """How a cast reads integers, or `bits` to keep the bit pattern. With `half`, it converts
    between an f32 and the i16 that holds the bits of an f16. With `bfloat`, it rounds an f32 to the
    bits of a bf16, whose way back is only a shift."""

    SIGNED = auto()
    UNSIGNED = auto()
    BITS = auto()
    HALF = auto()
    BFLOAT = auto()
