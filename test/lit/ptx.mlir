// A folder that holds no toolkit stands for a machine without one.
// DEFINE: %{loopmap} = env CUDA_HOME=%S loopmap
// RUN: split-file %s %t

// RUN: %{loopmap} lower --map --emit outlined %t/two.mlir | FileCheck %s --check-prefix=OUTLINED
// OUTLINED: %[[COUNT:.*]] = memref.get_global @count
// OUTLINED: gpu.launch_func @{{.*}}::@scale_v2_kernel {{.*}} args({{.*}}%[[COUNT]] :
// OUTLINED: gpu.launch_func @{{.*}}::@scale_v2_kernel_1
// OUTLINED-NOT: memref.global {{.*}} @count
// OUTLINED: memref.global "private" constant @factor
// OUTLINED-NOT: memref.global {{.*}} @count

// RUN: %{loopmap} lower --map --emit ptx %t/two.mlir | FileCheck %s --check-prefix=PTX --implicit-check-not=.version --implicit-check-not=.extern
// PTX: .version 8.0
// PTX: .target sm_80
// PTX-DAG: .entry scale_v2_kernel(
// PTX-DAG: .entry scale_v2_kernel_1(
// PTX-DAG: .entry inner_kernel(

// RUN: not %{loopmap} lower --map --emit ptx --target gfx90a %t/two.mlir 2>&1 | FileCheck %s --check-prefix=AMD
// AMD: PTX is for NVIDIA targets, and gfx90a is not one

// RUN: not %{loopmap} lower --map --emit ptx %t/exp.mlir 2>&1 | FileCheck %s --check-prefix=LIBDEVICE --implicit-check-not=.entry
// LIBDEVICE: the kernel calls __nv_expf, which needs the CUDA Toolkit's libdevice

// RUN: %{loopmap} explain --map %t/exp.mlir 2>&1 | FileCheck %s --check-prefix=EXPLAIN
// EXPLAIN-DAG: grid 8
// EXPLAIN-DAG: note: no registers or occupancy: the CUDA Toolkit's ptxas was not found

// RUN: not %{loopmap} lower --map --emit ptx %t/foreign.mlir 2>&1 | FileCheck %s --check-prefix=FOREIGN
// FOREIGN: cannot compile this to PTX{{.}} {{.*}}vendor.op
// FOREIGN-NEXT: foreign.mlir:3:5

//--- two.mlir
memref.global "private" @count : memref<i32> = dense<0>
memref.global "private" constant @factor : memref<f32> = dense<3.0>
func.func @scale.v2(%a: memref<8xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %one = arith.constant 1 : i32
  %factor = memref.get_global @factor : memref<f32>
  scf.parallel (%i) = (%c0) to (%c8) step (%c1) {
    %count = memref.get_global @count : memref<i32>
    %old = memref.atomic_rmw addi %one, %count[] : (i32, memref<i32>) -> i32
  }
  scf.parallel (%i) = (%c0) to (%c8) step (%c1) {
    %x = memref.load %factor[] : memref<f32>
    memref.store %x, %a[%i] : memref<8xf32>
  }
  return
}
module @nested {
  func.func @inner(%a: memref<8xf32>, %x: memref<1xf32>) {
    scf.forall (%i) in (8) {
      %own = memref.subview %a[%i] [1] [2] : memref<8xf32> to memref<1xf32, strided<[2], offset: ?>>
      memref.copy %x, %own : memref<1xf32> to memref<1xf32, strided<[2], offset: ?>>
    } {mapping = [#gpu.thread<x>]}
    return
  }
}

//--- exp.mlir
func.func @grow(%a: memref<8xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  scf.parallel (%i) = (%c0) to (%c8) step (%c1) {
    %x = memref.load %a[%i] : memref<8xf32>
    %y = math.exp %x : f32
    memref.store %y, %a[%i] : memref<8xf32>
  }
  return
}

//--- foreign.mlir
func.func @foreign() {
  scf.forall (%i) in (8) {
    "vendor.op"(%i) : (index) -> ()
  } {mapping = [#gpu.thread<x>]}
  return
}
