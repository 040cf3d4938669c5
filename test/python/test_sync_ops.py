"""Small kernels for the waits, barriers and advice that test_pipelines.py does not make."""

import json
import re
import unittest

from cli_support import ROOT
from snippets import apply, diagnostics, run

SPACE = "#gpu.address_space<workgroup>"
TYPES = f"""!tile = memref<128xf32, {SPACE}>
!ring = memref<2x128xf32, {SPACE}>
!bar = !nvgpu.mbarrier.group<memorySpace = {SPACE}, num_barriers = 2>
"""
COMMIT = '%group = "nvgpu.device_async_create_group"() : () -> !nvgpu.device.async.token\n'


def launch(body, threads=128, memory="%tile : !tile", arguments="", head="", host=""):
    """`%cN` and `%iN` are constants of index and of i32."""
    text = f"""{host}
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
      threads(%t, %ty, %tz) in (%sx = %c{threads}, %sy = %c1, %sz = %c1) workgroup({memory}) {{
    %is_first = arith.cmpi eq, %t, %c0 : index
    %is_low = arith.cmpi ult, %t, %c64 : index
    %far = arith.subi %c127, %t : index
{body}
    gpu.terminator
  }}"""
    constants = "".join(f"  %{kind}{n} = arith.constant {n} : {'index' if kind == 'c' else 'i32'}\n"
                        for kind, n in sorted(set(re.findall(r"%([ci])(\d+)\b", text))))
    return f"""{TYPES}{head}
func.func @f(%in: memref<128xf32>, %out: memref<128xf32>, %v: f32{arguments}) {{
{constants}  %false = arith.constant false
  %true = arith.constant true{text}
  return
}}
"""


def judge(text, *flags):
    """The rules of the errors and warnings, or else the verdict."""
    report = json.loads(run(text, "loopmap", "check", "--format=json", "--target=sm_90",
                            *flags).stdout)
    rules = {each["rule"] for each in report["diagnostics"] if each["severity"] != "info"}
    return " ".join(sorted(rules)) or report["kernels"][0]["verdict"]


def describe(text):
    report = json.loads(run(text, "loopmap", "check", "--format=json", "--target=sm_90").stdout)
    return report["kernels"][0]


def verify(text, *flags):
    done = run(text, "loopmap", "verify", "--no-ptx", "--format=json", "--target=sm_90", *flags)
    return json.loads(done.stdout)["results"][0]["verdict"]


class SyncTest(unittest.TestCase):
    def assert_verdicts(self, text, *changes):
        """`text` is proven. Each change is an old text, a new one, and what comes of that."""
        self.assertEqual(judge(text), "proven", diagnostics(text))
        for old, new, verdict in changes:
            with self.subTest(old=old, new=new):
                self.assertIn(old, text)
                self.assertEqual(judge(text.replace(old, new)), verdict)


