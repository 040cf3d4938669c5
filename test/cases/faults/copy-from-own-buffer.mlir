// Each thread copies other values to one place.
// error: data-race
func.func @f(%out: memref<1xindex>) {
  %c0 = arith.constant 0 : index
  scf.forall (%t) in (32) {
    %p = memref.alloca() : memref<1xindex>
    memref.store %t, %p[%c0] : memref<1xindex>
    memref.copy %p, %out : memref<1xindex> to memref<1xindex>
  } {mapping = [#gpu.thread<x>]}
  return
}
