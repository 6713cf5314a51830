"""Matrix instructions. The interpreter has Stair's layouts, and the fake driver its own."""

from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest
from checks import assert_same, count, feeds_for, lowered, matching, onnx_model, parse, up_to
from device_code import assert_assembles, run_on_fake_driver

import stair
from stair.dialects.core.fragments import LAYOUTS, Factors
from stair.dialects.program import kernels_of
from stair.passes.scheduling.knobs import Knobs
from stair.passes.scheduling.select_schedules import schedule_for
from stair.pipelines.profiling.static import static_report
from stair.targets.descriptions.attribute import target_of, write_target
from stair.targets.descriptions.catalogue import CATALOGUE
from stair.targets.descriptions.instructions import MATRIX_INSTRUCTIONS
from stair.targets.emitters.backends import build_program

TYPES = {Factors.F16: np.float16, Factors.BF16: ml_dtypes.bfloat16, Factors.TF32: np.float32}
ROWS = pytest.mark.parametrize("row", MATRIX_INSTRUCTIONS, ids=lambda row: row.name)


def target_with(row, processor=None):
    processor = processor or row.processors[0]
    family = "cuda" if processor.startswith("sm_") else "rocm"
    return f"{family}:{processor}{'+tf32' * (row.factors is Factors.TF32)}"


def quarters(shape, dtype, seed=1):
    """Every type holds them, and their sums are exact in any order."""
    return (np.random.default_rng(seed).integers(-16, 17, shape) / 4).astype(dtype)


def bytes_of(shape, dtype=np.int8, seed=1):
    return np.random.default_rng(seed).integers(0, 256, shape).astype(dtype)


def feeds_of(module, **sizes):
    return {
        name: (bytes_of if x.dtype.kind in "iu" else quarters)(x.shape, x.dtype, seed)
        for seed, (name, x) in enumerate(feeds_for(module, **sizes).items(), 2)
    }


def model(text, dtype=np.float16, **weights):
    name = "float" if dtype is np.float32 else np.dtype(dtype).name
    weights = {n: quarters(x, dtype) if isinstance(x, tuple) else x for n, x in weights.items()}
    return stair.read(onnx_model(text.replace("real", name), opset=22, **weights))


def product(factors, m, k, n):
    if factors is Factors.I8:
        text = f"(uint8[{m},{k}] x) => (int32[] y) {{ y = MatMulInteger(x, w, zero) }}"
        return model(text, w=bytes_of((k, n)), zero=np.uint8(7))
    text = f"(real[{m},{k}] x) => (real[] y) {{ p = MatMul(x, w)  s = Add(p, b)  y = Relu(s) }}"
    return model(text, TYPES[factors], w=(k, n), b=(n,))


def passes(target, *without):
    """With one compute unit, small products get several subgroups and instructions."""
    first, *others = stair.pipeline(target).without(*without)
    return stair.Pipeline([replace(first, compute_units=1), *others])


def assert_identical(got, want):
    assert list(got) == list(want)
    for name in want:
        np.testing.assert_array_equal(got[name].astype("f8"), want[name].astype("f8"), name)


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_layout_has_each_element_once(name):
    layout = LAYOUTS[name]
    (m, k), (depth, n) = layout.lhs.shape, layout.rhs.shape
    assert f"_{m}x{n}x{k}_" in name and depth == k and layout.sums.shape == (m, n)
    for fragment in (layout.lhs, layout.rhs, layout.sums):
        numbers = fragment.rows * fragment.shape[1] + fragment.columns
        assert sorted(numbers.flat) == list(range(np.prod(fragment.shape)))


