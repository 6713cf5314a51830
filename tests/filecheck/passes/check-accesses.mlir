// RUN: stair-opt %s -p check-accesses --split-input-file --verify-diagnostics | filecheck %s

// The branch proves the store. The load is masked and flagged.
stair.kernel @k(%x: buffer f32[?m], %y: buffer f32[?n]) {
  loop.for [i: ?n + 7] {
    loop.if i < ?n likely { %v = loop.load %x[i] : f32  loop.store %v, %y[i] }
  }
  stair.return
}
stair.main(%x: buffer f32[?m], %z: buffer f32[?n], %y: buffer f32[?n]) inputs ["x", "z"] outputs ["y"] {
  stair.call @k(%x, %y)
  stair.return
}
// CHECK:      loop.if i + 1 <= ?n likely {
// CHECK:      loop.store {{%\w+}}, {{%\w+}}[] if ?m <= i
// CHECK-NEXT: %v = loop.load %x[i] if i + 1 <= ?m : f32
// CHECK-NEXT: loop.store %v, %y[i]{{$}}
// CHECK:      updates ["y"]
// CHECK:      stair.call @k(%x, %y, [[FLAG:%\w+]])
// CHECK-NEXT: stair.check [[FLAG]] message "in @k, an access to %x is out of bounds"

// -----
stair.main(%x: f32[4]) inputs ["x"] outputs ["y"] {
  %y = graph.compute over [i: 4] at [i floordiv 2] : f32[4] {
    %v = loop.load %x[i] : f32
    loop.yield %v
  }
  stair.return %y
}
// CHECK: the iterations of the loop i can't run at the same time

// -----
stair.main(%x: buffer f32[?n], %y: buffer f32[4]) inputs ["x"] outputs ["y"] {
  loop.nest over [i: 4] { %v = loop.load %x[i] : f32  loop.store %v, %y[i] }
  stair.return
}
// CHECK: the access to %x at [i] can't be proved in bounds

// -----
// A divisor that may be 0 is guarded. A positive constant is not.
stair.main(%x: buffer i32[2], %y: buffer i32[1]) inputs ["x"] outputs ["y"] {
  %a = loop.load %x[0] : i32
  %b = loop.load %x[1] : i32
  %three = arith.constant 3 : i32
  %third = arith.divui %a, %three : i32
  %q = arith.divui %third, %b : i32
  loop.store %q, %y[0]
  stair.return
}
// CHECK:     %third = arith.divui %a, %three
// CHECK:     loop.compare {{eq|ne}} %b,
// CHECK-NOT: arith.divui %third, %b
// CHECK:     loop.store %q
