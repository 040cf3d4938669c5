func.func @sample(%a: memref<8x2048xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c2048 = arith.constant 2048 : index
  scf.parallel (%i) = (%c0) to (%c8) step (%c1) {
    scf.parallel (%j) = (%c0) to (%c2048) step (%c1) {
      %v = toy.sample %j
      memref.store %v, %a[%i, %j] : memref<8x2048xf32>
    }
  }
  return
}
