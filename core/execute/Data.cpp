//===- Data.cpp - The values that go into a run and come out of it --------===//

#include "core/execute/Data.h"

#include "core/execute/Emitter.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Support/DebugStringHelper.h"

#include <random>

using namespace loopmap;
using namespace loopmap::execute;
using llvm::formatv;

namespace {

/// An element as a row of scalars: one, or those of a vector or complex number.
struct Lanes {
  Type scalar;
  int64_t count = 1;
  int64_t scalarBytes = 0;
  int64_t elementBytes = 0;
};

/// Where a buffer's elements lie, counted in elements.
struct Layout {
  int64_t offset = 0;
  SmallVector<int64_t> strides;
  int64_t span = 1;
};

/// The free choices of one attempt. Each list repeats its last value.
struct Proposal {
  SmallVector<int64_t, 4> sizes;
  SmallVector<int64_t, 4> scalars;
  int64_t largestInteger;
};

} // namespace

static Type getElementOf(Type type) {
  auto memref = dyn_cast<MemRefType>(type);
  return memref ? memref.getElementType() : type;
}

static Lanes getLanes(Type element) {
  Lanes lanes{element};
  if (auto vector = dyn_cast<VectorType>(element))
    lanes = {vector.getElementType(), vector.getNumElements()};
  else if (auto complex = dyn_cast<ComplexType>(element))
    lanes = {complex.getElementType(), 2};
  lanes.scalarBytes = getStorageBytes(lanes.scalar).value_or(0);
  lanes.elementBytes = getStorageBytes(element).value_or(0);
  return lanes;
}

static unsigned getBitWidth(Type scalar) {
  return scalar.isIntOrFloat() ? scalar.getIntOrFloatBitWidth() : 64;
}

bool execute::isSupportedData(Type type) {
  if (auto memref = dyn_cast<MemRefType>(type); memref && !memref.isStrided())
    return false;
  Type element = getElementOf(type);
  Lanes lanes = getLanes(element);
  if (!lanes.elementBytes || lanes.scalarBytes > 8)
    return false;
  // The lanes of other vectors are packed into bits, or padded between rows.
  auto vector = dyn_cast<VectorType>(element);
  return !vector || (!vector.isScalable() &&
                     getBitWidth(lanes.scalar) == 8 * lanes.scalarBytes &&
                     (vector.getRank() < 2 ||
                      lanes.count * lanes.scalarBytes == lanes.elementBytes));
}

static Layout getLayout(const Input &input) {
  Layout layout;
  auto type = dyn_cast<MemRefType>(input.type);
  if (!type)
    return layout;
  std::tie(layout.strides, layout.offset) = type.getStridesAndOffset();
  if (ShapedType::isDynamic(layout.offset))
    layout.offset = 0;
  auto extend = [&](int64_t size, int64_t stride) {
    layout.span = llvm::SaturatingMultiplyAdd<uint64_t>(
        std::max<int64_t>(size - 1, 0), stride, layout.span);
    layout.span = std::min<uint64_t>(layout.span, uint64_t(1) << 48);
  };
  for (auto [size, stride] : llvm::zip(input.shape, layout.strides))
    if (ShapedType::isStatic(stride))
      extend(size, stride);
  for (auto [size, stride] :
       llvm::reverse(llvm::zip(input.shape, layout.strides)))
    if (ShapedType::isDynamic(stride)) {
      stride = layout.span;
      extend(size, stride);
    }
  extend(2, layout.offset);
  return layout;
}

static std::string describeShape(ArrayRef<int64_t> shape) {
  return formatv("{0:$[x]}", llvm::make_range(shape.begin(), shape.end()));
}

static bool hasOpenShape(Type type) {
  auto memref = dyn_cast<MemRefType>(type);
  return memref && !memref.hasStaticShape();
}

