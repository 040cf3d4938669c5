// An aligned cluster op needs every lane, not the leader alone.
// flags: --target sm_90
// kernel: right
func.func @f(%o: memref<4x128xf32>, %v: f32) {
  scf.forall (%b) in (4) {
    nvvm.cluster.arrive {aligned}
    nvvm.cluster.wait {aligned}
    scf.forall (%t) in (128) {
      memref.store %v, %o[%b, %t] : memref<4x128xf32>
    } {mapping = [#gpu.thread<x>]}
  } {mapping = [#gpu.block<x>]}
  return
}
