// The block needs a whole warp, though no loop asks for threads.
// kernel: right
// launch: 4x1x1 32x1x1
func.func @f(%c: memref<64x16xf32>, %v: f32) {
  %c0 = arith.constant 0 : index
  %c16 = arith.constant 16 : index
  scf.forall (%b) in (4) {
    %row = arith.muli %b, %c16 : index
    %m = gpu.subgroup_mma_constant_matrix %v : !gpu.mma_matrix<16x16xf32, "COp">
    gpu.subgroup_mma_store_matrix %m, %c[%row, %c0] {leadDimension = 16 : index} : !gpu.mma_matrix<16x16xf32, "COp">, memref<64x16xf32>
  } {mapping = [#gpu.block<x>]}
  return
}
