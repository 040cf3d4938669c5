"""Repeats the figures of docs/auto.md. Run it with `./dev bench auto [FOLDER]`.

It counts what the kernels of test/kernels execute, as scheduled by `auto` and as written in CUDA
and compiled by nvcc. The same goes for the models of test/models beside Triton's PTX, whose figures
are in docs/tensors.md. All run in the mock driver. With a folder of MLIR files, such as
PolyBench's kernels, it also says which of them get launches that pass `loopmap verify`. A line
`// args: FLAGS` in such a file gives the flags for that.
"""

import argparse
import ctypes
import json
import math
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

KERNELS = Path(__file__).resolve().parents[1] / "test/kernels"
MODELS = KERNELS.parent / "models"
FLOAT_BYTES = 4


def run(*command: object, **environment: object) -> str:
    env = os.environ | {name: str(value) for name, value in environment.items()}
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=env)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def count(launch: Callable[[], object]) -> tuple[int, int, int]:
    """Instructions, sectors and launches of the kernels that `launch` runs in the mock driver."""
    with tempfile.NamedTemporaryFile("r") as counts:
        os.environ["MOCK_CUDA_COUNTS"] = counts.name
        launch()
        rows = [list(map(int, line.split())) for line in counts]
    return sum(row[0] for row in rows), sum(row[1] for row in rows), len(rows)


def launch_cuda(driver: ctypes.CDLL, nvcc: str, loops: Path) -> None:
    """Runs the CUDA beside `loops`. Its kernel takes the function's floats and memrefs of them."""
    def call(name: str, *arguments: object) -> None:
        if status := getattr(driver, name)(*arguments):
            sys.exit(f"{name} failed with status {status} for {loops.stem}")

    cuda = loops.with_suffix(".cu")
    ptx = run(nvcc, "-O3", "-arch=sm_80", "-ptx", cuda, "-o", "-")
    context, module, kernel = (ctypes.c_void_p() for _ in range(3))
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)
    call("cuModuleLoadDataEx", ctypes.byref(module), ptx.encode(), 0, None, None)

    values: list[ctypes.c_uint64 | ctypes.c_float] = []
    for shape in re.findall(r"%\w+: (?:memref<([\dx]+)x)?f32",
                            loops.read_text().partition("func.func")[2].partition("\n")[0]):
        values.append(ctypes.c_uint64() if shape else ctypes.c_float(1))
        if shape:
            size = FLOAT_BYTES * math.prod(map(int, shape.split("x")))
            call("cuMemAlloc_v2", ctypes.byref(values[-1]), ctypes.c_size_t(size))
    parameters = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
    for name, *sizes in re.findall(r"^// launch: (\w+) grid (\S+) block (\S+)", cuda.read_text(),
                                   re.MULTILINE):
        call("cuModuleGetFunction", ctypes.byref(kernel), module, name.encode())
        call("cuLaunchKernel", kernel, *map(int, ",".join(sizes).split(",")), 0, None, parameters,
             None)
    call("cuStreamSynchronize", None)


def count_schedule(build: Path, loops: Path) -> tuple[int, int, int]:
    return count(lambda: run(build / "bin/loopmap", "verify", "--map=auto", "--device=cuda", loops,
                             LD_LIBRARY_PATH=build / "mock-driver"))


def compare_with_cuda(build: Path, nvcc: str) -> None:
    driver = ctypes.CDLL(str(build / "mock-driver/libcuda.so.1"))
    print("| kernel | instructions | sectors |\n| --- | ---: | ---: |")
    ratios = []
    for loops in sorted(KERNELS.glob("*.mlir")):
        ours, theirs = count_schedule(build, loops), count(lambda: launch_cuda(driver, nvcc, loops))
        ratios.append([a / b for a, b in zip(ours[:2], theirs)])
        print(f"| {loops.stem} | {ratios[-1][0]:.2f} | {ratios[-1][1]:.2f} |")
    instructions, sectors = map(statistics.geometric_mean, zip(*ratios))
    print(f"| geometric mean | {instructions:.2f} | {sectors:.2f} |")


