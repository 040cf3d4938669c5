// %samples and @gains are plain host memory, so the kernel
// faults with CUDA_ERROR_ILLEGAL_ADDRESS; register them, or copy them to gpu.alloc memory.
// finds: host-memory
#bx = #gpu.loop_dim_map<processor = block_x, map = (d0) -> (d0), bound = (d0) -> (d0)>
#tx = #gpu.loop_dim_map<processor = thread_x, map = (d0) -> (d0), bound = (d0) -> (d0)>
memref.global "private" @gains : memref<4xf32> = dense<[1.0, 2.0, 3.0, 4.0]>
func.func @main() -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c128 = arith.constant 128 : index
  %half = arith.constant 0.5 : f32
  %gains = memref.get_global @gains : memref<4xf32>
  %samples = memref.alloc() : memref<4x128xf32>
  linalg.fill ins(%half : f32) outs(%samples : memref<4x128xf32>)
  scf.parallel (%ch) = (%c0) to (%c4) step (%c1) {
    scf.parallel (%t) = (%c0) to (%c128) step (%c1) {
      %g = memref.load %gains[%ch] : memref<4xf32>
      %x = memref.load %samples[%ch, %t] : memref<4x128xf32>
      %y = arith.mulf %x, %g : f32
      memref.store %y, %samples[%ch, %t] : memref<4x128xf32>
    } {mapping = [#tx]}
  } {mapping = [#bx]}
  %first = memref.load %samples[%c1, %c0] : memref<4x128xf32>
  memref.dealloc %samples : memref<4x128xf32>
  return %first : f32
}
