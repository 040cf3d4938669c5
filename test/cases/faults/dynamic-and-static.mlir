// The two kinds of workgroup memory share one limit.
// error: shared-memory-limit
func.func @f(%v: f32) {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c64 = arith.constant 64 : index
  %bytes = arith.constant 140000 : i32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c4, %gy = %c1, %gz = %c1)
             threads(%x, %y, %z) in (%sx = %c64, %sy = %c1, %sz = %c1)
             dynamic_shared_memory_size %bytes
             workgroup(%w: memref<8192xf32, #gpu.address_space<workgroup>>) {
    memref.store %v, %w[%x] : memref<8192xf32, #gpu.address_space<workgroup>>
    gpu.terminator
  }
  return
}
