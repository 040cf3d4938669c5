"""Measures what a project's dialects cost: each piece of work with its .td files and without.

Prints the table in docs/dialects.md. Run it with `./dev bench dialects PROJECT FILE`.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from bench import generate
from lsp_client import Client, position


def open_file(loopmap: str, flags: Sequence[str], file: Path) -> Client:
    client = Client([loopmap, "lsp", *flags])
    client.initialize()
    client.notify("textDocument/didOpen", {"textDocument": {
        "uri": file.as_uri(), "languageId": "mlir", "version": 0, "text": file.read_text()}})
    client.diagnostics(file.as_uri(), 0)
    return client


def time_start(loopmap: str, flags: Sequence[str], file: Path) -> float:
    start = time.perf_counter()
    client = open_file(loopmap, flags, file)
    taken = time.perf_counter() - start
    client.close()
    return taken


def time_check(loopmap: str, flags: Sequence[str], file: Path) -> float:
    start = time.perf_counter()
    done = subprocess.run([loopmap, "check", *flags, file], capture_output=True, text=True)
    assert done.returncode <= 1, done.stderr
    return time.perf_counter() - start


def time_edit(loopmap: str, flags: Sequence[str], file: Path) -> float:
    """Each edit adds a constant to the first function that has one."""
    client = open_file(loopmap, flags, file)
    line = next(number for number, text in enumerate(file.read_text().split("\n"))
                if "= arith.constant" in text and "//" not in text)
    place = {"start": position(line, 0), "end": position(line, 0)}
    times = []
    for version in range(1, 22):
        start = time.perf_counter()
        client.notify("textDocument/didChange", {
            "textDocument": {"uri": file.as_uri(), "version": version},
            "contentChanges": [
                {"range": place, "text": f"  %new{version} = arith.constant {version} : i32\n"}]})
        client.diagnostics(file.as_uri(), version)
        times.append(time.perf_counter() - start)
    client.close()
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("loopmap")
    parser.add_argument("project", type=Path, help="a folder with .td files in or below it")
    parser.add_argument("file", type=Path, help="MLIR with its ops, and with an arith.constant")
    args = parser.parse_args()

    print("| work | with | without |\n| --- | ---: | ---: |")
    with tempfile.TemporaryDirectory() as scratch:
        plain = Path(scratch, "plain.mlir")
        plain.write_text(generate(200, "plain"))

        def compare(work: str, measure: Callable[[str, Sequence[str], Path], float],
                    file: Path = args.file.resolve(), has_cache: bool = True) -> None:
            times: list[list[float]] = [[], []]
            for _ in range(11):
                if not has_cache:
                    os.environ["XDG_CACHE_HOME"] = tempfile.mkdtemp(dir=scratch)
                times[0].append(measure(args.loopmap, ["--dialects", str(args.project)], file))
                times[1].append(measure(args.loopmap, [], file))
            cells = " | ".join(f"{1000 * statistics.median(each):.1f} ms" for each in times)
            print(f"| {work} | {cells} |", flush=True)

        compare("first findings in the server, with an empty cache", time_start, has_cache=False)
        compare("the same at a later start", time_start)
        compare("`check` of the file", time_check)
        compare("an edit in the server", time_edit)
        compare("`check` of a file with no foreign op", time_check, plain)


if __name__ == "__main__":
    main()
