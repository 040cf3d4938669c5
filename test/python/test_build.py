"""Libraries of `loopmap build`, called from C and Python through the stand-in driver."""

import ctypes
import math
import os
import re
import subprocess
import sys
import unittest

from cli_support import ROOT, run
from stand_in import ALL_RELEASES, StandInTest

CC = os.environ["LOOPMAP_CC"]
KERNELS = """
func.func @scale(%by: f32, %x: memref<?xf32>, %y: memref<?xf32, strided<[?]>>) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %n = memref.dim %x, %c0 : memref<?xf32>
  %t = memref.alloc(%n) : memref<?xf32>
  scf.for %i = %c0 to %n step %c1 {
    %v = memref.load %x[%i] : memref<?xf32>
    %w = arith.mulf %v, %by : f32
    memref.store %w, %t[%i] : memref<?xf32>
    memref.store %w, %y[%i] : memref<?xf32, strided<[?]>>
  }
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%s = %zero) -> f32 {
    %v = memref.load %t[%i] : memref<?xf32>
    %next = arith.addf %s, %v fastmath<reassoc> : f32
    scf.yield %next : f32
  }
  memref.dealloc %t : memref<?xf32>
  return %sum : f32
}
func.func @twice(%x: memref<100xi32>) {
  affine.for %i = 0 to 100 {
    %v = affine.load %x[%i] : memref<100xi32>
    %w = arith.addi %v, %v : i32
    affine.store %w, %x[%i] : memref<100xi32>
  }
  return
}
"""
SCALE = """
float x[1000], y[2000] = {0}, sum = 0;
for (int i = 0; i < 1000; ++i) x[i] = i;
int status = scale(2, x, COUNT, OUT, COUNT, 2, &sum);
printf("%d %g %g %g|%s", status, y[1998], y[1999], sum, k_last_error());
"""
ON_DEVICE = """
void *driver = dlopen("libcuda.so.1", RTLD_NOW), *context, *stream;
#define CALL(name, ...) ((int (*)())dlsym(driver, #name))(__VA_ARGS__)
int32_t x[100] = {[99] = 21}, *d;
CALL(cuInit, 0);
CALL(cuDevicePrimaryCtxRetain, &context, 0);
CALL(cuCtxSetCurrent, context);
CALL(cuStreamCreate, &stream, 1);
CALL(cuMemAlloc_v2, &d, sizeof x);
CALL(cuMemcpyHtoDAsync_v2, d, x, sizeof x, stream);
int status = twice_device(d, stream);
CALL(cuMemcpyDtoHAsync_v2, x, d, sizeof x, stream);
CALL(cuStreamSynchronize, stream);
printf("%d %d", status, x[99]);
"""


