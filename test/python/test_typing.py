"""Types lines into valid files, one character at a time. LOOPMAP_TYPED_LINES sets how many."""

import os
import random
import re
import unittest

from cli_support import ROOT
from editor import PROGRAM, ServerTest, kernel
from lsp_client import ServerError

COUNT = int(os.environ.get("LOOPMAP_TYPED_LINES", 40))
TEXTS = [path.read_text() for path in sorted((ROOT / "examples").glob("*.mlir"))]
TEXTS += [PROGRAM, kernel(), kernel().replace("memref.", "acme.").replace("func.func", "acme.func")]
# The start of an op in a function. A second terminator would be an error of its own.
OP = re.compile(r"(?m)^( +)(?!.*(?:func |func\.func|module|global |yield|return|terminator|"
                r"scf\.reduce|cf\.))(%[^=\n]*= )?(\"?\w+\.\w.*)\n")
NAME = r"(?![\w$.-])"


class Typing(ServerTest):
    def error_lines(self, file):
        return {each["range"]["start"]["line"] for each in file.diagnostics()
                if each["code"] in ("syntax", "internal-error") or
                (each["code"], each["severity"]) == ("unknown-dialect", 2)}

    def renamed(self, file, place):
        """The offsets that a rename changes, or None if it is refused."""
        try:
            edits = file.request("rename", place, newName="renamed")["changes"][file.uri]
        except ServerError as error:
            self.assertEqual(error.code, -32803)
            return None
        return {file.offset(edit["range"]["start"]) for edit in edits}

    def type_copy(self, text, op):
        """Types the first line of an op again above it, with other names for its results."""
        indent, results, rest = op[1], re.sub(r"%(\w+)", r"%new_\1", op[2] or ""), op[3]
        line, at = results + rest.partition(" //")[0], op.start() + len(indent)
        file = self.open(text[:at] + "\n" + text[op.start():])
        self.assertEqual(self.error_lines(file), set())
        # A value that the line uses, and that is defined above it.
        name, definition, before = None, None, set()
        for use in re.finditer(r"%\w+", rest):
            place = at + 1 + op.start(3) - op.start() + use.start()
            places = self.renamed(file, place + 1)
            if min(places) < at:
                name, definition, before = use[0], min(places), places
                break
        done = 0
        for count, character in enumerate(line, 1):
            file.edit(at + count - 1, at + count - 1, character)
            with self.subTest(line[:count], above=op[0]):
                self.assertLessEqual(self.error_lines(file), {file.position(at)["line"]})
                if name and (found := self.renamed(file, definition + 1)) is not None:
                    typed = re.finditer(re.escape(name) + NAME, line[:count])
                    self.assertEqual(found, {place + count * (place > at) for place in before}
                                     | {at + each.start() for each in typed})
                    done += 1
        file.close()
        return done, len(line) if name else 0

    def test_only_the_typed_line_has_an_error_and_a_rename_is_complete_or_refused(self):
        ops = [(text, op) for text in TEXTS for op in OP.finditer(text)]
        done, asked = map(sum, zip(*(self.type_copy(*each) for each in
                                     random.Random(1).sample(ops, min(COUNT, len(ops))))))
        self.assertGreater(done, 0.9 * asked)

    def test_a_whole_file_from_its_first_character(self):
        file = self.open("")
        for count, character in enumerate(kernel("", ""), 1):
            file.edit(count - 1, count - 1, character)
            with self.subTest(file.text):
                self.assertLessEqual(lines := self.error_lines(file), {
                    file.text.rstrip().count("\n"), file.text.rpartition("\n")[0].count("\n")})
                if "%c0 =" in file.text and (
                        found := self.renamed(file, file.text.index("%c0") + 1)) is not None:
                    self.assertEqual(found, {each.start() for each in
                                             re.finditer("%c0" + NAME, file.text)})
        self.assertEqual(lines, set())

    def test_a_definition_whose_uses_are_there_already(self):
        text = """func.func @f(%n: index, %m: i32) {

  %x = arith.addi %c, %c : TYPE
  %y = arith.muli %c, %x : TYPE
  return
}"""
        for line in "%c = arith.constant 10 : index", "%c = arith.index_cast %n : index to i32":
            file = self.open(text.replace("TYPE", line.split()[-1]))
            at = file.text.index("\n") + 1
            for count, character in enumerate("  " + line):
                file.edit(at + count, at + count, character)
                if "=" in line[:max(count - 1, 0)]:
                    self.assertEqual(self.error_lines(file), {1} if count <= len(line) else set(),
                                     file.text)
            file.close()

    def test_half_typed_after_a_comma(self):
        file = self.open((ROOT / "test/cases/editing/half-typed-after-comma.mlir").read_text())
        self.assertEqual(self.error_lines(file), {3})
        self.assertEqual(len(self.renamed(file, "%|f: f32")), 3)

    def test_a_rename_that_might_miss_a_use_is_refused(self):
        for text, place in [
            (kernel().replace("  return", "  %x = arith.negf %w : f32\n  return"), "%|w ="),
            (kernel().replace("    } {mapping", "    %v = a.b\n    //", 1), "%|v ="),
        ]:
            with self.subTest(text), self.assertRaisesRegex(ServerError, "line 1. has this name"):
                self.open(text).request("rename", place, newName="renamed")

    def test_a_rename_takes_no_use_of_an_undefined_name(self):
        file = self.open(kernel().replace("%v, %v", "%v, %other"))
        with self.assertRaisesRegex(ServerError, "already defined"):
            file.request("rename", "%|v =", newName="other")


if __name__ == "__main__":
    unittest.main()
