// {"target": "webgpu", "sizes": [{"?a": 3, "?b": 5}]}
stair.main(%x: f32[?a, 4, ?b]) inputs ["x"] outputs ["y"] {
  %p = graph.softmax %x axes [2] : f32[?a, 4, ?b]
  %y = graph.reduce max %p axes [0] : f32[1, 4, ?b]
  stair.return %y
}
