"""`map --tile` and the policy `coalesced`, judged by running what they give."""

import os
import random
import re
import unittest

from cli_support import ScratchTest, mlir_opt, run
from editor import ServerTest

TYPE = "memref<40x70xi64>"
# Each element gets its own number, once.
BODY = f"""\
    // The body keeps its comments.
    %old = memref.load %a[%i, %j] : {TYPE}

    %row = arith.muli %i, %c100 : index
    %both = arith.addi %row, %j : index
    %own = arith.index_cast %both : index to i64
    %new = arith.addi %old, %own : i64
    memref.store %new, %a[%i, %j] : {TYPE}
"""
HEADERS = [
    "scf.parallel (%i, %j) = (%c0, %c0) to (%c40, %c70) step (%c1, %c1)",
    "scf.parallel (%i, %j) = (%c3, %c1) to (%n, %c70) step (%c3, %s)",
    "scf.forall (%i, %j) in (40, 70)",
    "scf.forall (%i, %j) = (1, %c3) to (%n, 69) step (%s, 2)",
    "affine.parallel (%i, %j) = (0, 0) to (40, 70)",
    "affine.parallel (%i, %j) = (1, 0) to (min(symbol(%n), 33), 70) step (2, 3)",
]


def flat(header, body=BODY):
    constants = "".join(f"  %c{n} = arith.constant {n} : index\n" for n in (0, 1, 3, 40, 70, 100))
    return (f"func.func @f(%a: {TYPE}, %n: index, %s: index) {{\n{constants}"
            f"  {header} {{ // stays here\n{body}  }}\n  return\n}}\n")


def with_main(text):
    """Prints a checksum of what @f leaves in a buffer of zeros."""
    return text + f"""
func.func @main() -> i64 {{
  %a = memref.alloca() : {TYPE}
  %zero = arith.constant 0 : i64
  %prime = arith.constant 1000003 : i64
  %n = arith.constant 37 : index
  %s = arith.constant 2 : index
  linalg.fill ins(%zero : i64) outs(%a : {TYPE})
  call @f(%a, %n, %s) : ({TYPE}, index, index) -> ()
  %sum = affine.for %e = 0 to 2800 iter_args(%so_far = %zero) -> i64 {{
    %x = affine.load %a[%e floordiv 70, %e mod 70] : {TYPE}
    %scaled = arith.muli %so_far, %prime : i64
    %next = arith.addi %scaled, %x : i64
    affine.yield %next : i64
  }}
  return %sum : i64
}}
"""


