"""The operators of `ai.onnx.ml` that look up categories and labels, which may be strings."""

from __future__ import annotations

import numpy as np

from .....dialects.core.dtypes import Array, DType
from .....dialects.core.ops import require
from ....edge import Maps, Strings, string_numbers
from ....operators import features
from ....tensor import Tensor
from ...node import Node, operator
from .attributes import DOMAIN, listed, needed, samples

_KINDS = ("tensor", "strings", "int64s", "floats")


def _numbers(node: Node, values: Array) -> Array:
    return string_numbers(node.builder, values) if values.dtype.hasobject else values


def _keys(node: Node, keys: Array) -> Array:
    """The keys as numbers, once they are known to be of the input's kind."""
    wanted = "strings" if keys.dtype.hasobject else "numbers"
    fits = isinstance(node[0], Strings) == keys.dtype.hasobject
    require(fits, f"its keys are {wanted}, so its input must be too")
    return _numbers(node, keys)


def _mapped(node: Node, keys: Array, values: Array) -> Tensor:
    require(keys.size == values.size, f"it has {keys.size} keys for {values.size} values")
    default = listed(node, "default_tensor")
    if default is None:
        kind = {"O": "string", "f": "float"}.get(values.dtype.kind, "int64")
        default = np.array([node.attribute(f"default_{kind}")], values.dtype)
    require(default.dtype == values.dtype, "its default must have the type of its values")
    table = _numbers(node, np.concatenate([values, default[:1]]))
    result = features.look_up(node[0], _keys(node, keys), table[:-1], table[-1])
    return Strings(result) if values.dtype.hasobject else result


def _mapped_either_way(node: Node, strings: Array, integers: Array) -> Tensor:
    from_strings = isinstance(node[0], Strings)
    return _mapped(node, *((strings, integers) if from_strings else (integers, strings)))


@operator(f"{DOMAIN}.LabelEncoder")
def _label_encoder_of_classes(node: Node) -> Tensor:
    classes = needed(node, "classes_strings")
    return _mapped_either_way(node, classes, np.arange(classes.size))


@operator(f"{DOMAIN}.LabelEncoder", since=2)
def _label_encoder(node: Node) -> Tensor:
    keys, values = (needed(node, *(f"{x}_{kind}" for kind in _KINDS)) for x in ("keys", "values"))
    return _mapped(node, keys, values)


@operator(f"{DOMAIN}.CategoryMapper")
def _category_mapper(node: Node) -> Tensor:
    return _mapped_either_way(node, needed(node, "cats_strings"), needed(node, "cats_int64s"))


@operator(f"{DOMAIN}.OneHotEncoder")
def _one_hot_encoder(node: Node) -> Tensor:
    categories = _keys(node, needed(node, "cats_strings", "cats_int64s"))
    x = node[0].cast(DType.i64)
    return features.one_hot_encode(x, categories, allow_unknown=node.flag("zeros"))


@operator(f"{DOMAIN}.ZipMap")
def _zip_map(node: Node) -> Tensor:
    keys = needed(node, "classlabels_strings", "classlabels_int64s")
    return Maps(samples(node[0]), keys.tolist())
