"""The policy `auto`: what it finds, the shapes that it gives, and that they are right."""

import concurrent.futures
import itertools
import json
import re
import unittest

import plain_nests
from case_files import FOLDER
from cli_support import ROOT, mlir_opt, run
from mock_driver import MockDriverTest

AUTO = "--map=auto"


def matmul(m, n, k):
    a, b, c = (f"memref<{rows}x{columns}xf32>" for rows, columns in [(m, k), (k, n), (m, n)])
    return f"""func.func @f(%a: {a}, %b: {b}, %c: {c}) {{
  linalg.matmul ins(%a, %b : {a}, {b}) outs(%c : {c})
  return
}}
"""


def row_sums(rows, columns):
    return f"""func.func @f(%a: memref<{rows}x{columns}xf32>, %sums: memref<{rows}xf32>) {{
  affine.for %row = 0 to {rows} {{
    // One row.
    affine.for %column = 0 to {columns} {{
      %x = affine.load %a[%row, %column] : memref<{rows}x{columns}xf32>
      %old = affine.load %sums[%row] : memref<{rows}xf32>
      %new = arith.addf %old, %x : f32 // The sum so far.
      affine.store %new, %sums[%row] : memref<{rows}xf32>
    }}
  }}
  return
}}
"""


TRANSPOSE = """func.func @f(%a: memref<512x512xf32>, %b: memref<512x512xf32>) {
  linalg.transpose ins(%a : memref<512x512xf32>) outs(%b : memref<512x512xf32>) permutation = [1, 0]
  return
}
"""
TOTAL = """func.func @f(%a: memref<1000000xi32>, %sum: memref<i32>) {
  linalg.reduce { arith.addi } ins(%a : memref<1000000xi32>) outs(%sum : memref<i32>)
    dimensions = [0]
  return
}
"""
SCAN_AND_FILL = """func.func @f(%a: memref<999xf32>, %b: memref<999xf32>, %v: f32) {
  affine.for %i = 1 to 999 {
    %x = affine.load %a[%i - 1] : memref<999xf32>
    %y = arith.addf %x, %v : f32
    affine.store %y, %a[%i] : memref<999xf32>
    affine.store %v, %b[%i] : memref<999xf32>
  }
  return
}
"""
HELPERS = """func.func private @square(%x: f32) -> f32 {
  %y = arith.mulf %x, %x : f32
  return %y : f32
}
func.func private @put(%a: memref<?xf32>, %i: index, %x: f32) {
  %y = call @square(%x) : (f32) -> f32
  memref.store %y, %a[%i] : memref<?xf32>
  return
}
func.func @f(%a: memref<?xf32>, %b: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %a, %c0 : memref<?xf32>
  scf.for %i = %c0 to %n step %c1 {
    %x = memref.load %a[%i] : memref<?xf32>
    func.call @put(%b, %i, %x) : (memref<?xf32>, index, f32) -> ()
  }
  return
}
"""
COPY_BACK = """func.func @f(%a: memref<999xf32>) {
  %next = memref.alloc() : memref<999xf32>
  memref.copy %a, %next : memref<999xf32> to memref<999xf32>
  affine.for %t = 0 to 5 {
    affine.for %i = 1 to 999 {
      %x = affine.load %a[%i - 1] : memref<999xf32>
      affine.store %x, %next[%i] : memref<999xf32>
    }
    memref.copy %next, %a : memref<999xf32> to memref<999xf32>
  }
  memref.dealloc %next : memref<999xf32>
  return
}
"""


def softmax(shape, dimension):
    type = f"memref<{shape}xf32>"
    return f"""func.func @f(%a: {type}, %b: {type}) {{
  linalg.softmax dimension({dimension}) ins(%a : {type}) outs(%b : {type})
  return
}}
"""


