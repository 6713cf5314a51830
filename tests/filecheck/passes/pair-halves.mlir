// RUN: stair-opt %s -p 'set-target{target="cuda:sm_80"},decompose,fuse,pair-halves' | filecheck %s
// RUN: stair-opt %s -p 'set-target{target="cuda:sm_80+tf32"},decompose,fuse,pair-halves' | filecheck %s --check-prefix TF32
// RUN: stair-opt %s -p 'set-target{target="cuda:sm_70"},decompose,fuse,pair-halves' | filecheck %s --check-prefix NONE

stair.main(%a: f16[32, 63], %b: f16[63, 32], %c: f32[32, 63], %v: f16[1, 63]) inputs ["a", "b", "c", "v"] outputs ["halves", "mixed", "thin"] {
  %x = graph.cast %a : f32[32, 63]
  %y = graph.cast %b : f32[63, 32]
  %row = graph.cast %v : f32[1, 63]

  // The second half of an odd sum is one term short.
  // CHECK:      loop.reduce add over [k: 32]
  // CHECK:      loop.load {{%\w+}}[m, k]
  // CHECK:      loop.load {{%\w+}}[m, k + 32] if k <= 30
  // CHECK:      loop.dot_floats f16
  // TF32:       loop.dot_floats f16
  %halves = graph.contract "mk,kn->mn" %x, %y : f32[32, 32]

  // One operand has more bits.
  // CHECK:      loop.reduce add over [k: 63]
  // CHECK-NOT:  loop.dot_floats
  // TF32:       loop.reduce add over [k: 63]
  // TF32:       loop.dot_floats tf32
  %mixed = graph.contract "mk,kn->mn" %c, %y : f32[32, 32]

  // A vector fills no instruction.
  // TF32-NOT:   loop.dot_floats
  // NONE-NOT:   loop.dot_floats
  %thin = graph.contract "mk,kn->mn" %row, %y : f32[1, 32]
  stair.return %halves, %mixed, %thin
}
