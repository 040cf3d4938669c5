"""The commands and the plugin run the same passes, so they find and refuse the same things."""

import os
import pathlib
import re
import unittest

from case_files import FOLDER, read_header
from cli_support import ROOT, ScratchTest, mlir_opt, run
from snippets import diagnostics

PLUGIN = pathlib.Path(os.environ["LOOPMAP_BUILD"]) / "lib/LoopmapPlugin.so"
UPSTREAM = ["--lowering", "upstream"]
UNKNOWN_FUNCTION = """acme.func @fill(%out: !acme.ptr) {
  %id = acme.program_id x : i32
  acme.store %out, %id : !acme.ptr
  acme.return
}
"""
UNKNOWN_BODY = """func.func @fill(%out: memref<8xindex>) {
  %id = "acme.thread"() : () -> index
  memref.store %id, %out[%id] : memref<8xindex>
  return
}
"""
FREED_TOO_SOON = """func.func @f(%v: f32) {
  %a = gpu.alloc() : memref<32xf32>
  gpu.dealloc %a : memref<32xf32>
  scf.forall (%i) in (32) {
    memref.store %v, %a[%i] : memref<32xf32>
  } {mapping = [#gpu.thread<x>]}
  return
}
"""
LAUNCHED_NARROWLY = """module attributes {gpu.container_module} {
  gpu.module @m {
    gpu.func @k(%a: memref<32xindex>) kernel {
      %t = gpu.thread_id x
      memref.store %t, %a[%t] : memref<32xindex>
      gpu.return
    }
  }
  func.func @f(%a: memref<32xindex>) {
    %c1 = arith.constant 1 : index
    gpu.launch_func @m::@k blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
      args(%a : memref<32xindex>)
    OP
    return
  }
}
"""


def run_passes(text, passes):
    return mlir_opt(text, f"--load-pass-plugin={PLUGIN}", "--mlir-print-op-on-diagnostic=false",
                    f"--pass-pipeline=builtin.module({passes})")


def cases():
    """The cases that mlir-opt reads as they are, with their flags and the same as options."""
    for path in sorted(FOLDER.rglob("*.mlir")):
        text = path.read_text()
        flags = read_header(text).get("flags", "")
        if "--mlir-version" in flags or "--lowering" in flags or mlir_opt(text).returncode:
            continue
        options = re.sub(r"--map( |$)", r"--map=outermost-first\1", flags)
        options = re.sub(r"(--[\w-]+) (?!--)", r"\1=", options).replace("--", "")
        yield path.name, text, flags.split(), options


@unittest.skipUnless(PLUGIN.exists(), "the plugin was not built")
class OnePipeline(ScratchTest):
    def test_each_case_gets_the_same_findings_and_refusals(self):
        outcomes = set()
        for name, text, flags, options in cases():
            with self.subTest(name):
                passed = run_passes(text, f"loopmap-check{{{options} advice=false}}").stderr
                found = re.findall(r": (error|warning): .*\[([\w-]+)\]$", passed, re.MULTILINE)
                self.assertEqual(set(found), {(each["severity"], each["rule"])
                                              for each in diagnostics(text, *flags, *UPSTREAM)
                                              if each["severity"] != "info"})
                status = run("loopmap", "lower", "-", *flags, stdin=text).returncode
                self.assertEqual(run_passes(text, f"loopmap-lower{{{options}}}").returncode, status)
                outcomes.add(status)
        self.assertEqual(outcomes, {0, 1})

    def test_a_fault_in_the_host_code_stops_both(self):
        self.assertIn("[use-after-free]", run_passes(FREED_TOO_SOON, "loopmap-lower").stderr)
        for flags in ([], ["--keep-text"]):
            refused = self.loopmap("lower", "-", *flags, stdin=FREED_TOO_SOON, status=1)
            self.assertIn("[use-after-free]", refused.stderr)

    def test_the_documented_pipeline_gives_no_kernel_its_own_copy_of_a_global(self):
        page = (ROOT / "docs/passes.md").read_text()
        passes = re.search(r"--pass-pipeline='builtin.module\((.*)\)'", page)[1]
        self.assertIn("gpu.func", run_passes((ROOT / "examples/matmul.mlir").read_text(),
                                             passes).stdout)
        refused = run_passes((FOLDER / "right/plugin-copies-global.mlir").read_text(), passes)
        self.assertEqual(refused.returncode, 1)
        self.assertIn("own copy of @g", refused.stderr)

    def test_a_schedule_does_not_pass_as_fit_for_upstream(self):
        mapped = self.loopmap("map", "--policy", "auto", ROOT / "examples/smooth.mlir").stdout
        self.assertEqual(self.rules(mapped), [])
        self.assertNotEqual(self.rules(mapped, *UPSTREAM), [])
        self.assertEqual(run_passes(mapped, "loopmap-check").returncode, 1)
        self.assertEqual(run_passes(mapped, "loopmap-check{lowering=loopmap}").returncode, 0)

    def test_unknown_ops_are_not_proven(self):
        for text in (UNKNOWN_FUNCTION, UNKNOWN_BODY):
            self.assertEqual(self.rules(text), [])
            self.assertEqual(self.rules(text, "--require-proof"), ["not-proven"])
            counts = self.loopmap("check", "--require-proof", "-", stdin=text, status=1).stderr
            self.assertIn("1 not decided", counts)
        self.assertIn("[not-proven]",
                      run_passes(UNKNOWN_BODY, "loopmap-check{require-proof}").stderr)

    def test_an_unknown_op_that_names_a_kernel_may_launch_it(self):
        foreign = '"acme.launch"() {kernel = @m::@k} : () -> ()'
        for op, status in [("", 0), (foreign, 1)]:
            passed = run_passes(LAUNCHED_NARROWLY.replace("OP", op), "loopmap-check{require-proof}")
            self.assertEqual(passed.returncode, status, passed.stderr)
        self.assertIn("[not-proven]", passed.stderr)


if __name__ == "__main__":
    unittest.main()
