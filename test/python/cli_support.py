"""Runs the loopmap executable on files in a scratch folder."""

import json
import pathlib
import subprocess
import tempfile
import unittest

ROOT = pathlib.Path(__file__).resolve().parents[2]


def run(*command, stdin=b"", cwd=None):
    """The output is decoded without touching line ends or stray bytes."""
    if isinstance(stdin, str):
        stdin = stdin.encode(errors="surrogateescape")
    result = subprocess.run(
        [str(part) for part in command], input=stdin, cwd=cwd, capture_output=True, timeout=300
    )
    result.stdout = result.stdout.decode(errors="surrogateescape")
    result.stderr = result.stderr.decode(errors="surrogateescape")
    return result


def mlir_opt(text, *flags):
    return run("mlir-opt", "--allow-unregistered-dialect", "--split-input-file", *flags, stdin=text)


def entry(processor):
    return f"#gpu.loop_dim_map<processor = {processor}, map = (d0) -> (d0), bound = (d0) -> (d0)>"


def legacy_entry(number):
    identity = "affine_map<(d0) -> (d0)>"
    return f"{{processor = {number}, map = {identity}, bound = {identity}}}"


def kernel(outer=None, inner=None, threads=32, name="fill"):
    """Two nested loops, whose mappings stand on lines 10 (inner) and 11 (outer)."""
    outer, inner = (f" {{mapping = [{given}]}}" if given else "" for given in (outer, inner))
    return f"""func.func @{name}(%a: memref<512x{threads}xf32>, %v: f32) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = arith.constant 512 : index
  %columns = arith.constant {threads} : index
  scf.parallel (%i) = (%c0) to (%rows) step (%c1) {{
    scf.parallel (%j) = (%c0) to (%columns) step (%c1) {{
      memref.store %v, %a[%i, %j] : memref<512x{threads}xf32>
      scf.reduce
    }}{inner}
  }}{outer}
  return
}}
"""


GOOD = kernel(entry("block_x"), entry("thread_x"))
DUPLICATE = kernel(entry("block_x"), entry("block_x"))
LEGACY = kernel(legacy_entry(0), legacy_entry(3))
# A warning: all threads store the same value.
WARNED = """func.func @warned(%a: memref<f32>, %v: f32) { scf.forall (%i) in (32) {
  memref.store %v, %a[] : memref<f32> } {mapping = [#gpu.thread<x>]}
  return
}
"""
BROKEN = "func.func @broken(?) {\n  %t = gpu.thread_id x\n  return\n}\n"


class ScratchTest(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = pathlib.Path(scratch.name)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            content = json.dumps(content)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def loopmap(self, *args, status=0, stdin=b""):
        result = run("loopmap", *args, stdin=stdin, cwd=self.folder)
        if status is not None:
            self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result

    def findings(self, *args, stdin=b""):
        """The errors and warnings. Advice is left out, as it depends on the target."""
        result = self.loopmap("check", "--format", "json", *args, status=None, stdin=stdin)
        found = [d for d in json.loads(result.stdout)["diagnostics"] if d["severity"] != "info"]
        self.assertEqual(result.returncode, any(d["severity"] == "error" for d in found))
        return found

    def rules(self, text, *args):
        return [finding["rule"] for finding in self.findings("-", *args, stdin=text)]
