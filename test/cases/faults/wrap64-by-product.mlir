// The index is 0 for threads 0 and 4, whatever a proof makes of it.
// never: out-of-bounds
func.func @f(%a: memref<4xindex>) {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c32 = arith.constant 32 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%x, %y, %z) in (%sx = %c32, %sy = %c1, %sz = %c1) {
    %big = arith.constant 1152921504606846976 : index
    %p = arith.muli %x, %big : index
    %q = arith.muli %p, %c4 : index
    %i = arith.divui %q, %big : index
    %j = arith.divui %i, %c4 : index
    %v = memref.load %a[%j] : memref<4xindex>
    gpu.terminator
  }
  return
}
