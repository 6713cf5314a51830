"""The enums from which the `graph` ops take their kinds."""

from enum import StrEnum, auto


class ElementwiseKind(StrEnum):
    """`elementwise.FUNCTIONS` defines each."""

    ADD = auto()
    SUB = auto()
    MUL = auto()
    DIV = auto()
    REM = auto()
    MOD = auto()
    POW = auto()
    SHIFT_LEFT = auto()
    SHIFT_RIGHT = auto()
    MAX = auto()
    MIN = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    EQUAL = auto()
    LESS = auto()
    LESS_EQUAL = auto()
    IS_NAN = auto()
    WHERE = auto()
    NOT = auto()
    NEG = auto()
    ABS = auto()
    FLOOR = auto()
    CEIL = auto()
    SQRT = auto()
    EXP = auto()
    LOG = auto()
    ROUND = auto()
    EXPM1 = auto()
    LOG1P = auto()
    SIN = auto()
    COS = auto()
    TAN = auto()
    ASIN = auto()
    ACOS = auto()
    ATAN = auto()
    SINH = auto()
    COSH = auto()
    TANH = auto()
    ASINH = auto()
    ACOSH = auto()
    ATANH = auto()
    ERF = auto()
    SIGMOID = auto()
    GELU = auto()
    GELU_TANH = auto()


class ReduceKind(StrEnum):
    """How a named op combines elements. Each op takes only some of these."""

    ADD = auto()
    MUL = auto()
    MAX = auto()
    MIN = auto()
    MEAN = auto()
    SET = auto()


class ProductKind(StrEnum):
    """A widening dot product: of pairs of 16-bit integers, or of four bytes. Those of the first
    operand are unsigned in `quads`."""

    PAIRS = auto()
    QUADS = auto()
    SIGNED_QUADS = auto()


class Place(StrEnum):
    """A `local` tensor lives inside the kernel of its users."""

    LOCAL = auto()


POOL_KINDS = (ReduceKind.MAX, ReduceKind.ADD)
CUMULATE_KINDS = (ReduceKind.ADD, ReduceKind.MUL, ReduceKind.MAX, ReduceKind.MIN)
REDUCE_KINDS = (*CUMULATE_KINDS, ReduceKind.MEAN)
SCATTER_KINDS = (ReduceKind.SET, *CUMULATE_KINDS)


class BoxKind(StrEnum):
    """What the four numbers of a box are: two opposite corners, or its centre and its extents."""

    CORNERS = auto()
    CENTER = auto()
