// Only the lanes that a mask leaves on must be within bounds.
// RUN: loopmap verify --map %s --function masked --arg on=2
// RUN: not loopmap verify --map %s --function masked --arg on=3 2>&1 | FileCheck %s --check-prefix=MASKED
// MASKED: reads %a {{.*}}10{{.*}}[out-of-bounds]
func.func @masked(%a: memref<10xf32>, %b: memref<3x4xf32>, %on: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %zero = arith.constant dense<0.0> : vector<4xf32>
  %mask = vector.create_mask %on : vector<4xi1>
  scf.parallel (%i) = (%c0) to (%c3) step (%c1) {
    %at = arith.muli %i, %c4 : index
    %v = vector.maskedload %a[%at], %mask, %zero : memref<10xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
    vector.maskedstore %b[%i, %c0], %mask, %v : memref<3x4xf32>, vector<4xi1>, vector<4xf32>
  }
  return
}

// RUN: loopmap verify --map %s --function scattered --arg on=1
// RUN: not loopmap verify --map %s --function scattered --arg on=2 2>&1 | FileCheck %s --check-prefix=SCATTERED
// SCATTERED: writes %a {{.*}}[out-of-bounds]
func.func @scattered(%a: memref<10xf32>, %on: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %one = arith.constant dense<1.0> : vector<2xf32>
  %offsets = arith.constant dense<[0, 8]> : vector<2xi32>
  %mask = vector.create_mask %on : vector<2xi1>
  scf.parallel (%i) = (%c0) to (%c3) step (%c1) {
    vector.scatter %a[%i][%offsets], %mask, %one : memref<10xf32>, vector<2xi32>, vector<2xi1>, vector<2xf32>
  }
  return
}

// LLVM has no atomic product.
// RUN: loopmap verify --map %s --function product
func.func @product(%a: memref<i32>, %factor: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  scf.parallel (%i) = (%c0) to (%c5) step (%c1) {
    scf.parallel (%j) = (%c0) to (%c5) step (%c1) {
      %old = memref.atomic_rmw muli %factor, %a[] : (i32, memref<i32>) -> i32
    }
  }
  return
}

// RUN: loopmap verify --map %s --function ragged --arg end=30
// RUN: not loopmap verify --map %s --function ragged --arg end=31 2>&1 | FileCheck %s --check-prefix=RAGGED
// RAGGED: writes %a at index 30, and the size is 30 [out-of-bounds]
func.func @ragged(%a: memref<30xf32>, %end: index) {
  %ones = arith.constant dense<1.0> : vector<4xf32>
  scf.forall (%at) = (0) to (32) step (4) {
    %left = arith.subi %end, %at : index
    %mask = vector.create_mask %left : vector<4xi1>
    vector.mask %mask { vector.transfer_write %ones, %a[%at] {in_bounds = [true]} : vector<4xf32>, memref<30xf32> } : vector<4xi1>
  } {mapping = [#gpu.thread<x>]}
  return
}

// The mask is laid out as the memref is. Rows past the end are padded.
// RUN: loopmap verify --map %s --function transposed --arg columns=3
// RUN: not loopmap verify --map %s --function transposed --arg columns=4 2>&1 | FileCheck %s --check-prefix=TRANSPOSED
// TRANSPOSED: reads %a in dimension 1 at index 3, and the size is 3 [out-of-bounds]
func.func @transposed(%a: memref<3x3xf32>, %sums: memref<3xf32>, %columns: index) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %pad = arith.constant 0.0 : f32
  %mask = vector.create_mask %c2, %columns : vector<2x4xi1>
  scf.forall (%i) in (3) {
    %tile = vector.transfer_read %a[%i, %c0], %pad, %mask
        {in_bounds = [true, false], permutation_map = affine_map<(i, j) -> (j, i)>} : memref<3x3xf32>, vector<4x2xf32>
    %sum = vector.multi_reduction <add>, %tile, %pad [0, 1] : vector<4x2xf32> to f32
    memref.store %sum, %sums[%i] : memref<3xf32>
  } {mapping = [#gpu.thread<x>]}
  return
}
