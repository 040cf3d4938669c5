"""PTX and its figures, against the CUDA Toolkit. Skipped without ptxas."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest

from ptx_support import EXAMPLES, lower, run

HOME = os.environ.get("CUDA_HOME")
PTXAS = shutil.which("ptxas", path=HOME and os.path.join(HOME, "bin"))
TARGETS = ["sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_120"]

# The sum across blocks takes two launches, each with workgroup memory.
SUM_OF_EXPONENTIALS = """\
// flags: --map
func.func @sum(%a: memref<50x256xf32>, %n: index) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c50 = arith.constant 50 : index
  %c256 = arith.constant 256 : index
  %zero = arith.constant 0.0 : f32
  %all = scf.parallel (%i) = (%c0) to (%c50) step (%c1) init (%zero) -> f32 {
    %row = scf.parallel (%j) = (%c0) to (%c256) step (%c1) init (%zero) -> f32 {
      %x = memref.load %a[%i, %j] : memref<50x256xf32>
      %y = math.exp %x : f32
      scf.reduce(%y : f32) {
      ^bb0(%p: f32, %q: f32):
        %s = arith.addf %p, %q : f32
        scf.reduce.return %s : f32
      }
    }
    scf.reduce(%row : f32) {
    ^bb0(%p: f32, %q: f32):
      %s = arith.addf %p, %q : f32
      scf.reduce.return %s : f32
    }
  }
  return %all : f32
}
"""

# An array that is indexed at run time cannot stay in registers.
LOCAL_ARRAY = """\
func.func @local(%a: memref<?xindex>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    %own = memref.alloca() : memref<64xindex>
    %at = memref.load %a[%i] : memref<?xindex>
    memref.store %i, %own[%at] : memref<64xindex>
    %x = memref.load %own[%n] : memref<64xindex>
    memref.store %x, %a[%i] : memref<?xindex>
  } {mapping = [#gpu.loop_dim_map<processor = thread_x, map = (d0) -> (d0), bound = (d0) -> (d0)>]}
  return
}
"""


def assemble(ptx, target):
    """Returns what ptxas reports."""
    with tempfile.NamedTemporaryFile("w", suffix=".ptx") as file:
        file.write(ptx)
        file.flush()
        done = subprocess.run([PTXAS, "-v", "-arch", target, "-o", os.devnull, file.name],
                              capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


def explain(text, *flags):
    return run("loopmap", "explain", "--map", *flags, "-", input=text)


class Ptxas(unittest.TestCase):
    def test_examples_assemble(self):
        self.assertTrue(EXAMPLES)
        for path in EXAMPLES:
            with self.subTest(path.name):
                log = assemble(lower(path.read_text(), "--emit", "ptx"), "sm_80")
                self.assertIn("Compiling entry function", log)

    def test_every_target_assembles_with_libdevice(self):
        for target in TARGETS:
            with self.subTest(target):
                ptx = lower(SUM_OF_EXPONENTIALS, "--emit", "ptx", "--target", target)
                self.assertIn("ex2.approx", ptx)
                self.assertNotIn(".extern .func", ptx)
                self.assertIn(f"for '{target}'", assemble(ptx, target))

    def test_each_launch_gets_its_own_figures(self):
        log = assemble(lower(SUM_OF_EXPONENTIALS, "--emit", "ptx"), "sm_80")
        launches = json.loads(explain(SUM_OF_EXPONENTIALS, "--format", "json"))["launches"]
        self.assertEqual(len(launches), 2)
        for launch, name in zip(launches, ["sum_kernel", "sum_kernel_1"]):
            used = re.search(rf"'{name}'.*?Used (\d+) registers.*?(\d+) bytes smem", log, re.DOTALL)
            self.assertEqual(launch["ptxas"]["registers"], int(used[1]))
            self.assertEqual(launch["ptxas"]["sharedMemory"], int(used[2]))
        self.assertEqual(launches[0]["occupancy"],
                         {"blocks": 8, "warps": 64, "maxWarps": 64, "limiter": "warp slots"})

    def test_text(self):
        self.assertIn("occupancy: 100% (64 of 64 warps, in 8 blocks), limited by warp slots",
                      explain(SUM_OF_EXPONENTIALS))
        self.assertNotIn("ptxas", explain(SUM_OF_EXPONENTIALS, "--no-ptxas"))

    def test_a_dynamic_block_has_a_stack_and_no_occupancy(self):
        launch, = json.loads(explain(LOCAL_ARRAY, "--format", "json"))["launches"]
        self.assertEqual(launch["ptxas"]["stackFrame"], 512)
        self.assertNotIn("occupancy", launch)


if __name__ == "__main__":
    if not PTXAS or not os.path.isdir(os.path.dirname(os.path.realpath(PTXAS)) + "/../nvvm"):
        print("skipped: no ptxas with libdevice beside it is in CUDA_HOME or on PATH")
        sys.exit(77)
    unittest.main()
