"""Each op of a modern kernel, in `check`, `verify`, the advice, the hover and the launch view.

A kernel fills a tile by columns, which has bank conflicts, and has one barrier too many. The op
then works on the tile. Whatever is advised is done, and must leave the kernel as it was.
"""

import json
import re
import unittest

from editor import ServerTest
from snippets import apply, run
from running_support import BARRIERS, SHARED, descriptor, kernel

ALL = "memref<32x32xf32>"
FAT = "memref<32x32xf32, #amdgpu.address_space<fat_raw_buffer>>"
SUMS = "!sums = !nvgpu.warpgroup.accumulator<fragmented = vector<64x32xf32>>\n"
KEEP = "\nvector.store %v, %more[%t, %c0] : memref<128x32xf32>, vector<4xf32>"
MAP = f"""%any = memref.cast BUFFER : {ALL} to memref<*xf32>
  %map = nvgpu.tma.create.descriptor %any box[%c32, %c32] : memref<*xf32> -> !map"""
WAIT = "nvgpu.mbarrier.try_wait.parity %bars[%c0], %false, %c1000 : !bars"
READ = "%v = vector.load <%other, %c0> : !tile, vector<4xf32>"
OWN = "%v = vector.load <%row, %c0> : !tile, vector<4xf32>"
MATRIX = '!gpu.mma_matrix<16x16xf32, "COp">'
LDMATRIX = """%a = nvgpu.ldmatrix <%row, %c0> {numTiles = 4 : i32, transpose = false}
    : !tile -> vector<4x1xf32>
  %zeros = arith.constant dense<0.0> : vector<2x2xf32>\n"""
FLATTEN = "\n%v = vector.shape_cast %d : vector<2x2xf32> to vector<4xf32>"


def init(count):
    return f"""%bars = nvgpu.mbarrier.create -> !bars
      nvgpu.mbarrier.init %bars[%c0], %c{count}, predicate = %first : !bars
      gpu.barrier\n"""


def exchange(meeting):
    """Each thread writes its row, and reads another's after the `meeting`."""
    return f"""%w = vector.load %in[%other, %c4] : {ALL}, vector<4xf32>
      vector.store %w, <%row, %c0> : !tile, vector<4xf32>
      {meeting}
      {READ}{KEEP}"""


