// As transform.structured.tile_using_forall leaves it. The last tile is shorter.
func.func @tiled(%a: tensor<40x32xf16>, %b: tensor<32x32xf16>) -> tensor<40x32xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<40x32xf32>
  %c = scf.forall (%i, %j) in (3, 2) shared_outs(%all = %empty) -> tensor<40x32xf32> {
    %row = affine.apply affine_map<(i) -> (i * 16)>(%i)
    %column = affine.apply affine_map<(j) -> (j * 16)>(%j)
    %rows = affine.min affine_map<(row) -> (40 - row, 16)>(%row)
    %left = tensor.extract_slice %a[%row, 0] [%rows, 32] [1, 1]
        : tensor<40x32xf16> to tensor<?x32xf16>
    %right = tensor.extract_slice %b[0, %column] [32, 16] [1, 1]
        : tensor<32x32xf16> to tensor<32x16xf16>
    %part = tensor.extract_slice %all[%row, %column] [%rows, 16] [1, 1]
        : tensor<40x32xf32> to tensor<?x16xf32>
    %zeros = linalg.fill ins(%zero : f32) outs(%part : tensor<?x16xf32>) -> tensor<?x16xf32>
    %product = linalg.matmul ins(%left, %right : tensor<?x32xf16>, tensor<32x16xf16>)
        outs(%zeros : tensor<?x16xf32>) -> tensor<?x16xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %product into %all[%row, %column] [%rows, 16] [1, 1]
          : tensor<?x16xf32> into tensor<40x32xf32>
    }
  }
  return %c : tensor<40x32xf32>
}
