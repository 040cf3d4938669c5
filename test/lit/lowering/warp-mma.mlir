// RUN: loopmap lower %s | FileCheck %s --implicit-check-not=gpu.barrier

// Warps stride, so no barrier is possible, and none is needed: %hits is not %c.
// CHECK:      scf.for %w
// CHECK-NOT:    scf.if
// CHECK:        gpu.subgroup_mma_store_matrix
// CHECK:        scf.if
// CHECK-NEXT:     memref.atomic_rmw
!tile = !gpu.mma_matrix<16x16xf16, "COp">
func.func @f(%c: memref<?x16xf16>, %hits: memref<?xi32>, %n: index, %v: i32) {
  %c0 = arith.constant 0 : index
  %c16 = arith.constant 16 : index
  scf.forall (%w) in (%n) {
    %row = arith.muli %w, %c16 : index
    %m = gpu.subgroup_mma_load_matrix %c[%row, %c0] {leadDimension = 16 : index} : memref<?x16xf16> -> !tile
    gpu.subgroup_mma_store_matrix %m, %c[%row, %c0] {leadDimension = 16 : index} : !tile, memref<?x16xf16>
    %old = memref.atomic_rmw addi %v, %hits[%w] : (i32, memref<?xi32>) -> i32
  } {mapping = [#gpu.warp<x>]}
  return
}
