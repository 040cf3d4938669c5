// RUN: not loopmap check --format concise %s | FileCheck %s --implicit-check-not=error[

func.func @count() {
  // CHECK: error[mapping-count]
  scf.forall (%i, %j) in (4, 4) {
  } {mapping = [#gpu.thread<x>]}
  return
}

func.func @mask_is_not_counted() {
  scf.forall (%i) in (2) {
  } {mapping = [#gpu.warp<linear_dim_0>, #gpu.mask<0x5>]}
  return
}

func.func @mixed() {
  // CHECK: error[invalid-mapping]: one scf.forall cannot mix thread_x with block_x
  scf.forall (%i, %j) in (4, 4) {
  } {mapping = [#gpu.block<x>, #gpu.thread<x>]}
  return
}

func.func @blocks_inside_threads() {
  scf.forall (%i) in (4) {
    // CHECK: error[invalid-mapping]: an scf.forall over blocks cannot stand inside
    scf.forall (%j) in (4) {
    } {mapping = [#gpu.block<x>]}
  } {mapping = [#gpu.thread<x>]}
  return
}

// With no script in the file, upstream's limits are only advice.
func.func @dynamic(%n: index) {
  // CHECK: info[dynamic-trip-count]
  scf.forall (%i) in (%n) {
  } {mapping = [#gpu.thread<x>]}
  return
}

func.func @lanes_of_every_warp(%a: memref<32xi32>, %v: i32) {
  %c1 = arith.constant 1 : index
  %c128 = arith.constant 128 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%x = %c128, %y = %c1, %z = %c1) {
    scf.forall (%l) in (32) {
      // CHECK: info[side-effect-outside-innermost]: {{.*}} 4 times, once for each warp
      %old = memref.atomic_rmw addi %v, %a[%l] : (i32, memref<32xi32>) -> i32
    } {mapping = [#gpu.lane<linear_dim_0>]}
    gpu.terminator
  }
  return
}

func.func @blocks_of_many_threads(%a: memref<4xi32>, %v: i32) {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c4, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%x = %c4, %y = %c4, %z = %c1) {
    scf.forall (%i) in (4) {
      // CHECK: info[side-effect-outside-innermost]: {{.*}} 16 times per block
      %old = memref.atomic_rmw addi %v, %a[%i] : (i32, memref<4xi32>) -> i32
    } {mapping = [#gpu.block<x>]}
    gpu.terminator
  }
  return
}
