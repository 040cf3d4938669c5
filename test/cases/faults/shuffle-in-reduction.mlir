// What a loop reduces to is the same in all threads, so one adds it.
// kernel: right
#bx = #gpu.loop_dim_map<processor = block_x, map = (d0) -> (d0), bound = (d0) -> (d0)>
#tx = #gpu.loop_dim_map<processor = thread_x, map = (d0) -> (d0), bound = (d0) -> (d0)>
func.func @f(%a: memref<32xi32>, %out: memref<2xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %n = arith.constant 32 : index
  %one = arith.constant 1 : i32
  %width = arith.constant 32 : i32
  scf.parallel (%b) = (%c0) to (%c2) step (%c1) {
    %sum = scf.parallel (%t) = (%c0) to (%n) step (%c1) init (%one) -> i32 {
      %v = memref.load %a[%c0] : memref<32xi32>
      %s, %valid = gpu.shuffle down %v, %one, %width : i32
      %x = arith.select %valid, %s, %v : i32
      scf.reduce(%x : i32) {
      ^bb0(%p: i32, %q: i32):
        %r = arith.addi %p, %q : i32
        scf.reduce.return %r : i32
      }
    } {mapping = [#tx]}
    %old = memref.atomic_rmw addi %sum, %out[%b] : (i32, memref<2xi32>) -> i32
  } {mapping = [#bx]}
  return
}
