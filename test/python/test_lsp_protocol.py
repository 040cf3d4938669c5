"""The server never dies and never misplaces."""

import contextlib
import os
import time
import unittest
from pathlib import Path

from editor import File, ServerTest, kernel
from lsp_client import ServerError, encode, frame, position


def has_child(pid):
    for status in (Path("/proc", name, "status") for name in os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if b"\nPPid:\t%d\n" % pid in status.read_bytes():
                return True
    return False


class Lifecycle(ServerTest):
    def assert_error(self, code, action, *args, **params):
        with self.assertRaises(ServerError) as raised:
            action(*args, **params)
        self.assertEqual(raised.exception.code, code)

    def test_requests_out_of_turn(self):
        self.client = self.start()
        early = self.open(kernel())
        self.assert_error(-32002, early.hover, 0)
        self.client.initialize()
        self.assert_error(-32602, early.hover, 0)
        self.assert_error(-32600, self.client.initialize)
        self.assert_error(-32601, self.client.request, "textDocument/unheardOf")
        self.assertIsNone(self.client.request("shutdown"))
        self.assert_error(-32600, early.hover, 0)
        self.client.notify("exit")
        self.assertEqual(self.client.process.wait(30), 0)

    def test_an_exit_without_shutdown_fails(self):
        self.client.input.close()
        self.assertEqual(self.client.process.wait(30), 1)

    def test_bad_messages_get_errors(self):
        file = self.open(kernel())
        for body, code in [(b"{", -32700), (b'"\xff"', -32700), (b"[" * 2_000_000, -32700),
                           (b'["\\\\", ' + b"[" * 2_000_000, -32700), (b"[]", -32600)]:
            self.client.write(frame(body))
            self.assert_error(code, self.client.response, None)
        self.assert_error(-32602, file.request, "hover", position=position(-1, 0))
        self.assert_error(-32602, file.request, "loopmap/preview", emit="elf")
        self.client.notify("textDocument/didChange", {"textDocument": {"uri": file.uri}})
        self.assertIn("grid", file.hover("scf.parallel"))

    def test_superseded_and_cancelled_work_is_dropped(self):
        # The server is busy with this file while the messages after it arrive.
        file = self.open("func.func @f() {\n" + '  "a.b"() : () -> ()\n' * 100_000 + "}\n")
        document = {"textDocument": {"uri": file.uri}}
        batch = encode("textDocument/hover", {**document, "position": position(1, 4)}, id="busy")
        batch += encode("textDocument/foldingRange", document, id="late")
        batch += encode("$/cancelRequest", {"id": "late"})
        for version in range(2, 52):
            batch += encode("textDocument/didChange", {
                "textDocument": {"uri": file.uri, "version": version},
                "contentChanges": [{"text": kernel(name=f"v{version}")}]})
        self.client.write(batch)
        self.assert_error(-32800, self.client.response, "late")
        self.client.diagnostics(file.uri, 51)
        self.assertLess(len(self.client.unread), 25)

    def test_a_running_request_is_cancelled(self):
        # Compiling these to PTX outlasts the wait for the compiler to start.
        file = self.open("".join(kernel(name=f"k{number}") for number in range(1000)))
        file.diagnostics()
        self.client.write(encode("loopmap/preview", {"textDocument": {"uri": file.uri},
                                                     "emit": "ptx"}, id="slow"))
        deadline = time.monotonic() + 60
        while not has_child(self.client.process.pid):
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.005)
        self.client.notify("$/cancelRequest", {"id": "slow"})
        self.assert_error(-32800, self.client.response, "slow")
        self.assertIn("grid", file.hover("scf.parallel"))

    def test_closing_clears_the_diagnostics(self):
        file = self.open("?")
        self.assertEqual(file.problems(), [("syntax", "?")])
        file.close()
        self.assertEqual(self.client.diagnostics(file.uri, None), [])


