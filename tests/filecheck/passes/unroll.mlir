// RUN: stair-opt %s -p unroll | filecheck %s

stair.kernel @k(%x: buffer f32[5], %y: buffer f32[5]) schedule [unroll(i, 2)] {
  loop.for [i: 5] {
    %v = loop.load %x[i + 1] if i < 4 : f32
    loop.store %v, %y[i]
  }
  stair.return
}
// CHECK:      loop.for [i: 2] {
// CHECK-NEXT: loop.load %x[i * 2 + 1] : f32
// CHECK:      loop.load %x[i * 2 + 2] : f32
// CHECK:      }
// CHECK:      loop.store {{.*}}, %y[4]
