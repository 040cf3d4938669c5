"""What a repository with old findings needs: baselines, stale comments, SARIF and diffs."""

import json
import unittest

from cli_support import BROKEN, DUPLICATE, GOOD, LEGACY, WARNED, ScratchTest, entry, kernel, run


class Baselines(ScratchTest):
    def setUp(self):
        super().setUp()
        self.write("src/a.mlir", DUPLICATE + WARNED)
        self.written = self.loopmap("check", "--write-baseline", "base.json", "src")

    def fresh(self):
        found = self.findings("--baseline", "base.json", "src")
        return [(each["file"], each["start"]["line"]) for each in found]

    def test_the_stored_form(self):
        self.assertEqual(self.written.stdout, "")
        self.assertIn("The baseline now holds 2 findings.", self.written.stderr)
        self.assertEqual(json.loads((self.folder / "base.json").read_text()), {
            "version": 1, "findings": [
                {"file": "src/a.mlir", "symbol": "@fill", "rule": "duplicate-processor",
                 "hash": "e0bff79ceee6aa1c", "count": 1},
                {"file": "src/a.mlir", "symbol": "@warned", "rule": "data-race",
                 "hash": "e86fe312675d4fc9", "count": 1}]})

    def test_old_findings_stay_hidden_when_lines_move(self):
        moved = WARNED + "\n// a comment\n" + DUPLICATE.replace("]}", "]} loc(unknown) // why")
        self.write("src/a.mlir", moved.replace("  ", "\t").replace("\n", "\r\n"))
        self.assertEqual(self.fresh(), [])
        elsewhere = run("loopmap", "check", "--baseline=../base.json", self.folder / "src/a.mlir",
                        cwd=self.folder / "src")
        self.assertIn("0 errors, 0 warnings. The baseline hides 2 findings.", elsewhere.stderr)

    def test_new_findings_show(self):
        twice = WARNED + "// -----\n" + WARNED
        self.write("src/a.mlir", DUPLICATE.replace("@fill", "@new") + DUPLICATE + twice)
        self.write("src/b.mlir", DUPLICATE)
        self.assertEqual(self.fresh(), [("src/a.mlir", 10), ("src/a.mlir", 33), ("src/b.mlir", 10)])

    def test_mended_findings_are_counted(self):
        self.write("src/a.mlir", GOOD + WARNED)
        self.assertIn("hides 1 finding. --write-baseline would drop 1",
                      self.loopmap("check", "--baseline=base.json", "src").stderr)

    def test_a_faulty_baseline_is_an_error(self):
        for content, message in [({"version": 2, "findings": []}, "has version 2"),
                                 ({"version": 1, "findings": [{"file": 3}]}, "is not what"),
                                 ("[" * 100000, "is not what"), ("", "is not what")]:
            self.write("base.json", content)
            self.assertIn(message,
                          self.loopmap("check", "--baseline=base.json", "src", status=2).stderr)
        self.loopmap("check", "--baseline=missing.json", "src", status=2)

    def test_nothing_else_is_overwritten(self):
        self.write("notes.txt", "mine")
        for target, paths in [("src/a.mlir", ["src"]), ("notes.txt", ["src"]),
                              ("base.json", ["src", "missing.mlir"])]:
            before = (self.folder / target).read_text()
            self.write("src/b.mlir", DUPLICATE)
            self.loopmap("check", "--write-baseline", target, *paths, status=2)
            self.assertEqual((self.folder / target).read_text(), before)


