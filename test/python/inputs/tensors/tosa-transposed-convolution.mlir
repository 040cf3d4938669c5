func.func @enlarge(%x: tensor<1x3x3x4xf32>, %w: tensor<4x2x2x4xf32>, %bias: tensor<4xf32>)
    -> tensor<1x6x6x4xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %y = tosa.transpose_conv2d %x, %w, %bias, %zero, %zero
      {acc_type = f32, out_pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 2, 2>}
      : (tensor<1x3x3x4xf32>, tensor<4x2x2x4xf32>, tensor<4xf32>, tensor<1xf32>, tensor<1xf32>)
      -> tensor<1x6x6x4xf32>
  return %y : tensor<1x6x6x4xf32>
}
