// RUN: stair-opt %s -p 'set-target{target="cpu:x86-64-v3"},decompose,fuse,fuse-tiles,online-softmax' --split-input-file | filecheck %s
// RUN: stair-opt %s -p 'set-target{target="cpu:x86-64-v3"},decompose,fuse,fuse-tiles,online-softmax,outline-kernels,select-schedules,bufferize,tile' --split-input-file | filecheck %s --check-prefix=TILED

stair.main(%q: f32[?n, 8], %k: f32[?n, 8], %v: f32[?n, 16]) inputs ["q", "k", "v"] outputs ["y"] {
  %s = graph.contract "md,td->mt" %q, %k : f32[?n, ?n]
  %p = graph.softmax %s axes [1] : f32[?n, ?n]
  %y = graph.contract "mt,td->md" %p, %v : f32[?n, 16]
  stair.return %y
}
// CHECK: role merge
// CHECK: loop.reduce_tuple {{.*}}over [{{.*}}: (?n + 255) floordiv 256]

// Only one block of one band's scores is ever in memory, and the last block is trimmed.
// TILED: stair.kernel @chain0
// TILED: loop.alloc : buffer f32[48, 256]
// TILED: loop.reduce add over [{{.*}}: min({{.*}}256{{.*}})]

// -----
// A few hundred keys need no merging.
stair.main(%q: f32[4096, 8], %k: f32[400, 8], %v: f32[400, 16]) inputs ["q", "k", "v"] outputs ["short"] {
  %s = graph.contract "md,td->mt" %q, %k : f32[4096, 400]
  %p = graph.softmax %s axes [1] : f32[4096, 400]
  %y = graph.contract "mt,td->md" %p, %v : f32[4096, 16]
  stair.return %y
}
// CHECK:     outputs ["short"]
// CHECK:     place local
// CHECK-NOT: loop.reduce_tuple
// CHECK:     stair.return
