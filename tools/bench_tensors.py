"""Times the scheduling of matmuls on tensors, and the build of a model with many layers."""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

FLAGS = ["--reassociate", "--target=sm_80"]
LAYERS = 50


def layer(number: int, rows: object, depth: object, columns: object) -> str:
    """%x{number + 1} = relu(%x{number} * %w{number}), rounded to f16."""
    x, w = f"tensor<{rows}x{depth}xf16>", f"tensor<{depth}x{columns}xf16>"
    wide, narrow = (f"tensor<{rows}x{columns}x{element}>" for element in ("f32", "f16"))
    sizes = f"%m{number}, %n{number}" if rows == "?" else ""
    return f"""
  %m{number} = tensor.dim %x{number}, %c0 : {x}
  %n{number} = tensor.dim %w{number}, %c1 : {w}
  %e{number} = tensor.empty({sizes}) : {wide}
  %z{number} = linalg.fill ins(%zero : f32) outs(%e{number} : {wide}) -> {wide}
  %p{number} = linalg.matmul ins(%x{number}, %w{number} : {x}, {w}) outs(%z{number} : {wide})
      -> {wide}
  %r{number} = arith.maximumf %p{number}, %z{number} : {wide}
  %x{number + 1} = arith.truncf %r{number} : {wide} to {narrow}"""


def model(rows: object, widths: list[object]) -> str:
    shapes = list(enumerate(zip(widths, widths[1:])))
    weights = "".join(f", %w{number}: tensor<{k}x{n}xf16>" for number, (k, n) in shapes)
    result = f"tensor<{rows}x{widths[-1]}xf16>"
    return f"""func.func @model(%x0: tensor<{rows}x{widths[0]}xf16>{weights}) -> {result} {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32{"".join(layer(number, rows, k, n) for number, (k, n) in shapes)}
  return %x{len(shapes)} : {result}
}}
"""


def measure(command: list[str], text: str, repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run([*command, *FLAGS, "-"], input=text, text=True, check=True,
                       capture_output=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("loopmap")
    loopmap = parser.parse_args().loopmap
    print("\n| work on tensors | time |\n| --- | ---: |")
    for size in (4096, "?"):
        took = measure([loopmap, "map", "--policy=auto"], model(size, [size, size]), repeats=21)
        print(f"| scheduling an f16 matmul of size {size} | {took * 1000:.0f} ms |", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        took = measure([loopmap, "build", "--map=auto", "-o", str(Path(scratch, "libmodel.so"))],
                       model(512, [256 + 8 * number for number in range(LAYERS + 1)]), repeats=3)
        print(f"| building {LAYERS} layers of different widths | {took:.1f} s |")


if __name__ == "__main__":
    main()
