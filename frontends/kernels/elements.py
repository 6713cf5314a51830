"""Elements, the arrays that they come from, and what both kinds of builder do with them."""

from __future__ import annotations

import inspect
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from typing import Any, NoReturn, cast

import numpy as np
from numpy.typing import DTypeLike
from xdsl.ir import Block, SSAValue

from ...dialects.core.attributes import Axes, NumberAttr
from ...dialects.core.dtypes import DType
from ...dialects.core.errors import InputError
from ...dialects.core.interface.calls import public_methods
from ...dialects.core.ops import require
from ...dialects.core.types import as_scalar, lanes_of, scalar_type, shaped
from ...dialects.graph.elementwise import FUNCTIONS, convert, reducer
from ...dialects.graph.kinds import CUMULATE_KINDS, ElementwiseKind, ReduceKind
from ...dialects.index import Conditions, Expr, variable, within
from ...dialects.loop import LoadOp
from ...dialects.loop.scalar import Body, Value
from ..arithmetic import Arithmetic
from .indices import Condition, Index, IndexLike, common_lanes

_KEYWORDS = {"lane", "min", "max", "mod", "floordiv", "and", "true", "false", "likely"}


@public_methods()
class Builder(ABC):
    """What `KernelBuilder` and `LoopBuilder` share: scalar ops, added to the current block."""

    def __init__(self) -> None:
        self.bodies: list[Body] = []
        self._names: set[str] = set()

    def element(self, value: Operand, dtype: DTypeLike = np.float32) -> Element:
        """A number, an index or a condition as an element; or an element in another type."""
        wanted = DType.of(dtype)
        if isinstance(value, Index):
            value = Element(self, self.body.index(value.expr, value.lanes).ssa, DType.i64)
        elif isinstance(value, Condition):
            value = Element(
                self, self.body.predicate(value.conditions, value.lanes).ssa, DType.bool
            )
        if isinstance(value, Element):
            return Element(self, convert(self.use(value), value.kind, wanted).ssa, wanted)
        number = as_scalar(wanted.exactly(value), wanted)
        return Element(self, self.body.constant(number, scalar_type(wanted)).ssa, wanted)

    def apply(self, function: str, *operands: Operand) -> Element:
        """A function of `graph.elementwise`, such as "exp" or "max"."""
        require(function in FUNCTIONS, f"there is no function {function!r}")
        definition, first = FUNCTIONS[function], int(function == ElementwiseKind.WHERE)
        require(len(operands) == definition.arity, f"{function} takes {definition.arity} operands")
        kinds = (each.kind for each in operands[first:] if isinstance(each, Element))
        kind = next(kinds, DType.f32)
        require(kind in definition.dtypes, f"{function} is not supported for {kind.name}")
        elements = [
            self.typed(x, kind if n >= first else DType.bool) for n, x in enumerate(operands)
        ]
        lanes = common_lanes(*(each.lanes for each in elements))
        result = definition.body(kind, *(self.use(each).broadcast(lanes) for each in elements))
        return Element(self, result.ssa, DType.bool if definition.is_predicate else kind)

    def where(self, condition: Element | Condition, if_true: Operand, if_false: Operand) -> Element:
        """Choose between two elements. Both are computed, so use `Array.get` at an edge."""
        return self.apply(ElementwiseKind.WHERE, condition, if_true, if_false)

    def sum(self, extents: Extents, term: Callable[..., Operand]) -> Element:
        """The sum of `term` over the extents. Its parameters name the axes."""
        return self.reduce(ReduceKind.ADD, extents, term)

    def reduce(self, kind: str, extents: Extents, term: Callable[..., Operand]) -> Element:
        """As `sum`, with "add", "mul", "max" or "min"."""
        require(kind in CUMULATE_KINDS, f"the kind must be add, mul, max or min, not {kind!r}")
        return self.reduce_over(kind, self.axes_for(term, extents), term)

    # What follows is for the two builders, `Element` and `Array`, and is not public.

    def reduce_over(self, kind: str, axes: Axes, term: Callable[..., Operand]) -> Element:
        with self.inside(Block()):
            element = self.at_axes(term, axes)
            value = self.use(element)
        is_extreme = kind in (ReduceKind.MAX, ReduceKind.MIN)
        require(element.kind is not DType.bool or is_extreme, f"bools have no {kind}")
        total = self.reduction(reducer(kind, element.kind), axes, value)
        return Element(self, total.ssa, element.kind)

    @abstractmethod
    def reduction(self, kind: str, axes: Axes, term: Value) -> Value: ...

    @property
    def body(self) -> Body:
        require(self.bodies, "elements exist only inside the function that `compute` is given")
        return self.bodies[-1]

    @contextmanager
    def inside(self, block: Block) -> Generator[None]:
        self.bodies.append(Body(block))
        try:
            yield
        finally:
            self.bodies.pop()

    def use(self, element: Element) -> Value:
        """The element as an operand for ops in the current block."""
        owner = element.ssa.owner
        home = owner if isinstance(owner, Block) else owner.parent
        visible = any(body.block is home for body in self.bodies)
        require(visible, "an element is used outside the loop or the function that made it")
        return self.body(element.ssa)

    def typed(self, value: Operand, kind: DType) -> Element:
        """Numbers and indices take the type; an element must have it."""
        if not isinstance(value, Element):
            return self.element(value, kind.numpy)
        require(value.kind is kind, f"expected {kind.numpy}, not {value.dtype}; use `cast`")
        return value

    def new_name(self, wish: str) -> str:
        """A name for a loop, with a number if another has it already."""
        valid = re.fullmatch(r"[A-Za-z_]\w*", wish, re.ASCII) and wish not in _KEYWORDS
        require(valid, f"{wish!r} can't name a loop: use ASCII letters and digits, and no keyword")
        spellings = (f"{wish}_{n}" if n > 1 else wish for n in range(1, len(self._names) + 2))
        self._names.add(name := next(each for each in spellings if each not in self._names))
        return name

    def extent(self, size: IndexLike) -> Expr:
        index = Index.of(size)
        require(index.lanes is None, "an extent can't be a ramp")
        require((index.expr.constant or 0) >= 0, f"an extent can't be {index}")
        return index.expr

    def axes_for(self, function: Callable[..., Operand], extents: Extents) -> Axes:
        """One axis for each extent, named after the function's parameters."""
        sizes = list(extents) if isinstance(extents, Sequence) else [extents]
        parameters = list(inspect.signature(function).parameters.values())
        names = [
            p.name for p in parameters if p.kind is not p.VAR_POSITIONAL and p.default is p.empty
        ]
        for rest in (p.name for p in parameters if p.kind is p.VAR_POSITIONAL):
            names += [f"{rest}{number}" for number in range(len(sizes) - len(names))]
        require(len(names) == len(sizes), f"a function of {names} can't run over {len(sizes)} axes")
        return tuple((self.new_name(a), self.extent(n)) for a, n in zip(names, sizes, strict=True))

    def at_axes(self, function: Callable[..., Operand], axes: Axes) -> Element:
        """Call the user's function with the axes as its indices."""
        result = function(*(Index(variable(name)) for name, _ in axes))
        if isinstance(result, Element):
            return result
        kinds: dict[type, Any] = {Index: np.int64, int: np.int64, Condition: bool, bool: bool}
        return self.element(result, kinds.get(type(result), getattr(result, "dtype", np.float32)))


