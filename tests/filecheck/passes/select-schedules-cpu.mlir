// RUN: stair-opt %s -p 'set-target{target="cpu:x86-64-v3"},winograd,decompose,fuse,assign-layouts,outline-kernels,select-schedules' | filecheck %s
// RUN: stair-opt %s -p 'set-target{target="cpu:x86-64-v3" costs="weight_share_of_l2=0.1875 partial_sums=2 task_elements=512 max_unrolled_taps=3"},winograd,decompose,fuse,assign-layouts,outline-kernels,select-schedules' | filecheck %s --check-prefix COSTS

stair.main(%x: f32[512, 512], %a: f32[96, 64], %b: f32[64, 256], %tall: f32[960, 256], %image: f32[1, 16, 16, 32], %deep: f32[1, 64, 32, 32]) inputs ["x", "a", "b", "tall", "image", "deep"] outputs ["softmax", "product", "cached", "blocked", "window", "transposed", "map", "along", "across", "winograd"] {
  // cpu_rows: the ops share the loop over rows. The sums are split, and the exponentials jammed.
  // CHECK: @rows0({{.*}}) schedule [tile(i0, i, 1), parallel(i0), prefetch(i0, 0), vectorize([[MAX:\w+]], 8), interleave([[MAX]], 32), vectorize({{\w+}}, 16), vectorize(r, 8), interleave(r, 32), vectorize(j, 8)]
  %softmax = graph.softmax %x axes [1] : f32[512, 512]

  // cpu_contraction: the kernel packs an operand that is not constant.
  // CHECK: @contract0({{.*}}) schedule [tile(n0, n, 16), stage(n0, 1), tile(m0, m, 6), parallel(n0), vectorize(n, 8), interleave(n, 16), interleave(m, 6), anticipate(k), unroll(k, 4)]
  %product = graph.contract "mk,kn->mn" %a, %b : f32[96, 256]

  // Weights are packed already. These fit in the cache, so a tile's rows meet all of their panels.
  // CHECK: @contract1({{.*}}) schedule [tile(m0, m, 6), tile(n0, n, 16), parallel(m0), parallel(n0), vectorize(n, 8)
  // CHECK-NEXT: packed operand 1 axis n block 16
  %w = stair.constant "w" : f32[64, 256]
  %cached = graph.contract "mk,kn->mn" %a, %w : f32[96, 256]

  // These don't fit, so they are taken in blocks, and the next block is fetched meanwhile.
  // CHECK: @contract2({{.*}}) schedule [tile(n0, n, 192), prefetch(n0, 1), tile(m0, m, 6), tile(n1, n, 16), parallel(n0), parallel(m0), vectorize(n, 8)
  // COSTS: @contract2({{.*}}) schedule [tile(n0, n, 96),
  %v = stair.constant "v" : f32[256, 768]
  %blocked = graph.contract "mk,kn->mn" %tall, %v : f32[960, 768]

  // cpu_window
  // CHECK: @window0({{.*}}) schedule [tile(h0, h, 1), tile(w0, w, 8), parallel(h0), parallel(w0), vectorize(c, 8), interleave(w, 8), unroll(s, 3), unroll(r, 3)]
  // COSTS: @window0({{.*}}, interleave(w, 8), unroll(s, 3)]
  %planes = graph.transpose %image order [0, 3, 1, 2] : f32[1, 32, 16, 16]
  %pooled = graph.pool max %planes window [3, 3] strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] : f32[1, 32, 16, 16]
  %window = graph.transpose %pooled order [0, 2, 3, 1] : f32[1, 16, 16, 32]

  // cpu_transposition
  // CHECK: @copy0({{.*}}) schedule [tile(i0, i, 64), tile(j0, j, 64), tile(i1, i, 16), parallel(i0), parallel(j0), parallel(i1), vectorize(i, 8), interleave(j, 8)]
  %transposed = graph.transpose %x order [1, 0] : f32[512, 512]

  // cpu_points: contiguous axes are collapsed, and cut into tasks.
  // CHECK: @map0({{.*}}) schedule [fuse(i_j, i, j), tile(i_j0, i_j, 2048), parallel(i_j0), vectorize(i_j, 8)]
  // COSTS: @map0({{.*}}) schedule [fuse(i_j, i, j), tile(i_j0, i_j, 512),
  %map = graph.elementwise add %x, %x : f32[512, 512]

  // Vectors run along memory, whether that is the reduced axis or a parallel one.
  // CHECK: @reduce0({{.*}}) schedule [tile(i0, i, 1), parallel(i0), vectorize(r, 8), interleave(r, 32)]
  // COSTS: @reduce0({{.*}}, interleave(r, 16)]
  %along = graph.reduce add %x axes [1] : f32[512, 1]

  // CHECK: @reduce1({{.*}}) schedule [tile(j0, j, 32), parallel(j0), vectorize(j, 8), interleave(j, 32)]
  %across = graph.reduce add %x axes [0] : f32[1, 512]

  // cpu_transform
  // CHECK: @transform0({{.*}}) schedule [tile(h0, h, 1), tile(w0, w, 1), parallel(h0), parallel(w0), vectorize(c, 8), interleave(i, 6), interleave(j, 6)]
  %u = stair.constant "u" : f32[64, 64, 3, 3]
  %winograd = graph.conv %deep, %u groups 1 strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] : f32[1, 64, 32, 32]
  stair.return %softmax, %product, %cached, %blocked, %window, %transposed, %map, %along, %across, %winograd
}
