// The buffer must stay on the heap.
// kernel: right
func.func private @release(%m: memref<32xf32>) {
  memref.dealloc %m : memref<32xf32>
  return
}
func.func @f(%in: memref<4x32xf32>, %out: memref<4x32xf32>) {
  %c31 = arith.constant 31 : index
  scf.forall (%b) in (4) {
    %p = memref.alloc() : memref<32xf32>
    %s = memref.cast %p : memref<32xf32> to memref<32xf32>
    scf.forall (%t) in (32) {
      %v = memref.load %in[%b, %t] : memref<4x32xf32>
      memref.store %v, %s[%t] : memref<32xf32>
    } {mapping = [#gpu.thread<x>]}
    scf.forall (%t) in (32) {
      %u = arith.subi %c31, %t : index
      %v = memref.load %s[%u] : memref<32xf32>
      memref.store %v, %out[%b, %t] : memref<4x32xf32>
    } {mapping = [#gpu.thread<x>]}
    func.call @release(%p) : (memref<32xf32>) -> ()
  } {mapping = [#gpu.block<x>]}
  return
}
