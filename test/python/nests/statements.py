"""The statements of a body, other than its loops."""

import dataclasses

from .writer import Right, Slice

WORKGROUP = "#gpu.address_space<workgroup>"
STRIDED = "strided<[1], offset: ?>"
ANY_BUFFER = f"memref<?xi32, {STRIDED}>"
TILE_TYPE = f"memref<1024xi32, {WORKGROUP}>"
HELPER = f"""\
func.func private @bump(%buffer: {ANY_BUFFER}, %at: index, %by: i32) -> i32 {{
  %old = memref.load %buffer[%at] : {ANY_BUFFER}
  %new = arith.addi %old, %by : i32
  memref.store %new, %buffer[%at] : {ANY_BUFFER}
  return %old : i32
}}
"""


class Statements:
    """Each method writes a statement that the scope's rights allow."""

    def __init__(self, random, out):
        self.random = random
        self.out = out

    def pick(self, scope, *rights):
        return self.random.choice([each for each in scope.slices if each.right in rights])

    def element(self, scope, slice):
        """An index into the slice: fixed, by iteration, or by data."""
        out = self.out
        form = self.random.randrange(3) if slice.size > 1 else 0
        if form == 1 and scope.counters:
            counter, _ = self.random.choice(scope.counters)
            shifted = out.op("addi", counter, self.random.randrange(slice.size))
            offset = out.op("remui", shifted, slice.size)
        elif form == 2:
            offset = out.below(scope.digest, slice.size)
        else:
            offset = self.random.choice([0, 0, slice.size - 1])
        return out.op("addi", slice.start, offset)

    def place(self, scope, slice):
        return f"{slice.buffer}[{self.element(scope, slice)}] : {slice.type}"

    def load(self, scope, slice=None):
        place = self.place(scope, slice or self.pick(scope, Right.OWN, Right.READ))
        scope.digest = self.out.mix(scope.digest, self.out.value(f"memref.load {place}"))

    def store(self, scope):
        place = self.place(scope, self.pick(scope, Right.OWN))
        self.out.line(f"memref.store {scope.digest}, {place}")

    def update(self, scope, slice=None):
        """Shows how often it ran, and in which order."""
        place = self.place(scope, slice or self.pick(scope, Right.OWN))
        new = self.out.mix(self.out.value(f"memref.load {place}"), scope.digest)
        self.out.line(f"memref.store {new}, {place}")

    def atomic(self, scope, slice=None):
        slice = slice or self.pick(scope, Right.OWN, Right.ADD)
        old = self.out.value(
            f"memref.atomic_rmw addi {scope.digest}, {slice.buffer}[{self.element(scope, slice)}]"
            f" : (i32, {slice.type}) -> i32")
        if slice.right == Right.OWN:
            scope.digest = self.out.mix(scope.digest, old)

    def call(self, scope):
        slice = scope.slices[0]
        buffer = self.out.value(f"memref.cast {slice.buffer} : {slice.type} to {ANY_BUFFER}")
        old = self.out.value(
            f"func.call @bump({buffer}, {self.element(scope, slice)}, {scope.digest})"
            f" : ({ANY_BUFFER}, index, i32) -> i32")
        scope.digest = self.out.mix(scope.digest, old)

    def view(self, slice, offset, size):
        """A part of a slice, through memref.subview."""
        space = f", {WORKGROUP}" if WORKGROUP in slice.type else ""
        type = f"memref<{size}xi32, {STRIDED}{space}>"
        start = self.out.op("addi", slice.start, offset)
        view = self.out.value(
            f"memref.subview {slice.buffer}[{start}] [{size}] [1] : {slice.type} to {type}", "view")
        return Slice(view, type, self.out.constant(0), size, slice.right)

    def rename(self, scope):
        """Reaches the same memory by other names from here on."""
        out, slices = self.out, scope.slices
        one, other = slices[1:3]
        if self.random.random() < 0.5 or (one.type, one.size, one.right) != (
                other.type, other.size, other.right):
            at = self.random.randrange(len(slices))
            slices[at] = self.view(slices[at], 0, slices[at].size)
            return
        test = out.test(scope.digest)
        for at, (first, second) in enumerate([(one, other), (other, one)], 1):
            slices[at] = dataclasses.replace(
                one,
                buffer=out.value(f"arith.select {test}, {first.buffer}, {second.buffer}"
                                 f" : {one.type}"),
                start=out.value(f"arith.select {test}, {first.start}, {second.start} : index"))

    def bulk(self, scope):
        """Writes through a view, with an op other than a store."""
        out, random = self.out, self.random
        target = self.pick(scope, Right.OWN)
        sources = [each for each in scope.slices if each is not target and each.right != Right.ADD]
        source = random.choice(sources or [target])
        size = min(3, target.size, source.size)
        to = self.view(target, random.randrange(target.size - size + 1), size)
        form = random.randrange(3)
        if form == 0 and source is not target:
            source = self.view(source, source.size - size, size)
            out.line(f"memref.copy {source.buffer}, {to.buffer} : {source.type} to {to.type}")
        elif form == 1:
            out.line(f"linalg.fill ins({scope.digest} : i32) outs({to.buffer} : {to.type})")
        else:
            place = f"{to.buffer}[{to.start}] : {to.type}, vector<{size}xi32>"
            old = out.value(f"vector.load {place}")
            out.line(f"vector.store {out.op('addi', old, old, f'vector<{size}xi32>')}, {place}")

    def print(self, scope):
        self.out.line(f'gpu.printf "{self.out.name("line")[1:]}: %d\\n", {scope.digest} : i32')

    def allocate(self, scope, size, shared):
        """A filled buffer. Returns what frees it, if anything must."""
        out = self.out
        space = f", {WORKGROUP}" if shared and self.random.random() < 0.6 else ""
        type = f"memref<{size}xi32{space}>"
        op = self.random.choice(["alloca", "alloc"]) if shared else "alloca"
        buffer = out.value(f"memref.{op}() : {type}", "buffer")
        at = out.name("k")
        with out.region(f"scf.for {at} = {out.constant(0)} to {out.constant(size)}"
                        f" step {out.constant(1)}"):
            value = out.op("addi", scope.digest, out.cast("index_cast", at, "index", "i32"), "i32")
            out.line(f"memref.store {value}, {buffer}[{at}] : {type}")
        scope.slices.append(Slice(buffer, type, out.constant(0), size))
        return f"memref.dealloc {buffer} : {type}" if op == "alloc" else None

    def exchange(self, scope):
        """Passes digests around the block, with barriers of the user's own."""
        out = self.out
        rank, count = scope.barrier_team
        tile = out.value(f"memref.get_global @tile : {TILE_TYPE}")
        out.line(f"memref.store {scope.digest}, {tile}[{rank}] : {TILE_TYPE}")
        out.line("gpu.barrier")
        other = out.op("remui", out.op("addi", rank, self.random.randrange(1, 40)), count)
        theirs = out.value(f"memref.load {tile}[{other}] : {TILE_TYPE}")
        out.line("gpu.barrier")
        scope.digest = out.mix(scope.digest, theirs)
