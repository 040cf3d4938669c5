// @layer gives a new buffer, and @same its argument.
func.func @layer(%x: tensor<64xf32>) -> tensor<64xf32> attributes {no_inline} {
  %r = arith.mulf %x, %x : tensor<64xf32>
  return %r : tensor<64xf32>
}
func.func private @same(%x: tensor<64xf32>) -> tensor<64xf32> attributes {no_inline} {
  return %x : tensor<64xf32>
}
func.func @net(%x: tensor<64xf32>) -> tensor<64xf32> {
  %n = arith.negf %x : tensor<64xf32>
  %a = call @layer(%n) : (tensor<64xf32>) -> tensor<64xf32>
  %b = call @layer(%a) : (tensor<64xf32>) -> tensor<64xf32>
  %s = call @same(%x) : (tensor<64xf32>) -> tensor<64xf32>
  %r = arith.addf %b, %s : tensor<64xf32>
  return %r : tensor<64xf32>
}
