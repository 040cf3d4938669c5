// An unranked memref points to a descriptor on the host's stack.
// refused: has no rank
func.func @f(%in: memref<*xf32>, %out: memref<32xf32>) {
  scf.forall (%t) in (32) {
    %ranked = memref.cast %in : memref<*xf32> to memref<32xf32>
    %v = memref.load %ranked[%t] : memref<32xf32>
    memref.store %v, %out[%t] : memref<32xf32>
  } {mapping = [#gpu.thread<x>]}
  return
}
