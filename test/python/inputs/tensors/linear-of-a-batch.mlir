// The batch and the sequence are flattened for the product.
func.func @linear(%x: tensor<?x4x16xf16>, %w: tensor<16x16xf16>) -> tensor<?x4x16xf16> {
  %zero = arith.constant 0.0 : f32
  %c0 = arith.constant 0 : index
  %batch = tensor.dim %x, %c0 : tensor<?x4x16xf16>
  %flat = tensor.collapse_shape %x [[0, 1], [2]] : tensor<?x4x16xf16> into tensor<?x16xf16>
  %rows = tensor.dim %flat, %c0 : tensor<?x16xf16>
  %empty = tensor.empty(%rows) : tensor<?x16xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x16xf32>) -> tensor<?x16xf32>
  %product = linalg.matmul ins(%flat, %w : tensor<?x16xf16>, tensor<16x16xf16>)
      outs(%zeros : tensor<?x16xf32>) -> tensor<?x16xf32>
  %wide = tensor.expand_shape %product [[0, 1], [2]] output_shape [%batch, 4, 16]
      : tensor<?x16xf32> into tensor<?x4x16xf32>
  %y = arith.truncf %wide : tensor<?x4x16xf32> to tensor<?x4x16xf16>
  return %y : tensor<?x4x16xf16>
}
