"""ONNX Runtime's own operators, against its schemas and its results."""

# ruff: noqa: E501

from dataclasses import dataclass

import numpy as np
import onnx
import pytest
from checks import assert_same, matching, onnx_model, onnxruntime_outputs
from onnx import helper, numpy_helper

import stair
from stair.frontends.onnx.conversion import CONTRIB_SCHEMAS
from stair.tools.bench.engines import import_peer

SIZES = {"b": 2, "s": 3, "p": 4, "t": 7, "k": 5, "one": 1, "none": 0, "twice": 4}
"""A batch, new tokens, past tokens, both together, and the keys of cross-attention."""
random = np.random.default_rng(0)


@dataclass
class Input:
    dims: list
    value: np.ndarray


def fed(text, value=None, dtype=None):
    """An input whose named sizes are symbols. It has the given values, or else random floats."""
    dims = [int(dim) if dim.isdigit() else dim for dim in text.split()]
    shape = [SIZES.get(dim, dim) for dim in dims]
    if value is None:
        return Input(dims, integers(dtype, *shape) if dtype else normal(*shape))
    return Input(dims, np.array(value, dtype or "i4").reshape(shape))


def normal(*shape):
    return random.standard_normal(shape, np.float32)


def scales(*shape):
    return random.uniform(0.01, 0.02, shape).astype("f4")


def integers(dtype, *shape):
    return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


