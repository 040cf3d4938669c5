"""Makes a small GPU kit, and gives it a dry run."""

import base64
import gzip
import json
import re
import sys
import unittest

from cli_support import ROOT, ScratchTest, run
from mock_driver import FOLDER

# It finds fault with the case that the kit numbers 2, but says so only at the end.
SANITIZER = """#!{python}
import subprocess, sys
subprocess.run(sys.argv[3:])
if int(sys.argv[-2]) <= 2 < int(sys.argv[-1]):
    sys.exit("========= Invalid __global__ write")
"""
CHOSEN = ("examples/(saxpy|row-sum)|cases/(forall-dynamic|reduce-across|short-mapping|triangular)"
          "|right/(copy-|result-alignment|library-names)|nests |kernels/sum|models/mlp")


class GpuKit(ScratchTest):
    def dry_run(self, *flags, status=0, device=80):
        # With no PATH, nothing of MLIR's can be found.
        log = self.write("log", "")
        done = run("env", "PATH=", f"MOCK_CUDA_DEVICE={device}", f"MOCK_CUDA_LOG={log}",
                   sys.executable, "kit/run.py", "--dry-run", *flags, cwd=self.folder)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stdout

    def make(self, *flags):
        done = run(sys.executable, "-B", ROOT / "tools/gpu_kit/make.py", f"{FOLDER}/libcuda.so.1",
                   "kit", *flags, cwd=self.folder)
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_dry_run(self):
        self.make("--targets=sm_80", f"--only={CHOSEN}", "--nests=20")
        self.assertIn("67108864", (self.folder / "kit/sm_80/real/sum/policy0.h").read_text())
        report = self.dry_run()
        self.assertEqual((self.folder / "report.md").read_text(), report)
        self.assertIn("no GPU took part", report)
        counts = re.findall(r"\| (\w+) \| (\d+) \| \d+ \|", report)
        self.assertEqual([group for group, count in counts if int(count) > 2],
                         ["examples", "lowering", "right", "generated"])
        self.assertRegex(report, r"short-mapping.*mapping-count")
        self.assertRegex(report, r"\| sum 16384 \| auto \| \d")
        for form in ("Triton", "auto"):
            self.assertRegex(report, rf"\| mlp \S+ \| {form} \| \d.*% \|  \|  \|")
        # Each form of the sum allocates its scratch, and none between its two events.
        timed = (self.folder / "log").read_text().split("cuEventRecord\n")[1::2]
        self.assertGreater(len(timed), 8)
        self.assertEqual({name for each in timed for name in re.findall(r"\bcu[A-Z]\w+", each)},
                         {"cuLaunchKernel"})

    def test_targets_and_faults(self):
        self.make("--targets=sm_75,sm_86", "--only=examples/(saxpy|row-sum|stencil)", "--nests=0")
        for device, target in [(80, "sm_75"), (90, "sm_86")]:
            self.assertIn(f"as {target}", self.dry_run(device=device))
            log = (self.folder / "log").read_text()
            self.assertEqual(set(re.findall(r"sm_\d+", log)), {target})
        self.dry_run(device=70, status=3)

        path = self.folder / "kit/cases.json.gz"
        cases = json.loads(gzip.decompress(path.read_bytes()))
        sanitizer = self.write("sanitizer", SANITIZER.format(python=sys.executable))
        sanitizer.chmod(0o755)
        report = self.dry_run(f"--sanitizer={sanitizer}", status=1)
        self.assertEqual(re.findall(r"- `(.*)`: .*Invalid", report), [cases[2]["name"]])

        [case] = [case for case in cases if case["name"] == "examples/saxpy.mlir @saxpy"]
        [_, result] = [each for each in case["arguments"] if "after" in each]
        spoilt = bytes(4) + base64.b64decode(result["after"])[4:]
        result["after"] = base64.b64encode(spoilt).decode()
        path.write_bytes(gzip.compress(json.dumps([case]).encode()))
        self.assertRegex(self.dry_run(status=1), r"%y: element 0 is [\d.]+, not 0.0")


if __name__ == "__main__":
    unittest.main()
