// The product wraps, so threads 0 and 16 meet.
// error: data-race
func.func @f(%a: memref<16xindex>) {
  %c1 = arith.constant 1 : index
  %c28 = arith.constant 28 : index
  %c32 = arith.constant 32 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%x, %y, %z) in (%sx = %c32, %sy = %c1, %sz = %c1) {
    %t = arith.index_cast %x : index to i32
    %big = arith.constant 268435456 : i32
    %p = arith.muli %t, %big : i32
    %u = arith.index_castui %p : i32 to index
    %i = arith.shrui %u, %c28 : index
    memref.store %x, %a[%i] : memref<16xindex>
    gpu.terminator
  }
  return
}
