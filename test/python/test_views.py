"""Views that come from other functions, collapsed views, and positions in vectors."""

import json
import os
import random
import unittest

from snippets import run
from running_support import function, kernel

VIEW = "memref<32xf32, strided<[?], offset: ?>>"
COUNT = int(os.environ.get("LOOPMAP_VIEW_CASES", 60))


def check(text):
    report = json.loads(run(text, "loopmap", "check", "--format=json").stdout)
    return report["kernels"][0], [each for each in report["diagnostics"]
                                  if each["severity"] == "error"]


def verify(text, *flags):
    done = run(text, "loopmap", "verify", "--format=json", "--function=f", *flags)
    return json.loads(done.stdout)["results"][0]


def fill(threads=32):
    return kernel(f"%a: {VIEW}", f"""%x = arith.constant 1.0 : f32
    memref.store %x, %a[%t] : {VIEW}""", threads).replace("@f", "private @fill")


def subview(offset, stride="%c1"):
    return f"%view = memref.subview %all[{offset}] [32] [{stride}] : memref<100xf32> to {VIEW}\n"


CALL = f"func.call @fill(%view) : ({VIEW}) -> ()\n"
HELPERS = f"""
func.func private @relay(%a: {VIEW}) {{
  call @fill(%a) : ({VIEW}) -> ()
  return
}}
func.func private @same(%a: {VIEW}) -> {VIEW} {{
  return %a : {VIEW}
}}
"""


def program(body, threads=32, arguments=""):
    return function("%all: memref<100xf32>" + arguments, body, fill(threads) + HELPERS)


def tiles(end, step, body):
    return f"scf.for %k = %c0 to %c{end} step %c{step} {{\n{body}}}"


