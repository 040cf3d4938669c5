// A thread forall with no iterations.
// finds: empty-loop
func.func @stamp(%a: memref<4x64xi32>, %hits: memref<4xi32>, %v: i32, %n: index) {
  scf.forall (%r) in (4) {
    scf.forall (%c) in (0) {
      memref.store %v, %a[%r, %c] : memref<4x64xi32>
    } {mapping = [#gpu.thread<x>]}
  } {mapping = [#gpu.block<x>]}
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %l = transform.gpu.map_forall_to_blocks %f generate_gpu_launch : (!transform.any_op) -> !transform.any_op
    %t = transform.gpu.map_nested_forall_to_threads %l block_dims = [64, 1, 1] : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
