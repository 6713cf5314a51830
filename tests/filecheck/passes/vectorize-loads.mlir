// RUN: stair-opt %s -p 'set-target{target="cpu:x86-64-v3"},unroll,vectorize-loads' | filecheck %s --check-prefixes CHECK,PLAIN
// RUN: stair-opt %s -p 'set-target{target="cpu:aarch64"},unroll,vectorize-loads' | filecheck %s --check-prefixes CHECK,LANES

// Of seven factors, four share a register and two share half of one. The mask is the same for all.
stair.kernel @factors(%x: buffer f32[3, 7], %y: buffer f32[4, 4]) schedule [unroll(k, 7)] {
  loop.for [m: 4] {
    %start = loop.load %y[m, lane] : vector<4xf32>
    %sum = loop.for reduction [k: 7] carry (%total = %start) {
      %a = loop.load %x[m - 1, k] if 1 <= m : f32
      %b = loop.broadcast %a : vector<4xf32>
      %next = math.fma %b, %start, %total : vector<4xf32>
      loop.yield %next
    }
    loop.store %sum, %y[m, lane]
  }
  stair.return
}
// CHECK-LABEL: @factors
// PLAIN-NOT:  loop.extract
// LANES:      [[FOUR:%\w+]] = loop.load %x[m - 1, lane] if 1 <= m : vector<4xf32>
// LANES:      loop.extract [[FOUR]] lane 3
// LANES:      loop.load %x[m - 1, lane + 4] if 1 <= m : vector<2xf32>
// LANES:      loop.load %x[m - 1, 6] if 1 <= m : f32

// A store may change the next factor.
stair.kernel @overwritten(%x: buffer f32[8]) schedule [unroll(k, 4)] {
  loop.for [k: 4] {
    %a = loop.load %x[k] : f32
    %b = loop.broadcast %a : vector<4xf32>
    loop.store %b, %x[k + lane + 1]
  }
  stair.return
}
// CHECK-LABEL: @overwritten
// CHECK-NOT:  loop.extract
