// Each thread would get a buffer of its own.
// kernel: right
func.func @f(%in: memref<32xf32>, %out: memref<32xf32>) {
  %last = arith.constant 31 : i64
  %count = arith.constant 32 : i64
  scf.forall (%b) in (1) {
    %p = llvm.alloca %count x f32 : (i64) -> !llvm.ptr
    scf.forall (%t) in (32) {
      %i = arith.index_cast %t : index to i64
      %at = llvm.getelementptr %p[%i] : (!llvm.ptr, i64) -> !llvm.ptr, f32
      %v = memref.load %in[%t] : memref<32xf32>
      llvm.store %v, %at : f32, !llvm.ptr
    } {mapping = [#gpu.thread<x>]}
    scf.forall (%t) in (32) {
      %at = llvm.getelementptr %p[%last] : (!llvm.ptr, i64) -> !llvm.ptr, f32
      %v = llvm.load %at : !llvm.ptr -> f32
      memref.store %v, %out[%t] : memref<32xf32>
    } {mapping = [#gpu.thread<x>]}
  } {mapping = [#gpu.block<x>]}
  return
}
