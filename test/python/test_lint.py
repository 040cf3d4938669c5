"""`loopmap check` as a team's CI uses it: folders, formats, configuration and fixes."""

import json
import os
import pty
import stat
import subprocess
import time
import unittest

from cli_support import (
    DUPLICATE, GOOD, LEGACY, WARNED, ScratchTest, entry, kernel, mlir_opt, run
)


class Usage(ScratchTest):
    def test_misspellings_get_a_suggestion(self):
        self.write("a.mlir", GOOD)
        for args, meant in [
            ("chekc a.mlir", "check"),
            ("check --fromat json a.mlir", "--format"),
            ("check --format jsno a.mlir", "json"),
            ("check --target sm80 a.mlir", "sm_80"),
            ("check --lowering upstrem a.mlir", "upstream"),
            ("check --map=innermost a.mlir", "innermost-first"),
            ("lower --levels block,thraed a.mlir", "thread"),
            ("rule duplicate-procesor", "duplicate-processor"),
        ]:
            with self.subTest(args):
                result = self.loopmap(*args.split(), status=2)
                self.assertIn(f"did you mean '{meant}'?", result.stderr)
                self.assertEqual(result.stdout, "")

    def test_wrong_usage_is_status_2(self):
        self.write("a.mlir", GOOD)
        for args in [
            "", "check", "lower", "lower a.mlir a.mlir", "lower missing.mlir", "explain .",
            "check --fix --diff a.mlir", "map -i -", "lower --block 0 a.mlir",
            "lower --grid 1,2,3,4 a.mlir", "lower --for-dims 1 a.mlir",
            "lower --for-dims 1,1 --with upstream a.mlir", "lower a.mlir -o no/such/folder",
        ]:
            with self.subTest(args):
                self.assertNotEqual(self.loopmap(*args.split(), status=2).stderr, "")

    def test_every_command_has_help_with_examples(self):
        overview = self.loopmap("--help").stdout.splitlines()
        commands = [line.split()[0] for line in overview if line.startswith("  ")]
        self.assertLessEqual({"check", "map", "explain", "lower", "rule"}, set(commands))
        for command in commands:
            examples = self.loopmap(command, "--help").stdout.split("EXAMPLES:")[1]
            self.assertIn(f"loopmap {command}", examples)
        self.assertRegex(self.loopmap("--version").stdout, r"^loopmap [\d.]+ \(MLIR 22\.")

    def test_a_full_disk_is_reported(self):
        with open("/dev/full", "w") as full:
            result = subprocess.run(["loopmap", "rule"], stdout=full, stderr=subprocess.PIPE)
        self.assertEqual(result.returncode, 2)
        self.assertIn(b"cannot write", result.stderr)


