"""TMA, mbarriers and wgmma in clusters, in lowered code and in the style of Mosaic GPU."""

import json
import re
import unittest

from cli_support import ROOT
from snippets import run
from test_sync_ops import COMMIT, SPACE, SyncTest, describe, judge, launch, verify

LOWER = ["--gpu-kernel-outlining", "--convert-nvgpu-to-nvvm"]
ROWS = "memref<4x32xf32, 3>"
MAP = (f"!map = !nvgpu.tensormap.descriptor<tensor = {ROWS}, swizzle = none, l2promo = none, "
       "oob = zero, interleave = none>\n")


def lower(text, *passes):
    return run(text, "mlir-opt", *LOWER, *passes).stdout


def pointer(name, memref, kind):
    """As Mosaic GPU takes the address of a memref."""
    rank = kind.partition("<")[2].partition(",")[0].count("x")
    fields = f"!llvm.struct<(ptr<3>, ptr<3>, i64, array<{rank} x i64>, array<{rank} x i64>)>"
    size = {"f16": 2, "f32": 4, "i64": 8}[kind.partition(",")[0][-3:]]
    return f"""
    %{name}_fields = builtin.unrealized_conversion_cast {memref} : {kind} to {fields}
    %{name}_base = llvm.extractvalue %{name}_fields[1] : {fields}
    %{name}_first = llvm.extractvalue %{name}_fields[2] : {fields}
    %{name}_size = arith.constant {size} : i64
    %{name}_skip = llvm.mul %{name}_first, %{name}_size : i64
    %{name}_number = llvm.ptrtoint %{name}_base : !llvm.ptr<3> to i64
    %{name}_sum = llvm.add %{name}_number, %{name}_skip : i64
    %{name} = llvm.inttoptr %{name}_sum : i64 to !llvm.ptr<3>"""


class Lowered(SyncTest):
    def assert_lowering_keeps(self, text, *changes):
        for old, new, verdict in [("", "", "proven"), *changes]:
            with self.subTest(old=old, new=new):
                self.assertIn(old, text)
                changed = text.replace(old, new)
                self.assertEqual([judge(changed), judge(lower(changed)),
                                  judge(lower(changed, "--convert-nvvm-to-llvm"))], [verdict] * 3)

    def test_a_product_on_tma(self):
        self.assert_lowering_keeps(
            (ROOT / "test/cases/modern/tma-gemm.mlir").read_text(),
            ("cmpi eq, %slot, %c1", "cmpi eq, %slot, %c0", "missing-wait"),
            ("{transposeB}", "{transposeB, waitGroup = 2}", "missing-wait"),
            ("%bytes = arith.constant 32768", "%bytes = arith.constant 24576", "deadlock"),
            ("nvvm.wgmma.wait.group.sync.aligned 0", "", "missing-wait"),
            ("      gpu.barrier\n      %next", "      %next", "missing-wait"),
            ("%sx = %c128", "%sx = %c64", "divergent-barrier"))

    def test_a_kernel_with_a_callee_is_proven_and_runs_as_an_llvm_func(self):
        text = (ROOT / "examples/pipelines/matmul.mlir").read_text()
        text = text.replace("numGroups = 3", "numGroups = 2").replace(
            "scf.yield %new", "gpu.barrier scf.yield %new")
        lowered = lower(text, "--lower-affine", "--convert-scf-to-cf", "--convert-gpu-to-nvvm",
                        "--reconcile-unrealized-casts")
        report = json.loads(run(lowered, "loopmap", "check", "--format=json").stdout)
        # The host keeps its own copy of the callee.
        self.assertEqual({each["function"]: each["verdict"] for each in report["kernels"][1:]},
                         {"matmul_kernel": "proven"})
        self.assertEqual(verify(lowered, "--function=matmul"), "same")

    STORE = """
    %tile = memref.get_global @tile : {rows}
    %row = arith.divui %t, %c32 : index
    %column = arith.remui %t, %c32 : index
    memref.store %v, %tile[%row, %column] : {rows}
    gpu.barrier
    scf.if %is_first {{
      %top = arith.muli %bx, %c4 : index // %c2
      nvgpu.tma.async.store %tile to %map[%c0, %top] : {rows} -> !map
      nvvm.cp.async.bulk.commit.group
      nvvm.cp.async.bulk.wait_group 0
    }}""".format(rows=ROWS)
    HEAD = MAP + f'memref.global "private" @tile : {ROWS} {{alignment = 128 : i64}}'

    def test_a_store_through_any_descriptor(self):
        made = launch(self.STORE, memory="", head=self.HEAD, arguments=", %a: memref<8x32xf32>",
                      host="""
  %any = memref.cast %a : memref<8x32xf32> to memref<*xf32>
  %map = nvgpu.tma.create.descriptor %any box[%c4, %c32] : memref<*xf32> -> !map""")
        passed = launch(self.STORE, memory="", head=self.HEAD, arguments=", %map: !map")
        for text in (made, passed):
            self.assert_lowering_keeps(text.replace("%gx = %c1", "%gx = %c2"),
                                       ("muli %bx, %c4", "muli %bx, %c2", "data-race"),
                                       ("muli %bx, %c4", "subi %bx, %c4",
                                        "data-race out-of-bounds"),
                                       ("gpu.barrier", "", "data-race"))
        self.assertRegex(" ".join(describe(passed)["assumes"]), "a tensor of its own")
        self.assertEqual(verify(made.replace("muli %bx, %c4", "subi %bx, %c4")), "out-of-bounds")


