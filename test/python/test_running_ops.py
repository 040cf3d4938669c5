"""`verify` on async copies, mbarriers, TMA, tensor cores and AMD's ops.

Each kernel is compared with plain loops, and then changed in ways that must be found.
"""

import json
import re
import unittest

from cli_support import ScratchTest, run

SHARED = "#gpu.address_space<workgroup>"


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


class AsyncCopies(RunTest):
    ARGUMENTS = "%in: memref<1024xf32>, %out: memref<1024xf32>"
    TILE = f"memref<2x256xf32, {SHARED}>"
    RING = kernel(ARGUMENTS, f"""
    %own = {{d0 * 4}}(%t)
    %other = {{252 - d0 * 4}}(%t)
    nvgpu.device_async_copy %in[%own], %tile[%c0, %own], 4 : memref<1024xf32> to {TILE}
    nvgpu.device_async_create_group
    scf.for %k = %c0 to %c4 step %c1 {{
      %now = {{d0 mod 2}}(%k)
      %next = {{(d0 + 1) mod 2}}(%k)
      %from = {{d0 * 256 + 256 + d1}}(%k, %own)
      %more = arith.cmpi ult, %k, %c3 : index
      %count = arith.select %more, %c4, %c0 : index
      nvgpu.device_async_copy %in[%from], %tile[%next, %own], 4, %count : memref<1024xf32> to {TILE}
      %group = nvgpu.device_async_create_group
      nvgpu.device_async_wait %group {{numGroups = 1 : i32}}
      gpu.barrier // filled
      %v = vector.load %tile[%now, %other] : {TILE}, vector<4xf32>
      %to = {{d0 * 256 + d1}}(%k, %other)
      vector.store %v, %out[%to] : memref<1024xf32>, vector<4xf32>
      gpu.barrier // read
    }}""", threads=64, tiles=f"%tile: {TILE}")

    def test_a_ring(self):
        self.assert_same(copy(self.ARGUMENTS, 1024, "d0"), self.RING)
        self.assert_faults(
            self.RING,
            ("numGroups = 1", "numGroups = 2", "missing-wait", "vector.load"),
            ("gpu.barrier // filled", "", "data-race", "%tile["),
            ("gpu.barrier // read", "", "data-race", "vector.load"),
            ("(d0 + 1) mod 2", "d0 mod 2", "missing-wait", "%count :"),
            ("%more, %c4, %c0", "%more, %c4, %c1", "out-of-bounds", "%count :"),
            ("%in[%own]", "%in[%t]", "misaligned-access", "%in[%t]"),
            ("gpu.barrier // filled", "%x = arith.constant 9.0 : f32\n"
             "memref.store %x, %in[%from] : memref<1024xf32>", "missing-wait", "memref.store"))

    def test_lowered_forms(self):
        text = kernel("%in: memref<128xf32>, %out: memref<128xf32>", """
    %id = nvvm.read.ptx.sreg.tid.x : i32
    %tile = llvm.mlir.addressof @tile : !llvm.ptr<3>
    %address = memref.extract_aligned_pointer_as_index %in : memref<128xf32> -> index
    %word = arith.index_cast %address : index to i64
    %generic = llvm.inttoptr %word : i64 to !llvm.ptr
    %global = llvm.addrspacecast %generic : !llvm.ptr to !llvm.ptr<1>
    %from = llvm.getelementptr %global[%id] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, vector<4xf32>
    %to = llvm.getelementptr %tile[%id] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, vector<4xf32>
    nvvm.cp.async.shared.global %to, %from, 16, cache = cg : !llvm.ptr<3>, !llvm.ptr<1>
    nvvm.cp.async.commit.group
    nvvm.cp.async.wait.group 0
    %all = arith.constant -1 : i32
    %other = nvvm.shfl.sync bfly %all, %id, %i1, %i31 : i32 -> i32
    %near = llvm.getelementptr %tile[%other] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, vector<4xf32>
    %v = llvm.load %near : !llvm.ptr<3> -> vector<4xf32>
    %at = {d0 * 4}(%t)
    vector.store %v, %out[%at] : memref<128xf32>, vector<4xf32>""", before="""
llvm.mlir.global private @tile() {addr_space = 3 : i32, alignment = 16} : !llvm.array<128 x f32>""")
        self.assert_same(copy("%in: memref<128xf32>, %out: memref<128xf32>", 128,
                              "d0 + 4 - (d0 floordiv 4) mod 2 * 8"), text)
        self.assert_faults(text, ("wait.group 0", "wait.group 1", "missing-wait", "llvm.load"),
                           ("128 x f32", "124 x f32", "out-of-bounds", "nvvm.cp.async.shared"))


