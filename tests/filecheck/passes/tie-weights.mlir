// RUN: stair-opt %s -p 'set-target{costs="min_shared_elements=4"},tie-weights' | filecheck %s

stair.main(%ids: i64[5]) inputs ["ids"] outputs ["y", "z"] {
  %table = stair.constant [1.0, 2.0, 3.0, 4.0, 5.0, 6.0] : f32[3, 2]
  %other = stair.constant [1.0, 2.0, 3.0, 4.0, 5.0, 6.0] : f32[2, 3]
  %head = stair.constant [1.0, 3.0, 5.0, 2.0, 4.0, 6.0] : f32[2, 3]
  %x = graph.gather %table, %ids axis 0 : f32[5, 2]
  %y = graph.contract "mk,kn->mn" %x, %head : f32[5, 3]
  %z = graph.contract "mk,kn->mn" %x, %other : f32[5, 3]
  stair.return %y, %z
}
// CHECK: [[TABLE:%.*]] = graph.transpose %head order [1, 0] : f32[3, 2]
// CHECK: graph.gather [[TABLE]], %ids
