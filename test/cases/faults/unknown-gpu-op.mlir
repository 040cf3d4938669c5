// No row says who must run this.
// refused: it is not known which threads must run nvvm.inline_ptx
func.func @f(%out: memref<4x32xf32>, %v: f32) {
  scf.forall (%b) in (4) {
    nvvm.inline_ptx "membar.gl;"
    scf.forall (%t) in (32) {
      memref.store %v, %out[%b, %t] : memref<4x32xf32>
    } {mapping = [#gpu.thread<x>]}
  } {mapping = [#gpu.block<x>]}
  return
}
