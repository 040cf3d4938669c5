"""The elements that ops touch: each kernel is right, and a small change gives it a fault."""

import json
import unittest

from snippets import run

PROVEN = ("none", "none", "none")
RACY = ("found", "none", "none")
OUTSIDE = ("none", "found", "none")
# A bare pointer has no size.
RACE_FREE = ("none", "unknown", "none")
ONLY_RACY = ("found", "unknown", "none")
MAYBE_RACY = ("unknown", "none", "none")
SHARED = "#gpu.address_space<workgroup>"
NUMBERS = "".join(f"%c{n} = arith.constant {n} : index\n"
                  for n in (0, 1, 2, 3, 4, 8, 15, 16, 17, 32, 64))


def launch(arguments, body, threads=64, blocks=1, attributes=""):
    return f"""gpu.module @m {{ gpu.func @k({arguments}) kernel attributes {{{attributes}
        known_block_size = array<i32: {threads}, 1, 1>,
        known_grid_size = array<i32: {blocks}, 1, 1>}} {{
      {NUMBERS} %t = gpu.thread_id x
      %b = gpu.block_id x
      %w = gpu.subgroup_id : index
      {body}
      gpu.return }} }}"""


def in_llvm(arguments, body, before=""):
    return f"""gpu.module @m {{ {before}
      llvm.func @k({arguments}) attributes {{nvvm.kernel, nvvm.reqntid = array<i32: 64, 1, 1>,
          gpu.known_grid_size = array<i32: 1, 1, 1>}} {{
      %t = nvvm.read.ptx.sreg.tid.x : i32
      {"".join(f"%c{n} = llvm.mlir.constant({n} : i32) : i32 " for n in (0, 1, 2, 4, 32, 63, 64))}
      {body}
      llvm.return }} }}"""


def forall(arguments, body, out="tensor<32xf32>", inserted="%x"):
    return f"""func.func @k({arguments}, %init: {out}) -> {out} {{ {NUMBERS}
      %zero = arith.constant 0.0 : f32
      %r = scf.forall (%t) in (8) shared_outs(%out = %init) -> {out} {{
        %at = arith.muli %t, %c4 : index
        {body}
        scf.forall.in_parallel {{
          tensor.parallel_insert_slice {inserted} into %out[%at] [4] [1] : tensor<4xf32> into {out}
        }}
      }} {{mapping = [#gpu.thread<x>]}}
      return %r : {out} }}"""


class ElementTest(unittest.TestCase):
    def expect(self, text, verdicts, *changes):
        """Each change is a text, what replaces it, and the verdicts that follow."""
        for old, new, expected in (("", "", verdicts), *changes):
            with self.subTest(change=new):
                self.assertIn(old, text)
                report = json.loads(run(text.replace(old, new), "loopmap", "check", "--format=json",
                                        "--lowering=loopmap").stdout)
                self.assertEqual([each["message"] for each in report["diagnostics"]
                                  if each["rule"] in ("syntax", "internal-error")], [])
                kernel = report["kernels"][0]
                self.assertEqual((kernel["races"], kernel["bounds"], kernel["barriers"]), expected,
                                 kernel.get("reason"))