@dataclass
class Case:
    name: str
    inputs: tuple
    outputs: str
    attributes: dict

    def model(self):
        names = ["" if x is None else f"x{i}" for i, x in enumerate(self.inputs)]
        outputs = [name.strip("_") for name in self.outputs.split()]
        domain = "com.microsoft" if f"com.microsoft.{self.name}" in CONTRIB_SCHEMAS else ""
        graph = helper.make_graph([helper.make_node(self.name, names, outputs, "it", domain=domain, **self.attributes)], "g", [], [])  # fmt: skip
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs if name)
        for name, x in zip(names, self.inputs, strict=True):
            if isinstance(x, Input):
                code = helper.np_dtype_to_tensor_dtype(x.value.dtype)
                graph.input.append(helper.make_tensor_value_info(name, code, x.dims))
            elif x is not None:
                graph.initializer.append(numpy_helper.from_array(np.asarray(x), name))
        opsets = [helper.make_opsetid("", 14), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    @property
    def feeds(self):
        return {f"x{i}": x.value for i, x in enumerate(self.inputs) if isinstance(x, Input)}

    def __str__(self):
        return "-".join([self.name, *self.attributes][:4])


def case(name, *inputs, outputs="y", **attributes):
    """Among the outputs, `_` is one that is left out."""
    return Case(name, inputs, outputs, attributes)


def grouped(past, ends, total, *more, tokens="s", batch="b", packed=False, **attributes):
    """GroupQueryAttention with 4 heads of 16 features, which share 2 heads of keys."""
    widths = [128, None, None] if packed else [64, 32, 32]
    new = [width and fed(f"{batch} {tokens} {width}") for width in widths]
    cache = [past and fed(f"{batch} 2 {past} 16") for _ in range(2)]
    lengths = fed(batch, np.array(ends) - 1), fed("", total)
    return case("GroupQueryAttention", *new, *cache, *lengths, *more, outputs="y keys values", num_heads=4, kv_num_heads=2, **attributes)  # fmt: skip


def nbits(bits, depth, zero_points=None, *more):
    blocks = -(-depth // 16)
    zero_point = {None: None, "packed": integers("u1", 9, -(-blocks * bits // 8)), "float": normal(9, blocks)}[zero_points]  # fmt: skip
    weights = integers("u1", 9, blocks, 2 * bits), scales(9, blocks), zero_point
    return case("MatMulNBits", fed(f"b s {depth}"), *weights, *more, bits=bits, K=depth, N=9, block_size=16)  # fmt: skip


X, IMAGE, BYTES = fed("b s 16"), fed("b 4 t k"), fed("b 4 t k", dtype="u1")
QKV, KEYS, HEADS = (normal(16, 48) / 4, normal(48)), fed("b k 16"), fed("b 2 k 8")
PADDED, PAST = fed("b s", [1, 1, 0, 0, 1, 1]), fed("2 b 2 p 8")
ANGLES, FEW_ANGLES = (normal(12, 8), normal(12, 8)), (normal(12, 2), normal(12, 2))
IDS, SEGMENTS = fed("b s", [3, 1, 4, 1, 5, 8]), fed("b s", [0, 0, 1, 0, 1, 1])
S, Z, T = np.float32(0.03), np.uint8(120), np.float32(0.047)
TABLES = [(9, 16), (6, 16), (2, 16), (16,), (16,)]
ROWS = fed("b s", [3, 0, -1, 4, -5, 2], "i8")

CASES = [
    case("Gelu", X), case("BiasGelu", X, normal(16)), case("FastGelu", X, normal(16)), case("QuickGelu", X, alpha=1.0),
    case("FusedConv", IMAGE, normal(6, 2, 3, 3), normal(6), fed("b 6 t k"), activation="Clip", activation_params=[-1.0, 2.0], group=2, pads=[1] * 4),
    case("FusedConv", IMAGE, normal(6, 4, 3, 3), activation="HardSigmoid", activation_params=[0.2, 0.4], strides=[2, 1], auto_pad="SAME_UPPER"),
    case("FusedGemm", fed("16 s"), normal(5, 16), normal(5), activation="LeakyRelu", activation_alpha=0.2, transA=1, transB=1, beta=0.5),
    case("FusedGemm", fed("s 16"), normal(16, 5), activation="Selu", activation_alpha=1.5, activation_gamma=1.1),
    case("FusedMatMul", fed("s b 2 k"), fed("t b 2 s"), transBatchA=1, transBatchB=1, transA=1, transB=1, alpha=0.5),
    case("TransposeMatMul", X, KEYS, transB=1),
    case("NhwcMaxPool", BYTES, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1),
    case("LayerNormalization", X, normal(16), normal(16), epsilon=0.1),
    case("SimplifiedLayerNormalization", X, normal(16), outputs="y inverse", epsilon=0.1),
    case("SkipLayerNormalization", X, fed("b s 16"), normal(16), normal(16), normal(16), outputs="y _ _ sum"),
    case("SkipLayerNormalization", X, fed("one s 16"), normal(16), epsilon=0.5),
    case("SkipSimplifiedLayerNormalization", X, fed("s 16"), normal(16), normal(16), outputs="y _ _ sum"),
    case("EmbedLayerNormalization", IDS, SEGMENTS, *(normal(*shape) for shape in TABLES), fed("b s", [1, 1, 0, 1, 0, 0]), outputs="y lengths sum"),
    case("EmbedLayerNormalization", IDS, None, normal(9, 16), normal(6, 16), None, normal(16), normal(16), None, fed("one s", [5, 0, 2]), outputs="y lengths", mask_index_type=0),
    case("QEmbedLayerNormalization", IDS, SEGMENTS, *(integers("u1", *shape) for shape in TABLES), None, *scales(5), *integers("u1", 5), outputs="y lengths"),
    case("Attention", X, *QKV, PADDED, num_heads=2, mask_filter_value=-3.0),
    case("Attention", X, *QKV, fed("b", [2, 0]), None, fed("1 2 s s"), scale=0.2, num_heads=2, mask_filter_value=-3.0),
    case("Attention", X, *QKV, fed("twice", [3, 2, 1, 0]), qkv_hidden_sizes=[12, 12, 24], num_heads=3),
    case("Attention", X, *QKV, fed("b s t", random.integers(0, 2, 42)), PAST, outputs="y present", unidirectional=1, num_heads=2, mask_filter_value=-3.0),
    case("QAttention", fed("b s 16", dtype="u1"), integers("i1", 16, 48) // 2, normal(48), S / 8, scales(48), PADDED, Z, integers("i1", 48) // 16, num_heads=2),
    case("QAttention", fed("b s 16", dtype="u1"), integers("u1", 16, 48), normal(48), S / 8, S, None, Z, Z, PAST, outputs="y present", unidirectional=1, num_heads=2),
    case("MultiHeadAttention", X, KEYS, fed("b k 24"), normal(56), fed("b", [4, 2]), fed("b 1 s k"), num_heads=2),
    case("MultiHeadAttention", X, HEADS, fed("b 2 k 8"), normal(48), scale=0.5, num_heads=2),
    case("MultiHeadAttention", fed("b one 16"), KEYS, KEYS, unidirectional=1, num_heads=4),
    case("MultiHeadAttention", X, fed("b s 16"), fed("b s 16"), normal(48), fed("b t", [0] + [1] * 13), None, fed("b 2 p 8"), fed("b 2 p 8"), outputs="y keys values", num_heads=2, unidirectional=1),
    case("RotaryEmbedding", fed("b s 32"), fed("1", 4, "i8"), *ANGLES),
    case("RotaryEmbedding", fed("b 2 s 16"), fed("b s", IDS.value, "i8"), *ANGLES, interleaved=1),
    case("RotaryEmbedding", X, fed("b s", IDS.value, "i8"), *FEW_ANGLES, rotary_embedding_dim=4, num_heads=2),
    grouped(None, [3, 3], 3, softcap=1.5, scale=0.5),
    grouped("none", [3, 3], 3, *ANGLES, do_rotary=1, packed=True),
    grouped("p", [7], 7, *ANGLES, batch="one", do_rotary=1, rotary_interleaved=1, local_window_size=3),
    grouped("p", [5, 3], 5, *ANGLES, tokens="one", do_rotary=1, smooth_softmax=1),
    grouped("t", [2, 5], 5, *ANGLES, fed("b one", [9, 2], "i8"), fed("b 1 one k"), normal(4), tokens="one", do_rotary=1),
    grouped(None, [3, 3], 3, causal=0),
    nbits(4, 48), nbits(4, 40, "packed", None, normal(9)), nbits(4, 32, "float"), nbits(8, 40, "packed"), nbits(2, 80, "packed"),
    nbits(4, 32, "float", random.integers(0, 2, 32, "i4")),  # with g_idx, ONNX Runtime ignores packed zero points
    *(case("MatMulBnb4", fed("s 21"), integers("u1", 53), scales(7), quant_type=kind, K=21, N=5, block_size=16) for kind in (0, 1)),
    case("GatherBlockQuantized", integers("u1", 5, 24), ROWS, scales(5, 3), block_size=16),
    case("GatherBlockQuantized", integers("u1", 5, 20), ROWS, scales(5, 3), integers("u1", 5, 2), bits=4, block_size=16),
    case("GatherBlockQuantized", integers("u1", 5, 32), ROWS, scales(5, 2), integers("u1", 5, 2), bits=8, block_size=16),
    case("MatMulIntegerToFloat", fed("b s 16", dtype="u1"), integers("u1", 16, 5), S, scales(5), Z, integers("u1", 5), normal(5)),
    case("DynamicQuantizeMatMul", X, integers("i1", 16, 5) // 2, scales(5), None, normal(5)),
    case("QGemm", fed("s 16", dtype="u1"), S, Z, integers("u1", 5, 16), scales(5), integers("u1", 5), np.arange(5, dtype="i4"), np.float32(0.7), Z, transB=1),
    case("QLinearConv", fed("b t k 4", dtype="u1"), S, Z, integers("u1", 3, 4, 2, 2), S, Z, np.float32(0.7), Z, channels_last=1),
    case("QuantizeLinear", IMAGE, scales(4), integers("i2", 4), axis=1), case("DequantizeLinear", BYTES, S, Z),
    case("QLinearAdd", BYTES, S, Z, integers("u1", 4, 1, 1), T, Z, T, Z), case("QLinearMul", BYTES, S, Z, BYTES, T, Z, T, Z),
    case("QLinearSigmoid", BYTES, S, Z, S / 8, np.uint8(3)), case("QLinearLeakyRelu", BYTES, S, Z, T, Z, alpha=0.3),
    case("QLinearSoftmax", BYTES, S, Z, np.float32(2**-8), np.uint8(0), opset=11, axis=2),
    case("QLinearConcat", T, Z, BYTES, S, Z, BYTES, T, Z, axis=1),
    case("QLinearWhere", fed("k", [1, 0, 0, 1, 1], bool), BYTES, S, Z, np.uint8(7), T, Z, T, Z),
    case("QLinearAveragePool", BYTES, S, Z, T, Z, kernel_shape=[3, 3], pads=[1] * 4, channels_last=1),
    case("QLinearGlobalAveragePool", BYTES, S, Z, T / 8, Z),
]  # fmt: skip


def assert_like_onnxruntime(each, run, feeds=None):
    feeds = feeds or each.feeds
    got, want = run(feeds), onnxruntime_outputs(each.model(), feeds)
    if each.name == "GroupQueryAttention":  # its schema leaves open what follows a sequence's end
        for b, last in enumerate(feeds["x5"]):
            for outputs in (got, want):
                for name in ("keys", "values"):
                    outputs[name][b, :, last + 1 :] = 0
                outputs["y"][b, last + 1 :] = 0
    assert_same(got, want)


@pytest.mark.parametrize("each", CASES, ids=str)
def test_operator(each):
    """With symbolic sizes and with pinned ones."""
    for shapes in ({}, {name: x.shape for name, x in each.feeds.items()}):
        module = stair.read(each.model(), shapes=shapes)
        assert_like_onnxruntime(each, lambda feeds: stair.interpret(module, feeds))  # noqa: B023


@pytest.mark.parametrize(
    ("target", "each"),
    [
        pytest.param(target, each, marks=() if number % period == 0 else pytest.mark.slow)
        for target, period in (("cpu", 9), ("opencl-gpu", 36), ("wasm", 44))
        for number, each in enumerate(CASES, 1)
    ],
    indirect=["target"],
    ids=str,
)
@pytest.mark.sweep(2)
def test_compiled_operator(target, each):
    assert_like_onnxruntime(each, stair.compile(each.model(), target).run)


def test_one_compilation_serves_a_padded_prompt_and_then_each_token():
    steps = [
        grouped("none", [3, 2], 3, *ANGLES, do_rotary=1),
        grouped("s", [4, 3], 4, *ANGLES, tokens="one", do_rotary=1),
    ]
    general = grouped("p", [7, 7], 7, *ANGLES, do_rotary=1)
    model = stair.compile(general.model())
    for step in steps:
        assert_like_onnxruntime(general, model.run, step.feeds)
    with pytest.raises(stair.Error, match="seqlens_k is outside the cache"):
        model.run({**steps[1].feeds, "x5": np.array([4, 2], "i4")})


def spelled_out(each, inputs, body):
    """ONNX Runtime has no kernel for some of its operators on a CPU."""
    arrays = [x.value if isinstance(x, Input) else x for x in each.inputs]
    weights = dict(zip(inputs.split(), arrays, strict=True))
    model = onnx_model(f"() => (float y) {{ {body} }}", 21, **weights)
    model.graph.output[0].type.tensor_type.ClearField("shape")
    return onnxruntime_outputs(model, {})


TO_FIRST, TO_LAST = "Transpose<perm=[0,3,1,2]>", "Transpose<perm=[0,2,3,1]>"
PIXELS, SILU = fed("b t k 6"), "e = Sigmoid(n) y = Mul(n, e)"
WITHOUT_KERNELS = [
    (case("BiasAdd", X, normal(16), fed("b s 16")), "x c r", "y = Sum(x, c, r)"),
    (case("BiasSplitGelu", X, normal(16)), "x c", "s = Add(x, c) l, r = Split<axis=2, num_outputs=2>(s) g = Gelu(r) y = Mul(l, g)"),
    (case("GemmFastGelu", X, normal(16, 5), normal(5)), "x w c", 'p = MatMul(x, w) s = Add(p, c) y = Gelu<approximate="tanh">(s)'),
    (case("NhwcConv", PIXELS, normal(4, 3, 2, 6), strides=[2, 1]), "x w", f"a = {TO_FIRST}(x) f = {TO_FIRST}(w) c = Conv<strides=[2,1]>(a, f) y = {TO_LAST}(c)"),
    (case("GroupNorm", IMAGE, normal(4), normal(4), groups=2, activation=1, channels_last=0), "x g c", f"n = GroupNormalization<num_groups=2>(x, g, c) {SILU}"),
    (case("SkipGroupNorm", PIXELS, normal(6), normal(6), fed("b 1 1 6"), normal(6), groups=3, activation=0), "x g c r d", f"s = Sum(x, r, d) a = {TO_FIRST}(s) n = GroupNormalization<num_groups=3>(a, g, c) y = {TO_LAST}(n)"),
]  # fmt: skip


@pytest.mark.parametrize(("each", "inputs", "body"), WITHOUT_KERNELS, ids=lambda x: str(x)[:14])
def test_operator_against_its_steps(each, inputs, body):
    got = stair.interpret(stair.read(each.model()), each.feeds)
    assert_same(got, spelled_out(each, inputs, body))


def test_packed_heads_are_like_separate_ones():
    packed = fed("b s 2 3 8")
    query, key, value = (packed.value[:, :, :, i].reshape(2, 3, 16) for i in range(3))
    separate = case("MultiHeadAttention", query, key, value, QKV[1], num_heads=2)
    for inputs in ((packed, None), (query, fed("b s 2 2 8", packed.value[:, :, :, 1:], "f4"))):
        each = case("MultiHeadAttention", *inputs, None, QKV[1], num_heads=2)
        got = stair.interpret(stair.read(each.model()), each.feeds)
        assert_same(got, onnxruntime_outputs(separate.model(), {}))


def test_heads_are_normalised_before_they_are_rotated():
    plain, weights = grouped(None, [3, 3], 3, *ANGLES, do_rotary=1), normal(2, 16)
    each = Case(plain.name, (*plain.inputs, *[None] * 5, *weights), plain.outputs, plain.attributes)
    feeds = plain.feeds
    for name, weight in zip(("x0", "x1"), weights, strict=True):
        heads = feeds[name].reshape(-1, 16)
        rms = np.sqrt((heads**2).mean(1, keepdims=True) + 1e-6)
        feeds[name] = (heads / rms * weight).reshape(feeds[name].shape)
    got = stair.interpret(stair.read(each.model()), each.feeds)
    assert_same(got, onnxruntime_outputs(plain.model(), feeds))


LSTM = case(
    "DynamicQuantizeLSTM", X, integers("i1", 2, 16, 20) // 2, integers("i1", 2, 5, 20) // 2, normal(2, 40), *[None] * 4,
    scales(2, 20) / 2, np.zeros((2, 20), "i1"), scales(2), np.zeros(2, "i1"), outputs="y h c", direction="bidirectional", hidden_size=5,
)  # fmt: skip


def test_the_quantised_lstm_differs_only_by_the_rounding_of_its_inputs():
    got = stair.interpret(stair.read(LSTM.model()), LSTM.feeds)
    for name, want in onnxruntime_outputs(LSTM.model(), LSTM.feeds).items():
        np.testing.assert_allclose(got[name], want, atol=0.01)


@pytest.mark.parametrize("name", ["SkipLayerNormalization", "MatMulNBits", "GroupQueryAttention"])
def test_half_inputs_give_half_results(name):
    def halved(x):
        if isinstance(x, Input):
            return Input(x.dims, halved(x.value))
        return x.astype("f2") if x is not None and x.dtype == "f4" else x

    whole = next(each for each in CASES if each.name == name)
    each = Case(name, tuple(map(halved, whole.inputs)), whole.outputs, whole.attributes)
    got = stair.interpret(stair.read(each.model()), each.feeds)
    for output, want in onnxruntime_outputs(each.model(), each.feeds).items():
        assert got[output].dtype == want.dtype == np.float16
        np.testing.assert_allclose(got[output], want, atol=2e-3 * np.abs(want).max())


@pytest.mark.parametrize(
    ("each", "cause"),
    [
        (case("Gelu", X, fast=1), "attribute fast is not supported"),
        (case("Gelu", X, X), "input 1, 'x1', is not supported"),
        (case("Attention", X, *QKV), "attribute num_heads is missing"),
        (case("Attention", X, *QKV, num_heads=2.0), "num_heads must be INT"),
        (case("Attention", X, *QKV, num_heads=0), "can't be 0 heads"),
        (case("Attention", X, *QKV, num_heads=5), "must be"),
        (case("Attention", X, *QKV, num_heads=2, do_rotary=1), "do_rotary is 1"),
        (case("FusedConv", IMAGE, normal(6, 4, 3, 3), activation="Mish"), "activation 'Mish'"),
        (case("FusedGemm", normal(2, 2), normal(2, 2), activation="Elu"), "needs the parameters"),
        (grouped(None, [3, 3], 3, k_quant_type="PER_TENSOR"), "supports only 'NONE'"),
        (grouped(None, [3, 3], 3, do_rotary=1), "needs a cos_cache"),
        (
            case(
                "MultiHeadAttention",
                *normal(1, 1, 2, 4),
                *normal(2, 1, 3, 4),
                num_heads=1,
                unidirectional=1,
            ),
            "one for each new key",
        ),
        (nbits(3, 32), "bits is 3"),
    ],
    ids=str,
)
def test_refusal(each, cause):
    with pytest.raises(stair.Error, match=matching("node 'it'", cause)):
        stair.read(each.model())


def test_every_operator_has_a_case():
    tested = {each.name for each in (*CASES, *(row[0] for row in WITHOUT_KERNELS), LSTM)}
    assert {schema.name for schema in CONTRIB_SCHEMAS.values()} == tested


def test_the_schemas_agree_with_the_published_ones():
    state = import_peer("onnxruntime").capi.onnxruntime_pybind11_state
    published = {(each.domain, each.name): each for each in state.get_all_operator_schema()}
    for own in CONTRIB_SCHEMAS.values():
        theirs = published[own.domain, own.name]
        for mine, all_of_them in ((own.inputs, theirs.inputs), (own.outputs, theirs.outputs)):
            names = [each.name for each in all_of_them]
            assert [each.name for each in mine] == names[: len(mine)], own.name
        for name, attribute in theirs.attributes.items():
            assert int(own.attributes[name].type.value) == int(attribute.type.value), (
                own.name,
                name,
            )
            default = onnx.AttributeProto.FromString(attribute._default_value)
            if default.type:
                mine = helper.get_attribute_value(own.attributes[name].default_value)
                assert mine == helper.get_attribute_value(default), (own.name, name)
