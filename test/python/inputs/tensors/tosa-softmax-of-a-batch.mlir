!all = tensor<?x64xf32>
!row = tensor<?x1xf32>
func.func @softmax(%x: !all) -> !all {
  %shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %top = tosa.reduce_max %x {axis = 1 : i32} : (!all) -> !row
  %below = tosa.sub %x, %top : (!all, !row) -> !all
  %powers = tosa.exp %below : (!all) -> !all
  %sum = tosa.reduce_sum %powers {axis = 1 : i32} : (!all) -> !row
  %scale = tosa.reciprocal %sum : (!row) -> !row
  %y = tosa.mul %powers, %scale, %shift : (!all, !row, tensor<1xi8>) -> !all
  return %y : !all
}
