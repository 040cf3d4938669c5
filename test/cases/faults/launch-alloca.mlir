// An alloca of the launch belongs to each thread, so all fill it, and none race.
// kernel: right
// never: data-race
func.func @f(%in: memref<4x32xf32>, %out: memref<4x32xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c32 = arith.constant 32 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c4, %gy = %c1, %gz = %c1)
             threads(%x, %y, %z) in (%sx = %c32, %sy = %c1, %sz = %c1) {
    %p = memref.alloca() : memref<2xf32>
    scf.forall (%b) in (4) {
      %s = memref.load %in[%b, %c0] : memref<4x32xf32>
      memref.store %s, %p[%c0] : memref<2xf32>
      scf.forall (%t) in (32) {
        %own = memref.load %in[%b, %t] : memref<4x32xf32>
        memref.store %own, %p[%c1] : memref<2xf32>
        %v = memref.load %p[%c0] : memref<2xf32>
        %w = memref.load %p[%c1] : memref<2xf32>
        %sum = arith.addf %v, %w : f32
        memref.store %sum, %out[%b, %t] : memref<4x32xf32>
      } {mapping = [#gpu.thread<x>]}
    } {mapping = [#gpu.block<x>]}
    gpu.terminator
  }
  return
}
