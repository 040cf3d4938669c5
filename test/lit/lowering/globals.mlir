// Outlining copies each global that a kernel names, and the host would never see what is written.
// RUN: split-file %s %t
// RUN: loopmap lower --map %t/direct.mlir | mlir-opt --gpu-kernel-outlining | FileCheck %s
// RUN: loopmap verify --map %t/direct.mlir
// RUN: not loopmap lower --map --emit outlined %t/called.mlir 2>&1 | FileCheck %s --check-prefix=CALLED

// CHECK: %[[OUT:.*]] = memref.get_global @out
// CHECK: gpu.launch_func {{.*}} args(%[[OUT]]
// CHECK: gpu.module
// CHECK-NOT: @out
// CHECK: memref.global constant @table
// CHECK-NOT: @out

// CALLED: error[cannot-lower]: {{.*}} would get its own copy of @out
// CALLED-NEXT: called.mlir:3:

//--- direct.mlir
memref.global @out : memref<2xi32> = dense<0>
memref.global constant @table : memref<2xi32> = dense<[3, 4]>
func.func @direct() {
  scf.forall (%i) in (2) {
    %table = memref.get_global @table : memref<2xi32>
    %out = memref.get_global @out : memref<2xi32>
    %v = memref.load %table[%i] : memref<2xi32>
    memref.store %v, %out[%i] : memref<2xi32>
  }
  return
}

//--- called.mlir
memref.global @out : memref<2xi32> = dense<0>
func.func @put(%i: index, %v: i32) {
  %out = memref.get_global @out : memref<2xi32>
  memref.store %v, %out[%i] : memref<2xi32>
  return
}
func.func @called(%v: i32) {
  scf.forall (%i) in (2) {
    func.call @put(%i, %v) : (index, i32) -> ()
  }
  return
}
