// The loops write and read other rows, so they need no barrier between blocks.
// kernel: right
// launch: 4x8x1 1x1x1
func.func @f(%a: memref<4x16xi32>, %o: memref<4x8xi32>, %v: i32) {
  %c2 = arith.constant 2 : index
  scf.forall (%b) in (4) {
    scf.forall (%t) in (8) {
      %even = arith.muli %t, %c2 : index
      memref.store %v, %a[%b, %even] : memref<4x16xi32>
    } {mapping = [#gpu.block<y>]}
    scf.forall (%t) in (8) {
      %odd = affine.apply affine_map<(d0) -> (15 - 2 * d0)>(%t)
      %w = memref.load %a[%b, %odd] : memref<4x16xi32>
      memref.store %w, %o[%b, %t] : memref<4x8xi32>
    } {mapping = [#gpu.block<y>]}
  } {mapping = [#gpu.block<x>]}
  return
}
