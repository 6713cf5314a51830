"""The index maps and the bodies of `linalg`'s named ops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...dialects.core.dtypes import DType
from ...dialects.core.errors import UnsupportedError
from ...dialects.core.ops import require
from ...dialects.index import Expr, variable
from ..tensor import Tensor
from .frames import Frame
from .nodes import Map, Node, Region, Type
from .scalars import widened
from .structured import convert_structured

_PRODUCTS = {
    "matmul": "mk,kn,mn",
    "batch_matmul": "bmk,bkn,bmn",
    "batch_reduce_matmul": "bmk,bkn,mn",
    "matmul_transpose_a": "km,kn,mn",
    "matmul_transpose_b": "mk,nk,mn",
    "matvec": "mk,k,m",
    "vecmat": "k,kn,n",
    "batch_matvec": "bmk,bk,bm",
    "batch_vecmat": "bk,bkn,bn",
    "dot": "k,k,",
    "mmt4d": "mkxz,nkyz,mnxy",
    "batch_mmt4d": "bmkxz,bnkyz,bmnxy",
    "contract": ",,",
    "quantized_matmul": "mk,kn,,,mn",
    "quantized_batch_matmul": "bmk,bkn,,,bmn",
}
_CONVOLUTIONS = {
    "conv_1d": "w,W,w",
    "conv_2d": "hw,HW,hw",
    "conv_3d": "dhw,DHW,dhw",
    "conv_1d_nwc_wcf": "nwc,Wcf,nwf",
    "conv_1d_ncw_fcw": "ncw,fcW,nfw",
    "conv_2d_nhwc_hwcf": "nhwc,HWcf,nhwf",
    "conv_2d_nhwc_fhwc": "nhwc,fHWc,nhwf",
    "conv_2d_nchw_fchw": "nchw,fcHW,nfhw",
    "conv_2d_ngchw_fgchw": "ngchw,fgcHW,ngfhw",
    "conv_2d_ngchw_gfchw": "ngchw,gfcHW,ngfhw",
    "conv_2d_nhwgc_gfhwc": "nhwgc,gfHWc,nhwgf",
    "conv_2d_nhwc_hwcf_q": "nhwc,HWcf,,,nhwf",
    "conv_2d_nhwc_fhwc_q": "nhwc,fHWc,,,nhwf",
    "conv_2d_nchw_fchw_q": "nchw,fcHW,,,nfhw",
    "conv_3d_ndhwc_dhwcf": "ndhwc,DHWcf,ndhwf",
    "conv_3d_ncdhw_fcdhw": "ncdhw,fcDHW,nfdhw",
    "depthwise_conv_1d_nwc_wc": "nwc,Wc,nwc",
    "depthwise_conv_1d_ncw_cw": "ncw,cW,ncw",
    "depthwise_conv_1d_nwc_wcm": "nwc,Wcm,nwcm",
    "depthwise_conv_2d_nhwc_hwc": "nhwc,HWc,nhwc",
    "depthwise_conv_2d_nchw_chw": "nchw,cHW,nchw",
    "depthwise_conv_2d_nhwc_hwcm": "nhwc,HWcm,nhwcm",
    "depthwise_conv_3d_ndhwc_dhwc": "ndhwc,DHWc,ndhwc",
    "depthwise_conv_3d_ndhwc_dhwcm": "ndhwc,DHWcm,ndhwcm",
    "depthwise_conv_3d_ncdhw_cdhw": "ncdhw,cDHW,ncdhw",
}
"""A capital is a tap, which the first operand adds to the position with the same letter."""

_POOLINGS = {
    f"pooling_{layout}_{kind}": f"{layout},{layout.strip('nc').upper()},{layout}"
    for layouts, kinds in (
        (("ncw", "nchw"), ("sum", "max")),
        (("nwc", "nhwc", "ndhwc"), ("sum", "max", "min")),
        (("nwc", "nhwc"), ("max_unsigned", "min_unsigned")),
    )
    for layout in layouts
    for kind in kinds
}
_SUBSCRIPTS = _PRODUCTS | _CONVOLUTIONS | _POOLINGS

_SAME_NAME = ("exp", "log", "ceil", "floor", "round", "sqrt", "rsqrt", "tanh", "erf", "powf")
_FUNCTIONS = {
    **{name: (f"math.{name}",) * 2 for name in _SAME_NAME},
    **{name: (f"arith.{name}f", f"arith.{name}i") for name in ("add", "sub", "mul")},
    **{name: (f"arith.{name}imumf", f"arith.{name}si") for name in ("max", "min")},
    **{f"{name}_unsigned": (f"arith.{name}imumf", f"arith.{name}ui") for name in ("max", "min")},
    "div": ("arith.divf", "arith.divsi"),
    "div_unsigned": ("arith.divf", "arith.divui"),
    "abs": ("math.absf", "math.absi"),
    "negf": ("arith.negf",) * 2,
    "select": ("arith.select",) * 2,
}
"""The scalar op for floats, and that for integers."""

_OTHERS = "generic map reduce transpose broadcast fill copy elementwise square reciprocal softmax"
LINALG_OPS = frozenset(f"linalg.{name}" for name in (*_SUBSCRIPTS, *_FUNCTIONS, *_OTHERS.split()))


def convert_linalg(frame: Frame, node: Node) -> list[Tensor]:
    name, tensors = node.name.removeprefix("linalg."), [*map(frame.tensor, node.operands)]
    is_on_tensors = node.types and all(type.shape is not None for type in node.types)
    require(is_on_tensors, "it is supported only on ranked tensors", UnsupportedError)
    if name == "softmax":
        x = frame.fitted(tensors[0], tensors[1].shape)
        return [widened(x).softmax(node.attributes["dimension"]).cast(x.element)]
    body = node.regions[0] if node.regions else _body(name, node, tensors)
    if name == "map" and len(body.arguments) < len(tensors):  # before MLIR 22
        body = Region([*body.arguments, "init"], [*body.types, node.types[0]], body.nodes)
    unused = [n for n, result in enumerate(node.results) if result not in frame.used]
    return convert_structured(frame, tensors, _maps(name, node, tensors), body, unused)


def identity_map(rank: int, loops: Sequence[int] | None = None) -> Map:
    return Map(rank, tuple(variable(f"d{d}") for d in (range(rank) if loops is None else loops)))


def _maps(name: str, node: Node, tensors: Sequence[Tensor]) -> Sequence[Map]:
    attributes, rank = node.attributes, max(x.rank for x in tensors)
    if "indexing_maps" in attributes:
        return attributes["indexing_maps"]
    if name in _SUBSCRIPTS:
        return _maps_of(_SUBSCRIPTS[name].split(","), attributes)
    whole = identity_map(rank)
    if name == "transpose":
        order: list[int] = attributes["permutation"]
        return [identity_map(rank, [order.index(d) for d in range(rank)]), whole]
    if name in ("reduce", "broadcast"):
        rest = identity_map(rank, [d for d in range(rank) if d not in attributes["dimensions"]])
        count = len(tensors) // 2
        return [rest, whole] if name == "broadcast" else [whole] * count + [rest] * count
    return [whole if x.rank else identity_map(rank, []) for x in tensors]


def _maps_of(subscripts: list[str], attributes: dict[str, Any]) -> list[Map]:
    letters = dict.fromkeys(subscripts[-1] + "".join(subscripts))
    loops = {letter: variable(f"d{number}") for number, letter in enumerate(letters)}
    taps, under_tap = [c for c in subscripts[1] if c.isupper()], dict[str, Expr]()
    for number, tap in enumerate(taps):
        given = (attributes.get(key, 1) for key in ("strides", "dilations"))
        stride, dilation = (each if isinstance(each, int) else each[number] for each in given)
        under_tap[tap.lower()] = loops[tap.lower()] * stride + loops[tap] * dilation
    tables = [loops | under_tap, *[loops] * (len(subscripts) - 1)]
    pairs = zip(subscripts, tables, strict=True)
    return [Map(len(loops), tuple(table[c] for c in own)) for own, table in pairs]


class ImplicitBody(Region):
    """The body that an op's custom form leaves out. Its names can't be those of the text."""

    def __init__(self, node: Node, tensors: Sequence[Tensor]) -> None:
        types = [_type_of(x.element) for x in tensors]
        super().__init__([f"operand {n}" for n in range(len(tensors))], types, [])
        self._position, self._result = node.position, types[-1]

    def add(self, name: str, *operands: str, **attributes: Any) -> str:
        result = f"value {len(self.nodes)}"
        self.nodes.append(
            Node(name, self._position, [*operands], [self._result], [result], attributes)
        )
        return result

    def apply(self, function: str, *operands: str) -> str:
        if self._result.element == "i1" and function in ("add", "mul"):
            return self.add("arith.ori" if function == "add" else "arith.andi", *operands)
        require(function in _FUNCTIONS, f"{function} is not supported", UnsupportedError)
        return self.add(_FUNCTIONS[function][not self._result.dtype.is_real], *operands)

    def converted(self, number: int, is_unsigned: bool) -> str:
        """An argument in the result's type. Each op here only says how to read its operand."""
        source, value = self.types[number], self.arguments[number]
        if source == self._result:
            return value
        if not is_unsigned or (source.dtype.is_real and self._result.dtype.is_real):
            return self.add("arith.extsi", value)
        return self.add("arith.fptoui" if source.dtype.is_real else "arith.extui", value)

    def ending_in(self, value: str) -> Region:
        self.add("linalg.yield", value)
        return self


