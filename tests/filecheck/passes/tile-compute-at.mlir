// RUN: stair-opt %s -p tile --split-input-file --verify-diagnostics | filecheck %s

// Each iteration computes its 8 elements and a halo of one on either side, less at the borders.
stair.kernel @k(%x: buffer f32[32], %y: buffer f32[32]) schedule [tile(i0, i, 8), compute_at(i0, 0)] {
  %t = loop.alloc : buffer f32[32]
  loop.nest over [i: 32] { %v = loop.load %x[i] : f32  loop.store %v, %t[i] }
  loop.nest over [i: 32] {
    %left = loop.load %t[i - 1] if 1 <= i : f32
    %right = loop.load %t[i + 1] if i < 31 : f32
    %sum = arith.addf %left, %right : f32
    loop.store %sum, %y[i]
  }
  stair.return
}
// CHECK:      loop.for [i0: 4] {
// CHECK-NEXT: %t = loop.alloc : buffer f32[10]
// CHECK-NEXT: loop.nest over [i: min(33 - i0 * 8, min(i0 * 8 + 9, 10))] {
// CHECK-NEXT: loop.load %x[i + max(i0 * 8 - 1, 0)]
// CHECK:      loop.load %t[i] if 1 <= i0 * 8 + i
// CHECK-NEXT: loop.load %t[i + 2] if

// -----
stair.kernel @k(%x: buffer f32[8], %y: buffer f32[8], %z: buffer f32[8])
    schedule [tile(i0, i, 2), compute_at(i0, 0)] {
  %t = loop.alloc : buffer f32[8]
  loop.nest over [p: 8] { %v = loop.load %x[p] : f32  loop.store %v, %t[p] }
  loop.nest over [i: 8] { %v = loop.load %t[i] : f32  loop.store %v, %y[i] }
  loop.nest over [j: 8] { %v = loop.load %t[j] : f32  loop.store %v, %z[j] }
  stair.return
}
// CHECK: compute_at(i0, 0) can't place the op at the loop i0: its result is read outside that loop

// -----
stair.kernel @k(%x: buffer f32[8], %y: buffer f32[8]) schedule [tile(i0, i, 2), compute_at(i0, 0)] {
  loop.nest over [i: 8] { %v = loop.load %x[i] : f32  loop.store %v, %y[i] }
  stair.return
}
// CHECK: at the loop i0: its result is used outside the kernel

// -----
stair.kernel @k(%y: buffer f32[8]) schedule [tile(i0, i, 2), compute_at(i0, 0)] {
  %t = loop.alloc : buffer f32[8]
  loop.nest over [p: 8] { %v = loop.load %y[p] : f32  loop.store %v, %t[p] }
  loop.nest over [i: 8] { %v = loop.load %t[7 - i] : f32  loop.store %v, %y[i] }
  stair.return
}
// CHECK: at the loop i0: what it reads is overwritten before that loop ends

// -----
stair.kernel @k(%x: buffer f32[8], %y: buffer f32[8]) schedule [tile(i0, i, 2), compute_at(i0, 0)] {
  %t = loop.alloc : buffer f32[8]
  loop.nest over [p: 8] { %v = loop.load %x[p] : f32  loop.store %v, %t[7 - p] }
  loop.nest over [i: 8] { %v = loop.load %t[i] : f32  loop.store %v, %y[i] }
  stair.return
}
// CHECK: at the loop i0: each dimension of its result must be one whole axis, unlike in [7 - p]

// -----
stair.kernel @k(%x: buffer f32[8], %y: buffer f32[8]) schedule [compute_at(i, 0)] {
  %t = loop.alloc : buffer f32[8]
  loop.nest over [i: 8] { %v = loop.load %x[i] : f32  loop.store %v, %t[i] }
  loop.for [i: 8] { %v = loop.load %t[i] : f32  loop.store %v, %y[i] }
  stair.return
}
// CHECK: at the loop i: its axis i has the name of a loop there

// -----
stair.kernel @k(%x: buffer f32[8], %y: buffer f32[8]) schedule [tile(i0, i, 2), compute_at(i0, 1)] {
  loop.nest over [i: 8] { %v = loop.load %x[i] : f32  loop.store %v, %y[i] }
  stair.return
}
// CHECK: compute_at(i0, 1) names no op: the kernel has 1, counted from 0
