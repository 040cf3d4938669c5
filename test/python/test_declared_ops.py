"""The setting `ops`, and the presets for IREE and Triton."""

import json
import unittest

from cli_support import ScratchTest, entry, run

ROW = "memref<64xf32>"
BINDINGS = f"""%in = rt.binding slot(0) : {ROW}
  %out = rt.binding slot(1) : {ROW}"""
OPS = {
    "rt.binding": "buffer",
    "rt.hint": "identity",
    "rt.sync": "gpu.barrier",
    "rt.tid": "gpu.thread_id x",
    "rt.noise": "pure",
    "rt.count": "uniform",
    "rt.put": "memref.store",
}


def function(body, arguments="%v: f32"):
    return f"""#zero = 0
func.func @k({arguments}) attributes {{gpu.kernel,
    gpu.known_block_size = array<i32: 64, 1, 1>, gpu.known_grid_size = array<i32: 1, 1, 1>}} {{
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c63 = arith.constant 63 : index
  %t = gpu.thread_id x
  %mirror = arith.subi %c63, %t : index
  {body}
  return
}}
"""


def subspan(name, binding, offset="%c0", type=ROW):
    return (
        f"%{name} = hal.interface.binding.subspan layout(<bindings = []>) binding({binding}) "
        f"offset({offset}) : {type}\n"
    )


def exported(blocks="%c8", threads=8, rows=1, name="k", others=""):
    return f"""hal.executable @e {{
      hal.executable.variant @v target(<"a", "b">) {{
        hal.executable.export public @{name} layout(<bindings = []>)
            count(%device: !hal.device, %n: index) -> (index, index, index) {{
          %c1 = arith.constant 1 : index
          %c8 = arith.constant 8 : index
          %c9 = arith.constant 9 : index
          hal.return {blocks}, %c1, %c1 : index, index, index
        }} attributes {{workgroup_size = [{threads} : index, {rows} : index, 1 : index]}}
        builtin.module {{
          func.func @k(%a: memref<8x8xf32>, %v: f32) {{
            %b = hal.interface.workgroup.id[0] : index
            %t = gpu.thread_id x
            memref.store %v, %a[%b, %t] : memref<8x8xf32>
            return
          }}
          {others}
        }}
      }}
    }}"""


class DeclaredTest(ScratchTest):
    def judge(self, text, ops=OPS):
        """The verdicts on races, bounds and barriers of the one kernel."""
        self.write(".loopmap.json", {"ops": ops})
        done = run("loopmap", "check", "--format", "json", self.write("a.mlir", text))
        report = json.loads(done.stdout)
        self.found = report["diagnostics"]
        self.assertEqual([d for d in self.found if d["rule"] == "syntax"], [])
        (self.kernel,) = report["kernels"]
        return tuple(self.kernel[proof] for proof in ("races", "bounds", "barriers"))

    def reverse(self, source, target, before, between="", ops=OPS):
        body = f"""{before}
          memref.store %v, {target}[%t] : {ROW}
          {between}
          %w = memref.load {source}[%mirror] : {ROW}"""
        return self.judge(function(body), ops)[0]