class Memory(RunTest):
    def test_what_nothing_wrote(self):
        tile = f"memref<33xf32, {SHARED}>"
        text = kernel("%out: memref<32xf32>", f"""
    %x = memref.load %out[%t] : memref<32xf32>
    memref.store %x, %tile[%t] : {tile}
    %own = memref.alloca() : memref<2xf32>
    memref.store %x, %own[%c0] : memref<2xf32>
    gpu.barrier
    %near = {{31 - d0}}(%t)
    %y = memref.load %tile[%near] : {tile}
    %z = memref.load %own[%c0] : memref<2xf32>""", tiles=f"%tile: {tile}")
        self.assert_same(None, text)
        self.assert_faults(text, ("31 - d0", "32 - d0", "uninitialized-read", "%y ="),
                           ("load %own[%c0]", "load %own[%c1]", "uninitialized-read", "%z ="),
                           ("gpu.barrier", "", "data-race", "memref.store"))

    def test_views_of_other_widths_meet(self):
        text = kernel("%out: memref<64xf16>", f"""
    %words = memref.view %tile[%c0][] : memref<256xi8, {SHARED}> to memref<32xi32, {SHARED}>
    %halves = memref.view %tile[%c0][] : memref<256xi8, {SHARED}> to memref<64xf16, {SHARED}>
    memref.store %i7, %words[%t] : memref<32xi32, {SHARED}>
    gpu.barrier
    %x = memref.load %halves[%t] : memref<64xf16, {SHARED}>""",
                      tiles=f"%tile: memref<256xi8, {SHARED}>")
        self.assert_same(None, text)
        self.assert_faults(text, ("gpu.barrier", "", "data-race", "memref.load"),
                           ("%tile[%c0]", "%tile[%c2]", "misaligned-access", "memref.store"))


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


def descriptor(box, swizzle="none"):
    return (f"!nvgpu.tensormap.descriptor<tensor = memref<{box}, 3>, swizzle = {swizzle}, "
            "l2promo = none, oob = zero, interleave = none>")


BARRIERS = f"!bars = !nvgpu.mbarrier.group<memorySpace = {SHARED}, num_barriers = 4>\n"