class Folders(ScratchTest):
    def test_order_is_stable_and_each_file_counts_once(self):
        names = sorted(f"src/{n % 7}/{n}.mlir" for n in range(40))
        for n, name in enumerate(names):
            padding = "".join(kernel(name=f"pad{i}") for i in range(200 if n == 3 else n % 3))
            self.write(name, DUPLICATE + padding)
        self.write("src/notes.txt", "not MLIR")
        self.write("src/.hidden/a.mlir", DUPLICATE)
        (self.folder / "src/cycle").symlink_to(self.folder / "src")
        (self.folder / "src/link.mlir").symlink_to(self.folder / names[0])
        self.assertEqual([d["file"] for d in self.findings(names[5], ".")], names)
        summary, kernels = self.loopmap("check", "src", status=1).stderr.splitlines()[-2:]
        self.assertEqual(kernels, "40 kernels: 0 proven, 40 faulty, 0 not decided")
        self.assertTrue(summary.startswith("Checked 40 files: 40 errors, 0 warnings"), summary)

    def test_a_bad_file_does_not_stop_the_rest(self):
        self.write("a.mlir", os.urandom(200))
        (self.folder / "b.mlir").symlink_to("nowhere")
        self.write("c.mlir", DUPLICATE)
        result = self.loopmap("check", "--format=concise", "missing.mlir", ".", status=2)
        self.assertIn("cannot read 'missing.mlir'", result.stderr)
        self.assertIn("cannot read 'b.mlir'", result.stderr)
        self.assertRegex(result.stdout, r"a\.mlir:\d+:\d+: error")
        self.assertRegex(result.stdout, r"c\.mlir:10:\d+: error\[duplicate-processor\]")

    def test_finding_no_file_is_an_error(self):
        self.assertIn("no .mlir file found", self.loopmap("check", ".", status=2).stderr)

    def test_unmapped_nests_are_counted(self):
        text = kernel() + kernel(name="second")
        for command in ("check", "lower", "explain"):
            result = self.loopmap(command, "-", stdin=text)
            self.assertIn("passed over 2 unmapped nests; --map takes them in", result.stderr)
            self.assertNotIn("unmapped", self.loopmap(command, "--map", "-", stdin=text).stderr)

    def test_progress_shows_on_a_terminal_and_is_wiped(self):
        self.write("a.mlir", GOOD)
        os.mkfifo(self.folder / "slow.mlir")
        reader, writer = pty.openpty()
        with subprocess.Popen(["loopmap", "check", "a.mlir", "slow.mlir"], cwd=self.folder,
                              stdout=subprocess.DEVNULL, stderr=writer):
            with open(self.folder / "slow.mlir", "w") as slow:
                time.sleep(0.2)
                slow.write(GOOD)
        os.close(writer)
        with open(reader, "rb", buffering=0) as terminal:
            self.assertRegex(terminal.read(4096),
                             rb"\rChecked \d of 2 files\r\x1b\[KChecked 2 files")

    def test_warnings_as_errors(self):
        self.loopmap("check", "-", stdin=WARNED)
        self.loopmap("check", "--warnings-as-errors", "-", stdin=WARNED, status=1)


