// The host has no pointer into constant memory.
// refused: can pass only global memory
func.func @f(%in: memref<32xf32, 4>, %out: memref<32xf32>) {
  scf.forall (%t) in (32) {
    %v = memref.load %in[%t] : memref<32xf32, 4>
    memref.store %v, %out[%t] : memref<32xf32>
  } {mapping = [#gpu.thread<x>]}
  return
}
