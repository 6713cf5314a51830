// RUN: not stair-opt %s 2>&1 | filecheck %s
// CHECK: unfinished.mlir:5:1: error: the text ends in block definition: expected '}'
stair.main(%x: f32[4]) inputs ["x"] outputs ["y"] {
  stair.return %x