class Barriers(SyncTest):
    def test_named_barriers(self):
        self.assert_verdicts(
            launch("""
    scf.if %is_low {
      memref.store %v, %tile[%t] : !tile
      nvvm.barrier.arrive id = %i1 number_of_threads = %i128
    } else {
      nvvm.barrier id = %i1 number_of_threads = %i128 // %i2 %i64 %i160
      %x = memref.load %tile[%far] : !tile
    }"""),
            ("nvvm.barrier id = %i1", "nvvm.barrier id = %i2", "deadlock"),
            ("= %i128", "= %i64", "not decided"),
            ("ult, %t, %c64", "ult, %t, %c127", "divergent-barrier"),
            ("nvvm.barrier.arrive id = %i1 number_of_threads = %i128",
             "nvvm.barrier id = %i1 number_of_threads = %i128", "proven"),
            ("nvvm.barrier id = %i1 number_of_threads = %i128",
             "nvvm.barrier id = %i2 number_of_threads = %i64", "data-race"))
        self.assertEqual(judge(launch("nvvm.barrier id = %i1 number_of_threads = %i160")),
                         "deadlock")

    def test_a_warp_barrier_orders_only_its_warp(self):
        self.assert_verdicts(launch("""
    %all = arith.constant -1 : i32
    memref.store %v, %tile[%t] : !tile
    nvvm.bar.warp.sync %all : i32
    %other = arith.xori %t, %c1 : index // %c32
    %x = memref.load %tile[%other] : !tile"""), ("%t, %c1 :", "%t, %c32 :", "data-race"))

    def test_no_barrier_waits_for_a_thread_that_has_exited(self):
        self.assert_verdicts(launch("""
    scf.if %is_low {
    } else {
      nvvm.exit
    }
    memref.store %v, %tile[%t] : !tile
    gpu.barrier
    %other = arith.subi %c63, %t : index // %c65
    %x = memref.load %tile[%other] : !tile"""),
                             ("gpu.barrier", "", "data-race"),
                             ("subi %c63", "subi %c65", "uninitialized-read"))

    def test_lds_barrier_orders_no_global_memory(self):
        self.assert_verdicts(launch("""
    memref.store %v, %tile[%t] : !tile
    amdgpu.lds_barrier
    %x = memref.load %tile[%far] : !tile"""),
                             ("%tile[%t] : !tile\n    amdgpu.lds_barrier\n    %x = memref.load "
                              "%tile[%far] : !tile",
                              "%out[%t] : memref<128xf32>\n    amdgpu.lds_barrier\n    %x = "
                              "memref.load %out[%far] : memref<128xf32>", "data-race"))

    def test_a_clusters_wait_needs_its_arrival(self):
        self.assert_verdicts(launch("nvvm.cluster.arrive\nnvvm.cluster.wait"),
                             ("nvvm.cluster.arrive", "", "not decided"))

    def test_waves_may_meet_at_different_s_barriers(self):
        text = launch("""
    scf.if %is_low {
      memref.store %v, %tile[%t] : !tile
      amdgpu.memory_counter_wait ds(0)
      rocdl.s.barrier
    } else {
      rocdl.s.barrier // first
      %x = memref.load %tile[%far] : !tile // %c48
    }""")
        for old, new, verdict in [("", "", "proven"), ("rocdl.s.barrier // first", "", "data-race"),
                                  ("ds(0)", "load(0)", "data-race"),
                                  ("amdgpu.memory_counter_wait ds(0)", "llvm.fence release",
                                   "proven"),
                                  ("ult, %t, %c64", "ule, %t, %c64", "divergent-barrier")]:
            changed = text.replace(old, new)
            self.assertEqual(judge(changed, "--target=gfx942"), verdict, new)
            if "ds(0)" in changed:
                self.assertEqual(verify(changed, "--target=gfx942"),
                                 verdict.replace("proven", "same"))

    def test_what_awaits_a_store_before_an_s_barrier(self):
        for target, wait, awaits in [
                ("gfx942", "rocdl.s.waitcnt 49279", True),
                ("gfx1100", "rocdl.s.waitcnt 49279", False),
                ("gfx1100", "rocdl.s.waitcnt 64519", True),
                ("gfx942", 'llvm.fence syncscope("workgroup") release', True),
                ("gfx942", 'llvm.fence syncscope("wavefront") release', False)]:
            found = judge(launch(f"""
    memref.store %v, %tile[%t] : !tile
    {wait}
    rocdl.s.barrier
    %x = memref.load %tile[%far] : !tile"""), f"--target={target}")
            self.assertEqual(found == "proven", awaits, (target, wait, found))

    def test_a_barrier_of_the_block_must_not_meet_an_s_barrier(self):
        text = launch("""
    scf.if %is_low { rocdl.s.barrier }
    memref.store %v, %out[%t] : memref<128xf32>
    // between
    %x = memref.load %out[%far] : memref<128xf32>
    scf.if %is_low {} else { rocdl.s.barrier }""")
        self.assertNotEqual(judge(text.replace("// between", "gpu.barrier"), "--target=gfx942"),
                            "proven")

    def test_a_race_between_turns_gets_its_barrier(self):
        right = (ROOT / "examples/block-sum.mlir").read_text()
        text = right.replace("        gpu.barrier\n", "")
        [finding] = [each for each in diagnostics(text) if each["rule"] == "data-race"]
        self.assertEqual(judge(apply(text, finding["fixes"][0])), "proven")

    def test_of_two_barriers_in_a_row_only_one_can_go(self):
        text = launch("""
    memref.store %v, %tile[%t] : !tile
    gpu.barrier
    gpu.barrier
    %x = memref.load %tile[%far] : !tile
    memref.store %x, %out[%t] : memref<128xf32>
    gpu.barrier
    %y = memref.load %out[%far] : memref<128xf32>""")
        [finding] = [each for each in diagnostics(text) if each["rule"] == "redundant-barrier"]
        fixed = apply(text, finding["fixes"][0])
        self.assertEqual((judge(fixed), fixed.count("gpu.barrier")), ("proven", 2))


