"""PTX and its figures, against the CUDA Toolkit. Skipped without ptxas."""

import json
import os
import re
import subprocess
import sys
import tempfile
import unittest

from ptx_support import EXAMPLES, PTXAS, lower, run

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

# A dynamic block may have 1024 threads, and each of these would like over 96 registers.
ACCUMULATORS = """\
func.func @f(%a: memref<?x96xf32>, %n: index, %k: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.parallel (%t) = (%c0) to (%n) step (%c1) {
    %init = vector.load %a[%t, %c0] : memref<?x96xf32>, vector<96xf32>
    %power = scf.for %j = %c0 to %k step %c1 iter_args(%acc = %init) -> vector<96xf32> {
      %next = arith.mulf %acc, %acc : vector<96xf32>
      scf.yield %next : vector<96xf32>
    }
    vector.store %power, %a[%t, %c0] : memref<?x96xf32>, vector<96xf32>
  } {mapping = [#gpu.loop_dim_map<processor = thread_x, map = (d0) -> (d0), bound = (d0) -> (d0)>]}
  return
}
"""

FLOATS = ["f16", "bf16", "f32", "f64"]
INTEGERS = ["i1", "i8", "i24", "i64"]
# Each gives %r from %x, %i and %out, for each of the types in place of T.
STATEMENTS = {
    "%r = gpu.subgroup_reduce mul %x : (T) -> T": FLOATS + INTEGERS + ["vector<3xf16>", "i128"],
    "%r = gpu.all_reduce add %x {} : (T) -> T": FLOATS + INTEGERS,
    "%r = gpu.all_reduce %x { ^bb0(%p: T, %q: T): gpu.yield %q : T } : (T) -> T": ["f64"],
    "%r, %valid = gpu.rotate %x, 3, 8 : T": ["f64", "i8"],
    "%r = gpu.subgroup_broadcast %x, first_active_lane : T": ["index", "f16"],
    "%r = memref.atomic_rmw mulf %x, %out[%i] : (T, memref<?xT>) -> T": FLOATS,
    "%r = memref.atomic_rmw muli %x, %out[%i] : (T, memref<?xT>) -> T": INTEGERS,
    "%r = arith.remf %x, %x : T": FLOATS + ["vector<2x2xf32>"],
    "%r = math.trunc %x : T": FLOATS,
    "%normal = math.isnormal %x : T %r = arith.uitofp %normal : i1 to T": FLOATS,
    "%r = math.ctlz %x : T": INTEGERS + ["vector<2x2xi32>"],
    "%r = math.absi %x : T": ["i8", "i64"],
    "%r = math.ipowi %x, %x : T": ["i32", "index"],
    "%r = arith.floordivsi %x, %x : T": ["i32", "index"],
    "%r = complex.tanh %x : T": ["complex<f32>", "complex<f64>"],
    "%r = vector.transpose %x, [1, 0] : T to T": ["vector<3x3xf32>"],
}


def make_kernels(statements):
    kernels = [f"""gpu.func @k{index}(%x: T, %i: index, %out: memref<?xT>) kernel {{
                     {statement}
                     memref.store %r, %out[%i] : memref<?xT>
                     gpu.return
                   }}""".replace("T", type_) for index, (statement, type_) in enumerate(statements)]
    return "gpu.module @kernels {\n" + "\n".join(kernels) + "\n}"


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

    def test_ops_beyond_the_stock_pipeline_assemble(self):
        statements = [(text, type_) for text, types in STATEMENTS.items() for type_ in types]
        for target in ["sm_75", "sm_120"]:
            with self.subTest(target):
                ptx = lower(make_kernels(statements), "--emit", "ptx", "--target", target)
                self.assertEqual(assemble(ptx, target).count("Compiling entry"), len(statements))

    def test_an_op_of_one_chip_asks_for_it(self):
        kernel = make_kernels([("nvvm.wgmma.fence.aligned %r = arith.negf %x : T", "f32")])
        ptx = lower(kernel, "--emit", "ptx", "--target", "sm_90")
        self.assertIn("Compiling entry", assemble(ptx, "sm_90a"))

    def test_the_registers_of_a_dynamic_block_fit(self):
        log = assemble(lower(ACCUMULATORS, "--emit", "ptx"), "sm_80")
        self.assertLessEqual(int(re.search(r"Used (\d+) registers", log)[1]) * 1024, 65536)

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
