// Two buffers swap roles in a loop, and are freed through the loop's results.
// kernel: right
func.func @f(%in: memref<4x32xf32>, %out: memref<4x32xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c31 = arith.constant 31 : index
  scf.forall (%b) in (4) {
    %p = memref.alloc() : memref<32xf32>
    %q = memref.alloc() : memref<32xf32>
    scf.forall (%t) in (32) {
      %v = memref.load %in[%b, %t] : memref<4x32xf32>
      memref.store %v, %p[%t] : memref<32xf32>
    } {mapping = [#gpu.thread<x>]}
    %r:2 = scf.for %k = %c0 to %c3 step %c1 iter_args(%from = %p, %to = %q) -> (memref<32xf32>, memref<32xf32>) {
      scf.forall (%t) in (32) {
        %u = arith.subi %c31, %t : index
        %v = memref.load %from[%u] : memref<32xf32>
        memref.store %v, %to[%t] : memref<32xf32>
      } {mapping = [#gpu.thread<x>]}
      scf.yield %to, %from : memref<32xf32>, memref<32xf32>
    }
    scf.forall (%t) in (32) {
      %v = memref.load %r#0[%t] : memref<32xf32>
      memref.store %v, %out[%b, %t] : memref<4x32xf32>
    } {mapping = [#gpu.thread<x>]}
    memref.dealloc %r#0 : memref<32xf32>
    memref.dealloc %r#1 : memref<32xf32>
  } {mapping = [#gpu.block<x>]}
  return
}