class Mbarriers(SyncTest):
    INIT = """
    %bar = nvgpu.mbarrier.create -> !bar
    nvgpu.mbarrier.init %bar[%c0], %c128, predicate = %is_first : !bar
    gpu.barrier"""

    def test_a_loop_that_spins_is_a_wait(self):
        self.assert_verdicts(
            launch(self.INIT + """
    memref.store %v, %tile[%t] : !tile
    %token = nvgpu.mbarrier.arrive %bar[%c0] : !bar -> !nvgpu.mbarrier.token
    scf.while : () -> () {
      %done = nvgpu.mbarrier.test.wait %bar[%c0], %token : !bar, !nvgpu.mbarrier.token
      %again = arith.xori %done, %true : i1
      scf.condition(%again)
    } do {
      scf.yield
    }
    %x = memref.load %tile[%far] : !tile // %c2"""),
            ("scf.condition(%again)", "scf.condition(%done)", "not decided"),
            ("%bar[%c0], %c128", "%bar[%c0], %c64", "deadlock"),
            ("%bar[%c0], %c128", "%bar[%c1], %c128", "uninitialized-read"),
            ("%bar[%c0]", "%bar[%c2]", "out-of-bounds"))

    def test_a_wait_that_may_miss_its_phase_is_not_proven(self):
        self.assertEqual(judge(launch("""
    %bar = nvgpu.mbarrier.create -> !bar
    nvgpu.mbarrier.init %bar[%c0], %c1, predicate = %is_first : !bar
    gpu.barrier
    scf.for %k = %c0 to %c4 step %c1 {
      %odd = arith.index_cast %k : index to i1
      scf.if %is_first {
        %token = nvgpu.mbarrier.arrive %bar[%c0] : !bar -> !nvgpu.mbarrier.token
      }
      nvgpu.mbarrier.try_wait.parity %bar[%c0], %odd, %c1000 : !bar
    }""")), "not decided")

    def test_bulk_copies_through_pointers(self):
        def pointer(name, memref, kind, space):
            return f"""
    %{name}_at = memref.extract_aligned_pointer_as_index {memref} : {kind} -> index
    %{name}_number = arith.index_cast %{name}_at : index to i64
    %{name} = llvm.inttoptr %{name}_number : i64 to !llvm.ptr<{space}>"""
        self.assert_verdicts(
            launch(pointer("bar", "%bars", f"memref<1xi64, {SPACE}>", 3)
                   + pointer("shared", "%tile", "!tile", 3)
                   + pointer("source", "%in", "memref<128xf32>", 1)
                   + pointer("target", "%out", "memref<128xf32>", 1) + """
    %elected = nvvm.elect.sync -> i1
    %warp = arith.cmpi ult, %t, %c32 : index
    %leads = arith.andi %elected, %warp : i1
    scf.if %leads {
      nvvm.mbarrier.init %bar, %i1 : !llvm.ptr<3>, i32
    }
    nvvm.barrier0
    scf.if %leads {
      nvvm.mbarrier.arrive.expect_tx %bar, %i512 : !llvm.ptr<3>, i32 // %i256 %i500
      nvvm.cp.async.bulk.shared.cluster.global %shared, %source, %bar, %i512
          : !llvm.ptr<3>, !llvm.ptr<1>
    }
    nvvm.mbarrier.try_wait.parity %bar, %i0, %i1000 : !llvm.ptr<3>, i32, i32
    scf.if %leads {
      nvvm.cp.async.bulk.global.shared.cta %target, %shared, %i512 : !llvm.ptr<1>, !llvm.ptr<3>
      nvvm.cp.async.bulk.commit.group
      nvvm.cp.async.bulk.wait_group 0 {read}
    }
    gpu.barrier
    memref.store %v, %tile[%t] : !tile""", memory=f"%tile : !tile, %bars : memref<1xi64, {SPACE}>"),
            ("expect_tx %bar, %i512", "expect_tx %bar, %i256", "deadlock"),
            ("%bar, %i512\n          :", "%bar, %i500\n          :", "deadlock"),
            ("nvvm.barrier0", "nvvm.barrier0\nscf.if %leads { nvvm.mbarrier.inval %bar : "
             "!llvm.ptr<3> }\nnvvm.barrier0", "uninitialized-read"),
            ("nvvm.barrier0", "nvvm.barrier0\nscf.if %leads { memref.store %bar_number, "
             f"%bars[%c0] : memref<1xi64, {SPACE}> }}\nnvvm.barrier0", "uninitialized-read"),
            ("%bar, %i0,", "%bar, %i1,", "missing-wait"),
            ("wait_group 0", "wait_group 1", "missing-wait"),
            ("gpu.barrier", "", "data-race"),
            ("%tile[%t] : !tile", "%out[%t] : memref<128xf32>", "not decided"))


