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
from make_timed import list_timed

ROOT = KIT.parents[1]
TARGETS = "sm_75,sm_80,sm_86,sm_89,sm_90,sm_100,sm_120"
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


class Prototype(NamedTuple):
    name: str
    parameters: list[str]
    # The header's line on each buffer, by its name.
    buffers: dict[str, str]
    has_device_form: bool


def find_prototype(library: Path, function: str) -> Prototype | None:
    stem = library.stem.removeprefix("lib")
    found = re.search(rf"((?:^/\* .*\n)*)^int ((?:{stem}_)?{re.escape(function)})\((.*)\);\n(int)?",
                      library.with_name(stem + ".h").read_text(), re.M)
    if not found:
        return None
    return Prototype(
        found[2], [each.strip() for each in found[3].split(",") if each != "void"],
        dict(re.findall(r"^/\* (\w+): (.*)", found[1], re.M)), bool(found[4]))


def find_alignment(line: str | None, value: Json) -> int:
    """The least that the header allows for a buffer. It is 0 for a scalar result."""
    if not line:
        return 0
    if stated := re.search(r"aligned to (\d+)", line):
        return int(stated[1])
    return max(len(base64.b64decode(value["base64"])) // max(math.prod(value["shape"]), 1), 1)


def list_arguments(prototype: Prototype, data: Json) -> Iterator[Json]:
    """Pairs the parameters of a C function with the data of `verify`."""
    before, after = iter(data.get("before", [])), iter(data.get("after", []))
    value: Json = {}
    for parameter in prototype.parameters:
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
                   "after": wanted["base64"],
                   "alignment": find_alignment(prototype.buffers.get(parameter.split("*")[1]),
                                               value)}
        elif parameter.split()[0] in CTYPES:
            yield {"ctype": CTYPES[parameter.split()[0]], "before": next(before)["base64"]}
        else:
            raise LeftOut(f"Python cannot pass {parameter}")


def build_cases(source: Source, kit: Path, library: str,
                left_out: dict[str, dict[str, str]]) -> list[Json]:
    """`left_out` has the targets, and gets the reason for each that lacks the source."""
    built = []
    try:
        results = json.loads(run("loopmap", "verify", "--format=json", "--data", *source.flags,
                                 *source.verify_flags, "-", text=source.text))["results"]
        # A case that names its target needs no other, and runs on all later ones.
        own = re.search(r"--target[= ]sm_(\d+)", " ".join(source.flags))
        for target, reasons in left_out.items():
            try:
                if own and int(own[1]) > int(target.removeprefix("sm_")):
                    raise LeftOut(f"it needs sm_{own[1]}")
                run("loopmap", "build", *source.flags, *[f"--target={target}"] * (not own), "-o",
                    kit / target / library, "-", text=source.text)
                built.append(target)
            except LeftOut as why:
                reasons[source.name] = str(why)
        cases: list[Json]
        cases = [{"group": source.group, "name": f"{source.name} @{result['function']}",
                  "library": library, "function": prototype.name, "targets": built,
                  "has_device_form": prototype.has_device_form,
                  "arguments": list(list_arguments(prototype, result.get("data", {})))}
                 for result in results if built
                 and (prototype := find_prototype(kit / built[0] / library, result["function"]))]
        if cases := [case for case in cases if any("after" in each for each in case["arguments"])]:
            return cases
        raise LeftOut("it has no kernel whose result a caller can see")
    except LeftOut as why:
        for reasons in left_out.values():
            reasons.setdefault(source.name, str(why))
        return []


def is_lowered(text: str, flags: list[str]) -> bool:
    return subprocess.run(["loopmap", "lower", *flags, "-"], input=text, capture_output=True,
                          text=True).returncode == 0


def list_sources(count: int) -> Iterator[Source]:
    for group, folder in [("examples", "examples"), ("lowering", "test/cases"),
                          ("right", "test/cases/right")]:
        for path in sorted((ROOT / folder).glob("*.mlir")):
            header = dict(re.findall(r"^// (flags|verify): (.*)", text := path.read_text(), re.M))
            name = f"{folder}/{path.name}"
            policy = "--map=auto" if group == "right" else "--map"
            yield Source(group, name, text, header.get("flags", policy).split(),
                         header.get("verify", "").split()[1:])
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mock_driver", type=Path, help="the mock driver, for the dry run")
    parser.add_argument("kit", type=Path, help="the folder to make")
    parser.add_argument("--targets", default=TARGETS,
                        help="the GPUs to build for; the kit picks one when it runs")
    parser.add_argument("--only", default="", metavar="REGEX",
                        help="take only the cases and the timed kernels whose path matches")
    parser.add_argument("--nests", type=int, default=200, help="how many nests to generate")
    options = parser.parse_args()
    kit = options.kit
    if (kit / "cases.json.gz").exists():
        shutil.rmtree(kit)
    elif kit.exists():
        sys.exit(f"{kit} is there, and is no kit")
    shutil.copytree(KIT, kit, ignore=shutil.ignore_patterns("make*.py", "__pycache__"))
    (kit / "cases.json.gz").touch()
    left_out: dict[str, dict[str, str]] = {target: {} for target in options.targets.split(",")}
    for folder in ["mock-driver", *(f"{target}/cases" for target in left_out)]:
        (kit / folder).mkdir(parents=True)
    shutil.copy(options.mock_driver, kit / "mock-driver/libcuda.so.1")

    timed = [each for each in list_timed() if re.search(options.only, each.source)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        built = [pool.submit(build_cases, source, kit, f"cases/libcase{index}.so", left_out)
                 for index, source in enumerate(list_sources(options.nests))
                 if re.search(options.only, source.name)]
        for done in [pool.submit(each.build, kit / target / size / each.name, target,
                                 size == "real")
                     for target in left_out for each in timed for size in ("small", "real")]:
            done.result()
    cases = [case for future in built for case in future.result()]
    (kit / "cases.json.gz").write_bytes(gzip.compress(json.dumps(cases).encode(), 6))
    for target, reasons in left_out.items():
        if not shutil.which("nvcc"):
            reasons["hand-written CUDA"] = "nvcc was not on PATH"
        (kit / target / "left-out.json").write_text(json.dumps(reasons, sort_keys=True))
    size = sum(path.stat().st_size for path in kit.rglob("*"))
    print(f"{kit}: {len(cases)} cases, {len(timed)} kernels to time, {size / 2**20:.0f} MiB; "
          f"its report lists what was left out. Run {kit / 'run.py'}.")


if __name__ == "__main__":
    main()
