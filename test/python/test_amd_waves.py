"""What the lanes of a wave exchange, judged by running the LLVM IR that Loopmap writes for AMD."""

import itertools
import unittest

from amd_waves import Block
from ptx_support import lower

WAVES = {"gfx942": 64, "gfx1100": 32}


def run(body, threads, target):
    """`body` makes %y of %x, which is one more than the thread's id."""
    code = lower(f"""func.func @f(%a: memref<{threads}xi32>) {{
      %c1 = arith.constant 1 : index
      %n = arith.constant {threads} : index
      gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
                 threads(%t, %ty, %tz) in (%sx = %n, %sy = %c1, %sz = %c1) {{
        %x = memref.load %a[%t] : memref<{threads}xi32>
        {body}
        memref.store %y, %a[%t] : memref<{threads}xi32>
        gpu.terminator
      }}
      return
    }}""", "--emit=llvm", "--target", target)
    return Block(code, WAVES[target], range(1, threads + 1)).run()


class Waves(unittest.TestCase):
    def test_a_shuffle_is_valid_within_its_width(self):
        sources = {"up": lambda lane: lane - 5, "down": lambda lane: lane + 5,
                   "xor": lambda lane: lane ^ 5, "idx": lambda lane: 5}
        for (mode, source), (target, wave) in itertools.product(sources.items(), WAVES.items()):
            for width in 22, wave:
                with self.subTest(mode, target=target, width=width):
                    self.assertEqual(
                        run(f"""%width = arith.constant {width} : i32
                            %five = arith.constant 5 : i32
                            %none = arith.constant 999 : i32
                            %read, %valid = gpu.shuffle {mode} %x, %five, %width : i32
                            %y = arith.select %valid, %read, %none : i32""", width, target),
                        [source(lane) + 1 if 0 <= source(lane) < width else 999
                         for lane in range(width)])

    def test_a_block_of_any_number_of_waves_is_reduced(self):
        for (target, wave), waves in itertools.product(WAVES.items(), [1, 3, 5]):
            with self.subTest(target, waves=waves):
                threads = wave * waves
                self.assertEqual(run("%y = gpu.all_reduce add %x uniform {} : (i32) -> i32",
                                     threads, target), [sum(range(threads + 1))] * threads)


if __name__ == "__main__":
    unittest.main()
