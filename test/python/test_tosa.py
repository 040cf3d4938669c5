"""TOSA ops on which MLIR's own passes part from the specification, against known results."""

import json
import unittest

from cli_support import ScratchTest

INFINITY, MINUS_INFINITY, NAN = "0x7F800000", "0xFF800000", "0x7FC00000"
BYTE, PAIR = "tensor<1xi8>", "tensor<2xi8>"


def constant(name, values, type):
    return f'%{name} = "tosa.const"() <{{values = dense<{values}> : {type}}}> : () -> {type}\n'


def shape(name, values):
    return (f"%{name} = tosa.const_shape {{values = dense<{values}> : tensor<{len(values)}xindex>}}"
            f" : () -> !tosa.shape<{len(values)}>\n")


def unary(op, values, source, result, attributes=""):
    return constant("a", values, source) + f"%r = {op} %a {attributes} : ({source}) -> {result}"


def product(left, right, source, result):
    return (constant("a", left, source) + constant("b", right, source)
            + constant("shift", 0, "tensor<1xi8>")
            + f"%r = tosa.mul %a, %b, %shift : ({source}, {source}, tensor<1xi8>) -> {result}")


def rescale(input_zero, output_zero, input_unsigned, output_unsigned):
    """With zero points that are no constants of TOSA's."""
    return (constant("a", "[-128, 5]", PAIR) + constant("one", 1 << 30, "tensor<1xi32>")
            + constant("shift", 30, BYTE) + f"""%in_zero = arith.constant {input_zero} : i8
        %out_zero = arith.constant {output_zero} : i8
        %empty = tensor.empty() : {BYTE}
        %in = linalg.fill ins(%in_zero : i8) outs(%empty : {BYTE}) -> {BYTE}
        %out = linalg.fill ins(%out_zero : i8) outs(%empty : {BYTE}) -> {BYTE}
        %r = tosa.rescale %a, %one, %shift, %in, %out {{scale32 = true, per_channel = false,
            rounding_mode = SINGLE_ROUND, input_unsigned = {input_unsigned},
            output_unsigned = {output_unsigned}}}
            : ({PAIR}, tensor<1xi32>, {BYTE}, {BYTE}, {BYTE}) -> {PAIR}""")


NEGATIONS = constant("a", "[-128, 5]", PAIR) + constant("zero", 0, BYTE) + f"""
    %b = tosa.negate %a, %zero, %zero : ({PAIR}, {BYTE}, {BYTE}) -> {PAIR}
    %r = tosa.negate %b, %zero, %zero : ({PAIR}, {BYTE}, {BYTE}) -> {PAIR}"""
RESIZE = (constant("a", "[[[[0], [100]]]]", "tensor<1x1x2x1xi8>") + shape("scale", [1, 1, 4, 2])
          + shape("offset", [0, -1]) + shape("border", [0, 1])
          + """%r = tosa.resize %a, %scale, %offset, %border {mode = BILINEAR}
              : (tensor<1x1x2x1xi8>, !tosa.shape<4>, !tosa.shape<2>, !tosa.shape<2>)
              -> tensor<1x1x4x1xi32>""")
WINDOW = "{kernel = array<i64: 1, 2>, stride = array<i64: 1, 1>, pad = array<i64: 0, 0, 1, 0>}"
IMAGE = "tensor<1x1x2x1xf32>"
# Each makes %r, which has these elements.
CASES = [
    (unary("tosa.cast", "true", "tensor<4xi1>", "tensor<4xf32>"), "1.0"),
    (unary("tosa.cast", "0.25", "tensor<4xf32>", "tensor<4xi1>"), "true"),
    (product(100, -100, "tensor<2xi8>", "tensor<2xi32>"), "-10000"),
    (product(f"[{INFINITY}, 1.0]", "0.0", "tensor<2xf32>", "tensor<2xf32>"), f"[{NAN}, 0.0]"),
    (unary("tosa.reduce_max", f"[[{MINUS_INFINITY}, {MINUS_INFINITY}], [1.0, 2.0]]",
           "tensor<2x2xf32>", "tensor<2x1xf32>", "{axis = 1 : i32}"),
     f"[[{MINUS_INFINITY}], [2.0]]"),
    (unary("tosa.reduce_min", f"[[{INFINITY}, {INFINITY}], [1.0, 2.0]]",
           "tensor<2x2xf32>", "tensor<2x1xf32>", "{axis = 1 : i32}"), f"[[{INFINITY}], [1.0]]"),
    (unary("tosa.max_pool2d", f"[[[[{MINUS_INFINITY}], [1.0]]]]", IMAGE, IMAGE, WINDOW),
     f"[[[[{MINUS_INFINITY}], [1.0]]]]"),
    (unary("tosa.max_pool2d", f"[[[[{NAN}], [1.0]]]]", IMAGE, IMAGE,
           WINDOW.replace("}", ", nan_mode = IGNORE}")), f"[[[[{NAN}], [1.0]]]]"),
    (unary("tosa.argmax", "[[0xFC00, -65504.0]]", "tensor<1x2xf16>", "tensor<1xi32>",
           "{axis = 1 : i32}"), "1"),
    (unary("tosa.argmax", f"[[{NAN}, {MINUS_INFINITY}, {NAN}], [1.0, 2.0, 2.0]]", "tensor<2x3xf32>",
           "tensor<2xi32>", "{axis = 1 : i32, nan_mode = IGNORE}"), "1"),
    (NEGATIONS, "[-127, 5]"),
    (rescale(128, 0, "true", "false"), "[0, -123]"),
    (rescale(0, 128, "false", "true"), "[0, -123]"),
    (RESIZE, "[[[[0], [100], [300], [400]]]]")]

