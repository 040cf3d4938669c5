//===- ApplyMeaning.cpp - Marks an op with what `ops` says of it ----------===//

#include "core/text/recovery/ApplyMeaning.h"
#include "core/base/ir/DeclaredOps.h"
#include "core/text/recovery/ExportMeaning.h"
#include "core/text/recovery/SliceMeaning.h"
#include "core/text/recovery/WrittenTypes.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "llvm/ADT/StringExtras.h"

#include <numeric>

using namespace loopmap;

static bool isOfGpuDialect(StringRef op) {
  return llvm::is_contained(
      {"gpu", "nvgpu", "nvvm", "amdgpu", "rocdl", "xegpu", "xevm"},
      op.split('.').first);
}

static std::optional<RegisteredOperationName>
lookUpLikeOp(const OpMeaning &meaning, MLIRContext &context) {
  context.getOrLoadDialect(StringRef(meaning.like).split('.').first);
  return RegisteredOperationName::lookup(meaning.like, &context);
}

static bool readsIdOrSize(RegisteredOperationName op) {
  return isOfGpuDialect(op.getStringRef()) &&
         op.hasTrait<OpTrait::ZeroOperands>() &&
         op.hasTrait<OpTrait::OneResult>() &&
         op.getStringRef() != "gpu.dynamic_shared_memory";
}

bool loopmap::becomesUpstreamOp(const OpMeaning &meaning,
                                const SyntaxTree &tree,
                                const Statement &statement,
                                MLIRContext &context) {
  if (meaning.kind != OpMeaning::Kind::Like)
    return false;
  std::optional<RegisteredOperationName> op = lookUpLikeOp(meaning, context);
  if (!op || readsIdOrSize(*op) || !statement.regions.empty() ||
      (op->hasTrait<OpTrait::ZeroOperands>() && !statement.uses.empty()))
    return false;
  for (size_t token = statement.name + 1;
       token < statement.end && !statement.uses.empty() &&
       !tree.tokens[token].is(':');
       token = tree.tokens[token].is('{') || tree.tokens[token].is('<')
                   ? tree.skipGroup(token)
                   : token + 1)
    if (tree.tokens[token].kind == Token::Number ||
        llvm::is_contained({"+", "-", "*", "floordiv", "ceildiv", "mod"},
                           tree.spell(token)))
      return false;
  return true;
}

std::optional<size_t> loopmap::findQualifier(const OpMeaning &meaning,
                                             const SyntaxTree &tree,
                                             const Statement &statement) {
  size_t end = tree.findLocation(statement), groupEnd = 0;
  ArrayRef<uint32_t> uses = statement.uses;
  bool hasTypes = !uses.empty() || !statement.results.empty();
  for (size_t token = statement.name + 1, next; token < end; token = next) {
    const Token &each = tree.tokens[token];
    bool isType = hasTypes && skipType(tree, token) != token;
    next = isType ? skipType(tree, token) : token + 1;
    if (each.is('{') || each.is('<') || each.is('[') ||
        (each.is('(') && tree.tokens[next].kind != Token::ValueName))
      groupEnd = std::max(groupEnd, tree.skipGroup(token));
    if (each.kind == Token::Punctuation || each.kind == Token::Arrow ||
        each.kind == Token::ValueName || isType)
      continue;
    // A lone word between operands, or before a type, is a part of the syntax.
    bool isKeyword =
        each.kind == Token::Word && token >= groupEnd && !uses.empty() &&
        uses.front() < token && !tree.tokens[next].is('=') &&
        (token < uses.back() || (next < end && skipType(tree, next) != next));
    if (!isKeyword &&
        !llvm::all_of(splitIntoWords(tree.spell(token)), [&](StringRef word) {
          return llvm::is_contained(meaning.allowedWords, word);
        }))
      return token;
  }
  return std::nullopt;
}

bool loopmap::hasPlainRegions(Operation *op) {
  bool hasArguments = llvm::any_of(op->getRegions(), [](Region &region) {
    return !region.empty() && region.getNumArguments() != 0;
  });
  auto matters = [&](Operation *inner) {
    if (std::optional<DeclaredOp> declared = findDeclaration(inner))
      return hasArguments && !declared->touchesNothing();
    return isOfGpuDialect(inner->getName().getStringRef()) ||
           (hasArguments && mightHaveEffect<MemoryEffects::Write>(inner));
  };
  return !op->walk([&](Operation *inner) {
              return inner != op && matters(inner) ? WalkResult::interrupt()
                                                   : WalkResult::advance();
            }).wasInterrupted();
}

