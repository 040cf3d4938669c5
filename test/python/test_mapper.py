"""`loopmap map` against mlir-opt's own mapper, on seeded nests."""

import random
import unittest

from cli_support import ScratchTest, entry, mlir_opt

ATTRIBUTES = ["", "", " {}", " {tag}", ' {note = "} // mapping = ["}', " {a = 1 // }\n}"]


def make_statements(rng, depth):
    return "".join(make_statement(rng, depth) for _ in range(rng.choice([1, 1, 2])))


def make_statement(rng, depth):
    if depth == 5 or rng.random() < depth / 6:
        return '"test.work"() : () -> () // {\n'
    body = make_statements(rng, depth + 1)
    if rng.random() < 0.1:
        return f"scf.if %flag {{\n{body}}}\n"
    if rng.random() < 0.1:
        return f"scf.for %k{depth} = %n to %n step %n {{\n{body}}}\n"
    rank = rng.randint(1, 5)
    ivs = ", ".join(f"%i{depth}_{dim}" for dim in range(rank))
    sizes = ", ".join(["%n"] * rank)
    attributes = rng.choice(ATTRIBUTES)
    if rng.random() < 0.15:
        attributes = f" {{mapping = [{', '.join([entry('sequential')] * rank)}]}}"
    header = f"scf.parallel ({ivs}) = ({sizes}) to ({sizes}) step ({sizes})"
    return f"{header} {{\n{body}}}{attributes}{rng.choice(['', ' loc(unknown)'])}\n"


class Mapper(ScratchTest):
    def test_it_equals_upstream_and_only_inserts(self):
        rng = random.Random(1)
        custom = "// -----\n".join(
            f"func.func @f(%n: index, %flag: i1) {{\n{make_statements(rng, 0)}return\n}}\n"
            for _ in range(60)
        )
        generic = mlir_opt(custom, "--mlir-print-op-generic").stdout
        for policy in ("outermost-first", "innermost-first"):
            expected = mlir_opt(custom, f"--gpu-map-parallel-loops=mapping-policy={policy}").stdout
            self.assertIn("thread_z", expected)
            for form, text in {"custom": custom, "generic": generic}.items():
                with self.subTest(policy=policy, form=form):
                    mapped = self.loopmap("map", "--policy", policy, "-", stdin=text).stdout
                    self.assertEqual(mlir_opt(mapped).stdout, expected)
                    rest = iter(mapped)
                    self.assertTrue(all(character in rest for character in text))
                    self.assertEqual(self.loopmap("map", "-", stdin=mapped).stdout, mapped)


if __name__ == "__main__":
    unittest.main()
