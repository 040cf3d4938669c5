"""Measures `loopmap lsp` against `mlir-lsp-server`, on generated files.

Prints the table in docs/performance.md. Run it with `./dev bench`.
"""

import argparse
import re
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from lsp_client import Client, encode, position

URI = "file:///bench/kernels.mlir"
SHAPES = ["plain", "module", "module+loc"]
# The edit changes the last digit of this constant, so every version is new.
EDITED = "%bias = arith.constant 1.0"


def mapping(*processors: str) -> str:
    entries = (f"#gpu.loop_dim_map<processor = {name}, map = (d0) -> (d0), "
               "bound = (d0) -> (d0)>" for name in processors)
    return "{mapping = [" + ", ".join(entries) + "]}"


def nest(number: int) -> list[str]:
    """Twelve lines. One nest in ten reads across rows, which earns advice."""
    read = "%y, %x" if number % 10 else "%x, %y"
    return [
        "  scf.parallel (%i, %j) = (%c0, %c0) to (%n, %n) step (%c8, %c32) {",
        "    scf.parallel (%ti, %tj) = (%c0, %c0) to (%c8, %c32) step (%c1, %c1) {",
        "      %y = arith.addi %i, %ti : index",
        "      %x = arith.addi %j, %tj : index",
        f"      {EDITED} : f32",
        f"      %u = memref.load %a[{read}] : memref<1024x1024xf32>",
        "      %v = memref.load %b[%y, %x] : memref<1024x1024xf32>",
        "      %p = arith.mulf %u, %v : f32",
        "      %s = arith.addf %p, %bias : f32",
        "      memref.store %s, %b[%y, %x] : memref<1024x1024xf32>",
        "    } " + mapping("thread_y", "thread_x"),
        "  } " + mapping("block_y", "block_x"),
    ]


def kernel(number: int, nests: int = 1) -> list[str]:
    """Twenty lines, if it has one nest."""
    return [
        f"func.func @kernel{number}(%a: memref<1024x1024xf32>, %b: memref<1024x1024xf32>) {{",
        *(f"  %c{value} = arith.constant {value} : index" for value in (0, 1, 8, 32)),
        "  %n = arith.constant 1024 : index",
        *(line for index in range(nests) for line in nest(number + index)),
        "  return",
        "}",
    ]