namespace {
/// Reads what a meaning needs from the text of an op whose syntax is unknown.
class MeaningReader {
public:
  MeaningReader(const OpMeaning &meaning, Operation *op, const SyntaxTree &tree,
                const Statement &statement)
      : meaning(meaning), op(op), tree(tree), statement(statement),
        first(statement.name + 1), end(tree.findLocation(statement)) {}

  void markIdentity() const;
  void markSwizzle() const;
  void markBuffer() const;
  void markRegister() const;

private:
  /// The token that gives a clause its value: `3` in `binding(3)`,
  /// `binding = 3` and `binding 3`.
  std::optional<size_t> findClause(StringRef name, size_t from,
                                   size_t to) const;
  std::optional<int64_t> readClause(StringRef name, size_t from,
                                    size_t to) const;
  DeclaredOp::Bounds readBounds(size_t from, size_t to, Type type) const;
  std::string joinTokens(size_t from, size_t to) const;
  struct BufferName {
    std::string form, literals;
  };
  void addToName(size_t from, size_t to, BufferName &name) const;
  BufferName nameBuffer(size_t colon) const;

  const OpMeaning &meaning;
  Operation *op;
  const SyntaxTree &tree;
  const Statement &statement;
  size_t first, end;
};
} // namespace

std::optional<size_t> MeaningReader::findClause(StringRef name, size_t from,
                                                size_t to) const {
  for (size_t token = from; token + 1 < to; ++token)
    if (tree.spell(token) == name)
      return token + 1 +
             (tree.tokens[token + 1].is('(') || tree.tokens[token + 1].is('='));
  return std::nullopt;
}

std::optional<int64_t> MeaningReader::readClause(StringRef name, size_t from,
                                                 size_t to) const {
  std::optional<size_t> token = findClause(name, from, to);
  int64_t number = 0;
  if (!token)
    return std::nullopt;
  StringRef text = tree.spell(*token);
  unsigned radix = text.consume_front("0x") ? 16 : 10;
  return llvm::to_integer(text, number, radix) ? std::optional(number)
                                               : std::nullopt;
}

/// Without the names of values, and with each number in one spelling.
std::string MeaningReader::joinTokens(size_t from, size_t to) const {
  std::string text;
  for (size_t token = from; token < to; ++token) {
    StringRef word = tree.spell(token), digits = word;
    unsigned radix = digits.consume_front("0x") ? 16 : 10;
    if (uint64_t number = 0; llvm::to_integer(digits, number, radix))
      text += llvm::utostr(number);
    else
      text += tree.tokens[token].kind == Token::ValueName ? "%" : word;
    text += ' ';
  }
  return text;
}

/// Adds tokens to the form of a buffer's text, but its numbers, strings and
/// symbols to its name. Only those surely differ where they are spelled apart.
void MeaningReader::addToName(size_t from, size_t to, BufferName &name) const {
  for (size_t token : llvm::seq(from, to)) {
    std::string word = joinTokens(token, token + 1);
    Token::Kind kind = tree.tokens[token].kind;
    bool isLiteral =
        kind == Token::Number
            ? llvm::all_of(StringRef(word).rtrim(), llvm::isDigit)
            : (kind == Token::String || kind == Token::SymbolName) &&
                  !StringRef(word).contains('\\');
    if (!isLiteral) {
      name.form += word;
      continue;
    }
    llvm::erase(word, '"');
    name.form += kind == Token::Number   ? "0 "
                 : kind == Token::String ? "\" "
                                         : "@ ";
    name.literals += word;
  }
}

/// What tells a buffer from others, of the text before its type. Where in it a
/// part starts, and how that is used, does not.
MeaningReader::BufferName MeaningReader::nameBuffer(size_t colon) const {
  BufferName name, attributes;
  for (size_t token = first, next; token < colon; token = next) {
    next = tree.skipGroup(token);
    if (llvm::is_contained(
            {"offset", "align", "alignment", "size", "length", "flags"},
            tree.spell(token)))
      next = tree.skipGroup(next + tree.tokens[next].is('='));
    else
      addToName(token, next,
                tree.tokens[token].is('{') && !tree.isGeneric(statement)
                    ? attributes
                    : name);
  }
  return name.form.empty() ? attributes : name;
}

