"""MLIR's own documentation: in hovers, signatures and completion."""

import re
import unittest

from cli_support import run
from editor import CAPABILITIES, PROGRAM, ServerTest


def function(line):
    return ("func.func @f(%m: memref<4x4xf32>, %i: index, %x: f32, %n: i32) {\n"
            f"  %c = arith.constant 0 : index\n  {line}\n"
            "  %y = arith.negf %x : f32\n  return\n}\n")


class Typed(ServerTest):
    def request(self, method, line, wrap=function):
        """`|` marks the cursor, which is otherwise at the end of the line."""
        text = wrap(line if "|" in line.replace("| FileCheck", "") else line + "|")
        at = text.rindex("|")
        file = self.open(text[:at] + text[at + 1:])
        self.addCleanup(file.close)
        return file.request(method, at)

    def labels(self, line, wrap=function):
        items = self.request("completion", line, wrap)["items"]
        return [item["label"] for item in sorted(items, key=lambda item: item["sortText"])]


class Hover(Typed):
    def test_ops_types_and_attributes(self):
        for line, parts in [
            ("%a = arith.add|i %n, %n : i32", ["integer addition", "arith.addi %lhs, %rhs",
                                               "- `%lhs`: signless", "`nsw`", "\n```mlir\n// "]),
            ('%a = "arith.ad|di"(%n, %n) : (i32, i32) -> i32', ["integer addition"]),
            ("%a = memref.lo|ad %m[", ["memref.load %memref[%indices...]"]),
            ("scf.f|or", ["%i = %lowerBound to %upperBound step %step"]),
            ("ret|urn", ["func.return"]),
            ("%a = memref.alloc() : mem|ref<4xf32>", ["reference to a region of memory"]),
            ("%a = arith.constant 1 : i|8", ["Integer type"]),
            ("%a = llvm.mlir.zero : !llvm.p|tr", ["LLVM pointer type"]),
            ("a.b {c = #gpu.thr|ead<x>}", ["thread parallelism", "`linear_dim_0`"]),
            ("a.b {c = #gpu<di|m x>}", ["#gpu<dim value>", "`z`"]),
            ("a.b {c = affine_m|ap<() -> ()>}", ["AffineMap"]),
            ("%a = memref.alloc() {align|ment = 8} : memref<f32>", ["of `memref.alloc`"]),
        ]:
            with self.subTest(line):
                hover = self.request("hover", line)["contents"]["value"]
                self.assertEqual([part for part in parts if part not in hover], [], hover)

    def test_nothing_where_there_is_no_such_name(self):
        for line in ["// arith.ad|di", 'a.b {c = "arith.ad|di"}', "a.b {c = #acme.thr|ead}"]:
            with self.subTest(line):
                self.assertIsNone(self.request("hover", line))

    def test_a_value_has_its_range_and_its_form(self):
        file = self.open("""func.func @f(%n: index) {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c64 = arith.constant 64 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c4, %gy = %c1, %gz = %c1)
      threads(%tx, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) {
    %base = arith.muli %bx, %sx : index
    %row = arith.addi %base, %tx : index
    %quad = arith.divui %tx, %c4 : index
    %open = arith.subi %n, %row : index
    %rest = arith.remsi %open, %c4 : index
    gpu.terminator
  }
  scf.forall (%b) = (8) to (32) step (4) {
    %at = arith.muli %b, %c4 : index
  } {mapping = [#gpu.block<x>]}
  return
}""")
        for place, expected in [
            ("%r|ow =", "Equals `64 * block_x + thread_x`\n\nBetween 0 and 255"),
            ("%q|uad", "Equals `(thread_x floordiv 4)`\n\nBetween 0 and 15"),
            ("%o|pen", "Equals `-64 * block_x - thread_x + %n`"),
            ("%r|est =", "Between -3 and 3"),
            ("%a|t =", "Equals `4 * %b`, where `%b` runs on block_x\n\nBetween 32 and 112"),
            ("%|n:", "of `func.func`"),
        ]:
            with self.subTest(place):
                self.assertEqual(file.hover(place)[-len(expected):], expected)


