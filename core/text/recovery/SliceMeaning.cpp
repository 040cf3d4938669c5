//===- SliceMeaning.cpp - Ops that move slices of a buffer ----------------===//

#include "core/text/recovery/SliceMeaning.h"
#include "core/base/ir/DeclaredOps.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/StringExtras.h"

using namespace loopmap;

/// `memref<4xf32>` for `!acme.buffer<readonly:tensor<4xf32, #encoding>>`.
static MemRefType findWrappedShape(OpaqueType type) {
  StringRef body = type.getTypeData().split('<').second;
  auto [before, shape] = body.split("tensor<");
  if (shape.empty() || before.contains('<') || shape.contains("tensor<"))
    return {};
  shape = shape.take_until([](char c) { return c == ',' || c == '>'; });
  return dyn_cast_if_present<MemRefType>(
      parseType(("memref<" + shape + ">").str(), type.getContext()));
}

void loopmap::exposeShapeOfBuffer(Operation *op,
                                  const DialectCatalog &catalog) {
  using enum OpMeaning::Kind;
  auto getKind = [&](Operation *each) {
    const OpMeaning *meaning =
        catalog.findMeaning(each->getName().getStringRef());
    return meaning ? meaning->kind : Unknown;
  };
  if (op->getNumResults() != 1 || op->use_empty() || getKind(op) != Buffer)
    return;
  auto written = dyn_cast<OpaqueType>(op->getResult(0).getType());
  if (!written || !llvm::all_of(op->getUsers(), [&](Operation *user) {
        return getKind(user) == LoadSlice || getKind(user) == StoreSlice;
      }))
    return;
  if (MemRefType shape = findWrappedShape(written))
    replaceWrittenType(op, shape);
}

/// Appends the entries of the `[...]` at `open`, if each is a value or a
/// number.
static bool readSliceList(const SyntaxTree &tree, size_t open,
                          SmallVectorImpl<int64_t> &entries) {
  size_t close = tree.skipGroup(open) - 1;
  for (size_t token = open + 1; token < close; token += 2) {
    int64_t &entry = entries.emplace_back(ShapedType::kDynamic);
    if ((tree.tokens[token].kind != Token::ValueName &&
         !llvm::to_integer(tree.spell(token), entry, 10)) ||
        (token + 1 != close && !tree.tokens[token + 1].is(',')))
      return false;
  }
  return true;
}

void loopmap::markSlice(Operation *op, bool isStore, const SyntaxTree &tree,
                        const Statement &statement) {
  // The tensor of a store comes before the buffer.
  unsigned place = isStore;
  if (op->getNumOperands() <= place ||
      op->getNumResults() != unsigned(!isStore) || tree.isGeneric(statement))
    return;
  auto buffer = dyn_cast<MemRefType>(op->getOperand(place).getType());
  auto tensor = dyn_cast<RankedTensorType>(
      isStore ? op->getOperand(0).getType() : op->getResult(0).getType());
  if (!buffer || !tensor || buffer.getElementType() != tensor.getElementType())
    return;

  SmallVector<int64_t> slice;
  size_t token = statement.uses[place] + 1, rank = buffer.getRank();
  for (auto [index, name] :
       llvm::enumerate(ArrayRef<StringRef>{"offsets", "sizes", "strides"})) {
    token += tree.tokens[token].is(',');
    if (tree.spell(token) == name)
      token += 1 + tree.tokens[token + 1].is('=');
    if (!tree.tokens[token].is('[') || !readSliceList(tree, token, slice) ||
        slice.size() != (index + 1) * rank)
      return;
    token = tree.skipGroup(token);
  }
  ValueRange values = op->getOperands().drop_front(place + 1).take_front(
      llvm::count(slice, ShapedType::kDynamic));
  // Anything more, such as a mask or an attribute, may change what it touches.
  if (!tree.tokens[token].is(':') ||
      !llvm::all_of(values.getTypes(), llvm::IsaPred<IndexType>) ||
      !computeRankReductionMask(ArrayRef(slice).slice(rank, rank),
                                tensor.getShape()))
    return;
  SmallVector<int64_t> effects(op->getNumOperands() + 1);
  effects[place] = isStore ? DeclaredOp::Writes : DeclaredOp::Reads;
  slice.insert(slice.begin(), place);
  DeclaredOp{
      .kind = DeclaredOp::Kind::Effects, .numbers = effects, .slice = slice}
      .attachTo(op);
}
