// Three turns of a loop that carries a counter and a tensor.
func.func @f(%a: tensor<f32>, %x: tensor<16xf32>) -> (tensor<f32>, tensor<16xf32>) {
%c = "tosa.const"() <{values = dense<100.0> : tensor<f32>}> : () -> tensor<f32>
%one = "tosa.const"() <{values = dense<30.0> : tensor<f32>}> : () -> tensor<f32>
%r:2 = tosa.while_loop (%i = %one, %y = %x) : (tensor<f32>, tensor<16xf32>) -> (tensor<f32>, tensor<16xf32>) {
 %g = tosa.greater %c, %i : (tensor<f32>, tensor<f32>) -> tensor<i1>
 tosa.yield %g : tensor<i1>
} do { ^bb0(%i: tensor<f32>, %y: tensor<16xf32>):
 %n = tosa.add %i, %one : (tensor<f32>, tensor<f32>) -> tensor<f32>
 %z = tosa.add %y, %x : (tensor<16xf32>, tensor<16xf32>) -> tensor<16xf32>
 tosa.yield %n, %z : tensor<f32>, tensor<16xf32> }
return %r#0, %r#1 : tensor<f32>, tensor<16xf32> }