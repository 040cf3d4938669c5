"""`verify` on async copies, mbarriers and TMA."""

import unittest

from cli_support import run
from running_support import BARRIERS, SHARED, RunTest, copy, descriptor, function, kernel


class AsyncCopies(RunTest):
    ARGUMENTS = "%in: memref<1024xf32>, %out: memref<1024xf32>"
    TILE = f"memref<2x256xf32, {SHARED}>"
    RING = kernel(ARGUMENTS, f"""
    %own = {{d0 * 4}}(%t)
    %other = {{252 - d0 * 4}}(%t)
    nvgpu.device_async_copy %in[%own], %tile[%c0, %own], 4 : memref<1024xf32> to {TILE}
    nvgpu.device_async_create_group
    scf.for %k = %c0 to %c4 step %c1 {{
      %now = {{d0 mod 2}}(%k)
      %next = {{(d0 + 1) mod 2}}(%k)
      %from = {{d0 * 256 + 256 + d1}}(%k, %own)
      %more = arith.cmpi ult, %k, %c3 : index
      %count = arith.select %more, %c4, %c0 : index
      nvgpu.device_async_copy %in[%from], %tile[%next, %own], 4, %count : memref<1024xf32> to {TILE}
      %group = nvgpu.device_async_create_group
      nvgpu.device_async_wait %group {{numGroups = 1 : i32}}
      gpu.barrier // filled
      %v = vector.load %tile[%now, %other] : {TILE}, vector<4xf32>
      %to = {{d0 * 256 + d1}}(%k, %other)
      vector.store %v, %out[%to] : memref<1024xf32>, vector<4xf32>
      gpu.barrier // read
    }}""", threads=64, tiles=f"%tile: {TILE}")

    def test_a_ring(self):
        self.assert_same(copy(self.ARGUMENTS, 1024, "d0"), self.RING)
        self.assert_faults(
            self.RING,
            ("numGroups = 1", "numGroups = 2", "missing-wait", "vector.load"),
            ("gpu.barrier // filled", "", "data-race", "%tile["),
            ("gpu.barrier // read", "", "data-race", "vector.load"),
            ("(d0 + 1) mod 2", "d0 mod 2", "missing-wait", "%count :"),
            ("%more, %c4, %c0", "%more, %c4, %c1", "out-of-bounds", "%count :"),
            ("%in[%own]", "%in[%t]", "misaligned-access", "%in[%t]"),
            ("gpu.barrier // filled", "%x = arith.constant 9.0 : f32\n"
             "memref.store %x, %in[%from] : memref<1024xf32>", "missing-wait", "memref.store"))

    def test_lowered_forms(self):
        text = kernel("%in: memref<128xf32>, %out: memref<128xf32>", """
    %id = nvvm.read.ptx.sreg.tid.x : i32
    %tile = llvm.mlir.addressof @tile : !llvm.ptr<3>
    %address = memref.extract_aligned_pointer_as_index %in : memref<128xf32> -> index
    %word = arith.index_cast %address : index to i64
    %generic = llvm.inttoptr %word : i64 to !llvm.ptr
    %global = llvm.addrspacecast %generic : !llvm.ptr to !llvm.ptr<1>
    %from = llvm.getelementptr %global[%id] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, vector<4xf32>
    %to = llvm.getelementptr %tile[%id] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, vector<4xf32>
    nvvm.cp.async.shared.global %to, %from, 16, cache = cg : !llvm.ptr<3>, !llvm.ptr<1>
    nvvm.cp.async.commit.group
    nvvm.cp.async.wait.group 0
    %all = arith.constant -1 : i32
    %other = nvvm.shfl.sync bfly %all, %id, %i1, %i31 : i32 -> i32
    %near = llvm.getelementptr %tile[%other] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, vector<4xf32>
    %v = llvm.load %near : !llvm.ptr<3> -> vector<4xf32>
    %at = {d0 * 4}(%t)
    vector.store %v, %out[%at] : memref<128xf32>, vector<4xf32>""", before="""
llvm.mlir.global private @tile() {addr_space = 3 : i32, alignment = 16} : !llvm.array<128 x f32>""")
        self.assert_same(copy("%in: memref<128xf32>, %out: memref<128xf32>", 128,
                              "d0 + 4 - (d0 floordiv 4) mod 2 * 8"), text)
        self.assert_faults(text, ("wait.group 0", "wait.group 1", "missing-wait", "llvm.load"),
                           ("128 x f32", "124 x f32", "out-of-bounds", "nvvm.cp.async.shared"))


