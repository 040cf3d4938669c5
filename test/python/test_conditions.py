"""What a proof needs and assumes, what it takes as a fact, and the solver's last tiers."""

import json
import unittest

from cli_support import ROOT
from editor import ServerTest
from snippets import apply, run

NUMBERS = (0, 1, 2, 3, 4, 8, 16, 32, 64, 100, 256, 1024, 2048)
CONSTANTS = "".join(f"%c{n} = arith.constant {n} : index\n" for n in NUMBERS)
ROW = "memref<32xf32>"
FITS = "%fits = arith.cmpi sle, %n, %c32 : index\n"
LOWERED = """gpu.module @m {
llvm.mlir.global internal @tile() {addr_space = 3 : i32} : !llvm.array<32 x f32>
llvm.func @k(%n: i32, %v: f32) attributes {gpu.kernel, nvvm.kernel} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %b = nvvm.read.ptx.sreg.ctaid.x : i32
  %width = nvvm.read.ptx.sreg.ntid.x : i32
  %first = llvm.mul %b, %width : i32
  %id = llvm.add %first, %t : i32
  %in = llvm.icmp "slt" %t, %n : i32
  llvm.cond_br %in, ^store, ^end
^store:
  %tile = llvm.mlir.addressof @tile : !llvm.ptr<3>
  %p = llvm.getelementptr %tile[INDEX] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f32
  llvm.store %v, %p : f32, !llvm.ptr<3>
  llvm.br ^end
^end:
  llvm.return
}
}
"""


def nest(before="", row=ROW, after="", inside=""):
    return f"""func.func @fill(%a: {row}, %n: index, %v: f32) {{
{CONSTANTS}{before}
scf.forall (%i) in (%n) {{
{inside}
memref.store %v, %a[%i] : {row}
}} {{mapping = [#gpu.block<x>]}}
{after}
return
}}
"""


def gpu_func(body, row=ROW, attributes="", host=""):
    return f"""module attributes {{gpu.container_module}} {{
gpu.module @kernels {{
gpu.func @k(%a: {row}, %n: index) kernel {attributes} {{
{CONSTANTS}%t = gpu.thread_id x
%int = arith.index_cast %t : index to i32
%v = arith.sitofp %int : i32 to f32
{body.replace("STORE", "memref.store %v, %a").replace("ROW", row)}
gpu.return
}}
}}
func.func @host(%a: {row}, %n: index) {{
{CONSTANTS}{host}
return
}}
}}
"""


def launch_func(threads, n="%n"):
    return (f"gpu.launch_func @kernels::@k blocks in (%c1, %c1, %c1) threads in "
            f"({threads}, %c1, %c1) args(%a : {ROW}, {n} : index)")


def launch(body, blocks="%c1", threads="%c64"):
    return f"""func.func @f(%a: {ROW}, %d: memref<1024xi32>, %n: index) {{
{CONSTANTS}gpu.launch blocks(%b, %by, %bz) in (%gx = {blocks}, %gy = %c1, %gz = %c1)
           threads(%t, %ty, %tz) in (%sx = {threads}, %sy = %c1, %sz = %c1) {{
%id = gpu.global_id x
%int = arith.index_cast %id : index to i32
%v = arith.sitofp %int : i32 to f32
{body.replace("STORE", "memref.store %v, %a").replace("ROW", ROW)}
gpu.terminator
}}
return
}}
"""


def report(text, *flags):
    return json.loads(run(text, "loopmap", "check", "--format=json", "--lowering=loopmap",
                          *flags).stdout)


def verdict(text):
    kernel, = report(text)["kernels"]
    return kernel


def errors(text):
    return [each["rule"] for each in report(text)["diagnostics"] if each["severity"] == "error"]


