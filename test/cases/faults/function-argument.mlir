// The address of a host's function means nothing on a GPU.
// refused: is a function of the host
func.func @f(%g: () -> f32, %out: memref<32xf32>) {
  scf.forall (%t) in (32) {
    %v = func.call_indirect %g() : () -> f32
    memref.store %v, %out[%t] : memref<32xf32>
  } {mapping = [#gpu.thread<x>]}
  return
}
