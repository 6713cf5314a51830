"""Each operator against ONNX Runtime: interpreted, compiled, and folded as a constant."""

# ruff: noqa: E501

import itertools
import re

import numpy as np
import pytest
from checks import assert_same, feeds_for, onnx_model, onnxruntime_outputs

import stair
from stair.frontends.onnx.node import CONTRIB_SCHEMAS
from stair.frontends.onnx.operators import OPERATORS

XY = "float[3,1,11] x, float[2,1] z"
IMAGE = "float[2,4,9,10] x"


def case(inputs, body, opset=18, outputs="float y", **weights):
    """Outputs are declared without a shape, and `ints(...)` stands for a constant."""
    return pytest.param(inputs, body, opset, outputs, weights, id=f"{opset}-{body}"[:70])


def ints(*values):
    return np.array(values, np.int64)


UNARY = "Neg Abs Floor Ceil Exp Tanh Erf Sigmoid Relu LeakyRelu HardSigmoid HardSwish Identity"
COMPARISONS = "Equal Less LessOrEqual Greater GreaterOrEqual"
REDUCTIONS = "ReduceSum ReduceProd ReduceMax ReduceMin ReduceMean ReduceL1 ReduceL2 ReduceSumSquare"
CASES = [
    *(case("float[37] x", f"y = {name}(x)") for name in UNARY.split()),
    *(case("float[37] x", f"a = Exp(x) y = {name}(a)") for name in ("Log", "Sqrt", "Reciprocal")),
    *(case(XY, f"y = {name}(x, z)") for name in ("Add", "Sub", "Mul", "Div")),
    *(case(XY, f"y = {name}(x, z, x)") for name in ("Sum", "Max", "Min", "Mean")),
    *(
        case("int32[19] a, int32[19] b", f"y = {n}(a, b)", 18, "bool y")
        for n in COMPARISONS.split()
    ),
    *(case("bool[19] a, bool[19] b", f"y = {n}(a, b)", 18, "bool y") for n in ("And", "Or", "Xor")),
    *(case(IMAGE, f"y = {n}<keepdims=0>(x, axes)", axes=ints(1, -1)) for n in REDUCTIONS.split()),
    case(IMAGE, "y = ReduceMean<axes=[0,2]>(x)", 11),
    case(IMAGE, "y = ReduceSum(x)", 13),
    case("float[9] x", "y = ReduceSumSquare<noop_with_empty_axes=1>(x)"),
    case("int64[5,9] x", "y = ReduceMean(x, axes)", 18, "int64 y", axes=ints(1)),
    case("uint8[5,40] x", "y = ReduceMax(x, axes)", 18, "uint8 y", axes=ints(1)),
    case("float[9] x", "a = Sqrt(x) n = IsNaN(a) y = Not(n)", 18, "bool y"),
    case(XY, "c = Less(x, z) y = Where(c, x, z)"),
    case(XY, "a = Abs(x) y = Pow(a, z)"),
    case("float[9] x", "y = Pow(x, three)", three=np.int64(3)),
    case("float[3,11] x", "y = PRelu(x, slope)", slope=(11,)),
    case("float[37] x", "y = Gelu(x)", 20),
    case("float[37] x", 'y = Gelu<approximate="tanh">(x)', 20),
    case("float[37] x", "y = Clip<min=-0.5>(x)", 9),
    case("float[37] x, float high", "y = Clip(x, , high)"),
    case("float[37] x", "e = Exp(x) i = Cast<to=3>(e) y = CastLike(i, x)"),
    case("double[5,7] x", "m = MatMul(x, w) y = Exp(m)", 18, "double y", w=np.ones((7, 9)) / 7),
    case("float[2,1,7,13] a, float[3,13,19] b", "y = MatMul(a, b)"),
    case("float[13] a, float[2,13,19] b", "y = MatMul(a, b)"),
    case("float[7,45] a, float[45] b", "y = MatMul(a, b)"),
    case("int32[7,5] a, int32[5,17] b", "y = MatMul(a, b)", 18, "int32 y"),
    case(
        "float[13,7] a",
        "y = Gemm<transA=1,transB=1,alpha=0.5,beta=2.0>(a, w, c)",
        w=(19, 13),
        c=(19,),
    ),
    case(IMAGE, "y = Conv<pads=[1,0,2,1],strides=[2,1]>(x, w, b)", w=(19, 4, 3, 2), b=(19,)),
    case(IMAGE, 'y = Conv<group=2,auto_pad="SAME_LOWER",strides=[2,3]>(x, w)', w=(6, 2, 2, 2)),
    case(IMAGE, "y = Conv<group=4,dilations=[2,1],pads=[2,1,2,1]>(x, w)", w=(4, 1, 3, 3)),
    case("float[1,17,12] x, float[9,17,3] w", "y = Conv<pads=[1,1]>(x, w)"),
    case("float[1,2,4,5,6] x", "y = Conv(x, w)", w=(3, 2, 2, 3, 3)),
    case(IMAGE, "y = MaxPool<kernel_shape=[3,2],strides=[2,2],pads=[1,1,1,1],ceil_mode=1>(x)", 22),
    case(IMAGE, 'y = AveragePool<kernel_shape=[3,3],auto_pad="SAME_UPPER",strides=[2,2]>(x)'),
    case(IMAGE, "y = AveragePool<kernel_shape=[3,3],pads=[1,1,1,1],count_include_pad=1>(x)"),
    case(IMAGE, "y = GlobalAveragePool(x)"),
    case(IMAGE, "y = GlobalMaxPool(x)"),
    *(case(IMAGE, f"y = {n}<axis=1>(x)", v) for n in ("Softmax", "LogSoftmax") for v in (11, 13)),
    case(
        IMAGE,
        "y, m, d = LayerNormalization(x, s, b)",
        18,
        "float y, float m, float d",
        s=(10,),
        b=(10,),
    ),
    case(IMAGE, "y = GroupNormalization<num_groups=2>(x, s, b)", 21, s=(4,), b=(4,)),
    case(IMAGE, "y = MeanVarianceNormalization(x)"),
    case(IMAGE, "y = RMSNormalization<axis=2>(x, s)", 23, s=(9, 10)),
    case(IMAGE, "y = InstanceNormalization(x, s, b)", s=(4,), b=(4,)),
    case(IMAGE, "v = Exp(s) y = BatchNormalization(x, s, b, b, v)", s=(4,), b=(4,)),
    case(IMAGE, "y = Dropout(x)"),
    case(IMAGE, "y = Reshape(x, shape)", shape=ints(0, -1, 6)),
    case(IMAGE, "y = Flatten<axis=-1>(x)"),
    case(IMAGE, "y = Transpose<perm=[3,0,2,1]>(x)"),
    case(XY, "y = Squeeze(x)"),
    case(XY, "y = Unsqueeze<axes=[0,-1]>(x)", 11),
    case(IMAGE, "y = Concat<axis=-1>(x, w, x)", w=(2, 4, 9, 3)),
    case(IMAGE, "y, z = Split<axis=2,num_outputs=2>(x)", 18, "float y, float z"),
    case(IMAGE, "y, z = Split<axis=1,split=[1,3]>(x)", 11, "float y, float z"),
    case(IMAGE, "y = Slice<starts=[1,-4],ends=[99,-1],axes=[1,3]>(x)", 9),
    case(
        IMAGE,
        "y = Slice(x, a, b, c, d)",
        a=ints(8, -99),
        b=ints(-99, -99),
        c=ints(3, 2),
        d=ints(-3, -1),
    ),
    case(IMAGE + ", int32[2,3] i", "n = Neg(i) y = Gather<axis=2>(x, n)"),
    case(XY, "y = Expand(x, shape)", shape=ints(2, 1, 4, 1)),
    case(XY, "y = Tile(x, repeats)", repeats=ints(2, 3, 1)),
    case(
        IMAGE,
        "y = Pad(x, pads, v, axes)",
        pads=ints(1, -2, 0, 3),
        v=np.float32(7),
        axes=ints(1, -1),
    ),
    case(XY, "y = Pad<pads=[1,0,0,0,2,1]>(x)", 9),
    case(IMAGE, "s = Shape<start=1>(x) y = ConstantOfShape<value=float[1]{2}>(s)"),
    case(
        IMAGE,
        "n = Size(x) one = Constant<value_int=1>() y = Range(one, n, d)",
        18,
        "int64 y",
        d=np.int64(7),
    ),
]


