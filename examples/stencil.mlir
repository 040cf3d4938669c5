// A five-point average over the inside of a grid, in tiles of 8x32 with ragged
// edges. It has no mapping: try --map=innermost-first.
func.func @stencil(%in: memref<102x202xf32>, %out: memref<102x202xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c32 = arith.constant 32 : index
  %lastRow = arith.constant 101 : index
  %lastColumn = arith.constant 201 : index
  %fifth = arith.constant 0.2 : f32
  scf.parallel (%bi, %bj) = (%c1, %c1) to (%lastRow, %lastColumn) step (%c8, %c32) {
    %height = affine.min affine_map<(d0) -> (8, 101 - d0)>(%bi)
    %width = affine.min affine_map<(d0) -> (32, 201 - d0)>(%bj)
    scf.parallel (%ti, %tj) = (%c0, %c0) to (%height, %width) step (%c1, %c1) {
      %i = arith.addi %bi, %ti : index
      %j = arith.addi %bj, %tj : index
      %up = arith.subi %i, %c1 : index
      %down = arith.addi %i, %c1 : index
      %left = arith.subi %j, %c1 : index
      %right = arith.addi %j, %c1 : index
      %centre = memref.load %in[%i, %j] : memref<102x202xf32>
      %north = memref.load %in[%up, %j] : memref<102x202xf32>
      %south = memref.load %in[%down, %j] : memref<102x202xf32>
      %west = memref.load %in[%i, %left] : memref<102x202xf32>
      %east = memref.load %in[%i, %right] : memref<102x202xf32>
      %vertical = arith.addf %north, %south : f32
      %horizontal = arith.addf %west, %east : f32
      %around = arith.addf %vertical, %horizontal : f32
      %total = arith.addf %around, %centre : f32
      %mean = arith.mulf %total, %fifth : f32
      memref.store %mean, %out[%i, %j] : memref<102x202xf32>
    }
  }
  return
}
