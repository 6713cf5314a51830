// RUN: stair-opt %s -p tile --split-input-file --verify-diagnostics | filecheck %s

stair.kernel @k(%a: buffer f32[20, 8], %b: buffer f32[8, 32], %c: buffer f32[20, 32])
    schedule [tile(n0, n, 16), stage(n0, 1), tile(m0, m, 6)] {
  loop.nest over [m: 20, n: 32] {
    %sum = loop.reduce add over [k: 8] : f32 {
      %x = loop.load %a[m, k] : f32
      %y = loop.load %b[k, n] : f32
      %p = arith.mulf %x, %y : f32
      loop.yield %p
    }
    %r = math.absf %sum : f32
    loop.store %r, %c[m, n]
  }
  stair.return
}
// CHECK:      loop.for [n0: 2] {
// CHECK-NEXT: [[PANEL:%\w+]] = loop.alloc : buffer f32[8, 16]
// CHECK-NEXT: loop.nest over [k: 8, n: 16] {
// CHECK-NEXT: loop.load %b[k, n0 * 16 + n]
// CHECK:      loop.for [m0: 4] {
// CHECK-NEXT: loop.nest over [m: min(20 - m0 * 6, 6), n: 16] role contraction [m: row, n: column, k: reduction] {
// CHECK:      loop.load %a[m0 * 6 + m, k]
// CHECK-NEXT: loop.load [[PANEL]][k, n]

// -----
// A cut reduction accumulates in a buffer, and the epilogue follows the loop.
stair.kernel @k(%a: buffer f32[4, 64], %b: buffer f32[64, 4], %c: buffer f32[4, 4])
    schedule [tile(k0, k, 16)] {
  loop.nest over [m: 4, n: 4] {
    %sum = loop.reduce add over [k: 64] : f32 {
      %x = loop.load %a[m, k] : f32
      %y = loop.load %b[k, n] : f32
      %p = arith.mulf %x, %y : f32
      loop.yield %p
    }
    %r = math.absf %sum : f32
    loop.store %r, %c[m, n]
  }
  stair.return
}
// CHECK:      [[SUMS:%\w+]] = loop.alloc : buffer f32[4, 4]
// CHECK-NEXT: loop.nest over [m: 4, n: 4]
// CHECK-NEXT: [[ZERO:%\w+]] = arith.constant 0.0
// CHECK-NEXT: loop.store [[ZERO]], [[SUMS]][m, n]
// CHECK:      loop.for reduction [k0: 4] {
// CHECK:      [[SO_FAR:%\w+]] = loop.load [[SUMS]][m, n]
// CHECK-NEXT: loop.reduce add [[SO_FAR]] over [k: 16]
// CHECK:      loop.store {{%\w+}}, [[SUMS]][m, n]
// CHECK:      loop.nest
// CHECK:      math.absf

// -----
// A buffer between two nests that share a loop shrinks.
stair.kernel @k(%x: buffer f32[4], %y: buffer f32[4]) schedule [tile(i0, i, 2)] {
  %t = loop.alloc : buffer f32[4]
  loop.nest over [i: 4] { %v = loop.load %x[i] : f32  loop.store %v, %t[i] }
  loop.nest over [i: 4] { %v = loop.load %t[i] : f32  loop.store %v, %y[i] }
  stair.return
}
// CHECK:      loop.for [i0: 2] {
// CHECK-NEXT: %t = loop.alloc : buffer f32[2]
// CHECK:      loop.load %t[i]

// -----
stair.kernel @k(%x: buffer f32[4], %y: buffer f32[4]) schedule [tile(i0, i, 2)] {
  %t = loop.alloc : buffer f32[4]
  loop.nest over [i: 4] { %v = loop.load %x[i] : f32  loop.store %v, %t[i] }
  loop.nest over [i: 4] { %v = loop.load %t[3 - i] : f32  loop.store %v, %y[i] }
  stair.return
}
// CHECK: tile(i0, i, 2) can't be shared: an iteration would read what another one writes

// -----
// A packed operand stays narrow, and its cast stays in the contraction.
stair.kernel @k(%a: buffer f32[4, 8], %b: buffer i8[8, 32], %c: buffer f32[4, 32])
    schedule [tile(n0, n, 16), stage(n0, 1)] {
  loop.nest over [m: 4, n: 32] {
    %sum = loop.reduce add over [k: 8] : f32 {
      %x = loop.load %a[m, k] : f32
      %y = loop.load %b[k, n] : i8
      %wide = loop.cast signed %y : f32
      %p = arith.mulf %x, %wide : f32
      loop.yield %p
    }
    loop.store %sum, %c[m, n]
  }
  stair.return
}
// CHECK:      [[NARROW:%\w+]] = loop.alloc : buffer i8[8, 16]
// CHECK:      [[BYTE:%\w+]] = loop.load [[NARROW]][k, n] : i8
// CHECK-NEXT: loop.cast signed [[BYTE]] : f32

// -----
// Both operands depend on the collapse of a row and a column, so it is neither.
stair.kernel @k(%a: buffer f32[4, 8], %b: buffer f32[8, 2], %c: buffer f32[4, 2])
    schedule [fuse(mn, m, n)] {
  loop.nest over [m: 4, n: 2] {
    %sum = loop.reduce add over [k: 8] : f32 {
      %x = loop.load %a[m, k] : f32
      %y = loop.load %b[k, n] : f32
      %p = arith.mulf %x, %y : f32
      loop.yield %p
    }
    loop.store %sum, %c[m, n]
  }
  stair.return
}
// CHECK: loop.nest over [mn: 8] role contraction [mn: batch, k: reduction]

// -----
// Each iteration of a cyclic loop takes every fourth point.
stair.kernel @k(%x: buffer f32[10], %y: buffer f32[10]) schedule [cyclic(i0, i, 4)] {
  loop.nest over [i: 10] {
    %v = loop.load %x[i] : f32
    loop.store %v, %y[i]
  }
  stair.return
}
// CHECK:      loop.for [i0: 4] {
// CHECK-NEXT: loop.nest over [i: {{.*}}i0{{.*}} floordiv 4
// CHECK-NEXT: loop.load %x[i * 4 + i0]
