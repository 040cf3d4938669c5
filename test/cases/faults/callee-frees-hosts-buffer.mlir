// A device's free takes only what its malloc gave.
// refused: cannot free %m
func.func private @release(%m: memref<4xf32>) {
  %any = memref.cast %m : memref<4xf32> to memref<?xf32>
  memref.dealloc %any : memref<?xf32>
  return
}
func.func @f(%m: memref<4xf32>) {
  scf.forall (%b) in (1) {
    func.call @release(%m) : (memref<4xf32>) -> ()
  } {mapping = [#gpu.block<x>]}
  return
}
