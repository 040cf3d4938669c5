"""The rules on a kernel's code, their fixes and hovers, through the language server."""

import re
import unittest

from editor import ServerTest, mapping

PRELUDE = """\
!row = memref<?xf32>
!grid = memref<500x64xf32>
!tile = memref<64xf32, #gpu.address_space<workgroup>>
!square = memref<32x32xf32, 3>
!part = memref<8x64xf32, strided<[64, 1], offset: ?>>
func.func private @opaque()
memref.global "private" @square : !square
func.func @f(%a: !row, %b: !row, %g: !grid, %at: memref<?xindex>, %n: index, %m: index,
             %v: f32, %four: vector<4xf32>, %flag: i1) {
""" + "".join(f"  %c{n} = arith.constant {n} : index\n" for n in (0, 1, 2, 4, 8, 32, 64, 500))


def function(body):
    return f"{PRELUDE}{body}\n  return\n}}\n"


def launch(body, blocks="%c4", threads="%c64", rows="%c1"):
    """`%t` is the thread, `%id` its number in the grid, and `%own` a value of its own."""
    return function(f"""\
  gpu.launch blocks(%k, %ky, %kz) in (%gx = {blocks}, %gy = %c1, %gz = %c1)
      threads(%t, %ty, %tz) in (%sx = {threads}, %sy = {rows}, %sz = %c1)
      workgroup(%s: !tile) private(%p: memref<f32, 5>) {{
    %id = gpu.global_id x
    %int = arith.index_cast %id : index to i32
    %own = arith.sitofp %int : i32 to f32
    %first = arith.cmpi eq, %t, %c0 : index
    {body}
    gpu.terminator
  }}""")


def nest(body, outer="(%i) = (%c0) to (%n) step (%c1)", inner="(%j) = (%c0) to (%c64) step (%c1)",
         before="", processors=(["block_x"], ["thread_x"])):
    return function(f"""\
  scf.parallel {outer} {{
    {before}
    scf.parallel {inner} {{
      {body}
    }} {mapping(*processors[1])}
  }} {mapping(*processors[0])}""")


def tree_sum(barrier):
    return launch(f"""\
    memref.store %own, %s[%t] : !tile
    gpu.barrier
    %last = scf.while (%half = %c32) : (index) -> index {{
      %more = arith.cmpi ugt, %half, %c0 : index
      scf.condition(%more) %half : index
    }} do {{
    ^bb0(%h: index):
      %low = arith.cmpi slt, %t, %h : index
      scf.if %low {{
        %u = arith.addi %t, %h : index
        %x = memref.load %s[%u] : !tile
        memref.store %x, %s[%t] : !tile
      }}
      {barrier}
      %next = arith.divui %h, %c2 : index
      scf.yield %next : index
    }}""")


def staged(first_barrier, second_barrier):
    return launch(f"""\
    scf.for %r = %c0 to %n step %c1 {{
      memref.store %own, %s[%t] : !tile
      {first_barrier}
      %x = memref.load %s[%c0] : !tile
      {second_barrier}
    }}""")


TILES = {"outer": "(%i) = (%c0) to (%c500) step (%c8)",
         "inner": "(%r, %j) = (%c0, %c0) to (%c8, %c64) step (%c1, %c1)",
         "processors": (["block_x"], ["thread_y", "thread_x"])}
RAGGED = nest("%y = arith.addi %i, %r : index\n      memref.store %v, %g[%y, %j] : !grid", **TILES)
ROW_SUM = nest("""%x = memref.load %a[%j] : !row
      %y = memref.load %b[%i] : !row
      %z = arith.addf %x, %y : f32
      memref.store %z, %b[%i] : !row""")
BARRIER = "gpu.barrier"
OWN_RULES = ("data-race", "out-of-bounds", "divergent-barrier", "shared-memory-limit", "syntax")


class KernelTest(ServerTest):
    def messages(self, file, rules=OWN_RULES):
        kinds = {1: "error", 2: "warning", 3: "info"}
        return [f"{kinds[each['severity']]}: {each['message'].splitlines()[0]}"
                for each in file.diagnostics() if each["code"] in rules]

    def verdict(self, file):
        root = "gpu.lau|nch" if "gpu.launch" in file.text else "scf.par|allel"
        return re.search("race-free: (.*)", file.hover(root))[1].replace("\\", "")