class Tensors(ElementTest):
    def test_a_pad_adds_to_the_size(self):
        self.expect(forall("%in: tensor<30xf32>", """
            %p = tensor.pad %in low[%c0] high[%c2] { ^bb0(%i: index): tensor.yield %zero : f32 }
                : tensor<30xf32> to tensor<?xf32>
            %x = tensor.extract_slice %p[%at] [4] [1] : tensor<?xf32> to tensor<4xf32>"""),
                    PROVEN, ("high[%c2]", "high[%c1]", OUTSIDE))

    def test_a_reshape_keeps_the_count_of_elements(self):
        self.expect(forall("%in: tensor<64xf32>", """
            %s = tensor.extract_slice %in[0] [%c32] [1] : tensor<64xf32> to tensor<?xf32>
            %e = tensor.expand_shape %s [[0, 1]] output_shape [%c8, 4]
                : tensor<?xf32> into tensor<?x4xf32>
            %c = tensor.collapse_shape %e [[0, 1]] : tensor<?x4xf32> into tensor<?xf32>
            %x = tensor.extract_slice %c[%at] [4] [1] : tensor<?xf32> to tensor<4xf32>"""),
                    PROVEN, ("[%c32]", "[%c16]", OUTSIDE), ("[%c8, 4]", "[%c4, 4]", OUTSIDE))

    def test_a_window_and_a_body_stay_within_their_tensors(self):
        self.expect(forall("%in: tensor<40xf32>, %f: tensor<3xf32>", """
            %size = arith.addi %c4, %c2 : index
            %s = tensor.extract_slice %in[%at] [%size] [1] : tensor<40xf32> to tensor<?xf32>
            %e = tensor.empty() : tensor<4xf32>
            %y = linalg.conv_1d ins(%s, %f : tensor<?xf32>, tensor<3xf32>)
                outs(%e : tensor<4xf32>) -> tensor<4xf32>
            %x = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>],
                                 iterator_types = ["parallel"]} outs(%y : tensor<4xf32>) {
            ^bb0(%old: f32):
              %i = linalg.index 0 : index
              %j = arith.muli %i, %c8 : index
              %v = tensor.extract %in[%j] : tensor<40xf32>
              linalg.yield %v : f32
            } -> tensor<4xf32>"""),
                    PROVEN, ("%c4, %c2", "%c4, %c1", OUTSIDE), ("%i, %c8", "%i, %c16", OUTSIDE))

    def test_reading_what_another_iteration_inserts_is_not_proven(self):
        self.expect(forall("%n: index", """
            %x = tensor.extract_slice %out[%at] [4] [1] : tensor<32xf32> to tensor<4xf32>"""),
                    PROVEN, ("extract_slice %out[%at]", "extract_slice %out[%t]", MAYBE_RACY))

    def test_an_op_whose_indices_are_data_is_not_proven(self):
        self.expect(forall("%in: tensor<8xf32>, %i: tensor<4x1xindex>", """
            %x = tensor.gather %in[%i] gather_dims([0])
                : (tensor<8xf32>, tensor<4x1xindex>) -> tensor<4xf32>"""), RACE_FREE)


