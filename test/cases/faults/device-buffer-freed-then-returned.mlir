// @ramp frees %out and then returns it, so the read in @main
// is a use after free.
// error: use-after-free
func.func @ramp() -> memref<128xi32> {
  %c1 = arith.constant 1 : index
  %c128 = arith.constant 128 : index
  %out = gpu.alloc host_shared () : memref<128xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c128, %sy = %c1, %sz = %c1) {
    %v = arith.index_cast %tx : index to i32
    memref.store %v, %out[%tx] : memref<128xi32>
    gpu.terminator
  }
  gpu.dealloc %out : memref<128xi32>
  return %out : memref<128xi32>
}
func.func @main() -> i32 {
  %c7 = arith.constant 7 : index
  %r = call @ramp() : () -> memref<128xi32>
  %x = memref.load %r[%c7] : memref<128xi32>
  return %x : i32
}
