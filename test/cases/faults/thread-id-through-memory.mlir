// The condition depends on the thread, by way of an alloca.
// refused: not all threads of the launch run this loop alike
func.func @f(%a: memref<64xi32>, %v: i32) {
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %c64 = arith.constant 64 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) {
    %p = memref.alloca() : memref<index>
    memref.store %tx, %p[] : memref<index>
    %t = memref.load %p[] : memref<index>
    %c = arith.cmpi slt, %t, %c32 : index
    scf.if %c {
      scf.forall (%i) in (64) {
        memref.store %v, %a[%i] : memref<64xi32>
      } {mapping = [#gpu.thread<x>]}
    }
    gpu.terminator
  }
  return
}
