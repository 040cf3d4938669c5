"""Runs one block of an AMDGPU kernel on integers, from its LLVM IR.

The lanes of a wave meet where they exchange a word, and all threads at a barrier. It knows only
what the kernels of test_amd_waves.py need, and raises an error for anything else.
"""

import operator
import re

NOISE = re.compile(r" addrspace\(\d\)|, (align \d+|!.*)|\s*;.*|range\(.*?\) |"
                   r"\b(tail|noundef|nuw|nsw|nneg|samesign|disjoint|inbounds|exact) ")
BINARY = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "and": operator.and_,
          "or": operator.or_, "xor": operator.xor, "shl": operator.lshift, "lshr": operator.rshift}
BUFFER, SHARED = 1 << 20, 2 << 20


def compare(predicate, bits, left, right):
    shift = 1 << bits - 1 if predicate[0] == "s" else 0
    return getattr(operator, predicate[-2:])(*((each + shift) % (1 << bits)
                                               for each in (left, right)))


class Block:
    def __init__(self, code, wave, elements):
        """The kernel's one argument is a memref of i32, with an element for each thread."""
        header, *body = code.split("amdgpu_kernel")[1].split("\n}")[0].split("\n")
        self.arguments = re.findall(r"%\w+", header)
        self.lines = [line for line in (NOISE.sub("", line).strip() for line in body) if line]
        self.wave, self.size = wave, len(elements)
        self.memory = {BUFFER + 4 * k: element for k, element in enumerate(elements)}

    def thread(self, id):
        """Yields at each meeting: the source lane and its own word, or None at a barrier."""
        values = {self.arguments[1]: BUFFER, "true": 1, "false": 0}
        ids = {"workitem.id.x": id, "mbcnt.lo": min(id % self.wave, 32), "mbcnt.hi": id % self.wave}

        def get(word):
            return values[word] if word in values else SHARED if word[0] == "@" else int(word)

        at, block, previous = 0, f"%{len(self.arguments)}", None
        while (line := self.lines[at]) != "ret void":
            at += 1
            name, _, line = line.rpartition(" = ")
            op, *words = re.split("[ ,()]+", line)
            if op == "br":
                previous = block
                block = words[1] if words[0] == "label" else words[3 if get(words[1]) else 5]
                at = self.lines.index(block[1:] + ":") + 1
            elif op == "store":
                self.memory[get(words[3])] = get(words[1])
            elif op == "load":
                values[name] = self.memory[get(words[2])]
            elif op == "phi":
                values[name] = get(re.search(rf"\[ (\S+), {previous} \]", line)[1])
            elif op in ("addrspacecast", "zext"):
                values[name] = get(words[1])
            elif op == "getelementptr":
                values[name] = get(words[2]) + get(words[4]) * int(words[0][1:]) // 8
            elif op == "select":
                values[name] = get(words[3 if get(words[1]) else 5])
            elif op == "icmp":
                values[name] = compare(words[0], int(words[1][1:]), get(words[2]), get(words[3]))
            elif "s.barrier" in line:
                yield None
            elif "ds.bpermute" in line:
                values[name] = yield get(words[3]) // 4 % self.wave, get(words[5])
            elif "readlane" in line:
                values[name] = yield get(words[5]), get(words[3])
            elif "ds.swizzle" in line:
                # The pattern holds three masks of five bits for the lane in each half of a wave.
                keep, add, flip = (get(words[5]) >> shift & 31 for shift in (0, 5, 10))
                source = id % self.wave & 32 | (id & keep | add) ^ flip
                values[name] = yield source, get(words[3])
            elif op == "call":
                values[name] = ids[words[1].removeprefix("@llvm.amdgcn.")]
            elif op != "fence":
                values[name] = BINARY[op](get(words[1]), get(words[2])) % (1 << int(words[0][1:]))

    def run(self):
        """Gives the memref's elements."""
        threads = [self.thread(id) for id in range(self.size)]
        waiting, sent = {}, dict.fromkeys(range(self.size))
        while sent:
            for id, word in sent.items():
                try:
                    waiting[id] = threads[id].send(word)
                except StopIteration:
                    waiting.pop(id, None)
            offers = {id: offer for id, offer in waiting.items() if offer}
            # A lane that takes no part gives 0.
            sent = {id: offers.get(id - id % self.wave + source, (0, 0))[1]
                    for id, (source, _) in offers.items()} or dict.fromkeys(waiting)
        return [self.memory[BUFFER + 4 * k] for k in range(self.size)]