def _type_of(dtype: DType) -> Type:
    return Type("i1" if dtype is DType.bool else dtype.name.replace("u", "ui"))


def _body(name: str, node: Node, tensors: Sequence[Tensor]) -> Region:
    body = ImplicitBody(node, tensors)
    *inputs, output = body.arguments
    is_unsigned = "unsigned" in name or node.attributes.get("cast") == "cast_unsigned"
    function = node.attributes["kind"].removesuffix("_signed") if name == "elementwise" else name
    if name in ("map", "reduce"):
        payload: Node = node.attributes["payload"]
        operands = inputs if name == "map" else [output, *inputs]
        value = body.add(payload.name, *operands, **payload.attributes)
    elif name in _POOLINGS:
        kind = name.split("_", 2)[2].replace("sum", "add")
        value = body.apply(kind, output, body.converted(0, is_unsigned))
    elif name in _SUBSCRIPTS:
        a, b, *zeros = (body.converted(n, is_unsigned) for n in range(len(inputs)))
        if zeros:
            a, b = body.apply("sub", a, zeros[0]), body.apply("sub", b, zeros[1])
        value = body.apply("add", output, body.apply("mul", a, b))
    elif name in ("fill", "copy", "transpose", "broadcast"):
        value = body.converted(0, is_unsigned)
    elif function == "square":
        value = body.apply("mul", *inputs, *inputs)
    elif function == "reciprocal":
        value = body.apply("div", body.add("arith.constant", value=1), *inputs)
    else:
        value = body.apply(function, *inputs)
    return body.ending_in(value)