std::string Inputs::describe() const {
  SmallVector<std::string> parts;
  for (const Input &input : arguments) {
    if (input.integer)
      parts.push_back(formatv("{0} = {1}", input.label, *input.integer));
    else if (input.real)
      parts.push_back(
          formatv("{0} = {1}", input.label, llvm::format("%g", *input.real)));
    else if (hasOpenShape(input.type))
      parts.push_back(input.label + " = " + describeShape(input.shape));
  }
  return llvm::join(parts, ", ");
}

Inputs Inputs::grow() const {
  Inputs grown = *this;
  for (Input &input : grown.arguments)
    for (auto [dim, size] : llvm::enumerate(input.shape))
      size += input.hasGuessedShape &&
              cast<MemRefType>(input.type).isDynamicDim(dim);
  return grown;
}

int64_t Inputs::getBytes() const {
  int64_t bytes = 0;
  for (const Input &input : arguments)
    bytes = std::min<uint64_t>(
        INT64_MAX, llvm::SaturatingMultiplyAdd<uint64_t>(
                       getLayout(input).span,
                       *getStorageBytes(getElementOf(input.type)), bytes));
  return bytes;
}

/// Returns false if `text` is no value of the input's type.
static bool assignValue(Input &input, StringRef text) {
  if (auto type = dyn_cast<MemRefType>(input.type)) {
    SmallVector<int64_t> shape;
    for (StringRef part : llvm::split(text, 'x'))
      if (part.getAsInteger(10, shape.emplace_back()) || shape.back() < 0)
        return false;
    if (failed(verifyCompatibleShape(type.getShape(), shape)))
      return false;
    input.shape = shape;
    return true;
  }
  if (double real = 0; isa<FloatType>(input.type) && !text.getAsDouble(real)) {
    input.real = real;
    return true;
  }
  int64_t integer = text == "true";
  if (!input.type.isIntOrIndex() ||
      (text != "true" && text != "false" && text.getAsInteger(10, integer)))
    return false;
  unsigned bits = getBitWidth(input.type);
  if (!llvm::isIntN(bits, integer) && !llvm::isUIntN(bits, integer))
    return false;
  input.integer = integer;
  return true;
}

static bool isOpenScalar(const Input &input) {
  return input.type.isIntOrIndexOrFloat() && !input.real && !input.integer;
}

static llvm::Error applyArgument(std::vector<Input> &inputs,
                                 StringRef argument) {
  auto refuse = [&](const Twine &why) {
    return llvm::createStringError("--arg " + argument + ": " + why);
  };
  auto [name, text] = argument.split('=');
  auto input = inputs.end();
  if (argument.contains('=')) {
    name.consume_front("%");
    input = llvm::find_if(inputs, [&, name = name](const Input &input) {
      return StringRef(input.label).drop_front() == name;
    });
    if (size_t position = 0; input == inputs.end() &&
                             !name.getAsInteger(10, position) &&
                             position < inputs.size())
      input = inputs.begin() + position;
    if (input == inputs.end())
      return refuse("the function has no argument of this name or number");
  } else {
    text = argument;
    if (!text.contains('x'))
      input = llvm::find_if(inputs, isOpenScalar);
    if (input == inputs.end())
      input = llvm::find_if(inputs, [](const Input &input) {
        return ShapedType::isDynamicShape(input.shape);
      });
    if (input == inputs.end())
      return refuse("no argument is left that takes such a value");
  }
  if (assignValue(*input, text))
    return llvm::Error::success();
  return refuse(formatv("{0} has type {1}", input->label, input->type));
}

