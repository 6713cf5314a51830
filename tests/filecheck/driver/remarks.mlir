// RUN: stair-opt %s -p set-target,to-kernels --remarks 2>&1 | filecheck %s
// RUN: stair-opt %s -p set-target,to-kernels 2>&1 | filecheck %s --check-prefix QUIET

stair.main(%x: f32[64]) inputs ["x"] outputs ["y"] {
  %y = graph.elementwise neg %x : f32[64] from ["flip"]
  stair.return %y
}
// A remark on a kernel has the location and the node of its call.
// CHECK:      remarks.mlir:5:8: remark: node 'flip': select-schedules: the rule
// CHECK-NEXT: %y = graph.elementwise neg %x
// QUIET-NOT:  remark:
// QUIET:      stair.main
