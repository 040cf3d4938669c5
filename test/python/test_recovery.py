"""Text that is wrong, or half typed: the error is at the fault, and nothing else is lost."""

import json
import unittest

from cli_support import LEGACY, ScratchTest, mlir_opt
from editor import ServerTest

SIGNATURE = "func.func @f(%x: f32, %n: index, %m: memref<4xf32>, %t: tensor<4xf32>)"
FLOAT, INDEX = "%late = arith.addf %x, %x : f32", "%late = arith.addi %n, %n : index"
# Each takes %late, and defines it in its body.
OWN_BODY = [
    f"%r = affine.for %i = 0 to 4 iter_args(%a = %late) -> f32 {{\n{FLOAT}\n"
    "affine.yield %late : f32\n}",
    f"%r = scf.for %i = %n to %n step %n iter_args(%a = %late) -> f32 {{\n{FLOAT}\n"
    "scf.yield %late : f32\n}",
    f"%r = scf.while (%a = %late) : (f32) -> f32 {{\n{FLOAT}\n%c = arith.constant true\n"
    "scf.condition(%c) %late : f32\n} do {\n^bb0(%b: f32):\nscf.yield %b : f32\n}",
    f"affine.for %i = 0 to %late {{\n{INDEX}\n}}",
    f"affine.for %i = 0 to %late {{ scf.execute_region {{ {INDEX} scf.yield }} }}",
    f"affine.parallel (%i) = (0) to (%late) {{\n{INDEX}\n}}",
    f"affine.if affine_set<(d0) : (d0 >= 0)>(%late) {{\n}} else {{\n{INDEX}\n}}",
    f"scf.parallel (%i) = (%n) to (%late) step (%n) {{\n{INDEX}\n}}",
    f"scf.forall (%i) in (%late) {{\n{INDEX}\n}}",
    "scf.if %late {\n%late, %other = arith.mulsi_extended %n, %n : index\n}",
    "scf.if %late {\n%late = arith.constant true\n}",
    f"scf.index_switch %late\ndefault {{\n{INDEX}\n}}",
    "linalg.map ins(%late : memref<4xf32>) outs(%m : memref<4xf32>) (%a: f32, %b: f32) {\n"
    "%late = memref.alloc() : memref<4xf32>\nlinalg.yield %a : f32\n}",
    "%r = memref.generic_atomic_rmw %m[%late] : memref<4xf32> {\n^bb0(%late: index):\n"
    "memref.atomic_yield %x : f32\n}",
    "gpu.launch blocks(%a, %b, %c) in (%d = %late, %e = %n, %f = %n) "
    f"threads(%g, %h, %i) in (%j = %n, %k = %n, %l = %n) {{\n{INDEX}\ngpu.terminator\n}}",
]
CYCLES = [
    "%a = arith.addi %a, %n : index",
    "%a = affine.apply affine_map<(d0) -> (d0)>(%b)\n"
    "%b = affine.apply affine_map<()[s0] -> (s0)>()[%a]",
    "%v = memref.cast %v : memref<?xf32> to memref<?xf32>\n%z = arith.constant 0 : index\n"
    "%a = memref.dim %v, %z : memref<?xf32>",
    "%a = scf.execute_region -> index {\nscf.yield %a : index\n}",
    "%a = affine.for %k = 0 to 4 iter_args(%b = %a) -> index {\naffine.yield %b : index\n}",
]
KERNEL = """affine.parallel (%i) = (0) to (8) {
  %j = arith.addi %i, %a : index
  memref.store %x, %m[%j] : memref<4xf32>
}"""


def function(body):
    return f"{SIGNATURE} {{\n{body}\nreturn\n}}\n"


