"""Holds the proof that a tile is written before it is read to running the kernels.

LOOPMAP_TILES sets how many kernels have their mutants tried, and LOOPMAP_SEED which.
"""

import dataclasses
import itertools
import os
import random
import unittest

from test_pipelines import check
from test_sync_ops import SPACE, SyncTest, describe, judge, launch, verify

COUNT = int(os.environ.get("LOOPMAP_TILES", 3))
SEED = int(os.environ.get("LOOPMAP_SEED", 0))


@dataclasses.dataclass(frozen=True)
class Tile:
    """A block copies up to 128 elements of a vector of any length, and reads them back."""

    threads: int
    # How an element's number becomes subscripts.
    layout: str
    # What stands for the elements past the end: zeros, or a guard on the read.
    edge: str
    # Whether each thread takes neighbours, or elements a block apart.
    is_blocked: bool
    mutation: str = ""

    MUTATIONS = ("short loop", "early guard", "late read", "no zeros", "odd elements")

    def text(self):
        def pick(name, right, wrong):
            return wrong if self.mutation == name else right

        shape, subscripts = {
            "flat": ("128", ["i"]), "reversed": ("128", ["127 - i"]),
            "padded": ("4x33", ["i floordiv 32", "i mod 32"]),
            "transposed": ("16x8", ["i mod 16", "i floordiv 16"])}[self.layout]
        tile, turns = f"memref<{shape}xf32, {SPACE}>", 128 // self.threads
        number = f"t * {turns} + k" if self.is_blocked else f"t + k * {self.threads}"
        number = pick("odd elements", number, f"({number}) floordiv 2 * 2 + 128 * (t mod 2)")

        def at(name, element):
            names = ", ".join(f"%{name}{dim}" for dim in range(len(subscripts)))
            return ("".join(f"%{name}{dim} = affine.apply affine_map<(i) -> ({each})>({element})\n"
                            for dim, each in enumerate(subscripts)),
                    f"%tile[{names}] : {tile}")

        (before_write, written), (before_read, read) = at("w", "%i"), at("r", "%j")
        zeros = pick("no zeros", f"memref.store %v, {written}", "") * (self.edge == "zeros")
        return launch(f"""
    %n = memref.dim %a, %c0 : memref<?xf32>
    scf.for %start = %c0 to %n step %c128 {{
      %left = arith.subi %n, %start : index
      scf.for %k = %c0 to %c{pick("short loop", turns, turns - 1)} step %c1 {{
        %i = affine.apply affine_map<(t, k) -> ({number})>(%t, %k)
        %fits = arith.cmpi slt, %i, %c128 : index
        scf.if %fits {{
          {before_write}
          %past = arith.addi %i, %c{pick("early guard", 0, 1)} : index
          %has = arith.cmpi slt, %past, %left : index
          scf.if %has {{
            %from = arith.addi %start, %i : index
            %x = memref.load %a[%from] : memref<?xf32>
            memref.store %x, {written}
          }} else {{
            {zeros}
          }}
        }}
      }}
      gpu.barrier
      %reach = arith.addi %left, %c{pick("late read", 0, 1)} : index
      %count = arith.minsi {"%c128" if self.edge == "zeros" else "%reach"}, %c128 : index
      scf.for %j = %c0 to %count step %c1 {{
        {before_read}
        %y = memref.load {read}
        memref.store %y, %out[%t] : memref<128xf32>
      }}
      gpu.barrier
    }}""", self.threads, f"%tile : {tile}", ", %a: memref<?xf32>")


TILES = [Tile(*each) for each in itertools.product(
    (32, 64, 128), ("flat", "reversed", "padded", "transposed"), ("zeros", "guard"), (False, True))]


class Tiles(unittest.TestCase):
    def test_each_right_kernel_is_proven(self):
        for tile, (kernel, _) in zip(TILES, check([each.text() for each in TILES])):
            self.assertEqual(kernel["verdict"], "proven", (tile, kernel))

    def test_a_mutant_is_proven_exactly_if_no_run_reads_what_is_unwritten(self):
        wrong = 0
        for right in random.Random(SEED).sample(TILES, min(COUNT, len(TILES))):
            family = [dataclasses.replace(right, mutation=each) for each in Tile.MUTATIONS]
            for tile, (kernel, _) in zip(family, check([each.text() for each in family])):
                with self.subTest(tile):
                    runs = {verify(tile.text(), f"--arg=a={size}") for size in (77, 128)}
                    self.assertLessEqual(runs, {"same", "uninitialized-read"})
                    self.assertEqual(kernel["verdict"] == "proven", runs == {"same"}, kernel)
                    wrong += runs != {"same"}
        self.assertGreaterEqual(wrong, 2 * min(COUNT, len(TILES)))


