// Outlining would move the address into the kernel, and copy the global.
// refused: its own copy of @g
llvm.mlir.global internal @g(0.0 : f32) : f32
func.func @f(%v: f32) {
  %p = llvm.mlir.addressof @g : !llvm.ptr
  scf.forall (%b) in (1) {
    llvm.store %v, %p : f32, !llvm.ptr
  } {mapping = [#gpu.block<x>]}
  return
}
