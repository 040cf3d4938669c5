// A parallel loop runs its trip count, even where one more step would pass 2^63.
// RUN: split-file %s %t
// RUN: loopmap verify %t/loops.mlir --kernel %t/counts.mlir
// RUN: not loopmap verify %t/loops.mlir --kernel %t/wraps.mlir 2>&1 | FileCheck %s
// CHECK: in the kernel, {{.*}} at index 3, and the size is 3 [out-of-bounds]

//--- loops.mlir
func.func @far(%a: memref<3xindex>) {
  %step = arith.constant 4 : index
  %lb = arith.constant 9223372036854775797 : index
  %ub = arith.constant 9223372036854775807 : index
  scf.parallel (%i) = (%lb) to (%ub) step (%step) {
    %span = arith.subi %i, %lb : index
    %k = arith.divui %span, %step : index
    memref.store %i, %a[%k] : memref<3xindex>
  } {mapping = [#gpu.loop_dim_map<processor = thread_x, map = (d0) -> (d0), bound = (d0) -> (d0)>]}
  return
}

//--- counts.mlir
func.func @far(%a: memref<3xindex>) {
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c3, %sy = %c1, %sz = %c1) {
    %i = affine.apply affine_map<(t) -> (t * 4 + 9223372036854775797)>(%tx)
    memref.store %i, %a[%tx] : memref<3xindex>
    gpu.terminator
  }
  return
}

//--- wraps.mlir
func.func @far(%a: memref<3xindex>) {
  %c1 = arith.constant 1 : index
  %step = arith.constant 4 : index
  %lb = arith.constant 9223372036854775797 : index
  %ub = arith.constant 9223372036854775807 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    scf.for %i = %lb to %ub step %step {
      %span = arith.subi %i, %lb : index
      %k = arith.divui %span, %step : index
      memref.store %i, %a[%k] : memref<3xindex>
    }
    gpu.terminator
  }
  return
}
