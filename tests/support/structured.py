"""Kernels of structured ops, written by hand, that no front end makes."""

from checks import parse

import stair

ARGMAX = """
  %lowest = arith.constant 0xFF800000 : f32
  %none = arith.constant 1000000 : i64
  %best, %where = loop.reduce_tuple %lowest, %none over [k: ?k] : f32, i64 {
    %v = loop.load %x[i, k] : f32
    %at = loop.index k : i64
    loop.yield %v, %at
  } combine (%a: f32, %p: i64, %b: f32, %q: i64) {
    %less = loop.compare olt %a, %b : i1
    %tie = loop.compare oeq %a, %b : i1
    %earlier = loop.compare slt %q, %p : i1
    %wins_tie = arith.andi %tie, %earlier : i1
    %take = arith.ori %less, %wins_tie : i1
    %larger = loop.select %take, %b, %a : f32
    %its = loop.select %take, %q, %p : i64
    loop.yield %larger, %its
  }
  %index = loop.cast signed %where : f32
  %scale = arith.constant 100.0 : f32
  %scaled = arith.mulf %best, %scale : f32
  %r = arith.addf %scaled, %index : f32"""

LOG_SUM_EXP = """
  %lowest = arith.constant -3.0e38 : f32
  %zero = arith.constant 0.0 : f32
  %max, %sum = loop.reduce_tuple %lowest, %zero over [k: ?k] : f32, f32 {
    %v = loop.load %x[i, k] : f32
    %one = arith.constant 1.0 : f32
    loop.yield %v, %one
  } combine (%m: f32, %s: f32, %n: f32, %t: f32) {
    %top = arith.maximumf %m, %n : f32
    %dm = arith.subf %m, %top : f32
    %dn = arith.subf %n, %top : f32
    %em = math.exp %dm : f32
    %en = math.exp %dn : f32
    %left = arith.mulf %s, %em : f32
    %right = arith.mulf %t, %en : f32
    %both = arith.addf %left, %right : f32
    loop.yield %top, %both
  }
  %log = math.log %sum : f32
  %r = arith.addf %max, %log : f32"""

# The combiner uses a value that differs from row to row, and one of the results is an i1.
CAPPED_SUM = """
  %first = loop.load %x[i, 0] if 0 < ?k : f32
  %size = math.absf %first : f32
  %cap = arith.mulf %size, %size : f32
  %zero = arith.constant 0.0 : f32
  %no = arith.constant false
  %sum, %any = loop.reduce_tuple %zero, %no over [k: ?k] : f32, i1 {
    %v = loop.load %x[i, k] : f32
    %above = loop.compare olt %size, %v : i1
    %term = loop.cast unsigned %above : f32
    loop.yield %term, %above
  } combine (%s: f32, %p: i1, %t: f32, %q: i1) {
    %both = arith.addf %s, %t : f32
    %capped = arith.minimumf %both, %cap : f32
    %either = arith.ori %p, %q : i1
    loop.yield %capped, %either
  }
  %minus = arith.constant -1.0 : f32
  %r = loop.select %any, %sum, %minus : f32"""


def kernels(arguments, result, body, *schedules):
    """A model with a kernel and an output for each schedule. None asks for the default one."""
    declared = ", ".join(f"%{name}: {type}" for name, type in arguments.items())
    passed = ", ".join(f"%{name}" for name in arguments)
    text, calls = "", ""
    for number, schedule in enumerate(schedules):
        given = "" if schedule is None else f"schedule [{schedule}]"
        text += f"stair.kernel @k{number}({declared}) {given} {{ {body}  stair.return %y }}\n"
        calls += f"%y{number} = stair.call @k{number}({passed}) : {result}\n"
    outputs = [f"y{number}" for number in range(len(schedules))]
    names = f"inputs {list(arguments)} outputs {outputs}".replace("'", '"')
    returned = ", ".join(f"%{name}" for name in outputs)
    return parse(f"{text} stair.main({declared}) {names} {{ {calls} stair.return {returned} }}")


def row_reduction(body, *schedules):
    compute = f"%y = graph.compute over [i: 11] at [i] : f32[11] {{ {body}  loop.yield %r }}"
    return kernels({"x": "f32[11, ?k]"}, "f32[11]", compute, *schedules)


def narrow_product(stored, wide):
    kind = "unsigned" if stored == "u8" else "signed"
    element, product = stored.replace("u", "i"), "muli" if wide == "i32" else "mulf"
    return f"""%y = graph.compute over [m: 13, n: 37] at [m, n] : {wide}[13, 37] {{
      %sum = loop.reduce add over [k: 21] : {wide} {{
        %p = loop.load %a[m, k] : {element}
        %q = loop.load %w[k, n] : {element}
        %wide_p = loop.cast {kind} %p : {wide}
        %wide_q = loop.cast {kind} %q : {wide}
        %product = arith.{product} %wide_p, %wide_q : {wide}
        loop.yield %product
      }}
      loop.yield %sum
    }}"""


def attention(*schedules):
    """One op: the softmax is online, and a sum of products is nested in its reduction."""
    compute = """%y = graph.compute over [i: 5, d: 12] at [i, d] : f32[5, 12] {
      %lowest = arith.constant -3.0e38 : f32
      %zero = arith.constant 0.0 : f32
      %max, %sum, %mixed = loop.reduce_tuple %lowest, %zero, %zero over [j: 19] : f32, f32, f32 {
        %score = loop.reduce add over [c: 6] : f32 {
          %query = loop.load %q[i, c] : f32
          %key = loop.load %k[j, c] : f32
          %product = arith.mulf %query, %key : f32
          loop.yield %product
        }
        %one = arith.constant 1.0 : f32
        %value = loop.load %v[j, d] : f32
        loop.yield %score, %one, %value
      } combine (%m: f32, %s: f32, %a: f32, %n: f32, %t: f32, %b: f32) {
        %top = arith.maximumf %m, %n : f32
        %dm = arith.subf %m, %top : f32
        %dn = arith.subf %n, %top : f32
        %em = math.exp %dm : f32
        %en = math.exp %dn : f32
        %scaled_s = arith.mulf %s, %em : f32
        %scaled_a = arith.mulf %a, %em : f32
        %new_s = math.fma %t, %en, %scaled_s : f32
        %new_a = math.fma %b, %en, %scaled_a : f32
        loop.yield %top, %new_s, %new_a
      }
      %r = arith.divf %mixed, %sum : f32
      loop.yield %r
    }"""
    types = {"q": "f32[5, 6]", "k": "f32[19, 6]", "v": "f32[19, 12]"}
    return kernels(types, "f32[5, 12]", compute, *schedules)


def unrolled_too_far():
    k = stair.LoopBuilder()
    y = k.output("y", [256, 256, 256])
    with (
        k.loop("i", 256, unroll=256) as i,
        k.loop("j", 256, unroll=256) as j,
        k.loop("n", 256, unroll=256) as n,
    ):
        y[i, j, n] = 1.0
    return k.build()
