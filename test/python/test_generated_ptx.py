"""The PTX of generated nests, against ptxas. Skipped without it."""

import sys
import unittest

import nests
from nests import features, runner

NESTS_PER_FEATURE = 6


class GeneratedPtx(unittest.TestCase):
    def test_every_feature_assembles(self):
        wanted = {name for names in features.HARDWARE_FEATURES.values() for name in names}
        wanted |= {"reductions", "views"}
        candidates = [nest for nest in map(nests.generate, range(400))
                      if "--levels" not in nest.flags]
        chosen = {nest.seed: nest for name in wanted for nest in
                  [each for each in candidates if name in each.features][:NESTS_PER_FEATURE]}
        outcomes = runner.judge_all(runner.judge_ptx, chosen.values(), jobs=2)
        self.assertFalse(problems := runner.list_problems(outcomes), problems)
        self.assertLessEqual(wanted, {name for each in outcomes if each.label == "assembles"
                                      for name in each.nest.features})


if __name__ == "__main__":
    if not runner.PTXAS:
        print("skipped: no ptxas is in CUDA_HOME or on PATH")
        sys.exit(77)
    unittest.main()
