"""Runs many generated nests, or prints one."""

import argparse
import collections
import os
import pathlib
import sys

from . import generate, runner

JUDGES = {"lowering": runner.judge_lowering, "ptx": runner.judge_ptx, "rules": runner.judge_rules}

parser = argparse.ArgumentParser(prog="python3 -m nests", description=__doc__)
parser.add_argument("action", choices=["print", *JUDGES])
parser.add_argument("--first", type=int, default=0, help="the first seed")
parser.add_argument("--count", type=int, default=1)
parser.add_argument("--jobs", type=int, default=os.cpu_count())
parser.add_argument("--save", type=pathlib.Path, help="a folder for the nests that fail")
parser.add_argument("--plain", action="store_true", help="leave out the hardware features")
args = parser.parse_args()
if args.action == "ptx" and not runner.PTXAS:
    parser.error("no ptxas is in CUDA_HOME or on PATH")

nests = [generate(seed, hardware=not args.plain)
         for seed in range(args.first, args.first + args.count)]
if args.action == "print":
    print(*(nest.text for nest in nests), sep="// -----\n", end="")
    sys.exit()

outcomes = runner.judge_all(JUDGES[args.action], nests, args.jobs)
# The shortest come first: among many seeds, some nest shows a fault by itself.
failures = sorted((each for each in outcomes if each.problem), key=lambda each: len(each.nest.text))
for each in failures:
    print(f"seed {each.nest.seed} ({each.nest.kind}): {each.label}: {each.problem}")
    if args.save:
        args.save.mkdir(parents=True, exist_ok=True)
        (args.save / f"{each.nest.seed}.mlir").write_text(
            f"// {each.label}: {each.problem}\n{each.nest.text}")
for label, count in collections.Counter(each.label for each in outcomes).most_common():
    print(f"{count:6} {label}")
sys.exit(bool(failures))
