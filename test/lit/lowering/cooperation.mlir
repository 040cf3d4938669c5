// RUN: loopmap lower %s | FileCheck %s --implicit-check-not=gpu.barrier
// RUN: loopmap explain %s | FileCheck %s --check-prefix=EXPLAIN
// RUN: loopmap verify %s --function one_writer
// RUN: loopmap verify %s --function blocks_cannot_wait
// RUN: loopmap verify %s --function ticket_decides
// RUN: loopmap verify %s --function inner_loop_gives_up
#block_x = #gpu.loop_dim_map<processor = block_x, map = (d0) -> (d0), bound = (d0) -> (d0)>
#block_y = #gpu.loop_dim_map<processor = block_y, map = (d0) -> (d0), bound = (d0) -> (d0)>
#thread_y = #gpu.loop_dim_map<processor = thread_y, map = (d0) -> (d0), bound = (d0) -> (d0)>
#thread_x = #gpu.loop_dim_map<processor = thread_x, map = (d0) -> (d0), bound = (d0) -> (d0)>

// CHECK-LABEL: @one_writer
// CHECK:      scf.if
// CHECK-NEXT:   %ticket = memref.atomic_rmw
// CHECK-NEXT:   memref.store %ticket, %[[SLOT:.*]][
// CHECK:      gpu.barrier
// CHECK-NEXT: memref.load %[[SLOT]][
// CHECK:      } {inner = 2 : i64, outer}
func.func @one_writer(%a: memref<4x32xi32>, %b: memref<4xi32>, %v: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c32 = arith.constant 32 : index
  scf.parallel (%i) = (%c0) to (%c4) step (%c1) {
    %ticket = memref.atomic_rmw addi %v, %b[%i] : (i32, memref<4xi32>) -> i32
    scf.parallel (%j) = (%c0) to (%c32) step (%c1) {
      memref.store %ticket, %a[%i, %j] : memref<4x32xi32>
    } {mapping = [#thread_x], inner = 2}
  } {mapping = [#block_x], outer}
  return
}

// EXPLAIN-LABEL: @blocks_cannot_wait
// EXPLAIN: %j {{.*}} runs sequentially, since the accesses to %b must stay in order, and blocks cannot wait
// CHECK-LABEL: @blocks_cannot_wait
// CHECK: scf.for %j
func.func @blocks_cannot_wait(%a: memref<4x32xi32>, %b: memref<4xi32>, %v: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c32 = arith.constant 32 : index
  scf.parallel (%i) = (%c0) to (%c4) step (%c1) {
    memref.store %v, %b[%i] : memref<4xi32>
    scf.parallel (%j) = (%c0) to (%c32) step (%c1) {
      %x = memref.load %b[%i] : memref<4xi32>
      memref.store %x, %a[%i, %j] : memref<4x32xi32>
    } {mapping = [#block_y]}
  } {mapping = [#block_x]}
  return
}

// All lanes reduce, and the first stores.
// CHECK-LABEL: @warp_level
// CHECK-NOT:  scf.if
// CHECK:      gpu.subgroup_reduce
// CHECK:      scf.if
// CHECK-NEXT:   memref.atomic_rmw
func.func @warp_level(%b: memref<4xi32>) {
  scf.forall (%w) in (4) {
    %lane = gpu.lane_id
    %x = arith.index_cast %lane : index to i32
    %sum = gpu.subgroup_reduce add %x : (i32) -> i32
    %old = memref.atomic_rmw addi %sum, %b[%w] : (i32, memref<4xi32>) -> i32
  } {mapping = [#gpu.warp<x>]}
  return
}

// Each row of threads draws its own ticket, so not all would reach a barrier under the `if`.
// EXPLAIN-LABEL: @ticket_decides
// EXPLAIN: %j {{.*}} runs sequentially
// CHECK-LABEL: @ticket_decides
func.func @ticket_decides(%a: memref<4x32xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c32 = arith.constant 32 : index
  %v = arith.constant 7 : i32
  %zero = arith.constant 0 : i32
  %count = memref.alloc() : memref<i32>
  memref.store %zero, %count[] : memref<i32>
  scf.parallel (%i) = (%c0) to (%c4) step (%c1) {
    %ticket = memref.atomic_rmw addi %v, %count[] : (i32, memref<i32>) -> i32
    %isFirst = arith.cmpi eq, %ticket, %zero : i32
    scf.if %isFirst {
      memref.store %v, %a[%c0, %c0] : memref<4x32xi32>
      scf.parallel (%j) = (%c0) to (%c32) step (%c1) {
        %x = memref.load %a[%c0, %c0] : memref<4x32xi32>
        memref.store %x, %a[%c1, %j] : memref<4x32xi32>
      } {mapping = [#thread_x]}
    }
  } {mapping = [#thread_y]}
  return
}

// The middle loop gives up the blocks of %k, which the outer loop had counted on.
// CHECK-LABEL: @inner_loop_gives_up
// CHECK: scf.for %k
func.func @inner_loop_gives_up(%a: memref<4x4x4xi32>, %v: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  scf.parallel (%i) = (%c0) to (%c4) step (%c1) {
    scf.parallel (%j) = (%c0) to (%c4) step (%c1) {
      scf.parallel (%k) = (%c0) to (%c4) step (%c1) {
        memref.store %v, %a[%i, %j, %k] : memref<4x4x4xi32>
      } {mapping = [#block_y]}
      %x = memref.atomic_rmw addi %v, %a[%i, %j, %c0] : (i32, memref<4x4x4xi32>) -> i32
    }
    %y = memref.atomic_rmw maxs %v, %a[%i, %c1, %c0] : (i32, memref<4x4x4xi32>) -> i32
  } {mapping = [#thread_y]}
  return
}
