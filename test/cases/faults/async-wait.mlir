// Every thread must commit and wait, not the leader alone.
// Each thread starts a copy; the wait between the loops is for all of them.
// kernel: right
func.func @f(%in: memref<4x256xf32>, %out: memref<4x64xf32>) {
  %c4 = arith.constant 4 : index
  %c255 = arith.constant 255 : index
  scf.forall (%b) in (4) {
    %tile = memref.alloc() : memref<256xf32, #gpu.address_space<workgroup>>
    scf.forall (%t) in (64) {
      %o = arith.muli %t, %c4 : index
      %k = nvgpu.device_async_copy %in[%b, %o], %tile[%o], 4 : memref<4x256xf32> to memref<256xf32, #gpu.address_space<workgroup>>
    } {mapping = [#gpu.thread<x>]}
    %g = nvgpu.device_async_create_group
    nvgpu.device_async_wait %g
    scf.forall (%t) in (64) {
      %r = arith.subi %c255, %t : index
      %v = memref.load %tile[%r] : memref<256xf32, #gpu.address_space<workgroup>>
      memref.store %v, %out[%b, %t] : memref<4x64xf32>
    } {mapping = [#gpu.thread<x>]}
  } {mapping = [#gpu.block<x>]}
  return
}
