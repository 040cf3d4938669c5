"""`lower --emit llvm` and `amdgcn`, their linked lines, and what AMD's kernels take."""

import json
import os
import re
import subprocess
import unittest
import unittest.mock

from cli_support import ScratchTest, run
from editor import ServerTest, kernel
from ptx_support import EXAMPLES, lower


def launch(body, threads=256, tile=1):
    return f"""!tile = memref<{tile}xf32, #gpu.address_space<workgroup>>
func.func @f(%a: memref<1024xf32>, %n: index) {{
  %c1 = arith.constant 1 : index
  %threads = arith.constant {threads} : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1)
             workgroup(%tile: !tile) {{
    %x = memref.load %a[%t] : memref<1024xf32>
    {body}
    memref.store %y, %a[%t] : memref<1024xf32>
    gpu.terminator
  }}
  return
}}
"""


EXCHANGE = """memref.store %x, %tile[%t] : !tile
    gpu.barrier
    %y = memref.load %tile[%n] : !tile"""


class Commands(ScratchTest):
    def refusal(self, text, *flags):
        return self.loopmap("lower", *flags, "-", stdin=text, status=1).stderr

    def assert_assembles(self, assembly, target):
        done = run("llvm-mc", "-triple=amdgcn-amd-amdhsa", f"-mcpu={target}", "-filetype=null",
                   stdin=assembly)
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_the_examples_compile_for_amd(self):
        for path, target in zip(EXAMPLES, ["gfx90a", "gfx942", "gfx1100"] * len(EXAMPLES)):
            text = path.read_text()
            if "nvgpu." in text or "math." in text:
                continue
            with self.subTest(path.name):
                assembly = run("loopmap", "lower", "--map=auto", "--emit=amdgcn", "--target",
                               target, path)
                self.assertIn("s_endpgm", assembly.stdout, assembly.stderr)
                self.assert_assembles(assembly.stdout, target)

    def test_ops_that_mlir_does_not_convert_compile_for_amd(self):
        def tested(test):
            return f"%p = math.{test} %x : f32\n%y = arith.uitofp %p : i1 to f32"

        for body in [*map(tested, ["isinf", "isnan", "isfinite"]),
                     "%y = memref.atomic_rmw mulf %x, %a[%n] : (f32, memref<1024xf32>) -> f32",
                     "%y = memref.atomic_rmw mulf %x, %tile[%n] : (f32, !tile) -> f32",
                     """%p = arith.cmpf ord, %x, %x : f32
                     cf.assert %p, "a number"
                     %y = arith.negf %x : f32""",
                     """%w = arith.extf %x : f32 to f64
                     %s = gpu.subgroup_reduce add %w : (f64) -> f64
                     %y = arith.truncf %s : f64 to f32"""]:
            with self.subTest(body):
                self.assert_assembles(lower(launch(body), "--emit=amdgcn", "--target=gfx942"),
                                      "gfx942")

    def test_a_block_of_unknown_size_may_be_of_any_size(self):
        text = launch(EXCHANGE).replace("%sx = %threads", "%sx = %n")
        self.assertIn(".max_flat_workgroup_size: 1024",
                      lower(text, "--emit=amdgcn", "--target=gfx942"))

    def test_llvm_reads_its_ir(self):
        for target, convention in ("sm_80", "ptx_kernel"), ("gfx942", "amdgpu_kernel"):
            code = lower(launch(EXCHANGE, tile=256), "--emit=llvm", "--target", target)
            self.assertIn(f"{convention} void @f_kernel", code)
            self.assertEqual(run("opt", "-passes=verify", "-disable-output", stdin=code).stderr, "")

    def test_kernels_of_one_name(self):
        module = "gpu.module @{} {{ gpu.func @k() kernel {{ gpu.return }} }}\n"
        text = module.format("a") + module.format("b")
        assembly = lower(text, "--emit=amdgcn", "--target=gfx942")
        self.assertEqual(re.findall(r"\.amdhsa_kernel (\w+)", assembly), ["k", "k_1"])

    def test_what_cannot_be_had_is_named(self):
        plain, amd = launch(EXCHANGE, tile=256), ("--emit=amdgcn", "--target=gfx942")
        self.assertIn("AMDGCN is for AMD targets", self.refusal(plain, "--emit=amdgcn"))
        self.assertIn("SASS is for NVIDIA targets", self.refusal(plain, "--emit=sass", amd[1]))
        total = "%y = gpu.subgroup_reduce add %x : (f32) -> f32"
        self.assert_assembles(lower(launch(total), *amd), "gfx942")
        self.assertRegex(self.refusal(launch(total, threads=96), *amd), r"whole waves.*\n.*:9:")
        with unittest.mock.patch.dict(os.environ, ROCM_PATH=str(self.folder)):
            self.assertRegex(self.refusal(launch("%y = math.tanh %x : f32"), *amd),
                             r"__ocml_tanh_f32, which needs ROCm.*\n.*:9:")
        with unittest.mock.patch.dict(os.environ, CUDA_HOME=str(self.folder)):
            self.assertIn("SASS needs the CUDA Toolkit's ptxas", self.refusal(plain, "--emit=sass"))

    def test_occupancy_on_amd(self):
        def explain(target, **shape):
            done = self.loopmap("explain", "--format=json", "--target", target, "-",
                                stdin=launch(EXCHANGE, **shape))
            return json.loads(done.stdout)["launches"][0]

        small = explain("gfx942", tile=256)
        self.assertEqual(small["amdgpu"]["lds"], 1024)
        self.assertIn(small["amdgpu"]["vectorRegisters"], range(2, 16))
        self.assertEqual(small["occupancy"],
                         {"blocks": 8, "warps": 32, "maxWarps": 32, "limiter": "warp slots"})
        for target, waves in ("gfx942", 8), ("gfx1100", 32):
            large = explain(target, tile=8192)
            self.assertEqual((large["occupancy"]["warps"], large["occupancy"]["limiter"]),
                             (waves, "shared memory"))
            self.assertEqual(large["amdgpu"]["wavesPerSimd"] * 4, waves)


class LinkedPreview(ServerTest):
    def assert_linked(self, form, target, load, add, store):
        (self.folder / ".loopmap.json").write_text(json.dumps({"target": target}))
        file = self.open(kernel())
        preview = file.request("loopmap/preview", emit=form)
        plain = subprocess.run(["loopmap", "lower", "--emit", form, "--target", target, "-"],
                               input=kernel(), capture_output=True, text=True, check=True).stdout
        self.assertEqual(preview["text"], plain)
        output = plain.splitlines()
        linked = [(output[link["output"]["start"]["line"]], file.at(link["source"]))
                  for link in preview["links"]]
        for instruction, op in (load, "memref.load"), (add, "arith.addf"), (store, "memref.store"):
            self.assertIn(op, next(source for line, source in linked if instruction in line))


class Previews(LinkedPreview):
    def test_llvm(self):
        self.assert_linked("llvm", "sm_80", "load float", "fadd", "store float")

    def test_amdgcn(self):
        self.assert_linked("amdgcn", "gfx942", "global_load", "v_add_f32", "global_store")


if __name__ == "__main__":
    unittest.main()
