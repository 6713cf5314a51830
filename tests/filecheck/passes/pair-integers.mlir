// RUN: stair-opt %s -p 'set-target{target="cpu:x86-64-v3"},pair-integers' | filecheck %s
// RUN: stair-opt %s -p 'set-target{target="cpu:aarch64"},pair-integers' | filecheck %s --check-prefix PLAIN
// RUN: stair-opt %s -p 'set-target{target="cpu:x86-64-v3" quad-lanes=8},pair-integers' | filecheck %s --check-prefix QUADS
// RUN: stair-opt %s -p 'set-target{target="cpu:aarch64-dotprod"},pair-integers' | filecheck %s --check-prefix SIGNED

stair.main(%a: u8[3, 7], %b: i8[7, 4], %c: i32[7, 4], %zero: u8[], %zeros: i8[4])
    inputs ["a", "b", "c", "zero", "zeros"] outputs ["cast", "wide", "offset", "columns"] {
  // A cast of narrow integers is a dequantisation with no zero point.
  %p = graph.cast %a : i32[3, 7]
  %q = graph.cast %b : i32[7, 4]
  // CHECK: graph.pad {{.*}} : u8[3, 1, 8]
  // CHECK: graph.reshape {{.*}} : i32[3, 4]
  // CHECK: graph.contract "mk,kn->mn" {{.*}} product pairs : i32[3, 4]
  // QUADS: graph.reshape {{.*}} : i32[3, 2]
  // QUADS: graph.contract "mk,kn->mn" {{.*}} product quads : i32[3, 4]
  // SIGNED: stair.constant {{.*}}-128
  // SIGNED: graph.contract "mk,kn->mn" {{.*}} product signed_quads : i32[3, 4]
  %cast = graph.contract "mk,kn->mn" %p, %q : i32[3, 4]

  // CHECK-NEXT: graph.contract "mk,kn->mn" %p, %c : i32[3, 4]
  // QUADS-NEXT: graph.contract "mk,kn->mn" %p, %c : i32[3, 4]
  %wide = graph.contract "mk,kn->mn" %p, %c : i32[3, 4]

  // Quads add the zero point back, and take its share from the result.
  // CHECK: graph.elementwise sub {{.*}} : i16[3, 7]
  // CHECK: product pairs
  // QUADS: product quads
  // QUADS: graph.contract "mk,kn->mn" {{.*}}, %q : i32[1, 4]
  // QUADS-NEXT: graph.elementwise mul
  // QUADS-NEXT: graph.elementwise sub {{.*}} : i32[3, 4]
  %x = graph.dequantize %a, %zero : i32[3, 7]
  %offset = graph.contract "mk,kn->mn" %x, %q : i32[3, 4]

  // `%x` is packed only once. In quads, the weights' zero points need the sums of its rows too.
  // CHECK-NOT: i16[3, 1, 8]
  // CHECK: graph.elementwise sub {{.*}} : i16[7, 4]
  // CHECK-NOT: i16[3, 1, 8]
  // CHECK: product pairs
  // QUADS: product quads : i32[3, 4]
  // QUADS: product quads : i32[3, 1]
  %w = graph.dequantize %b, %zeros : i32[7, 4]
  %columns = graph.contract "mk,kn->mn" %x, %w : i32[3, 4]
  stair.return %cast, %wide, %offset, %columns
}
// PLAIN-NOT: pairs
// PLAIN: stair.return
