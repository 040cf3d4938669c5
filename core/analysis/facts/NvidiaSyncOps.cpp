//===- NvidiaSyncOps.cpp - NVIDIA's async copies, waits and barriers ------===//

#include "core/analysis/facts/SyncReader.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"

using namespace loopmap;

bool SyncReader::readNvgpuMbarrier() {
  if (auto init = dyn_cast<nvgpu::MBarrierInitOp>(op)) {
    setPredicate(init.getPredicate());
    return addInit(init.getBarriers(), init.getMbarId(), init.getCount());
  }
  if (auto arrive = dyn_cast<nvgpu::MBarrierArriveOp>(op))
    return addArrival(arrive.getBarriers(), arrive.getMbarId(), 1);
  if (auto arrive = dyn_cast<nvgpu::MBarrierArriveNoCompleteOp>(op))
    return addArrival(arrive.getBarriers(), arrive.getMbarId(),
                      model.get(Value(arrive.getCount())));
  if (auto arrive = dyn_cast<nvgpu::MBarrierArriveExpectTxOp>(op)) {
    setPredicate(arrive.getPredicate());
    return addArrival(arrive.getBarriers(), arrive.getMbarId(), 1,
                      model.get(Value(arrive.getTxcount())));
  }
  auto wait = dyn_cast<nvgpu::MBarrierTryWaitParityOp>(op);
  SyncOp *sync = wait ? addOnMbarrier(Kind::WaitParity, wait.getBarriers(),
                                      wait.getMbarId())
                      : nullptr;
  if (sync)
    sync->isOdd = model.getCondition(wait.getPhaseParity());
  return sync;
}

bool SyncReader::readNvgpu() {
  if (auto copy = dyn_cast<nvgpu::DeviceAsyncCopyOp>(op)) {
    int64_t count = copy.getDstElements().getSExtValue();
    return addAccess(copy.getSrc(), /*writes=*/false, Queue::Copies,
                     [&](Locator &locator) {
                       return locator.locateRun(copy.getSrcIndices(), count,
                                                copy.getSrcElements());
                     }) &&
           addAccess(copy.getDst(), /*writes=*/true, Queue::Copies,
                     [&](Locator &locator) {
                       return locator.locateRun(copy.getDstIndices(), count);
                     });
  }
  if (isa<nvgpu::DeviceAsyncCreateGroupOp>(op))
    return addCommit(Queue::Copies);
  // The lowering ignores the token.
  if (auto wait = dyn_cast<nvgpu::DeviceAsyncWaitOp>(op))
    return addWait(Queue::Copies, int32_t(wait.getNumGroups().value_or(0)));

  return readNvgpuMbarrier();
}

bool SyncReader::readNvvmMbarrier() {
  if (auto init = dyn_cast<NVVM::MBarrierInitOp>(op)) {
    setPredicate(init.getPredicate());
    constexpr int64_t mbarrierBytes = 8;
    if (!addBytes(init.getAddr(), /*writes=*/true, Queue::None, mbarrierBytes))
      return false;
    accesses.back().isAtomic = true;
    return addInit(init.getAddr(), {}, init.getCount());
  }
  if (auto arrive = dyn_cast<NVVM::MBarrierArriveOp>(op))
    return !arrive.getRelaxed() &&
           addArrival(arrive.getAddr(), {},
                      arrive.getCount() ? model.get(Value(arrive.getCount()))
                                        : 1);
  if (auto arrive = dyn_cast<NVVM::MBarrierArriveNocompleteOp>(op))
    return addArrival(arrive.getAddr(), {},
                      model.get(Value(arrive.getCount())));
  if (auto arrive = dyn_cast<NVVM::MBarrierArriveExpectTxOp>(op)) {
    setPredicate(arrive.getPredicate());
    return !arrive.getRelaxed() &&
           addArrival(arrive.getAddr(), {}, 1,
                      model.get(Value(arrive.getTxcount())));
  }
  if (auto expect = dyn_cast<NVVM::MBarrierExpectTxOp>(op))
    return addArrival(expect.getAddr(), {}, 0,
                      model.get(Value(expect.getTxcount())));
  if (auto arrive = dyn_cast<NVVM::CpAsyncMBarrierArriveOp>(op)) {
    SyncOp *sync = addOnMbarrier(Kind::ArriveAfterCopies, arrive.getAddr());
    if (sync)
      sync->count = arrive.getNoinc() ? 1 : 0;
    return sync;
  }
  auto wait = dyn_cast<NVVM::MBarrierTryWaitParityOp>(op);
  SyncOp *sync =
      wait ? addOnMbarrier(Kind::WaitParity, wait.getAddr()) : nullptr;
  if (sync)
    sync->isOdd = model.vars.mod(model.get(Value(wait.getPhase())), 2) - 1;
  return sync;
}

