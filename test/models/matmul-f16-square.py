"""A matmul of 4096 for the GPU kit: 128 x 128 tiles, in an order that keeps their rows in the cache."""
import triton
import triton.language as tl


@triton.jit
def matmul(a, b, c, SIZE: tl.constexpr, TILE: tl.constexpr, BK: tl.constexpr, GROUP: tl.constexpr):
    block, in_band = tl.program_id(0), GROUP * (SIZE // TILE)
    rows = (block // in_band * GROUP + block % GROUP) * TILE + tl.arange(0, TILE)
    columns = block % in_band // GROUP * TILE + tl.arange(0, TILE)
    inner = tl.arange(0, BK)
    a += rows[:, None] * SIZE + inner[None, :]
    b += inner[:, None] * SIZE + columns[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for _ in range(0, SIZE, BK):
        total = tl.dot(tl.load(a), tl.load(b), total)
        a += BK
        b += BK * SIZE
    tl.store(c + rows[:, None] * SIZE + columns[None, :], total)


LAUNCHES = [(matmul, (32 * 32,), "arg0:fp16 arg1:fp16 result0:fp32",
             dict(SIZE=4096, TILE=128, BK=32, GROUP=8, num_warps=4, num_stages=4, ptx_version=80))]
