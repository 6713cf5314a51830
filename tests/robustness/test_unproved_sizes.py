"""Hand-written IR and kernels whose sizes or indices are wrong only in some runs."""

import numpy as np
import pytest
from checks import assert_compiles_right, matching, onnx_model, parse
from structured import unrolled_too_far

import stair

LEAST, MOST = np.iinfo(np.int64).min, np.iinfo(np.int64).max


def main(arguments, body):
    names = ", ".join(f'"x{number}"' for number in range(arguments.count("%")))
    return parse(
        f'stair.main({arguments}) inputs [{names}] outputs ["y"] {{ {body} stair.return %y }}'
    )


@pytest.mark.parametrize(
    ("op", "fits", "misfits", "words"),
    [
        ("graph.reshape %x : f32[?n * 100000, 8]", 0, 3, "can't become"),
        ("graph.reshape %x : f32[?n floordiv 2, 16]", 4, 3, "can't become"),
        ("graph.slice %x starts [0, 0] steps [2, 1] : f32[?n, 8]", 1, 3, "outside"),
        ("graph.slice %x starts [?n - 3, 0] steps [1, 1] : f32[2, 8]", 3, 2, "outside"),
        ("graph.slice %x starts [1, 0] steps [-1, 1] : f32[?n, 8]", 2, 3, "outside"),
        ("graph.broadcast %x : f32[5, 8]", 1, 3, "broadcast"),
        ("graph.pad %x pads [-3, 0, 0, 0] fill 0.0 : f32[?n - 3, 8]", 4, 2, "negative"),
    ],
)
def test_what_is_not_proved_is_checked_in_the_run(op, fits, misfits, words):
    module = main("%x: f32[?n, 8]", f"%y = {op}")
    model, feeds = assert_compiles_right(module, {"n": fits}), {"x0": np.ones((misfits, 8), "f4")}
    with pytest.raises(stair.InputError, match=matching(words, f"is [{misfits}, 8]")):
        model.run(feeds)
    with pytest.raises(stair.InputError):
        stair.interpret(module, feeds)


def test_a_size_from_data_is_checked_too(target):
    body = "stair.bind %s symbols [?k]  %y = graph.slice %x starts [0] steps [1] : f32[?k]"
    model, x = stair.compile(main("%x: f32[4], %s: i64[1]", body), target), np.ones(4, "f4")
    assert model(x, [4]).shape == (4,)
    with pytest.raises(stair.InputError, match="outside"):
        model(x, [5])


def test_sizes_that_agree_only_once_they_wrap_around():
    model = onnx_model(
        """(float[0] x, int64[2] s) => (float[] y) {
        r = Reshape<allowzero=1>(x, s)  y = Slice(r, a, b) }""",
        a=[5, 5], b=[7, 7],
    )  # fmt: skip
    with pytest.raises(stair.InputError):
        stair.compile(model)(np.ones(0, "f4"), [2**32, 2**32])


def test_an_input_has_no_negative_dimension():
    with pytest.raises(stair.Error, match="negative"):
        main("%x: f32[0 - 1, 2], %y: f32[2]", "")


def test_main_is_not_inside_a_kernel():
    with pytest.raises(stair.Error, match="directly in the module"):
        parse("""stair.kernel @k() {
            stair.main(%x: f32[1]) inputs ["x"] outputs ["y"] { stair.return %x }
            stair.return }""")


@pytest.mark.parametrize("i", ["é", "i.x$"])
def test_an_axis_may_have_any_name(target, i):
    body = f"%e = loop.load %x[{i}] : f32  %f = arith.negf %e : f32  loop.yield %f"
    compute = f"%y = graph.compute over [{i}: ?n] at [{i}] : f32[?n] {{ {body} }}"
    assert stair.compile(main("%x: f32[?n]", compute), target)([1.0]) == -1


