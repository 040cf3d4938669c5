"""Makes a small GPU kit, and gives it a dry run."""

import base64
import gzip
import json
import re
import sys
import unittest

from cli_support import ROOT, ScratchTest, run
from stand_in import FOLDER

LOOPS = """func.func @saxpy(%a: f32, %x: memref<16384xf32>, %y: memref<16384xf32>) {
  %n = arith.constant 16384 : index
  scf.forall (%i) in (%n) {
    %v = memref.load %x[%i] : memref<16384xf32>
    %w = arith.mulf %a, %v : f32
    memref.store %w, %y[%i] : memref<16384xf32>
  }
  return
}
"""
CUDA = """// launch: saxpy grid 128,1,1 block 128,1,1
extern "C" __global__ void saxpy(float a, const float *x, float *y) {
  y[blockIdx.x * 128 + threadIdx.x] = a * x[blockIdx.x * 128 + threadIdx.x];
}
"""


class GpuKit(ScratchTest):
    def dry_run(self, status):
        # With no PATH, nothing of MLIR's can be found.
        done = run("env", "PATH=", sys.executable, "kit/run.py", "--dry-run", cwd=self.folder)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return (self.folder / "report.md").read_text()

    def test_dry_run(self):
        self.write("given/kernels/saxpy.mlir", LOOPS)
        self.write("given/kernels/saxpy.cu", CUDA)
        for name in ("forall-dynamic", "reduce-across-blocks", "short-mapping", "triangular"):
            self.write(f"given/cases/lowering/{name}.mlir",
                       (ROOT / f"test/cases/{name}.mlir").read_bytes())
        done = run(sys.executable, "-B", ROOT / "tools/gpu_kit/make.py", f"{FOLDER}/libcuda.so.1",
                   "kit", "--shared=given", "--nests=40", cwd=self.folder)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("67108864", (self.folder / "kit/real/saxpy/policy0.h").read_text())
        report = self.dry_run(0)
        self.assertIn("no GPU took part", report)
        counts = re.findall(r"\| (\w+) \| (\d+) \| \d+ \|", report)
        self.assertEqual([group for group, count in counts if int(count) > 2],
                         ["examples", "lowering", "generated"])
        self.assertRegex(report, r"short-mapping.*mapping-count")
        self.assertRegex(report, r"\| saxpy 16384 \| auto \| \d")

        path = self.folder / "kit/cases.json.gz"
        [case] = [case for case in json.loads(gzip.decompress(path.read_bytes()))
                  if case["name"] == "examples/saxpy.mlir @saxpy"]
        [_, result] = [each for each in case["arguments"] if "after" in each]
        spoilt = bytes(4) + base64.b64decode(result["after"])[4:]
        result["after"] = base64.b64encode(spoilt).decode()
        path.write_bytes(gzip.compress(json.dumps([case]).encode()))
        self.assertRegex(self.dry_run(1), r"%y: element 0 is [\d.]+, not 0.0")


if __name__ == "__main__":
    unittest.main()
