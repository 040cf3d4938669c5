// The descriptors exceed the parameter space.
// refused: need 4992 bytes of parameters
#tx = #gpu.loop_dim_map<processor = thread_x, map = (d0) -> (d0), bound = (d0) -> (d0)>
func.func @f(%a0: memref<1x1x1x1x4xf32>, %a1: memref<1x1x1x1x4xf32>, %a2: memref<1x1x1x1x4xf32>, %a3: memref<1x1x1x1x4xf32>, %a4: memref<1x1x1x1x4xf32>, %a5: memref<1x1x1x1x4xf32>, %a6: memref<1x1x1x1x4xf32>, %a7: memref<1x1x1x1x4xf32>, %a8: memref<1x1x1x1x4xf32>, %a9: memref<1x1x1x1x4xf32>, %a10: memref<1x1x1x1x4xf32>, %a11: memref<1x1x1x1x4xf32>, %a12: memref<1x1x1x1x4xf32>, %a13: memref<1x1x1x1x4xf32>, %a14: memref<1x1x1x1x4xf32>, %a15: memref<1x1x1x1x4xf32>, %a16: memref<1x1x1x1x4xf32>, %a17: memref<1x1x1x1x4xf32>, %a18: memref<1x1x1x1x4xf32>, %a19: memref<1x1x1x1x4xf32>, %a20: memref<1x1x1x1x4xf32>, %a21: memref<1x1x1x1x4xf32>, %a22: memref<1x1x1x1x4xf32>, %a23: memref<1x1x1x1x4xf32>, %a24: memref<1x1x1x1x4xf32>, %a25: memref<1x1x1x1x4xf32>, %a26: memref<1x1x1x1x4xf32>, %a27: memref<1x1x1x1x4xf32>, %a28: memref<1x1x1x1x4xf32>, %a29: memref<1x1x1x1x4xf32>, %a30: memref<1x1x1x1x4xf32>, %a31: memref<1x1x1x1x4xf32>, %a32: memref<1x1x1x1x4xf32>, %a33: memref<1x1x1x1x4xf32>, %a34: memref<1x1x1x1x4xf32>, %a35: memref<1x1x1x1x4xf32>, %a36: memref<1x1x1x1x4xf32>, %a37: memref<1x1x1x1x4xf32>, %a38: memref<1x1x1x1x4xf32>, %a39: memref<1x1x1x1x4xf32>, %a40: memref<1x1x1x1x4xf32>, %a41: memref<1x1x1x1x4xf32>, %a42: memref<1x1x1x1x4xf32>, %a43: memref<1x1x1x1x4xf32>, %a44: memref<1x1x1x1x4xf32>, %a45: memref<1x1x1x1x4xf32>, %a46: memref<1x1x1x1x4xf32>, %a47: memref<1x1x1x1x4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  scf.parallel (%j) = (%c0) to (%c4) step (%c1) {
    %v = memref.load %a0[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a1[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a2[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a3[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a4[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a5[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a6[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a7[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a8[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a9[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a10[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a11[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a12[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a13[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a14[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a15[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a16[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a17[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a18[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a19[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a20[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a21[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a22[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a23[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a24[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a25[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a26[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a27[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a28[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a29[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a30[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a31[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a32[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a33[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a34[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a35[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a36[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a37[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a38[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a39[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a40[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a41[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a42[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a43[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a44[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a45[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a46[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
    memref.store %v, %a47[%c0, %c0, %c0, %c0, %j] : memref<1x1x1x1x4xf32>
  } {mapping = [#tx]}
  return
}
