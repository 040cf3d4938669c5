// A numbered address space.
// kernel: right
#bx = #gpu.loop_dim_map<processor = block_x, map = (d0) -> (d0), bound = (d0) -> (d0)>
#tx = #gpu.loop_dim_map<processor = thread_x, map = (d0) -> (d0), bound = (d0) -> (d0)>
func.func @f(%a: memref<4x40xf32>, %b: memref<4x40xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c40 = arith.constant 40 : index
  scf.parallel (%i) = (%c0) to (%c4) step (%c1) {
    scf.parallel (%j) = (%c0) to (%c40) step (%c1) {
      %s = memref.alloca() : memref<40xf32, 5>
      scf.for %k = %c0 to %c4 step %c1 {
        %v = memref.load %a[%k, %j] : memref<4x40xf32>
        memref.store %v, %s[%k] : memref<40xf32, 5>
      }
      %w = memref.load %s[%i] : memref<40xf32, 5>
      memref.store %w, %b[%i, %j] : memref<4x40xf32>
    } {mapping = [#tx]}
  } {mapping = [#bx]}
  return
}
