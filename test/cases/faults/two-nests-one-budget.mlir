// Two nests in one launch take 32 KiB each.
// refused: do not fit in what is left of the 49152 bytes
func.func @f(%a: memref<4x64xf32>, %o: memref<4x64xf32>, %v: f32) {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c64 = arith.constant 64 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c4, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) {
    scf.forall (%b) in (4) {
      %t = memref.alloca() : memref<8192xf32>
      scf.forall (%i) in (64) {
        memref.store %v, %t[%i] : memref<8192xf32>
      } {mapping = [#gpu.thread<x>]}
      scf.forall (%i) in (64) {
        %k = affine.apply affine_map<(d0) -> (63 - d0)>(%i)
        %x = memref.load %t[%k] : memref<8192xf32>
        memref.store %x, %a[%b, %i] : memref<4x64xf32>
      } {mapping = [#gpu.thread<x>]}
    } {mapping = [#gpu.block<x>]}
    scf.forall (%b) in (4) {
      %t = memref.alloca() : memref<8192xf32>
      scf.forall (%i) in (64) {
        memref.store %v, %t[%i] : memref<8192xf32>
      } {mapping = [#gpu.thread<x>]}
      scf.forall (%i) in (64) {
        %k = affine.apply affine_map<(d0) -> (63 - d0)>(%i)
        %x = memref.load %t[%k] : memref<8192xf32>
        memref.store %x, %o[%b, %i] : memref<4x64xf32>
      } {mapping = [#gpu.thread<x>]}
    } {mapping = [#gpu.block<x>]}
    gpu.terminator
  }
  return
}
