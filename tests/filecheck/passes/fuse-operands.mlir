// RUN: stair-opt %s --split-input-file -p 'set-target{target="cpu:x86-64-v3"},decompose,fuse-operands' | filecheck %s

stair.main(%p: f32[?m, ?n], %v: f16[?n, 64]) inputs ["p", "v"] outputs ["y"] {
  %wide = graph.cast %v : f32[?n, 64]
  %y = graph.contract "mk,kd->md" %p, %wide : f32[?m, 64]
  stair.return %y
}
// CHECK:      stair.main
// CHECK-NEXT: graph.compute {{.*}} role contraction
// CHECK:      [[BITS:%.*]] = loop.load %v[k, d] : i16
// CHECK-NEXT: loop.cast half [[BITS]]

// -----

// The values are as many as the rows, so they are never many for a single row.
stair.main(%p: f32[?n, ?n], %v: f16[?n, 64]) inputs ["p", "v"] outputs ["y"] {
  %wide = graph.cast %v : f32[?n, 64]
  %y = graph.contract "mk,kd->md" %p, %wide : f32[?n, 64]
  stair.return %y
}
// CHECK: loop.cast half
// CHECK: role contraction
