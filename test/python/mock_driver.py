"""Runs commands with the mock of test/driver in the place of the CUDA driver."""

import collections
import os
import subprocess

from cli_support import ScratchTest

FOLDER = os.path.join(os.environ.get("LOOPMAP_BUILD", "build"), "mock-driver")
Call = collections.namedtuple("Call", "status name details")
# What each call makes, and the call that gives it back.
RELEASES = {"cuMemAlloc_v2": "cuMemFree_v2", "cuMemAllocHost_v2": "cuMemFreeHost",
            "cuStreamCreate": "cuStreamDestroy_v2", "cuEventCreate": "cuEventDestroy_v2"}


class MockDriverTest(ScratchTest):
    def on_device(self, *command, status=0, stdin="", **settings):
        """The result has the driver's `calls`. A setting such as fail=3 sets MOCK_CUDA_FAIL."""
        log = self.write("calls.log", "")
        env = os.environ | {"LD_LIBRARY_PATH": FOLDER} | {
            f"MOCK_CUDA_{key.upper()}": str(value)
            for key, value in {"log": log, **settings}.items()}
        done = subprocess.run(list(map(str, command)), input=stdin, cwd=self.folder, env=env,
                              capture_output=True, text=True, timeout=300)
        self.assertNotIn("misuse", done.stderr)
        if status is not None:
            self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        done.calls = [Call(int(words[0]), words[1], words[2:])
                      for words in map(str.split, log.read_text().splitlines())]
        return done

    def assert_nothing_leaks(self, calls):
        """A release that was made to fail counts, as nothing more can be done."""
        for make, release in RELEASES.items():
            self.assertEqual(sum(call.name == make and call.status == 0 for call in calls),
                             sum(call.name == release for call in calls), make)
