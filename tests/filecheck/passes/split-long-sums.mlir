// RUN: stair-opt %s --split-input-file -p 'decompose,split-long-sums' | filecheck %s

stair.main(%p: f32[3, ?n], %v: f32[?n, 64]) inputs ["p", "v"] outputs ["y"] {
  %y = graph.contract "mk,kd->md" %p, %v : f32[3, 64]
  stair.return %y
}
// CHECK:      [[PARTS:%.*]] = graph.compute over [b: (?n + 127) floordiv 128, m: 3, d: 64]
// CHECK-NEXT:   loop.reduce add over [k: 128]
// CHECK-NEXT:     loop.load %p[m, b * 128 + k] if
// CHECK:      graph.compute over [m: 3, d: 64]
// CHECK-NEXT:   loop.reduce add over [b: (?n + 127) floordiv 128]
// CHECK-NEXT:     loop.load [[PARTS]][b, m, d]

// -----

// Threads can share many rows as they are.
stair.main(%p: f32[100, ?n], %v: f32[?n, 64]) inputs ["p", "v"] outputs ["y"] {
  %y = graph.contract "mk,kd->md" %p, %v : f32[100, 64]
  stair.return %y
}
// CHECK: loop.reduce add over [k: ?n]
