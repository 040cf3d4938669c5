"""`loopmap fmt`, and formatting in the editor."""

import random
import re
import subprocess
import unittest

from cli_support import GOOD, ROOT, ScratchTest, mlir_opt
from editor import PROGRAM, ServerTest

FILES = [path for folder in ("examples", "test/cases", "test/kernels")
         for path in sorted((ROOT / folder).rglob("*.mlir"))]
MESSY = """\


#set=affine_set<(d0):(d0>=0,d0-4==0)>
#map=affine_map<(d0,d1)->(d0+d1*2,d1-1)>
func.func   @f( %a :memref< 4xf32 >,%n:index )->f32
{
\t%c0=arith.constant   0:index  \t
      // Why.
%r:2 = scf.for %i=%c0 to %n step %n iter_args (%x=%n,%y=%n)->(index,index){ scf.yield \
%y,%x:index,index }



  %c = arith.cmpi slt,%r#0,%n : index// Less.
  scf.if %c {
  }
  else {
// CHECK: gpu.barrier
 gpu.barrier  }
  %v = memref.load %a [ %c0 ] {nontemporal=true}:memref<4xf32> cf.br ^next(%v: f32)
    ^next (%w : f32) : return %w : f32
      }"""
TIDY = """\
#set = affine_set<(d0) : (d0 >= 0, d0 - 4 == 0)>
#map = affine_map<(d0, d1) -> (d0 + d1 * 2, d1 - 1)>
func.func @f(%a: memref<4xf32>, %n: index) -> f32 {
  %c0 = arith.constant 0 : index
  // Why.
  %r:2 = scf.for %i = %c0 to %n step %n iter_args(%x = %n, %y = %n) -> (index, index) {
    scf.yield %y, %x : index, index
  }

  %c = arith.cmpi slt, %r#0, %n : index // Less.
  scf.if %c {
  } else {
// CHECK: gpu.barrier
    gpu.barrier
  }
  %v = memref.load %a[%c0] {nontemporal = true} : memref<4xf32>
  cf.br ^next(%v : f32)
^next(%w: f32):
  return %w : f32
}
"""
# Ops whose printers leave two spaces, end a line with one, or take several lines.
ODD = """
memref.global constant @blob : memref<2xi8> = dense_resource<bytes>
func.func @odd(%t: tensor<4x8xf32>, %u: tensor<4xf32>, %i: index, %n: i32, %m: memref<?xf32>,
               %k: vector<4xi1>, %x: f32) {
  %c = arith.constant dense<(1.0, 2.0)> : tensor<complex<f32>>
  %f = arith.addf %x, %x fastmath<nnan, ninf> : f32
  %r = linalg.reduce ins(%t : tensor<4x8xf32>) outs(%u : tensor<4xf32>) dimensions = [1]
    (%a: f32, %b: f32) {
      %s = arith.addf %a, %a : f32
      linalg.yield %s : f32
    }
  %q = linalg.map { arith.addf {fastmath = #arith.fastmath<fast>} }
    ins(%u, %u : tensor<4xf32>, tensor<4xf32>) outs(%u : tensor<4xf32>)
  %e = linalg.elementwise kind=#linalg.elementwise_kind<exp> ins(%u : tensor<4xf32>)
    outs(%u : tensor<4xf32>) -> tensor<4xf32>
  %g = tensor.generate { ^bb0(%j: index): tensor.yield %x : f32 } : tensor<4xf32>
  %v = vector.mask %k { vector.transfer_read %m[%i], %x : memref<?xf32>, vector<4xf32> }
    : vector<4xi1> -> vector<4xf32>
  %w = vector.insert %x, %v[0] : f32 into vector<4xf32>
  %h = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}
    outs(%u : tensor<4xf32>) attrs = {a = 1} { ^bb0(%a: f32): linalg.yield %a : f32 }
    -> tensor<4xf32>
  %l = llvm.mlir.poison : !llvm.struct<(i32)>
  %o = llvm.insertvalue %n, %l[0] : !llvm.struct<(i32)>
  %d = gpu.alloc() : memref<4xf32>
  gpu.wait
  scf.for %j = %n to %n step %n : i32 {
  }
  scf.parallel (%j) = (%i) to (%i) step (%i) {
  }
  scf.index_switch %i case 1 { scf.yield } default { scf.yield }
  memref.alloca_scope {
  }
  affine.if affine_set<(d0)[s0] : (d0 - s0 >= 0, -d0 + 4 == 0)>(%i)[%i] {
  }
  omp.parallel {
    omp.terminator
  }
  cf.switch %n : i32, [default: ^a(%x : f32), 1: ^b]
^a(%y: f32):
  cf.br ^b
^b:
  return loc(callsite("a":1:2 at fused["b", "c":3:4]))
}
{-# dialect_resources: { builtin: { bytes: "0x010000000102" } } #-}
"""


