// The host must test that %x has the rows for the last window.
func.func @pool(%x: tensor<2x?x5x16xi8>, %window: tensor<2x2xi8>, %start: tensor<2x?x2x16xi8>)
    -> tensor<2x?x2x16xi8> {
  %r = linalg.pooling_nhwc_max {strides = dense<2> : tensor<2xi64>}
      ins(%x, %window : tensor<2x?x5x16xi8>, tensor<2x2xi8>)
      outs(%start : tensor<2x?x2x16xi8>) -> tensor<2x?x2x16xi8>
  return %r : tensor<2x?x2x16xi8>
}
