// RUN: stair-opt %s -p set-target,check-accesses,decompose,fuse | filecheck %s
// RUN: stair-opt %s -p set-target,decompose,fuse | filecheck %s --check-prefix UNCHECKED
// RUN: stair-opt %s -p set-target,check-accesses,fuse | filecheck %s --check-prefix UNCHECKED

// The module says how far it has come, if it has skipped no pass that it needs.
stair.main(%x: f32[4]) inputs ["x"] outputs ["y"] {
  %y = graph.elementwise neg %x : f32[4]
  stair.return %y
}
// CHECK: builtin.module attributes {{.*}} stair.after = "fuse", stair.digest = "{{[0-9a-f]+}}"
// UNCHECKED-NOT: stair.after
// UNCHECKED:     stair.main
