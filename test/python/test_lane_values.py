"""Shuffles, matrices, private memory and alignment in small kernels."""

import unittest

from snippets import run
from test_sync_ops import SPACE, SyncTest, describe, judge, launch


class Values(SyncTest):
    def shuffle(self, mode, offset, width, threads=32, more=""):
        return judge(launch(f"%x, %valid = gpu.shuffle {mode} %v, %i{offset}, %i{width} : f32\n"
                            f"memref.store %x, %out[%t] : memref<128xf32>\n{more}", threads))

    def test_shuffles(self):
        self.assertEqual(self.shuffle("down", 16, 32), "proven")
        self.assertEqual(self.shuffle("xor", 16, 32), "proven")
        for wrong in [("down", 16, 16), ("idx", 32, 32), ("xor", 32, 64), ("xor", 8, 24),
                      ("xor", 16, 32, 48)]:
            self.assertEqual(self.shuffle(*wrong), "invalid-shuffle", wrong)
        self.assertEqual(self.shuffle("down", 16, 16, more='cf.assert %valid, ""'), "proven")

    def test_private_memory_is_each_threads_own(self):
        text = launch("""
    %own = memref.alloca() : memref<4xf32>
    scf.if %is_low { memref.store %v, %own[%c1] : memref<4xf32> }
    %x = memref.load %own[%c1] : memref<4xf32>""")
        self.assertEqual(judge(text), "uninitialized-read")
        self.assertEqual(judge(text.replace("if %is_low", "if %true")), "proven")
        picked = "%y = arith.select %is_low, %x, %v : f32\ngpu.terminator"
        self.assertEqual(judge(text.replace("gpu.terminator", picked)), "uninitialized-read")

    def test_a_matrix_needs_a_whole_warp_that_agrees(self):
        def load(row, threads):
            return judge(launch(f"""%m = gpu.subgroup_mma_load_matrix %x[{row}, %c0]
                {{leadDimension = 64 : index}}
                : memref<64x64xf16> -> !gpu.mma_matrix<16x16xf16, "AOp">""", threads,
                                arguments=", %x: memref<64x64xf16>"))
        self.assertEqual([load("%c0", 32), load("%c0", 16), load("%t", 32)],
                         ["proven", "divergent-barrier", "not decided"])

    def test_a_block_must_outlast_its_bulk_copies(self):
        def store(wait):
            return judge(launch(f"""memref.store %v, %tile[%t] : !tile
                gpu.barrier
                scf.if %is_first {{
                  nvgpu.tma.async.store %tile to %map[%c0] : !tile -> !map
                  nvvm.cp.async.bulk.commit.group
                  {wait}
                }}""", head="""!map = !nvgpu.tensormap.descriptor<tensor = !tile, swizzle = none,
                l2promo = none, oob = zero, interleave = none>""", host="""
                %all = memref.cast %out : memref<128xf32> to memref<*xf32>
                %map = nvgpu.tma.create.descriptor %all box[%c128] : memref<*xf32> -> !map"""))
        self.assertEqual([store("nvvm.cp.async.bulk.wait_group 0"), store("")],
                         ["proven", "not decided"])

    def test_views_and_pointers_may_lead_between_elements(self):
        bytes_type, floats = f"memref<64xi8, {SPACE}>", f"memref<4xf32, {SPACE}>"
        view = f"""
    %floats = memref.view %bytes[%c4][] : {bytes_type} to {floats} // %c2
    scf.if %is_first {{ memref.store %v, %floats[%c0] : {floats} }}"""
        pointer = f"""
    %start = memref.extract_aligned_pointer_as_index %bytes : {bytes_type} -> index
    %sum = arith.addi %start, %c4 : index // %c2
    %number = arith.index_cast %sum : index to i64
    %at = llvm.inttoptr %number : i64 to !llvm.ptr<3>
    scf.if %is_first {{ llvm.store %v, %at : f32, !llvm.ptr<3> }}"""
        for body in (view, pointer):
            text = launch(body, memory=f"%bytes : {bytes_type}")
            self.assertEqual(judge(text), "proven")
            self.assertEqual(judge(text.replace("constant 4 :", "constant 2 :")),
                             "misaligned-access")

    def test_each_op_needs_the_alignment_of_its_elements_or_of_a_claim(self):
        view = f"memref<4xf32, {SPACE}>"
        for op in (f"linalg.fill ins(%v : f32) outs(%view : {view})",
                   f"affine.store %v, %view[1] : {view}"):
            text = launch(f"""
    %view = memref.view %bytes[%c4][] : memref<64xi8, {SPACE}> to {view}
    {op} // %c2""", threads=1, memory=f"%bytes : memref<64xi8, {SPACE}>")
            self.assert_verdicts(text, ("[%c4][]", "[%c2][]", "misaligned-access"))
        part = "memref<4xf32, strided<[1], offset: ?>>"
        text = launch(f"""
    %part = memref.subview %in[%c4] [4] [1] : memref<128xf32> to {part}
    %claimed = memref.assume_alignment %part, 16 : {part}
    %x = vector.load %claimed[%c0] : {part}, vector<4xf32> // %c2""")
        self.assert_verdicts(text, ("%in[%c4]", "%in[%c2]", "misaligned-access"))

    def test_a_lane_must_be_in_the_mask_of_its_shuffle(self):
        self.assert_verdicts(
            launch("%x = nvvm.shfl.sync bfly %i65535, %v, %i8, %i31 : f32 -> f32 // %c32", 16),
            ("%sx = %c16", "%sx = %c32", "not decided"))

    def test_an_alignment_that_the_caller_decides_is_needed(self):
        text = launch("""
    %y = vector.load %wide[%t, %c0] {alignment = 16 : i64} : memref<128x?xf32>, vector<1xf32>""",
                      arguments=", %wide: memref<128x?xf32>",
                      host='\n%columns = memref.dim %wide, %c1 : memref<128x?xf32>\n'
                           '%some = arith.cmpi sgt, %columns, %c1 : index\ncf.assert %some, ""')
        kernel = describe(text)
        self.assertEqual((kernel["verdict"], kernel["needs"]),
                         ("not decided", "dimension 1 of %wide is a multiple of 4"))
        for divisor, verdict in [(2, "not decided"), (4, "proven")]:
            kernel = describe(text.replace("cf.assert", f"""
  %unit = arith.constant {divisor} : index
  %rest = arith.remui %columns, %unit : index
  %fits = arith.cmpi eq, %rest, %c0 : index
  cf.assert %fits, ""
  cf.assert"""))
            self.assertEqual(kernel["verdict"], verdict)
        self.assertIn("%wide is aligned to 16 bytes", kernel["assumes"])
        self.assertEqual(judge(text.replace("%wide[%t, %c0]", "%wide[%t, %c1]")),
                         "misaligned-access")

    def test_shuffles_of_nvvm(self):
        def shuffle(kind, offset, limits, mask=-1, threads=32):
            return judge(launch(f"""%mask = arith.constant {mask} : i32
                %x = nvvm.shfl.sync {kind} %mask, %v, %i{offset}, %i{limits} : f32 -> f32
                memref.store %x, %out[%t] : memref<128xf32>""", threads))
        halves = 16 << 8 | 31
        for right in [("bfly", 16, 31), ("down", 8, halves), ("up", 1, 0), ("idx", 17, halves)]:
            self.assertEqual(shuffle(*right), "proven", right)
        for wrong in [("bfly", 32, 31), ("down", 16, halves), ("down", 16, 15), ("idx", 16, 15),
                      ("bfly", 16, 31, 0xffff), ("bfly", 16, 31, -1, 48)]:
            self.assertEqual(shuffle(*wrong), "invalid-shuffle", wrong)

    def test_lowering_keeps_an_invalid_shuffle(self):
        for mode, width, verdict in [("down", 16, "invalid-shuffle"), ("xor", 32, "proven")]:
            text = launch(f"%x, %valid = gpu.shuffle {mode} %v, %i16, %i{width} : f32\n"
                          "memref.store %x, %out[%t] : memref<128xf32>", 32)
            done = run(text, "mlir-opt", "--gpu-launch-sink-index-computations",
                       "--gpu-kernel-outlining", "--convert-gpu-to-nvvm")
            self.assertEqual(judge(done.stdout), verdict)


if __name__ == "__main__":
    unittest.main()
