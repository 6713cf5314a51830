"""PyTorch's types, tensors and symbolic sizes as Stair's."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ...dialects.core.dtypes import Array, DType
from ...dialects.core.errors import UnsupportedError
from ...dialects.index import Expr, ceildiv, expr, maximum, minimum, product
from ...targets.runtime.extras import import_extra

torch: Any = import_extra("torch", "torch")


def element_type(dtype: Any) -> DType:
    try:
        return DType(str(dtype).removeprefix("torch."))
    except ValueError:
        raise UnsupportedError(f"the element type {dtype} is not supported") from None


def as_array(tensor: Any) -> Array:
    """It shares the tensor's memory. NumPy has some of PyTorch's types only by `ml_dtypes`."""
    dtype, tensor = element_type(tensor.dtype), tensor.detach().cpu()
    if dtype is DType.bf16 or dtype.is_narrow:
        return tensor.view(getattr(torch, f"int{8 * dtype.size}")).numpy().view(dtype.numpy)
    return tensor.resolve_neg().numpy()


def from_array(array: Array) -> Any:
    if array.dtype.kind in "biuf":
        return torch.from_numpy(array)
    bits = torch.from_numpy(array.view(np.dtype(f"i{array.itemsize}")))
    return bits.view(getattr(torch, array.dtype.name))


_FUNCTIONS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "Add": operator.add,
    "Mul": operator.mul,
    **dict.fromkeys(("FloorDiv", "CleanDiv"), Expr.__floordiv__),
    **dict.fromkeys(("Mod", "PythonMod"), operator.mod),
    "CeilDiv": ceildiv,
    "Max": maximum,
    "Min": minimum,
}
"""By the names of SymPy's classes, and of those that PyTorch adds."""


class Sizes(dict[Any, Expr]):
    """The expression for each of SymPy's symbols that has one."""

    def of(self, size: Any) -> Expr:
        """`size` is a number, a `SymInt`, or an expression of SymPy's."""
        size = size.node.expr if isinstance(size, torch.SymInt) else size
        if isinstance(size, int) or size.is_Integer:
            return expr(int(size))
        if size in self:
            return self[size]
        kind = size.__class__.__name__
        if kind in ("Pow", "PowByNatural") and size.args[1].is_Integer and size.args[1] >= 0:
            return product([self.of(size.args[0])] * int(size.args[1]))
        if kind not in _FUNCTIONS:
            raise UnsupportedError(f"the size {size} is not supported")
        return functools.reduce(_FUNCTIONS[kind], map(self.of, size.args))

    def bind(self, size: Any, value: Expr) -> None:
        """Learn the one unknown symbol of a size such as `s` or `2 * s + 1`, if it has one."""
        formula = size.node.expr if isinstance(size, torch.SymInt) else None
        unknown: list[Any] = [] if formula is None else list(formula.free_symbols - self.keys())
        if formula is not None and len(unknown) == 1:
            offset, slope = formula.subs(unknown[0], 0), formula.coeff(unknown[0])
            if offset.is_Integer and slope.is_Integer and formula == slope * unknown[0] + offset:
                self[unknown[0]] = (value - int(offset)) // int(slope)