def test_a_symbol_has_one_definition():
    twice = "stair.bind %a symbols [?k]  %y = graph.iota : i64[?k]  stair.bind %b symbols [?k]"
    with pytest.raises(stair.Error, match=matching("?k", "bound twice")):
        main("%a: i64[1], %b: i64[1]", twice)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("stair.bind symbols [?k] to [2]", "bound twice"),
        (
            """%b = loop.alloc : buffer f32[?k]
            stair.repeat ?k <= 9 {
              %v = loop.load %b[?k - 1] : f32
              stair.bind symbols [?k] to [?k + 1]
            }""",
            "before its size ?k was bound",
        ),
        (
            """%b = loop.alloc : buffer f32[1]
            %c = loop.resize %b : buffer f32[?k]
            %v = loop.load %b[0] : f32""",
            "before it was resized",
        ),
    ],
)
def test_on_buffers_too(body, words):
    with pytest.raises(stair.Error, match=matching(words)):
        parse(f"""stair.main(%y: buffer f32[]) inputs [] outputs ["y"] {{
            stair.bind symbols [?k] to [1]  {body}  stair.return }}""")


@pytest.mark.parametrize("body", ["", "%z = loop.resize %y : buffer f32[?k floordiv 2]"])
def test_an_output_of_a_late_size_must_be_given_its_memory(body):
    with pytest.raises(stair.Error, match="resized to its own type"):
        parse(f"""stair.main(%s: buffer i64[1], %y: buffer f32[?k]) inputs ["s"] outputs ["y"] {{
            stair.bind %s symbols [?k]  {body}  stair.return }}""")


def test_a_divisor_of_zero(target):
    k = stair.LoopBuilder()
    a, b = k.input("a", ["n"]), k.input("b", ["m"])
    c = k.output("c", b.shape)
    with k.loop("i", a.shape[0]) as i:
        c[i % b.shape[0]] += a[i] + b[i % b.shape[0]]
    model, ones = stair.compile(k.build(), target), np.ones(3, "f4")
    assert model(ones, ones[:2]).tolist() == [4, 2] and model(ones[:0], ones[:0]).size == 0
    with pytest.raises(stair.Error, match="divides by 0"):
        model(ones, ones[:0])


@pytest.mark.parametrize("scale", [1, 4])
@pytest.mark.parametrize("explicit", [False, True])
def test_a_loaded_subscript_that_would_wrap_around(target, explicit, scale):
    body = f"%v = loop.load %at[i] : i64  %e = loop.load %x[%v * {scale}] : f32"
    if explicit:
        module = parse(f"""stair.main(%x: buffer f32[8], %at: buffer i64[1], %y: buffer f32[1])
            inputs ["x", "at"] outputs ["y"] {{
            loop.for [i: 1] {{ {body}  loop.store %e, %y[i] }}  stair.return }}""")
    else:
        compute = f"%y = graph.compute over [i: 1] at [i] : f32[1] {{ {body}  loop.yield %e }}"
        module = main("%x: f32[8], %at: i64[1]", compute)
    model, x = stair.compile(module, target), np.arange(8, dtype="f4")
    assert model(x, [1]) == scale
    for index in (LEAST, MOST, 2**62, -1, 2**32):
        with pytest.raises(stair.Error, match="out of bounds"):
            model(x, [index])


def test_an_index_that_overflows():
    load = "%e = loop.load %x[i * 4611686018427387904] if i * 4611686018427387904 < ?n : f32"
    body = f"%y = graph.compute over [i: ?n] at [i] : f32[?n] {{ {load}  loop.yield %e }}"
    with pytest.raises(stair.Error, match="overflows"):
        stair.compile(main("%x: f32[?n]", body))(np.ones(9, "f4"))


