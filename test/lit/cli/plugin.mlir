// DEFINE: %{opt} = mlir-opt --load-pass-plugin=%build/lib/LoopmapPlugin.so --mlir-print-op-on-diagnostic=false

// The passes agree with upstream's mapper, and with the command line.
// RUN: %{opt} %s --pass-pipeline='builtin.module(loopmap-map{policy=innermost-first})' > %t.mapped
// RUN: mlir-opt %s --gpu-map-parallel-loops=mapping-policy=innermost-first | diff - %t.mapped
// RUN: loopmap lower --map %s | mlir-opt > %t.lowered
// RUN: %{opt} %s --pass-pipeline='builtin.module(loopmap-map,loopmap-lower)' | diff - %t.lowered
// RUN: %{opt} %s --pass-pipeline='builtin.module(func.func(loopmap-lower{map=outermost-first}))' | diff - %t.lowered
// RUN: FileCheck %s --check-prefix=LOWERED < %t.lowered
// LOWERED-NOT: scf.parallel
// LOWERED: gpu.launch
// LOWERED-NOT: scf.parallel

// RUN: not %{opt} %s --pass-pipeline='builtin.module(func.func(gpu-map-parallel-loops),loopmap-check)' 2>&1 | FileCheck %s
// RUN: not %{opt} %s --pass-pipeline='builtin.module(func.func(loopmap-map,loopmap-check))' 2>&1 | FileCheck %s
// RUN: %{opt} %s --pass-pipeline='builtin.module(loopmap-map,loopmap-check{lowering=loopmap advice=false})' -o /dev/null 2>&1 | count 0

// RUN: not %{opt} %s --pass-pipeline='builtin.module(loopmap-lower{for-dims=1,0})' 2>&1 | FileCheck %s --check-prefix=REFUSED
// RUN: not %{opt} %s --pass-pipeline='builtin.module(loopmap-lower{target=sm80})' 2>&1 | FileCheck %s --check-prefix=TARGET
// TARGET: error: loopmap-lower: unknown target 'sm80'; did you mean 'sm_80'?

memref.global @hits : memref<512xf32>

func.func @sum(%n: index, %v: f32) -> f32 {
  %c1 = arith.constant 1 : index
  // REFUSED: plugin.mlir:[[#@LINE+1]]:10: error: {{.*}} [cannot-lower]
  %sum = scf.for %k = %c1 to %n step %c1 iter_args(%total = %v) -> f32 {
    %next = arith.addf %total, %v : f32
    scf.yield %next : f32
  }
  return %sum : f32
}

func.func @count(%a: memref<512x32xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %c512 = arith.constant 512 : index
  %one = arith.constant 1.0 : f32
  %v = call @sum(%c32, %one) : (index, f32) -> f32
  %hits = memref.get_global @hits : memref<512xf32>
  scf.parallel (%i) = (%c0) to (%c512) step (%c1) {
    scf.parallel (%j) = (%c0) to (%c32) step (%c1) {
      memref.store %v, %a[%i, %j] : memref<512x32xf32>
    }
    // CHECK: plugin.mlir:[[#@LINE+2]]:12: error: {{.*}} [side-effect-outside-innermost]
    // CHECK: plugin.mlir:[[#@LINE-4]]:5: note:
    %old = memref.atomic_rmw addf %v, %hits[%i] : (f32, memref<512xf32>) -> f32
  }
  return
}
