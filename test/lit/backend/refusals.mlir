// What cannot become PTX is an error at its op, both foretold and when it is compiled.
// RUN: not loopmap check --lowering loopmap --target sm_75 --format concise %s \
// RUN:   | FileCheck %s --implicit-check-not=error[
// RUN: not loopmap lower --emit ptx --target sm_75 %s 2>&1 | FileCheck %s --check-prefix=EMIT

// The kernels may be meant for another back end.
// RUN: loopmap lower --target sm_75 %s | FileCheck %s --check-prefix=LOWERED
// RUN: loopmap check --lowering loopmap --target gfx90a %s
// LOWERED: gpu.launch

func.func private @missing(f32) -> f32
func.func private @__nv_expf(f32) -> f32
func.func private @defined(%x: f32) -> f32 {
  return %x : f32
}

func.func @nest(%a: memref<32xf32>, %small: memref<32xf8E4M3FN>, %host: f32) {
  vector.print %host : f32
  scf.forall (%i) in (32) {
    %x = memref.load %small[%i] : memref<32xf8E4M3FN>
    %unused = arith.extf %x : f8E4M3FN to f16
    // CHECK: :[[@LINE+2]]:10: error[cannot-lower]: this arith.extf cannot become PTX: a kernel can move values of f8E4M3FN
    // EMIT-DAG: refusals.mlir:[[@LINE+1]]:10
    %y = arith.extf %x : f8E4M3FN to f32
    %z = func.call @defined(%y) : (f32) -> f32
    %e = func.call @__nv_expf(%z) : (f32) -> f32
    // CHECK: :[[@LINE+2]]:10: error[cannot-lower]: {{.*}} @missing has no body
    // EMIT-DAG: refusals.mlir:[[@LINE+1]]:10
    %w = func.call @missing(%e) : (f32) -> f32
    memref.store %w, %a[%i] : memref<32xf32>
  } {mapping = [#gpu.thread<x>]}
  return
}

func.func @launch(%x: f32, %shared: memref<f32, 3>) {
  %c1 = arith.constant 1 : index
  // CHECK: :[[@LINE+2]]:3: error[cannot-lower]: {{.*}} the host cannot pass it workgroup memory
  // EMIT-DAG: refusals.mlir:[[@LINE+1]]:3
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    memref.store %x, %shared[] : memref<f32, 3>
    // CHECK: :[[@LINE+2]]:5: error[cannot-lower]: {{.*}} use gpu.printf
    // EMIT-DAG: refusals.mlir:[[@LINE+1]]:5
    vector.print %x : f32
    "vendor.op"() : () -> ()
    gpu.terminator
  }
  return
}

gpu.module @kernels {
  gpu.func @waits() kernel {
    // CHECK: :[[@LINE+2]]:5: error[cannot-lower]: {{.*}} it needs sm_80 or newer, and the target is sm_75
    // EMIT-DAG: refusals.mlir:[[@LINE+1]]:5
    nvvm.cp.async.wait.group 0
    gpu.return
  }
}
