// The host reads %host while the copy back may still be running;
// put gpu.wait [%copied] before the load.
// error: missing-wait
// verify: fails
func.func @squares(%host: memref<128xi32>) -> i32 {
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  %c128 = arith.constant 128 : index
  %start = gpu.wait async
  %dev, %made = gpu.alloc async [%start] () : memref<128xi32>
  %ran = gpu.launch async [%made] blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c128, %sy = %c1, %sz = %c1) {
    %v = arith.index_cast %tx : index to i32
    %sq = arith.muli %v, %v : i32
    memref.store %sq, %dev[%tx] : memref<128xi32>
    gpu.terminator
  }
  %copied = gpu.memcpy async [%ran] %host, %dev : memref<128xi32>, memref<128xi32>
  %early = memref.load %host[%c9] : memref<128xi32>
  %freed = gpu.dealloc async [%copied] %dev : memref<128xi32>
  gpu.wait [%freed]
  return %early : i32
}
