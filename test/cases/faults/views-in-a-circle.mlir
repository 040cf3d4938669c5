// Valid in a graph region; every command must end.
// never: internal-error
%v = arith.constant 1.0 : f32
%m = memref.transpose %n (i) -> (i) : memref<?xf32> to memref<?xf32>
%n = memref.cast %m : memref<?xf32> to memref<?xf32>
scf.forall (%b) in (4) {
  memref.store %v, %m[%b] : memref<?xf32>
} {mapping = [#gpu.block<x>]}
