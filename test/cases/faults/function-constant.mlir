// The kernel must name the function itself, or stock outlining passes it the host's address.
// kernel: right
func.func private @half() -> f32 {
  %v = arith.constant 0.5 : f32
  return %v : f32
}
func.func @f(%out: memref<32xf32>) {
  %g = func.constant @half : () -> f32
  scf.forall (%t) in (32) {
    %v = func.call_indirect %g() : () -> f32
    memref.store %v, %out[%t] : memref<32xf32>
  } {mapping = [#gpu.thread<x>]}
  return
}