class Copies(SyncTest):
    def test_a_thread_sees_its_own_copy_with_no_barrier(self):
        self.assert_verdicts(
            launch("""
    %copy = nvgpu.device_async_copy %in[%t], %tile[%t], 1 : memref<128xf32> to !tile
""" + COMMIT + """
    nvgpu.device_async_wait %group
    %x = memref.load %tile[%t] : !tile"""),
            ("load %tile[%t]", "load %tile[%far]", "data-race"),
            (COMMIT + "\n    nvgpu.device_async_wait %group", "nvgpu.device_async_wait %copy",
             "missing-wait"),
            ("%in[%t], %tile[%t], 1", "%in[%c1], %tile[%t], 2",
             "data-race misaligned-access out-of-bounds"),
            ("nvgpu.device_async_wait %group", "gpu.barrier\nmemref.store %v, %in[%far] : "
             "memref<128xf32>\nnvgpu.device_async_wait %group", "missing-wait"))

    def ring(self, sent="%next", loop="", end=""):
        return launch(f"""{loop}
    %first = nvgpu.device_async_copy %in[%t], %ring[%c0, %t], 1 : memref<128xf32> to !ring
    %start = nvgpu.device_async_create_group %first
    scf.for %k = %c0 to %n step %c32 {{
      %turn = arith.divui %k, %c32 : index
      %slot = arith.remui %turn, %c2 : index
      %next = arith.subi %c1, %slot : index
      %after = arith.addi %k, %c32 : index
      %more = arith.cmpi slt, %after, %n : index
      %is_late = arith.cmpi eq, %turn, %c1000 : index
      %rare = arith.select %is_late, %slot, %next : index
      nvgpu.device_async_wait %start
      gpu.barrier
      scf.if %more {{
        %copy = nvgpu.device_async_copy %in[%t], %ring[{sent}, %t], 1 : memref<128xf32> to !ring
      }}
      {COMMIT}
      %x = memref.load %ring[%slot, %far] : !ring
    }}
    gpu.barrier
    memref.store %v, %ring[%c0, %far] : !ring
    {end}""", memory="%ring : !ring", arguments=", %n: index, %m: index",
                      host='\n%some = arith.cmpi sgt, %n, %c0 : index\ncf.assert %some, "empty"')

    def test_the_last_turn_of_a_loop_of_any_length(self):
        self.assert_verdicts(self.ring(), ("cmpi slt, %after", "cmpi sle, %after", "missing-wait"),
                             ('cf.assert %some, "empty"', "", "missing-wait"))

    def test_a_fault_in_a_late_turn_is_not_proven_away(self):
        self.assertEqual(judge(self.ring("%rare")), "not decided")

    def test_a_guard_on_the_length_of_the_loop(self):
        text = self.ring(loop="%is_long = arith.cmpi sgt, %n, %c7777 : index")
        guarded = "gpu.barrier\nscf.if %is_long { gpu.barrier }"
        self.assert_verdicts(text.replace("gpu.barrier", guarded))

    def test_a_ring_that_starts_outside_its_cycle(self):
        self.assert_verdicts(launch("""
    %before = arith.constant -1 : index
    scf.for %k = %c0 to %n step %c1 iter_args(%last = %before) -> index {
      %next = arith.addi %last, %c1 : index
      %wraps = arith.cmpi sge, %next, %c2 : index
      %slot = arith.select %wraps, %c0, %next : index
      %copy = nvgpu.device_async_copy %in[%t], %ring[%slot, %t], 1 : memref<128xf32> to !ring
      """ + COMMIT + """nvgpu.device_async_wait %group
      gpu.barrier
      %x = memref.load %ring[%slot, %far] : !ring
      scf.yield %slot : index
    }""", memory="%ring : !ring", arguments=", %n: index"),
                             ("%next, %c2", "%next, %c1", "data-race"))

    def test_the_count_of_source_elements_is_not_clamped(self):
        self.assert_verdicts(launch("""
    %count = arith.minui %t, %c1 : index
    %copy = nvgpu.device_async_copy %in[%t], %tile[%t], 1, %count : memref<128xf32> to !tile"""),
                             ("1, %count", "1, %t", "not decided"))

    def test_a_pipeline_in_a_loop_of_any_length(self):
        self.assert_verdicts(
            self.ring(loop="scf.for %tile = %bx to %m step %gx {", end="gpu.barrier }"),
            ("gpu.barrier }", "}", "data-race"))

    def test_buffers_that_a_loop_swaps(self):
        for send in ("%copy = nvgpu.device_async_copy %in[%t], %next[%t], 1 : memref<128xf32> to "
                     f"!tile\n{COMMIT}nvgpu.device_async_wait %group",
                     "memref.store %v, %next[%t] : !tile"):
            self.assert_verdicts(
                launch(f"""
    memref.store %v, %ping[%t] : !tile
    %last:2 = scf.for %k = %c0 to %n step %c1 iter_args(%now = %ping, %next = %pong)
        -> (!tile, !tile) {{
      gpu.barrier
      %x = memref.load %now[%far] : !tile
      {send}
      scf.yield %next, %now : !tile, !tile
    }}
    %y = memref.load %last#0[%t] : !tile""", memory="%ping : !tile, %pong : !tile",
                       arguments=", %n: index"),
                ("load %now[", "load %next[", "data-race"),
                ("%last#0[%t]", "%last#0[%far]", "data-race"),
                ("%next = %pong", "%next = %ping", "data-race"))

    def test_a_parity_that_the_counter_flips(self):
        text = (ROOT / "test/cases/modern/tma-gemm.mlir").read_text()
        self.assert_verdicts(text, ("cmpi eq, %slot, %c1", "cmpi eq, %slot, %c0", "missing-wait"),
                             ("cmpi eq, %slot, %c1", "cmpi eq, %k, %c1", "not decided"),
                             ("%bytes = arith.constant 32768", "%bytes = arith.constant 24576",
                              "deadlock"))

    def test_an_empty_global_is_dynamic_workgroup_memory(self):
        text = launch("""
    %all = memref.get_global @all : memref<0xf32, 3>
    %row = memref.reinterpret_cast %all to offset: [0], sizes: [128], strides: [1]
        : memref<0xf32, 3> to memref<128xf32, 3>
    %copy = nvgpu.device_async_copy %in[%t], %row[%t], 1 : memref<128xf32> to memref<128xf32, 3>
    """ + COMMIT + """nvgpu.device_async_wait %group
    %x = memref.load %row[%t] : memref<128xf32, 3> // %i512 %i256""",
                      head='memref.global "private" @all : memref<0xf32, 3>')
        text = text.replace("workgroup(", "dynamic_shared_memory_size %i512 workgroup(")
        self.assert_verdicts(text,
                             ("size %i512", "size %i256", "out-of-bounds"),
                             ("load %row[%t]", "load %row[%far]", "data-race"))

    def test_verdicts_survive_outlining_and_lowering(self):
        for name, verdict in [("tma-column-sums", "proven"), ("mma-pipelined", "proven"),
                              ("tma-parity-never-flips", "data-race"),
                              ("mma-wait-count", "missing-wait")]:
            text = (ROOT / f"test/cases/modern/{name}.mlir").read_text()
            for passes in ([], ["--convert-nvgpu-to-nvvm"]):
                with self.subTest(name, passes=passes):
                    done = run(text, "mlir-opt", "--gpu-kernel-outlining", *passes,
                               "--mlir-print-op-generic")
                    self.assertEqual(judge(done.stdout), verdict)

    def test_a_fat_buffer_drops_what_is_outside(self):
        fat = "memref<100xf32, #amdgpu.address_space<fat_raw_buffer>>"
        self.assert_verdicts(
            launch(f"""
    %fat = amdgpu.fat_raw_buffer_cast %short : memref<100xf32> to {fat}
    %own = arith.addi %t, %c0 : index
    %number = arith.index_cast %t : index to i32
    %x = arith.sitofp %number : i32 to f32
    memref.store %x, %fat[%own] : {fat}""", arguments=", %short: memref<100xf32>"),
            ("%short : memref<100xf32> to",
             "%short boundsCheck(false) : memref<100xf32> to", "not decided"),
            ("addi %t, %c0", "remui %t, %c64", "data-race"))

    def test_buffers_with_a_count_of_bytes_or_with_strides(self):
        rows = "memref<4x8xf32, strided<[16, 1], offset: 32>>"
        fat = "memref<4x8xf32, strided<[16, 1]>, #amdgpu.address_space<fat_raw_buffer>>"
        start = f"""%rows = memref.subview %all[2, 0] [4, 8] [1, 1] : memref<6x16xf32> to {rows}
    %row = arith.divui %t, %c8 : index
    %column = arith.remui %t, %c8 : index
    %own = arith.index_cast %t : index to i32
    %x = arith.sitofp %own : i32 to f32\n"""
        cast = start + f"""%bytes = arith.constant 256 : i64
    %fat = amdgpu.fat_raw_buffer_cast %rows VALID resetOffset : {rows} to {fat}
    memref.store %x, %fat[%row, %column] : {fat}"""
        raw = start + f"""%r = arith.index_cast %row : index to i32
    %k = arith.index_cast %column : index to i32
    amdgpu.raw_buffer_store %x -> %rows[%r, %k] : f32 -> {rows}, i32, i32"""
        counted = cast.replace("VALID", "validBytes(%bytes)")
        for body, verdict in [
                (cast.replace("VALID", ""), "proven"), (counted, "proven"),
                (counted.replace("256", "260"), "out-of-bounds"), (raw, "proven"),
                (raw.replace("[%r, %k]", "[%r, %i0]"), "data-race"),
                (raw.replace("store %x", "store {boundsCheck = false} %x"), "not decided")]:
            with self.subTest(body):
                text = launch(body, arguments=", %all: memref<6x16xf32>")
                done = run(text, "loopmap", "verify", "--format=json", "--target=gfx942")
                self.assertEqual((judge(text), json.loads(done.stdout)["results"][0]["verdict"]),
                                 (verdict, {"proven": "same", "not decided": "out-of-bounds"}
                                  .get(verdict, verdict)))

    def test_a_buffer_counts_in_32_bits_and_tests_only_its_own_accesses(self):
        plain = "memref<32xf32>"
        fat = "memref<32xf32, #amdgpu.address_space<fat_raw_buffer>>"
        start = f"""%x = arith.constant 1.0 : f32
    %step = arith.constant {2 ** 30} : index
    %wraps = arith.muli %t, %step : index
    %word = arith.index_cast %wraps : index to i32
    %bytes = arith.constant {2 ** 32 + 128} : i64
    %more = arith.constant 256 : i64
    %fat = amdgpu.fat_raw_buffer_cast %all validBytes(%bytes) : {plain} to {fat}\n"""
        for body, verdict in [
                (f"memref.store %x, %fat[%t] : {fat}", "proven"),
                (f"memref.store %x, %fat[%wraps] : {fat}", "not decided"),
                (f"amdgpu.raw_buffer_store %x -> %all[%word] : f32 -> {plain}, i32", "not decided"),
                (f"""%again = amdgpu.fat_raw_buffer_cast %fat validBytes(%more) : {fat} to {fat}
                 memref.store %x, %again[%t] : {fat}""", "out-of-bounds"),
                (f"""%bare = memref.memory_space_cast %fat : {fat} to {plain}
                 memref.store %x, %bare[%t] : {plain}""", "out-of-bounds")]:
            text = launch(start + body, arguments=f", %all: {plain}")
            self.assertEqual(judge(text), verdict, body)

    def test_a_named_barrier_counts_whole_warps(self):
        for count, verdict in [("128", "proven"), ("0200", "proven"), ("0", "not decided"),
                               ("100", "not decided")]:
            self.assertEqual(judge(launch(f"""memref.store %v, %tile[%t] : !tile
    llvm.inline_asm has_side_effects "bar.sync 1, {count};", "" : () -> ()
    %x = memref.load %tile[%c0] : !tile""")), verdict, count)

    def test_warpgroup_mma_reads_until_its_wait(self):
        head = """!a = memref<64x64xf16, 3>
!map = !nvgpu.tensormap.descriptor<tensor = !a, swizzle = swizzle_128b, l2promo = none,
                                   oob = zero, interleave = none>
!matrix = !nvgpu.warpgroup.descriptor<tensor = !a>
!sum = !nvgpu.warpgroup.accumulator<fragmented = vector<64x64xf32>>
!c = memref<64x64xf32, 3>"""
        self.assert_verdicts(
            launch("""
    %bar = nvgpu.mbarrier.create -> !bar
    nvgpu.mbarrier.init %bar[%c0], %c1, predicate = %is_first : !bar
    gpu.barrier
    %zero = nvgpu.warpgroup.mma.init.accumulator -> !sum
    %sum = scf.for %k = %c0 to %c4 step %c1 iter_args(%acc = %zero) -> !sum {
      nvgpu.mbarrier.arrive.expect_tx %bar[%c0], %c8192, predicate = %is_first : !bar
      nvgpu.tma.async.load %map[%c0, %c0], %bar[%c0] to %a, predicate = %is_first
          : !map, !bar -> !a
      %odd = arith.index_cast %k : index to i1
      nvgpu.mbarrier.try_wait.parity %bar[%c0], %odd, %c1000 : !bar
      %m = nvgpu.warpgroup.generate.descriptor %a, %map : !a, !map -> !matrix
      %new = nvgpu.warpgroup.mma %m, %m, %acc {transposeB, waitGroup = 0}
          : !matrix, !matrix, !sum -> !sum
      gpu.barrier
      scf.yield %new : !sum
    }
    nvgpu.warpgroup.mma.store %sum, %c : !sum to !c
    %row = affine.apply affine_map<(t) -> (t floordiv 32 * 16 + t mod 32 floordiv 4)>(%t)
    %col = affine.apply affine_map<(t) -> (t mod 4 * 2 + 57)>(%t)
    %own = memref.load %c[%row, %col] : !c""", memory="%a : !a, %c : !c", head=head,
                   arguments=", %map: !map"),
            (", waitGroup = 0", "", "missing-wait"),
            ("%c[%row, %col]", "%c[%c0, %col]", "data-race"))