class Formats(ScratchTest):
    NAME = "é dir/a,b:c%\n::error::x.mlir"

    def test_json_counts_code_points_from_one(self):
        text = DUPLICATE.replace("    } {mapping", '    } {note = "é😀", mapping')
        (finding,) = self.findings("-", stdin=text)
        line = text.splitlines()[9]
        self.assertEqual((finding["start"]["line"], finding["end"]["line"]), (10, 10))
        marked = line[finding["start"]["column"] - 1:finding["end"]["column"] - 1]
        self.assertEqual(marked, "block_x")
        self.assertEqual(finding["notes"][0]["start"]["line"], 11)
        self.assertEqual(set(finding["fixes"][0]["edits"][0]), {"start", "end", "text"})

    def test_an_upstream_fault_offers_the_kernel(self):
        (finding,) = self.findings("--map", "-", stdin=kernel(threads=2048))
        fixes = {fix["title"]: fix["safe"] for fix in finding["fixes"]}
        self.assertIs(fixes["Replace with gpu.launch"], False)

    def test_sarif(self):
        self.write(self.NAME, DUPLICATE + "func.func @g(")
        log = json.loads(self.loopmap("check", "--format=sarif", ".", status=1).stdout)
        self.assertEqual(log["version"], "2.1.0")
        (sarif,) = log["runs"]
        results = [result for result in sarif["results"] if result["level"] == "error"]
        self.assertEqual([r["ruleId"] for r in results], ["duplicate-processor", "syntax"])
        rules = {rule["id"] for rule in sarif["tool"]["driver"]["rules"]}
        self.assertLessEqual({result["ruleId"] for result in sarif["results"]}, rules)
        place = results[0]["locations"][0]["physicalLocation"]
        self.assertEqual(
            place["artifactLocation"]["uri"], "%C3%A9%20dir/a%2Cb%3Ac%25%0A%3A%3Aerror%3A%3Ax.mlir"
        )
        self.assertEqual(place["region"]["startColumn"], self.findings(".")[0]["start"]["column"])
        self.assertTrue(results[0]["relatedLocations"] and results[0]["fixes"])

    def test_github_escapes_users_text(self):
        self.write(self.NAME, DUPLICATE)
        lines = self.loopmap("check", "--format=github", ".", status=1).stdout.splitlines()
        (line,) = [line for line in lines if not line.startswith("::notice ")]
        properties, message = line.removeprefix("::error ").split("::", 1)
        self.assertEqual(
            properties.split(",")[:3],
            ["file=é dir/a%2Cb%3Ac%25%0A%3A%3Aerror%3A%3Ax.mlir", "line=10", "endLine=10"],
        )
        self.assertIn("%0A", message)
        self.assertNotRegex(message, "%(?!25|0A)")

    def test_text_shows_the_line_and_neither_obeys_nor_floods(self):
        padding = "\t" + " " * 5000
        text = DUPLICATE.replace("    } {mapping", padding + '} {a = "世\x1b[2J", mapping')
        lines = self.loopmap("check", "-", stdin=text, status=1).stdout.splitlines()
        lines = lines[[line.startswith("error[") for line in lines].index(True):]
        source, carets = lines[2:4]
        self.assertNotIn("\x1b", source)
        self.assertLess(len(source), 200)
        # The one wide character takes two columns.
        self.assertEqual(carets.index("^") - 1, source.index("block_x"))
        self.assertEqual(carets.count("^"), len("block_x"))

    def test_colour_only_on_a_terminal(self):
        self.write("a.mlir", DUPLICATE)

        def on_terminal(**variables):
            reader, writer = pty.openpty()
            environment = {"PATH": os.environ["PATH"], "TERM": "xterm", **variables}
            subprocess.run(
                ["loopmap", "check", "--format=concise", "a.mlir"],
                cwd=self.folder, env=environment, stdout=writer, stderr=writer,
            )
            os.close(writer)
            with open(reader, "rb", buffering=0) as terminal:
                return terminal.read(4096)

        self.assertIn(b"\x1b[", on_terminal())
        self.assertNotIn(b"\x1b[", on_terminal(NO_COLOR="1"))
        self.assertNotIn("\x1b", self.loopmap("check", "a.mlir", status=1).stdout)


class Encodings(ScratchTest):
    def test_files_as_people_save_them(self):
        clean = ("func.func @f(%a: i32) { arith.addi }\n" + DUPLICATE).encode()
        expected = self.findings("-", stdin=clean)
        self.assertEqual([d["rule"] for d in expected], ["syntax", "duplicate-processor"])
        for name, content in {
            "BOM": b"\xef\xbb\xbf" + clean,
            "CRLF": clean.replace(b"\n", b"\r\n"),
            "tabs": clean.replace(b"  ", b"\t\t"),
            "Latin-1": clean.replace(b"return\n", b"return // caf\xe9\n"),
            "no final newline": clean.rstrip(),
            "non-ASCII name": clean.replace(b"@fill", '@"füllen"'.encode()),
        }.items():
            with self.subTest(name):
                self.assertEqual(self.findings("-", stdin=content), expected)

    def test_bytecode_is_read_and_never_overwritten(self):
        def assemble(text):
            return run("mlir-opt", "--emit-bytecode", stdin=text).stdout.encode(
                errors="surrogateescape")

        self.assertEqual(self.rules(assemble(DUPLICATE)), ["duplicate-processor"])
        self.assertIn("gpu.launch", self.loopmap("lower", "-", stdin=assemble(GOOD)).stdout)
        file = self.write("a.mlirbc", assemble(kernel()))
        self.assertIn("bytecode", self.loopmap("map", "-i", file, status=2).stderr)
        self.assertEqual(file.read_bytes(), assemble(kernel()))
        self.loopmap("check", "-", stdin=assemble(GOOD)[:99], status=2)

    def test_other_kinds_of_file_name_the_cause(self):
        for cause, content in {
            "UTF-16": GOOD.encode("utf-16"),
            "colour code": GOOD.replace("return", "\033[1mreturn\033[0m").encode(),
        }.items():
            for command in ("check", "map", "explain", "lower"):
                with self.subTest(cause=cause, command=command):
                    result = self.loopmap(command, "-", stdin=content, status=1)
                    self.assertIn(cause, result.stdout + result.stderr)


