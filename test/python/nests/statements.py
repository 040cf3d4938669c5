"""The statements of a body, other than its loops."""

from .writer import Right, Slice

WORKGROUP = "#gpu.address_space<workgroup>"
TILE_TYPE = f"memref<1024xi32, {WORKGROUP}>"
HELPER = """\
func.func private @bump(%buffer: memref<?xi32>, %at: index, %by: i32) -> i32 {
  %old = memref.load %buffer[%at] : memref<?xi32>
  %new = arith.addi %old, %by : i32
  memref.store %new, %buffer[%at] : memref<?xi32>
  return %old : i32
}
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
        buffer = self.out.value(f"memref.cast {slice.buffer} : {slice.type} to memref<?xi32>")
        old = self.out.value(
            f"func.call @bump({buffer}, {self.element(scope, slice)}, {scope.digest})"
            " : (memref<?xi32>, index, i32) -> i32")
        scope.digest = self.out.mix(scope.digest, old)

    def copy(self, scope):
        """Swaps two neighbours through a view."""
        slice = scope.slices[0]
        if slice.size < 2:
            return self.update(scope)
        out = self.out
        type = "memref<2xi32, strided<[1], offset: ?>>"
        start = out.op("addi", slice.start, self.random.randrange(slice.size - 1))
        view = out.value(f"memref.subview {slice.buffer}[{start}] [2] [1] : {slice.type} to {type}")
        places = [f"{view}[{out.constant(index)}] : {type}" for index in (0, 1)]
        values = [out.value(f"memref.load {place}") for place in places]
        for value, place in zip(reversed(values), places):
            out.line(f"memref.store {value}, {place}")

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
