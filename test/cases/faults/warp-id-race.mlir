// Each warp has one element, and its lanes store different values.
// error: data-race
func.func @f(%a: memref<2xindex>) {
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%x, %y, %z) in (%sx = %c64, %sy = %c1, %sz = %c1) {
    %w = gpu.subgroup_id : index
    memref.store %x, %a[%w] : memref<2xindex>
    gpu.terminator
  }
  return
}