class Configuration(ScratchTest):
    WIDE = kernel(threads=2048)

    def test_the_nearest_file_wins_and_flags_beat_it(self):
        self.write(".loopmap.json", {"map": "outermost-first"})
        self.write("own/.loopmap.json", {"map": "outermost-first", "lowering": "loopmap"})
        self.write("plain/.loopmap.json", {})
        for folder in ("a/b", "own", "plain"):
            self.write(f"{folder}/k.mlir", self.WIDE)
        self.assertEqual([d["file"] for d in self.findings(".")], ["a/b/k.mlir"])
        self.assertEqual(len(self.findings("--lowering=upstream", ".")), 2)
        self.assertEqual(self.findings("--map=off", "."), [])
        self.assertIn("gpu.launch", self.loopmap("lower", "a/b/k.mlir").stdout)

    def test_target_and_policy(self):
        self.write(".loopmap.json", b'\xef\xbb\xbf{"target": "gfx90a", "map": "innermost-first"}')
        deep = kernel(entry("block_x"), entry("thread_z"), threads=128)
        self.assertEqual(self.rules(deep), [])
        self.assertEqual(self.rules(deep, "--target=sm_80"), ["launch-limit"])
        flat = "func.func @f() {\n  scf.forall (%i, %j) in (4, 4) {}\n  return\n}\n"
        self.assertIn("[#gpu.block<y>, #gpu.block<x>]", self.loopmap("map", "-", stdin=flat).stdout)

    def test_severities(self):
        rules = {"duplicate-processor": "warning", "data-race": "off"}
        self.write(".loopmap.json", {"rules": rules})
        found = self.findings("-", stdin=DUPLICATE + WARNED)
        self.assertEqual([(d["rule"], d["severity"]) for d in found], list(rules.items())[:1])
        self.assertEqual(self.loopmap("lower", "-", stdin=DUPLICATE, status=1).stdout, "")

    def test_excludes(self):
        self.write(".loopmap.json", {"exclude": ["vendor/", "*.gen.mlir", "/top.mlir", "t/**/x*"]})
        kept = ["sub/t/x.mlir", "sub/top.mlir", "t/a/y.mlir", "vendored.mlir"]
        left = ["sub/vendor/a.mlir", "sub/a.gen.mlir", "top.mlir", "t/x.mlir", "t/a/b/x1.mlir"]
        for name in kept + left:
            self.write(name, DUPLICATE)
        self.assertEqual([d["file"] for d in self.findings(".")], kept)
        self.assertEqual(len(self.findings(*left)), len(left))
        self.assertEqual(self.findings("--force-exclude", *left), [])

    def test_faults_name_the_file_and_the_remedy(self):
        self.write("sub/a.mlir", GOOD)
        self.write("z.mlir", DUPLICATE)
        for content, message in [
            ({"targte": "sm_80"}, "did you mean 'target'?"),
            ({"target": "sm_8O"}, "did you mean 'sm_80'?"),
            ({"rules": {"launch-limits": "off"}}, "did you mean 'launch-limit'?"),
            ({"rules": {"syntax": "warn"}}, "did you mean 'warning'?"),
            ({"target": 80}, "expected a string"),
            ({"exclude": "vendor"}, "expected a list"),
            ({"exclude": ["[a"]}, "'[a'"),
            ({"load-dialect-plugin": "a.so"}, "unknown key"),
            ('{\n"target": }', "not valid JSON: [2:"),
            ("[" * 100000, "brackets"),
            ("{}".encode("utf-16"), "UTF-8"),
        ]:
            with self.subTest(message):
                self.write("sub/.loopmap.json", content)
                result = self.loopmap("check", ".", status=2)
                self.assertIn("sub/.loopmap.json: ", result.stderr)
                self.assertIn(message, result.stderr)
                self.assertIn("z.mlir:10:", result.stdout)

    def test_every_choice_in_the_schema_is_accepted(self):
        keys = json.loads(self.loopmap("schema").stdout)["properties"]
        self.assertEqual(set(keys), {"$schema", "target", "lowering", "map", "mlirVersion",
                                     "reassociate", "rules", "exclude", "dialects", "ops"})
        configs = [{key: choice} for key in keys for choice in keys[key].get("enum", [])]
        configs.append({"rules": dict.fromkeys(keys["rules"]["properties"], "info")})
        for n, config in enumerate(configs):
            self.write(f"{n}/.loopmap.json", config)
            self.write(f"{n}/a.mlir", "")
        self.assertIn(f"Checked {len(configs)} files", self.loopmap("check", ".").stderr)


