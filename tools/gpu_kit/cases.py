"""Runs the kit's cases from the one numbered FIRST, and prints a line of JSON for each.

usage: cases.py FIRST
"""

import base64
import ctypes
import gzip
import itertools
import json
import math
import struct
import sys
from pathlib import Path
from typing import Any

KIT = Path(__file__).resolve().parent
NO_GPU, DRIVER_ERROR = 1, 4
# The format for `struct`, and the error allowed, relative to the largest value of a buffer.
FLOATS = {"f16": ("e", 1e-2), "bf16": ("f", 5e-2), "f32": ("f", 1e-4), "f64": ("d", 1e-10)}
Json = dict[str, Any]


def find_function(library: Path, name: str) -> Any:
    """The function, which raises nothing: `explain` gives the reason for its status."""
    loaded = ctypes.CDLL(str(library))
    function = loaded[name]
    explain = loaded[library.stem.removeprefix("lib") + "_last_error"]
    explain.restype = ctypes.c_char_p
    return function, lambda: explain().decode(errors="replace")


def read_floats(data: bytes, element: str) -> list[float]:
    if element == "bf16":
        data = b"".join(b"\0\0" + data[at:at + 2] for at in range(0, len(data), 2))
    return [value for value, in struct.iter_unpack(FLOATS[element][0], data)]


def compare(got: bytes, wanted: bytes, element: str, tolerance: float = 0) -> str:
    """Where they differ, or nothing."""
    if got == wanted:
        return ""
    if element not in FLOATS:
        return f"byte {next(at for at, byte in enumerate(got) if byte != wanted[at])} differs"
    values = read_floats(wanted, element)
    allowed = (tolerance or FLOATS[element][1]) * max(
        (abs(value) for value in values if math.isfinite(value)), default=0)
    for index, (a, b) in enumerate(zip(read_floats(got, element), values)):
        if not (a == b or abs(a - b) <= allowed or (math.isnan(a) and math.isnan(b))):
            return f"element {index} is {a}, not {b}"
    return ""


class Buffer:
    """Holds a memref's elements as its strides lay them out."""

    def __init__(self, argument: Json) -> None:
        self.argument = argument
        data, shape = base64.b64decode(argument["before"]), argument["shape"]
        strides = argument["strides"]
        self.places, self.width = [0], len(data)
        if strides and any(stride != math.prod(shape[dim + 1:])
                           for dim, stride in enumerate(strides)):
            self.width //= max(math.prod(shape), 1)
            self.places = [self.width * sum(i * stride for i, stride in zip(index, strides))
                           for index in itertools.product(*map(range, shape))]
        first = min(self.places, default=0)
        self.places = [place - first for place in self.places]
        self.memory = bytearray(max(self.places, default=0) + self.width + 1)
        for index, place in enumerate(self.places):
            start = index * self.width
            self.memory[place:place + self.width] = data[start:start + self.width]
        self.pointer = ctypes.byref(ctypes.c_char.from_buffer(self.memory), -first)

    def compare(self) -> str:
        got = b"".join(self.memory[place:place + self.width] for place in self.places)
        problem = compare(got, base64.b64decode(self.argument["after"]), self.argument["element"])
        return problem and f"{self.argument['name']}: {problem}"


def run_case(case: Json) -> tuple[int, str]:
    function, explain = find_function(KIT / case["library"], case["function"])
    arguments, buffers = [], []
    for argument in case["arguments"]:
        if "after" in argument:
            buffers.append(Buffer(argument))
            arguments.append(buffers[-1].pointer)
        else:
            data = base64.b64decode(argument["before"])
            arguments.append(getattr(ctypes, argument["ctype"]).from_buffer_copy(data))
    if status := function(*arguments):
        return status, explain()
    return 0, next(filter(None, map(Buffer.compare, buffers)), "")


def load_cases() -> list[Json]:
    return list(json.loads(gzip.decompress((KIT / "cases.json.gz").read_bytes())))


if __name__ == "__main__":
    for case in load_cases()[int(sys.argv[1]):]:
        status, problem = run_case(case)
        print("\n" + json.dumps({"problem": problem}), flush=True)
        # After a kernel's fault, only a new process can use the GPU.
        if status in (NO_GPU, DRIVER_ERROR):
            break