class Advice(unittest.TestCase):
    def advise(self, shape, body):
        text = launch(body, 32, "%rows : !rows", ", %four: vector<4xf32>",
                      f"!rows = memref<{shape}xf32, {SPACE}>")
        [finding] = [each for each in diagnostics(text) if each["rule"] == "bank-conflict"]
        return finding["message"].partition("apart")[2]

    def test_padding_keeps_each_access_aligned(self):
        column = "memref.store %v, %rows[%t, %c0] : !rows\n"
        wide = "vector.store %four, %rows[%t, %c4] {alignment = 16 : i64} : !rows, vector<4xf32>"
        self.assertEqual(self.advise("32x12", column), "; pad the rows of %rows to 13 elements")
        self.assertEqual(self.advise("32x12", column + wide), "")
        self.assertEqual(self.advise("32x32", wide), "; pad the rows of %rows to 36 elements")

    def test_a_tile_with_no_room_gets_a_swizzle_that_works(self):
        self.assertEqual(self.advise("384x32", "memref.store %v, %rows[%t, %c0] : !rows"),
                         "; in each access to %rows, swizzle the column to column xor (row mod 32)")
        with self.assertRaises(ValueError):
            self.advise("384x32", "%col = arith.xori %c0, %t : index\n"
                                  "memref.store %v, %rows[%t, %col] : !rows")


if __name__ == "__main__":
    unittest.main()
