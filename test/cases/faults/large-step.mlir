// Four steps times the block would wrap around.
// kernel: right
// flags: --block 2
func.func @f(%a: memref<3xi32>, %v: i32) {
  %c0 = arith.constant 0 : index
  %step = arith.constant 3458764513820540928 : index
  %end = arith.constant 9223372036854775807 : index
  scf.parallel (%i) = (%c0) to (%end) step (%step) {
    %k = arith.divui %i, %step : index
    memref.store %v, %a[%k] : memref<3xi32>
  } {mapping = [#gpu.loop_dim_map<processor = thread_x, map = (d0) -> (d0), bound = (d0) -> (d0)>]}
  return
}
