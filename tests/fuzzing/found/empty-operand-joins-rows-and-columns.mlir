// {"target": "cpu", "without": ["winograd"], "after": "", "seed": 5040, "sizes": [{"?n0": 9, "?n1": 12, "?n2": 18}]}
builtin.module attributes {stair.version = 2 : i64} {
  stair.main(%0: i64[?n0, 13, ?n0, 0], %1: i64[?n0, 13, ?n0, 2], %2: f32[?n1, ?n2, 13], %3: i64[1, ?n0, 13, ?n0, 0]) inputs ["x0", "x1", "x2", "x3"] outputs ["y"] {
    %4 = graph.transpose %3 order [0, 4, 1, 3, 2] : i64[1, 0, ?n0, ?n0, 13] from ["Transpose_t13"]
    %5 = graph.transpose %4 order [0, 1, 2, 4, 3] : i64[1, 0, ?n0, 13, ?n0] from ["Transpose_t15"]
    %6 = graph.contract "ABCmk,ABCkn->ABCmn" %5, %4 : i64[1, 0, ?n0, 13, 13] from ["MatMul_t16"]
    stair.return %6
  }
}
