// RUN: stair-opt %s -p 'set-target{target="cpu:x86-64-v3"},pair-integers' | filecheck %s

// The product and the other users of %x share one subtraction of the zero point.
stair.main(%a: u8[3, 8], %z: u8[], %b: i8[8, 8], %s: f32[]) inputs ["a", "z", "b", "s"] outputs ["y"] {
  // CHECK: %[[D:.*]] = graph.elementwise sub {{.*}} : i16[3, 8]
  // CHECK-NEXT: %x = graph.dequantize %[[D]], %s : f32[3, 8]
  // CHECK-NEXT: graph.elementwise neg %x
  // CHECK: graph.reshape %[[D]] : i16[3, 1, 8]
  // CHECK: product pairs
  %x = graph.dequantize %a, %z, %s : f32[3, 8]
  %n = graph.elementwise neg %x : f32[3, 8]
  %w = graph.dequantize %b, %s : f32[8, 8]
  %p = graph.contract "mk,kn->mn" %x, %w : f32[3, 8]
  %y = graph.elementwise add %p, %n : f32[3, 8]
  stair.return %y
}
