"""MLIR's own pipeline takes what Loopmap lowers, host code included."""

import unittest

import nests
from ptx_support import EXAMPLES, lower, run

PIPELINE = "--gpu-lower-to-nvvm-pipeline=cubin-format=isa cubin-chip=sm_80 cubin-features=+ptx80"


class NvvmPipeline(unittest.TestCase):
    def compile(self, text):
        """Returns whether the kernel has workgroup memory."""
        lowered = lower(text)
        # The back end would take such a pointer for one into shared memory.
        self.assertNotRegex(lowered, r"memref.alloc.*<workgroup>")
        compiled = run("mlir-opt", "--convert-linalg-to-loops", "--lower-affine", PIPELINE,
                       input=lowered)
        self.assertIn(".entry", compiled)
        self.assertNotIn("unrealized_conversion_cast", compiled)
        is_shared = "workgroup(" in lowered or "memref.get_global @tile" in lowered
        if is_shared and "gpu.barrier" in lowered:
            self.assertIn(".shared", compiled)
        return is_shared

    def test_examples(self):
        shared = []
        for path in EXAMPLES:
            with self.subTest(path.name):
                shared.append(self.compile(path.read_text()))
        self.assertIn(True, shared)

    def test_generated_nests(self):
        # Levels that stay undistributed, transform scripts and most collective ops are not for
        # this pipeline. Several nests in one launch may be refused.
        for nest in map(nests.generate, range(30)):
            if (not nest.features & {"levels-flag", "script", "collectives"}
                    and not {"in-launch", "nests"} <= nest.features):
                with self.subTest(seed=nest.seed):
                    self.compile(nest.text)


if __name__ == "__main__":
    unittest.main()
