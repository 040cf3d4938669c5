#!/usr/bin/env python3
"""Runs Loopmap's kernels on this machine's GPU against the CPU's results, and times some.

It needs Python 3.9 and the CUDA driver. The status is 0 if all results are right, 1 if not, and 3
if there is no GPU that the kit was made for.
"""

import argparse
import collections
import json
import math
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Optional

from cases import KIT, Json, load_cases
from driver import DriverError, Gpu

# In seconds. They add up to less than eight minutes.
CASES_LIMIT, SANITIZER_LIMIT, TIMES_LIMIT = 120, 140, 210


def run_script(*arguments: object, limit: float,
               under: Sequence[str] = ()) -> tuple[list[Json], str]:
    """The records that the script prints, and why it failed if it did."""
    command = [*under, sys.executable, "-B", *map(str, arguments)]
    with subprocess.Popen(command, cwd=KIT, text=True, errors="replace", stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, start_new_session=True) as child:
        try:
            output, ending = child.communicate(timeout=limit)[0], ""
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, 9)
            output, ending = child.communicate()[0], "the time ran out"
    lines = output.splitlines()
    if child.returncode and not ending:
        said = [line for line in lines if line and not line.startswith('{"')]
        ending = " ".join([f"status {child.returncode}:", *said[:4], *said[4:][-1:]])
    return [json.loads(line) for line in lines if line.startswith('{"')], ending


def run_cases(target: str, count: int, limit: float, under: Sequence[str] = ()) -> dict[int, str]:
    """What is wrong with each case, by its number. Those that the time left out are missing."""
    problems: dict[int, str] = {}
    pending, deadline = [range(count)], time.monotonic() + limit
    while pending and (left := deadline - time.monotonic()) > 0:
        if not (batch := pending.pop()):
            continue
        records, ending = run_script("cases.py", target, batch.start, batch.stop, limit=left,
                                     under=under)
        done, rest = batch[:len(records)], batch[len(records):]
        problems.update(zip(done, (record["problem"] for record in records)))
        has_given_up = bool(records and records[-1].get("ends"))
        if rest and not has_given_up:
            # It ended in the middle of a case.
            problems[rest[0]] = ending or "it did not start"
            pending += [rest[1:], done] if under and "time ran out" not in ending else [rest[1:]]
            continue
        pending.append(rest)
        if ending and len(done) == 1:
            problems[done[0]] = f"{problems[done[0]]} {ending}".strip()
        elif ending:
            # A sanitizer speaks for the whole process, so the culprit is found by halving.
            middle = len(done) - 1 if has_given_up else len(done) // 2
            pending += [done[middle:], done[:middle]]
            for number in done:
                del problems[number]
    return problems


def choose_target(capability: int) -> Optional[str]:
    """The newest one whose PTX the device runs."""
    numbers = [int(path.name.removeprefix("sm_")) for path in KIT.glob("sm_*")]
    best = max((number for number in numbers if number <= capability), default=None)
    return f"sm_{best}" if best else None


def quote(text: str) -> str:
    return "`" + " ".join(text.replace("`", "'").replace("|", "/").split()) + "`"


