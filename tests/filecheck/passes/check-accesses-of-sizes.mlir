// RUN: stair-opt %s -p check-accesses,check-accesses | filecheck %s

// Only what is neither proved nor already required is added, and only once.
stair.main(%x: f32[?n, 8], %z: f32[?m]) inputs ["x", "z"] outputs ["a", "b", "c"] {
  %a = graph.reshape %x : f32[?n * 2, 4]
  stair.require 4 <= ?m message "z is short"
  %b = graph.slice %z starts [1] steps [1] : f32[2]
  %c = graph.reshape %x : f32[?m]
  stair.return %a, %b, %c
}
// CHECK:      stair.main
// CHECK-NEXT: graph.reshape
// CHECK-NEXT: stair.require 4 <= ?m
// CHECK-NEXT: graph.slice
// CHECK-NEXT: stair.require ?m <= ?n * 8 and ?n * 8 <= ?m
// CHECK-NEXT: graph.reshape
