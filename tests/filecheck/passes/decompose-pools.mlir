// RUN: stair-opt %s -p decompose | filecheck %s

stair.main(%x: f32[1, 2, 9, 9]) inputs ["x"] outputs ["large", "small"] {
  // A large window is taken one dimension at a time.
  // CHECK: f32[1, 2, 5, 9]
  // CHECK-NEXT: loop.reduce max over [r: 5] :
  // CHECK: f32[1, 2, 5, 5]
  // CHECK-NEXT: loop.reduce max over [s: 5] :
  %large = graph.pool max %x window [5, 5] strides [1, 1] dilations [1, 1] pads [0, 0, 0, 0] : f32[1, 2, 5, 5]

  // CHECK: loop.reduce max over [r: 3, s: 3] :
  %small = graph.pool max %x window [3, 3] strides [1, 1] dilations [1, 1] pads [0, 0, 0, 0] : f32[1, 2, 7, 7]
  stair.return %large, %small
}
