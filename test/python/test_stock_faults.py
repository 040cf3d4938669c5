"""Code that MLIR 22's own canonicalizer or lowering gets wrong still compiles rightly."""

import itertools
import json
import re
import unittest

from cli_support import ScratchTest, entry, run

CONSTANTS = "".join(f"%c{n} = arith.constant {n} : index\n" for n in (0, 1, 64))
NUMBERS = "".join(f"%n{n} = arith.constant {n} : i64\n" for n in (0, 3, 2654435761))


def elementwise(body):
    """`body` makes %r, an i64, of %i and of %w, which is the same as an i64."""
    return f"""func.func @f(%o: memref<64xi64>) {{
      {CONSTANTS}{NUMBERS}
      scf.parallel (%i) = (%c0) to (%c64) step (%c1) {{
        %w = arith.index_cast %i : index to i64
        {body}
        memref.store %r, %o[%i] : memref<64xi64>
      }}
      return
    }}"""


def summing_loop(type, lower, upper, step, kind=""):
    return f"""%lower = arith.constant {lower} : {type}
        %upper = arith.constant {upper} : {type}
        %step = arith.constant {step} : {type}
        %r = scf.for {kind} %k = %lower to %upper step %step iter_args(%s = %w) -> i64 : {type} {{
          %e = arith.extsi %k : {type} to i64
          %m = arith.muli %s, %n3 : i64
          %t = arith.addi %m, %e : i64
          scf.yield %t : i64
        }}"""


def round_trip(cast, type):
    return f"""%hash = arith.muli %w, %n2654435761 : i64
        %wide = arith.index_cast %hash : i64 to index
        %odd = arith.addi %wide, %c1 : index
        %narrow = arith.{cast} %odd : index to {type}
        %back = arith.{cast} %narrow : {type} to index
        %next = arith.addi %back, %c1 : index
        %r = arith.index_cast %next : index to i64"""


PASSED_TWICE = """%q:2 = scf.while (%s = %w) : (i64) -> (i64, i64) {
      %p = arith.cmpi sgt, %s, %n0 : i64
      %y = scf.if %p -> i64 {
        %d = arith.subi %s, %n3 : i64
        memref.store %d, %o[%i] : memref<64xi64>
        scf.yield %d : i64
      } else {
        scf.yield %n0 : i64
      }
      scf.condition(%p) %y, %y : i64, i64
    } do {
    ^bb0(%s: i64, %t: i64):
      scf.yield %t : i64
    }
    %r = memref.load %o[%i] : memref<64xi64>"""
# Rounded to f64 first, 2^54 + 2^30 + 1 is a tie for f32.
ROUNDED_TWICE = f"""%tie = arith.constant {2 ** 54 + 2 ** 30} : i64
    %near = arith.addi %tie, %w : i64
    %double = arith.sitofp %near : i64 to f64
    %single = arith.truncf %double : f64 to f32
    %bits = arith.bitcast %single : f32 to i32
    %r = arith.extui %bits : i32 to i64"""
SWITCH = """%r = scf.index_switch %i -> i64
    case 4294967297 { scf.yield %n3 : i64 }
    default { scf.yield %w : i64 }"""
DIFFERENCE = """%d = index.sub %c1, %i
    %p = index.cmp ugt(%d, %c0)
    %r = arith.select %p, %n3, %w : i64"""
MASKED = """%k = arith.andi %i, %c1 : index
    %mask = vector.create_mask %k : vector<2xi1>
    %v = arith.constant dense<-2.0> : vector<2xf64>
    %m = vector.mask %mask { vector.reduction <maximumf>, %v : vector<2xf64> into f64 }
        : vector<2xi1> -> f64
    %r = arith.bitcast %m : f64 to i64"""
# The top six bits of an f16 take all values, with a mantissa of 0 or 3.
CLASSIFIED = """%ten = arith.constant 10 : i64
    %high = arith.shli %w, %ten : i64
    %wide = arith.ori %high, %LOW : i64
    %bits = arith.trunci %wide : i64 to i16
    %x = arith.bitcast %bits : i16 to f16
    %p = math.TEST %x : f16
    %r = arith.extui %p : i1 to i64"""
SINCOS = """func.func @f(%a: tensor<64xf32>) -> (tensor<64xf32>, tensor<64xf32>) {
      %s, %c = math.sincos %a : tensor<64xf32>
      return %s, %c : tensor<64xf32>, tensor<64xf32>
    }"""
