// RUN: stair-opt %s -p canonicalize --split-input-file | filecheck %s

stair.kernel @masks(%x: buffer f32[8], %y: buffer f32[8]) {
  loop.for [i: 4] {
    %v = loop.load %x[i] if i < 8 fill 1.0 : f32
    %w = loop.load %x[i + 1] if i < 8 and i < 2 : f32
    loop.store %v, %y[i + 4] if 4 <= i
    loop.if i < 4 { loop.store %v, %y[i] } else { loop.store %w, %y[0] }
    loop.if 9 <= i { loop.store %v, %y[1] } else { loop.store %w, %y[2] }
  }
  stair.return
}
// CHECK-LABEL: @masks
// CHECK-NEXT:  loop.for [i: 4] {
// CHECK-NEXT:  %v = loop.load %x[i] : f32
// CHECK-NEXT:  %w = loop.load %x[i + 1] if i <= 1 : f32
// CHECK-NEXT:  loop.store %v, %y[i]
// CHECK-NEXT:  loop.store %w, %y[2]
// CHECK-NEXT:  }

// -----
stair.kernel @loops(%x: buffer f32[8], %y: buffer f32[8]) {
  %v = loop.load %x[7] : f32
  %none = loop.for reduction [i: 0] carry (%a = %v) { %n = arith.negf %a : f32  loop.yield %n }
  %once = loop.for reduction [j: 1] carry (%b = %none) {
    %w = loop.load %x[j + 2] : f32
    %s = arith.addf %b, %w : f32
    loop.yield %s
  }
  loop.store %once, %y[0]
  stair.return
}
// CHECK-LABEL: @loops
// CHECK-NEXT:  %v = loop.load %x[7]
// CHECK-NEXT:  %w = loop.load %x[2]
// CHECK-NEXT:  %s = arith.addf %v, %w
// CHECK-NEXT:  loop.store %s, %y[0]

// -----
// A directive that has yet to be applied needs its loop.
stair.kernel @scheduled(%x: buffer f32[1], %y: buffer f32[1]) schedule [parallel(i)] {
  loop.for [i: 1] { %v = loop.load %x[i] : f32  loop.store %v, %y[i] }
  stair.return
}
// CHECK-LABEL: @scheduled
// CHECK-NEXT:  loop.for [i: 1] {

// -----
stair.kernel @values(%x: buffer i64[8], %y: buffer i64[8]) {
  %row = loop.view %x : buffer i64[2, 4]
  %column = loop.view %row : buffer i64[4, 2]
  %v = loop.load %column[lane, 0] : vector<4xi64>
  %three = loop.index 3 : vector<4xi64>
  %never = loop.holds 4 <= lane : vector<4xi1>
  %chosen = loop.select %never, %v, %three : vector<4xi64>
  %scalar = loop.extract %chosen lane 2 : i64
  loop.store %scalar, %y[0]
  %sometimes = loop.holds 2 <= lane : vector<4xi1>
  %same = loop.select %sometimes, %v, %v : vector<4xi64>
  loop.store %same, %y[lane + 4]
  stair.return
}
// CHECK-LABEL: @values
// CHECK-NEXT:  %column = loop.view %x : buffer i64[4, 2]
// CHECK-NEXT:  %v = loop.load %column[lane, 0]
// CHECK-NEXT:  [[THREE:%\w+]] = arith.constant 3 : i64
// CHECK-NEXT:  loop.store [[THREE]], %y[0]
// CHECK-NEXT:  loop.store %v, %y[lane + 4]

// -----
// The role goes with the reduction that it describes.
stair.kernel @role(%x: buffer f32[4, 8], %y: buffer f32[4]) {
  loop.nest over [i: 4] role row_reduction [i: row, k: reduction] {
    %sum = loop.reduce add over [k: 8] : f32 { %v = loop.load %x[i, k] : f32  loop.yield %v }
    %first = loop.load %x[i, 0] : f32
    %always = loop.holds i < 4 : i1
    %chosen = loop.select %always, %first, %sum : f32
    loop.store %chosen, %y[i]
  }
  stair.return
}
// CHECK-LABEL: @role
// CHECK-NEXT:  loop.nest over [i: 4] {
// CHECK-NEXT:  %first = loop.load
// CHECK-NEXT:  loop.store %first
