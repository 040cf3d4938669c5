"""Builds a library, and calls it from C through the mock driver."""

import os

from cli_support import ROOT, run
from mock_driver import MockDriverTest

CC = os.environ["LOOPMAP_CC"]
PRELUDE = """
#include "k.h"
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#define CALL(name, ...) ((int (*)())dlsym(dlopen("libcuda.so.1", RTLD_NOW), #name))(__VA_ARGS__)
static void enter(int device) {
  void *context;
  CALL(cuInit, 0);
  CALL(cuDevicePrimaryCtxRetain, &context, device);
  CALL(cuCtxSetCurrent, context);
}
static void *upload(const void *data, size_t bytes) {
  void *copy;
  CALL(cuMemAlloc_v2, &copy, bytes);
  CALL(cuMemcpyHtoDAsync_v2, copy, data, bytes, NULL);
  CALL(cuStreamSynchronize, NULL);
  return copy;
}
static void download(void *data, const void *copy, size_t bytes, void *stream) {
  CALL(cuMemcpyDtoHAsync_v2, data, copy, bytes, stream);
  CALL(cuStreamSynchronize, stream);
}
"""


def read_case(name):
    return (ROOT / f"test/cases/right/{name}.mlir").read_text()


class LibraryTest(MockDriverTest):
    def build(self, text, *flags):
        """Gives the header of libk.so."""
        self.loopmap("build", self.write("k.mlir", text), *flags, "-o", "libk.so")
        return (self.folder / "k.h").read_text()

    def compile(self, body, *flags, before=""):
        self.write("main.c", f"{PRELUDE}{before}\nint main(void) {{{body}}}")
        done = run(CC, "-w", "-pthread", "main.c", *flags, "-L.", "-lk", "-Wl,-rpath,$ORIGIN", "-o",
                   "main", cwd=self.folder)
        self.assertEqual(done.returncode, 0, done.stderr)
        return "./main"

    def call(self, body, before=""):
        """What `body` prints, as the whole of a `main`."""
        return self.on_device(self.compile(body, before=before)).stdout