def edit_line(text, number, change):
    lines = text.split("\n")
    lines[number - 1] = change.replace("@@", lines[number - 1])
    return "\n".join(lines)


class Comments(ScratchTest):
    def assert_rules(self, text, rules):
        for ending in ["\n", "\r\n", "\r"]:
            with self.subTest(text=text, ending=ending):
                self.assertEqual(self.rules(text.replace("\n", ending)), rules)

    def test_ignore(self):
        ignore = "// loopmap: ignore[syntax, duplicate-processor]"
        for line, change, rules in [
            (10, f"@@ {ignore}", []),
            (10, f"{ignore} on purpose\n// another comment\n@@", []),
            (1, "// loopmap: ignore-file[duplicate-processor]\n@@", []),
            (9, f"@@ {ignore}", ["duplicate-processor"]),
            (10, "@@ // loopmap: ignore[syntax]", ["duplicate-processor"]),
            (10, f'}} {{a = "{ignore}", mapping = [{entry("block_x")}]}}', ["duplicate-processor"]),
            (10, "@@ // loopmap: ignore", ["duplicate-processor", "invalid-ignore"]),
        ]:
            self.assert_rules(edit_line(DUPLICATE, line, change), rules)

    def test_a_misspelt_rule_gets_a_suggestion(self):
        (finding,) = self.findings("-", stdin="// loopmap: ignore-file[sintax]\n")
        self.assertIn("did you mean 'syntax'?", finding["message"])

    def test_announced_errors(self):
        for line, change, rules in [
            (7, "// expected-error @+1 {{cannot redefine}}\n@@", []),
            (7, "// expected-error@below {{a}}\n// expected-note@below {{b}}\n@@", []),
            (6, "@@\n// expected-error-re @above {{a}}", []),
            (10, "@@ // expected-error {{a}}", []),
            (8, "// expected-error @+1 {{about the store}}\n@@", ["duplicate-processor"]),
            (7, "// expected-warning @+1 {{a}}\n@@", ["duplicate-processor"]),
            (1, "// expected-error @-9 {{a}}\n@@", ["duplicate-processor"]),
        ]:
            self.assert_rules(edit_line(DUPLICATE, line, change), rules)
        wrapped = edit_line(DUPLICATE, 7, "// expected-error @+1 {{a}}\n@@")
        self.assert_rules(wrapped.replace(" step", "\n        step"), [])
        broken = "// expected-error @+1 {{expected}}\nfunc.func @f() { arith.addi\n// -----\n"
        self.assertEqual(self.rules(broken + DUPLICATE), ["duplicate-processor"])

    def test_a_warning_of_mlir_shows_unless_it_is_announced(self):
        text = """module attributes {transform.with_named_sequence} {
  transform.named_sequence @s(%f: !transform.any_op {transform.consumed}) {
    transform.yield
  } loc("elsewhere.py":9:9)
}
"""
        (found,) = self.findings("-", stdin=text)
        self.assertEqual((found["rule"], found["severity"], found["start"]["line"]),
                         ("syntax", "warning", 2))
        self.assertIn(found["message"], mlir_opt(text).stderr)
        self.assert_rules(edit_line(text, 2, "// expected-warning @below {{consumed}}\n@@"), [])
        self.assertEqual(self.loopmap("map", "-", stdin=text + kernel()).stdout, text + GOOD)
        self.assertEqual(self.loopmap("check", "--fix", "-", stdin=text + LEGACY).stdout,
                         text + GOOD)


