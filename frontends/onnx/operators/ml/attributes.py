"""Reading the attributes of `ai.onnx.ml`, most of which are long lists."""

from __future__ import annotations

import numpy as np
import onnx

from .....dialects.core.dtypes import Array
from .....dialects.core.errors import Error
from .....dialects.core.ops import require
from ....tensor import Tensor
from ...files import embedded_array
from ...node import Node
from ...strings import decoded, stored_strings

DOMAIN = "ai.onnx.ml"


def listed(node: Node, *names: str) -> Array | None:
    """The first of these attributes that has elements, as a vector of numbers or of `str`."""
    given = {each.name: each for each in node.proto.attribute}
    for attribute in (given[name] for name in names if name in given):
        if attribute.HasField("t"):
            is_text = attribute.t.data_type == onnx.TensorProto.STRING
            found = (stored_strings if is_text else embedded_array)(attribute.t).ravel()
        elif attribute.strings:
            found = decoded(attribute.strings)
        elif attribute.floats:
            found = np.array(attribute.floats, np.float32)
        else:
            found = np.array(attribute.ints, np.int64)
        if found.size:
            return found
    return None


def needed(node: Node, *names: str, count: int | None = None) -> Array:
    """As `listed`, where one must be there, with `count` elements if that is given."""
    if (found := listed(node, *names)) is None:
        raise Error(f"its attribute {' or '.join(names)} is missing")
    require(count in (None, found.size), f"its {names[0]} has {found.size} elements, not {count}")
    return found


def matrix(node: Node, name: str, rows: int) -> Array:
    found = needed(node, name)
    fits = rows > 0 and found.size % rows == 0
    require(fits, f"its {name} has {found.size} elements, which don't make {rows} rows")
    return found.reshape(rows, -1)


def samples(x: Tensor) -> Tensor:
    """The input as [samples, features]. A vector is one sample."""
    require(x.rank in (1, 2), f"its input must have rank 1 or 2, unlike {x}")
    return x if x.rank == 2 else x.respell(0, [1], 0)
