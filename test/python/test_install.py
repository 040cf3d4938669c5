"""What a user gets from `cmake --install` and from the tarball."""

import json
import os
import pathlib
import re
import shutil
import sys
import unittest

from cli_support import DUPLICATE, GOOD, ROOT, ScratchTest, run

BUILD = pathlib.Path(os.environ["LOOPMAP_BUILD"])
CACHE = dict(re.findall(r"^(\w+):\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M))
IS_STATIC = CACHE["LOOPMAP_STATIC"] == "ON"


class Install(ScratchTest):
    def succeed(self, *command):
        result = run(*command, cwd=self.folder)
        self.assertEqual(result.returncode, 0, (result.stdout + result.stderr)[-3000:])
        return result.stdout

    @unittest.skipUnless(IS_STATIC, "only a static build is packaged")
    def test_the_tarball_and_the_wheel_stand_alone(self):
        packed = self.succeed(ROOT / "tools" / "package.sh", BUILD, self.folder)
        tarball, wheel = packed.splitlines()
        self.succeed("tar", "-xzf", tarball, "--strip-components=1")
        self.assertNotRegex(self.succeed("ldd", "bin/loopmap"), "LLVM|MLIR|boost")
        result = run("env", "-i", "bin/loopmap", "check", "-", stdin=DUPLICATE, cwd=self.folder)
        self.assertIn("error[duplicate-processor]", result.stdout)
        notices = (self.folder / "share/doc/loopmap/THIRD_PARTY_NOTICES.txt").read_text()
        self.assertIn("LLVM", notices)
        self.assertIn("Z3", notices)
        self.assertNotIn("z3", self.succeed("ldd", "bin/loopmap"))
        traced = run("env", "-i", "LD_DEBUG=libs", "bin/loopmap", "check",
                     ROOT / "test/cases/deciding/transposed-by-division.mlir", cwd=self.folder)
        self.assertIn("1 kernel: 1 proven", traced.stderr)
        self.assertRegex(traced.stderr, r"calling init: \S*/bin/\.\./lib/loopmap/libz3")
        schema = json.loads((self.folder / "share/loopmap/loopmap.schema.json").read_text())
        self.assertIn("target", schema["properties"])

        self.succeed(sys.executable, "-m", "venv", "--without-pip", "fresh")
        self.succeed(sys.executable, "-m", "pip", "--python", "fresh/bin/python", "install",
                     "--no-index", wheel)
        proven = run("env", "-i", "fresh/bin/loopmap", "check",
                     ROOT / "test/cases/deciding/transposed-by-division.mlir", cwd=self.folder)
        self.assertIn("1 kernel: 1 proven", proven.stderr)
        with self.subTest("pre-commit"):
            self.check_hook_of_the_manual(wheel)

    def check_hook_of_the_manual(self, wheel):
        if not shutil.which("pre-commit", path="/usr/bin"):
            self.skipTest("pre-commit is not installed")
        manual = (ROOT / "docs/ci.md").read_text()
        hook = re.search(r"repos:\n  - repo: local\n.*?(?=```)", manual, re.S)[0]
        self.write("project/.pre-commit-config.yaml",
                   hook.replace("URL-OR-ABSOLUTE-PATH-OF-THE-WHEEL", wheel))
        self.succeed("git", "init", "project")
        # This PATH has no loopmap, and pip asks no index.
        command = ["env", "-i", "PATH=/usr/bin:/bin", f"HOME={self.folder}", "PIP_NO_INDEX=1",
                   "PIP_FIND_LINKS=/usr/share/python-wheels", "pre-commit", "run", "--files"]
        for text, status, said in [(GOOD, 0, "Passed"), (DUPLICATE, 1, "duplicate-processor")]:
            self.write("project/a.mlir", text)
            result = run(*command, "a.mlir", cwd=self.folder / "project")
            self.assertEqual(result.returncode, status, result.stdout + result.stderr)
            self.assertIn(said, result.stdout)

    def test_no_library_is_loaded_from_the_current_folder(self):
        traced = run("env", "-i", "LD_DEBUG=libs", BUILD / "bin/loopmap", "--version",
                     cwd=self.folder)
        tried = re.findall(r"trying file=(.*)", traced.stderr)
        self.assertTrue(tried)
        self.assertEqual([path for path in tried if not path.startswith("/")], [])

    def test_a_downstream_project_gets_the_tool_with_its_dialect(self):
        self.succeed("cmake", "--install", BUILD, "--prefix", self.folder / "prefix")
        toolchain = [
            f"-D{name}={CACHE[name]}"
            for name in ("CMAKE_C_COMPILER", "CMAKE_CXX_COMPILER", "CMAKE_EXE_LINKER_FLAGS")
        ]
        project = ROOT / "test" / "package"
        prefix = f"-DCMAKE_PREFIX_PATH={self.folder}/prefix"
        self.succeed("cmake", "-S", project, "-B", "toy", "-G", "Ninja", prefix, *toolchain)
        self.succeed("cmake", "--build", "toy", "-j", "2")

        sample = project / "sample.mlir"
        plugin = f"--load-dialect-plugin={self.folder}/toy/libToyPlugin.so"
        for program, flags in [("toy/toy-loopmap", []), ("toy/shared-loopmap", [plugin])]:
            with self.subTest(program):
                checked = run(program, "check", "--map", *flags, sample, cwd=self.folder)
                self.assertIn("error[launch-limit]", checked.stdout, checked.stderr)
                lowered = self.succeed(program, "lower", "--map", *flags, sample)
                self.assertRegex(lowered, r"(?s)gpu\.launch.*%v = toy\.sample %j")
        self.assertIn("[unknown-dialect]", self.succeed("toy/shared-loopmap", "check", sample))
        if IS_STATIC:
            refused = run("prefix/bin/loopmap", "check", plugin, sample, cwd=self.folder)
            self.assertEqual(refused.returncode, 2)
            self.assertIn("shared libMLIR", refused.stderr)


if __name__ == "__main__":
    unittest.main()