class Forms(SyncTest):
    NESTS = f"""!tile = memref<65xf32, {SPACE}>
func.func @f(%a: memref<4x64xf32>, %v: f32) {{
  scf.forall (%b) in (4) {{
    %tile = memref.alloc() : !tile
    scf.forall (%i) in (64) {{
      memref.store %v, %tile[%i] : !tile
    }} {{mapping = [#gpu.thread<x>]}}
    scf.forall (%i) in (64) {{
      %j = affine.apply affine_map<(i) -> (63 - i)>(%i)
      %x = memref.load %tile[%j] : !tile
      memref.store %x, %a[%b, %i] : memref<4x64xf32>
    }} {{mapping = [#gpu.thread<x>]}}
  }} {{mapping = [#gpu.block<x>]}}
  return
}}"""

    def test_a_tile_between_two_loops_over_threads(self):
        self.assert_verdicts(self.NESTS, ("63 - i", "64 - i", "uninitialized-read"))

    def test_mapped_loops_in_a_launch(self):
        self.assert_verdicts(launch("""
    scf.forall (%i) in (128) {
      memref.store %v, %tile[%i] : !tile
    } {mapping = [#gpu.thread<x>]}
    %x = memref.load %tile[%far] : !tile"""), ("in (128)", "in (127)", "uninitialized-read"))

    def test_a_store_that_may_go_to_two_buffers(self):
        text = launch("""
    memref.store %v, %tile[%t] : !tile
    memref.store %v, %other[%t] : !tile // whole
    %either = arith.select %is_low, %tile, %other : !tile
    memref.store %v, %either[%t] : !tile
    gpu.barrier
    %x = memref.load %tile[%far] : !tile
    %y = memref.load %other[%far] : !tile""", memory="%tile : !tile, %other : !tile")
        self.assert_verdicts(
            text, ("memref.store %v, %other[%t] : !tile // whole", "", "uninitialized-read"))

    def test_a_buffer_that_each_turn_makes_anew(self):
        self.assert_verdicts(launch("""
    scf.for %k = %c0 to %c4 step %c1 {
      %own = memref.alloca() : memref<f32>
      %writes = arith.cmpi ult, %k, %c4 : index
      scf.if %writes { memref.store %v, %own[] : memref<f32> }
      %x = memref.load %own[] : memref<f32>
    }"""), ("ult, %k, %c4", "ult, %k, %c1", "not decided"))

    def test_each_turn_reads_what_the_last_wrote(self):
        self.assert_verdicts(launch("""
    %own = memref.alloca(%n) : memref<?xf32>
    scf.for %k = %c0 to %n step %c1 {
      %is_later = arith.cmpi sgt, %k, %c0 : index
      scf.if %is_later {
        %last = arith.subi %k, %c1 : index
        %x = memref.load %own[%last] : memref<?xf32>
      }
      memref.store %v, %own[%k] : memref<?xf32>
    }""", arguments=", %n: index"), ("subi %k, %c1", "subi %k, %c0", "not decided"))

    def test_a_loaded_guard_says_nothing_of_another_thread(self):
        self.assert_verdicts(launch("""
    %x = memref.load %in[%t] : memref<128xf32>
    %is_set = arith.cmpf ogt, %x, %v : f32
    scf.if %is_set { memref.store %v, %tile[%t] : !tile }
    gpu.barrier
    scf.if %is_set { %y = memref.load %tile[%t] : !tile }"""),
                             ("load %tile[%t]", "load %tile[%far]", "not decided"))

    def test_what_the_caller_decides_is_needed(self):
        text = launch("""
    %has = arith.cmpi slt, %t, %n : index
    scf.if %has { memref.store %v, %tile[%t] : !tile }
    gpu.barrier
    %x = memref.load %tile[%far] : !tile""", arguments=", %n: index")
        kernel = describe(text)
        self.assertEqual((kernel["verdict"], kernel["needs"]), ("not decided", "%n >= 128"))
        self.assertEqual(judge(text.replace(
            "gpu.launch", '%all = arith.cmpi sgt, %n, %c127 : index\ncf.assert %all, ""\ngpu.launch'
        )), "proven")

    def test_a_read_that_no_launch_has_a_write_for(self):
        tile = f"memref<1024xf32, {SPACE}>"

        def rules(write, index="%t"):
            ((_, errors),) = check([f"""func.func @k(%v: f32) -> f32 {{
              %tile = memref.alloc() : {tile}
              %c8 = arith.constant 8 : index
              %t = gpu.thread_id x
              %n = gpu.block_dim x
              %is8 = arith.cmpi eq, %t, %c8 : index
              %from8 = arith.cmpi uge, %t, %c8 : index
              %mirror = affine.apply affine_map<(t, n) -> (n - 1 - t)>(%t, %n)
              {write}
              gpu.barrier
              %x = memref.load %tile[{index}] : {tile}
              return %x : f32
            }}"""])
            return [each["rule"] for each in errors]

        self.assertEqual(rules(""), ["uninitialized-read"])
        self.assertEqual(rules(f"scf.if %from8 {{ memref.store %v, %tile[%t] : {tile} }}"),
                         ["uninitialized-read"])
        # A block of 9 threads writes what the first reads, and any block what the second does.
        self.assertEqual(rules(f"scf.if %is8 {{ memref.store %v, %tile[%t] : {tile} }}", "%c8"), [])
        self.assertEqual(rules(f"memref.store %v, %tile[%t] : {tile}", "%mirror"), [])

    def test_a_block_of_any_size_fills_its_tile(self):
        self.assert_verdicts(f"""!tile = memref<1024xf32, {SPACE}>
gpu.module @kernels {{
gpu.func @f(%v: f32) workgroup(%tile : !tile) kernel {{
  %t = gpu.thread_id x
  %threads = gpu.block_dim x
  %size = arith.constant 1024 : index
  %last = arith.constant 1023 : index
  scf.for %i = %t to %size step %threads {{
    memref.store %v, %tile[%i] : !tile
  }}
  gpu.barrier
  %far = arith.subi %last, %t : index
  %x = memref.load %tile[%far] : !tile
  gpu.return
}}
}}""", ("to %size", "to %threads", "not decided"))

    def test_check_and_verify_agree_on_a_value_that_is_thrown_away(self):
        text = launch("""
    scf.if %is_low { memref.store %v, %tile[%t] : !tile }
    %x = memref.load %tile[%t] : !tile
    %y = arith.select %is_low, %x, %v : f32
    memref.store %y, %out[%t] : memref<128xf32>""")
        self.assertEqual([judge(text), verify(text)], ["uninitialized-read"] * 2)


if __name__ == "__main__":
    unittest.main()
