// RUN: stair-opt %s -p 'set-target{target="cpu:x86-64-v3"},decompose,assign-layouts,share-weights' | filecheck %s

stair.main(%ids: i64[12]) inputs ["ids"] outputs ["y"] {
  %w = stair.constant "w" : f32[64, 32]
  %x = graph.gather %w, %ids axis 0 : f32[12, 32]
  %y = graph.contract "mk,nk->mn" %x, %w : f32[12, 64]
  stair.return %y
}
// CHECK:     [[P:%.*]] = graph.pack %w {{.*}} : f32[4, 32, 16]
// CHECK-NOT: loop.load %w
// CHECK:     loop.load [[P]][[[ID:%.*]] floordiv 16, j, [[ID]] mod 16] if
// CHECK-NOT: loop.load %w
// CHECK:     loop.load [[P]][n floordiv 16, k, n mod 16]
