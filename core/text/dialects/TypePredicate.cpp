//===- TypePredicate.cpp - Evaluates the C++ of simple type constraints ---===//

#include "core/text/dialects/TypePredicate.h"

#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace loopmap;

namespace {
/// In this order, `&&` is the lesser of two and `||` the greater.
enum class Truth : uint8_t { No, Maybe, Yes };
} // namespace

static Truth toTruth(bool holds) { return holds ? Truth::Yes : Truth::No; }

static Truth isOfClass(Type type, StringRef name) {
  // Another project's type may implement these interfaces.
  if (isa<OpaqueType>(type) && (name == "ShapedType" || name == "FloatType"))
    return Truth::Maybe;
  return llvm::StringSwitch<Truth>(name)
      .Case("IndexType", toTruth(isa<IndexType>(type)))
      .Case("IntegerType", toTruth(isa<IntegerType>(type)))
      .Case("FloatType", toTruth(isa<FloatType>(type)))
      .Case("BFloat16Type", toTruth(type.isBF16()))
      .Case("ComplexType", toTruth(isa<ComplexType>(type)))
      .Case("ShapedType", toTruth(isa<ShapedType>(type)))
      .Case("VectorType", toTruth(isa<VectorType>(type)))
      .Case("TensorType", toTruth(isa<TensorType>(type)))
      .Case("RankedTensorType", toTruth(isa<RankedTensorType>(type)))
      .Case("UnrankedTensorType", toTruth(isa<UnrankedTensorType>(type)))
      .Case("BaseMemRefType", toTruth(isa<BaseMemRefType>(type)))
      .Case("MemRefType", toTruth(isa<MemRefType>(type)))
      .Case("UnrankedMemRefType", toTruth(isa<UnrankedMemRefType>(type)))
      .Case("TupleType", toTruth(isa<TupleType>(type)))
      .Case("NoneType", toTruth(isa<NoneType>(type)))
      .Default(Truth::Maybe);
}

/// `isSignlessInteger(32)` and the like.
static Truth callOnType(Type type, StringRef call) {
  auto [method, argument] = call.split('(');
  unsigned width = 0;
  if (!argument.consume_back(")") ||
      (!argument.empty() && !llvm::to_integer(argument, width)))
    return Truth::Maybe;
  bool fits = argument.empty() || type.isInteger(width);
  return llvm::StringSwitch<Truth>(method)
      .Case("isInteger", toTruth(fits && type.isInteger()))
      .Case("isSignlessInteger", toTruth(fits && type.isSignlessInteger()))
      .Case("isSignedInteger", toTruth(fits && type.isSignedInteger()))
      .Case("isUnsignedInteger", toTruth(fits && type.isUnsignedInteger()))
      .Case("isSignlessIntOrIndex", toTruth(type.isSignlessIntOrIndex()))
      .Case("isIndex", toTruth(type.isIndex()))
      .Case("isBF16", toTruth(type.isBF16()))
      .Case("isF16", toTruth(type.isF16()))
      .Case("isF32", toTruth(type.isF32()))
      .Case("isF64", toTruth(type.isF64()))
      .Default(Truth::Maybe);
}

static Truth callOnShape(Type type, StringRef call) {
  auto shaped = dyn_cast<ShapedType>(type);
  if (shaped && call == "hasRank()")
    return toTruth(shaped.hasRank());
  if (shaped && call == "hasStaticShape()")
    return toTruth(shaped.hasStaticShape());
  int64_t rank = 0;
  if (shaped && shaped.hasRank() && call.consume_front("getRank()==") &&
      llvm::to_integer(call, rank))
    return toTruth(shaped.getRank() == rank);
  return Truth::Maybe;
}

