// All inputs are constant, so LLVM folds each kernel to the number that it computes.
// RUN: env CUDA_HOME=%S loopmap lower --emit ptx %s | FileCheck %s

gpu.module @kernels {
  memref.global "private" constant @table : memref<2x3xi32> = dense<[[1, 2, 3], [4, 5, 6]]>

  // Rows of the vector are columns of the table: [[2, 5], [3, 6], [100, 100]], less the
  // masked row of the table.
  // CHECK-LABEL: .entry ragged_masked_transfer(
  // CHECK: st.global.b32 {{.*}}, 405;
  gpu.func @ragged_masked_transfer(%out: memref<i32>) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %pad = arith.constant 100 : i32
    %zero = arith.constant 0 : i32
    %table = memref.get_global @table : memref<2x3xi32>
    %mask = vector.create_mask %c1, %c3 : vector<2x3xi1>
    %v = vector.mask %mask {
      vector.transfer_read %table[%c0, %c1], %pad {permutation_map = affine_map<(i, j) -> (j, i)>}
        : memref<2x3xi32>, vector<3x2xi32>
    } : vector<2x3xi1> -> vector<3x2xi32>
    %sum = vector.multi_reduction <add>, %v, %zero [0, 1] : vector<3x2xi32> to i32
    memref.store %sum, %out[] : memref<i32>
    gpu.return
  }

  // 6 * 4 * 7, and then 4 * 7 * 5.
  // CHECK-LABEL: .entry gather_and_expand(
  // CHECK-DAG: st.global.b32 {{.*}}, 168;
  // CHECK-DAG: st.global.b32 {{.*}}, 140;
  gpu.func @gather_and_expand(%gathered: memref<i32>, %expanded: memref<1xi32>) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %offsets = arith.constant dense<[2, 9, 0]> : vector<3xi32>
    %mask = arith.constant dense<[true, false, true]> : vector<3xi1>
    %sevens = arith.constant dense<7> : vector<3xi32>
    %table = memref.get_global @table : memref<2x3xi32>
    %g = vector.gather %table[%c1, %c0][%offsets], %mask, %sevens
      : memref<2x3xi32>, vector<3xi32>, vector<3xi1>, vector<3xi32> into vector<3xi32>
    %e = vector.expandload %table[%c1, %c0], %mask, %sevens
      : memref<2x3xi32>, vector<3xi1>, vector<3xi32> into vector<3xi32>
    %p = vector.reduction <mul>, %g : vector<3xi32> into i32
    %q = vector.reduction <mul>, %e : vector<3xi32> into i32
    memref.store %p, %gathered[] : memref<i32>
    memref.store %q, %expanded[%c0] : memref<1xi32>
    gpu.return
  }

  // -2.0: the lane that is masked off must not count as zero.
  // CHECK-LABEL: .entry masked_maximum(
  // CHECK: st.global.b32 {{.*}}, {{-1073741824|0fC0000000}};
  gpu.func @masked_maximum(%out: memref<f32>) kernel {
    %v = arith.constant dense<[-3.0, -2.0, 5.0]> : vector<3xf32>
    %mask = vector.constant_mask [2] : vector<3xi1>
    %max = vector.mask %mask { vector.reduction <maximumf>, %v : vector<3xf32> into f32 }
      : vector<3xi1> -> f32
    memref.store %max, %out[] : memref<f32>
    gpu.return
  }

  // CHECK-LABEL: .entry widening_contraction(
  // CHECK: st.global.b32 {{.*}}, -3000;
  gpu.func @widening_contraction(%out: memref<i32>) kernel {
    %a = arith.constant dense<[100, -100]> : vector<2xi8>
    %b = arith.constant dense<[20, 50]> : vector<2xi8>
    %zero = arith.constant 0 : i32
    %dot = vector.contract {
      indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>, affine_map<(i) -> ()>],
      iterator_types = ["reduction"]
    } %a, %b, %zero : vector<2xi8>, vector<2xi8> into i32
    memref.store %dot, %out[] : memref<i32>
    gpu.return
  }

  func.func @triple(%cell: memref<i32>) {
    %three = arith.constant 3 : i32
    %old = memref.atomic_rmw muli %three, %cell[] : (i32, memref<i32>) -> i32
    return
  }

  // CHECK-LABEL: .entry atomics_on_the_stack(
  // CHECK-NOT: atom.
  // CHECK: st.global.b32 {{.*}}, 75;
  gpu.func @atomics_on_the_stack(%out: memref<i32>) kernel {
    %five = arith.constant 5 : i32
    %own = memref.alloca() : memref<i32>
    memref.store %five, %own[] : memref<i32>
    %old = memref.generic_atomic_rmw %own[] : memref<i32> {
    ^bb0(%x: i32):
      %square = arith.muli %x, %x : i32
      memref.atomic_yield %square : i32
    }
    func.call @triple(%own) : (memref<i32>) -> ()
    %result = memref.load %own[] : memref<i32>
    memref.store %result, %out[] : memref<i32>
    gpu.return
  }

  // CHECK-LABEL: .entry warps_of_a_block(
  // CHECK: st.global.b64 {{.*}}, 4;
  gpu.func @warps_of_a_block(%out: memref<index>) kernel
      attributes {known_block_size = array<i32: 5, 7, 3>} {
    %count = gpu.num_subgroups : index
    memref.store %count, %out[] : memref<index>
    gpu.return
  }
}