class Tiles(SyncTest):
    def load(self, whole, tile, view, swizzle="none", rows=8):
        box = f"memref<{rows}x32xf32, 3>"
        return launch(f"""
    %whole = memref.get_global @whole : {whole}
    %bar = nvgpu.mbarrier.create -> !bar
    nvgpu.mbarrier.init %bar[%c0], %c1, predicate = %is_first : !bar
    gpu.barrier
    scf.if %is_first {{
      nvgpu.mbarrier.arrive.expect_tx %bar[%c0], %c{rows * 256} : !bar
      scf.for %h = %c0 to %c2 step %c1 {{
        {view} [{rows}, 32] [1, 1] : {whole} to {tile}
        nvgpu.tma.async.load %map[%c0, %c0], %bar[%c0] to %part : !map, !bar -> {tile}
      }}
    }}
    nvgpu.mbarrier.try_wait.parity %bar[%c0], %false, %c1000 : !bar""", memory="",
                      head=MAP.replace(ROWS, box).replace("swizzle = none", f"swizzle = {swizzle}")
                      + f'memref.global "private" @whole : {whole} {{alignment = 1024 : i64}}',
                      arguments=", %a: memref<8x32xf32>", host=f"""
  %any = memref.cast %a : memref<8x32xf32> to memref<*xf32>
  %map = nvgpu.tma.create.descriptor %any box[%c{rows}, %c32] : memref<*xf32> -> !map""")

    def assert_both(self, text, verdict):
        self.assertEqual((judge(text), verify(text)), (verdict, verdict.replace("proven", "same")))

    def test_tma_ignores_the_strides_of_its_tile(self):
        self.assert_both(self.load(
            "memref<8x64xf32, 3>", "memref<8x32xf32, strided<[64, 1], offset: ?>, 3>",
            "%at = arith.muli %h, %c32 : index\n%part = memref.subview %whole[0, %at]"),
            "missing-wait")

    def test_the_static_strides_of_a_tensor_of_any_length_are_aligned(self):
        text = (ROOT / "test/cases/modern/tma-column-sums.mlir").read_text()
        self.assert_verdicts(text.replace("128x32xf32", "?x32xf32"),
                             ("?x32xf32", "?x?xf32", "proven"),
                             ("?x32xf32", "?x33xf32", "misaligned-access"))

    def test_a_swizzled_tile_is_aligned_to_its_pattern(self):
        for swizzle, rows, step, verdict in [
                ("swizzle_128b", 8, 8, "proven"), ("swizzle_128b", 8, 9, "misaligned-access"),
                ("none", 8, 9, "proven"), ("swizzle_128b", 4, 4, "proven")]:
            self.assert_both(self.load(
                "memref<24x32xf32, 3>", f"memref<{rows}x32xf32, strided<[32, 1], offset: ?>, 3>",
                f"%at = arith.muli %h, %c{step} : index\n%part = memref.subview %whole[%at, 0]",
                swizzle, rows), verdict)