class Meanings(DeclaredTest):
    def test_buffers_are_apart_unless_their_ops_are_equal(self):
        self.assertEqual(self.reverse("%in", "%out", BINDINGS), "none")
        self.assertTrue(self.kernel["assumes"])
        self.assertEqual(self.found, [])
        self.assertEqual(self.reverse("%in", "%out", BINDINGS.replace("(1)", "(0)")), "found")
        self.assertEqual(self.reverse("%in", "%out", BINDINGS, ops={}), "unknown")

    def test_other_spellings_and_parts_of_a_buffer_are_not_apart(self):
        for other in [f"rt.binding slot(0) {{readonly}} : {ROW}", f"rt.binding slot(0x0) : {ROW}",
                      f"rt.binding slot(0) offset(4) : {ROW}", f"rt.binding slot(%c0) : {ROW}",
                      f"rt.binding slot(0) readonly : {ROW}", f"rt.binding slot(0 : i64) : {ROW}",
                      f"rt.binding slot(#zero) : {ROW}",
                      f'"rt.binding"() {{slot = 0}} : () -> {ROW}']:
            self.assertNotEqual(self.reverse("%in", "%b", f"{BINDINGS}\n %b = {other}"), "none")

    def test_a_proof_names_the_meanings_that_it_rests_on(self):
        def trusted():
            return [each for each in self.kernel["assumes"] if each.startswith("rt.")]

        hint = f"%h = rt.hint %in {{shift = 600}} : {ROW}"
        self.assertEqual(self.reverse("%h", "%in", f"{BINDINGS}\n{hint}", "rt.sync"), "none")
        self.assertEqual(trusted(), ["rt.binding names a buffer as large as its type",
                                     "rt.hint gives its operand, whatever its attributes say",
                                     "rt.sync acts like gpu.barrier"])
        self.judge(f"""func.func @k(%a: {ROW}, %v: f32) {{
          %c64 = arith.constant 64 : index
          %n = rt.hint %c64 : index
          %other = rt.noise : index
          scf.forall (%i) in (%n) {{
            memref.store %v, %a[%i] : {ROW}
          }} {{mapping = [#gpu.block<x>]}}
          return
        }}""")
        self.assertEqual(trusted(), ["rt.hint gives its operand, whatever its attributes say"])

    def test_the_text_cannot_declare_an_op(self):
        forged = '"zz.x"() {loopmap.declared = [0 : i8, "", "", array<i64>]} : () -> ()'
        self.assertEqual(self.reverse("%in", "%out", BINDINGS, forged), "unknown")

    def test_a_dimension_that_is_in_doubt_is_not_guessed(self):
        body = f"{BINDINGS}\n %i = rt.id {{stage = 0}} y : index\n"
        body += f"memref.store %v, %out[%i] : {ROW}"
        ops = {**OPS, "rt.id": "gpu.thread_id"}
        self.assertEqual(self.judge(function(body), ops)[0], "unknown")

    def test_a_buffer_that_differs_among_threads_is_not_one(self):
        body = f"%a = rt.binding at(%t) : {ROW}\n memref.store %v, %a[%c0] : {ROW}"
        self.assertEqual(self.judge(function(body))[0], "unknown")

    def test_a_barrier_in_either_form(self):
        for barrier in "rt.sync", '"rt.sync"() : () -> ()':
            self.assertEqual(self.reverse("%out", "%out", BINDINGS, barrier), "none")
        body = "%few = arith.cmpi ult, %t, %c4 : index\n scf.if %few {\n rt.sync\n }"
        self.assertEqual(self.judge(function(body))[2], "found")

    def test_an_attribute_may_change_what_a_barrier_means(self):
        for rest in ["scope(warp)", "warp", "1", '{scope = "warp"}', "#rt.scope<warp>",
                     ": !rt.warp"]:
            self.assertEqual(self.reverse("%out", "%out", BINDINGS, "rt.sync " + rest), "unknown")
            self.assertIn("may change what 'rt.sync' means", self.found[0]["message"])
        ops = OPS | {"rt.sync": "gpu.barrier with scope(block)"}
        for barrier, races in [
            ("rt.sync scope(block)", "none"),
            ('"rt.sync"() <{scope = "block"}> : () -> ()', "none"),
            ("rt.sync scope(warp)", "unknown"),
            ('"rt.sync"() <{scope = "warp"}> : () -> ()', "unknown"),
        ]:
            self.assertEqual(self.reverse("%out", "%out", BINDINGS, barrier, ops), races, barrier)

    def test_an_attribute_may_change_what_a_store_or_an_id_means(self):
        for op in ["rt.put %v into %out[%t] {wide}", "rt.put mode(wide) %v into %out[%t]",
                   "rt.put %v into %out[neg(%t)]", "rt.put %v into %out[%t] broadcast",
                   "%y = rt.tid y : index\n rt.put %v into %out[%y]"]:
            self.assertEqual(self.judge(function(f"{BINDINGS}\n {op}"))[1], "unknown", op)

    def test_an_identity_of_a_buffer_is_that_buffer(self):
        before = f"{BINDINGS}\n %same = rt.hint %out : {ROW}"
        self.assertEqual(self.reverse("%same", "%out", before), "found")

    def test_an_id_of_any_integer_type(self):
        body = f"""{BINDINGS}
          %id = rt.tid : i32
          %i = arith.index_cast %id : i32 to index
          %j = arith.addi %i, STEP : index
          memref.store %v, %out[%j] : {ROW}"""
        self.assertEqual(self.judge(function(body.replace("STEP", "%c0"))), ("none",) * 3)
        self.assertEqual(self.judge(function(body.replace("STEP", "%c4")))[1], "found")

    def test_only_a_uniform_op_is_known_to_keep_threads_together(self):
        body = "%go = OP : i1\n scf.if %go {\n gpu.barrier\n }"
        self.assertEqual(self.judge(function(body.replace("OP", "rt.count")))[2], "none")
        self.assertEqual(self.judge(function(body.replace("OP", "rt.noise")))[2], "unknown")

    def test_an_op_that_does_not_fit_its_upstream_op_stays_unknown(self):
        body = f"{BINDINGS}\n rt.put %v into %out[%t]"
        self.assertEqual(self.judge(function(body)), ("none",) * 3)
        self.assertEqual(self.judge(function(body.replace("[%t]", "")))[0], "unknown")
        self.assertEqual(self.judge(function(body.replace("[%t]", "[%t + 1]")))[1], "unknown")
        self.assertEqual(self.reverse("%out", "%out", BINDINGS, "rt.sync %t : index"), "unknown")

    def test_a_barrier_orders_only_what_it_fences(self):
        both = "#gpu.address_space<global>, #gpu.address_space<workgroup>"
        for spaces, races in (both, "none"), ("", "unknown"), (both.split()[1], "unknown"):
            self.write("a.mlir", function(f"""{BINDINGS}
                memref.store %v, %out[%t] : {ROW}
                gpu.barrier memfence [{spaces}]
                %w = memref.load %out[%mirror] : {ROW}"""))
            self.write(".loopmap.json", {"ops": OPS, "mlirVersion": 23})
            done = self.loopmap("check", "--format", "json", "a.mlir", status=None)
            found = json.loads(done.stdout)["kernels"][0]["races"]
            self.assertEqual(found == "none", races == "none", spaces)

    def test_a_barrier_of_a_narrower_scope_orders_nothing_and_may_diverge(self):
        for rest in "scope <subgroup>", "memfence [#gpu.address_space<global>] scope<subgroup>":
            self.write("a.mlir", function(f"""{BINDINGS}
                memref.store %v, %out[%t] : {ROW}
                gpu.barrier {rest}
                %w = memref.load %out[%mirror] : {ROW}
                %c32 = arith.constant 32 : index
                %first = arith.cmpi ult, %t, %c32 : index
                scf.if %first {{
                  gpu.barrier {rest}
                }}"""))
            self.write(".loopmap.json", {"ops": OPS})
            done = self.loopmap("check", "--format", "json", "a.mlir")
            self.assertEqual(json.loads(done.stdout)["kernels"][0]["races"], "unknown")

    def test_faulty_meanings_are_refused(self):
        path = self.write("a.mlir", function(""))
        for ops, message in [
            ({"rt.a": "gpu.barier"}, "unknown meaning 'gpu.barier'"),
            ({"rt.a": "pure x"}, "cannot be followed by 'x'"),
            ({"memref.load": "pure"}, "no op of another project"),
            (["rt.a"], "expected an object"),
        ]:
            self.write(".loopmap.json", {"ops": ops})
            done = run("loopmap", "check", path)
            self.assertEqual(done.returncode, 2)
            self.assertIn(message, done.stderr)

    def test_a_nest_of_pure_ops_is_lowered_with_their_text(self):
        self.write(".loopmap.json", {"ops": OPS})
        for op in "rt.noise of %i, %v : f32", '"rt.noise"(%i, %v) : (index, f32) -> f32':
            text = f"""func.func @f(%a: {ROW}, %v: f32) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  scf.parallel (%i) = (%c0) to (%c64) step (%c1) {{
    %x = {op}
    memref.store %x, %a[%i] : {ROW}
  }} {{mapping = [{entry("thread_x")}]}}
  return
}}
"""
            done = run("loopmap", "lower", self.write("a.mlir", text))
            self.assertEqual(done.returncode, 0, done.stderr)
            self.assertNotIn("loopmap.", done.stdout)
            self.assertRegex(done.stdout, r'gpu.launch(.|\n)*rt.noise( of |"\()%\w+, %v')
            self.assertEqual(self.judge(done.stdout), ("none",) * 3)

    def test_a_loop_is_not_made_parallel_on_the_word_that_buffers_are_apart(self):
        self.write(".loopmap.json", {"ops": OPS})
        text = f"""func.func @f() {{
  {BINDINGS}
  affine.for %i = 0 to 63 {{
    %x = affine.load %in[%i] : {ROW}
    affine.store %x, %out[%i + 1] : {ROW}
  }}
  return
}}
"""
        done = run("loopmap", "lower", "--for-dims", "0,1", self.write("a.mlir", text))
        self.assertIn("may overlap", done.stderr)


