// RUN: stair-opt %s -p 'set-target{target="cpu:x86-64-v3"},decompose,assign-layouts,keep-weights-narrow,pack-bits' | filecheck %s
// RUN: stair-opt %s -p 'set-target{target="webgpu"},decompose,assign-layouts,keep-weights-narrow,pack-bits' | filecheck %s --check-prefix=WORDS

stair.main(%x: f32[12, 65]) inputs ["x"] outputs ["y"] {
  %q = stair.constant "q" : u4[65, 64]
  %w = graph.cast %q : f32[65, 64]
  %y = graph.contract "mk,kn->mn" %x, %w : f32[12, 64]
  stair.return %y
}
// CHECK:      graph.pad {{.*}} : u4[4, 66, 16]
// CHECK:      [[BYTES:%.*]] = graph.bitcast {{.*}} : u8[4, 33, 16, 1]
// CHECK:      loop.load [[BYTES]][n floordiv 16, k floordiv 2, n mod 16, 0] : i8
// CHECK:      arith.shrui

// WORDS:      graph.bitcast {{.*}} : i32[1, 9, 64, 1]
