// Each turn carries a longer tensor.
func.func @grow(%x: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%t = %x) -> tensor<?xf32> {
    %n = arith.negf %t : tensor<?xf32>
    %c = tensor.concat dim(0) %n, %x : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
    scf.yield %c : tensor<?xf32>
  }
  %y = arith.addf %r, %r : tensor<?xf32>
  return %y : tensor<?xf32>
}
