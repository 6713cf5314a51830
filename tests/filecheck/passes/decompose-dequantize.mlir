// RUN: stair-opt %s -p decompose | filecheck %s

stair.main(%a: u8[3, 8], %zero: u8[8], %scale: f32[3, 1]) inputs ["a", "zero", "scale"] outputs ["y"] {
  // CHECK: graph.compute
  // CHECK: loop.load %a[i, j]
  // CHECK: loop.load %zero[j]
  // CHECK: arith.subi {{.*}} : i16
  // CHECK: loop.load %scale[i, 0]
  // CHECK-NEXT: arith.mulf
  %y = graph.dequantize %a, %zero, %scale : f32[3, 8]
  stair.return %y
}
