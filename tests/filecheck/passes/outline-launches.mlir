// RUN: stair-opt %s -p outline-launches --split-input-file | filecheck %s

stair.kernel @k(%x: buffer f32[8], %y: buffer f32[8]) schedule [bind(j, block.x)] {
  %one = arith.constant 1.0 : f32
  loop.for [step: 3] {
    %t = loop.alloc : buffer f32[8]
    loop.parallel over [i: 8] { loop.store %one, %t[i] }
    stair.invoke "log" %t indices [step]
    loop.for [j: 8] { %v = loop.load %t[7 - j] : f32  loop.store %v, %y[j] }
  }
  stair.return
}
stair.main(%a: buffer f32[8], %b: buffer f32[8]) inputs ["a"] outputs ["b"] {
  stair.call @k(%a, %b) from ["node"]
  stair.return
}
// CHECK:      simt.kernel @k(%t: buffer f32[8]) {{.*}}given [step: 3]
// CHECK-NEXT: arith.constant 1.0
// CHECK-NEXT: loop.parallel
// CHECK:      simt.kernel @k_2(%t: buffer f32[8], %y: buffer f32[8])
// CHECK-NOT:  stair.kernel
// CHECK:      stair.main
// CHECK-NEXT: %t = loop.alloc
// CHECK-NEXT: loop.for [step: 3] {
// CHECK-NEXT: simt.launch @k(%t) from ["node"]
// CHECK-NEXT: stair.invoke "log" %t indices [step]
// CHECK-NEXT: simt.launch @k_2(%t, %b)

// -----
// A kernel takes a buffer under one name only, so its accesses see through the view.
stair.main(%y: buffer f32[2, 4]) inputs [] outputs ["y"] {
  %flat = loop.view %y : buffer f32[8]
  %v = loop.load %flat[6] : f32
  loop.store %v, %y[0, 0]
  stair.return
}
// CHECK:      simt.kernel @main(%y: buffer f32[2, 4])
// CHECK-NEXT: loop.load %y[1, 2]
