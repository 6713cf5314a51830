// RUN: stair-opt %s -p set-target,prefetch | filecheck %s

stair.kernel @k(%w: buffer f32[8, 64, 16]) schedule [prefetch(n0, 0)] {
  loop.for [n0: 8] { loop.for [m0: 4] { loop.for [k: 64] {
    %v = loop.load %w[n0, k, lane] : vector<16xf32>
  } } }
  stair.return
}
// CHECK:      loop.for [k: 64] {
// CHECK-NEXT: loop.prefetch %w position n0 * 1024 + m0 * 256 + k * 4 + 1024

stair.kernel @ahead(%y: buffer f32[512, 64]) schedule [anticipate(k)] {
  loop.for [m: 512] {
    %zero = loop.load %y[0, lane] : vector<8xf32>
    %sum = loop.for reduction [k: 64] carry (%old = %zero) { loop.yield %old }
    loop.store %sum, %y[m, lane]
    loop.store %sum, %y[m, lane + 8]
    loop.store %sum, %y[m, lane + 16]
  }
  stair.return
}
// CHECK:      @ahead
// CHECK:      loop.prefetch %y position m * 64
// CHECK-NEXT: loop.prefetch %y position m * 64 + 16
// CHECK-NEXT: loop.for reduction [k: 64]

stair.kernel @rolled(%y: buffer f32[512, 64]) schedule [anticipate(k)] {
  loop.for [m0: 256] {
    %zero = loop.load %y[0, lane] : vector<8xf32>
    %sum = loop.for reduction [k: 64] carry (%old = %zero) { loop.yield %old }
    loop.for [m: 2] { loop.store %sum, %y[m0 * 2 + m, lane] }
  }
  stair.return
}
// CHECK:      @rolled
// CHECK:      loop.prefetch %y position m0 * 128
// CHECK-NEXT: loop.prefetch %y position m0 * 128 + 64
// CHECK-NEXT: loop.for reduction [k: 64]
