// RUN: stair-opt %s -p cse,dce --split-input-file | filecheck %s

// Equal loads are merged, but not across a store, or a loop that holds one.
stair.kernel @loads(%y: buffer f32[8]) {
  %a = loop.load %y[0] : f32
  %b = loop.load %y[0] : f32
  %sum = arith.addf %a, %b : f32
  loop.store %sum, %y[0]
  %c = loop.load %y[0] : f32
  loop.for [i: 4] {
    %d = loop.load %y[0] : f32
    %more = arith.addf %c, %d : f32
    loop.store %more, %y[i]
  }
  %e = loop.load %y[0] : f32
  loop.store %e, %y[7]
  stair.return
}
// CHECK-LABEL: @loads
// CHECK:       arith.addf %a, %a
// CHECK:       arith.addf %c, %d
// CHECK:       loop.store %e

// -----
// A name means another variable in each loop that binds it.
stair.kernel @indices(%y: buffer i64[8]) {
  loop.for [i: 4] {
    %a = loop.index i : i64
    loop.store %a, %y[7]
    loop.for [j: 2] { %b = loop.index i : i64  loop.store %b, %y[j] }
  }
  loop.for [i: 8] { %c = loop.index i : i64  loop.store %c, %y[i] }
  stair.return
}
// CHECK-LABEL: @indices
// CHECK:       loop.store %a, %y[j]
// CHECK:       loop.store %c, %y[i]

// -----
// A symbol has another value once it is bound again.
stair.main(%y: buffer i64[4]) inputs [] outputs ["y"] {
  stair.bind symbols [?n] to [0]
  stair.repeat ?n < 3 {
    %before = loop.index ?n : i64
    stair.bind symbols [?n] to [?n + 1]
    %after = loop.index ?n : i64
    %sum = arith.addi %before, %after : i64
    loop.store %sum, %y[?n]
  }
  stair.return
}
// CHECK: arith.addi %before, %after

// -----
// Equal reductions are merged, but not two that differ only in the type of a cast.
builtin.module attributes {stair.version = 2 : i64} {
  stair.kernel @bodies(%x: buffer f32[8], %y: buffer f32[3]) {
    loop.nest over [] {
      %a = loop.reduce add over [k: 8] : f32 {
        %v = loop.load %x[k] : f32  %n = loop.cast signed %v : i8  %w = loop.cast signed %n : f32
        loop.yield %w
      }
      %b = loop.reduce add over [k: 8] : f32 {
        %v = loop.load %x[k] : f32  %n = loop.cast signed %v : i8  %w = loop.cast signed %n : f32
        loop.yield %w
      }
      %c = loop.reduce add over [k: 8] : f32 {
        %v = loop.load %x[k] : f32  %n = loop.cast signed %v : i16  %w = loop.cast signed %n : f32
        loop.yield %w
      }
      loop.store %a, %y[0]
      loop.store %b, %y[1]
      loop.store %c, %y[2]
    }
    stair.return
  }
}
// CHECK-LABEL: @bodies
// CHECK:       loop.store %c, %y[2]

// -----
// What is unused goes, but two buffers stay two, and a role keeps its reduction.
stair.kernel @dead(%x: buffer f32[8]) {
  %unused = loop.alloc : buffer f32[8]
  loop.for [i: 8] { %v = loop.load %x[i] : f32 }
  %s = loop.alloc : buffer f32[8]
  %t = loop.alloc : buffer f32[8]
  loop.nest over [i: 8] role row_reduction [i: row, k: reduction] {
    %sum = loop.reduce add over [k: 8] : f32 { %w = loop.load %x[k] : f32  loop.yield %w }
    %u = loop.load %s[i] : f32
    loop.store %u, %t[i]
  }
  stair.return
}
// CHECK-LABEL: @dead
// CHECK-NEXT:  %s = loop.alloc
// CHECK-NEXT:  %t = loop.alloc
// CHECK-NEXT:  loop.nest over [i: 8] role row_reduction
// CHECK-NEXT:  loop.reduce
