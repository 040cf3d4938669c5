// Each thread allocates; the device heap is 8 MiB.
#tx = #gpu.loop_dim_map<processor = thread_x, map = (d0) -> (d0), bound = (d0) -> (d0)>
func.func @f(%b: memref<1024xf32>, %x: f32, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c1024 = arith.constant 1024 : index
  scf.parallel (%j) = (%c0) to (%c1024) step (%c1) {
    %s = memref.alloc() : memref<4096xf32>
    memref.store %x, %s[%j] : memref<4096xf32>
    gpu.barrier
    %k = arith.minui %j, %n : index
    %v = memref.load %s[%k] : memref<4096xf32>
    memref.store %v, %b[%j] : memref<1024xf32>
    memref.dealloc %s : memref<4096xf32>
  } {mapping = [#tx]}
  return
}
