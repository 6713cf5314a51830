// RUN: stair-opt %s --split-input-file | filecheck %s
// RUN: stair-opt %s --split-input-file -p simplify,expand-math | filecheck %s

// They are printed at the end of an op, and are also read before its types.
stair.main(%x: f32[4]) inputs ["x"] outputs ["y"] {
  %a = graph.elementwise neg %x {my.tag = 7 : i32} : f32[4]
  %y = graph.elementwise abs %a : f32[4] from ["abs"] {my.flag, my.note = "kept"}
  stair.return %y {my.tag = 8 : i32}
} {my.tag = 9 : i32}
// CHECK:      %a = graph.elementwise neg %x : f32[4] {my.tag = 7 : i32}
// CHECK-NEXT: %y = graph.elementwise abs %a : f32[4] from ["abs"] {my.flag, my.note = "kept"}
// CHECK-NEXT: stair.return %y {my.tag = 8 : i32}
// CHECK-NEXT: } {my.tag = 9 : i32}

// -----
// Ops with a syntax of their own have them too.
stair.kernel @k(%x: buffer f32[4]) {
  loop.for [i: 4] {
    loop.if i < 2 {
      %v = loop.load %x[i] : f32 {my.tag = 1 : i32}
      loop.store %v, %x[i + 2] {my.tag = 2 : i32}
    } {my.tag = 3 : i32}
  } {my.tag = 4 : i32}
  stair.return
}
// CHECK:      %v = loop.load %x[i] : f32 {my.tag = 1 : i32}
// CHECK-NEXT: loop.store %v, %x[i + 2] {my.tag = 2 : i32}
// CHECK-NEXT: } {my.tag = 3 : i32}
// CHECK-NEXT: } {my.tag = 4 : i32}
