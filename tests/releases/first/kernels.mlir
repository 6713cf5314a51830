builtin.module attributes {stair.version = 1 : i64, stair.target = {triple = "x86_64-unknown-linux-gnu", cpu = "x86-64-v2", features = "", vector_bytes = 16 : i64, registers = 16 : i64, l1_bytes = 32768 : i64, l2_bytes = 262144 : i64, line_bytes = 64 : i64, fma_latency = 4 : i64, fma_ports = 2 : i64, load_ports = 2 : i64, index_bits = 64 : i64, max_unroll = 16 : i64, pair_lanes = 4 : i64}} {
  stair.kernel @cumulate(%0: buffer i64[1, ?n, 1], %1: buffer i64[1, ?n, 1]) schedule [parallel(b), parallel(strip)] {
    loop.for [b: 1] {
      loop.for [strip: 1] {
        loop.for [n: min(?n, 1)] {
          loop.nest over [c: 1] {
            %2 = loop.load %0[0, n, c] : i64
            loop.store %2, %1[0, n, c]
          }
        }
        loop.for [n: max(?n - 1, 0)] {
          loop.nest over [c: 1] {
            %3 = loop.load %1[0, n, c] : i64
            %4 = loop.load %0[0, n + 1, c] : i64
            %5 = arith.addi %3, %4 : i64
            loop.store %5, %1[0, n + 1, c]
          }
        }
      }
    }
    stair.return
  }
  stair.kernel @scatter(%0: buffer i64[1, ?size2, 1], %1: buffer i64[1, ?n], %2: buffer i64[1, ?n, 1], %3: buffer i64[1, ?size2, 1]) schedule [parallel(b), parallel(strip)] {
    loop.for [b: 1] {
      loop.for [strip: 1] {
        loop.for [n: ?size2] {
          loop.nest over [c: 1] {
            %4 = loop.load %0[0, n, c] : i64
            loop.store %4, %3[0, n, c]
          }
        }
        loop.for [n: ?n] {
          %5 = loop.load %1[0, n] : i64
          loop.nest over [c: 1] {
            %6 = loop.load %2[0, n, c] : i64
            loop.store %6, %3[0, %5, c] if 0 <= %5 and %5 + 1 <= ?size2
          }
        }
      }
    }
    stair.return
  }
  stair.kernel @map0(%0: f32[?n, 4, 6, 6], %1: f32[6, 6]) schedule [fuse(k_l, k, l), tile(i0, i, 1), tile(k_l0, k_l, 16), tile(j0, j, 4), tile(k_l1, k_l, 1), parallel(i0), parallel(k_l0), parallel(j0), vectorize(j, 4)] {
    %2 = graph.compute over [i: ?n, j: 4, k: 6, l: 6] at [i, k, l, j] : f32[?n, 6, 6, 4] {
      %3 = loop.load %0[i, j, k, l] : f32
      %4 = loop.load %1[k, l] : f32
      %5 = arith.divf %3, %4 : f32
      loop.yield %5
    }
    stair.return %2
  }
  stair.kernel @contract0(%0: f32[?n, 6, 6, 4], %1: f32[8, 4, 3, 3]) schedule [fuse(n_h, n, h), fuse(n_h_w, n_h, w), tile(n_h_w0, n_h_w, 8190), tile(k0, k, 8), stage(k0, 1), tile(n_h_w1, n_h_w, 6), parallel(n_h_w0), parallel(k0), vectorize(k, 4), interleave(k, 8), interleave(n_h_w, 6), unroll(c, 4)] {
    %2 = graph.compute over [n: ?n, k: 8, h: 6, w: 6] at [n, k * 36 + h * 6 + w] : f32[?n, 288] {
      %3 = loop.reduce add over [r: 3, s: 3, c: 4] : f32 {
        %4 = loop.load %0[n, h + r - 1, s + w - 1, c] if 1 <= h + r and h + r <= 6 and 1 <= s + w and s + w <= 6 : f32
        %5 = loop.load %1[k, c, r, s] : f32
        %6 = arith.mulf %4, %5 : f32
        loop.yield %6
      }
      %7 = arith.constant 0.000000e+00 : f32
      %8 = arith.maximumf %3, %7 : f32
      loop.yield %8
    }
    stair.return %2
  }
  stair.kernel @contract1(%0: f32[?n, 288], %1: f32[288, 16]) schedule [tile(m0, m, 108), tile(n0, n, 8), stage(n0, 1), tile(m1, m, 6), parallel(m0), parallel(n0), vectorize(n, 4), interleave(n, 8), interleave(m, 6), anticipate(k), unroll(k, 4)] {
    %2 = graph.compute over [m: ?n, n: 16] at [m, n] : f32[?n, 16] {
      %3 = loop.reduce add over [k: 288] : f32 {
        %4 = loop.load %0[m, k] : f32
        %5 = loop.load %1[k, n] : f32
        %6 = arith.mulf %4, %5 : f32
        loop.yield %6
      }
      loop.yield %3
    }
    stair.return %2
  }
  stair.kernel @rows0(%0: f32[?n, 16]) schedule [tile(i0, i, 1), parallel(i0), vectorize(r_2, 4), interleave(r_2, 16), vectorize(j_2, 4), interleave(j_2, 8), vectorize(r, 4), interleave(r, 16), vectorize(j, 4)] {
    %1 = graph.compute over [i: ?n] at [i, 0] : f32[?n, 1] {
      %2 = loop.reduce max over [r_2: 16] : i32 {
        %3 = loop.load %0[i, r_2] : f32
        %4 = loop.cast bits %3 : i32
        %5 = arith.constant 31 : i32
        %6 = arith.shrsi %4, %5 : i32
        %7 = arith.constant 1 : i32
        %8 = arith.shrui %6, %7 : i32
        %9 = arith.xori %4, %8 : i32
        loop.yield %9
      }
      %10 = arith.constant 31 : i32
      %11 = arith.shrsi %2, %10 : i32
      %12 = arith.constant 1 : i32
      %13 = arith.shrui %11, %12 : i32
      %14 = arith.xori %2, %13 : i32
      %15 = loop.cast bits %14 : f32
      loop.yield %15
    }
    %16 = graph.compute over [i: ?n, j_2: 16] at [i, j_2] : f32[?n, 16] {
      %17 = loop.load %0[i, j_2] : f32
      %18 = loop.load %1[i, 0] : f32
      %19 = arith.subf %17, %18 : f32
      %20 = math.exp %19 : f32
      loop.yield %20
    }
    %21 = graph.compute over [i: ?n] at [i, 0] : f32[?n, 1] {
      %22 = loop.reduce add over [r: 16] : f32 {
        %23 = loop.load %16[i, r] : f32
        loop.yield %23
      }
      %24 = arith.constant 1.000000e+00 : f32
      %25 = arith.divf %24, %22 : f32
      loop.yield %25
    }
    %26 = graph.compute over [i: ?n, j: 16] at [i, j] : f32[?n, 16] {
      %27 = loop.load %16[i, j] : f32
      %28 = loop.load %21[i, 0] : f32
      %29 = arith.mulf %27, %28 : f32
      loop.yield %29
    }
    stair.return %26
  }
  stair.kernel @map1(%0: f32[16], %1: f32[?n, 16]) schedule [vectorize(i, 4)] {
    %2 = graph.compute over [i: 16] at [i] : f32[16] {
      %3 = loop.load %0[i] : f32
      %4 = loop.load %1[?turn1, i] : f32
      %5 = arith.addf %3, %4 : f32
      loop.yield %5
    }
    stair.return %2
  }
  stair.kernel @copy0(%0: f32[?turn1, 16]) schedule [fuse(i_j, i, j), tile(i_j0, i_j, 2048), parallel(i_j0), vectorize(i_j, 4)] {
    %1 = graph.compute over [i: ?n, j: 16] at [i, j] : f32[?n, 16] {
      %2 = loop.load %0[i, j] : f32
      loop.yield %2
    }
    stair.return %1
  }
  stair.kernel @map2(%0: bool[?n]) schedule [tile(i0, i, 2048), parallel(i0), vectorize(i, 2)] {
    %1 = graph.compute over [i: ?n] at [i] : i64[?n] {
      %2 = loop.load %0[i] : i1
      %3 = loop.cast unsigned %2 : i64
      loop.yield %3
    }
    stair.return %1
  }
  stair.kernel @reduce0(%0: i64[?n]) schedule [vectorize(r, 2), interleave(r, 8)] {
    %1 = graph.compute over [] at [0] : i64[1] {
      %2 = loop.reduce add over [r: ?n] : i64 {
        %3 = loop.load %0[r] : i64
        loop.yield %3
      }
      loop.yield %2
    }
    stair.return %1
  }
  stair.kernel @map3() schedule [tile(j0, j, 2048), parallel(j0), vectorize(j, 2)] {
    %0 = graph.compute over [j: ?size2] at [0, j, 0] : i64[1, ?size2, 1] {
      %1 = arith.constant 0 : i64
      loop.yield %1
    }
    stair.return %0
  }
  stair.kernel @map4(%0: bool[?n], %1: i64[1, ?n, 1]) schedule [tile(j0, j, 2048), parallel(j0), vectorize(j, 2)] {
    %2 = graph.compute over [j: ?n] at [0, j] : i64[1, ?n] {
      %3 = loop.load %0[j] : i1
      %4 = loop.load %1[0, j, 0] : i64
      %5 = arith.constant 1 : i64
      %6 = arith.subi %4, %5 : i64
      %7 = arith.constant -1 : i64
      %8 = loop.select %3, %6, %7 : i64
      loop.yield %8
    }
    stair.return %2
  }
  stair.kernel @map5() schedule [tile(j0, j, 2048), parallel(j0), vectorize(j, 2)] {
    %0 = graph.compute over [j: ?n] at [0, j, 0] : i64[1, ?n, 1] {
      %1 = loop.index j : i64
      loop.yield %1
    }
    stair.return %0
  }
  stair.kernel @reduce1(%0: i64[1, ?size2, 1]) schedule [vectorize(i, 4), interleave(i, 16)] {
    %1 = graph.compute over [] at [] : i32[] {
      %2 = loop.reduce umax over [i: ?size2] : i32 {
        %3 = loop.index ?n : i64
        %4 = loop.load %0[0, i, 0] : i64
        %5 = arith.constant 0 : i64
        %6 = loop.compare slt %4, %5 : i1
        %7 = arith.addi %4, %3 : i64
        %8 = loop.select %6, %7, %4 : i64
        %9 = loop.compare ule %3, %8 : i1
        %10 = loop.cast unsigned %9 : i32
        loop.yield %10
      }
      loop.yield %2
    }
    stair.return %1
  }
  stair.kernel @map6(%0: i64[1, ?size2, 1], %1: f32[?n, 16]) schedule [tile(i0, i, 1), parallel(i0), vectorize(j, 4)] {
    %2 = graph.compute over [i: ?size2, j: 16] at [i, j] : f32[?size2, 16] {
      %3 = loop.load %0[0, i, 0] : i64
      %4 = arith.constant 0 : i64
      %5 = loop.compare slt %3, %4 : i1
      %6 = loop.index ?n : i64
      %7 = arith.addi %3, %6 : i64
      %8 = loop.select %5, %7, %3 : i64
      %9 = loop.load %1[%8, j] if 0 <= %8 and %8 + 1 <= ?n : f32
      loop.yield %9
    }
    stair.return %2
  }
  stair.main(%0: f32[?n, 4, 6, 6], %1: f32[8, 4, 3, 3], %2: f32[288, 16], %3: bool[?n]) inputs ["x", "w", "m", "keep"] outputs ["y", "z"] {
    %4 = stair.constant [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0] : f32[16]
    %5 = stair.constant "constant" in "kernels.safetensors" : f32[6, 6]
    %6 = stair.call @map0(%0, %5) : f32[?n, 6, 6, 4] from ["scale"]
    %7 = stair.call @contract0(%6, %1) : f32[?n, 288] from ["conv", "relu", "flat"]
    %8 = stair.call @contract1(%7, %2) : f32[?n, 16] from ["dense"]
    %9 = stair.call @rows0(%8) : f32[?n, 16] from ["norm"]
    %10, %11 = graph.loop %4 symbols [?turn1] first [0] when ?turn1 + 1 <= ?n : f32[16], f32[?turn1, 16] from ["scan"] (%12: f32[16]) {
      %13 = stair.call @map1(%12, %8) : f32[16] from ["scan", "t"]
      graph.yield %13, %13 sizes [?turn1 + 1]
    }
    %14 = stair.call @copy0(%11) : f32[?n, 16] from ["scan"]
    %15 = stair.call @map2(%3) : i64[?n] from ["pick"]
    %16 = stair.call @reduce0(%15) : i64[1] from ["pick"]
    stair.bind %16 symbols [?size2] message "a size is out of range" from ["pick"]
    %17 = graph.reshape %15 : i64[1, ?n, 1] from ["pick"]
    %18 = stair.call @cumulate(%17) : i64[1, ?n, 1] from ["pick"]
    %19 = stair.call @map3() : i64[1, ?size2, 1] from ["pick"]
    %20 = stair.call @map4(%3, %18) : i64[1, ?n] from ["pick"]
    %21 = stair.call @map5() : i64[1, ?n, 1] from ["pick"]
    %22 = stair.call @scatter(%19, %20, %21) : i64[1, ?size2, 1] from ["pick"]
    %23 = stair.call @reduce1(%22) : i32[] from ["pick"]
    stair.check %23 message "an index is out of range" from ["pick"]
    %24 = stair.call @map6(%22, %14) : f32[?size2, 16] from ["pick"]
    stair.return %9, %24
  }
}