class Report:
    def __init__(self, is_dry: bool, target: str) -> None:
        self.is_dry, self.target = is_dry, target
        self.lines: list[str] = []
        self.has_failed = False

    def add(self, *lines: str) -> None:
        print(*lines, sep="\n", flush=True)
        self.lines += lines

    def add_cases(self, title: str, limit: float, under: Sequence[str] = ()) -> None:
        cases = load_cases(self.target)
        problems = run_cases(self.target, len(cases), limit, under)
        right = collections.Counter(
            cases[number]["group"] for number, problem in problems.items() if not problem)
        self.add("", f"## {title}", "", "| Group | Right | Of |", "|---|---|---|")
        for group, count in collections.Counter(case["group"] for case in cases).items():
            self.add(f"| {group} | {right[group]} | {count} |")
        self.add("")
        if len(problems) < len(cases):
            self.add(f"- The time ran out before {len(cases) - len(problems)} cases.")
            self.has_failed = True
        for number, problem in sorted(problems.items()):
            case = cases[number]
            if self.is_dry and "CUDA_ERROR_NOT_SUPPORTED" in problem:
                self.add(f"- {quote(case['name'])} has an instruction that the mock driver lacks.")
            elif problem:
                self.add(f"- {quote(case['name'])}: {quote(problem)}")
                self.has_failed = True

    def time_kernel(self, folder: Path, limit: float) -> Iterator[list[str]]:
        kernel = json.loads((folder / "kernel.json").read_text())
        rows, ending = run_script("timing.py", folder, limit=limit)
        medians = {row["form"]: row["median"] for row in rows if "median" in row}
        rows += [{"form": form, "absent" if "time ran out" in ending else "problem": ending}
                 for form in list(kernel["forms"])[len(rows):]]
        shapes: list[list[int]] = [buffer["shape"] for buffer in kernel["buffers"]]
        moved = sum(buffer["bytes"] for buffer in kernel["buffers"])
        size = "×".join(str(extent) for extent in max(shapes, key=math.prod))
        for row in rows:
            self.has_failed |= bool(row.get("problem"))
            cells = [""] * 6
            if median := row.get("median"):
                cells = [f"{median:.4f}", f"{row['least']:.4f} to {row['most']:.4f}",
                         f"{moved / median / 1e6:.0f}",
                         *(f"{medians[peer] / median:.0%}" if peer in medians else ""
                           for peer in ("CUDA", "Triton", "cuBLAS"))]
            remark = row.get("problem") or row.get("absent")
            yield [f"{folder.name} {size}", row["form"], *cells, quote(remark) if remark else ""]

    def add_times(self, folder: Path) -> None:
        self.add("", "## Times", "",
                 "By CUDA events around each kernel, after a warm-up, so no allocation counts. "
                 "GB/s counts each buffer once. "
                 "A sample of each result is compared with that of the first form.", "",
                 "| Kernel | Form | Median, ms | Spread, ms | GB/s | Speed against CUDA | "
                 "Against Triton | Against cuBLAS | Problem |", "|---" * 9 + "|")
        kernels, deadline = sorted(folder.glob("*")), time.monotonic() + TIMES_LIMIT
        for number, kernel in enumerate(kernels):
            # Most are quick, so each may take twice its share of the time that is left.
            share = (deadline - time.monotonic()) * min(2 / (len(kernels) - number), 1)
            for cells in self.time_kernel(kernel, max(share, 1)):
                self.add(f"| {' | '.join(cells)} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dry-run", action="store_true",
                        help="run on the CPU, through a mock of the driver, at small sizes")
    parser.add_argument("--report", type=Path, default=Path("report.md"), metavar="FILE")
    parser.add_argument("--sanitizer", metavar="PROGRAM",
                        help="the compute-sanitizer to use; by default the toolkit's")
    options = parser.parse_args()
    driver = "libcuda.so.1"
    if options.dry_run:
        os.environ["LD_LIBRARY_PATH"] = str(KIT / "mock-driver")
        driver = str(KIT / "mock-driver" / driver)
    try:
        gpu = Gpu(driver)
    except DriverError as error:
        print(error, file=sys.stderr)
        return 3
    if not (target := choose_target(gpu.capability)):
        print(f"{gpu.name} is an sm_{gpu.capability}, and the kit was made only for later ones",
              file=sys.stderr)
        return 3
    report = Report(options.dry_run, target)
    report.add(f"# Dry run on the CPU, as {target}: no GPU took part, and the times mean nothing"
               if options.dry_run else f"# Loopmap on {gpu.name}, as {target}")
    report.add_cases("Results against the CPU", CASES_LIMIT * (5 if options.dry_run else 1))
    sanitizer = options.sanitizer
    if not sanitizer and not options.dry_run:
        sanitizer = shutil.which("compute-sanitizer") or shutil.which(
            "compute-sanitizer", path=os.environ.get("CUDA_HOME", "/usr/local/cuda") + "/bin")
    if sanitizer:
        report.add_cases("Under compute-sanitizer", SANITIZER_LIMIT,
                         [sanitizer, "--error-exitcode", "1"])
    else:
        report.add("", "compute-sanitizer was not run.")
    report.add_times(KIT / target / ("small" if options.dry_run else "real"))
    report.add("", "## Left out of the kit", "", *(
        f"- {quote(name)}: {quote(why)}"
        for name, why in json.loads((KIT / target / "left-out.json").read_text()).items()))
    options.report.write_text("\n".join(report.lines) + "\n", encoding="utf-8")
    return int(report.has_failed)


if __name__ == "__main__":
    sys.exit(main())
