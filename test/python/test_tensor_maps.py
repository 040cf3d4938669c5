"""Libraries whose kernels take TMA descriptors or run in clusters, on the mock driver."""

import unittest

from cli_support import ROOT
from libraries import LibraryTest
from snippets import run

SUMS = (ROOT / "test/cases/modern/tma-column-sums.mlir").read_text()
COPY = """!tile = memref<4x32xf32, 3>
!map = !nvgpu.tensormap.descriptor<tensor = !tile, swizzle = none, l2promo = none, oob = zero,
                                   interleave = none>
!bar = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>>
func.func @copy(%from: memref<?x?xf32>, %to: memref<8x32xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c32 = arith.constant 32 : index
  %c512 = arith.constant 512 : index
  %even = arith.constant false
  %source = memref.cast %from : memref<?x?xf32> to memref<*xf32>
  %target = memref.cast %to : memref<8x32xf32> to memref<*xf32>
  %in = nvgpu.tma.create.descriptor %source box[%c4, %c32] : memref<*xf32> -> !map
  %out = nvgpu.tma.create.descriptor %target box[%c4, %c32] : memref<*xf32> -> !map
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
      threads(%t, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) workgroup(%tile : !tile) {
    %bar = nvgpu.mbarrier.create -> !bar
    nvgpu.mbarrier.init %bar[%c0], %c1 : !bar
    nvgpu.mbarrier.arrive.expect_tx %bar[%c0], %c512 : !bar
    nvgpu.tma.async.load %in[%c0, %c0], %bar[%c0] to %tile : !map, !bar -> !tile
    nvgpu.mbarrier.try_wait.parity %bar[%c0], %even, %c512 : !bar
    nvgpu.tma.async.store %tile to %out[%c0, %c4] : !tile -> !map
    nvvm.cp.async.bulk.commit.group
    nvvm.cp.async.bulk.wait_group 0
    gpu.terminator
  }
  return
}
"""


class TensorMaps(LibraryTest):
    def call(self, body):
        return self.on_device(self.compile(body), device=90).stdout

    def test_a_load(self):
        self.assertIn("tma(const float *A, float *O)", self.build(SUMS, "--target=sm_90"))
        self.assertEqual(self.call("""
static float a[128][32], sums[32];
for (int i = 0; i < 128; ++i) a[i][5] = i;
for (int turn = 0; turn < 2; ++turn) printf("%d ", tma(*a, sums));
printf("%g %g", sums[4], sums[5]);"""), "0 0 0 8128")

    def test_a_store_keeps_the_rest_and_a_bad_stride_is_named(self):
        self.build(COPY, "--target=sm_90")
        self.assertRegex(self.call("""
static float from[3][16] = {[2][15] = 7}, to[8][32] = {[0][0] = 1, [7][31] = 9};
int status = copy(*from, 3, 16, *to);
printf("%d %g %g %g|", status, to[0][0], to[6][15], to[7][31]);
status = copy(*from, 3, 15, *to);
printf("%d %s", status, k_last_error());"""), r"^0 1 7 0\|2 cuTensorMapEncodeTiled")

    def test_a_cluster(self):
        self.build("""func.func @ranks(%to: memref<4xi32>, %size: index) {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  gpu.launch clusters(%kx, %ky, %kz) in (%nx = %size, %ny = %c1, %nz = %c1)
      blocks(%bx, %by, %bz) in (%gx = %c4, %gy = %c1, %gz = %c1)
      threads(%t, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %rank = nvvm.read.ptx.sreg.cluster.ctarank : i32
    memref.store %rank, %to[%bx] : memref<4xi32>
    gpu.terminator
  }
  return
}""", "--target=sm_90")
        self.assertEqual(self.call("""
static int32_t to[4];
for (int size = 1; size <= 4; ++size)
  if (ranks(to, size) == 0) printf("%d%d%d%d ", to[0], to[1], to[2], to[3]);"""), "0000 0101 0123 ")

    def test_a_descriptor_of_the_hosts_memory_is_not_passed_on(self):
        outlined = run(SUMS, "mlir-opt", "--gpu-kernel-outlining").stdout
        done = self.loopmap("build", self.write("k.mlir", outlined), "--target=sm_90", "-o",
                            "libk.so", status=1)
        self.assertIn("a TMA descriptor whose tensor cannot be copied", done.stdout + done.stderr)


if __name__ == "__main__":
    unittest.main()
