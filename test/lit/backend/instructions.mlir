// RUN: env CUDA_HOME=%S loopmap lower --emit ptx %s | FileCheck %s

// CHECK-DAG: .extern .shared .align 16 .b8 __dynamic_shmem__0[];
// CHECK-DAG: .global .align 1 .b8 odd_table[3] = {1, 15, 7};
// CHECK-DAG: .func {{.*}} _malloc(

!a = !gpu.mma_matrix<16x16xf16, "AOp">
!b = !gpu.mma_matrix<16x16xf16, "BOp">
!c = !gpu.mma_matrix<16x16xf16, "COp">

gpu.module @kernels {
  memref.global constant @odd.table : memref<3xi4> = dense<[1, -1, 7]>

  func.func @malloc(%x: i4) -> i4 {
    return %x : i4
  }

  // CHECK-LABEL: .entry names_and_widths(
  // CHECK-NEXT: .param .u8
  // CHECK: .maxntid 1024, 1, 1
  gpu.func @names.and.widths(%x: i4, %i: index, %out: memref<i4>) kernel {
    %table = memref.get_global @odd.table : memref<3xi4>
    %y = memref.load %table[%i] : memref<3xi4>
    %z = func.call @malloc(%x) : (i4) -> i4
    %sum = arith.addi %y, %z : i4
    memref.store %sum, %out[] : memref<i4>
    gpu.return
  }

  // The second barrier keeps the next reduction away from the slots.
  // CHECK-LABEL: .entry block_sum(
  // CHECK: .shared .align 4 .b8 all_reduce_slots[128];
  // CHECK-COUNT-5: shfl.sync.bfly.b32
  // CHECK: st.shared
  // CHECK: bar.sync
  // CHECK-COUNT-3: ld.shared
  // CHECK: bar.sync
  gpu.func @block_sum(%x: f32, %out: memref<f32>) kernel
      attributes {known_block_size = array<i32: 96, 1, 1>} {
    %sum = gpu.all_reduce add %x uniform {} : (f32) -> f32
    memref.store %sum, %out[] : memref<f32>
    gpu.return
  }

  // Two steps, of two words each.
  // CHECK-LABEL: .entry strided_cluster(
  // CHECK-COUNT-2: shfl.sync.bfly.b32 {{.*}}, 4, 31, -1;
  // CHECK-COUNT-2: shfl.sync.bfly.b32 {{.*}}, 8, 31, -1;
  // CHECK-NOT: shfl
  gpu.func @strided_cluster(%x: f64, %out: memref<f64>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %sum = gpu.subgroup_reduce add %x cluster(size = 4, stride = 4) : (f64) -> f64
    memref.store %sum, %out[] : memref<f64>
    gpu.return
  }

  // CHECK-LABEL: .entry some_lanes(
  // CHECK: activemask.b32 [[LANES:%r[0-9]+]];
  // CHECK-COUNT-5: shfl.sync.idx.b32 {{.*}}, [[LANES]];
  gpu.func @some_lanes(%x: i32, %n: index, %out: memref<i32>) kernel {
    %t = gpu.thread_id x
    %takesPart = arith.cmpi ult, %t, %n : index
    scf.if %takesPart {
      %sum = gpu.subgroup_reduce add %x : (i32) -> i32
      memref.store %sum, %out[] : memref<i32>
    }
    gpu.return
  }

  // No lane can miss this one, so there is no need to ask.
  // CHECK-LABEL: .entry some_blocks(
  // CHECK-NOT: activemask
  // CHECK-COUNT-5: shfl.sync.bfly.b32 {{.*}}, -1;
  gpu.func @some_blocks(%x: i32, %n: index, %out: memref<i32>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %b = gpu.block_id x
    %takesPart = arith.cmpi ult, %b, %n : index
    scf.if %takesPart {
      %sum = gpu.subgroup_reduce add %x : (i32) -> i32
      memref.store %sum, %out[] : memref<i32>
    }
    gpu.return
  }

  // Upwards, the lowest source is lane 0 whatever the width.
  // CHECK-LABEL: .entry half_a_warp(
  // CHECK: shfl.sync.up.b32 {{.*}}, 1, 0, 65535;
  gpu.func @half_a_warp(%x: i32, %out: memref<i32>) kernel {
    %one = arith.constant 1 : i32
    %width = arith.constant 16 : i32
    %y, %valid = gpu.shuffle up %x, %one, %width : i32
    memref.store %y, %out[] : memref<i32>
    gpu.return
  }

  // CHECK-LABEL: .entry product(
  // CHECK: mul.rn.f32
  // CHECK: atom.{{.*}}cas.b32
  gpu.func @product(%x: f32, %out: memref<f32>) kernel {
    %old = memref.atomic_rmw mulf %x, %out[] : (f32, memref<f32>) -> f32
    gpu.return
  }

  // CHECK-LABEL: .entry carried_matrix(
  // CHECK: wmma.mma.sync
  // CHECK: wmma.store.d
  gpu.func @carried_matrix(%m: memref<16x16xf16>, %n: index) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %a = gpu.subgroup_mma_load_matrix %m[%c0, %c0] {leadDimension = 16 : index} : memref<16x16xf16> -> !a
    %b = gpu.subgroup_mma_load_matrix %m[%c0, %c0] {leadDimension = 16 : index} : memref<16x16xf16> -> !b
    %c = gpu.subgroup_mma_load_matrix %m[%c0, %c0] {leadDimension = 16 : index} : memref<16x16xf16> -> !c
    %sum = scf.for %k = %c0 to %n step %c1 iter_args(%so_far = %c) -> !c {
      %next = gpu.subgroup_mma_compute %a, %b, %so_far : !a, !b -> !c
      scf.yield %next : !c
    }
    %change = gpu.subgroup_mma_elementwise subf %sum, %c : (!c, !c) -> !c
    gpu.subgroup_mma_store_matrix %change, %m[%c0, %c0] {leadDimension = 16 : index} : !c, memref<16x16xf16>
    gpu.return
  }

  // CHECK-LABEL: .entry heap(
  // CHECK: call.uni {{.*}}malloc
  // CHECK: trap;
  gpu.func @heap(%n: index, %out: memref<memref<?xf32>>) kernel {
    %buffer = memref.alloc(%n) : memref<?xf32>
    memref.store %buffer, %out[] : memref<memref<?xf32>>
    gpu.return
  }

  // CHECK-LABEL: .entry dynamic_memory(
  gpu.func @dynamic_memory(%i: index, %x: i8) kernel {
    %bytes = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
    memref.store %x, %bytes[%i] : memref<?xi8, #gpu.address_space<workgroup>>
    gpu.return
  }
}

// Kernels of one name get different ones. 512 threads can have 128 registers each.
// CHECK-LABEL: .entry product_1(
// CHECK: .maxnreg 128
module attributes {gpu.container_module} {
  gpu.module @more {
    gpu.func @product() kernel {
      gpu.return
    }
  }
  func.func @host() {
    %c1 = arith.constant 1 : index
    %c512 = arith.constant 512 : index
    gpu.launch_func @more::@product blocks in (%c1, %c1, %c1) threads in (%c512, %c1, %c1)
    return
  }
}
