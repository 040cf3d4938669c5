// A kernel written by hand: each block adds up 128 numbers in a tree.
// Try `loopmap check`, `explain` and `verify`, then remove a barrier.

module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @block_sum(%in: memref<1000xf32>, %sums: memref<8xf32>)
        workgroup(%tile: memref<128xf32, #gpu.address_space<workgroup>>) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c64 = arith.constant 64 : index
      %c1000 = arith.constant 1000 : index
      %zero = arith.constant 0.0 : f32
      %t = gpu.thread_id x
      %i = gpu.global_id x
      %is_inside = arith.cmpi ult, %i, %c1000 : index
      %own = scf.if %is_inside -> f32 {
        %v = memref.load %in[%i] : memref<1000xf32>
        scf.yield %v : f32
      } else {
        scf.yield %zero : f32
      }
      memref.store %own, %tile[%t] : memref<128xf32, #gpu.address_space<workgroup>>
      gpu.barrier
      scf.while (%left = %c64) : (index) -> index {
        %goes_on = arith.cmpi ugt, %left, %c0 : index
        scf.condition(%goes_on) %left : index
      } do {
      ^bb0(%half: index):
        %is_low = arith.cmpi ult, %t, %half : index
        scf.if %is_low {
          %partner = arith.addi %t, %half : index
          %a = memref.load %tile[%t] : memref<128xf32, #gpu.address_space<workgroup>>
          %b = memref.load %tile[%partner] : memref<128xf32, #gpu.address_space<workgroup>>
          %sum = arith.addf %a, %b : f32
          memref.store %sum, %tile[%t] : memref<128xf32, #gpu.address_space<workgroup>>
        }
        gpu.barrier
        %next = arith.shrui %half, %c1 : index
        scf.yield %next : index
      }
      %is_first = arith.cmpi eq, %t, %c0 : index
      scf.if %is_first {
        %block = gpu.block_id x
        %total = memref.load %tile[%c0] : memref<128xf32, #gpu.address_space<workgroup>>
        memref.store %total, %sums[%block] : memref<8xf32>
      }
      gpu.return
    }
  }

  func.func @sum_blocks(%in: memref<1000xf32>, %sums: memref<8xf32>) {
    %c1 = arith.constant 1 : index
    %c8 = arith.constant 8 : index
    %c128 = arith.constant 128 : index
    gpu.launch_func @kernels::@block_sum blocks in (%c8, %c1, %c1) threads in (%c128, %c1, %c1)
        args(%in : memref<1000xf32>, %sums : memref<8xf32>)
    return
  }
}
