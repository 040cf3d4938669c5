// The condition depends on the thread, by way of a branch and memory.
// refused: not all threads of the launch run this loop alike
func.func @f(%a: memref<64xi32>, %v: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %c64 = arith.constant 64 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%x, %y, %z) in (%sx = %c64, %sy = %c1, %sz = %c1) {
    %p = memref.alloca() : memref<index>
    memref.store %c0, %p[] : memref<index>
    %low = arith.cmpi ult, %x, %c32 : index
    scf.if %low {
      memref.store %c1, %p[] : memref<index>
    }
    %n = memref.load %p[] : memref<index>
    scf.for %k = %c0 to %n step %c1 {
      scf.forall (%i) in (64) {
        memref.store %v, %a[%i] : memref<64xi32>
      } {mapping = [#gpu.thread<x>]}
    }
    gpu.terminator
  }
  return
}