class Facts(unittest.TestCase):
    def test_what_is_asserted_before_an_access_is_a_fact(self):
        for text in [nest(FITS + 'cf.assert %fits, ""'),
                     nest(FITS + "llvm.intr.assume %fits : i1"),
                     nest(FITS, inside='cf.assert %fits, ""'),
                     nest(FITS + "scf.if %fits {", after="}"),
                     nest(FITS + "cf.cond_br %fits, ^go, ^end\n^go:", after="cf.br ^end\n^end:"),
                     gpu_func("STORE[%t] : ROW", host=FITS + 'cf.assert %fits, ""\n' +
                              launch_func("%n"))]:
            with self.subTest(text):
                self.assertEqual(verdict(text)["verdict"], "proven")

    def test_what_may_not_have_run_is_none(self):
        for text in [nest(FITS, after='cf.assert %fits, ""'),
                     nest(FITS + 'scf.for %k = %c1 to %n step %n { cf.assert %fits, "" }'),
                     nest(FITS + "cf.cond_br %fits, ^end, ^go\n^go:", after="cf.br ^end\n^end:"),
                     nest(FITS + "cf.cond_br %fits, ^go, ^go\n^go:")]:
            with self.subTest(text):
                self.assertNotEqual(verdict(text)["bounds"], "none")

    def test_a_caller_that_breaks_a_condition_gets_the_error(self):
        loop = "scf.for %i = %t to %n step %c4 { STORE[%i] : ROW }"
        call = (f"func.func @main(%a: {ROW}, %v: f32) {{{{\n{CONSTANTS}"
                f"call @fill(%a, {{}}, %v) : ({ROW}, index, f32) -> ()\nreturn\n}}}}\n").format
        for guard in ("", FITS + 'cf.assert %fits, ""\n'):
            for n, expected in [("%c32", []), ("%c64", ["out-of-bounds"])]:
                with self.subTest(guard=guard, n=n):
                    self.assertEqual(errors(gpu_func(guard + loop, host=launch_func("%c4", n))),
                                     expected)
                    self.assertEqual(errors(nest(guard) + call(n)), expected)

    def test_an_assertion_on_a_counter_holds_unless_what_is_in_sight_breaks_it(self):
        fits = '%fits = arith.cmpi ult, {}, %c32 : index\ncf.assert %fits, ""\n'.format
        store = fits("%t") + "STORE[%t] : ROW"
        guarded = f"%in = arith.cmpi slt, %t, %n : index\nscf.if %in {{ {store} }}"
        for text in [gpu_func(store), launch(guarded), nest(inside=fits("%i"))]:
            with self.subTest(text):
                self.assertEqual(verdict(text)["bounds"], "none")
        for n, bounds in [("%c32", "none"), ("%c64", "found")]:
            main = (f"func.func @main(%a: {ROW}, %v: f32) {{\n{CONSTANTS}"
                    f"call @fill(%a, {n}, %v) : ({ROW}, index, f32) -> ()\nreturn\n}}")
            self.assertEqual(verdict(nest(inside=fits("%i")) + main)["bounds"], bounds)

    def test_each_call_counts_unless_it_is_under_a_branch(self):
        def program(*lines, visibility=""):
            body = "\n".join(lines).replace("CALL", "func.call @fill").replace(
                "%v)", f"%v) : ({ROW}, index, f32) -> ()")
            return (nest().replace("func.func", "func.func" + visibility) +
                    f"func.func @main(%a: {ROW}, %v: f32, %go: i1) {{\n{CONSTANTS}{body}\n"
                    "return\n}")
        small, large = "CALL(%a, %c32, %v)", "CALL(%a, %c64, %v)"
        self.assertEqual(errors(program(small, large)), ["out-of-bounds"])
        self.assertEqual(errors(program(small, f"scf.if %go {{ {large} }}")), [])
        self.assertEqual(verdict(program(small))["verdict"], "not decided")
        self.assertEqual(verdict(program(small, visibility=" private"))["verdict"], "proven")