class BulkCopies(RunTest):
    ARGUMENTS = "%in: memref<240xf32>, %out: memref<256xf32>"
    HOST = """
  %any = memref.cast %in : memref<240xf32> to memref<*xf32>
  %map = nvgpu.tma.create.descriptor %any box[%c32] : memref<*xf32> -> !map"""
    TYPES = BARRIERS + f"""!map = {descriptor("32xf32")}
!ring = memref<2x32xf32, {SHARED}>
!slot = memref<32xf32, strided<[1], offset: ?>, {SHARED}>"""

    def test_a_producer_and_a_consumer(self):
        load = "%v = memref.load %slot[%t] : !slot\n"
        release = "%token = nvgpu.mbarrier.arrive %bars[%free] : !bars -> !nvgpu.mbarrier.token\n"
        text = kernel(self.ARGUMENTS, """
    %bars = nvgpu.mbarrier.create -> !bars
    scf.for %n = %c0 to %c2 step %c1 {
      %free = {d0 + 2}(%n)
      nvgpu.mbarrier.init %bars[%n], %c1, predicate = %first : !bars
      nvgpu.mbarrier.init %bars[%free], %c32, predicate = %first : !bars
    }
    gpu.barrier
    %produces = arith.cmpi eq, %t, %c32 : index
    %consumes = arith.cmpi ult, %t, %c32 : index
    scf.for %k = %c0 to %c8 step %c1 {
      %s = {d0 mod 2}(%k)
      %free = {d0 + 2}(%s)
      %round = {d0 floordiv 2 mod 2}(%k)
      %odd = arith.cmpi eq, %round, %c1 : index
      %even = arith.cmpi eq, %round, %c0 : index
      %start = {d0 * 32}(%k)
      %slot = memref.subview %ring[%s, 0][1, 32][1, 1] : !ring to !slot
      scf.if %produces {
        nvgpu.mbarrier.try_wait.parity %bars[%free], %even, %c1000 : !bars
        nvgpu.mbarrier.arrive.expect_tx %bars[%s], %c128 : !bars
        nvgpu.tma.async.load %map[%start], %bars[%s] to %slot : !map, !bars -> !slot
      }
      scf.if %consumes {
        nvgpu.mbarrier.try_wait.parity %bars[%s], %odd, %c1000 : !bars
        """ + load + release + """
        %to = {d0 + d1}(%start, %t)
        memref.store %v, %out[%to] : memref<256xf32>
      }
    }""", threads=64, tiles="%ring: !ring", host=self.HOST, before=self.TYPES)
        self.assert_same(copy(self.ARGUMENTS, 256, "d0", source=240), text)
        self.assert_faults(
            text,
            ("%bars[%s], %c128", "%bars[%s], %c256", "deadlock", "%odd, %c1000"),
            ("%bars[%s], %c128", "%bars[%s], %c64", "deadlock", "%odd, %c1000"),
            ("%bars[%free], %c32", "%bars[%free], %c33", "deadlock", "%odd, %c1000"),
            ("%bars[%s], %odd", "%bars[%s], %even", "deadlock", "try_wait"),
            ("%bars[%free], %even", "%bars[%free], %odd", "deadlock", "try_wait"),
            ("gpu.barrier", "", "data-race", "try_wait"),
            ("%c0 to %c2", "%c0 to %c1", "uninitialized-read", "try_wait"),
            (load + release, release + load, "data-race", "tma.async.load"),
            ("d0 * 32", "d0 * 32 + 1", "misaligned-access", "tma.async.load"),
            ("box[%c32]", "box[%c64]", "out-of-bounds", "tma.async.load"),
            ("box[%c32]", "box[%c3]", "illegal-launch", "create.descriptor"))

    def test_a_store(self):
        arguments = "%in: memref<32xf32>, %out: memref<24xf32>"
        tile = f"memref<32xf32, {SHARED}>"
        text = kernel(arguments, f"""
    %v = memref.load %in[%t] : memref<32xf32>
    memref.store %v, %tile[%t] : {tile}
    nvvm.fence.proxy {{kind = #nvvm.proxy_kind<async.shared>, space = #nvvm.shared_space<cta>}}
    gpu.barrier // written
    nvgpu.tma.async.store %tile to %map[%c0], predicate = %first : {tile} -> !map
    nvvm.cp.async.bulk.commit.group
    nvvm.cp.async.bulk.wait_group 0 {{read}}
    gpu.barrier
    %w = arith.negf %v : f32
    memref.store %w, %tile[%t] : {tile}""", tiles=f"%tile: {tile}", before=self.TYPES, host="""
  %any = memref.cast %out : memref<24xf32> to memref<*xf32>
  %map = nvgpu.tma.create.descriptor %any box[%c32] : memref<*xf32> -> !map""")
        self.assert_same(copy(arguments, 24, "d0", source=32), text)
        self.assert_faults(text, ("wait_group 0", "wait_group 1", "missing-wait", "store %w"),
                           ("gpu.barrier // written", "", "data-race", "store %v"))

    def test_a_cluster_shares_a_load(self):
        """In the forms of NVVM, with a test in a loop."""
        tile = f"memref<32xf32, {SHARED}>"
        arguments = "%in: memref<240xf32>, %out: memref<128xf32>"
        text = kernel(arguments, f"""
    %bars = nvgpu.mbarrier.create -> !bars
    %bits = nvgpu.mbarrier.get %bars[%c1] : !bars -> i32
    %bar = llvm.inttoptr %bits : i32 to !llvm.ptr<3>
    %elected = nvvm.elect.sync -> i1
    nvvm.mbarrier.init %bar, %i1, predicate = %elected : !llvm.ptr<3>, i32, i1
    nvvm.fence.mbarrier.init
    nvvm.cluster.arrive.relaxed
    nvvm.cluster.wait
    nvvm.mbarrier.arrive.expect_tx %bar, %i128, predicate = %elected : !llvm.ptr<3>, i32, i1
    %rank = gpu.cluster_block_id x
    %leads = arith.cmpi eq, %rank, %c0 : index
    %loads = arith.andi %leads, %elected : i1
    %aligned = memref.assume_alignment %tile, 128 : {tile}
    %address = memref.extract_aligned_pointer_as_index %aligned : {tile} -> index
    %word = arith.index_cast %address : index to i32
    %near = llvm.inttoptr %word : i32 to !llvm.ptr<7>
    %pointer = builtin.unrealized_conversion_cast %map : !map to !llvm.ptr
    %start = {{d0 * 32}}(%kx)
    %column = arith.index_cast %start : index to i32
    %both = arith.constant 3 : i16
    nvvm.cp.async.bulk.tensor.shared.cluster.global %near, %pointer, %bar, box[%column]
        multicast_mask = %both predicate = %loads : !llvm.ptr<7>, !llvm.ptr
    scf.while : () -> () {{
      %done = nvvm.mbarrier.try_wait %bar, %i0 : !llvm.ptr<3>, i32 -> i1
      %true = arith.constant true
      %again = arith.xori %done, %true : i1
      scf.condition(%again)
    }} do {{
      scf.yield
    }}
    %v = memref.load %tile[%t] : {tile}
    %to = {{d0 * 32 + d1}}(%b, %t)
    memref.store %v, %out[%to] : memref<128xf32>""", blocks=4, cluster=2, tiles=f"%tile: {tile}",
                      host=self.HOST, before=self.TYPES)
        self.assert_same(copy(arguments, 128, "d0 floordiv 64 * 32 + d0 mod 32", source=240), text)
        self.assert_faults(text, ("constant 3 : i16", "constant 1 : i16", "deadlock", "try_wait"),
                           ("constant 3 : i16", "constant 5 : i16", "out-of-bounds", "bulk.tensor"),
                           ("xori %done, %true", "xori %done, %done", "missing-wait", "%v ="),
                           ("nvvm.fence.mbarrier.init", "", "data-race", "nvvm."),
                           ("%gx = %c4", "%gx = %c3", "illegal-launch", "gpu.launch"))

    def test_a_warpgroups_product(self):
        a, b = f"memref<64x64xf16, {SHARED}>", f"memref<64x64xf16, {SHARED}>"
        arguments = "%A: memref<64x128xf16>, %B: memref<128x64xf16>, %C: memref<64x64xf32>"
        loops = function(arguments, """
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%C : memref<64x64xf32>)
  linalg.matmul ins(%A, %B : memref<64x128xf16>, memref<128x64xf16>)
      outs(%C : memref<64x64xf32>)""")
        text = kernel(arguments, f"""
    %bars = nvgpu.mbarrier.create -> !bars
    nvgpu.mbarrier.init %bars[%c0], %c1, predicate = %first : !bars
    %start = nvgpu.warpgroup.mma.init.accumulator -> !sums
    %total = scf.for %k = %c0 to %c128 step %c64 iter_args(%sums = %start) -> !sums {{
      gpu.barrier
      scf.if %first {{
        nvgpu.mbarrier.arrive.expect_tx %bars[%c0], %c16384 : !bars
        nvgpu.tma.async.load %ma[%k, %c0], %bars[%c0] to %ta : !map, !bars -> {a}
        nvgpu.tma.async.load %mb[%c0, %k], %bars[%c0] to %tb : !map, !bars -> {b}
      }}
      %odd = arith.cmpi ne, %k, %c0 : index
      nvgpu.mbarrier.try_wait.parity %bars[%c0], %odd, %c1000 : !bars
      %da = nvgpu.warpgroup.generate.descriptor %ta, %ma : {a}, !map -> !factor
      %db = nvgpu.warpgroup.generate.descriptor %tb, %mb : {b}, !map -> !factor
      %next = nvgpu.warpgroup.mma %da, %db, %sums {{transposeB, waitGroup = 0}}
          : !factor, !factor, !sums -> !sums
      scf.yield %next : !sums
    }}
    nvgpu.warpgroup.mma.store %total, %C : !sums to memref<64x64xf32>""",
                      threads=128, tiles=f"%ta: {a}, %tb: {b}", before=BARRIERS + f"""
!map = {descriptor("64x64xf16", "swizzle_128b")}
!factor = !nvgpu.warpgroup.descriptor<tensor = memref<64x64xf16, 3>>
!sums = !nvgpu.warpgroup.accumulator<fragmented = vector<64x64xf32>>""", host="""
  %ua = memref.cast %A : memref<64x128xf16> to memref<*xf16>
  %ub = memref.cast %B : memref<128x64xf16> to memref<*xf16>
  %ma = nvgpu.tma.create.descriptor %ua box[%c64, %c64] : memref<*xf16> -> !map
  %mb = nvgpu.tma.create.descriptor %ub box[%c64, %c64] : memref<*xf16> -> !map""")
        self.assert_same(loops, text)
        # MLIR writes the product and the waits as inline PTX, and the descriptors as calls.
        # Through a pointer, a tile has only the alignment that it declares.
        aligned = text.replace(f"workgroup(%ta: {a}, %tb: {b}) {{", "{" + "".join(
            f"%{name} = memref.get_global @{name} : {a}\n" for name in ("ta", "tb"))) + "".join(
            f"memref.global @{name} : {a} {{alignment = 1024}}\n" for name in ("ta", "tb"))
        lowered = run("mlir-opt", "--convert-nvgpu-to-nvvm", "--convert-nvvm-to-llvm",
                      stdin=aligned).stdout
        self.assertIn("wgmma.mma_async.sync", lowered)
        self.assert_same(loops, lowered)
        self.assert_faults(text, ("waitGroup = 0", "waitGroup = 1", "missing-wait", "to %ta"),
                           ("%c16384 : !bars", "%c8192 : !bars", "missing-wait", "to %tb"),
                           ("%sx = %c128", "%sx = %c96", "deadlock", "%next ="))


if __name__ == "__main__":
    unittest.main()
