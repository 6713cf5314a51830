// RUN: stair-opt %s -p expand-math | filecheck %s
// RUN: stair-opt %s -p 'set-target{target="cpu:aarch64"},expand-math' | filecheck %s --check-prefix ARM

stair.kernel @k(%x: buffer f32[8]) {
  %v = loop.load %x[lane] : vector<8xf32>
  %a = math.exp %v : vector<8xf32>
  %b = math.log %a : vector<8xf32>
  %c = math.tanh %b : vector<8xf32>
  %d = math.erf %c : vector<8xf32>
  %e = math.powf %d, %v : vector<8xf32>
  loop.store %e, %x[lane]
  stair.return
}
// CHECK:     math.fma {{.*}} : vector<8xf32>
// CHECK-NOT: {{math\.(exp|log|tanh|erf|powf)}}
// CHECK:     loop.store

// Only a maximum with a constant becomes a select.
stair.kernel @clamp(%x: buffer f32[8]) {
  %v = loop.load %x[0] : f32
  %zero = arith.constant 0.0 : f32
  %relu = arith.maximumf %v, %zero : f32
  %least = arith.minimumf %relu, %v : f32
  loop.store %least, %x[0]
  stair.return
}
// CHECK:      @clamp
// CHECK:      [[BELOW:%\w+]] = loop.compare ole %v, %zero
// CHECK-NEXT: %relu = loop.select [[BELOW]], %zero, %v
// CHECK-NEXT: arith.minimumf %relu, %v
// ARM:        %relu = arith.maximumf %v, %zero

// With no target there is no instruction that rounds to a half type.
stair.kernel @halves(%x: buffer f32[1], %y: buffer i16[2]) {
  %v = loop.load %x[0] : f32
  %h = loop.cast half %v : i16
  %b = loop.cast bfloat %v : i16
  loop.store %h, %y[0]
  loop.store %b, %y[1]
  stair.return
}
// CHECK-LABEL: @halves
// CHECK-NOT:   {{cast (half|bfloat)}}
// CHECK:       stair.return