class Needs(unittest.TestCase):
    def test_the_condition_is_named_and_its_fix_proves_the_kernel(self):
        guarded = "%id = gpu.global_id x\n%in = arith.cmpi {}, %id, %n : index\n" \
                  "scf.if %in {{ STORE[%id] : ROW }}"
        for text, needs, title in [
            (nest(), "%n <= 32", "Assert that %n <= 32"),
            (nest(row="memref<?xf32>"), "%n <= dimension 0 of %a", "Assert"),
            (gpu_func("STORE[%t] : ROW"), "blockDim.x <= 32", "Declare blocks of 32 × 1 × 1"),
            (gpu_func("STORE[%t] : ROW").replace("kernel  {", "kernel{"), "blockDim.x <= 32",
             "Declare"),
            (gpu_func("STORE[%t] : ROW", attributes="attributes {x = 1}"), "blockDim.x <= 32",
             "Declare"),
            (gpu_func("%id = gpu.global_id x\nSTORE[%id] : ROW"), "gridDim.x * blockDim.x <= 32",
             "Assert"),
            (gpu_func(guarded.format("slt")), "%n <= 32", "Assert"),
            (gpu_func(guarded.format("ult")), "%n >= 0 and %n <= 32", "Assert"),
            (gpu_func("%i = arith.remui %t, %c32 : index\nSTORE[%i] : ROW"), "blockDim.x <= 32",
             "Declare"),
            (gpu_func("%in = arith.cmpi ult, %t, %c64 : index\nscf.if %in { gpu.barrier }"),
             "blockDim.x <= 64", "Declare"),
            (gpu_func(guarded.format("slt"), host=launch_func("%c64")), "%n <= 32", "Assert"),
            (gpu_func("STORE[%t] : ROW", host=launch_func("%n", n="%c1")), "%n <= 32", "Assert"),
            (LOWERED.replace("INDEX", "%t"), "%n <= 32", "Assume that %n <= 32"),
            (LOWERED.replace("INDEX", "%id"), "gridDim.x * blockDim.x + %n <= blockDim.x + 32",
             "Assume"),
        ]:
            with self.subTest(text):
                before = report(text, "--require-proof")
                kernel, = before["kernels"]
                self.assertEqual((kernel["verdict"], kernel["needs"]), ("not decided", needs))
                self.assertIn(needs, kernel["reason"])
                fix, = (fix for each in before["diagnostics"] if each["rule"] == "not-proven"
                        for fix in each["fixes"])
                self.assertIn(title, fix["title"])
                fixed = apply(text, fix)
                self.assertEqual(run(fixed, "mlir-opt").stderr, "")
                self.assertEqual((verdict(fixed)["verdict"], verdict(fixed)["needs"]),
                                 ("proven", ""))

    def test_no_fix_stops_another_launch_that_is_right(self):
        text = gpu_func("%in = arith.cmpi slt, %t, %n : index\nscf.if %in { STORE[%t] : ROW }",
                        host=launch_func("%c64") + "\n" + launch_func("%c32", n="%c100"))
        [finding] = report(text, "--require-proof")["diagnostics"]
        self.assertEqual((finding["rule"], finding["fixes"]), ("not-proven", []))

    def test_an_unsigned_count_is_not_asked_to_be_negative(self):
        text = nest("%u = arith.index_castui %n : i8 to index", row="memref<200xf32>")
        text = text.replace("%n: index", "%n: i8").replace("in (%n)", "in (%u)")
        self.assertEqual(verdict(text)["needs"], "%n >= 0")

    def test_an_op_that_could_not_be_read_goes_by_its_own_name(self):
        reason = verdict(gpu_func("%x = xegpu.load_nd %a with news : ROW -> f32"))["reason"]
        self.assertTrue(reason.startswith("xegpu.load_nd could not be read"), reason)
        self.assertNotIn("unread", reason)

    def test_the_text_report_names_it(self):
        self.assertIn("assert that %n <= 32", run(nest(), "loopmap", "check").stderr)

    def test_there_is_none_if_it_would_not_settle_the_proof(self):
        kernel = verdict(nest(inside="%j = memref.load %a[%c0] : memref<32xf32>\n"
                              "%k = arith.fptosi %j : f32 to i32\n"
                              "%l = arith.index_cast %k : i32 to index\n"
                              "%m = memref.load %a[%l] : memref<32xf32>").replace(
                                  "memref.store %v, %a[%i]", "%w = memref.load %a[%i]"))
        self.assertEqual((kernel["bounds"], kernel["needs"]), ("unknown", ""))
        self.assertIn("assert its range before the memref.load", kernel["reason"])


