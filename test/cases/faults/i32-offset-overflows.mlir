// The offset is computed in i32 and wraps below 0 from block
// 2097152 on, so the store leaves the buffer.
// finds: out-of-bounds
func.func @wipe(%a: memref<3072000000xi8>, %v: i8) {
  %c1 = arith.constant 1 : index
  %c1024 = arith.constant 1024 : index
  %blocks = arith.constant 3000000 : index
  %size = arith.constant 1024 : i32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %blocks, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1024, %sy = %c1, %sz = %c1) {
    %b = arith.index_cast %bx : index to i32
    %t = arith.index_cast %tx : index to i32
    %base = arith.muli %b, %size : i32
    %off = arith.addi %base, %t : i32
    %at = arith.index_cast %off : i32 to index
    memref.store %v, %a[%at] : memref<3072000000xi8>
    gpu.terminator
  }
  return
}