class Memrefs(ElementTest):
    def test_operands_must_agree_in_shape(self):
        row = "memref<?xf32, strided<[1], offset: ?>>"
        for op in (f"linalg.copy ins(%s : {row}) outs(%d : {row})",
                   f"linalg.softmax dimension(0) ins(%s : {row}) outs(%d : {row})",
                   f"memref.copy %s, %d : {row} to {row}"):
            self.expect(launch("%x: memref<64x8xf32>, %y: memref<64x8xf32>", f"""
                %s = memref.subview %x[%t, 0] [1, %c4] [1, 1] : memref<64x8xf32> to {row}
                %d = memref.subview %y[%t, 0] [1, %c4] [1, 1] : memref<64x8xf32> to {row}
                {op}"""), PROVEN,
                        ("%x[%t, 0] [1, %c4]", "%x[%t, 0] [1, %c8]", OUTSIDE),
                        ("%y[%t, 0] [1, %c4]", "%y[%t, 0] [1, %c8]", RACE_FREE),
                        ("%y[%t, 0]", "%y[%c0, 0]", RACY))

    def test_gathers_and_scatters(self):
        self.expect(launch("%x: memref<256xf32>, %y: memref<256xf32>", """
            %m = vector.constant_mask [4] : vector<4xi1>
            %from = arith.constant dense<[3, 0, 2, 1]> : vector<4xi32>
            %to = arith.constant dense<[0, 64, 128, 192]> : vector<4xi32>
            %z = arith.constant dense<0.0> : vector<4xf32>
            %v = vector.gather %x[%t][%from], %m, %z
                : memref<256xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
            vector.scatter %y[%t][%to], %m, %v
                : memref<256xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32>"""), PROVEN,
                    ("0, 64, 128, 192", "0, 32, 64, 96", RACY),
                    ("0, 64, 128, 192", "0, 65, 130, 195", OUTSIDE),
                    ("3, 0, 2, 1", "3, 0, 200, 1", RACE_FREE))

    def test_a_compressed_store_is_as_long_as_its_mask_is_on(self):
        self.expect(launch("%y: memref<64x2xf32>, %v: vector<4xf32>", """
            %m = arith.constant dense<[true, false, true, false]> : vector<4xi1>
            vector.compressstore %y[%t, %c0], %m, %v
                : memref<64x2xf32>, vector<4xi1>, vector<4xf32>"""),
                    PROVEN, ("true, false]", "true, true]", OUTSIDE))

    def test_a_dealloc_is_of_its_own_buffer(self):
        self.expect(launch("%v: f32", """
            %own = memref.alloc() : memref<4xf32>
            memref.store %v, %own[%c0] : memref<4xf32>
            memref.dealloc %own : memref<4xf32>"""), PROVEN)

    def test_a_task_hands_on_the_buffer_that_it_made(self):
        promise = "!async.value<memref<?xf32>>"
        tasks = "".join(f"""
            %t{n}, %p{n} = async.execute -> {promise} {{
              %made = gpu.alloc(%c64) : memref<?xf32>
              async.yield %made : memref<?xf32> }}""" for n in (0, 1))
        self.expect(f"""func.func @k() {{ {NUMBERS} {tasks}
            %done = async.execute (%p0 as %m0 : {promise}, %p1 as %m1 : {promise}) {{
            gpu.launch blocks(%b, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
                threads(%t, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) {{
              %v = memref.load %m0[%c0] : memref<?xf32>
              memref.store %v, %m1[%t] : memref<?xf32>
              gpu.terminator }}
            async.yield }}
            return }}""", PROVEN, ("%p1 as", "%p0 as", RACY),
                    ("alloc(%c64)", "alloc(%c32)", OUTSIDE))

    def test_a_raw_buffer_drops_what_is_out_of_bounds(self):
        self.expect(launch("%y: memref<4x8xf32>, %v: f32", """
            %i = arith.index_cast %t : index to i32
            %z = arith.constant 0 : i32
            amdgpu.raw_buffer_store {boundsCheck = true} %v -> %y[%z, %i]
                : f32 -> memref<4x8xf32>, i32, i32
            amdgpu.raw_buffer_atomic_fadd %v -> %y[%z, %i] : f32 -> memref<4x8xf32>, i32, i32"""),
                    PROVEN, ("true", "false", RACE_FREE),
                    ("fadd %v -> %y[%z, %i]", "fadd %v -> %y[%z, %z]", RACY))

    def test_an_op_in_the_syntax_of_another_release_keeps_its_row(self):
        text = launch("%y: memref<64xf32>, %v: f32", """
            rocdl.sched.barrier none
            memref.store %v, %y[%t] : memref<64xf32>""")
        report = json.loads(run(text, "loopmap", "check", "--format=json").stdout)
        self.assertEqual([(each["races"], each["bounds"]) for each in report["kernels"]],
                         [("none", "none")])


