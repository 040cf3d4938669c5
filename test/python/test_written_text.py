"""A schedule that is written into a file keeps the user's comments, attributes and locations."""

import concurrent.futures
import itertools
import re
import unittest

import plain_nests
from cli_support import ROOT, ScratchTest, mlir_opt, run

AFFINE = """func.func @f(%a: memref<64x64xi32>) {
  affine.for %i = 0 to 64 {
    affine.for %j = 0 to 64 {
      %x = affine.load %a[%i, %j] {alignment = 64, user.tag = "load"} : memref<64x64xi32>
          loc("k.py":3:1)
      %y = arith.addi %x, %x : i32
      affine.store %y, %a[%i, %j] {user.tag = "store"} : memref<64x64xi32> loc(#store)
    } {user.tag = "inner"} loc(#inner)
  } {user.tag = "outer"} loc("k.py":1:1)
  return
}
#inner = loc("k.py":2:1)
#store = loc("k.py":4:1)
"""

SWITCH = """func.func @f(%a: memref<64x64xi32>, %k: index, %v: i32) {
  affine.for %i = 0 to 64 {
    affine.for %j = 0 to 64 {
      scf.index_switch %k
      case 0 {
        memref.store %v, %a[%i, %j] : memref<64x64xi32>
        scf.yield
      }
      default {
      } loc("k.py":9:1)
    }
  }
  return
}
"""

TENSORS = """func.func @f(%0: tensor<64xf32> loc("m.py":1:1),  // The input.
             %c: i1) -> tensor<64xf32> attributes {user.tag} {  // The model.
  %two = arith.constant 2.0 : f32  // As written.

  // Doubles.
  %r = linalg.add {user.tag = "add"} ins(%0, %0 : tensor<64xf32>, tensor<64xf32>)
      outs(%0 : tensor<64xf32>) -> tensor<64xf32> loc("m.py":2:1)
  %s = tensor.insert %two into %r[%k] : tensor<64xf32>
  cf.cond_br %c, ^changed, ^same loc("m.py":3:1)
^changed:
  return %s : tensor<64xf32>  // The result.
^same:
  return %0 : tensor<64xf32>
  // The end.
} loc("m.py":4:1)
""".replace("  %s =", "  %k = arith.constant 0 : index\n  %s =")

SPANNING = """#config = #acme.config<cache = "l1",
ways = 2>
func.func @f(%a: memref<64xi32>, %b: memref<64xi32>, %c: memref<64xi32>) {
  affine.parallel (%i) = (0) to (64) {
    %v = affine.load %a[%i] {acme.config = #config} : memref<64xi32>
    %w = arith.addi %v, %v : i32
    affine.store %w, %b[%i] : memref<64xi32>
    memref.store %v, %c[%i] : memref<64xi32>
  }
  return
}
"""

USED_IN_BRACES = """func.func @f(%m: memref<4096xindex>, %z: index, %s: memref<?x?xf32>) -> f32 {
  %r:2 = affine.for %i = 0 to 4096 iter_args(%p = %z, %q = %z) -> (index, index) {
    %v = affine.load %m[%i] : memref<4096xindex>
    %sum = arith.addi %p, %v : index
    %most = arith.maxsi %q, %v : index
    affine.yield %sum, %most : index, index
  }
  acc.parallel num_gangs({%r#1 : index}) { acc.yield }
  %x = memref.load %s[%r#0, %r#0] : memref<?x?xf32>
  return %x : f32
}
"""

WEIGHTS = """func.func @f(%a: tensor<2xi8>) -> tensor<2xi8> {
  %w = "tosa.const"() {values = dense_resource<w> : tensor<2xi8>} : () -> tensor<2xi8>
  %r = tosa.bitwise_or %a, %w : (tensor<2xi8>, tensor<2xi8>) -> tensor<2xi8>
  return %r : tensor<2xi8>
}
{-# dialect_resources: {builtin: {w: "0x010000000102"}} #-}
"""


def schedule(text):
    return run("loopmap", "map", "--policy=auto", "--reassociate", "-", stdin=text)


def with_locations(text, *flags):
    return mlir_opt(text, "--mlir-print-debuginfo", *flags).stdout.replace("<stdin>", "k.py")


