// RUN: stair-opt %s -p 'set-target{target="cuda:sm_80"},bind-threads,cluster-reductions' | filecheck %s
// RUN: stair-opt %s -p 'set-target{target="webgpu"},bind-threads,cluster-reductions' | filecheck %s --check-prefix TREE

// A warp takes each row, in vectors, and needs no memory to combine its results.
simt.kernel @rows(%x: buffer f32[2, 256], %y: buffer f32[2]) schedule [threads(64), cluster(r, 32, 1)] {
  loop.nest over [i: 2] {
    %s = loop.reduce add over [r: 256] : f32 { %v = loop.load %x[i, r] : f32  loop.yield %v }
    loop.store %s, %y[i]
  }
  stair.return
}
// CHECK:      @rows({{.*}}) threads [tx: 64] schedule [vectorize(v, 4)]
// CHECK-NOT:  loop.alloc
// CHECK:      simt.point over [i: 2] at tx floordiv 32
// CHECK:      loop.reduce add over [r: 2, v: 4]
// CHECK-NEXT: loop.load %x[i, r * 128 + (tx mod 32) * 4 + v]
// CHECK:      simt.subgroup_reduce add {{%\w+}} count 32 stride 1
// CHECK:      loop.if tx mod 32 <= 0
// CHECK:      loop.store {{%\w+}}, %y[i]

// TREE:       @rows
// TREE-DAG:   loop.alloc : buffer f32[2, 32, 1]
// TREE-DAG:   loop.alloc : buffer f32[2, 4, 1]
// TREE-NOT:   simt.subgroup_reduce
// TREE:       loop.if tx mod 32 <= 3
// TREE:       loop.reduce add over [r: 8]
// TREE:       loop.if tx mod 32 <= 0
// TREE:       loop.reduce add over [r: 4]

// Two threads take a vector of columns each. The warps' results meet in local memory.
simt.kernel @columns(%x: buffer i32[64, 8], %y: buffer i32[8]) schedule [threads(64), cluster(r, 32, 2)] {
  loop.nest over [j: 8] {
    %s = loop.reduce max over [r: 64] : i32 { %v = loop.load %x[r, j] : i32  loop.yield %v }
    loop.store %s, %y[j]
  }
  stair.return
}
// CHECK:         @columns
// CHECK:         [[PARTS:%\w+]] = loop.alloc : buffer i32[1, 2, 2, 4]
// CHECK:         simt.point over [j: 2] at tx mod 2
// CHECK:         loop.load %x[r * 32 + (tx floordiv 2), j * 4 + v]
// CHECK-COUNT-4: simt.subgroup_reduce max {{%\w+}} count 16 stride 2
// CHECK:         loop.store {{%\w+}}, [[PARTS]][0, tx floordiv 32, tx mod 2, 0]
// CHECK:         simt.phase
// CHECK:         loop.reduce max over [r: 2]

// A wider value travels as two words, and more rows than clusters take several rounds.
simt.kernel @wide(%x: buffer i64[40, 2], %y: buffer i64[40]) schedule [threads(32), cluster(r, 2, 1)] {
  loop.nest over [i: 40] {
    %s = loop.reduce add over [r: 2] : i64 { %v = loop.load %x[i, r] : i64  loop.yield %v }
    loop.store %s, %y[i]
  }
  stair.return
}
// CHECK:         @wide
// CHECK:         loop.for [round: 3]
// CHECK-COUNT-2: simt.shuffle {{%\w+}} xor 1 : i32