class Matrices(ElementTest):
    def test_a_warp_stores_its_matrix_once(self):
        matrix = '!gpu.mma_matrix<16x16xf32, "COp">'
        text = launch("%y: memref<32x16xf32>", f"""
            %row = arith.muli %w, %c16 : index
            %m = gpu.subgroup_mma_load_matrix %y[%row, %c0] {{leadDimension = 16 : index}}
                : memref<32x16xf32> -> {matrix}
            gpu.subgroup_mma_store_matrix %m, %y[%row, %c0] {{leadDimension = 16 : index}}
                : {matrix}, memref<32x16xf32>""")
        self.expect(text, PROVEN, ("%w, %c16", "%w, %c15", RACY), ("%w, %c16", "%w, %c17", OUTSIDE),
                    ("i32: 1, 1, 1", "i32: 2, 1, 1", RACY))
        self.expect(text, PROVEN, *(
            ("gpu.return", f"memref.load %y[{row}, %c0] : memref<32x16xf32> gpu.return", verdicts)
            for row, verdicts in (("%row", MAYBE_RACY), ("%c0", RACY))))
        self.expect(text, PROVEN, ("%w, %c16", "%t, %c1", ("unknown", "unknown", "none")))

    def test_a_warp_stores_its_matrix_through_a_pointer(self):
        self.expect(in_llvm("%p: !llvm.ptr, %v: f32", f"""
            %stride = llvm.mlir.constant(32 : i32) : i32
            %columns = llvm.mlir.constant(16 : i32) : i32
            %w = llvm.udiv %t, %c32 : i32
            %at = llvm.mul %w, %columns : i32
            %q = llvm.getelementptr %p[%at] : (!llvm.ptr, i32) -> !llvm.ptr, f32
            nvvm.wmma.store %q, %stride{", %v" * 8} {{eltype = #nvvm.mma_type<f32>, k = 16 : i32,
                layout = #nvvm.mma_layout<row>, m = 16 : i32, n = 16 : i32}}
                : !llvm.ptr{", f32" * 8}"""),
                    RACE_FREE, ("constant(16 ", "constant(8 ", ONLY_RACY),
                    ("%stride = llvm.mlir.constant(32", "%stride = llvm.mlir.constant(24",
                     ONLY_RACY))

    def test_each_lane_names_a_row_for_ldmatrix(self):
        self.expect(launch(f"%x: memref<16x8xf16, {SHARED}>", f"""
            %m = nvgpu.ldmatrix %x[%t, %c0] {{numTiles = 2 : i32, transpose = false}}
                : memref<16x8xf16, {SHARED}> -> vector<2x2xf16>""", threads=32),
                    PROVEN, ("[%t, %c0]", "[%t, %c1]", OUTSIDE), ("16x8", "15x8", OUTSIDE))

    def test_a_subgroup_of_intels_has_16_lanes(self):
        self.expect(launch("%y: memref<30x16xf32>", """
            %row = arith.muli %w, %c8 : index
            %d = xegpu.create_nd_tdesc %y : memref<30x16xf32> -> !xegpu.tensor_desc<8x16xf32>
            %v = xegpu.load_nd %d[%row, 0] : !xegpu.tensor_desc<8x16xf32> -> vector<8xf32>
            xegpu.store_nd %v, %d[%row, 0] : vector<8xf32>, !xegpu.tensor_desc<8x16xf32>"""),
                    PROVEN, ("%w, %c8", "%w, %c4", RACY),
                    ("8x16xf32>", "8x16xf32, #xegpu.block_tdesc_attr<boundary_check = false>>",
                     OUTSIDE))

    def test_a_loop_moves_a_descriptor(self):
        tile = "!xegpu.tensor_desc<8x16xf32>"
        self.expect(launch("%y: memref<64x16xf32>, %v: vector<8x16xf32>", f"""
            %row = arith.muli %t, %c16 : index
            %d = xegpu.create_nd_tdesc %y[%row, 0] : memref<64x16xf32> -> {tile}
            scf.for %k = %c0 to %c2 step %c1 iter_args(%e = %d) -> {tile} {{
              xegpu.store_nd %v, %e : vector<8x16xf32>, {tile}
              %next = xegpu.update_nd_offset %e, [8, 0] : {tile}
              scf.yield %next : {tile}
            }}""", threads=4, attributes="VectorComputeFunctionINTEL,"),
                    PROVEN, ("to %c2", "to %c3", ("unknown", "none", "none")))

    def test_a_block_shares_a_tile_by_its_layout(self):
        layout = "#xegpu.layout<sg_layout = [2, 2], sg_data = [16, 16]>"
        tile = "!xegpu.tensor_desc<32x32xf32>"
        self.expect(launch("%y: memref<64x32xf32>", f"""
            %row = arith.muli %b, %c32 : index
            %d = xegpu.create_nd_tdesc %y : memref<64x32xf32> -> {tile}
            %v = xegpu.load_nd %d[%row, 0] {{layout = {layout}}} : {tile} -> vector<32x32xf32>
            xegpu.store_nd %v, %d[%row, 0] {{ layout = {layout}}} : vector<32x32xf32>, {tile}""",
                           blocks=2), PROVEN, ("%b, %c32", "%b, %c16", RACY),
                    ("{ layout = #xegpu.layout<sg_layout = [2, 2], sg_data = [16, 16]",
                     "{ layout = #xegpu.layout<sg_layout = [4, 1], sg_data = [8, 32]", MAYBE_RACY))

    def test_a_subgroup_stores_a_block_through_a_pointer(self):
        self.expect(launch("%p: !llvm.ptr<1>, %v: vector<8xi32>", """
            %row = arith.muli %w, %c8 : index
            %y = arith.index_cast %row : index to i32
            %x = arith.constant 0 : i32
            %n = arith.constant 64 : i32
            xevm.blockstore2d %p, %n, %n, %n, %x, %y, %v <{elem_size_in_bits = 32 : i32,
                tile_width = 16 : i32, tile_height = 8 : i32}>
                : (!llvm.ptr<1>, i32, i32, i32, i32, i32, vector<8xi32>)"""),
                    RACE_FREE, ("%w, %c8", "%w, %c4", ONLY_RACY))

    def test_lanes_scatter_chunks(self):
        self.expect(launch("%y: memref<128xf32>, %v: vector<2xf32>", """
            %at = arith.muli %t, %c2 : index
            %on = arith.constant true
            xegpu.store %v, %y[%at], %on <{chunk_size = 2}>
                : vector<2xf32>, memref<128xf32>, index, i1"""),
                    PROVEN, ("%t, %c2", "%t, %c1", RACY), ("%t, %c2", "%t, %c3", OUTSIDE))


