"""The cases of the benchmark of all operators: each at sizes that real models give it.

A case is one node. Its operands are written as `kind dims`, as in `f 1,64,~56,~56`:

    f  normal floats      p  floats from 0.1 to 0.9      b  booleans      u8, i8  bytes
    i50  integers below 50

A capital kind is a weight, and so is a list or a number. `~` marks a dimension that the case's
symbolic form leaves open. None leaves an operand out.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

Operand = str | int | float | list[int] | list[float] | None


@dataclass(frozen=True)
class Case:
    call: str
    """The operator with its attributes, in ONNX's text syntax."""
    operands: tuple[Operand, ...]
    outputs: int = 1
    opset: int = 21

    @property
    def operator(self) -> str:
        return self.call.partition("<")[0]

    def __str__(self) -> str:
        return f"{self.call}({'; '.join(str(each) for each in self.operands)})"


def case(call: str, *operands: Operand, outputs: int = 1, opset: int = 21) -> Case:
    return Case(call, operands, outputs, opset)


IMAGE, TOKENS, SOUND = "~1,64,~56,~56", "~4,~128,768", "~1,32,~16000"
PHOTO, TALL = "~1,3,~480,~640", "~100000,4"

UNARY = """Abs Asinh Atan Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity
    IsInf IsNaN LeakyRelu Mish Neg Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign
    Tan Tanh ThresholdedRelu Dropout Flatten Cast<to=10> Cast<to=6>"""
OF_FRACTIONS = "Acos Asin Atanh Log Reciprocal Sqrt Bernoulli RandomNormalLike RandomUniformLike"
BINARY = """Add Sub Mul Div Max Min Mean Sum Pow PRelu Mod<fmod=1> Equal Greater GreaterOrEqual
    Less LessOrEqual"""
REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"


def elementwise() -> Iterator[Case]:
    for dims in (IMAGE, TOKENS):
        yield from (case(name, f"f {dims}") for name in UNARY.split())
        yield from (case(name, f"p {dims}") for name in OF_FRACTIONS.split())
        yield case("Swish", f"f {dims}", opset=24)
        yield case("Clip", f"f {dims}", 0.0, 6.0)
        yield case("Pow", f"f {dims}", 2.0)
        yield case("Where", f"b {dims}", f"f {dims}", f"f {dims}")
        yield case("Not", f"b {dims}")
        yield case("BitwiseNot", f"i100 {dims}")
        yield case('BitShift<direction="LEFT">', f"u8 {dims}", f"u8 {dims}")
        yield from (case(name, f"b {dims}", f"b {dims}") for name in ("And", "Or", "Xor"))
        for name in ("BitwiseAnd", "BitwiseOr", "BitwiseXor", "Add"):
            yield case(name, f"i100 {dims}", f"i100 {dims}")
        yield from (case(name, f"i1000 {dims}", 7) for name in ("Div", "Mod"))
        yield case("QuantizeLinear", f"f {dims}", 0.05)
        yield case("DequantizeLinear", f"u8 {dims}", 0.05)
        yield case("DynamicQuantizeLinear", f"f {dims}", outputs=3)
    for name in BINARY.split():
        yield case(name, f"p {TOKENS}", f"p {TOKENS}")
        yield case(name, f"p {IMAGE}", "P 64,1,1")
    yield case("Mul", f"f {TALL}", "F 4")