class Assumptions(unittest.TestCase):
    def assumes(self, text):
        return " / ".join(verdict(text)["assumes"])

    def test_a_static_kernel_on_one_buffer_assumes_nothing(self):
        self.assertEqual(self.assumes(launch("STORE[%t] : ROW", threads="%c32")), "")

    def test_distinct_arguments(self):
        self.assertIn("do not alias", self.assumes(launch(
            "%x = memref.load %d[%t] : memref<1024xi32>\nSTORE[%t] : ROW", threads="%c32")))

    def test_sizes_that_a_kernel_ignores(self):
        text = gpu_func("%in = arith.cmpi ult, %t, %c32 : index\nscf.if %in { STORE[%t] : ROW }")
        self.assertEqual(verdict(text)["verdict"], "proven")
        self.assertIn("gridDim.x = gridDim.y = gridDim.z = blockDim.y = blockDim.z = 1",
                      self.assumes(text))
        # This op may read the block's id.
        hidden = text.replace("%t = gpu", "%b = foo.id : index\n%u = arith.addi %b, %b : index\n"
                              "%t = gpu")
        self.assertNotIn("gridDim", self.assumes(hidden))

    def test_spirvs_size_counts_where_no_launch_is_in_sight(self):
        def declare(size, host=""):
            return gpu_func("STORE[%t] : ROW", host=host, attributes=(
                "attributes {spirv.entry_point_abi = "
                f"#spirv.entry_point_abi<workgroup_size = [{size}, 1, 1]>}}"))
        self.assertEqual([verdict(text)["verdict"] for text in
                          (declare(32), declare(64), declare(32, launch_func("%c64")))],
                         ["proven", "faulty", "faulty"])

    def test_a_size_that_only_a_bound_gives(self):
        text = gpu_func("STORE[%t] : ROW").replace("thread_id x", "thread_id x upper_bound 32")
        self.assertIn("upper_bound of its ids: blockDim.x = 32", self.assumes(text))
        stated = text.replace("kernel ", "kernel attributes "
                              "{known_block_size = array<i32: 32, 1, 1>}")
        self.assertNotIn("upper_bound", self.assumes(stated))

    def test_narrow_arithmetic_but_no_hash(self):
        def scaled(factor, shift):
            return gpu_func(f"""%id = gpu.global_id x
                %narrow = arith.index_cast %id : index to i32
                %factor = arith.constant {factor} : i32
                %shift = arith.constant {shift} : i32
                %scaled = arith.muli %narrow, %factor : i32
                %top = arith.shrui %scaled, %shift : i32
                %i = arith.index_cast %top : i32 to index
                STORE[%i] : ROW""", row="memref<?xf32>")
        self.assertEqual(verdict(scaled(8, 2))["races"], "none")
        self.assertIn("%scaled does not overflow", self.assumes(scaled(8, 2)))
        self.assertNotEqual(verdict(scaled(16777619, 24))["races"], "none")


