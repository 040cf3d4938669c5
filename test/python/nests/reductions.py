"""Reductions whose result is the same in any order, bit for bit."""

import dataclasses

BITS = {"i1": 1, "i8": 8, "i16": 16, "i32": 32, "i64": 64, "index": 64}
FLOATS = ["f16", "bf16", "f32", "f64"]
INTEGER_OPS = ["addi", "muli", "andi", "ori", "xori", "minsi", "maxsi", "minui", "maxui"]
FLOAT_OPS = ["addf", "mulf", "minimumf", "maximumf", "minnumf", "maxnumf"]
# Combiners of several ops. The identity of a + b + 1 is not 0, and that of
# a + b + k is known only at run time.
CUSTOM_OPS = ["add_one", "add_product", "add_outer"]
# affine.parallel rejects integer minima and maxima of signless types.
AFFINE_KINDS = {"addi": "addi", "muli": "muli", "andi": "andi", "ori": "ori", "addf": "addf",
                "mulf": "mulf", "minimumf": "minimumf", "maximumf": "maximumf"}
# bf16 holds whole numbers exactly up to 256.
MOST_FLOAT_TERMS = 80


@dataclasses.dataclass
class Reduction:
    scalar: str
    lanes: int
    op: str
    # All operands of a minimum or maximum have one sign, so a stray 0 shows.
    negative: bool

    @classmethod
    def choose(cls, random, trips, affine):
        scalar = random.choice(["i32", "i32", "f32"] + list(BITS) + FLOATS)
        if scalar in FLOATS:
            ops = FLOAT_OPS + ["addf"] * 2 if trips <= MOST_FLOAT_TERMS else FLOAT_OPS[1:]
        elif scalar == "i1":
            ops = ["andi", "ori", "xori"]
        else:
            ops = INTEGER_OPS + CUSTOM_OPS + ["addi"] * 3
        if affine:
            scalar = "i64" if scalar == "index" else scalar
            ops = [op for op in ops if op in AFFINE_KINDS]
        vector = not affine and scalar != "index" and random.random() < 0.15
        return cls(scalar, random.choice([2, 3, 4]) if vector else 0, random.choice(ops),
                   random.random() < 0.5)

    @property
    def type(self):
        return f"vector<{self.lanes}x{self.scalar}>" if self.lanes else self.scalar

    def operand(self, out, digest):
        if not self.lanes:
            return self._scalar_operand(out, digest)
        lanes = [self._scalar_operand(out, out.op("shrui", digest, lane, "i32"))
                 for lane in range(self.lanes)]
        return out.value(f"vector.from_elements {', '.join(lanes)} : {self.type}")

    def _scalar_operand(self, out, digest):
        if self.scalar in FLOATS:
            return out.cast("sitofp", self._whole_number(out, digest), "i32", self.scalar)
        if self.op == "muli":
            digest = out.op("ori", digest, 1, "i32")
        elif self.op == "andi" or (self.op[:3] in ("min", "max") and self.negative):
            digest = out.op("ori", digest, -0x7FFF2A2A, "i32")
        elif self.op == "ori" or self.op[:3] in ("min", "max"):
            digest = out.op("andi", digest, 0x7FFF2A2B, "i32")
        if self.scalar == "i32":
            return digest
        cast = {"index": "index_cast", "i64": "extsi"}.get(self.scalar, "trunci")
        return out.cast(cast, digest, "i32", self.scalar)

    def _whole_number(self, out, digest):
        if self.op == "mulf":
            return out.op("subi", out.op("andi", digest, 2, "i32"), 1, "i32")
        if self.op == "addf":
            return out.op("addi", out.op("remui", digest, 3, "i32"), 1, "i32")
        return out.op("addi", out.op("remui", digest, 199, "i32"),
                      -200 if self.negative else 1, "i32")

    def combine(self, out, lhs, rhs, outer):
        """`outer` is a value of the reduction's type from outside the loop."""
        if self.op not in CUSTOM_OPS:
            return out.op(self.op, lhs, rhs, self.type)
        if self.op == "add_product":
            third = out.op("muli", lhs, rhs, self.type)
        elif self.op == "add_one":
            third = out.value(f"arith.constant {'dense<1>' if self.lanes else 1} : {self.type}")
        else:
            third = outer
        return out.op("addi", out.op("addi", lhs, rhs, self.type), third, self.type)

    def absorb(self, out, digest, result):
        """Mixes the reduction's result into a digest."""
        scalars = [out.value(f"vector.extract {result}[{lane}] : {self.scalar} from {self.type}")
                   for lane in range(self.lanes)] or [result]
        for value in scalars:
            type = self.scalar
            if type in FLOATS:
                if type != "f32":
                    value = out.cast("truncf" if type == "f64" else "extf", value, type, "f32")
                bits = out.cast("bitcast", value, "f32", "i32")
                value = out.op("shrui", bits, 13, "i32")
            elif type != "i32":
                cast = {"index": "index_cast", "i64": "trunci"}.get(type, "extui")
                value = out.cast(cast, value, type, "i32")
            digest = out.mix(digest, value)
        return digest
