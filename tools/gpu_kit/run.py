#!/usr/bin/env python3
"""Runs Loopmap's kernels on this machine's GPU against the CPU's results, and times some.

It needs Python 3.9 and the CUDA driver. The status is 0 if all results are right, 1 if not, and 3
if there is no GPU.
"""

import argparse
import collections
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from cases import KIT, Json, load_cases
from driver import DriverError, Gpu

# In seconds. With six kernels to time, they add up to less than eight minutes.
CASES_LIMIT, SANITIZER_LIMIT, KERNEL_LIMIT = 120, 140, 35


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


def run_cases(count: int, limit: float, under: Sequence[str] = ()) -> tuple[list[str], list[str]]:
    """What is wrong with each case that ran, and with the runs as a whole."""
    problems: list[str] = []
    endings, deadline = [], time.monotonic() + limit
    while len(problems) < count and (left := deadline - time.monotonic()) > 0:
        records, ending = run_script("cases.py", len(problems), limit=left, under=under)
        problems += [record["problem"] for record in records]
        if ending and len(problems) == count:
            endings.append(ending)
        elif ending or not records:
            problems.append(ending or "it did not start")
    if len(problems) < count:
        endings.append(f"the time ran out before {count - len(problems)} cases")
    return problems, endings


def quote(text: str) -> str:
    return "`" + " ".join(text.replace("`", "'").replace("|", "/").split()) + "`"


class Report:
    def __init__(self, is_dry: bool) -> None:
        self.is_dry = is_dry
        self.lines: list[str] = []
        self.has_failed = False

    def add(self, *lines: str) -> None:
        print(*lines, sep="\n", flush=True)
        self.lines += lines

    def add_cases(self, title: str, limit: float, under: Sequence[str] = ()) -> None:
        cases = load_cases()
        problems, endings = run_cases(len(cases), limit, under)
        right = collections.Counter(
            case["group"] for case, problem in zip(cases, problems) if not problem)
        self.add("", f"## {title}", "", "| Group | Right | Of |", "|---|---|---|")
        for group, count in collections.Counter(case["group"] for case in cases).items():
            self.add(f"| {group} | {right[group]} | {count} |")
        self.add("", *(f"- {quote(ending)}" for ending in endings))
        self.has_failed |= bool(endings)
        for case, problem in zip(cases, problems):
            if self.is_dry and "CUDA_ERROR_NOT_SUPPORTED" in problem:
                self.add(f"- {quote(case['name'])} has an instruction that the stand-in lacks.")
            elif problem:
                self.add(f"- {quote(case['name'])}: {quote(problem)}")
                self.has_failed = True

    def time_kernel(self, folder: Path) -> Iterator[list[str]]:
        kernel = json.loads((folder / "kernel.json").read_text())
        rows, ending = run_script("timing.py", folder, limit=KERNEL_LIMIT)
        medians = {row["form"]: row["median"] for row in rows if "median" in row}
        rows += [{"form": form, "absent" if "time ran out" in ending else "problem": ending}
                 for form in list(kernel["forms"])[len(rows):]]
        shapes: list[list[int]] = kernel["shapes"]
        size = "×".join(str(extent) for extent in sorted(shapes, key=len)[-1])
        for row in rows:
            self.has_failed |= bool(row.get("problem"))
            cells = [""] * 5
            if median := row.get("median"):
                cells = [f"{median:.4f}", f"{row['least']:.4f} to {row['most']:.4f}",
                         f"{sum(kernel['bytes']) / median / 1e6:.0f}",
                         *(f"{medians[peer] / median:.0%}" if peer in medians else ""
                           for peer in ("CUDA", "cuBLAS"))]
            remark = row.get("problem") or row.get("absent")
            yield [f"{folder.name} {size}", row["form"], *cells, quote(remark) if remark else ""]

    def add_times(self, folder: Path) -> None:
        self.add("", "## Times", "",
                 "By CUDA events around each call, after a warm-up. GB/s counts each buffer once. "
                 "A sample of each result is compared with that of the first form.", "",
                 "| Kernel | Form | Median, ms | Spread, ms | GB/s | Speed against CUDA | "
                 "Against cuBLAS | Problem |", "|---" * 8 + "|")
        for kernel in sorted(folder.glob("*")):
            for cells in self.time_kernel(kernel):
                self.add(f"| {' | '.join(cells)} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dry-run", action="store_true",
                        help="run on the CPU, through a stand-in for the driver, at small sizes")
    parser.add_argument("--report", type=Path, default=Path("report.md"), metavar="FILE")
    options = parser.parse_args()
    report = Report(options.dry_run)
    if options.dry_run:
        os.environ.update(LD_LIBRARY_PATH=str(KIT / "stand-in"), STANDIN_DEVICE="120")
        report.add("# Dry run on the CPU: no GPU took part, and the times mean nothing")
    else:
        try:
            report.add(f"# Loopmap on {Gpu().name}")
        except DriverError as error:
            print(error, file=sys.stderr)
            return 3
    report.add_cases("Results against the CPU", CASES_LIMIT * (5 if options.dry_run else 1))
    sanitizer = shutil.which("compute-sanitizer") or shutil.which(
        "compute-sanitizer", path=os.environ.get("CUDA_HOME", "/usr/local/cuda") + "/bin")
    if sanitizer and not options.dry_run:
        report.add_cases("Under compute-sanitizer", SANITIZER_LIMIT,
                         [sanitizer, "--error-exitcode", "1"])
    else:
        report.add("", "compute-sanitizer was not run.")
    report.add_times(KIT / ("small" if options.dry_run else "real"))
    report.add("", "## Left out of the kit", "", *(
        f"- {quote(name)}: {quote(why)}"
        for name, why in json.loads((KIT / "left-out.json").read_text()).items()))
    options.report.write_text("\n".join(report.lines) + "\n", encoding="utf-8")
    return int(report.has_failed)


if __name__ == "__main__":
    sys.exit(main())
