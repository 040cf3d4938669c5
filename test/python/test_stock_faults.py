"""Code that MLIR 22's own canonicalizer or lowering gets wrong still compiles rightly."""

import json
import unittest

from cli_support import ScratchTest, run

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


class StockFaults(ScratchTest):
    def verify(self, *arguments):
        done = run("loopmap", "verify", "--format=json", "--map=auto", *arguments)
        result, = json.loads(done.stdout)["results"]
        return result["verdict"], result["stages"][-1]

    def test_the_ptx_computes_what_the_loops_do(self):
        for body in [round_trip("index_cast", "i32"), round_trip("index_castui", "i8"),
                     summing_loop("i16", -20000, 20000, 100), summing_loop("i8", -100, 20, 50),
                     summing_loop("i8", 0, -128, -128, "unsigned"), PASSED_TWICE, ROUNDED_TWICE]:
            with self.subTest(body):
                self.assertEqual(self.verify(self.write("f.mlir", elementwise(body))),
                                 ("same", "ptx"))

    def test_a_switch_compares_all_bits(self):
        plain = self.write("plain.mlir", elementwise("%r = arith.addi %w, %n0 : i64"))
        switch = self.write("switch.mlir", elementwise(SWITCH))
        self.assertEqual(self.verify(switch), ("same", "ptx"))
        self.assertEqual(self.verify(plain, "--kernel", switch)[0], "same")


if __name__ == "__main__":
    unittest.main()
