// RUN: stair-opt %s -p 'set-target{target="cpu:x86-64-v3"},pair-integers' | filecheck %s

stair.main(%a: u8[3, 8], %b: i8[4, 8], %h: i16[3, 1024], %g: i8[4, 1024], %s: f32[], %rows: f32[4, 1], %terms: f32[8])
    inputs ["a", "b", "h", "g", "s", "rows", "terms"] outputs ["scaled", "varying", "long"] {
  // The integers are transposed, and the scales wait until after the sum.
  // CHECK: graph.transpose {{.*}} order [1, 0] : i8[8, 4]
  // CHECK: product pairs : i32[3, 4]
  // CHECK-NEXT: graph.cast {{.*}} : f32[3, 4]
  // CHECK-NEXT: graph.elementwise mul {{.*}} : f32[1, 4]
  // CHECK-NEXT: graph.elementwise mul {{.*}} : f32[3, 4]
  %x = graph.dequantize %a, %s : f32[3, 8]
  %w = graph.dequantize %b, %rows : f32[4, 8]
  %t = graph.transpose %w order [1, 0] : f32[8, 4]
  %scaled = graph.contract "mk,kn->mn" %x, %t : f32[3, 4]

  // A scale that varies along the sum can't wait.
  // CHECK: graph.contract "mk,nk->mn" %x, %v : f32[3, 4]
  %v = graph.dequantize %b, %terms : f32[4, 8]
  %varying = graph.contract "mk,nk->mn" %x, %v : f32[3, 4]

  // 1024 * 32768 * 128 does not fit in an i32.
  // CHECK: graph.contract "mk,nk->mn" %y, %u : f32[3, 4]
  %y = graph.dequantize %h, %s : f32[3, 1024]
  %u = graph.dequantize %g, %s : f32[4, 1024]
  %long = graph.contract "mk,nk->mn" %y, %u : f32[3, 4]
  stair.return %scaled, %varying, %long
}
