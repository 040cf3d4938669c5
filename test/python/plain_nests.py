"""Seeded programs of plain loops for the policy `auto`: ragged, dynamic and imperfect ones.

`python3 plain_nests.py SEED` prints one.
"""

import random
import sys

# Every subscript stays inside a dimension of this size.
SIZE = 96
TRIPS = [1, 2, 3, 7, 16, 20, 32, 33, 40, 45]
KINDS = {"i32": ("addi", "muli", "subi", "maxsi"), "f32": ("addf", "mulf", "subf", "maxnumf"),
         "f64": ("addf", "mulf", "subf", "minimumf")}


class Program:
    def __init__(self, seed):
        self.random = rng = random.Random(seed)
        self.type = rng.choice(["i32", "i32", "f32", "f64"])
        self.add, self.multiply, self.subtract, self.extreme = KINDS[self.type]
        self.flags = ["--map=auto"] + ["--reassociate"] * (rng.random() < 0.4)
        self.is_dynamic = rng.random() < 0.3
        self.ranks = {"%a": 2, "%b": 2, "%x": 1, "%p": 2, "%q": 2, "%y": 1}
        self.lines, self.depth, self.count = [], 1, 0
        self.sizes = {name: rng.choice(TRIPS) for name in ("%n", "%m")}
        for _ in range(rng.randint(1, 2)):
            rng.choice([self.elementwise, self.contraction, self.contraction, self.rows,
                        self.total, self.any_nest, self.any_nest, self.time_loop])()

    def memref(self, name):
        size = "?" if self.is_dynamic and name in ("%a", "%x", "%p") else SIZE
        return f"memref<{f'{size}x' * self.ranks[name]}{self.type}>"

    def emit(self, line):
        self.lines.append("  " * self.depth + line)

    def name(self, stem):
        self.count += 1
        return f"%{stem}{self.count}"

    def value(self, text, stem="v"):
        self.emit(f"{(name := self.name(stem))} = {text}")
        return name

    def combine(self, op, a, b):
        return self.value(f"arith.{op} {a}, {b} : {self.type}")

    def bounds(self, ivs=()):
        rng = self.random
        if ivs and rng.random() < 0.15:
            return "%c0", rng.choice(ivs), "%c1"
        upper = rng.choice(list(self.sizes)) if rng.random() < 0.3 else f"%c{rng.choice(TRIPS)}"
        return rng.choice(["%c0"] * 3 + ["%c1"]), upper, rng.choice(["%c1"] * 7 + ["%c2"])

    def loop(self, body, ivs=(), parallel=False, bounds=None):
        iv, (lower, upper, step) = self.name("i"), bounds or self.bounds(ivs)
        self.emit(f"scf.parallel ({iv}) = ({lower}) to ({upper}) step ({step}) {{" if parallel
                  else f"scf.for {iv} = {lower} to {upper} step {step} {{")
        self.depth += 1
        body([*ivs, iv])
        self.depth -= 1
        self.emit("}")

    def reduction(self, term, ivs, op):
        """Gives the result of a loop over what `term` computes."""
        iv, result, (lower, upper, step) = self.name("k"), self.name("r"), self.bounds(ivs)
        init, parallel = self.random.choice(["%zero", "%two"]), self.random.random() < 0.5
        self.emit(f"{result} = " + (
            f"scf.parallel ({iv}) = ({lower}) to ({upper}) step ({step}) init ({init})" if parallel
            else f"scf.for {iv} = {lower} to {upper} step {step} iter_args({iv}_s = {init})")
            + f" -> {self.type} {{")
        self.depth += 1
        value = term([*ivs, iv])
        if parallel:
            self.emit(f"scf.reduce({value} : {self.type}) {{")
            self.emit(f"^bb0({iv}_l: {self.type}, {iv}_r: {self.type}):")
            both = self.combine(op, f"{iv}_l", f"{iv}_r")
            if op == self.add and self.random.random() < 0.3:
                both = self.combine(op, both, "%two")  # It has no neutral value that is known.
            self.emit(f"scf.reduce.return {both} : {self.type} }}")
        else:
            self.emit(f"scf.yield {self.combine(op, f'{iv}_s', value)} : {self.type}")
        self.depth -= 1
        self.emit("}")
        return result

    def subscript(self, ivs):
        rng, iv = self.random, self.random.choice(ivs)
        form = rng.choice(["iv"] * 5 + ["offset", "offset", "sum", "reversed", "twice", "constant"])
        text = {"offset": f"addi {iv}, %c{rng.choice([1, 2, 3])}", "reversed": f"subi %c45, {iv}",
                "sum": f"addi {iv}, {rng.choice(ivs)}", "twice": f"muli {iv}, %c2"}
        if form in text:
            return self.value(f"arith.{text[form]} : index", "s")
        return iv if form == "iv" else "%c1"

    def load(self, name, subscripts):
        return self.value(f"memref.load {name}[{', '.join(subscripts)}] : {self.memref(name)}")

    def store(self, value, name, subscripts):
        self.emit(f"memref.store {value}, {name}[{', '.join(subscripts)}] : {self.memref(name)}")

    def read(self, ivs, names=("%a", "%a", "%b", "%x")):
        name = self.random.choice(names)
        return self.load(name, [self.subscript(ivs) for _ in range(self.ranks[name])])

    def term(self, ivs):
        value = self.combine(self.multiply, self.read(ivs), self.read(ivs))
        if self.random.random() < 0.15:
            holds = self.value(f"arith.cmpi slt, {ivs[-1]}, %c20 : index")
            self.emit(f"{(chosen := self.name('v'))} = scf.if {holds} -> {self.type} {{")
            self.emit(f"scf.yield {self.read(ivs)} : {self.type} }} else {{")
            self.emit(f"scf.yield {value} : {self.type} }}")
            return chosen
        return value

    def band(self, body):
        parallel = self.random.random() < 0.5
        self.loop(lambda outer: self.loop(body, outer, parallel), (), parallel)

    def elementwise(self):
        def body(ivs):
            value, (i, j) = self.term(ivs), self.random.sample(ivs, 2)
            for _ in range(self.random.randint(0, 4)):
                near = [self.value(f"arith.addi {iv}, %c{self.random.randint(0, 2)} : index", "s")
                        for iv in (i, j)]
                value = self.combine(self.add, value, self.load("%a", near))
            self.store(value, "%p", self.random.sample(ivs, 2))
        self.band(body)

    def contraction(self):
        def product(ivs):
            i, j, k = ivs
            value = self.combine(self.multiply, self.load("%a", self.random.sample([i, k], 2)),
                                 self.load("%b", self.random.sample([k, j], 2)))
            if self.random.random() < 0.3:
                return self.combine(self.add, value, self.term(ivs))
            return value

        def update(ivs):
            place = ivs[:2]
            self.store(self.combine(self.add, self.load("%p", place), product(ivs)), "%p", place)

        if self.random.random() < 0.5:
            self.band(lambda ivs: self.loop(update, ivs))
        else:
            self.band(lambda ivs: self.store(self.reduction(product, ivs, self.add), "%q", ivs))

    def rows(self):
        def body(row):
            def term(ivs):
                return self.load("%a", self.random.sample(ivs, 2))
            top = self.reduction(term, row, self.random.choice([self.add, self.extreme]))
            if self.random.random() < 0.6:
                bounds, parallel = self.bounds(row), self.random.random() < 0.5
                self.loop(lambda ivs: self.store(self.combine(self.subtract, term(ivs), top),
                                                 "%q", ivs), row, parallel, bounds)
                back = self.random.choice([None, "%c1"])
                self.loop(lambda ivs: self.store(self.load("%q", [ivs[0], back or ivs[1]]),
                                                 "%p", ivs), row, parallel, bounds)
            self.store(top, "%y", row)
        self.loop(body, (), self.random.random() < 0.5)

    def total(self):
        op = self.random.choice([self.add, self.extreme])
        term = self.random.choice([self.term, lambda ivs: self.reduction(self.term, ivs, op)])
        self.store(self.reduction(term, [], op), "%y", ["%c0"])

    def any_nest(self, ivs=()):
        """Statements that may depend on each other in any way, also through a scalar."""
        def statement(ivs):
            name = self.random.choice(["%p", "%q", "%y"])
            place = [self.subscript(ivs) for _ in range(self.ranks[name])]
            scalar = f"%t[] : memref<{self.type}>"
            old = self.random.choice([
                lambda: self.load(name, place), lambda: self.load(name, place), lambda: "%two",
                lambda: self.read(ivs, ["%p", "%q", "%y"]),
                lambda: self.value(f"memref.load {scalar}")])()
            # Sums of sums would outgrow what a float holds exactly.
            value = self.combine(self.add if self.type == "i32" else self.extreme,
                                 old, self.read(ivs))
            if self.random.random() < 0.2:
                self.emit(f"memref.store {value}, {scalar}")
            else:
                self.store(value, name, place)

        def body(ivs):
            for _ in range(self.random.randint(1, 3)):
                if len(ivs) < 3 and self.random.random() < 0.5:
                    self.any_nest(ivs)
                else:
                    statement(ivs)
        self.loop(body, ivs)

    def time_loop(self):
        def sweep(source, target):
            def body(ivs):
                near = self.value(f"arith.addi {ivs[0]}, %c1 : index", "s")
                self.store(self.combine(self.extreme, self.load(source, ivs),
                                        self.load(source, [near, ivs[1]])), target, ivs)
            self.band(body)
        self.loop(lambda _: (sweep("%p", "%q"), sweep("%q", "%p")), bounds=("%c0", "%c3", "%c1"))

    @property
    def arguments(self):
        """For `verify`."""
        shapes = {name: "x".join([str(SIZE)] * rank) for name, rank in self.ranks.items()
                  if "?" in self.memref(name)}
        return [f"--arg={name[1:]}={value}" for name, value in (self.sizes | shapes).items()]

    @property
    def text(self):
        point = "" if self.type == "i32" else ".0"
        head = [f"%c{n} = arith.constant {n} : index" for n in [0, *TRIPS]]
        head += [f"%zero = arith.constant 0{point} : {self.type}",
                 f"%two = arith.constant 2{point} : {self.type}",
                 f"%t = memref.alloca() : memref<{self.type}>",
                 f"memref.store %zero, %t[] : memref<{self.type}>"]
        arguments = [f"{name}: {self.memref(name)}" for name in self.ranks]
        return "\n".join([f"func.func @f({', '.join(arguments)}, %n: index, %m: index) {{",
                          *(f"  {line}" for line in head), *self.lines, "  return", "}", ""])


if __name__ == "__main__":
    program = Program(int(sys.argv[1]))
    print("//", *program.flags, *program.arguments)
    print(program.text, end="")
