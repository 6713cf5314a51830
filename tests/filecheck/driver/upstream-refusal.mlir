// RUN: not stair-opt %s -p linalg-to-graph 2>&1 | filecheck %s

// CHECK: upstream-refusal.mlir:7:8: error: scf.execute_region is not supported
// CHECK-NEXT: %y = scf.execute_region

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = scf.execute_region -> tensor<4xf32> {
    scf.yield %x : tensor<4xf32>
  }
  return %y : tensor<4xf32>
}
