"""No command loses a user's work, or leaves anything behind, however it ends."""

import contextlib
import ctypes
import os
import resource
import select
import signal
import subprocess
import time
import unittest
from pathlib import Path

from cli_support import DUPLICATE, GOOD, LEGACY, ScratchTest, kernel

LIBC = ctypes.CDLL(None)
IN_CLOSE_NOWRITE = 0x10
ENDLESS = """func.func @spin() {
  cf.br ^again
^again:
  cf.br ^again
}
"""


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.002)
    return result


def read_status(pid):
    """A process's state and its parent. One that is gone counts as a zombie."""
    with contextlib.suppress(OSError):
        state, parent = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[:2]
        return state, int(parent)
    return "Z", 0


def find_children(pid):
    return [int(each) for each in os.listdir("/proc")
            if each.isdigit() and read_status(each)[1] == pid]


class Leftovers(ScratchTest):
    def start(self, *args, **variables):
        process = self.enterContext(subprocess.Popen(
            ["loopmap", *args], cwd=self.folder, stderr=subprocess.PIPE, text=True,
            stdout=subprocess.DEVNULL, env=os.environ | variables,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)))
        self.addCleanup(process.kill)
        return process

    def pause_after_reading(self, args, text):
        """Gives a command that has read a.mlir, and has not written it yet."""
        text += "".join(GOOD.replace("@fill", f"@pad{n}") for n in range(400))
        while True:
            path = self.write("a.mlir", text)
            with open(LIBC.inotify_init(), "rb", buffering=0) as events:
                LIBC.inotify_add_watch(events.fileno(), bytes(path), IN_CLOSE_NOWRITE)
                process = self.start(*args, "a.mlir")
                self.assertTrue(select.select([events], [], [], 60)[0])
            process.send_signal(signal.SIGSTOP)
            wait_for(lambda: read_status(process.pid)[0] in "TZ")
            if path.read_text() == text:
                return process
            process.kill()

    def test_a_save_or_a_delete_meanwhile_wins(self):
        path = self.folder / "a.mlir"

        def save_with_the_same_size_and_time():
            before = path.stat()
            path.write_text(path.read_text().replace("@pad1(", "@mine("))
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

        for args, text in [(["check", "--fix"], LEGACY), (["map", "-i"], kernel()),
                           (["lower", "-o", "a.mlir"], GOOD)]:
            for meddle, word in [(save_with_the_same_size_and_time, "changed"),
                                 (path.unlink, "was deleted")]:
                with self.subTest(args=args, word=word):
                    process = self.pause_after_reading(args, text)
                    meddle()
                    left = {each.name: each.read_text() for each in self.folder.iterdir()}
                    process.send_signal(signal.SIGCONT)
                    self.assertIn(f"cannot write 'a.mlir': it {word}", process.stderr.read())
                    self.assertEqual(process.wait(), 2)
                    self.assertTrue(
                        left == {each.name: each.read_text() for each in self.folder.iterdir()})

    def test_a_full_disk_leaves_no_part_of_a_file(self):
        self.write("a.mlir", kernel())
        for args, status in [("lower --map a.mlir -o new.mlir", 2), ("map -i a.mlir", 2),
                             ("explain --map a.mlir", 0)]:
            with self.subTest(args):
                result = subprocess.run(
                    ["loopmap", *args.split()], cwd=self.folder, capture_output=True,
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)))
                self.assertEqual(result.returncode, status, result.stderr)
                self.assertEqual(os.listdir(self.folder), ["a.mlir"])
                self.assertEqual((self.folder / "a.mlir").read_text(), kernel())

    def test_a_new_file_is_made_as_the_shell_would(self):
        (self.folder / "link.mlir").symlink_to("new.mlir")
        self.loopmap("lower", "-", "-o", "link.mlir", stdin=GOOD)
        self.assertEqual((self.folder / "new.mlir").stat().st_mode,
                         self.write("other.mlir", "").stat().st_mode)
        piped = self.loopmap("lower", "-", "-o", "/dev/stdout", stdin=GOOD)
        self.assertIn("gpu.launch", piped.stdout)

    def test_closed_and_full_streams(self):
        self.write("bad.mlir", DUPLICATE)
        fixed = self.write("a.mlir", LEGACY)
        for command, status in [
            ("check --fix a.mlir 2>&-", 0), ("check bad.mlir 2>&-", 1),
            ("check bad.mlir 2>/dev/full", 1), ("check bad.mlir >&-", 2),
            ("lower a.mlir >&- 2>&-", 2), ("check --help >/dev/full", 2), ("check - <&-", 2),
            ("verify a.mlir <&- 2>&-", 0),
        ]:
            with self.subTest(command):
                result = subprocess.run(f"loopmap {command}", shell=True, cwd=self.folder,
                                        capture_output=True)
                self.assertEqual(result.returncode, status, result.stderr)
        self.assertEqual(fixed.read_text(), GOOD)

    def assert_all_end(self, process, children, ending):
        process.send_signal(ending)
        self.assertEqual(process.wait(), -ending)
        wait_for(lambda: all(read_status(child)[0] == "Z" for child in children))

    def test_the_child_of_verify_ends_with_it(self):
        self.write("a.mlir", ENDLESS)
        for ending in (signal.SIGTERM, signal.SIGINT, signal.SIGKILL):
            with self.subTest(ending):
                process = self.start("verify", "--function=spin", "--timeout=300", "a.mlir")
                self.assert_all_end(process, wait_for(lambda: find_children(process.pid)), ending)

    def test_ptxas_ends_with_explain(self):
        self.write("a.mlir", GOOD)
        self.write("bin/ptxas", "#!/bin/sh\nsleep 300 &\necho $$ $! > ids\nwait\n").chmod(0o755)
        (self.folder / "tmp").mkdir()
        for ending in (signal.SIGTERM, signal.SIGINT):
            with self.subTest(ending):
                ids = self.write("ids", "")
                process = self.start("explain", "a.mlir", CUDA_HOME=str(self.folder),
                                     TMPDIR=str(self.folder / "tmp"))
                self.assert_all_end(process, wait_for(lambda: ids.read_text().split()), ending)
                self.assertEqual(os.listdir(self.folder / "tmp"), [])


if __name__ == "__main__":
    unittest.main()