# By op: its target, what the kernel does with it, and the advice on the tile's layout.
# `<row, column>` is an element of the tile.
OPS = {
    "nvgpu.device_async_copy": ("sm_80", """
      %copy = nvgpu.device_async_copy %in[%other, %c4], <%row, %c8>, 4 : memref<32x32xf32> to !tile
      %group = nvgpu.device_async_create_group %copy
      nvgpu.device_async_wait %group""", "pad"),
    "nvgpu.tma.async.load": ("sm_90", init(1) + f"""scf.if %first {{
      nvgpu.mbarrier.arrive.expect_tx %bars[%c0], %c4096 : !bars
      nvgpu.tma.async.load %map[%c4, %c1], %bars[%c0] to %tile : !map, !bars -> !tile }}
      {WAIT}""", None),
    "nvgpu.tma.async.store": ("sm_90", """scf.if %first {
      nvgpu.tma.async.store %tile to %map[%c0, %c0] : !tile -> !map
      nvvm.cp.async.bulk.commit.group
      nvvm.cp.async.bulk.wait_group 0 }""", None),
    "nvgpu.mbarrier.arrive": ("sm_90", init(32) + exchange(
        f"%token = nvgpu.mbarrier.arrive %bars[%c0] : !bars -> !nvgpu.mbarrier.token\n{WAIT}"),
        "pad"),
    "nvvm.barrier": ("sm_80", exchange("nvvm.barrier id = %i1 number_of_threads = %i32"), "pad"),
    "nvvm.bar.warp.sync": ("sm_80", exchange(
        "%lanes = arith.constant -1 : i32\nnvvm.bar.warp.sync %lanes : i32"), "pad"),
    "nvvm.cluster.wait": ("sm_90", exchange("nvvm.cluster.arrive\nnvvm.cluster.wait"), "pad"),
    "llvm.inline_asm": ("sm_80", exchange(
        'llvm.inline_asm has_side_effects "bar.sync $0, 32;", "r" %i1 : (i32) -> ()'), "pad"),
    "gpu.subgroup_mma_load_matrix": ("sm_80", f"""
      %m = gpu.subgroup_mma_load_matrix %tile[%c16, %c8] {{leadDimension = 32 : index}}
          : !tile -> {MATRIX}
      gpu.subgroup_mma_store_matrix %m, %more[%c0, %c0] {{leadDimension = 32 : index}}
          : {MATRIX}, memref<128x32xf32>""", None),
    "nvgpu.ldmatrix": ("sm_80", LDMATRIX + """
      %v = vector.shape_cast %a : vector<4x1xf32> to vector<4xf32>""" + KEEP, "pad"),
    "nvgpu.mma.sync": ("sm_80", LDMATRIX + """%x = arith.constant dense<2.0> : vector<2x1xf32>
      %d = nvgpu.mma.sync(%a, %x, %zeros) {mmaShape = [16, 8, 8], tf32Enabled}
          : (vector<4x1xf32>, vector<2x1xf32>, vector<2x2xf32>) -> vector<2x2xf32>"""
                       + FLATTEN + KEEP, "pad"),
    "nvgpu.mma.sp.sync": ("sm_80", LDMATRIX + """
      %where = arith.constant dense<20046> : vector<2xi16>
      %d = nvgpu.mma.sp.sync(%a, %a, %zeros) metadata(%where) {mmaShape = [16, 8, 16], tf32Enabled}
          : (vector<4x1xf32>, vector<4x1xf32>, vector<2x2xf32>) -> vector<2x2xf32>"""
                          + FLATTEN + KEEP, "pad"),
    "nvgpu.warpgroup.mma.store": ("sm_90", """
      %sums = nvgpu.warpgroup.mma.init.accumulator -> !sums
      nvgpu.warpgroup.mma.store %sums, %tile : !sums to !tile""", None),
    "nvvm.exit": ("sm_80", """%leaves = arith.cmpi uge, %t, %c32 : index
      scf.if %leaves { nvvm.exit }""", "pad"),
    "gpu.warp_execute_on_lane_0": ("sm_80", """
      %v = gpu.warp_execute_on_lane_0(%t)[32] -> (vector<4xf32>) {
        %one = vector.load <%c3, %c4> : !tile, vector<4xf32>
        gpu.yield %one : vector<4xf32>
      }""" + KEEP, "pad"),
    "amdgpu.lds_barrier": ("gfx1100", exchange("amdgpu.lds_barrier"), "pad"),
    "amdgpu.raw_buffer_load": ("gfx1100", f"""%id = arith.index_cast %t : index to i32
      %v = amdgpu.raw_buffer_load %in[%id, %i30] : {ALL}, i32, i32 -> vector<4xf32>
      vector.store %v, <%row, %c4> : !tile, vector<4xf32>""", "pad"),
    "amdgpu.fat_raw_buffer_cast": ("gfx1100", f"""%bytes = arith.constant 2048 : i64
      %fat = amdgpu.fat_raw_buffer_cast %in validBytes(%bytes) : {ALL} to {FAT}
      %below = arith.addi %t, %c8 : index
      %v = vector.load %fat[%below, %c0] : {FAT}, vector<4xf32>
      vector.store %v, <%row, %c4> : !tile, vector<4xf32>""", "pad"),
    "amdgpu.gather_to_lds": ("gfx942", f"""
      amdgpu.gather_to_lds %in[%row, %c1], %tile[%c2, %c0] : f32, {ALL}, !tile
      amdgpu.memory_counter_wait load(0)""", None),
    "amdgpu.mfma": ("gfx942", OWN + """
      %x = vector.extract %v[1] : f32 from vector<4xf32>
      %d = amdgpu.mfma 16x16x4 %x * %x + %v blgp = none : f32, f32, vector<4xf32>"""
                    + KEEP.replace("%v", "%d"), "pad"),
    "amdgpu.wmma": ("gfx1100", """%sums = vector.load <%row, %c8> : !tile, vector<8xf32>
      %x = arith.constant dense<0.5> : vector<16xf16>
      %d = amdgpu.wmma 16x16x16 %x * %x + %sums : vector<16xf16>, vector<16xf16>, vector<8xf32>
      vector.store %d, %more[%t, %c0] : memref<128x32xf32>, vector<8xf32>""", "pad"),
    # These count on the length of a row, or on the order within it.
    "vector.transfer_read": ("sm_80", """%zero = arith.constant 0.0 : f32
      %v = vector.transfer_read <%row, %c30>, %zero : !tile, vector<4xf32>""" + KEEP, None),
    "memref.dim": ("sm_80", """%size = memref.dim %tile, %c1 : !tile
      %last = arith.subi %size, %c4 : index
      %v = vector.load <%row, %last> : !tile, vector<4xf32>""" + KEEP, "swizzle"),
    "vector.load": ("sm_80", """scf.for %k = %c0 to %c2 step %c1 {
      %v = vector.load <%row, %k> : !tile, vector<4xf32>""" + KEEP + "}", "pad"),
}
TOUCHES_MEMORY = r"async|ldmatrix|_matrix|raw_buffer_load|gather|vector\."


