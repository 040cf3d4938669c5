// DEFINE: %{opt} = mlir-opt --load-pass-plugin=%build/lib/LoopmapPlugin.so

// RUN: %{opt} %s --pass-pipeline='builtin.module(loopmap-lower{map=auto memory=copy})' | FileCheck %s
// RUN: %{opt} %s --pass-pipeline='builtin.module(func.func(loopmap-map{policy=auto},loopmap-lower{memory=copy}))' | FileCheck %s
// RUN: loopmap lower --map=auto --memory copy %s | FileCheck %s

// CHECK: %[[COPY:[a-z_0-9]+]], %{{.*}} = gpu.alloc
// CHECK: gpu.memcpy async [%{{.*}}] %[[COPY]],
// CHECK: gpu.launch
// CHECK: memref.store %{{.*}}, %[[COPY]][
// CHECK: gpu.memcpy async [%{{.*}}] %{{.*}}, %[[COPY]] :
// CHECK: gpu.dealloc
func.func @fill(%a: memref<100x300xf32>, %v: f32) {
  linalg.fill ins(%v : f32) outs(%a : memref<100x300xf32>)
  return
}
