builtin.module attributes {stair.version = 1 : i64, stair.target = {triple = "x86_64-unknown-linux-gnu", cpu = "x86-64-v2", features = "", vector_bytes = 16 : i64, registers = 16 : i64, l1_bytes = 32768 : i64, l2_bytes = 262144 : i64, line_bytes = 64 : i64, fma_latency = 4 : i64, fma_ports = 2 : i64, load_ports = 2 : i64, index_bits = 64 : i64, max_unroll = 16 : i64, pair_lanes = 4 : i64}} {
  stair.kernel @cumulate(%0: buffer i64[1, ?n, 1], %1: buffer i64[1, ?n, 1]) schedule [] {
    loop.parallel over [b: 1, strip: 1] {
      loop.for [n: min(?n, 1)] {
        %2 = loop.load %0[0, n, 0] : i64
        loop.store %2, %1[0, n, 0]
      }
      loop.for [n: max(?n - 1, 0)] {
        %3 = loop.load %1[0, n, 0] : i64
        %4 = loop.load %0[0, n + 1, 0] : i64
        %5 = arith.addi %3, %4 : i64
        loop.store %5, %1[0, n + 1, 0]
      }
    }
    stair.return
  }
  stair.kernel @scatter(%0: buffer i64[1, ?size2, 1], %1: buffer i64[1, ?n], %2: buffer i64[1, ?n, 1], %3: buffer i64[1, ?size2, 1]) schedule [] {
    loop.parallel over [b: 1, strip: 1] {
      loop.for [n: ?size2] {
        %4 = loop.load %0[0, n, 0] : i64
        loop.store %4, %3[0, n, 0]
      }
      loop.for [n: ?n] {
        %5 = loop.load %1[0, n] : i64
        %6 = loop.load %2[0, n, 0] : i64
        loop.store %6, %3[0, %5, 0] if 0 <= %5 and %5 + 1 <= ?size2
      }
    }
    stair.return
  }
  stair.kernel @map0(%0: buffer f32[?n, 4, 6, 6], %1: buffer f32[6, 6], %2: buffer f32[?n, 6, 6, 4]) schedule [] {
    loop.parallel over [i0: ?n, k_l0: 3, j0: 1] {
      loop.for [k_l1: min(36 - k_l0 * 16, 16)] {
        %3 = loop.load %0[i0, lane, (k_l0 * 16 + k_l1) floordiv 6, (k_l0 * 16 + k_l1) mod 6] : vector<4xf32>
        %4 = loop.load %1[(k_l0 * 16 + k_l1) floordiv 6, (k_l0 * 16 + k_l1) mod 6] : f32
        %5 = loop.broadcast %4 : vector<4xf32>
        %6 = arith.divf %3, %5 : vector<4xf32>
        loop.store %6, %2[i0, (k_l0 * 16 + k_l1) floordiv 6, (k_l0 * 16 + k_l1) mod 6, lane]
      }
    }
    stair.return
  }
  stair.kernel @contract0(%0: buffer f32[?n, 6, 6, 4], %1: buffer f32[8, 4, 3, 3], %2: buffer f32[?n, 288]) schedule [] {
    loop.parallel over [n_h_w0: (?n * 2 + 454) floordiv 455, k0: 1] {
      %3 = loop.alloc scratch 0 : buffer f32[3, 3, 4, 8]
      loop.for [r: 3] {
        loop.for [s: 3] {
          %4 = loop.load %1[lane, 0, r, s] : vector<4xf32>
          loop.store %4, %3[r, s, 0, lane]
          %5 = loop.load %1[lane + 4, 0, r, s] : vector<4xf32>
          loop.store %5, %3[r, s, 0, lane + 4]
          %6 = loop.load %1[lane, 1, r, s] : vector<4xf32>
          loop.store %6, %3[r, s, 1, lane]
          %7 = loop.load %1[lane + 4, 1, r, s] : vector<4xf32>
          loop.store %7, %3[r, s, 1, lane + 4]
          %8 = loop.load %1[lane, 2, r, s] : vector<4xf32>
          loop.store %8, %3[r, s, 2, lane]
          %9 = loop.load %1[lane + 4, 2, r, s] : vector<4xf32>
          loop.store %9, %3[r, s, 2, lane + 4]
          %10 = loop.load %1[lane, 3, r, s] : vector<4xf32>
          loop.store %10, %3[r, s, 3, lane]
          %11 = loop.load %1[lane + 4, 3, r, s] : vector<4xf32>
          loop.store %11, %3[r, s, 3, lane + 4]
        }
      }
      loop.for [n_h_w1: (min(?n * 36 - n_h_w0 * 8190, 8190) + 5) floordiv 6] {
        loop.if 6 <= min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) {
          %12 = arith.constant 0.000000e+00 : f32
          %13 = loop.broadcast %12 : vector<4xf32>
          %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, %24, %25 = loop.for reduction [r: 3] carry (%26 = %13, %27 = %13, %28 = %13, %29 = %13, %30 = %13, %31 = %13, %32 = %13, %33 = %13, %34 = %13, %35 = %13, %36 = %13, %37 = %13) {
            %38 = loop.window %0 position n_h_w0 * 32760 + n_h_w1 * 24 + r * 24 - 24 when 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 fill 0 : buffer f32[24]
            %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50 = loop.for reduction [s: 3] carry (%51 = %26, %52 = %27, %53 = %28, %54 = %29, %55 = %30, %56 = %31, %57 = %32, %58 = %33, %59 = %34, %60 = %35, %61 = %36, %62 = %37) {
              %63 = loop.load %0[(n_h_w0 * 1365 + n_h_w1) floordiv 6, ((n_h_w0 * 1365 + n_h_w1) mod 6) + r - 1, s - 1, 0] if 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 and 1 <= s : f32
              %64 = loop.broadcast %63 : vector<4xf32>
              %65 = loop.load %3[r, s, 0, lane] : vector<4xf32>
              %66 = math.fma %64, %65, %51 : vector<4xf32>
              %67 = loop.load %3[r, s, 0, lane + 4] : vector<4xf32>
              %68 = math.fma %64, %67, %52 : vector<4xf32>
              %69 = loop.load %38[s * 4] : f32
              %70 = loop.broadcast %69 : vector<4xf32>
              %71 = math.fma %70, %65, %53 : vector<4xf32>
              %72 = math.fma %70, %67, %54 : vector<4xf32>
              %73 = loop.load %38[s * 4 + 4] : f32
              %74 = loop.broadcast %73 : vector<4xf32>
              %75 = math.fma %74, %65, %55 : vector<4xf32>
              %76 = math.fma %74, %67, %56 : vector<4xf32>
              %77 = loop.load %38[s * 4 + 8] : f32
              %78 = loop.broadcast %77 : vector<4xf32>
              %79 = math.fma %78, %65, %57 : vector<4xf32>
              %80 = math.fma %78, %67, %58 : vector<4xf32>
              %81 = loop.load %38[s * 4 + 12] : f32
              %82 = loop.broadcast %81 : vector<4xf32>
              %83 = math.fma %82, %65, %59 : vector<4xf32>
              %84 = math.fma %82, %67, %60 : vector<4xf32>
              %85 = loop.load %0[(n_h_w0 * 1365 + n_h_w1) floordiv 6, ((n_h_w0 * 1365 + n_h_w1) mod 6) + r - 1, s + 4, 0] if 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 and s <= 1 : f32
              %86 = loop.broadcast %85 : vector<4xf32>
              %87 = math.fma %86, %65, %61 : vector<4xf32>
              %88 = math.fma %86, %67, %62 : vector<4xf32>
              %89 = loop.load %0[(n_h_w0 * 1365 + n_h_w1) floordiv 6, ((n_h_w0 * 1365 + n_h_w1) mod 6) + r - 1, s - 1, 1] if 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 and 1 <= s : f32
              %90 = loop.broadcast %89 : vector<4xf32>
              %91 = loop.load %3[r, s, 1, lane] : vector<4xf32>
              %92 = math.fma %90, %91, %66 : vector<4xf32>
              %93 = loop.load %3[r, s, 1, lane + 4] : vector<4xf32>
              %94 = math.fma %90, %93, %68 : vector<4xf32>
              %95 = loop.load %38[s * 4 + 1] : f32
              %96 = loop.broadcast %95 : vector<4xf32>
              %97 = math.fma %96, %91, %71 : vector<4xf32>
              %98 = math.fma %96, %93, %72 : vector<4xf32>
              %99 = loop.load %38[s * 4 + 5] : f32
              %100 = loop.broadcast %99 : vector<4xf32>
              %101 = math.fma %100, %91, %75 : vector<4xf32>
              %102 = math.fma %100, %93, %76 : vector<4xf32>
              %103 = loop.load %38[s * 4 + 9] : f32
              %104 = loop.broadcast %103 : vector<4xf32>
              %105 = math.fma %104, %91, %79 : vector<4xf32>
              %106 = math.fma %104, %93, %80 : vector<4xf32>
              %107 = loop.load %38[s * 4 + 13] : f32
              %108 = loop.broadcast %107 : vector<4xf32>
              %109 = math.fma %108, %91, %83 : vector<4xf32>
              %110 = math.fma %108, %93, %84 : vector<4xf32>
              %111 = loop.load %0[(n_h_w0 * 1365 + n_h_w1) floordiv 6, ((n_h_w0 * 1365 + n_h_w1) mod 6) + r - 1, s + 4, 1] if 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 and s <= 1 : f32
              %112 = loop.broadcast %111 : vector<4xf32>
              %113 = math.fma %112, %91, %87 : vector<4xf32>
              %114 = math.fma %112, %93, %88 : vector<4xf32>
              %115 = loop.load %0[(n_h_w0 * 1365 + n_h_w1) floordiv 6, ((n_h_w0 * 1365 + n_h_w1) mod 6) + r - 1, s - 1, 2] if 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 and 1 <= s : f32
              %116 = loop.broadcast %115 : vector<4xf32>
              %117 = loop.load %3[r, s, 2, lane] : vector<4xf32>
              %118 = math.fma %116, %117, %92 : vector<4xf32>
              %119 = loop.load %3[r, s, 2, lane + 4] : vector<4xf32>
              %120 = math.fma %116, %119, %94 : vector<4xf32>
              %121 = loop.load %38[s * 4 + 2] : f32
              %122 = loop.broadcast %121 : vector<4xf32>
              %123 = math.fma %122, %117, %97 : vector<4xf32>
              %124 = math.fma %122, %119, %98 : vector<4xf32>
              %125 = loop.load %38[s * 4 + 6] : f32
              %126 = loop.broadcast %125 : vector<4xf32>
              %127 = math.fma %126, %117, %101 : vector<4xf32>
              %128 = math.fma %126, %119, %102 : vector<4xf32>
              %129 = loop.load %38[s * 4 + 10] : f32
              %130 = loop.broadcast %129 : vector<4xf32>
              %131 = math.fma %130, %117, %105 : vector<4xf32>
              %132 = math.fma %130, %119, %106 : vector<4xf32>
              %133 = loop.load %38[s * 4 + 14] : f32
              %134 = loop.broadcast %133 : vector<4xf32>
              %135 = math.fma %134, %117, %109 : vector<4xf32>
              %136 = math.fma %134, %119, %110 : vector<4xf32>
              %137 = loop.load %0[(n_h_w0 * 1365 + n_h_w1) floordiv 6, ((n_h_w0 * 1365 + n_h_w1) mod 6) + r - 1, s + 4, 2] if 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 and s <= 1 : f32
              %138 = loop.broadcast %137 : vector<4xf32>
              %139 = math.fma %138, %117, %113 : vector<4xf32>
              %140 = math.fma %138, %119, %114 : vector<4xf32>
              %141 = loop.load %0[(n_h_w0 * 1365 + n_h_w1) floordiv 6, ((n_h_w0 * 1365 + n_h_w1) mod 6) + r - 1, s - 1, 3] if 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 and 1 <= s : f32
              %142 = loop.broadcast %141 : vector<4xf32>
              %143 = loop.load %3[r, s, 3, lane] : vector<4xf32>
              %144 = math.fma %142, %143, %118 : vector<4xf32>
              %145 = loop.load %3[r, s, 3, lane + 4] : vector<4xf32>
              %146 = math.fma %142, %145, %120 : vector<4xf32>
              %147 = loop.load %38[s * 4 + 3] : f32
              %148 = loop.broadcast %147 : vector<4xf32>
              %149 = math.fma %148, %143, %123 : vector<4xf32>
              %150 = math.fma %148, %145, %124 : vector<4xf32>
              %151 = loop.load %38[s * 4 + 7] : f32
              %152 = loop.broadcast %151 : vector<4xf32>
              %153 = math.fma %152, %143, %127 : vector<4xf32>
              %154 = math.fma %152, %145, %128 : vector<4xf32>
              %155 = loop.load %38[s * 4 + 11] : f32
              %156 = loop.broadcast %155 : vector<4xf32>
              %157 = math.fma %156, %143, %131 : vector<4xf32>
              %158 = math.fma %156, %145, %132 : vector<4xf32>
              %159 = loop.load %38[s * 4 + 15] : f32
              %160 = loop.broadcast %159 : vector<4xf32>
              %161 = math.fma %160, %143, %135 : vector<4xf32>
              %162 = math.fma %160, %145, %136 : vector<4xf32>
              %163 = loop.load %0[(n_h_w0 * 1365 + n_h_w1) floordiv 6, ((n_h_w0 * 1365 + n_h_w1) mod 6) + r - 1, s + 4, 3] if 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 and s <= 1 : f32
              %164 = loop.broadcast %163 : vector<4xf32>
              %165 = math.fma %164, %143, %139 : vector<4xf32>
              %166 = math.fma %164, %145, %140 : vector<4xf32>
              loop.yield %144, %146, %149, %150, %153, %154, %157, %158, %161, %162, %165, %166
            }
            loop.yield %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50
          }
          %167 = loop.compare ole %14, %13 : vector<4xi1>
          %168 = loop.select %167, %13, %14 : vector<4xf32>
          loop.store %168, %2[(n_h_w0 * 1365 + n_h_w1) floordiv 6, lane * 36 + ((n_h_w0 * 1365 + n_h_w1) mod 6) * 6]
          %169 = loop.compare ole %15, %13 : vector<4xi1>
          %170 = loop.select %169, %13, %15 : vector<4xf32>
          loop.store %170, %2[(n_h_w0 * 1365 + n_h_w1) floordiv 6, lane * 36 + ((n_h_w0 * 1365 + n_h_w1) mod 6) * 6 + 144]
          %171 = loop.compare ole %16, %13 : vector<4xi1>
          %172 = loop.select %171, %13, %16 : vector<4xf32>
          loop.store %172, %2[(n_h_w0 * 1365 + n_h_w1) floordiv 6, lane * 36 + ((n_h_w0 * 1365 + n_h_w1) mod 6) * 6 + 1]
          %173 = loop.compare ole %17, %13 : vector<4xi1>
          %174 = loop.select %173, %13, %17 : vector<4xf32>
          loop.store %174, %2[(n_h_w0 * 1365 + n_h_w1) floordiv 6, lane * 36 + ((n_h_w0 * 1365 + n_h_w1) mod 6) * 6 + 145]
          %175 = loop.compare ole %18, %13 : vector<4xi1>
          %176 = loop.select %175, %13, %18 : vector<4xf32>
          loop.store %176, %2[(n_h_w0 * 1365 + n_h_w1) floordiv 6, lane * 36 + ((n_h_w0 * 1365 + n_h_w1) mod 6) * 6 + 2]
          %177 = loop.compare ole %19, %13 : vector<4xi1>
          %178 = loop.select %177, %13, %19 : vector<4xf32>
          loop.store %178, %2[(n_h_w0 * 1365 + n_h_w1) floordiv 6, lane * 36 + ((n_h_w0 * 1365 + n_h_w1) mod 6) * 6 + 146]
          %179 = loop.compare ole %20, %13 : vector<4xi1>
          %180 = loop.select %179, %13, %20 : vector<4xf32>
          loop.store %180, %2[(n_h_w0 * 1365 + n_h_w1) floordiv 6, lane * 36 + ((n_h_w0 * 1365 + n_h_w1) mod 6) * 6 + 3]
          %181 = loop.compare ole %21, %13 : vector<4xi1>
          %182 = loop.select %181, %13, %21 : vector<4xf32>
          loop.store %182, %2[(n_h_w0 * 1365 + n_h_w1) floordiv 6, lane * 36 + ((n_h_w0 * 1365 + n_h_w1) mod 6) * 6 + 147]
          %183 = loop.compare ole %22, %13 : vector<4xi1>
          %184 = loop.select %183, %13, %22 : vector<4xf32>
          loop.store %184, %2[(n_h_w0 * 1365 + n_h_w1) floordiv 6, lane * 36 + ((n_h_w0 * 1365 + n_h_w1) mod 6) * 6 + 4]
          %185 = loop.compare ole %23, %13 : vector<4xi1>
          %186 = loop.select %185, %13, %23 : vector<4xf32>
          loop.store %186, %2[(n_h_w0 * 1365 + n_h_w1) floordiv 6, lane * 36 + ((n_h_w0 * 1365 + n_h_w1) mod 6) * 6 + 148]
          %187 = loop.compare ole %24, %13 : vector<4xi1>
          %188 = loop.select %187, %13, %24 : vector<4xf32>
          loop.store %188, %2[(n_h_w0 * 1365 + n_h_w1) floordiv 6, lane * 36 + ((n_h_w0 * 1365 + n_h_w1) mod 6) * 6 + 5]
          %189 = loop.compare ole %25, %13 : vector<4xi1>
          %190 = loop.select %189, %13, %25 : vector<4xf32>
          loop.store %190, %2[(n_h_w0 * 1365 + n_h_w1) floordiv 6, lane * 36 + ((n_h_w0 * 1365 + n_h_w1) mod 6) * 6 + 149]
        } else {
          loop.if 1 <= min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) {
            %191 = arith.constant 0.000000e+00 : f32
            %192 = loop.broadcast %191 : vector<4xf32>
            %193, %194, %195, %196, %197, %198, %199, %200, %201, %202, %203, %204 = loop.for reduction [r: 3] carry (%205 = %192, %206 = %192, %207 = %192, %208 = %192, %209 = %192, %210 = %192, %211 = %192, %212 = %192, %213 = %192, %214 = %192, %215 = %192, %216 = %192) {
              %217, %218, %219, %220, %221, %222, %223, %224, %225, %226, %227, %228 = loop.for reduction [s: 3] carry (%229 = %205, %230 = %206, %231 = %207, %232 = %208, %233 = %209, %234 = %210, %235 = %211, %236 = %212, %237 = %213, %238 = %214, %239 = %215, %240 = %216) {
                %241 = loop.load %0[(n_h_w0 * 1365 + n_h_w1) floordiv 6, ((n_h_w0 * 1365 + n_h_w1) mod 6) + r - 1, s - 1, 0] if 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 and 1 <= s : f32
                %242 = loop.broadcast %241 : vector<4xf32>
                %243 = loop.load %3[r, s, 0, lane] : vector<4xf32>
                %244 = math.fma %242, %243, %229 : vector<4xf32>
                %245 = loop.load %3[r, s, 0, lane + 4] : vector<4xf32>
                %246 = math.fma %242, %245, %230 : vector<4xf32>
                %247 = loop.load %0[(n_h_w0 * 1365 + n_h_w1) floordiv 6, ((n_h_w0 * 1365 + n_h_w1) mod 6) + r - 1, min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 1) + s - 1, 0] if 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 and 1 <= min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 1) + s : f32
                %248 = loop.broadcast %247 : vector<4xf32>
                %249 = math.fma %248, %243, %231 : vector<4xf32>
                %250 = math.fma %248, %245, %232 : vector<4xf32>
                %251 = loop.load %0[(n_h_w0 * 1365 + n_h_w1) floordiv 6, ((n_h_w0 * 1365 + n_h_w1) mod 6) + r - 1, min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 2) + s - 1, 0] if 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 and 1 <= min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 2) + s : f32
                %252 = loop.broadcast %251 : vector<4xf32>
                %253 = math.fma %252, %243, %233 : vector<4xf32>
                %254 = math.fma %252, %245, %234 : vector<4xf32>
                %255 = loop.load %0[(n_h_w0 * 1365 + n_h_w1) floordiv 6, ((n_h_w0 * 1365 + n_h_w1) mod 6) + r - 1, min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 3) + s - 1, 0] if 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 and 1 <= min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 3) + s : f32
                %256 = loop.broadcast %255 : vector<4xf32>
                %257 = math.fma %256, %243, %235 : vector<4xf32>
                %258 = math.fma %256, %245, %236 : vector<4xf32>
                %259 = loop.load %0[(n_h_w0 * 1365 + n_h_w1) floordiv 6, ((n_h_w0 * 1365 + n_h_w1) mod 6) + r - 1, min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 4) + s - 1, 0] if 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 and 1 <= min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 4) + s : f32
                %260 = loop.broadcast %259 : vector<4xf32>
                %261 = math.fma %260, %243, %237 : vector<4xf32>
                %262 = math.fma %260, %245, %238 : vector<4xf32>
                %263 = loop.load %0[(n_h_w0 * 1365 + n_h_w1) floordiv 6, ((n_h_w0 * 1365 + n_h_w1) mod 6) + r - 1, min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) + s - 2, 0] if 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 and 2 <= min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) + s and min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) + s <= 7 : f32
                %264 = loop.broadcast %263 : vector<4xf32>
                %265 = math.fma %264, %243, %239 : vector<4xf32>
                %266 = math.fma %264, %245, %240 : vector<4xf32>
                %267 = loop.load %0[(n_h_w0 * 1365 + n_h_w1) floordiv 6, ((n_h_w0 * 1365 + n_h_w1) mod 6) + r - 1, s - 1, 1] if 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 and 1 <= s : f32
                %268 = loop.broadcast %267 : vector<4xf32>
                %269 = loop.load %3[r, s, 1, lane] : vector<4xf32>
                %270 = math.fma %268, %269, %244 : vector<4xf32>
                %271 = loop.load %3[r, s, 1, lane + 4] : vector<4xf32>
                %272 = math.fma %268, %271, %246 : vector<4xf32>
                %273 = loop.load %0[(n_h_w0 * 1365 + n_h_w1) floordiv 6, ((n_h_w0 * 1365 + n_h_w1) mod 6) + r - 1, min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 1) + s - 1, 1] if 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 and 1 <= min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 1) + s : f32
                %274 = loop.broadcast %273 : vector<4xf32>
                %275 = math.fma %274, %269, %249 : vector<4xf32>
                %276 = math.fma %274, %271, %250 : vector<4xf32>
                %277 = loop.load %0[(n_h_w0 * 1365 + n_h_w1) floordiv 6, ((n_h_w0 * 1365 + n_h_w1) mod 6) + r - 1, min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 2) + s - 1, 1] if 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 and 1 <= min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 2) + s : f32
                %278 = loop.broadcast %277 : vector<4xf32>
                %279 = math.fma %278, %269, %253 : vector<4xf32>
                %280 = math.fma %278, %271, %254 : vector<4xf32>
                %281 = loop.load %0[(n_h_w0 * 1365 + n_h_w1) floordiv 6, ((n_h_w0 * 1365 + n_h_w1) mod 6) + r - 1, min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 3) + s - 1, 1] if 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 and 1 <= min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 3) + s : f32
                %282 = loop.broadcast %281 : vector<4xf32>
                %283 = math.fma %282, %269, %257 : vector<4xf32>
                %284 = math.fma %282, %271, %258 : vector<4xf32>
                %285 = loop.load %0[(n_h_w0 * 1365 + n_h_w1) floordiv 6, ((n_h_w0 * 1365 + n_h_w1) mod 6) + r - 1, min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 4) + s - 1, 1] if 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 and 1 <= min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 4) + s : f32
                %286 = loop.broadcast %285 : vector<4xf32>
                %287 = math.fma %286, %269, %261 : vector<4xf32>
                %288 = math.fma %286, %271, %262 : vector<4xf32>
                %289 = loop.load %0[(n_h_w0 * 1365 + n_h_w1) floordiv 6, ((n_h_w0 * 1365 + n_h_w1) mod 6) + r - 1, min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) + s - 2, 1] if 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 and 2 <= min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) + s and min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) + s <= 7 : f32
                %290 = loop.broadcast %289 : vector<4xf32>
                %291 = math.fma %290, %269, %265 : vector<4xf32>
                %292 = math.fma %290, %271, %266 : vector<4xf32>
                %293 = loop.load %0[(n_h_w0 * 1365 + n_h_w1) floordiv 6, ((n_h_w0 * 1365 + n_h_w1) mod 6) + r - 1, s - 1, 2] if 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 and 1 <= s : f32
                %294 = loop.broadcast %293 : vector<4xf32>
                %295 = loop.load %3[r, s, 2, lane] : vector<4xf32>
                %296 = math.fma %294, %295, %270 : vector<4xf32>
                %297 = loop.load %3[r, s, 2, lane + 4] : vector<4xf32>
                %298 = math.fma %294, %297, %272 : vector<4xf32>
                %299 = loop.load %0[(n_h_w0 * 1365 + n_h_w1) floordiv 6, ((n_h_w0 * 1365 + n_h_w1) mod 6) + r - 1, min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 1) + s - 1, 2] if 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 and 1 <= min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 1) + s : f32
                %300 = loop.broadcast %299 : vector<4xf32>
                %301 = math.fma %300, %295, %275 : vector<4xf32>
                %302 = math.fma %300, %297, %276 : vector<4xf32>
                %303 = loop.load %0[(n_h_w0 * 1365 + n_h_w1) floordiv 6, ((n_h_w0 * 1365 + n_h_w1) mod 6) + r - 1, min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 2) + s - 1, 2] if 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 and 1 <= min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 2) + s : f32
                %304 = loop.broadcast %303 : vector<4xf32>
                %305 = math.fma %304, %295, %279 : vector<4xf32>
                %306 = math.fma %304, %297, %280 : vector<4xf32>
                %307 = loop.load %0[(n_h_w0 * 1365 + n_h_w1) floordiv 6, ((n_h_w0 * 1365 + n_h_w1) mod 6) + r - 1, min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 3) + s - 1, 2] if 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 and 1 <= min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 3) + s : f32
                %308 = loop.broadcast %307 : vector<4xf32>
                %309 = math.fma %308, %295, %283 : vector<4xf32>
                %310 = math.fma %308, %297, %284 : vector<4xf32>
                %311 = loop.load %0[(n_h_w0 * 1365 + n_h_w1) floordiv 6, ((n_h_w0 * 1365 + n_h_w1) mod 6) + r - 1, min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 4) + s - 1, 2] if 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 and 1 <= min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 4) + s : f32
                %312 = loop.broadcast %311 : vector<4xf32>
                %313 = math.fma %312, %295, %287 : vector<4xf32>
                %314 = math.fma %312, %297, %288 : vector<4xf32>
                %315 = loop.load %0[(n_h_w0 * 1365 + n_h_w1) floordiv 6, ((n_h_w0 * 1365 + n_h_w1) mod 6) + r - 1, min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) + s - 2, 2] if 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 and 2 <= min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) + s and min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) + s <= 7 : f32
                %316 = loop.broadcast %315 : vector<4xf32>
                %317 = math.fma %316, %295, %291 : vector<4xf32>
                %318 = math.fma %316, %297, %292 : vector<4xf32>
                %319 = loop.load %0[(n_h_w0 * 1365 + n_h_w1) floordiv 6, ((n_h_w0 * 1365 + n_h_w1) mod 6) + r - 1, s - 1, 3] if 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 and 1 <= s : f32
                %320 = loop.broadcast %319 : vector<4xf32>
                %321 = loop.load %3[r, s, 3, lane] : vector<4xf32>
                %322 = math.fma %320, %321, %296 : vector<4xf32>
                %323 = loop.load %3[r, s, 3, lane + 4] : vector<4xf32>
                %324 = math.fma %320, %323, %298 : vector<4xf32>
                %325 = loop.load %0[(n_h_w0 * 1365 + n_h_w1) floordiv 6, ((n_h_w0 * 1365 + n_h_w1) mod 6) + r - 1, min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 1) + s - 1, 3] if 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 and 1 <= min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 1) + s : f32
                %326 = loop.broadcast %325 : vector<4xf32>
                %327 = math.fma %326, %321, %301 : vector<4xf32>
                %328 = math.fma %326, %323, %302 : vector<4xf32>
                %329 = loop.load %0[(n_h_w0 * 1365 + n_h_w1) floordiv 6, ((n_h_w0 * 1365 + n_h_w1) mod 6) + r - 1, min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 2) + s - 1, 3] if 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 and 1 <= min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 2) + s : f32
                %330 = loop.broadcast %329 : vector<4xf32>
                %331 = math.fma %330, %321, %305 : vector<4xf32>
                %332 = math.fma %330, %323, %306 : vector<4xf32>
                %333 = loop.load %0[(n_h_w0 * 1365 + n_h_w1) floordiv 6, ((n_h_w0 * 1365 + n_h_w1) mod 6) + r - 1, min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 3) + s - 1, 3] if 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 and 1 <= min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 3) + s : f32
                %334 = loop.broadcast %333 : vector<4xf32>
                %335 = math.fma %334, %321, %309 : vector<4xf32>
                %336 = math.fma %334, %323, %310 : vector<4xf32>
                %337 = loop.load %0[(n_h_w0 * 1365 + n_h_w1) floordiv 6, ((n_h_w0 * 1365 + n_h_w1) mod 6) + r - 1, min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 4) + s - 1, 3] if 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 and 1 <= min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 4) + s : f32
                %338 = loop.broadcast %337 : vector<4xf32>
                %339 = math.fma %338, %321, %313 : vector<4xf32>
                %340 = math.fma %338, %323, %314 : vector<4xf32>
                %341 = loop.load %0[(n_h_w0 * 1365 + n_h_w1) floordiv 6, ((n_h_w0 * 1365 + n_h_w1) mod 6) + r - 1, min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) + s - 2, 3] if 1 <= ((n_h_w0 * 1365 + n_h_w1) mod 6) + r and ((n_h_w0 * 1365 + n_h_w1) mod 6) + r <= 6 and 2 <= min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) + s and min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) + s <= 7 : f32
                %342 = loop.broadcast %341 : vector<4xf32>
                %343 = math.fma %342, %321, %317 : vector<4xf32>
                %344 = math.fma %342, %323, %318 : vector<4xf32>
                loop.yield %322, %324, %327, %328, %331, %332, %335, %336, %339, %340, %343, %344
              }
              loop.yield %217, %218, %219, %220, %221, %222, %223, %224, %225, %226, %227, %228
            }
            %345 = loop.compare ole %193, %192 : vector<4xi1>
            %346 = loop.select %345, %192, %193 : vector<4xf32>
            loop.store %346, %2[(n_h_w0 * 1365 + n_h_w1) floordiv 6, lane * 36 + ((n_h_w0 * 1365 + n_h_w1) mod 6) * 6]
            %347 = loop.compare ole %194, %192 : vector<4xi1>
            %348 = loop.select %347, %192, %194 : vector<4xf32>
            loop.store %348, %2[(n_h_w0 * 1365 + n_h_w1) floordiv 6, lane * 36 + ((n_h_w0 * 1365 + n_h_w1) mod 6) * 6 + 144]
            %349 = loop.compare ole %195, %192 : vector<4xi1>
            %350 = loop.select %349, %192, %195 : vector<4xf32>
            loop.store %350, %2[(n_h_w0 * 1365 + n_h_w1) floordiv 6, lane * 36 + ((n_h_w0 * 1365 + n_h_w1) mod 6) * 6 + min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 1)] if 2 <= min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6)
            %351 = loop.compare ole %196, %192 : vector<4xi1>
            %352 = loop.select %351, %192, %196 : vector<4xf32>
            loop.store %352, %2[(n_h_w0 * 1365 + n_h_w1) floordiv 6, lane * 36 + ((n_h_w0 * 1365 + n_h_w1) mod 6) * 6 + min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 1) + 144] if 2 <= min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6)
            %353 = loop.compare ole %197, %192 : vector<4xi1>
            %354 = loop.select %353, %192, %197 : vector<4xf32>
            loop.store %354, %2[(n_h_w0 * 1365 + n_h_w1) floordiv 6, lane * 36 + ((n_h_w0 * 1365 + n_h_w1) mod 6) * 6 + min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 2)] if 3 <= min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6)
            %355 = loop.compare ole %198, %192 : vector<4xi1>
            %356 = loop.select %355, %192, %198 : vector<4xf32>
            loop.store %356, %2[(n_h_w0 * 1365 + n_h_w1) floordiv 6, lane * 36 + ((n_h_w0 * 1365 + n_h_w1) mod 6) * 6 + min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 2) + 144] if 3 <= min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6)
            %357 = loop.compare ole %199, %192 : vector<4xi1>
            %358 = loop.select %357, %192, %199 : vector<4xf32>
            loop.store %358, %2[(n_h_w0 * 1365 + n_h_w1) floordiv 6, lane * 36 + ((n_h_w0 * 1365 + n_h_w1) mod 6) * 6 + min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 3)] if 4 <= min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6)
            %359 = loop.compare ole %200, %192 : vector<4xi1>
            %360 = loop.select %359, %192, %200 : vector<4xf32>
            loop.store %360, %2[(n_h_w0 * 1365 + n_h_w1) floordiv 6, lane * 36 + ((n_h_w0 * 1365 + n_h_w1) mod 6) * 6 + min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 3) + 144] if 4 <= min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6)
            %361 = loop.compare ole %201, %192 : vector<4xi1>
            %362 = loop.select %361, %192, %201 : vector<4xf32>
            loop.store %362, %2[(n_h_w0 * 1365 + n_h_w1) floordiv 6, lane * 36 + ((n_h_w0 * 1365 + n_h_w1) mod 6) * 6 + min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 4)] if 5 <= min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6)
            %363 = loop.compare ole %202, %192 : vector<4xi1>
            %364 = loop.select %363, %192, %202 : vector<4xf32>
            loop.store %364, %2[(n_h_w0 * 1365 + n_h_w1) floordiv 6, lane * 36 + ((n_h_w0 * 1365 + n_h_w1) mod 6) * 6 + min(min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1, 4) + 144] if 5 <= min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6)
            %365 = loop.compare ole %203, %192 : vector<4xi1>
            %366 = loop.select %365, %192, %203 : vector<4xf32>
            loop.store %366, %2[(n_h_w0 * 1365 + n_h_w1) floordiv 6, lane * 36 + ((n_h_w0 * 1365 + n_h_w1) mod 6) * 6 + min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) - 1] if 6 <= min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6)
            %367 = loop.compare ole %204, %192 : vector<4xi1>
            %368 = loop.select %367, %192, %204 : vector<4xf32>
            loop.store %368, %2[(n_h_w0 * 1365 + n_h_w1) floordiv 6, lane * 36 + ((n_h_w0 * 1365 + n_h_w1) mod 6) * 6 + min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6) + 143] if 6 <= min(min(?n * 36 - n_h_w0 * 8190, 8190) - n_h_w1 * 6, 6)
          }
        }
      }
    }
    stair.return
  }
  stair.kernel @contract1(%0: buffer f32[?n, 288], %1: buffer f32[288, 16], %2: buffer f32[?n, 16]) schedule [] {
    loop.parallel over [m0: (?n + 107) floordiv 108, n0: 2] {
      %3 = loop.alloc scratch 0 : buffer f32[288, 8]
      loop.for [k: 72] {
        %4 = loop.load %1[k * 4, n0 * 8 + lane] : vector<4xf32>
        loop.store %4, %3[k * 4, lane]
        %5 = loop.load %1[k * 4, n0 * 8 + lane + 4] : vector<4xf32>
        loop.store %5, %3[k * 4, lane + 4]
        %6 = loop.load %1[k * 4 + 1, n0 * 8 + lane] : vector<4xf32>
        loop.store %6, %3[k * 4 + 1, lane]
        %7 = loop.load %1[k * 4 + 1, n0 * 8 + lane + 4] : vector<4xf32>
        loop.store %7, %3[k * 4 + 1, lane + 4]
        %8 = loop.load %1[k * 4 + 2, n0 * 8 + lane] : vector<4xf32>
        loop.store %8, %3[k * 4 + 2, lane]
        %9 = loop.load %1[k * 4 + 2, n0 * 8 + lane + 4] : vector<4xf32>
        loop.store %9, %3[k * 4 + 2, lane + 4]
        %10 = loop.load %1[k * 4 + 3, n0 * 8 + lane] : vector<4xf32>
        loop.store %10, %3[k * 4 + 3, lane]
        %11 = loop.load %1[k * 4 + 3, n0 * 8 + lane + 4] : vector<4xf32>
        loop.store %11, %3[k * 4 + 3, lane + 4]
      }
      loop.for [m1: (min(?n - m0 * 108, 108) + 5) floordiv 6] {
        loop.if 6 <= min(min(?n - m0 * 108, 108) - m1 * 6, 6) {
          %12 = arith.constant 0.000000e+00 : f32
          %13 = loop.broadcast %12 : vector<4xf32>
          loop.prefetch %2 position m0 * 1728 + m1 * 96 + n0 * 8
          loop.prefetch %2 position m0 * 1728 + m1 * 96 + n0 * 8 + 16
          loop.prefetch %2 position m0 * 1728 + m1 * 96 + n0 * 8 + 32
          loop.prefetch %2 position m0 * 1728 + m1 * 96 + n0 * 8 + 48
          loop.prefetch %2 position m0 * 1728 + m1 * 96 + n0 * 8 + 64
          loop.prefetch %2 position m0 * 1728 + m1 * 96 + n0 * 8 + 80
          %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, %24, %25 = loop.for reduction [k: 72] carry (%26 = %13, %27 = %13, %28 = %13, %29 = %13, %30 = %13, %31 = %13, %32 = %13, %33 = %13, %34 = %13, %35 = %13, %36 = %13, %37 = %13) {
            %38 = loop.load %0[m0 * 108 + m1 * 6, k * 4] : f32
            %39 = loop.broadcast %38 : vector<4xf32>
            %40 = loop.load %3[k * 4, lane] : vector<4xf32>
            %41 = math.fma %39, %40, %26 : vector<4xf32>
            %42 = loop.load %3[k * 4, lane + 4] : vector<4xf32>
            %43 = math.fma %39, %42, %27 : vector<4xf32>
            %44 = loop.load %0[m0 * 108 + m1 * 6 + 1, k * 4] : f32
            %45 = loop.broadcast %44 : vector<4xf32>
            %46 = math.fma %45, %40, %28 : vector<4xf32>
            %47 = math.fma %45, %42, %29 : vector<4xf32>
            %48 = loop.load %0[m0 * 108 + m1 * 6 + 2, k * 4] : f32
            %49 = loop.broadcast %48 : vector<4xf32>
            %50 = math.fma %49, %40, %30 : vector<4xf32>
            %51 = math.fma %49, %42, %31 : vector<4xf32>
            %52 = loop.load %0[m0 * 108 + m1 * 6 + 3, k * 4] : f32
            %53 = loop.broadcast %52 : vector<4xf32>
            %54 = math.fma %53, %40, %32 : vector<4xf32>
            %55 = math.fma %53, %42, %33 : vector<4xf32>
            %56 = loop.load %0[m0 * 108 + m1 * 6 + 4, k * 4] : f32
            %57 = loop.broadcast %56 : vector<4xf32>
            %58 = math.fma %57, %40, %34 : vector<4xf32>
            %59 = math.fma %57, %42, %35 : vector<4xf32>
            %60 = loop.load %0[m0 * 108 + m1 * 6 + 5, k * 4] : f32
            %61 = loop.broadcast %60 : vector<4xf32>
            %62 = math.fma %61, %40, %36 : vector<4xf32>
            %63 = math.fma %61, %42, %37 : vector<4xf32>
            %64 = loop.load %0[m0 * 108 + m1 * 6, k * 4 + 1] : f32
            %65 = loop.broadcast %64 : vector<4xf32>
            %66 = loop.load %3[k * 4 + 1, lane] : vector<4xf32>
            %67 = math.fma %65, %66, %41 : vector<4xf32>
            %68 = loop.load %3[k * 4 + 1, lane + 4] : vector<4xf32>
            %69 = math.fma %65, %68, %43 : vector<4xf32>
            %70 = loop.load %0[m0 * 108 + m1 * 6 + 1, k * 4 + 1] : f32
            %71 = loop.broadcast %70 : vector<4xf32>
            %72 = math.fma %71, %66, %46 : vector<4xf32>
            %73 = math.fma %71, %68, %47 : vector<4xf32>
            %74 = loop.load %0[m0 * 108 + m1 * 6 + 2, k * 4 + 1] : f32
            %75 = loop.broadcast %74 : vector<4xf32>
            %76 = math.fma %75, %66, %50 : vector<4xf32>
            %77 = math.fma %75, %68, %51 : vector<4xf32>
            %78 = loop.load %0[m0 * 108 + m1 * 6 + 3, k * 4 + 1] : f32
            %79 = loop.broadcast %78 : vector<4xf32>
            %80 = math.fma %79, %66, %54 : vector<4xf32>
            %81 = math.fma %79, %68, %55 : vector<4xf32>
            %82 = loop.load %0[m0 * 108 + m1 * 6 + 4, k * 4 + 1] : f32
            %83 = loop.broadcast %82 : vector<4xf32>
            %84 = math.fma %83, %66, %58 : vector<4xf32>
            %85 = math.fma %83, %68, %59 : vector<4xf32>
            %86 = loop.load %0[m0 * 108 + m1 * 6 + 5, k * 4 + 1] : f32
            %87 = loop.broadcast %86 : vector<4xf32>
            %88 = math.fma %87, %66, %62 : vector<4xf32>
            %89 = math.fma %87, %68, %63 : vector<4xf32>
            %90 = loop.load %0[m0 * 108 + m1 * 6, k * 4 + 2] : f32
            %91 = loop.broadcast %90 : vector<4xf32>
            %92 = loop.load %3[k * 4 + 2, lane] : vector<4xf32>
            %93 = math.fma %91, %92, %67 : vector<4xf32>
            %94 = loop.load %3[k * 4 + 2, lane + 4] : vector<4xf32>
            %95 = math.fma %91, %94, %69 : vector<4xf32>
            %96 = loop.load %0[m0 * 108 + m1 * 6 + 1, k * 4 + 2] : f32
            %97 = loop.broadcast %96 : vector<4xf32>
            %98 = math.fma %97, %92, %72 : vector<4xf32>
            %99 = math.fma %97, %94, %73 : vector<4xf32>
            %100 = loop.load %0[m0 * 108 + m1 * 6 + 2, k * 4 + 2] : f32
            %101 = loop.broadcast %100 : vector<4xf32>
            %102 = math.fma %101, %92, %76 : vector<4xf32>
            %103 = math.fma %101, %94, %77 : vector<4xf32>
            %104 = loop.load %0[m0 * 108 + m1 * 6 + 3, k * 4 + 2] : f32
            %105 = loop.broadcast %104 : vector<4xf32>
            %106 = math.fma %105, %92, %80 : vector<4xf32>
            %107 = math.fma %105, %94, %81 : vector<4xf32>
            %108 = loop.load %0[m0 * 108 + m1 * 6 + 4, k * 4 + 2] : f32
            %109 = loop.broadcast %108 : vector<4xf32>
            %110 = math.fma %109, %92, %84 : vector<4xf32>
            %111 = math.fma %109, %94, %85 : vector<4xf32>
            %112 = loop.load %0[m0 * 108 + m1 * 6 + 5, k * 4 + 2] : f32
            %113 = loop.broadcast %112 : vector<4xf32>
            %114 = math.fma %113, %92, %88 : vector<4xf32>
            %115 = math.fma %113, %94, %89 : vector<4xf32>
            %116 = loop.load %0[m0 * 108 + m1 * 6, k * 4 + 3] : f32
            %117 = loop.broadcast %116 : vector<4xf32>
            %118 = loop.load %3[k * 4 + 3, lane] : vector<4xf32>
            %119 = math.fma %117, %118, %93 : vector<4xf32>
            %120 = loop.load %3[k * 4 + 3, lane + 4] : vector<4xf32>
            %121 = math.fma %117, %120, %95 : vector<4xf32>
            %122 = loop.load %0[m0 * 108 + m1 * 6 + 1, k * 4 + 3] : f32
            %123 = loop.broadcast %122 : vector<4xf32>
            %124 = math.fma %123, %118, %98 : vector<4xf32>
            %125 = math.fma %123, %120, %99 : vector<4xf32>
            %126 = loop.load %0[m0 * 108 + m1 * 6 + 2, k * 4 + 3] : f32
            %127 = loop.broadcast %126 : vector<4xf32>
            %128 = math.fma %127, %118, %102 : vector<4xf32>
            %129 = math.fma %127, %120, %103 : vector<4xf32>
            %130 = loop.load %0[m0 * 108 + m1 * 6 + 3, k * 4 + 3] : f32
            %131 = loop.broadcast %130 : vector<4xf32>
            %132 = math.fma %131, %118, %106 : vector<4xf32>
            %133 = math.fma %131, %120, %107 : vector<4xf32>
            %134 = loop.load %0[m0 * 108 + m1 * 6 + 4, k * 4 + 3] : f32
            %135 = loop.broadcast %134 : vector<4xf32>
            %136 = math.fma %135, %118, %110 : vector<4xf32>
            %137 = math.fma %135, %120, %111 : vector<4xf32>
            %138 = loop.load %0[m0 * 108 + m1 * 6 + 5, k * 4 + 3] : f32
            %139 = loop.broadcast %138 : vector<4xf32>
            %140 = math.fma %139, %118, %114 : vector<4xf32>
            %141 = math.fma %139, %120, %115 : vector<4xf32>
            loop.yield %119, %121, %124, %125, %128, %129, %132, %133, %136, %137, %140, %141
          }
          loop.store %14, %2[m0 * 108 + m1 * 6, n0 * 8 + lane]
          loop.store %15, %2[m0 * 108 + m1 * 6, n0 * 8 + lane + 4]
          loop.store %16, %2[m0 * 108 + m1 * 6 + 1, n0 * 8 + lane]
          loop.store %17, %2[m0 * 108 + m1 * 6 + 1, n0 * 8 + lane + 4]
          loop.store %18, %2[m0 * 108 + m1 * 6 + 2, n0 * 8 + lane]
          loop.store %19, %2[m0 * 108 + m1 * 6 + 2, n0 * 8 + lane + 4]
          loop.store %20, %2[m0 * 108 + m1 * 6 + 3, n0 * 8 + lane]
          loop.store %21, %2[m0 * 108 + m1 * 6 + 3, n0 * 8 + lane + 4]
          loop.store %22, %2[m0 * 108 + m1 * 6 + 4, n0 * 8 + lane]
          loop.store %23, %2[m0 * 108 + m1 * 6 + 4, n0 * 8 + lane + 4]
          loop.store %24, %2[m0 * 108 + m1 * 6 + 5, n0 * 8 + lane]
          loop.store %25, %2[m0 * 108 + m1 * 6 + 5, n0 * 8 + lane + 4]
        } else {
          loop.if 1 <= min(min(?n - m0 * 108, 108) - m1 * 6, 6) {
            %142 = arith.constant 0.000000e+00 : f32
            %143 = loop.broadcast %142 : vector<4xf32>
            loop.prefetch %2 position m0 * 1728 + m1 * 96 + n0 * 8
            loop.prefetch %2 position m0 * 1728 + m1 * 96 + min(min(min(?n - m0 * 108, 108) - m1 * 6, 6) - 1, 1) * 16 + n0 * 8
            loop.prefetch %2 position m0 * 1728 + m1 * 96 + min(min(min(?n - m0 * 108, 108) - m1 * 6, 6) - 1, 2) * 16 + n0 * 8
            loop.prefetch %2 position m0 * 1728 + m1 * 96 + min(min(min(?n - m0 * 108, 108) - m1 * 6, 6) - 1, 3) * 16 + n0 * 8
            loop.prefetch %2 position m0 * 1728 + m1 * 96 + min(min(min(?n - m0 * 108, 108) - m1 * 6, 6) - 1, 4) * 16 + n0 * 8
            loop.prefetch %2 position m0 * 1728 + m1 * 96 + min(min(?n - m0 * 108, 108) - m1 * 6, 6) * 16 + n0 * 8 - 16
            %144, %145, %146, %147, %148, %149, %150, %151, %152, %153, %154, %155 = loop.for reduction [k: 288] carry (%156 = %143, %157 = %143, %158 = %143, %159 = %143, %160 = %143, %161 = %143, %162 = %143, %163 = %143, %164 = %143, %165 = %143, %166 = %143, %167 = %143) {
              %168 = loop.load %0[m0 * 108 + m1 * 6, k] : f32
              %169 = loop.broadcast %168 : vector<4xf32>
              %170 = loop.load %3[k, lane] : vector<4xf32>
              %171 = math.fma %169, %170, %156 : vector<4xf32>
              %172 = loop.load %3[k, lane + 4] : vector<4xf32>
              %173 = math.fma %169, %172, %157 : vector<4xf32>
              %174 = loop.load %0[m0 * 108 + m1 * 6 + min(min(min(?n - m0 * 108, 108) - m1 * 6, 6) - 1, 1), k] : f32
              %175 = loop.broadcast %174 : vector<4xf32>
              %176 = math.fma %175, %170, %158 : vector<4xf32>
              %177 = math.fma %175, %172, %159 : vector<4xf32>
              %178 = loop.load %0[m0 * 108 + m1 * 6 + min(min(min(?n - m0 * 108, 108) - m1 * 6, 6) - 1, 2), k] : f32
              %179 = loop.broadcast %178 : vector<4xf32>
              %180 = math.fma %179, %170, %160 : vector<4xf32>
              %181 = math.fma %179, %172, %161 : vector<4xf32>
              %182 = loop.load %0[m0 * 108 + m1 * 6 + min(min(min(?n - m0 * 108, 108) - m1 * 6, 6) - 1, 3), k] : f32
              %183 = loop.broadcast %182 : vector<4xf32>
              %184 = math.fma %183, %170, %162 : vector<4xf32>
              %185 = math.fma %183, %172, %163 : vector<4xf32>
              %186 = loop.load %0[m0 * 108 + m1 * 6 + min(min(min(?n - m0 * 108, 108) - m1 * 6, 6) - 1, 4), k] : f32
              %187 = loop.broadcast %186 : vector<4xf32>
              %188 = math.fma %187, %170, %164 : vector<4xf32>
              %189 = math.fma %187, %172, %165 : vector<4xf32>
              %190 = loop.load %0[m0 * 108 + m1 * 6 + min(min(?n - m0 * 108, 108) - m1 * 6, 6) - 1, k] : f32
              %191 = loop.broadcast %190 : vector<4xf32>
              %192 = math.fma %191, %170, %166 : vector<4xf32>
              %193 = math.fma %191, %172, %167 : vector<4xf32>
              loop.yield %171, %173, %176, %177, %180, %181, %184, %185, %188, %189, %192, %193
            }
            loop.store %144, %2[m0 * 108 + m1 * 6, n0 * 8 + lane]
            loop.store %145, %2[m0 * 108 + m1 * 6, n0 * 8 + lane + 4]
            loop.store %146, %2[m0 * 108 + m1 * 6 + min(min(min(?n - m0 * 108, 108) - m1 * 6, 6) - 1, 1), n0 * 8 + lane] if 2 <= min(min(?n - m0 * 108, 108) - m1 * 6, 6)
            loop.store %147, %2[m0 * 108 + m1 * 6 + min(min(min(?n - m0 * 108, 108) - m1 * 6, 6) - 1, 1), n0 * 8 + lane + 4] if 2 <= min(min(?n - m0 * 108, 108) - m1 * 6, 6)
            loop.store %148, %2[m0 * 108 + m1 * 6 + min(min(min(?n - m0 * 108, 108) - m1 * 6, 6) - 1, 2), n0 * 8 + lane] if 3 <= min(min(?n - m0 * 108, 108) - m1 * 6, 6)
            loop.store %149, %2[m0 * 108 + m1 * 6 + min(min(min(?n - m0 * 108, 108) - m1 * 6, 6) - 1, 2), n0 * 8 + lane + 4] if 3 <= min(min(?n - m0 * 108, 108) - m1 * 6, 6)
            loop.store %150, %2[m0 * 108 + m1 * 6 + min(min(min(?n - m0 * 108, 108) - m1 * 6, 6) - 1, 3), n0 * 8 + lane] if 4 <= min(min(?n - m0 * 108, 108) - m1 * 6, 6)
            loop.store %151, %2[m0 * 108 + m1 * 6 + min(min(min(?n - m0 * 108, 108) - m1 * 6, 6) - 1, 3), n0 * 8 + lane + 4] if 4 <= min(min(?n - m0 * 108, 108) - m1 * 6, 6)
            loop.store %152, %2[m0 * 108 + m1 * 6 + min(min(min(?n - m0 * 108, 108) - m1 * 6, 6) - 1, 4), n0 * 8 + lane] if 5 <= min(min(?n - m0 * 108, 108) - m1 * 6, 6)
            loop.store %153, %2[m0 * 108 + m1 * 6 + min(min(min(?n - m0 * 108, 108) - m1 * 6, 6) - 1, 4), n0 * 8 + lane + 4] if 5 <= min(min(?n - m0 * 108, 108) - m1 * 6, 6)
            loop.store %154, %2[m0 * 108 + m1 * 6 + min(min(?n - m0 * 108, 108) - m1 * 6, 6) - 1, n0 * 8 + lane] if 6 <= min(min(?n - m0 * 108, 108) - m1 * 6, 6)
            loop.store %155, %2[m0 * 108 + m1 * 6 + min(min(?n - m0 * 108, 108) - m1 * 6, 6) - 1, n0 * 8 + lane + 4] if 6 <= min(min(?n - m0 * 108, 108) - m1 * 6, 6)
          }
        }
      }
    }
    stair.return
  }
  stair.kernel @rows0(%0: buffer f32[?n, 16], %1: buffer f32[?n, 16]) schedule [] {
    loop.parallel over [i0: ?n] {
      %2 = loop.alloc scratch 0 : buffer f32[1, 1]
      %3 = loop.alloc scratch 64 : buffer f32[1, 16]
      %4 = loop.alloc scratch 128 : buffer f32[1, 1]
      %5 = arith.constant -2147483648 : i32
      %6 = loop.broadcast %5 : vector<4xi32>
      %7 = loop.load %0[i0, lane] : vector<4xf32>
      %8 = loop.cast bits %7 : vector<4xi32>
      %9 = arith.constant 31 : i32
      %10 = loop.broadcast %9 : vector<4xi32>
      %11 = arith.shrsi %8, %10 : vector<4xi32>
      %12 = arith.constant 1 : i32
      %13 = loop.broadcast %12 : vector<4xi32>
      %14 = arith.shrui %11, %13 : vector<4xi32>
      %15 = arith.xori %8, %14 : vector<4xi32>
      %16 = arith.maxsi %6, %15 : vector<4xi32>
      %17 = loop.load %0[i0, lane + 4] : vector<4xf32>
      %18 = loop.cast bits %17 : vector<4xi32>
      %19 = arith.shrsi %18, %10 : vector<4xi32>
      %20 = arith.shrui %19, %13 : vector<4xi32>
      %21 = arith.xori %18, %20 : vector<4xi32>
      %22 = arith.maxsi %6, %21 : vector<4xi32>
      %23 = loop.load %0[i0, lane + 8] : vector<4xf32>
      %24 = loop.cast bits %23 : vector<4xi32>
      %25 = arith.shrsi %24, %10 : vector<4xi32>
      %26 = arith.shrui %25, %13 : vector<4xi32>
      %27 = arith.xori %24, %26 : vector<4xi32>
      %28 = arith.maxsi %6, %27 : vector<4xi32>
      %29 = loop.load %0[i0, lane + 12] : vector<4xf32>
      %30 = loop.cast bits %29 : vector<4xi32>
      %31 = arith.shrsi %30, %10 : vector<4xi32>
      %32 = arith.shrui %31, %13 : vector<4xi32>
      %33 = arith.xori %30, %32 : vector<4xi32>
      %34 = arith.maxsi %6, %33 : vector<4xi32>
      %35 = arith.maxsi %16, %22 : vector<4xi32>
      %36 = arith.maxsi %35, %28 : vector<4xi32>
      %37 = arith.maxsi %36, %34 : vector<4xi32>
      %38 = loop.reduce_lanes max %37 : i32
      %39 = arith.constant 31 : i32
      %40 = arith.shrsi %38, %39 : i32
      %41 = arith.constant 1 : i32
      %42 = arith.shrui %40, %41 : i32
      %43 = arith.xori %38, %42 : i32
      %44 = loop.cast bits %43 : f32
      loop.store %44, %4[0, 0]
      loop.for [j_2_step: 2] {
        %45 = loop.load %0[i0, j_2_step * 8 + lane] : vector<4xf32>
        %46 = loop.load %4[0, 0] : f32
        %47 = loop.broadcast %46 : vector<4xf32>
        %48 = arith.subf %45, %47 : vector<4xf32>
        %49 = arith.constant -1.040000e+02 : f32
        %50 = loop.broadcast %49 : vector<4xf32>
        %51 = loop.compare olt %48, %50 : vector<4xi1>
        %52 = arith.constant 8.900000e+01 : f32
        %53 = loop.broadcast %52 : vector<4xf32>
        %54 = loop.compare olt %53, %48 : vector<4xi1>
        %55 = loop.select %54, %53, %48 : vector<4xf32>
        %56 = arith.constant 0.000000e+00 : f32
        %57 = loop.broadcast %56 : vector<4xf32>
        %58 = loop.select %51, %57, %55 : vector<4xf32>
        %59 = arith.constant 1.44269502 : f32
        %60 = loop.broadcast %59 : vector<4xf32>
        %61 = arith.constant 0x4B400000 : f32
        %62 = loop.broadcast %61 : vector<4xf32>
        %63 = math.fma %58, %60, %62 : vector<4xf32>
        %64 = loop.cast bits %63 : vector<4xi32>
        %65 = loop.cast bits %62 : vector<4xi32>
        %66 = arith.subi %64, %65 : vector<4xi32>
        %67 = loop.cast signed %66 : vector<4xf32>
        %68 = arith.constant -0.693359375 : f32
        %69 = loop.broadcast %68 : vector<4xf32>
        %70 = math.fma %67, %69, %58 : vector<4xf32>
        %71 = arith.constant 0.000212194442 : f32
        %72 = loop.broadcast %71 : vector<4xf32>
        %73 = math.fma %67, %72, %70 : vector<4xf32>
        %74 = arith.constant 1 : i32
        %75 = loop.broadcast %74 : vector<4xi32>
        %76 = arith.shrsi %66, %75 : vector<4xi32>
        %77 = arith.constant 0.00138145592 : f32
        %78 = loop.broadcast %77 : vector<4xf32>
        %79 = arith.constant 0.0083687352 : f32
        %80 = loop.broadcast %79 : vector<4xf32>
        %81 = math.fma %78, %73, %80 : vector<4xf32>
        %82 = arith.constant 0.041668389 : f32
        %83 = loop.broadcast %82 : vector<4xf32>
        %84 = math.fma %81, %73, %83 : vector<4xf32>
        %85 = arith.constant 0.166665211 : f32
        %86 = loop.broadcast %85 : vector<4xf32>
        %87 = math.fma %84, %73, %86 : vector<4xf32>
        %88 = arith.constant 0.49999994 : f32
        %89 = loop.broadcast %88 : vector<4xf32>
        %90 = math.fma %87, %73, %89 : vector<4xf32>
        %91 = arith.constant 1.000000e+00 : f32
        %92 = loop.broadcast %91 : vector<4xf32>
        %93 = math.fma %90, %73, %92 : vector<4xf32>
        %94 = math.fma %93, %73, %92 : vector<4xf32>
        %95 = arith.constant 127 : i32
        %96 = loop.broadcast %95 : vector<4xi32>
        %97 = arith.addi %76, %96 : vector<4xi32>
        %98 = arith.constant 23 : i32
        %99 = loop.broadcast %98 : vector<4xi32>
        %100 = arith.shli %97, %99 : vector<4xi32>
        %101 = loop.cast bits %100 : vector<4xf32>
        %102 = arith.mulf %94, %101 : vector<4xf32>
        %103 = arith.subi %66, %76 : vector<4xi32>
        %104 = arith.addi %103, %96 : vector<4xi32>
        %105 = arith.shli %104, %99 : vector<4xi32>
        %106 = loop.cast bits %105 : vector<4xf32>
        %107 = arith.mulf %102, %106 : vector<4xf32>
        %108 = loop.select %51, %57, %107 : vector<4xf32>
        loop.store %108, %3[0, j_2_step * 8 + lane]
        %109 = loop.load %0[i0, j_2_step * 8 + lane + 4] : vector<4xf32>
        %110 = arith.subf %109, %47 : vector<4xf32>
        %111 = loop.compare olt %110, %50 : vector<4xi1>
        %112 = loop.compare olt %53, %110 : vector<4xi1>
        %113 = loop.select %112, %53, %110 : vector<4xf32>
        %114 = loop.select %111, %57, %113 : vector<4xf32>
        %115 = math.fma %114, %60, %62 : vector<4xf32>
        %116 = loop.cast bits %115 : vector<4xi32>
        %117 = arith.subi %116, %65 : vector<4xi32>
        %118 = loop.cast signed %117 : vector<4xf32>
        %119 = math.fma %118, %69, %114 : vector<4xf32>
        %120 = math.fma %118, %72, %119 : vector<4xf32>
        %121 = arith.shrsi %117, %75 : vector<4xi32>
        %122 = math.fma %78, %120, %80 : vector<4xf32>
        %123 = math.fma %122, %120, %83 : vector<4xf32>
        %124 = math.fma %123, %120, %86 : vector<4xf32>
        %125 = math.fma %124, %120, %89 : vector<4xf32>
        %126 = math.fma %125, %120, %92 : vector<4xf32>
        %127 = math.fma %126, %120, %92 : vector<4xf32>
        %128 = arith.addi %121, %96 : vector<4xi32>
        %129 = arith.shli %128, %99 : vector<4xi32>
        %130 = loop.cast bits %129 : vector<4xf32>
        %131 = arith.mulf %127, %130 : vector<4xf32>
        %132 = arith.subi %117, %121 : vector<4xi32>
        %133 = arith.addi %132, %96 : vector<4xi32>
        %134 = arith.shli %133, %99 : vector<4xi32>
        %135 = loop.cast bits %134 : vector<4xf32>
        %136 = arith.mulf %131, %135 : vector<4xf32>
        %137 = loop.select %111, %57, %136 : vector<4xf32>
        loop.store %137, %3[0, j_2_step * 8 + lane + 4]
      }
      %138 = arith.constant 1.000000e+00 : f32
      %139 = arith.constant 0.000000e+00 : f32
      %140 = loop.broadcast %139 : vector<4xf32>
      %141 = loop.load %3[0, lane] : vector<4xf32>
      %142 = arith.addf %140, %141 : vector<4xf32>
      %143 = loop.load %3[0, lane + 4] : vector<4xf32>
      %144 = arith.addf %140, %143 : vector<4xf32>
      %145 = loop.load %3[0, lane + 8] : vector<4xf32>
      %146 = arith.addf %140, %145 : vector<4xf32>
      %147 = loop.load %3[0, lane + 12] : vector<4xf32>
      %148 = arith.addf %140, %147 : vector<4xf32>
      %149 = arith.addf %142, %144 : vector<4xf32>
      %150 = arith.addf %149, %146 : vector<4xf32>
      %151 = arith.addf %150, %148 : vector<4xf32>
      %152 = loop.reduce_lanes add %151 : f32
      %153 = arith.divf %138, %152 : f32
      loop.store %153, %2[0, 0]
      loop.for [j_step: 4] {
        %154 = loop.load %3[0, j_step * 4 + lane] : vector<4xf32>
        %155 = loop.load %2[0, 0] : f32
        %156 = loop.broadcast %155 : vector<4xf32>
        %157 = arith.mulf %154, %156 : vector<4xf32>
        loop.store %157, %1[i0, j_step * 4 + lane]
      }
    }
    stair.return
  }
  stair.kernel @map1(%0: buffer f32[16], %1: buffer f32[?n, 16], %2: buffer f32[16]) schedule [] {
    loop.for [i_step: 4] {
      %3 = loop.load %0[i_step * 4 + lane] : vector<4xf32>
      %4 = loop.load %1[?turn1, i_step * 4 + lane] : vector<4xf32>
      %5 = arith.addf %3, %4 : vector<4xf32>
      loop.store %5, %2[i_step * 4 + lane]
    }
    stair.return
  }
  stair.kernel @copy0(%0: buffer f32[?turn1, 16], %1: buffer f32[?n, 16]) schedule [] {
    loop.parallel over [i_j0: (?n + 127) floordiv 128] {
      loop.for [i_j_step: (min(?n * 16 - i_j0 * 2048, 2048)) floordiv 4] {
        %2 = loop.load %0[i_j0 * 128 + (i_j_step floordiv 4), (i_j_step mod 4) * 4 + lane] : vector<4xf32>
        loop.store %2, %1[i_j0 * 128 + (i_j_step floordiv 4), (i_j_step mod 4) * 4 + lane]
      }
      loop.if 1 <= (min(?n * 16 - i_j0 * 2048, 2048)) mod 4 {
        %3 = loop.load %0[i_j0 * 128 + ((min(?n * 16 - i_j0 * 2048, 2048)) floordiv 16), (((min(?n * 16 - i_j0 * 2048, 2048)) floordiv 4) mod 4) * 4 + lane] if lane + 1 <= (min(?n * 16 - i_j0 * 2048, 2048)) mod 4 : vector<4xf32>
        loop.store %3, %1[i_j0 * 128 + ((min(?n * 16 - i_j0 * 2048, 2048)) floordiv 16), (((min(?n * 16 - i_j0 * 2048, 2048)) floordiv 4) mod 4) * 4 + lane] if lane + 1 <= (min(?n * 16 - i_j0 * 2048, 2048)) mod 4
      }
    }
    stair.return
  }
  stair.kernel @map2(%0: buffer bool[?n], %1: buffer i64[?n]) schedule [] {
    loop.parallel over [i0: (?n + 2047) floordiv 2048] {
      loop.for [i_step: (min(?n - i0 * 2048, 2048)) floordiv 2] {
        %2 = loop.load %0[i0 * 2048 + i_step * 2 + lane] : vector<2xi1>
        %3 = loop.cast unsigned %2 : vector<2xi64>
        loop.store %3, %1[i0 * 2048 + i_step * 2 + lane]
      }
      loop.if 1 <= (min(?n - i0 * 2048, 2048)) mod 2 {
        %4 = loop.load %0[i0 * 2048 + ((min(?n - i0 * 2048, 2048)) floordiv 2) * 2 + lane] if lane <= 0 : vector<2xi1>
        %5 = loop.cast unsigned %4 : vector<2xi64>
        loop.store %5, %1[i0 * 2048 + ((min(?n - i0 * 2048, 2048)) floordiv 2) * 2 + lane] if lane <= 0
      }
    }
    stair.return
  }
  stair.kernel @reduce0(%0: buffer i64[?n], %1: buffer i64[1]) schedule [] {
    %2 = arith.constant 0 : i64
    %3 = loop.broadcast %2 : vector<2xi64>
    %4, %5, %6, %7 = loop.for reduction [r_step: ?n floordiv 8] carry (%8 = %3, %9 = %3, %10 = %3, %11 = %3) {
      %12 = loop.load %0[r_step * 8 + lane] : vector<2xi64>
      %13 = arith.addi %8, %12 : vector<2xi64>
      %14 = loop.load %0[r_step * 8 + lane + 2] : vector<2xi64>
      %15 = arith.addi %9, %14 : vector<2xi64>
      %16 = loop.load %0[r_step * 8 + lane + 4] : vector<2xi64>
      %17 = arith.addi %10, %16 : vector<2xi64>
      %18 = loop.load %0[r_step * 8 + lane + 6] : vector<2xi64>
      %19 = arith.addi %11, %18 : vector<2xi64>
      loop.yield %13, %15, %17, %19
    }
    %20 = loop.for reduction [r_step_2: (?n floordiv 2) - (?n floordiv 8) * 4] carry (%21 = %4) {
      %22 = loop.load %0[(?n floordiv 8) * 8 + r_step_2 * 2 + lane] : vector<2xi64>
      %23 = arith.addi %21, %22 : vector<2xi64>
      loop.yield %23
    }
    %24 = loop.for reduction [r_step_3: ((?n mod 2) + 1) floordiv 2] carry (%25 = %20) {
      %26 = loop.load %0[r_step_3 * 2 + ?n + lane - (?n mod 2)] if r_step_3 * 2 + lane + 1 <= ?n mod 2 : vector<2xi64>
      %27 = arith.addi %25, %26 : vector<2xi64>
      %28 = loop.holds r_step_3 * 2 + lane + 1 <= ?n mod 2 : vector<2xi1>
      %29 = loop.select %28, %27, %25 : vector<2xi64>
      loop.yield %29
    }
    %30 = arith.addi %24, %5 : vector<2xi64>
    %31 = arith.addi %30, %6 : vector<2xi64>
    %32 = arith.addi %31, %7 : vector<2xi64>
    %33 = loop.reduce_lanes add %32 : i64
    loop.store %33, %1[0]
    stair.return
  }
  stair.kernel @map3(%0: buffer i64[1, ?size2, 1]) schedule [] {
    loop.parallel over [j0: (?size2 + 2047) floordiv 2048] {
      loop.for [j_step: (min(?size2 - j0 * 2048, 2048)) floordiv 2] {
        %1 = arith.constant 0 : i64
        %2 = loop.broadcast %1 : vector<2xi64>
        loop.store %2, %0[0, j0 * 2048 + j_step * 2 + lane, 0]
      }
      loop.if 1 <= (min(?size2 - j0 * 2048, 2048)) mod 2 {
        %3 = arith.constant 0 : i64
        %4 = loop.broadcast %3 : vector<2xi64>
        loop.store %4, %0[0, j0 * 2048 + ((min(?size2 - j0 * 2048, 2048)) floordiv 2) * 2 + lane, 0] if lane <= 0
      }
    }
    stair.return
  }
  stair.kernel @map4(%0: buffer bool[?n], %1: buffer i64[1, ?n, 1], %2: buffer i64[1, ?n]) schedule [] {
    loop.parallel over [j0: (?n + 2047) floordiv 2048] {
      loop.for [j_step: (min(?n - j0 * 2048, 2048)) floordiv 2] {
        %3 = loop.load %0[j0 * 2048 + j_step * 2 + lane] : vector<2xi1>
        %4 = loop.load %1[0, j0 * 2048 + j_step * 2 + lane, 0] : vector<2xi64>
        %5 = arith.constant 1 : i64
        %6 = loop.broadcast %5 : vector<2xi64>
        %7 = arith.subi %4, %6 : vector<2xi64>
        %8 = arith.constant -1 : i64
        %9 = loop.broadcast %8 : vector<2xi64>
        %10 = loop.select %3, %7, %9 : vector<2xi64>
        loop.store %10, %2[0, j0 * 2048 + j_step * 2 + lane]
      }
      loop.if 1 <= (min(?n - j0 * 2048, 2048)) mod 2 {
        %11 = loop.load %0[j0 * 2048 + ((min(?n - j0 * 2048, 2048)) floordiv 2) * 2 + lane] if lane <= 0 : vector<2xi1>
        %12 = loop.load %1[0, j0 * 2048 + ((min(?n - j0 * 2048, 2048)) floordiv 2) * 2 + lane, 0] if lane <= 0 : vector<2xi64>
        %13 = arith.constant 1 : i64
        %14 = loop.broadcast %13 : vector<2xi64>
        %15 = arith.subi %12, %14 : vector<2xi64>
        %16 = arith.constant -1 : i64
        %17 = loop.broadcast %16 : vector<2xi64>
        %18 = loop.select %11, %15, %17 : vector<2xi64>
        loop.store %18, %2[0, j0 * 2048 + ((min(?n - j0 * 2048, 2048)) floordiv 2) * 2 + lane] if lane <= 0
      }
    }
    stair.return
  }
  stair.kernel @map5(%0: buffer i64[1, ?n, 1]) schedule [] {
    loop.parallel over [j0: (?n + 2047) floordiv 2048] {
      loop.for [j_step: (min(?n - j0 * 2048, 2048)) floordiv 2] {
        %1 = loop.index j0 * 2048 + j_step * 2 + lane : vector<2xi64>
        loop.store %1, %0[0, j0 * 2048 + j_step * 2 + lane, 0]
      }
      loop.if 1 <= (min(?n - j0 * 2048, 2048)) mod 2 {
        %2 = loop.index j0 * 2048 + ((min(?n - j0 * 2048, 2048)) floordiv 2) * 2 + lane : vector<2xi64>
        loop.store %2, %0[0, j0 * 2048 + ((min(?n - j0 * 2048, 2048)) floordiv 2) * 2 + lane, 0] if lane <= 0
      }
    }
    stair.return
  }
  stair.kernel @reduce1(%0: buffer i64[1, ?size2, 1], %1: buffer i32[]) schedule [] {
    %2 = arith.constant 0 : i32
    %3 = loop.broadcast %2 : vector<4xi32>
    %4, %5, %6, %7 = loop.for reduction [i_step: ?size2 floordiv 16] carry (%8 = %3, %9 = %3, %10 = %3, %11 = %3) {
      %12 = loop.index ?n : i64
      %13 = loop.broadcast %12 : vector<4xi64>
      %14 = loop.load %0[0, i_step * 16 + lane, 0] : vector<4xi64>
      %15 = arith.constant 0 : i64
      %16 = loop.broadcast %15 : vector<4xi64>
      %17 = loop.compare slt %14, %16 : vector<4xi1>
      %18 = arith.addi %14, %13 : vector<4xi64>
      %19 = loop.select %17, %18, %14 : vector<4xi64>
      %20 = loop.compare ule %13, %19 : vector<4xi1>
      %21 = loop.cast unsigned %20 : vector<4xi32>
      %22 = arith.maxui %8, %21 : vector<4xi32>
      %23 = loop.load %0[0, i_step * 16 + lane + 4, 0] : vector<4xi64>
      %24 = loop.compare slt %23, %16 : vector<4xi1>
      %25 = arith.addi %23, %13 : vector<4xi64>
      %26 = loop.select %24, %25, %23 : vector<4xi64>
      %27 = loop.compare ule %13, %26 : vector<4xi1>
      %28 = loop.cast unsigned %27 : vector<4xi32>
      %29 = arith.maxui %9, %28 : vector<4xi32>
      %30 = loop.load %0[0, i_step * 16 + lane + 8, 0] : vector<4xi64>
      %31 = loop.compare slt %30, %16 : vector<4xi1>
      %32 = arith.addi %30, %13 : vector<4xi64>
      %33 = loop.select %31, %32, %30 : vector<4xi64>
      %34 = loop.compare ule %13, %33 : vector<4xi1>
      %35 = loop.cast unsigned %34 : vector<4xi32>
      %36 = arith.maxui %10, %35 : vector<4xi32>
      %37 = loop.load %0[0, i_step * 16 + lane + 12, 0] : vector<4xi64>
      %38 = loop.compare slt %37, %16 : vector<4xi1>
      %39 = arith.addi %37, %13 : vector<4xi64>
      %40 = loop.select %38, %39, %37 : vector<4xi64>
      %41 = loop.compare ule %13, %40 : vector<4xi1>
      %42 = loop.cast unsigned %41 : vector<4xi32>
      %43 = arith.maxui %11, %42 : vector<4xi32>
      loop.yield %22, %29, %36, %43
    }
    %44 = loop.for reduction [i_step_2: (?size2 floordiv 4) - (?size2 floordiv 16) * 4] carry (%45 = %4) {
      %46 = loop.index ?n : i64
      %47 = loop.broadcast %46 : vector<4xi64>
      %48 = loop.load %0[0, (?size2 floordiv 16) * 16 + i_step_2 * 4 + lane, 0] : vector<4xi64>
      %49 = arith.constant 0 : i64
      %50 = loop.broadcast %49 : vector<4xi64>
      %51 = loop.compare slt %48, %50 : vector<4xi1>
      %52 = arith.addi %48, %47 : vector<4xi64>
      %53 = loop.select %51, %52, %48 : vector<4xi64>
      %54 = loop.compare ule %47, %53 : vector<4xi1>
      %55 = loop.cast unsigned %54 : vector<4xi32>
      %56 = arith.maxui %45, %55 : vector<4xi32>
      loop.yield %56
    }
    %57 = loop.for reduction [i_step_3: ((?size2 mod 4) + 3) floordiv 4] carry (%58 = %44) {
      %59 = loop.index ?n : i64
      %60 = loop.broadcast %59 : vector<4xi64>
      %61 = loop.load %0[0, i_step_3 * 4 + ?size2 + lane - (?size2 mod 4), 0] if i_step_3 * 4 + lane + 1 <= ?size2 mod 4 : vector<4xi64>
      %62 = arith.constant 0 : i64
      %63 = loop.broadcast %62 : vector<4xi64>
      %64 = loop.compare slt %61, %63 : vector<4xi1>
      %65 = arith.addi %61, %60 : vector<4xi64>
      %66 = loop.select %64, %65, %61 : vector<4xi64>
      %67 = loop.compare ule %60, %66 : vector<4xi1>
      %68 = loop.cast unsigned %67 : vector<4xi32>
      %69 = arith.maxui %58, %68 : vector<4xi32>
      %70 = loop.holds i_step_3 * 4 + lane + 1 <= ?size2 mod 4 : vector<4xi1>
      %71 = loop.select %70, %69, %58 : vector<4xi32>
      loop.yield %71
    }
    %72 = arith.maxui %57, %5 : vector<4xi32>
    %73 = arith.maxui %72, %6 : vector<4xi32>
    %74 = arith.maxui %73, %7 : vector<4xi32>
    %75 = loop.reduce_lanes umax %74 : i32
    loop.store %75, %1[]
    stair.return
  }
  stair.kernel @map6(%0: buffer i64[1, ?size2, 1], %1: buffer f32[?n, 16], %2: buffer f32[?size2, 16]) schedule [] {
    loop.parallel over [i0: ?size2] {
      loop.for [j_step: 4] {
        %3 = loop.load %0[0, i0, 0] : i64
        %4 = arith.constant 0 : i64
        %5 = loop.compare slt %3, %4 : i1
        %6 = loop.index ?n : i64
        %7 = arith.addi %3, %6 : i64
        %8 = loop.select %5, %7, %3 : i64
        %9 = loop.load %1[%8, j_step * 4 + lane] if 0 <= %8 and %8 + 1 <= ?n : vector<4xf32>
        loop.store %9, %2[i0, j_step * 4 + lane]
      }
    }
    stair.return
  }
  stair.main(%0: buffer f32[?n, 4, 6, 6], %1: buffer f32[8, 4, 3, 3], %2: buffer f32[288, 16], %3: buffer bool[?n], %4: buffer f32[?n, 16], %5: buffer f32[?size2, 16]) inputs ["x", "w", "m", "keep"] outputs ["y", "z"] arena ?n * 1152 + ((?n * 8 + 63) floordiv 64) * 64 + max(((?n * 8 + 63) floordiv 64) * 64, ?n * 576) + 128 scratch 9216 heap 3 {
    %6 = stair.constant [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0] : buffer f32[16]
    %7 = stair.constant "constant" in "loops.safetensors" : buffer f32[6, 6]
    %8 = loop.alloc arena ?n * 1152 + 128 : buffer f32[?n, 6, 6, 4]
    stair.call @map0(%0, %7, %8) from ["scale"]
    %9 = loop.alloc arena 128 : buffer f32[?n, 288]
    stair.call @contract0(%8, %1, %9) from ["conv", "relu", "flat"]
    %10 = loop.alloc arena ?n * 1152 + 128 : buffer f32[?n, 16]
    stair.call @contract1(%9, %2, %10) from ["dense"]
    stair.call @rows0(%10, %4) from ["norm"]
    %11 = loop.alloc arena 0 : buffer f32[16] from ["scan"]
    %12 = loop.alloc heap 1 : buffer f32[0] from ["scan"]
    loop.copy %6, %11 position 0
    stair.bind symbols [?turn1] to [0]
    stair.repeat ?turn1 + 1 <= ?n {
      %13 = loop.alloc arena 64 : buffer f32[16]
      stair.call @map1(%11, %10, %13) from ["scan", "t"]
      %14 = loop.resize %12 heap 1 : buffer f32[?turn1 + 1, 16]
      loop.copy %13, %14 position ?turn1 * 16
      loop.copy %13, %11 position 0
      stair.bind symbols [?turn1] to [?turn1 + 1]
    }
    %15 = loop.resize %12 heap 1 : buffer f32[?turn1, 16] from ["scan"]
    %16 = loop.alloc arena 128 : buffer f32[?n, 16]
    stair.call @copy0(%15, %16) from ["scan"]
    %17 = loop.alloc arena ?n * 1152 + 128 : buffer i64[?n]
    stair.call @map2(%3, %17) from ["pick"]
    %18 = loop.alloc arena 0 : buffer i64[1]
    stair.call @reduce0(%17, %18) from ["pick"]
    stair.bind %18 symbols [?size2] message "a size is out of range" from ["pick"]
    %19 = loop.view %17 : buffer i64[1, ?n, 1] from ["pick"]
    %20 = loop.alloc arena ?n * 1152 + max(((?n * 8 + 63) floordiv 64) * 64, ?n * 576) + 128 : buffer i64[1, ?n, 1]
    stair.call @cumulate(%19, %20) from ["pick"]
    %21 = loop.alloc heap 1 : buffer i64[1, ?size2, 1]
    stair.call @map3(%21) from ["pick"]
    %22 = loop.alloc arena ?n * 1152 + 128 : buffer i64[1, ?n]
    stair.call @map4(%3, %20, %22) from ["pick"]
    %23 = loop.alloc arena ?n * 1152 + max(((?n * 8 + 63) floordiv 64) * 64, ?n * 576) + 128 : buffer i64[1, ?n, 1]
    stair.call @map5(%23) from ["pick"]
    %24 = loop.alloc heap 2 : buffer i64[1, ?size2, 1]
    stair.call @scatter(%21, %22, %23, %24) from ["pick"]
    %25 = loop.alloc arena 0 : buffer i32[]
    stair.call @reduce1(%24, %25) from ["pick"]
    stair.check %25 message "an index is out of range" from ["pick"]
    %26 = loop.resize %5 heap 0 : buffer f32[?size2, 16] from ["pick"]
    stair.call @map6(%24, %16, %26) from ["pick"]
    stair.return
  }
}

