# flake8: noqa: F821 (lit supplies `config`)
import os

import lit.formats

build = os.environ["LOOPMAP_BUILD"]

config.name = "Loopmap"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(build, "test", "lit")
config.substitutions += [
    ("%root", os.path.dirname(os.path.dirname(config.test_source_root))),
    ("%build", build),
]
