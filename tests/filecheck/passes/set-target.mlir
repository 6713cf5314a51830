// RUN: stair-opt %s -p 'set-target{target="cpu:aarch64" registers=8}' | filecheck %s
// RUN: stair-opt %s -p 'set-target{costs="weight_share_of_l2=0.5 partial_sums=8"},set-target{costs="partial_sums=2"}' | filecheck %s --check-prefix COSTS

builtin.module {}
// CHECK: stair.version = 2
// CHECK-SAME: triple = "aarch64-unknown-linux-gnu"
// CHECK-SAME: vector_bytes = 16 : i64, registers = 8
// CHECK-NOT: stair.costs

// Only the overrides are written, and later ones join those that the module has.
// COSTS: stair.costs = {weight_share_of_l2 = 5.000000e-01 : f64, partial_sums = 2 : i64}
