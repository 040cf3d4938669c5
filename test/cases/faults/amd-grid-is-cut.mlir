// The grid strides, to keep its threads below 2^32.
// flags: --target gfx942
// launch: 16777215x1x1 256x1x1
func.func @f(%a: memref<16777216x256xi8>, %v: i8) {
  scf.forall (%b) in (16777216) {
    scf.forall (%t) in (256) {
      memref.store %v, %a[%b, %t] : memref<16777216x256xi8>
    } {mapping = [#gpu.thread<x>]}
  } {mapping = [#gpu.block<x>]}
  return
}