class UnusedIgnores(ScratchTest):
    def unused(self, text):
        result = self.loopmap("check", "--format=json", "-", stdin=text, status=None)
        return [each for each in json.loads(result.stdout)["diagnostics"]
                if each["rule"] == "unused-ignore"]

    def test_the_fix_removes_only_what_is_unused(self):
        nest = kernel(entry("block_x"), entry("thread_x"), threads=20)
        used = "// loopmap: ignore-file[partial-warp]\n"
        for before, after in [
            ("  // loopmap: ignore[data-race] old\n", ""),
            ("#a = 1 // loopmap: ignore[data-race]\n", "#a = 1\n"),
            ("// loopmap: ignore[data-race] // CHECK: x\n", "// CHECK: x\n"),
            ("// loopmap: ignore-file[data-race, partial-warp]\n", used),
            ("// loopmap: ignore-file[partial-warp, data-race]\n", used),
        ]:
            with self.subTest(before):
                (finding,) = self.unused(before + nest)
                self.assertEqual(finding["severity"], "info")
                (edit,) = finding["fixes"][0]["edits"]
                start, end = ((at["line"] - 1) * len(before) + at["column"] - 1
                              for at in (edit["start"], edit["end"]))
                self.assertEqual(before[:start] + before[end:], after)

    def test_code_that_was_not_checked_is_not_judged(self):
        comment = "// loopmap: ignore[data-race]\n"
        self.assertEqual(len(self.unused(comment + GOOD + BROKEN)), 1)
        for text in [comment + BROKEN, comment + DUPLICATE, "#a = ?\n" + comment + GOOD,
                     comment.replace("ignore", "ignore-file") + GOOD + BROKEN]:
            self.assertEqual(self.unused(text), [], text)


class Reports(ScratchTest):
    def sarif(self, *paths):
        result = self.loopmap("check", "--format=sarif", *paths, status=None)
        return json.loads(result.stdout)["runs"][0], result.stderr

    def test_fingerprints_differ_and_survive_moved_lines(self):
        def fingerprints(text):
            self.write("a.mlir", text)
            return [each["partialFingerprints"] for each in self.sarif(".")[0]["results"]]

        text = "// -----\n".join([DUPLICATE] * 3)
        before = fingerprints(text)
        self.assertEqual(fingerprints("\n\n" + kernel(name="new") + text), before)
        for key in ("primaryLocationLineHash", "loopmap/v1"):
            self.assertEqual(len({each[key] for each in before}), 3)

    def test_real_paths_and_descriptions(self):
        self.write("real/a.mlir", DUPLICATE)
        (self.folder / "link.mlir").symlink_to("real/a.mlir")
        (self.folder / "linked").symlink_to("real")
        for path in ("link.mlir", "linked", "."):
            log, _ = self.sarif(path)
            place = log["results"][0]["locations"][0]["physicalLocation"]
            self.assertEqual(place["artifactLocation"]["uri"], "real/a.mlir")
        for rule in log["tool"]["driver"]["rules"]:
            self.assertTrue(0 < len(rule["fullDescription"]["text"]) <= 1024, rule["id"])

    def test_more_results_than_github_takes(self):
        self.write("a.mlir", "// loopmap: ignore\n" * 25001)
        log, errors = self.sarif(".")
        self.assertEqual(len(log["results"]), 25001)
        (notice,) = log["invocations"][0]["toolExecutionNotifications"]
        self.assertIn("25000", notice["message"]["text"])
        self.assertIn(notice["message"]["text"], errors)

    def test_a_diff_quotes_names_as_git_does(self):
        def headers(diff):
            return sorted(line for line in diff.split("\n") if line.startswith(("--- ", "+++ ")))

        def git(*args):
            return run("git", "-c", "core.quotePath=true", *args, cwd=self.folder).stdout

        for name in ["plain", "a b", "é b", 'q"\\', "t\tn\n\x1b\x7f"]:
            self.write(name + ".mlir", LEGACY)
        git("init")
        git("add", ".")
        ours = self.loopmap("check", "--diff", ".", status=1).stdout
        self.assertEqual(run("git", "apply", stdin=ours, cwd=self.folder).returncode, 0)
        self.assertEqual(headers(ours), headers(git("diff", "--src-prefix=a/", "--dst-prefix=b/")))
        self.assertEqual(len(headers(ours)), 10)


if __name__ == "__main__":
    unittest.main()
