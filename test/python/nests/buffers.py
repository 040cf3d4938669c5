"""The buffers that a body makes for itself, and the ways in which they leave their names."""

import dataclasses

from .elements import Element
from .writer import WORKGROUP, Right, Slice

# Many teams may each need a copy, and all must fit in workgroup memory.
MOST_BYTES = 320


class Buffers:
    """Each method that makes buffers adds them to the scope, and returns the lines
    that free them."""

    def __init__(self, random, out, statements):
        self.random = random
        self.out = out
        self.statements = statements

    def choose_space(self, shared):
        return f", {WORKGROUP}" if shared and self.random.random() < 0.6 else ""

    def allocate(self, op, type):
        buffer = self.out.value(f"memref.{op}() : {type}", "buffer")
        return buffer, [f"memref.dealloc {buffer} : {type}"] if op == "alloc" else []

    def fill(self, scope, buffer, type, size, element=Element(), **flags):
        out = self.out
        slice = Slice(buffer, type, out.constant(0), size, element=element, **flags)
        at = out.name("k")
        with out.region(f"scf.for {at} = {slice.start} to {out.constant(size)}"
                        f" step {out.constant(1)}"):
            value = out.op("addi", scope.digest, out.cast("index_cast", at, "index", "i32"), "i32")
            out.line(f"memref.store {element.pack(out, value)}, {buffer}[{at}] : {type}")
        scope.slices.append(slice)

    def words(self, scope, size, shared):
        type = f"memref<{size}xi32{self.choose_space(shared)}>"
        buffer, release = self.allocate(
            self.random.choice(["alloca", "alloc"]) if shared else "alloca", type)
        self.fill(scope, buffer, type, size)
        return release

    def choose_shape(self):
        """Odd sizes leave the next buffer unaligned, unless someone aligns it."""
        element = Element.choose(self.random)
        size = self.random.choice([1, 3, 3, 5, 8, 16, 33])
        return element, min(size, MOST_BYTES // element.bytes)

    def scratch(self, scope, shared):
        """A buffer of any type, which may be a view of bytes."""
        out, random = self.out, self.random
        element, size = self.choose_shape()
        space = self.choose_space(shared or random.random() < 0.3)
        type = f"memref<{size}x{element.type}{space}>"
        op = random.choice(["alloca", "alloc"])
        if random.random() < 0.3:
            shift = element.bytes * random.choice([0, 1, 4])
            raw = f"memref<{shift + size * element.bytes + random.randrange(2)}xi8{space}>"
            source, release = self.allocate(op, raw)
            buffer = out.value(f"memref.view {source}[{out.constant(shift)}][] : {raw} to {type}",
                               "view")
        else:
            buffer, release = self.allocate(op, type)
        self.fill(scope, buffer, type, size, element, is_plain=False)
        return release

    def table(self, scope):
        """A constant global."""
        out = self.out
        element, size = self.choose_shape()
        element = Element(element.scalar)
        type, name = f"memref<{size}x{element.type}>", "@" + out.name("table")[1:]
        number = float if "f" in element.scalar else int
        values = [number(self.random.randrange(100)) for _ in range(size)]
        out.symbols[name] = f'memref.global "private" constant {name} : {type} = dense<{values}>\n'
        scope.slices.append(Slice(out.value(f"memref.get_global {name} : {type}"), type,
                                  out.constant(0), size, Right.READ, element, is_plain=False))
        return []

    def escaping_pair(self, scope, shared, write_inside):
        """Two buffers that change places, and are used and freed by their new names.
        `write_inside(scope)` writes the body of a loop that swaps them."""
        out, random = self.out, self.random
        element, size = self.choose_shape()
        type = f"memref<{size}x{element.type}{self.choose_space(shared and random.random() < 0.5)}>"
        op = random.choice(["alloc", "alloc", "alloca"])
        for _ in range(2):
            self.fill(scope, self.allocate(op, type)[0], type, size, element, is_plain=False)
            scope.digest = out.op("addi", scope.digest, 7, "i32")

        forms = [self.swap_by_select, self.swap_by_branch, self.swap_by_call,
                 lambda *pair: self.swap_in_loop(*pair, write_inside)]
        names = random.choice(forms)(scope, *(each.buffer for each in scope.slices[-2:]), type)
        self.rename_last(scope, names)
        if op == "alloca":
            return []
        if random.random() < 0.25:
            release = out.function("release", f"(%buffer: {type})",
                                   f"memref.dealloc %buffer : {type}", "return")
            return [f"func.call {release}({name}) : ({type}) -> ()" for name in names]
        return [f"memref.dealloc {name} : {type}" for name in names]

    @staticmethod
    def rename_last(scope, names):
        scope.slices[-2:] = [dataclasses.replace(slice, buffer=name)
                             for slice, name in zip(scope.slices[-2:], names)]

    def swap_by_select(self, scope, one, other, type):
        test = self.out.test(scope.digest)
        return [self.out.value(f"arith.select {test}, {first}, {second} : {type}")
                for first, second in [(one, other), (other, one)]]

    def swap_by_branch(self, scope, one, other, type):
        out, result = self.out, self.out.name("r")
        with out.region(f"{result}:2 = scf.if {out.test(scope.digest)} -> ({type}, {type})", None):
            out.line(f"scf.yield {one}, {other} : {type}, {type}")
        with out.region("} else"):
            out.line(f"scf.yield {other}, {one} : {type}, {type}")
        return [f"{result}#0", f"{result}#1"]

    def swap_by_call(self, scope, one, other, type):
        out, result, types = self.out, self.out.name("r"), f"{type}, {type}"
        swap = out.function("swap", f"(%one: {type}, %other: {type}) -> ({types})",
                            f"return %other, %one : {types}")
        out.line(f"{result}:2 = func.call {swap}({one}, {other}) : ({types}) -> ({types})")
        return [f"{result}#0", f"{result}#1"]

    def swap_in_loop(self, scope, one, other, type, write_inside):
        out = self.out
        result, step, source, target, carried = map(out.name, ["r", "k", "from", "to", "carried"])
        with out.region(
                f"{result}:3 = scf.for {step} = {out.constant(0)} to"
                f" {out.constant(self.random.choice([2, 3]))} step {out.constant(1)}"
                f" iter_args({source} = {one}, {target} = {other}, {carried} = {scope.digest})"
                f" -> ({type}, {type}, i32)"):
            inner = scope.inner(digest=carried, control_depth=scope.control_depth + 1)
            self.rename_last(inner, [source, target])
            self.statements.update(inner, inner.slices[-1])
            write_inside(inner)
            out.line(f"scf.yield {target}, {source}, {inner.digest} : {type}, {type}, i32")
        scope.digest = f"{result}#2"
        return [f"{result}#0", f"{result}#1"]
