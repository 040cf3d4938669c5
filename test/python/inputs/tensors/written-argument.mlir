func.func @turn(%x: tensor<8x8xf32> {bufferization.writable = true}) -> tensor<8x8xf32> {
  %empty = tensor.empty() : tensor<8x8xf32>
  %turned = linalg.transpose ins(%x : tensor<8x8xf32>) outs(%empty : tensor<8x8xf32>)
      permutation = [1, 0]
  %r = bufferization.materialize_in_destination %turned in %x
      : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
  return %r : tensor<8x8xf32>
}