class MappedLoops(ElementTest):
    LAUNCH = f"""func.func @k(%x: memref<128xf32>, %y: memref<128xf32>, %v: f32) {{ {NUMBERS}
      gpu.launch blocks(%b, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
          threads(%t, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) {{
        %first = arith.muli %b, %c64 : index
        %own = arith.addi %first, %t : index
        memref.store %v, %x[%own] : memref<128xf32>
        scf.forall (%i) in (63) {{
          %at = arith.addi %first, %i : index
          %from = arith.addi %at, %c0 : index
          %w = memref.load %x[%from] : memref<128xf32>
          memref.store %w, %y[%at] : memref<128xf32>
        }} {{mapping = [#gpu.thread<x>]}}
        %u = memref.load %y[%first] : memref<128xf32>
        gpu.terminator }}
      return }}"""

    def test_threads_wait_after_a_mapped_loop_and_not_before_it(self):
        self.expect(self.LAUNCH, PROVEN, ("%at, %c0", "%at, %c1", RACY))
        shifted = self.LAUNCH.replace("%at, %c0", "%at, %c1")
        self.expect(shifted, RACY, ("scf.forall", "gpu.barrier scf.forall", PROVEN),
                    ("thread<x>", "thread<linear_dim_0>", MAYBE_RACY))

    def test_blocks_do_not_wait_for_each_other(self):
        self.expect(self.LAUNCH.replace("%gx = %c1", "%gx = %c2"), PROVEN,
                    ("%y[%first]", "%y[%c0]", RACY))


