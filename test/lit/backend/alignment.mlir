// RUN: loopmap lower --emit outlined %s | FileCheck %s

!bytes = memref<64xi8, #gpu.address_space<workgroup>>

// CHECK-LABEL: gpu.func @roomy
// CHECK-SAME: memref<3xf32, 3> {llvm.align = 4 : i64}
// CHECK-SAME: memref<8x16xf32, 3> {llvm.align = 16 : i64}
// CHECK-SAME: memref<64xi8, {{.*}}> {llvm.align = 32 : i64}
// CHECK: memref.alloca() {alignment = 8 : i64} : memref<8xi8>
// CHECK: memref.global {{.*}} {alignment = 16 : i64}
gpu.module @a {
  gpu.func @roomy(%x: f64)
      workgroup(%small: memref<3xf32, 3>, %tile: memref<8x16xf32, 3>, %raw: !bytes) kernel {
    %own = memref.alloca() : memref<8xi8>
    func.call @fill(%raw, %own, %x) : (!bytes, memref<8xi8>, f64) -> ()
    gpu.return
  }
  func.func @fill(%raw: !bytes, %own: memref<8xi8>, %x: f64) {
    %c0 = arith.constant 0 : index
    %wide = memref.view %raw[%c0][] : !bytes to memref<2xvector<4xf64>, #gpu.address_space<workgroup>>
    %one = memref.view %own[%c0][] : memref<8xi8> to memref<f64>
    return
  }
  memref.global "private" constant @table : memref<8xf32> = dense<1.0>
}

// These fill the 48 KiB to the last byte, so there is no room for padding.
// CHECK-LABEL: gpu.func @full
// CHECK-SAME: memref<5xf32, 3> {llvm.align = 4 : i64}
// CHECK-SAME: memref<12283xf32, 3> {llvm.align = 4 : i64}
gpu.module @b {
  gpu.func @full() workgroup(%few: memref<5xf32, 3>, %rest: memref<12283xf32, 3>) kernel {
    gpu.return
  }
}
