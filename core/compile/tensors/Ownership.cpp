//===- Ownership.cpp - Which value must free each new buffer --------------===//

#include "core/compile/tensors/Ownership.h"
#include "core/analysis/facts/Buffers.h"
#include "core/compile/tensors/Bufferization.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace loopmap;

static bool mayNameBuffer(Value value) {
  return isa<BaseMemRefType, TensorType>(value.getType());
}

/// Whether a copy can take its place. A function that keeps its signature
/// returns its buffers as tensors.
static bool canBeOwned(Value value) {
  if (auto view = value.getDefiningOp<bufferization::ToTensorOp>())
    value = view.getBuffer();
  auto type = dyn_cast<MemRefType>(value.getType());
  return type && type.isStrided();
}

Value loopmap::peelFreeableViews(Value view) {
  while (isa_and_present<bufferization::ToTensorOp, memref::AssumeAlignmentOp,
                         memref::CastOp, memref::CollapseShapeOp,
                         memref::ExpandShapeOp, memref::ReshapeOp,
                         memref::SubViewOp>(view.getDefiningOp()))
    view = view.getDefiningOp()->getOperand(0);
  return view;
}

void Ownership::addEdge(OpOperand &use, ArrayRef<Value> values) {
  // Without a rank, only what is cast from one can be copied.
  auto isCastFromRank = [](Value incoming) {
    auto view = incoming.getDefiningOp<memref::CastOp>();
    return view && canBeOwned(view.getSource());
  };
  if (isa<UnrankedMemRefType>(use.get().getType())
          ? !llvm::all_of(values,
                          [&](Value value) {
                            return llvm::all_of(getIncoming(value),
                                                isCastFromRank);
                          })
          : !isa<MemRefType>(use.get().getType()) || !canBeOwned(use.get()))
    return;
  for (Value value : values) {
    targets[&use].push_back(value);
    merges[value].push_back(&use);
  }
}

void Ownership::addEdges(Operation *op) {
  if (auto branch = dyn_cast<BranchOpInterface>(op))
    for (OpOperand &use : op->getOpOperands())
      if (auto argument =
              branch.getSuccessorBlockArgument(use.getOperandNumber()))
        addEdge(use, Value(*argument));
  auto holder = dyn_cast<RegionBranchOpInterface>(op);
  if (!holder || !llvm::is_contained({"scf", "affine", "memref"},
                                     op->getName().getDialectNamespace()))
    return;
  RegionBranchSuccessorMapping mapping;
  holder.getSuccessorOperandInputMapping(mapping);
  auto addOperands = [&](Operation *user) {
    for (OpOperand &use : user->getOpOperands())
      addEdge(use, mapping.lookup(&use));
  };
  addOperands(op);
  for (Region &region : op->getRegions())
    for (Block &block : region)
      addOperands(&block.back());
}

Ownership::Result *Ownership::findResult(Value value) {
  auto call = value.getDefiningOp<func::CallOp>();
  auto known = results.find(
      call ? symbols.lookupNearestSymbolFrom(call, call.getCalleeAttr())
           : nullptr);
  return known == results.end() || !isa<MemRefType>(value.getType())
             ? nullptr
             : &known->second[cast<OpResult>(value).getResultNumber()];
}

bool Ownership::isOwner(Value buffer) {
  Operation *op = buffer.getDefiningOp();
  if (Result *result = findResult(buffer))
    return result->isOwned && !isInParallelCode(op);
  return owningMerges.contains(buffer) ||
         (op && op->hasAttr(newBufferAttrName));
}

bool Ownership::isHandOver(OpOperand &use) {
  if (auto exit = dyn_cast<func::ReturnOp>(use.getOwner()))
    return results[exit->getParentOp()][use.getOperandNumber()].isOwned &&
           canBeOwned(use.get());
  auto edge = targets.find(&use);
  return edge != targets.end() && owningMerges.contains(edge->second.front());
}

SmallVector<Value> Ownership::getLenders(Value value) {
  Operation *op = value.getDefiningOp();
  if (!mayNameBuffer(value) || isOwner(value))
    return {};
  if (auto *merge = merges.find(value); merge != merges.end())
    return llvm::map_to_vector(merge->second,
                               [](OpOperand *use) { return use->get(); });
  if (Result *result = findResult(value))
    return llvm::map_to_vector(result->lenders, [&](unsigned number) {
      return op->getOperand(number);
    });
  if (!op || op->hasAttr(givenAwayAttrName))
    return {};
  return llvm::filter_to_vector(op->getOperands(), mayNameBuffer);
}

SmallVector<Value> Ownership::findSources(Value value) {
  SmallVector<Value> sources;
  llvm::SmallSetVector<Value, 8> reached;
  reached.insert(value);
  for (size_t next = 0; next < reached.size(); ++next) {
    SmallVector<Value> lenders = getLenders(reached[next]);
    if (lenders.empty())
      sources.push_back(reached[next]);
    reached.insert_range(lenders);
  }
  return sources;
}

