// RUN: stair-opt %s --split-input-file -p estimate-sizes | filecheck %s

// A batch counts as 1, and a length as so long that a 320th of it is still a short sentence.
// CHECK: stair.estimates = {batch = 1 : i64, samples = 49152 : i64}
stair.main(%x: f32[?batch, ?samples]) inputs ["x"] outputs ["y"] {
  %y = graph.slice %x starts [0, 0] steps [1, 320] : f32[?batch, ?samples floordiv 320]
  stair.return %y
}

// -----

// The two sides of an image share those points.
// CHECK: stair.estimates = {h = 384 : i64, w = 96 : i64}
stair.main(%x: f32[3, ?h, ?w]) inputs ["x"] outputs ["y"] {
  %y = graph.slice %x starts [0, 0, 0] steps [1, 32, 2] : f32[3, ?h floordiv 32, ?w floordiv 2]
  stair.return %y
}

// -----

// A typical size stays, and the rows of a plain matrix are no batch.
// CHECK: stair.estimates = {m = 96 : i64, n = 7 : i64}
builtin.module attributes {stair.estimates = {n = 7 : i64}} {
  stair.main(%x: f32[?n, 4], %z: f32[?m, 4]) inputs ["x", "z"] outputs ["y"] {
    %y = graph.concat %x, %z axis 0 : f32[?m + ?n, 4]
    stair.return %y
  }
}
