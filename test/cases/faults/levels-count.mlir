// Each thread adds one, also after `--levels thread` and a second lowering.
// kernel: right
func.func @f(%count: memref<4xi32>) {
  %one = arith.constant 1 : i32
  scf.forall (%b) in (4) {
    scf.forall (%t) in (32) {
      %old = memref.atomic_rmw addi %one, %count[%b] : (i32, memref<4xi32>) -> i32
    } {mapping = [#gpu.thread<x>]}
  } {mapping = [#gpu.block<x>]}
  return
}