bool SyncReader::readNvvm() {
  if (auto copy = dyn_cast<NVVM::CpAsyncOp>(op)) {
    Linear size = copy.getSize(), read = size;
    if (Value bytes = copy.getCpSize())
      read = model.vars.min(size, model.get(bytes));
    return addBytes(copy.getSrc(), /*writes=*/false, Queue::Copies, read) &&
           addBytes(copy.getDst(), /*writes=*/true, Queue::Copies, size);
  }
  if (isa<NVVM::CpAsyncCommitGroupOp>(op))
    return addCommit(Queue::Copies);
  if (auto wait = dyn_cast<NVVM::CpAsyncWaitGroupOp>(op))
    return addWait(Queue::Copies, int32_t(wait.getN()));
  if (isa<NVVM::CpAsyncBulkCommitGroupOp>(op))
    return addCommit(Queue::Bulk);
  if (auto wait = dyn_cast<NVVM::CpAsyncBulkWaitGroupOp>(op)) {
    addWait(Queue::Bulk, wait.getGroup());
    syncOps.back().awaitsOnlyReads = wait.getRead().value_or(false);
    return true;
  }
  if (isa<NVVM::WgmmaGroupSyncAlignedOp>(op))
    return addCommit(Queue::Matrices);
  if (auto wait = dyn_cast<NVVM::WgmmaWaitGroupSyncOp>(op))
    return addWait(Queue::Matrices, int64_t(wait.getGroup()));

  auto addNamed = [&](Kind kind, Value id, Value threads) {
    // PTX defines only counts of whole warps.
    if (auto count = threads ? model.get(threads).getConstant() : std::nullopt;
        count && (*count <= 0 || *count % 32 != 0))
      return false;
    SyncOp &sync = add(kind);
    sync.index = id ? model.get(id) : 0;
    sync.count = threads ? model.get(threads) : 0;
    return true;
  };
  if (auto named = dyn_cast<NVVM::BarrierOp>(op))
    return addNamed(Kind::Barrier, named.getBarrierId(),
                    named.getNumberOfThreads());
  if (auto named = dyn_cast<NVVM::BarrierArriveOp>(op))
    return addNamed(Kind::Signal, named.getBarrierId(),
                    named.getNumberOfThreads());
  if (auto warp = dyn_cast<NVVM::SyncWarpOp>(op))
    return model.get(Value(warp.getMask())) == -1 &&
           addNamed(Kind::WarpBarrier, {}, {});
  // For the replay, an arrival of no threads that ends the mbarrier's life.
  if (auto end = dyn_cast<NVVM::MBarrierInvalOp>(op))
    return addArrival(end.getAddr(), {}, 0);
  // These are hints.
  return isa<NVVM::CpAsyncBulkPrefetchOp, NVVM::CpAsyncBulkTensorPrefetchOp>(
             op) ||
         readNvvmMbarrier();
}

/// With the arrival just before it, it is one barrier.
bool SyncReader::readClusterWait() {
  Operation *arrival = op->getPrevNode();
  if (!isa_and_present<NVVM::ClusterArriveOp, NVVM::ClusterArriveRelaxedOp>(
          arrival))
    return false;
  SyncOp &barrier = add(Kind::Barrier);
  barrier.spansCluster = true;
  if (isa<NVVM::ClusterArriveOp>(arrival))
    return true;
  Operation *before = arrival->getPrevNode();
  while (before && isMemoryEffectFree(before))
    before = before->getPrevNode();
  if (!isa_and_present<NVVM::FenceMbarrierInitOp>(before)) {
    syncOps.clear();
    return false;
  }
  barrier.release = SyncOp::Release::MbarrierInits;
  return true;
}