class Mosaic(SyncTest):
    ALL = f"memref<?xi8, {SPACE}>"
    RING, BARS = f"memref<2x64x64xf16, {SPACE}>", f"memref<2xi64, {SPACE}>"
    SLOT = f"memref<64x64xf16, strided<[64, 1], offset: ?>, {SPACE}>"
    OUT = f"memref<128x4xf32, {SPACE}>"
    SUMS = "!llvm.struct<(f32, f32, f32, f32)>"
    SYNC = 'llvm.inline_asm has_side_effects "bar.sync $0, 128;", "r" %i1 : (i32) -> ()'

    def slot(self, name, ring):
        return f"""
    %{name}_tile = memref.subview {ring}[%slot, 0, 0] [1, 64, 64] [1, 1, 1]
        : {self.RING} to {self.SLOT}""" + pointer(name, f"%{name}_tile", self.SLOT)

    def find_slot(self, turn):
        return f"""
    %slot = arith.remui {turn}, %c2 : index
    %number = arith.index_castui %slot : index to i32
    %bar = llvm.getelementptr %bars[%number] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i64
""" + self.slot("a", "%lhs") + self.slot("b", "%rhs")

    def send(self, turn):
        loads = "".join(f"""
    %{name}_far = llvm.addrspacecast %{name} : !llvm.ptr<3> to !llvm.ptr<7>
    nvvm.cp.async.bulk.tensor.shared.cluster.global %{name}_far, %{name}_map, %bar,
        box[%column, %i0] predicate = %leads : !llvm.ptr<7>, !llvm.ptr""" for name in "ab")
        return f"""
    %has = arith.cmpi slt, {turn}, %n : index
    scf.if %has {{ {self.find_slot(turn)}
    %start = arith.muli {turn}, %c64 : index
    %column = arith.index_cast %start : index to i32
    nvvm.mbarrier.arrive.expect_tx %bar, %i16384, predicate = %leads : !llvm.ptr<3>, i32, i1
    {loads}
    }}"""

    def matmul(self):
        descriptors = "".join(f"""
    %{name}_word = llvm.ptrtoint %{name} : !llvm.ptr<3> to i64
    %{name}_low = llvm.and %{name}_word, %address_bits : i64
    %{name}_chunk = llvm.lshr %{name}_low, %four : i64
    %{name}_matrix = llvm.or %{name}_chunk, %fields : i64""" for name in "ab")
        return launch(f"""
    %all = gpu.dynamic_shared_memory : {self.ALL}
    %lhs = memref.view %all[%c0][] : {self.ALL} to {self.RING}
    %rhs = memref.view %all[%c16384][] : {self.ALL} to {self.RING}
    %result = memref.view %all[%c32768][] : {self.ALL} to {self.OUT}
    %barriers = memref.view %all[%c34816][] : {self.ALL} to {self.BARS}
    {pointer("bars", "%barriers", self.BARS)}
    %a_map = llvm.getelementptr %maps[0] : (!llvm.ptr) -> !llvm.ptr, i8
    %b_map = llvm.getelementptr %maps[128] : (!llvm.ptr) -> !llvm.ptr, i8
    %c_map = llvm.getelementptr %maps[256] : (!llvm.ptr) -> !llvm.ptr, i8
    %phases = memref.alloca() : memref<i32>
    memref.store %i0, %phases[] : memref<i32>
    %thread = arith.index_cast %t : index to i32
    %own_warp = arith.shrui %thread, %i5 : i32
    %lanes = arith.constant -1 : i32
    %warp = nvvm.shfl.sync idx %lanes, %own_warp, %i0, %i31 : i32 -> i32
    %is_first_warp = arith.cmpi eq, %warp, %i0 : i32
    %elected = nvvm.elect.sync -> i1
    %leads = arith.andi %is_first_warp, %elected : i1
    %second = llvm.getelementptr %bars[1] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i64
    nvvm.mbarrier.init %bars, %i1, predicate = %leads : !llvm.ptr<3>, i32, i1
    nvvm.mbarrier.init %second, %i1, predicate = %leads : !llvm.ptr<3>, i32, i1
    nvvm.fence.mbarrier.init
    gpu.barrier
    scf.for %k = %c0 to %c2 step %c1 {{ {self.send("%k")}
    }}
    %address_bits = arith.constant 262143 : i64
    %four = arith.constant 4 : i64
    %fields = arith.constant {1 << 62 | 64 << 32 | 1 << 16} : i64
    %zeros = llvm.mlir.zero : {self.SUMS}
    %sums = scf.for %k = %c0 to %n step %c1 iter_args(%old = %zeros) -> {self.SUMS} {{
      %new = scf.if %true -> {self.SUMS} {{
        scf.yield %old : {self.SUMS}
      }} else {{
        scf.yield %old : {self.SUMS}
      }}
      %own_slot = arith.remui %k, %c2 : index
      %own_number = arith.index_castui %own_slot : index to i32
      %parities = memref.load %phases[] : memref<i32>
      %bit = arith.shli %i1, %own_number : i32
      %is_set = arith.andi %parities, %bit : i32
      %is_odd = arith.cmpi ne, %is_set, %i0 : i32
      %flipped = arith.xori %parities, %bit : i32
      memref.store %flipped, %phases[] : memref<i32>
      %parity = arith.extui %is_odd : i1 to i32
      %more = scf.execute_region -> {self.SUMS} {{ {self.find_slot("%k")}
        nvvm.mbarrier.try_wait.parity %bar, %parity, %i10000000 : !llvm.ptr<3>, i32, i32
        {descriptors}
        nvvm.wgmma.fence.aligned
        %sum = nvvm.wgmma.mma_async %a_matrix, %b_matrix, %new, <m = 64, n = 8, k = 16>,
            D[<f32>, <one>], A[<f16>, <one>, <row>], B[<f16>, <one>, <col>]
            : {self.SUMS} -> {self.SUMS}
        nvvm.wgmma.commit.group.sync.aligned
        scf.yield %sum : {self.SUMS}
      }}
      nvvm.wgmma.wait.group.sync.aligned 0
      {self.SYNC} // before the next load
      %next = arith.addi %k, %c2 : index
      {self.send("%next")}
      scf.yield %more : {self.SUMS}
    }}
    %x = llvm.extractvalue %sums[0] : {self.SUMS}
    scf.for %j = %c0 to %c4 step %c1 {{
      memref.store %x, %result[%t, %j] : {self.OUT}
    }}
    nvvm.fence.proxy {{kind = #nvvm.proxy_kind<async.shared>, space = #nvvm.shared_space<cta>}}
    {self.SYNC} // before the store
    {pointer("c", "%result", self.OUT)}
    nvvm.cp.async.bulk.tensor.global.shared.cta %c_map, %c, box[%i0, %i0], predicate = %leads
        : !llvm.ptr, !llvm.ptr<3>
    nvvm.cp.async.bulk.commit.group
    nvvm.cp.async.bulk.wait_group 0 // %i34832 %i34824 %i8192 %c16512""", memory="",
                      arguments=", %n: index, %maps: !llvm.ptr").replace(
            "workgroup()", "dynamic_shared_memory_size %i34832")

    def test_a_matmul(self):
        self.assert_verdicts(
            self.matmul(),
            ("memref.store %flipped, %phases[] : memref<i32>", "", "missing-wait"),
            (f"{self.SYNC} // before the next load", "", "data-race"),
            (f"{self.SYNC} // before the store", "", "not decided"),
            ("wgmma.wait.group.sync.aligned 0", "wgmma.wait.group.sync.aligned 1", "missing-wait"),
            ("size %i34832", "size %i34824", "out-of-bounds"),
            ("%bar, %i16384", "%bar, %i8192", "not decided"),
            ("has_side_effects ", "", "not decided"),
            ("bar.sync $0, 128", "bar.sync $0, 160", "deadlock"))

    def test_a_product_in_inline_ptx(self):
        """Its sums pass through empty assembly, which keeps LLVM from moving them."""
        kinds, tied = "f32, f32, f32, f32", "=f,=f,=f,=f,0,1,2,3"
        ptx = ("{ .reg .pred p; setp.ne.b32 p, $10, 0; wgmma.mma_async.sync.aligned.m64n8k16.f32"
               ".f16.f16 {$0,$1,$2,$3}, $8, $9, p, $11, $12, $13, $14; }\\0A")
        take = "".join(f"%{{1}}{n} = llvm.extractvalue %{{0}}[{n}] : {self.SUMS}\n"
                       for n in range(4))
        text = re.sub(r"%sum = nvvm.wgmma.mma_async.*?-> .*?\n", lambda _: f"""
        {take.format("new", "p")}
        %held = llvm.inline_asm has_side_effects "", "{tied}" %p0, %p1, %p2, %p3
            : ({kinds}) -> {self.SUMS}
        {take.format("held", "q")}
        %sum = llvm.inline_asm has_side_effects "{ptx}", "{tied},l,l,n,n,n,n,n"
            %q0, %q1, %q2, %q3, %a_matrix, %b_matrix, %i1, %i1, %i1, %i0, %i0
            : ({kinds}, i64, i64, i32, i32, i32, i32, i32) -> {self.SUMS}
        """, self.matmul(), flags=re.S)
        self.assert_verdicts(
            text, ("wait.group.sync.aligned 0", "wait.group.sync.aligned 1", "missing-wait"),
            (f"{self.SYNC} // before the next load", "", "data-race"),
            ("$9, p, $11", "$9, q, $11", "not decided"))