def generate(lines: int, shape: str, one_function: bool = False) -> str:
    """With `loc`, every op has an alias of its own, and those lines count too."""
    per_kernel, per_nest = (37, 22) if "loc" in shape else (20, 12)
    body = (kernel(0, lines // per_nest) if one_function else
            [line for number in range(lines // per_kernel) for line in kernel(number)])
    aliases = []
    if "loc" in shape:
        for index, line in enumerate(body):
            if not line.endswith("{"):
                body[index] += f" loc(#loc{index})"
                aliases.append(f'#loc{index} = loc("model.py":{index + 1}:4)')
    if "module" in shape:
        body = ["module {", *("  " + line for line in body), "}"]
    return "\n".join(body + aliases) + "\n"


class Editor:
    """Starts a server, opens a text and waits for its diagnostics."""

    def __init__(self, command: Sequence[str], text: str) -> None:
        opening = encode("textDocument/didOpen", {"textDocument": {
            "uri": URI, "languageId": "mlir", "version": 0, "text": text}})
        offset = text.index(EDITED, len(text) // 3) + len(EDITED)
        self.line = text.count("\n", 0, offset)
        self.column = offset - text.rfind("\n", 0, offset) - 1
        self.before, self.after = text[:offset], text[offset:]
        self.version = 0
        self.typed = ""
        start = time.perf_counter()
        self.client = Client(command, timeout=600)
        self.is_incremental = self.client.initialize()["textDocumentSync"]["change"] == 2
        self.client.write(opening)
        self.wait()
        self.open_time = time.perf_counter() - start

    def wait(self) -> None:
        found = self.client.diagnostics(URI, self.version)
        self.client.unread.clear()
        errors = [each for each in found if each["severity"] == 1]
        assert not errors, errors[0]

    def next_edit(self) -> bytes:
        self.version += 1
        replaced = {"start": position(self.line, self.column),
                    "end": position(self.line, self.column + len(self.typed))}
        # As in typing, the text after the edit moves.
        self.typed = f"{self.version:05}" + "0" * (self.version % 2)
        change = ({"range": replaced, "text": self.typed} if self.is_incremental else
                  {"text": self.before + self.typed + self.after})
        return encode("textDocument/didChange", {
            "textDocument": {"uri": URI, "version": self.version},
            "contentChanges": [change]})

    def time_edits(self, count: int = 1) -> float:
        """From the first of `count` edits to the diagnostics of the last."""
        edits = [self.next_edit() for _ in range(count)]
        start = time.perf_counter()
        for edit in edits:
            self.client.write(edit)
        self.wait()
        return time.perf_counter() - start

    def median_edit(self, repeats: int) -> float:
        return statistics.median(self.time_edits() for _ in range(repeats))

    def memory(self, field: str = "VmHWM") -> float:
        status = Path(f"/proc/{self.client.process.pid}/status").read_text()
        return int(re.findall(field + r":\s*(\d+)", status)[0]) / 1024

    def close(self) -> None:
        self.client.close()


@dataclass
class Sample:
    open_time: float
    edit_time: float
    memory: float


def sample(runs: Sequence[tuple[Sequence[str], str]], edits: int, starts: int = 1) -> list[Sample]:
    """Each run is a command and a text. They take turns, so that all meet the same load."""
    open_times = []
    for _ in range(starts - 1):
        with ExitStack() as stack:
            open_times.append([stack.enter_context(closing(Editor(*run))).open_time
                               for run in runs])
    with ExitStack() as stack:
        editors = [stack.enter_context(closing(Editor(*run))) for run in runs]
        open_times.append([editor.open_time for editor in editors])
        edit_times = [[editor.time_edits() for editor in editors] for _ in range(edits)]
        memories = [editor.memory() for editor in editors]
    return [Sample(statistics.median(opens), statistics.median(times), memory)
            for opens, times, memory in zip(zip(*open_times), zip(*edit_times), memories)]


def row(work: str, ours: float, theirs: float, unit: str) -> str:
    scale = 1000 if unit == "ms" else 1

    def ratio(value: float) -> str:
        return f"1/{1 / value:.0f}" if value < 0.2 else f"{value:.2f}"

    def amount(value: float) -> str:
        return f"{value * scale:,.{1 if value * scale < 100 else 0}f} {unit}"

    return f"{work} | {amount(ours)} | {amount(theirs)} | {ratio(ours / theirs)}"


def time_hover_beside_busy_file(command: Sequence[str]) -> float:
    """The slowest of 20 hovers in a small file, while a huge one is being opened."""
    with closing(Editor(command, generate(200, "plain"))) as editor:
        editor.client.write(encode("textDocument/didOpen", {"textDocument": {
            "uri": URI + ".busy", "languageId": "mlir", "version": 0,
            "text": generate(100_000, "plain", one_function=True)}}))
        time.sleep(0.2)
        times = []
        for _ in range(20):
            start = time.perf_counter()
            assert editor.client.request("textDocument/hover", {
                "textDocument": {"uri": URI}, "position": position(6, 4)})
            times.append(time.perf_counter() - start)
        return max(times)


def measure(ours: Sequence[str], peer: Sequence[str], shape: str,
            parts: Sequence[str]) -> Iterator[str]:
    if "small" in parts:
        text = generate(10_000, shape)
        a, b = sample([(ours, text), (peer, text)], edits=21)
        yield row("edit, 10,000 lines", a.edit_time, b.edit_time, "ms")
    if "burst" in parts:
        times = []
        for command in (ours, peer):
            with closing(Editor(command, generate(10_000, shape))) as editor:
                times.append(editor.time_edits(200))
        yield row("200 edits in a burst, 10,000 lines", times[0], times[1], "ms")
    if "function" in parts:
        text = generate(10_000, shape, one_function=True)
        a, b = sample([(ours, text), (peer, text)], edits=21)
        yield row("edit in one 10,000-line function", a.edit_time, b.edit_time, "ms")
    if "large" in parts:
        text = generate(100_000, shape)
        a, b = sample([(ours, text), (peer, text)], edits=7, starts=5)
        yield row("edit, 100,000 lines", a.edit_time, b.edit_time, "ms")
        yield row("start and open, 100,000 lines", a.open_time, b.open_time, "ms")
        yield row("peak memory, 100,000 lines", a.memory, b.memory, "MiB")
    if "busy" in parts and shape == "plain":
        yield row("hover while another file is busy", time_hover_beside_busy_file(ours),
                  time_hover_beside_busy_file(peer), "ms")
    if "growth" in parts:
        with closing(Editor(ours, generate(100_000, shape))) as editor:
            editor.median_edit(1000)
            early = editor.memory("VmRSS")
            editor.median_edit(9000)
            yield row("memory after 10,000 edits, against 1,000 †",
                      editor.memory("VmRSS"), early, "MiB")
    if "huge" in parts:
        a, b = sample([(ours, generate(lines, shape)) for lines in (1_000_000, 100_000)],
                      edits=21, starts=3)
        work = "1,000,000 lines against 100,000 †"
        yield row("open, " + work, a.open_time, b.open_time, "ms")
        yield row("edit, " + work, a.edit_time, b.edit_time, "ms")
        yield row("memory, " + work, a.memory, b.memory, "MiB")


def main() -> None:
    parts = ["small", "burst", "function", "large", "busy", "growth", "huge"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("loopmap")
    parser.add_argument("peer", help="the path of mlir-lsp-server")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    print("| file | work | Loopmap | peer | ratio |")
    print("| --- | --- | ---: | ---: | ---: |")
    for shape in args.shapes:
        for line in measure([args.loopmap, "lsp"], [args.peer, "--log=error"],
                            shape, args.parts):
            print(f"| {shape} | {line} |", flush=True)
    print("\n† Loopmap against itself: the second figure is its own.")


if __name__ == "__main__":
    main()
