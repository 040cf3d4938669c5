"""Dialects that are learnt from a project's TableGen, and the fixes that adopt them."""

import json
import os
import unittest

from cli_support import ScratchTest, entry
from editor import CAPABILITIES, Client, ServerTest

BASE = """#ifndef RT_BASE
#define RT_BASE
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/FunctionInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "mlir/Interfaces/ViewLikeInterface.td"
def Rt_Dialect : Dialect { let name = "rt"; }
class Rt_Op<string name, list<Trait> traits = []> : Op<Rt_Dialect, name, traits>;
def Rt_Token : TypeDef<Rt_Dialect, "Token"> {
  let mnemonic = "token";
  let summary = "Stands for work in flight";
}
#endif
"""
OPS = """include "rt/Base.td"
def Rt_RoundOp : Rt_Op<"round", [Pure]> {
  let summary = "Rounds a value to the nearest step";
  let arguments = (ins F32:$value, F32:$step, OptionalAttr<I32Attr>:$mode);
  let results = (outs F32:$result);
  let assemblyFormat = "$value `by` $step (`mode` $mode^)? attr-dict";
}
def Rt_CopyOp : Rt_Op<"copy"> {
  let arguments = (ins Arg<MemRefOf<[F32]>, "", [MemWrite]>:$to,
                       Arg<AnyMemRef, "", [MemRead]>:$from, Variadic<Index>:$at);
  let assemblyFormat = "$from `[` $at `]` `into` $to attr-dict `:` type($from) `,` type($to)";
}
def Rt_WaitOp : Rt_Op<"wait"> {
  let arguments = (ins Rt_Token:$token, Type<CPred<"isOurs($_self)">>:$queue);
  let assemblyFormat = "$token `on` custom<Queue>($queue, type($queue)) attr-dict";
}
def Rt_WhenOp : Rt_Op<"when", [RecursiveMemoryEffects, NoTerminator]> {
  let regions = (region AnyRegion:$body);
  let assemblyFormat = "$body attr-dict";
}
def Rt_ViewOp : Rt_Op<"view", [Pure, ViewLikeOpInterface, SameOperandsAndResultType]> {
  let arguments = (ins AnyMemRef:$source);
  let results = (outs AnyMemRef:$result);
  let assemblyFormat = "$source attr-dict `:` type($source)";
}
def Rt_RunOp : Rt_Op<"run"> {
  let arguments = (ins FlatSymbolRefAttr:$callee);
  let assemblyFormat = "$callee attr-dict";
}
def Rt_KernelOp : Rt_Op<"kernel", [FunctionOpInterface]> {
  let regions = (region AnyRegion:$body);
}
def Rt_ReturnOp : Rt_Op<"return", [Terminator]> { let assemblyFormat = "attr-dict"; }
"""
ROW = "memref<64xf32>"
# A dialect whose types and attributes are all in TableGen.
GEN = """include "rt/Base.td"
def Gen : Dialect {
  let name = "gen";
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
}
def Mode : I32EnumAttr<"Mode", "", [I32EnumAttrCase<"Fast", 0, "fast">,
                                    I32EnumAttrCase<"Exact", 1, "exact">]>;
def ModeAttr : EnumAttr<Gen, Mode, "mode"> { let assemblyFormat = "`<` $value `>`"; }
def KindAttr : EnumAttr<Gen, Mode, "kind">;
class Holder<string name, AttrOrTypeParameter held> : AttrDef<Gen, name> {
  let mnemonic = name;
  let parameters = (ins held:$value);
  let assemblyFormat = "`<` $value `>`";
}
def ModesAttr : Holder<"modes", ArrayRefParameter<"Mode">>;
def MaybeAttr : Holder<"maybe", OptionalParameter<"std::optional<Mode>">>;
def Queue : TypeDef<Gen, "Queue"> { let mnemonic = "queue"; }
def Bits : TypeDef<Gen, "Bits"> { let mnemonic = "bits"; let hasCustomAssemblyFormat = 1; }
def SetOp : Op<Gen, "set"> {
  let arguments = (ins Mode:$plain, OptionalAttr<ModeAttr>:$mode, OptionalAttr<I32Attr>:$n);
  let assemblyFormat = "$plain (`or` $mode^)? `,` $n attr-dict";
}
def BitsOp : Op<Gen, "bits"> {
  let results = (outs Bits:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}
def CallOp : Op<Gen, "call"> {
  let arguments = (ins Variadic<AnyType>:$values, Optional<Index>:$place);
  let results = (outs Variadic<AnyType>:$out);
  let assemblyFormat = "`[` $values `]` attr-dict `:` type($out) (`loc` `(` $place^ `)`)?";
}
def PassOp : Op<Gen, "pass"> {
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "`...` $values attr-dict `:` type($values)";
}
def PackageOp : Op<Gen, "package", [SymbolTable]> { let regions = (region AnyRegion:$body); }
def Use : I32BitEnumAttr<"Use", "", [I32BitEnumAttrCaseBit<"rd", 0>,
                                     I32BitEnumAttrCaseBit<"wr", 1>]>;
def UseAttr : EnumAttr<Gen, Use, "use"> { let assemblyFormat = "`<` $value `>`"; }
def TaskOp : Op<Gen, "task"> {
  let arguments = (ins Optional<Index>:$size, UnitAttr:$eager, OptionalAttr<UseAttr>:$use);
  let assemblyFormat = "oilist(`size` `(` $size `)` | `eager` $eager | `use` $use) attr-dict";
}
def PairOp : Op<Gen, "pair"> {
  let arguments = (ins F32:$left, F32:$right);
  let assemblyFormat = "operands attr-dict";
}
def BindOp : Op<Gen, "bind"> {
  let arguments = (ins Index:$at, F32:$name, F32:$value);
  let assemblyFormat = "$at $name `=` $value attr-dict";
}
def TestOp : Op<Gen, "test", [NoTerminator]> { let regions = (region AnyRegion:$body); }
"""


