// RUN: stair-opt %s -p 'set-target{target="cpu:x86-64-v3"},decompose,assign-layouts,keep-weights-narrow' | filecheck %s
// RUN: stair-opt %s -p 'set-target{target="cpu:x86-64-v2"},decompose,assign-layouts,keep-weights-narrow' | filecheck %s --check-prefix=OLD

stair.main(%x: f32[8, 64]) inputs ["x"] outputs ["y"] {
  %one = stair.constant [1.0] : f16[]
  %w = graph.broadcast %one : f16[64, 64]
  %wide = graph.cast %w : f32[64, 64]
  %y = graph.contract "mk,kn->mn" %x, %wide : f32[8, 64]
  stair.return %y
}
// CHECK:      [[P:%.*]] = graph.pack %w {{.*}} : f16[
// CHECK:      [[BITS:%.*]] = loop.load [[P]]{{.*}} : i16
// CHECK-NEXT: loop.cast half [[BITS]] : f32

// This processor has no instruction for the conversion.
// OLD: graph.pack %wide {{.*}} : f32[
