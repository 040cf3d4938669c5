// A barrier must part the load from the atomics of all threads.
// kernel: right
func.func @f(%a: memref<42xi32>) {
  %c1 = arith.constant 1 : index
  %c41 = arith.constant 41 : index
  %c42 = arith.constant 42 : index
  %c64 = arith.constant 64 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) {
    %slot = memref.alloca() : memref<index>
    memref.store %tx, %slot[] : memref<index>
    scf.forall (%b) in (1) {
      %v = memref.load %a[%c41] : memref<42xi32>
      %t = memref.load %slot[] : memref<index>
      %k = arith.remui %t, %c42 : index
      %old = memref.atomic_rmw addi %v, %a[%k] : (i32, memref<42xi32>) -> i32
    } {mapping = [#gpu.block<x>]}
    gpu.terminator
  }
  return
}
