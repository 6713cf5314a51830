// RUN: stair-opt %s -p pad-local-buffers | filecheck %s

builtin.module attributes {stair.target = {triple = "opencl", cpu = "a GPU", warp = 32, max_threads = 256, max_threads_z = 64, local_bytes = 12288, compute_units = 1, index_bits = 32}} {
  // CHECK-LABEL: @transpose
  // CHECK-NEXT: %tile = simt.alloc local : buffer f32[1055]
  // CHECK-NEXT: %rows = simt.alloc local : buffer f32[32, 32]
  // CHECK:      loop.store %v, %tile[i * 33 + tx]
  // CHECK:      loop.load %tile[tx * 33 + j]
  simt.kernel @transpose(%x: buffer f32[32, 32], %y: buffer f32[32, 32]) threads [tx: 32] {
    %tile = simt.alloc local : buffer f32[32, 32]
    %rows = simt.alloc local : buffer f32[32, 32]
    loop.for [i: 32] {
      %v = loop.load %x[i, tx] : f32
      loop.store %v, %tile[i, tx]
      loop.store %v, %rows[i, tx]
    }
    simt.barrier local
    loop.for [j: 32] {
      %w = loop.load %tile[tx, j] : f32
      loop.store %w, %y[j, tx]
    }
    stair.return
  }

  // Vectors stay aligned.
  // CHECK-LABEL: @vectors
  // CHECK: loop.load %tile[tx * 36 + lane]
  simt.kernel @vectors(%y: buffer f32[32, 4]) threads [tx: 32] {
    %tile = simt.alloc local : buffer f32[32, 32]
    %w = loop.load %tile[tx, lane] : vector<4xf32>
    loop.store %w, %y[tx, lane]
    stair.return
  }

  // CHECK-LABEL: @no_room
  // CHECK-NEXT: simt.alloc local : buffer f32[96, 32]
  simt.kernel @no_room(%y: buffer f32[32]) threads [tx: 32] {
    %tile = simt.alloc local : buffer f32[96, 32]
    %w = loop.load %tile[tx, 0] : f32
    loop.store %w, %y[tx]
    stair.return
  }
}
