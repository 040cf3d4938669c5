// A mapped loop calls a function that holds another. Never a launch inside a launch.
// kernel: right
#bx = #gpu.loop_dim_map<processor = block_x, map = (d0) -> (d0), bound = (d0) -> (d0)>
#tx = #gpu.loop_dim_map<processor = thread_x, map = (d0) -> (d0), bound = (d0) -> (d0)>
func.func @row(%a: memref<4x64xf32>, %b: index, %v: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %c32 = arith.constant 32 : index
  %c64 = arith.constant 64 : index
  scf.parallel (%i) = (%c0) to (%c64) step (%c1) {
    memref.store %v, %a[%b, %i] : memref<4x64xf32>
  } {mapping = [#tx]}
  return
}
func.func @f(%a: memref<4x64xf32>, %v: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %c32 = arith.constant 32 : index
  %c64 = arith.constant 64 : index
  scf.parallel (%b) = (%c0) to (%c4) step (%c1) {
    func.call @row(%a, %b, %v) : (memref<4x64xf32>, index, f32) -> ()
  } {mapping = [#bx]}
  return
}
