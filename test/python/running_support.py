"""Kernels for `verify`, and a test that compares one with plain loops and then breaks it."""

import json
import re

from cli_support import ScratchTest

SHARED = "#gpu.address_space<workgroup>"
BARRIERS = f"!bars = !nvgpu.mbarrier.group<memorySpace = {SHARED}, num_barriers = 4>\n"


def function(arguments, body, before=""):
    """Defines each %cN as an index and each %iN as an i32. `{d0 + 1}(%t)` is an affine.apply."""
    def apply(match):
        dims = ", ".join(f"d{n}" for n in range(match[2].count("%")))
        return f"affine.apply affine_map<({dims}) -> ({match[1]})>({match[2]})"
    body = re.sub(r"\{([^{}]*d0[^{}]*)\}\((.*?)\)", apply, body)
    constants = "".join(
        f"  %{kind}{number} = arith.constant {number} : {'index' if kind == 'c' else 'i32'}\n"
        for kind, number in sorted(set(re.findall(r"%([ci])(\d+)\b", body))))
    return f"{before}\nfunc.func @f({arguments}) {{\n{constants}{body}\n  return\n}}\n"


def kernel(arguments, body, threads=32, blocks=1, tiles="", host="", before="", cluster=0):
    clusters = f"clusters(%kx, %ky, %kz) in (%lx = %c{cluster}, %ly = %c1, %lz = %c1)"
    return function(arguments, f"""{host}
  gpu.launch {clusters if cluster else ""}
      blocks(%b, %by, %bz) in (%gx = %c{blocks}, %gy = %c1, %gz = %c1)
      threads(%t, %ty, %tz) in (%sx = %c{threads}, %sy = %c1, %sz = %c1)
      {f"workgroup({tiles})" if tiles else ""} {{
    %first = arith.cmpi eq, %t, %c0 : index
    {body}
    gpu.terminator
  }}""", before)


def matmul(m, n, k, factor, sums):
    """The arguments of C += A * B, and its loops."""
    a, b, c = f"memref<{m}x{k}x{factor}>", f"memref<{k}x{n}x{factor}>", f"memref<{m}x{n}x{sums}>"
    arguments = f"%A: {a}, %B: {b}, %C: {c}"
    return arguments, function(arguments, f"linalg.matmul ins(%A, %B : {a}, {b}) outs(%C : {c})")


def copy(arguments, size, index, element="f32", source=None):
    """Loops for out[i] = in[index of d0 = i], or zero past the source."""
    source = source or size
    return function(arguments, f"""
  %zero = arith.constant 0.0 : {element}
  scf.for %n = %c0 to %c{size} step %c1 {{
    %from = {{{index}}}(%n)
    %v = vector.transfer_read %in[%from], %zero : memref<{source}x{element}>, vector<1x{element}>
    vector.store %v, %out[%n] : memref<{size}x{element}>, vector<1x{element}>
  }}""")


def fragment(name, matrix, arguments, shape, cells, stores=False):
    """Loads a lane's elements into a vector, or stores them. A cell is a row and a column of d0."""
    memref = re.search(rf"{matrix}: (memref<.*?>)", arguments)[1]
    element = memref[:-1].split("x")[-1]
    vector, flat = f"vector<{shape}x{element}>", f"vector<{len(cells)}x{element}>"
    lines = [f"{name}_flat = vector.shape_cast {name} : {vector} to {flat}"] if stores else []
    for n, (row, column) in enumerate(cells):
        own, place = f"{name}_{n}", f"{matrix}[{name}_{n}_r, {name}_{n}_c] : {memref}"
        lines += [f"{own}_r = {{{row}}}(%t)", f"{own}_c = {{{column}}}(%t)"]
        lines += ([f"{own} = vector.extract {name}_flat[{n}] : {element} from {flat}",
                   f"memref.store {own}, {place}"] if stores else [f"{own} = memref.load {place}"])
    if not stores:
        elements = ", ".join(f"{name}_{n}" for n in range(len(cells)))
        lines += [f"{name}_flat = vector.from_elements {elements} : {flat}",
                  f"{name} = vector.shape_cast {name}_flat : {flat} to {vector}"]
    return "\n".join(lines) + "\n"


def descriptor(box, swizzle="none"):
    return (f"!nvgpu.tensormap.descriptor<tensor = memref<{box}, 3>, swizzle = {swizzle}, "
            "l2promo = none, oob = zero, interleave = none>")


class RunTest(ScratchTest):
    target = "sm_90"

    def run_both(self, loops, text, *flags):
        self.write("kernel.mlir", text)
        self.write("loops.mlir", loops or text)
        done = self.loopmap("verify", "--format=json", "--target", self.target, *flags,
                            "loops.mlir", *["--kernel", "kernel.mlir"] * bool(loops), status=None)
        self.assertTrue(done.stdout and json.loads(done.stdout)["results"], done.stderr)
        return json.loads(done.stdout)["results"][0]

    def assert_same(self, loops, text, ptx=True):
        result = self.run_both(loops, text)
        self.assertEqual(result["verdict"], "same", result)
        if ptx and self.target.startswith("sm_"):
            self.assertIn("ptx", result["stages"], result)

    def assert_faults(self, text, *changes):
        """A change is the old text, the new, the verdict, and a part of the line that it is at."""
        for old, new, verdict, line in changes:
            with self.subTest(old=old, new=new):
                self.assertIn(old, text)
                changed = text.replace(old, new, 1)
                for kind, number in set(re.findall(r"%([ci])(\d+)\b", new)):
                    if f"%{kind}{number} =" not in changed:
                        type = "index" if kind == "c" else "i32"
                        constant = f"%{kind}{number} = arith.constant {number} : {type}"
                        changed = changed.replace("%c0 =", f"{constant}\n  %c0 =")
                result = self.run_both(None, changed, "--no-ptx")
                self.assertEqual(result["verdict"], verdict, result)
                self.assertIn(line, changed.splitlines()[result["start"]["line"] - 1], result)
