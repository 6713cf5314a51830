"""The writer of LLVM IR numbers values and moves them out of loops, but never out of a guard."""

import numpy as np
from checks import parse

import stair
from stair.targets.descriptions.detection import find_target
from stair.targets.emitters.llvm.unit import Unit
from stair.targets.emitters.llvm.writer import Writer


def line_of(writer, text):
    (number,) = (n for n, line in enumerate(writer.lines) if text in line)
    return number


def test_a_pure_instruction_is_written_once_before_the_loops_that_leave_it_alone():
    writer = Writer(Unit(find_target("cpu")))
    with writer.counting("i", "0", "%m") as (i, _, _), writer.counting("j", "0", "%n") as (j, _, _):
        row = writer.pure(f"mul i64 {i}, {writer.pure('shl i64 %n, 2')}")
        assert writer.pure(f"xor i64 {row}, {j}") == writer.pure(f"xor i64 {row}, {j}")
    order = [line_of(writer, text) for text in ("shl", f"{i} = phi", "mul", f"{j} = phi", "xor")]
    assert order == sorted(order)


def test_a_value_from_a_loop_that_may_not_run_is_not_used_after_it():
    writer = Writer(Unit(find_target("cpu")))
    with writer.counting("i", "0", "%n"):
        inside = writer.pure("shl i64 %n, 2")
    assert writer.pure("shl i64 %n, 2") != inside


def test_a_load_stays_in_a_loop_that_writes_its_buffer():
    module = parse("""
        stair.kernel @k(%x: buffer f32[1], %y: buffer f32[1]) {
          %first = loop.load %x[0] : f32
          loop.store %first, %y[0]
          loop.for serial [i: 5] {
            %a = loop.load %y[0] : f32
            %b = loop.load %x[0] : f32
            %sum = arith.addf %a, %b : f32
            loop.store %sum, %y[0]
          }
          stair.return
        }
        stair.main(%x: buffer f32[1], %y: buffer f32[1]) inputs ["x"] outputs ["y"] {
          stair.call @k(%x, %y)
          stair.return
        }""")
    assert stair.compile(module)(np.array([2], "f4")) == 12
