//===- Divergence.cpp - Values that differ among threads ------------------===//

#include "core/facts/Divergence.h"
#include "core/facts/Effects.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace loopmap;

static bool givesSameResult(Operation *op, Divergence::Scope scope) {
  return isa<gpu::AllReduceOp>(op) ||
         (scope == Divergence::Scope::Warp &&
          isa<gpu::SubgroupReduceOp, gpu::SubgroupBroadcastOp>(op) &&
          !op->getAttr("cluster_size"));
}

static bool revealsThread(Operation *op, Divergence::Scope scope) {
  StringRef name = op->getName().getStringRef();
  return isa<gpu::ThreadIdOp, gpu::LaneIdOp, gpu::GlobalIdOp>(op) ||
         (scope == Divergence::Scope::Block && isa<gpu::SubgroupIdOp>(op)) ||
         name.starts_with("nvvm.read.ptx.sreg.tid") ||
         name == "nvvm.read.ptx.sreg.laneid" ||
         name.starts_with("rocdl.workitem.id") ||
         (getCollective(op) == Collective::Warp && !givesSameResult(op, scope));
}

Divergence::Divergence(Operation *code, Scope scope) : scope(scope) {
  if (auto launch = dyn_cast<gpu::LaunchOp>(code)) {
    gpu::KernelDim3 ids = launch.getThreadIds();
    for (Value id : {ids.x, ids.y, ids.z})
      add(id);
  }
  code->walk([&](Operation *op) {
    if (revealsThread(op, scope))
      for (Value result : op->getResults())
        add(result);
  });
}

void Divergence::add(Value value) {
  SmallVector<Value> worklist{value};
  while (!worklist.empty()) {
    Value next = worklist.pop_back_val();
    if (!values.insert(next).second)
      continue;
    for (Operation *user : next.getUsers()) {
      bool isYielded = user->hasTrait<OpTrait::IsTerminator>();
      Operation *reached = isYielded ? user->getParentOp() : user;
      if (givesSameResult(reached, scope) || isa<gpu::LaunchOp>(reached))
        continue;
      llvm::append_range(worklist, reached->getResults());
      // What a loop carries does not change how it counts.
      auto loop = dyn_cast<LoopLikeOpInterface>(reached);
      if (loop && loop.getLoopInductionVars() &&
          (isYielded ||
           !llvm::is_contained(getControlOperands(reached), next))) {
        llvm::append_range(worklist, loop.getRegionIterArgs());
        continue;
      }
      for (Region &region : reached->getRegions())
        for (Block &block : region)
          llvm::append_range(worklist, block.getArguments());
    }
  }
}

bool Divergence::hasDifferingOperand(Operation *op) const {
  return llvm::any_of(op->getOperands(),
                      [&](Value operand) { return differs(operand); });
}

SmallVector<Value> loopmap::getControlOperands(Operation *op) {
  auto loop = dyn_cast<LoopLikeOpInterface>(op);
  if (loop && loop.getLoopInductionVars())
    return op->getOperands().drop_back(loop.getInits().size());
  SmallVector<Value> operands(op->getOperands());
  for (Region &region : op->getRegions())
    for (Block &block : region)
      if (!block.empty() && (loop || block.getNumSuccessors() > 1) &&
          !block.back().hasTrait<OpTrait::ReturnLike>())
        llvm::append_range(operands, block.back().getOperands().take_front());
  return operands;
}

bool Divergence::divertsControl(Operation *op) const {
  return !empty() && llvm::any_of(getControlOperands(op), [&](Value operand) {
    return differs(operand);
  });
}
