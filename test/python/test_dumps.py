"""What mlir-opt prints between its passes is a valid file."""

import unittest

from cli_support import ROOT, ScratchTest, mlir_opt
from editor import ServerTest

PROGRAM = """memref.global "private" constant @table : memref<64xi32> = dense<[%s]>
func.func private @opaque(memref<64xi32>)
func.func @fill(%%a: memref<64xi32>) {
  %%t = memref.get_global @table : memref<64xi32>
  func.call @opaque(%%t) : (memref<64xi32>) -> ()
  affine.parallel (%%i) = (0) to (65) {
    %%v = affine.load %%t[%%i mod 64] : memref<64xi32>
    affine.store %%v, %%a[%%i] : memref<64xi32>
  }
  return
}
""" % ", ".join(map(str, range(64)))
PIPELINE = ("--pass-pipeline=builtin.module(func.func(lower-affine,gpu-map-parallel-loops,"
            "convert-parallel-loops-to-gpu),gpu-kernel-outlining,gpu.module(gpu.func(cse)),"
            "func.func(cse))")
LOG = """[12:00:01] INFO: compiling "it's {
a.mlir:3:1: remark: see this
func.func @fill(%a: memref<64xi32>) {
^
"""


def dump(*flags, text=PROGRAM):
    return mlir_opt(text, PIPELINE, "--mlir-disable-threading",
                    "--mlir-elide-elementsattrs-if-larger=8", *flags).stderr


class Dumps(ScratchTest):
    def test_each_form_gives_only_real_findings_which_name_the_pass(self):
        for flags, first in [
                (["--mlir-print-ir-after-all"], "after gpu-map-parallel-loops"),
                (["--mlir-print-ir-before-all"], "before convert-parallel-loops-to-gpu"),
                (["--mlir-print-ir-after-all", "--mlir-print-ir-module-scope",
                  "--mlir-print-debuginfo"], "after gpu-map-parallel-loops"),
                (["--mlir-print-ir-after-all", "--mlir-print-op-generic"],
                 "after gpu-map-parallel-loops")]:
            with self.subTest(flags):
                found = [each for each in self.findings("-", stdin=dump(*flags))
                         if each["rule"] != "host-memory"]
                self.assertEqual({each["rule"] for each in found}, {"out-of-bounds"}, found)
                self.assertTrue(found[0]["message"].endswith(f"({first})"), found[0])

    def test_a_log_changes_no_finding_and_is_kept(self):
        clean = dump("--mlir-print-ir-after-all")
        logged = clean.replace("// -----//", LOG + "// -----//") + LOG
        self.assertEqual([each["message"] for each in self.findings("-", stdin=logged)],
                         [each["message"] for each in self.findings("-", stdin=clean)])
        logged = logged.replace("constant 65", "constant 64")
        lowered = self.loopmap("lower", "-", stdin=logged).stdout
        self.assertEqual(lowered.count(LOG), logged.count(LOG))
        self.assertGreater(lowered.count("gpu.launch "), logged.count("gpu.launch "))

    def test_an_error_in_a_dump_shows(self):
        text = dump("--mlir-print-ir-after-all", text=(ROOT / "examples/saxpy.mlir").read_text())
        self.assertEqual(self.rules(text.replace("arith.mulf", "arith.muli", 1)), ["syntax"])


class InTheEditor(ServerTest):
    def test_the_outline_and_folds_name_the_pass(self):
        file = self.open(LOG + dump("--mlir-print-ir-after-all").replace("}\n\n", "}\n\n" + LOG))
        names = [each["name"] for each in file.request("documentSymbol")]
        self.assertEqual(names[0], "after lower-affine")
        self.assertEqual([each["collapsedText"] for each in file.request("foldingRange")
                          if "collapsedText" in each], names)
        self.assertTrue(file.request("inlayHint", range=file.whole_range()))
        for method in ("hover", "definition", "references", "completion", "loopmap/context"):
            file.request(method, "func.func @fi|ll(%a:", context={})
        quoted = self.open(file.text + LOG + "scf.forall (%i) in (4) {} {mapping = []}")
        self.assertFalse(quoted.request("completion", "{mapping = [|]}")["items"])


if __name__ == "__main__":
    unittest.main()
