"""The operators of `ai.onnx.ml` that scale, fill in, choose and join numeric features."""

from __future__ import annotations

from .....dialects.core.dtypes import Array, DType
from .....dialects.core.ops import require
from .....dialects.graph.kinds import ElementwiseKind as Fn
from .....dialects.index import product
from ....operators import features
from ....sizes import check
from ....tensor import Tensor, concat
from ...node import Node, operator
from .attributes import DOMAIN, needed


def _per_feature(x: Tensor, values: Array) -> tuple[Tensor, Array]:
    """The input, and one value for all of its features or one for each, in its type."""
    if values.size == 1:
        return x, values.astype(x.dtype).reshape(())
    require(x.rank in (1, 2), f"its input must have rank 1 or 2, unlike {x}")
    return x.assume([*x.shape[:-1], values.size]), values.astype(x.dtype)


@operator(f"{DOMAIN}.Scaler")
def _scaler(node: Node) -> Tensor:
    x = node[0] if node[0].element.is_float else node[0].cast(DType.f32)
    x, offset = _per_feature(x, needed(node, "offset"))
    x, scale = _per_feature(x, needed(node, "scale"))
    return ((x - offset) * scale).cast(DType.f32)


@operator(f"{DOMAIN}.Normalizer")
def _normalizer(node: Node) -> Tensor:
    x, norm = node[0].cast(DType.f32), features.Norm(node.choice("norm", *features.Norm))
    return features.normalize(x, norm, min(x.rank - 1, 1))


@operator(f"{DOMAIN}.Imputer")
def _imputer(node: Node) -> Tensor:
    kind = "float" if node[0].element.is_float else "int64"
    x, replacement = _per_feature(node[0], needed(node, f"imputed_value_{kind}s"))
    return features.impute(x, node.attribute(f"replaced_value_{kind}"), replacement)


@operator(f"{DOMAIN}.Binarizer")
def _binarizer(node: Node) -> Tensor:
    x = node[0]
    if x.element.is_float:
        check(~x.apply(Fn.IS_NAN), "its input holds a NaN")
    real = x if x.element.is_float else x.cast(DType.f64)
    return (real > node.attribute("threshold")).cast(x.element)


@operator(f"{DOMAIN}.FeatureVectorizer")
def _feature_vectorizer(node: Node) -> Tensor:
    """Each input is cut, or padded with zeros, to its number of features."""
    parts: list[Tensor] = []
    widths = needed(node, "inputdimensions", count=len(node.inputs)).tolist()
    for x, width in zip(node.tensors, widths, strict=True):
        shape = [x.dim(0), product(x.shape[1:])] if x.rank > 1 else [1, product(x.shape)]
        rows = x.cast(DType.f32).with_shape(shape)
        parts.append(rows.pad([0, 0], [0, width - rows.dim(1)]))
    return concat(parts, 1)


@operator(f"{DOMAIN}.ArrayFeatureExtractor", moves=True)
def _array_feature_extractor(node: Node) -> Tensor:
    x, indices = node[0], node[1].with_shape([product(node[1].shape)])
    return (x.respell(0, [1], 0) if x.rank == 1 else x).gather(indices, -1)
