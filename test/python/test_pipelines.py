"""Holds the verdicts on pipelined kernels and their mutants to running them.

LOOPMAP_PIPELINES sets how many right kernels have their mutants tried, and LOOPMAP_SEED which.
"""

import itertools
import json
import os
import random
import re
import unittest
from dataclasses import replace

from pipelines import (TARGETS, Pipeline, all_pipelines, in_place_pipelines, late_pipelines,
                       persistent_pipelines, pipeline_by_mlir)
from snippets import apply, diagnostics, run

COUNT = int(os.environ.get("LOOPMAP_PIPELINES", 5))
SEED = int(os.environ.get("LOOPMAP_SEED", 0))
FAULTS = {"data-race", "missing-wait", "deadlock", "uninitialized-read"}


def check(texts, flags=()):
    """The kernel and the errors of each text."""
    whole = "\n// -----\n".join(texts)
    report = json.loads(run(whole, "loopmap", "check", "--format=json", *flags).stdout)
    assert len(report["kernels"]) == len(texts), report["diagnostics"]
    errors = [each for each in report["diagnostics"] if each["severity"] == "error"]
    results, first = [], 1
    for text, kernel in zip(texts, report["kernels"]):
        lines = range(first, first := first + text.count("\n") + 2)
        results.append((kernel, [each for each in errors if each["start"]["line"] in lines]))
    return results


def execute(text, flags=(), rows=None, start=None):
    sizes = ["--arg", f"in={rows}x32"] if rows else []
    sizes += ["--arg", f"start={start}"] * (start is not None)
    sizes += ["--arg", "laps=9"] * ("%laps" in text)
    done = run(text, "loopmap", "verify", "--no-ptx", "--format=json", *flags, *sizes)
    [result] = json.loads(done.stdout)["results"]
    return result["verdict"]


def goes_wrong(pipeline, witness):
    """At the size that an error names, or at a few others."""
    sizes = [None]
    if not pipeline.tiles:
        sizes = re.findall(r"dimension 0 of %in is (\d+)", witness)
        sizes += [pipeline.rows * tiles for tiles in (1, 3, 14)]
    orders = [pipeline] + [replace(pipeline, dawdles=True)] * (pipeline.transport == "producer")
    inputs = [(rows, None) for rows in sizes]
    if pipeline.starts_anywhere:
        inputs = re.findall(r"(?=.*dimension 0 of %in is (\d+)).*%start is (\d+)", witness)
        inputs += [(pipeline.rows * 14, start) for start in (0, 1, 2, 3, 13)]
    for each, (rows, start) in itertools.product(orders, inputs):
        if (verdict := execute(each.text(), each.flags, rows, start)) != "same":
            assert verdict in FAULTS, verdict
            return True
    return False