class Format(ScratchTest):
    def format(self, text):
        return self.loopmap("fmt", "-", stdin=text).stdout

    def format_all(self, texts):
        paths = [self.write(f"all/{number}.mlir", text) for number, text in enumerate(texts)]
        self.loopmap("fmt", "all")
        return [path.read_bytes().decode() for path in paths]

    def assert_same(self, texts, others):
        self.assertEqual([(line, other) for pair in zip(texts, others, strict=True)
                          for line, other in zip(*(text.split("\n") + [None] for text in pair))
                          if line != other][:8], [])

    def test_layout(self):
        self.assertEqual(self.format(MESSY), TIDY)
        self.assertEqual(self.format(TIDY), TIDY)
        self.assertEqual(mlir_opt(MESSY).stdout, mlir_opt(TIDY).stdout)
        self.assertIn("func.func", mlir_opt(TIDY).stdout)

    def test_what_mlir_prints_stays_and_is_restored(self):
        source = "\n// -----\n".join([ODD, PROGRAM, *(path.read_text() for path in FILES)])
        for flags in [[], ["--mlir-print-op-generic"], ["--mlir-print-debuginfo"],
                      ["--mlir-print-debuginfo", "--mlir-print-local-scope"]]:
            with self.subTest(flags):
                printed = mlir_opt(source, *flags).stdout.split("// -----\n")
                self.assertIn("linalg.reduce", printed[0])
                self.assert_same(self.format_all(printed), printed)
                flat = [re.sub(r"(?m)^ +", "", text) for text in printed[1:]]
                self.assert_same(self.format_all(flat), printed[1:])

    def test_only_white_space_changes_and_twice_is_once(self):
        rng, texts = random.Random(1), [path.read_text() for path in FILES]
        for text in rng.choices(texts + [ODD, MESSY] * 20, k=400):
            for _ in range(rng.randint(1, 3)):
                at = rng.randrange(len(text))
                text = text[:at] + rng.choice(["", *'{}()<"\n\t']) + text[at + rng.randrange(9):]
            texts.append(text)
        once = self.format_all(texts)
        self.assert_same(self.format_all(once), once)
        for before, after in zip(texts, once):
            self.assertEqual("".join(before.split()), "".join(after.split()))
        valid = [(a, b) for a, b in zip(texts[:len(FILES)], once) if a != b]
        self.assertEqual(*(mlir_opt("\n// -----\n".join(each)).stdout for each in zip(*valid)))

    def test_line_endings_and_the_byte_order_mark_stay(self):
        for ending in ("\r\n", "\r"):
            self.assertEqual(self.format("\ufeff" + MESSY.replace("\n", ending)),
                             "\ufeff" + TIDY.replace("\n", ending))

    def test_what_is_not_layout_stays(self):
        for text in ['"a.b"() {s = "a  ,b // }", t = #acme.map<a  ,b,\n        c>} : () -> ()\n',
                     '{-#\n      dialect_resources:{builtin:  {a: "0x01"}}\n#-}\n',
                     "// \udcff  two  spaces \n", "",
                     "a.mlir:1:2:   note\n// -----// IR Dump After CSE (cse) //----- //\n"
                     "func.func   @f() {\nreturn\n}\n\n\n\n   a  log,line"]:
            with self.subTest(text):
                self.assertEqual(self.format(text), text)

    def test_slashes_in_an_unknown_attribute_are_no_comment(self):
        for value in ["#acme.link<http://x>", "#acme<(a//b) -> c>", '!acme.t<"\\">", b<c>\t//d>',
                      "#acme.link<a,\n  http://x>"]:
            with self.subTest(value):
                text = f'"a.b"() {{a = {value}}} : () -> ()\n'
                self.assertEqual(mlir_opt(text, "--allow-unregistered-dialect").stderr, "")
                self.assertEqual(self.format(text), text)
                if "\n" not in value:
                    self.assertNotIn("syntax", self.rules(text))

    def test_lines_that_comments_count_on_stay(self):
        for comment in ["// expected-error @+4 {{x}}\n\n\n", "// CHECK: [[@LINE+4]]\n\n\n",
                        "// loopmap: ignore[data-race]\n"]:
            text = comment + "func.func @f() { gpu.barrier return }\n"
            self.assertEqual(self.format(text), text)

    def test_an_op_over_several_lines_moves_as_one(self):
        self.assertEqual(
            self.format("acme.func @f() {\n%r=acme.op %a,\n      %b:i32\n"
                        "acme.switch %r\ncase 0 {\nacme.yield\n}\n}"),
            "acme.func @f() {\n  %r = acme.op %a,\n        %b : i32\n"
            "  acme.switch %r\n  case 0 {\n    acme.yield\n  }\n}\n")

    def test_beside_a_syntax_error(self):
        for broken in ["func.func @g() {\n  scf.if %c {\n    a.b  %x,%y\n  return\n}\n",
                       "func.func @g()\n  a.b  %x,%y\n  return\n}\n",
                       "func.func @g() {\n  %t = arith.mulf %f,\n  %u = a.b (%f,%g\n  return\n}\n"]:
            with self.subTest(broken):
                self.assertEqual(self.format(f"{MESSY}\n{broken}func.func @h( ) {{ return }}"),
                                 f"{TIDY}{broken}func.func @h() {{\n  return\n}}\n")

    def test_the_command(self):
        messy = [self.write(name, MESSY) for name in ("a.mlir", "sub/b.ttir", "sub/c.ttgir")]
        skipped = [self.write(name, MESSY) for name in ("old/d.mlir", "e.txt")]
        self.write("tidy.mlir", GOOD)
        self.write(".loopmap.json", {"exclude": ["old"]})
        self.assertEqual(self.loopmap("fmt", "--check", ".", status=1).stdout,
                         "a.mlir\nsub/b.ttir\nsub/c.ttgir\n")
        diff = self.loopmap("fmt", "--diff", "a.mlir", status=1).stdout
        self.assertEqual({path.read_text() for path in messy}, {MESSY})
        subprocess.run(["git", "apply"], input=diff, text=True, cwd=self.folder, check=True)
        self.assertEqual(messy[0].read_text(), TIDY)
        self.assertIn("Formatted 2 of 4 files", self.loopmap("fmt", ".").stderr)
        self.loopmap("fmt", "--force-exclude", "old/d.mlir")
        self.assertEqual([path.read_text() for path in messy + skipped], [TIDY] * 3 + [MESSY] * 2)
        for flag in ("--check", "--diff"):
            self.assertEqual(self.loopmap("fmt", flag, ".").stdout, "")

    def test_what_is_no_text_is_refused(self):
        for content in [MESSY.encode("utf-16"), b"ML\xefR\x0d  \n\n\n\n"]:
            path, other = self.write("a.mlir", content), self.write("b.mlir", MESSY)
            self.assertIn("cannot format 'a.mlir'", self.loopmap("fmt", ".", status=2).stderr)
            self.assertEqual((path.read_bytes(), other.read_text()), (content, TIDY))
        self.assertIn("cannot read", self.loopmap("fmt", "none.mlir", status=2).stderr)

    def test_deep_and_long_text_costs_little(self):
        for text in ["a.b {\n" * 3000, "(" * 50000, "a.b\n}\n" * 9000, "a.b " * 9000,
                     "x {" * 20000]:
            self.assertEqual("".join(self.format(text).split()), "".join(text.split()))


class InTheEditor(ServerTest):
    OPTIONS = {"tabSize": 8, "insertSpaces": False}

    def apply(self, file, method, **params):
        edits = file.request(method, options=self.OPTIONS, **params)
        file.apply({"changes": {file.uri: edits}})
        return edits

    def test_a_file(self):
        file = self.open("// é😀\r\n" + MESSY.lstrip().replace("\n", "\r\n"))
        self.apply(file, "formatting")
        self.assertEqual(file.text, "// é😀\r\n" + TIDY.replace("\n", "\r\n"))
        self.assertEqual(self.apply(file, "formatting"), [])

    def test_a_range(self):
        file = self.open(MESSY)
        self.apply(file, "rangeFormatting", range={"start": file.position("%c0=ar|ith"),
                                                   "end": file.position("|      // Why")})
        self.assertEqual(file.text, MESSY.replace("\t%c0=arith.constant   0:index  \t",
                                                  "  %c0 = arith.constant 0 : index"))


if __name__ == "__main__":
    unittest.main()
