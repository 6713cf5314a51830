// RUN: stair-opt %s --print-op-generic | filecheck %s

// MLIR needs the brackets in an attribute to match, so conditions are listed as expressions that
// must not be negative.
stair.kernel @k(%x: buffer f32[?n]) {
  loop.for [i: 8] { %v = loop.load %x[i] if i < ?n : f32 }
  stair.return
}
// CHECK: "stair.kernel"() <{sym_name = "k"}>
// CHECK: "loop.load"(%x) <{at = #stair.indices<[i]>, mask = #stair.conditions<[?n - i - 1]>}>
