// Typical mistakes. mlir-opt --convert-parallel-loops-to-gpu reports none of them.
#block_x = #gpu.loop_dim_map<processor = block_x, map = (d0) -> (d0), bound = (d0) -> (d0)>
#thread_x = #gpu.loop_dim_map<processor = thread_x, map = (d0) -> (d0), bound = (d0) -> (d0)>
#thread_y = #gpu.loop_dim_map<processor = thread_y, map = (d0) -> (d0), bound = (d0) -> (d0)>

// Every thread repeats the update of %b.
func.func @update_after_loop(%a: memref<4x32xf32>, %b: memref<4xf32>, %v: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c32 = arith.constant 32 : index
  scf.parallel (%i) = (%c0) to (%c4) step (%c1) {
    scf.parallel (%j) = (%c0) to (%c32) step (%c1) {
      memref.store %v, %a[%i, %j] : memref<4x32xf32>
    } {mapping = [#thread_x]}
    %old = memref.load %b[%i] : memref<4xf32>
    %new = arith.addf %old, %v : f32
    memref.store %new, %b[%i] : memref<4xf32>
  } {mapping = [#block_x]}
  return
}

// Both dimensions are on block_x.
func.func @same_processor(%a: memref<4x32xf32>, %v: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c32 = arith.constant 32 : index
  scf.parallel (%i, %j) = (%c0, %c0) to (%c4, %c32) step (%c1, %c1) {
    memref.store %v, %a[%i, %j] : memref<4x32xf32>
  } {mapping = [#block_x, #block_x]}
  return
}

// The number of threads depends on the block.
func.func @triangle(%a: memref<33x33xf32>, %v: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c33 = arith.constant 33 : index
  scf.parallel (%i) = (%c0) to (%c33) step (%c1) {
    scf.parallel (%j) = (%c0) to (%i) step (%c1) {
      memref.store %v, %a[%i, %j] : memref<33x33xf32>
    } {mapping = [#thread_x]}
  } {mapping = [#block_x]}
  return
}

// A block cannot hold 64 x 32 threads.
func.func @too_many_threads(%a: memref<64x32xf32>, %v: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %c64 = arith.constant 64 : index
  scf.parallel (%i, %j) = (%c0, %c0) to (%c64, %c32) step (%c1, %c1) {
    memref.store %v, %a[%i, %j] : memref<64x32xf32>
  } {mapping = [#thread_y, #thread_x]}
  return
}