class BulkCopies(RunTest):
    ARGUMENTS = "%in: memref<240xf32>, %out: memref<256xf32>"
    HOST = """
  %any = memref.cast %in : memref<240xf32> to memref<*xf32>
  %map = nvgpu.tma.create.descriptor %any box[%c32] : memref<*xf32> -> !map"""
    TYPES = BARRIERS + f"""!map = {descriptor("32xf32")}
!ring = memref<2x32xf32, {SHARED}>
!slot = memref<32xf32, strided<[1], offset: ?>, {SHARED}>"""

    def test_a_producer_and_a_consumer(self):
        load = "%v = memref.load %slot[%t] : !slot\n"
        release = "%token = nvgpu.mbarrier.arrive %bars[%free] : !bars -> !nvgpu.mbarrier.token\n"
        text = kernel(self.ARGUMENTS, """
    %bars = nvgpu.mbarrier.create -> !bars
    scf.for %n = %c0 to %c2 step %c1 {
      %free = {d0 + 2}(%n)
      nvgpu.mbarrier.init %bars[%n], %c1, predicate = %first : !bars
      nvgpu.mbarrier.init %bars[%free], %c32, predicate = %first : !bars
    }
    gpu.barrier
    %produces = arith.cmpi eq, %t, %c32 : index
    %consumes = arith.cmpi ult, %t, %c32 : index
    scf.for %k = %c0 to %c8 step %c1 {
      %s = {d0 mod 2}(%k)
      %free = {d0 + 2}(%s)
      %round = {d0 floordiv 2 mod 2}(%k)
      %odd = arith.cmpi eq, %round, %c1 : index
      %even = arith.cmpi eq, %round, %c0 : index
      %start = {d0 * 32}(%k)
      %slot = memref.subview %ring[%s, 0][1, 32][1, 1] : !ring to !slot
      scf.if %produces {
        nvgpu.mbarrier.try_wait.parity %bars[%free], %even, %c1000 : !bars
        nvgpu.mbarrier.arrive.expect_tx %bars[%s], %c128 : !bars
        nvgpu.tma.async.load %map[%start], %bars[%s] to %slot : !map, !bars -> !slot
      }
      scf.if %consumes {
        nvgpu.mbarrier.try_wait.parity %bars[%s], %odd, %c1000 : !bars
        """ + load + release + """
        %to = {d0 + d1}(%start, %t)
        memref.store %v, %out[%to] : memref<256xf32>
      }
    }""", threads=64, tiles="%ring: !ring", host=self.HOST, before=self.TYPES)
        self.assert_same(copy(self.ARGUMENTS, 256, "d0", source=240), text)
        self.assert_faults(
            text,
            ("%bars[%s], %c128", "%bars[%s], %c256", "deadlock", "%odd, %c1000"),
            ("%bars[%s], %c128", "%bars[%s], %c64", "deadlock", "%odd, %c1000"),
            ("%bars[%free], %c32", "%bars[%free], %c33", "deadlock", "%odd, %c1000"),
            ("%bars[%s], %odd", "%bars[%s], %even", "deadlock", "try_wait"),
            ("%bars[%free], %even", "%bars[%free], %odd", "deadlock", "try_wait"),
            ("gpu.barrier", "", "data-race", "try_wait"),
            ("%c0 to %c2", "%c0 to %c1", "uninitialized-read", "try_wait"),
            (load + release, release + load, "data-race", "tma.async.load"),
            ("d0 * 32", "d0 * 32 + 1", "misaligned-access", "tma.async.load"),
            ("box[%c32]", "box[%c64]", "out-of-bounds", "tma.async.load"),
            ("box[%c32]", "box[%c3]", "illegal-launch", "create.descriptor"))

    def test_a_store(self):
        arguments = "%in: memref<32xf32>, %out: memref<24xf32>"
        tile = f"memref<32xf32, {SHARED}>"
        text = kernel(arguments, f"""
    %v = memref.load %in[%t] : memref<32xf32>
    memref.store %v, %tile[%t] : {tile}
    nvvm.fence.proxy {{kind = #nvvm.proxy_kind<async.shared>, space = #nvvm.shared_space<cta>}}
    gpu.barrier // written
    nvgpu.tma.async.store %tile to %map[%c0], predicate = %first : {tile} -> !map
    nvvm.cp.async.bulk.commit.group
    nvvm.cp.async.bulk.wait_group 0 {{read}}
    gpu.barrier
    %w = arith.negf %v : f32
    memref.store %w, %tile[%t] : {tile}""", tiles=f"%tile: {tile}", before=self.TYPES, host="""
  %any = memref.cast %out : memref<24xf32> to memref<*xf32>
  %map = nvgpu.tma.create.descriptor %any box[%c32] : memref<*xf32> -> !map""")
        self.assert_same(copy(arguments, 24, "d0", source=32), text)
        self.assert_faults(text, ("wait_group 0", "wait_group 1", "missing-wait", "store %w"),
                           ("gpu.barrier // written", "", "data-race", "store %v"))

    def test_a_cluster_shares_a_load(self):
        """In the forms of NVVM, with a test in a loop."""
        tile = f"memref<32xf32, {SHARED}>"
        arguments = "%in: memref<240xf32>, %out: memref<128xf32>"
        text = kernel(arguments, f"""
    %bars = nvgpu.mbarrier.create -> !bars
    %bits = nvgpu.mbarrier.get %bars[%c1] : !bars -> i32
    %bar = llvm.inttoptr %bits : i32 to !llvm.ptr<3>
    %elected = nvvm.elect.sync -> i1
    nvvm.mbarrier.init %bar, %i1, predicate = %elected : !llvm.ptr<3>, i32, i1
    nvvm.fence.mbarrier.init
    nvvm.cluster.arrive.relaxed
    nvvm.cluster.wait
    nvvm.mbarrier.arrive.expect_tx %bar, %i128, predicate = %elected : !llvm.ptr<3>, i32, i1
    %rank = gpu.cluster_block_id x
    %leads = arith.cmpi eq, %rank, %c0 : index
    %loads = arith.andi %leads, %elected : i1
    %aligned = memref.assume_alignment %tile, 128 : {tile}
    %address = memref.extract_aligned_pointer_as_index %aligned : {tile} -> index
    %word = arith.index_cast %address : index to i32
    %near = llvm.inttoptr %word : i32 to !llvm.ptr<7>
    %pointer = builtin.unrealized_conversion_cast %map : !map to !llvm.ptr
    %start = {{d0 * 32}}(%kx)
    %column = arith.index_cast %start : index to i32
    %both = arith.constant 3 : i16
    nvvm.cp.async.bulk.tensor.shared.cluster.global %near, %pointer, %bar, box[%column]
        multicast_mask = %both predicate = %loads : !llvm.ptr<7>, !llvm.ptr
    scf.while : () -> () {{
      %done = nvvm.mbarrier.try_wait %bar, %i0 : !llvm.ptr<3>, i32 -> i1
      %true = arith.constant true
      %again = arith.xori %done, %true : i1
      scf.condition(%again)
    }} do {{
      scf.yield
    }}
    %v = memref.load %tile[%t] : {tile}
    %to = {{d0 * 32 + d1}}(%b, %t)
    memref.store %v, %out[%to] : memref<128xf32>""", blocks=4, cluster=2, tiles=f"%tile: {tile}",
                      host=self.HOST, before=self.TYPES)
        self.assert_same(copy(arguments, 128, "d0 floordiv 64 * 32 + d0 mod 32", source=240), text)
        self.assert_faults(text, ("constant 3 : i16", "constant 1 : i16", "deadlock", "try_wait"),
                           ("constant 3 : i16", "constant 5 : i16", "out-of-bounds", "bulk.tensor"),
                           ("xori %done, %true", "xori %done, %done", "missing-wait", "%v ="),
                           ("nvvm.fence.mbarrier.init", "", "data-race", "nvvm."),
                           ("%gx = %c4", "%gx = %c3", "illegal-launch", "gpu.launch"))

    def test_a_warpgroups_product(self):
        a, b = f"memref<64x64xf16, {SHARED}>", f"memref<64x64xf16, {SHARED}>"
        arguments = "%A: memref<64x128xf16>, %B: memref<128x64xf16>, %C: memref<64x64xf32>"
        loops = function(arguments, """
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%C : memref<64x64xf32>)
  linalg.matmul ins(%A, %B : memref<64x128xf16>, memref<128x64xf16>)
      outs(%C : memref<64x64xf32>)""")
        text = kernel(arguments, f"""
    %bars = nvgpu.mbarrier.create -> !bars
    nvgpu.mbarrier.init %bars[%c0], %c1, predicate = %first : !bars
    %start = nvgpu.warpgroup.mma.init.accumulator -> !sums
    %total = scf.for %k = %c0 to %c128 step %c64 iter_args(%sums = %start) -> !sums {{
      gpu.barrier
      scf.if %first {{
        nvgpu.mbarrier.arrive.expect_tx %bars[%c0], %c16384 : !bars
        nvgpu.tma.async.load %ma[%k, %c0], %bars[%c0] to %ta : !map, !bars -> {a}
        nvgpu.tma.async.load %mb[%c0, %k], %bars[%c0] to %tb : !map, !bars -> {b}
      }}
      %odd = arith.cmpi ne, %k, %c0 : index
      nvgpu.mbarrier.try_wait.parity %bars[%c0], %odd, %c1000 : !bars
      %da = nvgpu.warpgroup.generate.descriptor %ta, %ma : {a}, !map -> !factor
      %db = nvgpu.warpgroup.generate.descriptor %tb, %mb : {b}, !map -> !factor
      %next = nvgpu.warpgroup.mma %da, %db, %sums {{transposeB, waitGroup = 0}}
          : !factor, !factor, !sums -> !sums
      scf.yield %next : !sums
    }}
    nvgpu.warpgroup.mma.store %total, %C : !sums to memref<64x64xf32>""",
                      threads=128, tiles=f"%ta: {a}, %tb: {b}", before=BARRIERS + f"""
!map = {descriptor("64x64xf16", "swizzle_128b")}
!factor = !nvgpu.warpgroup.descriptor<tensor = memref<64x64xf16, 3>>
!sums = !nvgpu.warpgroup.accumulator<fragmented = vector<64x64xf32>>""", host="""
  %ua = memref.cast %A : memref<64x128xf16> to memref<*xf16>
  %ub = memref.cast %B : memref<128x64xf16> to memref<*xf16>
  %ma = nvgpu.tma.create.descriptor %ua box[%c64, %c64] : memref<*xf16> -> !map
  %mb = nvgpu.tma.create.descriptor %ub box[%c64, %c64] : memref<*xf16> -> !map""")
        self.assert_same(loops, text)
        # MLIR writes the product and the waits as inline PTX, and the descriptors as calls.
        # Through a pointer, a tile has only the alignment that it declares.
        aligned = text.replace(f"workgroup(%ta: {a}, %tb: {b}) {{", "{" + "".join(
            f"%{name} = memref.get_global @{name} : {a}\n" for name in ("ta", "tb"))) + "".join(
            f"memref.global @{name} : {a} {{alignment = 1024}}\n" for name in ("ta", "tb"))
        lowered = run("mlir-opt", "--convert-nvgpu-to-nvvm", "--convert-nvvm-to-llvm",
                      stdin=aligned).stdout
        self.assertIn("wgmma.mma_async.sync", lowered)
        self.assert_same(loops, lowered)
        self.assert_faults(text, ("waitGroup = 0", "waitGroup = 1", "missing-wait", "to %ta"),
                           ("%c16384 : !bars", "%c8192 : !bars", "missing-wait", "to %tb"),
                           ("%sx = %c128", "%sx = %c96", "deadlock", "%next ="))