def kernel(body):
    return f"""func.func @k(%a: {ROW}, %b: {ROW}, %n: memref<4xi8>, %v: f32, %w: !rt.token)
    attributes {{gpu.known_block_size = array<i32: 64, 1, 1>}} {{
  %t = gpu.thread_id x
  %own = memref.alloca() : {ROW}
  {body}
  memref.store %v, %a[%t] : {ROW}
  return
}}
"""


def write_project(folder, ops=OPS):
    (folder / "include/rt").mkdir(parents=True, exist_ok=True)
    (folder / "include/rt/Base.td").write_text(BASE)
    (folder / "include/rt/Ops.td").write_text(ops)


class Learnt(ScratchTest):
    def setUp(self):
        super().setUp()
        os.environ["XDG_CACHE_HOME"] = str(self.folder / ".cache")
        write_project(self.folder)
        self.write(".loopmap.json", {"dialects": ["include"]})

    def report(self, text, *flags):
        self.write("a.mlir", text)
        done = self.loopmap("check", "--format", "json", *flags, "a.mlir", status=None)
        return json.loads(done.stdout)

    def messages(self, body, *flags):
        return [d["message"] for d in self.report(kernel(body), *flags)["diagnostics"]]

    def races(self, body):
        return self.report(kernel(body))["kernels"][0]["races"]

    def test_valid_ops_give_no_finding(self):
        for body in [
            "%r = rt.round %v by %v mode 3 {fast}\n %s = arith.negf %r : f32",
            '%r = "rt.round"(%v, %v) : (f32, f32) -> f32',
            f"rt.copy %n[%t, %t]\n    into %own : memref<4xi8>, {ROW} loc(unknown)",
            "%r = rt.round %v by %v\n  mode 3",
            "%r = rt.round %v by\n  %v",
            "rt.wait %w on whatever(%t) its C++ takes",
            "rt.kernel %v applies rt.round across [1] : f32",
            "rt.kernel (%i) in (%size = %t) args(%x = %v)",
        ]:
            self.assertEqual(self.messages(body), [], body)

    def test_faults_are_errors(self):
        for body, message in [
            ("%r = rt.ruond %v by %v", "did you mean 'rt.round'?"),
            ("%r = rt.round %v", "takes 2 operands, and is given 1"),
            ('%r = "rt.round"(%v) : (f32) -> f32', "takes 2 operands, and is given 1"),
            ("%v = rt.round %v by %v", "redefinition of SSA value '%v'"),
            (f"%c = rt.view %a : {ROW} more", "ends before this"),
            (f"rt.copy %a[] into %own : !rt.token, {ROW}", "but this is 'memref<64xf32>'"),
            ("%r:2 = rt.round %v by %v", "has 1 result, and is given 2"),
            ("%r = rt.round %v bye %v", "expects 'by' here"),
            ('"rt.round"(%v, %v) : (f32, f32) -> ()', "has 1 result, and is given 0"),
            ('"rt.when"() : () -> ()', "has 1 region, and is given 0"),
            ("rt.copy %a[] into %own", "expects ':' after this"),
            ("%r = rt.round %t by %v", "'value' of 'rt.round' must be 32-bit float"),
            (f"rt.copy %a[] into %n : {ROW}, memref<4xi8>", "'to' of 'rt.copy' must be memref of"),
            ("rt.wait %v on %t", None),
            (f"rt.copy %n[] into %own : {ROW}, {ROW}", "but this is 'memref<4xi8>'"),
            ('"rt.wait"(%v, %t) : (f32, index) -> ()', "must be !rt.token"),
            ("%r = rt.round %v by %v\n %s = arith.addi %r, %r : i32", "different type"),
        ]:
            found = self.messages(body)
            self.assertEqual(len(found), message is not None, (body, found))
            self.assertTrue(not message or message in found[0], (body, found))

    def test_enums_types_and_attributes(self):
        self.write("include/rt/Gen.td", GEN)
        for body, message, fix in [
            ("gen.set fast or <exact>, 3 {a = #gen.mode<fast>, b = #gen<kind exact>}", None, None),
            ('gen.set "fast" or #gen.mode<exact>, {t = !gen.queue, u = !gen.unlike}', None, None),
            # The parsers of these are in C++, which may know more.
            ("rt.run @k {t = !rt.tokens}\n %x = gen.bits : i32", None, None),
            ("%x:2 = gen.call [%v] : f32, i32 loc(%t)\n gen.pass ... %v : f32", None, None),
            ("%x = gen.call [%v] : f32, i32", "each of its 1 results, and is given 2", None),
            ("gen.pass ... %v, %v : f32", "each of its 2 operands, and is given 1", None),
            ("gen.task use <rd|wr> eager size(%t) {a = #gen.use<rd | wr>}", None, None),
            ("gen.bind %t\n  %v = %v\n  %x = arith.negf %v : f32", None, None),
            ("gen.task size(%t)\n  %v = %v", "and is given 3", None),
            ("gen.task size(%t) eager size(%t)", "takes its clause 'size' only once", None),
            ("gen.task eager eager", "takes its clause 'eager' only once", None),
            ("gen.pair %v, %v", None, None),
            ("gen.pair %v", "'gen.pair' takes 2 operands, and is given 1", None),
            ("gen.task use <>", "'gen.task' needs one of rd, wr", None),
            ("gen.set fast or <fast|exact>,", "'gen.set' takes only one of fast, exact", None),
            ("gen.set fast | exact,", "'gen.set' expects ',' here", None),
            ("gen.set fast, {a = #gen.mode<fast|exact>}", "'#gen.mode' takes only one", None),
            ("gen.set fast, {a = #gen.mode<>}", "'#gen.mode' needs one of", None),
            ("gen.set fast, {a = #gen.modes<fast, exact>, b = #gen.maybe<>}", None, None),
            ("gen.set fsat,", "'gen.set' has no case 'fsat'; it takes fast, exact", "fast"),
            ("gen.set fast or <slow>,", "'gen.set' has no case 'slow'", None),
            ("gen.set fast, {a = #gen.mode<exakt>}", "'#gen.mode' has no case 'exakt'", "exact"),
            ("gen.set fast, {a = #gen<kind slow>}", "'#gen.kind' has no case 'slow'", None),
            ("gen.set fast, {a = #gen.mdoe<fast>}", "no attribute '#gen.mdoe'", "#gen.mode"),
            ("gen.set fast, {t = !gen.qeue}", "no type '!gen.qeue'", "!gen.queue"),
        ]:
            with self.subTest(body):
                found = self.report(kernel(body))["diagnostics"]
                self.assertEqual(len(found), message is not None, found)
                if message:
                    self.assertIn(message, found[0]["message"])
                    self.assertEqual([each["title"] for each in found[0]["fixes"]],
                                     [f"Change to '{fix}'"] if fix else [])

    def test_a_module_is_known_by_its_trait(self):
        self.write("include/rt/Gen.td", GEN)
        twice = 'gen.package "p" {\n' + f"  memref.global @g : {ROW}\n" * 2 + "}"
        self.assertIn("redefinition of symbol", self.report(twice)["diagnostics"][0]["message"])

    def test_only_a_function_that_needs_a_terminator_lacks_one(self):
        self.write("include/rt/Gen.td", GEN)
        text = "OP @k(%v: f32) {\n  %x = arith.negf %v : f32\n}"
        self.assertEqual(self.rules(text.replace("OP", "gen.test")), [])
        unended = kernel("").replace("func.func", "gen.test").replace("return", "")
        self.assertEqual(self.report(unended)["kernels"][0]["verdict"], "proven")
        self.assertEqual(self.rules(text.replace("OP", "rt.kernel")), ["syntax"])

    def test_a_guessed_type_gives_no_error(self):
        found = self.messages("%x = other.make : i64\n %r = rt.round %x by %v")
        self.assertRegex("".join(found), "^Loopmap does not know the dialect 'other'[^;]*$")

    def test_effects_come_from_the_traits(self):
        self.assertEqual(self.races("%r = rt.round %v by %v"), "none")
        self.assertEqual(self.races(f"rt.copy %b[] into %own : {ROW}, {ROW}"), "none")
        self.assertEqual(self.races(f"rt.copy %own[] into %b : {ROW}, {ROW}"), "unknown")
        self.assertEqual(self.races(f"rt.copy %a[] into %own : {ROW}, {ROW}"), "unknown")
        self.assertEqual(self.races("rt.wait %w on %t"), "unknown")
        self.assertEqual(self.races("rt.when {\n %x = arith.negf %v : f32\n }"), "none")
        view = f"%c = rt.view SOURCE : {ROW}\n %x = memref.load %c[%t] : {ROW}"
        self.assertEqual(self.races(view.replace("SOURCE", "%b")), "none")
        self.assertEqual(self.races(view.replace("SOURCE", "%a")), "unknown")

    def test_a_region_that_may_elect_threads_proves_no_barrier(self):
        (found,) = self.report(kernel("rt.when {\n gpu.barrier\n }"))["kernels"]
        self.assertEqual(found["verdict"], "not decided")

    def test_a_region_that_cannot_be_read_is_not_pure(self):
        body = "rt.when {\n ^a:\n other.write %a\n ^a:\n other.end\n }"
        self.assertEqual(self.races(body), "unknown")
        self.assertIn("cannot read what is in the braces", "".join(self.messages(body)))

    def test_a_function_is_known_by_its_trait(self):
        text = f"""rt.kernel @k(%a : {ROW}, %v : f32) {{
          %t = gpu.thread_id x
          memref.store %v, %a[%t] : {ROW}
          rt.return
        }}"""
        (found,) = self.report(text, "--block", "64")["kernels"]
        self.assertEqual((found["function"], found["verdict"]), ("k", "proven"))

    def test_a_nest_of_pure_ops_is_mapped_and_lowered(self):
        text = f"""func.func @f(%a: {ROW}, %v: f32) {{
  affine.parallel (%i) = (0) to (64) {{
    %x = memref.load %a[%i] : {ROW}
    %r = rt.round %x by %v
    memref.store %r, %a[%i] : {ROW}
  }}
  return
}}
"""
        for policy in "--map", "--map=auto":
            lowered = self.loopmap("lower", policy, self.write("a.mlir", text)).stdout
            self.assertRegex(lowered, r"gpu.launch(.|\n)*%\w+ = rt.round %\w+ by %v\n")
            self.assertEqual(self.report(lowered)["kernels"][0]["verdict"], "proven")
        mapping = f"}} {{mapping = [{entry('thread_x')}]}}\n  return"
        unknown = text.replace("round %x by", "other %x by")
        self.write("a.mlir", unknown.replace("}\n  return", mapping))
        self.loopmap("lower", "a.mlir", status=1)

    def test_every_kind_of_path(self):
        (self.folder / ".loopmap.json").unlink()
        self.write("build/tablegen_compile_commands.yml",
                   f'--- !FileInfo:\n  filepath: "{self.folder}/include/rt/Ops.td"\n'
                   f'  includes: "{self.folder}/include;/nowhere"\n')
        for path in "include/rt/Ops.td", ".", "build/tablegen_compile_commands.yml":
            self.assertEqual(self.messages("%r = rt.round %v by %v", "--dialects", path), [])
        done = self.loopmap("check", "--dialects", "nowhere", "a.mlir", status=2)
        self.assertIn("'nowhere' does not exist", done.stderr)

    def test_parts_that_only_parse_together(self):
        self.write("include/rt/More.td", 'def Rt_MoreOp : Rt_Op<"more", [Pure]>;')
        self.write("include/rt/All.td", 'include "rt/Ops.td"\ninclude "rt/More.td"')
        self.assertEqual(self.messages("rt.more"), [])
        self.write("include/rt/More.td", 'def Rt_MoreOp : Rt_PureOp<"more">;')
        self.write("include/rt/All.td", 'include "rt/Ops.td"\n'
                   'class Rt_PureOp<string name> : Rt_Op<name, [Pure]>;\ninclude "rt/More.td"')
        self.assertEqual(self.messages("rt.more"), [])

    def test_a_file_that_includes_itself_keeps_its_ops(self):
        self.write("include/rt/Back.td", '\ninclude "rt/Ops.td"')
        for name, place in ("rt/Ops.td", ("Ops.td", 1)), ("Back.td", ("Back.td", 2)):
            write_project(self.folder, f'include "{name}"\n' + OPS)
            report = self.report(kernel("%r = rt.round %v by %v"))
            (found,) = report["diagnostics"]
            self.assertIn("includes itself", found["message"])
            self.assertEqual((os.path.basename(found["file"]), found["start"]["line"]), place)
            self.assertEqual(report["kernels"][0]["races"], "none")

    def test_an_op_that_two_files_define_differently_is_unknown(self):
        self.write("include/old/Ops.td", OPS.replace('"wait">', '"wait", [Pure]>'))
        self.assertEqual(self.races("rt.wait %w on %t"), "unknown")
        self.assertIn("defines 'rt.wait' differently", self.messages("rt.wait %w on %t")[0])

    def test_an_op_of_a_file_that_is_left_out_is_no_near_miss(self):
        self.write(".loopmap.json", {"dialects": ["include/rt/Ops.td"]})
        self.write("include/rt/More.td", 'include "rt/Base.td"\ndef M : Rt_Op<"rounds">;')
        self.assertEqual(self.rules(kernel("rt.rounds")), [])

    def test_a_name_that_is_not_written_in_its_dialect(self):
        named = BASE.replace('Dialect { let name = "rt"; }', "Dialect;")
        named = named.replace("def Rt_Dialect", 'let name = "rt" in def Rt_Dialect')
        self.write("include/rt/Base.td", named)
        self.assertEqual(self.messages("%r = rt.round %v by %v"), [])

    def test_a_faulty_let_does_not_change_the_next_op(self):
        faulty = OPS.replace("def Rt_RoundOp", "let traits = [Nope] in\ndef Rt_RoundOp")
        write_project(self.folder, faulty)
        self.assertEqual(self.races("%r = rt.round %v by %v"), "unknown")

    def test_a_byte_order_mark_and_crlf(self):
        self.write("include/rt/Ops.td", "\ufeff" + OPS.replace("\n", "\r\n"))
        self.assertEqual(self.messages("%r = rt.round %v by %v"), [])

    def test_the_cache_follows_an_included_file(self):
        self.assertEqual(self.races("%r = rt.round %v by %v"), "none")
        self.assertTrue(list((self.folder / ".cache/loopmap/dialects").glob("llvmcache-*")))
        self.write("include/rt/Base.td", BASE.replace("name, traits>", "name, []>"))
        self.assertEqual(self.races("%r = rt.round %v by %v"), "unknown")

    def test_a_faulty_file_costs_only_its_op(self):
        for old, new, line in [
            ('"copy">', '"copy", [NoSuchTrait]>', 8),
            ("Variadic<Index>:$at);", "Variadic<Index>:$at)", 11),
            ('"copy">', '"copy", ?>', 8),
            ("$from `[`", "$nope `[`", 8),
            ('type($to)";\n}', 'type($to)";', 12),
        ]:
            write_project(self.folder, OPS.replace(old, new))
            report = self.report(kernel("%r = rt.round %v by %v\n rt.when {\n }"))
            self.assertEqual([(d["file"], d["start"]["line"], d["severity"])
                              for d in report["diagnostics"]],
                             [("include/rt/Ops.td", line, "warning")])
            self.assertEqual(report["kernels"][0]["races"], "none")

    def test_a_missing_name_costs_the_ops_that_use_it(self):
        lost = "".join(f'def Lost{n} : Rt_Op<"lost{n}", [Nope]>;\n' for n in range(40))
        write_project(self.folder, OPS.replace("def Rt_RoundOp", lost + "def Rt_RoundOp"))
        self.assertEqual(self.races("%r = rt.round %v by %v"), "none")

    def test_a_file_with_no_foreign_op_parses_no_tablegen(self):
        self.assertEqual(self.messages(""), [])
        self.assertFalse((self.folder / ".cache").exists())


