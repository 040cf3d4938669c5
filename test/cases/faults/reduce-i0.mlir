// A reduction of zero bytes. `map --policy coalesced` must not die of it either.
// flags: --map=coalesced
// never: internal-error
func.func @f(%a: memref<4x64xf32>, %v: f32, %z: i0) -> i0 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c64 = arith.constant 64 : index
  %r = scf.parallel (%b) = (%c0) to (%c4) step (%c1) init(%z) -> i0 {
    scf.parallel (%i) = (%c0) to (%c64) step (%c1) {
      memref.store %v, %a[%b, %i] : memref<4x64xf32>
    }
    scf.reduce(%z : i0) {
    ^bb0(%x: i0, %y: i0):
      scf.reduce.return %x : i0
    }
  }
  return %r : i0
}