class Auto(MockDriverTest):
    def lower(self, text, *flags):
        return self.loopmap("lower", AUTO, *flags, "-", stdin=text).stdout

    def launches(self, text, *flags):
        done = self.loopmap("explain", AUTO, "--no-ptxas", "--format=json", *flags, "-", stdin=text)
        return json.loads(done.stdout)["launches"]

    def test_a_matmul_has_tiles_and_stores_once(self):
        for sizes in [(4096, 4096, 4096), ("?", "?", "?"), (100, 70, 50)]:
            with self.subTest(sizes):
                [launch] = self.launches(matmul(*sizes))
                self.assertEqual(launch["block"][0] * launch["block"][1] % 32, 0)
                self.assertGreater(launch["sharedMemory"], 0)
                ptx = self.lower(matmul(*sizes), "--emit=ptx")
                self.assertGreater(ptx.index("st.global"), ptx.rindex("bar.sync"))
                self.assertIn("ld.global.nc", ptx)
        self.loopmap("verify", AUTO, "-", stdin=matmul(100, 70, 50))
        self.loopmap("verify", AUTO, "--arg=a=67x33", "--arg=b=33x130", "--arg=c=67x130", "-",
                     stdin=matmul("?", "?", "?"))

    def test_floats_change_only_by_leave(self):
        self.assertNotIn("fma", self.lower(matmul(64, 64, 64), "--emit=ptx"))
        self.assertIn("fma", self.lower(matmul(64, 64, 64), "--emit=ptx", "--reassociate"))
        self.assertNotIn("gpu.shuffle", self.lower(row_sums(64, 512)))
        self.assertIn("gpu.shuffle", self.lower(row_sums(64, 512), "--reassociate"))
        self.loopmap("verify", AUTO, "--tolerance=0", "-", stdin=row_sums(64, 512))

    def test_a_row_gets_a_warp_or_a_block(self):
        [short], [long] = (self.launches(row_sums(*sizes), "--reassociate")
                           for sizes in [(8192, 256), (16, 65536)])
        self.assertEqual(short["block"][0], 32)
        self.assertGreater(long["block"][0], 32)

    def test_a_transpose_goes_through_a_padded_tile(self):
        self.assertRegex(self.lower(TRANSPOSE),
                         r"memref<\d+x33xf32, #gpu.address_space<workgroup>>")

    def test_a_total_has_bounded_scratch(self):
        lowered = self.lower(TOTAL)
        self.assertLessEqual(int(re.search(r"gpu\.alloc.*memref<(\d+)x", lowered)[1]), 4096)
        for kernel in lowered.split("gpu.launch ")[1:]:
            self.assertLessEqual(kernel.count("gpu.barrier"), 2)
        self.loopmap("verify", AUTO, "-", stdin=TOTAL)

    def test_what_stays_on_the_cpu_costs_the_rest_nothing(self):
        [launch] = self.launches(SCAN_AND_FILL)
        self.assertEqual(launch["writes"], ["%b"])
        self.loopmap("verify", AUTO, "-", stdin=SCAN_AND_FILL)

    def test_a_loop_beside_a_launch_is_not_left_in_silence(self):
        in_time = COPY_BACK.replace("memref.copy %next, %a : memref<999xf32> to memref<999xf32>",
                                    """affine.for %k = 1 to 999 {
          %y = affine.load %a[%k - 1] : memref<999xf32>
          affine.store %y, %a[%k] : memref<999xf32> }""")
        for text, remark in [(SCAN_AND_FILL, r"a part of this loop stays.*%i.*\n.*:2:3"),
                             (in_time, r": this loop stays.*%k.*\n.*:9:5")]:
            done = self.loopmap("check", AUTO, "-", stdin=text)
            self.assertRegex(done.stdout, remark)
            self.assertEqual(done.stdout.count("[left-on-cpu]"), 1)

    def test_a_call_does_not_hide_what_a_loop_does(self):
        [launch] = self.launches(HELPERS)
        self.assertEqual(launch["writes"], ["%b"])
        self.loopmap("verify", AUTO, "--function=f", "--arg=a=700", "--arg=b=700", "-",
                     stdin=HELPERS)
        for old, new in [("@put(%b, %i", "@put(%b, %c0"),
                         ("%x: f32) {", "%x: f32) attributes {no_inline} {"),
                         ("%y = arith.mulf %x, %x :", "%y = func.call @square(%x) : (f32) ->")]:
            with self.subTest(new):
                self.assertEqual(self.launches(HELPERS.replace(old, new)), [])

    def test_a_copy_between_nests_stays_on_the_device(self):
        flags = [AUTO, "--memory=copy", "-"]
        calls = self.on_device("loopmap", "verify", "--device=cuda", *flags, stdin=COPY_BACK).calls
        self.assertEqual([call.name[:12] for call in calls if call.name.startswith("cuMemcpy")],
                         ["cuMemcpyHtoD", "cuMemcpyDtoH"])
        self.assertNotIn("%next comes back",
                         self.loopmap("explain", *flags, stdin=COPY_BACK).stdout)
        # The host may be the only one that can reach the source.
        self.assertEqual(self.lower(COPY_BACK).count("memref.copy"), 2)

    def test_saxpy_touches_each_sector_once(self):
        counts = self.write("counts", "")
        self.on_device("loopmap", "verify", "--device=cuda", AUTO, ROOT / "test/kernels/saxpy.mlir",
                       counts=counts)
        instructions, sectors = map(int, counts.read_text().split())
        # It reads two arrays of 16384 floats and writes one, 32 elements with each instruction.
        self.assertEqual(sectors, 3 * 16384 * 4 // 32)
        self.assertIn(instructions, range(3 * 16384 // 32, 16384 // 2))

    def test_softmax(self):
        for text in (softmax("70x300", 1), softmax("5x40x33", 1), softmax("300x70", 0)):
            for flags in ([], ["--reassociate"]):
                self.assertEqual(len(self.launches(text, *flags)), 1)
                self.loopmap("verify", AUTO, *flags, "-", stdin=text)

    def test_kernels_take_no_static_fields(self):
        ptx = self.lower(TRANSPOSE, "--emit=ptx")
        self.assertEqual(len(re.findall(r"^\s*\.param ", ptx, re.M)), 6)

    def test_the_schedule_as_text(self):
        text = "// Sums.\n" + row_sums(64, 512)
        flags = ["map", "--policy=auto", "--reassociate", "-"]
        mapped = self.loopmap(*flags, stdin=text).stdout
        for kept in ["// Sums.\nfunc.func @f(%a", "// One row.", "// The sum so far.", "%row"]:
            self.assertIn(kept, mapped)
        self.assertEqual(self.loopmap(*flags, stdin=mapped).stdout, mapped)
        self.assertEqual(self.rules(mapped, "--lowering=loopmap"), [])
        self.loopmap("verify", "--kernel", self.write("mapped.mlir", mapped), "-", stdin=text)

    def test_the_names_of_a_schedule_are_new_in_all_blocks(self):
        text = (FOLDER / "right/map-name-clash-1.mlir").read_text()
        mapped = self.loopmap("map", "--policy=auto", "-", stdin=text).stdout
        self.assertEqual(mlir_opt(mapped).stderr, "")
        self.assertNotIn("linalg.add", mapped)

    def test_a_kernels_callee_gets_no_launch(self):
        text = (FOLDER / "right/launch-in-device-callee-1.mlir").read_text()
        self.assertNotIn("gpu.launch", self.lower(text))
        self.assertIn("gpu.launch", self.lower(text.partition("func.func @kernel")[0]))
        # The host may call it too, so the kernel gets a copy whose loop stays a loop.
        parallel = text.replace("scf.for %j = %c0 to %c64 step %c1",
                                "scf.parallel (%j) = (%c0) to (%c64) step (%c1)")
        lowered = self.loopmap("lower", "--map", "-", stdin=parallel).stdout
        self.assertIn("call @rowsum_on_device", lowered)
        self.assertEqual(lowered.count("gpu.launch"), 1)

    def test_a_thread_gets_no_copies_that_cannot_run(self):
        for rows, columns in itertools.product([2, 3, 5, 7], [40, 70, 130, 4096]):
            with self.subTest((rows, columns)):
                text = (FOLDER / "right/auto-false-overrun-1.mlir").read_text()
                text = text.replace("3x128", f"{rows}x128").replace("128", str(columns))
                self.assertEqual(self.rules(text, AUTO, "--lowering=loopmap"), [])
                self.assertEqual(self.rules(self.lower(text)), [])

    def test_outlined_kernels_have_no_findings(self):
        for text in (TRANSPOSE, TOTAL, matmul(100, 70, 50), matmul("?", "?", "?")):
            self.assertEqual(self.rules(self.lower(text, "--emit=outlined", "--memory=copy")), [])

    def test_lowered_code_has_no_dead_or_repeated_ops(self):
        for text in (TRANSPOSE, TOTAL, matmul(100, 70, 50), row_sums(64, 512)):
            lowered = self.lower(text)
            cleaned = run("mlir-opt", "--cse", stdin=lowered).stdout
            self.assertEqual(lowered.count(" = arith."), cleaned.count(" = arith."))

    def test_generated_programs(self):
        def verify(seed):
            program = plain_nests.Program(seed)
            return run("loopmap", "verify", "--function=f", *program.flags, *program.arguments, "-",
                       stdin=program.text)
        with concurrent.futures.ThreadPoolExecutor(2) as pool:
            results = list(pool.map(verify, range(80)))
        failures = {seed: done.stderr for seed, done in enumerate(results) if done.returncode}
        self.assertEqual(failures, {})
        self.assertLess(sum("(0 launch" in done.stdout for done in results), 8)


if __name__ == "__main__":
    unittest.main()
