// RUN: stair-opt %s -p insert-polls | filecheck %s

// The outer loop may be long. The inner one is light, and as short as its buffer.
stair.kernel @square(%x: buffer f32[?n], %y: buffer f32[?n]) {
  loop.for [i: ?n] { loop.for [j: ?n] {
    %v = loop.load %x[j] : f32
    loop.store %v, %y[i]
  } }
  stair.return
}
// CHECK:      @square
// CHECK-NEXT: loop.for [i: ?n] {
// CHECK-NEXT: loop.poll work ?n * 3 + 2
// CHECK-NEXT: loop.for [j: ?n] {
// CHECK-NOT:  loop.poll

stair.kernel @short(%y: buffer f32[?n]) {
  %zero = arith.constant 0.0 : f32
  loop.for [i: 64] { loop.store %zero, %y[i] if i < ?n }
  stair.return
}
// CHECK:     @short
// CHECK-NOT: loop.poll

// Nothing may run after a kernel that has stopped halfway.
stair.main(%x: buffer f32[?n], %y: buffer f32[?n]) inputs ["x"] outputs ["y"] {
  stair.call @short(%y)
  stair.call @square(%x, %y)
  stair.repeat 1 <= ?n { stair.call @short(%y) }
  stair.return
}
// CHECK:      stair.call @short
// CHECK-NEXT: stair.call @square
// CHECK-NEXT: loop.poll
// CHECK-NEXT: stair.repeat
// CHECK-NEXT: loop.poll
