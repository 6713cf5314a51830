// RUN: stair-opt %s --print-debuginfo | filecheck %s
// RUN: stair-opt %s --print-debuginfo -p set-target,to-kernels,bufferize | filecheck %s --check-prefix LOWERED

stair.main(%x: f32[4]) inputs ["x"] outputs ["y", "z"] {
  %y = graph.elementwise neg %x : f32[4]
  %z = graph.elementwise abs %x : f32[4] loc("mod\C3\A8le.py":12:5)
  stair.return %y, %z loc(#loc1)
}
#loc1 = loc("end")

// CHECK:      graph.elementwise neg %x : f32[4] loc("{{.*}}locations.mlir":5:8)
// CHECK-NEXT: graph.elementwise abs %x : f32[4] loc("mod\C3\A8le.py":12:5)
// CHECK-NEXT: stair.return %y, %z loc("end")
// CHECK-NEXT: } loc("{{.*}}locations.mlir":4:1)

// What the passes make of an op has its location.
// LOWERED:      arith.negf {{.*}}locations.mlir":5:8)
// LOWERED:      loop.store {{.*}}locations.mlir":5:8)
// LOWERED:      stair.call {{.*}}locations.mlir":5:8)
// LOWERED-NEXT: stair.call {{.*}} loc("mod\C3\A8le.py":12:5)
