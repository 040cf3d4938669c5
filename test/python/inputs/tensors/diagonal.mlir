// The op writes only a diagonal, and leaves the other elements as they were.
func.func @diagonal(%x: tensor<4xf32>, %rest: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i, i)>],
                       iterator_types = ["parallel"]}
      ins(%x : tensor<4xf32>) outs(%rest : tensor<4x4xf32>) {
  ^bb0(%element: f32, %unused: f32):
    linalg.yield %element : f32
  } -> tensor<4x4xf32>
  return %r : tensor<4x4xf32>
}
