// RUN: stair-opt %s -p 'set-target{target="cpu:aarch64" registers=8}' | filecheck %s

builtin.module {}
// CHECK: stair.version = 2
// CHECK-SAME: triple = "aarch64-unknown-linux-gnu"
// CHECK-SAME: vector_bytes = 16 : i64, registers = 8
