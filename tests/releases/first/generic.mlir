"builtin.module"() ({
  "stair.kernel"() <{symbol = #stair.word<cumulate>, schedule = #stair.schedule<[parallel(b), parallel(strip)]>}> ({
  ^bb0(%0: !loop.buffer<i64[1, ?n, 1]>, %1: !loop.buffer<i64[1, ?n, 1]>):
    "loop.for"() <{kind = #stair.word<serial>, over = #stair.axes<[b: 1]>}> ({
      "loop.for"() <{kind = #stair.word<serial>, over = #stair.axes<[strip: 1]>}> ({
        "loop.for"() <{kind = #stair.word<serial>, over = #stair.axes<[n: min(?n, 1)]>}> ({
          "loop.nest"() <{over = #stair.axes<[c: 1]>}> ({
            %2 = "loop.load"(%0) <{at = #stair.indices<[0, n, c]>}> : (!loop.buffer<i64[1, ?n, 1]>) -> i64
            "loop.store"(%2, %1) <{at = #stair.indices<[0, n, c]>}> : (i64, !loop.buffer<i64[1, ?n, 1]>) -> ()
          }) : () -> ()
        }) : () -> ()
        "loop.for"() <{kind = #stair.word<serial>, over = #stair.axes<[n: max(?n - 1, 0)]>}> ({
          "loop.nest"() <{over = #stair.axes<[c: 1]>}> ({
            %3 = "loop.load"(%1) <{at = #stair.indices<[0, n, c]>}> : (!loop.buffer<i64[1, ?n, 1]>) -> i64
            %4 = "loop.load"(%0) <{at = #stair.indices<[0, n + 1, c]>}> : (!loop.buffer<i64[1, ?n, 1]>) -> i64
            %5 = "arith.addi"(%3, %4) <{overflowFlags = #arith.overflow<none>}> : (i64, i64) -> i64
            "loop.store"(%5, %1) <{at = #stair.indices<[0, n + 1, c]>}> : (i64, !loop.buffer<i64[1, ?n, 1]>) -> ()
          }) : () -> ()
        }) : () -> ()
      }) : () -> ()
    }) : () -> ()
    "stair.return"() : () -> ()
  }) : () -> ()
  "stair.kernel"() <{symbol = #stair.word<scatter>, schedule = #stair.schedule<[parallel(b), parallel(strip)]>}> ({
  ^bb0(%0: !loop.buffer<i64[1, ?size2, 1]>, %1: !loop.buffer<i64[1, ?n]>, %2: !loop.buffer<i64[1, ?n, 1]>, %3: !loop.buffer<i64[1, ?size2, 1]>):
    "loop.for"() <{kind = #stair.word<serial>, over = #stair.axes<[b: 1]>}> ({
      "loop.for"() <{kind = #stair.word<serial>, over = #stair.axes<[strip: 1]>}> ({
        "loop.for"() <{kind = #stair.word<serial>, over = #stair.axes<[n: ?size2]>}> ({
          "loop.nest"() <{over = #stair.axes<[c: 1]>}> ({
            %4 = "loop.load"(%0) <{at = #stair.indices<[0, n, c]>}> : (!loop.buffer<i64[1, ?size2, 1]>) -> i64
            "loop.store"(%4, %3) <{at = #stair.indices<[0, n, c]>}> : (i64, !loop.buffer<i64[1, ?size2, 1]>) -> ()
          }) : () -> ()
        }) : () -> ()
        "loop.for"() <{kind = #stair.word<serial>, over = #stair.axes<[n: ?n]>}> ({
          %5 = "loop.load"(%1) <{at = #stair.indices<[0, n]>}> : (!loop.buffer<i64[1, ?n]>) -> i64
          "loop.nest"() <{over = #stair.axes<[c: 1]>}> ({
            %6 = "loop.load"(%2) <{at = #stair.indices<[0, n, c]>}> : (!loop.buffer<i64[1, ?n, 1]>) -> i64
            "loop.store"(%6, %3, %5) <{at = #stair.indices<[0, %0, c]>, mask = #stair.conditions<0 <= %0 and %0 + 1 <= ?size2>}> : (i64, !loop.buffer<i64[1, ?size2, 1]>, i64) -> ()
          }) : () -> ()
        }) : () -> ()
      }) : () -> ()
    }) : () -> ()
    "stair.return"() : () -> ()
  }) : () -> ()
  "stair.kernel"() <{symbol = #stair.word<map0>, schedule = #stair.schedule<[fuse(k_l, k, l), tile(i0, i, 1), tile(k_l0, k_l, 16), tile(j0, j, 4), tile(k_l1, k_l, 1), parallel(i0), parallel(k_l0), parallel(j0), vectorize(j, 4)]>}> ({
  ^bb0(%0: !graph.tensor<f32[?n, 4, 6, 6]>, %1: !graph.tensor<f32[6, 6]>):
    %2 = "graph.compute"() <{over = #stair.axes<[i: ?n, j: 4, k: 6, l: 6]>, at = #stair.indices<[i, k, l, j]>}> ({
      %3 = "loop.load"(%0) <{at = #stair.indices<[i, j, k, l]>}> : (!graph.tensor<f32[?n, 4, 6, 6]>) -> f32
      %4 = "loop.load"(%1) <{at = #stair.indices<[k, l]>}> : (!graph.tensor<f32[6, 6]>) -> f32
      %5 = "arith.divf"(%3, %4) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "loop.yield"(%5) : (f32) -> ()
    }) : () -> !graph.tensor<f32[?n, 6, 6, 4]>
    "stair.return"(%2) : (!graph.tensor<f32[?n, 6, 6, 4]>) -> ()
  }) : () -> ()
  "stair.kernel"() <{symbol = #stair.word<contract0>, schedule = #stair.schedule<[fuse(n_h, n, h), fuse(n_h_w, n_h, w), tile(n_h_w0, n_h_w, 8190), tile(k0, k, 8), stage(k0, 1), tile(n_h_w1, n_h_w, 6), parallel(n_h_w0), parallel(k0), vectorize(k, 4), interleave(k, 8), interleave(n_h_w, 6), unroll(c, 4)]>}> ({
  ^bb0(%0: !graph.tensor<f32[?n, 6, 6, 4]>, %1: !graph.tensor<f32[8, 4, 3, 3]>):
    %2 = "graph.compute"() <{over = #stair.axes<[n: ?n, k: 8, h: 6, w: 6]>, at = #stair.indices<[n, k * 36 + h * 6 + w]>}> ({
      %3 = "loop.reduce"() <{kind = #stair.word<add>, over = #stair.axes<[r: 3, s: 3, c: 4]>}> ({
        %4 = "loop.load"(%0) <{at = #stair.indices<[n, h + r - 1, s + w - 1, c]>, mask = #stair.conditions<1 <= h + r and h + r <= 6 and 1 <= s + w and s + w <= 6>}> : (!graph.tensor<f32[?n, 6, 6, 4]>) -> f32
        %5 = "loop.load"(%1) <{at = #stair.indices<[k, c, r, s]>}> : (!graph.tensor<f32[8, 4, 3, 3]>) -> f32
        %6 = "arith.mulf"(%4, %5) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
        "loop.yield"(%6) : (f32) -> ()
      }) : () -> f32
      %7 = "arith.constant"() <{value = 0.000000e+00 : f32}> : () -> f32
      %8 = "arith.maximumf"(%3, %7) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "loop.yield"(%8) : (f32) -> ()
    }) : () -> !graph.tensor<f32[?n, 288]>
    "stair.return"(%2) : (!graph.tensor<f32[?n, 288]>) -> ()
  }) : () -> ()
  "stair.kernel"() <{symbol = #stair.word<contract1>, schedule = #stair.schedule<[tile(m0, m, 108), tile(n0, n, 8), stage(n0, 1), tile(m1, m, 6), parallel(m0), parallel(n0), vectorize(n, 4), interleave(n, 8), interleave(m, 6), anticipate(k), unroll(k, 4)]>}> ({
  ^bb0(%0: !graph.tensor<f32[?n, 288]>, %1: !graph.tensor<f32[288, 16]>):
    %2 = "graph.compute"() <{over = #stair.axes<[m: ?n, n: 16]>, at = #stair.indices<[m, n]>}> ({
      %3 = "loop.reduce"() <{kind = #stair.word<add>, over = #stair.axes<[k: 288]>}> ({
        %4 = "loop.load"(%0) <{at = #stair.indices<[m, k]>}> : (!graph.tensor<f32[?n, 288]>) -> f32
        %5 = "loop.load"(%1) <{at = #stair.indices<[k, n]>}> : (!graph.tensor<f32[288, 16]>) -> f32
        %6 = "arith.mulf"(%4, %5) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
        "loop.yield"(%6) : (f32) -> ()
      }) : () -> f32
      "loop.yield"(%3) : (f32) -> ()
    }) : () -> !graph.tensor<f32[?n, 16]>
    "stair.return"(%2) : (!graph.tensor<f32[?n, 16]>) -> ()
  }) : () -> ()
  "stair.kernel"() <{symbol = #stair.word<rows0>, schedule = #stair.schedule<[tile(i0, i, 1), parallel(i0), vectorize(r_2, 4), interleave(r_2, 16), vectorize(j_2, 4), interleave(j_2, 8), vectorize(r, 4), interleave(r, 16), vectorize(j, 4)]>}> ({
  ^bb0(%0: !graph.tensor<f32[?n, 16]>):
    %1 = "graph.compute"() <{over = #stair.axes<[i: ?n]>, at = #stair.indices<[i, 0]>}> ({
      %2 = "loop.reduce"() <{kind = #stair.word<max>, over = #stair.axes<[r_2: 16]>}> ({
        %3 = "loop.load"(%0) <{at = #stair.indices<[i, r_2]>}> : (!graph.tensor<f32[?n, 16]>) -> f32
        %4 = "loop.cast"(%3) <{kind = #stair.word<bits>}> : (f32) -> i32
        %5 = "arith.constant"() <{value = 31 : i32}> : () -> i32
        %6 = "arith.shrsi"(%4, %5) : (i32, i32) -> i32
        %7 = "arith.constant"() <{value = 1 : i32}> : () -> i32
        %8 = "arith.shrui"(%6, %7) : (i32, i32) -> i32
        %9 = "arith.xori"(%4, %8) : (i32, i32) -> i32
        "loop.yield"(%9) : (i32) -> ()
      }) : () -> i32
      %10 = "arith.constant"() <{value = 31 : i32}> : () -> i32
      %11 = "arith.shrsi"(%2, %10) : (i32, i32) -> i32
      %12 = "arith.constant"() <{value = 1 : i32}> : () -> i32
      %13 = "arith.shrui"(%11, %12) : (i32, i32) -> i32
      %14 = "arith.xori"(%2, %13) : (i32, i32) -> i32
      %15 = "loop.cast"(%14) <{kind = #stair.word<bits>}> : (i32) -> f32
      "loop.yield"(%15) : (f32) -> ()
    }) : () -> !graph.tensor<f32[?n, 1]>
    %16 = "graph.compute"() <{over = #stair.axes<[i: ?n, j_2: 16]>, at = #stair.indices<[i, j_2]>}> ({
      %17 = "loop.load"(%0) <{at = #stair.indices<[i, j_2]>}> : (!graph.tensor<f32[?n, 16]>) -> f32
      %18 = "loop.load"(%1) <{at = #stair.indices<[i, 0]>}> : (!graph.tensor<f32[?n, 1]>) -> f32
      %19 = "arith.subf"(%17, %18) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      %20 = "math.exp"(%19) <{fastmath = #arith.fastmath<none>}> : (f32) -> f32
      "loop.yield"(%20) : (f32) -> ()
    }) : () -> !graph.tensor<f32[?n, 16]>
    %21 = "graph.compute"() <{over = #stair.axes<[i: ?n]>, at = #stair.indices<[i, 0]>}> ({
      %22 = "loop.reduce"() <{kind = #stair.word<add>, over = #stair.axes<[r: 16]>}> ({
        %23 = "loop.load"(%16) <{at = #stair.indices<[i, r]>}> : (!graph.tensor<f32[?n, 16]>) -> f32
        "loop.yield"(%23) : (f32) -> ()
      }) : () -> f32
      %24 = "arith.constant"() <{value = 1.000000e+00 : f32}> : () -> f32
      %25 = "arith.divf"(%24, %22) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "loop.yield"(%25) : (f32) -> ()
    }) : () -> !graph.tensor<f32[?n, 1]>
    %26 = "graph.compute"() <{over = #stair.axes<[i: ?n, j: 16]>, at = #stair.indices<[i, j]>}> ({
      %27 = "loop.load"(%16) <{at = #stair.indices<[i, j]>}> : (!graph.tensor<f32[?n, 16]>) -> f32
      %28 = "loop.load"(%21) <{at = #stair.indices<[i, 0]>}> : (!graph.tensor<f32[?n, 1]>) -> f32
      %29 = "arith.mulf"(%27, %28) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "loop.yield"(%29) : (f32) -> ()
    }) : () -> !graph.tensor<f32[?n, 16]>
    "stair.return"(%26) : (!graph.tensor<f32[?n, 16]>) -> ()
  }) : () -> ()
  "stair.kernel"() <{symbol = #stair.word<map1>, schedule = #stair.schedule<[vectorize(i, 4)]>}> ({
  ^bb0(%0: !graph.tensor<f32[16]>, %1: !graph.tensor<f32[?n, 16]>):
    %2 = "graph.compute"() <{over = #stair.axes<[i: 16]>, at = #stair.indices<[i]>}> ({
      %3 = "loop.load"(%0) <{at = #stair.indices<[i]>}> : (!graph.tensor<f32[16]>) -> f32
      %4 = "loop.load"(%1) <{at = #stair.indices<[?turn1, i]>}> : (!graph.tensor<f32[?n, 16]>) -> f32
      %5 = "arith.addf"(%3, %4) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "loop.yield"(%5) : (f32) -> ()
    }) : () -> !graph.tensor<f32[16]>
    "stair.return"(%2) : (!graph.tensor<f32[16]>) -> ()
  }) : () -> ()
  "stair.kernel"() <{symbol = #stair.word<copy0>, schedule = #stair.schedule<[fuse(i_j, i, j), tile(i_j0, i_j, 2048), parallel(i_j0), vectorize(i_j, 4)]>}> ({
  ^bb0(%0: !graph.tensor<f32[?turn1, 16]>):
    %1 = "graph.compute"() <{over = #stair.axes<[i: ?n, j: 16]>, at = #stair.indices<[i, j]>}> ({
      %2 = "loop.load"(%0) <{at = #stair.indices<[i, j]>}> : (!graph.tensor<f32[?turn1, 16]>) -> f32
      "loop.yield"(%2) : (f32) -> ()
    }) : () -> !graph.tensor<f32[?n, 16]>
    "stair.return"(%1) : (!graph.tensor<f32[?n, 16]>) -> ()
  }) : () -> ()
  "stair.kernel"() <{symbol = #stair.word<map2>, schedule = #stair.schedule<[tile(i0, i, 2048), parallel(i0), vectorize(i, 2)]>}> ({
  ^bb0(%0: !graph.tensor<bool[?n]>):
    %1 = "graph.compute"() <{over = #stair.axes<[i: ?n]>, at = #stair.indices<[i]>}> ({
      %2 = "loop.load"(%0) <{at = #stair.indices<[i]>}> : (!graph.tensor<bool[?n]>) -> i1
      %3 = "loop.cast"(%2) <{kind = #stair.word<unsigned>}> : (i1) -> i64
      "loop.yield"(%3) : (i64) -> ()
    }) : () -> !graph.tensor<i64[?n]>
    "stair.return"(%1) : (!graph.tensor<i64[?n]>) -> ()
  }) : () -> ()
  "stair.kernel"() <{symbol = #stair.word<reduce0>, schedule = #stair.schedule<[vectorize(r, 2), interleave(r, 8)]>}> ({
  ^bb0(%0: !graph.tensor<i64[?n]>):
    %1 = "graph.compute"() <{over = #stair.axes<[]>, at = #stair.indices<[0]>}> ({
      %2 = "loop.reduce"() <{kind = #stair.word<add>, over = #stair.axes<[r: ?n]>}> ({
        %3 = "loop.load"(%0) <{at = #stair.indices<[r]>}> : (!graph.tensor<i64[?n]>) -> i64
        "loop.yield"(%3) : (i64) -> ()
      }) : () -> i64
      "loop.yield"(%2) : (i64) -> ()
    }) : () -> !graph.tensor<i64[1]>
    "stair.return"(%1) : (!graph.tensor<i64[1]>) -> ()
  }) : () -> ()
  "stair.kernel"() <{symbol = #stair.word<map3>, schedule = #stair.schedule<[tile(j0, j, 2048), parallel(j0), vectorize(j, 2)]>}> ({
    %0 = "graph.compute"() <{over = #stair.axes<[j: ?size2]>, at = #stair.indices<[0, j, 0]>}> ({
      %1 = "arith.constant"() <{value = 0 : i64}> : () -> i64
      "loop.yield"(%1) : (i64) -> ()
    }) : () -> !graph.tensor<i64[1, ?size2, 1]>
    "stair.return"(%0) : (!graph.tensor<i64[1, ?size2, 1]>) -> ()
  }) : () -> ()
  "stair.kernel"() <{symbol = #stair.word<map4>, schedule = #stair.schedule<[tile(j0, j, 2048), parallel(j0), vectorize(j, 2)]>}> ({
  ^bb0(%0: !graph.tensor<bool[?n]>, %1: !graph.tensor<i64[1, ?n, 1]>):
    %2 = "graph.compute"() <{over = #stair.axes<[j: ?n]>, at = #stair.indices<[0, j]>}> ({
      %3 = "loop.load"(%0) <{at = #stair.indices<[j]>}> : (!graph.tensor<bool[?n]>) -> i1
      %4 = "loop.load"(%1) <{at = #stair.indices<[0, j, 0]>}> : (!graph.tensor<i64[1, ?n, 1]>) -> i64
      %5 = "arith.constant"() <{value = 1 : i64}> : () -> i64
      %6 = "arith.subi"(%4, %5) <{overflowFlags = #arith.overflow<none>}> : (i64, i64) -> i64
      %7 = "arith.constant"() <{value = -1 : i64}> : () -> i64
      %8 = "loop.select"(%3, %6, %7) : (i1, i64, i64) -> i64
      "loop.yield"(%8) : (i64) -> ()
    }) : () -> !graph.tensor<i64[1, ?n]>
    "stair.return"(%2) : (!graph.tensor<i64[1, ?n]>) -> ()
  }) : () -> ()
  "stair.kernel"() <{symbol = #stair.word<map5>, schedule = #stair.schedule<[tile(j0, j, 2048), parallel(j0), vectorize(j, 2)]>}> ({
    %0 = "graph.compute"() <{over = #stair.axes<[j: ?n]>, at = #stair.indices<[0, j, 0]>}> ({
      %1 = "loop.index"() <{kind = #stair.index<j>}> : () -> i64
      "loop.yield"(%1) : (i64) -> ()
    }) : () -> !graph.tensor<i64[1, ?n, 1]>
    "stair.return"(%0) : (!graph.tensor<i64[1, ?n, 1]>) -> ()
  }) : () -> ()
  "stair.kernel"() <{symbol = #stair.word<reduce1>, schedule = #stair.schedule<[vectorize(i, 4), interleave(i, 16)]>}> ({
  ^bb0(%0: !graph.tensor<i64[1, ?size2, 1]>):
    %1 = "graph.compute"() <{over = #stair.axes<[]>, at = #stair.indices<[]>}> ({
      %2 = "loop.reduce"() <{kind = #stair.word<umax>, over = #stair.axes<[i: ?size2]>}> ({
        %3 = "loop.index"() <{kind = #stair.index<?n>}> : () -> i64
        %4 = "loop.load"(%0) <{at = #stair.indices<[0, i, 0]>}> : (!graph.tensor<i64[1, ?size2, 1]>) -> i64
        %5 = "arith.constant"() <{value = 0 : i64}> : () -> i64
        %6 = "loop.compare"(%4, %5) <{kind = #stair.word<slt>}> : (i64, i64) -> i1
        %7 = "arith.addi"(%4, %3) <{overflowFlags = #arith.overflow<none>}> : (i64, i64) -> i64
        %8 = "loop.select"(%6, %7, %4) : (i1, i64, i64) -> i64
        %9 = "loop.compare"(%3, %8) <{kind = #stair.word<ule>}> : (i64, i64) -> i1
        %10 = "loop.cast"(%9) <{kind = #stair.word<unsigned>}> : (i1) -> i32
        "loop.yield"(%10) : (i32) -> ()
      }) : () -> i32
      "loop.yield"(%2) : (i32) -> ()
    }) : () -> !graph.tensor<i32[]>
    "stair.return"(%1) : (!graph.tensor<i32[]>) -> ()
  }) : () -> ()
  "stair.kernel"() <{symbol = #stair.word<map6>, schedule = #stair.schedule<[tile(i0, i, 1), parallel(i0), vectorize(j, 4)]>}> ({
  ^bb0(%0: !graph.tensor<i64[1, ?size2, 1]>, %1: !graph.tensor<f32[?n, 16]>):
    %2 = "graph.compute"() <{over = #stair.axes<[i: ?size2, j: 16]>, at = #stair.indices<[i, j]>}> ({
      %3 = "loop.load"(%0) <{at = #stair.indices<[0, i, 0]>}> : (!graph.tensor<i64[1, ?size2, 1]>) -> i64
      %4 = "arith.constant"() <{value = 0 : i64}> : () -> i64
      %5 = "loop.compare"(%3, %4) <{kind = #stair.word<slt>}> : (i64, i64) -> i1
      %6 = "loop.index"() <{kind = #stair.index<?n>}> : () -> i64
      %7 = "arith.addi"(%3, %6) <{overflowFlags = #arith.overflow<none>}> : (i64, i64) -> i64
      %8 = "loop.select"(%5, %7, %3) : (i1, i64, i64) -> i64
      %9 = "loop.load"(%1, %8) <{at = #stair.indices<[%0, j]>, mask = #stair.conditions<0 <= %0 and %0 + 1 <= ?n>}> : (!graph.tensor<f32[?n, 16]>, i64) -> f32
      "loop.yield"(%9) : (f32) -> ()
    }) : () -> !graph.tensor<f32[?size2, 16]>
    "stair.return"(%2) : (!graph.tensor<f32[?size2, 16]>) -> ()
  }) : () -> ()
  "stair.main"() <{inputs = #stair.texts<["x", "w", "m", "keep"]>, outputs = #stair.texts<["y", "z"]>}> ({
  ^bb0(%0: !graph.tensor<f32[?n, 4, 6, 6]>, %1: !graph.tensor<f32[8, 4, 3, 3]>, %2: !graph.tensor<f32[288, 16]>, %3: !graph.tensor<bool[?n]>):
    %4 = "stair.constant"() <{kind = #stair.data<[0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]>}> : () -> !graph.tensor<f32[16]>
    %5 = "stair.constant"() <{kind = #stair.data<"constant" in "kernels.safetensors">}> : () -> !graph.tensor<f32[6, 6]>
    %6 = "stair.call"(%0, %5) <{callee = #stair.word<map0>}> {nodes = #stair.texts<["scale"]>} : (!graph.tensor<f32[?n, 4, 6, 6]>, !graph.tensor<f32[6, 6]>) -> !graph.tensor<f32[?n, 6, 6, 4]>
    %7 = "stair.call"(%6, %1) <{callee = #stair.word<contract0>}> {nodes = #stair.texts<["conv", "relu", "flat"]>} : (!graph.tensor<f32[?n, 6, 6, 4]>, !graph.tensor<f32[8, 4, 3, 3]>) -> !graph.tensor<f32[?n, 288]>
    %8 = "stair.call"(%7, %2) <{callee = #stair.word<contract1>}> {nodes = #stair.texts<["dense"]>} : (!graph.tensor<f32[?n, 288]>, !graph.tensor<f32[288, 16]>) -> !graph.tensor<f32[?n, 16]>
    %9 = "stair.call"(%8) <{callee = #stair.word<rows0>}> {nodes = #stair.texts<["norm"]>} : (!graph.tensor<f32[?n, 16]>) -> !graph.tensor<f32[?n, 16]>
    %10, %11 = "graph.loop"(%4) <{symbols = #stair.indices<[?turn1]>, first = #stair.indices<[0]>, when = #stair.conditions<?turn1 + 1 <= ?n>}> ({
    ^bb0(%12: !graph.tensor<f32[16]>):
      %13 = "stair.call"(%12, %8) <{callee = #stair.word<map1>}> {nodes = #stair.texts<["scan", "t"]>} : (!graph.tensor<f32[16]>, !graph.tensor<f32[?n, 16]>) -> !graph.tensor<f32[16]>
      "graph.yield"(%13, %13) <{sizes = #stair.indices<[?turn1 + 1]>}> : (!graph.tensor<f32[16]>, !graph.tensor<f32[16]>) -> ()
    }) {nodes = #stair.texts<["scan"]>} : (!graph.tensor<f32[16]>) -> (!graph.tensor<f32[16]>, !graph.tensor<f32[?turn1, 16]>)
    %14 = "stair.call"(%11) <{callee = #stair.word<copy0>}> {nodes = #stair.texts<["scan"]>} : (!graph.tensor<f32[?turn1, 16]>) -> !graph.tensor<f32[?n, 16]>
    %15 = "stair.call"(%3) <{callee = #stair.word<map2>}> {nodes = #stair.texts<["pick"]>} : (!graph.tensor<bool[?n]>) -> !graph.tensor<i64[?n]>
    %16 = "stair.call"(%15) <{callee = #stair.word<reduce0>}> {nodes = #stair.texts<["pick"]>} : (!graph.tensor<i64[?n]>) -> !graph.tensor<i64[1]>
    "stair.bind"(%16) <{symbols = #stair.indices<[?size2]>, message = #stair.text<"a size is out of range">}> {nodes = #stair.texts<["pick"]>} : (!graph.tensor<i64[1]>) -> ()
    %17 = "graph.reshape"(%15) {nodes = #stair.texts<["pick"]>} : (!graph.tensor<i64[?n]>) -> !graph.tensor<i64[1, ?n, 1]>
    %18 = "stair.call"(%17) <{callee = #stair.word<cumulate>}> {nodes = #stair.texts<["pick"]>} : (!graph.tensor<i64[1, ?n, 1]>) -> !graph.tensor<i64[1, ?n, 1]>
    %19 = "stair.call"() <{callee = #stair.word<map3>}> {nodes = #stair.texts<["pick"]>} : () -> !graph.tensor<i64[1, ?size2, 1]>
    %20 = "stair.call"(%3, %18) <{callee = #stair.word<map4>}> {nodes = #stair.texts<["pick"]>} : (!graph.tensor<bool[?n]>, !graph.tensor<i64[1, ?n, 1]>) -> !graph.tensor<i64[1, ?n]>
    %21 = "stair.call"() <{callee = #stair.word<map5>}> {nodes = #stair.texts<["pick"]>} : () -> !graph.tensor<i64[1, ?n, 1]>
    %22 = "stair.call"(%19, %20, %21) <{callee = #stair.word<scatter>}> {nodes = #stair.texts<["pick"]>} : (!graph.tensor<i64[1, ?size2, 1]>, !graph.tensor<i64[1, ?n]>, !graph.tensor<i64[1, ?n, 1]>) -> !graph.tensor<i64[1, ?size2, 1]>
    %23 = "stair.call"(%22) <{callee = #stair.word<reduce1>}> {nodes = #stair.texts<["pick"]>} : (!graph.tensor<i64[1, ?size2, 1]>) -> !graph.tensor<i32[]>
    "stair.check"(%23) <{message = #stair.text<"an index is out of range">}> {nodes = #stair.texts<["pick"]>} : (!graph.tensor<i32[]>) -> ()
    %24 = "stair.call"(%22, %14) <{callee = #stair.word<map6>}> {nodes = #stair.texts<["pick"]>} : (!graph.tensor<i64[1, ?size2, 1]>, !graph.tensor<f32[?n, 16]>) -> !graph.tensor<f32[?size2, 16]>
    "stair.return"(%9, %24) : (!graph.tensor<f32[?n, 16]>, !graph.tensor<f32[?size2, 16]>) -> ()
  }) : () -> ()
}) {stair.version = 1 : i64, stair.target = {triple = "x86_64-unknown-linux-gnu", cpu = "x86-64-v2", features = "", vector_bytes = 16 : i64, registers = 16 : i64, l1_bytes = 32768 : i64, l2_bytes = 262144 : i64, line_bytes = 64 : i64, fma_latency = 4 : i64, fma_ports = 2 : i64, load_ports = 2 : i64, index_bits = 64 : i64, max_unroll = 16 : i64, pair_lanes = 4 : i64}} : () -> ()

