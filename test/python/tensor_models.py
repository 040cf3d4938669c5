"""Writes small models as linalg on tensors. A size is a number, or a name for a dynamic one."""

import random


class Model:
    """One function. A value is (name, shape, element type), and subscripts are einsum's."""

    def __init__(self):
        self.arguments, self.lines, self.sizes = [], [], {}

    @staticmethod
    def type(value):
        _, shape, element = value
        sizes = [size if isinstance(size, int) else "?" for size in shape]
        return f"tensor<{'x'.join(map(str, [*sizes, element]))}>"

    def emit(self, text):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        return name

    def argument(self, shape, element):
        value = (f"%arg{len(self.arguments)}", shape, element)
        self.arguments.append(value)
        for dim, size in enumerate(shape):
            if not isinstance(size, int) and size not in self.sizes:
                index = self.emit(f"arith.constant {dim} : index")
                self.sizes[size] = self.emit(f"tensor.dim {value[0]}, {index} : {self.type(value)}")
        return value

    def start(self, shape, element, fill=None):
        type_ = self.type((None, shape, element))
        sizes = ", ".join(self.sizes[size] for size in shape if not isinstance(size, int))
        name = self.emit(f"tensor.empty({sizes}) : {type_}")
        if fill is not None:
            number = self.emit(f"arith.constant {fill} : {element}")
            name = self.emit(f"linalg.fill ins({number} : {element}) outs({name} : {type_})"
                             f" -> {type_}")
        return name, shape, element

    def generic(self, spec, inputs, element, body, fill=None, init=None, attributes=""):
        """`body` computes %r from %a, %b, ... and %out."""
        read, written = spec.split("->")
        sizes = {letter: size for letters, value in zip(read.split(","), inputs)
                 for letter, size in zip(letters, value[1])}
        loops = [*written, *(letter for letter in sizes if letter not in written)]
        out = init or self.start([sizes[letter] for letter in written], element, fill)
        maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(letters)})>"
                         for letters in [*read.split(","), written])
        kinds = ", ".join('"parallel"' if loop in written else '"reduction"' for loop in loops)
        scalars = "".join(f"%{name}: {value[2]}, " for name, value in zip("abcd", inputs))
        name = self.emit(
            f"linalg.generic {{{attributes}indexing_maps = [{maps}], iterator_types = [{kinds}]}}\n"
            f"      ins({', '.join(value[0] for value in inputs)} : "
            f"{', '.join(map(self.type, inputs))}) outs({out[0]} : {self.type(out)}) {{\n"
            f"  ^bb0({scalars}%out: {element}):\n    " + body.replace("; ", "\n    ")
            + f"\n    linalg.yield %r : {element}\n  }} -> {self.type(out)}")
        return name, out[1], element

    def contract(self, spec, a, b, total=None, **more):
        kind = "i" if a[2] == "i8" else "f"
        total = total or kind + "32"
        widen = "arith.extsi" if kind == "i" else "arith.extf"
        body = (f"%p = arith.mul{kind} %a, %b : {total}" if total == a[2] else
                f"%x = {widen} %a : {a[2]} to {total}; %y = {widen} %b : {b[2]} to {total}; "
                f"%p = arith.mul{kind} %x, %y : {total}")
        return self.generic(spec, [a, b], total, f"{body}; %r = arith.add{kind} %out, %p : {total}",
                            "0" if kind == "i" else "0.0", **more)

    def each(self, x, element, body):
        letters = "ijkl"[:len(x[1])]
        return self.generic(f"{letters}->{letters}", [x], element, body)

    def convert(self, x, element):
        op = "arith.extf" if element == "f32" else "arith.truncf"
        return x if x[2] == element else self.each(x, element,
                                                   f"%r = {op} %a : {x[2]} to {element}")

    def bias_relu(self, x):
        letters, element = "ijkl"[:len(x[1])], x[2]
        add, top, zero = ("addi", "maxsi", "0") if element == "i32" else ("addf", "maximumf", "0.0")
        return self.generic(
            f"{letters},{letters[-1]}->{letters}", [x, self.argument(x[1][-1:], element)], element,
            f"%s = arith.{add} %a, %b : {element}; %z = arith.constant {zero} : {element}; "
            f"%r = arith.{top} %s, %z : {element}")

    def softmax(self, x):
        whole = "ijkl"[:len(x[1])]
        row = whole[:-1]
        top = self.generic(f"{whole}->{row}", [x], "f32", "%r = arith.maximumf %out, %a : f32",
                           "0xFF800000")
        powers = self.generic(f"{whole},{row}->{whole}", [x, top], "f32",
                              "%d = arith.subf %a, %b : f32; %r = math.exp %d : f32")
        total = self.generic(f"{whole}->{row}", [powers], "f32", "%r = arith.addf %out, %a : f32",
                             "0.0")
        return self.generic(f"{whole},{row}->{whole}", [powers, total], "f32",
                            "%r = arith.divf %a, %b : f32")

    def finish(self, *results):
        types = ", ".join(map(self.type, results))
        arguments = ", ".join(f"{value[0]}: {self.type(value)}" for value in self.arguments)
        lines = [*self.lines, f"return {', '.join(value[0] for value in results)} : {types}"]
        return (f"func.func @model({arguments}) -> ({types}) {{\n"
                + "".join(f"  {line}\n" for line in lines) + "}\n")


