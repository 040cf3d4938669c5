"""What the tests of PTX share."""

import os
import pathlib
import re
import shutil
import subprocess
import unittest

HOME = os.environ.get("CUDA_HOME")
PTXAS = shutil.which("ptxas", path=HOME and os.path.join(HOME, "bin"))
needs_ptxas = unittest.skipUnless(PTXAS, "no ptxas is in CUDA_HOME or on PATH")
EXAMPLES = sorted(path for path in (pathlib.Path(__file__).parents[2] / "examples").glob("*.mlir")
                  if path.name != "mistakes.mlir")


def run(*command, input=None):
    """The standard output of a command that must succeed."""
    done = subprocess.run(command, input=input, capture_output=True, text=True)
    assert done.returncode == 0, f"{command} ended with {done.returncode}:\n{done.stderr}"
    return done.stdout


def lower(text, *flags):
    """Lowers with the flags of the text's `// flags:` line, or else --map, and these."""
    written = re.search(r"^// flags: (.*)", text, re.MULTILINE)
    own = written[1].split() if written else ["--map"]
    return run("loopmap", "lower", *own, *flags, "-", input=text)
