// A loop that --levels leaves out must mean in the launch what it meant in the nest.
// RUN: loopmap verify %s --levels block --block 32 --function lanes
// RUN: not loopmap lower %s --levels block --block 128 2>&1 | FileCheck %s --check-prefix=LANES
// RUN: not loopmap lower %s --levels block,warp 2>&1 | FileCheck %s --check-prefix=THREADS

// LANES: error[cannot-lower]: left in the launch, the loop over %l would run in every warp
func.func @lanes(%a: memref<4x8xi32>, %v: i32) {
  scf.forall (%b) in (4) {
    scf.forall (%l) in (8) {
      %old = memref.atomic_rmw addi %v, %a[%b, %l] : (i32, memref<4x8xi32>) -> i32
    } {mapping = [#gpu.lane<linear_dim_0>]}
  } {mapping = [#gpu.block<x>]}
  return
}

// THREADS: error[cannot-lower]: left in the launch, the loop over %t would be spread over the whole block
func.func @threads(%a: memref<4x8xi32>, %v: i32) {
  scf.forall (%w) in (4) {
    scf.forall (%t) in (8) {
      memref.store %v, %a[%w, %t] : memref<4x8xi32>
    } {mapping = [#gpu.thread<linear_dim_0>]}
  } {mapping = [#gpu.warp<linear_dim_0>]}
  return
}
