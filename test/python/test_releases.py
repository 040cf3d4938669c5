"""The syntax of other releases, judged by real ones.

LOOPMAP_OTHER_MLIR lists their mlir-opt executables. The default is Debian's mlir-opt-19.
"""

import os
import re
import shutil
import unittest

import nests
from cli_support import ROOT, ScratchTest, mlir_opt, run

TOOLS = os.environ.get("LOOPMAP_OTHER_MLIR", "mlir-opt-19").split()
OTHERS = {int(re.search(r"version (\d+)", run(tool, "--version").stdout)[1]): tool
          for tool in TOOLS if shutil.which(tool)}
needs_others = unittest.skipUnless(OTHERS, "no other release of mlir-opt is installed")


def function(body):
    return f"""func.func @f(%a: memref<64xf32>, %t: tensor<8x8xf32>, %x: f32, %i: index, %n: i32,
    %v: vector<4xf32>, %w: vector<4x8xf32>) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  {body}
  return
}}
"""


def reduction(value, op):
    return f"""scf.reduce({value}) : f32 {{
    ^bb0(%p: f32, %q: f32):
      %s = {op} %p, %q : f32
      scf.reduce.return %s : f32
    }}"""


LOOP = "scf.parallel (%k) = (%c0) to (%i) step (%c1)"
# The last release that accepts it, and the text. Each has a fix.
OLD = [(last, function(body)) for last, body in [
    (17, "%r = arith.maxf %x, %x : f32"),
    (17, "%r = memref.atomic_rmw minf %x, %a[%i] : (f32, memref<64xf32>) -> f32"),
    (17, '%r:2 = affine.parallel (%k) = (0) to (4) reduce ("maxf", "minf") -> (f32, f32) {\n'
         "    affine.yield %x, %x : f32, f32\n  }"),
    (17, "%r = vector.reduction <maxf>, %v : vector<4xf32> into f32"),
    (17, "%r = vector.extract %v[1] : vector<4xf32>"),
    (17, "%r = vector.extract %w[1] : vector<4x8xf32>"),
    (17, "%r = vector.extract %w[1, 2] : vector<4x8xf32>"),
    (17, f"{LOOP} {{\n    memref.store %x, %a[%k] : memref<64xf32>\n    scf.yield\n  }}"),
    (17, f"%r = {LOOP} init (%x) -> f32 {{\n    {reduction('%x', 'arith.addf')}\n  }}"),
    (17, f"""%r:2 = {LOOP} init (%x, %x) -> (f32, f32) {{
    {reduction('%x', 'arith.maxf')}
    %y = memref.load %a[%k] : memref<64xf32>
    {reduction('%y', 'arith.addf')}
    memref.store %x, %a[%k] : memref<64xf32>
    scf.yield
  }}"""),
    (17, """%p = llvm.alloca %n x f32 : (i32) -> !llvm.ptr<f32>
  %q = llvm.getelementptr %p[%n] : (!llvm.ptr<f32>, i32) -> !llvm.ptr<f32>
  %r = llvm.load %q : !llvm.ptr<f32>
  llvm.store %r, %p : !llvm.ptr<f32>
  %s = llvm.addrspacecast %p : !llvm.ptr<f32> to !llvm.ptr<f32, 3>"""),
    (18, "%r = memref.expand_shape %a [[0, 1]] : memref<64xf32> into memref<8x8xf32>"),
    (19, 'gpu.printf "%f \\" %d" %x, %n : f32, i32'),
    (19, "%r = bufferization.to_memref %t : memref<8x8xf32>"),
    (19, "%r = bufferization.to_tensor %a restrict : memref<64xf32>"),
    (20, "%e = tensor.empty() : tensor<2x8x4xf32>\n  %r = tensor.pack %t inner_dims_pos = [0] "
         "inner_tiles = [4] into %e : tensor<8x8xf32> -> tensor<2x8x4xf32>"),
    (21, "%r = vector.splat %x : vector<2x4xf32>"),
    (21, "%r = vector.extractelement %v[%i : index] : vector<4xf32>"),
    (21, "%r = vector.insertelement %x, %v[%i : index] : vector<4xf32>"),
    (21, "%r = vector.extractelement %v[%n : i32] : vector<4xf32>\n"
         "  %n_index = vector.insertelement %r, %v[%n : i32] {a} : vector<4xf32>"),
    (21, "%z = vector.broadcast %x : f32 to vector<f32>\n"
         "  %r = vector.extractelement %z[] : vector<f32>\n"
         "  %s = vector.insertelement %r, %z[] : vector<f32>"),
    (21, "%z = vector.broadcast %i : index to vector<[4]xindex>\n"
         "  %r = vector.extractelement %z[%n : i32] : vector<[4]xindex>"),
    (19, "%m = memref.alloc() : memref<4xvector<2xf32>, 1>\n"
         "  %r = bufferization.to_tensor %m : memref<4xvector<2xf32>, 1>"),
    (17, """%p = llvm.alloca %n x !llvm.ptr<f32, 3> : (i32) -> !llvm.ptr<ptr<f32, 3>>
  %q = llvm.load %p : !llvm.ptr<ptr<f32, 3>>
  %r = llvm.load %q : !llvm.ptr<f32, 3>
  %s = llvm.bitcast %p : !llvm.ptr<ptr<f32, 3>> to !llvm.ptr<struct<(ptr<array<2 x i8>>, i64)>>
  %z = llvm.load %s : !llvm.ptr<struct<(ptr<array<2 x i8>>, i64)>>
  %y = llvm.extractvalue %z[0] : !llvm.struct<(ptr<array<2 x i8>>, i64)>"""),
]] + [(17, """module attributes {dlti.dl_spec = #dlti.dl_spec<
    #dlti.dl_entry<i64, dense<64> : vector<2xi32>>, #dlti.dl_entry<i8, dense<8> : vector<2xi32>>>} {
}
""")]
NEW = [function(body) for body in [
    "gpu.barrier memfence [#gpu.address_space<workgroup>]",
    "%c = arith.constant 0 : index\n  %r = gpu.subgroup_mma_load_matrix %a[%c] leadDimension 4 : "
    'memref<64xf32> -> !gpu.mma_matrix<16x16xf32, "COp">',
    "%c = arith.constant 0 : index\n  %s = memref.alloc() : memref<8x8xf16, 3>\n  %r = "
    "nvgpu.ldmatrix %s[%c, %c] numTiles = 1 transpose = false : memref<8x8xf16, 3> -> "
    "vector<1x2xf16>",
    "%r = memref.alloc() alignment = 64 : memref<4xf32>",
    "%r = arith.extui %n nneg : i32 to i64",
    "linalg.pack %a inner_dims_pos = [0] inner_tiles = [4] into %a : "
    "memref<64xf32> -> memref<16x4xf32>"]]