def floats(*values):
    return np.array(values, np.float32)


def integers(dtype, *shape):
    limits = np.iinfo(dtype)
    return np.random.default_rng(2).integers(limits.min, limits.max, shape, dtype, endpoint=True)


CURVES = "Sin Cos Tan Atan Sinh Cosh Asinh Round Sign Softplus Softsign Elu Selu Mish Shrink"
PAIR = "int32[19] a, int32[19] b"
CUBE = "float[3,5,11] x"
SIGNAL = "float[2,3,9] x"
STEPS = "float[6,2,3] x"
BYTES = "q = QuantizeLinear(x, s, z)"
SCALES = {"s": np.float32(2**-5), "z": np.uint8(120), "t": np.float32(2**-7), "o": np.int8(3)}
SAMPLING = [
    "mode='nearest'",
    "padding_mode='border'",
    "padding_mode='reflection', align_corners=1",
    "mode='cubic'",
]
RESIZING = [
    "nearest_mode='ceil'",
    "mode='linear'",
    "mode='linear', coordinate_transformation_mode='align_corners'",
    "mode='linear', antialias=1",
    "mode='cubic', exclude_outside=1, coordinate_transformation_mode='pytorch_half_pixel'",
]
BODY = "b (int64 i, bool c, float[] v) => (bool d, float[] w, float[] r)"
CASES += [
    case("float[37] x", " ".join(f"v{n} = {n}(x)" for n in CURVES.split()), 18, ", ".join(f"float v{n}" for n in CURVES.split())),
    case("float[37] x", "t = Tanh(x) a = Asin(t) b = Acos(t) c = Atanh(t) e = Exp(x) h = Cosh(e) y = Acosh(h)", 18, "float a, float b, float y"),
    case(XY, "q = Div(x, z) i = Floor(q) r = Reciprocal(i) y = IsInf<detect_negative=0>(r)", 18, "bool y"),
    case(XY, "y = Mod<fmod=1>(x, z)"),
    case("float[2,3,5,8] x, float[2,5,4] c, float[2,5,4] s", "y = RotaryEmbedding(x, c, s) z = RotaryEmbedding<interleaved=1>(x, c, s)", 23, "float y, float z"),
    case("float[1,3,24] x", "y = RotaryEmbedding<num_heads=2, rotary_embedding_dim=4>(x, c, s, p)", 23, c=(7, 2), s=(7, 2), p=ints([6, 0, 3])),
    case(PAIR, "n = BitwiseNot(a) o = BitwiseOr(n, b) e = BitwiseXor(o, a) f = BitwiseAnd(e, n) y = Mod(f, k) z = Pow(a, b)", 18, "int32 y, int32 z", k=np.int32(3)),
    case("uint8[19] a, uint8[19] b", "y = BitShift<direction='LEFT'>(a, b)", 18, "uint8 y"),
    case("float16[3,9] x, float16[9,4] w", "p = Transpose(x) q = Transpose(p) y = Concat<axis=0>(q, x)", 18, "float16 y"),
    case(CUBE, "y = ArgMax<axis=1>(x) r = Round(x) z = ArgMin<axis=-1, select_last_index=1, keepdims=0>(r)", 18, "int64 y, int64 z"),
    case(CUBE, "e = Exp(x) y = ReduceLogSum<axes=[1]>(e) z = ReduceLogSumExp<axes=[0,2]>(x)", 13, "float y, float z"),
    case(CUBE, "y = CumSum<exclusive=1, reverse=1>(x, a) z = CumSum(x, b)", 14, "float y, float z", a=np.int64(1), b=np.int64(-1)),
    case(CUBE, "y = Hardmax<axis=1>(x) z = LpNormalization<p=1>(x)", 11, "float y, float z"),
    case(CUBE, "r = Round(x) y, i = TopK<axis=-1>(r, k) z, j = TopK<axis=1, largest=0>(x, one)", 18, "float y, int64 i, float z, int64 j", k=ints(7), one=ints(1)),
    case("int64[40] x", "y, i, j, n = Unique<sorted=0>(x)", 18, "int64 y, int64 i, int64 j, int64 n"),
    case("int64[2,40] x", "y, i, j, n = Unique<axis=1>(x)", 18, "int64 y, int64 i, int64 j, int64 n"),
    case("bool[3,7,2] m", "y = NonZero(m)", 18, "int64 y"),
    case(CUBE + ", bool[5] m", "y = Compress<axis=1>(x, m)"),
    case(CUBE + ", int64[2,7,11] i", "y = GatherElements<axis=1>(x, i)"),
    case(CUBE + ", int64[3,4,1] i", "y = GatherND<batch_dims=1>(x, i)"),
    case(CUBE + ", int64[2,7,11] i, float[2,7,11] u", "y = ScatterElements<axis=1, reduction='add'>(x, i, u)"),
    case("float[5,6,11] x, int64[9,2] i, float[9,11] u", "y = ScatterND<reduction='max'>(x, i, u)"),
    case("float[5,3] x, int64[1,3] i, float[1,3] u", "y = Scatter(x, i, u)", 10),
    case(CUBE + ", int64[3] n", "y = ReverseSequence<batch_axis=0, time_axis=1>(x, n)"),
    case(CUBE + ", int64 k", "y = Trilu<upper=0>(x, k)"),
    case("float[3,5] x", "y = EyeLike<k=1>(x)"),
    case("int64[3,4] i", "y = OneHot<axis=1>(i, d, v)", d=np.int64(4), v=floats(2, 7)),
    case("float[2,8,4,6] x", "d = DepthToSpace<blocksize=2, mode='CRD'>(x) y = SpaceToDepth<blocksize=4>(d)"),
    *(case(CUBE, f"y = Pad<mode='{mode}'>(x, p)", 19, p=ints(0, 2, 4, 1, 0, 3)) for mode in ("reflect", "edge", "wrap")),
    case(CUBE + ", int64[6] p, float v", "q = Sub(p, one) y = Pad(x, q, v)", one=ints(1)),
    case(CUBE + ", int64[2] a, int64[2] b", "n = Neg(b) y = Slice(x, n, a, axes, steps)", axes=ints(1, 2), steps=ints(2, -1)),
    case("int64 a, int64[2] n, float[2,3] x", "r = Range(a, end, step) y = Tile(x, n) z = ConstantOfShape(n)", 18, "int64 r, float y, float z", end=np.int64(-9), step=np.int64(-2)),
    case("float[2,3,4] a, float[4,5] b, float[2,5] c", "y = Einsum<equation='...ij,jk,...k->i...'>(a, b, c)"),
    case("float[3,4,4] x", "y = Einsum<equation='bii'>(x) z = Det(x)", 18, "float y, float z"),
    case(IMAGE, "y = LRN<size=3, alpha=0.5>(x) z = GlobalLpPool<p=3>(x)", 18, "float y, float z"),
    case(IMAGE, "y = LpPool<kernel_shape=[3,2], strides=[2,1], pads=[1,0,1,1]>(x)"),
    case(IMAGE, "y, i = MaxPool<kernel_shape=[3,2], strides=[2,2], pads=[1,0,1,1], storage_order=1>(x)", 18, "float y, int64 i"),
    case(IMAGE, "p, i = MaxPool<kernel_shape=[3,2], strides=[3,2]>(x) y = MaxUnpool<kernel_shape=[3,2], strides=[3,2]>(p, i)"),
    case(IMAGE, "y = ConvTranspose<group=2, strides=[3,2], pads=[1,0,2,1], output_padding=[1,0]>(x, w, b)", w=(4, 5, 4, 3), b=(10,)),
    case(SIGNAL, "y = ConvTranspose<strides=[2], dilations=[3], auto_pad='SAME_LOWER'>(x, w)", w=(3, 9, 4)),
    case("float[2,18,12] x", "y = Col2Im<strides=[2,1], pads=[1,0,0,0]>(x, image, block)", image=ints(5, 6), block=ints(2, 3)),
    *(case(IMAGE, f"y = Resize<{how}>(x, , s)", s=floats(1, 1, 0.6, 2.5)) for how in RESIZING),
    case(IMAGE, "y = Resize<mode='linear', axes=[3,2], keep_aspect_ratio_policy='not_larger'>(x, , , n)", n=ints(7, 20)),
    case(IMAGE, "y = Upsample<scales=[1.0,1.0,2.0,3.0]>(x)", 7),
    *(case(IMAGE + ", float[2,5,7,2] g", f"y = GridSample<{how}>(x, g)", 20) for how in SAMPLING),
    *(
        case(IMAGE, f"y = RoiAlign<output_height=2, output_width=3, {how}>(x, r, b)", r=floats(1, 2, 7.5, 8, -2, 0, 12, 3).reshape(2, 4), b=ints(1, 0))
        for how in ("spatial_scale=0.8", "sampling_ratio=2")
    ),
    case(IMAGE + ", float[2,24,8,8] o, float[2,12,8,8] m", "y = DeformConv<group=2, offset_group=2>(x, w, o, b, m)", 19, w=(6, 2, 2, 3), b=(6,)),
    case("float[2,60,4] b, float[2,3,60] s", "y = NonMaxSuppression(b, s, n, t, l)", 18, "int64 y", n=ints(9), t=floats(0.1), l=floats(0.2)),
    case("float[2,12,2] x", "y = DFT<inverse=1>(x)", 17),
    case("float[2,1024,1] x", "y = DFT<onesided=1>(x)", 17),
    case("float[2,50,1] x", "y = STFT(x, step, w)", 17, step=np.int64(5), w=(16,)),
    case(STEPS, "y, h = RNN<hidden_size=5, direction='reverse', activations=['Relu']>(x, w, r)", 14, "float y, float h", w=(1, 5, 3), r=(1, 5, 5)),
    *(
        case(STEPS, f"y, h = GRU<hidden_size=5, linear_before_reset={late}>(x, w, r, b)", 14, "float y, float h", w=(1, 15, 3), r=(1, 15, 5), b=(1, 30))
        for late in (0, 1)
    ),
    case(
        STEPS + ", float[2,2,5] h0, float[2,2,5] c0",
        "y, h, c = LSTM<hidden_size=5, direction='bidirectional', clip=2.0>(x, w, r, b, n, h0, c0, p)",
        14, "float y, float h, float c", w=(2, 20, 3), r=(2, 20, 5), b=(2, 40), p=(2, 15), n=np.array([4, 6], "i4"),
    ),
    case(
        "float[7] x, bool k",
        "y = If(k) <then_branch = t () => (float[] a) { a = Concat<axis=0>(x, x) }, else_branch = e () => (float[] b) { b = Neg(x) }>",
    ),
    case(
        "float[3] x, int64 n",
        f"m = Add(n, two) y, z = Loop(m, yes, x) <body = {BODY} {{ w = Concat<axis=0>(v, x) r = ReduceSum(w) d = Less(i, two) }}>",
        18, "float y, float z", yes=np.array(True), two=np.int64(2),
    ),
    case(
        "float[4] s, float[4,6] x",
        "y, z = Scan(s, x) <num_scan_inputs=1, scan_input_axes=[1], scan_output_directions=[1], body = b (float[4] v, float[4] e) => (float[4] w, float[4] r) { w = Add(v, e) r = Mul(w, s) }>",
        18, "float y, float z",
    ),
    case("float[3,7] x", "y, s, z = DynamicQuantizeLinear(x)", 18, "uint8 y, float s, uint8 z"),
    case("float[3,7] x", "q = QuantizeLinear<axis=0>(x, s, z) y = DequantizeLinear<axis=0>(q, s, z)", s=floats(0.25, 0.5, 2**-7), z=integers("i1", 3)),
    case("float[2,9,37] x", f"{BYTES} y = MatMulInteger(q, w, z, c)", 18, "int32 y", w=integers("u1", 37, 21), c=integers("u1", 21), **SCALES),
    case(IMAGE, f"{BYTES} y = ConvInteger<pads=[1,1,1,1], group=2>(q, w, z, z)", 18, "int32 y", w=integers("u1", 18, 2, 3, 3), **SCALES),
    case("float[9,12] x", f"{BYTES} y = QLinearMatMul(q, s, z, w, t, z, s, z)", 18, "uint8 y", w=integers("u1", 12, 5), **SCALES),
    case(IMAGE, f"{BYTES} y = QLinearConv<strides=[2,1]>(q, s, z, w, t, z, s, z, b)", 18, "uint8 y", w=integers("u1", 9, 4, 2, 2), b=np.arange(9, dtype="i4") * 99, **SCALES),
    case(IMAGE, f"{BYTES} a = DequantizeLinear(q, s, z) b = DequantizeLinear<axis=0>(w, c) y = Conv<pads=[1,0,1,0]>(a, b)", w=integers("i1", 3, 4, 3, 3), c=floats(1, 2, 3), **SCALES),
    case("float[9,12] x", f"{BYTES} a = DequantizeLinear(q, s, z) b = DequantizeLinear<axis=0>(w, c) y = Gemm<transB=1>(a, b)", w=integers("i1", 3, 12), c=floats(1, 2, 3), **SCALES),
    case(
        IMAGE,
        f"""{BYTES} a = com.microsoft.QLinearSigmoid(q, s, z, t, z) b = com.microsoft.QLinearAdd(q, s, z, a, t, z, t, z)
        c = com.microsoft.QLinearLeakyRelu<alpha=0.3>(q, s, z, s, z) d = com.microsoft.QLinearMul(b, t, z, c, s, z, t, z)
        y = com.microsoft.QLinearConcat<axis=1>(s, z, q, s, z, c, s, z) e = com.microsoft.QLinearGlobalAveragePool<channels_last=1>(y, s, z, m, z)
        f = com.microsoft.QLinearAveragePool<kernel_shape=[3,3]>(q, s, z, m, z)""",
        18, "uint8 d, uint8 y, uint8 e, uint8 f", m=np.float32(0.01234), **SCALES,
    ),
    case("float[9,12] x", f"{BYTES} y = com.microsoft.QGemm<transB=1, alpha=2.0>(q, s, z, w, t, z, b) p = com.microsoft.QLinearSoftmax<axis=-1, opset=13>(q, s, z, m, none)", 18, "float y, uint8 p", w=integers("u1", 5, 12), b=np.arange(5, dtype="i4"), m=np.float32(2**-8), none=np.uint8(0), **SCALES),
]  # fmt: skip


