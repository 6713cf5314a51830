// RUN: stair-opt %s -p stage-locally | filecheck %s

builtin.module attributes {stair.target = {triple = "opencl", cpu = "a GPU", warp = 32, max_threads = 256, max_threads_z = 64, local_bytes = 1024, compute_units = 1, index_bits = 32}} {
  simt.kernel @k(%a: buffer f32[30, 32], %b: buffer f32[32], %c: buffer f32[30])
      schedule [stage(k0, 0)] threads [tx: 8] {
    loop.for reduction [k0: 2] {
      simt.phase { simt.point over [m1: 8] at tx {
        loop.nest over [m: min(30 - m1 * 4, 4)] {
          %s = loop.reduce add over [k: 16] : f32 {
            %x = loop.load %a[m1 * 4 + m, k0 * 16 + k] : f32
            %y = loop.load %b[k0 * 16 + k] : f32
            %p = arith.mulf %x, %y : f32
            loop.yield %p
          }
          loop.store %s, %c[m1 * 4 + m]
        }
      } }
    }
    stair.return
  }
}
// Neighbouring threads read neighbouring vectors, and rows past the end are masked.
// CHECK:      schedule [vectorize(v, 4)]
// CHECK:      [[TILE:%\w+]] = loop.alloc : buffer f32[16, 8, 4]
// CHECK-NEXT: simt.phase {
// CHECK-NEXT: loop.for [share: 16] {
// CHECK-NEXT: simt.point over [m1: 8, m: 4, k: 4] at share * 8 + tx {
// CHECK-NEXT: loop.nest over [v: 4] {
// CHECK-NEXT: loop.load %a[m1 * 4 + m, k0 * 16 + k * 4 + v] if m1 * 4 + m <= 29
// CHECK:      simt.phase {
// CHECK:      loop.load [[TILE]][k, m1, m]
