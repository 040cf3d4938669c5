"""`verify` on NVIDIA's tensor cores."""

import re
import unittest

from cli_support import run
from running_support import SHARED, RunTest, copy, fragment, function, kernel, matmul


class TensorCores(RunTest):
    target = "sm_80"

    def test_each_type_of_product(self):
        group, quad = "d0 floordiv 4", "(d0 mod 4)"
        for factor, sums, k, packed in (("f16", "f32", 16, 2), ("f16", "f16", 8, 2),
                                        ("bf16", "f32", 16, 2), ("i8", "i32", 32, 4),
                                        ("f32", "f32", 8, 1)):
            arguments, loops = matmul(16, 8, k, factor, sums)
            depths = [[f"{first} + {quad} * {packed} + {n}" for n in range(packed)]
                      for first in range(0, k, 4 * packed)]
            a = [(f"{group} + {down}", depth)
                 for part in depths for down in (0, 8) for depth in part]
            b = [(depth, group) for part in depths for depth in part]
            c = [(f"{group} + {down}", f"{quad} * 2 + {n}") for down in (0, 8) for n in (0, 1)]
            shapes = f"{len(a) // packed}x{packed}", f"{len(b) // packed}x{packed}"
            text = kernel(arguments, fragment("%a", "%A", arguments, shapes[0], a) +
                          fragment("%x", "%B", arguments, shapes[1], b) +
                          fragment("%c", "%C", arguments, "2x2", c) + f"""
    %d = nvgpu.mma.sync(%a, %x, %c) {{mmaShape = [16, 8, {k}]{", tf32Enabled" * (packed == 1)}}}
        : (vector<{shapes[0]}x{factor}>, vector<{shapes[1]}x{factor}>, vector<2x2x{sums}>)
        -> vector<2x2x{sums}>
    """ + fragment("%d", "%C", arguments, "2x2", c, stores=True))
            with self.subTest(factor=factor, sums=sums):
                if factor == "i8":
                    # The product saturates where the loops wrap, so it must start from zero.
                    self.assertEqual(self.run_both(loops, text)["verdict"], "different")
                    text = text.replace("%d = nvgpu.mma.sync(%a, %x, %c)", """
    %zeros = arith.constant dense<0> : vector<2x2xi32>
    %product = nvgpu.mma.sync(%a, %x, %zeros)""").replace("%d_flat =", """
    %d = arith.addi %product, %c : vector<2x2xi32>
    %d_flat =""")
                self.assert_same(loops, text)
        self.assert_faults(text, ("%sx = %c32", "%sx = %c16", "divergent-barrier", "mma.sync"))
        self.target = "gfx942"
        self.assertIn("is not for gfx942", self.run_both(None, text)["message"])

    def test_sparse_products(self):
        """Chunk c of row r keeps the units that pair (r + c) mod 6 names, or for tf32 a half."""
        pairs = [(0, 1), (0, 2), (1, 3), (2, 3), (0, 3), (1, 2)]
        group, quad = "d0 floordiv 4", "(d0 mod 4)"
        for factor, k, packed, selector in (("f16", 32, 2, 1), ("f16", 16, 2, 0), ("i8", 64, 4, 0),
                                            ("i8", 32, 4, 1), ("f32", 16, 1, 0)):
            sums, width = "i32" if factor == "i8" else "f32", 2 if packed == 1 else 4
            chunks = k // width

            def keep(row, chunk):
                return pairs[(row + chunk) % 2 * 3 if packed == 1 else (row + chunk) % 6]

            def hold(lane):
                """The chunks whose metadata a lane has, as the PTX ISA draws them."""
                own = lane % 4 - selector * chunks // 4
                if not 0 <= own < chunks // 4:
                    return []
                if packed == 4:
                    return [(lane // 4 + own % 2 * 8, own // 2 * 8 + n) for n in range(8)]
                return [(lane // 4 + n // 4 * 8, own * 4 + n % 4) for n in range(8)]

            words = [sum((keep(*at)[0] | keep(*at)[1] << 2) << 4 * n
                         for n, at in enumerate(hold(lane))) for lane in range(32)]
            depths = [[chunk * width + unit * width // 4 for chunk in range(chunks)
                       for unit in keep(row, chunk)[:width // 2]] for row in range(16)]
            a, b, c = (f"memref<16x{k // 2}x{factor}>", f"memref<{k}x8x{factor}>",
                       f"memref<16x8x{sums}>")
            arguments, table = f"%A: {a}, %B: {b}, %C: {c}", f"memref<16x{k // 2}xindex>"
            widen = {"f16": "arith.extf {} : f16 to f32", "i8": "arith.extsi {} : i8 to i32",
                     "f32": "arith.bitcast {} : f32 to f32"}[factor]
            loops = function(arguments, f"""%depths = memref.get_global @depths : {table}
              %zero = arith.constant {"0" if sums == "i32" else "0.0"} : {sums}
              affine.for %m = 0 to 16 {{ affine.for %n = 0 to 8 {{
                %sum = affine.for %j = 0 to {k // 2} iter_args(%old = %zero) -> {sums} {{
                  %k = memref.load %depths[%m, %j] : {table}
                  %x = memref.load %A[%m, %j] : {a}
                  %y = memref.load %B[%k, %n] : {b}
                  %wx = {widen.format("%x")}
                  %wy = {widen.format("%y")}
                  %product = arith.mul{sums[0]} %wx, %wy : {sums}
                  %new = arith.add{sums[0]} %old, %product : {sums}
                  affine.yield %new : {sums} }}
                memref.store %sum, %C[%m, %n] : {c} }} }}""",
                             f'memref.global constant @depths : {table} = dense<{depths}>')
            parts = [[f"{first} + {quad} * {packed} + {n}" for n in range(packed)]
                     for first in range(0, k, 4 * packed)]
            lhs = [(f"{group} + {down}", depth)
                   for part in parts[:len(parts) // 2] for down in (0, 8) for depth in part]
            rhs = [(depth, group) for part in parts for depth in part]
            cells = [(f"{group} + {down}", f"{quad} * 2 + {n}") for down in (0, 8) for n in (0, 1)]
            shape = f"{len(parts)}x{packed}"
            text = kernel(arguments, fragment("%a", "%A", arguments, shape, lhs) +
                          fragment("%x", "%B", arguments, shape, rhs) + f"""
    %words = arith.constant dense<{words}> : vector<32xi32>
    %word = vector.extract %words[%t] : i32 from vector<32xi32>
    %where = llvm.bitcast %word : i32 to vector<2xi16>
    %zeros = arith.constant dense<{"0" if sums == "i32" else "0.0"}> : vector<2x2x{sums}>
    %d = nvgpu.mma.sp.sync(%a, %x, %zeros) metadata(%where) {{mmaShape = [16, 8, {k}],
        sparsitySelector = {selector} : i32{", tf32Enabled" * (packed == 1)}}}
        : (vector<{shape}x{factor}>, vector<{shape}x{factor}>, vector<2x2x{sums}>)
        -> vector<2x2x{sums}>
    """ + fragment("%d", "%C", arguments, "2x2", cells, stores=True))
            with self.subTest(factor=factor, k=k):
                self.assert_same(loops, text)
                if chunks < 16:
                    other = text.replace(f"Selector = {selector}", f"Selector = {1 - selector}")
                    self.assertEqual(self.run_both(loops, other)["verdict"], "different")
                if (factor, k) == ("f16", 16):
                    self.assert_same(loops, re.sub(r"(?s)%d = nvgpu.*?-> \S+", self.SPARSE, text))

    SPARSE = "".join(f"%{name}{n} = vector.extract %{name}[{n}] : vector<2xf16> "
                     "from vector<2x2xf16>\n" for name in "ax" for n in (0, 1)) + """
    %z = arith.constant 0.0 : f32
    %selector = arith.constant 0 : i32
    %r = nvvm.mma.sp.sync A[%a0, %a1] B[%x0, %x1] C[%z, %z, %z, %z]
        sparseMetadata[%word] selector[%selector] {shape = #nvvm.shape<m = 16, n = 8, k = 16>}
        : (vector<2xf16>, vector<2xf16>, f32) -> !llvm.struct<(f32, f32, f32, f32)>
    """ + "".join(f"%r{n} = llvm.extractvalue %r[{n}] : !llvm.struct<(f32, f32, f32, f32)>\n"
                  for n in range(4)) + """
    %d = vector.from_elements %r0, %r1, %r2, %r3 : vector<2x2xf32>"""

    def test_wmma_as_mlir_lowers_it(self):
        for (m, n), factor, sums in (((16, 16), "f16", "f32"), ((16, 16), "f16", "f16"),
                                     ((32, 8), "f16", "f32")):
            arguments, loops = matmul(m, n, 16, factor, sums)
            memrefs = dict(re.findall(r"%(\w): (memref<.*?>)", arguments))
            matrices = {name: f'!gpu.mma_matrix<{kind[7:-1]}, "{name}Op">'
                        for name, kind in memrefs.items()}
            text = kernel(arguments, "".join(f"""
    %m{name} = gpu.subgroup_mma_load_matrix %{name}[%c0, %c0]
        {{leadDimension = {16 if name == "A" else n} : index}} : {memrefs[name]} -> {matrix}"""
                                             for name, matrix in matrices.items()) + f"""
    %d = gpu.subgroup_mma_compute %mA, %mB, %mC
        : {matrices["A"]}, {matrices["B"]} -> {matrices["C"]}
    gpu.subgroup_mma_store_matrix %d, %C[%c0, %c0] {{leadDimension = {n} : index}}
        : {matrices["C"]}, {memrefs["C"]}""")
            lowered = run("mlir-opt", "--gpu-kernel-outlining", "--convert-gpu-to-nvvm",
                          self.write("matrices.mlir", text)).stdout
            with self.subTest(m=m, sums=sums):
                self.assertIn("nvvm.wmma.mma", lowered)
                self.assert_same(loops, lowered, ptx=False)
                self.assertEqual(self.run_both(loops, lowered.replace(
                    "layout = #nvvm.mma_layout<row>", "layout = #nvvm.mma_layout<col>", 1
                ))["verdict"], "different")

    def test_ldmatrix(self):
        arguments, loops = matmul(16, 8, 16, "f16", "f32")
        a, b = f"memref<16x16xf16, {SHARED}>", f"memref<16x8xf16, {SHARED}>"
        c = [(f"d0 floordiv 4 + {down}", f"d0 mod 4 * 2 + {n}") for down in (0, 8) for n in (0, 1)]
        text = kernel(arguments, f"""
    scf.if %first {{
      memref.copy %A, %ta : memref<16x16xf16> to {a}
      memref.copy %B, %tb : memref<16x8xf16> to {b}
    }}
    gpu.barrier
    %row = {{d0 mod 16}}(%t)
    %column = {{d0 floordiv 16 * 8}}(%t)
    %a = nvgpu.ldmatrix %ta[%row, %column] {{numTiles = 4 : i32, transpose = false}}
        : {a} -> vector<4x2xf16>
    %x = nvgpu.ldmatrix %tb[%t, %c0] {{numTiles = 2 : i32, transpose = true}}
        : {b} -> vector<2x2xf16>
    {fragment("%c", "%C", arguments, "2x2", c)}
    %d = nvgpu.mma.sync(%a, %x, %c) {{mmaShape = [16, 8, 16]}}
        : (vector<4x2xf16>, vector<2x2xf16>, vector<2x2xf32>) -> vector<2x2xf32>
    {fragment("%d", "%C", arguments, "2x2", c, stores=True)}""", tiles=f"%ta: {a}, %tb: {b}")
        self.assert_same(loops, text)
        self.assertEqual(self.run_both(loops, text.replace("= true", "= false"))["verdict"],
                         "different")
        self.assert_faults(text, ("16 * 8", "16 * 4", "misaligned-access", "%a ="),
                           ("16 * 8", "16 * 16", "out-of-bounds", "%a ="),
                           (f"memref.copy %B, %tb : memref<16x8xf16> to {b}", "",
                            "uninitialized-read", "%x ="))

    def test_a_region_of_the_first_lane(self):
        arguments = "%in: memref<256xf32>, %out: memref<256xf32>"
        index = "d0 floordiv 128 * 128 + d0 mod 2 * 64 + d0 mod 128 floordiv 2"
        self.assert_same(copy(arguments, 256, index), kernel(arguments, """
    %lane = {d0 mod 32}(%t)
    %at = {d0 * 4}(%t)
    %own = vector.load %in[%at] : memref<256xf32>, vector<4xf32>
    %part = gpu.warp_execute_on_lane_0(%lane)[32] args(%own : vector<4xf32>) -> (vector<2x2xf32>) {
    ^bb0(%all: vector<128xf32>):
      %rows = vector.shape_cast %all : vector<128xf32> to vector<2x64xf32>
      %columns = vector.transpose %rows, [1, 0] : vector<2x64xf32> to vector<64x2xf32>
      gpu.yield %columns : vector<64x2xf32>
    }
    %flat = vector.shape_cast %part : vector<2x2xf32> to vector<4xf32>
    vector.store %flat, %out[%at] : memref<256xf32>, vector<4xf32>""", threads=64), ptx=False)


if __name__ == "__main__":
    unittest.main()
