"""Runs the examples in docs/rules, and compares the pages with `loopmap rule`."""

import json
import re
import unittest

from cli_support import ROOT, ScratchTest

PAGES = sorted((ROOT / "docs" / "rules").glob("*.md"))


class RulePages(ScratchTest):
    def check_blocks(self, section):
        for code in re.findall(r"^```mlir\n(.*?)^```", section, re.M | re.S):
            flags = re.match(r"// flags:(.*)", code)
            args = flags[1].split() if flags else []
            result = self.loopmap("check", "--format=json", *args, "-", stdin=code, status=None)
            yield json.loads(result.stdout)["diagnostics"]

    def test_examples_give_the_rule_and_fixes_do_not(self):
        for page in PAGES:
            with self.subTest(page.stem):
                head, *rest = re.split(r"^## (.*)\n", page.read_text(), flags=re.M)
                sections = dict(zip(rest[::2], rest[1::2]))
                self.assertTrue(head.startswith(f"# {page.stem}\n\n"))
                self.assertLessEqual({"Why", "Example", "Fix"}, set(sections))
                examples = list(self.check_blocks(sections["Example"]))
                # No input is meant to cause a crash.
                self.assertTrue(examples or page.stem == "internal-error")
                for found in examples:
                    self.assertIn(page.stem, [finding["rule"] for finding in found])
                for found in self.check_blocks(sections["Fix"]):
                    left = [d for d in found if d["severity"] != "info" or d["rule"] == page.stem]
                    self.assertEqual(left, [])

    def test_the_command_prints_the_pages(self):
        listed = [line.split()[0] for line in self.loopmap("rule").stdout.splitlines()]
        self.assertCountEqual(listed, [page.stem for page in PAGES])
        for page in PAGES:
            self.assertEqual(self.loopmap("rule", page.stem).stdout, page.read_text())


if __name__ == "__main__":
    unittest.main()
