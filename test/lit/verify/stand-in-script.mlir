// Without a transform script, `--with upstream` makes one that fits the nest.
// RUN: loopmap verify --with upstream %s --function in_launch
// RUN: loopmap verify --with upstream %s --function threads_only
// RUN: not loopmap verify --with upstream %s --function unknown_sizes 2>&1 | FileCheck %s

func.func @in_launch(%a: memref<4x64xf32>, %v: f32) {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c64 = arith.constant 64 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c4, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) {
    scf.forall (%b) in (4) {
      scf.forall (%t) in (64) {
        memref.store %v, %a[%b, %t] : memref<4x64xf32>
      } {mapping = [#gpu.thread<x>]}
    } {mapping = [#gpu.block<x>]}
    gpu.terminator
  }
  return
}

func.func @threads_only(%a: memref<50xf32>, %v: f32) {
  scf.forall (%t) in (50) {
    memref.store %v, %a[%t] : memref<50xf32>
  } {mapping = [#gpu.thread<x>]}
  return
}

func.func @unknown_sizes(%a: memref<50xf32>, %v: f32, %n: index) {
  %c1 = arith.constant 1 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %n, %sy = %c1, %sz = %c1) {
    // CHECK: error[cannot-lower]: the sizes of this loop's launch are not constant
    scf.forall (%t) in (50) {
      memref.store %v, %a[%t] : memref<50xf32>
    } {mapping = [#gpu.thread<x>]}
    gpu.terminator
  }
  return
}
