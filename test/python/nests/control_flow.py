"""Branches and sequential loops, which pass the digest through."""


class ControlFlow:
    def __init__(self, random, features, out):
        self.random = random
        self.features = features
        self.out = out

    def write(self, scope, write_inside, form=None):
        """Writes one op, with `write_inside(scope)` in its regions."""
        def write_body(digest, terminator="scf.yield", **changes):
            inner = scope.inner(digest=digest, control_depth=scope.control_depth + 1, **changes)
            write_inside(inner)
            if terminator:
                self.out.line(f"{terminator} {inner.digest} : i32")
            return inner.digest

        forms = [self.scf_for, self.scf_if] * 3 + [self.affine_for, self.scf_while, self.switch]
        scope.digest = (form or self.random.choice(forms))(scope, write_body)

    def count(self, scope):
        """The number of iterations of a sequential loop: at most 3."""
        if "data-bounds" in self.features and self.random.random() < 0.5:
            return self.out.below(scope.digest, 4)
        if "triangular" in self.features and scope.counters and self.random.random() < 0.5:
            return self.out.op("remui", self.random.choice(scope.counters)[0], 3)
        return self.out.constant(2)

    def scf_for(self, scope, write_body):
        out = self.out
        bounds = f"{out.constant(0)} to {self.count(scope)} step {out.constant(1)}"
        return self.for_loop("scf", bounds, scope, write_body)

    def affine_for(self, scope, write_body):
        return self.for_loop("affine", "0 to 2", scope, write_body)

    def for_loop(self, dialect, bounds, scope, write_body):
        result, step, carried = map(self.out.name, ["r", "k", "carried"])
        with self.out.region(f"{result} = {dialect}.for {step} = {bounds}"
                             f" iter_args({carried} = {scope.digest}) -> i32"):
            write_body(carried, f"{dialect}.yield", counters=scope.counters + ((step, 3),))
        return result

    def scf_while(self, scope, write_body):
        out = self.out
        count = self.count(scope)
        result, step, carried = map(out.name, ["r", "k", "carried"])
        with out.region(f"{result}:2 = scf.while ({step} = {out.constant(0)}, {carried} ="
                        f" {scope.digest}) : (index, i32) -> (index, i32)", None):
            more = out.value(f"arith.cmpi ult, {step}, {count} : index")
            out.line(f"scf.condition({more}) {step}, {carried} : index, i32")
        with out.region("} do"):
            out.line(f"^bb0({step}: index, {carried}: i32):")
            digest = write_body(carried, None)
            out.line(f"scf.yield {out.op('addi', step, 1)}, {digest} : index, i32")
        return f"{result}#1"

    def scf_if(self, scope, write_body):
        result = self.out.name("r")
        head = f"{result} = scf.if {self.out.test(scope.digest)} -> i32"
        self.branches(head, "} else", scope, write_body)
        return result

    def switch(self, scope, write_body):
        result = self.out.name("r")
        head = f"{result} = scf.index_switch {self.out.below(scope.digest, 2)} -> i32 case 0"
        self.branches(head, "} default", scope, write_body)
        return result

    def branches(self, first, second, scope, write_body):
        with self.out.region(first, None):
            write_body(scope.digest)
        with self.out.region(second):
            if self.random.random() < 0.4:
                write_body(scope.digest)
            else:
                self.out.line(f"scf.yield {scope.digest} : i32")
