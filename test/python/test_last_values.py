"""The value that a loop leaves, held to running the loop. LOOPMAP_LAST_VALUES sets the count."""

import json
import operator
import os
import random
import unittest

from snippets import run
from running_support import kernel

COUNT = int(os.environ.get("LOOPMAP_LAST_VALUES", 150))
THREADS, MIDDLE = 8, 200
TESTS = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}


def draw_loop(draw):
    """Gives the text of a loop that makes %last, and what that is in each thread."""
    step, limit = draw.choice([1, 2, 3, 8]), draw.randint(0, 40)
    falls, form = draw.random() < 0.3, draw.choice(["for", "before", "before", "after", "after"])
    if form == "for":
        start = draw.randint(0, 30)
        text = f"""%last = scf.for %k = %t to %c{limit} step %c{step} iter_args(%i = %c{start})
            -> index {{
          %next = arith.{"subi" if falls else "addi"} %i, %c3 : index
          scf.yield %next : index }}"""
        return text, [start + len(range(t, limit, step)) * (-3 if falls else 3)
                      for t in range(THREADS)]
    test = draw.choice(["gt", "ge"] if falls else ["lt", "le"])
    tested, left = draw.choice(["%i", "%next"]), draw.choice([0, 1])
    start = draw.randint(0, 40)
    sign = "s" if falls else draw.choice("ssu")
    work = "%seen = memref.load %in[%c0] : memref<1xf32>"
    text = f"""%start = arith.addi %t, %c{start} : index
      %both:2 = scf.while (%i = %start) : (index) -> (index, index) {{
        {work * (form == "after")}
        %next = arith.{"subi" if falls else "addi"} %i, %c{step} : index
        %goes = arith.cmpi {sign}{test}, {tested}, %c{limit} : index
        scf.condition(%goes) %i, %next : index, index
      }} do {{
      ^bb0(%old: index, %new: index):
        {work * (form == "before")}
        scf.yield %new : index
      }}
      %last = arith.addi %both#{left}, %c0 : index"""
    change, values = -step if falls else step, []
    for now in range(start, start + THREADS):
        while TESTS[test](now if tested == "%i" else now + change, limit):
            now += change
        values.append(now + left * change)
    return text, values


def judge(texts):
    report = json.loads(run("\n// -----\n".join(texts), "loopmap", "check", "--format=json").stdout)
    assert len(report["kernels"]) == len(texts), report["diagnostics"]
    return [each["bounds"] for each in report["kernels"]]


class LastValues(unittest.TestCase):
    def test_a_buffer_that_just_holds_the_values_and_one_that_does_not(self):
        texts, expected = [], []
        for seed in range(COUNT):
            draw = random.Random(seed)
            loop, values = draw_loop(draw)
            below, above = draw.choice([(0, 0), (0, 0), (1, 0), (0, 1)])
            buffer = f"memref<{max(values) - min(values) + 1 - above}xf32>"
            texts.append(kernel(f"%in: memref<1xf32>, %a: {buffer}", f"""{loop}
              %up = arith.addi %last, %c{MIDDLE} : index
              %at = arith.subi %up, %c{MIDDLE + min(values) + below} : index
              %x = memref.load %a[%at] : {buffer}""", THREADS))
            expected.append("found" if below or above else "none")
        self.assertEqual(judge(texts), expected)
        branches = run("\n// -----\n".join(texts), "mlir-opt", "--split-input-file",
                       "--convert-scf-to-cf").stdout
        self.assertEqual(judge(branches.split("// -----\n")), expected)

    def test_a_loop_of_the_host_that_is_not_modelled_leaves_any_value(self):
        host = """%last = scf.while (%i = %c0) : (index) -> index {
          %goes = memref.load %flags[%i] : memref<8xi1>
          scf.condition(%goes) %i : index
        } do {
        ^bb0(%old: index):
          %next = arith.addi %old, %c1 : index
          scf.yield %next : index
        }"""
        text = kernel("%flags: memref<8xi1>", "%x = memref.load %flags[%last] : memref<8xi1>",
                      host=host)
        self.assertEqual(judge([text]), ["unknown"])

    def test_a_remainder_loop_goes_on_where_the_main_one_ends(self):
        text = kernel("%a: memref<?xf32>", """%n = memref.dim %a, %c0 : memref<?xf32>
          %end = arith.subi %n, %c3 : index
          %rest = scf.for %k = %c0 to %end step %c4 iter_args(%i = %c0) -> index {
            %four = vector.load %a[%i] : memref<?xf32>, vector<4xf32>
            %next = arith.addi %i, %c4 : index
            scf.yield %next : index
          }
          scf.for %k = %rest to %n step %c1 {
            %one = memref.load %a[%k] : memref<?xf32>
          }""")
        self.assertEqual(judge([text]), ["none"])
        self.assertNotEqual(judge([text.replace("%i = %c0", "%i = %c1")]), ["none"])


if __name__ == "__main__":
    unittest.main()
