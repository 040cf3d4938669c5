"""Makes the GPU kit: libraries built by the `loopmap` on PATH, and the CPU's results for them."""

import argparse
import base64
import gzip
import importlib
import json
import math
import os
import re
import shutil
import struct
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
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
CTYPES = {"float": "c_float", "double": "c_double", "bool": "c_bool",
          **{f"{sign}int{bits}_t": f"c_{sign}int{bits}"
             for sign in ("", "u") for bits in (8, 16, 32, 64)}}


class LeftOut(Exception):
    pass


class Source(NamedTuple):
    group: str
    name: str
    text: str
    flags: list[str]
    verify_flags: list[str] = []


def run(*command: object, text: str) -> str:
    done = subprocess.run(list(map(str, command)), input=text, capture_output=True, text=True)
    if done.returncode:
        said = done.stderr + done.stdout
        found = re.search(r'error.*|(?<="message": ").*(?=",)', said)
        raise LeftOut(found[0] if found else said[:200])
    return done.stdout


def find_prototype(library: Path, function: str) -> tuple[str, list[str]]:
    stem = library.stem.removeprefix("lib")
    found = re.search(rf"^int ((?:{stem}_)?{re.escape(function)})\((.*?)\);",
                      library.with_name(stem + ".h").read_text(), re.M | re.S)
    if not found:
        raise LeftOut(f"the library does not offer @{function}")
    return found[1], [each.strip() for each in found[2].split(",") if each != "void"]


def list_arguments(parameters: list[str], data: Json) -> Iterator[Json]:
    """Pairs the parameters of a C function with the data of `verify`."""
    before, after = iter(data.get("before", [])), iter(data.get("after", []))
    value: Json = {}
    for parameter in parameters:
        if part := re.fullmatch(r"int64_t \w+_(size|stride)(\d+)", parameter):
            number = value["shape" if part[1] == "size" else "strides"][int(part[2])]
            yield {"ctype": "c_int64",
                   "before": base64.b64encode(struct.pack("q", number)).decode()}
        elif "*" in parameter:
            wanted = next(after)
            # A result starts as zeros.
            blank = base64.b64encode(bytes(len(base64.b64decode(wanted["base64"])))).decode()
            value = next(before, wanted | {"base64": blank})
            yield {"name": wanted["name"], "element": wanted["type"], "shape": value["shape"],
                   "strides": value["strides"], "before": value["base64"],
                   "after": wanted["base64"]}
        elif parameter.split()[0] in CTYPES:
            yield {"ctype": CTYPES[parameter.split()[0]], "before": next(before)["base64"]}
        else:
            raise LeftOut(f"Python cannot pass {parameter}")


def build_cases(source: Source, library: Path) -> list[Json]:
    results = json.loads(run("loopmap", "verify", "--format=json", "--data", *source.flags,
                             *source.verify_flags, "-", text=source.text))["results"]
    run("loopmap", "build", *source.flags, "-o", library, "-", text=source.text)
    cases = []
    for result in results:
        function, parameters = find_prototype(library, result["function"])
        cases.append({"group": source.group, "name": f"{source.name} @{result['function']}",
                      "library": f"cases/{library.name}", "function": function,
                      "arguments": list(list_arguments(parameters, result.get("data", {})))})
        if not any("after" in each for each in cases[-1]["arguments"]):
            raise LeftOut("it has no result that a caller can see")
    return cases


def is_lowered(text: str, flags: list[str]) -> bool:
    return subprocess.run(["loopmap", "lower", *flags, "-"], input=text, capture_output=True,
                          text=True).returncode == 0


