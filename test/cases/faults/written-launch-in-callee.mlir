// A launch two calls away.
// refused: cannot launch another kernel
func.func private @h() {
  %c1 = arith.constant 1 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%x, %y, %z) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    gpu.printf "x"
    gpu.terminator
  }
  return
}
func.func private @g() {
  func.call @h() : () -> ()
  return
}
func.func @f(%out: memref<4x32xf32>, %v: f32) {
  scf.forall (%b) in (4) {
    func.call @g() : () -> ()
    scf.forall (%t) in (32) {
      memref.store %v, %out[%b, %t] : memref<4x32xf32>
    } {mapping = [#gpu.thread<x>]}
  } {mapping = [#gpu.block<x>]}
  return
}
