// No thread can do this.
// refused: only the host can run gpu.wait
func.func @f(%out: memref<4x32xf32>, %v: f32) {
  scf.forall (%b) in (4) {
    gpu.wait
    scf.forall (%t) in (32) {
      memref.store %v, %out[%b, %t] : memref<4x32xf32>
    } {mapping = [#gpu.thread<x>]}
  } {mapping = [#gpu.block<x>]}
  return
}