@public_methods()
@dataclass(frozen=True, eq=False)
class Element(Arithmetic["Operand"]):
    """A scalar or a vector of a kernel, with NumPy's operators. A scalar broadcasts by itself."""

    builder: Builder
    ssa: SSAValue
    kind: DType

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.kind.numpy

    @property
    def lanes(self) -> int | None:
        return lanes_of(self.ssa)

    def __repr__(self) -> str:
        return f"Element({self.dtype}{f' x {self.lanes}' if self.lanes else ''})"

    def apply(self, function: str, *others: Operand) -> Element:
        return self.builder.apply(function, self, *others)

    def cast(self, dtype: DTypeLike) -> Element:
        return self.builder.element(self, dtype)

    def _elementwise(self, function: str, *operands: Operand) -> Element:
        return self.builder.apply(function, *operands)

    @property
    def _element_type(self) -> DType:
        return self.kind


Operand = Element | Index | Condition | float
Extents = IndexLike | Sequence[IndexLike]
Subscript = IndexLike | Element


@dataclass(frozen=True)
class Address:
    """Subscripts as a load or a store takes them. `%0` in an index is the first of `bound`."""

    indices: tuple[Expr, ...]
    bound: tuple[SSAValue, ...]
    lanes: int | None


@public_methods()
class Array:
    """A tensor or a buffer of a kernel. A subscript is an index, or an integer element."""

    def __init__(self, builder: Builder, name: str, value: SSAValue) -> None:
        self.builder, self.name, self.value = builder, name, value
        if re.fullmatch(r"[A-Za-z]+(_[A-Za-z]+)*", name, re.ASCII):
            value.name_hint = name

    @property
    def shape(self) -> tuple[Index, ...]:
        return tuple(map(Index, shaped(self.value).shape))

    @property
    def kind(self) -> DType:
        return shaped(self.value).dtype

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.kind.numpy

    def __repr__(self) -> str:
        return f"{self.name}: {self.dtype}{list(self.shape)}"

    def __getitem__(self, key: Subscript | tuple[Subscript, ...]) -> Element:
        return self._load(self.address(key), (), 0)

    def __setitem__(self, key: Subscript | tuple[Subscript, ...], value: Operand) -> None:
        raise InputError(f"{self} can't be written: only a LoopBuilder's `output` or `buffer` can")

    def _as_a_whole(self, *_: object) -> NoReturn:
        raise InputError(f"{self} is an array: a kernel computes with its elements, as in a[i] + 1")

    def __eq__(self, other: object) -> bool:
        """Python's own `False` would be taken for a condition on the elements."""
        is_operand = isinstance(other, Real | Element | Index | np.ndarray)
        return self._as_a_whole() if is_operand else self is other

    __hash__ = object.__hash__
    __iter__ = __neg__ = __lt__ = __le__ = __gt__ = __ge__ = __matmul__ = __pow__ = _as_a_whole
    __add__ = __sub__ = __mul__ = __truediv__ = _as_a_whole
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = _as_a_whole

    def get(self, *subscripts: Subscript, default: float = 0) -> Element:
        """The element, or `default` outside the array, as for a convolution's padding."""
        at = self.address(subscripts)
        pairs = zip(at.indices, shaped(self.value).shape, strict=True)
        inside = tuple(condition for index, dim in pairs for condition in within(index, dim))
        return self._load(at, inside, self.kind.exactly(default))

    def address(self, key: Subscript | tuple[Subscript, ...]) -> Address:
        subscripts = cast(tuple[Subscript, ...], key if isinstance(key, tuple) else (key,))
        count = len(subscripts)
        require(
            count == len(self.shape), f"{self} can't take {count} subscript{'s' * (count != 1)}"
        )
        indices: list[Index] = []
        bound: list[SSAValue] = []
        for each in subscripts:
            if isinstance(each, Element):
                require(each.kind.is_integer, f"a subscript must be an integer, not {each.dtype}")
                if (value := self.builder.use(each.cast(np.int64)).ssa) not in bound:
                    bound.append(value)
                each = Index(variable(f"%{bound.index(value)}"), each.lanes)
            indices.append(Index.of(each))
        lanes = common_lanes(*(index.lanes for index in indices))
        return Address(tuple(index.expr for index in indices), tuple(bound), lanes)

    def _load(self, at: Address, mask: Conditions, fill: float) -> Element:
        load = LoadOp.of(self.value, at.indices, mask, NumberAttr.of(fill), at.bound, at.lanes)
        self.builder.body.insert(load)
        return Element(self.builder, load.result, self.kind)