class Signatures(Typed):
    def active(self, line):
        help = self.request("signatureHelp", line)
        if help is None:
            return None
        labels = [each["label"] for each in help["signatures"][0]["parameters"]]
        return (labels + [""])[help["activeParameter"]]

    def test_the_active_operand(self):
        for line, expected in [
            ("%a = arith.addf ", "%lhs"), ("%a = arith.addf %x", "%lhs"),
            ("%a = arith.addf %x, ", "%rhs"), ("%a = arith.addf %x, %x : ", ""),
            ("%a = arith.addf %|x, %x : f32", "%lhs"), ("%a = arith.cmpi slt, ", "%lhs"),
            ("memref.store %x, ", "%memref"), ("memref.store %x, %m[", "%indices..."),
            ("memref.store %x, %m[%i, ", "%indices..."),
            ("%a = vector.transfer_read %m[%i, %i], ", "%padding"),
            ("%a = memref.subview %m[%i, 0] [", "%sizes..."),
            ("scf.for %k = ", "%lowerBound"), ("scf.for %k = %c to ", "%upperBound"),
            ("%a = scf.for %k = %c to %i step %i iter_args(%z = ", "%initArgs..."),
            ("scf.parallel (%k) = (%c) to (", "%upperBound..."),
            ("", None), ("acme.op ", None), ("scf.if %c {\n |\n}", None), ("%a = ", None),
        ]:
            with self.subTest(line):
                self.assertEqual(self.active(line), expected)

    def test_offsets_count_as_the_editor_does(self):
        self.client = self.start()
        self.client.initialize({**CAPABILITIES, "textDocument": {"signatureHelp": {
            "signatureInformation": {"parameterInformation": {"labelOffsetSupport": True}}}}})
        [signature] = self.request("signatureHelp", "scf.for ")["signatures"]
        self.assertEqual([signature["label"][slice(*each["label"])]
                          for each in signature["parameters"]],
                         ["%lowerBound", "%upperBound", "%step", "%initArgs..."])


