// RUN: stair-opt %s -p 'set-target{target="cuda:sm_80"},decompose' --split-input-file | filecheck %s

// A row that fits a tile takes one block, and no working memory but its own.
stair.main(%x: f32[?b, 1000]) inputs ["x"] outputs ["y"] {
  %y = graph.top_k max %x : i64[?b, 4]
  stair.return %y
}
// CHECK-LABEL: stair.kernel @top_k
// CHECK:       loop.alloc : buffer i32[2, 1024]
// CHECK:       loop.for reduction [stage: 10] {
// CHECK-NEXT:  loop.for [{{.*}}: 256] {
// CHECK:       loop.for reduction [step: min(stage, 2) + 1]
// CHECK:       stair.call @top_k(%x) : i64[?b, 4], i32[?b, 2, 0], i32[?b, 2, 0]

// -----
// A long sort merges its 196 tiles in 8 levels, each of which is a launch.
stair.main(%x: i64[1, 100000, 1]) inputs ["x"] outputs ["y"] {
  %y = graph.sort %x : i64[1, 100000]
  stair.return %y
}
// CHECK-LABEL: stair.kernel @sort
// CHECK-SAME:  bind(tile, block.x)
// CHECK:       loop.for [tile: 196] {
// CHECK:       loop.for reduction [level: 8] {

// -----
// Nothing needs the total of a scan's last tile.
stair.main(%x: f32[1, 1000000, 1]) inputs ["x"] outputs ["y"] {
  %y = graph.cumulate add %x : f32[1, 1000000, 1]
  stair.return %y
}
// CHECK-LABEL: stair.kernel @cumulate
// CHECK:       loop.for [tile: 558] {
// CHECK:       loop.for [{{.*}}: 559] {
// CHECK:       stair.call @cumulate(%x) : f32[1, 1000000, 1], f32[1, 558, 1]

// -----
// A product of floats keeps its order.
stair.main(%x: f32[1, 5000, 1]) inputs ["x"] outputs ["y"] {
  %y = graph.cumulate mul %x : f32[1, 5000, 1]
  stair.return %y
}
// CHECK-LABEL: stair.kernel @cumulate
// CHECK-NOT:   thread
// CHECK:       loop.for reduction [{{.*}}: 5000]
