"""A launch that is already there: its ids, and the memory that each thread has to itself."""

import contextlib
import dataclasses
import math

from .collectives import WARP
from .writer import PRIVATE, comma

ID_SLOT = "memref<index>"


class Launch:
    def __init__(self, random, features, out, buffers, block):
        self.random = random
        self.features = features
        self.out = out
        self.buffers = buffers
        self.block = block
        # The name, type, size and element of each thread's own buffers.
        self.private = []

    @contextlib.contextmanager
    def region(self, grid):
        out, random = self.out, self.random

        def sizes(stem, values):
            return comma(f"%{stem}{axis} = {out.constant(n)}" for axis, n in zip("xyz", values))

        for _ in range(random.randint(1, 3) if "private" in self.features else 0):
            element, size = self.buffers.choose_shape()
            type = f"memref<{size}x{element.type}{random.choice(['', ', ' + PRIVATE])}>"
            self.private.append((out.name("own"), type, size, element))
        declared = comma(f"{name}: {type}" for name, type, *_ in self.private if PRIVATE in type)
        with out.region(f"gpu.launch blocks(%bx, %by, %bz) in ({sizes('grid_', grid)})"
                        f" threads(%tx, %ty, %tz) in ({sizes('block_', self.block)})"
                        + (f" private({declared})" if declared else "")):
            for name, type, *_ in self.private:
                if PRIVATE not in type:
                    out.line(f"{name} = memref.alloca() : {type}")
            if "ids" in self.features:
                out.line(f"%id_slot = memref.alloca() : {ID_SLOT}")
                out.line(f"memref.store {self.thread_id()}, %id_slot[] : {ID_SLOT}")
            yield
            out.line("gpu.terminator")

    def fill_private(self, scope):
        """All threads of a block write the same, so each reads what one thread would."""
        for name, type, size, element in self.private:
            self.buffers.fill(scope, name, type, size, element, is_plain=False, is_private=True)

    def thread_id(self):
        out = self.out
        x, y, z = (self.random.choice([f"%t{axis}", None]) or out.value(f"gpu.thread_id {axis}")
                   for axis in "xyz")
        row = out.op("addi", out.op("muli", z, self.block[1]), y)
        return out.op("addi", out.op("muli", row, self.block[0]), x)

    def choose_id(self, level):
        """An id, and the number of its values. Any warp may run a warp's iteration, so
        only a block's body can tell more than its lanes apart."""
        out, threads = self.out, math.prod(self.block)
        form = self.random.randrange(4) if level == "block" else 0
        if form == 0:
            return out.value("gpu.lane_id"), WARP
        if form == 1:
            return out.value("gpu.subgroup_id : index"), -(-threads // WARP)
        if form == 2:
            return out.value(f"memref.load %id_slot[] : {ID_SLOT}"), threads
        return self.thread_id(), threads

    def use_id(self, scope, level):
        """An effect that every thread has. The digest stays the same in all of them."""
        out, slice = self.out, scope.slices[0]
        id, count = self.choose_id(level)
        value = out.mix(scope.digest, out.cast("index_cast", id, "index", "i32"))

        def add(value, offset):
            out.value(f"memref.atomic_rmw addi {value}, {slice.buffer}"
                      f"[{out.op('addi', slice.start, offset)}] : (i32, {slice.type}) -> i32")

        form = self.random.randrange(3)
        if form == 0 and count <= slice.size:
            out.line(f"memref.store {value}, {slice.buffer}[{out.op('addi', slice.start, id)}]"
                     f" : {slice.type}")
        elif form == 1:
            few = out.value(f"arith.cmpi ult, {id}, {out.constant(3)} : index")
            with out.region(f"scf.if {few}"):
                add(scope.digest, 0)
        else:
            add(value, out.op("remui", id, slice.size))

    def share_of(self, scope, number):
        """The scope of one of several nests. No barrier joins their blocks, so each has
        a buffer to itself."""
        whole, count = scope.slices[number], len(scope.slices)
        size = whole.size // count
        return scope.inner(slices=[
            dataclasses.replace(whole, size=size, start=self.out.constant(part * size))
            for part in range(count)])