class Presets(DeclaredTest):
    def test_bindings_of_iree(self):
        for binding, offset, verdict in (1, "%c0", "none"), (0, "%c0", "found"), (
            0,
            "%c4",
            "unknown",
        ):
            before = subspan("a", 0) + subspan("b", binding, offset)
            self.assertEqual(self.reverse("%a", "%b", before, ops={}), verdict)

    def test_the_size_of_a_binding_is_in_its_braces(self):
        body = subspan("a", 0, type="memref<?xf32>{%c63}")
        body += "memref.store %v, %a[%t] : memref<?xf32>"
        self.assertEqual(self.judge(function(body))[1], "found")

    def test_an_assumption_gives_a_range(self):
        def bounds(rows):
            body = f"""%n = hal.interface.constant.load layout(<bindings = []>) ordinal(0) : index
              %i = util.assume.int %n{rows} : index
              {subspan("a", 0)} %x = memref.load %a[%i] : {ROW}"""
            return self.judge(function(body))[1]

        self.assertEqual(bounds("<umin = 0, umax = 63>"), "none")
        self.assertEqual(bounds("[<umax = 3>, <umin = 8, umax = 65, udiv = 1>]"), "unknown")
        self.assertEqual(bounds("[<umax = 3>, <umin = 8>]"), "unknown")
        self.assertEqual(bounds("[<umax = 3>, #zero]"), "unknown")
        self.assertEqual(bounds("[<umax = 3>, #util.int.assumption<umax = 63>]"), "none")
        self.assertEqual(bounds("<umax = 18446744073709551615>"), "unknown")

    def test_ids_of_blocks(self):
        for op, type in ("hal.interface.workgroup.id[1]", "index"), ("tt.get_program_id y", "i32"):
            cast = "rt.hint %b : index" if type == "index" else "arith.index_cast %b : i32 to index"
            text = f"""func.func @k(%a: {ROW}, %v: f32)
                attributes {{gpu.known_grid_size = array<i32: 1, COUNT, 1>}} {{
              %b = {op} : {type}
              %i = {cast}
              memref.store %v, %a[%i] : {ROW}
              return
            }}"""
            self.assertEqual(self.judge(text.replace("COUNT", "64")), ("none",) * 3)
            self.assertEqual(self.judge(text.replace("COUNT", "65"))[1], "found")

    def test_the_size_of_a_workgroup(self):
        text = f"""func.func @k(%v: f32) attributes {{translation_info =
            #iree_codegen.translation_info<pipeline = None workgroup_size = [SIZE]>}} {{
          %c0 = arith.constant 0 : index
          %t = gpu.thread_id x
          {subspan("a", 0)} memref.store %v, %a[%t] : {ROW}
          return
        }}"""
        self.assertEqual(self.judge(text.replace("SIZE", "64, 1, 1")), ("none",) * 3)
        self.assertEqual(self.judge(text.replace("SIZE", "64, 2"))[0], "found")
        self.assertEqual(self.judge(text.replace("SIZE", "128"))[1], "found")

    def test_an_export_gives_the_launch(self):
        def judge(**launch):
            return self.judge(exported(**launch))[1]

        self.assertEqual(judge(), "none")
        self.assertIn("it is launched as the op that exports it says", self.kernel["assumes"])
        self.assertEqual(judge(blocks="%c9"), "found")
        self.assertEqual(judge(threads=9), "found")
        self.assertEqual(judge(blocks="%n"), "unknown")
        self.assertEqual(judge(name="other"), "unknown")
        self.assertEqual(self.judge(exported(rows=2048))[0], "found")
        self.loopmap("check", "--require-proof", "-", stdin=exported())

    def test_an_exported_function_is_a_kernel_though_another_calls_it(self):
        caller = """func.func @j(%a: memref<8x8xf32>, %v: f32) attributes {
            gpu.known_block_size = array<i32: 8, 1, 1>, gpu.known_grid_size = array<i32: 8, 1, 1>} {
          call @k(%a, %v) : (memref<8x8xf32>, f32) -> ()
          return
        }"""
        self.assertEqual(self.rules(exported(others=caller)), [])
        self.assertEqual(self.rules(exported("%c9", others=caller)), ["out-of-bounds"])

    def test_slices_of_dispatch_tensors(self):
        def judge(step=16, rows="16", blocks="4", target="%out", result="tensor<16x8xf32>"):
            whole = "!iree_tensor_ext.dispatch.tensor<readwrite:tensor<64x8xf32>>"
            grid = f"attributes {{gpu.known_grid_size = array<i32: {blocks}, 1, 1>}}"
            return self.judge(f"""func.func @k() {grid if blocks else ""} {{
              %c0 = arith.constant 0 : index
              %c16 = arith.constant 16 : index
              %c17 = arith.constant 17 : index
              {subspan("in", 0, type=whole)} {subspan("out", 1, type=whole)}
              %b = hal.interface.workgroup.id[0] : index
              %i = affine.apply affine_map<(b) -> (b * {step})>(%b)
              %t = iree_tensor_ext.dispatch.tensor.load %in, offsets = [0, 0],
                  sizes = [{rows}, 8], strides = [1, 1] : {whole} -> {result}
              iree_tensor_ext.dispatch.tensor.store %t, {target}, offsets = [%i, 0],
                  sizes = [{"%c16" if "?" in result else rows}, 8], strides = [1, 1]
                  : {result} -> {whole}
              return
            }}""")[:2]

        self.assertEqual(judge(), ("none", "none"))
        self.assertEqual(judge(step=1, rows="1", result="tensor<8xf32>"), ("none", "none"))
        self.assertEqual(judge(rows="%c16", result="tensor<?x8xf32>"), ("none", "none"))
        self.assertEqual(judge(rows="%c17", result="tensor<?x8xf32>"), ("none", "unknown"))
        self.assertEqual(judge(step=15), ("found", "none"))
        self.assertEqual(judge(target="%in"), ("found", "none"))
        self.assertEqual(judge(blocks="5"), ("none", "found"))
        self.assertEqual(judge(result="tensor<16x8xf64>"), ("unknown", "unknown"))
        # Its compiler launches it with one block.
        self.assertEqual(judge(step=64, blocks=""), ("none", "unknown"))

    def test_a_swizzled_buffer_is_known_while_it_has_no_other_user(self):
        shared = "memref<64xf32, #gpu.address_space<workgroup>>"
        text = f"""func.func @k(%v: f32) {{
          %s = memref.alloc() : {shared}
          %h = iree_codegen.swizzle_hint %s[#iree_codegen.rotate_rows<8, 4>] : {shared}
          scf.forall (%t) in (64) {{
            %mirror = affine.apply affine_map<(t) -> (63 - t)>(%t)
            memref.store %v, %h[%t] : {shared}
            %x = memref.load SOURCE : {shared}
          }} {{mapping = [#gpu.thread<x>]}}
          return
        }}"""
        for source, races in ("%h[%t]", "none"), ("%h[%mirror]", "found"), ("%s[%t]", "unknown"):
            self.assertEqual(self.judge(text.replace("SOURCE", source))[0], races)

    def test_a_preset_can_be_turned_off(self):
        before = subspan("a", 0) + subspan("b", 1)
        ops = {"hal.interface.binding.subspan": "unknown"}
        self.assertEqual(self.reverse("%a", "%b", before, ops=ops), "unknown")

    def test_an_op_on_a_tile_may_be_meant_for_the_whole_block(self):
        body = subspan("a", 0) + f"linalg.fill ins(%v : f32) outs(%a : {ROW})"
        self.assertEqual(self.judge(function(body))[0], "unknown")


if __name__ == "__main__":
    unittest.main()