class Rewriting(ScratchTest):
    def test_writes_keep_the_mode_line_ends_and_links(self):
        def as_saved(text):
            return b"\xef\xbb\xbf// caf\xe9\r\n" + text.replace("\n", "\r\n").rstrip().encode()

        (self.folder / "link.mlir").symlink_to("real/a.mlir")
        for args, before in [(["check", "--fix"], LEGACY), (["map", "-i"], kernel())]:
            with self.subTest(args):
                real = self.write("real/a.mlir", as_saved(before))
                real.chmod(0o751)
                with real.open("rb") as opened_before:
                    self.loopmap(*args, "link.mlir")
                    self.assertEqual(opened_before.read(), as_saved(before))
                self.assertEqual(real.read_bytes(), as_saved(GOOD))
                self.assertEqual(stat.S_IMODE(real.stat().st_mode), 0o751)
                self.assertTrue((self.folder / "link.mlir").is_symlink())
                self.assertEqual(os.listdir(real.parent), ["a.mlir"])

    def test_a_fix_keeps_the_comments_in_what_it_replaces(self):
        text = LEGACY.replace("{processor", "{ // Why.\n processor")
        fixed = self.loopmap("check", "--fix", "-", stdin=text).stdout
        self.assertEqual(fixed.count("// Why.\n"), 2)
        self.assertEqual(mlir_opt(fixed).stdout, mlir_opt(GOOD).stdout)

    def test_only_safe_fixes_in_files_that_parse(self):
        ignored = "// loopmap: ignore-file[legacy-mapping]\n" + LEGACY
        for text in (DUPLICATE, LEGACY + "func.func @g(", ignored):
            path = self.write("a.mlir", text)
            self.loopmap("check", "--fix", "a.mlir", status=None)
            self.assertEqual(path.read_text(), text)

    def test_the_diff_is_what_fix_does(self):
        def two(text):
            return text + text.replace("@fill", "@second")

        path = self.write("a b/c.mlir", two(LEGACY))
        diff = self.loopmap("check", "--diff", ".", status=1).stdout
        self.assertEqual(path.read_text(), two(LEGACY))
        self.assertEqual(run("git", "apply", stdin=diff, cwd=self.folder).returncode, 0)
        self.assertEqual(path.read_text(), two(GOOD))
        self.assertEqual(self.loopmap("check", "--diff", ".").stdout, "")

    def test_fix_filters_standard_input(self):
        for text in (LEGACY, GOOD):
            self.assertEqual(self.loopmap("check", "--fix", "-", stdin=text).stdout, GOOD)

    def test_a_refusal_writes_nothing(self):
        broken = kernel() + "// -----\nfunc.func @g("
        path = self.write("a.mlir", broken)
        output = self.write("out.mlir", "kept")
        for args in ("map", "map -i", "lower --map", "lower --map -o out.mlir"):
            self.assertEqual(self.loopmap(*args.split(), "a.mlir", status=1).stdout, "")
        self.assertEqual((path.read_text(), output.read_text()), (broken, "kept"))

    def test_lower_writes_a_file(self):
        self.assertEqual(self.loopmap("lower", "-", "-o", "out.mlir", stdin=GOOD).stdout, "")
        self.assertIn("gpu.launch", mlir_opt((self.folder / "out.mlir").read_text()).stdout)


if __name__ == "__main__":
    unittest.main()
