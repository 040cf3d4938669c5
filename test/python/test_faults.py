"""The files in test/cases/faults, each of which once gave a wrong kernel or a false verdict.

  // flags: ...      for every command
  // finds: A B      `check` reports these rules; or `nothing`, or `no-error`
  // error: A        the same, as an error
  // never: A B      `check` does not report these
  // launch: G B     the first launch's grid and block
  // kernel: right   `lower` succeeds, `check` passes its output, and `verify` says same
  // verify: same    or `fails`; flags for `verify` may follow
  // refused: TEXT   `lower` refuses with TEXT, and `check --lowering loopmap` foretells it
"""

import re
import tempfile
import unittest

from cli_support import ROOT
from snippets import diagnostics, launches, run

CASES = {path.stem: path.read_text()
         for path in sorted((ROOT / "test/cases/faults").glob("*.mlir"))}


class Faults(unittest.TestCase):
    def cases(self, *keys):
        for name, text in CASES.items():
            head = dict(re.findall(r"^// (\w+): (.*)", text, re.MULTILINE))
            if any(key in head for key in keys):
                yield name, text, head, head.get("flags", "").split()

    def assert_right(self, text, flags):
        lowered = run(text, "loopmap", "lower", *flags)
        self.assertEqual(lowered.returncode, 0, lowered.stderr)
        self.assertEqual(run(lowered.stdout, "loopmap", "check").returncode, 0)
        verified = run(text, "loopmap", "verify", *flags)
        self.assertEqual(verified.returncode, 0, verified.stdout + verified.stderr)
        return lowered.stdout

    def test_findings(self):
        for name, text, head, flags in self.cases("finds", "error", "never"):
            with self.subTest(name):
                found = {(each["rule"], each["severity"]) for each in diagnostics(text, *flags)}
                rules, severities = {rule for rule, _ in found}, {each for _, each in found}
                for want in head.get("finds", "").split():
                    if want == "nothing":
                        self.assertLessEqual(severities, {"info"}, found)
                    elif want == "no-error":
                        self.assertNotIn("error", severities, found)
                    else:
                        self.assertIn(want, rules)
                for want in head.get("error", "").split():
                    self.assertIn((want, "error"), found)
                self.assertFalse(rules & {"internal-error", *head.get("never", "").split()})

    def test_launches(self):
        for name, text, head, flags in self.cases("launch"):
            with self.subTest(name):
                sizes = launches(text, *flags)[0]
                self.assertEqual(" ".join("x".join(map(str, each)) for each in sizes),
                                 head["launch"])

    def test_kernels_are_right(self):
        for name, text, _, flags in self.cases("kernel"):
            with self.subTest(name):
                self.assert_right(text, flags)

    def test_verify(self):
        for name, text, head, flags in self.cases("verify"):
            with self.subTest(name):
                want, *more = head["verify"].split()
                done = run(text, "loopmap", "verify", *flags, *more)
                self.assertEqual(done.returncode, want == "fails", done.stdout + done.stderr)

    def test_refusals_are_foretold(self):
        for name, text, head, flags in self.cases("refused"):
            with self.subTest(name):
                done = run(text, "loopmap", "lower", *flags)
                self.assertEqual((done.returncode, done.stdout), (1, ""))
                self.assertIn(head["refused"], done.stderr)
                self.assertIn(head["refused"], " ".join(
                    each["message"] for each in diagnostics(text, *flags, "--lowering", "loopmap")
                    if each["severity"] == "error"))

    def test_a_second_lowering_finishes_the_first(self):
        for name in ("levels-alloca", "levels-count"):
            with self.subTest(name), tempfile.NamedTemporaryFile("w", suffix=".mlir") as kernel:
                half = run(CASES[name], "loopmap", "lower", "--levels", "thread").stdout
                self.assertIn("scf.forall", half)
                kernel.write(self.assert_right(half, []))
                kernel.flush()
                done = run(CASES[name], "loopmap", "verify", "--kernel", kernel.name)
                self.assertEqual(done.returncode, 0, done.stderr)

    def test_a_kernel_names_its_functions_itself(self):
        lowered = run(CASES["function-constant"], "loopmap", "lower").stdout
        self.assertIn("constant @half", lowered.partition("gpu.launch")[2])

    def test_buffers_leave_the_heap_and_false_address_spaces(self):
        for name in ("heap-runs-out", "pingpong", "freed-through-select", "alloca-in-space-5"):
            with self.subTest(name):
                lowered = run(CASES[name], "loopmap", "lower").stdout
                self.assertIn("gpu.launch", lowered)
                self.assertNotRegex(lowered, r"memref\.(de)?alloc\b|, 5>")

    def test_a_barrier_parts_the_leaders_steps_on_shared_memory(self):
        self.assertRegex(run(CASES["leader-reads-again"], "loopmap", "lower").stdout,
                         r"(?s)memref\.store.*gpu\.barrier.*memref\.load")

    def test_coalesced_follows_static_strides(self):
        text = re.sub(r" \{mapping = .*", "", CASES["column-major"])
        self.assertIn("[#gpu.thread<x>, #gpu.thread<y>]",
                      run(text, "loopmap", "map", "--policy", "coalesced").stdout)


if __name__ == "__main__":
    unittest.main()
