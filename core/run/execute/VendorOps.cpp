//===- VendorOps.cpp - NVIDIA's and AMD's ops, as calls of the machine ----===//

#include "core/run/execute/VendorOps.h"

#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"

using namespace loopmap;
using namespace loopmap::execute;

bool execute::isToken(Type type) {
  return isa<gpu::AsyncTokenType, nvgpu::DeviceAsyncTokenType>(type);
}

Type execute::getCarrierType(Type type) {
  MLIRContext *context = type.getContext();
  if (isToken(type) || isa<nvgpu::MBarrierGroupType>(type))
    return IndexType::get(context);
  if (isa<nvgpu::MBarrierTokenType, nvgpu::WarpgroupMatrixDescriptorType>(type))
    return IntegerType::get(context, 64);
  if (isa<nvgpu::TensorMapDescriptorType>(type))
    return LLVM::LLVMPointerType::get(context);
  if (auto sums = dyn_cast<nvgpu::WarpgroupAccumulatorType>(type))
    return VectorType::get(
        llvm::divideCeilSigned(sums.getFragmented().getNumElements(),
                               ptx::warpgroupThreads),
        sums.getFragmented().getElementType());
  if (auto matrix = dyn_cast<gpu::MMAMatrixType>(type))
    return getMatrixStorage(matrix);
  return {};
}

bool execute::isVendorCollective(Operation *op) {
  return isa<
      NVVM::ClusterArriveOp, NVVM::ClusterArriveRelaxedOp, NVVM::ClusterWaitOp,
      NVVM::BarrierOp, NVVM::BarrierArriveOp, NVVM::MBarrierTryWaitParityOp,
      NVVM::MBarrierTryWaitOp, NVVM::MBarrierTestWaitOp, NVVM::LdMatrixOp,
      NVVM::StMatrixOp, NVVM::WMMALoadOp, NVVM::WMMAStoreOp, NVVM::WMMAMmaOp,
      amdgpu::DPPOp, NVVM::MmaOp, NVVM::ShflOp, NVVM::VoteSyncOp,
      NVVM::ElectSyncOp, NVVM::SyncWarpOp, nvgpu::MBarrierTryWaitParityOp,
      nvgpu::MBarrierTestWaitOp, nvgpu::LdMatrixOp, nvgpu::MmaSyncOp,
      nvgpu::MmaSparseSyncOp, NVVM::MmaSpOp, amdgpu::MFMAOp, amdgpu::WMMAOp,
      amdgpu::GatherToLDSOp, gpu::WarpExecuteOnLane0Op>(op);
}

// NVVM's fences are a family, and only their names tell them.
static bool isFence(Operation *op) {
  return op->getName().getStringRef().starts_with("nvvm.fence.") ||
         isa<NVVM::MembarOp, LLVM::FenceOp, nvgpu::TmaFenceOp>(op);
}

bool execute::ordersOwnAccesses(Operation *op) {
  return isFence(op) ||
         isa<nvgpu::DeviceAsyncCreateGroupOp, nvgpu::DeviceAsyncWaitOp,
             NVVM::CpAsyncCommitGroupOp, NVVM::CpAsyncWaitGroupOp,
             amdgpu::MemoryCounterWaitOp>(op);
}

std::optional<int64_t> execute::getBarrierEffects(Operation *op) {
  StringRef name = op->getName().getStringRef();
  if (isa<amdgpu::LDSBarrierOp>(op))
    return AwaitsGathers;
  if (name == "rocdl.s.barrier")
    return OrdersGlobalMemory | MeetsOtherOps;
  if (isa<gpu::BarrierOp, NVVM::Barrier0Op>(op) || name == "rocdl.barrier" ||
      (isa<NVVM::BarrierOp>(op) && op->getNumOperands() == 0))
    return OrdersGlobalMemory | AwaitsGathers;
  return std::nullopt;
}

/// Whether `op` only steers caches, registers or the order of instructions.
static bool isHint(Operation *op) {
  return isa<nvgpu::TmaPrefetchOp, NVVM::PrefetchOp,
             NVVM::CpAsyncBulkPrefetchOp, NVVM::CpAsyncBulkTensorPrefetchOp,
             NVVM::SetMaxRegisterOp, NVVM::NanosleepOp, NVVM::GriddepcontrolOp,
             NVVM::WgmmaFenceAlignedOp, amdgpu::SchedBarrierOp>(op) ||
         llvm::is_contained({"rocdl.s.setprio", "rocdl.sched.barrier",
                             "rocdl.sched.group.barrier", "rocdl.iglp.opt",
                             "rocdl.s.nop", "rocdl.s.sleep"},
                            op->getName().getStringRef());
}

void execute::expandVendorOps(Emitter &emitter) {
  std::vector<Operation *> ops;
  emitter.module.getBody()->walk([&](Operation *op) {
    if (getOriginal(op) && !getBarrierEffects(op))
      ops.push_back(op);
    if (isa_and_present<nvgpu::NVGPUDialect, NVVM::NVVMDialect>(
            op->getDialect()))
      emitter.promisedAlignment = ptx::chunkBytes;
  });
  for (Operation *op : ops) {
    emitter.moveTo(op);
    if (isFence(op))
      emitter.call("fence", {});
    if (isFence(op) || isHint(op)) {
      emitter.replace(op);
      continue;
    }
    for (auto *expand :
         {expandCopyOp, expandBarrierOp, expandFragmentOp, expandAmdOp,
          expandWaveOp, expandLoweredOp, expandWarpRegion, expandAssembly})
      if (expand(emitter, op))
        break;
  }
}