class Pipelines(unittest.TestCase):
    def test_each_right_kernel_is_proven(self):
        for transport in TARGETS:
            right = [each for each in all_pipelines() if each.transport == transport]
            for each, (kernel, _) in zip(right, check([p.text() for p in right], right[0].flags)):
                self.assertEqual(kernel["verdict"], "proven", (each, kernel))

    def test_lowering_keeps_the_verdicts(self):
        passes = ["--gpu-kernel-outlining", "--convert-nvgpu-to-nvvm", "--convert-scf-to-cf"]
        for transport in TARGETS:
            right = Pipeline(transport, 3, swizzles=True, tiles=None, carries=True)
            texts = [each.text() for each in (right, *right.mutants())]
            lowered = run("\n// -----\n".join(texts), "mlir-opt", "--split-input-file", *passes)
            before, after = ([kernel["verdict"] for kernel, _ in check(each, right.flags)]
                             for each in (texts, lowered.stdout.split("// -----\n")))
            self.assertEqual(after, before, transport)
            self.assertEqual(set(after), {"proven", "faulty"})

    def test_inline_ptx_keeps_the_verdicts_and_runs(self):
        passes = ["--gpu-kernel-outlining", "--convert-nvgpu-to-nvvm", "--convert-nvvm-to-llvm"]
        for transport in ("tma", "producer"):
            right = Pipeline(transport, 3, swizzles=True)
            texts = [each.text() for each in (right, *right.mutants())]
            lowered = run("\n// -----\n".join(texts), "mlir-opt", "--split-input-file",
                          *passes).stdout.split("// -----\n")
            self.assertIn("llvm.inline_asm", lowered[0])
            before, after = ([kernel["verdict"] for kernel, _ in check(each, right.flags)]
                             for each in (texts, lowered))
            self.assertEqual(after, before, transport)
            for text, low in list(zip(texts, lowered))[::2]:
                self.assertEqual(execute(low, right.flags), execute(text, right.flags))

    def hold_to_execution(self, rights):
        wrong, total = 0, 0
        for right in rights:
            family = [right, *right.mutants()]
            for each, (kernel, errors) in zip(family,
                                              check([p.text() for p in family], right.flags)):
                with self.subTest(each):
                    is_wrong = goes_wrong(each, errors[0]["message"] if errors else "")
                    # An unwritten read that takes special arguments is the caller's to avoid.
                    if not (is_wrong and each.mutation[0] == "first slot"
                            and "nothing has written" in kernel["reason"]):
                        self.assertEqual(kernel["verdict"], "faulty" if is_wrong else "proven",
                                         (errors, kernel.get("reason")))
                    self.assertLessEqual({error["rule"] for error in errors}, FAULTS)
                    self.assertFalse(is_wrong and each is right)
                    wrong += is_wrong
                    total += 1
        print(f"{wrong} of {total} go wrong")
        self.assertGreater(wrong, total / 2)

    def test_a_mutant_gets_an_error_exactly_if_it_goes_wrong(self):
        rng = random.Random(SEED)
        self.hold_to_execution(
            rng.choice([each for each in all_pipelines() if each.transport == transport])
            for transport in itertools.islice(itertools.cycle(TARGETS), COUNT))

    def test_a_ring_that_goes_on_from_tile_to_tile(self):
        rights = persistent_pipelines()
        for each, (kernel, _) in zip(rights, check([p.text() for p in rights], rights[0].flags)):
            self.assertEqual(kernel["verdict"], "proven", (each, kernel))
        self.hold_to_execution(random.Random(SEED).choices(rights, k=max(COUNT // 5, 1)))

    def test_a_pipeline_that_works_in_place(self):
        rights, flags = in_place_pipelines(), ["--target", "sm_90"]
        for each, (kernel, _) in zip(rights, check([p.text() for p in rights], flags)):
            self.assertEqual(kernel["verdict"], "proven", (each, kernel))
        self.hold_to_execution(random.Random(SEED).choices(rights, k=max(COUNT // 5, 1)))

    def test_a_ring_that_starts_at_any_slot(self):
        rights = late_pipelines()
        for transport in TARGETS:
            own = [each for each in rights if each.transport == transport]
            for each, (kernel, _) in zip(own, check([p.text() for p in own], own[0].flags)):
                self.assertEqual(kernel["verdict"], "proven", (each, kernel))
        self.hold_to_execution(random.Random(SEED).choices(rights, k=max(COUNT // 5, 1)))

    def test_a_wrong_count_or_a_missing_barrier_has_a_fix_that_proves_the_kernel(self):
        rng, fixed = random.Random(SEED), set()
        for transport in TARGETS:
            right = rng.choice([each for each in all_pipelines() if each.transport == transport])
            for each in right.mutants():
                if not re.search("barrier|count|bytes", each.mutation[0]):
                    continue
                with self.subTest(each):
                    [(_, errors)] = check([each.text()], each.flags)
                    if errors:
                        [fix] = errors[0]["fixes"]
                        [(kernel, _)] = check([apply(each.text(), fix)], each.flags)
                        self.assertEqual(kernel["verdict"], "proven")
                        fixed.add(fix["title"].split()[0])
        self.assertEqual(fixed, {"Add", "Leave", "Announce", "Count"})

    def test_only_a_barrier_that_can_go_is_called_redundant(self):
        for transport in TARGETS:
            for barriers in (1, 2):
                right = Pipeline(transport, 3, barriers=barriers)
                text = re.sub(r"(gpu|rocdl.s).barrier\n", r"\g<0>\g<0>", right.text())
                spare = [each for each in diagnostics(text, *right.flags)
                         if each["rule"] == "redundant-barrier"]
                for finding in reversed(spare):
                    text = apply(text, finding["fixes"][0])
                with self.subTest(right):
                    self.assertTrue(spare or transport == "lds")
                    self.assertEqual(check([text], right.flags)[0][0]["verdict"], "proven")
                    self.assertEqual(execute(text, right.flags), "same")

    def test_what_mlir_pipelines_is_proven_if_its_ring_is_long_enough(self):
        shapes = [(depth, slots, peels) for depth in (2, 3, 4) for slots in (depth - 1, depth)
                  for peels in (True, False)]
        texts = [pipeline_by_mlir(*shape) for shape in shapes]
        for (depth, slots, peels), text, (kernel, _) in zip(shapes, texts, check(texts)):
            with self.subTest(depth=depth, slots=slots, peels=peels):
                self.assertEqual(kernel["verdict"], "proven" if slots == depth else "faulty")
                self.assertIn(execute(text), {"same"} if slots == depth else FAULTS)


if __name__ == "__main__":
    unittest.main()
