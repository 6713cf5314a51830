// RUN: stair-opt %s --split-input-file --verify-diagnostics --parsing-diagnostics | filecheck %s

stair.main(%a: f32[2], %b: f32[3]) inputs ["a", "b"] outputs ["y"] {
  // CHECK: graph.elementwise (node 'sum'): the shapes [2] and [3] do not agree
  %y = graph.elementwise add %a, %b : f32[3] from ["sum"]
  stair.return %y
}
// -----
stair.main(%a: f32[2, 3]) inputs ["a"] outputs ["y"] {
  // CHECK: the result is f32[3, 2], not f32[2, 3]
  %y = graph.transpose %a order [1, 0] : f32[2, 3]
  stair.return %y
}
// -----
stair.main(%a: i32[2]) inputs ["a"] outputs ["y"] {
  // CHECK: exp is not supported for i32
  %y = graph.elementwise exp %a : i32[2]
  stair.return %y
}
// -----
stair.main(%a: f32[2]) inputs ["a"] outputs ["y"] {
  // CHECK: invalid.mlir:23:30
  %y = graph.elementwise neg %later : f32[2]
  %later = graph.elementwise neg %a : f32[2]
  stair.return %y
}
// -----
stair.kernel @k() {
  // CHECK: arith.negf uses a value before it is defined
  %y = "arith.negf"(%later) : (f32) -> f32
  %later = arith.constant 1.0 : f32
  stair.return
}
// -----
stair.kernel @k(%x: buffer f32[4]) {
  // CHECK: loop.load uses the index 'j', which no loop or axis binds
  loop.for [i: 4] { %v = loop.load %x[j] : f32 }
  stair.return
}
// -----
stair.kernel @k(%x: buffer f32[4]) {
  // CHECK: loop.for binds the index 'i', which is already in use
  loop.for [i: 4] { loop.for [i: 2] {} }
  stair.return
}
// -----
stair.kernel @k(%x: buffer f32[4]) {
  // CHECK: loop.load: i32 does not hold f32
  %v = loop.load %x[0] : i32
  stair.return
}
// -----
stair.main(%a: f32[1]) inputs ["a"] outputs ["y"] {
  // CHECK: the size ?n is no dimension of any input
  %y = graph.broadcast %a : f32[?n]
  stair.return %y
}
// -----
stair.kernel @k(%x: f32[4]) { stair.return %x }
stair.main(%a: f32[5]) inputs ["a"] outputs ["y"] {
  // CHECK: @k is (f32[4]) -> (f32[4]), but is called as (f32[5]) -> (f32[4])
  %y = stair.call @k(%a) : f32[4]
  stair.return %y
}
// -----
stair.main(%n: i64[]) inputs ["n"] outputs ["y"] {
  // CHECK: graph.iota uses the size ?k before it is bound
  %y = graph.iota : i64[?k]
  stair.bind %n symbols [?k]
  stair.return %y
}
// -----
stair.main(%a: f32[?n], %b: f32[3]) inputs ["a", "b"] outputs ["y"] {
  // CHECK: f32[3] is given for f32[?n]
  %y = graph.if 1 <= ?n : f32[?n] { graph.yield %a } { graph.yield %b }
  stair.return %y
}
// -----
stair.main(%x: f32[6]) inputs ["x"] outputs ["y"] {
  // CHECK: is no symbol
  %a = graph.reshape %x : f32[%x, 2]
  %y = graph.reshape %a : f32[6]
  stair.return %y
}
// -----
stair.main(%x: f32[6]) inputs ["x"] outputs ["y"] {
  // CHECK: in f32[n, 2], n is no symbol
  %a = graph.reshape %x : f32[n, 2]
  %y = graph.reshape %a : f32[6]
  stair.return %y
}
