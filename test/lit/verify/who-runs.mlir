// Between the loops of a launch an effect happens once, unless it depends on its
// thread or touches that thread's own memory.
// RUN: split-file %s %t
// RUN: loopmap verify %t/loops.mlir --kernel %t/plain.mlir --function levels
// RUN: loopmap verify %t/plain.mlir --kernel %t/loops.mlir --function levels

//--- loops.mlir
!own = memref<i32, #gpu.address_space<private>>
!counts = memref<10xi32>
func.func private @count(%counts: !counts, %at: index, %by: i32) {
  %old = memref.atomic_rmw addi %by, %counts[%at] : (i32, !counts) -> i32
  return
}

func.func @levels(%counts: !counts) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %c5 = arith.constant 5 : index
  %c6 = arith.constant 6 : index
  %c7 = arith.constant 7 : index
  %c8 = arith.constant 8 : index
  %c9 = arith.constant 9 : index
  %c64 = arith.constant 64 : index
  %one = arith.constant 1 : i32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) private(%same: !own) {
    %id = arith.index_cast %tx : index to i32
    %differs = memref.alloca() : memref<i32>
    memref.store %id, %differs[] : memref<i32>
    scf.forall (%b) in (1) {
      memref.store %one, %same[] : !own
      %s = memref.load %same[] : !own
      func.call @count(%counts, %c0, %s) : (!counts, index, i32) -> ()
      %d = memref.load %differs[] : memref<i32>
      func.call @count(%counts, %c1, %d) : (!counts, index, i32) -> ()
      %warp = gpu.subgroup_id : index
      %w = arith.index_cast %warp : index to i32
      func.call @count(%counts, %c2, %w) : (!counts, index, i32) -> ()
      %last = scf.for %k = %c0 to %c3 step %c1 iter_args(%carried = %id) -> i32 {
        func.call @count(%counts, %c3, %one) : (!counts, index, i32) -> ()
        scf.yield %carried : i32
      }
      %few = arith.cmpi ult, %tx, %c5 : index
      scf.if %few {
        func.call @count(%counts, %c4, %one) : (!counts, index, i32) -> ()
      }
      %shared = memref.alloca() : memref<i32>
      memref.store %one, %shared[] : memref<i32>
      scf.forall (%t) in (70) {
        %mine = memref.load %same[] : !own
        %old = memref.atomic_rmw addi %mine, %shared[] : (i32, memref<i32>) -> i32
      } {mapping = [#gpu.thread<x>]}
      %total = memref.load %shared[] : memref<i32>
      func.call @count(%counts, %c5, %total) : (!counts, index, i32) -> ()
      %all = gpu.all_reduce add %one uniform {} : (i32) -> i32
      func.call @count(%counts, %c6, %all) : (!counts, index, i32) -> ()
      scf.forall (%v) in (3) {
        func.call @count(%counts, %c7, %one) : (!counts, index, i32) -> ()
        %lane = gpu.lane_id
        %l = arith.index_cast %lane : index to i32
        func.call @count(%counts, %c8, %l) : (!counts, index, i32) -> ()
        scf.forall (%t) in (40) {
          func.call @count(%counts, %c9, %one) : (!counts, index, i32) -> ()
        } {mapping = [#gpu.thread<x>]}
      } {mapping = [#gpu.warp<linear_dim_0>]}
    } {mapping = [#gpu.block<x>]}
    gpu.terminator
  }
  return
}

//--- plain.mlir
func.func @levels(%counts: memref<10xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %added = arith.constant dense<[1, 2016, 32, 3, 5, 71, 64, 3, 1488, 120]> : vector<10xi32>
    %old = vector.load %counts[%c0] : memref<10xi32>, vector<10xi32>
    %new = arith.addi %old, %added : vector<10xi32>
    vector.store %new, %counts[%c0] : memref<10xi32>, vector<10xi32>
    gpu.terminator
  }
  return
}
