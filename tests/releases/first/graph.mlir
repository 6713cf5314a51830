builtin.module attributes {stair.version = 1 : i64, stair.target = {triple = "x86_64-unknown-linux-gnu", cpu = "x86-64-v2", features = "", vector_bytes = 16 : i64, registers = 16 : i64, l1_bytes = 32768 : i64, l2_bytes = 262144 : i64, line_bytes = 64 : i64, fma_latency = 4 : i64, fma_ports = 2 : i64, load_ports = 2 : i64, index_bits = 64 : i64, max_unroll = 16 : i64, pair_lanes = 4 : i64}} {
  stair.main(%0: f32[?n, 4, 6, 6], %1: f32[8, 4, 3, 3], %2: f32[288, 16], %3: bool[?n]) inputs ["x", "w", "m", "keep"] outputs ["y", "z"] {
    %4 = stair.constant [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0] : f32[16]
    %5 = stair.constant "constant" in "graph.safetensors" : f32[6, 6]
    %6 = graph.elementwise div %0, %5 : f32[?n, 4, 6, 6] from ["scale"]
    %7 = graph.conv %6, %1 groups 1 strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] : f32[?n, 8, 6, 6] from ["conv"]
    %8 = stair.constant [0.0] : f32[]
    %9 = graph.elementwise max %7, %8 : f32[?n, 8, 6, 6] from ["relu"]
    %10 = graph.reshape %9 : f32[?n, 288] from ["flat"]
    %11 = graph.contract "mk,kn->mn" %10, %2 : f32[?n, 16] from ["dense"]
    %12 = graph.softmax %11 axes [1] : f32[?n, 16] from ["norm"]
    %13, %14 = graph.loop %4 symbols [?turn1] first [0] when ?turn1 + 1 <= ?n : f32[16], f32[?turn1, 16] from ["scan"] (%15: f32[16]) {
      %16 = graph.slice %11 starts [?turn1, 0] steps [1, 1] : f32[1, 16] from ["scan"]
      %17 = graph.reshape %16 : f32[16] from ["scan"]
      %18 = graph.elementwise add %15, %17 : f32[16] from ["t"]
      graph.yield %18, %18 sizes [?turn1 + 1]
    }
    %19 = graph.reshape %14 : f32[?n, 16] from ["scan"]
    %20 = graph.cast %3 : i64[?n] from ["pick"]
    %21 = graph.reduce add %20 axes [0] : i64[1] from ["pick"]
    stair.bind %21 symbols [?size2] message "a size is out of range" from ["pick"]
    %22 = graph.reshape %20 : i64[1, ?n, 1] from ["pick"]
    %23 = graph.cumulate add %22 : i64[1, ?n, 1] from ["pick"]
    %24 = graph.reshape %23 : i64[?n] from ["pick"]
    %25 = stair.constant [1] : i64[]
    %26 = graph.elementwise sub %24, %25 : i64[?n] from ["pick"]
    %27 = stair.constant [-1] : i64[]
    %28 = graph.elementwise where %3, %26, %27 : i64[?n] from ["pick"]
    %29 = stair.constant [0] : i64[]
    %30 = graph.broadcast %29 : i64[?size2] from ["pick"]
    %31 = graph.iota : i64[?n] from ["pick"]
    %32 = graph.reshape %30 : i64[1, ?size2, 1] from ["pick"]
    %33 = graph.reshape %28 : i64[1, ?n] from ["pick"]
    %34 = graph.reshape %31 : i64[1, ?n, 1] from ["pick"]
    %35 = graph.scatter set %32, %33, %34 : i64[1, ?size2, 1] from ["pick"]
    %36 = graph.reshape %35 : i64[?size2] from ["pick"]
    %37 = graph.gather %19, %36 axis 0 : f32[?size2, 16] from ["pick"]
    stair.return %12, %37
  }
}

