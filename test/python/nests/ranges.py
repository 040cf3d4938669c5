"""The bounds of one loop dimension."""

import dataclasses

SMALL_TRIPS = [2, 2, 3, 3, 4, 5, 7, 8, 13, 32, 33, 64, 100]
# Past the limits of a block's z, of a block, and of a grid's y and z.
HUGE_TRIPS = [65, 70, 1025, 1100, 2048, 65537]
SIZE_ARGUMENTS = {"%n": 5, "%m": 37}


@dataclasses.dataclass
class Range:
    """Bounds are numbers or names. The loop runs at most `most` times."""

    lower: object
    upper: object
    step: object
    most: int
    # The text of the upper bound in an affine loop.
    affine_upper: str = None

    @property
    def is_static(self):
        return not any(isinstance(bound, str) for bound in (self.lower, self.upper, self.step))

    def counter(self, out, variable):
        """The number of the iteration, from 0."""
        return out.op("divui", out.op("subi", variable, self.lower), self.step)


def static_range(random, features, limit):
    trips = random.choice([trips for trips in SMALL_TRIPS if trips <= limit] or [1])
    huge = [trips for trips in HUGE_TRIPS if trips <= limit]
    if "huge" in features and huge and random.random() < 0.5:
        trips = random.choice(huge[-3:])
    if "degenerate" in features and random.random() < 0.25:
        trips = random.choice([-1, 0, 1, 1, 1])
    lower, step = 0, 1
    if "offsets" in features and random.random() < 0.6:
        lower, step = random.choice([0, 1, 3, -2]), random.choice([1, 2, 3, 8])
    return Range(lower, lower + trips * step - random.randrange(step), step, max(trips, 1))


def dynamic_range(random, out, base, limit, affine):
    name, most = random.choice([item for item in SIZE_ARGUMENTS.items() if item[1] <= limit])
    if affine:
        return Range(base.lower, name, base.step, most,
                     f"symbol({name}) * {base.step} + {base.lower}")
    if base.most * 37 <= limit and name == "%m" and random.random() < 0.3:
        return Range(0, out.op("muli", name, base.most), 1, most * base.most)
    if random.random() < 0.2:
        return Range(0, most, out.op("addi", "%n", 1), most)
    if random.random() < 0.2:
        return Range(name, most, 1, most)
    return Range(base.lower, out.op("addi", out.op("muli", name, base.step), base.lower),
                 base.step, most)


def triangular_range(random, out, scope, most, affine):
    if affine:
        dim, _ = random.choice(scope.affine_dims)
        return Range(0, dim, 1, most, f"min({dim} + 1, {most})")
    counter, count = random.choice(scope.counters)
    form = random.randrange(4)
    if form == 0 and count <= most:
        return Range(0, out.op("addi", counter, random.randrange(2)), 1, count)
    if form == 1:
        return Range(counter, most, 1, most)
    if form == 2:
        # The ragged edge of a tiling.
        total = count * most - random.randrange(most)
        edge = f"affine_map<(d0) -> ({most}, {total} - d0 * {most})>"
        return Range(0, out.value(f"affine.min {edge}({counter})"), 1, most)
    return Range(0, out.op("minsi", out.op("addi", counter, 1), most), 1, most)


def choose_range(random, features, out, scope, limit, affine=False):
    """A range of at most `limit` iterations. Writes what its bounds need."""
    base = static_range(random, features, limit)
    kinds = ["static"] * 2
    if "dynamic" in features and limit >= min(SIZE_ARGUMENTS.values()):
        kinds.append("dynamic")
    if "triangular" in features and (scope.affine_dims if affine else scope.counters):
        kinds += ["triangular"] * 2
    if "data-bounds" in features and not affine:
        kinds.append("data")
    kind = random.choice(kinds)
    if kind == "dynamic":
        return dynamic_range(random, out, base, limit, affine)
    if kind == "triangular":
        return triangular_range(random, out, scope, base.most, affine)
    if kind == "data":
        return Range(0, out.below(scope.digest, base.most + 1), 1, base.most)
    return base
