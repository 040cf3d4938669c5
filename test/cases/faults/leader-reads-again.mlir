// LLVM would move the leader's second load up to where all threads make it.
// kernel: right
func.func @f(%a: memref<2x96xi32>, %b: memref<2xi32>, %v: i32) {
  scf.forall (%i) in (2) {
    %s = memref.alloca() : memref<i32>
    memref.store %v, %s[] : memref<i32>
    scf.forall (%t) in (96) {
      memref.store %v, %a[%i, %t] : memref<2x96xi32>
    } {mapping = [#gpu.thread<x>]}
    %w = memref.load %s[] : memref<i32>
    memref.store %w, %b[%i] : memref<2xi32>
  } {mapping = [#gpu.block<x>]}
  return
}
