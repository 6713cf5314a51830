// RUN: stair-opt %s -p 'set-target{target="cuda:sm_80"},bufferize,tile,outline-launches,bind-threads,stage-locally,tensorize' | filecheck %s

stair.kernel @fits(%a: i32[16, 8], %b: i32[8, 8]) schedule [
    tile(m1, m, 2), tile(n1, n, 2), bind(m1, thread.y), bind(n1, thread.x),
    tile(k0, k, 8), stage(k0, 0), stage(k0, 1), tensorize(k)] {
  %c = graph.compute over [m: 16, n: 8] at [m, n] role contraction [m: row, n: column, k: reduction] : f32[16, 8] {
    %sum = loop.reduce add over [k: 8] : f32 {
      %x = loop.load %a[m, k] : i32
      %y = loop.load %b[k, n] : i32
      %dot = loop.dot_floats f16 %x, %y : f32
      loop.yield %dot
    }
    loop.yield %sum
  }
  stair.return %c
}
// CHECK:      @fits
// CHECK:      loop.load [[A:%\w+]][tx * 2, ty, lane] : vector<2xi32>
// CHECK:      loop.load [[A]][tx * 2 + 1, ty, lane] : vector<2xi32>
// CHECK:      loop.load [[B:%\w+]][tx * 2, ty floordiv 2, ty mod 2] : i32
// CHECK-NEXT: loop.load [[B]][tx * 2 + 1, ty floordiv 2, ty mod 2] : i32
// CHECK-NEXT: loop.load [[SUMS:%\w+]][ty, tx, 0, 0] : f32
// CHECK:      simt.mma f16 {{.*}} layout mma_16x8x16_b16 : f32, f32, f32, f32
// CHECK-NEXT: loop.store {{%\w+}}, [[SUMS]][ty, tx, 0, 0]

// Eight threads lie across, where the instruction has four.
stair.kernel @too_wide(%a: i32[16, 8], %b: i32[8, 8]) schedule [
    tile(m1, m, 2), tile(n1, n, 1), bind(m1, thread.y), bind(n1, thread.x),
    tile(k0, k, 8), stage(k0, 0), stage(k0, 1), tensorize(k)] {
  %c = graph.compute over [m: 16, n: 8] at [m, n] role contraction [m: row, n: column, k: reduction] : f32[16, 8] {
    %sum = loop.reduce add over [k: 8] : f32 {
      %x = loop.load %a[m, k] : i32
      %y = loop.load %b[k, n] : i32
      %dot = loop.dot_floats f16 %x, %y : f32
      loop.yield %dot
    }
    loop.yield %sum
  }
  stair.return %c
}
// CHECK:     @too_wide
// CHECK-NOT: simt.mma
// CHECK:     loop.dot_floats

// A thread can't read another's words unless they are packed.
stair.kernel @not_packed(%a: i32[16, 8], %b: i32[8, 8]) schedule [
    tile(m1, m, 2), tile(n1, n, 2), bind(m1, thread.y), bind(n1, thread.x),
    tile(k0, k, 8), stage(k0, 0), tensorize(k)] {
  %c = graph.compute over [m: 16, n: 8] at [m, n] role contraction [m: row, n: column, k: reduction] : f32[16, 8] {
    %sum = loop.reduce add over [k: 8] : f32 {
      %x = loop.load %a[m, k] : i32
      %y = loop.load %b[k, n] : i32
      %dot = loop.dot_floats f16 %x, %y : f32
      loop.yield %dot
    }
    loop.yield %sum
  }
  stair.return %c
}
// CHECK:     @not_packed
// CHECK-NOT: simt.mma
// CHECK:     loop.dot_floats

stair.main(%a: i32[16, 8], %b: i32[8, 8]) inputs ["a", "b"] outputs ["x", "y", "z"] {
  %x = stair.call @fits(%a, %b) : f32[16, 8]
  %y = stair.call @too_wide(%a, %b) : f32[16, 8]
  %z = stair.call @not_packed(%a, %b) : f32[16, 8]
  stair.return %x, %y, %z
}
