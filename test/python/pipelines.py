"""Pipelined kernels that add up tiles, and their mutants.

A tile goes to a ring of slots in workgroup memory, by async copies, by TMA, or by gathers into
LDS. Each thread then reads a row that another warp brought. A mutant changes one choice.
"""

import dataclasses
import itertools
import subprocess

SPACE = "#gpu.address_space<workgroup>"
TARGETS = {"copies": "sm_80", "nvvm": "sm_80", "tma": "sm_90", "producer": "sm_90",
           "lds": "gfx942"}


@dataclasses.dataclass(frozen=True)
class Pipeline:
    transport: str
    stages: int
    swizzles: bool = False
    # None takes the number from the size of the input.
    tiles: int | None = 9
    # Whether the loop carries its slot and its parity, or computes them.
    carries: bool = False
    # With one barrier a turn, the next tile is sent for after the wait.
    barriers: int = 1
    # The name of a choice, and another value for it.
    mutation: tuple[str, int] | None = None
    # Whether the producer lets all other threads go first in each turn. That is only one more
    # order of the same kernel, for a run to take.
    dawdles: bool = False
    # How many tiles of the output share the ring, one after another. None takes an argument.
    laps: int | None = 0
    # Whether each sum replaces an element of the tile that it was read from.
    in_place: bool = False
    # Whether an argument names the first tile, which then starts the ring at its own slot.
    starts_anywhere: bool = False

    @property
    def flags(self):
        return ["--target", TARGETS[self.transport]]

    @property
    def rows(self):
        return 4 if self.transport == "lds" else 8

    def text(self):
        return Writer(self).write()

    def mutants(self):
        writer = Writer(self)
        writer.write()
        return [dataclasses.replace(self, mutation=(name, value))
                for name, values in writer.choices.items() for value in values]


def all_pipelines():
    return [Pipeline(*choice) for choice in itertools.product(
        TARGETS, (2, 3, 4), (False, True), (9, 40, None), (False, True), (1, 2))
        if choice[0] != "producer" or choice[-1] == 1]


def persistent_pipelines():
    return [Pipeline("producer", stages, tiles=tiles, carries=carries, laps=laps)
            for stages, tiles, carries, laps in itertools.product(
                (2, 3, 4), (5, None), (False, True), (7, None))]


def in_place_pipelines():
    return [Pipeline(transport, stages, tiles=tiles, barriers=barriers, in_place=True)
            for transport, stages, tiles, barriers in itertools.product(
                ("copies", "tma"), (2, 3, 4), (9, None), (1, 2))]


def late_pipelines():
    return [Pipeline(transport, stages, tiles=None, carries=carries, starts_anywhere=True)
            for transport, stages, carries in itertools.product(TARGETS, (2, 3, 4), (False, True))]


