// RUN: loopmap lower --levels thread %s | FileCheck %s --check-prefix=THREAD
// RUN: loopmap lower --levels block %s | FileCheck %s --check-prefix=BLOCK
// RUN: loopmap lower --levels warp %s | FileCheck %s --check-prefix=NONE
// RUN: loopmap lower --block 16 %s | FileCheck %s --check-prefix=STRIDED
// The levels can be lowered in either order.
// RUN: loopmap lower --levels thread %s | loopmap lower - -o %t && loopmap verify %s --kernel %t
// RUN: loopmap lower --levels block %s | loopmap lower - -o %t && loopmap verify %s --kernel %t

// THREAD: %j = gpu.thread_id x
// THREAD: scf.forall
// THREAD-NOT: scf.forall
// THREAD: mapping = [#gpu.block<x>]
// BLOCK: %i = gpu.block_id x
// BLOCK: scf.forall (%j)
// BLOCK: mapping = [#gpu.thread<x>]
// NONE-NOT: gpu.launch
// STRIDED: scf.for %j = %thread_id_x to %c64 step %c16
func.func @f(%a: memref<4x64xi32>, %hits: memref<4xi32>, %v: i32) {
  scf.forall (%i) in (4) {
    %old = memref.atomic_rmw addi %v, %hits[%i] : (i32, memref<4xi32>) -> i32
    scf.forall (%j) in (64) {
      memref.store %old, %a[%i, %j] : memref<4x64xi32>
    } {mapping = [#gpu.thread<x>]}
  } {mapping = [#gpu.block<x>]}
  return
}
