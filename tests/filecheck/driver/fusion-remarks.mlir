// RUN: stair-opt %s -p decompose,fuse --remarks 2>&1 | filecheck %s

// A remark names the node that it is about, and the other one.
stair.main(%x: f32[4, 4] loc("model.py":1:1)) inputs ["x"] outputs ["y"] attributes {my.tag} {
  %e = graph.elementwise exp %x : f32[4, 4] from ["exp"]
  %p = graph.contract "mk,kn->mn" %e, %x : f32[4, 4] from ["first"]
  %y = graph.contract "mk,kn->mn" %p, %x : f32[4, 4] from ["second"]
  stair.return %y
}
// CHECK: fusion-remarks.mlir:6:8: remark: node 'first': fuse: not fused with graph.compute (node 'second'): each has a reduction
// CHECK: fusion-remarks.mlir:5:8: remark: node 'exp': fuse: not fused into graph.compute (node 'first'): a contraction is fast only
// CHECK: } {my.tag}