class Tiling(ScratchTest):
    def tile(self, text, sizes, *flags):
        return self.loopmap("map", "--tile", sizes, *flags, "-", stdin=text)

    def checksum(self, text):
        lowered = mlir_opt(with_main(text), "--convert-linalg-to-loops", "--lower-affine",
                           "--convert-scf-to-cf", "--convert-to-llvm",
                           "--reconcile-unrealized-casts")
        result = run("mlir-runner", "--entry-point-result=i64", stdin=lowered.stdout)
        self.assertEqual(result.returncode, 0, lowered.stderr + result.stderr)
        return result.stdout

    def test_tiles_cover_each_iteration_once(self):
        for header in HEADERS:
            expected = self.checksum(flat(header))
            self.assertNotEqual(expected, "0\n")
            for sizes in ("8,32", "1,7", "16"):
                with self.subTest(header=header, sizes=sizes):
                    tiled = self.tile(flat(header), sizes, "--policy", "coalesced").stdout
                    self.assertEqual(self.checksum(tiled), expected)
                    self.assertEqual(self.rules(tiled, "--lowering", "loopmap"), [])
                    if sizes == "8,32":
                        self.loopmap("verify", "--arg", "n=37", "--arg", "s=2", "-", stdin=tiled)

    def test_upstream_lowers_a_tiled_loop(self):
        for header, sizes in [(HEADERS[0], "8,32"), (HEADERS[2], "8,35"), (HEADERS[2], "8,32")]:
            with self.subTest(header=header, sizes=sizes):
                tiled = self.tile(flat(header), sizes).stdout
                self.assertEqual(self.rules(tiled), [])
                self.loopmap("verify", "--with", "upstream", "-", stdin=tiled)

    def test_the_text_keeps_its_layout(self):
        tiled = self.tile(flat(HEADERS[0]), "8,32").stdout
        self.assertIn("step (%c1, %c1) { // stays here\n    %i_first = arith.muli", tiled)
        self.assertIn(re.sub(r"(?m)^(?=.)", "  ", BODY), tiled)
        self.assertEqual(self.tile(tiled, "8,32").stdout, tiled)
        for ending in ("\r\n", "\r"):
            text = re.sub(r" *//.*", "", flat(HEADERS[0])).replace("\n", ending)
            self.assertEqual(self.tile(text, "8,32").stdout.replace(ending, "\n"),
                             re.sub(r" *//.*", "", tiled))

    def test_new_names_are_free(self):
        loop = f"  {HEADERS[0]} {{ %i_in = memref.load %a[%i, %j] : {TYPE} }}\n"
        later = "  %c8 = arith.constant 9 : i8\n"
        text = flat(HEADERS[0]).replace("  return", loop + later + "  return")
        tiled = self.tile(text, "8,32").stdout
        self.assertEqual(tiled.count("scf.parallel"), 4)
        self.assertEqual(self.rules(tiled), [])

    def test_a_loop_that_cannot_be_tiled_is_named(self):
        result = self.tile(flat(HEADERS[0], "    gpu.barrier\n"), "8,32")
        self.assertIn("line 8 is mapped but not tiled", result.stderr)
        self.assertEqual(result.stdout.count("scf.parallel"), 1)
        for sizes in ("0", "8,", "64,64", "x"):
            self.loopmap("map", "--tile", sizes, "-", stdin=flat(HEADERS[0]), status=2)


def random_nest(seed):
    """Threads over two to four dimensions copy between buffers in random orders."""
    rng = random.Random(seed)
    sizes = [rng.choice([2, 3, 4, 8, 16]) for _ in range(rng.randint(2, 4))]
    dims = range(len(sizes))
    orders = [rng.sample(dims, len(sizes)) for _ in range(3)]
    types = [f"memref<2x{'x'.join(str(sizes[d]) for d in order)}xf32>" for order in orders]
    a, b, c = (f"%m{n}[%b, {', '.join(f'%i{d}' for d in orders[n])}] : {types[n]}"
               for n in range(3))
    ivs, lowers, uppers, steps = (", ".join(each) for each in zip(
        *((f"%i{d}", "%c0", f"%c{sizes[d]}", "%c1") for d in dims)))
    return f"""func.func @f{seed}({', '.join(f'%m{n}: {types[n]}' for n in range(3))}) {{
  {' '.join(f'%c{n} = arith.constant {n} : index' for n in (0, 1, 2, 3, 4, 8, 16))}
  scf.parallel (%b) = (%c0) to (%c2) step (%c1) {{
    scf.parallel ({ivs}) = ({lowers}) to ({uppers}) step ({steps}) {{
      %x = memref.load {a}
      %y = memref.load {b}
      %z = arith.addf %x, %y : f32
      memref.store %z, {c}
    }}
  }}
  return
}}
"""


class Coalesced(ServerTest):
    def count_sectors(self, text):
        file = self.open(text)
        hovers = (file.hover(access.start()) for access in re.finditer(r"memref\.\w+", text))
        return sum(int(re.search(r"touches (\d+) sector", hover)[1]) for hover in hovers)

    def test_it_is_never_worse_than_greedy_and_verifies(self):
        policies = ("coalesced", "outermost-first", "innermost-first")
        wins = 0
        for seed in range(int(os.environ.get("LOOPMAP_KERNELS", 24))):
            mapped = [run("loopmap", "map", "--policy", policy, "-", stdin=random_nest(seed)).stdout
                      for policy in policies]
            ours, *greedy = map(self.count_sectors, mapped)
            self.assertLessEqual(ours, min(greedy), seed)
            wins += ours < min(greedy)
            result = run("loopmap", "verify", "-", stdin=mapped[0])
            self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        self.assertGreater(wins, 0)


if __name__ == "__main__":
    unittest.main()