def matmul(m, n, k, element="f16", spec="mk,kn->mn", batch=2, epilogue=False, schedule="",
           total=None):
    model, sizes = Model(), {"m": m, "n": n, "k": k, "b": batch}
    a, b = (model.argument([sizes[letter] for letter in letters], element)
            for letters in spec.split("->")[0].split(","))
    y = model.contract(spec, a, b, total,
                       attributes=f"loopmap.schedule = {schedule}, " if schedule else "")
    if epilogue:
        y = model.bias_relu(y)
        y = y if element == "i8" else model.convert(y, element)
    return model.finish(y)


def softmax(rows, columns, element="f32"):
    model = Model()
    x = model.convert(model.argument([rows, columns], element), "f32")
    return model.finish(model.convert(model.softmax(x), element))


def residual_norm(rows, columns, element="f16"):
    """It returns the sum too, as a transformer's block does."""
    model = Model()
    x = model.generic("ij,ij->ij", [model.argument([rows, columns], element) for _ in "xy"],
                      element, f"%r = arith.addf %a, %b : {element}")
    wide = model.convert(x, "f32")
    squares = model.generic("ij->i", [wide], "f32",
                            "%s = arith.mulf %a, %a : f32; %r = arith.addf %out, %s : f32", "1.0")
    scale = model.each(squares, "f32", "%r = math.rsqrt %a : f32")
    y = model.generic("ij,i,j->ij", [wide, scale, model.argument([columns], "f32")], "f32",
                      "%s = arith.mulf %a, %b : f32; %r = arith.mulf %s, %c : f32")
    return model.finish(model.convert(y, element), x)


def attention(queries, keys, depth, heads=2, element="f16", is_causal=False, result=None):
    model = Model()
    q, k, v = (model.argument([heads, rows, depth], element) for rows in (queries, keys, keys))
    body = "%c = arith.constant 0.125 : f32; %r = arith.mulf %a, %c : f32"
    if is_causal:
        body = (body.replace("%r", "%s") + "; %i = linalg.index 1 : index; "
                "%j = linalg.index 2 : index; %seen = arith.cmpi sge, %j, %i : index; "
                "%low = arith.constant 0xFF800000 : f32; %r = arith.select %seen, %s, %low : f32")
    scores = model.each(model.contract("hid,hjd->hij", q, k), "f32", body)
    weights = model.convert(model.softmax(scores), element)
    return model.finish(model.convert(model.contract("hij,hjd->hid", weights, v),
                                      result or element))


