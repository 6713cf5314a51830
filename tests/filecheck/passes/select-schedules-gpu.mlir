// RUN: stair-opt %s -p 'set-target{target="cuda:sm_80"},winograd,decompose,fuse,assign-layouts,outline-kernels,select-schedules' | filecheck %s
// RUN: stair-opt %s -p 'set-target{target="cuda:sm_80" costs="block_threads=64 local_depth=8"},winograd,decompose,fuse,assign-layouts,outline-kernels,select-schedules' | filecheck %s --check-prefix COSTS

stair.main(%x: f32[512, 512], %narrow: f32[4096, 4], %a: f32[96, 64], %b: f32[64, 256], %image: f32[1, 16, 16, 32]) inputs ["x", "narrow", "a", "b", "image"] outputs ["long", "short", "product", "along", "across", "map", "window"] {
  // gpu_rows: a block takes a long row.
  // CHECK: @rows0({{.*}}) schedule [tile(i0, i, 1), parallel(i0), threads(128), cluster({{.*}}, 128, 1), cluster(r, 128, 1)]
  // COSTS: @rows0({{.*}}, cluster(r, 64, 1),
  %long = graph.softmax %x axes [1] : f32[512, 512]

  // A thread takes a short one.
  // CHECK: @rows1({{.*}}) schedule [tile(i0, i, 1), parallel(i0)]
  %short = graph.softmax %narrow axes [1] : f32[4096, 4]

  // gpu_contraction: only small tiles give each compute unit a block.
  // CHECK: @contract0({{.*}}) schedule [tile(m0, m, 8), tile(n0, n, 16), parallel(m0), parallel(n0),
  // CHECK-SAME: tile(m1, m, 1), tile(n1, n, 4), bind(m1, thread.y), bind(n1, thread.x),
  // CHECK-SAME: tile(k0, k, 16), stage(k0, 0), stage(k0, 1),
  // CHECK-SAME: vectorize(n, 4), interleave(n, 4), interleave(m, 1), unroll(k, 4)]
  // COSTS: @contract0({{.*}}) schedule [{{.*}} tile(k0, k, {{8|16}}),
  %product = graph.contract "mk,kn->mn" %a, %b : f32[96, 256]

  // gpu_reduction: neighbouring threads read neighbours, whichever axis that is.
  // CHECK: @reduce0({{.*}}) schedule [tile(i0, i, 1), parallel(i0), threads(128), cluster(r, 128, 1)]
  %along = graph.reduce add %x axes [1] : f32[512, 1]

  // CHECK: @reduce1({{.*}}) schedule [tile(j0, j, 8), parallel(j0), threads(256), cluster(r, 128, 2), unroll(r, 4)]
  %across = graph.reduce add %x axes [0] : f32[1, 512]

  // gpu_points
  // CHECK: @map0({{.*}}) schedule [fuse(i_j, i, j), tile(i_j0, i_j, 4), parallel(i_j0), vectorize(i_j, 4)]
  %map = graph.elementwise add %x, %x : f32[512, 512]

  // Under a window, a thread takes two neighbours.
  // CHECK: @window0({{.*}}) schedule [tile(h0, h, 1), tile(w0, w, 2), tile(c0, c, 4), parallel(h0), parallel(w0), parallel(c0), vectorize(c, 4), interleave(w, 2), unroll(s, 3), unroll(r, 3)]
  %planes = graph.transpose %image order [0, 3, 1, 2] : f32[1, 32, 16, 16]
  %pooled = graph.pool max %planes window [3, 3] strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] : f32[1, 32, 16, 16]
  %window = graph.transpose %pooled order [0, 2, 3, 1] : f32[1, 16, 16, 32]
  stair.return %long, %short, %product, %along, %across, %map, %window
}
