// y = a * x + y for any length, in tiles of 256. It has no mapping: try --map.
func.func @saxpy(%a: f32, %x: memref<?xf32>, %y: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c256 = arith.constant 256 : index
  %n = memref.dim %x, %c0 : memref<?xf32>
  scf.parallel (%tile) = (%c0) to (%n) step (%c256) {
    %width = affine.min affine_map<(d0)[s0] -> (256, s0 - d0)>(%tile)[%n]
    scf.parallel (%t) = (%c0) to (%width) step (%c1) {
      %i = arith.addi %tile, %t : index
      %xi = memref.load %x[%i] : memref<?xf32>
      %yi = memref.load %y[%i] : memref<?xf32>
      %scaled = arith.mulf %a, %xi : f32
      %sum = arith.addf %scaled, %yi : f32
      memref.store %sum, %y[%i] : memref<?xf32>
    }
  }
  return
}