TILE = """func.func @f(%a: !any) -> !any {
  %times = tosa.const_shape {values = dense<[2, 3]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %r = tosa.tile %a, %times : (!any, !tosa.shape<2>) -> !any
  return %r : !any
}""".replace("!any", "tensor<?x?xf32>")
CONCATENATION = """func.func @f(%a: !any) -> !any {
  %rows = tensor.concat dim(0) %a, %a : (!any, !any) -> !any
  %r = tensor.concat dim(1) %rows, %rows, %rows : (!any, !any, !any) -> !any
  return %r : !any
}""".replace("!any", "tensor<?x?xf32>")


def function(body, type):
    return f"func.func @f() -> {type} {{\n{body}\nreturn %r : {type}\n}}\n"


class Tosa(ScratchTest):
    def assert_computes(self, text, expected):
        """Both as the reference of `verify`, and as a kernel."""
        for code in text, self.loopmap("lower", "--map=auto", "-", stdin=text).stdout:
            done = self.loopmap("verify", "--format=json", "--kernel", self.write("k.mlir", code),
                                "-", stdin=expected)
            self.assertEqual([each["verdict"] for each in json.loads(done.stdout)["results"]],
                             ["same"])

    def test_the_results_are_those_of_the_specification(self):
        for body, elements in CASES:
            with self.subTest(body):
                type = body.split("-> ")[-1]
                self.assert_computes(function(body, type), function(
                    f"%r = arith.constant dense<{elements}> : {type}", type))

    def test_a_tile_may_have_several_dynamic_sizes(self):
        self.assert_computes(TILE, CONCATENATION)

    def test_a_reduction_may_have_a_dynamic_size_along_its_axis(self):
        total = """func.func @f(%a: tensor<?x?xi32>) -> tensor<?x?xi32> {
          %s = tosa.reduce_sum %a {axis = 0 : i32} : (tensor<?x?xi32>) -> tensor<ROWSx?xi32>
          %r = tensor.cast %s : tensor<ROWSx?xi32> to tensor<?x?xi32>
          return %r : tensor<?x?xi32>
        }"""
        self.assert_computes(total.replace("ROWS", "?"), total.replace("ROWS", "1"))

    def test_adding_zeros_may_broadcast(self):
        text = f"""func.func @f(%a: tensor<1x3xi32>) -> tensor<?x3xi32> {{
          {constant("zeros", 0, "tensor<2x3xi32>")}
          %rows = call @open(%a) : (tensor<1x3xi32>) -> tensor<?x3xi32>
          %r = tosa.add %rows, %zeros : (tensor<?x3xi32>, tensor<2x3xi32>) -> tensor<?x3xi32>
          return %r : tensor<?x3xi32>
        }}
        func.func private @open(%a: tensor<1x3xi32>) -> tensor<?x3xi32> {{
          %r = tensor.cast %a : tensor<1x3xi32> to tensor<?x3xi32>
          return %r : tensor<?x3xi32>
        }}"""
        self.assert_computes(text, """func.func @f(%a: tensor<1x3xi32>) -> tensor<?x3xi32> {
          %r = tensor.concat dim(0) %a, %a : (tensor<1x3xi32>, tensor<1x3xi32>) -> tensor<?x3xi32>
          return %r : tensor<?x3xi32>
        }""")


if __name__ == "__main__":
    unittest.main()