/// A loop passes one operand to two values, which must then agree.
void Ownership::makeOwner(Value merge) {
  if (owningMerges.insert(merge).second)
    for (OpOperand *use : merges[merge])
      for (Value other : targets[use])
        makeOwner(other);
}

/// Whether `owner` is defined before `merge`, so that it can be freed after it.
static bool canOutlive(Value owner, Value merge, DominanceInfo &dominance) {
  Block *block = merge.getParentBlock();
  if (Operation *op = merge.getDefiningOp())
    return dominance.properlyDominates(owner, op);
  if (block->isEntryBlock())
    return dominance.properlyDominates(owner, block->getParentOp());
  return owner.getParentBlock() != block &&
         dominance.properlyDominates(owner, &block->front());
}

/// This and `decideResult` return whether they have changed anything.
bool Ownership::decideMerge(Value merge) {
  if (isOwner(merge))
    return false;
  // Only an owner can be handed over without a copy.
  bool isHandedOver = false;
  for (SmallVector<Value> views{merge}; !views.empty();)
    for (OpOperand &use : views.pop_back_val().getUses()) {
      isHandedOver |= isHandOver(use);
      for (Value result : use.getOwner()->getResults())
        if (peelFreeableViews(result) == merge)
          views.push_back(result);
    }
  if (llvm::none_of(findSources(merge), [&](Value source) {
        return isOwner(source) &&
               (isHandedOver || !canOutlive(source, merge, dominance));
      }))
    return false;
  makeOwner(merge);
  return true;
}

bool Ownership::decideResult(OpOperand &returned) {
  Result &result =
      results[returned.getOwner()->getParentOp()][returned.getOperandNumber()];
  if (result.isOwned || !canBeOwned(returned.get()))
    return false;
  bool hasChanged = false;
  for (Value source : findSources(returned.get())) {
    result.isOwned |= isOwner(source);
    if (getBufferKind(source) == BufferKind::Argument)
      hasChanged |=
          result.lenders.insert(cast<BlockArgument>(source).getArgNumber());
  }
  return hasChanged || result.isOwned;
}

Ownership::Ownership(ArrayRef<func::FuncOp> functions) {
  SmallVector<OpOperand *> returned;
  for (func::FuncOp function : functions) {
    results[function].resize(function.getNumResults());
    function.walk([&](Operation *op) { addEdges(op); });
    for (func::ReturnOp exit : function.getOps<func::ReturnOp>())
      llvm::append_range(returned,
                         llvm::make_pointer_range(exit->getOpOperands()));
  }
  for (bool hasChanged = true; std::exchange(hasChanged, false);) {
    for (Value merge : llvm::make_first_range(merges))
      hasChanged |= decideMerge(merge);
    for (OpOperand *use : returned)
      hasChanged |= decideResult(*use);
  }
}

/// Whether `op` may still run when the op after it does.
static bool mayRunLater(Operation *op) {
  for (; !isa<func::FuncOp>(op); op = op->getParentOp())
    if (auto async = dyn_cast<gpu::AsyncOpInterface>(op);
        (async && async.getAsyncToken()) || !op->isRegistered() ||
        op->getName().getDialectNamespace() == "async")
      return true;
  return false;
}

bool Ownership::mayEscape(OpOperand &use) {
  Operation *user = use.getOwner();
  if (targets.contains(&use) || isHandOver(use))
    return false;
  return user->hasTrait<OpTrait::IsTerminator>() ||
         isa<RegionBranchOpInterface, memref::ExtractAlignedPointerAsIndexOp>(
             user) ||
         (isa<memref::StoreOp, affine::AffineStoreOp>(user) &&
          use.getOperandNumber() == 0) ||
         user->hasAttr(givenAwayAttrName) ||
         hasEffect<MemoryEffects::Free>(user) || mayRunLater(user);
}

bool Ownership::losesTrack(OpOperand &use) {
  Operation *user = use.getOwner();
  if (!isa<UnrankedMemRefType>(use.get().getType()) || targets.contains(&use) ||
      !(user->hasTrait<OpTrait::IsTerminator>() ||
        isa<RegionBranchOpInterface>(user)))
    return false;
  // A caller outside of the module owns the results.
  if (Operation *function = user->getParentOp();
      isa<func::ReturnOp>(user) &&
      SymbolTable::symbolKnownUseEmpty(function, function->getParentOp()))
    return false;
  return llvm::any_of(findSources(use.get()),
                      [&](Value source) { return isOwner(source); });
}

std::optional<SmallVector<OpOperand *>> Ownership::findUses(Value owner) {
  SmallVector<OpOperand *> uses;
  llvm::SmallSetVector<Value, 8> names;
  names.insert(owner);
  for (size_t next = 0; next < names.size(); ++next)
    for (OpOperand &use : Value(names[next]).getUses()) {
      if (mayEscape(use))
        return std::nullopt;
      uses.push_back(&use);
      for (Value name : targets.lookup_or(
               &use, SmallVector<Value, 2>(use.getOwner()->getResults())))
        if (llvm::is_contained(getLenders(name), use.get()))
          names.insert(name);
    }
  return uses;
}
