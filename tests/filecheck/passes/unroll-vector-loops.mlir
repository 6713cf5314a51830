// RUN: stair-opt %s -p tile,vectorize,lower-to-loops,unroll --split-input-file | filecheck %s

// An axis stands for the vector loop along it.
builtin.module attributes {stair.version = 2 : i64} {
  stair.kernel @k(%x: buffer f32[32], %y: buffer f32[32]) schedule [vectorize(i, 4), unroll(i, 2)] {
    loop.nest over [i: 32] { %v = loop.load %x[i] : f32  loop.store %v, %y[i] }
    stair.return
  }
}
// CHECK:      loop.for [i_step: 4] along i {
// CHECK:      loop.load %x[i_step * 8 + lane + 4]

// -----
// Version 1 names that loop.
stair.kernel @k(%x: buffer f32[32], %y: buffer f32[32]) schedule [vectorize(i, 4), unroll(i_step, 4)] {
  loop.nest over [i: 32] { %v = loop.load %x[i] : f32  loop.store %v, %y[i] }
  stair.return
}
// CHECK:      loop.for [i_step: 2] along i {
// CHECK:      loop.load %x[i_step * 16 + lane + 12]

// -----
// The version for the last, shorter tile is a remainder, and is not unrolled.
stair.kernel @k(%x: buffer f32[3, 64], %y: buffer f32[3])
    schedule [tile(m0, m, 2), interleave(m, 2), unroll(k, 4)] {
  loop.nest over [m: 3] {
    %s = loop.reduce add over [k: 64] : f32 { %v = loop.load %x[m, k] : f32  loop.yield %v }
    loop.store %s, %y[m]
  }
  stair.return
}
// CHECK: loop.for reduction [k: 16] carry
// CHECK: } else {
// CHECK: loop.for reduction [k: 64] remainder carry

// -----
// In lowered text of version 1, a remainder is a loop in an `else`.
stair.kernel @k(%x: buffer f32[64], %y: buffer f32[64]) schedule [unroll(k_step, 4)] {
  loop.if ?n < 1 {
    loop.for [k_step: 64] { %v = loop.load %x[k_step] : f32  loop.store %v, %y[k_step] }
  } else {
    loop.for [k_step: 64] { %v = loop.load %x[k_step] : f32  loop.store %v, %y[k_step] }
  }
  stair.return
}
// CHECK: loop.for [k_step: 16] {
// CHECK: loop.for [k_step: 64] remainder {