def reductions() -> Iterator[Case]:
    for name in REDUCTIONS.split():
        for dims, axes in ((TOKENS, [2]), (TOKENS, [1]), (IMAGE, [2, 3]), (TALL, [1])):
            yield case(f"Reduce{name}", f"p {dims}", axes)
    for dims, axis in (("~1,12,~256,~256", 3), ("~1,50257", 1), ("~1,21,~128,~128", 1), (TALL, 1)):
        for name in ("Softmax", "LogSoftmax", "Hardmax", "ArgMax", "ArgMin", "LpNormalization"):
            yield case(f"{name}<axis={axis}>", f"f {dims}")
        yield case("CumSum", f"f {dims}", axis)
        yield case(f"TopK<axis={axis}>", f"f {dims}", [3], outputs=2)
    for dims in (TOKENS, "~3136,768"):
        yield case("LayerNormalization", f"f {dims}", "F 768", "F 768")
        yield case("RMSNormalization", f"f {dims}", "F 768", opset=23)
    for dims in (IMAGE, "~8,64,~7,~7"):
        yield case("BatchNormalization", f"f {dims}", *["P 64"] * 4)
        yield case("InstanceNormalization", f"f {dims}", "F 64", "F 64")
        yield case("GroupNormalization<num_groups=8>", f"f {dims}", "F 64", "F 64")
        for name in ("MeanVarianceNormalization", "LRN<size=5>", "GlobalLpPool"):
            yield case(name, f"f {dims}")
        yield from (case(name, f"f {dims}") for name in ("GlobalAveragePool", "GlobalMaxPool"))
    for rows, classes in ((128, 1000), (8, 50257)):
        for name in ("SoftmaxCrossEntropyLoss", "NegativeLogLikelihoodLoss"):
            yield case(name, f"f ~{rows},{classes}", f"i{classes} ~{rows}")


def products() -> Iterator[Case]:
    for rows in (1, 3, 16, 200):
        yield case("MatMul", f"f ~{rows},768", "F 768,768")
        yield case("Gemm<transB=1>", f"f ~{rows},1280", "F 1000,1280", "F 1000")
        yield case("MatMulInteger", f"u8 ~{rows},768", "I8 768,768")
    yield case("MatMul", "f ~1,12,~128,64", "f ~1,12,64,~128")
    yield case("MatMul", "f ~1,12,~1,~500", "f ~1,12,~500,64")
    yield case("MatMul", "f ~2000,512", "F 512")
    yield case("MatMul", "f ~5000,4,4", "f ~5000,4,4")
    yield case('Einsum<equation="bhqd,bhkd->bhqk">', "f ~1,12,~128,64", "f ~1,12,~128,64")
    yield case('Einsum<equation="bqc,bchw->bqhw">', "f ~1,100,256", "f ~1,256,~40,~40")
    for dims in ("~1,12,~128,64", "~1,4,~1024,32"):
        yield case("Attention", *[f"f {dims}"] * 3, opset=23)
    yield case("RotaryEmbedding", "f ~1,12,~512,64", *["f ~1,~512,32"] * 2, opset=23)
    for count, side in ((1000, 4), (10, 32)):
        yield case("Det", f"f ~{count},{side},{side}")