namespace {
/// Reads a condition once, from left to right. That of a constraint with many
/// element types has thousands of characters.
struct ConditionReader {
  Truth readAlternatives();
  Truth readTerm();
  Truth evaluateTest(StringRef test) const;
  bool isAtEndOfTerm() const {
    return rest.empty() || rest.starts_with(')') || rest.starts_with("||") ||
           rest.starts_with("&&");
  }

  StringRef rest;
  Type type;
  /// What the condition calls the type.
  StringRef self;
  unsigned depth = 0;
};
} // namespace

Truth ConditionReader::readAlternatives() {
  Truth any = Truth::No;
  do {
    Truth all = readTerm();
    while (rest.consume_front("&&"))
      all = std::min(all, readTerm());
    any = std::max(any, all);
  } while (rest.consume_front("||"));
  return any;
}

Truth ConditionReader::readTerm() {
  constexpr unsigned maxDepth = 200;
  bool isNegated = rest.consume_front("!");
  const char *start = rest.data();
  std::optional<Truth> truth;
  if (depth < maxDepth && rest.consume_front("(")) {
    ++depth;
    truth = readAlternatives();
    --depth;
    // As in `(a) == b`, the parentheses may be only a part of the test.
    if (!rest.consume_front(")") || !isAtEndOfTerm())
      truth.reset();
  }
  for (int open = 0; !rest.empty() && (open > 0 || !isAtEndOfTerm());
       rest = rest.drop_front()) {
    char c = rest.front();
    open +=
        (c == '(' || c == '[' || c == '{') - (c == ')' || c == ']' || c == '}');
  }
  if (!truth)
    truth = evaluateTest(StringRef(start, rest.data() - start));
  return isNegated ? Truth(2 - unsigned(*truth)) : *truth;
}

Truth ConditionReader::evaluateTest(StringRef test) const {
  if (test == "true")
    return Truth::Yes;
  // Only builtin types are sure not to be it, as others may have two names.
  if (test.consume_front("isOfDialect("))
    return type.getDialect().getNamespace() == "builtin" &&
                   !isa<OpaqueType>(type)
               ? Truth::No
               : Truth::Maybe;
  auto takeShaped = [&](StringRef &text) {
    return text.consume_front("cast<ShapedType>(") &&
           text.consume_front(self) && text.consume_front(").");
  };
  if (test.consume_front("[](TypeelementType){return")) {
    auto [body, argument] = test.rsplit(";}(");
    auto shaped = dyn_cast<ShapedType>(type);
    if (!shaped || !takeShaped(argument) || argument != "getElementType())")
      return Truth::Maybe;
    ConditionReader inner{body, shaped.getElementType(), "elementType",
                          depth + 1};
    Truth truth = inner.readAlternatives();
    return inner.rest.empty() ? truth : Truth::Maybe;
  }
  if (test.consume_front("isa<"))
    return test.consume_back(")") && test.consume_back(self) &&
                   test.consume_back(">(")
               ? isOfClass(type, test)
               : Truth::Maybe;
  if (StringRef call = test; takeShaped(call))
    return callOnShape(type, call);
  if (test.consume_front(self) && test.consume_front("."))
    return callOnType(type, test);
  return Truth::Maybe;
}

bool loopmap::breaksCondition(Type type, StringRef condition) {
  // `?:` binds more loosely than what is read here.
  return !condition.contains('?') &&
         ConditionReader{condition, type, "$_self"}.readAlternatives() ==
             Truth::No;
}

std::string loopmap::simplifyCondition(StringRef condition) {
  std::string text;
  while (!condition.empty()) {
    // A class of the project may have the name of one of MLIR's, so only these
    // spellings count, and any other is left with a mark that matches nothing.
    if (condition.consume_front("::mlir::") ||
        condition.consume_front("::llvm::"))
      continue;
    if (condition.starts_with("isa<") && !condition.starts_with("isa<::mlir::"))
      text += '@';
    if (!llvm::isSpace(condition.front()))
      text += condition.front();
    condition = condition.drop_front();
  }
  return text;
}
