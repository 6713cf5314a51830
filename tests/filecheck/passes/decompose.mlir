// RUN: stair-opt %s -p decompose | filecheck %s

stair.main(%x: f32[1, 2, ?n], %ids: i64[3]) inputs ["x", "ids"] outputs ["y"] {
  %w = stair.constant "w" : f32[3, 2, 40]
  // CHECK: %t = graph.transpose %w
  %t = graph.transpose %w order [2, 1, 0] : f32[40, 2, 3]
  // CHECK-NEXT: graph.compute over [k: 40, w: ?n] at [0, k, w] role contraction [k: column, w: sliding, c: reduction, s: tap] : f32[1, 40, ?n] from ["conv"] {
  // CHECK-NEXT: loop.reduce add over [c: 2, s: 3] : f32 {
  // CHECK-NEXT: loop.load %x[0, c, s + w - 1] if 1 <= s + w and s + w <= ?n : f32
  // CHECK-NEXT: loop.load %t[k, c, s] : f32
  %c = graph.conv %x, %t groups 1 strides [1] dilations [1] pads [1, 1] : f32[1, 40, ?n] from ["conv"]
  // CHECK: stair.check {{.*}} message "an index is out of range" from ["take"]
  // CHECK: loop.load {{%\w+}}[0, [[I:%\w+]], k] if 0 <= [[I]] and [[I]] <= 39
  %y = graph.gather %c, %ids axis 1 : f32[1, 3, ?n] from ["take"]
  stair.return %y
}
