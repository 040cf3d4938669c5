"""`verify` on workgroup memory, barriers, inline PTX and AMD's ops."""

import unittest

from running_support import SHARED, RunTest, copy, fragment, function, kernel, matmul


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
