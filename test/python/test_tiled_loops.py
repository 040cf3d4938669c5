"""What `auto` makes of an scf.forall that cuts linalg ops into tiles, and maps no threads."""

import re
import unittest

from cli_support import ROOT, mlir_opt
from editor import ServerTest
from tensor_support import AUTO, TensorTest

WHOLE, SHARED = "so those are taken whole", "their threads share the elements"
SCRIPT = """module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match interface{LinalgOp} in %root
        : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.tile_using_forall %op HOW
        (mapping = [#gpu.block<y>, #gpu.block<x>])
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}"""
# Each block copies its rows to workgroup memory, and sums them there.
STAGED = """func.func @f(%x: memref<16x256xi32>, %sums: memref<16xi32>) {
  scf.forall (%row) = (0) to (16) step (4) {
    %rows = memref.subview %x[%row, 0] [4, 256] [1, 1]
        : memref<16x256xi32> to memref<4x256xi32, strided<[256, 1], offset: ?>>
    %part = memref.subview %sums[%row] [4] [1]
        : memref<16xi32> to memref<4xi32, strided<[1], offset: ?>>
    %tile = memref.alloc() : memref<4x256xi32, #gpu.address_space<workgroup>>
    linalg.copy ins(%rows : memref<4x256xi32, strided<[256, 1], offset: ?>>)
        outs(%tile : memref<4x256xi32, #gpu.address_space<workgroup>>)
    linalg.reduce { arith.addi } ins(%tile : memref<4x256xi32, #gpu.address_space<workgroup>>)
        outs(%part : memref<4xi32, strided<[1], offset: ?>>) dimensions = [1]
  } {mapping = [#gpu.block<x>]}
  return
}
"""


def tile(op, kind, shapes, how):
    """As MLIR's transform leaves it."""
    a, b, c = (f"{kind}<{shape}>" for shape in shapes)
    line = f"linalg.{op} ins(%a, %b : {a}, {b}) outs(%c : {c})"
    body = (f"-> {c} {{ %r = {line} -> {c}\n return %r : {c}" if kind == "tensor"
            else f"{{ {line}\n return")
    done = mlir_opt(f"func.func @f(%a: {a}, %b: {b}, %c: {c}) {body} }}\n"
                    + SCRIPT.replace("HOW", how), "--transform-interpreter")
    return done.stdout.partition("  module attributes")[0] + "}\n"


def tile_matmul(kind, m, n, k, how="tile_sizes [16, 32]"):
    return tile("matmul", kind, [f"{m}x{k}xf16", f"{k}x{n}xf16", f"{m}x{n}xf32"], how)


