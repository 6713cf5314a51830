// RUN: stair-opt %s -p graph-to-linalg | filecheck %s
// RUN: stair-opt %s -t linalg | filecheck %s
// RUN: not stair-opt %s -p set-target,to-kernels,bufferize -t linalg 2>&1 | filecheck %s --check-prefix=LATE

// A mask that stands for padding becomes a pad, and the epilogue gets a generic of its own.

// CHECK: func.func @main(%{{.*}}: tensor<?xf32> {stair.name = "x", stair.dims = ["n"]}
// CHECK: linalg.fill
// CHECK: tensor.pad %{{.*}} low[1] high[1]
// CHECK: linalg.generic {{.*}}d0 + d1{{.*}} iterator_types = ["parallel", "reduction"]
// CHECK: arith.mulf
// CHECK-NEXT: arith.addf
// CHECK: linalg.generic {{.*}} iterator_types = ["parallel"]
// CHECK: math.tanh

// LATE: stop before `bufferize`

stair.main(%x: f32[?n], %w: f32[3]) inputs ["x", "w"] outputs ["y"] {
  %y = graph.compute over [i: ?n] at [i] : f32[?n] {
    %sum = loop.reduce add over [k: 3] : f32 {
      %a = loop.load %x[i + k - 1] if 1 <= i + k and i + k <= ?n : f32
      %b = loop.load %w[k] : f32
      %product = arith.mulf %a, %b : f32
      loop.yield %product
    }
    %result = math.tanh %sum : f32
    loop.yield %result
  }
  stair.return %y
}
