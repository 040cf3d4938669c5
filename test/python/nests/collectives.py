"""Ops in which the threads of a warp or a block combine their digests."""

from .elements import Element
from .reductions import FLOAT_OPS, INTEGER_OPS, Reduction

WARP = 32
# Threads of a block. Only gpu.all_reduce may meet a partial warp.
TEAMS = [32, 64, 96, 96, 5, 40]
KINDS = {"addi": "add", "addf": "add", "muli": "mul", "mulf": "mul", "andi": "and", "ori": "or",
         "xori": "xor"}


class Collectives:
    def __init__(self, random, out, flow):
        self.random = random
        self.out = out
        self.flow = flow

    def write(self, scope):
        """Every thread of the block must come here."""
        forms = [self.all_reduce]
        if scope.barrier_team[1] % WARP == 0:
            forms += [self.shuffle, self.subgroup_reduce]
        form = self.random.choice(forms)
        if self.random.random() < 0.3:
            # A second round shows scratch memory that is reused too soon.
            self.flow.write(scope, form, self.flow.affine_for)
        else:
            form(scope)

    def reduce(self, scope, op, suffix):
        scalar = self.random.choice(["i32", "i32", "f32", "f32", "i8", "i16", "i64", "f16", "f64"])
        combiner = self.random.choice(FLOAT_OPS if "f" in scalar else INTEGER_OPS)
        reduction = Reduction(scalar, 0, combiner, self.random.random() < 0.5)
        result = self.out.value(
            f"gpu.{op} {KINDS.get(combiner, combiner)} {reduction.operand(self.out, scope.digest)}"
            f" uniform{suffix} : ({scalar}) -> {scalar}")
        scope.digest = reduction.absorb(self.out, scope.digest, result)

    def all_reduce(self, scope):
        self.reduce(scope, "all_reduce", " {}")

    def subgroup_reduce(self, scope):
        clusters = [""] * 8 + [" cluster(size = 8)", " cluster(size = 4, stride = 2)"]
        self.reduce(scope, "subgroup_reduce", self.random.choice(clusters))

    def shuffle(self, scope):
        out, random = self.out, self.random
        element = Element(random.choice(["i32", "i32", "f32", "i64", "f64", "f16"]))
        own, result = element.pack(out, scope.digest), out.name("r")
        out.line(f"{result}:2 = gpu.shuffle {random.choice(['xor', 'up', 'down', 'idx'])} {own},"
                 f" {out.constant(random.randrange(1, WARP), 'i32')}, {out.constant(WARP, 'i32')}"
                 f" : {element.type}")
        theirs = out.value(f"arith.select {result}#1, {result}#0, {own} : {element.type}")
        scope.digest = out.mix(scope.digest, element.unpack(out, theirs))