def compare_with_triton(build: Path) -> None:
    driver = ctypes.CDLL(str(build / "mock-driver/libcuda.so.1"))

    def call(name: str, *arguments: object) -> None:
        if status := getattr(driver, name)(*arguments):
            sys.exit(f"{name} failed with status {status}")

    def allocate(size: int) -> ctypes.c_uint64:
        address = ctypes.c_uint64()
        call("cuMemAlloc_v2", ctypes.byref(address), ctypes.c_size_t(size))
        call("cuMemcpyHtoDAsync_v2", address, bytes(size), ctypes.c_size_t(size), None)
        call("cuStreamSynchronize", None)
        return address

    def launch_triton(ptx: str, buffers: list[ctypes.c_uint64]) -> None:
        places = {"null": ctypes.c_uint64(), "result0": buffers[-1]}
        places |= {f"arg{index}": buffer for index, buffer in enumerate(buffers)}
        module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
        call("cuModuleLoadDataEx", ctypes.byref(module), ptx.encode(), 0, None, None)
        for name, grid, block, shared, names in re.findall(
                r"^// launch: (\w+) grid (\S+) block (\S+) shared (\d+) args (\S+)", ptx, re.M):
            for scratch in set(names.split(",")) - set(places):
                places[scratch] = allocate(int(scratch.split("=")[1]))
            values = [ctypes.addressof(places[place]) for place in names.split(",")]
            call("cuModuleGetFunction", ctypes.byref(kernel), module, name.encode())
            call("cuLaunchKernel", kernel, *map(int, f"{grid},{block},{shared}".split(",")), None,
                 (ctypes.c_void_p * len(values))(*values), None)
        call("cuStreamSynchronize", None)

    def launch_ours(path: Path, name: str, buffers: list[ctypes.c_uint64]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            library = Path(folder, f"lib{name}.so")
            run(build / "bin/loopmap", "build", "--map=auto", "--reassociate", path, "-o", library)
            if getattr(ctypes.CDLL(str(library)), name + "_device")(*buffers, None):
                sys.exit(f"{name} failed")
        call("cuStreamSynchronize", None)

    context = ctypes.c_void_p()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)
    print("\n| model | instructions | sectors | launches |\n| --- | ---: | ---: | ---: |")
    ratios = []
    for path in sorted(MODELS.glob("*.mlir")):
        name, signature = re.findall(r"func\.func @(\w+)([^{]*)", path.read_text())[0]
        buffers = [allocate(math.prod(map(int, shape.split("x"))) * int(bits) // 8)
                   for shape, bits in re.findall(r"tensor<([\dx]+)xf(\d+)>", signature)]
        ours = count(lambda: launch_ours(path, name, buffers))
        theirs = count(lambda: launch_triton(path.with_suffix(".ptx").read_text(), buffers))
        ratios.append([a / b for a, b in zip(ours, theirs)])
        print(f"| {path.stem} |" + "".join(f" {ratio:.2f} |" for ratio in ratios[-1]))
    print("| geometric mean |"
          + "".join(f" {statistics.geometric_mean(column):.2f} |" for column in zip(*ratios)))


def judge(loopmap: Path, path: Path, flags: list[str]) -> str:
    explained = run(loopmap, "explain", "--no-ptxas", "--format=json", *flags, path)
    if not json.loads(explained)["launches"]:
        return "stay on the CPU"
    arguments = re.findall(r"^// args:(.*)", path.read_text(), re.MULTILINE)
    done = subprocess.run([loopmap, "verify", *flags, *" ".join(arguments).split(), path],
                          capture_output=True)
    return {0: "get launches and pass", 1: "fail"}.get(done.returncode, "cannot be verified")


def verify_folder(loopmap: Path, paths: list[Path]) -> None:
    for flags in (["--map=auto"], ["--map=auto", "--reassociate"]):
        print(f"\nWith {' '.join(flags)}, of {len(paths)} files:")
        outcomes = {path.stem: judge(loopmap, path, flags) for path in paths}
        for outcome in sorted(set(outcomes.values())):
            names = [name for name, each in outcomes.items() if each == outcome]
            print(f"  {len(names)} {outcome}: {', '.join(names)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("folder", type=Path, nargs="?")
    options = parser.parse_args()
    paths = sorted(options.folder.glob("*.mlir")) if options.folder else []
    if options.folder and not paths:
        parser.error(f"{options.folder} holds no .mlir file")
    build = options.build.resolve()
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    nvcc = shutil.which("nvcc", path=f"{toolkit}{os.pathsep}{os.environ['PATH']}")
    if nvcc:
        compare_with_cuda(build, nvcc)
    else:
        print("The comparison with CUDA is left out: it needs nvcc, in $CUDA_HOME/bin or on PATH.")
    compare_with_triton(build)
    if paths:
        verify_folder(build / "bin/loopmap", paths)


if __name__ == "__main__":
    main()
