"""Libraries of `loopmap build`, called from C and Python through the mock driver."""

import ctypes
import math
import os
import re
import shutil
import subprocess
import sys
import unittest

from cli_support import ROOT, run
from libraries import CC, LibraryTest, read_case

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
fflush(stdout);
if (k_free_device_memory()) printf("|%s", k_last_error());
"""
ON_DEVICE = """
int32_t x[100] = {[99] = 21};
void *stream;
enter(0);
CALL(cuStreamCreate, &stream, 1);
int32_t *d = upload(x, sizeof x);
int status = twice_device(d, stream);
download(x, d, sizeof x, stream);
printf("%d %d", status, x[99]);
"""
# Each call asks for another amount of dynamic shared memory.
SHARED = """func.func @mark(%a: memref<1xi32>, %bytes: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%x, %y, %z) in (%sx = %c1, %sy = %c1, %sz = %c1)
             dynamic_shared_memory_size %bytes {
    memref.store %bytes, %a[%c0] : memref<1xi32>
    gpu.terminator
  }
  return
}
"""
TAKEN = ("exp max min norm dim3 threadIdx linux unix I errno NULL stdin isnan size_t int64_t std "
         "read select new typeof cudaMalloc cuInit M_PI K_OK").split()


class Build(LibraryTest):
    def program(self, body, *flags):
        self.build(KERNELS)
        return self.compile(body, *flags)

    def scale(self, count=1000, out="y"):
        return self.program(SCALE, f"-DCOUNT={count}", f"-DOUT={out}")

    def test_a_call(self):
        done = self.on_device(self.scale())
        self.assertEqual(done.stdout, "0 1998 0 999000|")
        self.assertEqual([call.name for call in done.calls].count("cuStreamCreate"), 1)
        self.assert_nothing_leaks(done.calls)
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
        # The last calls are those that free what is kept.
        last = len(names) - names[::-1].index("cuCtxGetCurrent") - 1
        for number, name in enumerate(names[:last], 1):
            with self.subTest(name, number=number):
                done = self.on_device(main, fail=number)
                status = 1 if name in ("cuInit", "cuDeviceGet") else 3 if "Alloc" in name else 4
                self.assertRegex(done.stdout, rf"^{status} .*\|.*{name}")
                self.assert_nothing_leaks(done.calls)

    def test_the_device_form_only_queues_its_kernel(self):
        done = self.on_device(self.program(ON_DEVICE))
        self.assertEqual(done.stdout, "0 42")
        calls = [call for call in done.calls if re.search("Mem|Stream|Launch", call.name)][5:-2]
        # Its one parameter is the pointer.
        self.assertEqual([(call.name, call.details[1:]) for call in calls],
                         [("cuLaunchKernel", ["8"])])

    def test_the_stream_gives_the_device(self):
        self.build(KERNELS)
        self.assertEqual(self.call("""int32_t x[100] = {[99] = 21};
          void *stream, *before, *after;
          enter(1);
          CALL(cuStreamCreate, &stream, 1);
          int32_t *d = upload(x, sizeof x);
          CALL(cuCtxSetCurrent, NULL);
          int alone = twice_device(d, stream);
          enter(0);
          CALL(cuCtxGetCurrent, &before);
          int other = twice_device(d, stream) + twice(x);
          CALL(cuCtxGetCurrent, &after);
          enter(1);
          download(x, d, sizeof x, stream);
          printf("%d %d %d %d", alone, other, before == after, x[99]);"""), "0 0 1 84")

    def test_it_survives_a_reset(self):
        done = self.on_device(self.program("""int32_t x[100] = {1};
          int status = twice(x) + twice(x);
          CALL(cuDevicePrimaryCtxReset_v2, 0);
          status += twice(x);
          enter(1);
          status += twice(x);
          CALL(cuDevicePrimaryCtxReset_v2, 1);
          status += twice(x);
          CALL(cuDevicePrimaryCtxReset_v2, 1);
          enter(1);
          int32_t *d = upload(x, sizeof x);
          status += twice_device(d, NULL);
          download(x, d, sizeof x, NULL);
          printf("%d %d", status, x[0]);"""))
        self.assertEqual(done.stdout, "0 64")
        self.assertEqual([call.name for call in done.calls].count("cuModuleLoadDataEx"), 5)
        self.assertEqual([call.details[0] for call in done.calls if "Retain" in call.name],
                         ["0"] * 3 + ["1"] * 4)

    def test_two_threads(self):
        self.build(SHARED)
        self.assertEqual(self.call("""pthread_t other;
          void *wrong;
          pthread_create(&other, NULL, work, (void *)60000);
          void *own = work((void *)16);
          pthread_join(other, &wrong);
          printf("%ld %ld", (long)own, (long)wrong);""", before="""void *work(void *bytes) {
          long wrong = 0;
          for (int32_t turn = 0, a = 0; turn < 40; ++turn, a = 0)
            wrong += mark(&a, (long)bytes) != K_OK || a != (long)bytes;
          return (void *)wrong; }"""), "0 0")

    def test_a_result_needs_only_its_elements_alignment(self):
        self.build(read_case("result-alignment-1"))
        self.assertEqual(self.call("""static float x[262145];
          enter(0);
          float *d = upload(x, sizeof x);
          int status = ones_device(3, d + 1, NULL);
          download(x, d, sizeof x, NULL);
          printf("%d %g %g %g", status, x[0], x[1], x[262144]);"""), "0 0 3 3")

    def test_a_stated_alignment(self):
        """A result that must have one is computed elsewhere, and an argument is tested."""
        row = "memref<8xf32>"
        header = self.build(f"""func.func @f(%x: {row}) -> {row} {{
          %in = memref.assume_alignment %x, 16 : {row}
          %out = memref.alloc() {{alignment = 16}} : {row}
          scf.forall (%i) = (0) to (8) step (4) {{
            %v = vector.load %in[%i] {{alignment = 16}} : {row}, vector<4xf32>
            vector.store %v, %out[%i] {{alignment = 16}} : {row}, vector<4xf32>
          }} {{mapping = [#gpu.thread<x>]}}
          return %out : {row} }}""")
        self.assertRegex(header, r"x: memref<8xf32>, .* aligned to 16 bytes")
        self.assertEqual(self.call("""_Alignas(16) float x[32] = {1, 2};
          enter(0);
          float *d = upload(x, sizeof x);
          int host = f(x + 1, x + 17), bad = f_device(d + 1, d + 17, NULL);
          printf("%d %g %d %s|", host, x[17], bad, k_last_error());
          int good = f_device(d, d + 17, NULL);
          download(x, d, sizeof x, NULL);
          printf("%d %g", good, x[17]);"""), "0 2 2 x is not aligned to 16 bytes|0 1")

    def test_the_alignment_of_a_view(self):
        row = "memref<64xf32>"
        header = self.build(f"""func.func @f(%w: memref<256xi8>, %x: {row}) {{
          %c0 = arith.constant 0 : index
          %a = memref.view %w[%c0][] : memref<256xi8> to {row}
          linalg.add ins(%x, %x : {row}, {row}) outs(%a : {row})
          return }}""")
        self.assertRegex(header, r"w: memref<256xi8>, .* aligned to 4 bytes")
        self.assertEqual(self.call("""char x[1024] = {0};
          enter(0);
          int8_t *d = upload(x, sizeof x);
          float *in = (float *)(d + 512);
          printf("%d %d", f_device(d + 1, in, NULL), f_device(d + 4, in, NULL));"""), "2 0")

    def test_names(self):
        header = self.build(read_case("library-names") + "".join(
            f'func.func @"{name}"(%{name}: memref<?xf32>, %{name}_size0: i64) {{ return }}\n'
            for name in [*TAKEN, "k_exp", "F", "norm2"]))
        symbols = run("llvm-nm", "-DUj", self.folder / "libk.so").stdout.split()
        self.assertEqual(sorted(symbols), sorted(re.findall(r"^\w.*?(\w+)\(", header, re.M)))
        self.assertEqual(sorted(name for name in symbols if not name.endswith("_device")), sorted(
            ["compress", "expand", "F", "norm2", "k_exp", "k_exp_1", "K_OK_1", "k_last_error",
             "k_time_kernels", "k_free_device_memory", *(f"k_{name}" for name in TAKEN[1:-1])]))
        text = "".join(f"#include <{name}.h>\n" for name in
                       ["complex", "errno", "math", "stdio", "stdlib", "unistd"])
        text += '#include "k.h"\n'
        compilers = [(CC, "c", "-c"), (os.environ["LOOPMAP_CXX"], "cpp", "-c")]
        if nvcc := shutil.which("nvcc"):
            compilers.append((nvcc, "cu", "-cuda"))
        for compiler, suffix, flag in compilers:
            done = run(compiler, flag, self.write(f"use.{suffix}", text), cwd=self.folder)
            self.assertEqual(done.returncode, 0, done.stderr)

    def test_it_says_what_it_needs(self):
        done = self.loopmap("build", "--target=sm_86", "-", "-o", "libk.so", stdin=KERNELS)
        listed = run("llvm-readelf", "-V", self.folder / "libk.so").stdout
        versions = re.findall(r"GLIBC_2\.(\d+)", listed)
        for text in (done.stderr, (self.folder / "k.h").read_text()):
            self.assertRegex(text, rf"glibc 2\.{max(map(int, versions))} or later.* sm_86 or later")

    def test_library_and_header_are_replaced_together(self):
        header = self.build(KERNELS)
        library = (self.folder / "libk.so").read_bytes()
        for name in ("k.h", "libk.so"):
            (self.folder / name).rename(self.folder / "kept")
            (self.folder / name).symlink_to("no/such/folder")
            self.loopmap("build", "-", "-o", "libk.so", stdin=SHARED, status=2)
            (self.folder / "kept").rename(self.folder / name)
            self.assertEqual((self.folder / "k.h").read_text(), header)
            self.assertEqual((self.folder / "libk.so").read_bytes(), library)
        self.assertEqual(list(self.folder.glob(".*")), [])
        (self.folder / "libsource.so").symlink_to("k.mlir")
        self.loopmap("build", "k.mlir", "-o", "libsource.so", status=2)
        self.assertEqual((self.folder / "k.mlir").read_text(), KERNELS)

    def test_a_contraction_on_the_host_stays_a_loop(self):
        self.build(read_case("host-contract"))
        self.assertLess((self.folder / "libk.so").stat().st_size, 200_000)
        self.assertEqual(self.call("""_Float16 x[16][16] = {[1] = {2, 3}}, z[16][16] = {[1][4] = 1},
            y[16][16] = {[0][4] = 5, [1][4] = 7};
          int status = f((void *)x, (void *)y, (void *)z);
          printf("%d %g %g", status, (double)z[1][4], (double)z[4][1]);"""), "0 32 0")

    def test_a_long_function(self):
        """It is compiled without optimisation, and its loops apart from it."""
        row = "memref<100xi32>"
        turn = f"""linalg.add ins(%x, %y : {row}, {row}) outs(%x : {row})
          affine.for %i = 1 to 100 {{
            %v = affine.load %x[%i - 1] : {row}
            affine.store %v, %x[%i] : {row}
          }}\n"""
        self.build(f"func.func @f(%x: {row}, %y: {row}) {{\n{turn * 130}return }}")
        self.assertIn("loopmap.loop", run("llvm-nm", self.folder / "libk.so").stdout)
        self.assertEqual(self.call("""int32_t x[100] = {2}, y[100] = {3};
          int status = f(x, y);
          printf("%d %d", status, x[99]);"""), "0 392")

    def test_many_arguments_fit_in_little_memory(self):
        row, count = "memref<64xf32>", 50
        declared = ", ".join(f"%a{k}: {row}" for k in range(count + 1))
        self.write("k.mlir", f"func.func @f({declared}) {{\n" + "".join(
            f"linalg.negf ins(%a{k} : {row}) outs(%a{k + 1} : {row})\n" for k in range(count))
            + "return }")
        child = subprocess.Popen(["loopmap", "build", "k.mlir", "-o", "libk.so"], cwd=self.folder,
                                 stderr=subprocess.DEVNULL)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        self.assertEqual(child.returncode, 0)
        self.assertLess(usage.ru_maxrss, 600 << 10)

    def test_scratch_is_allocated_and_freed_on_the_device(self):
        self.build(read_case("scratch-row-on-heap"))
        done = self.on_device(self.compile("""static float x[40][700] = {[39][699] = 5};
          enter(0);
          float *d = upload(x, sizeof x);
          int status = reverse_device(d, 40, 700, NULL);
          download(x, d, sizeof x, NULL);
          CALL(cuMemFree_v2, d);
          printf("%d %g ", status, x[39][0]);
          status = reverse(x[0], 40, 700);
          printf("%d %g", status + k_free_device_memory(), x[39][699]);"""))
        self.assertEqual(done.stdout, "0 5 0 5")
        self.assertEqual([call.name for call in done.calls].count("cuMemAlloc_v2"), 3)
        self.assert_nothing_leaks(done.calls)

    def test_memory_of_the_device_in_the_signature(self):
        """The host form takes host memory all the same."""
        row = "memref<8xi32, 1>"
        self.build(f"""func.func @f(%x: {row}) -> {row} {{
          %r = gpu.alloc() : {row}
          linalg.add ins(%x, %x : {row}, {row}) outs(%r : {row})
          return %r : {row} }}""")
        self.assertEqual(self.call("""int32_t x[8] = {[7] = 4}, r[8];
          int status = f(x, r);
          printf("%d %d", status, r[7]);"""), "0 8")

    def test_refusals(self):
        self.write("k.h", "mine")
        done = self.loopmap("build", "-", "-o", "libk.so", stdin=KERNELS, status=2)
        self.assertIn("was not made by", done.stderr)
        self.assertEqual((self.folder / "k.h").read_text(), "mine")
        done = self.loopmap("build", "-", "-o", "libt.so", status=1,
                            stdin="func.func @f(%t: tensor<*xf32>) { return }")
        self.assertIn("C cannot pass", done.stderr)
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
