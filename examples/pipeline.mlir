// RUN: mlir-opt %s -cse -canonicalize -convert-parallel-loops-to-gpu -gpu-kernel-outlining
// mlir-opt exits 0 on this pipeline, and makes no kernel. `loopmap trace` says why.
#block_x = #gpu.loop_dim_map<processor = block_x, map = (d0) -> (d0), bound = (d0) -> (d0)>
#thread_x = #gpu.loop_dim_map<processor = thread_x, map = (d0) -> (d0), bound = (d0) -> (d0)>

func.func @fill(%a: memref<64x256xf32>, %v: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %c256 = arith.constant 256 : index
  scf.parallel (%row) = (%c0) to (%c64) step (%c1) {
    scf.parallel (%column) = (%c0) to (%c256) step (%c1) {
      memref.store %v, %a[%row, %column] : memref<64x256xf32>
    } {mapping = [#thread_x]}
  } {mapping = [#block_x]}
  return
}
