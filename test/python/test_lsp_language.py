"""The features that work on any MLIR."""

import base64
import subprocess
import unittest

from editor import PROGRAM, ServerTest, kernel
from lsp_client import ServerError


class Navigation(ServerTest):
    def lines(self, locations):
        return [each["range"]["start"]["line"] + 1 for each in locations]

    def test_definition_and_references(self):
        file = self.open(PROGRAM)
        self.assertEqual(file.problems(), [])
        for place, expected in [
            ("load %|m", [10, 13]),
            ("%m[%i, %|i]", [10, 12, 13, 13]),
            ("%pair#|0", [14, 15, 15]),
            ("return %res|ult", [16, 17]),
            (", ^do|ne", [16, 15, 15]),
            ("apply #m|ap", [1, 12]),
            ("loc(#h|ere)", [25, 17]),
            ("call @cal|lee", [10, 20]),
            ("func.f|unc @callee", [10, 20]),
            ("@kernels::@ker|nel ", [6, 21]),
            ("@ker|nels::", [5, 21]),
        ]:
            with self.subTest(place):
                self.assertEqual(self.lines(file.request("definition", place)), expected[:1])
                self.assertEqual(self.lines(file.request(
                    "references", place, context={"includeDeclaration": True})), expected)
                self.assertEqual(self.lines(file.request("documentHighlight", place)), expected)
        self.assertEqual(file.request("definition", "bl|ocks in"), [])

    def test_names_stay_in_their_chunk_and_scope(self):
        module = ('spirv.module Logical GLSL450 {\n  spirv.func @f() "None" {\n'
                  "    spirv.FunctionCall @f() : () -> ()\n    spirv.Return\n  }\n}\n")
        file = self.open(module + "// -----\n" + module)
        self.assertEqual(self.lines(file.request("references", "Call @|f")), [2, 3])

    def test_hover(self):
        file = self.open(PROGRAM)
        for place, expected in [
            ("affine.ap|ply", '%k = "affine.apply"(%i) <{map = affine_map<(d0) -> (d0)>}>'),
            ("%pair#|1", "%pair#1 : i1\n```\n\nResult #1 of `acme.split`"),
            ("load %|m", "%m : memref<4x4xf32>\n```\n\nArgument #0 of block #0 of `func.func`"),
            (", ^do|ne", "Predecessors: `^entry`"),
            ("apply #m|ap", "#map = affine_map<(d0) -> (d0)>"),
            ("%m: !r|ow", "!row = memref<4x4xf32>"),
            ("call @cal|lee", "public `@callee`"),
            ("ret|urn %result", 'loc("model.py":3:1)'),
        ]:
            with self.subTest(place):
                self.assertIn(expected, file.hover(place))

    def test_a_name_cannot_inject_markdown(self):
        file = self.open(kernel(name='"`[x](command:a)\\0A```"'))
        self.assertIn("```` @`[x](command:a) ``` ````", file.hover("scf.par|allel"))

    def test_rename(self):
        file = self.open(PROGRAM)
        for place, name, expected in [
            ("%m[%i, %|i]", "%row", "%m[%row, %row]"),
            ("%pa|ir#0", "both", "%both#1, ^done(%v : f32), ^done(%both#0"),
            (", ^do|ne", "exit", "^exit(%result"),
            ("apply #m|ap", "same", "#same = "),
            ("%m: !r|ow", "tile", "(!tile, index)"),
            ("::@ker|nel ", "two words", 'gpu.func @"two words"('),
        ]:
            with self.subTest(place):
                self.assertIsNotNone(file.request("prepareRename", place))
                file.apply(file.request("rename", place, newName=name))
                self.assertIn(expected, file.text)
                self.assertEqual(file.problems(), [])
        self.assertIn("@caller(%m: !tile, %i: index)", file.text)
        self.assertIsNone(file.request("prepareRename", "bl|ocks in"))

    def test_rename_refuses_a_bad_or_taken_name(self):
        file = self.open(PROGRAM)
        for place, name in [("%|k =", "t"), ("%|k =", "a b"), ("#m|ap =", "here"),
                            ("#m|ap =", "a.b"), ("@cal|ler", "table")]:
            with self.subTest(name), self.assertRaisesRegex(ServerError, "already|not a valid"):
                file.request("rename", place, newName=name)

    def test_symbols(self):
        file = self.open(PROGRAM.replace("%t = ", "%t = ?") + "// -----\n" + kernel())

        def tree(symbols):
            return {each["name"]: tree(each.get("children", [])) for each in symbols}

        self.assertEqual(tree(file.request("documentSymbol")), {
            "chunk 1": {"table": {}, "kernels": {"kernel": {}}, "callee": {}, "caller": {}},
            "chunk 2": {"scale": {}}})
        other = self.open(kernel(name="recall"))
        found = self.client.request("workspace/symbol", {"query": "Call"})
        self.assertEqual([(each["name"], each["location"]["uri"]) for each in found],
                         [("callee", file.uri), ("caller", file.uri), ("recall", other.uri)])

    def test_folding(self):
        folds = self.open("// a\n// b\n" + kernel()).request("foldingRange")
        self.assertEqual([(each["startLine"], each["endLine"]) for each in folds],
                         [(0, 1), (2, 13), (6, 11), (7, 10)])

    def test_a_missing_brace_disturbs_no_other_fold(self):
        broken = kernel().replace("    } {mapping", "    // {mapping", 1)
        file = self.open(f"module {{\n{broken}// a\n// b\n{kernel(name='next')}}}\n")
        self.assertEqual(
            [(each["startLine"], each["endLine"]) for each in file.request("foldingRange")],
            [(0, 28), (1, 12), (5, 10), (6, 9), (14, 15), (16, 27), (20, 25), (21, 24)])


