// Both factors have a zero point, and the border holds the image's.
func.func @convolve(%x: tensor<?x4x4x8xi8>, %w: tensor<16x3x3x8xi8>, %bias: tensor<16xi32>)
    -> tensor<?x4x4x16xi32> {
  %of_x = "tosa.const"() <{values = dense<-128> : tensor<1xi8>}> : () -> tensor<1xi8>
  %of_w = "tosa.const"() <{values = dense<7> : tensor<1xi8>}> : () -> tensor<1xi8>
  %y = tosa.conv2d %x, %w, %bias, %of_x, %of_w
      {acc_type = i32, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>,
       dilation = array<i64: 1, 1>}
      : (tensor<?x4x4x8xi8>, tensor<16x3x3x8xi8>, tensor<16xi32>, tensor<1xi8>, tensor<1xi8>)
      -> tensor<?x4x4x16xi32>
  return %y : tensor<?x4x4x16xi32>
}
