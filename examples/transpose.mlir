// A transpose through workgroup memory: one thread loop fills a tile, and the
// next empties it. Upstream leaves this on the CPU; Loopmap shares the tile and
// adds the barrier. The padding column avoids bank conflicts.
#block_x = #gpu.loop_dim_map<processor = block_x, map = (d0) -> (d0), bound = (d0) -> (d0)>
#block_y = #gpu.loop_dim_map<processor = block_y, map = (d0) -> (d0), bound = (d0) -> (d0)>
#thread_x = #gpu.loop_dim_map<processor = thread_x, map = (d0) -> (d0), bound = (d0) -> (d0)>
#thread_y = #gpu.loop_dim_map<processor = thread_y, map = (d0) -> (d0), bound = (d0) -> (d0)>
!tile = memref<32x33xf32, #gpu.address_space<workgroup>>

func.func @transpose(%in: memref<128x256xf32>, %out: memref<256x128xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %rows = arith.constant 128 : index
  %columns = arith.constant 256 : index
  scf.parallel (%bi, %bj) = (%c0, %c0) to (%rows, %columns) step (%c32, %c32) {
    %tile = memref.alloca() : !tile
    scf.parallel (%y, %x) = (%c0, %c0) to (%c32, %c32) step (%c1, %c1) {
      %i = arith.addi %bi, %y : index
      %j = arith.addi %bj, %x : index
      %value = memref.load %in[%i, %j] : memref<128x256xf32>
      memref.store %value, %tile[%y, %x] : !tile
    } {mapping = [#thread_y, #thread_x]}
    scf.parallel (%y, %x) = (%c0, %c0) to (%c32, %c32) step (%c1, %c1) {
      %i = arith.addi %bj, %y : index
      %j = arith.addi %bi, %x : index
      %value = memref.load %tile[%x, %y] : !tile
      memref.store %value, %out[%i, %j] : memref<256x128xf32>
    } {mapping = [#thread_y, #thread_x]}
  } {mapping = [#block_y, #block_x]}
  return
}