class Clusters(SyncTest):
    """Each block of a cluster fetches half of a tile, and sends it to both."""

    RING, BARS = "memref<2x4x32xf32, 3>", "memref<4xi64, 3>"
    HALF = "memref<2x32xf32, strided<[32, 1], offset: ?>, 3>"

    def kernel(self):
        def bar(name, number):
            return f"""
    %{name}_number = arith.index_cast {number} : index to i64
    %{name} = llvm.getelementptr %bars[%{name}_number] : (!llvm.ptr<3>, i64) -> !llvm.ptr<3>, i64"""

        def ring(name):
            return f"""
      %slot = arith.remui %k, %c2 : index
      %lap = arith.divui %k, %c2 : index
      %{name} = arith.index_cast %lap : index to i32
      %later = arith.addi %slot, %c2 : index {bar("full", "%slot")} {bar("empty", "%later")}"""

        return launch(f"""
    %ring = memref.get_global @ring : {self.RING}
    %barriers = memref.get_global @bars : {self.BARS} {pointer("bars", "%barriers", self.BARS)}
    %rank = gpu.cluster_block_id x
    scf.if %is_first {{
      scf.for %slot = %c0 to %c2 step %c1 {{
        %later = arith.addi %slot, %c2 : index {bar("full", "%slot")} {bar("empty", "%later")}
        nvvm.mbarrier.init %full, %i1 : !llvm.ptr<3>, i32
        nvvm.mbarrier.init %empty, %i64 : !llvm.ptr<3>, i32
      }}
    }}
    nvvm.fence.mbarrier.init
    nvvm.cluster.arrive.relaxed
    nvvm.cluster.wait
    scf.if %is_first {{
      scf.for %k = %c0 to %n step %c1 {{ {ring("laps")}
        %before = arith.addi %laps, %i1 : i32
        %parity = arith.andi %before, %i1 : i32
        nvvm.mbarrier.try_wait.parity %empty, %parity, %i1000 : !llvm.ptr<3>, i32, i32
        nvvm.mbarrier.arrive.expect_tx %full, %i512 : !llvm.ptr<3>, i32
        %row = arith.muli %rank, %c2 : index
        %half = memref.subview %ring[%slot, %row, 0] [1, 2, 32] [1, 1, 1]
            : {self.RING} to {self.HALF} {pointer("own", "%half", self.HALF)}
        %to = llvm.addrspacecast %own : !llvm.ptr<3> to !llvm.ptr<7>
        %tensor = builtin.unrealized_conversion_cast %map : !map to !llvm.ptr
        %from = arith.index_cast %row : index to i32
        %both = arith.constant 3 : i16
        nvvm.cp.async.bulk.tensor.shared.cluster.global %to, %tensor, %full, box[%i0, %from]
            multicast_mask = %both : !llvm.ptr<7>, !llvm.ptr
      }}
    }}
    %reads = arith.cmpi uge, %t, %c32 : index
    scf.if %reads {{
      %lane = arith.subi %t, %c32 : index
      scf.for %k = %c0 to %n step %c1 {{ {ring("laps")}
        %parity = arith.andi %laps, %i1 : i32
        nvvm.mbarrier.try_wait.parity %full, %parity, %i1000 : !llvm.ptr<3>, i32, i32
        %x = memref.load %ring[%slot, %c0, %lane] : {self.RING}
        %y = memref.load %ring[%slot, %c3, %lane] : {self.RING}
        scf.for %block = %c0 to %c2 step %c1 {{
          %target = arith.index_cast %block : index to i32
          %remote = nvvm.mapa %empty, %target : !llvm.ptr<3> -> !llvm.ptr<7>
          nvvm.mbarrier.arrive %remote : !llvm.ptr<7>
        }}
      }}
    }}
    nvvm.cluster.arrive // last
    nvvm.cluster.wait // last %c4 %i32""", threads=64, memory="",
                      arguments=", %a: memref<4x32xf32>, %n: index",
                      head=MAP.replace("4x32", "2x32") + f"""
memref.global "private" @ring : {self.RING} {{alignment = 128 : i64}}
memref.global "private" @bars : {self.BARS} {{alignment = 8 : i64}}""", host="""
  %any = memref.cast %a : memref<4x32xf32> to memref<*xf32>
  %map = nvgpu.tma.create.descriptor %any box[%c2, %c32] : memref<*xf32> -> !map""").replace(
            "gpu.launch", "gpu.launch clusters(%kx, %ky, %kz) in (%nx = %c2, %ny = %c1, %nz = %c1)"
        ).replace("%gx = %c1", "%gx = %c4")

    def test_multicast(self):
        text = self.kernel()
        last = "nvvm.cluster.arrive // last\n    nvvm.cluster.wait"
        first = "nvvm.cluster.arrive.relaxed\n    nvvm.cluster.wait"
        for old, new, verdict, run_verdicts in [
                ("", "", "proven", {"same"}),
                ("constant 3 : i16", "constant 1 : i16", "deadlock", {"deadlock"}),
                ("constant 3 : i16", "constant 7 : i16", "not decided", {"out-of-bounds"}),
                ("%full, %i512", "%full, %i32", "deadlock", {"deadlock", "missing-wait"}),
                ("%empty, %i64", "%empty, %i32", "data-race", {"deadlock", "data-race"}),
                ("%rank, %c2", "%rank, %c0", "missing-wait",
                 {"missing-wait", "uninitialized-read"}),
                (first, "gpu.barrier", "data-race", {"uninitialized-read", "data-race"}),
                (last, "", "not decided", {"same"})]:
            with self.subTest(old=old, new=new):
                self.assertIn(old, text)
                self.assertEqual(judge(text.replace(old, new)), verdict)
                self.assertIn(verify(text.replace(old, new), "--arg=n=7"), run_verdicts)
        self.assertEqual(judge(run(text, "mlir-opt", LOWER[0]).stdout), "proven")
        self.assertEqual(judge(text.replace("%gx = %c4", "%gx = %c3")), "launch-limit")
        loaded = text.replace("to %n step", "to %turns step").replace("    %rank =", """
    %number = memref.load %in[%c0] : memref<128xf32>
    %word = arith.fptosi %number : f32 to i32
    %turns = arith.index_cast %word : i32 to index
    %rank =""")
        self.assertIn(judge(loaded), {"proven", "not decided"})

    def test_a_clusters_barrier_parts_only_what_all_blocks_have_ended(self):
        text = launch("""
    %is_sender = arith.cmpi eq, %bx, %c0 : index
    // before
    scf.if %is_sender { memref.store %v, %in[%t] : memref<128xf32> }
    nvvm.cluster.arrive
    nvvm.cluster.wait
    %x = memref.load %in[%t] : memref<128xf32> // %c2""").replace(
            "gpu.launch", "gpu.launch clusters(%kx, %ky, %kz) in (%nx = %c2, %ny = %c1, %nz = %c1)"
        ).replace("%gx = %c1", "%gx = %c2")
        self.assert_verdicts(text, (
            "// before", "scf.if %is_sender {\nnvvm.cluster.arrive\nnvvm.cluster.wait\n}",
            "not decided"))


