"""The statements of a body, other than its loops."""

import dataclasses

from .writer import PRIVATE, WORKGROUP, Right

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

    def pick(self, scope, *rights, plain=False):
        return self.random.choice([each for each in scope.slices
                                   if each.right in rights and (each.is_plain or not plain)])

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

    def read(self, slice, place):
        return slice.element.unpack(self.out, self.out.value(f"memref.load {place}"))

    def write(self, slice, place, digest):
        self.out.line(f"memref.store {slice.element.pack(self.out, digest)}, {place}")

    def load(self, scope, slice=None):
        slice = slice or self.pick(scope, Right.OWN, Right.READ)
        scope.digest = self.out.mix(scope.digest, self.read(slice, self.place(scope, slice)))

    def sweep(self, scope, slice=None):
        """Reads neighbours, which LLVM may merge into one wide load."""
        slice = slice or self.pick(scope, Right.OWN, Right.READ)
        for offset in range(min(slice.size, 1 if slice.element.lanes else 4)):
            place = f"{slice.buffer}[{self.out.op('addi', slice.start, offset)}] : {slice.type}"
            scope.digest = self.out.mix(scope.digest, self.read(slice, place))

    def store(self, scope):
        slice = self.pick(scope, Right.OWN)
        self.write(slice, self.place(scope, slice), scope.digest)

    def update(self, scope, slice=None):
        """Shows how often it ran, and in which order."""
        slice = slice or self.pick(scope, Right.OWN)
        place = self.place(scope, slice)
        self.write(slice, place, self.out.mix(self.read(slice, place), scope.digest))

    def atomic(self, scope, slice=None):
        slice = slice or self.pick(scope, Right.OWN, Right.ADD, plain=True)
        old = self.out.value(
            f"memref.atomic_rmw addi {scope.digest}, {slice.buffer}[{self.element(scope, slice)}]"
            f" : (i32, {slice.type}) -> i32")
        if slice.right == Right.OWN:
            scope.digest = self.out.mix(scope.digest, old)

    def any_buffer(self, slice):
        return self.out.value(f"memref.cast {slice.buffer} : {slice.type} to {ANY_BUFFER}")

    def call(self, scope):
        slice = scope.slices[0]
        buffer = self.any_buffer(slice)
        old = self.out.value(
            f"func.call @bump({buffer}, {self.element(scope, slice)}, {scope.digest})"
            f" : ({ANY_BUFFER}, index, i32) -> i32")
        scope.digest = self.out.mix(scope.digest, old)

    def view(self, slice, offset, size):
        """A part of a slice, through memref.subview."""
        space = "".join(f", {name}" for name in (WORKGROUP, PRIVATE) if name in slice.type)
        type = f"memref<{size}x{slice.element.type}, {STRIDED}{space}>"
        start = self.out.op("addi", slice.start, offset)
        view = self.out.value(
            f"memref.subview {slice.buffer}[{start}] [{size}] [1] : {slice.type} to {type}", "view")
        return dataclasses.replace(slice, buffer=view, type=type, start=self.out.constant(0),
                                   size=size)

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
        target = self.pick(scope, Right.OWN, plain=True)
        sources = [each for each in scope.slices
                   if each.is_plain and each is not target and each.right != Right.ADD]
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
