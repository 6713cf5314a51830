// RUN: stair-opt %s --split-input-file --verify-diagnostics | filecheck %s

simt.kernel @k(%x: buffer f32[8]) threads [tx: 8] {
  %v = loop.load %x[tx] : f32
  %w = simt.shuffle %v xor 5 : f32
  %s = simt.subgroup_reduce max %w count 4 stride 2 : f32
  loop.store %s, %x[tx]
  stair.return
}
// CHECK:      %w = simt.shuffle %v xor 5 : f32
// CHECK-NEXT: %s = simt.subgroup_reduce max %w count 4 stride 2 : f32

// -----
simt.kernel @k() threads [tx: 8] {
  %v = arith.constant 1 : i32
  loop.if tx < 4 { %w = simt.shuffle %v xor 1 : i32 }
  stair.return
}
// CHECK: divergent control flow: loop.if depends on tx

// -----
simt.kernel @k(%x: buffer i32[8]) threads [tx: 8] {
  %v = loop.load %x[tx] : i32
  loop.let %v over [n: 4] { %w = simt.subgroup_reduce add %v count 2 stride 1 : i32 }
  stair.return
}
// CHECK: divergent control flow: the value of loop.let may differ between threads

// -----
simt.kernel @k() threads [tx: 8] {
  %v = arith.constant 1 : i64
  %w = simt.shuffle %v xor 1 : i64
  stair.return
}
// CHECK: it takes an i32 or an f32, not i64

// -----
simt.kernel @k() threads [tx: 12] {
  %v = arith.constant 1 : i32
  %w = simt.subgroup_reduce add %v count 3 stride 1 : i32
  stair.return
}
// CHECK: its count and its stride must be powers of two

// -----
builtin.module attributes {stair.target = {triple = "opencl", cpu = "a GPU", max_threads = 256}} {
  simt.kernel @k() threads [tx: 32] {
    %v = arith.constant 1 : i32
    %w = simt.shuffle %v xor 1 : i32
    stair.return
  }
}
// CHECK: it needs subgroups of 2 threads; the target has none

// -----
builtin.module attributes {stair.target = {triple = "opencl", cpu = "a GPU", max_threads = 256, subgroup_size = 16}} {
  simt.kernel @k() threads [tx: 32] {
    %v = arith.constant 1 : i32
    %w = simt.shuffle %v xor 16 : i32
    stair.return
  }
}
// CHECK: it needs subgroups of 32 threads; those of the target have 16

// -----
builtin.module attributes {stair.target = {triple = "opencl", cpu = "a GPU", max_threads = 256, subgroup_size = 16}} {
  simt.kernel @k() threads [tx: 24] {
    %v = arith.constant 1 : i32
    %w = simt.shuffle %v xor 1 : i32
    stair.return
  }
}
// CHECK: the block's 24 threads make no whole subgroups of 16

// -----
simt.kernel @k() threads [tx: 32] {
  %v = arith.constant 1 : i32
  %a, %b = simt.mma i8 %v, %v, %v, %v layout mma_8x8x16_b8 : i32, i32
  stair.return
}
// CHECK: %a, %b = simt.mma i8 %v, %v, %v, %v layout mma_8x8x16_b8 : i32, i32

// -----
simt.kernel @k() threads [tx: 32] {
  %v = arith.constant 1 : i32
  loop.if tx < 16 { %a, %b = simt.mma i8 %v, %v, %v, %v layout mma_8x8x16_b8 : i32, i32 }
  stair.return
}
// CHECK: divergent control flow: loop.if depends on tx

// -----
simt.kernel @k() threads [tx: 32] {
  %v = arith.constant 1 : i32
  %a, %b = simt.mma i8 %v, %v, %v layout mma_8x8x16_b8 : i32, i32
  stair.return
}
// CHECK: it takes 1 and 1 words of i32 and 2 sums of i32

// -----
simt.kernel @k() threads [tx: 32] {
  %v = arith.constant 1 : i32
  %a, %b = simt.mma f16 %v, %v, %v, %v layout mma_8x8x16_b8 : i32, i32
  stair.return
}
// CHECK: mma_8x8x16_b8 holds no f16

// -----
simt.kernel @k() threads [tx: 32] {
  %v = arith.constant 1 : i32
  %a = simt.mma i8 %v layout square : i32
  stair.return
}
// CHECK: there is no layout square
