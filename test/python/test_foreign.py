"""Ops of unknown dialects, lines that are half typed, and lowering that keeps the text."""

import json
import os
import random
import re
import unittest

import nests
from cli_support import GOOD, ROOT, ScratchTest, entry, kernel, mlir_opt
from editor import PROGRAM, ServerTest
from host_programs import make_program
from small_kernels import Kernel

COUNT = int(os.environ.get("LOOPMAP_FOREIGN", 12))
DIALECTS = ["affine", "arith", "cf", "func", "gpu", "linalg", "math", "memref", "scf", "vector"]
VALID = [path.read_text() for path in sorted((ROOT / "examples").glob("*.mlir"))] + [PROGRAM]
VALID += [nests.generate(seed).text for seed in range(COUNT)]
VALID += ["\n".join(Kernel(seed).lines) for seed in range(COUNT)]
VALID += [make_program(seed)[0] for seed in range(COUNT // 4)]
ROW = "memref<32xf32>"


def hide(text, dialect):
    """Gives the ops of a dialect an unknown one whose name is as long."""
    return re.sub(rf'(?<![\w.#!%@"]){dialect}\.(?=[a-z])', dialect[:-1] + "_.", text)


def nest(between="", body=f"memref.store %v, %a[%j] : {ROW}", upper="%c32", before=""):
    return f"""func.func @f(%a: {ROW}, %v: f32) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  {before}
  scf.parallel (%i) = (%c0) to (%c1) step (%c1) {{
    {between}
    scf.parallel (%j) = (%c0) to ({upper}) step (%c1) {{
      {body}
    }} {{mapping = [{entry("thread_x")}]}}
  }} {{mapping = [{entry("block_x")}]}}
  return
}}
"""


class StandIns(ScratchTest):
    def report(self, text, *flags):
        return json.loads(
            self.loopmap("check", "--format=json", *flags, "-", stdin=text, status=None).stdout)

    def test_hiding_a_dialect_brings_no_error_and_loses_no_function(self):
        def errors(text):
            return {(each["rule"], each["start"]["line"]) for each in self.findings("-", stdin=text)
                    if each["severity"] == "error" or each["rule"] == "unknown-dialect"}

        for number, text in enumerate(VALID):
            before = errors(text)
            for dialect in DIALECTS:
                if (hidden := hide(text, dialect)) != text:
                    with self.subTest(number=number, dialect=dialect):
                        self.assertEqual(errors(hidden) - before, set())

    def test_nothing_false_comes_of_an_unknown_op(self):
        staged = (f"memref.store %v, %a[%j] : {ROW}\nacme.sync\n"
                  f"%x = memref.load %a[%c0] : {ROW}")
        for text in [nest("acme.ping"), nest('"acme.ping"(%i) : (index) -> ()'),
                     nest("%x = acme.sample %i : f32"), nest(body=staged),
                     nest("%n = acme.constant 32", upper="%n"),
                     nest("acme.once {\n memref.atomic_rmw addf %v, %a[%c0] : "
                          f"(f32, {ROW}) -> f32\n}}"),
                     nest(body=f"acme.once {{\n memref.store %v, %a[%c32] : {ROW}\n}}"),
                     nest(body=f"%k = acme.index %j\naffine.store %v, %a[%k] : {ROW}")]:
            for lowering in ("upstream", "loopmap"):
                with self.subTest(text, lowering=lowering):
                    report = self.report(text, "--lowering", lowering)
                    self.assertLessEqual({each["rule"] for each in report["diagnostics"]},
                                         {"unknown-dialect", "low-occupancy", "fragile-mapping"})
                    self.assertIn("unknown", report["kernels"][0].values())

    def test_wrappers_and_functions_are_looked_through(self):
        inner = nest(body=f"memref.store %v, %a[%c32] : {ROW}").replace(
            "func.func", "acme.func public").replace("return", "acme.return")
        text = ("acme.executable @e {\nacme.variant @v target(<\"x\">) {\nacme.export @f\n"
                f"builtin.module {{\n{inner}}}\n}}\n}}\n")
        report = self.report(text)
        self.assertIn("out-of-bounds", [each["rule"] for each in report["diagnostics"]])
        self.assertEqual([each["function"] for each in report["kernels"]], ["f"])

    def test_a_dialect_is_named_once(self):
        text = "// -----\n".join(nest(before=op) for op in ("acme.a", "acme.b\nzeta.c", "zeta.d"))
        self.assertEqual([(each["severity"], re.search("'(.*)'", each["message"])[1])
                          for each in self.report(text)["diagnostics"]
                          if each["rule"] == "unknown-dialect"],
                         [("info", "acme"), ("info", "zeta")])

    def test_a_foreign_mapping_is_a_parallel_loop(self):
        def forall(index):
            return (f"func.func @f(%a: memref<32xindex>) {{\n%c0 = arith.constant 0 : index\n"
                    f"scf.forall (%i) in (32) {{\nmemref.store %i, %a[{index}] : memref<32xindex>\n"
                    "} {mapping = [#acme.core<0>]}\nreturn\n}\n")

        self.assertEqual(self.report(forall("%i"))["kernels"][0]["races"], "none")
        self.assertEqual([each["message"] for each in self.findings("-", stdin=forall("%c0"))], [
            "the iteration with %i = 0 and the iteration with %i = 1 both write %a[0]"])
        self.assertEqual(self.loopmap("map", "-", stdin=forall("%i")).stdout, forall("%i"))

    def test_nested_blocks_among_foreign_ops_are_advice(self):
        loop = "scf.forall (%{}) in (2) {{\n{}\n}} {{mapping = [#gpu.block<x>]}}".format
        for op, rules in [("", ["duplicate-processor"]), ("acme.ping", [])]:
            text = f"func.func @f() {{\n{loop('i', loop('j', op))}\nreturn\n}}"
            self.assertEqual(self.rules(text), rules)

    def test_map_changes_nothing_else(self):
        def text(*mappings):
            return kernel(*mappings).replace("  return", "  acme.ping %v [1] // stays\n  return")

        self.assertEqual(self.loopmap("map", "-", stdin=text()).stdout,
                         text(entry("block_x"), entry("thread_x")))

    def test_damaged_text_is_never_an_internal_error_nor_passes_for_sound(self):
        rng, chunks = random.Random(1), []
        for _ in range(COUNT * 40):
            text = rng.choice(VALID)
            if rng.random() < 0.5:
                text = hide(text, rng.choice(DIALECTS))
            for _ in range(rng.randint(1, 3)):
                at, other = rng.randrange(len(text)), rng.randrange(len(text))
                text = text[:at] + rng.choice([
                    text[text.find("\n", at):], text[at + rng.randint(1, 9):],
                    text[other:other + rng.randint(1, 20)] + text[at:]])
            chunks.append(text)
        for number, text in enumerate(chunks):
            self.write(f"{number}.mlir", text)
        found = self.findings(".")
        self.assertEqual([each for each in found if each["rule"] == "internal-error"], [])
        faulty = {each["file"] for each in found if each["rule"] == "syntax"}
        for number, text in enumerate(chunks[:COUNT * 8]):
            if "_." not in text and f"{number}.mlir" not in faulty:
                error = mlir_opt(text).stderr.partition("\n")[0]
                # Damage can make a name that another project might have.
                self.assertRegex(error, "^$|Dialect `.+' not found|unsupported memory space")


class KeptText(ScratchTest):
    def test_only_the_nests_change(self):
        before = "\ufeff// A header.\r\n" + GOOD.partition("  scf.parallel")[0].replace("=", " =")
        text = before + GOOD[GOOD.index("  scf.parallel"):].replace(
            "xf32>\n", 'xf32> loc("a.py":1:2) // why\n') + "// ----- \n// The end."
        lowered = self.loopmap("lower", "--keep-text", "-", stdin=text).stdout
        self.assertTrue(lowered.startswith(before))
        self.assertTrue(lowered.endswith("  return\n}\n// ----- \n// The end."))
        self.assertRegex(lowered, r'(?s)gpu\.launch.*memref\.store.* loc\("a.py":1:2\) // why')
        self.loopmap("lower", "--keep-text", "--emit=ptx", "-", status=2)

    def test_kept_kernels_compute_the_same(self):
        lowered = 0
        for seed in range(COUNT * 4):
            each = nests.generate(seed)
            with self.subTest(seed=seed):
                done = self.loopmap("lower", "--keep-text", *each.flags, "-", stdin=each.text,
                                    status=None)
                if done.returncode != 0:
                    self.assertTrue("copy for the device" in done.stderr or self.loopmap(
                        "lower", *each.flags, "-", stdin=each.text, status=1))
                    continue
                self.assertEqual(mlir_opt(done.stdout).stderr, "")
                if seed < COUNT:
                    self.loopmap("verify", "--function=all_sizes", *each.flags, "--kernel",
                                 self.write("kernel.mlir", done.stdout), "-", stdin=each.text)
                lowered += 1
        self.assertGreater(lowered, COUNT * 3)

    def test_foreign_text_is_always_kept_and_only_a_nest_that_holds_it_is_refused(self):
        space = 'memref<32xf32, #acme.bank<"a b">>'
        binding = f"%b = acme.binding slot(0) : {space} // stays"
        text = nest(before=binding, body=f"memref.store %v, %b[%j] : {space}")
        lowered = self.loopmap("lower", "-", stdin=text).stdout
        self.assertRegex(lowered, rf"(?s){re.escape(binding)}.*gpu\.launch.*%b\[%j\] : {space}")
        self.assertIn("cannot print", self.loopmap("lower", "--emit=outlined", "-", stdin=text,
                                                   status=1).stderr)
        refused = self.loopmap("lower", "-", stdin=nest("acme.ping"), status=1)
        self.assertRegex(refused.stderr, r"cannot read this op[^|]*\| +acme\.ping")


class InTheEditor(ServerTest):
    def follow_names(self, text):
        file = self.open(text)
        places = [match.start() + 1 for match in re.finditer(r"[%^]\w", text)]
        found = [[each["range"] for each in file.request("definition", place)]
                 for place in places[::max(1, len(places) // 60)]]
        file.close()
        return found

    def test_hiding_a_dialect_leaves_navigation_unchanged(self):
        for number, text in enumerate(VALID[:len(VALID) // 2]):
            expected = self.follow_names(text)
            for dialect in DIALECTS:
                if (hidden := hide(text, dialect)) != text:
                    with self.subTest(number=number, dialect=dialect):
                        self.assertEqual(self.follow_names(hidden), expected)

    def test_a_region_that_is_isolated_has_its_own_names(self):
        file = self.open(nest(before=f"""%t, %r = acme.run (%k) in (%c1) args(%a = %a) : {ROW} {{
    %c0 = arith.constant 5 : index
    %x = memref.load %a[%c0] : {ROW}
  }}
  %y = arith.addf %r, %v : f32"""))
        self.assertEqual(file.problems(), [])
        self.assertIn("f32", file.hover("%|r, %v"))
        self.assertIn("grid", file.hover("scf.par|allel"))
        file.apply(file.request("rename", "%|a[%c0]", newName="inner"))
        self.assertIn("args(%inner = %a)", file.text)
        self.assertEqual(file.text.count("%inner"), 2)
        labels = [each["label"] for each in file.request("completion", "%a[%|j]")["items"]]
        self.assertLessEqual({"%r", "%y", "%j"}, set(labels))
        operands = file.request("completion", "(%|c1) args")["items"]
        self.assertIn("%v", [each["label"] for each in operands])

    def test_regions_may_share_their_arguments(self):
        file = self.open(nest(before="""acme.while(%w = %v) : f32
   cond {
    %x = arith.negf %w : f32
  } do {
    %y = arith.negf %w : f32
  }"""))
        self.assertEqual(file.problems(), [])
        file.apply(file.request("rename", "negf %|w", newName="carried"))
        self.assertEqual(file.text.count("%carried"), 3)

    def test_a_function_stays_alive_while_a_line_is_typed(self):
        line = f"%x = memref.load %a[%c0] : {ROW}"
        file = self.open(nest(before="@@", body=f"memref.store %v, %a[%c32] : {ROW}"))
        at = file.text.index("@@")
        file.edit(at, at + 2, "")
        for count, character in enumerate(line):
            file.edit(at + count, at + count, character)
            with self.subTest(line[:count + 1]):
                rules = [rule for rule, _ in file.problems()]
                self.assertIn("out-of-bounds", rules)
                self.assertEqual(rules.count("syntax"), count + 1 < len(line))
                self.assertTrue(file.request("definition", "%a[%|c32]"))


if __name__ == "__main__":
    unittest.main()
