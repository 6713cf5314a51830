// RUN: stair-opt %s --split-input-file -p 'set-target{target="cpu:x86-64-v3"},decompose,assign-layouts,keep-weights-narrow' | filecheck %s

stair.main(%x: f32[8, 64]) inputs ["x"] outputs ["y"] {
  %w = stair.constant "w" : f16[64, 64]
  %wide = graph.cast %w : f32[64, 64]
  %y = graph.contract "mk,kn->mn" %x, %wide : f32[8, 64]
  stair.return %y
}
// CHECK:      [[P:%.*]] = graph.pack %w {{.*}} : f16[
// CHECK:      [[BITS:%.*]] = loop.load [[P]]{{.*}} : i16
// CHECK-NEXT: loop.cast half [[BITS]] : f32

// -----

// A block's scale is packed too, and stored once for the 32 weights that share it.
stair.main(%x: f32[12, 64]) inputs ["x"] outputs ["y"] {
  %q = stair.constant "q" : i8[2, 32, 64]
  %s = stair.constant "s" : f32[2, 1, 64]
  %blocks = graph.dequantize %q, %s : f32[2, 32, 64]
  %w = graph.reshape %blocks : f32[64, 64]
  %y = graph.contract "mk,kn->mn" %x, %w : f32[12, 64]
  stair.return %y
}
// CHECK:      [[Q:%.*]] = graph.pack {{.*}} : i8[4, 64, 16]
// CHECK-NEXT: [[S:%.*]] = graph.pack {{.*}} : f32[4, 2, 16]
// CHECK:      loop.load [[Q]][n floordiv 16, k, n mod 16] : i8
// CHECK-NEXT: loop.load [[S]][n floordiv 16, k floordiv 32, n mod 16] : f32

// -----

// With a scale for each weight, the parts would take more room than the whole.
stair.main(%x: f32[12, 64]) inputs ["x"] outputs ["y"] {
  %q = stair.constant "q" : i8[64, 64]
  %s = stair.constant "s" : f32[64, 64]
  %w = graph.dequantize %q, %s : f32[64, 64]
  %y = graph.contract "mk,kn->mn" %x, %w : f32[12, 64]
  stair.return %y
}
// CHECK: graph.pack %w {{.*}} : f32[4, 64, 16]

// -----

// No panel holds whole blocks of 28 columns, so each scale is stored for every 4.
stair.main(%x: f32[12, 64]) inputs ["x"] outputs ["y"] {
  %q = stair.constant "q" : i8[64, 4, 28]
  %s = stair.constant "s" : f32[64, 4, 1]
  %blocks = graph.dequantize %q, %s : f32[64, 4, 28]
  %w = graph.reshape %blocks : f32[64, 112]
  %y = graph.contract "mk,kn->mn" %x, %w : f32[12, 112]
  stair.return %y
}
// CHECK: graph.broadcast {{.*}} : f32[64, 4, 7]
// CHECK: loop.load {{.*}}[n floordiv 16, k, (n floordiv 4) mod 4] : f32
