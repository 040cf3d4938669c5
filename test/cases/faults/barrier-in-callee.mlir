// The leader cannot run a barrier alone.
// refused: holds gpu.barrier
func.func private @h() {
  gpu.barrier
  return
}
func.func private @g() {
  func.call @h() : () -> ()
  return
}
func.func @f(%out: memref<4x32xf32>, %v: f32) {
  scf.forall (%b) in (4) {
    func.call @g() : () -> ()
    scf.forall (%t) in (32) {
      memref.store %v, %out[%b, %t] : memref<4x32xf32>
    } {mapping = [#gpu.thread<x>]}
  } {mapping = [#gpu.block<x>]}
  return
}
