"""Builds what the GPU kit times: each kernel in Loopmap's forms, and in those of its peers."""

import json
import math
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from cases import KIT, Json

ROOT = KIT.parents[1]
POLICIES = ["auto", "coalesced", "innermost-first", "outermost-first"]
# For each kernel that is timed: its sizes as written and as timed, and the CUDA's grid then.
REAL_SIZES = {
    "matmul": ({32: 4096, 64: 4096}, [128, 128, 1]),
    "row-sum": ({64: 16384, 512: 4096}, [2048, 1, 1]),
    "saxpy": ({16384: 1 << 26}, [1 << 18, 1, 1]),
    "softmax": ({32: 65536, 256: 1024}, [16384, 1, 1]),
    "sum": ({16384: 1 << 26, 8: 1 << 15}, [1 << 15, 1, 1]),
    "transpose": ({128: 8192}, [256, 256, 1]),
}
# Triton's PTX has all sizes built in but the rows, so only those are multiplied.
MORE_ROWS = 1024
SQUARE = 4096
FIRST_WITH_MODELS = 80


class Timed(NamedTuple):
    name: str
    source: str
    # It takes the folder, the target, and whether the sizes are the real ones.
    build: Callable[[Path, str, bool], None]


def resize(text: str, places: str, sizes: dict[int, int]) -> str:
    def replace(place: re.Match[str]) -> str:
        return re.sub(r"(?<![f\d])\d+", lambda n: str(sizes.get(int(n[0]), n[0])), place[0])
    return re.sub(places, replace, text)


def read_buffers(signature: str) -> list[Json]:
    """A scalar has no shape."""
    return [{"shape": [int(size) for size in re.findall(r"(\d+)x", shape)], "element": element}
            for shape, element in re.findall(r"(?:<|: )((?:\d+x)*)(f16|f32)", signature)]


def build_form(text: str, policy: str, library: Path, target: str) -> Json:
    subprocess.run(["loopmap", "build", f"--map={policy}", f"--target={target}", "--reassociate",
                    "-o", library, "-"], input=text, text=True, capture_output=True, check=True)
    return {"library": library.name, "function": re.findall(r"func\.func @(\w+)", text)[0]}


def describe(folder: Path, buffers: list[Json], forms: dict[str, Json]) -> None:
    """The last buffer is the result."""
    for buffer in buffers:
        width = 2 if buffer["element"] == "f16" else 4
        buffer["bytes"] = width * math.prod(buffer["shape"]) if buffer["shape"] else 0
    (folder / "kernel.json").write_text(json.dumps({"buffers": buffers, "forms": forms}))


def build_kernel(path: Path, folder: Path, target: str, is_real: bool) -> None:
    sizes, real_grid = REAL_SIZES[path.stem] if is_real else ({}, [])
    loops = resize(path.read_text(), r"memref<[^>]*>|constant \d+ : index", sizes)
    cuda = resize(path.with_suffix(".cu").read_text(), r"\b[A-Z]+ = \d+", sizes)
    [(function, grid, block)] = re.findall(r"// launch: (\w+) grid (\S+) block (\S+)", cuda)
    buffers = read_buffers(*re.findall(r"func\.func @\w+\((.*)\)", loops))
    folder.mkdir(parents=True)
    forms: dict[str, Json] = {}
    if nvcc := shutil.which("nvcc"):
        (folder / "cuda.cu").write_text(cuda)
        subprocess.run([nvcc, "-O3", f"-arch={target}", "-ptx", "cuda.cu"], cwd=folder, check=True)
        forms["CUDA"] = {"ptx": "cuda.ptx", "launches": [{
            "function": function, "grid": real_grid or json.loads(f"[{grid}]"),
            "block": json.loads(f"[{block}]"), "shared": 0,
            "arguments": [f"arg{number}" for number in range(len(buffers))]}]}
    if is_real and path.stem == "matmul":
        forms["cuBLAS"] = {}
    for number, policy in enumerate(POLICIES):
        forms[policy] = build_form(loops, policy, folder / f"libpolicy{number}.so", target)
    describe(folder, buffers, forms)


def read_launches(ptx: str, times: int) -> Iterator[Json]:
    """Triton's launches, for a model with that many times the rows."""
    for function, grid, block, shared, arguments in re.findall(
            r"// launch: (\w+) grid (\S+) block (\S+) shared (\d+) args (\S+)", ptx):
        rows, *others = json.loads(f"[{grid}]")
        arguments = re.sub(r"(?<==)\d+", lambda size: str(int(size[0]) * times), arguments)
        yield {"function": function, "grid": [rows * times, *others], "shared": int(shared),
               "block": json.loads(f"[{block}]"), "arguments": arguments.split(",")}


def build_model(path: Path, is_square: bool, folder: Path, target: str, is_real: bool) -> None:
    if int(target.removeprefix("sm_")) < FIRST_WITH_MODELS or (is_square and not is_real):
        return
    folder.mkdir(parents=True)
    text, ptx = path.read_text(), path.with_suffix(".ptx")
    if is_square:
        times, ptx = 1, ptx.with_stem(ptx.stem + "-square")
        text = re.sub(r"tensor<\d+x\d+x", f"tensor<{SQUARE}x{SQUARE}x", text)
    else:
        times, rows = MORE_ROWS if is_real else 2, int(re.findall(r"tensor<(\d+)", text)[0])
        # A vector of f16 is a bias, even if it has as many elements as there are rows.
        text = re.sub(rf"tensor<{rows}x(?!f16>)", f"tensor<{rows * times}x", text)
    shutil.copyfile(ptx, folder / ptx.name)
    forms: dict[str, Json] = {
        "Triton": {"ptx": ptx.name, "launches": list(read_launches(ptx.read_text(), times))}}
    if is_real and path.stem == "matmul-f16":
        forms["cuBLAS"] = {}
    forms["auto"] = build_form(text, "auto", folder / "libmodel.so", target)
    describe(folder, read_buffers(*re.findall(r"func\.func @([^{]*)", text)), forms)


def list_timed() -> Iterator[Timed]:
    for name in REAL_SIZES:
        source = f"test/kernels/{name}.mlir"
        yield Timed(name, source, partial(build_kernel, ROOT / source))
    for path in sorted(ROOT.glob("test/models/*.mlir")):
        source = str(path.relative_to(ROOT))
        yield Timed(path.stem, source, partial(build_model, path, False))
        if path.stem == "matmul-f16":
            yield Timed("matmul-f16-square", source, partial(build_model, path, True))
