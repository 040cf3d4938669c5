// This CUDA-style block sum is right: no finding,
// and verify runs it.
// finds: nothing
// verify: same
func.func @block_sums(%in: memref<4x256xi32>, %out: memref<4xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c128 = arith.constant 128 : index
  %c256 = arith.constant 256 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c4, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c256, %sy = %c1, %sz = %c1)
             workgroup(%acc: memref<256xi32, #gpu.address_space<workgroup>>) {
    %x = memref.load %in[%bx, %tx] : memref<4x256xi32>
    memref.store %x, %acc[%tx] : memref<256xi32, #gpu.address_space<workgroup>>
    gpu.barrier
    %last = scf.while (%gap = %c128) : (index) -> index {
      %more = arith.cmpi ugt, %gap, %c0 : index
      scf.condition(%more) %gap : index
    } do {
    ^bb0(%gap: index):
      %busy = arith.cmpi ult, %tx, %gap : index
      scf.if %busy {
        %peer = arith.addi %tx, %gap : index
        %p = memref.load %acc[%tx] : memref<256xi32, #gpu.address_space<workgroup>>
        %q = memref.load %acc[%peer] : memref<256xi32, #gpu.address_space<workgroup>>
        %s = arith.addi %p, %q : i32
        memref.store %s, %acc[%tx] : memref<256xi32, #gpu.address_space<workgroup>>
      }
      gpu.barrier // the one in the loop
      %half = arith.shrui %gap, %c1 : index
      scf.yield %half : index
    }
    %first = arith.cmpi eq, %tx, %c0 : index
    scf.if %first {
      %total = memref.load %acc[%c0] : memref<256xi32, #gpu.address_space<workgroup>>
      memref.store %total, %out[%bx] : memref<4xi32>
    }
    gpu.terminator
  }
  return
}