class PassedViews(unittest.TestCase):
    def test_a_view_that_leaves_its_buffer_is_an_error_in_the_kernel(self):
        _, (error,) = check(program(subview("%c80") + CALL))
        self.assertRegex(error["message"], r"writes element \d+ of %a, and a call passes a view "
                                           "whose buffer ends before element 20")

    def test_a_cast_may_make_a_memref_too_large(self):
        for size, verdict in [(32, "proven"), (31, "faulty")]:
            text = function(f"%all: memref<{size}xf32>", f"""
              %any = memref.cast %all : memref<{size}xf32> to memref<?xf32>
              %view = memref.cast %any : memref<?xf32> to {VIEW}\n""" + CALL, fill())
            self.assertEqual(check(text)[0]["verdict"], verdict)

    def test_a_view_of_unknown_place_is_assumed_to_fit_unless_that_is_asserted(self):
        words = "%a lies within the buffer that it is a view of"
        body = subview("%n") + CALL
        self.assertIn(words, check(program(body, arguments=", %n: index"))[0]["assumes"])
        found, _ = check(program("""%fits = arith.cmpi ule, %n, %c68 : index
          cf.assert %fits, "too far"\n""" + body, arguments=", %n: index"))
        self.assertEqual((found["verdict"], words in found["assumes"]), ("proven", False))

    def test_a_view_that_a_call_gives_or_memory_holds(self):
        cut = f"""func.func private @cut(%all: memref<100xf32>) -> {VIEW} {{
          %at = arith.constant OFFSET : index
          %c1 = arith.constant 1 : index
          {subview("%at")} return %view : {VIEW} }}"""
        stored = "%at = arith.constant OFFSET : index\n" + subview("%at") + f"""
          %cell = memref.alloca() : memref<{VIEW}>
          memref.store %view, %cell[] : memref<{VIEW}>
          %a = memref.load %cell[] : memref<{VIEW}>"""
        for host in (f"%a = func.call @cut(%all) : (memref<100xf32>) -> {VIEW}", stored):
            text = kernel("%all: memref<100xf32>", f"%x = memref.load %a[%t] : {VIEW}",
                          host=host, before=cut)
            self.assertEqual(check(text.replace("OFFSET", "68"))[0]["bounds"], "none")
            found, _ = check(text.replace("OFFSET", "69"))
            self.assertRegex(found["reason"], "%a may be a view that reaches past the end")

    def test_a_view_that_another_function_stored_is_assumed_to_fit(self):
        found, _ = check(kernel(f"%cell: memref<{VIEW}>", f"%x = memref.load %a[%t] : {VIEW}",
                                host=f"%a = memref.load %cell[] : memref<{VIEW}>"))
        self.assertIn("%a lies within the buffer that it is a view of", found["assumes"])

    def test_views_that_are_no_subviews(self):
        dense, given = "memref<32xf32>", "memref<32xf32, strided<[?]>>"
        reshape = f"""%some = memref.alloc(%cN) : memref<?xf32>
          %shape = memref.alloca() : memref<1xindex>
          memref.store %c32, %shape[%c0] : memref<1xindex>
          %a = memref.reshape %some(%shape) : (memref<?xf32>, memref<1xindex>) -> {dense}"""
        cast = f"""%any = memref.reinterpret_cast %all to offset: [0], sizes: [32], strides: [%cN]
              : memref<100xf32> to {given}
          %a = memref.cast %any : {given} to {dense}"""
        shift = f"""%bytes = memref.alloc() : memref<256xi8>
          %a = memref.view %bytes[%cN][] : memref<256xi8> to {dense}"""
        call = f"\n%view = memref.cast %a : {dense} to {VIEW}\n" + CALL
        for made, right, wrong in [(reshape, 32, 31), (cast, 1, 0), (shift, 4, 2)]:
            for number, verdict in [(right, "proven"), (wrong, "not decided")]:
                found, _ = check(program(made.replace("%cN", f"%c{number}") + call))
                self.assertEqual(found["verdict"], verdict, made)
        found, _ = check(program(
            f"%a = builtin.unrealized_conversion_cast %all : memref<100xf32> to {dense}" + call))
        self.assertIn("%a lies within the buffer that it is a view of", found["assumes"])

    def test_a_choice_between_views_keeps_their_alignment(self):
        for shift, expected in [(4, ("proven", "same")), (2, ("faulty", "misaligned-access"))]:
            text = kernel("%bytes: memref<256xi8>, %out: memref<32xf32>", f"""
              %x = memref.view %bytes[%c0][] : memref<256xi8> to memref<32xf32>
              %y = memref.view %bytes[%c{shift}][] : memref<256xi8> to memref<32xf32>
              %either = arith.select %first, %x, %y : memref<32xf32>
              %v = memref.load %either[%t] : memref<32xf32>
              memref.store %v, %out[%t] : memref<32xf32>""")
            self.assertEqual((check(text)[0]["verdict"], verify(text)["verdict"]), expected)

    def test_verdicts_agree_with_the_elements_that_are_touched(self):
        seen = set()
        for seed in range(COUNT):
            draw = random.Random(seed)
            end, step = draw.randint(1, 110), draw.choice([1, 16, 32])
            stride, threads = draw.choice([1, 1, 2]), draw.choice([1, 8, 32])
            limit = draw.choice([None, None, draw.randint(1, 100)])
            use = draw.choice([CALL, CALL, CALL.replace("@fill", "@relay"),
                               f"%back = func.call @same(%view) : ({VIEW}) -> {VIEW}\n"
                               + CALL.replace("%view", "%back")])
            if limit:
                use = f"%is = arith.cmpi slt, %k, %c{limit} : index\nscf.if %is {{\n{use}}}\n"
            last = max(k for k in range(0, end, step) if k < (limit or end))
            found, _ = check(program(tiles(end, step, subview("%k", f"%c{stride}") + use), threads))
            seen.add(found["verdict"])
            with self.subTest(seed=seed):
                overruns = last + (threads - 1) * stride >= 100
                self.assertNotEqual(found["verdict"], "proven" if overruns else "faulty")
                if not limit and last + 31 * stride < 100:
                    self.assertEqual(found["verdict"], "proven")
        self.assertEqual(seen, {"proven", "faulty", "not decided"})


class Collapses(unittest.TestCase):
    FLAT = "memref<?xf32, strided<[?]>>"
    ARGUMENTS = "%a: memref<8x64xf32>, %out: memref<8xf32>, %width: index"
    VIEW = f"""
      %part = memref.subview %a[0, 0] [8, %width] [1, 1]
          : memref<8x64xf32> to memref<8x?xf32, strided<[64, 1]>>
      %flat = memref.collapse_shape %part [[0, 1]]
          : memref<8x?xf32, strided<[64, 1]>> into {FLAT}"""
    COPY = f"""
      %x = memref.load %flat[%t] : {FLAT}
      memref.store %x, %out[%t] : memref<8xf32>
      %row = arith.divui %t, %width : index
      %column = arith.remui %t, %width : index
      %y = memref.load %a[%row, %column] : memref<8x64xf32>
      %same = arith.cmpf oeq, %x, %y : f32
      cf.assert %same, "another element" """

    def test_only_contiguous_dimensions_collapse(self):
        for text in (kernel(self.ARGUMENTS, self.VIEW + self.COPY, 8),
                     kernel(self.ARGUMENTS, self.COPY, 8, host=self.VIEW)):
            self.assertRegex(check(text)[0]["reason"], "%flat collapses .* may have gaps")
            for width in (1, 64):
                result = verify(text, f"--arg=width={width}")
                self.assertEqual((result["verdict"], result["stages"]), ("same", ["launch", "ptx"]))
            result = verify(text, "--arg=width=7")
            self.assertEqual(result["verdict"], "out-of-bounds")
            self.assertIn("whose stride is 64, and only a stride of 7", result["message"])


