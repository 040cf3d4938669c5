"""Packages the VS Code extension and runs its tests, in real VS Code where there is one."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

EXTENSION = Path(__file__).resolve().parents[2] / "vscode-extension"


def skip(reason):
    if os.environ.get("CI") == "true":
        sys.exit(f"this test must not be skipped in CI: {reason}")
    print(f"skipped: {reason}")
    sys.exit(77)


def node(*args):
    if subprocess.run(["node", *args], cwd=EXTENSION).returncode:
        sys.exit(1)


def main():
    if not (EXTENSION / "node_modules").is_dir():
        skip("the extension's npm packages are not installed; they need Node.js 20")
    node("scripts/build.mjs")
    node("--test", "--test-reporter=spec", "out/test/unit.test.js")

    if not os.environ.get("LOOPMAP_CODE_SERVER"):
        skip("code-server is not installed; ./dev test installs it with micromamba")
    if not os.environ.get("LOOPMAP_CHROMIUM"):
        skip("chromium is not on PATH")
    with tempfile.TemporaryDirectory() as folder:
        node("out/scripts/package.js", Path(os.environ["LOOPMAP_BUILD"], "bin/loopmap"), folder)
        [vsix] = Path(folder).glob("*.vsix")
        os.environ["LOOPMAP_VSIX"] = str(vsix)
        node("--test", "--test-reporter=spec", "out/test/editor.test.js")


if __name__ == "__main__":
    main()
