// The other stride is not known, and is not 1.
// finds: uncoalesced-access
func.func @f(%a: memref<?x?xf32, strided<[1, ?]>>, %v: f32) {
  scf.forall (%i, %j) in (32, 32) {
    memref.store %v, %a[%i, %j] : memref<?x?xf32, strided<[1, ?]>>
  } {mapping = [#gpu.thread<y>, #gpu.thread<x>]}
  return
}
