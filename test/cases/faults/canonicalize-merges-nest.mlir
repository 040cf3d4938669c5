// A mapped block and thread nest is canonicalized before lowering.
// finds: fragile-mapping no-error
func.func @fill(%a: memref<8x32xf32>, %v: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c32 = arith.constant 32 : index
  scf.parallel (%r) = (%c0) to (%c8) step (%c1) {
    scf.parallel (%c) = (%c0) to (%c32) step (%c1) {
      memref.store %v, %a[%r, %c] : memref<8x32xf32>
    } {mapping = [#gpu.loop_dim_map<processor = thread_x, map = (d0) -> (d0), bound = (d0) -> (d0)>]}
  } {mapping = [#gpu.loop_dim_map<processor = block_x, map = (d0) -> (d0), bound = (d0) -> (d0)>]}
  return
}