class ValuesThatComeTooLate(ScratchTest):
    def test_an_operand_from_the_own_body_is_an_error_at_its_use(self):
        for body in OWN_BODY:
            with self.subTest(body):
                found = self.findings("-", stdin=function(body))
                self.assertEqual([(each["rule"], each["start"]) for each in found],
                                 [("syntax", {"line": 2, "column": body.index("%late") + 1})])
                for command in ("lower", "verify", "map", "explain"):
                    self.assertIn("in the body of the op that takes it", self.loopmap(
                        command, "-", stdin=function(body), status=None).stderr)

    def test_a_name_may_stand_for_a_result_and_for_a_value_in_the_body(self):
        text = function("%r = scf.execute_region -> f32 {\n%r = arith.negf %x : f32\n"
                        "scf.yield %r : f32\n}\n%s = arith.negf %r : f32\n"
                        "scf.execute_region {\n%q = arith.negf %s : f32\nscf.yield\n}")
        self.assertEqual(mlir_opt(text).stderr, "")
        self.assertEqual(self.rules(text), [])

    def test_an_undeclared_name_is_not_blamed_on_a_later_loop_that_has_it(self):
        loop = "scf.for {} = %n to %n step %n {{\nmemref.store %x, %m[%j] : memref<4xf32>\n}}\n"
        [found] = self.findings("-", stdin=function(loop.format("%k") + loop.format("%j") * 2))
        self.assertEqual((found["start"]["line"], found["message"]),
                         (3, "use of undeclared SSA value name"))

    def test_a_cycle_is_an_error(self):
        for cycle in CYCLES:
            with self.subTest(cycle):
                found = self.findings("-", "--map", stdin=function(f"{cycle}\n{KERNEL}"))
                self.assertEqual([each["rule"] for each in found], ["syntax"])
                self.assertIn("does not dominate this use", found[0]["message"])

    def test_a_cycle_that_mlir_allows_is_no_error_and_proves_nothing(self):
        for cycle in CYCLES:
            for body in [f"return\n^dead:\n{cycle}\n{KERNEL}",
                         f'"acme.graph"() ({{\n{cycle}\n{KERNEL}\n}}) : () -> ()']:
                with self.subTest(body):
                    report = json.loads(self.loopmap("check", "--map", "--format=json", "-",
                                                     stdin=function(body)).stdout)
                    self.assertNotIn("none", [each["bounds"] for each in report["kernels"]])

    def test_blocks_may_come_in_any_order(self):
        text = function("cf.br ^b\n^a:\n%y = arith.negf %z : f32\nreturn\n"
                        "^b:\n%z = arith.negf %x : f32\ncf.br ^a\n^c:")
        self.assertIn("arith.negf %z", self.loopmap("lower", "--keep-text", "-", stdin=text).stdout)
        self.assertEqual(self.rules(text), [])


OVERRUN = """scf.forall (%j) in (5) {
      %u = memref.load %m[%j] : memref<4xf32>
    } {mapping = [#gpu.thread<x>]}"""


def wrapped(first, wrapper="acme.executable @e", op="acme.func"):
    return f"""{wrapper} {{
  {op} @first(%m: memref<4xf32>, %c: i1) {{
    {first}
    acme.return
  }}
  {op} @second(%m: memref<4xf32>) {{
    {OVERRUN}
    acme.return
  }}
}}
"""


class HalfTypedOps(ScratchTest):
    def test_results_on_the_line_above_a_launch(self):
        launch = ("gpu.launch blocks(%a, %b, %c) in (%d = %n, %e = %n, %f = %n) "
                  "threads(%g, %h, %i) in (%j = %n, %k = %n, %l = %n) {\ngpu.terminator\n}")
        for line in ["%r =", "  %r, %s = // soon"]:
            with self.subTest(line):
                found = self.findings("-", stdin=function(f"{line}\n{launch}"))
                self.assertEqual([(each["message"], each["start"]["line"]) for each in found],
                                 [("this op is not complete", 2)])


class UnknownOps(ServerTest):
    def test_a_clause_may_start_a_line(self):
        for clause in ["case 0 {", "case %c {", 'when "a" {', "case 0, 1 {"]:
            with self.subTest(clause):
                file = self.open(wrapped(
                    f"%r = acme.switch %c -> f32\n    {clause}\n      acme.yield\n    }}\n"
                    "    default {\n      acme.yield\n    }\n    %s = arith.negf %r : f32"))
                self.assertEqual([rule for rule, _ in file.problems()], ["out-of-bounds"])

    def test_an_undefined_operand_is_an_error(self):
        for op in ["acme.put %c, %oops : i1", "acme.put %m[%oops] {flag = 1}",
                   "acme.loop init(%a = %oops) {\n      acme.yield %a\n    }"]:
            with self.subTest(op):
                self.assertEqual(self.open(wrapped(op)).problems()[:-1], [("syntax", "%oops")])
        for op in ["acme.loop %i {\n      acme.yield %i\n    }", "acme.map (%a) { yield %a }",
                   "acme.each %i in %m {}"]:
            with self.subTest(op):
                self.assertEqual(self.open(wrapped(op)).problems()[:-1], [])

    def test_a_missing_brace_is_blamed_and_costs_the_neighbours_nothing(self):
        for wrapper in ["module", "acme.module", "acme.executable private @e target(<\"x\">)"]:
            for op in ["acme.func", "acme.kernel public"]:
                for text, last, line in [
                    (wrapped("acme.if %c {\n      acme.ping", wrapper, op), "acme.ping", 8),
                    (wrapped("acme.ping", wrapper, op).replace("return\n  }", "return", 1),
                     "acme.return", 6),
                ]:
                    with self.subTest(text):
                        file = self.open(text)
                        self.assertEqual(
                            [(each["code"], file.at(each["range"]), each["range"]["start"]["line"])
                             for each in file.diagnostics() if each["severity"] == 1],
                            [("syntax", last, 3), ("out-of-bounds", "memref.load", line)])

    def test_a_function_in_the_generic_form_is_checked_in_an_unknown_module(self):
        generic = mlir_opt(function(OVERRUN), "--mlir-print-op-generic").stdout.splitlines()[1:-2]
        file = self.open("\n".join(["acme.module {", "  acme.export @f", *generic, "}"]))
        self.assertEqual([rule for rule, _ in file.problems()], ["out-of-bounds"])

    def test_an_unknown_module_may_use_the_values_around_it(self):
        file = self.open("%c = acme.constant : i32\nacme.region @r {\n  acme.begin\n"
                         "  %d = arith.addi %c, %c : i32\n}\n")
        self.assertEqual(file.problems(), [])
        self.assertEqual(len(file.request("references", "%|c =")), 3)

    def test_a_brace_too_many_is_blamed(self):
        file = self.open(wrapped("acme.ping\n    }"))
        self.assertEqual(file.problems(), [("syntax", "}"), ("out-of-bounds", "memref.load")])


