builtin.module attributes {stair.version = 1 : i64, stair.target = {triple = "webgpu", cpu = "webgpu", features = "", vector_bytes = 16 : i64, registers = 16 : i64, l1_bytes = 32768 : i64, l2_bytes = 524288 : i64, line_bytes = 64 : i64, fma_latency = 4 : i64, fma_ports = 2 : i64, load_ports = 2 : i64, index_bits = 32 : i64, max_unroll = 16 : i64, max_threads = 256 : i64, max_threads_z = 64 : i64, warp = 32 : i64, compute_units = 16 : i64, local_bytes = 16384 : i64, max_buffers = 8 : i64, max_lanes = 4 : i64, word_bytes = 4 : i64}} {
  simt.kernel @cumulate(%0: buffer i32[1, ?n, 1, 2], %1: buffer i32[1, ?n, 1, 2]) blocks [bx: 1] threads [tx: 32] schedule [] {
    simt.point over [b: 1, strip: 1] at bx * 32 + tx {
      loop.for [n: min(?n, 1)] {
        %2 = loop.load %0[0, n, 0, 0] : i32
        %3 = loop.load %0[0, n, 0, 1] : i32
        loop.store %2, %1[0, n, 0, 0]
        loop.store %3, %1[0, n, 0, 1]
      }
      loop.for [n: max(?n - 1, 0)] {
        %4 = loop.load %1[0, n, 0, 0] : i32
        %5 = loop.load %1[0, n, 0, 1] : i32
        %6 = loop.load %0[0, n + 1, 0, 0] : i32
        %7 = loop.load %0[0, n + 1, 0, 1] : i32
        %8 = arith.addi %4, %6 : i32
        %9 = arith.addi %5, %7 : i32
        %10 = loop.compare ult %8, %4 : i1
        %11 = loop.cast unsigned %10 : i32
        %12 = arith.addi %9, %11 : i32
        loop.store %8, %1[0, n + 1, 0, 0]
        loop.store %12, %1[0, n + 1, 0, 1]
      }
    }
    stair.return
  }
  simt.kernel @scatter(%0: buffer i32[1, ?size2, 1, 2], %1: buffer i32[1, ?size2, 1, 2], %2: buffer i32[1, ?n, 2], %3: buffer i32[1, ?n, 1, 2]) blocks [bx: 1] threads [tx: 32] schedule [] {
    simt.point over [b: 1, strip: 1] at bx * 32 + tx {
      loop.for [n: ?size2] {
        %4 = loop.load %0[0, n, 0, 0] : i32
        %5 = loop.load %0[0, n, 0, 1] : i32
        loop.store %4, %1[0, n, 0, 0]
        loop.store %5, %1[0, n, 0, 1]
      }
      loop.for [n: ?n] {
        %6 = loop.load %2[0, n, 0] : i32
        %7 = loop.load %2[0, n, 1] : i32
        %8 = loop.load %3[0, n, 0, 0] : i32
        %9 = loop.load %3[0, n, 0, 1] : i32
        %10 = arith.constant 31 : i32
        %11 = arith.shrsi %6, %10 : i32
        %12 = loop.compare ne %7, %11 : i1
        %13 = arith.shrsi %7, %10 : i32
        %14 = arith.constant 2147483647 : i32
        %15 = arith.xori %13, %14 : i32
        %16 = loop.select %12, %15, %6 : i32
        %17 = arith.constant 1073741824 : i32
        %18 = arith.minsi %16, %17 : i32
        %19 = arith.constant -1073741824 : i32
        %20 = arith.maxsi %18, %19 : i32
        loop.store %8, %1[0, %20, 0, 0] if 0 <= %20 and %20 + 1 <= ?size2
        loop.store %9, %1[0, %20, 0, 1] if 0 <= %20 and %20 + 1 <= ?size2
      }
    }
    stair.return
  }
  simt.kernel @map0(%0: buffer f32[?n, 4, 6, 6], %1: buffer f32[6, 6], %2: buffer f32[?n, 6, 6, 4]) blocks [bx: (?n * 36 + 127) floordiv 128] threads [tx: 128] schedule [] {
    simt.point over [i0: ?n, k_l0: 36, j0: 1] at bx * 128 + tx {
      %3 = loop.load %0[i0, lane, k_l0 floordiv 6, k_l0 mod 6] : vector<4xf32>
      %4 = loop.load %1[k_l0 floordiv 6, k_l0 mod 6] : f32
      %5 = loop.broadcast %4 : vector<4xf32>
      %6 = arith.divf %3, %5 : vector<4xf32>
      loop.store %6, %2[i0, k_l0 floordiv 6, k_l0 mod 6, lane]
    }
    stair.return
  }
  simt.kernel @contract0(%0: buffer f32[?n, 6, 6, 4], %1: buffer f32[8, 4, 3, 3], %2: buffer f32[?n, 288]) blocks [bx: (?n * 9 + 15) floordiv 16] threads [tx: 16, ty: 2] schedule [] {
    %3 = simt.alloc local : buffer f32[16, 2, 4]
    %4 = simt.alloc private : buffer f32[4, 4]
    %5 = simt.alloc local : buffer f32[16, 16, 4]
    simt.point over [k0: 1, n_h_w0: (?n * 9 + 15) floordiv 16] at bx {
      simt.point over [k1: 2] at ty {
        simt.point over [n_h_w1: (min(?n * 36 - n_h_w0 * 64, 64) + 3) floordiv 4] at tx {
          %6 = arith.constant 0.000000e+00 : f32
          %7 = loop.broadcast %6 : vector<4xf32>
          loop.store %7, %4[0, lane] if n_h_w0 * 16 + n_h_w1 + 1 <= ?n * 9
          loop.store %7, %4[1, lane] if n_h_w0 * 16 + n_h_w1 + 1 <= ?n * 9
          loop.store %7, %4[2, lane] if n_h_w0 * 16 + n_h_w1 + 1 <= ?n * 9
          loop.store %7, %4[3, lane] if n_h_w0 * 16 + n_h_w1 + 1 <= ?n * 9
        }
      }
      simt.barrier local
      loop.for reduction [r_s_c0: 3] {
        loop.for [turn: 8] {
          simt.point over [n_h_w1: 16, n_h_w: 4, r_s_c: 4] at turn * 32 + ty * 16 + tx {
            %8 = loop.load %0[(n_h_w0 * 16 + n_h_w1) floordiv 9, (((n_h_w0 * 64 + n_h_w1 * 4 + n_h_w) floordiv 6) mod 6) + ((r_s_c0 * 4 + r_s_c) floordiv 3) - 1, ((n_h_w0 * 64 + n_h_w1 * 4 + n_h_w) mod 6) + ((r_s_c0 * 4 + r_s_c) mod 3) - 1, lane] if 1 <= (((n_h_w0 * 64 + n_h_w1 * 4 + n_h_w) floordiv 6) mod 6) + ((r_s_c0 * 4 + r_s_c) floordiv 3) and (((n_h_w0 * 64 + n_h_w1 * 4 + n_h_w) floordiv 6) mod 6) + ((r_s_c0 * 4 + r_s_c) floordiv 3) <= 6 and 1 <= ((n_h_w0 * 64 + n_h_w1 * 4 + n_h_w) mod 6) + ((r_s_c0 * 4 + r_s_c) mod 3) and ((n_h_w0 * 64 + n_h_w1 * 4 + n_h_w) mod 6) + ((r_s_c0 * 4 + r_s_c) mod 3) <= 6 and n_h_w0 * 64 + n_h_w1 * 4 + n_h_w + 1 <= ?n * 36 and r_s_c0 * 4 + r_s_c <= 8 : vector<4xf32>
            loop.store %8, %5[r_s_c * 4 + lane, n_h_w1, n_h_w]
          }
        }
        loop.for [turn_2: 4] {
          simt.point over [k1: 2, k: 4, r_s_c: 16] at turn_2 * 32 + ty * 16 + tx {
            %9 = loop.load %1[k1 * 4 + k, r_s_c mod 4, (r_s_c0 * 16 + r_s_c) floordiv 12, (r_s_c0 * 4 + (r_s_c floordiv 4)) mod 3] if r_s_c0 * 16 + r_s_c <= 35 : f32
            loop.store %9, %3[r_s_c, k1, k]
          }
        }
        simt.barrier local
        simt.point over [k1: 2] at ty {
          simt.point over [n_h_w1: (min(?n * 36 - n_h_w0 * 64, 64) + 3) floordiv 4] at tx {
            %10 = loop.load %4[0, lane] : vector<4xf32>
            %11 = loop.load %4[1, lane] : vector<4xf32>
            %12 = loop.load %4[2, lane] : vector<4xf32>
            %13 = loop.load %4[3, lane] : vector<4xf32>
            %14, %15, %16, %17 = loop.for reduction [r_s_c: (min(36 - r_s_c0 * 16, 16)) floordiv 4] carry (%18 = %10, %19 = %11, %20 = %12, %21 = %13) {
              %22 = loop.load %5[r_s_c * 4, n_h_w1, lane] : vector<4xf32>
              %23 = loop.load %3[r_s_c * 4, k1, 0] : f32
              %24 = loop.broadcast %23 : vector<4xf32>
              %25 = math.fma %22, %24, %18 : vector<4xf32>
              %26 = loop.load %3[r_s_c * 4, k1, 1] : f32
              %27 = loop.broadcast %26 : vector<4xf32>
              %28 = math.fma %22, %27, %19 : vector<4xf32>
              %29 = loop.load %3[r_s_c * 4, k1, 2] : f32
              %30 = loop.broadcast %29 : vector<4xf32>
              %31 = math.fma %22, %30, %20 : vector<4xf32>
              %32 = loop.load %3[r_s_c * 4, k1, 3] : f32
              %33 = loop.broadcast %32 : vector<4xf32>
              %34 = math.fma %22, %33, %21 : vector<4xf32>
              %35 = loop.load %5[r_s_c * 4 + 1, n_h_w1, lane] : vector<4xf32>
              %36 = loop.load %3[r_s_c * 4 + 1, k1, 0] : f32
              %37 = loop.broadcast %36 : vector<4xf32>
              %38 = math.fma %35, %37, %25 : vector<4xf32>
              %39 = loop.load %3[r_s_c * 4 + 1, k1, 1] : f32
              %40 = loop.broadcast %39 : vector<4xf32>
              %41 = math.fma %35, %40, %28 : vector<4xf32>
              %42 = loop.load %3[r_s_c * 4 + 1, k1, 2] : f32
              %43 = loop.broadcast %42 : vector<4xf32>
              %44 = math.fma %35, %43, %31 : vector<4xf32>
              %45 = loop.load %3[r_s_c * 4 + 1, k1, 3] : f32
              %46 = loop.broadcast %45 : vector<4xf32>
              %47 = math.fma %35, %46, %34 : vector<4xf32>
              %48 = loop.load %5[r_s_c * 4 + 2, n_h_w1, lane] : vector<4xf32>
              %49 = loop.load %3[r_s_c * 4 + 2, k1, 0] : f32
              %50 = loop.broadcast %49 : vector<4xf32>
              %51 = math.fma %48, %50, %38 : vector<4xf32>
              %52 = loop.load %3[r_s_c * 4 + 2, k1, 1] : f32
              %53 = loop.broadcast %52 : vector<4xf32>
              %54 = math.fma %48, %53, %41 : vector<4xf32>
              %55 = loop.load %3[r_s_c * 4 + 2, k1, 2] : f32
              %56 = loop.broadcast %55 : vector<4xf32>
              %57 = math.fma %48, %56, %44 : vector<4xf32>
              %58 = loop.load %3[r_s_c * 4 + 2, k1, 3] : f32
              %59 = loop.broadcast %58 : vector<4xf32>
              %60 = math.fma %48, %59, %47 : vector<4xf32>
              %61 = loop.load %5[r_s_c * 4 + 3, n_h_w1, lane] : vector<4xf32>
              %62 = loop.load %3[r_s_c * 4 + 3, k1, 0] : f32
              %63 = loop.broadcast %62 : vector<4xf32>
              %64 = math.fma %61, %63, %51 : vector<4xf32>
              %65 = loop.load %3[r_s_c * 4 + 3, k1, 1] : f32
              %66 = loop.broadcast %65 : vector<4xf32>
              %67 = math.fma %61, %66, %54 : vector<4xf32>
              %68 = loop.load %3[r_s_c * 4 + 3, k1, 2] : f32
              %69 = loop.broadcast %68 : vector<4xf32>
              %70 = math.fma %61, %69, %57 : vector<4xf32>
              %71 = loop.load %3[r_s_c * 4 + 3, k1, 3] : f32
              %72 = loop.broadcast %71 : vector<4xf32>
              %73 = math.fma %61, %72, %60 : vector<4xf32>
              loop.yield %64, %67, %70, %73
            }
            %74, %75, %76, %77 = loop.for reduction [r_s_c: (min(36 - r_s_c0 * 16, 16)) mod 4] carry (%78 = %14, %79 = %15, %80 = %16, %81 = %17) {
              %82 = loop.load %5[((min(36 - r_s_c0 * 16, 16)) floordiv 4) * 4 + r_s_c, n_h_w1, lane] : vector<4xf32>
              %83 = loop.load %3[((min(36 - r_s_c0 * 16, 16)) floordiv 4) * 4 + r_s_c, k1, 0] : f32
              %84 = loop.broadcast %83 : vector<4xf32>
              %85 = math.fma %82, %84, %78 : vector<4xf32>
              %86 = loop.load %3[((min(36 - r_s_c0 * 16, 16)) floordiv 4) * 4 + r_s_c, k1, 1] : f32
              %87 = loop.broadcast %86 : vector<4xf32>
              %88 = math.fma %82, %87, %79 : vector<4xf32>
              %89 = loop.load %3[((min(36 - r_s_c0 * 16, 16)) floordiv 4) * 4 + r_s_c, k1, 2] : f32
              %90 = loop.broadcast %89 : vector<4xf32>
              %91 = math.fma %82, %90, %80 : vector<4xf32>
              %92 = loop.load %3[((min(36 - r_s_c0 * 16, 16)) floordiv 4) * 4 + r_s_c, k1, 3] : f32
              %93 = loop.broadcast %92 : vector<4xf32>
              %94 = math.fma %82, %93, %81 : vector<4xf32>
              loop.yield %85, %88, %91, %94
            }
            loop.store %74, %4[0, lane] if n_h_w0 * 16 + n_h_w1 + 1 <= ?n * 9
            loop.store %75, %4[1, lane] if n_h_w0 * 16 + n_h_w1 + 1 <= ?n * 9
            loop.store %76, %4[2, lane] if n_h_w0 * 16 + n_h_w1 + 1 <= ?n * 9
            loop.store %77, %4[3, lane] if n_h_w0 * 16 + n_h_w1 + 1 <= ?n * 9
          }
        }
        simt.barrier local
      }
      simt.point over [k1: 2] at ty {
        simt.point over [n_h_w1: (min(?n * 36 - n_h_w0 * 64, 64) + 3) floordiv 4] at tx {
          %95 = loop.load %4[0, lane] : vector<4xf32>
          %96 = arith.constant 0.000000e+00 : f32
          %97 = loop.broadcast %96 : vector<4xf32>
          %98 = loop.compare ole %95, %97 : vector<4xi1>
          %99 = loop.select %98, %97, %95 : vector<4xf32>
          loop.store %99, %2[(n_h_w0 * 16 + n_h_w1) floordiv 9, k1 * 144 + (((n_h_w0 * 64 + n_h_w1 * 4 + lane) floordiv 6) mod 6) * 6 + ((n_h_w0 * 64 + n_h_w1 * 4 + lane) mod 6)] if n_h_w0 * 16 + n_h_w1 + 1 <= ?n * 9
          %100 = loop.load %4[1, lane] : vector<4xf32>
          %101 = loop.compare ole %100, %97 : vector<4xi1>
          %102 = loop.select %101, %97, %100 : vector<4xf32>
          loop.store %102, %2[(n_h_w0 * 16 + n_h_w1) floordiv 9, k1 * 144 + (((n_h_w0 * 64 + n_h_w1 * 4 + lane) floordiv 6) mod 6) * 6 + ((n_h_w0 * 64 + n_h_w1 * 4 + lane) mod 6) + 36] if n_h_w0 * 16 + n_h_w1 + 1 <= ?n * 9
          %103 = loop.load %4[2, lane] : vector<4xf32>
          %104 = loop.compare ole %103, %97 : vector<4xi1>
          %105 = loop.select %104, %97, %103 : vector<4xf32>
          loop.store %105, %2[(n_h_w0 * 16 + n_h_w1) floordiv 9, k1 * 144 + (((n_h_w0 * 64 + n_h_w1 * 4 + lane) floordiv 6) mod 6) * 6 + ((n_h_w0 * 64 + n_h_w1 * 4 + lane) mod 6) + 72] if n_h_w0 * 16 + n_h_w1 + 1 <= ?n * 9
          %106 = loop.load %4[3, lane] : vector<4xf32>
          %107 = loop.compare ole %106, %97 : vector<4xi1>
          %108 = loop.select %107, %97, %106 : vector<4xf32>
          loop.store %108, %2[(n_h_w0 * 16 + n_h_w1) floordiv 9, k1 * 144 + (((n_h_w0 * 64 + n_h_w1 * 4 + lane) floordiv 6) mod 6) * 6 + ((n_h_w0 * 64 + n_h_w1 * 4 + lane) mod 6) + 108] if n_h_w0 * 16 + n_h_w1 + 1 <= ?n * 9
        }
      }
    }
    stair.return
  }
  simt.kernel @contract1(%0: buffer f32[?n, 288], %1: buffer f32[288, 16], %2: buffer f32[?n, 16]) blocks [bx: (?n + 127) floordiv 128] threads [tx: 4, ty: 32] schedule [] {
    %3 = simt.alloc local : buffer f32[16, 4, 4]
    %4 = simt.alloc private : buffer f32[4, 4]
    %5 = simt.alloc local : buffer f32[16, 32, 4]
    simt.point over [m0: (?n + 127) floordiv 128, n0: 1] at bx {
      simt.point over [m1: (min(?n - m0 * 128, 128) + 3) floordiv 4] at ty {
        simt.point over [n1: 4] at tx {
          %6 = arith.constant 0.000000e+00 : f32
          %7 = loop.broadcast %6 : vector<4xf32>
          loop.store %7, %4[0, lane] if m0 * 128 + m1 * 4 + 1 <= ?n
          loop.store %7, %4[1, lane] if m0 * 128 + m1 * 4 + 2 <= ?n
          loop.store %7, %4[2, lane] if m0 * 128 + m1 * 4 + 3 <= ?n
          loop.store %7, %4[3, lane] if m0 * 128 + m1 * 4 + 4 <= ?n
        }
      }
      simt.barrier local
      loop.for reduction [k0: 18] {
        loop.for [turn: 4] {
          simt.point over [m1: 32, m: 4, k: 4] at turn * 128 + ty * 4 + tx {
            %8 = loop.load %0[m0 * 128 + m1 * 4 + m, k0 * 16 + k * 4 + lane] if m0 * 128 + m1 * 4 + m + 1 <= ?n : vector<4xf32>
            loop.store %8, %5[k * 4 + lane, m1, m]
          }
        }
        simt.point over [k: 16, n1: 4, n: 1] at ty * 4 + tx {
          %9 = loop.load %1[k0 * 16 + k, n1 * 4 + lane] : vector<4xf32>
          loop.store %9, %3[k, n1, lane]
        }
        simt.barrier local
        simt.point over [m1: (min(?n - m0 * 128, 128) + 3) floordiv 4] at ty {
          simt.point over [n1: 4] at tx {
            %10 = loop.load %4[0, lane] : vector<4xf32>
            %11 = loop.load %4[1, lane] : vector<4xf32>
            %12 = loop.load %4[2, lane] : vector<4xf32>
            %13 = loop.load %4[3, lane] : vector<4xf32>
            %14, %15, %16, %17 = loop.for reduction [k: 4] carry (%18 = %10, %19 = %11, %20 = %12, %21 = %13) {
              %22 = loop.load %5[k * 4, m1, 0] : f32
              %23 = loop.broadcast %22 : vector<4xf32>
              %24 = loop.load %3[k * 4, n1, lane] : vector<4xf32>
              %25 = math.fma %23, %24, %18 : vector<4xf32>
              %26 = loop.load %5[k * 4, m1, 1] : f32
              %27 = loop.broadcast %26 : vector<4xf32>
              %28 = math.fma %27, %24, %19 : vector<4xf32>
              %29 = loop.load %5[k * 4, m1, 2] : f32
              %30 = loop.broadcast %29 : vector<4xf32>
              %31 = math.fma %30, %24, %20 : vector<4xf32>
              %32 = loop.load %5[k * 4, m1, 3] : f32
              %33 = loop.broadcast %32 : vector<4xf32>
              %34 = math.fma %33, %24, %21 : vector<4xf32>
              %35 = loop.load %5[k * 4 + 1, m1, 0] : f32
              %36 = loop.broadcast %35 : vector<4xf32>
              %37 = loop.load %3[k * 4 + 1, n1, lane] : vector<4xf32>
              %38 = math.fma %36, %37, %25 : vector<4xf32>
              %39 = loop.load %5[k * 4 + 1, m1, 1] : f32
              %40 = loop.broadcast %39 : vector<4xf32>
              %41 = math.fma %40, %37, %28 : vector<4xf32>
              %42 = loop.load %5[k * 4 + 1, m1, 2] : f32
              %43 = loop.broadcast %42 : vector<4xf32>
              %44 = math.fma %43, %37, %31 : vector<4xf32>
              %45 = loop.load %5[k * 4 + 1, m1, 3] : f32
              %46 = loop.broadcast %45 : vector<4xf32>
              %47 = math.fma %46, %37, %34 : vector<4xf32>
              %48 = loop.load %5[k * 4 + 2, m1, 0] : f32
              %49 = loop.broadcast %48 : vector<4xf32>
              %50 = loop.load %3[k * 4 + 2, n1, lane] : vector<4xf32>
              %51 = math.fma %49, %50, %38 : vector<4xf32>
              %52 = loop.load %5[k * 4 + 2, m1, 1] : f32
              %53 = loop.broadcast %52 : vector<4xf32>
              %54 = math.fma %53, %50, %41 : vector<4xf32>
              %55 = loop.load %5[k * 4 + 2, m1, 2] : f32
              %56 = loop.broadcast %55 : vector<4xf32>
              %57 = math.fma %56, %50, %44 : vector<4xf32>
              %58 = loop.load %5[k * 4 + 2, m1, 3] : f32
              %59 = loop.broadcast %58 : vector<4xf32>
              %60 = math.fma %59, %50, %47 : vector<4xf32>
              %61 = loop.load %5[k * 4 + 3, m1, 0] : f32
              %62 = loop.broadcast %61 : vector<4xf32>
              %63 = loop.load %3[k * 4 + 3, n1, lane] : vector<4xf32>
              %64 = math.fma %62, %63, %51 : vector<4xf32>
              %65 = loop.load %5[k * 4 + 3, m1, 1] : f32
              %66 = loop.broadcast %65 : vector<4xf32>
              %67 = math.fma %66, %63, %54 : vector<4xf32>
              %68 = loop.load %5[k * 4 + 3, m1, 2] : f32
              %69 = loop.broadcast %68 : vector<4xf32>
              %70 = math.fma %69, %63, %57 : vector<4xf32>
              %71 = loop.load %5[k * 4 + 3, m1, 3] : f32
              %72 = loop.broadcast %71 : vector<4xf32>
              %73 = math.fma %72, %63, %60 : vector<4xf32>
              loop.yield %64, %67, %70, %73
            }
            loop.store %14, %4[0, lane] if m0 * 128 + m1 * 4 + 1 <= ?n
            loop.store %15, %4[1, lane] if m0 * 128 + m1 * 4 + 2 <= ?n
            loop.store %16, %4[2, lane] if m0 * 128 + m1 * 4 + 3 <= ?n
            loop.store %17, %4[3, lane] if m0 * 128 + m1 * 4 + 4 <= ?n
          }
        }
        simt.barrier local
      }
      simt.point over [m1: (min(?n - m0 * 128, 128) + 3) floordiv 4] at ty {
        simt.point over [n1: 4] at tx {
          %74 = loop.load %4[0, lane] : vector<4xf32>
          loop.store %74, %2[m0 * 128 + m1 * 4, n1 * 4 + lane] if m0 * 128 + m1 * 4 + 1 <= ?n
          %75 = loop.load %4[1, lane] : vector<4xf32>
          loop.store %75, %2[m0 * 128 + m1 * 4 + 1, n1 * 4 + lane] if m0 * 128 + m1 * 4 + 2 <= ?n
          %76 = loop.load %4[2, lane] : vector<4xf32>
          loop.store %76, %2[m0 * 128 + m1 * 4 + 2, n1 * 4 + lane] if m0 * 128 + m1 * 4 + 3 <= ?n
          %77 = loop.load %4[3, lane] : vector<4xf32>
          loop.store %77, %2[m0 * 128 + m1 * 4 + 3, n1 * 4 + lane] if m0 * 128 + m1 * 4 + 4 <= ?n
        }
      }
    }
    stair.return
  }
  simt.kernel @rows0(%0: buffer f32[?n, 16], %1: buffer f32[?n, 16]) blocks [bx: (?n + 127) floordiv 128] threads [tx: 128] schedule [] {
    %2 = simt.alloc private : buffer f32[1, 1]
    %3 = simt.alloc private : buffer f32[1, 1]
    %4 = simt.alloc private : buffer f32[1, 16]
    simt.point over [i0: ?n] at bx * 128 + tx {
      %5 = arith.constant -2147483648 : i32
      %6 = loop.for reduction [r_2: 16] carry (%7 = %5) {
        %8 = loop.load %0[i0, r_2] : f32
        %9 = loop.cast bits %8 : i32
        %10 = arith.constant 31 : i32
        %11 = arith.shrsi %9, %10 : i32
        %12 = arith.constant 1 : i32
        %13 = arith.shrui %11, %12 : i32
        %14 = arith.xori %9, %13 : i32
        %15 = arith.maxsi %7, %14 : i32
        loop.yield %15
      }
      %16 = arith.constant 31 : i32
      %17 = arith.shrsi %6, %16 : i32
      %18 = arith.constant 1 : i32
      %19 = arith.shrui %17, %18 : i32
      %20 = arith.xori %6, %19 : i32
      %21 = loop.cast bits %20 : f32
      loop.store %21, %2[0, 0]
      loop.for [j_2: 16] {
        %22 = loop.load %0[i0, j_2] : f32
        %23 = loop.load %2[0, 0] : f32
        %24 = arith.subf %22, %23 : f32
        %25 = arith.constant -1.040000e+02 : f32
        %26 = loop.compare olt %24, %25 : i1
        %27 = arith.constant 8.900000e+01 : f32
        %28 = loop.compare olt %27, %24 : i1
        %29 = loop.select %28, %27, %24 : f32
        %30 = arith.constant 0.000000e+00 : f32
        %31 = loop.select %26, %30, %29 : f32
        %32 = arith.constant 1.44269502 : f32
        %33 = arith.constant 0x4B400000 : f32
        %34 = math.fma %31, %32, %33 : f32
        %35 = loop.cast bits %34 : i32
        %36 = loop.cast bits %33 : i32
        %37 = arith.subi %35, %36 : i32
        %38 = loop.cast signed %37 : f32
        %39 = arith.constant -0.693359375 : f32
        %40 = math.fma %38, %39, %31 : f32
        %41 = arith.constant 0.000212194442 : f32
        %42 = math.fma %38, %41, %40 : f32
        %43 = arith.constant 1 : i32
        %44 = arith.shrsi %37, %43 : i32
        %45 = arith.constant 0.00138145592 : f32
        %46 = arith.constant 0.0083687352 : f32
        %47 = math.fma %45, %42, %46 : f32
        %48 = arith.constant 0.041668389 : f32
        %49 = math.fma %47, %42, %48 : f32
        %50 = arith.constant 0.166665211 : f32
        %51 = math.fma %49, %42, %50 : f32
        %52 = arith.constant 0.49999994 : f32
        %53 = math.fma %51, %42, %52 : f32
        %54 = arith.constant 1.000000e+00 : f32
        %55 = math.fma %53, %42, %54 : f32
        %56 = math.fma %55, %42, %54 : f32
        %57 = arith.constant 127 : i32
        %58 = arith.addi %44, %57 : i32
        %59 = arith.constant 23 : i32
        %60 = arith.shli %58, %59 : i32
        %61 = loop.cast bits %60 : f32
        %62 = arith.mulf %56, %61 : f32
        %63 = arith.subi %37, %44 : i32
        %64 = arith.addi %63, %57 : i32
        %65 = arith.shli %64, %59 : i32
        %66 = loop.cast bits %65 : f32
        %67 = arith.mulf %62, %66 : f32
        %68 = loop.select %26, %30, %67 : f32
        loop.store %68, %4[0, j_2]
      }
      %69 = arith.constant 1.000000e+00 : f32
      %70 = arith.constant 0.000000e+00 : f32
      %71 = loop.for reduction [r: 16] carry (%72 = %70) {
        %73 = loop.load %4[0, r] : f32
        %74 = arith.addf %72, %73 : f32
        loop.yield %74
      }
      %75 = arith.divf %69, %71 : f32
      loop.store %75, %3[0, 0]
      loop.for [j: 16] {
        %76 = loop.load %4[0, j] : f32
        %77 = loop.load %3[0, 0] : f32
        %78 = arith.mulf %76, %77 : f32
        loop.store %78, %1[i0, j]
      }
    }
    stair.return
  }
  simt.kernel @map1(%0: buffer f32[16], %1: buffer f32[?n, 16], %2: buffer f32[16]) blocks [bx: 1] threads [tx: 32] schedule [] {
    simt.point over [i0: 4] at bx * 32 + tx {
      %3 = loop.load %0[i0 * 4 + lane] : vector<4xf32>
      %4 = loop.load %1[?turn1, i0 * 4 + lane] : vector<4xf32>
      %5 = arith.addf %3, %4 : vector<4xf32>
      loop.store %5, %2[i0 * 4 + lane]
    }
    stair.return
  }
  simt.kernel @copy0(%0: buffer f32[?turn1, 16], %1: buffer f32[?n, 16]) blocks [bx: (?n * 4 + 127) floordiv 128] threads [tx: 128] schedule [] {
    simt.point over [i_j0: ?n * 4] at bx * 128 + tx {
      %2 = loop.load %0[i_j0 floordiv 4, (i_j0 mod 4) * 4 + lane] : vector<4xf32>
      loop.store %2, %1[i_j0 floordiv 4, (i_j0 mod 4) * 4 + lane]
    }
    stair.return
  }
  simt.kernel @map2(%0: buffer i32[?n], %1: buffer i32[?n, 2]) blocks [bx: (((?n + 1) floordiv 2) + 127) floordiv 128] threads [tx: 128] schedule [] {
    simt.point over [i0: (?n + 1) floordiv 2] at bx * 128 + tx {
      loop.if 2 <= min(?n - i0 * 2, 2) {
        %2 = loop.load %0[i0 * 2 + lane] : vector<2xi32>
        %3 = arith.constant 0 : i32
        %4 = loop.broadcast %3 : vector<2xi32>
        %5 = loop.compare ne %2, %4 : vector<2xi1>
        %6 = loop.cast unsigned %5 : vector<2xi32>
        loop.store %6, %1[i0 * 2 + lane, 0]
        loop.store %4, %1[i0 * 2 + lane, 1]
      } else {
        loop.if 1 <= min(?n - i0 * 2, 2) {
          %7 = loop.load %0[i0 * 2 + lane] if lane + 1 <= min(?n - i0 * 2, 2) : vector<2xi32>
          %8 = arith.constant 0 : i32
          %9 = loop.broadcast %8 : vector<2xi32>
          %10 = loop.compare ne %7, %9 : vector<2xi1>
          %11 = loop.cast unsigned %10 : vector<2xi32>
          loop.store %11, %1[i0 * 2 + lane, 0] if lane + 1 <= min(?n - i0 * 2, 2)
          loop.store %9, %1[i0 * 2 + lane, 1] if lane + 1 <= min(?n - i0 * 2, 2)
        }
      }
    }
    stair.return
  }
  simt.kernel @reduce0(%0: buffer i32[?n, 2], %1: buffer i32[1, 2]) threads [tx: 32] schedule [] {
    %2 = simt.alloc local : buffer i32[4, 2]
    %3 = simt.alloc local : buffer i32[32, 2]
    simt.point over [r_part: 32] at tx {
      %4 = arith.constant 0 : i32
      %5, %6 = loop.for reduction [r: (?n + 31 - r_part) floordiv 32] carry (%7 = %4, %8 = %4) {
        %9 = loop.load %0[r * 32 + r_part, 0] : i32
        %10 = loop.load %0[r * 32 + r_part, 1] : i32
        %11 = arith.addi %7, %9 : i32
        %12 = arith.addi %8, %10 : i32
        %13 = loop.compare ult %11, %7 : i1
        %14 = loop.cast unsigned %13 : i32
        %15 = arith.addi %12, %14 : i32
        loop.yield %11, %15
      }
      loop.store %5, %3[r_part, 0]
      loop.store %6, %3[r_part, 1]
    }
    simt.barrier local
    simt.point over [r_part: 4] at tx {
      %16 = arith.constant 0 : i32
      %17, %18 = loop.for reduction [r: 8] carry (%19 = %16, %20 = %16) {
        %21 = loop.load %3[r * 4 + r_part, 0] : i32
        %22 = loop.load %3[r * 4 + r_part, 1] : i32
        %23 = arith.addi %19, %21 : i32
        %24 = arith.addi %20, %22 : i32
        %25 = loop.compare ult %23, %19 : i1
        %26 = loop.cast unsigned %25 : i32
        %27 = arith.addi %24, %26 : i32
        loop.yield %23, %27
      }
      loop.store %17, %2[r_part, 0]
      loop.store %18, %2[r_part, 1]
    }
    simt.barrier local
    simt.point over [] at tx {
      %28 = arith.constant 0 : i32
      %29, %30 = loop.for reduction [r: 4] carry (%31 = %28, %32 = %28) {
        %33 = loop.load %2[r, 0] : i32
        %34 = loop.load %2[r, 1] : i32
        %35 = arith.addi %31, %33 : i32
        %36 = arith.addi %32, %34 : i32
        %37 = loop.compare ult %35, %31 : i1
        %38 = loop.cast unsigned %37 : i32
        %39 = arith.addi %36, %38 : i32
        loop.yield %35, %39
      }
      loop.store %29, %1[0, 0]
      loop.store %30, %1[0, 1]
    }
    stair.return
  }
  simt.kernel @map3(%0: buffer i32[1, ?size2, 1, 2]) blocks [bx: (((?size2 + 1) floordiv 2) + 127) floordiv 128] threads [tx: 128] schedule [] {
    simt.point over [j0: (?size2 + 1) floordiv 2] at bx * 128 + tx {
      loop.if 2 <= min(?size2 - j0 * 2, 2) {
        %1 = arith.constant 0 : i32
        %2 = loop.broadcast %1 : vector<2xi32>
        loop.store %2, %0[0, j0 * 2 + lane, 0, 0]
        loop.store %2, %0[0, j0 * 2 + lane, 0, 1]
      } else {
        loop.if 1 <= min(?size2 - j0 * 2, 2) {
          %3 = arith.constant 0 : i32
          %4 = loop.broadcast %3 : vector<2xi32>
          loop.store %4, %0[0, j0 * 2 + lane, 0, 0] if lane + 1 <= min(?size2 - j0 * 2, 2)
          loop.store %4, %0[0, j0 * 2 + lane, 0, 1] if lane + 1 <= min(?size2 - j0 * 2, 2)
        }
      }
    }
    stair.return
  }
  simt.kernel @map4(%0: buffer i32[?n], %1: buffer i32[1, ?n, 1, 2], %2: buffer i32[1, ?n, 2]) blocks [bx: (((?n + 1) floordiv 2) + 127) floordiv 128] threads [tx: 128] schedule [] {
    simt.point over [j0: (?n + 1) floordiv 2] at bx * 128 + tx {
      loop.if 2 <= min(?n - j0 * 2, 2) {
        %3 = loop.load %0[j0 * 2 + lane] : vector<2xi32>
        %4 = arith.constant 0 : i32
        %5 = loop.broadcast %4 : vector<2xi32>
        %6 = loop.compare ne %3, %5 : vector<2xi1>
        %7 = loop.load %1[0, j0 * 2 + lane, 0, 0] : vector<2xi32>
        %8 = loop.load %1[0, j0 * 2 + lane, 0, 1] : vector<2xi32>
        %9 = arith.constant 1 : i32
        %10 = loop.broadcast %9 : vector<2xi32>
        %11 = loop.compare ult %7, %10 : vector<2xi1>
        %12 = loop.cast unsigned %11 : vector<2xi32>
        %13 = arith.subi %7, %10 : vector<2xi32>
        %14 = arith.subi %8, %5 : vector<2xi32>
        %15 = arith.subi %14, %12 : vector<2xi32>
        %16 = arith.constant -1 : i32
        %17 = loop.broadcast %16 : vector<2xi32>
        %18 = loop.select %6, %13, %17 : vector<2xi32>
        %19 = loop.select %6, %15, %17 : vector<2xi32>
        loop.store %18, %2[0, j0 * 2 + lane, 0]
        loop.store %19, %2[0, j0 * 2 + lane, 1]
      } else {
        loop.if 1 <= min(?n - j0 * 2, 2) {
          %20 = loop.load %0[j0 * 2 + lane] if lane + 1 <= min(?n - j0 * 2, 2) : vector<2xi32>
          %21 = arith.constant 0 : i32
          %22 = loop.broadcast %21 : vector<2xi32>
          %23 = loop.compare ne %20, %22 : vector<2xi1>
          %24 = loop.load %1[0, j0 * 2 + lane, 0, 0] if lane + 1 <= min(?n - j0 * 2, 2) : vector<2xi32>
          %25 = loop.load %1[0, j0 * 2 + lane, 0, 1] if lane + 1 <= min(?n - j0 * 2, 2) : vector<2xi32>
          %26 = arith.constant 1 : i32
          %27 = loop.broadcast %26 : vector<2xi32>
          %28 = loop.compare ult %24, %27 : vector<2xi1>
          %29 = loop.cast unsigned %28 : vector<2xi32>
          %30 = arith.subi %24, %27 : vector<2xi32>
          %31 = arith.subi %25, %22 : vector<2xi32>
          %32 = arith.subi %31, %29 : vector<2xi32>
          %33 = arith.constant -1 : i32
          %34 = loop.broadcast %33 : vector<2xi32>
          %35 = loop.select %23, %30, %34 : vector<2xi32>
          %36 = loop.select %23, %32, %34 : vector<2xi32>
          loop.store %35, %2[0, j0 * 2 + lane, 0] if lane + 1 <= min(?n - j0 * 2, 2)
          loop.store %36, %2[0, j0 * 2 + lane, 1] if lane + 1 <= min(?n - j0 * 2, 2)
        }
      }
    }
    stair.return
  }
  simt.kernel @map5(%0: buffer i32[1, ?n, 1, 2]) blocks [bx: (((?n + 1) floordiv 2) + 127) floordiv 128] threads [tx: 128] schedule [] {
    simt.point over [j0: (?n + 1) floordiv 2] at bx * 128 + tx {
      loop.if 2 <= min(?n - j0 * 2, 2) {
        %1 = loop.index j0 * 2 + lane : vector<2xi32>
        %2 = arith.constant 31 : i32
        %3 = loop.broadcast %2 : vector<2xi32>
        %4 = arith.shrsi %1, %3 : vector<2xi32>
        loop.store %1, %0[0, j0 * 2 + lane, 0, 0]
        loop.store %4, %0[0, j0 * 2 + lane, 0, 1]
      } else {
        loop.if 1 <= min(?n - j0 * 2, 2) {
          %5 = loop.index j0 * 2 + lane : vector<2xi32>
          %6 = arith.constant 31 : i32
          %7 = loop.broadcast %6 : vector<2xi32>
          %8 = arith.shrsi %5, %7 : vector<2xi32>
          loop.store %5, %0[0, j0 * 2 + lane, 0, 0] if lane + 1 <= min(?n - j0 * 2, 2)
          loop.store %8, %0[0, j0 * 2 + lane, 0, 1] if lane + 1 <= min(?n - j0 * 2, 2)
        }
      }
    }
    stair.return
  }
  simt.kernel @reduce1(%0: buffer i32[1, ?size2, 1, 2], %1: buffer i32[]) threads [tx: 32] schedule [] {
    %2 = simt.alloc local : buffer i32[4]
    %3 = simt.alloc local : buffer i32[32]
    simt.point over [i_part: 32] at tx {
      %4 = arith.constant 0 : i32
      %5 = loop.for reduction [i: (?size2 + 31 - i_part) floordiv 32] carry (%6 = %4) {
        %7 = loop.index ?n : i32
        %8 = arith.constant 31 : i32
        %9 = arith.shrsi %7, %8 : i32
        %10 = loop.load %0[0, i * 32 + i_part, 0, 0] : i32
        %11 = loop.load %0[0, i * 32 + i_part, 0, 1] : i32
        %12 = arith.constant 0 : i32
        %13 = loop.compare eq %11, %12 : i1
        %14 = loop.compare ult %10, %12 : i1
        %15 = arith.andi %13, %14 : i1
        %16 = loop.compare slt %11, %12 : i1
        %17 = arith.ori %16, %15 : i1
        %18 = arith.addi %10, %7 : i32
        %19 = arith.addi %11, %9 : i32
        %20 = loop.compare ult %18, %10 : i1
        %21 = loop.cast unsigned %20 : i32
        %22 = arith.addi %19, %21 : i32
        %23 = loop.select %17, %18, %10 : i32
        %24 = loop.select %17, %22, %11 : i32
        %25 = loop.compare eq %9, %24 : i1
        %26 = loop.compare ule %7, %23 : i1
        %27 = arith.andi %25, %26 : i1
        %28 = loop.compare ult %9, %24 : i1
        %29 = arith.ori %28, %27 : i1
        %30 = loop.cast unsigned %29 : i32
        %31 = arith.maxui %6, %30 : i32
        loop.yield %31
      }
      loop.store %5, %3[i_part]
    }
    simt.barrier local
    simt.point over [i_part: 4] at tx {
      %32 = arith.constant 0 : i32
      %33 = loop.for reduction [i: 8] carry (%34 = %32) {
        %35 = loop.load %3[i * 4 + i_part] : i32
        %36 = arith.maxui %34, %35 : i32
        loop.yield %36
      }
      loop.store %33, %2[i_part]
    }
    simt.barrier local
    simt.point over [] at tx {
      %37 = arith.constant 0 : i32
      %38 = loop.for reduction [i: 4] carry (%39 = %37) {
        %40 = loop.load %2[i] : i32
        %41 = arith.maxui %39, %40 : i32
        loop.yield %41
      }
      loop.store %38, %1[]
    }
    stair.return
  }
  simt.kernel @map6(%0: buffer i32[1, ?size2, 1, 2], %1: buffer f32[?n, 16], %2: buffer f32[?size2, 16]) blocks [bx: (?size2 * 4 + 127) floordiv 128] threads [tx: 128] schedule [] {
    simt.point over [i0: ?size2, j0: 4] at bx * 128 + tx {
      %3 = loop.load %0[0, i0, 0, 0] : i32
      %4 = loop.load %0[0, i0, 0, 1] : i32
      %5 = arith.constant 0 : i32
      %6 = loop.compare eq %4, %5 : i1
      %7 = loop.compare ult %3, %5 : i1
      %8 = arith.andi %6, %7 : i1
      %9 = loop.compare slt %4, %5 : i1
      %10 = arith.ori %9, %8 : i1
      %11 = loop.index ?n : i32
      %12 = arith.constant 31 : i32
      %13 = arith.shrsi %11, %12 : i32
      %14 = arith.addi %3, %11 : i32
      %15 = arith.addi %4, %13 : i32
      %16 = loop.compare ult %14, %3 : i1
      %17 = loop.cast unsigned %16 : i32
      %18 = arith.addi %15, %17 : i32
      %19 = loop.select %10, %14, %3 : i32
      %20 = loop.select %10, %18, %4 : i32
      %21 = arith.shrsi %19, %12 : i32
      %22 = loop.compare ne %20, %21 : i1
      %23 = arith.shrsi %20, %12 : i32
      %24 = arith.constant 2147483647 : i32
      %25 = arith.xori %23, %24 : i32
      %26 = loop.select %22, %25, %19 : i32
      %27 = arith.constant 1073741824 : i32
      %28 = arith.minsi %26, %27 : i32
      %29 = arith.constant -1073741824 : i32
      %30 = arith.maxsi %28, %29 : i32
      %31 = loop.load %1[%30, j0 * 4 + lane] if 0 <= %30 and %30 + 1 <= ?n : vector<4xf32>
      loop.store %31, %2[i0, j0 * 4 + lane]
    }
    stair.return
  }
  stair.main(%0: buffer f32[?n, 4, 6, 6], %1: buffer f32[8, 4, 3, 3], %2: buffer f32[288, 16], %3: buffer bool[?n], %4: buffer f32[?n, 16], %5: buffer f32[?size2, 16]) inputs ["x", "w", "m", "keep"] outputs ["y", "z"] arena 0 scratch 0 heap 6 {
    %6 = stair.constant [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0] : buffer f32[16]
    %7 = stair.constant "constant" in "simt.safetensors" : buffer f32[6, 6]
    %8 = loop.alloc heap 2 : buffer f32[?n, 6, 6, 4]
    simt.launch @map0(%0, %7, %8) from ["scale"]
    %9 = loop.alloc heap 1 : buffer f32[?n, 288]
    simt.launch @contract0(%8, %1, %9) from ["conv", "relu", "flat"]
    %10 = loop.alloc heap 2 : buffer f32[?n, 16]
    simt.launch @contract1(%9, %2, %10) from ["dense"]
    simt.launch @rows0(%10, %4) from ["norm"]
    %11 = loop.alloc heap 1 : buffer f32[16] from ["scan"]
    %12 = loop.alloc heap 4 : buffer f32[0] from ["scan"]
    loop.copy %6, %11 position 0
    stair.bind symbols [?turn1] to [0]
    stair.repeat ?turn1 + 1 <= ?n {
      %13 = loop.alloc heap 3 : buffer f32[16]
      simt.launch @map1(%11, %10, %13) from ["scan", "t"]
      %14 = loop.resize %12 heap 4 : buffer f32[?turn1 + 1, 16]
      loop.copy %13, %14 position ?turn1 * 16
      loop.copy %13, %11 position 0
      stair.bind symbols [?turn1] to [?turn1 + 1]
    }
    %15 = loop.resize %12 heap 4 : buffer f32[?turn1, 16] from ["scan"]
    %16 = loop.alloc heap 1 : buffer f32[?n, 16]
    simt.launch @copy0(%15, %16) from ["scan"]
    %17 = loop.alloc heap 2 : buffer i64[?n]
    simt.launch @map2(%3, %17) from ["pick"]
    %18 = loop.alloc heap 3 : buffer i64[1]
    simt.launch @reduce0(%17, %18) from ["pick"]
    stair.bind %18 symbols [?size2] message "a size is out of range" from ["pick"]
    %19 = loop.view %17 : buffer i64[1, ?n, 1] from ["pick"]
    %20 = loop.alloc heap 3 : buffer i64[1, ?n, 1]
    simt.launch @cumulate(%19, %20) from ["pick"]
    %21 = loop.alloc heap 2 : buffer i64[1, ?size2, 1]
    simt.launch @map3(%21) from ["pick"]
    %22 = loop.alloc heap 4 : buffer i64[1, ?n]
    simt.launch @map4(%3, %20, %22) from ["pick"]
    %23 = loop.alloc heap 3 : buffer i64[1, ?n, 1]
    simt.launch @map5(%23) from ["pick"]
    %24 = loop.alloc heap 5 : buffer i64[1, ?size2, 1]
    simt.launch @scatter(%21, %24, %22, %23) from ["pick"]
    %25 = loop.alloc heap 2 : buffer i32[]
    simt.launch @reduce1(%24, %25) from ["pick"]
    stair.check %25 message "an index is out of range" from ["pick"]
    %26 = loop.resize %5 heap 0 : buffer f32[?size2, 16] from ["pick"]
    simt.launch @map6(%24, %16, %26) from ["pick"]
    stair.return
  }
}

