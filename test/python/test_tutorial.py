"""Runs the commands of docs/tutorial.md, and compares what they print. `...` is any lines."""

import re
import subprocess
import unittest

from cli_support import ROOT, ScratchTest

PAGE = (ROOT / "docs/tutorial.md").read_text()


class Tutorial(ScratchTest):
    def test_commands_print_what_the_page_shows(self):
        self.write("smooth.mlir", (ROOT / "examples/smooth.mlir").read_text())
        steps = re.findall(r"^\$ (.*)\n((?:[^$`\n].*\n)*)", PAGE, re.MULTILINE)
        self.assertEqual(len(steps), PAGE.count("\n$ "))
        for command, shown in steps:
            done = subprocess.run(command, shell=True, cwd=self.folder, text=True,
                                  stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
            pattern = r"(?:.*\n)*".join(map(re.escape, shown.split("...\n")))
            self.assertRegex(done.stdout, rf"\A{pattern}\Z", command)
            self.assertEqual(done.returncode, shown.startswith("error"), command)

    def test_its_pictures_exist(self):
        pictures = re.findall(r"\((images/.*?)\)", PAGE)
        self.assertTrue(pictures)
        for name in pictures:
            self.assertTrue((ROOT / "docs" / name).is_file(), name)


if __name__ == "__main__":
    unittest.main()