class Barriers(RunTest):
    def test_a_named_barrier_and_an_exit(self):
        arguments = "%in: memref<32xf32>, %out: memref<32xf32>"
        tile = f"memref<32xf32, {SHARED}>"
        text = kernel(arguments, f"""
    %idle = arith.cmpi uge, %t, %c64 : index
    scf.if %idle {{
      nvvm.exit
    }}
    gpu.barrier
    %lane = {{d0 mod 32}}(%t)
    %reads = arith.cmpi ult, %t, %c32 : index
    scf.if %reads {{
      nvvm.barrier id = %i1 number_of_threads = %i64
      %v = memref.load %tile[%lane] : {tile}
      memref.store %v, %out[%lane] : memref<32xf32>
    }} else {{
      %v = memref.load %in[%lane] : memref<32xf32>
      memref.store %v, %tile[%lane] : {tile}
      nvvm.barrier.arrive id = %i1 number_of_threads = %i64 // written
    }}""", threads=96, tiles=f"%tile: {tile}")
        self.assert_same(copy(arguments, 32, "d0"), text)
        self.assert_faults(
            text, ("arrive id = %i1", "arrive id = %i2", "deadlock", "nvvm.barrier id"),
            ("nvvm.barrier id = %i1 number_of_threads = %i64",
             "nvvm.barrier id = %i2 number_of_threads = %i32", "data-race", "load %tile"))

    def test_the_ids_of_clusters(self):
        arguments = "%out: memref<6xindex>"
        self.assert_same(function(arguments, """
  scf.for %b = %c0 to %c6 step %c1 {
    %x = {d0 floordiv 2 * 100 + 23}(%b)
    memref.store %x, %out[%b] : memref<6xindex>
  }"""), kernel(arguments, """
    %clusters = gpu.cluster_dim x
    %x = {d0 * 100 + d1 * 10 + d2}(%kx, %lx, %clusters)
    memref.store %x, %out[%b] : memref<6xindex>""", threads=1, blocks=6, cluster=2))

    def test_the_blocks_of_a_cluster_meet(self):
        arguments = "%in: memref<128xf32>, %out: memref<128xf32>"
        text = kernel(arguments, """
    %at = {d0 * 32 + d1}(%b, %t)
    %v = memref.load %in[%at] : memref<128xf32>
    %id = nvvm.read.ptx.sreg.tid.x : i32
    %tile = llvm.mlir.addressof @tile : !llvm.ptr<3>
    %own = llvm.getelementptr %tile[%id] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f32
    llvm.store %v, %own : f32, !llvm.ptr<3>
    nvvm.cluster.arrive
    nvvm.cluster.wait
    %rank = nvvm.read.ptx.sreg.cluster.ctarank : i32
    %other = arith.xori %rank, %i1 : i32
    %far = nvvm.mapa %own, %other : !llvm.ptr<3> -> !llvm.ptr<7>
    %w = llvm.load %far : !llvm.ptr<7> -> f32
    memref.store %w, %out[%at] : memref<128xf32>""", blocks=4, cluster=2, before="""
llvm.mlir.global private @tile() {addr_space = 3 : i32} : !llvm.array<32 x f32>""")
        self.assert_same(copy(arguments, 128, "d0 + 32 - (d0 floordiv 32) mod 2 * 64"), text)
        store = "llvm.store %v, %own : f32, !llvm.ptr<3>\n"
        self.assert_faults(text, (store + "    nvvm.cluster.arrive",
                                  "nvvm.cluster.arrive\n" + store, "data-race", "llvm.load"))


