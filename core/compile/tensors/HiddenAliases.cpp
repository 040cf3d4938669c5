//===- HiddenAliases.cpp - Copies what One-Shot Bufferize loses sight of --===//
//
// One-Shot Bufferize writes in place to what an scf.while carries, whichever
// buffer the last turn has yielded. So it does to the result of a call, which
// may be a constant, and to that of an scf.index_switch.
//
//   scf.yield %outer   =>   %own = bufferization.alloc_tensor() copy(%outer)
//                           scf.yield %own
//
//===----------------------------------------------------------------------===//

#include "core/analysis/facts/Buffers.h"
#include "core/compile/tensors/Bufferization.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace loopmap;

/// Copies the tensor of `use` if it may share a buffer with one that
/// `isHidden`.
static void copyIfAliased(OpOperand &use,
                          const bufferization::AnalysisState &state,
                          function_ref<bool(Value)> isHidden) {
  auto type = dyn_cast<RankedTensorType>(use.get().getType());
  if (!type)
    return;
  llvm::SmallSetVector<Value, 8> aliases;
  aliases.insert(use.get());
  for (size_t next = 0; next < aliases.size(); ++next) {
    Value alias = aliases[next];
    if (isHidden(alias)) {
      OpBuilder builder(use.getOwner());
      auto copy = bufferization::AllocTensorOp::create(
          builder, use.getOwner()->getLoc(), type, ValueRange(), use.get());
      // In a loop of blocks, the search for its source's space may go round.
      if (use.getOwner()->hasSuccessors())
        copy.setMemorySpaceAttr(builder.getI64IntegerAttr(0));
      return use.set(copy);
    }
    // The arguments of a region lead to values that its op's results do too.
    if (isa<OpResult>(alias))
      for (const auto &source : state.getAliasingOpOperands(alias))
        aliases.insert(source.opOperand->get());
    else if (!alias.getParentBlock()->isEntryBlock())
      aliases.insert_range(getIncoming(alias));
  }
}

static bool isReadOnly(Value tensor) {
  auto view = tensor.getDefiningOp<bufferization::ToTensorOp>();
  return view ? !view.getWritable() : matchPattern(tensor, m_Constant());
}

/// It does know which buffers the results of an scf.if may have.
static void restateAsBranches(scf::IndexSwitchOp choice) {
  if (choice.getCases().empty()) {
    Block &only = choice.getDefaultBlock();
    IRRewriter rewriter(choice);
    Operation *yield = only.getTerminator();
    rewriter.inlineBlockBefore(&only, choice);
    rewriter.replaceOp(choice, yield->getOperands());
    return rewriter.eraseOp(yield);
  }
  ImplicitLocOpBuilder b(choice.getLoc(), choice);
  scf::IfOp last;
  for (auto [number, region] :
       llvm::zip(choice.getCases(), choice.getCaseRegions())) {
    if (last)
      b.createBlock(&last.getElseRegion());
    Value isChosen =
        arith::CmpIOp::create(b, arith::CmpIPredicate::eq, choice.getArg(),
                              arith::ConstantIndexOp::create(b, number));
    auto branch = scf::IfOp::create(b, choice.getResultTypes(), isChosen);
    branch.getThenRegion().takeBody(region);
    if (last)
      scf::YieldOp::create(b, branch.getResults());
    else
      choice->replaceAllUsesWith(branch);
    last = branch;
  }
  last.getElseRegion().takeBody(choice.getDefaultRegion());
  choice.erase();
}

/// Its analysis never ends at a tensor that goes round a loop of blocks through
/// an op that may only pass it on. Each such loop has a branch backwards.
static void breakCycles(Region &region,
                        const bufferization::AnalysisState &state) {
  SmallPtrSet<Block *, 8> earlier;
  for (Block &block : region) {
    earlier.insert(&block);
    auto branch = dyn_cast<BranchOpInterface>(block.back());
    if (!branch)
      continue;
    for (OpOperand &use : branch->getOpOperands()) {
      auto argument = branch.getSuccessorBlockArgument(use.getOperandNumber());
      Block *head = argument ? argument->getOwner() : nullptr;
      if (!earlier.contains(head))
        continue;
      copyIfAliased(use, state, [&](Value alias) {
        Operation *op = alias.getDefiningOp();
        // Nor does it find a type for one that only blocks pass on.
        if (Block *owner = alias.getParentBlock(); !op)
          return owner != head && owner->getParent() == &region &&
                 head->isReachable(owner) &&
                 llvm::all_of(getIncoming(alias), llvm::IsaPred<BlockArgument>);
        return !isa<DestinationStyleOpInterface, scf::ForOp>(op) &&
               state.getAliasingOpOperands(alias).getNumAliases() != 0 &&
               op->getParentRegion() == &region &&
               head->isReachable(op->getBlock());
      });
    }
  }
}

/// It looks for the writes to a block's argument only within that block.
static void copyForLaterBlocks(Region &region,
                               const bufferization::AnalysisState &state) {
  auto function = dyn_cast<func::FuncOp>(region.getParentOp());
  auto isWritable = [&](BlockArgument argument) {
    if (!function || !argument.getOwner()->isEntryBlock())
      return true;
    auto stated = function.getArgAttrOfType<BoolAttr>(
        argument.getArgNumber(),
        bufferization::BufferizationDialect::kWritableAttrName);
    return stated && stated.getValue();
  };
  for (Block &block : region)
    block.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (op->hasTrait<OpTrait::IsTerminator>())
        return;
      for (OpOperand &use : op->getOpOperands())
        if (isa<TensorType>(use.get().getType()) &&
            state.bufferizesToMemoryWrite(use))
          copyIfAliased(use, state, [&](Value alias) {
            auto argument = dyn_cast<BlockArgument>(alias);
            return argument && argument.getParentRegion() == &region &&
                   argument.getOwner() != &block && isWritable(argument);
          });
    });
}

void loopmap::copyHiddenAliases(func::FuncOp function, bool isCalled) {
  function.walk([](scf::IndexSwitchOp choice) {
    if (llvm::any_of(choice.getResultTypes(), llvm::IsaPred<TensorType>))
      restateAsBranches(choice);
  });
  bufferization::BufferizationOptions options;
  bufferization::AnalysisState state(options);
  function.walk([&](scf::WhileOp loop) {
    for (OpOperand &next : loop.getYieldOp()->getOpOperands())
      copyIfAliased(next, state, [&](Value alias) {
        auto carried = dyn_cast<BlockArgument>(alias);
        return isReadOnly(alias) ||
               !loop.getAfter().isAncestor(alias.getParentRegion()) ||
               (carried && carried.getOwner() == loop.getAfterBody() &&
                carried.getArgNumber() != next.getOperandNumber());
      });
  });
  function.walk([&](Region *region) {
    if (region->empty() || region->hasOneBlock())
      return;
    copyForLaterBlocks(*region, state);
    breakCycles(*region, state);
  });
  if (!isCalled)
    return;
  for (func::ReturnOp exit : function.getOps<func::ReturnOp>()) {
    // A caller that copies an argument takes the results to be apart.
    DenseSet<Value> returned;
    for (OpOperand &result : exit->getOpOperands())
      copyIfAliased(result, state, [&](Value alias) {
        return isReadOnly(alias) ||
               (alias.getParentBlock() == &function.front() &&
                isa<BlockArgument>(alias) && !returned.insert(alias).second);
      });
  }
}
