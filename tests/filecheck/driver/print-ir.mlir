// RUN: stair-opt %s -p simplify,decompose,fuse --print-ir-before=decompose --print-ir-after=fuse 2>&1 | filecheck %s
// RUN: stair-opt %s -p simplify,decompose,fuse --print-ir-after-change 2>&1 | filecheck %s --check-prefix CHANGE
// RUN: stair-opt %s -p simplify,decompose,fuse --print-ir-after=simplify,fuse --print-ir-after-change 2>&1 | filecheck %s --check-prefix BOTH
// RUN: not stair-opt %s -p simplify --print-ir-after=fuze 2>&1 | filecheck %s --check-prefix WRONG

stair.main(%x: f32[4]) inputs ["x"] outputs ["y"] {
  %a = graph.elementwise exp %x : f32[4]
  %y = graph.elementwise abs %a : f32[4]
  stair.return %y
}

// CHECK:     IR Dump Before decompose
// CHECK:     graph.elementwise exp
// CHECK-NOT: After decompose
// CHECK:     IR Dump After fuse
// CHECK:     graph.compute
// CHECK-NOT: IR Dump

// CHANGE-NOT: After simplify
// CHANGE:     IR Dump After decompose
// CHANGE:     IR Dump After fuse

// BOTH-NOT: After {{simplify|decompose}}
// BOTH:     IR Dump After fuse

// WRONG: the IR can't be printed at 'fuze': the passes are simplify