class Positions(unittest.TestCase):
    ARGUMENTS = "%in: memref<8xf32>, %out: memref<32x8xf32>"
    LOAD = """%v = vector.load %in[%c0] : memref<8xf32>, vector<8xf32>
      %one = arith.constant 1.0 : f32
      %n = arith.index_cast %t : index to i32\n"""
    SCALAR = "\nmemref.store %x, %out[%t, %c0] : memref<32x8xf32>"
    VECTOR = "\nvector.store %x, %out[%t, %c0] : memref<32x8xf32>, vector<8xf32>"
    EXTRACT = "%x = vector.extract %v[%t] : f32 from vector<8xf32>"

    def test_a_position_past_the_end(self):
        for use in (self.EXTRACT + self.SCALAR,
                    "%x = llvm.extractelement %v[%n : i32] : vector<8xf32>" + self.SCALAR,
                    "%x = vector.insert %one, %v[%t] : f32 into vector<8xf32>" + self.VECTOR,
                    "%x = llvm.insertelement %one, %v[%n : i32] : vector<8xf32>" + self.VECTOR):
            for threads, expected in [(8, ("proven", "same")), (9, ("faulty", "out-of-bounds"))]:
                with self.subTest(use, threads=threads):
                    text = kernel(self.ARGUMENTS, self.LOAD + use, threads)
                    self.assertEqual((check(text)[0]["verdict"], verify(text)["verdict"]), expected)

    def test_a_position_among_the_elements_that_a_lane_holds_of_a_matrix(self):
        matrix = '!gpu.mma_matrix<16x16xf32, "COp">'
        for use in (f"%x = gpu.subgroup_mma_extract_thread_local %m[AT] : {matrix} -> f32",
                    f"%x = gpu.subgroup_mma_insert_thread_local %one, %m[AT] "
                    f": f32, {matrix} -> {matrix}"):
            for position, verdict in [("%c3", "proven"), ("%t", "not decided")]:
                found, _ = check(kernel(self.ARGUMENTS, self.LOAD + f"""
                  %m = gpu.subgroup_mma_constant_matrix %one : {matrix}
                  {use.replace("AT", position)}"""))
                self.assertEqual(found["verdict"], verdict)

    def test_a_narrow_position_is_unsigned(self):
        text = kernel(self.ARGUMENTS, self.LOAD + """%low = arith.trunci %n : i32 to i3
          %x = llvm.extractelement %v[%low : i3] : vector<8xf32>""" + self.SCALAR)
        self.assertEqual((check(text)[0]["verdict"], verify(text)["verdict"]), ("proven", "same"))

    def test_poison_that_a_fat_buffer_drops_is_no_error(self):
        fat = "memref<8xf32, #amdgpu.address_space<fat_raw_buffer>>"
        text = kernel("%in: memref<8xf32>, %out: memref<8xf32>", self.LOAD + self.EXTRACT + f"""
          %fat = amdgpu.fat_raw_buffer_cast %out : memref<8xf32> to {fat}
          memref.store %x, %fat[%t] : {fat}""")
        self.assertEqual((check(text)[1], verify(text)["verdict"]), ([], "same"))

    def test_poison_that_is_dropped_is_no_error(self):
        text = kernel(self.ARGUMENTS, self.LOAD + self.EXTRACT.replace("%x", "%any") + """
          %is = arith.cmpi ult, %t, %c8 : index
          %x = arith.select %is, %any, %one : f32""" + self.SCALAR)
        self.assertRegex(check(text)[0]["reason"], "of a vector.extract may lie outside %v")
        self.assertEqual(verify(text)["verdict"], "same")


if __name__ == "__main__":
    unittest.main()
