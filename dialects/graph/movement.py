"""The named ops that move elements, or make them from indices."""

from __future__ import annotations

from collections.abc import Iterable

from xdsl.ir import SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    opt_prop_def,
    prop_def,
)

from ..core.attributes import IndicesAttr, IntAttr, IntsAttr, NumberAttr
from ..core.dtypes import DType
from ..core.ops import require
from ..core.syntax import list_text
from ..index import ONE, ZERO, Expr, ceildiv
from .named import Named, check_axes, same_dtype


@irdl_op_definition
class ReshapeOp(Named):
    """The same elements in the same order. A `stair.require` covers symbolic sizes."""

    name = "graph.reshape"

    def infer(self) -> tuple[DType, Iterable[Expr]]:
        (x,) = self.types(1)
        difference = (x.size - self.type.size).constant
        require(not difference, f"{x.text()} can't become {list_text(self.type.shape)}")
        return x.dtype, self.type.shape


@irdl_op_definition
class TransposeOp(Named):
    """Dimension d of the result is dimension `order[d]` of the operand."""

    name = "graph.transpose"

    order = prop_def(IntsAttr)

    def infer(self) -> tuple[DType, Iterable[Expr]]:
        (x,) = self.types(1)
        valid = sorted(self.order.data) == list(range(len(x.shape)))
        require(valid, f"{self.order.text()} is no order of the axes of {x.text()}")
        return x.dtype, [x.shape[d] for d in self.order.data]


@irdl_op_definition
class BroadcastOp(Named):
    """Repeat dimensions that are 1, even if a symbolic one is 1 only at run time."""

    name = "graph.broadcast"

    def infer(self) -> tuple[DType, Iterable[Expr]]:
        (x,) = self.types(1)
        pairs = zip(reversed(x.shape), reversed(self.type.shape), strict=False)
        fits = all(old == 1 or old.names or new.names or old == new for old, new in pairs)
        fits = fits and len(x.shape) <= len(self.type.shape)
        require(fits, f"{x.text()} does not broadcast to {list_text(self.type.shape)}")
        return x.dtype, self.type.shape


@irdl_op_definition
class SliceOp(Named):
    """Element i is element starts + i * steps of the operand."""

    name = "graph.slice"

    starts = prop_def(IndicesAttr)
    steps = prop_def(IntsAttr)

    def infer(self) -> tuple[DType, Iterable[Expr]]:
        (x,) = self.types(1)
        columns = (x.shape, self.starts.data, self.steps.data, self.type.shape)
        require(len(set(map(len, columns))) == 1, "the ranks differ")
        for dim, start, step, count in zip(*columns, strict=True):
            for end in (start, start + (count - 1) * step) if count != 0 else ():
                outside = (end.constant or 0) < 0 or ((end - dim).constant or -1) >= 0 or end == dim
                require(count.names or not outside, f"it reaches outside {x.text()}")
        return x.dtype, self.type.shape


@irdl_op_definition
class PadOp(Named):
    """Surround with `fill`. `pads` holds the amounts before each dimension, then those after."""

    name = "graph.pad"

    pads = prop_def(IndicesAttr)
    fill = prop_def(NumberAttr)

    def infer(self) -> tuple[DType, Iterable[Expr]]:
        (x,) = self.types(1)
        rank, pads = len(x.shape), self.pads.data
        require(len(pads) == 2 * rank, f"{x.text()} needs {2 * rank} pads")
        return x.dtype, [dim + pads[d] + pads[rank + d] for d, dim in enumerate(x.shape)]


@irdl_op_definition
class ConcatOp(Named):
    """Join the operands along `axis`."""

    name = "graph.concat"

    axis = prop_def(IntAttr)

    def infer(self) -> tuple[DType, Iterable[Expr]]:
        types, axis = self.types(), self.axis.data
        for type in types:
            check_axes([axis], type)
        others = {type.shape[:axis] + type.shape[axis + 1 :] for type in types}
        require(len(others) == 1, f"{' and '.join(t.text() for t in types)} can't be joined")
        shape = list(types[0].shape)
        shape[axis] = sum((type.shape[axis] for type in types), ZERO)
        return same_dtype(types), shape