class Proofs(KernelTest):
    def test_verdicts_without_a_finding(self):
        cases = [
            ("proven", launch("memref.store %own, %a[%id] : !row", "%n", "%m")),
            ("proven", launch("""%all = arith.muli %gx, %sx : index
                scf.for %i = %id to %n step %all { memref.store %own, %a[%i] : !row }""", "%m")),
            ("proven", launch("scf.if %first { memref.store %own, %a[%k] : !row }")),
            ("proven", launch("memref.store %own, %p[] : memref<f32, 5>")),
            ("proven", launch("memref.atomic_rmw addf %own, %a[%c0] : (f32, !row) -> f32")),
            ("proven", staged(BARRIER, BARRIER)),
            ("proven", tree_sum(BARRIER)),
            ("proven", nest("""%y = arith.muli %i, %m : index  %z = arith.addi %y, %j : index
                memref.store %v, %a[%z] : !row""", inner="(%j) = (%c0) to (%m) step (%c1)")),
            ("proven", nest("%x = memref.load %a[%i] : !row",
                            before="memref.store %v, %a[%i] : !row")),
            ("proven", nest("memref.store %v, %a[%j] : !row",
                            processors=(["sequential"], ["thread_x"]))),
            ("not proven, as it depends on the value of %y, which is loaded from memory",
             nest("%y = memref.load %at[%j] : memref<?xindex>  memref.store %v, %a[%y] : !row")),
            ("not proven, as it depends on the value of %m",
             launch("%y = arith.muli %id, %m : index  memref.store %own, %a[%y] : !row")),
            ("not proven, as it depends on the value of %m",
             nest("""%y = arith.muli %i, %c32 : index  %z = arith.addi %y, %j : index
                memref.store %v, %a[%z] : !row""", inner="(%j) = (%c0) to (%m) step (%c1)")),
            ("not proven, as the memory effects of func.call are not known",
             launch("func.call @opaque() : () -> ()")),
            ("not proven, as it depends on synchronisation that may not happen",
             staged("scf.if %flag { gpu.barrier }", BARRIER)),
            ("not proven, as it depends on the sizes of the launch",
             launch("memref.store %own, %a[%id] : !row", rows="%m")),
        ]
        for expected, text in cases:
            with self.subTest(text[len(PRELUDE):]):
                file = self.open(text)
                self.assertEqual(self.messages(file), [])
                self.assertEqual(self.verdict(file), expected)

    def test_witnesses(self):
        both = "threads (0,0,0) and (1,0,0) of block 0 both write "
        cases = [
            (launch("memref.store %own, %a[%c0] : !row"), f"error: {both}%a[0]"),
            (launch("memref.store %v, %a[%k] : !row"),
             f"warning: {both}%a[0]; they store the same value"),
            (launch("""%sum = gpu.all_reduce add %own uniform {} : (f32) -> f32
                       memref.store %sum, %a[%k] : !row"""),
             f"warning: {both}%a[0]; they store the same value"),
            (launch("memref.store %own, %a[%t] : !row"),
             "error: thread (0,0,0) of block 0 and thread (0,0,0) of block 1 both write %a[0]"),
            (launch("vector.store %four, %a[%id] : !row, vector<4xf32>"), f"error: {both}%a[1]"),
            (staged(BARRIER, ""), "error: thread (0,0,0) of block 0 writes %s[0] while "
                                  "thread (1,0,0) of block 0 reads it when %n is 2"),
            (tree_sum(""), "error: thread (16,0,0) of block 0 writes %s[16] while "
                           "thread (0,0,0) of block 0 reads it"),
            (ROW_SUM, f"error: {both}%b[0] when %n is 1"),
            (RAGGED, "error: block 62, thread (0,4,0) writes row 500 of %g, which has 500 rows"),
            (nest("%x = memref.load %w[%r, %j] : !part", **TILES,
                  before="%w = memref.subview %g[%i, 0] [8, 64] [1, 1] : !grid to !part"),
             "error: block 62, thread (0,4,0) reads row 500 of %g, which has 500 rows"),
            (nest("%y = arith.subi %i, %c1 : index  %x = memref.load %a[%y] : !row"),
             "error: block 0, thread 0 reads element -1 of %a when %n is 1"),
            (nest("%y = arith.addi %j, %c1 : index  %x = memref.load %a[%y] : !row",
                  "(%i) = (%c0) to (%c1) step (%c1)", "(%j) = (%c0) to (%d) step (%c1)",
                  before="%d = memref.dim %a, %c0 : !row"),
             "error: block 0, thread 0 reads element 1 of %a, which has 1 element, "
             "when dimension 0 of %a is 1"),
            (launch("scf.if %first { gpu.barrier }"), "error: thread (0,0,0) of block 0 reaches "
             "this gpu.barrier, but thread (1,0,0) does not"),
            (launch("scf.for %i = %t to %c500 step %c64 { gpu.barrier }"), "error: thread (0,0,0) "
             "of block 0 reaches this gpu.barrier more often than thread (52,0,0)"),
        ]
        for text, expected in cases:
            with self.subTest(text[len(PRELUDE):]):
                self.assertEqual(self.messages(self.open(text)), [expected])

    def test_bounds_that_the_caller_decides_are_left_alone(self):
        for body in ("%x = memref.load %g[%i, %j] : !grid",
                     "%x = memref.load %a[%j] : !row",
                     "%x = memref.load %g[%m, %j] : !grid",
                     "scf.if %flag { %x = memref.load %g[%c500, %j] : !grid }",
                     "%x = vector.transfer_read %g[%c0, %j], %v : !grid, vector<4xf32>"):
            with self.subTest(body):
                self.assertEqual(self.messages(self.open(nest(body))), [])

    def test_workgroup_memory_adds_up(self):
        use = "%q = memref.get_global @square : !square  %x = memref.load %q[%c0, %c0] : !square"
        file = self.open(launch(use).replace("memref<64xf32", "memref<11264xf32"))
        self.assertEqual(self.messages(file), [])
        file.replace("11264", "11265")
        self.assertEqual(self.messages(file), [
            "error: %q takes 4096 bytes of workgroup memory, which makes 49156 in all, "
            "and sm_80 allows a block 49152"])

    def test_a_witness_names_a_thread_of_the_block(self):
        file = self.open(function(f"""\
  %end = arith.constant 2001 : index
  %few = memref.alloc() : memref<2000xf32>
  scf.parallel (%j) = (%c0) to (%end) step (%c1) {{
    memref.store %v, %few[%j] : memref<2000xf32>
  }} {mapping("thread_x")}"""))
        self.assertEqual(self.messages(file, ["out-of-bounds"]), [
            "error: thread 976 (at iteration 2000 of %j) writes element 2000 of %few, which has "
            "2000 elements"])

    def test_a_repaired_launch_says_so(self):
        store = "memref.store %v, %g[%r, %j] : !grid"
        for processors in (["thread_y", "thread_x"], ["thread_x", "thread_x"]):
            file = self.open(nest(store, "(%i) = (%c0) to (%c1) step (%c1)",
                                  "(%r, %j) = (%c0, %c0) to (%c32, %c64) step (%c1, %c1)",
                                  processors=(["block_x"], processors)))
            self.assertTrue(file.problems())
            hover = file.hover("scf.par|allel")
            self.assertIn("repair** of the launch", hover)
            self.assertNotIn("proven", hover)
            [lens] = file.request("textDocument/codeLens")
            self.assertRegex(lens["command"]["title"], "^as Loopmap repairs it: grid")

    def test_fixes_cure_their_finding(self):
        for text, place, title in [
                (ROW_SUM, "memref.store", "Make %j sequential"),
                (RAGGED, "memref.store", "Clamp %r in the last tile"),
                (staged("", BARRIER), "memref.store", "Add a gpu.barrier between the accesses"),
                (staged(BARRIER, ""), "memref.store", "Add a gpu.barrier between the accesses")]:
            with self.subTest(title):
                file = self.open(text)
                file.apply(file.actions(place)[title]["edit"])
                self.assertEqual(file.problems(), [])
                self.assertEqual(self.verdict(file), "proven")

    def test_a_tile_that_starts_elsewhere_is_not_clamped(self):
        text = """func.func @f(%a: memref<200xf32>, %v: f32) {
          scf.forall (%t) = (0) to (200) step (64) {
            scf.forall (%i) = (1) to (65) step (1) {
              %x = affine.apply affine_map<(t, i) -> (t + i - 1)>(%t, %i)
              memref.store %v, %a[%x] : memref<200xf32>
            } {mapping = [#gpu.thread<x>]}
          } {mapping = [#gpu.block<x>]}
          return
        }"""
        from_zero = text.replace("(1) to (65)", "(0) to (64)").replace(" - 1", "")
        self.assertEqual(["Clamp %i in the last tile" in self.open(each).actions("memref.store")
                          for each in (from_zero, text)], [True, False])


