//===- Slice.cpp - An op with what it depends on --------------------------===//

#include "core/analysis/facts/Slice.h"
#include "core/analysis/facts/Arguments.h"
#include "core/analysis/facts/Buffers.h"
#include "core/analysis/facts/Raising.h"
#include "core/base/ir/DeclaredOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace loopmap;

namespace {
class Slicer {
public:
  Slicer(Operation *root, IRMapping &copies)
      : root(root),
        top(root->getParentWithTrait<OpTrait::IsIsolatedFromAbove>()),
        copies(copies), builder(root->getContext()) {}
  OwningOpRef<Operation *> run();

private:
  /// Of a `Shell`, the regions hold only what else is kept.
  enum class Part { Whole, Shell, Placeholder };

  void keep(Operation *op, Part part);
  void keep(Value value);
  void keepAssertionsBefore(Operation *op);
  void keepGuardsOf(Block *block);
  void assertGuards(Location location);
  void copyOps(Block &block);
  void copyRegion(Region &from, Region &to);

  Operation *root, *top;
  IRMapping &copies;
  OpBuilder builder;
  DenseMap<Operation *, Part> kept;
  DenseMap<Block *, SmallVector<Operation *>> keptOfBlock;
  SetVector<Value> used;
  /// The ancestor of `root` in the body of `top`.
  Operation *outermost = nullptr;
  /// The conditions of the branches that lead to it, and the value of each.
  SmallVector<std::pair<Value, bool>> guards;
};
} // namespace

static constexpr StringLiteral unknownOpName = "loopmap.unknown";

bool loopmap::isUnknownOp(Operation *op) {
  return op && op->getName().getStringRef() == unknownOpName;
}

Operation *loopmap::createUnknownOp(OpBuilder &builder, TypeRange results,
                                    ValueRange operands) {
  return builder.create(builder.getUnknownLoc(),
                        builder.getStringAttr(unknownOpName), operands,
                        results);
}

void Slicer::keep(Operation *op, Part part) {
  if (!kept.try_emplace(op, part).second)
    return;
  keptOfBlock[op->getBlock()].push_back(op);
  if (part == Part::Placeholder)
    return;
  used.insert_range(op->getOperands());
  if (isDescriptorEncoding(op))
    for (Operation *writer : findBoxWriters(op))
      keep(writer, Part::Shell);
  if (part == Part::Whole)
    return getUsedValuesDefinedAbove(op->getRegions(), used);
  for (Region &region : op->getRegions())
    if (region.hasOneBlock() && !region.front().empty() &&
        region.front().back().hasTrait<OpTrait::IsTerminator>())
      keep(&region.front().back(), Part::Whole);
}

static bool isWorthSlicing(OpResult value) {
  Operation *op = value.getOwner();
  Type type = value.getType();
  if (op->hasTrait<OpTrait::ConstantLike>())
    return !isa<TensorType>(type);
  // It says which tensor a kernel's TMA ops copy.
  if (isa<nvgpu::TensorMapDescriptorType>(type))
    return isa<nvgpu::TmaCreateDescriptorOp, UnrealizedConversionCastOp>(op);
  if (isDescriptorEncoding(op))
    return true;
  if (!type.isIntOrIndex() &&
      !isa<BaseMemRefType, LLVM::LLVMPointerType, LLVM::LLVMStructType>(type))
    return false;
  if (op->getNumRegions() != 0)
    return isa<scf::IfOp, scf::ForOp>(op);
  if (std::optional<DeclaredOp> declared = findDeclaration(op))
    return declared->touchesNothing();
  return isMemoryEffectFree(op) ||
         getBufferKind(value) == BufferKind::Allocation;
}

void Slicer::keep(Value value) {
  constexpr size_t maxOps = 2048;
  keptOfBlock.try_emplace(value.getParentBlock());
  if (auto result = dyn_cast<OpResult>(value))
    keep(result.getOwner(), kept.size() < maxOps && isWorthSlicing(result)
                                ? Part::Shell
                                : Part::Placeholder);
}

/// A long block has many slices, so only its start and the last ops before `op`
/// are searched.
void Slicer::keepAssertionsBefore(Operation *op) {
  constexpr unsigned maxSearched = 256;
  Block::iterator first = op->getBlock()->begin(), last = op->getIterator();
  for (unsigned count = 0; count < 2 * maxSearched && first != last; ++count) {
    Operation &next = count < maxSearched ? *first++ : *--last;
    if (isa<cf::AssertOp, LLVM::AssumeOp>(next))
      keep(&next, Part::Whole);
  }
}