class OpenBlocks(SyncTest):
    def test_the_size_that_a_pipeline_needs(self):
        text = f"""!tile = memref<256xf32, {SPACE}>
gpu.module @kernels {{
gpu.func @f(%in: memref<256xf32>) workgroup(%tile : !tile) kernel {{
  %t = gpu.thread_id x
  %last = arith.constant 255 : index
  %copy = nvgpu.device_async_copy %in[%t], %tile[%t], 1 : memref<256xf32> to !tile
  {COMMIT}nvgpu.device_async_wait %group
  gpu.barrier
  %far = arith.subi %last, %t : index
  %x = memref.load %tile[%far] : !tile
  gpu.return
}}
}}"""
        kernel = describe(text)
        self.assertEqual((kernel["verdict"], kernel["needs"]), ("not decided", "blockDim.x == 256"))
        self.assertEqual(judge(text, "--block=256"), "proven")
        self.assertEqual(judge(text, "--block=128"), "uninitialized-read")
        self.assertNotIn("assert that", describe(text.replace("gpu.barrier", ""))["reason"])

    def test_tensor_memory_is_named(self):
        kernel = describe(launch("nvvm.tcgen05.relinquish_alloc_permit"))
        self.assertRegex(kernel["reason"], "tcgen05 and its tensor memory are not modelled")


if __name__ == "__main__":
    unittest.main()
