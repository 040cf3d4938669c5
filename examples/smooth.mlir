// Averages each element with its right neighbour, in one flat loop with no
// mapping. docs/tutorial.md takes it to a verified kernel.
func.func @smooth(%in: memref<512x1024xf32>, %out: memref<512x1024xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c512 = arith.constant 512 : index
  %c1023 = arith.constant 1023 : index
  %half = arith.constant 0.5 : f32
  scf.parallel (%i, %j) = (%c0, %c0) to (%c512, %c1023) step (%c1, %c1) {
    %next = arith.addi %j, %c1 : index
    %here = memref.load %in[%i, %j] : memref<512x1024xf32>
    %right = memref.load %in[%i, %next] : memref<512x1024xf32>
    %sum = arith.addf %here, %right : f32
    %mean = arith.mulf %sum, %half : f32
    memref.store %mean, %out[%i, %j] : memref<512x1024xf32>
  }
  return
}
