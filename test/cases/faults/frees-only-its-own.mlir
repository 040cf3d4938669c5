// A flag keeps the deallocation from the host's buffer.
// kernel: right
func.func @f(%in: memref<4xf32>, %out: memref<4xf32>) {
  %c1 = arith.constant 1 : index
  scf.forall (%b) in (4) {
    %isOwn = arith.cmpi eq, %b, %c1 : index
    %m = scf.if %isOwn -> memref<4xf32> {
      %new = memref.alloc() : memref<4xf32>
      memref.copy %in, %new : memref<4xf32> to memref<4xf32>
      scf.yield %new : memref<4xf32>
    } else {
      scf.yield %in : memref<4xf32>
    }
    %v = memref.load %m[%b] : memref<4xf32>
    memref.store %v, %out[%b] : memref<4xf32>
    scf.if %isOwn {
      memref.dealloc %m : memref<4xf32>
    }
  } {mapping = [#gpu.block<x>]}
  return
}
