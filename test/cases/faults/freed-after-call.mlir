// The callee gives the buffer back.
// kernel: right
func.func private @same(%m: memref<32xf32>) -> memref<32xf32> {
  return %m : memref<32xf32>
}
func.func @f(%in: memref<4x32xf32>, %out: memref<4x32xf32>) {
  %c31 = arith.constant 31 : index
  scf.forall (%b) in (4) {
    %p = memref.alloc() : memref<32xf32>
    %s = func.call @same(%p) : (memref<32xf32>) -> memref<32xf32>
    scf.forall (%t) in (32) {
      %v = memref.load %in[%b, %t] : memref<4x32xf32>
      memref.store %v, %s[%t] : memref<32xf32>
    } {mapping = [#gpu.thread<x>]}
    scf.forall (%t) in (32) {
      %u = arith.subi %c31, %t : index
      %v = memref.load %s[%u] : memref<32xf32>
      memref.store %v, %out[%b, %t] : memref<4x32xf32>
    } {mapping = [#gpu.thread<x>]}
    memref.dealloc %s : memref<32xf32>
  } {mapping = [#gpu.block<x>]}
  return
}