def one_instruction(row):
    """A kernel that loads its words from memory, and so relies on no pass's idea of the layout."""
    (lhs, rhs, sums), threads = row.fragments.words, row.fragments.threads
    type = "i32" if row.factors is Factors.I8 else "f32"
    buffers = f"%w: buffer i32[{threads}, {lhs + rhs}], %c: buffer {type}[{threads}, {sums}]"
    buffers += f", %d: buffer {type}[{threads}, {sums}]"
    loads = {f"%w{i}": f"%w[tx, {i}] : i32" for i in range(lhs + rhs)}
    loads |= {f"%c{i}": f"%c[tx, {i}] : {type}" for i in range(sums)}
    lines = [
        *(f"{name} = loop.load {place}" for name, place in loads.items()),
        f"{', '.join(f'%d{i}' for i in range(sums))} = simt.mma {row.factors} {', '.join(loads)}",
        f"layout {row.layout} : {', '.join([type] * sums)}",
        *(f"loop.store %d{i}, %d[tx, {i}]" for i in range(sums)),
    ]
    text = f"""simt.kernel @k({buffers}) threads [tx: {threads}] {{
          {" ".join(lines)} stair.return
        }}
        stair.main({buffers}) inputs ["w", "c"] outputs ["d"] {{
          simt.launch @k(%w, %c, %d)  stair.return
        }}"""
    shape = (threads, (lhs + rhs) * row.fragments.per_word)
    words = bytes_of(shape) if type == "i32" else quarters(shape, TYPES[row.factors])
    feeds = {"w": words.view(np.int32), "c": bytes_of((threads, sums), f"{type[0]}4")}
    return lowered(parse(text), f'set-target{{target="{target_with(row)}"}},plan-memory'), feeds


def test_the_layouts_agree_with_those_of_the_fake_driver(lld, program, tmp_path):
    jobs = [one_instruction(row) for row in MATRIX_INSTRUCTIONS]
    for job, outputs in zip(jobs, run_on_fake_driver(jobs, program, tmp_path), strict=True):
        assert_identical(outputs, stair.interpret(*job))


@ROWS
@pytest.mark.sweep(4)
def test_a_product_in_the_interpreter(row):
    module = product(row.factors, 19, 37, 18)
    low, feeds = lowered(module, passes(target_with(row))), feeds_of(module)
    assert count(low, "simt.mma")
    assert_identical(stair.interpret(low, feeds), stair.interpret(module, feeds))


