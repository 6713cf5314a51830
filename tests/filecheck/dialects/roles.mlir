// RUN: stair-opt %s -p decompose,fuse --split-input-file --verify-diagnostics | filecheck %s

// `decompose` says what each op is for, and `fuse` keeps that true.
stair.main(%a: f32[2, 4, 3], %b: f32[3, 6]) inputs ["a", "b"] outputs ["y"] {
  %all = graph.broadcast %b : f32[2, 3, 6]
  %p = graph.contract "bmk,bkn->bmn" %a, %all : f32[2, 4, 6]
  %y = graph.elementwise tanh %p : f32[2, 4, 6]
  stair.return %y
}
// CHECK: role contraction [b: row, m: row, n: column, k: reduction]

// -----
stair.main(%x: f32[1, 4, 9], %w: f32[4, 1, 3]) inputs ["x", "w"] outputs ["y"] {
  %c = graph.conv %x, %w groups 4 strides [1] dilations [1] pads [0, 0] : f32[1, 4, 7]
  %p = graph.pool max %c window [2] strides [1] dilations [1] pads [0, 0] : f32[1, 4, 6]
  %y = graph.reduce add %p axes [2] : f32[1, 4, 1]
  stair.return %y
}
// CHECK: role contraction [g: batch, w: sliding, s: tap]
// CHECK: role window [c: batch, w: sliding, s: tap]
// CHECK: role row_reduction [j: row, r: reduction]

// -----
// The heads share an index with the summed axis, but no window slides along them.
stair.main(%x: f32[5, 8]) inputs ["x"] outputs ["y"] {
  %heads = graph.reshape %x : f32[5, 2, 4]
  %y = graph.contract "mhk,nhk->hmn" %heads, %heads : f32[2, 5, 5]
  stair.return %y
}
// CHECK: role contraction [h: batch, m: row, n: column, k: reduction]

// -----
stair.main(%x: f32[4]) inputs ["x"] outputs ["y"] {
  %y = graph.compute over [i: 4] at [i] role contraction [i: row] : f32[4] {
    %0 = loop.load %x[i] : f32
    loop.yield %0
  }
  stair.return %y
}
// CHECK: a contraction must have one sum, of the products of two loads

// -----
stair.main(%x: f32[4]) inputs ["x"] outputs ["y"] {
  %y = graph.compute over [i: 4] at [i] role transform [j: output] : f32[4] {
    %0 = loop.load %x[i] : f32
    loop.yield %0
  }
  stair.return %y
}
// CHECK: its role names 'j', which is no axis of it