def windows() -> Iterator[Case]:
    same = "pads=[1,1,1,1]"
    for options, data, weights in (
        (same, IMAGE, "64,64,3,3"),
        ("strides=[1,1]", IMAGE, "128,64,1,1"),
        (f"{same},strides=[2,2]", PHOTO, "16,3,3,3"),
        (f"{same},group=64", IMAGE, "64,1,3,3"),
        ("pads=[3,3,3,3],group=64", IMAGE, "64,1,7,7"),
        (f"{same},group=16", IMAGE, "64,4,3,3"),
        (f"{same},group=4", IMAGE, "64,16,3,3"),
        ("pads=[4,4,4,4],dilations=[4,4]", IMAGE, "64,64,3,3"),
        (same, "~1,32,~128,~128", "1,32,3,3"),
        (same, "~1,32,~128,~128", "3,32,3,3"),
        ("pads=[2,2,2,2]", "~1,1,~256,~256", "1,1,5,5"),
        ("pads=[2,2,2,2]", "~1,1,~256,~256", "32,1,5,5"),
        ("strides=[16,16]", "~1,3,~224,~224", "192,3,16,16"),
        ("strides=[5]", "~1,1,~48000", "512,1,10"),
        ("strides=[128]", "~1,1,~48000", "258,1,256"),
        ("strides=[2]", "~1,256,~1000", "256,256,3"),
        ("pads=[9,9],dilations=[3]", SOUND, "32,32,7"),
        ("pads=[3,3]", SOUND, "1,32,7"),
        ("pads=[64,64],group=16", "~1,768,~149", "768,48,128"),
        ("pads=[15,15],group=256", "~1,256,~500", "256,1,31"),
        ("pads=[1,1,1,1,1,1]", "~1,16,~16,~32,~32", "32,16,3,3,3"),
        ("pads=[1,1,1,1,1,1]", "~1,1,~32,~64,~64", "8,1,3,3,3"),
    ):
        yield case(f"Conv<{options}>", f"f {data}", f"F {weights}")
    for options, data, weights in (
        ("strides=[2,2]", IMAGE, "64,32,2,2"),
        (f"strides=[2,2],{same}", IMAGE, "64,32,4,4"),
        (f"strides=[2,2],{same}", IMAGE, "64,3,4,4"),
        (f"strides=[2,2],{same},group=64", IMAGE, "64,1,4,4"),
        ("strides=[8],pads=[4,4]", "~1,256,~200", "256,128,16"),
        ("strides=[256]", "~1,514,~100", "514,1,512"),
        ("strides=[2,2,2]", "~1,32,~16,~16,~16", "32,16,2,2,2"),
    ):
        yield case(f"ConvTranspose<{options}>", f"f {data}", f"F {weights}")
    yield case(f"ConvInteger<{same}>", f"u8 {IMAGE}", "U8 64,64,3,3")
    yield case(f"DeformConv<{same}>", "f ~1,32,~28,~28", "F 32,32,3,3", "f ~1,18,~28,~28", opset=22)
    for name in ("MaxPool", "AveragePool", "LpPool"):
        yield case(f"{name}<kernel_shape=[2,2],strides=[2,2]>", f"f {IMAGE}")
        yield case(f"{name}<kernel_shape=[3,3],strides=[2,2],{same}>", f"f {IMAGE}")
        yield case(f"{name}<kernel_shape=[5,5],pads=[2,2,2,2]>", "f ~1,128,~20,~20")
        yield case(f"{name}<kernel_shape=[4],strides=[4]>", f"f {SOUND}")
    yield case("MaxPool<kernel_shape=[2,2],strides=[2,2]>", f"f {IMAGE}", outputs=2)
    yield case("Col2Im<strides=[2,2]>", "f ~1,288,729", [55, 55], [3, 3])


def recurrent() -> Iterator[Case]:
    for name, gates in (("RNN", 1), ("GRU", 3), ("LSTM", 4)):
        for steps, batch, width, ways in ((100, 1, 256, 2), (500, 1, 32, 1), (30, 16, 128, 1)):
            direction = "bidirectional" if ways == 2 else "forward"
            weights = f"F {ways},{gates * width},{width}"
            call = f'{name}<hidden_size={width},direction="{direction}">'
            yield case(call, f"f ~{steps},~{batch},{width}", weights, weights)


def resampling() -> Iterator[Case]:
    for mode in ("nearest", "linear", "cubic"):
        call = f'Resize<mode="{mode}">'
        yield case(call, f"f {IMAGE}", None, [1.0, 1.0, 2.0, 2.0])
        yield case(call, "f 1,3,~480,~640", None, None, [1, 3, 224, 224])
        yield case(call, "f 1,21,~32,~32", None, None, [1, 21, 256, 256])
        if mode != "nearest":
            call = f'Resize<mode="{mode}",antialias=1>'
            yield case(call, "f 1,3,~720,~1280", None, None, [1, 3, 224, 224])
    for data, grid in ((IMAGE, "~1,~56,~56,2"), ("8,32,~40,~40", "8,~300,4,2")):
        yield case("GridSample", f"f {data}", f"p {grid}")
    yield case("AffineGrid", "f 4,2,3", [4, 3, 128, 128])
    align = "RoiAlign<output_height=7,output_width=7,sampling_ratio=2,spatial_scale=50.0>"
    yield case(align, f"f {IMAGE}", "p ~100,4", "i1 ~100")
    for dims in ("~100,512,1", "~1,~16384,1", "~100,400,1"):
        yield case("DFT", f"f {dims}")
    yield case("STFT", "f ~1,~48000,1", 160, "P 400")