def convolution(dtype=np.float16, channels=8, options="pads=[1,1,1,1]", groups=1):
    text = f"""(real[2,{channels},7,9] x) => (real[] y) {{
        c = Conv<{options}, group={groups}>(x, w, b)  y = Relu(c) }}"""
    return model(text, dtype, w=(20 * groups, channels // groups, 3, 3), b=(20 * groups,))


def quantized_convolution():
    text = """(uint8[1,12,6,7] q) => (float[] y) {
        x = DequantizeLinear(q, s, z)  w = DequantizeLinear<axis=0>(v, t)
        y = Conv<pads=[1,1,1,1]>(x, w) }"""
    scales = 2.0 ** -np.arange(24, dtype=np.float32)
    return model(
        text, v=bytes_of((24, 12, 3, 3)) // 2, s=np.float32(0.5), z=np.uint8(100), t=scales
    )


def of_inputs(a, b, equation):
    text = f'(real[{a}] a, real[{b}] b) => (real[] y) {{ y = Einsum<equation="{equation}">(a, b) }}'
    return model(text)


SHAPES = {
    "even": lambda: product(Factors.F16, 64, 128, 64),
    "odd": lambda: product(Factors.BF16, 49, 75, 37),
    "one term": lambda: of_inputs("32,2", "2,32", "mk,kn->mn"),
    "bytes": lambda: product(Factors.I8, 50, 70, 36),
    "symbolic": lambda: of_inputs("m,k", "k,n", "mk,kn->mn"),
    "transposed": lambda: of_inputs("3,40,20", "3,33,40", "bkm,bnk->bnm"),
    "convolution": convolution,
    "first layer": lambda: convolution(channels=3, options="strides=[2,1], pads=[0,2,1,1]"),
    "grouped": lambda: convolution(ml_dtypes.bfloat16, channels=12, groups=2),
    "quantized": quantized_convolution,
}


@pytest.mark.parametrize(
    "target",
    [
        "cuda:sm_80",
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in ("cuda:sm_120", "rocm:gfx908", "rocm:gfx90a", "rocm:gfx942")
        ),
    ],
)
def test_products_and_convolutions_on_the_host(lld, program, target, tmp_path):
    sizes = [{"m": 35, "k": 71, "n": 21}, {"m": 1, "k": 0, "n": 70}]
    modules, jobs = [], []
    for name, make in SHAPES.items():
        low = lowered(module := make(), passes(target))
        assert count(low, "simt.mma"), name
        for each in sizes[: 1 + (name == "symbolic")]:
            modules.append(module)
            jobs.append((low, feeds_of(module, **each)))
    results = run_on_fake_driver(jobs, program, tmp_path)
    for module, (_, feeds), outputs in zip(modules, jobs, results, strict=True):
        assert_identical(outputs, stair.interpret(module, feeds))


@ROWS
@pytest.mark.sweep(3)
def test_each_instruction_assembles_with_no_spills(lld, program, row, tmp_path):
    compiled = stair.compile(product(row.factors, 500, 256, 1024), target_with(row))
    assert ("v_mfma" if "mfma" in row.name else "mma.sync") in compiled.source("asm")
    assert_assembles(compiled, program, tmp_path)


@pytest.mark.slow
@ROWS
def test_llvm_has_an_instruction_for_each_of_its_processors(lld, row):
    module, _ = one_instruction(row)
    for processor in row.processors:
        record = CATALOGUE[target_with(row, processor).removesuffix("+tf32")]
        write_target(replace(record, matrix_instructions=(row,)), module)
        assert build_program(module).code


@pytest.mark.parametrize("dropped", ["tensorize", "tile", "pair-halves", "vectorize"])
def test_the_passes_are_optional(dropped):
    module = product(Factors.F16, 16, 9, 16)
    low, feeds = lowered(module, passes("cuda:sm_80", dropped)), feeds_of(module)
    assert bool(count(low, "simt.mma")) == (dropped == "vectorize")
    assert_identical(stair.interpret(low, feeds), stair.interpret(module, feeds))


@pytest.mark.slow
@pytest.mark.parametrize("target", ["cuda:sm_75", "cuda:sm_80", "rocm:gfx90a"])
def test_every_knob_of_the_tuner_gives_right_code(lld, program, target, tmp_path):
    module = product(Factors.F16, 131, 150, 140)
    pipeline = passes(target, "split-reductions")
    before = up_to("select-schedules", pipeline)[:-1]
    jobs, feeds = [], feeds_of(module)
    for side in ("down", "across"):
        for subgroups, instructions in [(1, 4), (4, 1), (2, 2)]:
            knobs = {f"subgroups_{side}": subgroups, f"instructions_{side}": instructions}
            knobs["instructions_deep"] = subgroups
            early = lowered(module, before)
            kernel = kernels_of(early)["contract0"]
            kernel.schedule = schedule_for(kernel, early, Knobs(knobs))
            jobs.append((lowered(early, pipeline[len(before) :]), feeds))
    assert all(count(low, "simt.mma") for low, _ in jobs)
    for outputs in run_on_fake_driver(jobs, program, tmp_path):
        assert_identical(outputs, stair.interpret(module, feeds))


def test_special_values_stay_in_their_rows_and_columns():
    """The sum is padded, and neither the padding nor a neighbour may meet an infinity."""
    module = of_inputs("17,11", "11,16", "mk,kn->mn")
    feeds = feeds_of(module)
    feeds["a"][[0, 3, 16], [10, 5, 0]] = np.inf, np.nan, 2.0**-24
    feeds["b"][4, 15] = -np.inf
    low = lowered(module, passes("cuda:sm_80"))
    assert count(low, "simt.mma")
    assert_identical(stair.interpret(low, feeds), stair.interpret(module, feeds))


@pytest.mark.parametrize(
    ("left", "right", "is_taken"),
    [
        ("a = Cast<to=1>(x)", "b = Cast<to=1>(y)", True),
        ("c = Cast<to=1>(x)  a = Relu(c)", "d = Cast<to=1>(y)  b = Neg(d)", True),
        ("c = Cast<to=1>(x)  a = Add(c, c)", "b = Cast<to=1>(y)", False),
        ("c = Cast<to=1>(x)  a = Max(c, third)", "b = Cast<to=1>(y)", False),
        ("a = Cast<to=1>(x)", "d = Cast<to=16>(y)  b = Cast<to=1>(d)", False),
        ("a = Cast<to=1>(x)", "b = Identity(exact)", True),
        ("a = Cast<to=1>(x)", "b = Identity(inexact)", False),
    ],
)
def test_only_exact_operands_go_to_a_half_instruction(left, right, is_taken):
    text = f"(real[32,32] x, real[32,32] y) => (float[] z) {{ {left}  {right}  z = MatMul(a, b) }}"
    inexact = (exact := quarters((32, 32), np.float32)).copy()
    inexact[31, 31] = 1 + 2.0**-11
    module = model(text, third=np.float32(1 / 3), exact=exact, inexact=inexact)
    paired = lowered(module, up_to("pair-halves", stair.pipeline("cuda:sm_80")))
    assert bool(count(paired, "loop.dot_floats")) == is_taken
    assert_same(*(stair.interpret(each, feeds_for(module)) for each in (paired, module)))


def test_tf32_is_used_only_on_request_and_rounds_to_nearest():
    text = "(float[16,8] x) => (float[] y) { y = MatMul(x, w) }"
    module = model(text, w=np.eye(8, 16, dtype=np.float32) + np.eye(8, 16, 8, dtype=np.float32))
    assert not count(lowered(module, stair.pipeline("cuda:sm_80")), "simt.mma")
    unit, largest = 2.0**-10, np.finfo(np.float32).max
    x = np.zeros((16, 8), np.float32)
    x[:5, 0] = 1 + 0.49 * unit, -1 - 0.5 * unit, largest, np.inf, 0
    x.view(np.int32)[4, 0] = 0x7F800001  # a NaN whose payload is all in the bits that are dropped
    low = lowered(module, stair.pipeline("cuda:sm_80+tf32"))
    assert count(low, "simt.mma")
    expected = [1, -1 - unit, (2 - unit) * 2.0**127, np.inf, np.nan]
    np.testing.assert_array_equal(stair.interpret(low, {"x": x})["y"][:5, 0], expected)
    with pytest.raises(stair.InputError, match=matching("sm_75", "TF32")):
        stair.compile(module, "cuda:sm_75+tf32")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"cpu": "sm_70"}, ["sm_70", "no matrix instruction"]),
        ({"features": "+ptx60", "cpu": "sm_70"}, ["features", "+ptx60"]),
    ],
)
def test_a_record_that_claims_too_much_is_refused(changes, words):
    module, _ = one_instruction(MATRIX_INSTRUCTIONS[2])
    write_target(replace(target_of(module), **changes), module)
    with pytest.raises(stair.Error, match=matching(*words)):
        build_program(module)


