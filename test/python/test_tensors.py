"""Code on tensors: its way through the pipeline, its fusion, and its kernels on tensor cores.

LOOPMAP_TENSOR_MODELS sets how many generated models are run, and LOOPMAP_TENSOR_SEED the first.
"""

import os
import re
import sys
import unittest

import tensor_models as models
from cli_support import ROOT, mlir_opt
from tensor_support import AUTO, MODELS, TensorTest

INPUTS = {path.stem: path.read_text()
          for path in (ROOT / "test/python/inputs/tensors").glob("*.mlir")}
BROADCAST = """func.func @f(%x: tensor<?x8xf32>, %y: tensor<?x8xf32>) -> tensor<?x8xf32> {
  %r = tosa.add %x, %y : (tensor<?x8xf32>, tensor<?x8xf32>) -> tensor<?x8xf32>
  return %r : tensor<?x8xf32>
}
"""
ON_MEMREFS = """func.func @f(%a: memref<40x32xf16>, %b: memref<32x24xf16>, %c: memref<40x24xf32>) {
  linalg.matmul ins(%a, %b : memref<40x32xf16>, memref<32x24xf16>) outs(%c : memref<40x24xf32>)
  return
}
"""


class Pipeline(TensorTest):
    def test_the_inputs_need_no_step_of_the_user(self):
        for name, text in INPUTS.items():
            with self.subTest(name):
                self.assertNotIn("tensor<", self.lower(text, *AUTO))
                self.assert_right(text, *AUTO)

    def test_a_mapped_forall_keeps_its_mapping_and_writes_in_place(self):
        [launch] = self.launches(INPUTS["forall"])
        self.assertEqual((launch["grid"][0], launch["block"][0]), (64, 32))
        self.assertNotRegex(self.lower(INPUTS["forall"]), r"memref\.(copy|alloc)")
        self.assertEqual(self.rules(INPUTS["forall"], "--lowering=loopmap"), [])
        self.assert_right(INPUTS["forall"])

    def test_a_slice_of_dynamic_width_is_not_taken_for_dense(self):
        self.loopmap("build", "-", "-o", "libk.so", stdin="""
          func.func private @flat(%s: tensor<?x?xi32>) -> tensor<?xi32> attributes {no_inline} {
            %c = tensor.collapse_shape %s [[0, 1]] : tensor<?x?xi32> into tensor<?xi32>
            %r = arith.addi %c, %c : tensor<?xi32>
            return %r : tensor<?xi32>
          }
          func.func @f(%a: tensor<3x3xi32>, %n: index) -> tensor<?xi32> {
            %s = tensor.extract_slice %a[0, 0] [%n, %n] [1, 1] : tensor<3x3xi32> to tensor<?x?xi32>
            %r = call @flat(%s) : (tensor<?x?xi32>) -> tensor<?xi32>
            return %r : tensor<?xi32>
          }""")
        done = self.on_device(sys.executable, "-c", """from ctypes import *
a, r = (c_int * 9)(*range(9)), (c_int * 4)()
print(CDLL("./libk.so").f(a, c_long(2), r, c_long(4)), *r)""")
        self.assertEqual(done.stdout, "0 0 2 6 8\n")

    def test_the_reference_rests_on_no_guess_of_bufferization(self):
        """Each is compared with the same function, written element by element."""
        for head, body, sizes, element in [
            ("(%x: tensor<4xf32>, %rest: tensor<4x4xf32>) -> tensor<4x4xf32>",
             INPUTS["diagonal"].split("{", 1)[1].partition("return")[0], "",
             """^bb0(%i: index, %j: index):
                %a = tensor.extract %x[%i] : tensor<4xf32>
                %b = tensor.extract %rest[%i, %j] : tensor<4x4xf32>
                %same = arith.cmpi eq, %i, %j : index
                %e = arith.select %same, %a, %b : f32"""),
            ("(%x: tensor<16x16xf32>, %n: index) -> tensor<?x?xf32>",
             """%r = tensor.extract_slice %x[0, 0] [%n, %n] [1, 1]
                    : tensor<16x16xf32> to tensor<?x?xf32>""", "%n, %n",
             """^bb0(%i: index, %j: index):
                %e = tensor.extract %x[%i, %j] : tensor<16x16xf32>""")]:
            result = head.split("-> ")[1]
            with self.subTest(result):
                function = f"func.func @f{head} {{ BODY\n return %r : {result} }}"
                self.write("kernel.mlir", function.replace("BODY", body))
                self.assert_right(function.replace("BODY", f"""
                    %r = tensor.generate {sizes} {{ {element}
                      tensor.yield %e : f32 }} : {result}"""), "--kernel", "kernel.mlir")

    def test_a_static_slice_may_be_shorter_than_its_source(self):
        self.assert_right("""func.func @f(%x: tensor<?xf32>, %y: tensor<8xf32>) -> tensor<?xf32> {
          %part = tensor.extract_slice %y[0] [4] [1] : tensor<8xf32> to tensor<4xf32>
          %c0 = arith.constant 0 : index
          %n = tensor.dim %x, %c0 : tensor<?xf32>
          %e = tensor.empty(%n) : tensor<?xf32>
          %a = linalg.negf ins(%part : tensor<4xf32>) outs(%e : tensor<?xf32>) -> tensor<?xf32>
          %r = arith.addf %x, %a : tensor<?xf32>
          return %r : tensor<?xf32> }""", *AUTO, "--arg=x=4")

    def test_a_dimension_splits_into_dynamic_ones(self):
        text = """func.func @f(%x: tensor<?xf32>, %m: index, %n: index) -> tensor<?x?xf32> {
          %rows = tensor.expand_shape %x [[0, 1]] output_shape [%m, %n]
              : tensor<?xf32> into tensor<?x?xf32>
          %r = arith.negf %rows : tensor<?x?xf32>
          return %r : tensor<?x?xf32> }"""
        self.assert_right(text, *AUTO, "--arg=x=12", "--arg=m=3", "--arg=n=4")
        self.loopmap("build", *AUTO, "-", "-o", "libk.so", stdin=text)
        self.assertIn("the sizes of a reshape", self.lower(text, *AUTO))

    def test_kept_text_and_upstream_say_why_tensors_stay(self):
        for flags, why in [(["--keep-text"], "its text is to be kept"),
                           (["--with=upstream"], "upstream's lowering does not bufferize")]:
            done = self.loopmap("lower", *flags, "-", stdin=INPUTS["forall"], status=1)
            self.assertIn(why, done.stderr)

    def test_without_a_kernel_tensors_stay(self):
        self.assertIn("tensor<", self.lower(MODELS["mlp"]))

    def test_kernels_reach_the_new_buffers(self):
        done = self.loopmap("lower", *AUTO, "-", stdin=MODELS["mlp"])
        self.assertEqual(done.stderr, "")
        self.assertEqual(re.findall(r"gpu\.alloc +(\w+)", done.stdout), ["async", "host_shared"])

    def test_temporaries_share_memory(self):
        lowered = self.lower(models.layers(16, [16] * 7), *AUTO)
        self.assertEqual([lowered.count(op) for op in ("gpu.launch", "gpu.alloc", "gpu.dealloc")],
                         [6, 3, 2])
        self.assert_right(models.layers(16, [16] * 5), *AUTO)

    def test_temporaries_of_other_types_share_memory(self):
        text = models.layers(16, [16, 32, 16, 48, 24, 16])
        self.assertEqual(re.findall(r"gpu\.alloc .*: memref<(\w+)>", self.lower(text, *AUTO)),
                         ["1536xi8", "768xi8", "16x16xf16"])
        self.assert_right(text, *AUTO)

    def test_what_loops_and_calls_hand_on_is_freed(self):
        def freed(name):
            return re.findall(r"gpu\.dealloc async \S+ %([a-z]+)", self.lower(INPUTS[name], *AUTO))
        self.assertEqual(freed("growing"), ["r", "n", "r"])
        self.assertEqual(freed("calls"), ["n", "a", "b"])
        for name in ("growing", "calls"):
            self.on_device("loopmap", "verify", *AUTO, "--device=cuda",
                           self.write("k.mlir", INPUTS[name]))

    def test_a_border_is_made_before_its_source_is_written(self):
        self.assert_right("""func.func @f(%m: memref<14x16xf16>, %b: tensor<16x16xf16>,
                                          %c: tensor<16x16xf32>) -> tensor<16x16xf32> {
          %zero = arith.constant 0.0 : f16
          %view = memref.assume_alignment %m, 16 : memref<14x16xf16>
          %x = bufferization.to_tensor %view restrict : memref<14x16xf16> to tensor<14x16xf16>
          %a = tensor.pad %x low[1, 0] high[1, 0] {
          ^bb0(%i: index, %j: index):
            tensor.yield %zero : f16
          } : tensor<14x16xf16> to tensor<16x16xf16>
          linalg.fill ins(%zero : f16) outs(%m : memref<14x16xf16>)
          %r = linalg.matmul ins(%a, %b : tensor<16x16xf16>, tensor<16x16xf16>)
              outs(%c : tensor<16x16xf32>) -> tensor<16x16xf32>
          return %r : tensor<16x16xf32> }""", *AUTO)

    def test_a_tensor_keeps_its_value_when_its_memref_is_written(self):
        self.assert_right("""func.func @f(%m: memref<64xf32>, %out: memref<64xf32>) {
          %one = arith.constant 1.0 : f32
          %x = bufferization.to_tensor %m restrict : memref<64xf32> to tensor<64xf32>
          %y = math.exp %x : tensor<64xf32>
          linalg.fill ins(%one : f32) outs(%m : memref<64xf32>)
          %z = arith.mulf %y, %y : tensor<64xf32>
          bufferization.materialize_in_destination %z in writable %out
              : (tensor<64xf32>, memref<64xf32>) -> ()
          return }""", *AUTO)

    def test_map_keeps_the_signature_and_the_comments(self):
        text = models.matmul(32, 32, 64, epilogue=True).replace("  return", "  // Mine.\n  return")
        mapped = self.loopmap("map", "--policy=auto", "--reassociate", "-", stdin=text).stdout
        self.assertIn("// Mine.", mapped)
        self.assertRegex(mapped, r"func.func @model\(%arg0: tensor<32x64xf16>")
        self.assertEqual(mlir_opt(mapped).returncode, 0)
        self.write("kernel.mlir", self.lower(mapped))
        self.assert_right(text, "--kernel", "kernel.mlir")

    def test_a_library_writes_its_results_in_place(self):
        self.write("net.mlir", INPUTS["tosa"])
        self.loopmap("build", *AUTO, "net.mlir", "-o", "libnet.so")
        self.assertRegex((self.folder / "net.h").read_text(),
                         r"int net_device\(const uint16_t \*x, const uint16_t \*w, const float \*b")
        self.on_device("loopmap", "verify", *AUTO, "--device=cuda", "net.mlir")

    def test_layers_that_repeat_share_their_kernel(self):
        self.write("net.mlir", models.layers(16, [16] * 6))
        self.loopmap("build", *AUTO, "net.mlir", "-o", "libnet.so")
        self.assertEqual((self.folder / "libnet.so").read_bytes().count(b".entry "), 1)


