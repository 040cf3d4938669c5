// The cast does not move the argument.
// refused: is not known to lie in the address space
func.func @f(%out: memref<4x32xf32>, %v: f32) {
  %c0 = arith.constant 0 : index
  scf.forall (%t) in (32) {
    %w = memref.memory_space_cast %out : memref<4x32xf32> to memref<4x32xf32, 3>
    memref.store %v, %w[%c0, %t] : memref<4x32xf32, 3>
  } {mapping = [#gpu.thread<x>]}
  return
}