class OtherProjects(ScratchTest):
    """Each text is valid in the project that has its ops."""

    def test_nothing_is_an_error_and_the_code_around_is_checked(self):
        overrun = "%c9 = arith.constant 9 : index\n  %x = memref.load %m[%c9] : memref<4xf32>"
        head = "(%m: memref<4xf32>, %n: index)"
        launch = f"""scf.forall (%i) in (2) {{
  {overrun}
  }} {{mapping = [#gpu.thread<x>]}}"""

        def inside(text):
            return f"func.func @k{head} {{\n  {text}\n  {launch}\n  return\n}}\n"

        for text in [
            "acme.func private @g(%a: f32) -> %a\nacme.func @h(%a: f32) -> %a as i32\n"
            + inside(""),
            f"acme.func @k{head} -> (f32, %m) {{\n  {launch}\n  acme.return\n}}",
            f"acme.test @k{head} {{\n  {launch}\n}}",
            f"acme.func @k{head} {{\n  {launch}\n  return %n : tile<i32>\n}}",
            "acme.global @d : !acme.device = #acme.target\n" + inside(""),
            inside("%r = acme.pack slices({\n    [0, 4] = %n\n  }) : index"),
            inside("acme.run(%n) : (index) -> (%n, %n) = (%own: index) {\n    acme.end\n  }"),
            inside('%p = "acme.cast"(%n) : (index) -> memref<?x!llvm.ptr>'),
            inside("nvvm.barrier\n  acme.wait"),
            inside('%a = acme.id : f32 loc(callsite(\n  "f"("a":1:1)\n  at "g"("b":1:1)))'),
            inside("%a = arith.addi %n, %n : index loc(#at)") + "#at = #acme.place<3>",
            inside("acme.link {to = #acme.url<first,\n    at = [http://a.b/c]>}"),
            inside("acme.stage {\n  ^entry(%u: memref<4xf32, #acme.space>):\n    acme.end\n  }"),
            "func.func private @g()\n" + inside(
                '"acme.wrap"() ({\n    func.call @g() : () -> ()\n  }) : () -> ()'),
        ]:
            with self.subTest(text):
                self.assertEqual(self.rules(text), ["out-of-bounds"])

    def test_without_such_a_project_a_memref_holds_no_pointer(self):
        foreign = 'func.func @a(%p: memref<?x!llvm.ptr>) {\n  acme.use %p\n  return\n}\n'
        plain = "func.func private @b(memref<?x!llvm.ptr>)\n"
        self.assertEqual(self.rules(foreign), [])
        self.assertEqual(self.rules(foreign + plain), ["syntax"])


class FixAll(ServerTest):
    def request(self, file, **context):
        return file.request("codeAction", range=file.whole_range(),
                            context={"diagnostics": [], **context})

    def test_it_gives_what_the_command_gives(self):
        text = LEGACY.replace("memref.store", "store").replace("\n", "\r\n")
        file = self.open("// é\r\n" + text)
        self.assertNotIn("source.fixAll.loopmap", [each["kind"] for each in self.request(file)])
        [action] = self.request(file, only=["source.fixAll"])
        file.apply(action["edit"])
        self.assertEqual(file.problems(), [])
        self.assertEqual(mlir_opt(file.text).stderr, "")
        self.assertEqual(file.text.count("\r\n"), text.count("\n") + 1)
        self.assertEqual(self.request(file, only=["source.fixAll"]), [])

    def test_a_finding_names_the_line_that_mlir_rejects(self):
        file = self.open(function("scf.forall (%i, %j) in (4, 4) {\n"
                                  "} {mapping = [#gpu.thread<x>]}"))
        self.assertEqual([(each["range"]["start"]["line"], each["data"])
                          for each in file.diagnostics()], [(2, {"rejectedLine": 1})])


if __name__ == "__main__":
    unittest.main()
