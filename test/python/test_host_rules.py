"""The rules on host code, against programs with planted faults, `verify` and mlir-opt.

LOOPMAP_PROGRAMS sets how many programs there are of each kind.
"""

import json
import os
import unittest
from collections import Counter

from cli_support import mlir_opt
from host_programs import FAULTS, make_program
from snippets import apply, check, diagnostics, run

COUNT = int(os.environ.get("LOOPMAP_PROGRAMS", 25))
ROW = "memref<8xf32>"
STRIDED = "memref<8xf32, strided<[2]>>"


def find(text):
    return {(each["rule"], each["start"]["line"]) for each in check(text)}


def verify(text):
    done = run(text, "loopmap", "verify", "--function=main", "--format=json")
    return json.loads(done.stdout)["results"][0]


class PlantedFaults(unittest.TestCase):
    def test_a_right_program_gets_no_finding(self):
        for seed in range(COUNT * 4):
            with self.subTest(seed=seed):
                text, _ = make_program(seed)
                self.assertEqual(find(text), set())
                if seed < COUNT / 2:
                    self.assertEqual((result := verify(text))["verdict"], "same", result)

    def test_each_fault_is_found_at_its_line(self):
        for fault, (rule, verdict) in FAULTS.items():
            for seed in range(COUNT):
                with self.subTest(fault, seed=seed):
                    text, line = make_program(seed, fault)
                    found = find(text)
                    self.assertIn((rule, line), found)
                    self.assertEqual({each for each, _ in found}, {rule})
                    if seed < COUNT / 5:
                        self.assertEqual((result := verify(text))["verdict"], verdict, result)

    def test_a_fix_is_valid_and_cures_its_finding(self):
        fixed_rules = Counter()
        for fault in FAULTS:
            for seed in range(COUNT // 3):
                text, _ = make_program(seed, fault)
                findings = check(text)
                for fix in findings[0]["fixes"]:
                    with self.subTest(fault, seed=seed):
                        fixed = apply(text, fix)
                        self.assertEqual(mlir_opt(fixed).stderr, "")
                        self.assertLess(len(check(fixed)), len(findings))
                        fixed_rules[findings[0]["rule"]] += 1
        self.assertEqual(set(fixed_rules), {rule for rule, _ in FAULTS.values()})

    def test_a_buffer_of_unknown_origin_gives_no_finding(self):
        text, _ = make_program(0, "unregistered")
        text = text.replace("memref.alloc()", "func.call @get() : () -> memref<32xf32> //")
        declaration = "func.func private @get() -> memref<32xf32>\n"
        self.assertEqual(find(text.replace("func.func @main", declaration + "func.func @main")),
                         set())


class UnloweredOps(unittest.TestCase):
    def test_the_rule_agrees_with_gpu_to_llvm(self):
        ops = [f"%t = gpu.memcpy async [%s] %a, %b : {ROW}, {ROW}",
               f"%t = gpu.memcpy async [%s, %s2] %a, %b : {ROW}, {ROW}",
               f"%t = gpu.memcpy async [%s] %a, %odd : {ROW}, {STRIDED}",
               f"gpu.memcpy [%s] %a, %b : {ROW}, {ROW}",
               f"gpu.memcpy %a, %b : {ROW}, {ROW}",
               f"%t = gpu.memset async [%s] %a, %v : {ROW}, f32",
               f"%t = gpu.memset async [%s] %odd, %v : {STRIDED}, f32",
               "%t = gpu.memset async [%s] %wide, %w : memref<8xf64>, f64",
               f"%m, %t = gpu.alloc async [%s] () : {ROW}",
               f"%m, %t = gpu.alloc async [%s] host_shared () : {ROW}",
               f"%m = gpu.alloc host_shared () : {ROW}",
               f"%m = gpu.alloc () : {ROW}",
               f"%t = gpu.dealloc async [%s] %a : {ROW}",
               f"gpu.dealloc %a : {ROW}"]
        outcomes = set()
        for op in ops:
            with self.subTest(op):
                # An allocation that nothing uses would be erased.
                end = f"return {'%m' if 'gpu.alloc' in op else '%b'} : {ROW}"
                text = (f"func.func @f(%a: {ROW}, %b: {ROW}, %odd: {STRIDED}, %v: f32, "
                        f"%wide: memref<8xf64>, %w: f64) -> {ROW} {{\n%s = gpu.wait async\n"
                        f"%s2 = gpu.wait async\n{op}\n{end}\n}}")
                lowered = mlir_opt(text, "--gpu-to-llvm")
                is_left = lowered.returncode != 0 or " gpu." in lowered.stdout
                self.assertEqual([each["rule"] for each in diagnostics(text)],
                                 ["unlowered-op"] * is_left)
                outcomes.add(is_left)
        self.assertEqual(outcomes, {True, False})


if __name__ == "__main__":
    unittest.main()
