// One dense layer with a ReLU, on tensors. docs/running.md takes it to C and to Python.
#each = affine_map<(row, column) -> (row, column)>
#by_column = affine_map<(row, column) -> (column)>

func.func @layer(%x: tensor<8x64xf32>, %weights: tensor<64x32xf32>, %bias: tensor<32xf32>)
    -> tensor<8x32xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<8x32xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<8x32xf32>) -> tensor<8x32xf32>
  %product = linalg.matmul ins(%x, %weights : tensor<8x64xf32>, tensor<64x32xf32>)
                           outs(%zeros : tensor<8x32xf32>) -> tensor<8x32xf32>
  %y = linalg.generic {indexing_maps = [#by_column, #each], iterator_types = ["parallel", "parallel"]}
      ins(%bias : tensor<32xf32>) outs(%product : tensor<8x32xf32>) {
  ^bb0(%offset: f32, %value: f32):
    %sum = arith.addf %value, %offset : f32
    %positive = arith.maximumf %sum, %zero : f32
    linalg.yield %positive : f32
  } -> tensor<8x32xf32>
  return %y : tensor<8x32xf32>
}