class Fusion(TensorTest):
    def test_the_launches(self):
        cases = [(text, 2 if name == "mlp" else 1) for name, text in MODELS.items()]
        cases += [(models.softmax(30, 1000), 1), (models.residual_norm(16, 2048), 1),
                  (models.convolution(8, 16, 32), 1), (INPUTS["tosa"], 2),
                  (models.matmul(64, 64, 64, "f32", epilogue=True), 1)]
        for text, count in cases:
            with self.subTest(text[:100]):
                self.assertEqual(len(self.launches(text, *AUTO)), count)

    def test_in_their_order_sums_still_fuse(self):
        for text in (models.softmax(12, 50), models.residual_norm(8, 40),
                     models.matmul(20, 24, 16, epilogue=True)):
            with self.subTest(text[:100]):
                self.assertEqual(len(self.launches(text, "--map=auto")), 1)
                self.assertNotIn("mma.sync", self.lower(text, "--map=auto"))
                self.assert_right(text, "--map=auto")

    def test_a_tiled_forall_is_taken_as_its_ops(self):
        text = INPUTS["tiled-matmul"]
        self.assertIn("mma.sync", self.lower(text, *AUTO))
        # These leave out a column of tiles, and take other rows than they give.
        for other in (text.replace("(3, 2)", "(3, 1)").replace("= %empty", "= %start")
                      .replace("%b: tensor<32x32xf16>", "%b: tensor<32x32xf16>, "
                               "%start: tensor<40x32xf32>"),
                      text.replace("%a[%row, 0]", "%a[0, 0]")):
            self.assertNotIn("mma.sync", self.lower(other, *AUTO))
            self.assert_right(other, *AUTO)

    def test_a_dynamic_batch_parts_no_ops(self):
        for name in ("tosa-softmax-of-a-batch", "linear-of-a-batch", "tosa-quantized"):
            with self.subTest(name):
                self.assert_proven(self.lower(INPUTS[name], *AUTO))
                # The sums for each zero point take a launch too.
                self.assertEqual(len(self.launches(INPUTS[name], *AUTO)),
                                 4 if name == "tosa-quantized" else 1)
        self.assertIn("mma.sync", self.lower(INPUTS["tosa-quantized"], *AUTO))
        self.assertEqual(len(self.launches(models.convolution(8, 8, 16, batch="b"), *AUTO)), 1)

    def test_a_batch_of_one_is_still_broadcast(self):
        self.assert_right(BROADCAST, *AUTO, "--arg=x=1x8", "--arg=y=5x8")

    def test_heads_are_split_in_the_kernel_of_their_product(self):
        model = models.Model()
        x = model.each(model.argument([16, 32], "f16"), "f16", "%r = math.tanh %a : f16")
        results = []
        for _ in "qk":
            y = model.convert(model.contract("mk,kn->mn", x, model.argument([32, 32], "f16")),
                              "f16")
            name = model.emit(f"tensor.expand_shape {y[0]} [[0], [1, 2]] output_shape [16, 2, 16]"
                              " : tensor<16x32xf16> into tensor<16x2x16xf16>")
            results.append(model.generic("ihd->hid", [(name, [16, 2, 16], "f16")], "f16",
                                         "%r = arith.negf %a : f16"))
        text = model.finish(*results)
        self.assertEqual(len(self.launches(text, *AUTO)), 3)
        self.assert_right(text, *AUTO)

    def test_sums_of_columns_have_no_bank_conflict(self):
        model = models.Model()
        text = model.finish(model.generic("ij->j", [model.argument([256, 64], "f32")], "f32",
                                          "%r = arith.addf %out, %a : f32", "0.0"))
        self.assertEqual(self.assert_proven(self.lower(text, *AUTO)), [])
        self.assert_right(text, *AUTO)

    def test_windows_take_vectors_of_channels_and_read_through_their_border(self):
        for text in (models.window("pooling_nhwc_max", 9, 16, stride=2),
                     models.window("depthwise_conv_2d_nhwc_hwc", 6, 12, "f32", batch="b"),
                     models.window("depthwise_conv_2d_nhwc_hwc", 7, 6, "bf16", batch=2, border=0)):
            with self.subTest(text):
                [launch] = self.launches(text, "--map=auto")
                self.assertRegex("".join(launch["remarks"]), r"takes \d channels")
                self.assert_proven(self.lower(text, "--map=auto"))
                self.assert_right(text, "--map=auto", "--tolerance=0")

    def test_lowered_kernels_are_proven(self):
        def negate(*shape):
            model = models.Model()
            return model.finish(model.each(model.argument(shape, "f32"), "f32",
                                           "%r = arith.negf %a : f32"))
        for text, flags in [(negate("a", "b", "c", "d"), ["--arg=0=11x2x3x8"]),
                            (negate("a", 3, "c", "d"), ["--arg=0=2x3x5x4"]), (INPUTS["calls"], []),
                            (INPUTS["pool-of-dynamic-height"], []),
                            (BROADCAST.replace("x8x", "x?x"), ["--arg=x=1x8", "--arg=y=5x8"])]:
            with self.subTest(text):
                self.assert_proven(self.lower(text, *AUTO))
                self.assert_right(text, *AUTO, *flags)

    def test_the_sums_for_a_zero_point_have_no_bank_conflict(self):
        text = INPUTS["tosa-quantized"].replace("?x4x4", "1x8x8").replace("x8xi8", "x16xi8")
        self.assertNotIn("bank-conflict", self.assert_proven(self.lower(text, *AUTO)))
        self.assert_right(text, *AUTO)

    def test_a_maximum_whose_place_is_not_used(self):
        text = """#all = affine_map<(i, j) -> (i, j)>
        #row = affine_map<(i, j) -> (i)>
        func.func @f(%x: tensor<8x128xf32>, %low: tensor<8xf32>, %first: tensor<8xindex>)
            -> tensor<8xf32> {
          %r:2 = linalg.generic {indexing_maps = [#all, #row, #row],
                                 iterator_types = ["parallel", "reduction"]}
              ins(%x : tensor<8x128xf32>) outs(%low, %first : tensor<8xf32>, tensor<8xindex>) {
          ^bb0(%e: f32, %top: f32, %at: index):
            %j = linalg.index 1 : index
            %max = arith.maximumf %e, %top : f32
            %above = arith.cmpf ogt, %e, %top : f32
            %place = arith.select %above, %j, %at : index
            linalg.yield %max, %place : f32, index
          } -> (tensor<8xf32>, tensor<8xindex>)
          return %r#0 : tensor<8xf32> }"""
        self.assertIn("threads share each row", self.remarks(text, *AUTO))
        self.assert_right(text, *AUTO)

    def test_squares_and_cubes_are_products(self):
        for exponent, flags, stays in [(2, AUTO[:1], False), (3, AUTO[:1], True), (3, AUTO, False),
                                       (4, AUTO, True)]:
            model = models.Model()
            text = model.finish(model.each(
                model.argument([64], "f32"), "f32",
                f"%e = arith.constant {exponent}.0 : f32; %r = math.powf %a, %e : f32"))
            self.assertEqual("math.powf" in self.lower(text, *flags), stays)
            if not stays:
                self.assert_right(text, *flags)

    def test_a_row_that_fits_is_read_once(self):
        self.assertEqual(self.lower(models.softmax(8, 128), *AUTO).count("vector.load"), 4)
        self.assertIn("each reduction reads it", self.remarks(models.softmax(64, 40000), *AUTO))
        self.assert_right(models.softmax(2, 40000), *AUTO)

    def test_scores_that_are_used_again_are_kept(self):
        model = models.Model()
        q, k, v = (model.argument([32, 16], "f16") for _ in "qkv")
        weights = model.softmax(model.contract("id,jd->ij", q, k))
        text = model.finish(model.contract("ij,jd->id", model.convert(weights, "f16"), v), weights)
        self.assertEqual(len(self.launches(text, *AUTO)), 3)
        self.assert_right(text, *AUTO)


