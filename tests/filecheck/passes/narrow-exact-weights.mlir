// RUN: stair-opt %s -p 'set-target{costs="min_narrow_elements=2"},narrow-exact-weights' | filecheck %s

// The pass goes from the smallest weight up, and stops at the first that needs more bits.
stair.main() inputs [] outputs ["a", "b", "c"] {
  %large = stair.constant [1.0, 2.0, 3.0, 4.0] : f32[4]
  %fine = stair.constant [1.0, 2.0, 0.1] : f32[3]
  %coarse = stair.constant [1.5, -0.0] : f32[2]
  %a = graph.pack %large axis 0 block 2 order [0] : f32[2, 2]
  %b = graph.pack %fine axis 0 block 2 order [0] : f32[2, 2]
  %c = graph.pack %coarse axis 0 block 2 order [0] : f32[1, 2]
  stair.return %a, %b, %c
}
// CHECK:      [[NARROW:%.*]] = graph.cast %coarse : bf16[2]
// CHECK-NEXT: [[WIDE:%.*]] = graph.cast [[NARROW]] : f32[2]
// CHECK-NEXT: graph.pack %large
// CHECK-NEXT: graph.pack %fine
// CHECK-NEXT: graph.pack [[WIDE]]
