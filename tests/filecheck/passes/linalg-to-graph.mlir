// RUN: stair-opt %s -p linalg-to-graph | filecheck %s
// RUN: stair-opt %s -p cse,linalg-to-graph | filecheck %s
// RUN: stair-opt %s -p set-target,decompose | filecheck %s --check-prefix=ROLE
// RUN: stair-opt %s -p cse | filecheck %s --check-prefix=KEPT
// RUN: stair-opt %s | filecheck %s --check-prefix=KEPT

// The two dynamic sizes of the reduction become one symbol, and the zeros are never stored.

// CHECK: stair.main(%[[A:.*]]: f32[4, ?arg0_1], %[[B:.*]]: f32[8, ?arg0_1]) inputs ["arg0", "arg1"] outputs ["output"]
// CHECK-NEXT: %[[P:.*]] = graph.contract "mk,nk->mn" %[[A]], %[[B]] : f32[4, 8]
// CHECK-NEXT: %[[Y:.*]] = graph.elementwise tanh %[[P]] : f32[4, 8]
// CHECK-NEXT: stair.return %[[Y]]

// ROLE: role contraction [m: row, n: column, k: reduction]

// KEPT: linalg.generic

#a = affine_map<(i, j, k) -> (i, k)>
#b = affine_map<(i, j, k) -> (j, k)>
#c = affine_map<(i, j, k) -> (i, j)>
func.func @layer(%a: tensor<4x?xf32>, %b: tensor<8x?xf32>) -> tensor<4x8xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<4x8xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<4x8xf32>) -> tensor<4x8xf32>
  %p = linalg.generic {indexing_maps = [#a, #b, #c], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b : tensor<4x?xf32>, tensor<8x?xf32>) outs(%zeros : tensor<4x8xf32>) {
  ^bb0(%x: f32, %w: f32, %sum: f32):
    %product = arith.mulf %x, %w : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<4x8xf32>
  %y = math.tanh %p : tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}
