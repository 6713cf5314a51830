// RUN: stair-opt %s --split-input-file -p append-in-place | filecheck %s

// Each length gets its own symbols, and users read the rows that are in use.
stair.main(%k: f32[?p, 4], %v: f32[?p, 4], %new: f32[?n, 4]) inputs ["k", "v", "new"] outputs ["k2", "v2", "y"] state ["k" from "k2", "v" from "v2"] {
  %k2 = graph.concat %k, %new axis 0 : f32[?p + ?n, 4]
  %v2 = graph.concat %v, %new, %new axis 0 : f32[?p + ?n * 2, 4]
  %y = graph.reduce add %k2 axes [0] : f32[1, 4]
  stair.return %k2, %v2, %y
}
// CHECK: state ["k" from "k2" axis 0 kept ?kept spare ?spare, "v" from "v2" axis 0 kept ?kept_2 spare ?spare_2]
// CHECK-NEXT: %[[K:.*]] = graph.append %k, %new axis 0 rows [min(?kept, ?p), ?n + ?p] : f32[?n + ?p + ?spare, 4]
// CHECK-NEXT: %[[USED:.*]] = graph.slice %[[K]] starts [0, 0] steps [1, 1] : f32[?n + ?p, 4]
// CHECK-NEXT: %[[BOTH:.*]] = graph.concat %new, %new axis 0
// CHECK-NEXT: %[[V:.*]] = graph.append %v, %[[BOTH]]
// CHECK-NEXT: graph.reduce add %[[USED]]
// CHECK-NEXT: stair.return %[[K]], %[[V]], %y

// -----

// The old state is read elsewhere, so it must be an array of its own.
stair.main(%k: f32[?p], %new: f32[?n]) inputs ["k", "new"] outputs ["k2", "y"] state ["k" from "k2"] {
  %k2 = graph.concat %k, %new axis 0 : f32[?p + ?n]
  %y = graph.reduce add %k axes [0] : f32[1]
  stair.return %k2, %y
}
// CHECK: state ["k" from "k2"]
// CHECK-NEXT: graph.concat %k, %new

// -----

// Rows that are put in front move all the others.
stair.main(%k: f32[?p], %new: f32[?n]) inputs ["k", "new"] outputs ["k2"] state ["k" from "k2"] {
  %k2 = graph.concat %new, %k axis 0 : f32[?p + ?n]
  stair.return %k2
}
// CHECK: state ["k" from "k2"]
// CHECK-NEXT: graph.concat %new, %k
