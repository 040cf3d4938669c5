// Outlining would copy the global.
// refused: its own copy of @g
llvm.mlir.global internal @g(0.0 : f32) : f32
func.func @f(%v: f32) {
  scf.forall (%b) in (1) {
    %p = llvm.mlir.addressof @g : !llvm.ptr
    llvm.store %v, %p : f32, !llvm.ptr
  } {mapping = [#gpu.block<x>]}
  return
}
