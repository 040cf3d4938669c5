// A pointer into workgroup memory must come from an attribution, or from a global that the
// kernel names. The back end takes any other on trust.
// RUN: split-file %s %t
// RUN: loopmap lower --map %t/lowered.mlir | FileCheck %s
// RUN: loopmap verify --map %t/lowered.mlir
// RUN: loopmap lower --map --emit ptx %t/lowered.mlir | FileCheck %s --check-prefix=PTX
// RUN: not loopmap check --map --lowering loopmap --format concise %t/refused.mlir \
// RUN:   | FileCheck %s --check-prefix=REFUSED --implicit-check-not=error[

// CHECK-LABEL: @own
// CHECK: gpu.launch
// CHECK: memref.alloca() {alignment = 16 : i64} : memref<8xi32>
// CHECK-NOT: {{workgroup|dealloc|memory_space_cast}}
// CHECK: gpu.terminator
// PTX: .entry own_kernel
// PTX-NOT: shared
// PTX: st.local
// PTX-NOT: shared
// PTX: .entry named_outside_kernel

// CHECK-LABEL: @named_outside
// CHECK: gpu.launch
// CHECK: %[[TILE:.*]] = memref.get_global @tile
// CHECK: %[[HALF:.*]] = memref.subview %[[TILE]]
// CHECK: memref.store %v, %[[HALF]]

// A launch cannot ask for an alignment, so the kernel makes it where an access counts on it.
// CHECK-LABEL: @aligned
// CHECK: workgroup(%[[BYTES:[^ ]*]] : memref<191xi8, {{[^%]*}}%{{[^ ]*}} : memref<8xi32,
// CHECK: %[[GENERIC:.*]] = memref.memory_space_cast %[[BYTES]]
// CHECK: %[[ADDRESS:.*]] = memref.extract_aligned_pointer_as_index %[[GENERIC]]
// CHECK: %[[BACK:.*]] = arith.subi %c0{{[_0-9]*}}, %[[ADDRESS]]
// CHECK: %[[SHIFT:.*]] = arith.andi %[[BACK]], %c63
// CHECK: memref.view %[[BYTES]][%[[SHIFT]]][]
// PTX: .entry aligned_kernel
// PTX: and.b{{.*}}, 63;
// PTX: st.shared.v4

// REFUSED: error[cannot-lower]: %b is allocated on the host, which has no workgroup memory
// REFUSED: error[cannot-lower]: each thread needs its own %b, so it cannot lie in workgroup memory
// REFUSED: error[cannot-lower]: each thread needs its own %inCombiner

//--- lowered.mlir
!buffer = memref<8xi32, #gpu.address_space<workgroup>>
!half = memref<4xi32, strided<[1], offset: 4>, #gpu.address_space<workgroup>>
memref.global "private" @tile : !buffer

func.func @own(%a: memref<4x8xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  scf.parallel (%i) = (%c0) to (%c4) step (%c1) {
    scf.parallel (%j) = (%c0) to (%c8) step (%c1) {
      %v = memref.load %a[%i, %j] : memref<4x8xi32>
      %b = memref.alloc() {alignment = 16} : !buffer
      linalg.fill ins(%v : i32) outs(%b : !buffer)
      %half = memref.subview %b[4] [4] [1] : !buffer to !half
      %w = arith.addi %v, %v : i32
      memref.store %w, %half[%i] : !half
      %plain = memref.memory_space_cast %b : !buffer to memref<8xi32>
      %r = memref.load %plain[%j] : memref<8xi32>
      memref.store %r, %a[%i, %j] : memref<4x8xi32>
      memref.dealloc %b : !buffer
    }
  }
  return
}

func.func @named_outside(%a: memref<4x4xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %tile = memref.get_global @tile : !buffer
  %half = memref.subview %tile[4] [4] [1] : !buffer to !half
  scf.parallel (%i) = (%c0) to (%c4) step (%c1) {
    scf.parallel (%j) = (%c0) to (%c4) step (%c1) {
      %v = memref.load %a[%i, %j] : memref<4x4xi32>
      memref.store %v, %half[%j] : !half
      gpu.barrier
      %r = memref.load %half[%c1] : !half
      memref.store %r, %a[%i, %j] : memref<4x4xi32>
    }
  }
  return
}

func.func @aligned(%a: memref<4x32xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  scf.parallel (%i) = (%c0) to (%c4) step (%c1) {
    %row = memref.alloca() {alignment = 64} : memref<32xi32>
    %plain = memref.alloca() {alignment = 64} : memref<8xi32>
    scf.parallel (%j) = (%c0) to (%c8) step (%c1) {
      %at = arith.muli %j, %c4 : index
      %v = vector.load %a[%i, %at] : memref<4x32xi32>, vector<4xi32>
      vector.store %v, %row[%at] {alignment = 16} : memref<32xi32>, vector<4xi32>
    }
    scf.parallel (%j) = (%c0) to (%c8) step (%c1) {
      %v = memref.load %row[%j] : memref<32xi32>
      memref.store %v, %plain[%j] : memref<8xi32>
    }
    %r = memref.load %plain[%c4] : memref<8xi32>
    memref.store %r, %a[%i, %c0] : memref<4x32xi32>
  }
  return
}

//--- refused.mlir
!buffer = memref<8xi32, #gpu.address_space<workgroup>>
func.func private @use(!buffer)

func.func @on_the_host(%v: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %b = memref.alloc() : !buffer
  scf.parallel (%i) = (%c0) to (%c8) step (%c1) {
    memref.store %v, %b[%i] : !buffer
  }
  return
}

func.func @passed_on() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  scf.parallel (%i) = (%c0) to (%c8) step (%c1) {
    scf.parallel (%j) = (%c0) to (%c8) step (%c1) {
      %b = memref.alloca() : !buffer
      func.call @use(%b) : (!buffer) -> ()
    }
  }
  return
}

func.func @combined(%v: i32) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %sum = scf.parallel (%i) = (%c0) to (%c8) step (%c1) init (%v) -> i32 {
    scf.reduce(%v : i32) {
    ^bb0(%x: i32, %y: i32):
      %inCombiner = memref.alloca() : !buffer
      %s = arith.addi %x, %y : i32
      scf.reduce.return %s : i32
    }
  }
  return %sum : i32
}
