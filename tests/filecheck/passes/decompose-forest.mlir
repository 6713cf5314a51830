// RUN: stair-opt %s -p set-target,decompose --split-input-file | filecheck %s

// Two stumps. Their walks go side by side with those of four rows, and nothing branches on a test.
stair.main(%x: i32[?n, 2]) inputs ["x"] outputs ["y"] {
  %nodes = stair.constant [0, 0, 5, 2, 1, 0, 5, 2, 0, 0, 0, 2, 0, 1, 0, 3] : i32[4, 4]
  %leaves = stair.constant [1.0, 2.0] : f32[2, 1]
  %y = graph.forest add %x, %nodes, %leaves groups 1 trees 2 depth 1 : f32[?n, 1]
  stair.return %y
}
// CHECK: stair.kernel @forest{{.*}} schedule [parallel(block)]
// CHECK: loop.for reduction [step: 1] carry
// CHECK-COUNT-8: loop.compare ult
// CHECK-NOT: loop.let
// CHECK: stair.main

// -----

// The walks of a deep tree stop once all are at leaves.
stair.main(%x: i32[?n, 2]) inputs ["x"] outputs ["y"] {
  %nodes = stair.constant [0, 0, 5, 1, 0, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0, 4, 0, 0, 0, 5, 0, 0, 0, 6] : i32[7, 4]
  %leaves = stair.constant [1.0] : f32[1, 1]
  %y = graph.forest max %x, %nodes, %leaves groups 1 trees 1 depth 7 : f32[?n, 1]
  stair.return %y
}
// CHECK: loop.for reduction [round: 3]
// CHECK: loop.let
// CHECK: loop.for reduction [step: 3] carry
