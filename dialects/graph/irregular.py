"""The named ops whose elements depend on one another, so that no `graph.compute` can give them."""

from __future__ import annotations

from collections.abc import Iterable

from xdsl.irdl import irdl_op_definition, prop_def

from ..core.attributes import IntAttr
from ..core.dtypes import DType
from ..core.kinds import one_of
from ..core.ops import require
from ..core.types import Shaped, TensorType
from ..index import Expr, expr
from .kinds import CUMULATE_KINDS, SCATTER_KINDS, BoxKind, ReduceKind
from .named import Named, check_float, check_number, same_dtype


def _check_rank(type: Shaped) -> None:
    require(len(type.shape) == 3, f"it needs three dimensions, unlike {type.text()}")


@irdl_op_definition
class ScatterOp(Named):
    """Rows [batch, rows, width], into which updates [batch, count, width] go, in order, at indices
    [batch, count]. An update `set`s its row or is combined with it. One outside is dropped.
    A scalar may stand for rows that are full of it.

    A fourth operand, [rows, any], lists for each row the candidates: the updates that may `set`
    it. A target that can't scatter looks only at those, and fails the run if that misses one.
    """

    name = "graph.scatter"
    kind = prop_def(one_of(SCATTER_KINDS))

    def infer(self) -> tuple[DType, Iterable[Expr]]:
        x, indices, updates, *candidates = self.types(4 if len(self.inputs) > 3 else 3)
        x = x if x.shape else TensorType.of(x.dtype, self.type.shape)
        for each in candidates:
            listed = each.dtype is DType.i64 and each.shape[:-1] == x.shape[1:2]
            require(
                listed and self.kind.data == ReduceKind.SET,
                f"{each.text()} can't list updates to set",
            )
        _check_rank(x)
        if self.kind.data != ReduceKind.SET:
            require(self.kind.data in CUMULATE_KINDS, "the kind is set, add, mul, max or min")
            check_number(x)
        fits = indices.shape[:1] == x.shape[:1] and updates.shape == (*indices.shape, x.shape[2])
        require(fits and len(indices.shape) == 2, f"{updates.text()} does not fit {x.text()}")
        require(indices.dtype is DType.i64, f"indices must be i64, not {indices.text()}")
        return same_dtype([x, updates]), x.shape


@irdl_op_definition
class CumulateOp(Named):
    """Combine each row of [batch, rows, width] with all those before it, in order."""

    name = "graph.cumulate"
    kind = prop_def(one_of(CUMULATE_KINDS))

    def infer(self) -> tuple[DType, Iterable[Expr]]:
        (x,) = self.types(1)
        _check_rank(x)
        check_number(x)
        require(self.kind.data in CUMULATE_KINDS, "the kind is add, mul, max or min")
        return x.dtype, x.shape


@irdl_op_definition
class SortOp(Named):
    """The indices that put the rows of [batch, rows, width] in ascending order, as in a dictionary.
    Equal rows keep their order."""

    name = "graph.sort"

    def infer(self) -> tuple[DType, Iterable[Expr]]:
        (keys,) = self.types(1)
        _check_rank(keys)
        require(keys.dtype is DType.i64, f"keys must be i64, not {keys.text()}")
        return DType.i64, keys.shape[:2]


@irdl_op_definition
class TopKOp(Named):
    """For each row of [batch, length], the indices of its `max` or `min` elements, best first. The
    result's type says how many. Equal elements keep their order, and NaN is above all others."""

    name = "graph.top_k"
    kind = prop_def(one_of((ReduceKind.MAX, ReduceKind.MIN)))

    def infer(self) -> tuple[DType, Iterable[Expr]]:
        (x,) = self.types(1)
        check_number(x)
        require(len(x.shape) == len(self.type.shape) == 2, "it takes and gives two dimensions")
        return DType.i64, (x.shape[0], self.type.shape[1])


@irdl_op_definition
class CompactOp(Named):
    """Stream compaction: the indices of the first true elements of a vector. The result's type says
    how many. If there are fewer, the rest is -1."""

    name = "graph.compact"

    def infer(self) -> tuple[DType, Iterable[Expr]]:
        (mask,) = self.types(1)
        require(mask.dtype is DType.bool, f"the mask must be bool, not {mask.text()}")
        require(len(mask.shape) == len(self.type.shape) == 1, "it takes and gives one dimension")
        return DType.i64, self.type.shape


@irdl_op_definition
class SuppressOp(Named):
    """Non-maximum suppression of boxes [batch, count, 4] with scores [batch, classes, count].

    For each class it gives the indices of the boxes that it keeps, best first, and then -1. The
    result's type says how many at most. The third operand has one threshold or two. A box is
    dropped if its intersection over union with a kept one is above the first, or if its score is
    NaN or is not above the second.
    """

    name = "graph.suppress"
    kind = prop_def(one_of(BoxKind))

    def infer(self) -> tuple[DType, Iterable[Expr]]:
        boxes, scores, thresholds = self.types(3)
        _check_rank(scores)
        _check_rank(self.type)
        check_float(scores)
        check_number(scores)
        fits = boxes.shape == (scores.shape[0], scores.shape[2], 4)
        require(fits, f"the boxes {boxes.text()} do not fit the scores {scores.text()}")
        require(thresholds.shape in ((1,), (2,)), "it takes one threshold or two")
        same_dtype([boxes, scores, thresholds])
        return DType.i64, (*scores.shape[:2], self.type.shape[2])


@irdl_op_definition
class DftOp(Named):
    """The discrete Fourier transform of each row of [batch, parts, length], as [batch, 2, length].

    A real row has one part, and a complex one two. Bin k sums x[n] exp(sign 2 pi i k n / length).
    """

    name = "graph.dft"
    sign = prop_def(IntAttr)

    def infer(self) -> tuple[DType, Iterable[Expr]]:
        (x,) = self.types(1)
        _check_rank(x)
        check_float(x)
        check_number(x)
        require(x.shape[1] in (1, 2), f"a number has one part or two, not {x.shape[1]}")
        require(self.sign.data in (-1, 1), f"the sign is -1 or 1, not {self.sign.data}")
        return x.dtype, (x.shape[0], expr(2), x.shape[2])