def build(inputs, body, opset, outputs, weights):
    model = onnx_model(
        f"({inputs}) => ({outputs}) {{ {body} }}".replace("'", '"'), opset, **weights
    )
    model.opset_import.add(domain="com.microsoft", version=1)
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    return model


# A driver takes a second to build a program, so the cases take the devices in turn.
DEVICES = itertools.cycle(["opencl", "opencl-gpu", "wasm", "opencl-gpu"])


@pytest.mark.parametrize(
    ("target", "inputs", "body", "opset", "outputs", "weights"),
    [
        pytest.param(target, *case.values, id=f"{target}-{case.id}")
        for case in CASES
        for target in ("cpu", next(DEVICES))
    ],
    indirect=["target"],
)
@pytest.mark.sweep(12, only="opencl")
def test_operator(target, inputs, body, opset, outputs, weights):
    model = build(inputs, body, opset, outputs, weights)
    module = stair.read(model)
    feeds = feeds_for(module)
    expected = onnxruntime_outputs(model, feeds)
    assert_same(stair.compile(module, target).run(feeds), expected)
    if target == "cpu":
        assert_same(stair.interpret(module, feeds), expected)
        assert_same(stair.compile(model, values=feeds).run({}), expected)


@pytest.mark.parametrize(("inputs", "body", "opset", "outputs", "weights"), CASES)
@pytest.mark.sweep(8)
def test_operator_with_symbolic_sizes(inputs, body, opset, outputs, weights):
    model = build(inputs, body, opset, outputs, weights)
    feeds = feeds_for(stair.read(model))
    for dim in (dim for value in model.graph.input for dim in value.type.tensor_type.shape.dim):
        dim.dim_param = f"n{dim.dim_value}"
    assert_same(stair.compile(model).run(feeds), onnxruntime_outputs(model, feeds))


TESTED_ELSEWHERE = {
    # ONNX Runtime lacks these, or some version of them, and ONNX's own suite has them.
    *("Expm1", "Log1p", "CumProd", "BitCast", "TensorScatter", "MelWeightMatrix"),
    # In test_sequences.py.
    *("Optional", "OptionalGetElement", "OptionalHasElement"),
    *(name for name in OPERATORS if "Sequence" in name and name != "ReverseSequence"),
    *(name for name in OPERATORS if name.startswith("ai.onnx.preview.training.")),
    # In test_onnx_ml.py.
    *(name for name in OPERATORS if name.startswith("ai.onnx.ml.")),
    # In test_rare_operators.py.
    *("DequantizePacked", "TfIdfVectorizer"),
    # In test_random_operators.py.
    *(
        "RandomUniform",
        "RandomUniformLike",
        "RandomNormal",
        "RandomNormalLike",
        "Bernoulli",
        "Multinomial",
    ),
}


def test_every_operator_has_a_case():
    used = set(re.findall(r"= ([\w.]+)[(<]", " ".join(each.values[1] for each in CASES)))
    assert OPERATORS.keys() - used - TESTED_ELSEWHERE - CONTRIB_SCHEMAS.keys() == set()
