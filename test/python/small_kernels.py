"""Seeded small kernels, as MLIR and as the accesses that running them makes."""

import itertools
import operator
import random
import re
from collections import namedtuple

Event = namedtuple("Event", "block thread phase line kind buffer element")

# Each works on numbers that are not negative, and all but `subi` give one.
OPERATIONS = {
    "addi": operator.add, "subi": operator.sub, "muli": operator.mul,
    "divui": operator.floordiv, "divsi": operator.floordiv, "remui": operator.mod,
    "remsi": operator.mod, "minsi": min, "minui": min, "maxsi": max,
    "shli": operator.lshift, "shrui": operator.rshift,
    "andi": operator.and_, "xori": operator.xor,
}
PREDICATES = {"eq": operator.eq, "ne": operator.ne, "ult": operator.lt, "slt": operator.lt,
              "sge": operator.ge, "ugt": operator.gt, "sle": operator.le}
AFFINE = {"addi": "+", "subi": "-", "muli": "*", "divui": "floordiv", "remui": "mod"}
WORKGROUP = ", #gpu.address_space<workgroup>"


def evaluate(expr, env):
    if isinstance(expr, tuple):
        name, a, b = expr
        return (OPERATIONS | PREDICATES)[name](evaluate(a, env), evaluate(b, env))
    return env[expr] if isinstance(expr, str) else expr


def scaled_sum(high, factor, low):
    return ("addi", ("muli", high, factor), low)


