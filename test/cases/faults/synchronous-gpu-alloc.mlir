// On MLIR 22, gpu-to-llvm leaves a gpu.alloc, gpu.memcpy or
// gpu.dealloc without a token unlowered; outline first and run gpu-async-region, or add tokens.
// finds: unlowered-op no-error
#bx = #gpu.loop_dim_map<processor = block_x, map = (d0) -> (d0), bound = (d0) -> (d0)>
#tx = #gpu.loop_dim_map<processor = thread_x, map = (d0) -> (d0), bound = (d0) -> (d0)>
func.func @flip_sign(%host: memref<8x128xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c128 = arith.constant 128 : index
  %dev = gpu.alloc () : memref<8x128xf32>
  gpu.memcpy %dev, %host : memref<8x128xf32>, memref<8x128xf32>
  scf.parallel (%r) = (%c0) to (%c8) step (%c1) {
    scf.parallel (%c) = (%c0) to (%c128) step (%c1) {
      %x = memref.load %dev[%r, %c] : memref<8x128xf32>
      %y = arith.negf %x : f32
      memref.store %y, %dev[%r, %c] : memref<8x128xf32>
    } {mapping = [#tx]}
  } {mapping = [#bx]}
  gpu.memcpy %host, %dev : memref<8x128xf32>, memref<8x128xf32>
  gpu.dealloc %dev : memref<8x128xf32>
  return
}
