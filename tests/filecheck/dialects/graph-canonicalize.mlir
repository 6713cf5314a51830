// RUN: stair-opt %s -p canonicalize,cse,dce --split-input-file | filecheck %s
// RUN: stair-opt %s -p simplify --split-input-file | filecheck %s

// xDSL's own passes apply the same patterns as `simplify`.
stair.main(%x: f32[2, 3]) inputs ["x"] outputs ["y"] {
  %a = graph.reshape %x : f32[6] from ["a"]
  %b = graph.reshape %a : f32[3, 2] from ["b"]
  %c = graph.cast %b : f32[3, 2]
  %unused = graph.elementwise exp %c : f32[3, 2]
  %d = graph.elementwise tanh %c : f32[3, 2]
  %e = graph.elementwise tanh %c : f32[3, 2]
  %y = graph.elementwise sub %d, %e : f32[3, 2]
  stair.return %y
}
// CHECK:      stair.main
// CHECK-NEXT: [[B:%\w+]] = graph.reshape %x : f32[3, 2] from ["a", "b"]
// CHECK-NEXT: %d = graph.elementwise tanh [[B]]
// CHECK-NEXT: %y = graph.elementwise sub %d, %d

// -----
stair.main(%x: f32[2, 3, 4]) inputs ["x"] outputs ["y"] {
  %last = stair.constant [-1] : i64[]
  %three = stair.constant [3.0] : f32[]
  %a = graph.transpose %x order [1, 2, 0] : f32[3, 4, 2]
  %b = graph.transpose %a order [0, 2, 1] : f32[3, 2, 4]
  %c = graph.gather %b, %last axis 0 : f32[2, 4]
  %y = graph.elementwise pow %c, %three : f32[2, 4]
  stair.return %y
}
// CHECK:      stair.main
// CHECK-NEXT: graph.transpose %x order [1, 0, 2]
// CHECK-NEXT: graph.slice {{.*}} starts [2, 0, 0]
// CHECK-NEXT: [[C:%\w+]] = graph.reshape
// CHECK-NEXT: [[SQUARE:%\w+]] = graph.elementwise mul [[C]], [[C]]
// CHECK-NEXT: graph.elementwise mul [[SQUARE]], [[C]]

// -----
// A 1 that adds a dimension stays, and so does a 0, which would turn -0 into 0.
stair.main(%x: f32[3]) inputs ["x"] outputs ["y"] {
  %one = stair.constant [1.0] : f32[1, 1]
  %zero = stair.constant [0.0] : f32[]
  %a = graph.elementwise mul %x, %one : f32[1, 3]
  %b = graph.elementwise add %a, %zero : f32[1, 3]
  %y = graph.softmax %b axes [1] : f32[1, 3]
  stair.return %y
}
// CHECK:      %a = graph.elementwise mul %x, %one
// CHECK-NEXT: %b = graph.elementwise add %a, %zero
// CHECK-NEXT: %y = graph.softmax %b

// -----
// The loop appends to %a in place. What comes before %b would move it, so it is still copied.
stair.main(%x: f32[2]) inputs ["x"] outputs ["y", "z"] {
  %y, %z = graph.loop %x, %x symbols [?i, ?n] first [0, 2] when ?i <= 4 : f32[?n], f32[?n] (%a: f32[?n], %b: f32[?n]) {
    %head = graph.slice %a starts [0] steps [1] : f32[2]
    %longer = graph.concat %a, %head axis 0 : f32[?n + 2]
    %moved = graph.concat %x, %b axis 0 : f32[?n + 2]
    graph.yield %longer, %moved sizes [?i + 1, ?n + 2]
  }
  stair.return %y, %z
}
// CHECK:      graph.loop %x, %x {{.*}} grows [0]
// CHECK-NEXT: %head = graph.slice %a
// CHECK-NEXT: %moved = graph.concat %x, %b
// CHECK-NEXT: graph.yield %head, %moved
