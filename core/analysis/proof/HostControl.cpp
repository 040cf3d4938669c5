//===- HostControl.cpp - The branches and loops of host code --------------===//

#include "core/analysis/facts/Buffers.h"
#include "core/analysis/proof/HostWalk.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace loopmap;

void HostWalk::visitBranch(Block &block) {
  branches.push_back(branchCount++);
  for (Operation &op : block)
    visit(&op);
  branches.pop_back();
}

void HostWalk::visitRegion(Region &region) {
  if (region.empty())
    return;
  for (Operation &op : region.front())
    visit(&op);
  // Any later block may have run first, and waited or registered.
  for (Block &block : llvm::drop_begin(region)) {
    isInProgramOrder = false;
    streams.finishAll();
    visitBranch(block);
    streams.finishAll();
  }
}

/// Whether `op` may run in some iterations of `loop`, and not in others.
static bool dependsOnTurn(Operation *op, Operation *loop) {
  if (!loop->isProperAncestor(op))
    return false;
  llvm::SmallSetVector<Value, 8> steering;
  auto addSteering = [&](Operation *user) {
    for (Value operand : user->getOperands())
      if (loop->isAncestor(operand.getParentBlock()->getParentOp()))
        steering.insert(operand);
  };
  for (Operation *parent = op->getParentOp(); parent != loop;
       parent = parent->getParentOp()) {
    if (isa<scf::WhileOp>(parent))
      return true;
    SmallVector<LoopDim, 3> dims = getLoopDims(parent);
    if (dims.empty() || !llvm::all_of(dims, [](const LoopDim &dim) {
          return dim.getTrips().getConstant();
        }))
      addSteering(parent);
  }
  for (size_t next = 0; next < steering.size();) {
    Operation *source = steering[next++].getDefiningOp();
    if (!source || source->getNumRegions() != 0 || !isMemoryEffectFree(source))
      return true;
    addSteering(source);
  }
  return false;
}

/// A loop is walked twice, unless it lies deeper than this.
static constexpr unsigned maxRepeatedDepth = 3;

/// The buffers that `loop` has touched are those of `touchedInLoop` from
/// `first`.
void HostWalk::endTurn(Operation *loop, size_t first) {
  for (HostBuffer *buffer : llvm::drop_begin(touchedInLoop, first))
    for (UnfinishedTouch &each : buffer->unfinished)
      each.isOfOtherTurn |= loop->isAncestor(each.op);
}

void HostWalk::endLoop(Operation *loop, size_t first, bool hasWaited) {
  if (hasWaited) {
    endTurn(loop, first);
    // The last iteration may start no work, as there is nothing more to fetch.
    for (HostBuffer *buffer : llvm::drop_begin(touchedInLoop, first))
      llvm::erase_if(buffer->unfinished, [&](const UnfinishedTouch &each) {
        return dependsOnTurn(each.op, loop);
      });
  }
  if (loopDepth == 1)
    touchedInLoop.clear();
}

/// The body may never run, and the loop always ends in its first region.
void HostWalk::visitWhile(scf::WhileOp loop) {
  llvm::SaveAndRestore deeper(loopDepth, loopDepth + 1);
  size_t first = touchedInLoop.size();
  unsigned waits = streams.countWaits();
  visitRegion(loop.getBefore());
  branches.push_back(branchCount++);
  visitRegion(loop.getAfter());
  branches.pop_back();
  if (loopDepth <= maxRepeatedDepth) {
    llvm::SaveAndRestore silent(isSilent, true);
    visitRegion(loop.getBefore());
  } else {
    streams.finishAll();
  }
  endLoop(loop, first, streams.countWaits() != waits);
}

