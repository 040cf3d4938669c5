// Each kernel is compared with plain loops that say what its ops must do.
// RUN: split-file %s %t
// RUN: loopmap verify %t/loops.mlir --kernel %t/kernels.mlir --tolerance 0 | FileCheck %s
// CHECK: ok: @warps
// CHECK: ok: @block_reductions
// CHECK: ok: @ids
// CHECK: ok: @host_memory: {{.*}} (2 launches,

// RUN: sed 's/%result\[\] : memref<bf16>/%device[] : memref<bf16>/' %t/kernels.mlir \
// RUN:   | sed 's/gpu.dealloc async .*/gpu.wait async [%copied]/' \
// RUN:   | not loopmap verify %t/loops.mlir --kernel - --function host_memory 2>&1 | FileCheck %s --check-prefix=HOST
// HOST: the host reads %device, which is device memory [out-of-bounds]
// RUN: grep -v gpu.memset %t/kernels.mlir \
// RUN:   | not loopmap verify %t/loops.mlir --kernel - --function host_memory 2>&1 | FileCheck %s --check-prefix=FRESH
// FRESH: result is {{.*}} [different]
// RUN: sed 's/%count = %c2/%count = %c3/' %t/kernels.mlir \
// RUN:   | not loopmap verify %t/loops.mlir --kernel - --function host_memory 2>&1 | FileCheck %s --check-prefix=PRINTS
// PRINTS: the loops print "hello" 2 times and the kernel 3 times [different]

//--- loops.mlir
func.func @warps(%a: memref<64xi32>, %out: memref<5x64xi32>) {
  affine.for %i = 0 to 64 {
    %down = affine.min affine_map<(i) -> (i + 2, 63)>(%i)
    %own = affine.load %a[%i] : memref<64xi32>
    %later = memref.load %a[%down] : memref<64xi32>
    %reach = affine.apply affine_map<(i) -> (i mod 32 + 2)>(%i)
    %c32 = arith.constant 32 : index
    %valid = arith.cmpi ult, %reach, %c32 : index
    %zero = arith.constant 0 : i32
    %shifted = arith.select %valid, %later, %zero : i32
    affine.store %shifted, %out[0, %i] : memref<5x64xi32>
    %partner = affine.load %a[%i + 1 - (%i mod 2) * 2] : memref<64xi32>
    affine.store %partner, %out[1, %i] : memref<5x64xi32>
    %fifth = affine.load %a[(%i floordiv 32) * 32 + 5] : memref<64xi32>
    affine.store %fifth, %out[2, %i] : memref<5x64xi32>
    %warp = affine.parallel (%j) = (0) to (32) reduce ("addi") -> i32 {
      %x = affine.load %a[(%i floordiv 32) * 32 + %j] : memref<64xi32>
      affine.yield %x : i32
    }
    affine.store %warp, %out[3, %i] : memref<5x64xi32>
    %cluster = affine.parallel (%j) = (0) to (4) reduce ("addi") -> i32 {
      %x = affine.load %a[(%i floordiv 8) * 8 + %i mod 2 + %j * 2] : memref<64xi32>
      affine.yield %x : i32
    }
    affine.store %cluster, %out[4, %i] : memref<5x64xi32>
  }
  return
}

func.func @block_reductions(%a: memref<40xf16>, %out: memref<2x40xf16>) {
  %sum, %most = affine.parallel (%j) = (0) to (40) reduce ("addf", "maximumf") -> (f16, f16) {
    %x = affine.load %a[%j] : memref<40xf16>
    affine.yield %x, %x : f16, f16
  }
  affine.for %i = 0 to 40 {
    affine.store %sum, %out[0, %i] : memref<2x40xf16>
    affine.store %most, %out[1, %i] : memref<2x40xf16>
  }
  return
}

func.func @ids(%out: memref<6x20xvector<3xindex>>) {
  affine.parallel (%y, %x) = (0, 0) to (6, 20) {
    %lane = affine.apply affine_map<(y, x) -> ((y mod 3 * 20 + x) mod 32)>(%y, %x)
    %warp = affine.apply affine_map<(y, x) -> ((y mod 3 * 20 + x) floordiv 32)>(%y, %x)
    %warps = arith.constant 2 : index
    %all = vector.from_elements %lane, %warp, %warps : vector<3xindex>
    affine.store %all, %out[%y, %x] : memref<6x20xvector<3xindex>>
  }
  return
}

