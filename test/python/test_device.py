"""`verify --device cuda` against the mock driver, and our declarations against cuda.h."""

import json
import os
import pathlib
import re
import unittest

from cli_support import GOOD, ROOT, run
from ptx_support import EXAMPLES
from mock_driver import MockDriverTest

HOMES = [os.environ.get("CUDA_HOME", ""), "/usr/local/cuda"]
HEADERS = [path for home in filter(None, HOMES) for part in ("", "targets/x86_64-linux")
           if (path := pathlib.Path(home, part, "include/cuda.h")).exists()]


def launch(body, shared=""):
    return f"""func.func @f(%a: memref<32xi32>, %n: index) {{
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %bytes = arith.constant 65536 : i32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%x, %y, %z) in (%sx = %c32, %sy = %c1, %sz = %c1) {shared} {{
    %v = arith.index_cast %x : index to i32
    {body}
    gpu.terminator
  }}
  return
}}
"""


class Device(MockDriverTest):
    def verify(self, text, *flags, **options):
        done = self.on_device("loopmap", "verify", "--device=cuda", "--format=json", *flags, "-",
                              stdin=text, **options)
        done.results = json.loads(done.stdout)["results"] if done.stdout else []
        return done

    def test_examples(self):
        for path in EXAMPLES:
            for policy in ["--map", "--map=auto"] if path.stem not in ("matmul", "smooth") else []:
                with self.subTest(path.name, policy=policy):
                    done = self.verify(path.read_text(), policy)
                    self.assertIn("cuLaunchKernel", [call.name for call in done.calls])
                    self.assert_nothing_leaks(done.calls)

    def test_upstreams_wrong_kernel_differs(self):
        self.verify(GOOD, "--with=upstream")
        text = (ROOT / "examples/row-sum.mlir").read_text()
        done = self.verify(text, "--with=upstream", status=1)
        self.assertEqual(done.results[0]["verdict"], "different")

    def test_times(self):
        [time] = self.verify(GOOD, "--time").results[0]["times"]
        self.assertEqual(time["line"], 6)
        self.assertGreater(time["samples"], 2)
        self.assertTrue(
            0 < time["leastMicroseconds"] <= time["medianMicroseconds"] <= time["mostMicroseconds"])
        self.assertAlmostEqual(time["gigabytesPerSecond"] * time["medianMicroseconds"] * 1000,
                               512 * 32 * 4, delta=1)

    def test_the_device_gives_the_target(self):
        for capability, target in [(75, "sm_75"), (87, "sm_86"), (90, "sm_90")]:
            loads = [call.details for call in self.verify(GOOD, device=capability).calls
                     if call.name == "cuModuleLoadDataEx"]
            self.assertEqual(loads, [[target]])
        self.assertEqual(self.on_device("loopmap", "device", device=90).stdout,
                         "Mock on the CPU, as sm_90\n")

    def test_no_gpu(self):
        self.assertIn("CUDA_ERROR_NO_DEVICE", self.verify(GOOD, device=0, status=3).stderr)
        self.assertIn("needs sm_75 or later", self.verify(GOOD, device=61, status=3).stderr)
        self.on_device("loopmap", "device", device=0, status=3)

    def test_large_dynamic_shared_memory(self):
        space = "#gpu.address_space<workgroup>"
        done = self.verify(launch(f"""%raw = gpu.dynamic_shared_memory : memref<?xi8, {space}>
    %at = arith.constant 65408 : index
    %t = memref.view %raw[%at][] : memref<?xi8, {space}> to memref<32xi32, {space}>
    memref.store %v, %t[%x] : memref<32xi32, {space}>
    gpu.barrier
    %w = memref.load %t[%c1] : memref<32xi32, {space}>
    memref.store %w, %a[%x] : memref<32xi32>""", "dynamic_shared_memory_size %bytes"))
        self.assertIn("cuFuncSetAttribute", [call.name for call in done.calls])

    def test_each_failure_is_reported_at_the_launch(self):
        names = [call.name for call in self.verify(GOOD).calls]
        # The first child only asks for the device, and the last calls come at exit.
        first = names.index("cuInit", 1)
        for number, name in enumerate(names[first:names.index("cuStreamDestroy_v2") + 1], 1):
            if number <= first:
                continue
            with self.subTest(name, number=number):
                done = self.verify(GOOD, fail=number, status=1)
                [result] = done.results
                self.assertEqual((result["verdict"], result["start"]["line"]), ("device-error", 6))
                self.assertIn(name, result["message"])

    @unittest.skipUnless(HEADERS, "there is no cuda.h")
    def test_declarations_agree_with_the_toolkit(self):
        ours = (ROOT / "core/run/runtime/Driver.h").read_text()
        self.assertGreater(len(constants := re.findall(r"(CU\w+) = (\d+)", ours)), 5)
        self.write("check.cpp", "\n".join([
            "#include <cuda.h>", "#include <cstddef>", "#include <type_traits>",
            "#define DRIVER_FUNCTION(name, ...) "
            "static_assert(std::is_same_v<decltype(name), CUresult(__VA_ARGS__)>, #name);",
            '#include "core/run/runtime/Driver.def"',
            *(f"static_assert({name} == {value});" for name, value in constants),
            "static_assert(sizeof(CUlaunchAttribute) == 72 && sizeof(CUtensorMap) == 128);",
            "static_assert(offsetof(CUlaunchAttribute, value) == 8);",
            "static_assert(offsetof(CUlaunchConfig, sharedMemBytes) == 24);",
            "static_assert(offsetof(CUlaunchConfig, numAttrs) == 48);",
            *(f"static_assert(sizeof({name}) == sizeof(int));"
              for name in re.findall(r"enum (\w+)", ours)),
            *(f"static_assert(std::is_same_v<{name}, {type}>);" if "*" not in type else
              f"static_assert(std::is_pointer_v<{name}>);"
              for name, type in re.findall(r"using (\w+) = (.*);", ours))]))
        done = run(os.environ["LOOPMAP_CXX"], "-std=c++17", "-fsyntax-only", f"-I{ROOT}",
                   f"-I{HEADERS[0].parent}", self.folder / "check.cpp")
        self.assertEqual(done.returncode, 0, done.stderr)


if __name__ == "__main__":
    unittest.main()
