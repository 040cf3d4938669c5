// Valid in a graph region; check must end.
// never: internal-error
#bx = #gpu.loop_dim_map<processor = block_x, map = (d0) -> (d0), bound = (d0) -> (d0)>
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
%v = arith.constant 1.0 : f32
%m = memref.cast %m : memref<4xf32> to memref<4xf32>
scf.parallel (%b) = (%c0) to (%c4) step (%c1) {
  memref.store %v, %m[%b] : memref<4xf32>
} {mapping = [#bx]}
