// RUN: stair-opt %s -p 'set-target{target="cpu:x86-64-v4"},decompose' --split-input-file | filecheck %s

// A short row needs neither the threads' radix sort nor a thread's own.
stair.main(%x: f32[?b, 64]) inputs ["x"] outputs ["y"] {
  %y = graph.top_k max %x : i64[?b, 4]
  stair.return %y
}
// CHECK-LABEL: stair.kernel @top_k
// CHECK-NOT:   digit
// CHECK:       loop.let %{{.*}} over [count: 65] {
// CHECK:       loop.nest over [{{.*}}: ((count + 15) floordiv 16) * 16] {
// CHECK-NOT:   digit
// CHECK:       stair.call @top_k(%x) : i64[?b, 4], i32[min(?b, 64), 2, 2, 64], i32[?b, 2]

// -----
// An update outside the rows is dropped by the range of its variable.
stair.main(%x: f32[1, 9, 4], %i: i64[1, 3], %u: f32[1, 3, 4]) inputs ["x", "i", "u"] outputs ["y"] {
  %y = graph.scatter add %x, %i, %u : f32[1, 9, 4]
  stair.return %y
}
// CHECK-LABEL: stair.kernel @scatter
// CHECK:       loop.let %{{.*}} over [row: 9] {
// CHECK:       arith.addf
