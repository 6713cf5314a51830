// RUN: stair-opt %s -p merge-products --split-input-file | filecheck %s

stair.main(%x: f32[?m, 2]) inputs ["x"] outputs ["q", "k"] {
  %a = stair.constant [1, 2, 3, 4] : f32[2, 2]
  %q = graph.contract "mk,kn->mn" %x, %a : f32[?m, 2]
  %b = stair.constant [5, 6] : f32[2, 1]
  %k = graph.contract "mk,kn->mn" %x, %b : f32[?m, 1]
  stair.return %q, %k
}
// CHECK:      [[W:%.*]] = graph.concat %a, %b axis 1 : f32[2, 3]
// CHECK-NEXT: [[Y:%.*]] = graph.contract "mk,kn->mn" %x, [[W]] : f32[?m, 3]
// CHECK-NEXT: graph.slice [[Y]] starts [0, 0] steps [1, 1] : f32[?m, 2]
// CHECK-NEXT: graph.slice [[Y]] starts [0, 2] steps [1, 1] : f32[?m, 1]

// -----
// Operands that are not constant would have to be joined in each run.
stair.main(%x: f32[?m, 2], %a: f32[2, 2], %b: f32[2, 1]) inputs ["x", "a", "b"] outputs ["c", "d"] {
  %c = graph.contract "mk,kn->mn" %x, %a : f32[?m, 2]
  %d = graph.contract "mk,kn->mn" %x, %b : f32[?m, 1]
  stair.return %c, %d
}
// CHECK:     outputs ["c", "d"]
// CHECK-NOT: graph.concat
// CHECK:     stair.return