/// A slice has no branches, so what they test becomes assertions.
void Slicer::keepGuardsOf(Block *block) {
  constexpr unsigned maxBranches = 64;
  for (unsigned count = 0; count < maxBranches && block->getSinglePredecessor();
       ++count) {
    Block *next = std::exchange(block, block->getSinglePredecessor());
    if (Operation *branch = &block->back();
        isa<cf::CondBranchOp, LLVM::CondBrOp>(branch)) {
      guards.emplace_back(branch->getOperand(0),
                          branch->getSuccessor(0) == next);
      used.insert(branch->getOperand(0));
    }
  }
}

void Slicer::assertGuards(Location location) {
  for (auto [condition, isTaken] : guards) {
    builder.getContext()
        ->loadDialect<arith::ArithDialect, cf::ControlFlowDialect>();
    Value holds = condition;
    if (!isTaken)
      holds = arith::XOrIOp::create(
          builder, location, holds,
          arith::ConstantIntOp::create(builder, location, 1, 1));
    cf::AssertOp::create(builder, location, holds, "");
  }
}

void Slicer::copyOps(Block &block) {
  SmallVector<Operation *> ops = keptOfBlock.lookup(&block);
  llvm::sort(ops,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  for (Operation *op : ops) {
    if (op == outermost)
      assertGuards(builder.getUnknownLoc());
    if (kept[op] == Part::Whole) {
      builder.clone(*op, copies);
    } else if (kept[op] == Part::Placeholder) {
      Operation *copy = createUnknownOp(builder, op->getResultTypes());
      copies.map(op, copy);
      copies.map(op->getResults(), copy->getResults());
    } else {
      Operation *copy = builder.cloneWithoutRegions(*op, copies);
      for (auto [from, to] : llvm::zip(op->getRegions(), copy->getRegions()))
        copyRegion(from, to);
      // What is left out may give the buffer another name.
      if (op->getNumResults() != 0 &&
          getBufferKind(op->getResult(0)) == BufferKind::Allocation)
        createUnknownOp(builder, {}, copy->getResult(0));
    }
  }
}

void Slicer::copyRegion(Region &from, Region &to) {
  OpBuilder::InsertionGuard guard(builder);
  bool isTop = from.getParentOp() == top;
  for (Block &block : from) {
    if (!block.isEntryBlock() && !keptOfBlock.contains(&block))
      continue;
    Block *copy = builder.createBlock(&to, to.end());
    auto copyArgument = [&](Value argument) {
      copies.map(argument,
                 copy->addArgument(argument.getType(), argument.getLoc()));
    };
    if (!isTop) {
      llvm::for_each(block.getArguments(), copyArgument);
    } else {
      for (Value value : used)
        if (isa<BlockArgument>(value) && value.getParentBlock() == &block)
          copyArgument(value);
    }
    copyOps(block);
    if (isTop || !from.hasOneBlock())
      createUnknownOp(builder, {});
  }
}

OwningOpRef<Operation *> Slicer::run() {
  keep(root, Part::Whole);
  outermost = root;
  keepAssertionsBefore(root);
  while (outermost->getParentOp() != top) {
    keep(outermost = outermost->getParentOp(), Part::Shell);
    keepAssertionsBefore(outermost);
  }
  keepGuardsOf(outermost->getBlock());
  // Keeping a value adds those that it comes from.
  for (size_t next = 0; next != used.size();)
    keep(used[next++]);

  builder.getContext()->loadDialect<func::FuncDialect>();
  auto function = func::FuncOp::create(builder.getUnknownLoc(), "slice",
                                       builder.getFunctionType({}, {}));
  copyRegion(*outermost->getParentRegion(), function.getBody());
  function.setType(
      builder.getFunctionType(function.front().getArgumentTypes(), {}));
  for (Value value : used)
    if (auto copy =
            dyn_cast_if_present<BlockArgument>(copies.lookupOrNull(value));
        copy && copy.getOwner() == &function.front())
      copyArgumentMark(value, copy);
  // In a graph region, and across blocks, a use may precede its definition.
  function.walk([&](Operation *op) {
    for (OpOperand &operand : op->getOpOperands())
      operand.set(copies.lookupOrDefault(operand.get()));
  });
  return function.getOperation();
}

OwningOpRef<Operation *> loopmap::sliceAround(Operation *op,
                                              IRMapping &copies) {
  return Slicer(op, copies).run();
}
