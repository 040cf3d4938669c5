// The border is as wide as the strides make it.
func.func @spread(%x: tensor<4xf32>) -> tensor<16xf32> {
  %zero = arith.constant 0.0 : f32
  %padded = tensor.pad %x low[1] high[1] {
  ^bb0(%i: index):
    tensor.yield %zero : f32
  } : tensor<4xf32> to tensor<6xf32>
  %empty = tensor.empty() : tensor<16xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<16xf32>) -> tensor<16xf32>
  %r = tensor.insert_slice %padded into %zeros[0] [6] [2] : tensor<6xf32> into tensor<16xf32>
  return %r : tensor<16xf32>
}
