"""The last stage of `verify`, which runs the PTX, and the callers that `verify` runs."""

import json
import os
import unittest
import unittest.mock

from cli_support import ROOT, ScratchTest, run
from ptx_support import needs_ptxas

THREADS = "{mapping = [#gpu.thread<x>]}"


def elementwise(body, type="f32", name="f", size=64):
    """`body` makes %r of %x and %i."""
    buffer = f"memref<{size}x{type}>"
    return f"""func.func @{name}(%a: {buffer}, %b: {buffer}) {{
  scf.forall (%i) in ({size}) {{
    %x = memref.load %a[%i] : {buffer}
    {body}
    memref.store %r, %b[%i] : {buffer}
  }} {THREADS}
  return
}}
"""


def launch(body, arguments="%a: memref<64xf32>"):
    return f"""func.func @f({arguments}) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {{
    {body}
    gpu.terminator
  }}
  return
}}
"""


DOUBLE = elementwise("%r = arith.addf %x, %x : f32")


class VerifyTest(ScratchTest):
    def verify(self, text, *flags, status=0):
        done = self.loopmap("verify", "--format=json", *flags, "-", stdin=text, status=status)
        return json.loads(done.stdout)["results"]

    def assert_ptx_agrees(self, text, *flags):
        results = self.verify(text, *flags, status=None)
        self.assertEqual(len(results), text.count("func.func @"))
        self.assertEqual([each for each in results
                          if each["verdict"] != "same" or "ptx" not in each["stages"]], [])