/// `<umin = 0, umax = 5>`, or a list of such rows, one of which holds. The
/// bounds are unsigned, so they say nothing unless the greatest is positive.
DeclaredOp::Bounds MeaningReader::readBounds(size_t from, size_t to,
                                             Type type) const {
  if (!type.isIntOrIndex())
    return {};
  if (tree.tokens[from].is('['))
    to = tree.skipGroup(from++);
  else
    to = std::min(to, tree.skipGroup(from));
  int64_t limit = type.isIndex() || type.getIntOrFloatBitWidth() >= 64
                      ? INT64_MAX
                      : llvm::maxIntN(type.getIntOrFloatBitWidth());
  DeclaredOp::Bounds all{INT64_MAX, INT64_MIN, 0};
  for (size_t row = from; row < to; row = tree.skipGroup(row)) {
    // An alias may stand for a row that allows anything.
    if (tree.tokens[row].kind == Token::AliasName &&
        !tree.tokens[row + 1].is('<'))
      return {};
    if (!tree.tokens[row].is('<'))
      continue;
    auto read = [&](size_t word) {
      return word < meaning.words.size()
                 ? readClause(meaning.words[word], row, tree.skipGroup(row))
                 : std::nullopt;
    };
    bool isBounded = read(1) && *read(1) <= limit;
    // Only a power of two divides a negative number and its unsigned twin.
    int64_t divisor = read(2).value_or(1);
    if (!isBounded && !llvm::isPowerOf2_64(divisor))
      divisor = 1;
    all = {std::min(all.min, isBounded ? read(0).value_or(0) : INT64_MIN),
           std::max(all.max, isBounded ? *read(1) : INT64_MAX),
           std::gcd(all.divisor, divisor)};
  }
  return all.min <= all.max ? all : DeclaredOp::Bounds();
}

void MeaningReader::markIdentity() const {
  if (op->getNumResults() > op->getNumOperands())
    return;
  for (auto [result, operand] : llvm::zip(op->getResults(), op->getOperands()))
    if (result.getType() != operand.getType())
      return DeclaredOp{DeclaredOp::Kind::Pure}.attachTo(op);
  SmallVector<int64_t> numbers;
  if (!meaning.words.empty()) {
    // Without its promises, a witness might be a run that cannot happen.
    if (tree.isGeneric(statement))
      return DeclaredOp{DeclaredOp::Kind::Uniform}.attachTo(op);
    for (auto [use, type] : llvm::zip(statement.uses, op->getResultTypes())) {
      DeclaredOp::Bounds bounds = readBounds(use + 1, end, type);
      numbers.append({bounds.min, bounds.max, bounds.divisor});
    }
  }
  DeclaredOp{.kind = DeclaredOp::Kind::Identity, .numbers = numbers}.attachTo(
      op);
}

/// Its users agree on where each element is, but others of the memory do not.
void MeaningReader::markSwizzle() const {
  if (op->getNumOperands() != 1 || op->getNumResults() != 1)
    return;
  Value source = op->getOperand(0);
  auto isCalled = [](Operation *other, StringRef name) {
    return other && other->getName().getStringRef() == name;
  };
  bool isOnlyWayIn = (isCalled(source.getDefiningOp(), "memref.alloc") ||
                      isCalled(source.getDefiningOp(), "memref.alloca")) &&
                     llvm::all_of(source.getUsers(), [&](Operation *user) {
                       return user == op || isCalled(user, "memref.dealloc");
                     });
  if (isOnlyWayIn || isa<TensorType>(source.getType()))
    return markIdentity();
  int64_t viewed = 0;
  DeclaredOp{.kind = DeclaredOp::Kind::Pure, .numbers = viewed}.attachTo(op);
}

