// RUN: stair-opt %s -p 'set-target{target="cpu:x86-64-v3"},multiply-by-blocks' | filecheck %s
// RUN: stair-opt %s -p 'set-target{target="cpu:aarch64-dotprod"},multiply-by-blocks' | filecheck %s --check-prefix=ARM
// RUN: stair-opt %s -p 'set-target{target="cpu:aarch64"},multiply-by-blocks' | filecheck %s --check-prefix=NONE

stair.main(%a: i8[8, 2, 32], %s: f32[8, 2, 1]) inputs ["a", "s"] outputs ["y"] {
  %nibbles = stair.constant "q" : u4[64, 2, 32]
  %q = graph.cast %nibbles : u8[64, 2, 32]
  %z = stair.constant [8] : u8[]
  %t = stair.constant "t" : f32[64, 2, 1]
  %x = graph.dequantize %a, %s : f32[8, 2, 32]
  %w = graph.dequantize %q, %z, %t : f32[64, 2, 32]
  %y = graph.contract "mbj,nbj->mn" %x, %w : f32[8, 64]
  stair.return %y
}
// CHECK:         arith.constant -8.000000e+00
// CHECK:         graph.pack {{.*}} : i32[4, 2, 1, 4, 16]
// CHECK:         role contraction [i: row, n: column, b: reduction] packed operand 1 axis n block 16
// CHECK-COUNT-8: loop.dot_byte_pairs
// CHECK:         loop.dot_pairs
// CHECK:         math.fma

// ARM-COUNT-8: loop.dot_signed_quads
// ARM-NOT:     loop.dot_pairs

// NONE: graph.contract "mbj,nbj->mn"
