"""Holds the tests and the proofs of `verify` to a model in Python.

LOOPMAP_SCHEDULES sets how many seeded schedules there are. Each has three mutants.
"""

import json
import os
import pathlib
import struct
import tempfile
import unittest

import schedules
from cli_support import ROOT, run

SCHEDULES = [schedules.generate(seed)
             for seed in range(int(os.environ.get("LOOPMAP_SCHEDULES", 12)))]
SIDES = [*range(6), *range(6, 110, 3), *range(110, 1000, 89), 1000]
SIZES = sorted({size for side in SIDES for size in [(side, 3), (3, side)]}
               | {(0, 0), (52, 52), (67, 102)},
               key=lambda size: size[0] * size[1])
# A function that names one with no body cannot run, so only the proof judges it.
CANNOT_RUN = "%never = arith.constant false\nscf.if %never { func.call @unknown() : () -> () }"


def find_difference(loops, mutant):
    first, second = schedules.to_python(loops), schedules.to_python(mutant)
    return next((size for size in SIZES if first(*size) != second(*size)), None)


class InFolder(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = pathlib.Path(folder.name)

    def verify(self, first, second, *flags):
        for name, text in [("first.mlir", first), ("second.mlir", second)]:
            (self.folder / name).write_text(text)
        done = run("loopmap", "verify", "first.mlir", "--kernel", "second.mlir", "--no-ptx",
                   "--format", "json", *flags,
                   cwd=self.folder)
        self.assertTrue(done.stdout, done.stderr)
        return json.loads(done.stdout)["results"]


class Mutants(InFolder):
    @classmethod
    def setUpClass(cls):
        cls.mutants = [(loops, *schedules.mutate(schedule, 3 * seed + number))
                       for seed, (loops, schedule, _) in enumerate(SCHEDULES)
                       for number in range(3)]
        cls.faulty = [(loops, mutant, size) for loops, mutant, _ in cls.mutants
                      if (size := find_difference(loops, mutant))]

    def judge(self, pairs, *flags, prologue=""):
        def write(side):
            return "// -----\n".join(
                "func.func private @unknown()\n" + schedules.to_mlir("f", pair[side], prologue)
                for pair in pairs)

        results = self.verify(write(0), write(1), *flags)
        self.assertEqual(len(pairs), len(results))
        return results

    def test_every_kind_occurs(self):
        self.assertEqual({"plain", "tiled", "guarded", "peeled", "mapped", "swapped", "split",
                          "fused"},
                         set().union(*(done for _, _, done in SCHEDULES)))
        self.assertLessEqual({"bound", "step", "subscript", "operand"},
                             {kind for _, _, kind in self.mutants})
        self.assertGreater(len(self.faulty), len(self.mutants) / 2)
        self.assertTrue(any(max(size) > 13 for _, _, size in self.faulty))

    def test_schedules_are_proven_for_every_size(self):
        for (loops, schedule, _), result in zip(SCHEDULES, self.judge(SCHEDULES, "--prove")):
            self.assertIsNone(find_difference(loops, schedule), schedule)
            self.assertEqual("equal", result["verdict"], (schedule, result))
            self.assertEqual("all sizes and data", result["proof"]["scope"])

    def test_default_tests_find_each_faulty_mutant(self):
        for (_, mutant, size), result in zip(self.faulty, self.judge(self.faulty)):
            self.assertIn(result["verdict"],
                          ["different", "out-of-bounds", "data-race", "illegal-launch"],
                          (mutant, size, result))

    def test_no_faulty_mutant_is_proven_for_every_size(self):
        results = self.judge([SCHEDULES[0], *self.faulty], "--prove", prologue=CANNOT_RUN)
        self.assertEqual(("equal", []), (results[0]["verdict"], results[0]["stages"]))
        for (_, mutant, size), result in zip(self.faulty, results[1:]):
            self.assertEqual("cannot-run", result["verdict"], (mutant, size, result))
            self.assertNotRegex(result["proof"]["obstacle"], "crashed|isl failed")

    def test_symbolic_execution_agrees_with_the_model(self):
        m, n = 5, 53
        shapes = [f"--arg={shape}"
                  for shape in [f"A={m}x{n}", f"B={m}x{n}", f"C={m}x{n}", f"X={n}", f"O={m}"]]
        pairs = SCHEDULES + self.mutants
        for number, (pair, result) in enumerate(zip(pairs, self.judge(pairs, "--prove", *shapes,
                                                                      prologue=CANNOT_RUN))):
            if number < len(SCHEDULES):
                self.assertEqual("equal", result["verdict"], (pair, result))
            elif result["verdict"] == "equal":
                self.assertEqual(schedules.to_python(pair[0])(m, n),
                                 schedules.to_python(pair[1])(m, n), pair)


class RareDifferences(InFolder):
    """The two sides differ only where %n is 25001, which no test tries."""

    def prove(self, arguments, first, second, before="", result="", returned=""):
        constants = "".join(f"%c{n} = arith.constant {n} : index\n" for n in range(9))
        found, = self.verify(*(f"""func.func @f({arguments}, %n: i16) {result} {{
            {constants}%seven = arith.constant 7.0 : f32
            %a = arith.constant 12000 : i16
            %b = arith.constant 13001 : i16
            %rest = arith.subi %n, %a : i16
            %rare = arith.cmpi eq, %rest, %b : i16
            {before}
            scf.if %rare {{ {body} }}
            return {returned} }}""" for body in (first, second)), "--prove")
        return found

    def assert_not_proven(self, *parts, **more):
        self.assertEqual("not-proven", self.prove(*parts, **more)["verdict"])

    def test_bytes_that_are_read_as_floats_are_not_unset(self):
        self.assert_not_proven(
            "%raw: memref<16xi8>", "", "memref.store %seven, %o[%c0] : memref<4xf32>",
            before="""%v = memref.view %raw[%c0][] : memref<16xi8> to memref<4xf32>
                %o = memref.alloc() : memref<4xf32>
                memref.copy %v, %o : memref<4xf32> to memref<4xf32>""",
            result="-> memref<4xf32>", returned="%o : memref<4xf32>")

    def test_a_bound_near_the_limit_counts_if_no_counter_overflows(self):
        found = self.prove(
            "%o: memref<1xi16>", "", "memref.store %a, %o[%c0] : memref<1xi16>",
            before="""%zero = arith.constant 0 : i16
                %step = arith.constant 10000 : i16
                scf.for %i = %zero to %n step %step : i16 {
                  memref.store %i, %o[%c0] : memref<1xi16> }""")
        self.assertEqual("different", found["verdict"])

    def test_a_vector_of_three_takes_the_bytes_of_four(self):
        body = """%raw = memref.alloc() : memref<128xi8>
            %shift = arith.constant SHIFT : index
            %v = memref.view %raw[%c0][] : memref<128xi8> to memref<4xvector<3xf32>>
            %w = memref.view %raw[%shift][] : memref<128xi8> to memref<4xf32>
            memref.store %seven, %w[%c0] : memref<4xf32>
            %ones = arith.constant dense<1.0> : vector<3xf32>
            memref.store %ones, %v[%c3] : memref<4xvector<3xf32>>
            %x = memref.load %w[%c0] : memref<4xf32>
            memref.store %x, %o[%c0] : memref<1xf32>"""
        self.assert_not_proven("%o: memref<1xf32>",
                               *(body.replace("SHIFT", shift) for shift in ("64", "48")))

    def test_a_vector_packs_what_a_memref_pads(self):
        row = "memref<8xi1>"
        self.assert_not_proven(
            f"%m: {row}, %o: {row}", f"memref.copy %m, %o : {row} to {row}",
            f"""%v = vector.load %m[%c0] : {row}, vector<8xi1>
            vector.store %v, %o[%c0] : {row}, vector<8xi1>""")

    def test_a_kernel_that_cannot_run_is_not_equal(self):
        for faulty in [
            "%s = memref.alloca() : memref<1xf32>\nmemref.dealloc %s : memref<1xf32>",
            """gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
               threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1)
               workgroup(%s : memref<100000xf32, 3>) { gpu.terminator }""",
        ]:
            with self.subTest(faulty):
                self.assert_not_proven("%o: memref<1xf32>", "", faulty)

    def test_a_view_does_not_run_on_into_the_next_row(self):
        keep = "\nmemref.store %x, %o[%c0] : memref<1xf32>"
        rows = "memref<?x?xf32, strided<[?, 1]>>"
        for whole, read in [
            ("memref<?x?xf32>",
             f"""%s = memref.subview %m[0, 0][%c2, %c4][1, 1] : memref<?x?xf32> to {rows}
             %d = memref.cast %s : {rows} to memref<?x?xf32>
             %f = memref.collapse_shape %d [[0, 1]] : memref<?x?xf32> into memref<?xf32>
             %x = memref.load %f[%c5] : memref<?xf32>"""),
            ("memref<4x4xf32, strided<[?, 1]>>",
             f"""%s = memref.subview %m[0, 0][%c1, %c8][1, 1]
               : memref<4x4xf32, strided<[?, 1]>> to {rows}
             %x = memref.load %s[%c0, %c5] : {rows}"""),
        ]:
            found = self.prove(f"%m: {whole}, %o: memref<1xf32>",
                               f"%x = memref.load %m[%c1, %c1] : {whole}" + keep, read + keep,
                               before=f"%far = memref.load %m[%c1, %c3] : {whole}")
            with self.subTest(whole):
                self.assertIn(found["verdict"], ["not-proven", "different", "out-of-bounds"])


class Kernels(unittest.TestCase):
    def test_automatic_schedules_are_proven(self):
        for path in sorted((ROOT / "test/kernels").glob("*.mlir")):
            done = run("loopmap", "verify", "--prove", "--no-ptx", "--map=auto", path)
            self.assertRegex(done.stdout, "ok: @\\w+: equal", done.stderr)


def write_npy(path, descr, shape, data, is_fortran=False):
    header = repr({"descr": descr, "fortran_order": is_fortran, "shape": shape}).encode() + b"\n"
    path.write_bytes(b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header + data)


class OwnData(InFolder):
    FUNCTION = """func.func @f(%a: memref<?x?xi32>, %by: i32) -> i32 {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %x = memref.load %a[ELEMENT] : memref<?x?xi32>
      %y = arith.muli %x, %by : i32
      return %y : i32
    }"""

    def compare(self, *arguments):
        sides = (self.FUNCTION.replace("ELEMENT", element) for element in ["%c0, %c1", "%c1, %c0"])
        return self.verify(*sides, *(f"--arg={each}" for each in arguments))[0]

    def test_elements_arrive_in_either_order_of_rows_and_bytes(self):
        write_npy(self.folder / "by.npy", "<i4", (), struct.pack("<i", -2))
        for descr, values, is_fortran in [("<i4", (1, 2, 3, 4, 5, 6), False),
                                          (">i4", (1, 4, 2, 5, 3, 6), True)]:
            write_npy(self.folder / "a.npy", descr, (2, 3), struct.pack(descr[0] + "6i", *values),
                      is_fortran)
            result = self.compare("a=a.npy", "by=by.npy")
            self.assertEqual(("result is -4 after the loops and -8 after the kernel",
                              "%a = 2x3, %by = -2"),
                             (result["message"], result["inputs"]))

    def test_no_further_test_replaces_them(self):
        write_npy(self.folder / "a.npy", "<i4", (2, 2), struct.pack("<4i", 1, 7, 7, 2))
        self.assertEqual("same", self.compare("a=a.npy")["verdict"])

    def test_a_file_that_does_not_fit_is_refused(self):
        write_npy(self.folder / "wide.npy", "<i8", (2, 2), bytes(32))
        write_npy(self.folder / "flat.npy", "<i4", (4,), bytes(16))
        write_npy(self.folder / "cut.npy", "<i4", (2, 2), bytes(15))
        write_npy(self.folder / "objects.npy", "|O", (2, 2), bytes(16))
        (self.folder / "text.npy").write_text("1, 2, 3, 4, 5, 6")
        for name, message in [("wide", "it holds int64, and i32 needs int32"),
                              ("flat", "an array of shape 4"),
                              ("cut", "needs 16 bytes of data, and it has 15"),
                              ("objects", "no array of plain numbers"),
                              ("text", "numpy.save"), ("absent", "cannot read")]:
            result = self.compare(f"a={name}.npy")
            self.assertEqual("bad-argument", result["verdict"])
            self.assertIn(message, result["message"])


if __name__ == "__main__":
    unittest.main()
