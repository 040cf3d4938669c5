// A device's free takes only what its malloc gave.
// refused: cannot free %m
func.func @f(%m: memref<4xf32>) {
  scf.forall (%b) in (1) {
    memref.dealloc %m : memref<4xf32>
  } {mapping = [#gpu.block<x>]}
  return
}
