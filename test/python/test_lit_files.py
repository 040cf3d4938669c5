"""Tests of other projects, which their RUN lines cut up or keep whole."""

import json
import re
import unittest

from cli_support import DUPLICATE, GOOD, ScratchTest
from editor import ServerTest

SCRIPT = "def main():\n        print( {1 : 'a'} )  # }\n"
PARTS = f"""// RUN: split-file %s %t
// RUN: acme-opt %t/a.mlir

//--- a.mlir
{GOOD}
//--- main.py
{SCRIPT}
//--- expected
All is well, and {{ that is that.
//--- second
{GOOD}"""
RUN = "// RUN: acme-opt %s | FileCheck %s\n"
MARKER = "// -----\n"


def rules(document):
    return [each["code"] for each in document if each["severity"] == 1]


class Parts(ScratchTest):
    def verdicts(self, text):
        done = self.loopmap("check", "--format", "json", "-", stdin=text)
        return [each["verdict"] for each in json.loads(done.stdout)["kernels"]]

    def test_each_part_in_mlir_stands_alone(self):
        for text in PARTS, "\ufeff" + PARTS.replace("\n", "\r\n"), PARTS + "//--- last.c":
            self.assertEqual(len(self.verdicts(text)), 2)
        self.assertEqual(self.rules(PARTS + "//--- b.mlir\n" + DUPLICATE), ["duplicate-processor"])
        self.assertEqual(self.rules(PARTS + "//--- b.mlir\nint main();\n"), ["syntax"])

    def test_without_split_file_a_separator_is_a_comment(self):
        text = RUN + GOOD.replace("  return", "//--- the end\n  return")
        self.assertEqual(len(self.verdicts(text)), 1)
        self.assertIn("syntax", self.rules(PARTS.replace("split-file", "cp")))

    def test_other_languages_are_neither_formatted_nor_lost(self):
        ragged = PARTS.replace("  return", "       return")
        self.assertEqual(self.loopmap("fmt", "-", stdin=ragged).stdout, PARTS)
        lowered = self.loopmap("lower", "-", stdin=PARTS).stdout
        self.assertIn(f"\n//--- main.py\n{SCRIPT}\n//--- expected\nAll is well", lowered)
        self.assertTrue(lowered.startswith(PARTS[:PARTS.index("func.func")]), lowered)
        self.assertEqual(lowered.count("gpu.launch"), 2)

    def test_what_only_looks_like_mlir_is_left_alone(self):
        text = (PARTS + f"#--- gen.py\n{SCRIPT};--- third.mlir\n{GOOD}"
                "//--- Makefile\nmain.o: main.c\n\tcc -c main.c\n"
                "//--- script\nsys.stdout.write( 'a' )\n")
        self.assertEqual(self.loopmap("fmt", "-", stdin=text.replace("  return", "return")).stdout,
                         text)
        self.assertEqual(self.verdicts(text), ["proven"] * 3)

    def test_a_part_may_start_with_an_op_whose_operands_are_in_brackets(self):
        part = "//--- k\nacme.scope(%x: f32) {\n}\n" + DUPLICATE
        self.assertEqual(self.rules(PARTS + part), ["duplicate-processor"])

    def test_a_part_may_start_with_its_resources(self):
        self.assertEqual(self.rules(PARTS + "//--- k\n{-# dialect_resources: {} #-}\n" + DUPLICATE),
                         ["duplicate-processor"])

    def test_only_the_parts_in_mlir_become_modules(self):
        for flags in ["--with=upstream"], ["--emit=outlined"]:
            lowered = self.loopmap("lower", *flags, "-", stdin=PARTS).stdout
            self.assertEqual(len(re.findall("^module", lowered, re.M)), 2, lowered)


class Markers(ScratchTest):
    IN_MODULE = f"module {{\n{GOOD}{MARKER}{GOOD.replace('@fill', '@other')}}}\n"
    IN_FUNCTION = GOOD.replace("  return", f"  {MARKER}  acme.done\n  return")
    AFTER_ALIAS = f"!cell = f32\n{MARKER}{GOOD.replace('%v: f32', '%v: !cell')}"
    BEFORE_CALLEE = f"""func.func @f() {{\n  call @g() : () -> ()\n  return\n}}
{MARKER}func.func private @g()\n"""

    def test_a_test_that_is_not_split_is_one_module(self):
        for text in self.IN_MODULE, self.IN_FUNCTION, self.AFTER_ALIAS, self.BEFORE_CALLEE:
            with self.subTest(text):
                self.assertEqual(self.rules(RUN + text), [])
                for header in "", RUN.replace("%s", "--split-input-file %s", 1):
                    self.assertIn("syntax", self.rules(header + text))

    def test_a_marker_in_a_nest_outlasts_its_lowering(self):
        text = RUN + GOOD.replace("      memref.store", f"      {MARKER}      memref.store")
        self.assertRegex(self.loopmap("lower", "--keep-text", "-", stdin=text).stdout,
                         MARKER + " *memref.store")

    def test_its_faults_are_found(self):
        text = RUN + self.IN_MODULE.replace(GOOD, DUPLICATE)
        self.assertEqual(self.rules(text), ["duplicate-processor"])

    def test_chunks_that_stand_alone_stay_apart(self):
        self.assertEqual(self.rules(RUN + GOOD + MARKER + GOOD), [])


class InTheEditor(ServerTest):
    def test_an_edit_to_a_run_line_cuts_the_file_anew(self):
        for text, word, other in [(PARTS, "split-file", "split-none"),
                                  (RUN + Markers.IN_MODULE, "| FileCheck", "-split-input-file")]:
            file = self.open(text)
            self.assertEqual(rules(file.diagnostics()), [])
            file.replace(word, other)
            self.assertIn("syntax", rules(file.diagnostics()))
            file.replace(other, word)
            self.assertEqual(rules(file.diagnostics()), [])


if __name__ == "__main__":
    unittest.main()
