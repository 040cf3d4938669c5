//===- Edges.cpp - Blocks on the edges between blocks ---------------------===//

#include "core/base/ir/Edges.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

using namespace loopmap;

void loopmap::splitEdges(BranchOpInterface choice,
                         SmallVectorImpl<Block *> &added) {
  OpBuilder builder(choice.getContext());
  for (BlockOperand &edge : choice->getBlockOperands()) {
    Block *target = edge.get();
    MutableOperandRange passed =
        choice.getSuccessorOperands(edge.getOperandNumber())
            .getMutableForwardedOperands();
    if (passed.size() != target->getNumArguments())
      continue;
    added.push_back(builder.createBlock(
        target->getParent(), std::next(choice->getBlock()->getIterator())));
    cf::BranchOp::create(builder, choice.getLoc(), target,
                         passed.getAsOperandRange());
    passed.clear();
    edge.set(added.back());
  }
}

void loopmap::joinEdgeIfIdle(Block *added) {
  if (!llvm::hasSingleElement(*added))
    return;
  auto jump = cast<cf::BranchOp>(added->front());
  BlockOperand &edge = *added->use_begin();
  cast<BranchOpInterface>(edge.getOwner())
      .getSuccessorOperands(edge.getOperandNumber())
      .append(jump.getDestOperands());
  edge.set(jump.getDest());
  added->erase();
}

void loopmap::splitRepeatedEdges(Operation *root) {
  SmallVector<BranchOpInterface> choices;
  root->walk([&](BranchOpInterface choice) {
    SmallPtrSet<Block *, 4> targets(llvm::from_range, choice->getSuccessors());
    if (targets.size() != choice->getNumSuccessors() &&
        llvm::any_of(choice->getOperandTypes(), llvm::IsaPred<TensorType>))
      choices.push_back(choice);
  });
  SmallVector<Block *> added;
  for (BranchOpInterface choice : choices)
    splitEdges(choice, added);
}
