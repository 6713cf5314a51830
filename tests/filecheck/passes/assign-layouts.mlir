// RUN: stair-opt %s -p 'set-target{target="cpu:x86-64-v3"},decompose,assign-layouts' | filecheck %s

stair.main(%x: f32[1, 3, 36]) inputs ["x"] outputs ["y"] {
  %w = stair.constant "w" : f32[32, 3, 3]
  %v = stair.constant "v" : f32[32, 32, 3]
  %a = graph.conv %x, %w groups 1 strides [1] dilations [1] pads [1, 1] : f32[1, 32, 36]
  %b = graph.elementwise tanh %a : f32[1, 32, 36]
  %y = graph.conv %b, %v groups 1 strides [1] dilations [1] pads [1, 1] : f32[1, 32, 36]
  stair.return %y
}
// Three channels are too few to pay for masks, so the input is padded once.
// CHECK:      [[PADDED:%\w+]] = graph.compute {{.*}} : f32[1, 3, 38]
// CHECK:      graph.pack %w axis 0 block 16 order [0, 1, 2] : f32[2, 3, 3, 16]
// CHECK-NEXT: graph.compute over [k: 32, w: 36] at [0, w, k] role {{.*}} packed operand 1 axis k block 16 : f32[1, 36, 32]
// CHECK:      loop.load [[PADDED]][0, c, s + w] : f32
// The activation follows, and the last layer writes the caller's layout.
// CHECK:      graph.compute {{.*}} : f32[1, 36, 32]
// CHECK:      [[V:%\w+]] = graph.pack %v axis 0 block 16 order [0, 2, 1]
// CHECK-NEXT: graph.compute over [k: 32, w: 36] at [0, k, w] role {{.*}} : f32[1, 32, 36]
// CHECK-NEXT: loop.reduce add over [s: 3, c: 32]
// CHECK:      loop.load [[V]][k floordiv 16, s, c, k mod 16]
