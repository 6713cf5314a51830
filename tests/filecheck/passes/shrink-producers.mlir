// RUN: stair-opt %s -p decompose,shrink-producers --split-input-file | filecheck %s

stair.main(%x: f32[197, 8], %w: f32[8, 4]) inputs ["x", "w"] outputs ["y"] {
  %t = graph.contract "mk,kn->mn" %x, %w : f32[197, 4]
  %y = graph.slice %t starts [7, 0] steps [1, 1] : f32[3, 4]
  stair.return %y
}
// CHECK: graph.compute over [m: 3, n: 4] {{.*}} : f32[3, 4]
// CHECK: loop.load %x[m + 7, k]

// -----
// A result is needed whole.
stair.main(%x: f32[197, 8], %w: f32[8, 4]) inputs ["x", "w"] outputs ["t", "y"] {
  %t = graph.contract "mk,kn->mn" %x, %w : f32[197, 4]
  %y = graph.slice %t starts [7, 0] steps [1, 1] : f32[3, 4]
  stair.return %t, %y
}
// CHECK: graph.compute over [m: 197, n: 4]
