// RUN: stair-opt %s -p canonicalize,cse,dce | filecheck %s

// Equal allocations stay apart, and an unused one goes.
simt.kernel @allocs(%y: buffer f32[8]) threads [tx: 8] {
  %a = simt.alloc local : buffer f32[8]
  %b = simt.alloc local : buffer f32[8]
  %unused = simt.alloc private : buffer f32[8]
  %v = loop.load %a[tx] : f32
  loop.store %v, %b[tx]
  stair.return
}
// CHECK:      @allocs
// CHECK-NEXT: %a = simt.alloc local
// CHECK-NEXT: %b = simt.alloc local
// CHECK-NEXT: %v = loop.load %a[tx]

// Another thread may write during a barrier or a phase, so only the first two loads are merged.
simt.kernel @loads(%x: buffer f32[8], %y: buffer f32[8]) threads [tx: 8] {
  %first = loop.load %x[0] : f32
  %again = loop.load %x[0] : f32
  simt.barrier global
  %second = loop.load %x[0] : f32
  simt.phase { %unused = loop.load %x[tx] : f32 }
  %third = loop.load %x[0] : f32
  %p = arith.addf %first, %again : f32
  %q = math.fma %p, %second, %third : f32
  loop.store %q, %y[tx]
  stair.return
}
// CHECK:      @loads
// CHECK-NEXT: %first = loop.load %x[0]
// CHECK-NEXT: simt.barrier global
// CHECK-NEXT: %second = loop.load %x[0]
// CHECK-NEXT: simt.phase {
// CHECK-NEXT: }
// CHECK-NEXT: %third = loop.load %x[0]
// CHECK-NEXT: arith.addf %first, %first

// A point that changes nothing goes. A loop that only waits stays. Adjacent barriers become one.
simt.kernel @barriers(%x: buffer f32[8]) threads [tx: 8] {
  simt.point over [i: 4] at tx { %v = loop.load %x[i] : f32 }
  loop.for [k: 2] { simt.barrier local  simt.barrier global  simt.barrier local }
  stair.return
}
// CHECK:      @barriers
// CHECK-NEXT: loop.for [k: 2] {
// CHECK-NEXT: simt.barrier global
// CHECK-NEXT: }

// Equal launches both run.
stair.main(%y: buffer f32[8]) inputs [] outputs ["y"] {
  simt.launch @allocs(%y)
  simt.launch @allocs(%y)
  stair.return
}
// CHECK:      simt.launch @allocs(%y)
// CHECK-NEXT: simt.launch @allocs(%y)
