// C += A * B. Each block computes an 8x32 tile of C, one element a thread.
#block_x = #gpu.loop_dim_map<processor = block_x, map = (d0) -> (d0), bound = (d0) -> (d0)>
#block_y = #gpu.loop_dim_map<processor = block_y, map = (d0) -> (d0), bound = (d0) -> (d0)>
#thread_x = #gpu.loop_dim_map<processor = thread_x, map = (d0) -> (d0), bound = (d0) -> (d0)>
#thread_y = #gpu.loop_dim_map<processor = thread_y, map = (d0) -> (d0), bound = (d0) -> (d0)>

func.func @matmul(%A: memref<256x64xf32>, %B: memref<64x512xf32>, %C: memref<256x512xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c32 = arith.constant 32 : index
  %M = arith.constant 256 : index
  %N = arith.constant 512 : index
  %K = arith.constant 64 : index
  scf.parallel (%bi, %bj) = (%c0, %c0) to (%M, %N) step (%c8, %c32) {
    scf.parallel (%ti, %tj) = (%c0, %c0) to (%c8, %c32) step (%c1, %c1) {
      %i = arith.addi %bi, %ti : index
      %j = arith.addi %bj, %tj : index
      %init = memref.load %C[%i, %j] : memref<256x512xf32>
      %dot = scf.for %k = %c0 to %K step %c1 iter_args(%acc = %init) -> f32 {
        %a = memref.load %A[%i, %k] : memref<256x64xf32>
        %b = memref.load %B[%k, %j] : memref<64x512xf32>
        %product = arith.mulf %a, %b : f32
        %sum = arith.addf %acc, %product : f32
        scf.yield %sum : f32
      }
      memref.store %dot, %C[%i, %j] : memref<256x512xf32>
    } {mapping = [#thread_y, #thread_x]}
  } {mapping = [#block_y, #block_x]}
  return
}
