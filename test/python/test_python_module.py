"""The module of `loopmap build --python`, called through the mock driver."""

import builtins
import dis
import os
import re
import subprocess
import textwrap
import types
import unittest

from cli_support import ROOT
from libraries import LibraryTest

# Debian's NumPy is for Debian's Python.
PYTHON = "/usr/bin/python3"
HAS_NUMPY = os.path.exists(PYTHON) and not subprocess.run([PYTHON, "-c", "import numpy"]).returncode
MATRIX, ROW, SPACED = "memref<?x?xf32>", "memref<4xi8>", "memref<?xf64, strided<[?]>>"
FUNCTIONS = f"""
func.func @matmul(%a: {MATRIX}, %b: {MATRIX}) -> {MATRIX} {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %m = memref.dim %a, %c0 : {MATRIX}
  %n = memref.dim %b, %c1 : {MATRIX}
  %c = memref.alloc(%m, %n) : {MATRIX}
  linalg.fill ins(%zero : f32) outs(%c : {MATRIX})
  linalg.matmul ins(%a, %b : {MATRIX}, {MATRIX}) outs(%c : {MATRIX})
  return %c : {MATRIX}
}}
func.func @len(%in: i8, %out: {ROW}) -> (i8, {ROW}) {{
  %copy = memref.alloc() : {ROW}
  linalg.copy ins(%out : {ROW}) outs(%copy : {ROW})
  linalg.fill ins(%in : i8) outs(%out : {ROW})
  return %in, %copy : i8, {ROW}
}}
func.func @twice(%x: {SPACED}) {{
  linalg.add ins(%x, %x : {SPACED}, {SPACED}) outs(%x : {SPACED})
  return
}}
func.func @ones(%n: index, %k: index) -> (memref<?xi32>, memref<?xi32>) {{
  %one = arith.constant 1 : i32
  %half = affine.apply affine_map<(n) -> (n * 2 + 1)>(%n)
  %odd = arith.xori %n, %k : index
  %a = memref.alloc(%half) : memref<?xi32>
  %b = memref.alloc(%odd) : memref<?xi32>
  linalg.fill ins(%one : i32) outs(%a : memref<?xi32>)
  linalg.fill ins(%one : i32) outs(%b : memref<?xi32>)
  return %a, %b : memref<?xi32>, memref<?xi32>
}}
func.func @sum(%h: f16, %b: bf16, %flag: i1) -> (f16, bf16, i1) {{
  return %h, %b, %flag : f16, bf16, i1
}}
func.func @vectors(%v: memref<2xvector<4xf32>>) {{ return }}
"""
PRELUDE = '''
import copy, ctypes, gc, numpy as np, k
a, b = np.arange(6, dtype="float32").reshape(2, 3), np.ones((3, 4), "float32")
def fails(kind, words, call, *arguments, **options):
    try:
        call(*arguments, **options)
    except kind as error:
        assert words in str(error), error
    else:
        raise AssertionError("no error: " + words)
class Lent:
    """Another library's array, of which only DLPack is known."""
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__
def upload(array):
    copy = k.DeviceArray(array.shape, array.dtype.name, 1)
    with k._enter(1):
        k._drive("cuMemcpyHtoDAsync_v2", copy._address, ctypes.c_void_p(array.ctypes.data),
                 ctypes.c_size_t(array.nbytes), None)
        k._drive("cuStreamSynchronize", None)
    return copy
'''


def names_read(code):
    yield from (each.argval for each in dis.get_instructions(code)
                if each.opname == "LOAD_GLOBAL")
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from names_read(inner)