func.func @host_memory(%x: bf16) -> bf16 {
  gpu.printf "hello\n"
  gpu.printf "hello\n"
  %square = arith.mulf %x, %x : bf16
  return %square : bf16
}

//--- kernels.mlir
func.func @warps(%a: memref<64xi32>, %out: memref<5x64xi32>) {
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%i, %ty, %tz) in (%w = %c64, %h = %c1, %d = %c1) {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %two = arith.constant 2 : i32
    %five = arith.constant 5 : i32
    %width = arith.constant 32 : i32
    %x = affine.load %a[%i] : memref<64xi32>
    %later, %valid = gpu.shuffle down %x, %two, %width : i32
    %shifted = arith.select %valid, %later, %zero : i32
    affine.store %shifted, %out[0, %i] : memref<5x64xi32>
    %partner:2 = gpu.shuffle xor %x, %one, %width : i32
    affine.store %partner#0, %out[1, %i] : memref<5x64xi32>
    %fifth = gpu.subgroup_broadcast %x, specific_lane %five : i32
    affine.store %fifth, %out[2, %i] : memref<5x64xi32>
    %warp = gpu.subgroup_reduce add %x : (i32) -> i32
    affine.store %warp, %out[3, %i] : memref<5x64xi32>
    %cluster = gpu.subgroup_reduce add %x cluster(size = 4, stride = 2) : (i32) -> i32
    affine.store %cluster, %out[4, %i] : memref<5x64xi32>
    gpu.terminator
  }
  return
}

func.func private @block_sum(%x: f16) -> f16 {
  %sum = gpu.all_reduce add %x uniform {} : (f16) -> f16
  return %sum : f16
}

func.func @block_reductions(%a: memref<40xf16>, %out: memref<2x40xf16>) {
  %c1 = arith.constant 1 : index
  %c40 = arith.constant 40 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%i, %ty, %tz) in (%w = %c40, %h = %c1, %d = %c1)
             private(%own : memref<f16, #gpu.address_space<private>>) {
    %x = affine.load %a[%i] : memref<40xf16>
    %generic = memref.memory_space_cast %own : memref<f16, #gpu.address_space<private>> to memref<f16>
    memref.store %x, %generic[] : memref<f16>
    %sum = func.call @block_sum(%x) : (f16) -> f16
    %again = memref.load %own[] : memref<f16, #gpu.address_space<private>>
    %most = gpu.all_reduce %again {
    ^bb0(%p: f16, %q: f16):
      %larger = arith.maximumf %p, %q : f16
      gpu.yield %larger : f16
    } : (f16) -> f16
    affine.store %sum, %out[0, %i] : memref<2x40xf16>
    affine.store %most, %out[1, %i] : memref<2x40xf16>
    gpu.terminator
  }
  return
}

func.func @ids(%out: memref<6x20xvector<3xindex>>) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c20 = arith.constant 20 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c2, %gz = %c1)
             threads(%tx, %ty, %tz) in (%w = %c20, %h = %c3, %d = %c1) {
    %y = gpu.global_id y
    %x = gpu.thread_id x
    %lane = gpu.lane_id
    %warp = gpu.subgroup_id : index
    %warps = gpu.num_subgroups : index
    %all = vector.from_elements %lane, %warp, %warps : vector<3xindex>
    memref.store %all, %out[%y, %x] : memref<6x20xvector<3xindex>>
    gpu.terminator
  }
  return
}

func.func @host_memory(%x: bf16) -> bf16 {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %result = memref.alloca() : memref<bf16>
  %start = gpu.wait async
  %device, %allocated = gpu.alloc async [%start] () : memref<bf16>
  %set = gpu.memset async [%allocated] %device, %x : memref<bf16>, bf16
  %squared = gpu.launch async [%allocated] blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
                        threads(%tx, %ty, %tz) in (%w = %c1, %h = %c1, %d = %c1) {
    %old = memref.load %device[] : memref<bf16>
    %new = arith.mulf %old, %x : bf16
    memref.store %new, %device[] : memref<bf16>
    gpu.terminator
  }
  %copied = gpu.memcpy async [%squared] %result, %device : memref<bf16>, memref<bf16>
  %freed = gpu.dealloc async [%copied] %device : memref<bf16>
  gpu.wait [%freed]
  gpu.launch blocks(%bx, %by, %bz) in (%count = %c2, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%w = %c1, %h = %c1, %d = %c1) {
    gpu.printf "hello\n"
    gpu.terminator
  }
  %square = memref.load %result[] : memref<bf16>
  return %square : bf16
}