class InlinePtx(RunTest):
    ARGUMENTS = "%in: memref<64xi32>, %out: memref<64xi32>"

    def apply(self, body):
        return kernel(self.ARGUMENTS, f"""%x = memref.load %in[%t] : memref<64xi32>
    {body}
    memref.store %y, %out[%t] : memref<64xi32>""", threads=64)

    def test_what_only_computes(self):
        for assembly, plain in [
                ('"prmt.b32 $0, $1, $2, 0x7770;", "=r,r,r" %x, %i0 : (i32, i32) -> i32',
                 "arith.andi %x, %i255 : i32"),
                ('"{ .reg .pred p; setp.gt.s32 p, $0, 50; @p mov.b32 $0, 50; }", "=r,0" %x '
                 ": (i32) -> i32", "arith.minsi %x, %i50 : i32"),
                ('has_side_effects "", "=r,0" %x : (i32) -> i32', "arith.addi %x, %i0 : i32"),
                ('"mov.u32 $0, %tid.x;", "=r" : () -> i32', "arith.index_cast %t : index to i32")]:
            with self.subTest(assembly):
                self.assert_same(self.apply(f"%y = {plain}"),
                                 self.apply(f"%y = llvm.inline_asm {assembly}"))

    def test_a_barrier_that_votes(self):
        text = self.apply("""%is = arith.cmpi eq, %t, %c40 : index
    %any = llvm.inline_asm has_side_effects "bar.red.or.pred $0, $1, 64, $2;", "=b,r,b" %i1, %is
        : (i32, i1) -> i1
    %y = arith.extui %any : i1 to i32""")
        self.assert_same(self.apply("%y = arith.constant 1 : i32"), text)
        self.assert_same(self.apply("%y = arith.constant 0 : i32"), text.replace(".or.", ".and."))

    def test_other_assembly_is_not_run_on_the_cpu(self):
        for assembly in ("ld.shared.b32 $0, [$1];", "v_add_u32 $0, $1, $1", "lea $0, [$1]"):
            result = self.run_both(None, self.apply(
                f'%y = llvm.inline_asm "{assembly}", "=r,r" %x : (i32) -> i32'))
            self.assertEqual((result["verdict"], result["message"]),
                             ("cannot-run", "this inline assembly cannot run"))