class Adoption(ScratchTest):
    def test_a_run_has_one_line_for_a_dialect(self):
        write_project(self.folder)
        for name in "ab":
            self.write(f"{name}.mlir", kernel("rt.when {\n }"))
        self.assertRegex(self.loopmap("check", ".").stdout,
                         r'^a.mlir:5:3: info\[unknown-dialect\]: .*; add "include/rt/Ops.td" to '
                         r'"dialects" in .loopmap.json\n$')
        report = json.loads(self.loopmap("check", "--format", "json", ".").stdout)
        self.assertEqual(len(report["diagnostics"]), 2)

    def test_settings_may_have_comments_and_trailing_commas(self):
        self.write(".loopmap.json", '// Ours.\n{"exclude": ["a//b", /* and */ "c",],\n'
                                    ' "ops": {"rt.x": "pure",}, // Last.\n}')
        self.assertEqual(self.loopmap("check", "-", stdin=kernel("rt.x")).stdout, "")
        self.write(".loopmap.json", '{"exclude": [,]}')
        self.loopmap("check", "-", stdin=kernel(""), status=2)

    def test_later_syntax_is_one_info_unless_a_release_is_set(self):
        text = kernel("gpu.barrier memfence []\n gpu.barrier memfence []")
        self.assertEqual(self.loopmap("check", "--format", "concise", "-", stdin=text)
                         .stdout.count("info[syntax]"), 1)
        self.assertEqual(self.rules(text, "--mlir-version", "22"), ["syntax", "syntax"])

    def test_later_syntax_with_no_row_is_known_by_its_kind(self):
        load = f"%x = vector.load %a[%t] ATTRIBUTES : {ROW}, vector<1xf32>"
        for body, verdict in [
            (load.replace("ATTRIBUTES", "alignment = 4"), "proven"),
            (load.replace("ATTRIBUTES", "<{nontemporal = true}>"), "proven"),
            (load.replace("ATTRIBUTES", "<alignment = 4, nontemporal = true>"), "proven"),
            (load.replace("ATTRIBUTES", "alignment(4) nontemporal(true)"), "proven"),
            (load.replace("ATTRIBUTES", "alignment = 4 {own = 1}"), "proven"),
            (load.replace("ATTRIBUTES", "alignment 4"), "not decided"),
            (f"%x = memref.load %a[%t] nontemporal : {ROW}", "proven"),
            (f"%x = memref.load %a[%t] alignment(4) invariant(true) : {ROW}", "proven"),
            ("%x = ub.poison : !gpu.named_barrier", "proven"),
            ("xegpu.fence memory_kind = global, fence_scope = cluster", "proven"),
            ("%x = ub.poison : !amdgpu.later_handle<4>", "proven"),
            ("%x = memref.alloca() : memref<4xf32, #gpu.address_space<constant>>", "proven"),
        ]:
            with self.subTest(body):
                text = kernel("\n".join(body.replace("%x", f"%x{n}") for n in range(25)))
                text = text.replace(", %w: !rt.token", "")
                report = json.loads(self.loopmap("check", "--format=json", "-", stdin=text).stdout)
                self.assertEqual([each["severity"] for each in report["diagnostics"]
                                  if each["rule"] == "syntax"], ["info"])
                self.assertEqual(report["kernels"][0]["verdict"], verdict)
                self.assertIn("syntax", self.rules(text, "--mlir-version", "22"))

    def test_a_slip_is_not_taken_for_later_syntax(self):
        for body in [
            f"%x = vector.load %a[%t] alingment = 4 : {ROW}, vector<1xf32>",
            "xegpu.fence memory_kind = global, fence_scope = workgrop",
            f"%x = memref.alloca() alignment = : {ROW}",
            f'%x = vector.load %a[%t] alignment = "x" : {ROW}, vector<1xf32>',
            f"%x = vector.load %a[%t, %t] alignment = 4 : {ROW}, vector<1xf32>",
            f"%x = memref.load %a[%t, %t] nontemporal : {ROW}",
            "%x = arith.constant value : f32",
            "%x = arith.cmpi greater, %t, %t : index",
            "%x = ub.poison : !nvgpu.mbarrier.tokn",
            "%x = memref.alloca() : memref<4xf32, #gpu.address_space<shared>>",
            "%x = vector.load %a[%nowhere] alignment = 4 : memref<64xf32>, vector<1xf32>",
        ]:
            self.assertEqual(self.rules(kernel(body)), ["syntax"], body)

    def test_shapes_of_a_later_release(self):
        def load(block, result, attributes=""):
            type = f"!xegpu.tensor_desc<{block}>"
            return f"""func.func @f(%d: {type}) {{
              %x = xegpu.load_nd %d {attributes} : {type} -> vector<{result}xf16>
              return
            }}"""

        def spirv(capability, more=""):
            return f"""spirv.module Physical64 OpenCL
                requires #spirv.vce<v1.0, [{capability}], []> {{
              spirv.func @f(%n: i32) "None" {{
                %x = spirv.Constant dense<0.0> : vector<64xf32>
                {more}
                spirv.Return
              }}
            }}"""

        pair = "32x16xf16, #xegpu.block_tdesc_attr<array_length = 2>"
        words = "{transpose = array<i64: 1, 0>, transpose_bit_width = 32 : i32}"
        for text in (load(pair, "64x16"), load("8x32xf16", "16x8x2", words),
                     spirv("VectorAnyINTEL", "%y = spirv.FAdd %x, %x : vector<64xf32>")):
            self.assertEqual(self.rules(text), [], text)
            self.assertIn("syntax", self.rules(text, "--mlir-version", "22"))
        for text in (load(pair, "32x32"), load(pair, "48x16"), load("32x16xf16", "64x16"),
                     load("8x32xf16", "16x8x2", "{transpose = array<i64: 1, 0>}"), spirv("Kernel"),
                     spirv("VectorAnyINTEL", "%y = spirv.FAdd %n, %n : i32")):
            self.assertEqual(self.rules(text), ["syntax"], text)

    def test_aliases_and_attributes_of_an_unknown_op(self):
        def messages(body):
            text = "!cell = f32\n#mode = 3\n" + kernel(body)
            return [each["message"] for each in self.findings("-", stdin=text)]

        self.assertEqual(messages("acme.put %v {a = #mode, b = #acme.raw<!x = >} : !cell"), [])
        self.assertEqual(messages("acme.put %v : !cel"), ["undefined symbol alias id 'cel'"])
        self.assertEqual(messages("%x = acme.get : tensor<4xf32, #mod>"),
                         ["undefined symbol alias id 'mod'"])
        self.assertEqual(messages("acme.put %v {a = } : f32"), ["expected attribute value"])

    def test_an_unknown_op_of_an_upstream_dialect_is_an_error_only_as_a_near_miss(self):
        self.assertEqual(self.rules(kernel("%x = arith.flush_denormals %v : f32")), [])
        for op in "arith.ngef", "math.epx", "vector.brodcast", "llvm.fnegg":
            self.assertEqual(self.rules(kernel(f"%x = {op} %v : f32")), ["syntax"], op)


