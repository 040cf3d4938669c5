"""The buffers that bufferization makes: each holds its tensor, and is freed once on every path.

LOOPMAP_TENSOR_FLOWS sets how many generated programs are run, and LOOPMAP_TENSOR_SEED the first.
"""

import base64
import json
import os
import re
import struct
import sys
import unittest

from mock_driver import MockDriverTest
from tensor_flows import Program

T = "tensor<8xi32>"
BRANCH = f"""func.func @f(%a: {T}, %c: i1) -> {T} {{
  %r = scf.if %c -> {T} {{
    %x = arith.muli %a, %a : {T}
    scf.yield %x : {T}
  }} else {{
    scf.yield %a : {T}
  }}
  %y = arith.addi %r, %r : {T}
  return %y : {T}
}}
"""


class Lifetimes(MockDriverTest):
    def lower(self, text, *flags):
        return self.loopmap("lower", "--map=auto", *flags, "-", stdin=text).stdout

    def run_on_cpu(self, text, *flags):
        """It watches for a use after a free, and for a second free."""
        done = self.loopmap("verify", "--function=f", "--no-ptx", "--data", "--format=json", *flags,
                            "-", stdin=text)
        [result] = json.loads(done.stdout)["results"]
        return list(struct.unpack("8I", base64.b64decode(result["data"]["after"][-1]["base64"])))

    def count_alive_in_last_launch(self, lowered, *flags):
        # A run on the device takes a buffer that control flow passes on to be the host's.
        shared = re.sub(r"gpu\.alloc async \[\S+\]", r"\g<0> host_shared", lowered)
        alive, counts = 0, []
        for call in self.on_device("loopmap", "verify", "--function=f", "--device=cuda", *flags,
                                   self.write("k.mlir", shared)).calls:
            alive += call.name.startswith("cuMemAlloc") - call.name.startswith("cuMemFree")
            counts += [alive] * call.name.startswith("cuLaunch")
        return counts[-1]

    def run_library(self, text, n):
        self.loopmap("build", "-", "-o", "libk.so", stdin=text)
        return json.loads(self.on_device(sys.executable, "-c", f"""from ctypes import *
r = (c_uint * 8)()
assert CDLL("./libk.so").f(c_long({n}), c_long(8), r) == 0
print(list(r))""").stdout)

    def test_generated_control_flow(self):
        first = int(os.environ.get("LOOPMAP_TENSOR_SEED", 1))
        for seed in range(first, first + int(os.environ.get("LOOPMAP_TENSOR_FLOWS", 8))):
            with self.subTest(seed=seed):
                program, n = Program(seed), 2 + seed % 2
                flags, lowered = (f"--arg=n={n}", "--arg=size=8"), self.lower(program.text)
                self.assertEqual(self.run_on_cpu(lowered, *flags), program.evaluate(n))
                # The operand, its copy on the device, and the result.
                self.assertEqual(self.count_alive_in_last_launch(lowered, *flags), 3)
                self.assertEqual(self.run_library(program.text, n), program.evaluate(n))
                self.assertEqual(self.run_on_cpu(program.text, "--map=auto", *flags),
                                 program.evaluate(n))

    def test_a_branch_that_gives_an_argument_needs_no_copy(self):
        lowered = self.lower(BRANCH)
        self.assertEqual([lowered.count(op) for op in ("gpu.launch", "gpu.alloc", "gpu.dealloc")],
                         [2, 2, 1])

    def test_a_loop_keeps_its_buffer_in_a_turn_that_changes_nothing(self):
        lowered = self.lower(f"""func.func @f(%n: index, %v: i32) -> {T} {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %start = tensor.splat %v : {T}
          %r = scf.for %i = %c0 to %n step %c1 iter_args(%old = %start) -> {T} {{
            %odd = arith.index_cast %i : index to i1
            %next = scf.if %odd -> {T} {{
              %new = arith.muli %old, %old : {T}
              scf.yield %new : {T}
            }} else {{
              scf.yield %old : {T}
            }}
            scf.yield %next : {T}
          }}
          return %r : {T} }}""")
        [freed] = re.findall(r"gpu\.dealloc async \S+ (\S+)", lowered)
        self.assertRegex(lowered, rf"else \{{\s+scf.yield {freed} ")

    def test_a_loop_of_blocks_may_pass_a_tensor_on_unchanged(self):
        text = f"""func.func @f(%n: index, %v: i32) -> {T} {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %start = tensor.splat %v : {T}
          cf.br ^turn(%c0, %start : index, {T})
        ^turn(%i: index, %old: {T}):
          %odd = arith.index_cast %i : index to i1
          %new = arith.muli %old, %old : {T}
          %next = scf.if %odd -> {T} {{ scf.yield %new : {T} }} else {{ scf.yield %old : {T} }}
          %j = arith.addi %i, %c1 : index
          %goes_on = arith.cmpi ult, %j, %n : index
          cf.cond_br %goes_on, ^turn(%j, %next : index, {T}), ^end
        ^end:
          %r = tensor.insert %v into %next[%c0] : {T}
          return %r : {T} }}"""
        idle = re.sub("%next = scf.if.*", f"cf.br ^on(%old : {T})\n^on(%next: {T}):", text)
        for each, last in [(text, 81), (idle, 3)]:
            self.assertEqual(self.run_on_cpu(each, "--map=auto", "--arg=n=4", "--arg=v=3"),
                             [3] + [last] * 7)

    def test_a_branch_may_name_one_block_twice(self):
        text = f"""func.func @f(%n: index, %size: index) -> {T} {{
          %c = arith.index_cast %n : index to i1
          %k = arith.constant dense<[0, 1, 2, 3, 4, 5, 6, 7]> : {T}
          %square = arith.muli %k, %k : {T}
          cf.cond_br %c, ^end(%square : {T}), ^end(%k : {T})
        ^end(%x: {T}):
          %r = arith.addi %x, %x : {T}
          return %r : {T} }}"""
        self.assertEqual(self.run_library(text, 0), [2 * i for i in range(8)])
        self.assertEqual(self.run_on_cpu(text, "--map=auto", "--arg=n=1"),
                         [2 * i * i for i in range(8)])

    def test_the_size_of_a_buffer_counts_only_in_its_branch(self):
        text = f"""func.func @f(%n: index, %size: index) -> {T} {{
          %one = arith.constant 1 : i32
          %length = arith.subi %n, %size : index
          %is_long = arith.cmpi sgt, %n, %size : index
          %twos = arith.constant dense<2> : {T}
          %other = tensor.cast %twos : {T} to tensor<?xi32>
          %x = scf.if %is_long -> tensor<?xi32> {{
            %ones = tensor.splat %one[%length] : tensor<?xi32>
            scf.yield %ones : tensor<?xi32>
          }} else {{
            scf.yield %other : tensor<?xi32>
          }}
          %y = tensor.extract_slice %x[0] [8] [1] : tensor<?xi32> to {T}
          %r = arith.addi %y, %y : {T}
          return %r : {T} }}"""
        self.assertEqual([self.run_library(text, n) for n in (0, 20)], [[4] * 8, [2] * 8])

    def test_a_loop_may_carry_a_tensor_without_a_rank(self):
        text = f"""func.func @f(%n: index, %v: i32) -> {T} {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %fixed = tensor.splat %v : {T}
          %start = tensor.cast %fixed : {T} to tensor<*xi32>
          %end = scf.for %i = %c0 to %n step %c1 iter_args(%old = %start) -> tensor<*xi32> {{
            %x = tensor.cast %old : tensor<*xi32> to {T}
            %y = arith.addi %x, %x : {T}
            %new = tensor.cast %y : {T} to tensor<*xi32>
            scf.yield %new : tensor<*xi32>
          }}
          %r = tensor.cast %end : tensor<*xi32> to {T}
          return %r : {T} }}"""
        lowered = self.lower(text)
        self.assertEqual(self.run_on_cpu(lowered, "--arg=n=4", "--arg=v=3"), [48] * 8)
        self.assertEqual(*(self.count_alive_in_last_launch(lowered, f"--arg=n={n}")
                           for n in (2, 5)))

    def test_a_buffer_that_could_not_be_freed_is_refused(self):
        text = f"""func.func private @g(%a: {T}, %n: index) -> !any {{
          %c1 = arith.constant 1 : index
          %last = arith.cmpi sle, %n, %c1 : index
          %y = arith.addi %a, %a : {T}
          %r = scf.if %last -> !any {{
            %u = tensor.cast %y : {T} to !any
            scf.yield %u : !any
          }} else {{
            %m = arith.subi %n, %c1 : index
            %u = func.call @g(%y, %m) : ({T}, index) -> !any
            scf.yield %u : !any
          }}
          return %r : !any }}"""
        refused = self.loopmap("lower", "--map=auto", "-", status=1,
                               stdin=text.replace("!any", "tensor<*xi32>"))
        self.assertRegex(refused.stderr, "no rank, whose buffer could not be freed")
        self.assertIn("gpu.dealloc", self.lower(text.replace("!any", "tensor<?xi32>")))

    def test_the_buffers_that_map_writes_are_freed(self):
        mapped = self.loopmap("map", "--policy=auto", "-", stdin=f"""
        func.func private @twice(%a: {T}) -> {T} {{
          %r = arith.addi %a, %a : {T}
          return %r : {T} }}
        func.func @f(%a: {T}) -> {T} {{
          %x = call @twice(%a) : ({T}) -> {T}
          %r = call @twice(%x) : ({T}) -> {T}
          return %r : {T} }}""").stdout
        self.assertIn("call @twice", mapped)
        # With one more op to map, the file is bufferized as a whole.
        lowered = self.lower(mapped.replace("%r = call @twice(%x)", f"""
            %y = call @twice(%x) : ({T}) -> {T}
            %z = arith.muli %y, %y : {T}
            %r = call @twice(%z)"""))
        caller = lowered[lowered.index("@f"):]
        self.assertEqual((caller.count(".alloc"), caller.count(".dealloc")), (3, 2))
        self.loopmap("verify", "--function=f", "-", stdin=lowered)

    def test_the_users_buffers_are_neither_freed_nor_copied(self):
        lowered = self.lower(f"""func.func @f(%a: {T}, %out: memref<8xi32>, %c: i1) {{
          %c0 = arith.constant 0 : index
          %one = arith.constant 1 : i32
          %mine = memref.alloc() : memref<8xi32>
          memref.store %one, %mine[%c0] : memref<8xi32>
          %m = scf.if %c -> memref<8xi32> {{
            %x = arith.muli %a, %a : {T}
            %given = bufferization.to_buffer %x : {T} to memref<8xi32>
            scf.yield %given : memref<8xi32>
          }} else {{
            scf.yield %out : memref<8xi32>
          }}
          memref.copy %mine, %m : memref<8xi32> to memref<8xi32>
          return }}""")
        self.assertNotIn("dealloc", lowered)
        self.assertRegex(lowered, r"else \{\s+scf.yield %out")

    def test_a_temporary_of_a_parallel_loop_is_freed_in_each_iteration(self):
        text = f"""func.func @f(%a: tensor<4x8xi32>, %b: {T}) -> (tensor<4x8xi32>, {T}) {{
          %r = scf.forall (%i) in (4) shared_outs(%all = %a) -> tensor<4x8xi32> {{
            %square = arith.muli %b, %b : {T}
            %x = tensor.extract %square[%i] : {T}
            func.call @on_cpu(%x) : (i32) -> ()
            scf.forall.in_parallel {{}}
          }}
          %y = arith.addi %b, %b : {T}
          return %r, %y : tensor<4x8xi32>, {T} }}
        func.func private @on_cpu(i32)"""
        self.assertRegex(self.lower(text), r"(?s)scf.forall.*memref.dealloc.*call @on_cpu")

    def test_a_library_writes_the_result_of_either_branch_in_place(self):
        text = BRANCH.replace(f"scf.yield %a : {T}", f"%z = arith.addi %a, %a : {T}\n"
                              f"scf.yield %z : {T}").replace("return %y", "return %r")
        self.loopmap("build", "-", "-o", "libk.so", stdin=text)
        done = self.on_device(sys.executable, "-c", """from ctypes import *
a, r = (c_int * 8)(*range(8)), (c_int * 8)()
CDLL("./libk.so").f(a, True, r)
print(*r)""")
        self.assertEqual(done.stdout, "0 1 4 9 16 25 36 49\n")
        self.assertEqual(sum(call.name == "cuMemAlloc_v2" for call in done.calls), 2)

    def test_no_write_goes_to_a_tensor_that_is_still_needed(self):
        """One-Shot Bufferize would update %x, or the constant, in place."""
        update = f"%u = tensor.insert %nine into %t[%c0] : {T}"
        for name, body in {
            "switch": f"""%t, %same = scf.index_switch %c1 -> {T}, {T}
                case 0 {{ scf.yield %k, %k : {T}, {T} }}
                default {{ scf.yield %x, %x : {T}, {T} }}
                {update}""",
            "while": f"""%u, %count = scf.while (%t = %k, %i = %c0)
                    : ({T}, index) -> ({T}, index) {{
                  {update.replace("%u", "%new")}
                  %go = arith.cmpi ult, %i, %c1 : index
                  scf.condition(%go) %new, %i : {T}, index
                }} do {{
                ^turn(%t: {T}, %i: index):
                  scf.yield %x, %c1 : {T}, index
                }}""",
            "call": f"%t = call @constant() : () -> {T}\n{update}",
            "blocks": f"""%ones = arith.muli %x, %x : {T}
                  %c = arith.cmpi eq, %n, %c1 : index
                  cf.cond_br %c, ^join(%ones : {T}), ^join(%x : {T})
                ^join(%t: {T}):
                  %same = tensor.cast %t : {T} to {T}
                  %again = arith.cmpi ugt, %size, %c0 : index
                  cf.cond_br %again, ^write, ^write
                ^write:
                  {update}""",
            "results": f"%t, %same = call @twice(%k) : ({T}) -> ({T}, {T})\n{update}"
        }.items():
            with self.subTest(name):
                text = f"""func.func private @constant() -> {T} attributes {{no_inline}} {{
                  %k = arith.constant dense<1> : {T}
                  cf.br ^end(%k : {T})
                ^end(%r: {T}):
                  return %r : {T} }}
                func.func private @twice(%x: {T}) -> ({T}, {T}) attributes {{no_inline}} {{
                  return %x, %x : {T}, {T} }}
                func.func @f(%n: index, %size: index) -> {T} {{
                  %c0 = arith.constant 0 : index
                  %one = arith.index_cast %n : index to i32
                  %c1 = arith.index_cast %one : i32 to index
                  %nine = arith.constant 9 : i32
                  %k = arith.constant dense<1> : {T}
                  %x = tensor.splat %one : {T}
                  {body}
                  %r = arith.addi %u, {"%same" if "%same" in body else "%x"} : {T}
                  return %r : {T} }}"""
                self.assertEqual(self.run_library(text, 1), [10] + [2] * 7)
                self.assertEqual(self.run_on_cpu(text, "--map=auto", "--arg=n=1"), [10] + [2] * 7)


if __name__ == "__main__":
    unittest.main()