class Faults(unittest.TestCase):
    def test_a_launch_past_the_limits_makes_its_kernel_faulty(self):
        for text in [launch("", threads="%c2048"), gpu_func("", host=launch_func("%c2048")),
                     gpu_func("", attributes="attributes "
                              "{known_block_size = array<i32: 2048, 1, 1>}")]:
            with self.subTest(text):
                self.assertEqual((errors(text), verdict(text)["verdict"]),
                                 (["launch-limit"], "faulty"))

    def test_no_fault_is_proven_past_an_unknown_op(self):
        overrun, race = "STORE[%t] : ROW", "STORE[%c0] : ROW"
        barrier = "%in = arith.cmpi ult, %t, %c4 : index\nscf.if %in { gpu.barrier }"
        for body, rule in [(overrun, "out-of-bounds"), (race, "data-race"),
                           (barrier, "divergent-barrier")]:
            with self.subTest(body):
                self.assertEqual(errors(launch(body + "\nfoo.after")), [rule])
                self.assertEqual(errors(launch("foo.exit_if %t : index\n" + body)), [])
                self.assertEqual(errors(launch(
                    f"scf.for %k = %c0 to %c2 step %c1 {{\n{body}\nfoo.after\n}}")), [])
        self.assertEqual(errors(launch(
            f'%key = "foo.lock"() : () -> i32\n{race}\n"foo.unlock"(%key) : (i32) -> ()')), [])

    def test_more_threads_than_elements(self):
        def scatter(mask, threads, guard="%yes = arith.cmpi ult, %t, %c1024 : index"):
            return launch(f"""%x = memref.load %d[%t] : memref<1024xi32>
                %wide = arith.index_cast %x : i32 to index
                %mask = arith.constant {mask} : index
                %i = arith.andi %wide, %mask : index
                {guard}
                scf.if %yes {{ STORE[%i] : ROW }}""", threads=threads)
        for text, races in [
            (scatter(31, "%c64"), "found"), (scatter(31, "%c32"), "unknown"),
            (scatter(31, "%c64", "%yes = arith.cmpi ult, %t, %c32 : index"), "unknown"),
            (scatter(31, "%c64", "%yes = arith.cmpi ult, %wide, %c32 : index"), "unknown"),
        ]:
            with self.subTest(text):
                self.assertEqual((verdict(text)["races"], verdict(text)["bounds"]), (races, "none"))

    def test_an_overrun_in_the_first_iteration_needs_no_argument(self):
        loop = "scf.for %k = %c0 to %n step %c1 {\n%i = arith.addi %t, %k : index\n" \
               "%x = memref.load %a[%i] : ROW\n}"
        self.assertEqual(errors(launch(loop)), ["out-of-bounds"])
        self.assertEqual(verdict(launch(loop, threads="%c32"))["needs"], "%n <= 1")

    def test_no_unknown_op_orders_the_slices_of_a_tensor(self):
        self.assertEqual(errors("""func.func @f(%init: tensor<16xf32>) -> tensor<16xf32> {
            %r = scf.forall (%i) in (4) shared_outs(%o = %init) -> tensor<16xf32> {
              "foo.sync"() : () -> ()
              %part = tensor.empty() : tensor<4xf32>
              scf.forall.in_parallel {
                tensor.parallel_insert_slice %part into %o[%i] [4] [1]
                    : tensor<4xf32> into tensor<16xf32>
              }
            } {mapping = [#foo.worker<x>]}
            return %r : tensor<16xf32>
            }"""), ["data-race"])

    def test_a_launch_that_is_not_read_may_be_any(self):
        body = "%in = arith.cmpi slt, %t, %n : index\nscf.if %in { STORE[%t] : ROW }"
        seen = launch_func("%c64", n="%c2")
        self.assertEqual([verdict(gpu_func(body, host=host))["verdict"]
                          for host in (seen, seen + "\n" + seen.replace("gpu.", "gpux."))],
                         ["proven", "not decided"])

    def test_memory_that_is_used_by_the_byte_is_counted_in_bytes(self):
        text = LOWERED.replace("INDEX", "%t").replace("%v: f32", "%v: i8").replace(
            "%p : f32", "%p : i8").replace(", f32\n", ", f64\n")
        found = report(text.replace('%t, %n :', '%t, %width :'), "--block", "32")["diagnostics"]
        self.assertIn("writes byte 128 of @tile, which has 128 bytes", found[0]["message"])

    def test_a_warp_has_the_lanes_that_the_file_states(self):
        text = gpu_func("%lane = gpu.lane_id\n%x = memref.load %a[%lane] : ROW", attributes="ATTRS",
                        host=launch_func("%c64"))
        iree = "#iree_codegen.translation_info<pipeline = None subgroup_size = 64>"
        for target, attribute, expected in [
            ("", "", []), ('[#rocdl.target<chip = "gfx90a">]', "", ["out-of-bounds"]),
            ('[#nvvm.target, #rocdl.target<chip = "gfx90a">]', "", ["out-of-bounds"]),
            ('[#rocdl.target<chip = "gfx90a">, #nvvm.target]', "", ["out-of-bounds"]),
            ('[#rocdl.target<chip = "gfx1100">, #nvvm.target]', "", []),
            ("", "spirv.entry_point_abi = #spirv.entry_point_abi<subgroup_size = 64>",
             ["out-of-bounds"]),
            ("", f"translation_info = {iree}", ["out-of-bounds"]),
            ("[#spirv.target_env<#spirv.vce<v1.3, [Shader], []>, "
             "#spirv.resource_limits<subgroup_size = 64>>]", "", ["out-of-bounds"]),
            ('[#rocdl.target<chip = "gfx1100">]',
             'target_features = #llvm.target_features<["+wavefrontsize64"]>', ["out-of-bounds"]),
        ]:
            stated = text.replace("@kernels {", f"@kernels {target} {{")
            self.assertEqual(errors(stated.replace("ATTRS", f"attributes {{{attribute}}}")),
                             expected, (target, attribute))

    def test_a_step_of_0_does_not_skip_a_loop(self):
        body = "scf.for %i = %c0 to %c8 step STEP { %x = memref.load %a[INDEX] : ROW }"
        self.assertEqual(errors(gpu_func(
            "%none = arith.divui %t, %c256 : index\n"
            + body.replace("STEP", "%none").replace("INDEX", "%c32"), host=launch_func("%c32"))),
            ["out-of-bounds"])
        given = gpu_func(body.replace("STEP", "%n").replace("INDEX", "%i"), host=launch_func("%c2"))
        self.assertIn("the step of each loop is positive", verdict(given)["assumes"])

    def test_what_is_not_modelled_is_not_proven(self):
        columns = "memref<?x?xf32, strided<[8, 1], offset: ?>>"
        flat = "memref<?xf32, strided<[?], offset: ?>>"
        tile = "!xegpu.tensor_desc<32xf32, #xegpu.layout<sg_layout = [1], sg_data = [32]>>"
        for body in [
            f"""%other = memref.alloca() : ROW
            %tile = xegpu.create_nd_tdesc %other : ROW -> {tile}
            %x = xegpu.load_nd %tile[0] : {tile} -> vector<32xf32>
            %all = arith.constant true
            xegpu.store %v, %a[%c0], %all : f32, ROW, index, i1""",
            """%low = arith.constant 0 : i8
            %high = arith.constant 127 : i8
            %step = arith.constant 100 : i8
            scf.for %i = %low to %high step %step : i8 {
              %j = arith.index_cast %i : i8 to index
              %k = arith.divsi %j, %c8 : index
              %x = memref.load %a[%k] : ROW }""",
            f"""%rows = memref.expand_shape %a [[0, 1]] output_shape [4, 8]
              : ROW into memref<4x8xf32>
            %first = arith.muli %t, %c4 : index
            %half = memref.subview %rows[0, %first][%c4, %c4][1, 1] : memref<4x8xf32> to {columns}
            %all = memref.collapse_shape %half [[0, 1]] : {columns} into {flat}
            scf.for %i = %c0 to %c16 step %c1 {{ memref.store %v, %all[%i] : {flat} }}""",
        ]:
            with self.subTest(body):
                text = gpu_func(body, host=launch_func("%c2"))
                self.assertNotIn("syntax", errors(text))
                self.assertIn(verdict(text)["verdict"], ["not decided", "faulty"])
        for op in ["""%q = llvm.mlir.addressof @flag : !llvm.ptr<1>
                   %x = llvm.load %q atomic monotonic {alignment = 4 : i64} : !llvm.ptr<1> -> i32
                   %few = llvm.icmp "slt" %x, %n : i32
                   llvm.cond_br %few, ^wait, ^end
                   ^wait:
                   nvvm.barrier0""",
                   """%zero = llvm.mlir.constant(0 : i8) : i8
                   %huge = llvm.mlir.constant(-4 : i32) : i32
                   "llvm.intr.memset"(%p, %zero, %huge) <{isVolatile = false}>
                     : (!llvm.ptr<3>, i8, i32) -> ()"""]:
            text = LOWERED.replace("INDEX", "0").replace("<3>, i32) ->", "<3>) ->")
            text = text.replace("llvm.store %v, %p : f32, !llvm.ptr<3>", op).replace(
                '"slt" %t, %n', '"slt" %b, %n').replace(
                "llvm.func", "llvm.mlir.global @flag(0 : i32) {addr_space = 1 : i32} : i32\n"
                "llvm.func")
            with self.subTest(op):
                self.assertEqual((errors(text), verdict(text)["verdict"]), ([], "not decided"))

    def test_a_copy_onto_itself_has_bounds(self):
        part = "memref<8xf32, strided<[1], offset: ?>>"
        body = f"""%x = memref.subview %a[%t][8][1] : ROW to {part}
            memref.copy %x, %x : {part} to {part}"""
        self.assertEqual([errors(gpu_func(body, host=launch_func(threads)))
                          for threads in ("%c16", "%c32")], [[], ["out-of-bounds"]])

    def test_a_branch_of_the_host_guards_a_launch(self):
        body = "%in = arith.cmpi slt, %t, %n : index\nscf.if %in { STORE[%t] : ROW }"
        self.assertEqual([verdict(gpu_func(body, host=f"{FITS}cf.cond_br %fits, {ways}\n^run:\n"
                                           f"{launch_func('%c64')}\ncf.br ^end\n^end:"))["verdict"]
                          for ways in ("^run, ^end", "^end, ^run")], ["proven", "not decided"])

    def test_an_atomic_holds_only_in_its_scope(self):
        def races(scope, space):
            return verdict(f"""gpu.module @m {{
                llvm.mlir.global internal @g() {{addr_space = {space} : i32}} : i32
                llvm.func @k() attributes {{gpu.kernel}} {{
                  %t = nvvm.read.ptx.sreg.tid.x : i32
                  %b = nvvm.read.ptx.sreg.ctaid.x : i32
                  %g = llvm.mlir.addressof @g : !llvm.ptr<{space}>
                  %x = llvm.atomicrmw add %g, %t syncscope("{scope}") monotonic
                      : !llvm.ptr<{space}>, i32
                  llvm.return
                }} }}""")["races"]
        self.assertEqual([races("device", 1), races("block", 3), races("block", 1),
                          races("singlethread", 3)], ["none", "none", "unknown", "unknown"])

    def test_a_pad_or_a_concatenation_must_fit_its_type(self):
        def bounds(op, count):
            return verdict(f"""func.func @f(%x: tensor<64xf32>, %z: f32) {{
                scf.forall (%i) in ({count}) {{
                  %u = tensor.extract_slice %x[0] [%i] [1] : tensor<64xf32> to tensor<?xf32>
                  %rest = affine.apply affine_map<(i) -> (8 - i)>(%i)
                  %e = {op} tensor<8xf32>
                }} {{mapping = [#gpu.thread<x>]}}
                return }}""")["bounds"]
        pad = "tensor.pad %u low[0] high[{}] {{ ^b(%j: index): tensor.yield %z : f32 }} " \
              ": tensor<?xf32> to"
        for op, most in [(pad.format("%rest"), 9), (pad.format(1), 8), (
                "tensor.concat dim(0) %u, %u : (tensor<?xf32>, tensor<?xf32>) ->", 5)]:
            self.assertEqual([bounds(op, most), bounds(op, most + 1)], ["none", "unknown"], op)

    def test_a_view_that_a_select_hides_must_fit_too(self):
        def chosen(offset):
            view = "memref<16xf32, strided<[1], offset: ?>>"
            return launch(f"""%low = memref.subview %a[%c0] [16] [1] : ROW to {view}
                %offset = arith.constant {offset} : index
                %high = memref.subview %a[%offset] [16] [1] : ROW to {view}
                %is = arith.cmpi eq, %n, %c0 : index
                %half = arith.select %is, %low, %high : {view}
                %x = memref.load %half[%t] : {view}""", threads="%c16")
        self.assertEqual([verdict(chosen(offset))["bounds"] for offset in (16, 17)],
                         ["none", "unknown"])


