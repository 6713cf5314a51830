// RUN: stair-opt %s -p vectorize --remarks 2>&1 | filecheck %s

stair.kernel @plain(%x: buffer f32[8], %y: buffer f32[8]) {
  loop.nest over [i: 8] { %v = loop.load %x[i] : f32  loop.store %v, %y[i] }
  loop.for [j: 8] { %v = loop.load %x[j] : f32  loop.store %v, %y[j] }
  stair.return
}
// CHECK: the loop j is not vectorised: it is an explicit loop
// CHECK: the nest over [i: 8] is not vectorised: the schedule has no vectorize directive

stair.kernel @gathers(%x: buffer f32[8, 8], %at: buffer i64[8], %y: buffer f32[8, 8])
    schedule [vectorize(i, 4)] {
  loop.nest over [j: 8] { %v = loop.load %x[0, j] : f32  loop.store %v, %y[1, j] }
  loop.nest over [i: 8] {
    %k = loop.load %at[i] : i64
    %u = loop.load %x[0, %k] : f32
    %v = loop.load %x[0, i * 3 mod 8] : f32
    %s = arith.addf %u, %v : f32
    loop.store %s, %y[i, 0]
  }
  stair.return
}
// CHECK:     the nest over [j: 8] is not vectorised: it has no axis i
// CHECK:     the nest over [i: 8] is vectorised along i, by 4 lanes
// CHECK-NOT: of %at
// CHECK:     the load of %x is a gather: one of its indices is a value that varies with i
// CHECK:     the load of %x is a gather: it has no constant stride along i
// CHECK:     the store to %y is a scatter: its stride along i is 8, not 1
