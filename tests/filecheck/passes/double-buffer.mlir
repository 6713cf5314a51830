// RUN: stair-opt %s -p double-buffer | filecheck %s

builtin.module attributes {stair.target = {triple = "opencl", cpu = "a GPU", warp = 32, max_threads = 256, max_threads_z = 64, local_bytes = 64, compute_units = 1, index_bits = 32}} {
  // CHECK-LABEL: @twice
  // CHECK-SAME: schedule [unroll(share, 1)]
  // CHECK:      [[NEXT:%\w+]] = simt.alloc private : buffer f32[1]
  // CHECK-NEXT: %tile = simt.alloc local : buffer f32[2, 8]
  // CHECK:      loop.load %x[0, i]
  // CHECK-NEXT: loop.store {{%\w+}}, %tile[0, i]
  // CHECK:      loop.for [k: 5] {
  // CHECK-NEXT:   simt.phase {
  // CHECK-NEXT:     loop.if k <= 3
  // CHECK:            loop.load %x[k + 1, i]
  // CHECK-NEXT:       loop.store {{%\w+}}, [[NEXT]]
  // CHECK-NOT:    simt.phase
  // CHECK:          loop.load %tile[k mod 2, 7 - tx]
  // CHECK:          loop.if k <= 3
  // CHECK:            loop.load [[NEXT]]
  // CHECK-NEXT:       loop.store {{%\w+}}, %tile[(k + 1) mod 2, i]
  simt.kernel @twice(%x: buffer f32[5, 8], %y: buffer f32[5, 8]) threads [tx: 8] {
    %tile = simt.alloc local : buffer f32[8]
    loop.for [k: 5] {
      simt.phase { loop.for [share: 1] { simt.point over [i: 8] at tx { loop.nest over [] {
        %v = loop.load %x[k, i] : f32
        loop.store %v, %tile[i]
      } } } }
      simt.phase {
        %w = loop.load %tile[7 - tx] : f32
        loop.store %w, %y[k, tx]
      }
    }
    stair.return
  }

  // The loop changes what the next tile is made of.
  // CHECK-LABEL: @in_place
  // CHECK-NEXT: simt.alloc local : buffer f32[8]
  simt.kernel @in_place(%x: buffer f32[8]) threads [tx: 8] {
    %tile = simt.alloc local : buffer f32[8]
    loop.for [k: 5] {
      simt.phase { loop.for [share: 1] { simt.point over [i: 8] at tx { loop.nest over [] {
        %v = loop.load %x[i] : f32
        loop.store %v, %tile[i]
      } } } }
      simt.phase {
        %w = loop.load %tile[7 - tx] : f32
        loop.store %w, %x[tx]
      }
    }
    stair.return
  }

  // CHECK-LABEL: @no_room
  // CHECK-NEXT: simt.alloc local : buffer f32[12]
  simt.kernel @no_room(%x: buffer f32[5, 12], %y: buffer f32[5, 12]) threads [tx: 12] {
    %tile = simt.alloc local : buffer f32[12]
    loop.for [k: 5] {
      simt.phase { loop.for [share: 1] { simt.point over [i: 12] at tx { loop.nest over [] {
        %v = loop.load %x[k, i] : f32
        loop.store %v, %tile[i]
      } } } }
      simt.phase {
        %w = loop.load %tile[11 - tx] : f32
        loop.store %w, %y[k, tx]
      }
    }
    stair.return
  }
}
