// This gpu.launch asks for 90000 blocks in y, where the limit is
// 65535; put them on x.
// error: launch-limit
func.func @clear_rows(%a: memref<90000x128xi8>, %v: i8) {
  %c1 = arith.constant 1 : index
  %c128 = arith.constant 128 : index
  %rows = arith.constant 90000 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %rows, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c128, %sy = %c1, %sz = %c1) {
    memref.store %v, %a[%by, %tx] : memref<90000x128xi8>
    gpu.terminator
  }
  return
}
