"""Upstream MLIR as a way in. NumPy says what each text means."""

import re
import subprocess

import numpy as np
import pytest
from checks import assert_same, count, feeds_for, lowered, matching, onnx_model, parse, up_to
from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.parser import Parser

import stair
from stair.frontends.mlir import linalg

FORMS = {
    "custom": [],
    "generic": ["--mlir-print-op-generic", "--mlir-print-debuginfo"],
    "generalized": ["--linalg-generalize-named-ops", "--mlir-print-local-scope"],
}


@pytest.fixture
def reprinted(program):
    def run(text, form):
        command = [program("mlir-opt-22", "mlir-22-tools"), *FORMS[form]]
        return subprocess.run(command, input=text, text=True, stdout=-1, check=True).stdout

    return run


def function(arguments, result, body):
    """`T[2x?]` is short for a tensor of f32, and `T[2xi8]` for one of another type."""
    text = f"func.func @f({arguments}) -> {result} {{\n{body}\n  return %y : {result}\n}}"
    text = re.sub(r"T\[([\dx?]*)\]", lambda m: f"tensor<{m[1]}{'x' * bool(m[1])}f32>", text)
    return re.sub(r"T\[(\w*?|[\w?]*)\]", r"tensor<\1>", text)


def generic(maps, kinds, ins, outs, body):
    loops = ", ".join("ijkl"[: len(kinds)])
    maps = ", ".join(f"affine_map<({loops}) -> ({each})>" for each in maps)
    kinds = ", ".join({"p": '"parallel"', "r": '"reduction"'}[kind] for kind in kinds)
    return (
        f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}} "
        f"ins({ins}) outs({outs}) {{ ^bb0{body} }} -> {outs.partition(':')[2]}"
    )


def reduction(op):
    body = f"(%v: f32, %s: f32): %t = arith.{op} %s, %v : f32 linalg.yield %t : f32"
    return "%y = " + generic(["i, j", "j"], "rp", "%a : T[?x5]", "%b : T[5]", body)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(1, keepdims=True)


def inserted(x, key, part):
    (y := x.copy())[key] = part
    return y


