// These registers are the thread and block ids.
// error: out-of-bounds
func.func @f(%a: memref<63xi32>) {
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%x, %y, %z) in (%sx = %c64, %sy = %c1, %sz = %c1) {
    %t = nvvm.read.ptx.sreg.tid.x : i32
    %i = arith.index_cast %t : i32 to index
    memref.store %t, %a[%i] : memref<63xi32>
    gpu.terminator
  }
  return
}