class Stages(VerifyTest):
    def test_the_stages_are_named(self):
        self.assertEqual(self.verify(DOUBLE)[0]["stages"], ["loops", "launch", "ptx"])
        self.assertEqual(self.verify(launch(""))[0]["stages"], ["launch", "ptx"])
        self.assertIn("\n  ran the loops, the launch and the PTX\n",
                      self.loopmap("verify", "-", stdin=DOUBLE).stdout)

    def assert_skipped(self, cause, reason, text, *flags):
        result, = self.verify(text, *flags)
        self.assertEqual((result["verdict"], result["skippedPtx"]["cause"]), ("same", cause))
        self.assertNotIn("ptx", result["stages"])
        self.assertRegex(self.loopmap("verify", *flags, "-", stdin=text).stdout,
                         f"but not the PTX: .*{reason}")

    def test_ptx_that_is_not_run_is_said_to_be(self):
        self.assert_skipped("not-asked", "not asked for", DOUBLE, "--no-ptx")
        self.assert_skipped("not-compiled", "gfx90a is not one", DOUBLE, "--target=gfx90a")
        self.assert_skipped("not-compiled", "use gpu.printf", launch("vector.print %tx : index"))
        self.assert_skipped("unsupported", "does not know the instruction",
                            launch('llvm.call_intrinsic "llvm.readcyclecounter"() : () -> i64'))
        with unittest.mock.patch.dict(os.environ, CUDA_HOME=str(self.folder)):
            self.assert_skipped("not-compiled", "libdevice", elementwise("%r = math.exp %x : f32"))

    def test_a_long_run_is_given_up(self):
        # So wide a division is quick on a CPU, and a long loop in PTX.
        text = elementwise("""%d = arith.extui %x : i64 to i128
                              %most = arith.constant -1 : i128
                              %last = affine.for %k = 0 to 1000 iter_args(%s = %most) -> i128 {
                                %q = arith.divui %s, %d : i128
                                %t = arith.subi %most, %q : i128
                                affine.yield %t : i128
                              }
                              %r = arith.trunci %last : i128 to i64""", "i64", size=1024)
        text = text.replace("thread", "block")
        self.assert_skipped("too-large", r"ran \d+ of the 1024 blocks.*longer --timeout", text)
        result, = self.verify(text)
        self.assertEqual(result["caveats"],
                         ["the PTX did not run to its end, so its result is not known"])
        self.assertIn(result["caveats"][0], result["message"])

    def test_ptx_that_does_not_end_is_no_pass(self):
        # A shift by too much gives 1 on a CPU and 0 in PTX, where the loop then has no end.
        text = launch("""%given = memref.load %a[%c0] : memref<1xi64>
          %wide = arith.constant 127 : i64
          %ones = arith.constant -1 : i64
          %low = arith.constant 0x3fffffffffffffff : i64
          %bit = arith.shrui %ones, %shift : i64
          %less = arith.addi %bit, %ones : i64
          %count = arith.andi %less, %low : i64
          %end = arith.index_cast %count : i64 to index
          %last = scf.for %k = %c0 to %end step %c1 iter_args(%x = %given) -> i64 {
            %square = arith.muli %x, %x : i64
            %mixed = arith.xori %square, %wide : i64
            %cut = arith.andi %mixed, %low : i64
            %next = arith.subi %cut, %x : i64
            scf.yield %next : i64
          }
          memref.store %last, %a[%c0] : memref<1xi64>""", "%a: memref<1xi64>, %shift: i64")
        flags = "--timeout=10", "--arg=shift=127"
        result, = self.verify(text, *flags, status=1)
        self.assertEqual(result["verdict"], "deadlock")
        self.assertRegex(result["message"], r"in the PTX, block \(0, 0, 0\) .* has not ended")
        # The launch has the work of this one, so it may be only long.
        long = text.replace("%c0 to %end", "%c0 to %many").replace(
            "%end =", "%many = arith.constant 40000000 : index\n%end =")
        result, = self.verify(long, *flags, status=3)
        self.assertRegex(result["message"], "has not ended.*--no-ptx")

    def test_a_narrow_atomic_may_swap_a_word_that_leaves_its_buffer(self):
        for type, kind in (("f16", "maxnumf"), ("i8", "addi"), ("i16", "maxs")):
            self.assert_ptx_agrees(f"""func.func @f(%a: memref<6x{type}>, %b: memref<6x{type}>) {{
              scf.forall (%i) in (6) {{
                %x = memref.load %a[%i] : memref<6x{type}>
                %old = memref.atomic_rmw {kind} %x, %b[%i] : ({type}, memref<6x{type}>) -> {type}
              }} {THREADS}
              return }}""")

    def test_a_misaligned_access_is_found(self):
        def copy(start):
            return launch(f"""%v = vector.load %a[{start}] {{alignment = 16}}
                                : memref<64xf32>, vector<4xf32>
                              %w = arith.addf %v, %v : vector<4xf32>
                              vector.store %w, %b[%c0] : memref<64xf32>, vector<4xf32>""",
                          "%a: memref<64xf32>, %b: memref<64xf32>")
        self.assert_ptx_agrees(copy("%c0"))
        result, = self.verify(copy("%c1"), status=1)
        self.assertEqual((result["verdict"], result["start"]["line"]), ("misaligned-access", 6))
        self.assertRegex(result["message"], "4 bytes past a multiple of 16")

    def test_the_heap_has_the_size_of_cudas(self):
        def scratch(size):
            return launch(f"""%own = memref.alloc() : memref<{size}xindex>
                              %at = memref.load %a[%c0] : memref<2xindex>
                              memref.store %tx, %own[%at] : memref<{size}xindex>
                              %other = memref.load %a[%c1] : memref<2xindex>
                              memref.store %at, %own[%other] : memref<{size}xindex>
                              %x = memref.load %own[%at] : memref<{size}xindex>
                              memref.store %x, %a[%c0] : memref<2xindex>
                              memref.dealloc %own : memref<{size}xindex>""", "%a: memref<2xindex>")
        self.assert_ptx_agrees(scratch(1000))
        self.assertRegex(self.verify(scratch(2000000), status=1)[0]["message"], "in the PTX.*trap")

    @needs_ptxas
    def test_the_examples(self):
        for name in ("saxpy", "row-sum", "stencil", "transpose"):
            for policy in ("--map", "--map=auto"):
                with self.subTest(name, policy=policy):
                    self.assert_ptx_agrees((ROOT / f"examples/{name}.mlir").read_text(), policy)

    def test_a_refusal_has_its_place(self):
        done = self.loopmap("verify", "--format=json", "-", status=1,
                            stdin=DOUBLE.replace("%r, %b", "%s, %b"))
        refusal, = json.loads(done.stdout)["refusals"]
        self.assertEqual((refusal["rule"], refusal["start"]["line"]), ("syntax", 5))


class Callers(VerifyTest):
    SHIFT = """func.func @f(%a: memref<?xf32>, %b: memref<?xf32>) {
      scf.forall (%i) in (12) {
        %last = arith.constant 11 : index
        %j = arith.subi %last, %i : index
        %x = memref.load %a[%j] : memref<?xf32>
        memref.store %x, %b[%i] : memref<?xf32>
      } {mapping = [#gpu.thread<x>]}
      return
    }
    """

    def caller(self, name, callee, first, more=""):
        return f"""func.func @{name}(%p: memref<?xf32>, %q: memref<?xf32>) {{
          {more}
          call @{callee}({first}, %q) : (memref<?xf32>, memref<?xf32>) -> ()
          return
        }}
        """

    def test_what_a_caller_passes_is_run(self):
        kernel = self.write("kernel.mlir", self.loopmap("lower", "-", stdin=self.SHIFT).stdout
                            .strip().removeprefix("module {").removesuffix("}")
                            + self.caller("g", "f", "%q") + self.caller("h", "g", "%p"))
        text = self.SHIFT + self.caller("g", "f", "%q") + self.caller("h", "g", "%p")
        results = self.verify(text, "--kernel", kernel, "--arg=a=20", status=1)
        self.assertEqual([(each["function"], each["caller"], each["verdict"]) for each in results],
                         [("f", False, "same"), ("g", True, "different"), ("h", True, "different")])

    def test_a_caller_that_cannot_run_fails_nothing(self):
        text = (self.SHIFT + "func.func private @log()\n"
                + self.caller("g", "f", "%p", "call @log() : () -> ()"))
        self.assertRegex(self.loopmap("verify", "-", stdin=text).stderr,
                         "warning: @g: this caller of a kernel was not run: @log has no body")
        self.loopmap("verify", "--function=g", "-", stdin=text, status=3)