static Inputs completeInputs(std::vector<Input> given,
                             const Proposal &proposal) {
  auto pick = [](ArrayRef<int64_t> list, size_t position) {
    return list[std::min(position, list.size() - 1)];
  };
  // A size that the user gave is likely to bound a loop over the buffers.
  int64_t least = 0;
  for (const Input &input : given)
    if (input.integer && input.type.isIndex())
      least = std::max(least, *input.integer);

  Inputs inputs{std::move(given)};
  size_t integers = 0, reals = 0;
  for (Input &input : inputs.arguments) {
    input.hasGuessedShape = ShapedType::isDynamicShape(input.shape);
    for (auto [dim, size] : llvm::enumerate(input.shape))
      if (ShapedType::isDynamic(size))
        size = std::max(pick(proposal.sizes, dim), least);
    if (!isOpenScalar(input)) {
      if (!input.integer &&
          getLanes(getElementOf(input.type)).scalar.isIntOrIndex())
        inputs.largestInteger = proposal.largestInteger;
    } else if (isa<FloatType>(input.type)) {
      input.real = 1.5 + 0.25 * double(reals++);
    } else {
      input.integer =
          input.type.isInteger(1) ? 1 : pick(proposal.scalars, integers++);
    }
  }
  return inputs;
}

llvm::Expected<std::vector<Inputs>>
execute::proposeInputs(func::FuncOp function, const VerifyOptions &options) {
  std::vector<Input> given;
  for (BlockArgument argument : function.getArguments()) {
    Input &input = given.emplace_back();
    input.label = options.getName ? options.getName(argument) : "";
    if (input.label.empty())
      input.label = formatv("%arg{0}", argument.getArgNumber());
    input.type = argument.getType();
    if (auto memref = dyn_cast<MemRefType>(input.type))
      input.shape.assign(memref.getShape().begin(), memref.getShape().end());
  }
  SmallVector<StringRef> arguments(options.arguments.begin(),
                                   options.arguments.end());
  std::ranges::stable_partition(
      arguments, [](StringRef text) { return text.contains('='); });
  for (StringRef argument : arguments)
    if (llvm::Error error = applyArgument(given, argument))
      return error;

  // Unequal primes show swapped dimensions and ragged tiles, and three of
  // them still fit one block.
  const std::array<Proposal, 10> proposals{
      {{{13, 11, 7, 5}, {11, 7, 5, 3}, 100},
       {{13}, {11, 7, 5, 3}, 100},
       {{13}, {11, 7, 5, 3}, 6},
       {{64}, {8, 4}, 6},
       {{256}, {4}, 3},
       {{1024}, {2}, 1},
       {{13}, {3}, 3},
       {{2}, {1}, 1},
       {{64}, {1}, 1},
       {{64}, {1}, 0}}};
  constexpr int64_t mostBytesToGuess = 64 << 20;
  std::vector<Inputs> candidates;
  for (const Proposal &proposal : proposals) {
    Inputs inputs = completeInputs(given, proposal);
    if (candidates.empty() ||
        (!llvm::is_contained(candidates, inputs) &&
         inputs.getBytes() <=
             std::max(mostBytesToGuess, candidates[0].getBytes())))
      candidates.push_back(std::move(inputs));
  }
  return candidates;
}

static uint64_t encodeReal(double value, Type type) {
  APFloat real(value);
  bool losesInfo = false;
  real.convert(cast<FloatType>(type).getFloatSemantics(),
               APFloat::rmNearestTiesToEven, &losesInfo);
  return real.bitcastToAPInt().getZExtValue();
}

/// The bit patterns from which a scalar of the input is drawn. Floats are short
/// binary fractions, mostly positive, so that sums seldom round or cancel.
static SmallVector<uint64_t> getPalette(const Input &input, Type scalar,
                                        int64_t largestInteger) {
  if (input.real)
    return {encodeReal(*input.real, scalar)};
  if (input.integer || isa<gpu::AsyncTokenType>(scalar))
    return {uint64_t(input.integer.value_or(0))};
  SmallVector<uint64_t> palette;
  if (isa<FloatType>(scalar)) {
    for (int sixteenths = -10; sixteenths <= 32; ++sixteenths)
      if (sixteenths)
        palette.push_back(encodeReal(sixteenths / 16.0, scalar));
    return palette;
  }
  for (int64_t value = largestInteger ? 1 : 0; value <= largestInteger; ++value)
    palette.push_back(value & llvm::maxUIntN(getBitWidth(scalar)));
  return palette;
}