@irdl_op_definition
class AppendOp(Named):
    """The first operand's rows along `axis`, then the second's, then zeros to fill the result.
    A `stair.require` covers symbolic sizes of the first that have other names.

    A third operand has a start for each index of dimension 0. The second operand's rows begin
    there, and the first's end there.

    With `rows [first, end]`, only those rows are written. The result must then be an output, in
    which the caller has kept the rows before `first`. A start before `first` ends the run.
    """

    name = "graph.append"

    axis = prop_def(IntAttr)
    rows = opt_prop_def(IndicesAttr)

    @property
    def starts(self) -> SSAValue | None:
        return self.inputs[2] if len(self.inputs) > 2 else None

    def infer(self) -> tuple[DType, Iterable[Expr]]:
        (old, new, *starts), axis = self.types(2 + (self.starts is not None)), self.axis.data
        for type in (old, new, self.type):
            check_axes([axis], type)
        before, *others = (x.shape[:axis] + x.shape[axis + 1 :] for x in (old, new, self.type))
        fits = others[0] == others[1] and len(before) == len(others[0])
        fits = fits and not any((a - b).constant for a, b in zip(before, others[0], strict=True))
        require(fits, f"{new.text()} can't be appended to {old.text()}")
        for each in starts:
            fits = axis > 0 and each.dtype is DType.i32 and each.shape == new.shape[:1]
            require(fits, f"it needs a start in i32 for each of {new.shape[0]} sequences")
        require(self.rows is None or len(self.rows.data) == 2, "`rows` is a first row and an end")
        return same_dtype([old, new]), self.type.shape


@irdl_op_definition
class GatherOp(Named):
    """Take the given indices along `axis`. Negative ones count from the end; others that are out
    of range fail the run. With `fill`, all that are outside, negative ones too, give that instead.

    The first `batch` dimensions are those of both operands, and each has its own indices.
    """

    name = "graph.gather"
    axis = prop_def(IntAttr)
    batch = opt_prop_def(IntAttr)
    fill = opt_prop_def(NumberAttr)

    @property
    def batch_rank(self) -> int:
        return self.batch.data if self.batch else 0

    def infer(self) -> tuple[DType, Iterable[Expr]]:
        (x, indices), axis, batch = self.types(2), self.axis.data, self.batch_rank
        check_axes([axis], x)
        require(indices.dtype.is_signed, f"indices must be signed integers, not {indices.text()}")
        shared = 0 <= batch <= axis and x.shape[:batch] == indices.shape[:batch]
        require(shared, f"{x.text()} and {indices.text()} can't share {batch} dimensions")
        return x.dtype, [*x.shape[:axis], *indices.shape[batch:], *x.shape[axis + 1 :]]


@irdl_op_definition
class GatherElementsOp(Named):
    """One element for each index: along axis 0, result[i, j] = x[indices[i, j], j]. Along the other
    axes the indices may be shorter than `x`. Those out of range act as in `graph.gather`."""

    name = "graph.gather_elements"
    axis = prop_def(IntAttr)
    fill = opt_prop_def(NumberAttr)

    def infer(self) -> tuple[DType, Iterable[Expr]]:
        x, indices = self.types(2)
        check_axes([self.axis.data], x)
        require(indices.dtype.is_signed, f"indices must be signed integers, not {indices.text()}")
        require(len(indices.shape) == len(x.shape), "the ranks differ")
        return x.dtype, indices.shape


@irdl_op_definition
class PackOp(Named):
    """Cut `axis` into blocks, padded with 0, whose elements become a new last dimension. The other
    dimensions, and the count of blocks in place of `axis`, follow `order`."""

    name = "graph.pack"

    axis = prop_def(IntAttr)
    block = prop_def(IntAttr)
    order = prop_def(IntsAttr)

    def infer(self) -> tuple[DType, Iterable[Expr]]:
        (x,), axis, block = self.types(1), self.axis.data, self.block.data
        check_axes([axis], x)
        require(sorted(self.order.data) == list(range(len(x.shape))), "the order is invalid")
        require(block > 0, "the block must be positive")
        shape = [ceildiv(x.shape[d], block) if d == axis else x.shape[d] for d in self.order.data]
        return x.dtype, [*shape, ONE * block]


@irdl_op_definition
class SizesOp(Named):
    """Index expressions as the elements of a tensor, in row-major order."""

    name = "graph.sizes"

    kind = prop_def(IndicesAttr)

    def infer(self) -> tuple[DType, Iterable[Expr]]:
        self.types(0)
        require(self.type.size == len(self.kind.data), "it needs one expression for each element")
        require(self.type.dtype.is_integer, "sizes are integers")
        return self.type.dtype, self.type.shape


@irdl_op_definition
class IotaOp(Named):
    """0, 1, 2, ..."""

    name = "graph.iota"

    def infer(self) -> tuple[DType, Iterable[Expr]]:
        self.types(0)
        return DType.i64, [self.type.size]
