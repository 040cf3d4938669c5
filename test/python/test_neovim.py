"""Real Neovim, set up as the manual says, gets a diagnostic, a fix, a hover and a preview."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from editor import ROOT, kernel, mapping

NVIM = os.environ.get("LOOPMAP_NVIM", "nvim")


class Neovim(unittest.TestCase):
    def test_a_session(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        manual = (ROOT / "docs/editors.md").read_text()
        (folder / "init.lua").write_text(re.search(r"```lua\n(.*?)```", manual, re.S)[1])
        source = folder / "a é.mlir"
        source.write_text(kernel(inner=mapping("block_x").replace("{", '{a = "😀", ')))
        private = {name: str(folder) for name in
                   ["XDG_CACHE_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME", "TMPDIR"]}
        run = subprocess.run(
            [NVIM, "--headless", "--clean", "-n", "-u", folder / "init.lua",
             "-l", Path(__file__).with_name("neovim.lua"), source],
            env=os.environ | private, capture_output=True, text=True, timeout=180)
        self.assertEqual(run.returncode, 0, run.stderr)


if __name__ == "__main__":
    probe = [NVIM, "--headless", "--clean", "+exe 'cquit' !has('nvim-0.11')"]
    if not shutil.which(NVIM) or subprocess.run(probe).returncode:
        print("skipped: Neovim 0.11 or later is not on PATH")
        sys.exit(77)
    unittest.main()
