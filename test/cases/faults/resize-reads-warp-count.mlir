// The launch reads gpu.num_subgroups, so a script must not resize it.
// kernel: right
module attributes {transform.with_named_sequence} {
func.func @f(%a: memref<64xindex>) {
  %c1 = arith.constant 1 : index
  %c128 = arith.constant 128 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %c128, %sy = %c1, %sz = %c1) {
    %n = gpu.num_subgroups : index
    scf.forall (%i) in (64) {
      memref.store %n, %a[%i] : memref<64xindex>
    } {mapping = [#gpu.thread<x>]}
    gpu.terminator
  }
  return
}
transform.named_sequence @__transform_main(%r: !transform.any_op {transform.readonly}) {
  %l = transform.structured.match ops{["gpu.launch"]} in %r : (!transform.any_op) -> !transform.any_op
  %m = transform.gpu.map_nested_forall_to_threads %l block_dims = [64, 1, 1] : (!transform.any_op) -> !transform.any_op
  transform.yield
}
}
