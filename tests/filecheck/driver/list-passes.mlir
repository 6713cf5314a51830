// RUN: stair-opt --list-passes | filecheck %s

// CHECK:      pipelines:
// CHECK:      webgl Every pass for the target webgl.
// CHECK-NEXT: set-target,check-accesses,{{.*}},assign-texels,{{.*}},plan-memory
// CHECK:      passes:
// CHECK-NEXT: set-target Write the target's record
// CHECK-NEXT: target: str (default: cpu)
// CHECK:      vector-bytes: int
// CHECK:      plan-memory