class Editor(ServerTest):
    def setUp(self):
        super().setUp()
        write_project(self.folder)
        self.settings = self.folder / ".loopmap.json"

    def announce(self, path):
        self.client.notify("workspace/didChangeWatchedFiles",
                           {"changes": [{"uri": path.as_uri(), "type": 2}]})

    def execute(self, file, action):
        self.client.request("workspace/executeCommand", action["command"])
        self.announce(self.settings)
        return file.diagnostics()

    def test_documentation_completion_signature_and_definition(self):
        self.settings.write_text('{"dialects": ["include"]}')
        file = self.open(kernel("%r = rt.round %v by %v"))
        self.assertIn("nearest step", file.hover("rt.ro|und"))
        self.assertIn("work in flight", file.hover("!rt.to|ken"))
        labels = [item["label"] for item in file.request("completion", "= rt.|round")["items"]]
        self.assertEqual(labels, "copy kernel return round run view wait when".split())
        signature = file.request("signatureHelp", "by |%v")
        self.assertIn("%value by %step", signature["signatures"][0]["label"])
        self.assertEqual(signature["activeParameter"], 1)
        for place, name, line in ("rt.ro|und", "Ops.td", 1), ("!rt.to|ken", "Base.td", 12):
            (found,) = file.request("definition", place)
            self.assertEqual((found["uri"], found["range"]["start"]["line"]),
                             ((self.folder / "include/rt" / name).as_uri(), line))

    def test_the_flag_of_the_server(self):
        self.client = Client(["loopmap", "lsp", "--dialects", str(self.folder / "include")])
        self.addCleanup(self.client.close)
        self.client.initialize(CAPABILITIES)
        self.assertEqual(self.open(kernel("%r = rt.round %t by %v")).problems(), [("syntax", "%t")])

    def test_a_saved_file_applies(self):
        self.settings.write_text('{"dialects": ["include"]}')
        file = self.open(kernel("%r = rt.round %t by %v"))
        self.assertEqual(file.problems(), [("syntax", "%t")])
        ops = self.folder / "include/rt/Ops.td"
        ops.write_text(OPS.replace("F32:$value", "Index:$value").replace("NoTerminator", "Nope"))
        self.announce(ops)
        self.assertEqual(file.problems(), [])
        (fault,) = self.client.diagnostics(ops.as_uri(), None)
        self.assertEqual(fault["range"]["start"]["line"], 16)

    def test_fixes_add_a_dialect_and_declare_an_op(self):
        self.settings.write_text('{\n  // Ours.\n  "target": "sm_90"\n}\n')
        file = self.open(kernel("rt.when {\n }\n  other.sync"))
        self.assertEqual(len(file.diagnostics()), 2)
        learn = file.actions("rt.wh|en")["Learn the dialect 'rt' from include/rt/Ops.td"]
        self.assertEqual(len(self.execute(file, learn)), 1)
        title = "Declare 'other.sync' as 'gpu.barrier' in .loopmap.json"
        declare = file.actions("other.sy|nc")[title]
        left = self.execute(file, declare)
        self.assertEqual([each for each in left if each["code"] == "unknown-dialect"], [])
        self.assertEqual(self.settings.read_text(),
                         '{\n  "ops": {"other.sync": "gpu.barrier"},\n'
                         '  "dialects": ["include/rt/Ops.td"],\n'
                         '  // Ours.\n  "target": "sm_90"\n}\n')


if __name__ == "__main__":
    unittest.main()
