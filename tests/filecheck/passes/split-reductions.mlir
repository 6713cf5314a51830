// RUN: stair-opt %s --split-input-file -p 'set-target{target="cuda:sm_80"},decompose,fuse,split-reductions' | filecheck %s

// The pieces are a batch of products, and the epilogue waits for their sum.
stair.main(%x: f32[32, 4096], %w: f32[4096, 64]) inputs ["x", "w"] outputs ["y"] {
  %p = graph.contract "mk,kn->mn" %x, %w : f32[32, 64]
  %y = graph.elementwise mul %p, %p : f32[32, 64]
  stair.return %y
}
// CHECK:      [[PARTS:%.*]] = graph.compute over [b: [[COUNT:[0-9]+]], m: 32, n: 64] at [b, m, n] role contraction
// CHECK-NEXT:   loop.reduce add over [k: [[SIZE:[0-9]+]]]
// CHECK-NEXT:     loop.load %x[m, b * [[SIZE]] + k] : f32
// CHECK:      graph.compute over [m: 32, n: 64]
// CHECK-NEXT:   loop.reduce add over [b: [[COUNT]]]
// CHECK-NEXT:     loop.load [[PARTS]][b, m, n]
// CHECK:        arith.mulf

// -----

// A product that fills the device stays whole.
stair.main(%x: f32[2048, 4096], %w: f32[4096, 2048]) inputs ["x", "w"] outputs ["y"] {
  %y = graph.contract "mk,kn->mn" %x, %w : f32[2048, 2048]
  stair.return %y
}
// CHECK: loop.reduce add over [k: 4096]

// -----

// Past the end of a symbolic length, the terms are neutral.
stair.main(%x: f32[?n]) inputs ["x"] outputs ["y"] {
  %y = graph.reduce mul %x axes [0] : f32[1]
  stair.return %y
}
// CHECK:      graph.compute over [b: (?n + 4095) floordiv 4096]
// CHECK-NEXT:   loop.reduce mul over [r: 4096]
// CHECK-NEXT:     loop.load %x[b * 4096 + r] if
// CHECK:          arith.constant 1.0
// CHECK:      loop.reduce mul over [b: (?n + 4095) floordiv 4096]

// -----

// A short one is not worth a second launch.
stair.main(%x: f32[5000]) inputs ["x"] outputs ["y"] {
  %y = graph.reduce add %x axes [0] : f32[1]
  stair.return %y
}
// CHECK: loop.reduce add over [r: 5000]