class Pointers(ElementTest):
    def test_fields_and_vectors_are_counted_in_bytes(self):
        self.expect(in_llvm("%p: !llvm.ptr", """
            %q = llvm.getelementptr %p[%t, 1] : (!llvm.ptr, i32) -> !llvm.ptr,
                !llvm.struct<(i8, i64)>
            %r = llvm.getelementptr %q[0] : (!llvm.ptr) -> !llvm.ptr, i8
            %v = llvm.load %r {alignment = 4} : !llvm.ptr -> vector<4xi32>
            llvm.store %t, %q : i32, !llvm.ptr"""),
                    RACE_FREE, ("vector<4xi32>", "vector<5xi32>", ONLY_RACY),
                    ("%q[0]", "%q[-4]", RACE_FREE), ("%q[0]", "%q[-16]", ONLY_RACY))

    def test_a_shared_global_has_a_size_and_barriers(self):
        self.expect(in_llvm("", """
            %g = llvm.mlir.addressof @tile : !llvm.ptr<3>
            %p = llvm.addrspacecast %g : !llvm.ptr<3> to !llvm.ptr
            %own = llvm.getelementptr %p[%t] : (!llvm.ptr, i32) -> !llvm.ptr, i32
            llvm.store %t, %own : i32, !llvm.ptr
            nvvm.barrier
            %h = llvm.mlir.addressof @tile : !llvm.ptr<3>
            %i = llvm.sub %c63, %t : i32
            %other = llvm.getelementptr %h[%i] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
            %v = llvm.load %other : !llvm.ptr<3> -> i32""",
                            "llvm.mlir.global internal @tile() {addr_space = 3 : i32} "
                            ": !llvm.array<64 x i32>"),
                    PROVEN, ("nvvm.barrier", "", RACY), ("sub %c63", "sub %c64", OUTSIDE))

    def test_a_loop_moves_a_pointer(self):
        self.expect(in_llvm("%p: !llvm.ptr", """
            %first = llvm.getelementptr %p[%t] : (!llvm.ptr, i32) -> !llvm.ptr, i32
            llvm.br ^loop(%c0, %first : i32, !llvm.ptr)
            ^loop(%k: i32, %q: !llvm.ptr):
              llvm.store %t, %q : i32, !llvm.ptr
              %r = llvm.getelementptr %q[64] : (!llvm.ptr) -> !llvm.ptr, i32
              %next = llvm.add %k, %c1 : i32
              %done = llvm.icmp "eq" %next, %c4 : i32
              llvm.cond_br %done, ^end, ^loop(%next, %r : i32, !llvm.ptr)
            ^end:"""), RACE_FREE, ("%q[64]", "%q[63]", ONLY_RACY))

    def test_a_counter_may_live_in_an_alloca(self):
        self.expect(in_llvm("%p: !llvm.ptr", """
            %i = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
            llvm.store %t, %i : i32, !llvm.ptr
            %n = llvm.mul %c64, %c4 : i32
            llvm.br ^test
            ^test:
              %now = llvm.load %i : !llvm.ptr -> i32
              %go = llvm.icmp "slt" %now, %n : i32
              llvm.cond_br %go, ^body, ^end
            ^body:
              %at = llvm.load %i : !llvm.ptr -> i32
              %q = llvm.getelementptr %p[%at] : (!llvm.ptr, i32) -> !llvm.ptr, i32
              llvm.store %t, %q : i32, !llvm.ptr
              %next = llvm.add %at, %c64 : i32
              llvm.store %next, %i : i32, !llvm.ptr
              llvm.br ^test
            ^end:"""), RACE_FREE, ("%at, %c64", "%at, %c63", ONLY_RACY))

    def test_a_launch_says_which_memrefs_are_behind_its_pointers(self):
        kernel = in_llvm("%p: !llvm.ptr, %q: !llvm.ptr", """
            %v = llvm.load %p : !llvm.ptr -> f32
            %r = llvm.getelementptr %q[%t] : (!llvm.ptr, i32) -> !llvm.ptr, f32
            llvm.store %v, %r : f32, !llvm.ptr""").replace("nvvm.kernel", "gpu.kernel")
        pointers = "".join(f"""
            %{name} = gpu.alloc() : memref<64xf32>
            %{name}i = memref.extract_aligned_pointer_as_index %{name} : memref<64xf32> -> index
            %{name}n = arith.index_cast %{name}i : index to i64
            %{name}p = llvm.inttoptr %{name}n : i64 to !llvm.ptr""" for name in "xy")
        self.expect(f"""module attributes {{gpu.container_module}} {{ {kernel}
            func.func @host() {{ {NUMBERS} {pointers}
              gpu.launch_func @m::@k blocks in (%c1, %c1, %c1) threads in (%c64, %c1, %c1)
                  args(%xp : !llvm.ptr, %yp : !llvm.ptr)
              return }} }}""", PROVEN, ("args(%xp", "args(%yp", RACY), ("<64x", "<63x", OUTSIDE))

    def test_a_branch_to_a_trap_is_an_assertion(self):
        self.expect(in_llvm("", """
            %ok = llvm.icmp "slt" %t, %c64 : i32
            llvm.cond_br %ok, ^go, ^fail
            ^fail:
              llvm.call @throw() : () -> ()
              llvm.unreachable
            ^go:
              nvvm.barrier0""", "llvm.func @throw() { llvm.intr.trap llvm.unreachable }"),
                    PROVEN)

    def test_a_trap_under_two_conditions_stops_only_threads_that_meet_both(self):
        self.expect(in_llvm("", """
            %high = llvm.icmp "sge" %t, %c4 : i32
            %higher = llvm.icmp "sge" %t, %c32 : i32
            llvm.cond_br %high, ^second, ^go
            ^second:
              llvm.cond_br %higher, ^fail, ^go
            ^fail:
              llvm.intr.trap
              llvm.unreachable
            ^go:
              %g = llvm.mlir.addressof @tile : !llvm.ptr<3>
              %q = llvm.getelementptr %g[%t] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
              llvm.store %t, %q : i32, !llvm.ptr<3>""",
                            "llvm.mlir.global internal @tile() {addr_space = 3 : i32} "
                            ": !llvm.array<32 x i32>"),
                    PROVEN, ("%t, %c32", "%t, %c63", OUTSIDE))

    def test_each_thread_has_its_own_copy_of_what_is_passed_by_value(self):
        self.expect(in_llvm("%p: !llvm.ptr", "llvm.store %t, %p : i32, !llvm.ptr"), ONLY_RACY,
                    ("%p: !llvm.ptr", "%p: !llvm.ptr {llvm.byval = i32}",
                     ("unknown", "unknown", "none")))

    def test_a_pointer_that_is_loaded_may_lead_anywhere(self):
        self.expect(in_llvm("%table: !llvm.ptr", """
            %p = llvm.load %table : !llvm.ptr -> !llvm.ptr
            %q = llvm.getelementptr %p[%t] : (!llvm.ptr, i32) -> !llvm.ptr, i32
            llvm.store %t, %q : i32, !llvm.ptr"""), ("unknown", "unknown", "none"))

    def test_atomics_do_not_race_with_each_other(self):
        self.expect(in_llvm("%p: !llvm.ptr", """
            %old = llvm.atomicrmw add %p, %c1 monotonic : !llvm.ptr, i32
            %v = llvm.load %p atomic monotonic {alignment = 4 : i64} : !llvm.ptr -> i32"""),
                    RACE_FREE, ("%p atomic monotonic", "%p", ONLY_RACY))

    def test_a_fence_and_a_counter_may_order_threads(self):
        self.expect(in_llvm("%p: !llvm.ptr, %count: !llvm.ptr", """
            %q = llvm.getelementptr %p[%t] : (!llvm.ptr, i32) -> !llvm.ptr, i32
            llvm.store %t, %q : i32, !llvm.ptr
            llvm.fence seq_cst
            %old = llvm.atomicrmw add %count, %c1 monotonic : !llvm.ptr, i32
            %first = llvm.icmp "eq" %t, %c1 : i32
            %go = llvm.icmp "eq" %old, %c63 : i32
            llvm.cond_br %go, ^last, ^end
            ^last:
              %v = llvm.load %p : !llvm.ptr -> i32
              llvm.br ^end
            ^end:"""), ("unknown", "unknown", "none"))

    def test_calls_of_the_device_libraries_touch_nothing(self):
        self.expect(in_llvm("%p: !llvm.ptr, %x: f32", """
            %id = llvm.call @__ockl_get_local_id(%c0) : (i32) -> i64
            %y = llvm.call @__nv_expf(%x) : (f32) -> f32
            %q = llvm.getelementptr %p[%id] : (!llvm.ptr, i64) -> !llvm.ptr, f32
            llvm.store %y, %q : f32, !llvm.ptr""",
                            "llvm.func @__nv_expf(f32) -> f32 "
                            "llvm.func @__ockl_get_local_id(i32) -> i64"),
                    RACE_FREE, ("local_id(%c0)", "local_id(%c1)", ONLY_RACY),
                    ("__nv_expf", "other", ("unknown", "unknown", "none")))
        self.expect(launch("%a: memref<64xf32>, %x: f32", """
            %y = emitc.call_opaque "expf"(%x) : (f32) -> f32
            memref.store %y, %a[%t] : memref<64xf32>"""),
                    PROVEN, ("expf", "other", ("unknown", "unknown", "none")))


if __name__ == "__main__":
    unittest.main()
