// RUN: stair-opt %s -p 'set-target{target="cpu:x86-64-v3"},split-long-rows' --split-input-file | filecheck %s

// Each block has a maximum and a sum, and a tuple reduction merges those.
stair.main(%x: f32[4096000]) inputs ["x"] outputs ["y"] {
  %y = graph.softmax %x axes [0] : f32[4096000]
  stair.return %y
}
// CHECK: loop.reduce max over [r: 4096]
// CHECK: loop.reduce add over [r: 4096]
// CHECK: loop.reduce_tuple {{.*}}over [b: 1000]

// -----
// A row that stays in the cache is left whole.
stair.main(%x: f32[1000, 4096]) inputs ["x"] outputs ["y"] {
  %y = graph.softmax %x axes [1] : f32[1000, 4096]
  stair.return %y
}
// CHECK: graph.softmax
