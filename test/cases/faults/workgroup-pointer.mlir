// The host has no workgroup memory to point to.
// refused: can pass only global memory
func.func @f(%v: f32, %p: !llvm.ptr<3>) {
  scf.forall (%b) in (1) {
    llvm.store %v, %p : f32, !llvm.ptr<3>
  } {mapping = [#gpu.block<x>]}
  return
}