CASES = {
    "dynamic matmul": (
        "%a: T[?x?], %b: T[?x5], %c: T[?x5]",
        "T[?x5]",
        "%y = linalg.matmul ins(%a, %b : T[?x?], T[?x5]) outs(%c : T[?x5]) -> T[?x5]",
        lambda a, b, c: a @ b + c,
    ),
    "contract with maps": (
        "%a: T[3x4xi8], %b: T[5x4xi8], %c: T[5x3xi32]",
        "T[5x3xi32]",
        """%n = arith.constant dense<-100> : T[3x4xi8]
        %s = arith.addi %a, %n overflow<nsw> : T[3x4xi8]
        %y = linalg.contract indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
          affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (n, m)>]
          {cast = #linalg.type_fn<cast_unsigned>}
          ins(%s, %b : T[3x4xi8], T[5x4xi8]) outs(%c : T[5x3xi32]) -> T[5x3xi32]""",
        lambda a, b, c: b.astype("i4") @ (a.astype("i4") + 156).T + c,
    ),
    "padded convolution": (
        "%a: T[1x?x6x2], %w: T[3x3x2x4], %c: T[1x?x3x4]",
        "T[1x?x3x4]",
        """%z = arith.constant 0.0 : f32
        %p = tensor.pad %a low[0, 1, 1, 0] high[0, 1, 1, 0] {
        ^bb0(%i: index, %j: index, %k: index, %l: index): tensor.yield %z : f32
        } : T[1x?x6x2] to T[1x?x8x2]
        %y = linalg.conv_2d_nhwc_hwcf {strides = dense<[1, 2]> : tensor<2xi64>}
          ins(%p, %w : T[1x?x8x2], T[3x3x2x4]) outs(%c : T[1x?x3x4]) -> T[1x?x3x4]""",
        lambda a, w, c: (
            c
            + sum(
                np.pad(a, [(0, 0), (1, 1), (1, 1), (0, 0)])[:, r : r + 7, s : s + 6 : 2] @ w[r, s]
                for r, s in np.ndindex(3, 3)
            )
        ),
    ),
    "difference": ("%a: T[?x5], %b: T[5]", "T[5]", reduction("subf"), lambda a, b: b - a.sum(0)),
    "product": ("%a: T[?x5], %b: T[5]", "T[5]", reduction("mulf"), lambda a, b: b * a.prod(0)),
    "maximum of numbers": (
        "%x: T[?x5], %c: T[5]",
        "T[5]",
        "%a = math.log %x : T[?x5] %b = math.log %c : T[5] " + reduction("maxnumf"),
        lambda x, c: np.fmax(np.log(c), np.fmax.reduce(np.log(x))),
    ),
    "distances": (
        "%a: T[?x4], %b: T[5x4], %c: T[?x5]",
        "T[?x5]",
        "%y = "
        + generic(
            ["i, k", "j, k", "i, j"],
            "ppr",
            "%a, %b : T[?x4], T[5x4]",
            "%c : T[?x5]",
            """(%p: f32, %q: f32, %s: f32): %d = arith.subf %p, %q : f32
            %e = arith.mulf %d, %d : f32 %t = arith.addf %e, %s : f32 linalg.yield %t : f32""",
        ),
        lambda a, b, c: c + ((a[:, None] - b) ** 2).sum(2),
    ),
    "gather": (
        "%a: T[5x3], %n: T[?xi32], %c: T[?x3]",
        "T[?x3]",
        "%y = "
        + generic(
            ["i", "i, j"],
            "pp",
            "%n : T[?xi32]",
            "%c : T[?x3]",
            """(%v: i32, %s: f32): %i = arith.index_cast %v : i32 to index
            %j = linalg.index 1 : index %k = affine.apply affine_map<(d) -> (2 - d)>(%j)
            %e = tensor.extract %a[%i, %k] : T[5x3] %t = math.fma %e, %e, %s : f32
            linalg.yield %t : f32""",
        ),
        lambda a, n, c: a[n, ::-1] ** 2 + c,
    ),
    "skewed maps": (
        "%a: T[9x4], %c: T[4x6]",
        "T[4x6]",
        "%y = "
        + generic(
            ["i + j, j floordiv 2", "i, j"],
            "pp",
            "%a : T[9x4]",
            "%c : T[4x6]",
            "(%v: f32, %s: f32): linalg.yield %v : f32",
        ),
        lambda a, _: a[np.arange(4)[:, None] + np.arange(6), np.arange(6) // 2],
    ),
    "named ops": (
        "%a: T[?x3], %b: T[3]",
        "T[3x?]",
        """%c0 = arith.constant 0 : index %n = tensor.dim %a, %c0 : T[?x3]
        %e = tensor.empty(%n) : T[?x3] %f = tensor.empty(%n) : T[3x?]
        %r = linalg.reduce { arith.subf } ins(%a : T[?x3]) outs(%b : T[3]) dimensions = [0]
        %w = linalg.broadcast ins(%r : T[3]) outs(%e : T[?x3]) dimensions = [0]
        %m = linalg.map { arith.subf } ins(%a, %w : T[?x3], T[?x3]) outs(%e : T[?x3])
        %t = linalg.elementwise kind=#linalg.elementwise_kind<tanh>
          ins(%m : T[?x3]) outs(%e : T[?x3]) -> T[?x3]
        %s = linalg.softmax dimension(1) ins(%t : T[?x3]) outs(%e : T[?x3]) -> T[?x3]
        %q = linalg.reciprocal ins(%s : T[?x3]) outs(%e : T[?x3]) -> T[?x3]
        %y = linalg.transpose ins(%q : T[?x3]) outs(%f : T[3x?]) permutation = [1, 0]""",
        lambda a, b: 1 / softmax(np.tanh(a - (b - a.sum(0)))).T,
    ),
    "slices and shapes": (
        "%a: T[?x6]",
        "T[?]",
        """%c0 = arith.constant 0 : index %c2 = arith.constant 2 : index
        %n = tensor.dim %a, %c0 : T[?x6] %h = arith.divui %n, %c2 : index
        %x = tensor.expand_shape %a [[0], [1, 2]] output_shape [%n, 2, 3] : T[?x6] into T[?x2x3]
        %s = tensor.extract_slice %x[1, 1, 0] [%h, 1, 2] [2, 1, 2] : T[?x2x3] to T[?x2]
        %i = tensor.insert_slice %s into %a[0, 2] [%h, 2] [2, 3] : T[?x2] into T[?x6]
        %v = tensor.extract %a[%c2, %c0] : T[?x6]
        %j = tensor.insert %v into %i[%c0, %c0] : T[?x6]
        %k = tensor.concat dim(0) %j, %a : (T[?x6], T[?x6]) -> T[?x6]
        %y = tensor.collapse_shape %k [[0, 1]] : T[?x6] into T[?]""",
        lambda a: np.concatenate(
            [inserted(inserted(a, np.s_[:6:2, 2::3], a[1::2, 3::2]), (0, 0), a[2, 0]), a]
        ).ravel(),
    ),
    "maximum beside an unused argmax": (
        "%a: T[?x5], %b: T[5], %c: T[5xi64]",
        "T[5]",
        """%y, %unused = linalg.generic {iterator_types = ["reduction", "parallel"],
          indexing_maps = [
          affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (j)>]}
          ins(%a : T[?x5]) outs(%b, %c : T[5], T[5xi64]) { ^bb0(%v: f32, %m: f32, %n: i64):
          %i = linalg.index 0 : index %k = arith.index_cast %i : index to i64
          %t = arith.maximumf %v, %m : f32 %g = arith.cmpf ogt, %v, %m : f32
          %w = arith.select %g, %k, %n : i64 linalg.yield %t, %w : f32, i64
          } -> (T[5], T[5xi64])""",
        lambda a, b, _: np.maximum(b, a.max(0)),
    ),
    "long constants": (
        "%a: T[150]",
        "T[150]",
        f"""%m = arith.constant dense<{str([n % 3 == 0 for n in range(150)]).lower()}> : T[150xi1]
        %h = arith.constant dense<{[n / 4 for n in range(150)]}> : T[150xf16]
        %s = arith.mulf %h, %h : T[150xf16] %w = arith.extf %s : T[150xf16] to T[150]
        %y = linalg.select ins(%m, %a, %w : T[150xi1], T[150], T[150])
          outs(%a : T[150]) -> T[150]""",
        lambda a: np.where(np.arange(150) % 3, (np.arange(150) / 4).astype("f2") ** 2, a),
    ),
    "scalars": (
        "%a: T[3], %s: f32",
        "T[6]",
        """%k = arith.constant dense<[1.5, 0x40000000, -3.0]> : T[3]
        %t = arith.negf %s : f32 %e = tensor.from_elements %s, %t, %s : T[3]
        %m = arith.mulf %e, %k : T[3] %d = arith.addf %m, %a : T[3]
        %y = tensor.pad %d low[1] high[2] { ^bb0(%i: index):
          %n = arith.index_cast %i : index to i32 %f = arith.sitofp %n : i32 to f32
          tensor.yield %f : f32 } : T[3] to T[6]""",
        lambda a, s: np.array([0, *(a + s * np.array([1.5, -2, -3])), 4, 5], "f4"),
    ),
}


def check(text, reference, compiled):
    module = parse(text)
    symbols = re.findall(r"\?(\w+)", str(module))
    feeds = feeds_for(module, **dict.fromkeys(symbols, 7))
    with np.errstate(invalid="ignore"):
        want = {"output": reference(*feeds.values())}
    assert_same(stair.interpret(module, feeds), want)
    if compiled:
        assert_same(stair.compile(module).run(feeds), want)


@pytest.mark.parametrize("name", CASES)
def test_a_text_computes_what_numpy_does(name):
    check(function(*CASES[name][:3]), CASES[name][3], compiled=True)


@pytest.mark.sweep(2)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", CASES)
def test_each_form_that_mlir_prints(reprinted, name, form):
    check(reprinted(function(*CASES[name][:3]), form), CASES[name][3], compiled=False)


@pytest.mark.sweep(6)
@pytest.mark.parametrize(
    "name", [n for n in linalg._SUBSCRIPTS if n != "contract" and "transpose" not in n]
)
def test_a_named_op_has_the_maps_that_mlir_gives_it(reprinted, name):
    """Its result is that of MLIR's own `linalg.generic` for it, whose maps NumPy follows."""
    subscripts = linalg._SUBSCRIPTS[name].split(",")
    letters = sorted(set("".join(subscripts)))
    sizes = {c: 2 if c.isupper() else 2 + n % 3 for n, c in enumerate(letters)}
    slides = any(map(str.isupper, letters))
    rank = sum(map(str.isupper, letters))
    shapes = [[sizes[c] for c in own] for own in subscripts]
    shapes[0] = [
        2 * sizes[c] + 3 if slides and c.upper() in sizes else sizes[c] for c in subscripts[0]
    ]
    types = [f"tensor<{''.join(f'{n}x' for n in shape)}i32>" for shape in shapes]
    types[2:-1] = ["i32"] * len(types[2:-1])
    values = [f"%x{n}" for n in range(len(types))]
    settings = (
        f"{{strides = dense<2> : tensor<{rank}xi64>, dilations = dense<3> : tensor<{rank}xi64>}}"
    )
    text = function(
        ", ".join(map(": ".join, zip(values, types, strict=True))),
        types[-1],
        f"%y = linalg.{name} {settings if slides and name[-1] != 'd' else ''} "
        f"ins({', '.join(values[:-1])} : {', '.join(types[:-1])}) "
        f"outs({values[-1]} : {types[-1]}) -> {types[-1]}",
    )
    general = reprinted(text, "generalized")
    maps = re.findall(r"affine_map<\((.*?)\) -> \((.*?)\)>", general)
    random = np.random.default_rng(0)
    feeds = {f"arg{n}": random.integers(-9, 9, s, "i4") for n, s in enumerate(shapes)}
    indices = [[i for i in own.split(", ") if i] for _, own in maps]
    pairs = zip(indices, shapes, strict=True)
    extents = {
        i: n for own, shape in pairs for i, n in zip(own, shape, strict=True) if " " not in i
    }
    extents |= dict(zip(indices[-1], shapes[-1], strict=True))
    grid = dict(zip(extents, np.indices(extents.values()), strict=True))
    at = [tuple(eval(i, {}, grid) for i in own) for own in indices]
    a, b, *zeros = (x[key] for x, key in zip(list(feeds.values())[:-1], at, strict=False))
    want = [*feeds.values()][-1].copy()
    if "pooling" in name:
        view = "u4" if "unsigned" in name else "i4"
        combine = np.maximum if "max" in name else np.minimum if "min" in name else np.add
        combine.at(want.view(view), at[-1], a.view(view))
    elif want.ndim:
        np.add.at(want, at[-1], (a - zeros[0]) * (b - zeros[1]) if zeros else a * b)
    else:
        want += (a * b).sum()
    for each in (text, general):
        assert_same(stair.interpret(parse(each), feeds), {"output": want})


@pytest.mark.sweep(4)
@pytest.mark.parametrize(
    ("op", "arity", "element"),
    [
        *((op, 1, "f32") for op in ("exp", "log", "abs", "ceil", "floor", "negf", "round", "sqrt")),
        *((op, 1, "f32") for op in ("rsqrt", "square", "tanh", "erf", "reciprocal", "copy")),
        *((op, 2, e) for op in ("add", "sub", "mul", "div", "max", "min") for e in ("f32", "i8")),
        ("powf", 2, "f32"),
        ("div_unsigned", 2, "i8"),
        ("elementwise kind=#linalg.elementwise_kind<min_signed>", 2, "i8"),
        ("elementwise kind=#linalg.elementwise_kind<max_unsigned>", 2, "i8"),
    ],
)
def test_an_elementwise_op_has_the_body_that_mlir_gives_it(reprinted, op, arity, element):
    values = FLOATS if element == "f32" else INTEGERS
    type = f"tensor<{values.size}x{element}>"
    inputs = f"{', '.join(['%a', '%b'][:arity])} : {', '.join([type] * arity)}"
    body = f"%y = linalg.{op} ins({inputs}) outs(%b : {type}) -> {type}"
    text, feeds = (
        function(f"%a: {type}, %b: {type}", type, body),
        {"arg0": values, "arg1": values[::-1]},
    )
    got, want = (stair.interpret(parse(x), feeds) for x in (text, reprinted(text, "generalized")))
    assert_same(got, want)


FLOATS = np.array([0, -0.0, 0.5, -0.5, 1.5, -2.5, 3, 0.49999997, np.inf, -np.inf, np.nan], "f4")
INTEGERS = np.array([1, -1, 2, -2, 7, -7, 100, -127], "i1")
SCALARS = {
    "arith.maxnumf %a, %b": np.fmax,
    "arith.minimumf %a, %b": np.minimum,
    "arith.remf %a, %b": np.fmod,
    "math.copysign %a, %b": np.copysign,
    "math.trunc %a": lambda a, _: np.trunc(a),
    "math.round %a": lambda a, _: np.trunc(a.astype("f8") + np.copysign(0.5, a)),
    "math.exp2 %a": lambda a, _: np.exp2(a),
    "math.log10 %a": lambda a, _: np.log10(a),
    "math.rsqrt %a": lambda a, _: 1 / np.sqrt(a),
    "math.isinf %a": lambda a, _: np.isinf(a),
    "arith.cmpf one, %a, %b": lambda a, b: (a < b) | (a > b),
    "arith.cmpf ueq, %a, %b": lambda a, b: ~((a < b) | (a > b)),
    "arith.cmpf ugt, %a, %b": lambda a, b: ~(a <= b),
    "arith.cmpf une, %a, %b": np.not_equal,
    "arith.cmpi ult, %a, %b": lambda a, b: a.view("u1") < b.view("u1"),
    "arith.cmpi sge, %a, %b": np.greater_equal,
    "arith.floordivsi %a, %b": np.floor_divide,
    "arith.ceildivsi %a, %b": lambda a, b: -(-a // b),
    "arith.remsi %a, %b": np.fmod,
    "arith.divui %a, %b": lambda a, b: a.view("u1") // b.view("u1"),
    "arith.ceildivui %a, %b": lambda a, b: np.ceil(a.view("u1") / b.view("u1")).astype("u1"),
    "arith.maxui %a, %b": lambda a, b: np.maximum(a.view("u1"), b.view("u1")),
}


@pytest.mark.parametrize("op", SCALARS)
def test_scalar_ops_on_tensors_and_in_bodies(op):
    name = op.split()[0]
    values, element = (INTEGERS, "i8") if name.endswith("i") else (FLOATS, "f32")
    result = "i1" if "cmp" in name or "isinf" in name else element
    a, b = (x.ravel() for x in np.meshgrid(values, values))
    with np.errstate(all="ignore"):
        want = SCALARS[op](a, b).astype(bool if result == "i1" else values.dtype)
    source, target = f"tensor<{a.size}x{element}>", f"tensor<{a.size}x{result}>"
    in_body = f"""%y = tensor.generate {{ ^bb0(%i: index):
        %a = tensor.extract %p[%i] : {source} %b = tensor.extract %q[%i] : {source}
        %r = {op} : {element} tensor.yield %r : {result} }} : {target}"""
    for text in (
        function(f"%a: {source}, %b: {source}", target, f"%y = {op} : {source}"),
        function(f"%p: {source}, %q: {source}", target, in_body),
    ):
        assert_same(stair.interpret(parse(text), {"arg0": a, "arg1": b}), {"output": want})


SQUARE = "T[1024x1024]"
PRODUCTS = {
    "named": f"linalg.matmul ins(%a, %b : {SQUARE}, {SQUARE}) outs(%c : {SQUARE}) -> {SQUARE}",
    "generic": generic(
        ["k, i", "i, j", "k, j"],
        "rpp",
        f"%a, %b : {SQUARE}, {SQUARE}",
        f"%c : {SQUARE}",
        """(%p: f32, %q: f32, %s: f32): %m = arith.mulf %p, %q : f32
        %t = arith.addf %m, %s : f32 linalg.yield %t : f32""",
    ),
}


@pytest.mark.parametrize("form", PRODUCTS)
def test_a_product_gets_the_kernel_of_onnx(form):
    body = f"""%z = arith.constant 0.0 : f32 %e = tensor.empty() : {SQUARE}
        %c = linalg.fill ins(%z : f32) outs(%e : {SQUARE}) -> {SQUARE}
        %y = {PRODUCTS[form]}"""
    ours = parse(function(f"%a: {SQUARE}, %b: {SQUARE}", SQUARE, body))
    square = "float[1024, 1024]"
    theirs = onnx_model(
        f"({square} arg0, {square} arg1) => ({square} output) {{ output = MatMul(arg0, arg1) }}"
    )
    texts = [
        re.sub(r' from \[".*?"\]|[@%]\w+', "", str(lowered(each, up_to("vectorize"))))
        for each in (ours, theirs)
    ]
    assert "vector<" in texts[0]
    assert texts[0] == texts[1]


def test_a_padded_convolution_is_one_op():
    module = parse(function(*CASES["padded convolution"][:3]))
    assert (count(module, "graph.conv"), count(module, "graph.pad")) == (1, 0)


def test_a_file_compiles_with_the_sizes_that_its_ops_share(tmp_path):
    (path := tmp_path / "f.mlir").write_text(function(*CASES["dynamic matmul"][:3]))
    model = stair.compile(path)
    shapes = [("arg0_0", "arg0_1"), ("arg0_1", 5), ("arg0_0", 5)]
    assert [tuple(each.shape) for each in model.inputs] == shapes
    with pytest.raises(stair.InputError):
        model(*(np.ones(shape, "f4") for shape in [(2, 3), (4, 5), (2, 5)]))


def test_an_index_out_of_bounds_fails_the_run():
    model = stair.compile(parse(function(*CASES["gather"][:3])))
    with pytest.raises(stair.Error):
        model(np.ones((5, 3), "f4"), np.array([5], "i4"), np.ones((1, 3), "f4"))


def test_a_module_of_xdsl_is_read():
    context = Context()
    for name, load in get_all_dialects().items():
        context.register_dialect(name, load)
    body = """%w = arith.constant dense_resource<stair_test> : T[2] %y = arith.mulf %a, %w : T[2]"""
    blob = '{-# dialect_resources: { builtin: { stair_test: "0x040000000000803F00000040" } } #-}'
    module = Parser(context, function("%a: T[2]", "T[2]", body) + blob).parse_module()
    stair.Pipeline.parse("linalg-to-graph").apply(context, module)
    got = stair.interpret(module, {"arg0": np.array([3, 4], "f4")})
    assert got["output"].tolist() == [3, 8]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("%y = tosa.abs %a : (T[5]) -> T[5]", "tosa.abs is not supported"),
        (reduction("divf"), "a reduction must update"),
        ("%y = arith.addf %b, %c : T[5]", "%c is not defined"),
        ("%y = tensor.extract_slice %b[1] [5] [1] : T[5] to T[5]", "must lie in a dimension of 5"),
        ("%y = tensor.empty() : T[5xf80]", "the type f80 is not supported"),
        ('%y = "tensor.concat"(%b) : (T[5]) -> T[5]', "attributes are invalid"),
        ("%y = call @f(%a, %b) : (T[?x5], T[5]) -> T[5]", "recursion"),
    ],
)
def test_a_refusal_has_its_location(body, words):
    with pytest.raises(stair.Error, match=matching("test.mlir:2:6: error: ", words)):
        parse(function("%a: T[?x5], %b: T[5]", "T[5]", body))


def test_damaged_text_is_refused_or_read():
    text, refused = function(*CASES["slices and shapes"][:3]), 0
    words = list(re.finditer(r"[\w%.]+|\S", text))[2::5]
    for word in words:
        try:
            parse(text[: word.start()] + text[word.end() :])
        except stair.Error:
            refused += 1
    assert refused > len(words) / 2


def test_an_xdsl_module_compiles():
    context = Context()
    for name in ("builtin", "func", "arith"):
        context.load_dialect(get_all_dialects()[name]())
    module = Parser(
        context,
        """func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> {
          %y = arith.addf %x, %x : tensor<2xf32>
          func.return %y : tensor<2xf32>
        }""",
    ).parse_module()
    assert stair.compile(module)(np.array([1, 2], "f4")).tolist() == [2, 4]