class Advice(KernelTest):
    COLUMNS = nest("memref.store %v, %g[%r, %j] : !grid", "(%i) = (%c0) to (%c1) step (%c1)",
                   "(%r, %j) = (%c0, %c0) to (%c32, %c32) step (%c1, %c1)",
                   processors=(["block_x"], ["thread_x", "thread_y"]))

    def test_hover_on_an_access(self):
        square = "%q = memref.get_global @square : !square  %x = memref.load %q"
        cases = [
            (launch("%x = memref.load %a[%id] : !row"),
             ["lanes: 4 bytes.", "4 sectors of 32 bytes; the least possible is 4."]),
            (launch("%y = arith.addi %id, %c1 : index  %x = memref.load %a[%y] : !row"),
             ["5 sectors of 32 bytes; the least possible is 4."]),
            (launch("%x = memref.load %g[%t, %c0] : !grid"), ["lanes: 256 bytes.", "32 sectors"]),
            (launch("%x = memref.load %g[%ty, %t] : !grid", threads="%c8", rows="%c8"),
             ["lanes: 4 bytes, for the first 8.", "4 sectors"]),
            (launch("scf.if %first { %x = memref.load %a[%k] : !row }"), ["1 lane reads 4 bytes"]),
            (launch("%y = arith.muli %t, %n : index  %x = memref.load %a[%y] : !row"),
             ["32 sectors", "taken as 1024"]),
            (launch(square + "[%t, %c0] : !square", threads="%c32"), ["32-way bank conflict"]),
            (launch(square + "[%c0, %t] : !square", threads="%c32"), ["No bank conflict"]),
            (launch(square + "[%c0, %c0] : !square"), ["lanes: 0 bytes", "No bank conflict"]),
        ]
        for text, parts in cases:
            hover = self.open(text).hover("memref.lo|ad")
            for part in parts:
                self.assertIn(part, hover, text[len(PRELUDE):])

    def test_hover_counts_only_the_leader(self):
        file = self.open(nest("memref.store %v, %g[%i, %j] : !grid",
                              before="memref.store %v, %a[%i] : !row"))
        self.assertIn("1 lane writes 4 bytes", file.hover("memref.st|ore %v, %a"))
        self.assertIn("32 lanes write", file.hover("memref.st|ore %v, %g"))

    def test_threads_are_reordered(self):
        file = self.open(self.COLUMNS)
        self.assertEqual(self.messages(file, ["uncoalesced-access"]), [
            "info: in this store to %g, a warp touches 32 sectors of 32 bytes where 4 would do; "
            "its first lanes are 256 bytes apart"])
        file.apply(
            file.actions("memref.store")["Reorder the threads (32 → 4 sectors a warp)"]["edit"])
        self.assertLessEqual({each["code"] for each in file.diagnostics()}, {"fragile-mapping"})

    def test_coalesced_says_what_it_gains(self):
        file = self.open(re.sub(r" \{mapping.*", "", self.COLUMNS))
        actions = file.actions("scf.parallel")
        self.assertNotIn("Tile and map", " ".join(actions))
        file.apply(actions["Map to GPU (coalesced: 32 → 4 sectors a warp)"]["edit"])
        self.assertLessEqual({each["code"] for each in file.diagnostics()}, {"fragile-mapping"})

    def test_a_flat_loop_is_tiled(self):
        for written in ("", mapping("block_x", "block_y")):
            file = self.open(function(f"""\
  scf.parallel (%i, %j) = (%c0, %c0) to (%c500, %c64) step (%c1, %c1) {{
    memref.store %v, %g[%i, %j] : !grid
  }} {written}"""))
            self.assertEqual(len(self.messages(file, ["partial-warp"])), bool(written))
            file.apply(file.actions("scf.parallel")["Tile and map (8×32)"]["edit"])
            self.assertLessEqual({each["code"] for each in file.diagnostics()},
                                 {"fragile-mapping"})
            self.assertIn("32 × 8 × 1", file.hover("scf.par|allel"))


if __name__ == "__main__":
    unittest.main()