class Amd(RunTest):
    target = "gfx942"

    def product(self, shape, factor, sums, op, a, b, c, threads=64):
        arguments, loops = matmul(*shape, factor, sums)
        self.assert_same(loops, kernel(
            arguments, fragment("%a", "%A", arguments, len(a), a) +
            fragment("%x", "%B", arguments, len(b), b) +
            fragment("%c", "%C", arguments, len(c), c) +
            f"%d = {op} : vector<{len(a)}x{factor}>, vector<{len(b)}x{factor}>, "
            f"vector<{len(c)}x{sums}>\n" +
            fragment("%d", "%C", arguments, len(c), c, stores=True), threads=threads))

    def test_mfma(self):
        for size, k, factor, sums in ((16, 16, "f16", "f32"), (32, 8, "bf16", "f32"),
                                      (16, 32, "i8", "i32")):
            own = k * size // 64
            a = [(f"d0 mod {size}", f"d0 floordiv {size} * {own} + {n}") for n in range(own)]
            c = [(f"{n // 4 * 8 + n % 4} + d0 floordiv {size} * 4", f"d0 mod {size}")
                 for n in range(size * size // 64)]
            with self.subTest(factor):
                self.product((size, size, k), factor, sums,
                             f"amdgpu.mfma {size}x{size}x{k} %a * %x + %c blgp = none",
                             a, [cell[::-1] for cell in a], c)

    def test_mfma_of_8_bit_floats(self):
        """With a factor of ones, each sum is 32 times the one number in its row."""
        for kind, one, numbers in (
                ("f8E4M3FNUZ", 0x40, {0x01: 2 ** -10, 0x7f: 240.0, 0xc4: -1.5}),
                ("f8E5M2FNUZ", 0x40, {0x01: 2 ** -17, 0x7f: 57344.0, 0xc2: -1.5}),
                ("f8E4M3FN", 0x38, {0x01: 2 ** -9, 0x7e: 448.0, 0xbc: -1.5}),
                ("f8E5M2", 0x3c, {0x01: 2 ** -16, 0x7b: 57344.0, 0xbe: -1.5})):
            arguments = "%out: memref<3xf32>"
            loops = function(arguments, "".join(f"""
  %v{n} = arith.constant {32 * value:.20f} : f32
  memref.store %v{n}, %out[%c{n}] : memref<3xf32>""" for n, value in enumerate(numbers.values())))
            products = "".join(f"""
    %bits{n} = arith.constant dense<{bits}> : vector<8xi8>
    %a{n} = vector.bitcast %bits{n} : vector<8xi8> to vector<8x{kind}>
    %d{n} = amdgpu.mfma 16x16x32 %a{n} * %x + %zeros blgp = none
        : vector<8x{kind}>, vector<8x{kind}>, vector<4xf32>
    %v{n} = vector.extract %d{n}[0] : f32 from vector<4xf32>
    scf.if %first {{
      memref.store %v{n}, %out[%c{n}] : memref<3xf32>
    }}""" for n, bits in enumerate(numbers))
            self.assert_same(loops, kernel(arguments, f"""
    %zeros = arith.constant dense<0.0> : vector<4xf32>
    %ones = arith.constant dense<{one}> : vector<8xi8>
    %x = vector.bitcast %ones : vector<8xi8> to vector<8x{kind}>{products}""", threads=64))

    def test_dpp(self):
        arguments = "%in: memref<64xf32>, %out: memref<64xf32>"
        for form, index in (
                ("quad_perm([1 : i32, 0 : i32, 3 : i32, 2 : i32])", "d0 + 1 - d0 mod 2 * 2"),
                ("row_ror(3 : i32)", "d0 floordiv 16 * 16 + (d0 + 13) mod 16"),
                ("row_mirror(unit)", "d0 floordiv 16 * 16 + 15 - d0 mod 16"),
                ("wave_shl(unit) {bound_ctrl = true}", "d0 + 1"),
                ("row_shr(1 : i32)", "d0 - (d0 mod 16 + 15) floordiv 16"),
                ("row_mirror(unit) {row_mask = 0 : i32}", "d0")):
            with self.subTest(form):
                self.assert_same(copy(arguments, 64, index), kernel(arguments, f"""
    %v = memref.load %in[%t] : memref<64xf32>
    %w = amdgpu.dpp %v %v {form} : f32
    memref.store %w, %out[%t] : memref<64xf32>""", threads=64))

    def test_wmma(self):
        self.target = "gfx1100"
        a = [("d0 mod 16", f"d0 * 0 + {n}") for n in range(16)]
        self.product((16, 16, 16), "f16", "f32", "amdgpu.wmma 16x16x16 %a * %x + %c", a,
                     [cell[::-1] for cell in a],
                     [(f"{2 * n} + d0 floordiv 16", "d0 mod 16") for n in range(8)], threads=32)

    def test_buffers_and_gathers(self):
        arguments = "%in: memref<100xf32>, %out: memref<120xf32>"
        loops = copy(arguments, 120, "127 - d0", source=100)
        fat = "memref<100xf32, #amdgpu.address_space<fat_raw_buffer>>"
        tile = f"memref<128xf32, {SHARED}>"

        def mirror(fill):
            return kernel(arguments, f"""
    %fat = amdgpu.fat_raw_buffer_cast %in : memref<100xf32> to {fat}
    %id = arith.index_cast %t : index to i32
    %wave = {{d0 floordiv 64 * 64}}(%t)
    {fill}
    %other = {{127 - d0}}(%t)
    %w = memref.load %tile[%other] : {tile}
    amdgpu.raw_buffer_store {{boundsCheck = true}} %w -> %out[%id] : f32 -> memref<120xf32>, i32""",
                          threads=128, tiles=f"%tile: {tile}")

        store = f"\nmemref.store %v, %tile[%t] : {tile}\namdgpu.lds_barrier"
        self.assert_same(loops, mirror(f"%v = memref.load %fat[%t] : {fat}" + store))
        raw = mirror("%v = amdgpu.raw_buffer_load {boundsCheck = true} %in[%id] "
                     ": memref<100xf32>, i32 -> f32" + store)
        self.assert_same(loops, raw)
        self.assert_faults(raw, ("= true", "= false", "out-of-bounds", "raw_buffer_load"),
                           ("amdgpu.lds_barrier", "", "data-race", "memref.store"))
        gather = mirror(f"""amdgpu.gather_to_lds %fat[%t], %tile[%wave] : f32, {fat}, {tile}
    amdgpu.memory_counter_wait load(0)
    rocdl.s.barrier""")
        self.assert_same(loops, gather)
        self.assert_faults(gather, ("load(0)", "load(1)", "missing-wait", "%w ="),
                           ("rocdl.s.barrier", "", "data-race", "amdgpu.gather"),
                           ("64 * 64", "64 * 65", "out-of-bounds", "amdgpu.gather"))


if __name__ == "__main__":
    unittest.main()