class Tiers(unittest.TestCase):
    def test_what_the_lowering_writes_for_a_dynamic_grid_is_proven(self):
        lowered = run(nest(row="memref<?xf32>"), "loopmap", "lower").stdout
        self.assertIn("gpu.launch", lowered)
        self.assertEqual(verdict(lowered)["races"], "none")

    def test_z3_is_loaded_only_for_what_the_other_tiers_leave(self):
        for name, is_loaded in [("any-launch-guarded", False), ("swizzle-at-any-launch", False),
                                ("transposed-by-division", True)]:
            with self.subTest(name):
                checked = run((ROOT / f"test/cases/deciding/{name}.mlir").read_text(),
                              "env", "LD_DEBUG=files", "loopmap", "check")
                self.assertIn("1 kernel: 1 proven", checked.stderr)
                self.assertEqual("libz3" in checked.stderr, is_loaded)


# Threads 0 and 1023 meet, which no search near zero finds.
GRAY = launch("""%half = arith.shrui %t, %c1 : index
    %gray = arith.xori %t, %half : index
    %top = arith.constant 512 : index
    %is = arith.cmpi eq, %gray, %top : index
    %i = arith.select %is, %c0, %gray : index
    memref.store %int, %d[%i] : memref<1024xi32>""", threads="%c1024")


