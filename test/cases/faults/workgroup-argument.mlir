// The host cannot pass workgroup memory.
// refused: can pass only global memory
#tx = #gpu.loop_dim_map<processor = thread_x, map = (d0) -> (d0), bound = (d0) -> (d0)>
func.func @f(%a: memref<40xf32, #gpu.address_space<workgroup>>, %b: memref<40xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c40 = arith.constant 40 : index
  scf.parallel (%j) = (%c0) to (%c40) step (%c1) {
    %v = memref.load %a[%j] : memref<40xf32, #gpu.address_space<workgroup>>
    memref.store %v, %b[%j] : memref<40xf32>
  } {mapping = [#tx]}
  return
}
