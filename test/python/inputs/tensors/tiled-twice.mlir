// Tiles for blocks, with a fill and an epilogue fused in, and the sum cut into three parts.
#map = affine_map<(d0) -> (d0 * 32)>
#map1 = affine_map<(d0) -> (d0 * -32 + 72, 32)>
module {
  func.func @f(%arg0: tensor<72x48xf16>, %arg1: tensor<48x64xf16>) -> tensor<72x64xf32> {
    %c16 = arith.constant 16 : index
    %c48 = arith.constant 48 : index
    %c0 = arith.constant 0 : index
    %cst = arith.constant 0.000000e+00 : f32
    %0 = tensor.empty() : tensor<72x64xf32>
    %1 = scf.forall (%arg2, %arg3) in (3, 2) shared_outs(%arg4 = %0) -> (tensor<72x64xf32>) {
      %2 = affine.apply #map(%arg2)
      %3 = affine.apply #map(%arg3)
      %4 = affine.min #map1(%arg2)
      %extracted_slice = tensor.extract_slice %arg0[%2, 0] [%4, 48] [1, 1] : tensor<72x48xf16> to tensor<?x48xf16>
      %extracted_slice_0 = tensor.extract_slice %arg1[0, %3] [48, 32] [1, 1] : tensor<48x64xf16> to tensor<48x32xf16>
      %extracted_slice_1 = tensor.extract_slice %arg4[%2, %3] [%4, 32] [1, 1] : tensor<72x64xf32> to tensor<?x32xf32>
      %5 = linalg.fill ins(%cst : f32) outs(%extracted_slice_1 : tensor<?x32xf32>) -> tensor<?x32xf32>
      %6 = scf.for %arg5 = %c0 to %c48 step %c16 iter_args(%arg6 = %5) -> (tensor<?x32xf32>) {
        %extracted_slice_2 = tensor.extract_slice %extracted_slice[0, %arg5] [%4, 16] [1, 1] : tensor<?x48xf16> to tensor<?x16xf16>
        %extracted_slice_3 = tensor.extract_slice %extracted_slice_0[%arg5, 0] [16, 32] [1, 1] : tensor<48x32xf16> to tensor<16x32xf16>
        %extracted_slice_4 = tensor.extract_slice %arg6[0, 0] [%4, 32] [1, 1] : tensor<?x32xf32> to tensor<?x32xf32>
        %8 = linalg.matmul ins(%extracted_slice_2, %extracted_slice_3 : tensor<?x16xf16>, tensor<16x32xf16>) outs(%extracted_slice_4 : tensor<?x32xf32>) -> tensor<?x32xf32>
        %inserted_slice = tensor.insert_slice %8 into %arg6[0, 0] [%4, 32] [1, 1] : tensor<?x32xf32> into tensor<?x32xf32>
        scf.yield %inserted_slice : tensor<?x32xf32>
      }
      %7 = linalg.abs ins(%6 : tensor<?x32xf32>) outs(%extracted_slice_1 : tensor<?x32xf32>) -> tensor<?x32xf32>
      scf.forall.in_parallel {
        tensor.parallel_insert_slice %7 into %arg4[%2, %3] [%4, 32] [1, 1] : tensor<?x32xf32> into tensor<72x64xf32>
      }
    } {mapping = [#gpu.block<y>, #gpu.block<x>]}
    return %1 : tensor<72x64xf32>
  }
}