DataSet::DataSet(const Inputs &inputs, uint64_t seed) : inputs(inputs) {
  static_assert(std::endian::native == std::endian::little);
  std::mt19937_64 random(seed);
  for (const Input &input : inputs.arguments) {
    Lanes lanes = getLanes(getElementOf(input.type));
    auto palette = getPalette(input, lanes.scalar, inputs.largestInteger);
    std::vector<char> &bytes =
        contents.emplace_back(getLayout(input).span * lanes.elementBytes);
    for (size_t at = 0; at < bytes.size(); at += lanes.scalarBytes)
      std::memcpy(&bytes[at], &palette[random() % palette.size()],
                  lanes.scalarBytes);
  }
}

/// `slot` holds a value, or a memref's descriptor: two pointers, the offset,
/// the sizes and the strides.
static Output readOutput(std::string label, Type type, const void *slot) {
  Output output{std::move(label), {}, getElementOf(type)};
  int64_t size = *getStorageBytes(output.element);
  auto append = [&](const char *data, int64_t count) {
    output.bytes.insert(output.bytes.end(), data, data + count * size);
  };
  auto memref = dyn_cast<MemRefType>(type);
  if (!memref) {
    append(static_cast<const char *>(slot), 1);
    return output;
  }

  const auto *words = static_cast<const int64_t *>(slot);
  const char *first = static_cast<char *const *>(slot)[1] + words[2] * size;
  ArrayRef<int64_t> shape(words + 3, memref.getRank());
  ArrayRef<int64_t> strides(shape.end(), memref.getRank());
  output.shape.assign(shape);
  int64_t count = llvm::product_of(shape);
  if (count <= 0)
    return output;
  SmallVector<int64_t> dense = computeSuffixProduct(shape);
  if (ArrayRef(dense) == strides)
    append(first, count);
  else
    for (int64_t element : llvm::seq(count))
      append(first + linearize(delinearize(element, dense), strides) * size, 1);
  return output;
}

RunRecord DataSet::run(const Program &program, const Target &target,
                       const RunSettings &settings,
                       std::vector<Output> &outputs) const {
  llvm::BumpPtrAllocator memory;
  constexpr size_t alignment = 256;
  auto allocateDescriptor = [&](MemRefType type) {
    return memory.Allocate<int64_t>(3 + 2 * type.getRank());
  };

  SmallVector<void *> slots;
  for (auto [input, bytes] : llvm::zip(inputs.arguments, contents)) {
    void *data = memory.Allocate(bytes.size(), alignment);
    std::memcpy(data, bytes.data(), bytes.size());
    auto type = dyn_cast<MemRefType>(input.type);
    if (!type) {
      slots.push_back(data);
      continue;
    }
    // The pointer to free is null, so a dealloc of an argument does no harm.
    Layout layout = getLayout(input);
    SmallVector<int64_t> words{0, reinterpret_cast<int64_t>(data),
                               layout.offset};
    words.append(input.shape);
    words.append(layout.strides);
    int64_t *descriptor = allocateDescriptor(type);
    llvm::copy(words, descriptor);
    slots.push_back(descriptor);
  }
  for (const ProgramResult &result : program.results) {
    auto type = dyn_cast<MemRefType>(result.type);
    slots.push_back(
        type ? allocateDescriptor(type)
             : memory.Allocate(*getStorageBytes(result.type), alignment));
  }

  RunRecord record =
      runOnMachine(program.entry, static_cast<void *>(slots.data()),
                   program.sites, target, settings);
  outputs.clear();
  if (record.fault)
    return record;
  for (auto [input, slot] : llvm::zip(inputs.arguments, slots))
    if (isa<MemRefType>(input.type))
      outputs.push_back(readOutput(input.label, input.type, slot));
  for (auto [result, slot] :
       llvm::zip(program.results, llvm::drop_begin(slots, contents.size())))
    if (isSupportedData(result.type)) {
      outputs.push_back(readOutput(result.label, result.type, slot));
      outputs.back().mayHaveGaps = isa<MemRefType>(result.type);
    }
  return record;
}