class WrittenText(ScratchTest):
    def schedule(self, text):
        done = schedule(text)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("mapping", done.stdout)
        self.assertEqual(mlir_opt(done.stdout).stderr, "")
        return done.stdout

    def lines_with(self, text, part):
        lines = [line for line in text.splitlines() if part in line]
        self.assertTrue(lines, text)
        return lines

    def test_each_copy_of_an_affine_op_has_its_attributes_and_location(self):
        mapped = self.schedule(AFFINE)
        for line in self.lines_with(mapped, "memref.load"):
            self.assertRegex(line, r'\] {user.tag = "load"} : .* loc\("k.py":3:1\)$')
        for line in self.lines_with(mapped, "memref.store"):
            self.assertRegex(line, r'{user.tag = "store"} : .* loc\(#store\)$')
        [outer] = self.lines_with(mapped, '"outer"')
        self.assertRegex(outer, r'^  } {.*} loc\(fused\["k.py":1:1, "k.py":2:1\]\)$')

    def test_an_attribute_that_no_op_can_take_is_kept_in_a_comment(self):
        mapped = self.schedule(AFFINE)
        self.assertIn('// From affine.for {user.tag = "inner"}\n', mapped)
        # On a memref.load it would promise what is not so.
        self.assertIn("// From affine.load {alignment = 64 : i64}\n", mapped)

    def test_an_op_may_have_lines_that_are_not_indented(self):
        mapped = self.schedule(SWITCH)
        self.assertEqual(mapped.count("case 0"), mapped.count("scf.index_switch"))
        self.assertEqual(mapped.count('} loc("k.py":9:1)'), mapped.count("scf.index_switch"))
        self.loopmap("verify", "--kernel", self.write("k.mlir", mapped), "--arg", "k=0", "-",
                     stdin=SWITCH)

    def test_a_function_on_tensors_keeps_its_text(self):
        mapped = self.schedule(TENSORS)
        self.assertEqual(re.sub(r"%(arg)?0", "%0", mapped).splitlines()[:2],
                         TENSORS.splitlines()[:2])
        self.assertRegex(mapped, r'// Doubles.\n  // From linalg.add {user.tag = "add"}\n  scf.for')
        for line in self.lines_with(mapped, "arith.addf"):
            self.assertTrue(line.endswith('loc("m.py":2:1)'), line)
        self.assertRegex(mapped, r"%two = arith.constant 2.0 : f32 +// As written.")
        self.assertRegex(mapped, r'cf.cond_br .* loc\("m.py":3:1\)')
        self.assertRegex(mapped, r"return .* // The result.")
        self.assertTrue(mapped.endswith('// The end.\n} loc("m.py":4:1)\n'), mapped)

    def test_a_function_may_be_in_the_generic_form(self):
        text = with_locations(TENSORS, "--mlir-print-op-generic")
        self.assertIn('"func.func"', self.schedule(text))

    def test_an_op_that_only_has_new_names_keeps_its_text(self):
        text = AFFINE.replace("arith.addi %x, %x :", "arith.addi %x,%x {user.group = #group} :")
        mapped = self.schedule("#group = distinct[7]<unit>\n" + text)
        for line in self.lines_with(mapped, "user.group"):
            self.assertRegex(line, r"arith.addi (%x_\d),\1 {user.group = #group} : i32")

    def test_a_distinct_attribute_gets_no_other_number(self):
        text = AFFINE.replace('"store"', "distinct[7]<unit>")
        done = schedule(text)
        self.assertEqual(done.stdout, text)
        self.assertIn("this nest stays as it is", done.stderr)

    def test_an_attribute_may_span_lines(self):
        for flags in [["--policy=auto"], ["--tile=32"]]:
            mapped = self.loopmap("map", *flags, "-", stdin=SPANNING).stdout
            self.assertIn("mapping", mapped)
            self.assertIn('"l1",\nways = 2>}', mapped)
            self.loopmap("verify", "--kernel", self.write("k.mlir", mapped), "-", stdin=SPANNING)

    def test_what_is_unused_stays_as_a_comment(self):
        text = TENSORS.replace("  // Doubles.", """  %half = arith.constant 0.5 : f32
  %later = arith.mulf %half,
                      %two : f32
  // Doubles.""")
        self.assertRegex(self.schedule(text), "// Unused: %half = arith.constant 0.5 : f32\n"
                         "  // Unused: %later = arith.mulf %half,\n  // %two : f32\n")

    def test_an_unused_op_takes_its_comments_along(self):
        text = TENSORS.replace("  // Doubles.", """  %m = memref.alloc() : memref<f32> // Scratch.
  memref.store %two, // Inside.
      %m[] : memref<f32>
  // Doubles.""")
        for ending in "\n", "\r":
            mapped = self.schedule(text.replace("\n", ending)).replace(ending, "\n")
            self.assertIn("// Unused: %m = memref.alloc() : memref<f32> // Scratch.\n", mapped)
            for comment in "Scratch", "Inside", "Doubles", "Unused: memref.store":
                self.assertEqual(mapped.count(comment), 1, mapped)

    def test_only_values_get_new_names(self):
        text = AFFINE.replace("%y = arith.addi %x, %x",
                              "%y = // Twice.\n arith.addi %x, %x {user.a = #user.a<%x>}")
        mapped = self.schedule(text.replace('"store"', "#user.b<50%a, %y>"))
        self.assertEqual(set(re.findall("#user.[ab]<(.*?)>", mapped)), {"%x", "50%a, %y"})
        self.assertEqual(mapped.count("// Twice."), 1)

    def test_each_use_of_a_result_gets_its_new_name(self):
        mapped = self.schedule(USED_IN_BRACES)
        self.assertNotIn("%r#", mapped)
        self.assertRegex(mapped, r"acc.parallel num_gangs\({%")

    def test_a_resource_keeps_its_name_in_each_chunk(self):
        mapped = self.schedule(WEIGHTS + "// -----\n" + WEIGHTS)
        self.assertEqual(re.findall("dense_resource<(.*?)>", mapped), ["w", "w"])

    def test_locations_do_not_change_a_schedule(self):
        def compare(text):
            text = mlir_opt(text).stdout
            plain, located = schedule(text).stdout, schedule(with_locations(text)).stdout
            self.assertEqual(mlir_opt(located).stdout, mlir_opt(plain).stdout)
            self.assertIn("func.func", mlir_opt(located).stdout)
            # An op with no location of its own would get one in the new file.
            reread = mlir_opt(located, "--mlir-print-debuginfo", "--mlir-print-local-scope").stdout
            for line in reread.splitlines():
                if re.search(r"\.(load|store|addf|mulf) ", line):
                    self.assertNotIn("<stdin>", line)

        texts = itertools.chain(
            (plain_nests.Program(seed).text for seed in range(20)),
            (path.read_text() for path in sorted((ROOT / "test/models").glob("*.mlir"))))
        with concurrent.futures.ThreadPoolExecutor(2) as pool:
            list(pool.map(compare, texts))


if __name__ == "__main__":
    unittest.main()
