"""Writes host code that passes tensors through branches, loops, blocks and calls.

Its loops take n turns, and its branches depend on n and on their counters. Each step is written in
Python too, so that the results rest on no bufferization. `python3 tensor_flows.py SEED` prints one.
"""

import random
import re
import sys

OPERATORS = {"addi": "+", "subi": "-", "muli": "*"}
PRELUDE = """
c0, c1, c2, c3 = range(4)
def put(part, whole, at):
    return whole[:at] + part + whole[at + len(part):]
"""


class Program:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.is_dynamic = seed % 5 == 0
        self.type = "tensor<?xi32>" if self.is_dynamic else "tensor<8xi32>"
        self.pair = f"{self.type}, {self.type}"
        self.lines, self.python, self.callees = [], [PRELUDE], []
        self.count = self.indent = 0
        for name in ("inner", "outer", "body"):
            self.function(name)

    def write(self, text, *python):
        self.lines.append(text)
        self.python += [" " * self.indent + re.sub(r"%(?=\w)|#", "", line.replace("#", "_"))
                        for line in python]

    def name(self):
        self.count += 1
        return f"%v{self.count}"

    def value(self, text, python):
        name = self.name()
        self.write(f"{name} = {text}", f"{name} = {python}")
        return name

    def pick(self):
        """Mostly what is new, so that little is dead."""
        return self.random.choice(self.tensors[-3:] * 3 + self.tensors)

    def two(self):
        return f"{self.pick()}, {self.pick()}"

    def choice(self):
        a, b = self.random.choice(self.numbers), f"%c{self.random.randint(0, 2)}"
        total = self.value(f"arith.addi {a}, {b} : index", f"{a} + {b}")
        base = f"%c{self.random.randint(2, 3)}"
        return self.value(f"arith.remui {total}, {base} : index", f"{total} % {base}")

    def condition(self):
        number = self.choice()
        return self.value(f"arith.cmpi eq, {number}, %c0 : index", f"{number} == 0")

    def compute(self):
        op, two = self.random.choice(list(OPERATORS)), self.two()
        self.tensors.append(self.value(f"arith.{op} {two} : {self.type}",
                                       f"[(a {OPERATORS[op]} b) % 2**32 for a, b in zip({two})]"))

    def constant(self):
        numbers = [self.random.randint(0, 9) for _ in range(8)]
        fixed = self.value(f"arith.constant dense<{numbers}> : tensor<8xi32>", numbers)
        self.tensors.append(
            self.value(f"tensor.cast {fixed} : tensor<8xi32> to {self.type}", fixed))

    def take(self):
        whole, start, step = self.pick(), self.random.randint(0, 1), self.random.randint(1, 2)
        return self.value(
            f"tensor.extract_slice {whole}[{start}] [3] [{step}] : {self.type} to tensor<3xi32>",
            f"{whole}[{start}::{step}][:3]")

    def update(self, part=None):
        """It is done in place if nothing else needs the old tensor."""
        part, whole, at = part or self.take(), self.pick(), self.random.randint(0, 5)
        self.tensors.append(self.value(
            f"tensor.insert_slice {part} into {whole}[{at}] [3] [1] : tensor<3xi32> into "
            + self.type, f"put({part}, {whole}, {at})"))

    def on_host(self):
        source, whole = self.pick(), self.pick()
        element = self.value(f"tensor.extract {source}[%c3] : {self.type}", f"{source}[3]")
        self.tensors.append(self.value(f"tensor.insert {element} into {whole}[%c2] : {self.type}",
                                       f"put([{element}], {whole}, 2)"))

    def select(self):
        condition, two = self.condition(), self.two()
        self.tensors.append(self.value(f"arith.select {condition}, {two} : {self.type}",
                                       f"[{two}][not {condition}]"))

    def call(self, callee=None, number=None):
        if not callee and not self.callees:
            return self.compute()
        number, name = number or self.choice(), self.name()
        call = f"{callee or self.random.choice(self.callees)}({self.two()}, {number})"
        self.write(f"{name}:2 = func.call @{call} : ({self.pair}, index) -> ({self.pair})",
                   f"{name}#0, {name}#1 = {call}")
        self.tensors += [f"{name}#0", f"{name}#1"]

    def steps(self, depth, has_blocks=False):
        plain = [self.compute, self.compute, self.update, self.on_host, self.call] * 2
        plain += [self.select, self.constant]
        nested = [self.branch, self.branch, self.slices, self.switch, self.loop, self.repeat,
                  self.region] * (depth < 2)
        nested += [self.diamond, self.fork, self.cycle, self.leave] * (has_blocks and depth < 2)
        for _ in range(self.random.randint(0, 2) + (depth == 0)):
            step = self.random.choice(plain + nested)
            step(depth + 1) if step in nested else step()

    def scope(self, depth, ending, python, tensors=(), numbers=(), has_blocks=False, give=None,
              begin=lambda: None):
        """`ending` and `python` have a gap for what it gives."""
        outer = self.tensors, self.numbers
        self.tensors, self.numbers = [*self.tensors, *tensors], [*self.numbers, *numbers * 3]
        self.indent += 1
        begin()
        self.steps(depth, has_blocks)
        given = (give or self.two)()
        self.write(ending.replace("@@", given), python.replace("@@", given))
        self.indent -= 1
        self.tensors, self.numbers = outer

    def with_regions(self, depth, head, *openings):
        name = self.name()
        self.write(f"{name}:2 = {head}")
        for opening in openings:
            self.write(*opening)
            self.scope(depth, f"scf.yield @@ : {self.pair}\n}}", f"{name}#0, {name}#1 = @@")
        self.tensors += [f"{name}#0", f"{name}#1"]

    def branch(self, depth):
        condition = self.condition()
        self.with_regions(depth, f"scf.if {condition} -> ({self.pair})",
                          ("{", f"if {condition}:"), ("else {", "else:"))

    def switch(self, depth):
        number = self.choice()
        self.with_regions(depth, f"scf.index_switch {number} -> {self.pair}",
                          ("case 0 {", f"if {number} == 0:"), ("case 1 {", f"elif {number} == 1:"),
                          ("default {", "else:"))

    def region(self, depth):
        self.with_regions(depth, f"scf.execute_region -> ({self.pair})", ("{", "if True:"))

    def slices(self, depth):
        """The branches give views."""
        condition, part = self.condition(), self.name()
        self.write(f"{part} = scf.if {condition} -> tensor<3xi32>")
        for opening in [("{", f"if {condition}:"), ("else {", "else:")]:
            self.write(*opening)
            self.scope(depth, "scf.yield @@ : tensor<3xi32>\n}", f"{part} = @@", give=self.take)
        self.update(part)

    def loop(self, depth):
        name, i, a, b = (self.name() for _ in range(4))
        first, second = self.pick(), self.pick()
        self.write(f"{name}:2 = scf.for {i} = %c0 to %n step %c1 "
                   f"iter_args({a} = {first}, {b} = {second}) -> ({self.pair}) {{",
                   f"{a}, {b} = {first}, {second}", f"for {i} in range(n):")
        self.scope(depth, f"scf.yield @@ : {self.pair}", f"{a}, {b} = @@", (a, b), (i,))
        self.write("}", f"{name}#0, {name}#1 = {a}, {b}")
        self.tensors += [f"{name}#0", f"{name}#1"]

    def repeat(self, depth):
        name, i, a, b = (self.name() for _ in range(4))
        first, second, types = self.pick(), self.pick(), f"{self.pair}, index"
        self.write(f"{name}:3 = scf.while ({a} = {first}, {b} = {second}, {i} = %c0) : ({types}) "
                   f"-> ({types}) {{\n{i}go = arith.cmpi ult, {i}, %n : index",
                   f"{a}, {b} = {first}, {second}", f"for {i} in range(n + 1):")
        self.scope(depth + 1, f"scf.condition({i}go) @@, {i} : {types}", f"{a}, {b} = @@", (a, b),
                   (i,))
        self.write(f"}} do {{\n^turn({a}: {self.type}, {b}: {self.type}, {i}: index):\n"
                   f"{i}next = arith.addi {i}, %c1 : index", f" if {i} == n: break")
        self.scope(depth, f"scf.yield @@, {i}next : {types}", f"{a}, {b} = @@", (a, b), (i,))
        self.write("}", f"{name}#0, {name}#1 = {a}, {b}")
        self.tensors += [f"{name}#0", f"{name}#1"]

    def diamond(self, depth):
        condition, two, a, b = self.condition(), self.two(), self.name(), self.name()
        label = "^" + a[1:]
        self.write(f"cf.cond_br {condition}, {label}, {label}end({two} : {self.pair})\n{label}:",
                   f"{a}, {b} = {two}", f"if {condition}:")
        self.scope(depth, f"cf.br {label}end(@@ : {self.pair})", f"{a}, {b} = @@", has_blocks=True)
        self.write(f"{label}end({a}: {self.type}, {b}: {self.type}):")
        self.tensors += [a, b]

    def fork(self, depth):
        """Both ways lead to one block."""
        condition, taken, other = self.condition(), self.two(), self.two()
        a, b = self.name(), self.name()
        label = "^" + a[1:]
        self.write(f"cf.cond_br {condition}, {label}({taken} : {self.pair}), "
                   f"{label}({other} : {self.pair})\n{label}({a}: {self.type}, {b}: {self.type}):",
                   f"{a}, {b} = ({taken}) if {condition} else ({other})")
        self.tensors += [a, b]

    def cycle(self, depth):
        two, a, b, i = self.two(), self.name(), self.name(), self.name()
        label, types = "^" + a[1:], f"{self.pair}, index"
        self.write(f"""cf.br {label}({two}, %c0 : {types})
{label}({a}: {self.type}, {b}: {self.type}, {i}: index):
{i}go = arith.cmpi ult, {i}, %n : index
cf.cond_br {i}go, {label}turn, {label}end
{label}turn:
{i}next = arith.addi {i}, %c1 : index""", f"{a}, {b} = {two}", f"for {i} in range(n):")
        self.tensors += [a, b]
        self.scope(depth, f"cf.br {label}(@@, {i}next : {types})\n{label}end:", f"{a}, {b} = @@",
                   numbers=(i,), has_blocks=True)

    def leave(self, depth):
        condition, label = self.condition(), "^" + self.name()[1:]
        self.write(f"cf.cond_br {condition}, {label}, {label}on\n{label}:", f"if {condition}:")
        self.scope(depth, f"return @@ : {self.pair}\n{label}on:", "return @@")

    def recur(self, callee):
        name, less = self.name(), self.value("arith.subi %n, %c1 : index", "n - 1")
        goes_on = self.value("arith.cmpi ugt, %n, %c0 : index", "n > 0")
        ending = f"scf.yield @@ : {self.pair}\n}}", f"{name}#0, {name}#1 = @@"
        self.write(f"{name}:2 = scf.if {goes_on} -> ({self.pair}) {{", f"if {goes_on}:")
        self.scope(2, *ending, begin=lambda: self.call(callee, less))
        self.write("else {", "else:")
        self.scope(2, *ending)
        self.tensors += [f"{name}#0", f"{name}#1"]

    def function(self, name):
        def begin():
            self.steps(depth, has_blocks)
            if depth != 0 and self.random.random() < 0.3:
                self.recur(name)
        self.write(f"func.func private @{name}(%x: {self.type}, %y: {self.type}, %n: index) -> "
                   f"({self.pair}) attributes {{no_inline}} {{", f"def {name}(x, y, n):")
        self.lines += [f"%c{number} = arith.constant {number} : index" for number in range(4)]
        self.tensors, self.numbers = ["%x", "%y"], ["%n"]
        depth, has_blocks = int(name != "body"), self.random.random() < 0.4
        self.scope(2 * depth, f"return @@ : {self.pair}\n}}", "return @@", has_blocks=has_blocks,
                   begin=begin)
        self.callees.append(name)

    @property
    def text(self):
        """@f takes no buffer. In its last launch, only the operand and the result are alive."""
        return "\n".join(self.lines) + f"""
func.func private @join(%a: {self.type}, %b: {self.type}) -> tensor<8xi32>
    attributes {{no_inline}} {{
  %twice = arith.addi %a, %a : {self.type}
  %sum = arith.addi %twice, %b : {self.type}
  %fixed = tensor.cast %sum : {self.type} to tensor<8xi32>
  return %fixed : tensor<8xi32>
}}
func.func @f(%n: index, %size: index) -> tensor<8xi32> {{
  %empty = tensor.empty({"%size" * self.is_dynamic}) : {self.type}
  %x = linalg.map outs(%empty : {self.type}) (%old: i32) {{
    %i = linalg.index 0 : index
    %e = arith.index_cast %i : index to i32
    linalg.yield %e : i32
  }}
  %y = arith.muli %x, %x : {self.type}
  %r:2 = call @body(%x, %y, %n) : ({self.pair}, index) -> ({self.pair})
  %sum = call @join(%r#0, %r#1) : ({self.pair}) -> tensor<8xi32>
  %last = arith.addi %sum, %sum : tensor<8xi32>
  return %last : tensor<8xi32>
}}
"""

    def evaluate(self, n):
        """What @f gives for a size of 8, as unsigned numbers."""
        names = {}
        exec("\n".join(self.python), names)
        x = list(range(8))
        return [(4 * a + 2 * b) % 2**32 for a, b in zip(*names["body"](x, [e * e for e in x], n))]


if __name__ == "__main__":
    print(Program(int(sys.argv[1])).text, end="")
