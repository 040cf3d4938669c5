// In the last block only the threads with y = 0 reach the first
// barrier (5 rows, 2 rows a block), so the kernel hangs.
// error: divergent-barrier
// verify: fails
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @mirror(%a: memref<5x64xf32>)
        workgroup(%stage: memref<2x64xf32, #gpu.address_space<workgroup>>)
        kernel attributes {known_block_size = array<i32: 64, 2, 1>, known_grid_size = array<i32: 3, 1, 1>} {
      %c2 = arith.constant 2 : index
      %c5 = arith.constant 5 : index
      %c63 = arith.constant 63 : index
      %b = gpu.block_id x
      %x = gpu.thread_id x
      %y = gpu.thread_id y
      %base = arith.muli %b, %c2 : index
      %row = arith.addi %base, %y : index
      %live = arith.cmpi ult, %row, %c5 : index
      scf.if %live {
        %v = memref.load %a[%row, %x] : memref<5x64xf32>
        memref.store %v, %stage[%y, %x] : memref<2x64xf32, #gpu.address_space<workgroup>>
        gpu.barrier
        %other = arith.subi %c63, %x : index
        %w = memref.load %stage[%y, %other] : memref<2x64xf32, #gpu.address_space<workgroup>>
        memref.store %w, %a[%row, %x] : memref<5x64xf32>
      }
      gpu.barrier
      gpu.return
    }
  }
  func.func @run(%a: memref<5x64xf32>) {
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c3 = arith.constant 3 : index
    %c64 = arith.constant 64 : index
    gpu.launch_func @kernels::@mirror blocks in (%c3, %c1, %c1) threads in (%c64, %c2, %c1) args(%a : memref<5x64xf32>)
    return
  }
}