class Completion(ServerTest):
    def complete(self, line):
        """Each text that the line may become, with the cursor at its end."""
        file = self.open(PROGRAM.replace("    return\n", f"    {line}\n    return\n"))
        items = file.request("completion", line + "|\n    return\n")["items"]
        return [line.removesuffix(file.at(item["textEdit"]["range"])) + item["textEdit"]["newText"]
                for item in items]

    def test_offers(self):
        for typed, rest in [
            ("", "arith"), ("%x = ari", "th"), ("%x = arith.", "addi"), ("%x = arith.ad", "di"),
            ("%x = llvm.intr.f", "abs"), ('%x = "arith.', "addi"), ("%x = arith.addf %", "v"),
            ("%x = arith.addi %i, %i : in", "dex"), ("%x = memref.alloc() : !", "row"),
            ("%x = affine.apply #m", "ap"), ("call @c", "allee"),
            ("gpu.launch_func @kernels::@", "kernel"), ("scf.for %k = %i ", "to"),
        ]:
            with self.subTest(typed):
                self.assertIn(typed + rest, self.complete(typed))

    def test_does_not_offer(self):
        self.assertNotIn("%x = arith.addf %k", self.complete("%x = arith.addf %"))
        self.assertEqual(self.complete("// arith."), [])


class BrokenFiles(ServerTest):
    def test_each_function_has_its_own_error(self):
        file = self.open(kernel(name="a").replace("addf", "adf") + kernel(name="b")
                         + kernel(name="c").replace("%w, %a", "%z, %a"))
        self.assertEqual(file.problems(), [("syntax", "arith.adf"), ("syntax", "%z")])
        self.assertIn("GPU launch", file.hover(file.text.index("%i", file.text.index("@b"))))

    def test_foreign_syntax_is_a_warning_only_where_code_is_lost(self):
        for text in ["%v = acme.sample : f32", "transform.iree.tile",
                     "scf.forall (%i) in (4) {} {mapping = [#acme.core<0>]}",
                     "%m = memref.alloc() : memref<4x!acme.cell, #acme.bank<1>>"]:
            with self.subTest(text):
                self.assertEqual(self.open(f"func.func @f() {{\n  {text}\n  return\n}}").problems(),
                                 [])
        file = self.open("!pair = complex<!acme.real>")
        self.assertEqual([rule for rule, _ in file.problems()], ["unknown-dialect"])

    def test_old_ops_get_their_names(self):
        for old, new in [("loop.parallel", "scf.parallel"), ("func", "func.func"),
                         ("load", "memref.load"), ("store", "memref.store"),
                         ("constant", "arith.constant")]:
            with self.subTest(old):
                file = self.open(kernel().replace(new, old, 1))
                self.assertEqual(file.problems(), [("syntax", old)])
                place = next(i for i, pair in enumerate(zip(file.text, kernel()))
                             if pair[0] != pair[1])
                file.apply(file.actions(place)["Rename to " + new]["edit"])
                self.assertEqual(file.text, kernel())

    def test_expected_comments_satisfy_mlir_opt(self):
        file = self.open(kernel().replace("%w =", "%v ="))
        file.apply(file.actions("arith.addf")["Add expected-* diagnostic checks"]["edit"])
        self.assertIn("expected-note", file.text)
        subprocess.run(["mlir-opt", "--verify-diagnostics"], input=file.text, text=True,
                       check=True, capture_output=True)


class Bytecode(ServerTest):
    def test_round_trip(self):
        file = self.open(PROGRAM)
        output = self.client.request("mlir/convertToBytecode", {"uri": file.uri})["output"]
        path = self.folder / "a b.mlirbc"
        path.write_bytes(base64.b64decode(output))
        text = self.client.request("mlir/convertFromBytecode", {"uri": path.as_uri()})["output"]
        self.assertIn('loc("model.py":3:1)', text)
        self.assertEqual(self.open(text).problems(), [])

        path.write_bytes(path.read_bytes()[:40])
        with self.assertRaisesRegex(ServerError, "cannot convert"):
            self.client.request("mlir/convertFromBytecode", {"uri": path.as_uri()})
        with self.assertRaisesRegex(ServerError, "chunks"):
            self.client.request("mlir/convertToBytecode", {"uri": self.open("// -----\n").uri})


if __name__ == "__main__":
    unittest.main()
