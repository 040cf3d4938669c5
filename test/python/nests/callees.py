"""Statements that call a function of their own making."""

from .elements import Element
from .mappings import dim_mapping
from .statements import ANY_BUFFER


class Callees:
    def __init__(self, random, out, statements):
        self.random = random
        self.out = out
        self.statements = statements

    def compute(self, scope):
        """A callee that calls another, which keeps a value of any type on its stack."""
        out, element = self.out, Element.choose(self.random)
        type = f"memref<2x{element.type}>"
        # PTX cannot spell a dot.
        keep = out.function(
            "keep.value", f"(%x: {element.type}, %at: index) -> {element.type}",
            f"%slots = memref.alloca() : {type}",
            f"memref.store %x, %slots[%at] : {type}",
            f"%y = memref.load %slots[%at] : {type}", f"return %y : {element.type}")
        signature = f"({element.type}, index) -> {element.type}"
        forward = out.function(
            "forward", f"(%x: {element.type}, %at: index) -> {element.type}",
            f"%y = func.call {keep}(%x, %at) : {signature}", f"return %y : {element.type}")
        result = out.value(f"func.call {forward}({element.pack(out, scope.digest)},"
                           f" {out.below(scope.digest, 2)}) : {signature}")
        scope.digest = out.mix(scope.digest, element.unpack(out, result))

    def spread(self, scope):
        """A callee with a mapped loop of its own."""
        out, slice = self.out, scope.slices[0]
        count = min(slice.size, self.random.choice([2, 5, 40]))
        spread = out.function(
            "spread", f"(%buffer: {ANY_BUFFER}, %start: index, %by: i32)",
            *(f"%c{number} = arith.constant {number} : index" for number in sorted({0, 1, count})),
            f"scf.parallel (%i) = (%c0) to (%c{count}) step (%c1) {{",
            "  %at = arith.addi %start, %i : index",
            f"  %old = memref.load %buffer[%at] : {ANY_BUFFER}",
            "  %new = arith.addi %old, %by : i32",
            f"  memref.store %new, %buffer[%at] : {ANY_BUFFER}",
            f"}} {{mapping = [{dim_mapping('thread_x')}]}}", "return")
        out.line(f"func.call {spread}({self.statements.any_buffer(slice)}, {slice.start},"
                 f" {scope.digest}) : ({ANY_BUFFER}, index, i32) -> ()")