class Editor(ServerTest):
    def test_the_hover_the_lens_and_the_quick_fix_give_what_is_needed(self):
        file = self.open(gpu_func("STORE[%t] : ROW"))
        self.assertIn("in bounds if blockDim.x", file.hover("gpu.fu|nc"))
        self.assertIn("The proofs assume", file.hover("gpu.fu|nc"))
        lens, = file.request("codeLens")
        self.assertIn("not decided · needs blockDim.x <= 32", lens["command"]["title"])
        title = "Declare blocks of 32 × 1 × 1 threads"
        self.assertIn(title, file.actions("memref.st|ore"))
        self.assertNotIn("Ignore not-proven on this line", file.actions("gpu.fu|nc"))
        file.apply(file.actions("gpu.fu|nc")[title]["edit"])
        lens, = file.request("codeLens")
        self.assertRegex(lens["command"]["title"], "· proven$")

    def test_the_solvers_findings_follow_the_quick_ones(self):
        self.assertEqual(errors(GRAY), ["data-race"])
        file = self.open(GRAY)
        self.assertEqual(file.problems(), [])
        self.assertEqual(file.problems(), [("data-race", "memref.store")])
        file.replace("constant 512", "constant 0")
        self.assertEqual(file.problems(), [])
        file.replace("%top = arith.constant 0", "%top = arith.constant 512")
        file.replace("%top = arith.constant 512", "%top = arith.constant 513")
        self.assertEqual(file.problems(), [])
        self.assertEqual(file.problems(), [("data-race", "memref.store")])


if __name__ == "__main__":
    unittest.main()
