// Names that a printer would also choose, and results that are used by number.
func.func @f(%arg1: memref<40xi32>, %arg2: i32) -> (i32, i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %0 = memref.cast %arg1 : memref<40xi32> to memref<?xi32>
  %1 = memref.dim %0, %c0 : memref<?xi32>
  %r:2 = scf.parallel (%i) = (%c0) to (%1) step (%c1) init (%arg2, %arg2) -> (i32, i32) {
    // one element
    %x = memref.load %0[%i] : memref<?xi32>
    scf.reduce(%x, %x : i32, i32) {
    ^bb0(%p: i32, %q: i32):
      %s = arith.addi %p, %q : i32 // the sum
      scf.reduce.return %s : i32
    }, {
    ^bb0(%p: i32, %q: i32):
      %m = arith.maxsi %p, %q : i32
      scf.reduce.return %m : i32
    }
  }
  %2 = arith.addi %r#0, %r#1 : i32
  return %2, %r#1 : i32, i32
}