def list_sources(shared: Path, count: int) -> Iterator[Source]:
    for group, folder in [("examples", ROOT / "examples"), ("lowering", shared / "cases/lowering")]:
        for path in sorted(folder.glob("*.mlir")):
            written = re.search(r"^// flags: (.*)", text := path.read_text(), re.M)
            name = f"{folder.name}/{path.name}"
            yield Source(group, name, text, written[1].split() if written else ["--map"])
            if group == "examples":
                yield Source(group, f"{name} under auto", text, ["--map=auto"])
    sys.path.append(str(ROOT / "test/python"))
    mapped, plain = map(importlib.import_module, ["nests", "plain_nests"])
    # A library needs whole kernels, which --levels does not give.
    whole = (nest for nest in map(mapped.generate, range(count * 4))
             if "--levels" not in nest.flags and is_lowered(nest.text, nest.flags))
    for seed, nest in zip(range(count // 2), whole):
        yield Source("generated", f"nests {nest.seed}", nest.text, list(nest.flags),
                     ["--function=all_sizes"])
        program = plain.Program(seed)
        yield Source("generated", f"plain_nests {seed}", program.text, program.flags,
                     ["--function=f", *program.arguments])


def resize(text: str, places: str, sizes: dict[int, int]) -> str:
    def replace(place: re.Match[str]) -> str:
        return re.sub(r"(?<![f\d])\d+", lambda n: str(sizes.get(int(n[0]), n[0])), place[0])
    return re.sub(places, replace, text)


def build_timed(path: Path, folder: Path, is_real: bool) -> None:
    sizes, real_grid = REAL_SIZES[path.stem] if is_real else ({}, [])
    loops = resize(path.read_text(), r"memref<[^>]*>|constant \d+ : index", sizes)
    cuda = resize(path.with_suffix(".cu").read_text(), r"\b[A-Z]+ = \d+", sizes)
    [(function, grid, block)] = re.findall(r"// launch: (\w+) grid (\S+) block (\S+)", cuda)
    [signature] = re.findall(r"func\.func @\w+\((.*)\)", loops)
    shapes = [[int(size) for size in re.findall(r"(\d+)x", each)] for each in signature.split(",")]
    folder.mkdir(parents=True)
    forms = {}
    if nvcc := shutil.which("nvcc"):
        (folder / "cuda.cu").write_text(cuda)
        run(nvcc, "-O3", "-arch=sm_80", "-ptx", folder / "cuda.cu", "-o", folder / "cuda.ptx",
            text="")
        forms["CUDA"] = ["cuda.ptx", function]
    if is_real and path.stem == "matmul":
        forms["cuBLAS"] = ["", ""]
    for policy in POLICIES:
        library = folder / f"libpolicy{POLICIES.index(policy)}.so"
        run("loopmap", "build", f"--map={policy}", "--reassociate", "-o", library, "-", text=loops)
        forms[policy] = [library.name, find_prototype(library, function)[0]]
    (folder / "kernel.json").write_text(json.dumps({
        "forms": forms, "shapes": shapes,
        "bytes": [4 * math.prod(shape) if shape else 0 for shape in shapes],
        "grid": real_grid or json.loads(f"[{grid}]"), "block": json.loads(f"[{block}]")}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stand_in", type=Path, help="the stand-in driver, for the dry run")
    parser.add_argument("kit", type=Path, help="the folder to make")
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared",
                        help="the folder that has kernels/ and cases/lowering/")
    parser.add_argument("--nests", type=int, default=200, help="how many nests to generate")
    options = parser.parse_args()
    kit = options.kit
    if (kit / "cases.json.gz").exists():
        shutil.rmtree(kit)
    elif kit.exists():
        sys.exit(f"{kit} is there, and is no kit")
    shutil.copytree(KIT, kit, ignore=shutil.ignore_patterns("make.py", "__pycache__"))
    (kit / "cases.json.gz").touch()
    for name in ("cases", "stand-in"):
        (kit / name).mkdir()
    shutil.copy(options.stand_in, kit / "stand-in/libcuda.so.1")

    cases, left_out = [], {}
    timed = [path for name in REAL_SIZES
             if (path := options.shared / f"kernels/{name}.mlir").exists()]
    if not timed:
        left_out["times"] = "the folder of kernels was not found"
    elif not shutil.which("nvcc"):
        left_out["hand-written CUDA"] = "nvcc was not on PATH"
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        built = {source.name: pool.submit(build_cases, source, kit / f"cases/libcase{index}.so")
                 for index, source in enumerate(list_sources(options.shared, options.nests))}
        for done in [pool.submit(build_timed, path, kit / size / path.stem, size == "real")
                     for path in timed for size in ("small", "real")]:
            done.result()
    for name, future in built.items():
        try:
            cases += future.result()
        except LeftOut as why:
            left_out[name] = str(why)
    (kit / "cases.json.gz").write_bytes(gzip.compress(json.dumps(cases).encode(), 6))
    (kit / "left-out.json").write_text(json.dumps(left_out))
    size = sum(path.stat().st_size for path in kit.rglob("*"))
    print(f"{kit}: {len(cases)} cases, {len(timed)} kernels to time, {size / 2**20:.0f} MiB; "
          f"{len(left_out)} left out, as its report says. Run {kit / 'run.py'}.")


if __name__ == "__main__":
    main()
