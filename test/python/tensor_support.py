"""Runs the commands on code with tensors."""

import json

from cli_support import ROOT
from mock_driver import MockDriverTest

AUTO = ("--map=auto", "--reassociate")
MODELS = {path.stem: path.read_text() for path in sorted((ROOT / "test/models").glob("*.mlir"))}


class TensorTest(MockDriverTest):
    def lower(self, text, *flags):
        return self.loopmap("lower", *flags, "-", stdin=text).stdout

    def launches(self, text, *flags):
        done = self.loopmap("explain", "--no-ptxas", "--format=json", *flags, "-", stdin=text)
        return json.loads(done.stdout)["launches"]

    def remarks(self, text, *flags):
        return "\n".join(line for launch in self.launches(text, *flags)
                         for line in launch["remarks"])

    def assert_right(self, text, *flags):
        done = self.loopmap("verify", *flags, "-", stdin=text)
        self.assertIn(": ok: ", done.stdout)

    def assert_proven(self, text, *flags):
        done = self.loopmap("check", "--format=json", *flags, "-", stdin=text)
        report = json.loads(done.stdout)
        self.assertEqual({kernel["verdict"] for kernel in report["kernels"]}, {"proven"}, report)
        return [finding["rule"] for finding in report["diagnostics"]]