@unittest.skipUnless(HAS_NUMPY, "NumPy is not installed")
class PythonModule(LibraryTest):
    def python(self, script, text=FUNCTIONS, **settings):
        self.build(text, "--python")
        return self.on_device(PYTHON, "-c", PRELUDE + textwrap.dedent(script), **settings)

    def test_arrays_on_the_host(self):
        self.python("""
            assert (k.matmul(a, b) == a @ b).all()
            assert (k.matmul(b.T, a.T) == b.T @ a.T).all()
            assert (k.matmul(Lent(a), Lent(b)) == a @ b).all()
            assert k.matmul(a[:0], b).shape == (0, 4)
            given = np.empty((2, 4), "float32")
            assert k.matmul(a, b, out=given) is given and (given == a @ b).all()
            row = np.arange(4, dtype="uint8")
            value, before = k.len_(in_=255, out_=row)
            assert (value, list(before), list(row)) == (-1, [0, 1, 2, 3], [255] * 4)
            x = np.ones(6)
            assert k.twice(x[::-2]) is None and list(x) == [1, 2] * 3
            first, second = k.ones(2, 1, out=(None, np.empty(3, "int32")))
            assert (list(first), list(second)) == ([1] * 5, [1] * 3)
            assert k.sum(0.5, 1 + 2**-8 + 2**-40, True) == (0.5, 1 + 2**-7, True)
            assert not hasattr(k, "vectors")""")

    def test_what_does_not_fit_is_refused(self):
        self.python("""
            fails(TypeError, "a must hold float32, not float64", k.matmul, np.ones((2, 3)), b)
            fails(TypeError, "not >f4", k.matmul, a.astype(">f4"), b)
            fails(TypeError, "must be an array", k.matmul, [[1.0]], b)
            fails(ValueError, "shape (?, ?), not (3,)", k.matmul, a[0], b)
            fails(ValueError, "dimension 0 of b must have the size 3, not 2", k.matmul, a, a)
            fails(ValueError, "shape (2, 4)", k.matmul, a, b, out=np.empty((4, 2), "float32"))
            fails(ValueError, "overlap", k.matmul, b[:, :3].copy(), b, out=b)
            fails(ValueError, "strides", k.len_, 1, np.zeros(8, "int8")[::2])
            fails(ValueError, "read-only", k.len_, 1, np.frombuffer(bytes(4), "int8"))
            fails(ValueError, "does not fit", k.len_, 256, np.zeros(4, "int8"))
            fails(TypeError, "must be int8", k.len_, 1.5, np.zeros(4, "int8"))
            fails(TypeError, "pass an array for it as `out`", k.ones, 2, 1)
            fails(TypeError, "a is on GPU 1 and b is on the host", k.matmul, upload(a), b)""")
        self.on_device(PYTHON, "-c", PRELUDE + 'fails(k.Error, "no GPU", k.matmul, a, b)', device=0)

    def test_sizes_that_plain_loops_count_on(self):
        self.python("""
            n = lambda size: np.ones(size, "float32")
            k.shifts(n(5), n(4))
            k.shifts(n(0), n(0))
            fails(ValueError, "dimension 0 of a must have at least the size 5, not 4",
                  k.shifts, n(4), n(4))
            k.strides(n(8), n(16), 11)
            fails(ValueError, "a must have at least the size 8, not 7", k.strides, n(7), n(16), 9)
            fails(ValueError, "of b must have at least the size 17", k.strides, n(99), n(16), 17)
            k.tests(n(2), 9)""", text="""
            func.func @shifts(%a: memref<?xf32>, %b: memref<?xf32>) {
              %c0 = arith.constant 0 : index
              %c1 = arith.constant 1 : index
              %n = memref.dim %b, %c0 : memref<?xf32>
              scf.parallel (%i) = (%c0) to (%n) step (%c1) {
                %next = arith.addi %i, %c1 : index
                %x = memref.load %a[%next] : memref<?xf32>
                memref.store %x, %b[%i] : memref<?xf32>
              }
              return }
            func.func @strides(%a: memref<?xf32>, %b: memref<16xf32>, %count: i32) {
              %n = arith.index_cast %count : i32 to index
              affine.for %i = 4 to %n step 4 {
                %x = affine.load %a[%i - 1] : memref<?xf32>
                affine.store %x, %b[%i] : memref<16xf32>
              }
              return }
            func.func @tests(%a: memref<?xf32>, %n: index) {
              %c0 = arith.constant 0 : index
              %zero = arith.constant 0.0 : f32
              %size = memref.dim %a, %c0 : memref<?xf32>
              affine.for %i = 0 to %n {
                %inside = arith.cmpi slt, %i, %size : index
                scf.if %inside { memref.store %zero, %a[%i] : memref<?xf32> }
              }
              return }""")

    def test_sizes_that_ops_count_on(self):
        row = "memref<?xf32>"
        self.python("""
            n = lambda size: np.ones(size, "float32")
            for function in (k.copies, k.calls):
                function(n(4), n(4))
                fails(ValueError, "must have the size 2, not 4", function, n(2), n(4))
            fails(ValueError, "must have the size 4, not 3", k.casts, n(3))
            fails(ValueError, "at least the size 6, not 5", k.slides, n(5), n(3), n(4))
            k.slides(n(7), n(3), n(4))
            k.slides(n(1), n(3), n(0))
            assert k.columns(a) == a[0, 1]""", text=f"""
            func.func @copies(%a: {row}, %b: {row}) {{
              memref.copy %a, %b : {row} to {row}
              return }}
            func.func @calls(%a: {row}, %b: {row}) {{
              affine.for %i = 0 to 2 {{ func.call @copies(%b, %a) : ({row}, {row}) -> () }}
              return }}
            func.func @casts(%a: {row}) {{
              %b = memref.cast %a : {row} to memref<4xf32>
              return }}
            func.func @slides(%a: {row}, %w: {row}, %b: {row}) {{
              linalg.conv_1d ins(%a, %w : {row}, {row}) outs(%b : {row})
              return }}
            func.func @columns(%a: memref<2x3xf32, strided<[1, 2]>>) -> f32 {{
              %v = affine.load %a[0, 1] : memref<2x3xf32, strided<[1, 2]>>
              return %v : f32 }}""")

    def test_arrays_on_the_device(self):
        done = self.python("""
            product = k.matmul(Lent(upload(a)), upload(b))
            assert product.device == 1 and (product.numpy() == a @ b).all()
            assert (k.matmul(Lent(product), upload(b.T.copy())).numpy() == a @ b @ b.T).all()
            fails(TypeError, "cannot be copied", copy.copy, product)
            for tensor, _ in k._lent:
                ctypes.CFUNCTYPE(None, ctypes.c_void_p)(tensor.deleter)(ctypes.addressof(tensor))
            del product, tensor, _
            k.free_device_memory()
            gc.collect()""")
        self.assertEqual([call.name for call in done.calls].count("cuMemcpyHtoDAsync_v2"), 3)
        self.assert_nothing_leaks(done.calls)

    def test_numpy_reads_the_tensors_that_it_lends(self):
        """NumPy takes no device memory, so the tensor is pointed at the host's."""
        self.python("""
            array = k.DeviceArray((2, 3), "float32", 0)
            class Disguised:
                def __dlpack_device__(self): return 1, 0
                def __dlpack__(self, **options):
                    capsule = array.__dlpack__()
                    k._lent[-1][0].data, k._lent[-1][0].device_type = a.ctypes.data, 1
                    return capsule
            taken = np.from_dlpack(Disguised())
            k.free_device_memory()
            assert taken.dtype == a.dtype and (taken == a).all() and len(k._lent) == 1
            del taken
            k.free_device_memory()
            assert not k._lent""")

    def test_no_function_hides_a_name_that_the_module_needs(self):
        source = (ROOT / "core/compile/host/python_calls.py").read_text()
        needed = {name for name in names_read(compile(source, "", "exec")) if name[0] != "_"}
        self.assertGreater(len(needed & set(vars(builtins))), 10)
        self.build("".join(f"func.func @{name}() {{ return }}\n" for name in needed), "--python")
        written = (self.folder / "k.py").read_text().split("_library = _Library")[1]
        self.assertEqual(len(defined := set(re.findall(r"def (\w+)", written))), len(needed))
        self.assertEqual(defined & needed, set())

    def test_the_module_follows_the_library(self):
        self.build(FUNCTIONS, "--python")
        self.build("func.func @other() { return }")
        self.on_device(PYTHON, "-c", "import k; k.other(); assert not hasattr(k, 'matmul')")
        self.write("k.py", "mine")
        self.build(FUNCTIONS)
        refused = self.loopmap("build", "k.mlir", "-o", "libk.so", "--python", status=2)
        self.assertIn("k.py is there", refused.stderr)
        self.assertEqual((self.folder / "k.py").read_text(), "mine")


if __name__ == "__main__":
    unittest.main()
