// RUN: stair-opt %s -p 'set-target{target="cpu:x86-64-v3"},decompose,fuse,outline-kernels,select-schedules' | filecheck %s --check-prefix AVX2
// RUN: stair-opt %s -p 'set-target{target="cpu:x86-64-v4"},decompose,fuse,outline-kernels,select-schedules' | filecheck %s --check-prefix AVX512
// RUN: stair-opt %s -p 'set-target{target="cpu:aarch64"},decompose,fuse,outline-kernels,select-schedules' | filecheck %s --check-prefix NEON

// The register tile follows the target. The -cpu and -gpu files have a case for each rule.
stair.main(%a: f32[96, 64], %b: f32[64, 256]) inputs ["a", "b"] outputs ["y"] {
  %p = graph.contract "mk,kn->mn" %a, %b : f32[96, 256]
  %y = graph.softmax %p axes [1] : f32[96, 256]
  stair.return %y
}
// AVX2:   @contract0({{.*}}) schedule [tile(n0, n, 16), stage(n0, 1), tile(m0, m, 6), parallel(n0), vectorize(n, 8), interleave(n, 16), interleave(m, 6), anticipate(k), unroll(k, 4)]
// AVX2:   @rows0({{.*}}) schedule [tile(i0, i, 1), parallel(i0), {{.*}}vectorize(r, 8), interleave(r, 32)
// AVX512: @contract0{{.*}}vectorize(n, 16), interleave(n, 64), interleave(m, 6)
// NEON:   @contract0{{.*}}vectorize(n, 4){{.*}}unroll(k, 4)
