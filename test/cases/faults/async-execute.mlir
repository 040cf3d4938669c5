// The buffer comes through async.execute.
// never: internal-error
func.func @f() {
  %t0, %r = async.execute -> !async.value<memref<1xi32>> {
    %buf = memref.alloc() : memref<1xi32>
    async.yield %buf : memref<1xi32>
  }
  %out = memref.alloc() : memref<1xi32>
  %c1 = arith.constant 1 : index
  %t = async.execute (%r as %m : !async.value<memref<1xi32>>) {
    gpu.launch blocks(%a, %b, %c) in (%d = %c1, %e = %c1, %f = %c1) threads(%x, %y, %z) in (%g = %c1, %h = %c1, %i = %c1) {
      %v = memref.load %m[%x] : memref<1xi32>
      memref.store %v, %out[%x] : memref<1xi32>
      gpu.terminator
    }
    async.yield
  }
  return
}
