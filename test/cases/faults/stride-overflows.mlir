// The strided index must not wrap at 2^63.
// kernel: right
#tx = #gpu.loop_dim_map<processor = thread_x, map = (d0) -> (d0), bound = (d0) -> (d0)>
func.func @f(%a: memref<2000xf32>, %v: f32) {
  %c1 = arith.constant 1 : index
  %lb = arith.constant 9223372036854773807 : index
  %ub = arith.constant 9223372036854775807 : index
  scf.parallel (%i) = (%lb) to (%ub) step (%c1) {
    %k = arith.subi %i, %lb : index
    memref.store %v, %a[%k] : memref<2000xf32>
  } {mapping = [#tx]}
  return
}