class Build(StandInTest):
    def program(self, body, *flags):
        self.loopmap("build", self.write("k.mlir", KERNELS), "-o", "libk.so")
        self.write("main.c", '#include "k.h"\n#include <dlfcn.h>\n#include <stdio.h>\n'
                   f"int main(void) {{{body}}}")
        done = run(CC, "main.c", *flags, "-L.", "-lk", "-Wl,-rpath,$ORIGIN", "-o", "main",
                   cwd=self.folder)
        self.assertEqual(done.returncode, 0, done.stderr)
        return "./main"

    def scale(self, count=1000, out="y"):
        return self.program(SCALE, f"-DCOUNT={count}", f"-DOUT={out}")

    def test_a_call(self):
        done = self.on_device(self.scale())
        self.assertEqual(done.stdout, "0 1998 0 999000|")
        self.assertEqual([call.name for call in done.calls].count("cuStreamCreate"), 1)
        self.assert_nothing_leaks(done.calls, ALL_RELEASES)
        self.assertEqual(self.on_device(self.scale(count=0)).stdout, "0 0 0 0|")

    def test_it_needs_only_the_c_library(self):
        self.scale()
        dynamic = run("llvm-readelf", "-d", self.folder / "libk.so").stdout
        self.assertTrue(needed := re.findall(r"NEEDED.*\[(.*)\]", dynamic))
        self.assertEqual([name for name in needed if not re.match(r"lib[cm]\.|ld-", name)], [])
        self.assertRegex(self.on_device("./main", device=0).stdout, r"^1 0 0 0\|there is no GPU")

    def test_the_host_rounds_to_bf16(self):
        self.loopmap("build", "-", "-o", "libh.so", stdin="""func.func @narrow(%x: f64) -> f64 {
          %short = arith.truncf %x : f64 to bf16
          %long = arith.extf %short : bf16 to f64
          return %long : f64 }""")
        narrow, result = ctypes.CDLL(self.folder / "libh.so").narrow, ctypes.c_double()
        for value, rounded in [(1 + 2**-8, 1), (1 + 2**-8 + 2**-40, 1 + 2**-7), (1e300, math.inf),
                               (-1 - 3 * 2**-8, -1 - 2**-6), (1e-300, 0)]:
            self.assertEqual(narrow(ctypes.c_double(value), ctypes.byref(result)), 0)
            self.assertEqual(result.value, rounded)

    def test_softmax_agrees_with_its_definition(self):
        """`verify` cannot show this, as both of its sides take the op as the same loops."""
        self.loopmap("build", "-", "-o", "libs.so", stdin="""func.func @f(%a: memref<40x3xf64>) {
          linalg.softmax dimension(0) ins(%a : memref<40x3xf64>) outs(%a : memref<40x3xf64>)
          return }""")
        # These overflow, or vanish, unless the maximum is taken off.
        values = [(i % 3 - 1) * 900 + i / 16 for i in range(120)]
        done = self.on_device(sys.executable, "-c", "import ctypes\n"
                              f"a = (ctypes.c_double * 120)(*{values})\n"
                              "assert ctypes.CDLL('./libs.so').f(a) == 0\nprint(*a)")
        self.assertIn("cuLaunchKernel", [call.name for call in done.calls])
        for i, got in zip(range(120), map(float, done.stdout.split()), strict=True):
            self.assertAlmostEqual(got, 1 / sum(math.exp(x - values[i]) for x in values[i % 3::3]))

    def test_bad_arguments(self):
        for options, why in [({"out": "x"}, "overlap"), ({"out": "0"}, "null"),
                             ({"count": -1}, "negative")]:
            self.assertRegex(self.on_device(self.scale(**options)).stdout, rf"^2 0 0 0\|.*{why}")

    def test_any_call_may_fail(self):
        main = self.scale()
        names = [call.name for call in self.on_device(main).calls]
        # The rest comes when the library is unloaded.
        for number, name in enumerate(names[:names.index("cuStreamDestroy_v2") + 2], 1):
            with self.subTest(name, number=number):
                done = self.on_device(main, fail=number)
                status = 1 if name in ("cuInit", "cuDeviceGet") else 3 if "Alloc" in name else 4
                self.assertRegex(done.stdout, rf"^{status} .*\|.*{name}")
                self.assert_nothing_leaks(done.calls, ALL_RELEASES)

    def test_the_device_form_only_queues_its_kernel(self):
        done = self.on_device(self.program(ON_DEVICE, "-w"))
        self.assertEqual(done.stdout, "0 42")
        calls = [call for call in done.calls if re.search("Mem|Stream|Launch", call.name)][3:-2]
        # Its one parameter is the pointer.
        self.assertEqual([(call.name, call.details[1:]) for call in calls],
                         [("cuLaunchKernel", ["8"])])

    def test_refusals(self):
        self.write("k.h", "mine")
        done = self.loopmap("build", "-", "-o", "libk.so", stdin=KERNELS, status=2)
        self.assertIn("was not made by", done.stderr)
        self.assertEqual((self.folder / "k.h").read_text(), "mine")
        done = self.loopmap("build", "-", "-o", "libt.so", status=1,
                            stdin="func.func @f(%t: tensor<4xf32>) { return }")
        self.assertIn("bufferize", done.stderr)
        done = self.loopmap("build", "-", "-o", "libt.so", status=1,
                            stdin='func.func @f() { "my.op"() : () -> ()\n return }')
        self.assertIn("cannot read this op", done.stderr)
        self.assertFalse((self.folder / "libt.so").exists())

    def test_the_manual(self):
        """Its files are written, and its commands give what it shows."""
        page = (ROOT / "docs/running.md").read_text()
        for text, name in re.findall(r"```(?:c|python)\n((?://|#) (\S+)\n.*?)```", page, re.S):
            self.write(name, text)
        (self.folder / "examples").symlink_to(ROOT / "examples")
        # Debian's NumPy is for Debian's Python.
        self.write("bin/python3", '#!/bin/sh\nexec /usr/bin/python3 "$@"').chmod(0o755)
        self.write("bin/cc", f'#!/bin/sh\nexec "{CC}" "$@"').chmod(0o755)
        if subprocess.run([self.folder / "bin/python3", "-c", "import numpy"]).returncode:
            self.skipTest("NumPy is not installed")
        steps = re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:[^$`].*\n)*)", page, re.M)
        self.assertGreater(len(steps), 4)
        for command, output in steps:
            done = self.on_device("sh", "-c", f"PATH=$PWD/bin:$PATH; {command}")
            self.assertEqual(done.stdout, output, command)


if __name__ == "__main__":
    unittest.main()