void HostWalk::visitLoop(Operation *loop) {
  std::optional<int64_t> trips;
  if (SmallVector<LoopDim, 3> dims = getLoopDims(loop); dims.size() == 1)
    trips = dims.front().getTrips().getConstant();
  if (trips.value_or(1) < 1)
    return;
  llvm::SaveAndRestore skippable(mayBeSkipped, mayBeSkipped || !trips);
  llvm::SaveAndRestore mappable(mayBeMapped,
                                mayBeMapped || isParallelLoop(loop) ||
                                    isa<affine::AffineForOp>(loop));
  llvm::SaveAndRestore deeper(loopDepth, loopDepth + 1);
  size_t first = touchedInLoop.size();
  auto visitBody = [&] {
    for (Region &region : loop->getRegions())
      visitRegion(region);
  };
  unsigned waits = streams.countWaits();
  size_t firstFault = faults.size();
  visitBody();
  size_t secondFault = faults.size();

  // An op that the first iteration may skip is at fault only if it is later
  // too.
  DenseMap<FaultKey, unsigned> unconfirmed;
  for (const HostFault &fault : llvm::drop_begin(faults, firstFault))
    if (trips != 1 && fault.other && !loop->isAncestor(fault.other) &&
        dependsOnTurn(fault.op, loop))
      unconfirmed[getFaultKey(fault)] = sightings[getFaultKey(fault)];

  // A second turn shows what one iteration leaves to the next.
  if (loopDepth <= maxRepeatedDepth &&
      (!unconfirmed.empty() ||
       (trips > 1 &&
        holdsOp(loop, llvm::IsaPred<gpu::AsyncOpInterface, memref::DeallocOp,
                                    CallOpInterface>)))) {
    endTurn(loop, first);
    visitBody();
  }

  std::vector<HostFault> found(faults.begin() + firstFault, faults.end());
  faults.resize(firstFault);
  for (auto [index, fault] : llvm::enumerate(found)) {
    FaultKey key = getFaultKey(fault);
    bool isSure = firstFault + index < secondFault
                      ? sightings[key] != unconfirmed.lookup(key)
                      : trips > 1 && !dependsOnTurn(fault.op, loop) &&
                            !dependsOnTurn(fault.other, loop);
    if (isSure)
      faults.push_back(fault);
    else
      sightings.erase(key);
  }
  endLoop(loop, first, streams.countWaits() != waits);
}

/// Its regions may run anywhere, and at any time.
void HostWalk::visitForeign(Operation *op) {
  streams.finishAll();
  summary.mayWaitForAll = true;
  SmallVector<HostTouch> touches;
  op->walk([&](Operation *inner) {
    for (Value operand : inner->getOperands())
      if (isa<BaseMemRefType>(operand.getType()))
        touches.push_back({operand, nullptr, FunctionSummary::Shares});
  });
  apply(op, touches);
}

void HostWalk::visit(Operation *op) {
  if (isa_and_present<arith::ArithDialect>(op->getDialect()))
    return;
  // Each run of an allocation, a call or a load may give another buffer.
  for (Value result : op->getResults())
    if (auto known = buffers.find(result.getAsOpaquePointer());
        known != buffers.end() && getBufferKind(result) != BufferKind::Global)
      known->second = {known->second.home};
  Attribute mapping =
      isParallelLoop(op) ? op->getAttr(mappingAttrName) : nullptr;
  StringRef dialect = op->getName().getDialectNamespace();
  if (isa<gpu::LaunchOp>(op) || nests.contains(op) ||
      (mapping && readMapping(op, mapping))) {
    apply(op, findKernelTouches(op, findSummary));
  } else if (isa<CallOpInterface>(op) && !isa<gpu::LaunchFuncOp>(op)) {
    visitCall(op);
  } else if (op->getParentOp() == function &&
             op->hasTrait<OpTrait::IsTerminator>() && !op->hasSuccessors()) {
    visitReturn(op);
  } else if (dialect == "linalg") {
    llvm::SaveAndRestore mappable(mayBeMapped, true);
    apply(op, findOwnTouches(op, findSummary));
  } else if (mapping || !op->isRegistered() || dialect == "async" ||
             (op->getNumRegions() != 0 &&
              !llvm::is_contained(
                  {"affine", "gpu", "memref", "scf", "tensor", "vector"},
                  dialect))) {
    visitForeign(op);
  } else if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    visitWhile(loop);
  } else if (isa<LoopLikeOpInterface>(op)) {
    visitLoop(op);
  } else if (isa<scf::ExecuteRegionOp, memref::AllocaScopeOp>(op)) {
    visitRegion(op->getRegion(0));
  } else if (!op->hasTrait<OpTrait::IsTerminator>()) {
    if (!isa<RegionBranchOpInterface>(op))
      apply(op, findOwnTouches(op, findSummary));
    for (Region &region : op->getRegions())
      for (Block &block : region)
        visitBranch(block);
  }
}
