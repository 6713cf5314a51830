// RUN: stair-opt %s -p vectorize --split-input-file --verify-diagnostics | filecheck %s

// Two rows whose lanes would each be stored apart are transposed, and stored as pairs.
stair.kernel @k(%x: buffer f32[2, 2], %y: buffer f32[2, 64])
    schedule [vectorize(n, 2), interleave(m, 2)] {
  loop.nest over [m: 2, n: 2] {
    %v = loop.load %x[m, n] : f32
    loop.store %v, %y[n, m]
  }
  stair.return
}
// CHECK:      [[A:%\w+]] = loop.load %x[0, lane] : vector<2xf32>
// CHECK-NEXT: [[B:%\w+]] = loop.load %x[1, lane] : vector<2xf32>
// CHECK-NEXT: [[FLAT:%\w+]] = loop.view %y : buffer f32[128]
// CHECK-NEXT: [[C:%\w+]] = loop.shuffle [[A]], [[B]] order [0, 2] : vector<2xf32>
// CHECK-NEXT: [[D:%\w+]] = loop.shuffle [[A]], [[B]] order [1, 3] : vector<2xf32>
// CHECK-NEXT: loop.store [[C]], [[FLAT]][lane]
// CHECK-NEXT: loop.store [[D]], [[FLAT]][lane + 64]

// -----
// The rows that are left of a symbolic extent get a loop, and no masked copy each.
stair.kernel @k(%x: buffer f32[?n, 4], %y: buffer f32[?n, 4])
    schedule [vectorize(j, 4), interleave(i, 3)] {
  loop.nest over [i: ?n, j: 4] {
    %v = loop.load %x[i, j] : f32
    loop.store %v, %y[i, j]
  }
  stair.return
}
// CHECK:         loop.for
// CHECK-COUNT-3: loop.store
// CHECK:         loop.for
// CHECK-NEXT:    loop.load
// CHECK-NEXT:    loop.store
// CHECK-NEXT:    }

// -----
stair.kernel @k(%x: buffer f32[2]) {
  %a = loop.load %x[lane] : vector<2xf32>
  // CHECK: the operands have 4 lanes
  %b = loop.shuffle %a, %a order [0, 4] : vector<2xf32>
  stair.return
}