FLIPS = ["""func.func @f(%a: memref<64x64xf32>, %b: memref<64x64xf32>) {
      %v = memref.subview %a[63, 0] [64, 64] [-1, 1] : memref<64x64xf32> to !flipped
      linalg.copy ins(%v : !flipped) outs(%b : memref<64x64xf32>)
      return
    }""".replace("!flipped", "memref<64x64xf32, strided<[-64, 1], offset: 4032>>"),
         """func.func @f(%a: tensor<64x64xf32>) -> tensor<64x64xf32> {
      %v = tensor.extract_slice %a[63, 0] [64, 64] [-1, 1] : tensor<64x64xf32> to tensor<64x64xf32>
      %r = arith.negf %v : tensor<64x64xf32>
      return %r : tensor<64x64xf32>
    }"""]


def total(threads):
    return f"""func.func @f(%a: memref<{threads}xi32>) -> i32 {{
      {CONSTANTS}
      %n = arith.constant {threads} : index
      %zero = arith.constant 0 : i32
      %r = scf.parallel (%i) = (%c0) to (%n) step (%c1) init (%zero) -> i32 {{
        %x = memref.load %a[%i] : memref<{threads}xi32>
        scf.reduce(%x : i32) {{
        ^bb0(%l: i32, %m: i32):
          %s = arith.addi %l, %m : i32
          scf.reduce.return %s : i32
        }}
      }} {{mapping = [{entry("thread_x")}]}}
      return %r : i32
    }}"""


class StockFaults(ScratchTest):
    def verify(self, *arguments):
        done = run("loopmap", "verify", "--format=json", "--map=auto", *arguments)
        result, = json.loads(done.stdout)["results"]
        return result["verdict"], result["stages"][-1]

    def test_the_ptx_computes_what_the_loops_do(self):
        for body in [round_trip("index_cast", "i32"), round_trip("index_castui", "i8"),
                     summing_loop("i16", -20000, 20000, 100), summing_loop("i8", -100, 20, 50),
                     summing_loop("i8", 0, -128, -128, "unsigned"), PASSED_TWICE, ROUNDED_TWICE,
                     DIFFERENCE, MASKED]:
            with self.subTest(body):
                self.assertEqual(self.verify(self.write("f.mlir", elementwise(body))),
                                 ("same", "ptx"))

    def test_a_switch_compares_all_bits(self):
        plain = self.write("plain.mlir", elementwise("%r = arith.addi %w, %n0 : i64"))
        switch = self.write("switch.mlir", elementwise(SWITCH))
        self.assertEqual(self.verify(switch), ("same", "ptx"))
        self.assertEqual(self.verify(plain, "--kernel", switch)[0], "same")

    def test_math_ops_that_mlir_does_not_convert(self):
        tests = itertools.product(["isinf", "isnan", "isfinite", "isnormal"], ["n0", "n3"])
        for text in SINCOS, *(elementwise(CLASSIFIED.replace("TEST", test).replace("LOW", low))
                              for test, low in tests):
            with self.subTest(text):
                self.assertEqual(self.verify(self.write("f.mlir", text)), ("same", "ptx"))

    def test_a_stride_may_be_negative(self):
        for text in FLIPS:
            self.assertEqual(self.verify(self.write("f.mlir", text)), ("same", "ptx"))
            code = self.loopmap("lower", "--map=auto", "--emit=llvm", "--target=gfx942", "f.mlir")
            self.assertNotRegex(code.stdout, "mul nuw.*, -")

    def test_a_reduction_for_amd_has_only_shuffles_that_mlir_lowers_rightly(self):
        for threads in 10, 24, 32, 100, 128:
            with self.subTest(threads):
                self.write("f.mlir", total(threads))
                self.loopmap("verify", "--target=gfx942", "f.mlir")
                code = self.loopmap("lower", "--target=gfx942", "f.mlir").stdout
                spans = [int(n) for n in re.findall(r"gpu.shuffle +xor %\w+, %c(\d+)", code)]
                self.assertTrue(spans)
                # ROCDL takes only the lanes below this for valid.
                for first in range(0, threads, 64):
                    width = min(threads - first, 64)
                    for lane, span in itertools.product(range(width), spans):
                        self.assertLess(lane ^ span, min(width, (lane + width) & -width))


if __name__ == "__main__":
    unittest.main()
