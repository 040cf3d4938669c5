"""Generated nests against `verify`. `python3 -m nests` runs more, or prints one."""

import collections
import unittest

import nests
from nests import generator, runner

NESTS = [nests.generate(seed) for seed in range(400)]
# Shapes that the first seeds lack: threads in a warp loop that --levels keeps, a bound on a loop
# that never runs, a barrier that idle warps miss, and a negative bound.
RARE = [nests.generate(seed) for seed in [1226, 1974, 5567, 9612, 7145]]


class GeneratedNests(unittest.TestCase):
    def judge(self, judge, nests):
        outcomes = runner.judge_all(judge, nests, jobs=2)
        problems = [f"seed {each.nest.seed}: {each.label}: {each.problem}"
                    for each in outcomes if each.problem]
        self.assertFalse(problems, "\n".join(problems))
        return collections.Counter(each.label for each in outcomes)

    def test_every_feature_occurs(self):
        wanted = {name for names in generator.FEATURES.values() for name in names}
        self.assertEqual(wanted, {name for nest in NESTS for name in nest.features})
        self.assertEqual(set(generator.KINDS), {nest.kind for nest in NESTS})

    def test_kernels_compute_what_their_loops_do(self):
        self.assertEqual(self.judge(runner.judge_lowering, NESTS + RARE),
                         {"same": len(NESTS + RARE)})

    def test_rules_predict_upstream(self):
        counts = self.judge(runner.judge_rules, NESTS + RARE)
        self.assertGreater(counts["upstream right, no error"], 40)
        self.assertGreater(counts["upstream wrong, error"], 50)


if __name__ == "__main__":
    unittest.main()