OVERRUN = """scf.forall (%j) in (65) {
    %u = memref.load %a[%j] : memref<64xf32>
  } {mapping = [#gpu.thread<x>]}
  return"""


class Releases(ScratchTest):
    def test_old_text_is_an_error_that_says_when_and_is_fixed(self):
        for last, text in OLD:
            with self.subTest(text):
                self.assertNotEqual(mlir_opt(text).returncode, 0)
                found = self.findings("-", stdin=text)
                self.assertIn(f"since MLIR {last + 1}", found[-1]["message"])
                self.assertEqual(self.rules(text, f"--mlir-version={last}"), [])
                self.assertIn("syntax", self.rules(text, f"--mlir-version={last + 1}"))
                fixed = self.loopmap("check", "--fix", "-", stdin=text).stdout
                self.assertEqual(mlir_opt(fixed).stderr, "")
                self.assertEqual(fixed.split()[:2], text.split()[:2])

    def test_new_text_is_no_finding_for_its_release_and_is_not_fixed(self):
        for text in NEW:
            with self.subTest(text):
                (error,) = self.findings("-", "--mlir-version=22", stdin=text)
                self.assertIn("since MLIR 23", error["message"])
                self.assertEqual(self.rules(text, "--mlir-version=23"), [])
                self.assertEqual(self.loopmap("check", "--fix", "-", stdin=text).stdout, text)

    def test_the_function_is_analysed_anyway(self):
        for text in NEW + [text for _, text in OLD[:-1]] + [function("%r = arith.future %x : f32")]:
            with self.subTest(text):
                self.assertIn("out-of-bounds", self.rules(text.replace("  return", OVERRUN)))

    def test_fix_applies_what_it_promises_beside_an_error_that_it_cannot_mend(self):
        text = OLD[0][1].replace("  return", "  %s = addf %x, %x : f32\n  oops\n  return")
        checked = self.loopmap("check", "-", stdin=text, status=1)
        self.assertIn("would apply 2 fixes", checked.stderr)
        fixed = self.loopmap("check", "--fix", "-", stdin=text, status=1)
        self.assertIn("Applied 2 fixes", fixed.stderr)
        self.assertEqual(len(self.findings("-", stdin=fixed.stdout)), 1)

    def test_a_fix_whose_result_does_not_parse_is_not_safe_and_holds_up_no_other(self):
        for line in ["%s = vector.extractelement %v[%x : f32] : vector<4xf32>",
                     "%p = llvm.mlir.zero : !llvm.ptr\n"
                     "  %s = llvm.load %p : !llvm.ptr<x86_mmx>"]:
            with self.subTest(line):
                text = OLD[0][1].replace("  return", f"  {line}\n  return")
                self.assertEqual([fix["safe"] for each in self.findings("-", stdin=text)
                                  for fix in each["fixes"]], [True, False])
                fixed = self.loopmap("check", "--fix", "-", stdin=text, status=1).stdout
                self.assertEqual(fixed, text.replace("maxf", "maximumf"))

    def fix(self, text, status=0):
        return self.loopmap("check", "--fix", "-", stdin=text, status=status).stdout

    def test_an_alias_keeps_the_element_type_of_its_pointer(self):
        for op in ["%q = llvm.getelementptr %p[%i] : (!P, i64) -> !llvm.ptr<f32>",
                   "%q = llvm.getelementptr %p[%i] : (!P, i64) -> !P", "%v = llvm.load %p : !P"]:
            with self.subTest(op):
                text = ("!P = !llvm.ptr<array<4 x f32>>\n"
                        f"llvm.func @f(%p: !P, %i: i64) {{\n  {op}\n  llvm.return\n}}\n")
                self.assertEqual(self.fix(text, status=1), text)

    def test_what_would_lose_text_is_read_and_has_no_fix(self):
        add, store = reduction("%x", "arith.addf"), "memref.store %x, %a[%k] : memref<64xf32>"
        bodies = [add.replace(": f32 {", ": f32 // sum\n    {"),
                  add.replace(" : f32 {", " // value\n      : f32 {"),
                  f'{add} loc("a":1:1)\n    {store}', f"{add} {{acme.keep}}\n    {store}",
                  f"{add}\n    scf.yield {{acme.keep}}", f'{add}\n    scf.yield loc("a":1:1)']
        for op in [f"%r = {LOOP} init (%x) -> f32 {{\n    {body}\n  }}" for body in bodies] + [
                "%r = vector.extractelement %v[%n // why\n    : i32] : vector<4xf32>",
                "%p = llvm.mlir.zero : !llvm.ptr<f32 // why\n    >"]:
            with self.subTest(op):
                text = function(op)
                self.assertEqual([each["fixes"] for each in self.findings("-", stdin=text)], [[]])
                self.assertEqual(self.fix(text, status=1), text)
                self.assertEqual(self.rules(text, "--mlir-version=17"), [])

    def test_the_lines_around_a_reduction_that_moves_stay_apart(self):
        add, store = reduction("%x", "arith.addf"), "memref.store %x, %a[%k] : memref<64xf32>"
        for body, lines in [(f"// above\n    {add} {store}\n    scf.yield", [store]),
                            (f"// above\n    {add} // end\n    {store} // last",
                             ["// end", f"{store} // last"])]:
            with self.subTest(body):
                fixed = self.fix(function(f"%r = {LOOP} init (%x) -> f32 {{\n    {body}\n  }}"))
                self.assertIn("memref.store", mlir_opt(fixed).stdout)
                self.assertLessEqual({"// above", *lines}, set(map(str.strip, fixed.split("\n"))))

    def test_strings_comments_and_unknown_attributes_are_not_old_syntax(self):
        atomic = "%s = memref.atomic_rmw {} %x, %a[%i] {} : (f32, memref<64xf32>) -> f32"
        others = ['{note = "not maxf here"}', '{note = "maxf"}', "// not maxf here\n   ",
                  "{t = #acme.x<!llvm.ptr<f32>>, u = !acme.t<!llvm.ptr<f32>>}",
                  '{t = #acme.x<opaque<"_", "0xDEADBEEF">>}',
                  '{t = "#dlti.dl_entry<i8, 8 : i32>", u = #dlti.dl_entry<"key", 8 : i32>}']
        for other in others:
            for old, new in [("addf", "addf"), ("maxf", "maximumf")]:
                with self.subTest(other, kind=old):
                    self.assertEqual(
                        self.fix(function(f"%r = addf %x, %x : f32\n{atomic.format(old, other)}")),
                        function(f"%r = arith.addf %x, %x : f32\n{atomic.format(new, other)}"))

    def test_the_setting(self):
        self.write(".loopmap.json", {"mlirVersion": 17})
        self.assertEqual(self.rules(OLD[0][1]), [])
        self.assertEqual(self.rules(OLD[0][1], "--mlir-version=22"), ["syntax"])
        self.assertIn("from 11 to 23",
                      self.loopmap("check", "--mlir-version=9", "-", status=2).stderr)

    @needs_others
    def test_real_releases_accept_what_the_table_says(self):
        for release, tool in OTHERS.items():
            for last, text in OLD:
                with self.subTest(text, release=release):
                    self.assertEqual(run(tool, stdin=text).returncode == 0, release <= last)

    @needs_others
    def test_a_schedule_of_tensors_is_written_for_the_release(self):
        for release, tool in OTHERS.items():
            done = self.loopmap("map", "--policy=auto", f"--mlir-version={release}",
                                ROOT / "test/models/gelu-residual.mlir")
            self.assertIn("memref.assume_alignment", done.stdout)
            self.assertEqual(run(tool, stdin=done.stdout).stderr, "")

    @needs_others
    def test_edits_are_written_for_the_release(self):
        body = """%m = memref.expand_shape %a [[0, 1]] : memref<64xf32> into memref<8x8xf32>
    %y = vector.extract %v[1] : vector<4xf32>
    %z = arith.maxf %x, %y : f32
    gpu.printf "%f" %z : f32"""
        for release, tool in OTHERS.items():
            flag = f"--mlir-version={release}"
            texts = [self.loopmap("check", "--fix", flag, "-", stdin=function(
                f"{LOOP} {{\n    {body}\n  }}")).stdout]
            self.assertIn("func.func @f", texts[0])
            texts += [text for text in (nests.generate(seed).text for seed in range(40))
                      if run(tool, stdin=text).returncode == 0]
            self.assertGreater(len(texts), 5)
            written = 0
            for text in texts:
                with self.subTest(text, release=release):
                    self.assertEqual(run(tool, stdin=text).stderr, "")
                    for command in (["map", "--tile=4"], ["lower", "--map"]):
                        done = self.loopmap(*command, flag, "-", stdin=text, status=None)
                        if done.returncode != 0 and text is not texts[0]:
                            self.assertEqual((done.returncode, done.stdout), (1, ""))
                            self.assertNotIn("[internal-error]", done.stderr)
                            continue
                        read = run(tool, stdin=done.stdout)
                        self.assertEqual(read.stderr, "")
                        self.assertIn("func.func", read.stdout)
                        if "scf.parallel" in text:
                            self.assertIn("gpu.launch" if "lower" in command else "mapping",
                                          read.stdout)
                        written += 1
            self.assertGreater(written, len(texts))


if __name__ == "__main__":
    unittest.main()