class TiledLoops(TensorTest):
    def test_tiles_that_cover_their_op_are_that_op(self):
        for kind in ("tensor", "memref"):
            for text in [tile_matmul(kind, 40, 64, 32),
                         tile_matmul(kind, 40, 24, 16, "num_threads [3, 2]"),
                         tile("conv_2d_nhwc_hwcf {strides = dense<2> : tensor<2xi64>}", kind,
                              ["1x13x9x16xf16", "3x3x16x16xf16", "1x6x4x16xf32"],
                              "tile_sizes [0, 4, 2]")]:
                with self.subTest(text):
                    [launch] = self.launches(text, *AUTO)
                    self.assertIn(WHOLE, launch["remarks"][0])
                    self.assertIn("mma.sync", self.lower(text, *AUTO))
                    self.assert_right(text, *AUTO)

    def test_dynamic_tiles_may_cover_only_a_part(self):
        for kind in ("tensor", "memref"):
            text = tile_matmul(kind, "?", "?", "?")
            with self.subTest(kind):
                self.assertRegex(self.remarks(text, *AUTO), WHOLE)
                self.assertRegex(self.remarks(text, *AUTO), SHARED)
                for result in ("20x40", "23x41"):
                    self.assert_right(text, *AUTO, "--arg=0=20x24", "--arg=1=24x40",
                                      f"--arg=2={result}")

    def test_a_dynamic_number_of_tiles_may_be_none(self):
        text = """func.func @f(%x: memref<?xf32>, %n: index) {
          %c0 = arith.constant 0 : index
          %size = memref.dim %x, %c0 : memref<?xf32>
          scf.forall (%i) in (%n) {
            %at = affine.apply affine_map<(i)[s, n] -> (i * (s ceildiv n))>(%i)[%size, %n]
            %left = affine.min affine_map<(i)[s, n] -> (s ceildiv n, s - i * (s ceildiv n))>
                (%i)[%size, %n]
            %count = affine.max affine_map<(i) -> (0, i)>(%left)
            %t = memref.subview %x[%at] [%count] [1]
                : memref<?xf32> to memref<?xf32, strided<[1], offset: ?>>
            linalg.negf ins(%t : memref<?xf32, strided<[1], offset: ?>>)
                outs(%t : memref<?xf32, strided<[1], offset: ?>>)
          } {mapping = [#gpu.block<x>]}
          return }"""
        self.assertIn(WHOLE, self.remarks(text, *AUTO))
        for n in (0, 4):
            self.assert_right(text, *AUTO, "--arg=x=21", f"--arg=n={n}")

    def test_other_tiles_get_threads(self):
        text = tile_matmul("memref", 32, 64, 16)
        # These leave out a column of tiles, and take other rows than they give.
        for other in [STAGED, text.replace("in (2, 2)", "in (2, 1)"),
                      re.sub(r"%arg0\[%\d+", "%arg0[0", text)
                      .replace("[16, 1], offset: ?", "[16, 1]")]:
            with self.subTest(other):
                [launch] = self.launches(other, *AUTO)
                self.assertIn(SHARED, "".join(launch["remarks"]))
                self.assertGreaterEqual(launch["block"][0], 32)
                self.assert_proven(self.lower(other, *AUTO))
                self.assert_right(other, *AUTO)

    def test_a_sum_may_be_cut_too(self):
        text = (ROOT / "test/python/inputs/tensors/tiled-twice.mlir").read_text()
        self.assertIn("mma.sync", self.lower(text, *AUTO))
        # These leave out terms, and start each part anew. The ragged tile then needs a buffer.
        for other in (text.replace("%c0 to %c48", "%c16 to %c48"),
                      text.replace("extract_slice %arg6", "extract_slice %5")):
            with self.subTest(other):
                self.assertIn(SHARED, self.remarks(other, *AUTO))
                self.assertNotIn("sequentially", self.remarks(other, *AUTO))
                self.assert_proven(self.lower(other, *AUTO))
                self.assert_right(other, *AUTO)

    def test_a_race_among_the_tiles_is_still_refused(self):
        text = STAGED.replace("%sums[%row]", "%sums[%zero]").replace(
            "  scf.forall", "  %zero = arith.constant 0 : index\n  scf.forall")
        self.assertIn("data-race", self.loopmap("lower", *AUTO, "-", stdin=text, status=1).stderr)

    def test_the_schedule_can_be_written_down(self):
        for text in (STAGED, tile_matmul("memref", 40, 64, 32), tile_matmul("tensor", 40, 64, 32)):
            with self.subTest(text):
                mapped = self.loopmap("map", "--policy=auto", "--reassociate", "-",
                                      stdin=text).stdout
                self.assertIn("thread", mapped)
                self.write("kernel.mlir", self.lower(mapped))
                self.assert_right(text, "--kernel", "kernel.mlir")
        self.assertEqual(self.lower(STAGED, *AUTO, "--keep-text").count("gpu.launch"), 1)

    def test_what_is_said_is_true_of_the_schedule(self):
        text = tile_matmul("tensor", 64, 64, 32)
        self.assertNotIn("partial-warp", self.assert_proven(text, *AUTO))
        self.assertIn("partial-warp", self.assert_proven(text))
        self.assertRegex(self.remarks(text, "--map=auto"), r"side by side in .* and %\w+\.")

    def test_other_policies_leave_it_as_it_is(self):
        self.assertEqual(self.launches(STAGED)[0]["block"], [1, 1, 1])


class Editor(ServerTest):
    def test_the_hover_says_what_was_done(self):
        for text, words in [(tile_matmul("tensor", 40, 64, 32), WHOLE), (STAGED, SHARED)]:
            file = self.open(text)
            self.assertIn(words, file.hover(text.index("scf.forall") + 1))
            file.close()


if __name__ == "__main__":
    unittest.main()