def convolution(size, channels, filters, element="f16", stride=1, batch=1, is_planar=False):
    """3×3, with a border of zeros, a bias and a ReLU. A planar image is NCHW, and not NHWC."""
    def image(batch, side, channels):
        return [batch, channels, side, side] if is_planar else [batch, side, side, channels]
    model = Model()
    x = model.argument(image(batch, size, channels), element)
    w = model.argument([filters, channels, 3, 3] if is_planar else [3, 3, channels, filters],
                       element)
    zero = model.emit(f"arith.constant {'0' if element == 'i8' else '0.0'} : {element}")
    padded = (None, image(batch, size + 2, channels), element)
    name = model.emit(
        f"tensor.pad {x[0]} low{image(0, 1, 0)} high{image(0, 1, 0)} {{\n"
        f"  ^bb0(%n: index, %h: index, %w: index, %c: index):\n"
        f"    tensor.yield {zero} : {element}\n  }} : {model.type(x)} to {model.type(padded)}")
    out = model.start(image(batch, (size - 1) // stride + 1, filters),
                      *(("i32", "0") if element == "i8" else ("f32", "0.0")))
    name = model.emit(
        f"linalg.conv_2d_{'nchw_fchw' if is_planar else 'nhwc_hwcf'}"
        f" {{strides = dense<{stride}> : tensor<2xi64>}}\n"
        f"      ins({name}, {w[0]} : {model.type(padded)}, {model.type(w)})"
        f" outs({out[0]} : {model.type(out)}) -> {model.type(out)}")
    return model.finish(model.bias_relu((name, *out[1:])))


def window(kind, size, channels, element="f16", stride=1, batch=1, border=1):
    """A 3×3 `pooling_nhwc_max` or `depthwise_conv_2d_nhwc_hwc`, with a bias and a ReLU."""
    model = Model()
    x = model.argument([batch, size, size, channels], element)
    w = model.argument([3, 3] + [channels] * ("conv" in kind), element)
    start = "0.0" if "conv" in kind else "-9.0"
    outside = model.emit(f"arith.constant {start} : {element}")
    padded = (None, [batch, size + 2 * border, size + 2 * border, channels], element)
    name = model.emit(
        f"tensor.pad {x[0]} low[0, {border}, {border}, 0] high[0, {border}, {border}, 0] {{\n"
        f"  ^bb0(%n: index, %h: index, %w: index, %c: index):\n"
        f"    tensor.yield {outside} : {element}\n  }} : {model.type(x)} to {model.type(padded)}")
    side = (size + 2 * border - 3) // stride + 1
    out = model.start([batch, side, side, channels], element, start)
    name = model.emit(
        f"linalg.{kind} {{strides = dense<{stride}> : tensor<2xi64>}}\n"
        f"      ins({name}, {w[0]} : {model.type(padded)}, {model.type(w)})"
        f" outs({out[0]} : {model.type(out)}) -> {model.type(out)}")
    return model.finish(model.bias_relu((name, *out[1:])))


def layers(rows, widths):
    model = Model()
    x = model.argument([rows, widths[0]], "f16")
    for shape in zip(widths, widths[1:]):
        y = model.contract("mk,kn->mn", x, model.argument(shape, "f16"))
        x = model.convert(model.bias_relu(y), "f16")
    return model.finish(x)


def random_model(seed):
    draw = random.Random(seed)

    def size(name):
        return draw.choice([name, 8 * draw.randint(1, 12), 16 * draw.randint(1, 6),
                            draw.randint(2, 80)])
    kind, narrow = seed % 8, draw.choice(["f16", "bf16"])
    if kind == 0:
        return draw.choice([softmax, residual_norm])(size("r"), draw.choice(
            [size("c"), 8 * draw.randint(20, 300)]), draw.choice([narrow, "f32"]))
    if kind == 1:
        keys = draw.choice([size("k"), 200])
        return attention(draw.choice([size("q"), size("q"), 1]), keys,
                         draw.choice([16, 24, 40, 64, 136]), draw.randint(1, 2), narrow,
                         result=draw.choice([narrow, "f32"]))
    if kind == 2:
        return convolution(draw.randint(3, 9), draw.choice([3, 8, 16, 20]),
                           draw.choice([5, 16, 40]), draw.choice([narrow, "i8"]),
                           draw.randint(1, 2), draw.choice([1, 2, "b"]), draw.random() < 0.5)
    batch = draw.choice(["", "", "b"])
    spec = (f"{batch}{draw.choice(['mk', 'km'])},{draw.choice([batch, ''])}"
            f"{draw.choice(['kn', 'nk'])}->{batch}{draw.choice(['mn', 'mn', 'nm'])}")
    return matmul(1 if draw.random() < 0.2 else size("m"), size("n"), size("k"),
                  draw.choice([narrow, narrow, "i8"]), spec, draw.choice([2, 3, "b"]),
                  draw.random() < 0.5)
