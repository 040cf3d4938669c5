"""Each prediction about upstream, beside what the real pass does to the same nest."""

import re
import unittest

from snippets import blocks, check, function, launches, load, loop, run, store, threads, update

FILL = store("a", "%i, %j")
ELEMENT = load("x", "a", "%i, %j")
REST = "%rest = arith.subi %c8, %i : index"
EFFECT = "side-effect-outside-innermost"
SCRATCH = "%t = memref.alloca() : memref<8xi32>"
EQUAL = "%same = arith.cmpi eq, %v, %v : i32"


def under_if(body):
    return f"{EQUAL}\nscf.if %same {{\n{body}\n}}"


def capped(definition):
    return blocks(REST, definition, threads(FILL, upper="%n"))


# The nest, what upstream does, and the findings. A warning ends in "?".
CASES = {
    "tiled": (blocks(threads(FILL)), "right", []),
    "blocks inside threads": (loop("j", "%c8", "thread_x", blocks(FILL)), "right", []),
    "load before": (blocks(load("x", "b", "%i"), threads(store("a", "%i, %j", "x"))), "right", []),
    "load of another element": (blocks(load("x", "a", "%i, %c63"),
                                       threads(store("a", "%i, %j", "x"))), "right", []),
    "load before the user's barrier": (blocks(load("x", "a", "%i, %c1"), threads(
        "gpu.barrier", "%y = arith.addi %x, %v : i32", store("a", "%i, %j", "y"))), "right", []),
    "private scratch": (blocks(SCRATCH, store("t", "%c0"), threads(
        load("x", "t", "%c0"), store("a", "%i, %j", "x"))), "right", []),
    "minsi": (capped("%n = arith.minsi %rest, %c8 : index"), "right", []),
    "affine.min": (capped("%n = affine.min affine_map<(d0) -> (d0, 8)>(%rest)"), "right", []),
    "product": (capped("%m = arith.minsi %c8, %rest : index\n%n = arith.muli %m, %c2 : index"),
                "right", []),
    "index.constant": (capped("%n = index.constant 8"), "right", []),
    "variant sequential": (blocks(loop("j", "%i", "sequential", FILL)), "right", []),
    "reversing map": (blocks(threads(FILL, map="7 - d0")), "right", []),
    "guarded rounding": (blocks(REST, "%n = arith.minsi %rest, %c8 : index", threads(
        FILL, upper="%n", bound="(d0 ceildiv 32) * 32")), "right", []),
    "same value after": (blocks(threads(FILL), store("b", "%i")), "right", [EFFECT + "?"]),
    "same value under if": (blocks(under_if(store("b", "%i")), threads(FILL)),
                            "right", [EFFECT + "?"]),
    "sum from zero": (blocks(threads(ELEMENT, init="%zero"), store("b", "%i", "sum")),
                      "right", [EFFECT + "?"]),
    "unmapped under if": (blocks(under_if(loop("j", "%c8", None, FILL))),
                          "right", ["nested-in-control-flow?"]),

    "update after": (blocks(threads(FILL), update("b", "%i")), "wrong", [EFFECT]),
    "call before": (blocks("func.call @touch(%b) : (memref<8xi32>) -> ()", threads(FILL)),
                    "wrong", [EFFECT]),
    "load of what threads write": (blocks(load("x", "a", "%i, %c1"), threads(
        "%y = arith.addi %x, %v : i32", store("a", "%i, %j", "y"))), "wrong", [EFFECT]),
    "shared scratch": (blocks(SCRATCH, threads(ELEMENT, store("t", "%j", "x")),
                              load("y", "t", "%c1"), store("b", "%i", "y")),
                       "wrong", [EFFECT, EFFECT + "?"]),
    "rounded bound": (blocks(threads(FILL, bound="(d0 ceildiv 32) * 32")),
                      "wrong", ["iteration-coverage"]),
    "short bound": (blocks(threads(FILL, bound="4")), "wrong", ["iteration-coverage"]),
    "init": (blocks(threads(ELEMENT, init="%v"), store("b", "%i", "sum")),
             "wrong", ["unsupported-reduction", EFFECT + "?"]),
    "sum in one row of threads": (loop("i", "%c4", "thread_y", threads(ELEMENT, init="%zero"),
                                       store("b", "%i", "sum")),
                                  "wrong", ["unsupported-reduction", EFFECT + "?"]),
    "2048 threads": (loop("k", "%c32", "thread_y", loop("j", "%c64", "thread_x")),
                     "wrong", ["launch-limit"]),
    "empty range": (blocks(threads(FILL, upper="%c0")), "wrong", ["launch-limit", "empty-loop?"]),

    "store before": (blocks(store("b", "%i"), threads(FILL)), "cpu", [EFFECT]),
    "store after sequential": (blocks(loop("j", "%c8", "sequential", FILL), store("b", "%i")),
                               "cpu", [EFFECT]),
    "printf": (blocks('gpu.printf ""'), "cpu", [EFFECT]),
    "siblings": (blocks(threads(FILL), threads(store("c", "%i, %j"))), "cpu", ["sibling-loops"]),
    "siblings on x and y": (blocks(threads(FILL), loop("j", "%c4", "thread_y",
                                                       store("c", "%i, %j"))),
                            "cpu", ["sibling-loops"]),
    "mapped under if": (blocks(under_if(threads(FILL))), "cpu", ["nested-in-control-flow"]),
    "unmapped inner": (blocks(loop("j", "%c8", None, FILL)), "cpu", ["unmapped-nested-loop"]),
    "unmapped outer": (loop("i", "%c4", None, threads(FILL)), "cpu", ["unmapped-nested-loop"]),
    "triangle": (blocks(threads(FILL, upper="%i")), "cpu", ["loop-variant-bound"]),
    "variant lower bound": (blocks(threads(FILL, lower="%i")), "cpu", ["loop-variant-bound"]),
    "minui": (capped("%n = arith.minui %rest, %c8 : index"), "cpu", ["loop-variant-bound"]),
    "invariant but inside": (capped("%n = arith.addi %c4, %c4 : index"),
                             "cpu", ["loop-variant-bound"]),
    "every cause": (blocks(store("b", "%i"), threads(FILL, upper="%i"),
                           loop("j", "%c8", None, store("c", "%i, %j"))),
                    "cpu", [EFFECT, "loop-variant-bound", "sibling-loops", "unmapped-nested-loop"]),

    "sum on the root": (loop("i", "%c4", "block_x", load("x", "b", "%i"), init="%zero") + "\n"
                        + store("b", "%c0", "sum"), "fails", ["unsupported-reduction"]),
}


