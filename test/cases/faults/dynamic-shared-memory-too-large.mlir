// The launch asks for 262144 bytes of dynamic shared memory, and
// a block of sm_80 can have at most 166912.
// error: shared-memory-limit
// verify: fails
func.func @stage(%in: memref<256xf32>, %out: memref<256xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c256 = arith.constant 256 : index
  %bytes = arith.constant 262144 : i32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c256, %sy = %c1, %sz = %c1)
             dynamic_shared_memory_size %bytes {
    %raw = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
    %tile = memref.view %raw[%c0][] : memref<?xi8, #gpu.address_space<workgroup>> to memref<256x256xf32, #gpu.address_space<workgroup>>
    %x = memref.load %in[%tx] : memref<256xf32>
    memref.store %x, %tile[%c1, %tx] : memref<256x256xf32, #gpu.address_space<workgroup>>
    gpu.barrier
    %y = memref.load %tile[%c1, %c0] : memref<256x256xf32, #gpu.address_space<workgroup>>
    memref.store %y, %out[%tx] : memref<256xf32>
    gpu.terminator
  }
  return
}
