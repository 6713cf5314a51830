// RUN: stair-opt %s --split-input-file --verify-diagnostics -p check-accesses | filecheck %s
// RUN: not stair-opt %s --split-input-file 2>&1 | filecheck %s --check-prefix FIRST

// From the parser.
stair.main(%x: f32[4]) inputs ["x"] outputs ["y"] {
  %y = graph.elementwise neg %z : f32[4]
}
// CHECK:      errors.mlir:6:30: error: %z is used before it is defined
// CHECK-NEXT: %y = graph.elementwise neg %z : f32[4]
// CHECK-NEXT: ^
// FIRST-NOT:  stair-opt:
// FIRST:      errors.mlir:6:30: error:

// -----
// From one of Stair's verifiers.
stair.main(%x: f32[2, 3]) inputs ["x"] outputs ["y"] {
  %y = graph.transpose %x order [1, 0] : f32[2, 3]
  stair.return %y
}
// CHECK:      errors.mlir:17:8: error: graph.transpose: the result is f32[3, 2], not f32[2, 3]
// CHECK-NEXT: %y = graph.transpose %x order [1, 0] : f32[2, 3]

// -----
// From one of xDSL's.
stair.kernel @k() {
  %i = arith.constant 1 : i32
  loop.for [i: 2] { %f = "arith.addf"(%i, %i) : (i32, i32) -> i32 }
  stair.return
}
// CHECK:      errors.mlir:27:26: error: the IR is invalid: arith.addf:
// CHECK:      loop.for [i: 2] { %f = "arith.addf"

// -----
// From a check of the whole function.
stair.main(%x: f32[4]) inputs ["x"] outputs ["y"] {
  %y = stair.call @missing(%x) : f32[4]
  stair.return %y
}
// CHECK: errors.mlir:36:8: error: {{.*}}there is no kernel @missing

// -----
// From a pass.
stair.main(%x: buffer f32[4], %y: buffer f32[4]) inputs ["x"] outputs ["y"] {
  loop.for [i: 4] {
    %v = loop.load %x[i + 1] : f32
    loop.store %v, %y[i]
  }
  stair.return
}
// CHECK:      errors.mlir:45:10: error: the access to %x at [i + 1] is out of bounds
// CHECK-NEXT: %v = loop.load %x[i + 1] : f32
