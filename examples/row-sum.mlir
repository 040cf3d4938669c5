// Adds each row of a matrix to a running total: a block for each row, and a
// reduction across its threads. Upstream drops the init; Loopmap keeps it.
#block_x = #gpu.loop_dim_map<processor = block_x, map = (d0) -> (d0), bound = (d0) -> (d0)>
#thread_x = #gpu.loop_dim_map<processor = thread_x, map = (d0) -> (d0), bound = (d0) -> (d0)>

func.func @row_sum(%matrix: memref<64x256xf32>, %totals: memref<64xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = arith.constant 64 : index
  %columns = arith.constant 256 : index
  scf.parallel (%row) = (%c0) to (%rows) step (%c1) {
    %before = memref.load %totals[%row] : memref<64xf32>
    %total = scf.parallel (%column) = (%c0) to (%columns) step (%c1) init (%before) -> f32 {
      %value = memref.load %matrix[%row, %column] : memref<64x256xf32>
      scf.reduce(%value : f32) {
      ^bb0(%left: f32, %right: f32):
        %sum = arith.addf %left, %right : f32
        scf.reduce.return %sum : f32
      }
    } {mapping = [#thread_x]}
    memref.store %total, %totals[%row] : memref<64xf32>
  } {mapping = [#block_x]}
  return
}