UNARY = """absf acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 floor
           log log10 log1p log2 round roundeven rsqrt sin sinh sqrt tan tanh trunc""".split()
BINARY = """math.atan2 math.copysign math.powf arith.remf""".split()
# IEEE 754 says what these give, to the last bit.
EXACT = ["math.sqrt %x", "math.floor %x", "math.roundeven %x", "arith.divf %x, %y",
         "arith.mulf %x, %y", "arith.addf %x, %y", "arith.remf %x, %y", "arith.maximumf %x, %y",
         "arith.minimumf %x, %y"]
# Each is scaled by the data, which lies from -0.625 to 2.
SCALES = "[0.0, 1.0e-7, 0.3, 1.0, -2.7, 19.0, 1000.0, 60000.0]"


def apply_each(ops, type):
    """One kernel, which stores the result of each op for 256 pairs of numbers."""
    results = f"memref<{len(ops)}x256x{type}>"
    steps = "".join(f"""%r{n} = {op} : {type}
                        %n{n} = arith.constant {n} : index
                        memref.store %r{n}, %out[%n{n}, %i] : {results}
                    """ for n, op in enumerate(ops))
    return f"""func.func @of_{type}(%a: memref<2x256x{type}>, %out: {results}) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %scales = arith.constant dense<{SCALES}> : vector<8x{type}>
      scf.forall (%i) in (256) {{
        %k = affine.apply affine_map<(d0) -> (d0 mod 8)>(%i)
        %scale = vector.extract %scales[%k] : {type} from vector<8x{type}>
        %u = memref.load %a[%c0, %i] : memref<2x256x{type}>
        %y = memref.load %a[%c1, %i] : memref<2x256x{type}>
        %x = arith.mulf %u, %scale : {type}
        {steps}
      }} {THREADS}
      return
    }}
    """


@needs_ptxas
class Arithmetic(VerifyTest):
    TYPES = ["f16", "bf16", "f32", "f64"]

    def test_libdevice_agrees_with_the_cpu(self):
        ops = [f"math.{name} %x" for name in UNARY] + [f"{name} %x, %y" for name in BINARY]
        self.assert_ptx_agrees("".join(apply_each(ops, type) for type in self.TYPES))

    def test_exact_ops_are_exact(self):
        text = "".join(apply_each(EXACT + ["math.fma %x, %y, %u"] * ("16" not in type), type)
                       for type in self.TYPES)
        for target in ("sm_75", "sm_100"):
            with self.subTest(target):
                self.assert_ptx_agrees(text, "--tolerance=0", f"--target={target}")

    def test_signs_of_bits_and_nans(self):
        text = elementwise("""%n = arith.index_cast %i : index to i16
                              %bit = arith.trunci %n : i16 to i1
                              %r = arith.sitofp %bit : i1 to bf16""", "bf16") + elementwise(
            """%nan = arith.constant 0xFE00 : f16
               %bits = arith.bitcast %x : f16 to i16
               %mask = arith.bitcast %nan : f16 to i16
               %both = arith.ori %bits, %mask : i16
               %count = arith.index_cast %i : index to i16
               %turned = arith.muli %both, %count : i16
               %sign = arith.bitcast %turned : i16 to f16
               %r = math.copysign %x, %sign : f16""", "f16", "g")
        self.assert_ptx_agrees(text, "--target=sm_90")

    def test_only_fastmath_makes_a_square_root_approximate(self):
        def emit(text):
            return run("loopmap", "lower", "--emit=ptx", "-", stdin=text).stdout
        self.assertIn("sqrt.approx", emit(elementwise("%r = math.sqrt %x fastmath<afn> : f32")))
        self.assertIn("sqrt.rn", emit(elementwise("%r = math.sqrt %x : f16", "f16")))
        self.assertIn("sqrt.rn", emit("llvm.func @__nv_sqrtf(f32) -> f32\n" + elementwise(
            "%r = llvm.call @__nv_sqrtf(%x) : (f32) -> f32")))

    def test_an_fma_of_halves_is_rounded_once(self):
        text = elementwise("%r = math.fma %x, %x, %x : f16", "f16")
        self.assertIn("fma.rn.f16", self.loopmap("lower", "--emit=ptx", "-", stdin=text).stdout)


if __name__ == "__main__":
    unittest.main()