class TensorCores(TensorTest):
    def test_the_models_are_proven_and_right(self):
        for name, text in MODELS.items():
            with self.subTest(name):
                self.assertNotIn("bank-conflict", self.assert_proven(self.lower(text, *AUTO)))
                self.assert_right(text, *AUTO)

    def test_generated_models(self):
        first = int(os.environ.get("LOOPMAP_TENSOR_SEED", 0))
        for seed in range(first, first + int(os.environ.get("LOOPMAP_TENSOR_MODELS", 8))):
            with self.subTest(seed=seed):
                self.assert_proven(models.random_model(seed), *AUTO)
                self.assert_right(models.random_model(seed), *AUTO)

    def test_other_forms_are_one_launch(self):
        for name, text in {
                "NCHW": models.convolution(6, 8, 16, is_planar=True),
                "three channels": models.convolution(6, 3, 16, stride=2),
                "a vector": models.matmul(1, 32, 48, spec="mk,nk->mn", epilogue=True),
                "one query": models.attention(1, 40, 16),
                "a result in f32": models.attention(16, 40, 16, 1, result="f32"),
                "a long head": models.attention(16, 32, 144, 1),
                "transposed bytes": models.matmul(24, 32, 40, "i8", "km,kn->mn")}.items():
            with self.subTest(name):
                lowered = self.lower(text, *AUTO)
                self.assertEqual(lowered.count("gpu.launch"), 1)
                self.assertIn("mma.sync", lowered)
                self.assertNotIn("bank-conflict", self.assert_proven(lowered))
                self.assert_right(text, *AUTO)

    def test_a_quad_stores_whole_sectors(self):
        for text in (models.matmul(32, 32, 32, spec=spec, element=element, epilogue=True)
                     for spec in ("mk,kn->mn", "mk,nk->mn") for element in ("f16", "i8")):
            self.assertEqual({"uncoalesced-access", "unlowered-op"}
                             & set(self.assert_proven(self.lower(text, *AUTO))), set())

    def test_rows_of_an_odd_length_are_stored_by_neighbours(self):
        for text in (models.matmul(40, 67, 32, epilogue=True), models.matmul(20, 35, 64, "i8")):
            with self.subTest(text):
                self.assertEqual({"bank-conflict", "uncoalesced-access"}
                                 & set(self.assert_proven(self.lower(text, *AUTO))), set())
                self.assertNotIn(".local", self.lower(text, *AUTO, "--emit=ptx"))
                self.assert_right(text, *AUTO)

    def test_a_thread_copies_few_single_elements(self):
        """With 128 threads, their addresses would not fit in registers."""
        for text in (models.convolution(5, 20, 40, "i8", batch=2, is_planar=True),
                     models.matmul("m", 96, 50, "bf16", "km,nk->nm")):
            self.assertEqual(self.launches(text, *AUTO)[-1]["block"][0], 256)

    def test_a_wrong_kernel_differs_from_the_wider_sums(self):
        text = models.matmul(16, 16, 256, "bf16", total="bf16")
        lowered = self.lower(text, *AUTO)
        # It leaves out a quarter of the products.
        mutant = re.sub(r"(scf.for %k = )\S+( to \S+ step (\S+))", r"\1\3\2", lowered)
        done = self.loopmap("verify", "--reassociate", "--kernel",
                            self.write("kernel.mlir", mutant), "-", stdin=text, status=1)
        self.assertIn("[different]", done.stderr)

    def test_sums_of_a_narrow_type_are_kept_in_f32(self):
        self.assert_right(models.matmul(16, 16, 1024, "bf16", total="bf16"), *AUTO)
        model = models.Model()
        q, k, v = (model.argument([rows, 32], "bf16") for rows in (16, 256, 256))
        scores = model.contract("id,jd->ij", q, k, "bf16")
        empty, type_ = model.start([16, 256], "bf16")[0], model.type(scores)
        weights = model.emit(f"linalg.softmax dimension(1) ins({scores[0]} : {type_})"
                             f" outs({empty} : {type_}) -> {type_}")
        text = model.finish(model.contract("ij,jd->id", (weights, *scores[1:]), v, "bf16"))
        self.assertEqual(len(self.launches(text, *AUTO)), 1)
        self.assert_right(text, *AUTO)

    def test_bytes_in_rows_of_any_length_are_proven(self):
        self.assert_proven(models.matmul("m", 35, "k", "i8"), *AUTO)

    def test_masked_keys(self):
        self.assert_right(models.attention(100, 100, 16, 1, is_causal=True), *AUTO)

    def test_a_maximum_that_starts_high_keeps_its_softmax_apart(self):
        text = re.sub(r"(%lowest = arith.constant) \S+", r"\1 30.0", MODELS["attention"])
        self.assertGreater(len(self.launches(text, *AUTO)), 1)

    def test_who_gets_them(self):
        def uses(text, *flags):
            return "mma.sync" in self.lower(text, *flags)
        half = models.matmul(32, 32, 32)
        self.assertFalse(uses(half, "--map=auto"))
        self.assertIn("16 times the peak rate", self.remarks(half, "--map=auto"))
        self.assertTrue(uses(half.replace("%out, %p", "%out, %p fastmath<reassoc>"), "--map=auto"))
        self.assertFalse(uses(half, *AUTO, "--target=gfx90a"))
        self.assertFalse(uses(models.matmul(32, 32, 32, "f32"), *AUTO))
        self.assertTrue(uses(models.matmul(32, 32, 32, "i8"), "--map=auto"))
        # Its sums may wrap, and those of tensor cores saturate.
        self.assertFalse(uses(models.matmul(32, 32, 1 << 17, "i8"), "--map=auto"))
        self.assertTrue(uses(ON_MEMREFS, *AUTO))
        self.assert_right(ON_MEMREFS, *AUTO)

    def test_a_large_problem_gets_larger_tiles(self):
        self.assertIn("64×64 results", self.remarks(models.matmul(256, 256, 256), *AUTO))
        remarks = self.remarks(models.matmul(4096, 4096, 4096), *AUTO)
        self.assertIn("128×128 results", remarks)
        self.assertRegex(remarks, r"Runner-up: \{tile = .* at 1\.\d\d times the cost")

    def test_the_roofline(self):
        self.assertIn("134 MB and 137 G operations, or 1024.0 for each byte, where A100 has 201. "
                      "So arithmetic bounds it, to at least 441 µs.",
                      self.remarks(models.matmul(4096, 4096, 4096), *AUTO))
        saxpy = (ROOT / "test/kernels/saxpy.mlir").read_text()
        self.assertIn("So memory bounds it", self.remarks(saxpy, "--map=auto"))


if __name__ == "__main__":
    unittest.main()
