"""Writes MLIR text, and tracks who may touch which memory."""

import contextlib
import dataclasses
import enum

from .elements import Element

PRIVATE = "#gpu.address_space<private>"
WORKGROUP = "#gpu.address_space<workgroup>"


def comma(items):
    return ", ".join(str(item) for item in items)


class Right(enum.Enum):
    """What a body may do to a slice, given what runs beside it."""

    OWN = enum.auto()
    READ = enum.auto()
    ADD = enum.auto()


@dataclasses.dataclass(frozen=True)
class Slice:
    """`size` elements of a flat buffer, from the index value `start`."""

    buffer: str
    type: str
    start: str
    size: int
    right: Right = Right.OWN
    element: Element = Element()
    # It holds i32, and takes atomics, views and copies as well as loads and stores.
    is_plain: bool = True
    # Each thread has its own, so the iterations of a loop can only read it.
    is_private: bool = False


@dataclasses.dataclass
class Scope:
    """The state of one body.

    `digest` is an i32 that depends on all that the body has computed. The first
    slice is always owned, so every body can make its digest visible.
    """

    digest: str
    slices: list
    # The enclosing loops' iteration numbers, each with its largest count.
    counters: tuple = ()
    depth: int = 0
    processors: frozenset = frozenset()
    control_depth: int = 0
    # How many iterations of thread-level loops may run this body side by side.
    teams: int = 1
    # Where all threads of a block come: this thread's number, and their count.
    barrier_team: tuple = None
    # The affine dimensions in sight, each with its largest value.
    affine_dims: tuple = ()

    def inner(self, **changes):
        return dataclasses.replace(self, **{"slices": list(self.slices), **changes})


class Writer:
    """The body of one function. Constants go to its top."""

    def __init__(self):
        self.lines = []
        self.constants = {}
        # The text of each global and function that the body names.
        self.symbols = {}
        self.indent = 1
        self.count = 0

    def name(self, stem="v"):
        self.count += 1
        return f"%{stem}{self.count}"

    def line(self, text):
        self.lines.append("  " * self.indent + text)

    def value(self, text, stem="v"):
        name = self.name(stem)
        self.line(f"{name} = {text}")
        return name

    @contextlib.contextmanager
    def region(self, head, tail="}"):
        self.line(head + " {")
        self.indent += 1
        yield
        self.indent -= 1
        if tail:
            self.line(tail)

    def constant(self, number, type="index"):
        name = f"%c{number}".replace("-", "m") + ("" if type == "index" else f"_{type}")
        self.constants[name] = f"{number} : {type}"
        return name

    def function(self, stem, signature, *lines):
        name = "@" + self.name(stem)[1:]
        body = "".join(f"  {line}\n" for line in lines)
        self.symbols[name] = f"func.func private {name}{signature} {{\n{body}}}\n"
        return name

    def operand(self, value, type="index"):
        return value if isinstance(value, str) else self.constant(value, type)

    def op(self, name, lhs, rhs, type="index"):
        """An arith op on names or numbers, unless it would change nothing."""
        if rhs == {"addi": 0, "subi": 0, "muli": 1, "divui": 1}.get(name):
            return self.operand(lhs, type)
        if name == "addi" and lhs in (0, "%c0"):
            return self.operand(rhs, type)
        lhs, rhs = self.operand(lhs, type), self.operand(rhs, type)
        return self.value(f"arith.{name} {lhs}, {rhs} : {type}")

    def cast(self, name, value, source, target):
        return self.value(f"arith.{name} {value} : {source} to {target}")

    def mix(self, digest, value):
        """Multiplies by an odd number and adds, so no bit of either is lost."""
        return self.op("addi", self.op("muli", digest, 31, "i32"), value, "i32")

    def test(self, digest):
        """A data-dependent i1."""
        bit = self.op("andi", digest, 4, "i32")
        return self.value(f"arith.cmpi eq, {bit}, {self.constant(0, 'i32')} : i32")

    def below(self, digest, limit):
        """A data-dependent index in 0 to `limit`, exclusive."""
        return self.cast("index_cast", self.op("remui", digest, limit, "i32"), "i32", "index")

    def text(self):
        constants = [f"  {name} = arith.constant {value}" for name, value in self.constants.items()]
        return "\n".join(constants + self.lines)