class Kernel:
    """`form` is "launch", "parallel", "forall" or "for". Most have faults planted.

    `packing` changes only how it is written: "inline", "callee" or, for a launch, "outlined".
    """

    def __init__(self, seed, form=None, packing="inline"):
        self.packing = packing
        self.rng = rng = random.Random(seed)
        self.form = form or rng.choice(["launch", "parallel", "forall"])
        self.blocks, self.x, self.y = rng.randint(1, 3), rng.randint(2, 6), rng.randint(1, 3)
        self.threads = self.x * self.y
        self.fault_rate = rng.choice([0, 0.15, 0.3, 0.6])
        self.is_affine = True
        self.local = scaled_sum("%ty", self.x, "%tx")
        self.shapes = {"%flat": [self.blocks * self.threads * 3],
                       "%rows": [self.blocks, self.y, self.x], "%shared": [self.threads]}
        self.numbers = itertools.count()
        self.body = self.make_block(0, [], True)
        # Between the levels of a nest, it runs once for each block.
        self.prologue = [] if self.form == "launch" or rng.random() < 0.6 else [
            [rng.choice(["load", "store"]), "%rows", [0 if self.slips() else "%b", 0, 0]]]
        self.lines = []
        self.statement_lines = {}
        (self.emit_outlined if packing == "outlined" else self.emit_function)(f"k{seed}")

    def slips(self):
        return self.rng.random() < self.fault_rate

    def make_any(self, counters, depth=2):
        rng = self.rng
        if depth == 0:
            return rng.choice(["%tx", "%ty", "%b", self.local, rng.randint(0, 4), *counters])
        name = rng.choice(["addi", "addi", *sorted(OPERATIONS)])
        if name == "subi":
            return self.make_any(counters, depth - 1)
        is_general = name in ("addi", "minsi", "minui", "maxsi")
        self.is_affine &= name not in ("andi", "xori")
        return (name, self.make_any(counters, depth - 1),
                self.make_any(counters, 0) if is_general else rng.randint(1, 3))

    def make_permutation(self, counters):
        """Gives each thread of a block another number below their count."""
        return self.rng.choice([
            self.local, self.local, scaled_sum("%tx", self.y, "%ty"),
            ("subi", self.threads - 1, self.local),
            ("remui", ("addi", self.local, self.rng.choice([1, 2, *counters])), self.threads)])

    def make_subscripts(self, buffer, counters):
        rng = self.rng
        if buffer == "%shared":
            subscripts = [self.make_permutation(counters)]
        elif buffer == "%rows":
            subscripts = rng.choice([
                ["%b", "%ty", "%tx"],
                ["%b", ("divui", self.local, self.x), ("remui", self.local, self.x)]])
        else:
            slot = rng.choice([0, 1, 2, *counters])
            subscripts = [scaled_sum(scaled_sum("%b", self.threads, self.local), 3, slot)]
        if self.slips():
            dim = rng.randrange(len(subscripts))
            subscripts[dim] = rng.choice([
                self.make_any(counters), (rng.choice(["addi", "subi"]), subscripts[dim], 1),
                ("divui", subscripts[dim], rng.choice([2, 4]))])
        return subscripts

    def make_block(self, depth, counters, is_uniform):
        rng, block = self.rng, []
        for _ in range(rng.randint(1, 4 - depth)):
            kind = rng.choice(["load", "store", "store", "atomic"] + ["if", "for"] * (depth < 2))
            if kind == "if":
                condition = (rng.choice(sorted(PREDICATES)), self.make_any(counters, 1),
                             rng.randint(0, 4))
                branches = [self.make_block(depth + 1, counters, False) if has else []
                            for has in (True, rng.random() < 0.3)]
                block.append(["if", condition, *branches])
            elif kind == "for":
                counter = f"%k{next(self.numbers)}"
                varies = rng.random() < 0.25
                upper = ("minsi", "%tx", 3) if varies else rng.randint(0, 3)
                block.append(["for", counter, upper, rng.choice([1, 1, 2]), self.make_block(
                    depth + 1, counters + [counter], is_uniform and not varies)])
            else:
                buffer = rng.choice(sorted(self.shapes)[:3 if is_uniform else 2])
                if buffer == "%shared" and self.form == "for":
                    buffer = "%flat"
                if kind == "load" and buffer == "%flat" and self.slips():
                    kind = "pair"
                block.append([kind, buffer, self.make_subscripts(buffer, counters)])
                if (buffer == "%shared") != self.slips() and self.form != "for":
                    block.append(["barrier"])
        return block

    def get_type(self, buffer):
        shape = "x".join(map(str, self.shapes[buffer]))
        return f"memref<{shape}xi64{WORKGROUP * (buffer == '%shared')}>"

    def emit_value(self, expr):
        if isinstance(expr, str):
            return expr
        if isinstance(expr, int):
            text = f"arith.constant {expr} : index"
        elif expr[0] in AFFINE and isinstance(expr[2], int) and self.rng.random() < 0.3:
            text = (f"affine.apply affine_map<(d0) -> (d0 {AFFINE[expr[0]]} {expr[2]})>"
                    f"({self.emit_value(expr[1])})")
        else:
            name = f"cmpi {expr[0]}," if expr[0] in PREDICATES else expr[0]
            text = f"arith.{name} {self.emit_value(expr[1])}, {self.emit_value(expr[2])} : index"
        result = f"%{next(self.numbers)}"
        self.lines.append(f"{result} = {text}")
        return result

    def emit_place(self, buffer, subscripts):
        indices, memref = ", ".join(map(self.emit_value, subscripts)), self.get_type(buffer)
        if buffer != "%flat" or self.rng.random() < 0.7:
            return f"{buffer}[{indices}]", memref
        view, viewed = f"%{next(self.numbers)}", "memref<2xi64, strided<[1], offset: ?>>"
        self.lines.append(f"{view} = memref.subview %flat[{indices}] [2] [1] : "
                          f"{memref} to {viewed}")
        return f"{view}[{self.emit_value(0)}]", viewed

    def emit_block(self, block):
        for statement in block:
            kind, *parts = statement
            if kind == "if":
                self.lines.append(f"scf.if {self.emit_value(parts[0])} {{")
                self.emit_block(parts[1])
                self.lines.append("} else {")
                self.emit_block(parts[2])
                text = "}"
            elif kind == "for":
                lower, upper, step = map(self.emit_value, (0, parts[1], parts[2]))
                self.lines.append(f"scf.for {parts[0]} = {lower} to {upper} step {step} {{")
                self.emit_block(parts[3])
                text = "}"
            elif kind == "barrier":
                text = "gpu.barrier"
            else:
                place, memref = self.emit_place(*parts)
                text = {"pair": f"vector.transfer_read {place}, %own {{in_bounds = [true]}} : "
                                f"{memref}, vector<2xi64>",
                        "load": f"memref.load {place} : {memref}",
                        "store": f"memref.store %own, {place} : {memref}",
                        "atomic": f"memref.atomic_rmw addi %own, {place} : (i64, {memref}) -> i64",
                        }[kind]
            self.statement_lines[id(statement)] = len(self.lines)
            self.lines.append(text)

    def declare(self, *names):
        types = {"%own": "i64"} | {name: self.get_type(name) for name in self.shapes}
        return ", ".join(f"{name}: {types.get(name, 'index')}" for name in names)

    def emit_own(self):
        own = self.emit_value(scaled_sum("%b", self.threads, self.local))
        self.lines.append(f"%own = arith.index_cast {own} : index to i64")

    def emit_outlined(self, name):
        self.lines += ["module attributes {gpu.container_module} {", "gpu.module @kernels {",
                       f"gpu.func @kernel({self.declare('%flat', '%rows')}) "
                       f"workgroup({self.declare('%shared')}) kernel {{",
                       "%b = gpu.block_id x", "%tx = gpu.thread_id x", "%ty = gpu.thread_id y"]
        self.emit_own()
        self.emit_block(self.body)
        self.lines += ["gpu.return", "}", "}",
                       f"func.func @{name}({self.declare('%flat', '%rows')}) {{"]
        one, blocks, x, y = map(self.emit_value, (1, self.blocks, self.x, self.y))
        self.lines += [f"gpu.launch_func @kernels::@kernel blocks in ({blocks}, {one}, {one}) "
                       f"threads in ({x}, {y}, {one}) args({self.declare('%flat', '%rows')})",
                       "return", "}", "}"]

    def emit_callee(self, name, block):
        """Gives the call."""
        names = ["%flat", "%rows", "%shared", "%b", "%tx", "%ty", "%own"]
        self.lines.append(f"func.func private @{name}({self.declare(*names)}) {{")
        self.emit_block(block)
        self.lines += ["return", "}"]
        types = re.sub(r"%\w+: ", "", self.declare(*names))
        return f"func.call @{name}({', '.join(names)}) : ({types}) -> ()"

    def emit_function(self, name):
        shared = self.get_type("%shared")
        kept = len(self.body) // 2 if self.packing == "callee" else len(self.body)
        calls = [self.emit_callee(f"{name}_rest", self.body[kept:])] if self.body[kept:] else []
        self.lines += [f'memref.global "private" @{name}_shared : {shared}',
                       f"func.func @{name}({self.declare('%flat', '%rows')}) {{"]
        zero, one, blocks, x, y = map(self.emit_value, (0, 1, self.blocks, self.x, self.y))
        entry = "#gpu.loop_dim_map<processor = {}, map = (d0) -> (d0), bound = (d0) -> (d0)>".format
        opening, closing = {
            "launch": ([f"gpu.launch blocks(%b, %by, %bz) in (%gx = {blocks}, %gy = {one}, "
                        f"%gz = {one}) threads(%tx, %ty, %tz) in (%sx = {x}, %sy = {y}, "
                        f"%sz = {one}) {{"], ["gpu.terminator", "}"]),
            "parallel": ([f"scf.parallel (%b) = ({zero}) to ({blocks}) step ({one}) {{",
                          f"scf.parallel (%ty, %tx) = ({zero}, {zero}) to ({y}, {x}) "
                          f"step ({one}, {one}) {{"],
                         [f"}} {{mapping = [{entry('thread_y')}, {entry('thread_x')}]}}",
                          f"}} {{mapping = [{entry('block_x')}]}}"]),
            "forall": ([f"scf.forall (%b) in ({self.blocks}) {{",
                        f"scf.forall (%ty, %tx) in ({self.y}, {self.x}) {{"],
                       ["} {mapping = [#gpu.thread<y>, #gpu.thread<x>]}",
                        "} {mapping = [#gpu.block<x>]}"]),
            "for": ([f"scf.for {iv} = {zero} to {upper} step {one} {{"
                     for iv, upper in (("%b", blocks), ("%ty", y), ("%tx", x))], ["}"] * 3),
        }[self.form]
        self.root_line = len(self.lines)
        self.lines.append(opening[0])
        if self.prologue:
            self.lines += ["scf.execute_region {", "%own = arith.index_cast %b : index to i64"]
            self.emit_block(self.prologue)
            self.lines += ["scf.yield", "}"]
        self.lines += opening[1:]
        self.emit_own()
        self.lines.append(f"%shared = memref.get_global @{name}_shared : {shared}")
        self.emit_block(self.body[:kept])
        self.lines += calls + closing + ["return", "}"]

    def run_block(self, block, env, events, barriers):
        for statement in block:
            kind, *parts = statement
            line = self.statement_lines[id(statement)]
            if kind == "if":
                self.run_block(parts[1 if evaluate(parts[0], env) else 2], env, events, barriers)
            elif kind == "for":
                for index in range(0, evaluate(parts[1], env), parts[2]):
                    self.run_block(parts[3], env | {parts[0]: index}, events, barriers)
            elif kind == "barrier":
                barriers.append((line, *(env[name] for name in env if name.startswith("%k"))))
            else:
                *outer, last = (evaluate(each, env) for each in parts[1])
                thread = (env["%tx"], env["%ty"]) if "%tx" in env else None
                for offset in range(2 if kind == "pair" else 1):
                    events.append(Event(env["%b"], thread, len(barriers), line,
                                        kind.replace("pair", "load"), parts[0],
                                        (*outer, last + offset)))

    def run(self):
        """Every access, and the lines of the barriers that only some of a block reach."""
        events, divergent = [], set()
        for block in range(self.blocks):
            self.run_block(self.prologue, {"%b": block}, events, [])
            reached = []
            for x, y in itertools.product(range(self.x), range(self.y)):
                barriers = []
                self.run_block(self.body, {"%b": block, "%tx": x, "%ty": y}, events, barriers)
                reached.append(set(barriers))
            divergent |= {line for line, *_ in set.union(*reached) - set.intersection(*reached)}
        return events, divergent

    def is_outside(self, event):
        return any(not 0 <= index < size
                   for index, size in zip(event.element, self.shapes[event.buffer]))


def find_races(events):
    """Each pair of a write and an access that races with it."""
    by_element = {}
    for event in events:
        by_element.setdefault((event.buffer, event.element), []).append(event)
    for meeting in by_element.values():
        for a, b in itertools.permutations(meeting, 2):
            if a.kind == "load" or a.kind == b.kind == "atomic":
                continue
            if (a.buffer != "%shared" if a.block != b.block
                    else a.thread and b.thread and a.thread != b.thread and a.phase == b.phase):
                yield a, b