@pytest.mark.parametrize("factors", [Factors.F16, Factors.I8])
@pytest.mark.parametrize("sizes", [(128, 384, 1536), (197, 768, 768)], ids=str)
@pytest.mark.sweep(2)
def test_a_product_uses_the_device_well(factors, sizes):
    module = lowered(product(factors, *sizes), stair.pipeline("cuda:sm_80"))
    (report,) = (each for each in static_report(module) if each.name.startswith("contract"))
    assert count(module, "simt.mma") and report.blocks >= 108
    assert (report.uncoalesced, report.conflicts) == (0, 0)


@pytest.mark.parametrize("name", [*SHAPES, "tf32"])
def test_products_and_convolutions_on_a_real_gpu(real_gpu, name):
    """Only the hardware can show that the layouts are its own."""
    module = product(Factors.TF32, 49, 75, 37) if name == "tf32" else SHAPES[name]()
    try:
        low = lowered(module, passes(real_gpu + "+tf32" * (name == "tf32")))
    except stair.InputError as error:
        pytest.skip(str(error))
    if not count(low, "simt.mma"):
        pytest.skip("this GPU has no such instruction")
    feeds = feeds_of(module, m=35, k=71, n=21)
    assert_identical(stair.compile(low, pipeline=[]).run(feeds), stair.interpret(module, feeds))