def run_upstream(text):
    done = run(text, "mlir-opt", "--convert-parallel-loops-to-gpu")
    if done.returncode:
        return "fails"
    if "gpu.launch" not in done.stdout:
        return "cpu"
    status = run(text, "loopmap", "verify", "--with", "upstream").returncode
    return {0: "right", 1: "wrong"}[status]


def get_upstream_sizes(text):
    output = run(text, "mlir-opt", "--convert-parallel-loops-to-gpu", "--canonicalize").stdout
    launch = next(line for line in output.splitlines() if "gpu.launch" in line)
    sizes = [int(size) for size in re.findall(r"= %c(\d+)", launch)]
    return [(sizes[:3], sizes[3:])]


class Upstream(unittest.TestCase):
    def test_cases(self):
        for name, (nest, outcome, expected) in CASES.items():
            with self.subTest(name):
                text = function(nest)
                self.assertEqual(run_upstream(text), outcome)
                findings = check(text)
                self.assertCountEqual([f["rule"] + "?" * (f["severity"] == "warning")
                                       for f in findings], expected)
                self.assertEqual(any("leaves the nest on the CPU" in f["message"]
                                     for f in findings), outcome == "cpu")
                self.assertEqual([f["rule"] for f in check(text, "--lowering", "loopmap")],
                                 ["empty-loop"] * expected.count("empty-loop?"))
                verified = run(text, "loopmap", "verify")
                self.assertEqual(verified.returncode, 0, verified.stdout + verified.stderr)
                if outcome == "right":
                    self.assertEqual(launches(text), get_upstream_sizes(text))

    def test_plain_nests_get_no_control_flow_that_upstream_lacks(self):
        for name in ("tiled", "blocks inside threads", "minsi", "affine.min", "product",
                     "variant sequential", "reversing map"):
            text = function(CASES[name][0])
            ours = run(text, "loopmap", "lower").stdout
            theirs = run(text, "mlir-opt", "--convert-parallel-loops-to-gpu").stdout
            self.assertIn("gpu.launch", ours)
            for op in ("scf.if", "scf.for", "gpu.barrier"):
                with self.subTest(name, op=op):
                    self.assertLessEqual(ours.count(op), theirs.count(op))

    def test_message_names_values_and_consequence(self):
        [finding] = check(function(CASES["update after"][0]))
        self.assertEqual(finding["message"], "this store to %b would run 8 times per block, once "
                         "for each thread, so upstream emits a wrong kernel")
        self.assertEqual(finding["notes"][0]["message"],
                         "the loop over %j spreads each block over 8 threads (thread_x)")

    def test_limits_follow_the_target(self):
        text = function(loop("j", "%c128", "thread_z")).replace("%c63 = arith.constant 63",
                                                                "%c128 = arith.constant 128")
        self.assertEqual([f["rule"] for f in check(text)], ["launch-limit"])
        self.assertEqual(check(text, "--target", "gfx90a"), [])


if __name__ == "__main__":
    unittest.main()