class Completion(Typed):
    def test_every_op_has_its_documentation_and_is_known_to_mlir(self):
        dialects = run("mlir-opt", "--show-dialects").stdout.partition(": ")[2].strip().split(",")
        ops = []
        for dialect in (each for each in dialects if not each.startswith(("test", "dlti"))):
            items = self.request("completion", f"{dialect}.")["items"]
            self.assertTrue(items, dialect)
            for item in items:
                ops.append(f"{dialect}.{item['label']}")
                self.assertRegex(item["documentation"]["value"],
                                 f"(?s)```mlir\n.*{re.escape(ops[-1])}")
        self.assertGreater(len(ops), 2500)
        said = run("mlir-opt", "--split-input-file", stdin="\n// -----\n".join(
            f'"{op}"() <?' for op in ops if not op.startswith("transform."))).stderr
        self.assertEqual(re.findall("error: (.*unregistered.*)", said), [])

    def test_the_plainest_op_comes_first(self):
        self.assertEqual([label for label in self.labels("%a = arith.add")
                          if label.startswith("add")], ["addf", "addi", "addui_extended"])

    def test_a_dot_opens_the_list_wherever_an_op_may_start(self):
        for line in ["memref.", "%a = memref.", "gpu.barrier\n  memref.", "%a = oops\n  memref.",
                     "%a = arith.addf %x,\n  memref.", "scf.if %c { memref.", '"memref.']:
            with self.subTest(line):
                self.assertIn("store", self.labels(line))

    def test_attributes_and_enums(self):
        for line, expected in [
            ("%a = memref.alloc() {", ["alignment"]),
            ("%a = memref.load %m[%i, %i] {|} : memref<4x4xf32>", ["nontemporal", "alignment"]),
            ("%a = memref.load %m[%i, %i] {nontemporal = true, al", ["alignment"]),
            ('%a = "arith.addi"(%n, %n) <{overflowFlags = ',
             [f"#arith.overflow<{each}>" for each in ("none", "nsw", "nuw")]),
            ("%a = arith.addi %n, %n overflow<", ["none", "nsw", "nuw"]),
            ("%a = arith.addi %n, %n overflow<nsw, n|> : i32", ["none", "nsw", "nuw"]),
            ("%a = gpu.thread_id ", ["x", "y", "z"]),
            ("%a, %b = gpu.shuffle x", ["xor", "up", "down", "idx"]),
            ("%a = memref.alloc() : memref<f32, #gpu.address_space<",
             ["global", "workgroup", "private"]),
            ("a.b {c = #gpu<dim ", ["x", "y", "z"]),
            ('gpu.printf "|"', []), ('%a = llvm.icmp "eq"', []),
            ('linalg.generic {iterator_types = ["parallel", "r|"]}', ["parallel", "reduction"]),
            ('%a = vector.contract {iterator_types = ["', ["parallel", "reduction"]),
            ("a.b {c = #gpu.loop_dim_map<map = (d0) -> (d0), ", ["processor", "bound"]),
        ]:
            with self.subTest(line):
                self.assertEqual(self.labels(line), expected)
        for line, label in [("%a = arith.cmpi ", "slt"), ("%a = index.cmp ", "ult"),
                            ("%a = vector.reduction <", "maxsi"), ('%a = llvm.icmp "', "slt"),
                            ('%a = llvm.fcmp "o|" %x, %x : f32', "oeq"),
                            ("a.b {c = #gpu.", "address_space"), ("a.b : !llvm.", "ptr"),
                            ("%a = arith.cmpi slt, %", "%n"), ("scf.if %c {\n  ", "arith")]:
            with self.subTest(line):
                self.assertIn(label, self.labels(line))


class RunLines(Typed):
    @staticmethod
    def wrap(line):
        return f"// RUN: {line}\n{PROGRAM}"

    def test_completion(self):
        for line, label in [
            ("mlir-opt %s -", "--canonicalize"),
            ("acme-opt %s --cse --conv", "--convert-scf-to-cf"),
            ("mlir-opt --pass-pipeline='builtin.module(cse, func.func(", "canonicalize"),
            ('mlir-opt --canonicalize="', "top-down"), ("mlir-opt -canonicalize=top", "top-down"),
            ('mlir-opt --canonicalize="top-down=true ', "max-iterations"),
            ("mlir-opt --canonicalize=region-simplify=", "aggressive"),
            ('mlir-opt -pass-pipeline="builtin.module(canonicalize{', "top-down"),
            ('mlir-opt -pass-pipeline="builtin.module(canonicalize{top-down},', "cse"),
            ("mlir-opt %s \\\n// RUN:   --c", "--cse"),
            ("mlir-opt --gpu-l", "--gpu-lower-to-nvvm-pipeline"),
            ('mlir-opt --gpu-lower-to-nvvm-pipeline="', "cubin-chip"),
            ("mlir-opt --sparsifier=enable-runtime-library=", "false"),
            ("mlir-opt --pass-pipeline='builtin.module(loopmap-lower{", "require-proof"),
        ]:
            with self.subTest(line):
                self.assertIn(label, self.labels(line, self.wrap))
        for line in ["mlir-opt %s | FileCheck -", "mlir-opt %"]:
            self.assertEqual(self.labels(line, self.wrap), [])

    def test_hover(self):
        for line, part in [("mlir-opt --c|se", "common sub-expression"),
                           ("mlir-opt -pass-pipeline='builtin.module(canon|icalize)'", "top-down"),
                           ("mlir-opt --canonicalize=top-d|own=true", "Seed the worklist")]:
            with self.subTest(line):
                self.assertIn(part, self.request("hover", line, self.wrap)["contents"]["value"])


if __name__ == "__main__":
    unittest.main()
