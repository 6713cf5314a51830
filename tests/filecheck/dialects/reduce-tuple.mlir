// RUN: stair-opt %s --split-input-file --verify-diagnostics | filecheck %s
// RUN: stair-opt %s -p tile,reduce-across-threads,vectorize --split-input-file --verify-diagnostics | filecheck %s --check-prefix=LOWERED

// The least and the greatest element, in one pass.
stair.kernel @k(%x: buffer f32[30], %y: buffer f32[]) schedule [tile(k0, k, 10), vectorize(k, 2)] {
  loop.nest over [] {
    %first = loop.load %x[0] : f32
    %least, %most = loop.reduce_tuple %first, %first over [k: 30] : f32, f32 {
      %v = loop.load %x[k] : f32
      loop.yield %v, %v
    } combine (%a: f32, %b: f32, %c: f32, %d: f32) {
      %lower = arith.minimumf %a, %c : f32
      %higher = arith.maximumf %b, %d : f32
      loop.yield %lower, %higher
    }
    %range = arith.subf %most, %least : f32
    loop.store %range, %y[]
  }
  stair.return
}
// CHECK:      %least, %most = loop.reduce_tuple %first, %first over [k: 30] : f32, f32 {
// CHECK:      } combine (%a: f32, %b: f32, %c: f32, %d: f32) {
// CHECK-NEXT: arith.minimumf %a, %c

// Each value has a buffer, a vector accumulator, and lanes that go through the combiner.
// LOWERED:      [[LEAST:%\w+]] = loop.alloc : buffer f32[]
// LOWERED-NEXT: [[MOST:%\w+]] = loop.alloc : buffer f32[]
// LOWERED:      loop.for reduction [k0: 3] {
// LOWERED:      [[A:%\w+]], [[B:%\w+]] = loop.for reduction [k_step: 5] along k carry
// LOWERED:      arith.minimumf {{.*}} : vector<2xf32>
// LOWERED:      [[A0:%\w+]] = loop.extract [[A]] lane 0 : f32
// LOWERED:      [[A1:%\w+]] = loop.extract [[A]] lane 1 : f32
// LOWERED:      arith.minimumf [[A0]], [[A1]] : f32
// LOWERED:      loop.store {{%\w+}}, [[LEAST]][]
// LOWERED:      loop.store {{%\w+}}, [[MOST]][]

// -----
stair.kernel @k(%x: buffer i32[64], %y: buffer i32[]) schedule [spread(t, k, 8)] {
  loop.nest over [] {
    %zero = arith.constant 0 : i32
    %sum, %bits = loop.reduce_tuple %zero, %zero over [k: 64] : i32, i32 {
      %v = loop.load %x[k] : i32
      loop.yield %v, %v
    } combine (%a: i32, %b: i32, %c: i32, %d: i32) {
      %plus = arith.addi %a, %c : i32
      %either = arith.ori %b, %d : i32
      loop.yield %plus, %either
    }
    loop.store %sum, %y[]
  }
  stair.return
}
// LOWERED:      [[SUMS:%\w+]] = loop.alloc : buffer i32[8]
// LOWERED-NEXT: [[BITS:%\w+]] = loop.alloc : buffer i32[8]
// LOWERED-NEXT: loop.for [t: 8] {
// LOWERED:      loop.load %x[k * 8 + t]
// LOWERED:      loop.store {{%\w+}}, [[BITS]][t]
// LOWERED:      loop.reduce_tuple {{.*}} over [k: 8]
// LOWERED-NEXT: loop.load [[SUMS]][k]
// LOWERED-NEXT: loop.load [[BITS]][k]

// -----
stair.kernel @k() {
  loop.nest over [] {
    %c = arith.constant 0 : i32
    %r = loop.reduce_tuple %c over [k: 4] : i32 { loop.yield %c } combine (%a: i32) { loop.yield %a }
  }
  stair.return
}
// CHECK: the combiner must take two tuples of i32, not nothing

// -----
stair.kernel @k() {
  loop.nest over [] {
    %c = arith.constant 0 : i32
    %r = loop.reduce_tuple %c over [k: 4] : i32 { loop.yield %c, %c } combine (%a: i32, %b: i32) { loop.yield %a }
  }
  stair.return
}
// CHECK: the body must yield i32, not i32, i32

// -----
stair.kernel @k() {
  loop.nest over [] {
    %c = arith.constant 0 : i32
    %r = loop.reduce_tuple %c over [k: 4] : i32 { loop.yield %c } combine (%a: i32, %b: i32) {
      %i = loop.index k : i32
      loop.yield %i
    }
  }
  stair.return
}
// CHECK: loop.index can't be in the combiner
