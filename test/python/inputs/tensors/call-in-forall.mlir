func.func private @negate(%row: tensor<8xf32>) -> tensor<8xf32> attributes {no_inline} {
  %r = arith.negf %row : tensor<8xf32>
  return %r : tensor<8xf32>
}
func.func @rows(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %empty = tensor.empty() : tensor<4x8xf32>
  %y = scf.forall (%i) in (4) shared_outs(%all = %empty) -> tensor<4x8xf32> {
    %row = tensor.extract_slice %x[%i, 0] [1, 8] [1, 1] : tensor<4x8xf32> to tensor<8xf32>
    %r = func.call @negate(%row) : (tensor<8xf32>) -> tensor<8xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %r into %all[%i, 0] [1, 8] [1, 1]
          : tensor<8xf32> into tensor<4x8xf32>
    }
  } {mapping = [#gpu.block<x>]}
  return %y : tensor<4x8xf32>
}