def movement() -> Iterator[Case]:
    for dims, order in (
        (IMAGE, [0, 2, 3, 1]),
        ("~1,~480,~640,3", [0, 3, 1, 2]),
        (PHOTO, [0, 2, 3, 1]),
        ("~4,~128,12,64", [0, 2, 1, 3]),
        ("~1000,~1000", [1, 0]),
        ("~1024,~1024", [1, 0]),
        ("~16384,64", [1, 0]),
    ):
        yield case(f"Transpose<perm={order}>", f"f {dims}")
    for dims, axis in ((IMAGE, 1), (TOKENS, 2), (TALL, 1)):
        yield case(f"Concat<axis={axis}>", *[f"f {dims}"] * 3)
        yield case(f"Split<axis={axis},num_outputs=2>", f"f {dims}", outputs=2)
        yield case("Slice", f"f {dims}", [1], [-1], [axis])
        yield case("Slice", f"f {dims}", [0], [1 << 40], [-1], [2])
        yield case("Reshape", f"f {dims}", [-1, 4])
        yield case("Unsqueeze", f"f {dims}", [0])
    for mode in ("constant", "reflect", "edge", "wrap"):
        yield case(f'Pad<mode="{mode}">', f"f {IMAGE}", [0, 0, 1, 1] * 2)
        yield case(f'Pad<mode="{mode}">', f"f {SOUND}", [0, 0, 64] * 2)
    for dims in (IMAGE, "~1,12,~240,~320"):
        for name in ("DepthToSpace", "SpaceToDepth"):
            yield case(f"{name}<blocksize=2>", f"f {dims}")
        yield case('DepthToSpace<blocksize=2,mode="CRD">', f"f {dims}")
        yield case("Tile", f"f {dims}", [1, 1, 2, 2])
        yield case("CenterCropPad<axes=[2,3]>", f"f {dims}", [48, 48])
    yield case("Expand", "f ~1,1,~128,~128", [1, 32, 1, 1])
    yield case("Expand", "f ~4096,1", [1, 64])
    for name in ("Trilu", "EyeLike"):
        yield case(name, "f ~700,~700")
    yield case("ReverseSequence", "f ~100,~16,256", "i100 ~16")


def irregular() -> Iterator[Case]:
    yield case("Gather", "F 5000,384", "i5000 ~4,~128")
    yield case("Gather<axis=1>", "f ~64,1000", "i1000 ~3000")
    for axis in (0, 1):
        yield case(f"GatherElements<axis={axis}>", "f ~500,~500", "i500 ~500,~500")
        yield case(f"ScatterElements<axis={axis}>", "f ~500,~500", "i500 ~500,~500", "f ~500,~500")
    yield case("GatherND", "f ~300,~300", "i300 ~50000,2")
    yield case("GatherND", "f ~3000,128", "i3000 ~2000,1")
    yield case('ScatterND<reduction="add">', "f ~3000,128", "i3000 ~2000,1", "f ~2000,128")
    yield case('ScatterND<reduction="add">', "f ~300,~300", "i300 ~50000,2", "f ~50000")
    for count, classes in ((4096, 100), (100000, 4)):
        yield case("OneHot", f"i{classes} ~{count}", classes, [0.0, 1.0])
    for dims in ("~500,~500", "~200000"):
        yield case("NonZero", f"b {dims}")
        yield case("Unique", f"i1000 {dims}")
    yield case("Compress<axis=0>", "f ~8400,84", "b ~8400")
    yield case("Compress", "f ~200000", "b ~200000")
    yield case("NonMaxSuppression", "p 1,~3000,4", "p 1,80,~3000", 20, 0.5, 0.8)
    yield case("NonMaxSuppression", "p 1,~3000,4", "p 1,1,~3000", 300, 0.5)


FAMILIES = (elementwise, reductions, products, windows, recurrent, resampling, movement, irregular)


def all_cases() -> list[Case]:
    return [each for family in FAMILIES for each in family()]
