// RUN: stair-opt %s -p 'set-target{target="cpu:x86-64-v3"},decompose,fuse,fuse-tiles' --split-input-file | filecheck %s
// RUN: stair-opt %s -p 'set-target{target="cpu:x86-64-v3"},decompose,fuse,fuse-tiles,outline-kernels,select-schedules,bufferize,tile' --split-input-file | filecheck %s --check-prefix=TILED

// The keys and the values are packed once. The scores and their softmax are local.
stair.main(%q: f32[?n, 8], %k: f32[?n, 8], %v: f32[?n, 16]) inputs ["q", "k", "v"] outputs ["y"] {
  %s = graph.contract "md,td->mt" %q, %k : f32[?n, ?n]
  %p = graph.softmax %s axes [1] : f32[?n, ?n]
  %y = graph.contract "mt,td->md" %p, %v : f32[?n, 16]
  stair.return %y
}
// CHECK:         graph.compute {{.*}} : f32[(?n + 15) floordiv 16, 8, 16]
// CHECK:         place local role contraction {{.*}} packed operand 1
// CHECK-COUNT-4: place local
// CHECK:         at [m, d] role contraction {{.*}} packed operand 1 axis d block 16

// Only one band of the scores is ever in memory.
// TILED:      stair.kernel @chain0
// TILED-NEXT: loop.for [m_band: (?n + 47) floordiv 48]
// TILED-NEXT: loop.alloc : buffer f32[48, ?n]

// -----
// A few tokens may meet many keys. Then packing those would not pay, and threads would be idle.
stair.main(%q: f32[?m, 8], %k: f32[?n, 8], %v: f32[?n, 16]) inputs ["q", "k", "v"] outputs ["y"] {
  %s = graph.contract "md,td->mt" %q, %k : f32[?m, ?n]
  %y = graph.contract "mt,td->md" %s, %v : f32[?m, 16]
  stair.return %y
}
// CHECK:      graph.if ?m <= 144
// CHECK-NEXT: graph.compute {{.*}} : f32[min(?m, 144), ?n]
// CHECK:      graph.yield
// CHECK:      place local

// -----
// Small scores stay in the cache anyway.
stair.main(%q: f32[64, 8], %k: f32[64, 8], %v: f32[64, 16]) inputs ["q", "k", "v"] outputs ["small"] {
  %s = graph.contract "md,td->mt" %q, %k : f32[64, 64]
  %y = graph.contract "mt,td->md" %s, %v : f32[64, 16]
  stair.return %y
}
// CHECK:     outputs ["small"]
// CHECK-NOT: place local
// CHECK:     stair.return
