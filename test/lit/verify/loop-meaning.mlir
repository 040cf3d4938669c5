// Loops with barriers, and loops in a launch, against what they must compute.
// RUN: split-file %s %t
// RUN: loopmap verify %t/loops.mlir --kernel %t/plain.mlir --function mirror
// RUN: loopmap verify %t/loops.mlir --kernel %t/plain.mlir --function mirror --seed 7
// RUN: loopmap verify %t/plain.mlir --kernel %t/loops.mlir --function in_launch

// RUN: sed 's/gpu.barrier/%%some = arith.cmpi ult, %x, %c2 : index scf.if %%some { gpu.barrier }/' %t/loops.mlir \
// RUN:   | not loopmap verify - --kernel %t/plain.mlir --function mirror 2>&1 | FileCheck %s --check-prefix=DIVERGENT
// DIVERGENT: in the loops, iteration 0 waits at a barrier that iteration 2 does not reach [divergent-barrier]

// RUN: grep -v gpu.barrier %t/loops.mlir \
// RUN:   | not loopmap verify - --kernel %t/plain.mlir --function mirror 2>&1 | FileCheck %s --check-prefix=UNSET
// UNSET: what the loops compute depends on memory that they never set [unset-memory]

//--- loops.mlir
!tile = memref<3x5xi32, #gpu.address_space<workgroup>>
#block_x = #gpu.loop_dim_map<processor = block_x, map = (d0) -> (d0), bound = (d0) -> (d0)>
#thread_x = #gpu.loop_dim_map<processor = thread_x, map = (d0) -> (d0), bound = (d0) -> (d0)>
#thread_y = #gpu.loop_dim_map<processor = thread_y, map = (d0) -> (d0), bound = (d0) -> (d0)>
memref.global "private" @tile : !tile

// The barrier joins both thread loops, of which one also reduces.
func.func @mirror(%a: memref<2x3x5xi32>, %sums: memref<2x3xi32>, %bias: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c5 = arith.constant 5 : index
  scf.parallel (%b, %y) = (%c0, %c0) to (%c2, %c3) step (%c1, %c1) {
    %tile = memref.get_global @tile : !tile
    %sum = scf.parallel (%x) = (%c0) to (%c5) step (%c1) init (%bias) -> i32 {
      %own = memref.load %a[%b, %y, %x] : memref<2x3x5xi32>
      memref.store %own, %tile[%y, %x] : !tile
      gpu.barrier
      %row = arith.subi %c2, %y : index
      %other = memref.load %tile[%row, %x] : !tile
      scf.reduce(%other : i32) {
      ^bb0(%p: i32, %q: i32):
        %s = arith.addi %p, %q : i32
        scf.reduce.return %s : i32
      }
    } {mapping = [#thread_x]}
    memref.store %sum, %sums[%b, %y] : memref<2x3xi32>
  } {mapping = [#block_x, #thread_y]}
  return
}

func.func @in_launch(%a: memref<70xi32>, %b: memref<70xi32>, %counts: memref<3xi32>, %v: i32) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c32 = arith.constant 32 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%w = %c32, %h = %c2, %d = %c1) {
    scf.forall (%i) in (70) {
      %old = memref.atomic_rmw addi %v, %a[%i] : (i32, memref<70xi32>) -> i32
    } {mapping = [#gpu.thread<x>]}
    scf.forall (%i) in (70) {
      %j = affine.apply affine_map<(i) -> (69 - i)>(%i)
      %x = memref.load %a[%j] : memref<70xi32>
      memref.store %x, %b[%i] : memref<70xi32>
    } {mapping = [#gpu.thread<linear_dim_0>]}
    scf.forall (%warp) in (3) {
      %all = gpu.subgroup_reduce add %v : (i32) -> i32
      %old = memref.atomic_rmw addi %all, %counts[%warp] : (i32, memref<3xi32>) -> i32
    } {mapping = [#gpu.warp<linear_dim_0>]}
    gpu.terminator
  }
  return
}

//--- plain.mlir
func.func @mirror(%a: memref<2x3x5xi32>, %sums: memref<2x3xi32>, %bias: i32) {
  %c1 = arith.constant 1 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%w = %c1, %h = %c1, %d = %c1) {
    affine.parallel (%b, %y) = (0, 0) to (2, 3) {
      %sum = affine.for %x = 0 to 5 iter_args(%partial = %bias) -> i32 {
        %other = affine.load %a[%b, 2 - %y, %x] : memref<2x3x5xi32>
        %next = arith.addi %partial, %other : i32
        affine.yield %next : i32
      }
      affine.store %sum, %sums[%b, %y] : memref<2x3xi32>
    }
    gpu.terminator
  }
  return
}

func.func @in_launch(%a: memref<70xi32>, %b: memref<70xi32>, %counts: memref<3xi32>, %v: i32) {
  affine.for %i = 0 to 70 {
    %old = memref.atomic_rmw addi %v, %a[%i] : (i32, memref<70xi32>) -> i32
    %x = affine.load %a[%i] : memref<70xi32>
    affine.store %x, %b[69 - %i] : memref<70xi32>
  }
  %lanes = arith.constant 32 : i32
  %all = arith.muli %v, %lanes : i32
  affine.for %warp = 0 to 3 {
    %old = memref.atomic_rmw addi %all, %counts[%warp] : (i32, memref<3xi32>) -> i32
  }
  return
}
