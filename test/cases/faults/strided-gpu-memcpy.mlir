// Gpu.memcpy cannot be lowered for the strided view %left;
// copy it with a kernel, or pack it first.
// finds: unlowered-op
func.func @left_half(%host: memref<16x64xf32>, %out: memref<16x32xf32>) {
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %c32 = arith.constant 32 : index
  %left = memref.subview %host[0, 0] [16, 32] [1, 1] : memref<16x64xf32> to memref<16x32xf32, strided<[64, 1]>>
  %t0 = gpu.wait async
  %dev, %t1 = gpu.alloc async [%t0] () : memref<16x32xf32>
  %t2 = gpu.memcpy async [%t1] %dev, %left : memref<16x32xf32>, memref<16x32xf32, strided<[64, 1]>>
  %t3 = gpu.launch async [%t2] blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c32, %sy = %c16, %sz = %c1) {
    %x = memref.load %dev[%ty, %tx] : memref<16x32xf32>
    %y = arith.negf %x : f32
    memref.store %y, %dev[%ty, %tx] : memref<16x32xf32>
    gpu.terminator
  }
  %t4 = gpu.memcpy async [%t3] %out, %dev : memref<16x32xf32>, memref<16x32xf32>
  %t5 = gpu.dealloc async [%t4] %dev : memref<16x32xf32>
  gpu.wait [%t5]
  return
}