static APInt readScalar(const Output &output, const Lanes &lanes,
                        int64_t element, int64_t lane) {
  uint64_t bits = 0;
  std::memcpy(
      &bits,
      &output.bytes[element * lanes.elementBytes + lane * lanes.scalarBytes],
      lanes.scalarBytes);
  return APInt(64, bits).trunc(getBitWidth(lanes.scalar));
}

static bool areClose(const APInt &lhs, const APInt &rhs, FloatType type,
                     double tolerance) {
  double a = APFloat(type.getFloatSemantics(), lhs).convertToDouble();
  double b = APFloat(type.getFloatSemantics(), rhs).convertToDouble();
  if (!std::isfinite(a) || !std::isfinite(b))
    return std::isnan(a) && std::isnan(b);
  return std::abs(a - b) <=
         tolerance * std::max({1.0, std::abs(a), std::abs(b)});
}

static std::string describeScalar(const APInt &bits, Type type) {
  auto real = dyn_cast<FloatType>(type);
  if (!real)
    return toString(bits, 10, /*Signed=*/bits.getBitWidth() > 1);
  SmallString<32> text;
  APFloat(real.getFloatSemantics(), bits)
      .toString(text, 0, /*FormatMaxPadding=*/6);
  return std::string(text);
}

static std::optional<std::string>
compareOutput(const Output &loops, const Output &kernel, RunNames runs,
              function_ref<double(FloatType)> getTolerance) {
  if (loops.shape != kernel.shape)
    return formatv("{0} has shape {1} {2} and {3} {4}", loops.label,
                   describeShape(loops.shape), runs.first,
                   describeShape(kernel.shape), runs.second);
  if (loops.bytes == kernel.bytes)
    return std::nullopt;

  Lanes lanes = getLanes(loops.element);
  auto real = dyn_cast<FloatType>(lanes.scalar);
  double tolerance = real ? getTolerance(real) : 0;
  for (int64_t element : llvm::seq(llvm::product_of(loops.shape))) {
    auto bytes = ArrayRef(loops.bytes)
                     .slice(element * lanes.elementBytes, lanes.elementBytes);
    if (loops.mayHaveGaps &&
        llvm::count(bytes, loopsGarbage) == lanes.elementBytes)
      continue;
    for (int64_t lane : llvm::seq(lanes.count)) {
      APInt expected = readScalar(loops, lanes, element, lane);
      APInt actual = readScalar(kernel, lanes, element, lane);
      if (expected == actual ||
          (real && areClose(expected, actual, real, tolerance)))
        continue;
      std::string place = loops.label;
      if (!loops.shape.empty()) {
        auto indices = delinearize(element, computeSuffixProduct(loops.shape));
        place +=
            formatv("[{0}]", llvm::make_range(indices.begin(), indices.end()));
      }
      if (lanes.scalar != loops.element)
        place += formatv(" at position {0}", lane);
      return formatv("{0} is {1} {2} and {3} {4}", place,
                     describeScalar(expected, lanes.scalar), runs.first,
                     describeScalar(actual, lanes.scalar), runs.second);
    }
  }
  return std::nullopt;
}

std::optional<std::string>
execute::findDifference(ArrayRef<Output> loops, ArrayRef<Output> kernel,
                        RunNames runs,
                        function_ref<double(FloatType)> getTolerance) {
  for (const Output &expected : loops) {
    // Only a global that the kernel never names can be missing.
    const Output *actual = llvm::find_if(kernel, [&](const Output &output) {
      return output.label == expected.label;
    });
    if (actual == kernel.end() ||
        debugString(actual->element) != debugString(expected.element))
      return "the kernel does not use " + expected.label + " as the loops do";
    if (auto difference = compareOutput(expected, *actual, runs, getTolerance))
      return difference;
  }
  return std::nullopt;
}