def write(op, columns=32, flip="0", slots=1):
    """`flip` is an expression of the row d0, with which each column is xored."""
    target, body, _ = OPS[op]
    is_group = "warpgroup" in op
    is_box = ".tma." in op
    tile = f"memref<{64 if is_group else 32 * slots}x{columns}xf32, {3 if is_box else SHARED}>"
    text = f"""%false = arith.constant false
    %tile = memref.get_global @tile : !tile
    %row = {{d0 mod 32}}(%t)
    %other = {{31 - d0 mod 32}}(%t)
    %owns = arith.cmpi ult, %t, %c32 : index
    scf.if %owns {{ scf.for %j = %c0 to %c32 step %c1 {{
      %given = memref.load %in[%row, %j] : {ALL}
      memref.store %given, <%row, %j> : !tile
    }} }}
    gpu.barrier
    gpu.barrier
    {body}
    gpu.barrier
    scf.if %owns {{ scf.for %j = %c0 to %c32 step %c1 {{
      %left = memref.load <%other, %j> : !tile
      memref.store %left, %out[%row, %j] : {ALL}
    }} }}"""
    lines = []
    for number, line in enumerate(text.splitlines()):
        if place := re.search(r"<(%\w+), (%\w+)>", line):
            lines += [f"%flip{number} = {{d0 * 0 + {flip}}}({place[1]})",
                      f"%at{number} = arith.xori {place[2]}, %flip{number} : index"] * (flip != "0")
            line = line.replace(place[0], f"%tile[{place[1]}, "
                                          f"{place[2] if flip == '0' else f'%at{number}'}]")
        lines.append(line)
    return kernel(f"%in: {ALL}, %out: {ALL}, %box: {ALL}, %more: memref<128x32xf32>",
                  "\n".join(lines),
                  threads=128 if is_group else 64 if target == "gfx942" or "exit" in op else 32,
                  cluster=int("cluster" in op),
                  host=MAP.replace("BUFFER", "%box") * is_box,
                  before=f"""!tile = {tile}\n{BARRIERS}{SUMS}!map = {descriptor("32x32xf32")}
memref.global "private" @tile : !tile {{alignment = 128 : i64}}""")