def test_an_empty_loop_whose_extent_overflows():
    module = parse(f"""stair.main(%x: buffer f32[?n], %y: buffer f32[?n])
        inputs ["x"] outputs ["y"] {{
        loop.for [i: ?n floordiv {2**73}] {{ %e = loop.load %x[i] : f32  loop.store %e, %y[i] }}
        stair.return }}""")
    with pytest.raises(stair.Error, match="overflows"):
        stair.compile(module)(np.ones(8, "f4"))


def test_a_mask_too_large_to_search_for_races():
    module = parse("""stair.main(%x: buffer f32[?n], %y: buffer f32[?n])
        inputs ["x"] outputs ["y"] {
        loop.parallel over [i: ?n] {
          %e = loop.load %x[i] : f32
          loop.store %e, %y[i] if i + 9 < ?n * 4611686018427387904
        }
        stair.return }""")
    with pytest.raises(stair.Error, match="overflows"):
        stair.compile(module)(np.ones(8, "f4"))


@pytest.mark.parametrize("op", ["divsi", "divui", "shli", "shrsi", "shrui"])
def test_integer_ops_are_defined_for_every_operand(op):
    loads = "%p = loop.load %a[i] : i64  %q = loop.load %b[i] : i64"
    body = f"{loads}  %r = arith.{op} %p, %q : i64  loop.yield %r"
    module = main(
        "%a: i64[4], %b: i64[4]", f"%y = graph.compute over [i: 4] at [i] : i64[4] {{ {body} }}"
    )
    feeds = {"x0": np.array([7, LEAST, -9, 40]), "x1": np.array([0, -1, 64, 3])}
    np.testing.assert_equal(stair.compile(module).run(feeds), stair.interpret(module, feeds))


def test_code_that_would_be_too_large():
    k = stair.LoopBuilder()
    with pytest.raises(stair.UnsupportedError, match=matching("70,000 lanes", "4,096")):
        k.ramp(0, 1, 70000)
    with pytest.raises(stair.UnsupportedError, match=matching("unrolling j", "the limit is")):
        stair.compile(unrolled_too_far())


def test_a_race_that_only_a_later_iteration_has():
    k = stair.LoopBuilder()
    c = k.output("c", [40])
    with k.loop("r", 3) as r, k.loop("t", 32, bind="thread.x") as t:
        c[t] = c[t + r] + 1
    with pytest.raises(stair.Error, match="same time"):
        stair.compile(k.build())


@pytest.mark.parametrize("device", ["opencl", "opencl-gpu", "opencl:oclgrind", "webgpu"])
def test_threads_see_one_anothers_writes_to_global_memory(opencl, oclgrind, vulkan, device):
    k = stair.LoopBuilder()
    c, d = k.output("c", [34]), k.output("d", [32])
    with k.loop("b", 1, bind="block.x"):
        with k.loop("t", 32, bind="thread.x") as t:
            c[t] = 1.0
        with k.loop("t", 32, bind="thread.x") as t:
            c[t + 2] = 2.0
        with k.loop("t", 32, bind="thread.x") as t:
            d[t] = c[t]
    assert stair.compile(k.build(), device)()[1].tolist() == [1, 1] + [2] * 30
    assert oclgrind() == ""


@pytest.mark.parametrize("extent", ["4 - b * 9", "?n - 6"])
def test_a_negative_extent_has_no_remainder(extent):
    module = parse(f"""
        stair.kernel @k(%x: buffer f32[?n], %y: buffer f32[2, 32]) schedule [vectorize(i, 2)] {{
          loop.for [b: 2] {{
            loop.nest over [i: min({extent}, 8)] {{
              %one = arith.constant 1.0 : f32
              loop.store %one, %y[b, i + 16]
            }}
          }}
          stair.return
        }}
        stair.main(%x: buffer f32[?n], %y: buffer f32[2, 32]) inputs ["x"] outputs ["y"] {{
          stair.call @k(%x, %y)
          stair.return
        }}""")
    assert stair.compile(module)(np.zeros(1, "f4")).sum() == (4 if "b" in extent else 0)
