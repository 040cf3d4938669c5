// The lanes of a warp store one value, which is no error.
// kernel: right
func.func @f(%a: memref<2xindex>, %in: memref<1xindex>) {
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) {
    scf.forall (%b) in (1) {
      %v = memref.load %in[%b] : memref<1xindex>
      %w = gpu.subgroup_id : index
      %x = arith.addi %v, %w : index
      memref.store %x, %a[%w] : memref<2xindex>
    } {mapping = [#gpu.block<x>]}
    gpu.terminator
  }
  return
}
