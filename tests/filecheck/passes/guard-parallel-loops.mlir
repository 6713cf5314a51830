// RUN: stair-opt %s -p guard-parallel-loops | filecheck %s

stair.kernel @k(%x: buffer f32[?n], %y: buffer f32[?n], %z: buffer f32[65536]) {
  // The last tile may be short, so the work is that of the fullest.
  // CHECK: loop.parallel over [i0: (?n + 63) floordiv 64] when 8192 <= {{.*}}min(?n, 64){{.*}} {
  loop.parallel over [i0: (?n + 63) floordiv 64] {
    loop.for [i: min(?n - i0 * 64, 64)] {
      %v = loop.load %x[i0 * 64 + i] : f32
      loop.store %v, %y[i0 * 64 + i]
    }
  }
  // CHECK: loop.parallel over [i: 65536] {
  loop.parallel over [i: 65536] {
    %v = arith.constant 1.0 : f32
    loop.store %v, %z[i]
  }
  // CHECK: loop.parallel over [i: 16] when 1 <= 0 {
  loop.parallel over [i: 16] {
    %v = arith.constant 2.0 : f32
    loop.store %v, %z[i]
  }
  stair.return
}
