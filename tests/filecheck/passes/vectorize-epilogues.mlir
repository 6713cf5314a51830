// RUN: stair-opt %s -p set-target,vectorize | filecheck %s

stair.kernel @long_epilogue(%a: buffer f32[4, 32], %b: buffer f32[32, 8], %y: buffer f32[4, 8])
    schedule [vectorize(n, 8), interleave(m, 4)] {
  loop.nest over [m: 4, n: 8] role contraction [m: row, n: column, k: reduction] {
    %sum = loop.reduce add over [k: 32] : f32 {
      %p = loop.load %a[m, k] : f32
      %q = loop.load %b[k, n] : f32
      %r = arith.mulf %p, %q : f32
      loop.yield %r
    }
    %e = math.tanh %sum : f32
    loop.store %e, %y[m, n]
  }
  stair.return
}
// CHECK:      %[[SUMS:.*]] = loop.alloc : buffer f32[4, 8]
// CHECK:      loop.store %{{.*}}, %[[SUMS]][3, lane]
// CHECK-NEXT: loop.for [m: 4] {
// CHECK-NEXT:   loop.load %[[SUMS]][m, lane]
// CHECK-NEXT:   math.tanh
// CHECK-NEXT:   loop.store %{{.*}}, %y[m, lane]

stair.kernel @long_sum(%a: buffer f32[?m, 256], %b: buffer f32[256, 8], %y: buffer f32[?m, 8])
    schedule [vectorize(n, 8), interleave(m, 4)] {
  loop.nest over [m: min(?m, 4), n: 8] role contraction [m: row, n: column, k: reduction] {
    %sum = loop.reduce add over [k: 256] : f32 {
      %p = loop.load %a[m, k] : f32
      %q = loop.load %b[k, n] : f32
      %r = arith.mulf %p, %q : f32
      loop.yield %r
    }
    loop.store %sum, %y[m, n]
  }
  stair.return
}
// One version serves any number of rows.
// CHECK:      @long_sum
// CHECK-NEXT: loop.if 1 <= min(?m, 4) {
// CHECK:      loop.for reduction [k: 256]
// CHECK-NOT:  loop.for reduction
