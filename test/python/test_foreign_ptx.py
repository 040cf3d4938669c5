"""Holds the PTX interpreter to kernels that Triton and nvcc compiled, through the mock driver.

`verify` runs launches with the same layouts of fragments, boxes and swizzles, so these test both.
"""

import base64
import ctypes
import json
import operator
import os
import random
import re
import struct
import unittest

from cli_support import ROOT, run
from mock_driver import FOLDER

os.environ["MOCK_CUDA_DEVICE"] = "90"
DRIVER = ctypes.CDLL(os.path.abspath(f"{FOLDER}/libcuda.so.1"))
M, N, K, STEP = 64, 32, 128, 32
WORD = ctypes.c_uint64
FLOAT16, FLOAT32 = 6, 7


def call(name, *arguments):
    status = getattr(DRIVER, name)(*arguments)
    assert status == 0, f"{name} gave {status}; MOCK_CUDA_LOG names a file for the reason"


def setUpModule():
    context = ctypes.c_void_p()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)


def read(name):
    return (ROOT / f"test/python/inputs/foreign-ptx/{name}.ptx").read_text()


def upload(numbers, code):
    """The code `B` stands for bf16."""
    return upload_bytes(b"".join(struct.pack("f", each)[2:] for each in numbers) if code == "B"
                        else struct.pack(f"{len(numbers)}{code}", *numbers))


def upload_bytes(data):
    address = WORD()
    call("cuMemAlloc_v2", ctypes.byref(address), WORD(len(data)))
    call("cuMemcpyHtoDAsync_v2", address, data, WORD(len(data)), None)
    call("cuStreamSynchronize", None)
    return address


def download(address, count, code):
    data = ctypes.create_string_buffer(struct.calcsize(code) * count)
    call("cuMemcpyDtoHAsync_v2", data, address, WORD(len(data)), None)
    call("cuStreamSynchronize", None)
    return list(struct.unpack(f"{count}{code}", data))


def describe(address, type, shape, box, swizzle):
    tensor_map = ctypes.create_string_buffer(128)
    row_bytes = shape[1] * (2 if type == FLOAT16 else 4)
    call("cuTensorMapEncodeTiled", tensor_map, type, 2, address, (WORD * 2)(*shape[::-1]),
         (WORD * 1)(row_bytes), (ctypes.c_uint32 * 2)(*box[::-1]), None, 0, swizzle, 0, 0)
    return tensor_map


def launch(ptx, name, threads, *arguments, grid=(1, 1, 1), shared=0):
    module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
    if declared := re.search(r"shared (\d+) swizzles", ptx):
        shared = int(declared[1])
    call("cuModuleLoadDataEx", ctypes.byref(module), ptx.encode(), 0, None, None)
    call("cuModuleGetFunction", ctypes.byref(kernel), module, name.encode())
    pointers = (ctypes.c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
    call("cuLaunchKernel", kernel, *grid, threads, 1, 1, shared, None, pointers, None)
    call("cuStreamSynchronize", None)


class Triton(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        seeded = random.Random(0)
        cls.a, cls.b = ([seeded.randint(-9, 9) for _ in range(count)] for count in (M * K, K * N))
        cls.product = [sum(map(operator.mul, cls.a[row * K:row * K + K], cls.b[column::N]))
                       for row in range(M) for column in range(N)]

    def test_products_of_each_type(self):
        for name, factor, sums in (("mma-fp16", "e", "f"), ("mma-bf16", "B", "f"),
                                   ("mma-fp32", "f", "f"), ("mma-i8", "b", "i"),
                                   ("wgmma-i8", "b", "i")):
            with self.subTest(name):
                c = upload([0] * M * N, sums)
                launch(self.align(read(name)), "by_pointers", 128, upload(self.a, factor),
                       upload(self.b, factor), c, WORD(), WORD())
                self.assertEqual(download(c, M * N, sums), self.product)

    def test_a_pipeline_of_tma_and_wgmma(self):
        ptx = self.align(read("wgmma-tma"))
        swizzles = map(int, re.search(r"swizzles \[(.*)\]", ptx)[1].split(","))
        c = upload([0] * M * N, "f")
        arguments = []
        for address, type, shape, box in ((upload(self.a, "e"), FLOAT16, (M, K), (M, STEP)),
                                          (upload(self.b, "e"), FLOAT16, (K, N), (STEP, N)),
                                          (c, FLOAT32, (M, N), (M, N))):
            arguments += [describe(address, type, shape, box, next(swizzles)),
                          *map(WORD, (*shape, shape[1], 1))]
        launch(ptx, "by_descriptors", 128, *arguments, WORD(), WORD())
        self.assertEqual(download(c, M * N, "f"), self.product)

    def test_the_models(self):
        """Each gives what its MLIR gives on the CPU."""
        paths = sorted((ROOT / "test/models").glob("*.mlir"))
        self.assertTrue(paths)
        for path in paths:
            model, ptx = path, path.with_suffix(".ptx").read_text()
            function = re.search(r"func.func @(\w+)", model.read_text())[1]
            done = run("loopmap", "verify", "--function", function, "--no-ptx", "--data",
                       "--format=json", model)
            data = json.loads(done.stdout)["results"][0]["data"]
            expected = base64.b64decode(data["after"][-1]["base64"])
            buffers = {"null": WORD(), "result0": upload_bytes(bytes(len(expected)))} | {
                f"arg{n}": upload_bytes(base64.b64decode(each["base64"]))
                for n, each in enumerate(data["before"])}
            for name, grid, threads, shared, places in re.findall(
                    r"launch: (\w+) grid (\S+) block (\d+),1,1 shared (\d+) args (\S+)", ptx):
                for place in set(places.split(",")) - set(buffers):
                    buffers[place] = upload_bytes(bytes(int(place.split("=")[1])))
                launch(ptx, name, int(threads), *map(buffers.get, places.split(",")),
                       grid=map(int, grid.split(",")), shared=int(shared))
            code = {"f16": "e", "f32": "f"}[data["after"][-1]["type"]]
            wanted = [each for each, in struct.iter_unpack(code, expected)]
            given = download(buffers["result0"], len(wanted), code)
            with self.subTest(path.stem):
                errors = [abs(a - b) / max(1, abs(a)) for a, b in zip(wanted, given)]
                self.assertTrue(all(error < 0.01 for error in errors), max(errors))

    @staticmethod
    def align(ptx):
        """Triton counts on an address of 0, and the interpreter gives only what is declared."""
        return ptx.replace(".align 16 .b8 global_smem", ".align 1024 .b8 global_smem")


class Nvcc(unittest.TestCase):
    def test_pipelines_and_barriers(self):
        for name in "ring", "phases":
            with self.subTest(name):
                out = upload([0] * 256, "f")
                launch(read("copies"), name, 64, upload(range(256), "f"), out)
                self.assertEqual(download(out, 256, "f"), [n ^ 63 for n in range(256)])

    def test_a_swizzled_box_that_leaves_its_tensor(self):
        out = upload([-1] * 256, "f")
        tensor_map = describe(upload(range(10 * 28), "f"), FLOAT32, (10, 28), (8, 32), swizzle=3)
        launch(read("copies"), "box", 64, tensor_map, out)
        self.assertEqual(download(out, 256, "f"),
                         [row * 28 + column if row < 10 and column < 28 else 0
                          for row in range(4, 12) for column in range(32)])


if __name__ == "__main__":
    unittest.main()
