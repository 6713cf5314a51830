// RUN: stair-opt %s --split-input-file -p 'set-target{target="cpu:x86-64-v3"},decompose,outline-kernels,version-kernels,select-schedules,bufferize' | filecheck %s

// Both versions write straight into the output.
// CHECK:      stair.kernel @contract0({{.*}}interleave(n, 16), interleave(m, 6)
// CHECK:      stair.kernel @contract0_few({{.*}}interleave(n, 64), interleave(m, 1)
// CHECK:      stair.main
// CHECK-NOT:    loop.copy
// CHECK:        loop.if ?n <= 2 {
// CHECK:          stair.call @contract0_few(
// CHECK-NOT:    loop.copy
// CHECK:          stair.call @contract0(
// CHECK-NOT:    loop.copy
// CHECK:        stair.return
stair.main(%x: f32[?n, 64], %w: f32[64, 128]) inputs ["x", "w"] outputs ["y"] {
  %y = graph.contract "mk,kn->mn" %x, %w : f32[?n, 128]
  stair.return %y
}

// -----

// These rows are never few.
// CHECK:     stair.kernel @contract0(
// CHECK-NOT: _few
stair.main(%x: f32[?n, 49, 64], %w: f32[64, 128]) inputs ["x", "w"] outputs ["y"] {
  %y = graph.contract "bmk,kn->bmn" %x, %w : f32[?n, 49, 128]
  stair.return %y
}