class Positions(ServerTest):
    TEXT = 'func.func @f() {\n  "a.b"() {s = "é😀"} : () -> () %x = arith.addi %y, %y : i1\n}\n'

    def test_text_as_people_save_it(self):
        for text in [self.TEXT, "\ufeff" + self.TEXT, "\ufeff" + self.TEXT.replace("\n", " "),
                     self.TEXT.replace("\n", "\r\n"), "// 😀\r" + self.TEXT.replace("\n", "\r")]:
            with self.subTest(text):
                file = self.open(text)
                self.assertEqual(file.problems(), [("syntax", "%y")])
                file.replace("addi %y, %y : i1", "constant true return")
                self.assertEqual(file.problems(), [])
                self.assertEqual(file.at(file.request("hover", "%|x")["range"]), "%x")

    def test_utf8_is_negotiated(self):
        client = self.start()
        provided = client.initialize({"general": {"positionEncodings": ["utf-16", "utf-8"]}})
        self.assertEqual(provided["positionEncoding"], "utf-8")
        self.assertEqual(File(client, "untitled:1", self.TEXT, "utf-8").problems(),
                         [("syntax", "%y")])

    def test_edits_keep_the_line_endings(self):
        file = self.open(kernel().replace("\n", "\r\n"))
        file.apply(file.actions("scf.parallel")["Replace with gpu.launch"]["edit"])
        self.assertEqual(file.text.count("\n"), file.text.count("\r\n"))
        self.assertEqual(file.problems(), [])

    def test_any_uri(self):
        for uri in ["untitled:Untitled-1", "git:/a.mlir?%7B%22ref%22%3A%22%22%7D", "file:",
                    "vscode-remote://ssh-remote%2Bbox/a.mlir", "file:///c%3A/a%20%C3%A9.mlir"]:
            with self.subTest(uri):
                file = self.open(kernel(), uri)
                self.assertEqual(file.problems(), [])
                self.assertEqual(file.request("definition", "%a[")[0]["uri"], uri)

    def test_past_the_end(self):
        file = self.open(kernel())
        self.assertIsNone(file.request("hover", position=position(2**31, 2**31)))
        self.assertEqual(file.at(file.request("hover", position=position(11, 999))["range"]),
                         "return")


class HostileText(ServerTest):
    def test_each_gets_one_finding_and_costs_one_unit(self):
        launch = ("func.func @f(%n: index) {{\n  gpu.launch blocks(%a, %b, %c) in "
                  "(%d = %n, %e = %n, %f = %n) threads({}) in (%g = %n, %h = %n, %i = %n) {{\n"
                  "    gpu.terminator\n  }}\n  return\n}}")
        chain = "#a0 = 1\n" + "".join(f"#a{n + 1} = [#a{n}]\n" for n in range(2001))
        for rule, line, text in [
            ("syntax", 0, '"func.return"() : () -> () loc("/src/other.py":30:4)'),
            ("syntax", 1, 'func.func @f() -> i1 {\n  return loc("a.mlir":99:1)\n}'),
            ("syntax", 1, launch.format("")),
            ("syntax", 1, launch.format("%x")),
            ("syntax", 0, '{-# dialect_resources: { builtin: { b: "0x0000000001000000" } } #-}'),
            ("input-limit", 0, '"a.b"() ({' * 4000 + "}) : () -> ()" * 4000),
            ("input-limit", 0, "#a = " + "[" * 7000 + "]" * 7000),
            ("input-limit", 0, "!a = " + "tuple<" * 7000 + ">" * 7000),
            ("input-limit", 0, "#a = affine_map<(d0) -> (" + "d0 + " * 32000 + "1)>"),
            ("input-limit", 2001, chain),
        ]:
            with self.subTest(text[:60]):
                file = self.open(text + "\n" + kernel())
                self.assertEqual([(each["code"], each["range"]["start"]["line"])
                                  for each in file.diagnostics() if each["severity"] == 1],
                                 [(rule, line)])
                self.assertIn("grid", file.hover("scf.parallel"))


if __name__ == "__main__":
    unittest.main()
