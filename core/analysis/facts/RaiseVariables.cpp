//===- RaiseVariables.cpp - Integers in allocas, as values that loops carry
//===//
//
// Mosaic GPU keeps the parities of its mbarriers so. MLIR's own promotion does
// not enter regions.
//
//   memref.store %c0, %bits[]
//   scf.for ... {                          scf.for ... iter_args(%old = %c0) {
//     %old = memref.load %bits[]      =>     %new = arith.xori %old, %mask
//     %new = arith.xori %old, %mask          scf.yield %new
//     memref.store %new, %bits[]           }
//   }
//
//===----------------------------------------------------------------------===//

#include "core/analysis/facts/MemoryTypes.h"
#include "core/analysis/facts/Raising.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/PatternMatch.h"

using namespace loopmap;

static bool holdsUse(Operation *op, Value variable, bool onlyStores) {
  return llvm::any_of(variable.getUsers(), [&](Operation *user) {
    return op->isAncestor(user) && (!onlyStores || isa<memref::StoreOp>(user));
  });
}

/// Whether it is stored before all else, and only under `scf.for` and `scf.if`.
static bool isPromotable(memref::AllocaOp variable) {
  MemRefType type = variable.getType();
  if (type.getRank() != 0 || !type.getElementType().isIntOrIndex() ||
      isWorkgroupMemory(type))
    return false;
  Block *home = variable->getBlock();
  Operation *first = nullptr;
  for (Operation *user : variable->getUsers()) {
    Operation *holder = home->findAncestorOpInBlock(*user);
    if (!holder || !isa<memref::LoadOp, memref::StoreOp>(user))
      return false;
    for (Operation *op = user; op != holder; op = op->getParentOp())
      if (!isa<scf::ForOp, scf::IfOp>(op->getParentOp()))
        return false;
    if (!first || holder->isBeforeInBlock(first))
      first = holder;
  }
  return isa_and_present<memref::StoreOp>(first);
}

static Value promoteInBlock(Block &block, Value variable, Value current);

static Value promoteInLoop(scf::ForOp loop, Value variable, Value current) {
  auto names = llvm::map_to_vector(loop.getBody()->getArguments(),
                                   [](Value value) { return value.getLoc(); });
  IRRewriter rewriter(loop);
  auto longer = cast<scf::ForOp>(*loop.replaceWithAdditionalYields(
      rewriter, current, /*replaceInitOperandUsesInLoop=*/false,
      [](OpBuilder &, Location, ArrayRef<BlockArgument> carried) {
        return SmallVector<Value>{carried.front()};
      }));
  for (auto [argument, name] :
       llvm::zip(longer.getBody()->getArguments(), names))
    argument.setLoc(name);
  Value last = promoteInBlock(*longer.getBody(), variable,
                              longer.getRegionIterArgs().back());
  longer.getYieldedValuesMutable()->back().set(last);
  return longer.getResults().back();
}

static Value promoteInBranch(scf::IfOp branch, Value variable, Value current) {
  OpBuilder builder(branch);
  SmallVector<Type> types(branch.getResultTypes());
  types.push_back(current.getType());
  auto longer = scf::IfOp::create(builder, branch.getLoc(), types,
                                  branch.getCondition(), /*addThenBlock=*/false,
                                  /*addElseBlock=*/false);
  longer->setDiscardableAttrs(branch->getDiscardableAttrDictionary());
  for (auto [from, to] :
       llvm::zip(branch->getRegions(), longer->getRegions())) {
    to.takeBody(from);
    if (to.empty()) {
      builder.createBlock(&to);
      scf::YieldOp::create(builder, branch.getLoc());
    }
    Value last = promoteInBlock(to.front(), variable, current);
    cast<scf::YieldOp>(to.front().back()).getResultsMutable().append(last);
  }
  branch->replaceAllUsesWith(longer.getResults().drop_back());
  branch.erase();
  return longer.getResults().back();
}

/// Gives what `variable` holds at the end of `block`.
static Value promoteInBlock(Block &block, Value variable, Value current) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (!holdsUse(&op, variable, /*onlyStores=*/false))
      continue;
    if (auto store = dyn_cast<memref::StoreOp>(op)) {
      current = store.getValue();
      op.erase();
    } else if (isa<memref::LoadOp>(op)) {
      op.getResult(0).replaceAllUsesWith(current);
      op.erase();
    } else if (!holdsUse(&op, variable, /*onlyStores=*/true)) {
      for (Region &region : op.getRegions())
        if (!region.empty())
          promoteInBlock(region.front(), variable, current);
    } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
      current = promoteInLoop(loop, variable, current);
    } else {
      current = promoteInBranch(cast<scf::IfOp>(op), variable, current);
    }
  }
  return current;
}

void loopmap::raiseVariables(Operation *root) {
  SmallVector<Value> variables;
  bool hasMbarriers = false;
  root->walk([&](Operation *op) {
    hasMbarriers |= op->getName().getStringRef().contains(".mbarrier.");
    if (auto variable = dyn_cast<memref::AllocaOp>(op);
        variable && isPromotable(variable))
      variables.push_back(variable);
  });
  if (hasMbarriers)
    for (Value variable : variables)
      promoteInBlock(*variable.getParentBlock(), variable, Value());
}
