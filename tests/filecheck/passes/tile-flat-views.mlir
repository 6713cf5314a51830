// RUN: stair-opt %s -p 'set-target{target="cpu:x86-64-v3"},tile' | filecheck %s

// What is contiguous along both collapsed axes needs no division. The transposed result does.
stair.kernel @k(%x: buffer f32[3, ?n], %y: buffer f32[?n, 3]) schedule [fuse(ij, i, j)] {
  loop.nest over [i: 3, j: ?n] {
    %v = loop.load %x[i, j] : f32
    loop.store %v, %y[j, i]
  }
  stair.return
}
// CHECK:      %flat_x = loop.view %x : buffer f32[?n * 3]
// CHECK-NEXT: loop.nest over [ij: ?n * 3]
// CHECK-NEXT: loop.load %flat_x[ij]
// CHECK-NEXT: loop.store %v, %y[ij mod ?n, ij floordiv ?n]