void MeaningReader::markBuffer() const {
  if (op->getNumResults() != 1)
    return;
  // What is made from another value, such as a handle, may be any memory.
  auto type = dyn_cast<MemRefType>(op->getResult(0).getType());
  if (!type || !llvm::all_of(op->getOperandTypes(),
                             [](Type each) { return each.isIntOrIndex(); }))
    return DeclaredOp{DeclaredOp::Kind::Uniform}.attachTo(op);

  size_t colon = first;
  while (colon < end && !tree.tokens[colon].is(':') &&
         tree.tokens[colon].kind != Token::Arrow)
    colon = tree.skipGroup(colon);
  BufferName name = nameBuffer(std::min(colon, end));
  if (!meaning.words.empty()) {
    std::optional<size_t> clause =
        findClause(meaning.words.front(), first, end);
    if (!clause || tree.tokens[*clause].kind == Token::ValueName)
      return DeclaredOp{DeclaredOp::Kind::Uniform}.attachTo(op);
    name = {};
    if (tree.tokens[*clause].kind == Token::Word)
      name = {"word", joinTokens(*clause, *clause + 1)};
    else
      addToName(*clause, tree.skipGroup(*clause), name);
  }

  // `memref<?x?xf32>{%rows, %columns}`
  SmallVector<int64_t, 1> firstSize;
  if (tree.tokens[end - 1].is('}'))
    if (std::optional<size_t> open = tree.findPartner(end - 1);
        open && *open > colon &&
        size_t(llvm::count_if(statement.uses, [&](size_t use) {
          return use > *open;
        })) == type.getNumDynamicDims())
      firstSize.push_back(op->getNumOperands() - type.getNumDynamicDims());
  DeclaredOp{DeclaredOp::Kind::Buffer, name.form + "\n" + name.literals,
             joinTokens(first, end), firstSize}
      .attachTo(op);
}

void MeaningReader::markRegister() const {
  std::optional<RegisteredOperationName> like =
      lookUpLikeOp(meaning, *op->getContext());
  if (!like || !readsIdOrSize(*like) || op->getNumResults() != 1 ||
      op->getNumOperands() != 0 || !op->getResult(0).getType().isIntOrIndex())
    return;
  auto readDim = [](StringRef word) {
    return word.size() == 1 ? std::min(StringRef("xyz").find(word.front()),
                                       StringRef("012").find(word.front()))
                            : StringRef::npos;
  };
  // Most of NVVM's and ROCDL's have it at the end of their names.
  size_t dim = std::min<size_t>(
      readDim(like->getStringRef().rsplit('.').second),
      llvm::is_contained(like->getAttributeNames(),
                         StringAttr::get(op->getContext(), "dimension"))
          ? StringRef::npos
          : 2);
  if (!meaning.words.empty())
    dim = readDim(meaning.words.front());
  std::optional<size_t> boundToken = findClause("upper_bound", first, end);
  for (size_t token = dim == StringRef::npos || !meaning.words.empty() ? first
                                                                       : end;
       token < end; ++token) {
    size_t written = readDim(tree.spell(token));
    if (token == boundToken || written == StringRef::npos)
      continue;
    // Either may be it.
    if (dim != StringRef::npos && dim != written)
      return;
    dim = written;
  }
  if (dim == StringRef::npos)
    return;
  DeclaredOp{.kind = DeclaredOp::Kind::Register,
             .name = meaning.like,
             .numbers = int64_t(dim)}
      .attachTo(op);
  if (std::optional<int64_t> bound = readClause("upper_bound", first, end);
      bound && !tree.isGeneric(statement))
    op->setAttr("upper_bound", Builder(op).getIndexAttr(*bound));
}

void loopmap::applyMeaning(const OpMeaning &meaning, Operation *op,
                           const SyntaxTree &tree, const Statement &statement) {
  bool isPure = meaning.kind == OpMeaning::Kind::Pure;
  bool isExport = meaning.kind == OpMeaning::Kind::Export;
  if (op->isRegistered() || (op->getNumRegions() != 0 && !isExport &&
                             !(isPure && hasPlainRegions(op))))
    return;
  MeaningReader reader(meaning, op, tree, statement);
  switch (meaning.kind) {
  case OpMeaning::Kind::Unknown:
    return;
  case OpMeaning::Kind::Pure:
    return DeclaredOp{DeclaredOp::Kind::Pure}.attachTo(op);
  case OpMeaning::Kind::Uniform:
    return DeclaredOp{DeclaredOp::Kind::Uniform}.attachTo(op);
  case OpMeaning::Kind::Identity:
    return reader.markIdentity();
  case OpMeaning::Kind::Swizzle:
    return reader.markSwizzle();
  case OpMeaning::Kind::LoadSlice:
  case OpMeaning::Kind::StoreSlice:
    return markSlice(op, meaning.kind == OpMeaning::Kind::StoreSlice, tree,
                     statement);
  case OpMeaning::Kind::Buffer:
    return reader.markBuffer();
  case OpMeaning::Kind::Export:
    return markExportedFunction(op, tree, statement);
  case OpMeaning::Kind::Like:
    return reader.markRegister();
  }
}
