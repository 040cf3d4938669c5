"""Mappings for scf.parallel, affine.parallel and scf.forall."""

BLOCKS = ["block_x", "block_y", "block_z"]
THREADS = ["thread_x", "thread_y", "thread_z"]
BOUND_MAPS = ["(d0 ceildiv 32) * 32", "(d0 ceildiv 4) * 4", "d0 + 3", "d0 ceildiv 2",
              "d0 floordiv 2", "4", "1"]
FORALL_LEVELS = [
    ["block"], ["thread"], ["block", "thread"], ["block", "thread"], ["block", "thread"],
    ["warp"], ["block", "warp"], ["warp", "lane"], ["block", "warp", "lane"],
    ["block", "warp", "thread"], ["block", "warpgroup", "warp"], ["warpgroup", "warp", "lane"],
    ["block", "warpgroup", "thread"], ["block", "lane"],
]


def separable_levels(levels):
    """Values of --levels under which the loops that are left keep their meaning."""
    choices = [levels[first:] for first in range(len(levels))
               if levels[first - 2:first] != ["warpgroup", "warp"]]
    # Without a warp loop around it, a loop over lanes would run in every warp.
    if levels[0] == "block" and levels[1:] != ["lane"]:
        choices.append(["block"])
    if levels[-2:] == ["warp", "lane"]:
        choices.append(levels[:-1])
    return choices


def choose_processors(random, features, scope, rank):
    """Processors that no ancestor has. Blocks come first, unless the nest is wild."""
    if "collectives" in features and scope.depth:
        return THREADS[:1]
    usual = BLOCKS if scope.depth == 0 else THREADS
    pool = [name for name in (BLOCKS + THREADS if "wild" in features else usual)
            if name not in scope.processors]
    if "wild" in features or random.random() < 0.5:
        random.shuffle(pool)
    processors = (pool + ["sequential"] * rank)[:rank]
    if "sequential" in features:
        processors = ["sequential" if random.random() < 0.25 else name for name in processors]
    return processors


def permutation(random, range):
    """An affine map that reorders the iterations of a static range."""
    last = range.lower + (range.most - 1) * range.step
    if (range.lower, range.step) == (0, 1) and random.random() < 0.5:
        return f"(d0 + {random.randrange(1, 4)}) mod {range.most}"
    return f"{range.lower + last} - d0"


def dim_mapping(processor, map="d0", bound="d0"):
    return (f"#gpu.loop_dim_map<processor = {processor}, "
            f"map = (d0) -> ({map}), bound = (d0) -> ({bound})>")


def loop_mapping(random, features, processors, ranges):
    entries = []
    for processor, range in zip(processors, ranges):
        map = bound = "d0"
        if "bound-maps" in features and random.random() < 0.4:
            bound = random.choice(BOUND_MAPS)
        if "index-maps" in features and range.is_static and random.random() < 0.4:
            map = permutation(random, range)
        entries.append(dim_mapping(processor, map, bound))
    return f" {{mapping = [{', '.join(entries)}]}}"


def forall_mapping(random, level, rank, linear):
    ids = [f"linear_dim_{dim}" for dim in range(rank)] if linear else list("xyz")
    if not linear and random.random() < 0.7:
        ids = ids[:rank]
    random.shuffle(ids)
    return f" {{mapping = [{', '.join(f'#gpu.{level}<{id}>' for id in ids[:rank])}]}}"