class Writer:
    def __init__(self, pipeline):
        self.p = pipeline
        self.lines, self.constants, self.choices = [], set(), {}
        self.names = (f"%v{n}" for n in itertools.count())
        self.is_bulk = pipeline.transport in ("tma", "producer")
        self.threads = {"lds": 128, "producer": 96}.get(pipeline.transport, 64)
        rows = pipeline.rows
        self.input = f"memref<{pipeline.tiles * rows if pipeline.tiles else '?'}x32xf32>"
        space = 3 if self.is_bulk or pipeline.transport == "nvvm" else SPACE
        self.ring = f"memref<{pipeline.stages}x{rows}x32xf32, {space}>"
        self.slot_type = f"memref<{rows}x32xf32, strided<[32, 1], offset: ?>, 3>"

    def choose(self, name, right, *others):
        self.choices[name] = sorted({value for value in others if value >= 0} - {right})
        mutation = self.p.mutation
        return mutation[1] if mutation and mutation[0] == name else right

    def emit(self, line):
        self.lines.append("    " + line)

    def name(self, operand):
        if isinstance(operand, int):
            self.constants.add(operand)
            return f"%c{operand}"
        return operand

    def value(self, text):
        name = next(self.names)
        self.emit(f"{name} = {text}")
        return name

    def op(self, name, a, b, kind="index"):
        return self.value(f"arith.{name} {self.name(a)}, {self.name(b)} : {kind}")

    def indices(self, *operands):
        return "[" + ", ".join(map(self.name, operands)) + "]"

    def barrier(self, name):
        if self.choose(name, 1, 0):
            self.emit("rocdl.s.barrier" if self.p.transport == "lds" else "gpu.barrier")

    def shift_slot(self, name, slot):
        if shift := self.choose(name, 0, 1, self.p.stages - 1):
            return self.op("remui", self.op("addi", slot, shift), self.p.stages)
        return slot

    def swizzle(self, row, column):
        """Moves chunks of 4 elements within a row."""
        if not self.p.swizzles:
            return column
        return self.op("xori", column, self.op("muli", self.op("remui", row, 8), 4))

    def pointer(self, memref, kind, element, space):
        start = self.value(f"memref.extract_aligned_pointer_as_index {memref} : {kind} -> index")
        number = self.value(f"arith.index_cast {start} : index to i64")
        base = self.value(f"llvm.inttoptr {number} : i64 to !llvm.ptr<{space}>")
        offset = self.value(f"arith.index_cast {element} : index to i64")
        return self.value(f"llvm.getelementptr {base}[{offset}]"
                          f" : (!llvm.ptr<{space}>, i64) -> !llvm.ptr<{space}>, f32")

    def send(self, tile, slot):
        first = self.op("muli", tile, self.p.rows)
        if self.is_bulk:
            size = self.name(self.choose("bytes", 1024, 512, 2048))
            view = self.value(f"memref.subview %ring[{self.name(slot)}, 0, 0] [1, 8, 32] [1, 1, 1]"
                              f" : {self.ring} to {self.slot_type}")
            self.emit(f"nvgpu.mbarrier.arrive.expect_tx %full{self.indices(slot)}, {size} : !bars")
            self.emit(f"nvgpu.tma.async.load %map{self.indices(0, first)}, "
                      f"%full{self.indices(slot)} to {view} : !map, !bars -> {self.slot_type}")
        elif self.p.transport == "lds":
            row = self.op("divui", "%t", 32)
            column = self.swizzle(row, self.op("remui", "%t", 32))
            wave = self.op("muli", self.op("divui", "%t", 64), 2)
            self.emit(f"amdgpu.gather_to_lds %in{self.indices(self.op('addi', first, row), column)}"
                      f", %ring{self.indices(slot, wave, 0)} : f32, {self.input}, {self.ring}")
        else:
            row, column = self.op("divui", "%t", 8), self.op("muli", self.op("remui", "%t", 8), 4)
            source, moved = self.op("addi", first, row), self.swizzle(row, column)
            if self.p.transport == "copies":
                self.value(f"nvgpu.device_async_copy %in{self.indices(source, column)}, %ring"
                           f"{self.indices(slot, row, moved)}, 4 : {self.input} to {self.ring}")
                return
            row = self.op("addi", self.op("muli", slot, 8), row)
            target = self.pointer("%ring", self.ring,
                                  self.op("addi", self.op("muli", row, 32), moved), 3)
            origin = self.pointer("%in", self.input,
                                  self.op("addi", self.op("muli", source, 32), column), 1)
            self.emit(f"nvvm.cp.async.shared.global {target}, {origin}, 16, cache = cg"
                      " : !llvm.ptr<3>, !llvm.ptr<1>")

    def send_if_any(self, tile, slot):
        if self.p.transport == "lds":
            # A wait counts gathers, so the last tile is sent again in place of none.
            self.send(self.op("minsi", tile, self.op("subi", "%tiles", 1)), slot)
            return
        exists = self.op("cmpi slt,", tile, "%tiles")
        if self.is_bulk:
            exists = self.op("andi", exists, "%leads", "i1")
        self.emit(f"scf.if {exists} {{")
        self.send(tile, slot)
        self.emit("}")
        if self.p.transport == "copies":
            self.token = self.value('"nvgpu.device_async_create_group"()'
                                    " : () -> !nvgpu.device.async.token")
        elif self.p.transport == "nvvm":
            self.emit("nvvm.cp.async.commit.group")

    def wait_for_phase(self, bars, slot, parity):
        change = self.choose(f"parity of {bars}", 0, 1, 2)
        parity = [parity, None, "%false"][change] or self.op("xori", parity, "%true", "i1")
        self.emit(f"nvgpu.mbarrier.try_wait.parity {bars}{self.indices(slot)}, {parity}, "
                  f"{self.name(100000)} : !bars")

    def wait(self, groups, slot, parity):
        if not self.choose("wait", 1, 0):
            return
        if self.is_bulk:
            self.wait_for_phase("%full", self.shift_slot("awaited slot", slot), parity)
            return
        groups = self.choose("wait count", groups, groups - 1, groups + 1)
        self.emit({"copies": f"nvgpu.device_async_wait {getattr(self, 'token', '')} "
                             f"{{numGroups = {groups} : i32}}",
                   "nvvm": f"nvvm.cp.async.wait.group {groups}",
                   "lds": f"amdgpu.memory_counter_wait load({groups})"}[self.p.transport])

    def read(self, slot):
        per_row = 32 if self.p.transport == "lds" else 8
        row = self.op("subi", self.p.rows - 1, self.op("divui", "%t", per_row))
        column = self.op("muli", self.op("remui", "%t", per_row), 32 // per_row)
        at = self.indices(self.shift_slot("read slot", slot), row, self.swizzle(row, column))
        total = self.op("addf", "%sum", self.value(f"memref.load %ring{at} : {self.ring}"), "f32")
        if self.p.in_place:
            tile = self.op("addi", "%k", self.choose("stored tile", 0, 1, self.p.stages - 1))
            self.emit(f"scf.if {self.op('cmpi slt,', tile, '%tiles')} {{")
            row = self.op("addi", self.op("muli", tile, self.p.rows), row)
            self.emit(f"memref.store {total}, %in{self.indices(row, column)} : {self.input} }}")
        return total

    def loop(self, body):
        """`body` gets the slot and the parity of the turn, and gives the new sum."""
        if self.p.laps == 0:
            first = self.op("remui", "%start", self.p.stages) if self.p.starts_anywhere else "%c0"
            return self.inner_loop(body, "%zero", first, "%false") + "#0"
        result, laps = next(self.names), self.name(self.p.laps or "%laps")
        self.emit(f"{result}:3 = scf.for %lap = %bx to {laps} step %gx iter_args(%so_far = %zero, "
                  "%first = %c0, %was_odd = %false) -> (f32, index, i1) {")
        goes_on = self.choose(f"start of {body.__name__}", 1, 0)
        inner = self.inner_loop(body, "%so_far", *[("%c0", "%false"),
                                                   ("%first", "%was_odd")][goes_on])
        self.emit(f"scf.yield {inner}#0, {inner}#1, {inner}#2 : f32, index, i1 }}")
        return result + "#0"

    def inner_loop(self, body, total, first, odd):
        stages, result = self.p.stages, next(self.names)
        start = self.name("%start" if self.p.starts_anywhere else 0)
        self.emit(f"{result}:3 = scf.for %k = {start} to %tiles step {self.name(1)} "
                  f"iter_args(%sum = {total}, %slot = {first}, %odd = {odd})"
                  " -> (f32, index, i1) {")
        if not self.p.carries:
            turn = "%k" if self.p.laps == 0 else "%slot"
            done = self.op("subi", turn, start) if self.p.starts_anywhere else turn
            lap = self.op("remui", self.op("divui", done, stages), 2)
            total = body(self.op("remui", turn, stages), self.op("cmpi eq,", lap, 1))
            self.emit(f"scf.yield {total}, {self.op('addi', '%slot', 1)}, %odd : f32, index, i1 }}")
            return result
        total = body("%slot", "%odd")
        after = self.op("addi", "%slot", 1)
        wraps = self.op("cmpi eq,", after, stages)
        slot = self.value(f"arith.select {wraps}, %c0, {after} : index")
        if self.p.starts_anywhere:
            wraps = self.op("cmpi eq,", self.op("remui", self.op("subi", "%k", start), stages),
                            stages - 1)
        self.emit(f"scf.yield {total}, {slot}, {self.op('xori', '%odd', wraps, 'i1')}"
                  " : f32, index, i1 }")
        return result

    def store(self, total):
        self.emit(f"memref.store {total}, %out[%bx, %t] : memref<2x{self.threads}xf32>")

    def init(self, bars, count):
        self.emit(f"{bars} = nvgpu.mbarrier.create -> !bars")
        count = self.choose(f"count of {bars}", count, count // 2 or 2, count + 1)
        for slot in range(self.p.stages):
            self.emit(f"nvgpu.mbarrier.init {bars}{self.indices(slot)}, {self.name(count)}, "
                      "predicate = %leads : !bars")

    def write_in_step(self):
        ahead = self.p.stages - 1
        for tile in range(ahead):
            slot = tile
            if self.p.starts_anywhere:
                tile = self.op("addi", "%start", tile)
                # A prologue that counts from slot 0 is right for some starts only.
                if self.choose("first slot", 1, 0):
                    slot = self.op("remui", tile, self.p.stages)
            self.send_if_any(tile, slot)

        def turn(slot, parity):
            def send_next():
                target = self.op("remui", self.op("addi", slot, ahead), self.p.stages)
                self.send_if_any(self.op("addi", "%k", ahead), self.shift_slot("sent slot", target))

            if self.p.barriers == 1:
                self.wait(ahead - 1, slot, parity)
                self.barrier("barrier")
                send_next()
                return self.read(slot)
            send_next()
            self.wait(ahead, slot, parity)
            self.barrier("barrier")
            total = self.read(slot)
            self.barrier("last barrier")
            return total

        self.store(self.loop(turn))

    def write_with_producer(self):
        def produce(slot, parity):
            # In a run, a second test that must fail blocks until nothing else can go on.
            for _ in range(2 * self.p.dawdles):
                self.value("nvgpu.mbarrier.test.wait %idle[%c0], %never"
                           " : !bars, !nvgpu.mbarrier.token")
            if self.choose("wait for room", 1, 0):
                self.wait_for_phase("%empty", slot, self.op("xori", parity, "%true", "i1"))
            self.send("%k", self.shift_slot("sent slot", slot))
            return "%sum"

        def consume(slot, parity):
            self.wait(0, slot, parity)
            total = self.read(slot)
            if self.choose("arrival", 1, 0):
                freed = self.indices(self.shift_slot("freed slot", slot))
                self.value(f"nvgpu.mbarrier.arrive %empty{freed} : !bars -> !nvgpu.mbarrier.token")
            return total

        self.emit("scf.if %leads {")
        if self.p.dawdles:
            self.emit("%idle = nvgpu.mbarrier.create -> !bars")
            self.emit(f"nvgpu.mbarrier.init %idle[%c0], {self.name(2)} : !bars")
            self.emit("%never = nvgpu.mbarrier.arrive %idle[%c0] : !bars -> !nvgpu.mbarrier.token")
        self.loop(produce)
        self.emit("}")
        self.emit(f"scf.if {self.op('cmpi ult,', '%t', 64)} {{")
        self.store(self.loop(consume))
        self.emit("}")

    def write(self):
        p = self.p
        head, host, attribution = [], [], f" workgroup(%ring : {self.ring})"
        if self.is_bulk:
            swizzle = "swizzle_128b" if p.swizzles else "none"
            head = [f"!bars = !nvgpu.mbarrier.group<memorySpace = {SPACE}, "
                    f"num_barriers = {p.stages}>",
                    "!map = !nvgpu.tensormap.descriptor<tensor = memref<8x32xf32, 3>, "
                    f"swizzle = {swizzle}, l2promo = none, oob = zero, interleave = none>",
                    f'memref.global "private" @ring : {self.ring} {{alignment = 1024 : i64}}']
            host = [f"%any = memref.cast %in : {self.input} to memref<*xf32>",
                    f"%map = nvgpu.tma.create.descriptor %any box{self.indices(8, 32)}"
                    " : memref<*xf32> -> !map"]
            attribution = ""
            self.emit(f"%ring = memref.get_global @ring : {self.ring}")
            leader = self.name(64 if p.transport == "producer" else 0)
            self.emit(f"%leads = arith.cmpi eq, %t, {leader} : index")
            self.init("%full", 1)
            if p.transport == "producer":
                self.init("%empty", 64)
            self.barrier("barrier after init")
        (self.write_with_producer if p.transport == "producer" else self.write_in_step)()

        blocks = self.name(1 if p.in_place else 2)
        host += [f"%rows = memref.dim %in, {self.name(0)} : {self.input}",
                 f"%tiles = arith.divui %rows, {self.name(p.rows)} : index",
                 f"%some = arith.cmpi sge, %tiles, {self.name(1)} : index",
                 'cf.assert %some, "no tiles"',
                 *["%is_tile = arith.cmpi sge, %start, %c0 : index",
                   'cf.assert %is_tile, "negative"',
                   "%is_left = arith.cmpi slt, %start, %tiles : index",
                   'cf.assert %is_left, "none left"'] * p.starts_anywhere,
                 f"gpu.launch blocks(%bx, %by, %bz) in (%gx = {blocks}, %gy = %c1, %gz = %c1)"
                 f" threads(%t, %ty, %tz) in (%sx = {self.name(self.threads)}, %sy = %c1, "
                 f"%sz = %c1){attribution} {{"]
        constants = [f"%c{n} = arith.constant {n} : index" for n in sorted(self.constants)]
        constants += ["%zero = arith.constant 0.0 : f32", "%true = arith.constant true",
                      "%false = arith.constant false"]
        return "\n".join([
            *head, f"func.func @sums(%in: {self.input}, %out: memref<2x{self.threads}xf32>"
            f"{', %laps: index' * (p.laps is None)}{', %start: index' * p.starts_anywhere}) {{",
            *("  " + line for line in constants + host), *self.lines,
            "    gpu.terminator", "  }", "  return", "}", ""])


def pipeline_by_mlir(depth, slots, peels, tiles=12):
    """What `transform.nvgpu.pipeline_shared_memory_copies` makes of a plain loop."""
    source, ring = f"memref<{tiles}x64xf32>", f"memref<{slots}x64xf32, {SPACE}>"
    text = f"""func.func @sums(%in: {source}, %out: memref<64xf32>) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %slots = arith.constant {slots} : index
  %tiles = arith.constant {tiles} : index
  %c63 = arith.constant 63 : index
  %c64 = arith.constant 64 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
      threads(%t, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) workgroup(%ring : {ring}) {{
    %other = arith.subi %c63, %t : index
    scf.for %k = %c0 to %tiles step %c1 {{
      %slot = arith.remui %k, %slots : index
      gpu.barrier
      %copy = nvgpu.device_async_copy %in[%k, %t], %ring[%slot, %t], 1 : {source} to {ring}
      %group = nvgpu.device_async_create_group %copy
      nvgpu.device_async_wait %group
      gpu.barrier
      %v = memref.load %ring[%slot, %other] : {ring}
      %old = memref.load %out[%t] : memref<64xf32>
      %new = arith.addf %old, %v : f32
      memref.store %new, %out[%t] : memref<64xf32>
    }}
    gpu.terminator
  }}
  return
}}
module attributes {{transform.with_named_sequence}} {{
  transform.named_sequence @__transform_main(%root: !transform.any_op {{transform.readonly}}) {{
    %loop = transform.structured.match ops{{["scf.for"]}} in %root
        : (!transform.any_op) -> !transform.any_op
    transform.nvgpu.pipeline_shared_memory_copies failures(propagate) %loop
        {{depth = {depth}{", peel_epilogue" * peels}}} : (!transform.any_op) -> !transform.any_op
    transform.yield
  }}
}}
"""
    done = subprocess.run(["mlir-opt", "--transform-interpreter"], input=text, text=True,
                          capture_output=True)
    return done.stdout if done.returncode == 0 else None
