// {"target": "opencl-gpu:oclgrind", "without": ["winograd"], "after": "", "seed": 20306, "sizes": [{"?n0": 9, "?n1": 2, "?turn2": 0}], "options": {"compute_units": 1, "costs": "min_elements_per_thread=1 min_elements_per_block=16 row_block=2 local_depth=8"}}
builtin.module attributes {stair.version = 2 : i64} {
  stair.main(%0: f32[?n0, 3, 2], %1: f32[2, ?n1], %2: f32[?n0, 3, 2], %3: f32[?n0, 3], %4: f32[3, ?n0], %5: f32[2, ?n0]) inputs ["x0", "x1", "x2", "x3", "x4", "x5"] outputs ["y"] {
    %6 = graph.slice %5 starts [0, max(?n0 - 2, 0)] steps [1, 1] : f32[2, max(min(?n0, 999) - max(?n0 - 2, 0), 0)] from ["Slice_t16"]
    %7 = graph.transpose %6 order [1, 0] : f32[max(min(?n0, 999) - max(?n0 - 2, 0), 0), 2] from ["Transpose_t17"]
    %8 = graph.elementwise tanh %7 : f32[max(min(?n0, 999) - max(?n0 - 2, 0), 0), 2] from ["Tanh_t27"]
    %9 = stair.constant [-2.0, -3.0, -1.0, 1.0, 1.0, 1.0, -1.0, 3.0, 1.0, -3.0] : f32[2, 5]
    %10 = graph.contract "mk,kn->mn" %8, %9 : f32[max(min(?n0, 999) - max(?n0 - 2, 0), 0), 5] from ["Gemm_t30"]
    stair.require max(min(?n0, 999) - max(?n0 - 2, 0), 0) <= ?n1 and ?n1 <= max(min(?n0, 999) - max(?n0 - 2, 0), 0) message "[2, ?n1] and [max(min(?n0, 999) - max(?n0 - 2, 0), 0), 5] must agree in their inner dimension" from ["MatMul_t32"]
    stair.return %10
  }
}
