"""Builds small scf.parallel nests as text, and runs loopmap on them."""

import json
import re
import subprocess

PROLOGUE = """func.func private @touch(%m: memref<8xi32>) {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1 : i32
  %old = memref.atomic_rmw addi %one, %m[%c0] : (i32, memref<8xi32>) -> i32
  return
}
func.func @f(%a: memref<8x64xi32>, %b: memref<8xi32>, %c: memref<8x64xi32>, %v: i32) {
  %zero = arith.constant 0 : i32
""" + "".join(f"  %c{n} = arith.constant {n} : index\n" for n in (0, 1, 2, 4, 8, 32, 63, 64))


def function(*body):
    return PROLOGUE + "\n".join(body) + "\n  return\n}\n"


def entry(processor, map="d0", bound="d0"):
    return f"#gpu.loop_dim_map<processor = {processor}, map = (d0) -> ({map}), " \
           f"bound = (d0) -> ({bound})>"


def loop(iv, upper, processor, *body, lower="%c0", step="%c1", init=None, **maps):
    """With `init`, a sum of %x into %sum."""
    head = f"scf.parallel (%{iv}) = ({lower}) to ({upper}) step ({step})"
    if init:
        head = f"%sum = {head} init ({init}) -> i32"
        body += ("scf.reduce(%x : i32) {\n^bb0(%p: i32, %q: i32):\n%s = arith.addi %p, %q : i32",
                 "scf.reduce.return %s : i32\n}")
    mapping = f" {{mapping = [{entry(processor, **maps)}]}}" if processor else ""
    return head + " {\n" + "\n".join(body) + "\n}" + mapping


def blocks(*body):
    return loop("i", "%c4", "block_x", *body)


def threads(*body, upper="%c8", **options):
    return loop("j", upper, "thread_x", *body, **options)


def access(buffer, index):
    return f"%{buffer}[{index}] : memref<{'8x64' if ',' in index else '8'}xi32>"


def load(name, buffer, index):
    return f"%{name} = memref.load {access(buffer, index)}"


def store(buffer, index, value="v"):
    return f"memref.store %{value}, {access(buffer, index)}"


def update(buffer, index):
    return "\n".join([load("old", buffer, index), "%new = arith.addi %old, %v : i32",
                      store(buffer, index, "new")])


def run(text, *command):
    return subprocess.run([*command, "-"], input=text, capture_output=True, text=True)


def diagnostics(text, *flags):
    report = run(text, "loopmap", "check", "--format", "json", *flags).stdout
    return json.loads(report)["diagnostics"]


def check(text, *flags):
    """The errors and warnings."""
    return [finding for finding in diagnostics(text, *flags) if finding["severity"] != "info"]


def launches(text, *flags):
    report = json.loads(run(text, "loopmap", "explain", "--format", "json", *flags).stdout)
    return [(launch["grid"], launch["block"]) for launch in report["launches"]]


def apply(text, fix):
    starts = [0] + [match.end() for match in re.finditer("\n", text)]

    def offset(position):
        return starts[position["line"] - 1] + position["column"] - 1

    for edit in sorted(fix["edits"], key=lambda edit: -offset(edit["start"])):
        text = text[:offset(edit["start"])] + edit["text"] + text[offset(edit["end"]):]
    return text