class EachOp(ServerTest):
    def check(self, text, target):
        done = run(text, "loopmap", "check", "--format=json", "--target", target)
        report = json.loads(done.stdout)
        self.assertEqual([each["verdict"] for each in report["kernels"]], ["proven"], report)
        return report["diagnostics"]

    def verify(self, text, target, *flags):
        done = run(text, "loopmap", "verify", "--format=json", "--target", target, *flags)
        [result] = json.loads(done.stdout)["results"]
        self.assertEqual(result["verdict"], "same", result)
        return result

    def follow_advice(self, op, slots=1):
        """Gives the kind of layout that was advised."""
        target, text = OPS[op][0], write(op, slots=slots)
        [message] = [each["message"] for each in self.check(text, target)
                     if each["rule"] == "bank-conflict"]
        padding = re.search(r"pad the rows of %tile to (\d+)", message)
        swizzle = re.search(r"column xor \(row(.*)\)", message)
        advised = write(op, slots=slots, columns=int(padding[1]) if padding else 32,
                        flip="d0" + swizzle[1].replace("/", "floordiv") if swizzle else "0")
        removals = [each for each in self.check(advised, target)
                    if each["rule"] == "redundant-barrier"]
        self.assertTrue(removals)
        for finding in reversed(removals):
            advised = apply(advised, finding["fixes"][0])
        self.check(advised, target)
        (self.folder / "advised.mlir").write_text(advised)
        self.verify(text, target, "--no-ptx", "--kernel", str(self.folder / "advised.mlir"))
        return "pad" if padding else swizzle and "swizzle"

    def test_each_is_proven_and_runs(self):
        for op, (target, _, _) in OPS.items():
            with self.subTest(op):
                self.check(write(op), target)
                # Stock MLIR does not compile a region of the first lane either.
                has_ptx = target.startswith("sm_") and "lane_0" not in op
                self.assertEqual("ptx" in self.verify(write(op), target)["stages"], has_ptx)

    def test_advice_leaves_the_kernel_as_it_was(self):
        for op, (_, _, advice) in OPS.items():
            with self.subTest(op):
                self.assertEqual(self.follow_advice(op), advice)

    def test_so_does_a_swizzle_where_there_is_no_room_to_pad(self):
        advised = {op: self.follow_advice(op, slots=12) for op in
                   ("nvgpu.device_async_copy", "nvgpu.ldmatrix", "nvvm.barrier", "vector.load")}
        self.assertEqual([op for op, advice in advised.items() if advice != "swizzle"],
                         ["vector.load"])

    def test_a_factor_of_a_warpgroup_keeps_its_layout(self):
        tile = "memref<64x64xf16, 3>"
        text = kernel("%in: memref<64x64xf16>, %out: memref<64x64xf32>", f"""
          %tile = memref.get_global @tile : {tile}
          %row = {{d0 floordiv 2}}(%t)
          scf.for %j = %c0 to %c32 step %c1 {{
            %column = {{d0 mod 2 * 32 + d1}}(%t, %j)
            %given = memref.load %in[%row, %column] : memref<64x64xf16>
            memref.store %given, %tile[%row, %column] : {tile}
          }}
          gpu.barrier
          %x = nvgpu.warpgroup.generate.descriptor %tile, %map : {tile}, !map -> !x
          %zeros = nvgpu.warpgroup.mma.init.accumulator -> !sums
          %sums = nvgpu.warpgroup.mma %x, %x, %zeros {{transposeB, waitGroup = 0}}
              : !x, !x, !sums -> !sums
          nvgpu.warpgroup.mma.store %sums, %out : !sums to memref<64x64xf32>""", threads=128,
                      host=MAP.replace("BUFFER", "%in").replace("32", "64").replace("f64", "f16"),
                      before=SUMS.replace("64x32", "64x64") + f"""
          !map = {descriptor("64x64xf16", "swizzle_128b")}
          !x = !nvgpu.warpgroup.descriptor<tensor = {tile}>
          memref.global "private" @tile : {tile} {{alignment = 1024 : i64}}""")
        found = {each["rule"]: each["message"] for each in self.check(text, "sm_90")}
        self.assertNotRegex(found["bank-conflict"], "pad|xor")
        self.assertNotIn("redundant-barrier", found)
        self.verify(text, "sm_90")
        # Without that, MLIR's steps along the depth leave the tile.
        text = text.replace("transposeB, ", "")
        self.assertIn("1 not decided", run(text, "loopmap", "check", "--target", "sm_90").stderr)
        self.assertIn("outside any", run(text, "loopmap", "verify", "--target", "sm_90").stderr)

    def test_each_has_a_hover_and_a_place_in_the_launch_view(self):
        for op, (target, _, _) in OPS.items():
            with self.subTest(op):
                (self.folder / target).mkdir(exist_ok=True)
                (self.folder / target / ".loopmap.json").write_text(json.dumps({"target": target}))
                text = write(op)
                file = self.open(text, (self.folder / target / f"{op}.mlir").as_uri())
                self.assertIn("race-free: proven", file.hover("gpu.la|unch"))
                at = text.index(op, text.index("gpu.barrier")) + 1
                self.assertIn(op, file.hover(at))
                launch = file.request("loopmap/launch", at)["launch"]
                chosen = [file.at(each["range"]) for each in launch["accesses"] if each["chosen"]]
                if re.search(TOUCHES_MEMORY, op):
                    self.assertEqual(chosen, [op])


if __name__ == "__main__":
    unittest.main()
