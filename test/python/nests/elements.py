"""The element types of scratch memory, and how a digest gets into and out of one."""

import dataclasses

BYTES = {"i8": 1, "i16": 2, "i32": 4, "i64": 8, "f16": 2, "bf16": 2, "f32": 4, "f64": 8}


@dataclasses.dataclass(frozen=True)
class Element:
    scalar: str = "i32"
    lanes: int = 0

    @classmethod
    def choose(cls, random):
        scalar = random.choice(list(BYTES) + ["f32"])
        is_vector = random.random() < 0.25
        return cls(scalar, min(random.choice([2, 4]), 16 // BYTES[scalar]) if is_vector else 0)

    @property
    def type(self):
        return f"vector<{self.lanes}x{self.scalar}>" if self.lanes else self.scalar

    @property
    def bytes(self):
        return BYTES[self.scalar] * max(self.lanes, 1)

    def pack(self, out, digest):
        """A value of this type, with as much of the digest as it holds exactly."""
        if self.lanes:
            lanes = [Element(self.scalar).pack(out, out.op("addi", digest, lane, "i32"))
                     for lane in range(self.lanes)]
            return out.value(f"vector.from_elements {', '.join(lanes)} : {self.type}")
        if "f" in self.scalar:
            return out.cast("sitofp", out.op("remui", digest, 251, "i32"), "i32", self.scalar)
        if self.scalar == "i32":
            return digest
        return out.cast("extsi" if self.scalar == "i64" else "trunci", digest, "i32", self.scalar)

    def unpack(self, out, value):
        """An i32 that depends on every lane of the value."""
        if self.lanes:
            digest = None
            for lane in range(self.lanes):
                part = Element(self.scalar).unpack(out, out.value(
                    f"vector.extract {value}[{lane}] : {self.scalar} from {self.type}"))
                digest = out.mix(digest, part) if digest else part
            return digest
        if self.scalar == "i32":
            return value
        cast = "fptosi" if "f" in self.scalar else "trunci" if self.scalar == "i64" else "extui"
        return out.cast(cast, value, self.scalar, "i32")
