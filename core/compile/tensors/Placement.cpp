//===- Placement.cpp - Puts new buffers where kernels reach them ----------===//

#include "core/analysis/facts/Buffers.h"
#include "core/analysis/nest/LoopNest.h"
#include "core/base/ir/Builders.h"
#include "core/compile/tensors/Bufferization.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"

using namespace loopmap;

bool loopmap::touchesElements(Operation *user) {
  return isa<func::ReturnOp>(user) ||
         !isa<memref::DeallocOp, memref::DimOp, arith::SelectOp,
              ViewLikeOpInterface, BranchOpInterface, RegionBranchOpInterface,
              RegionBranchTerminatorOpInterface>(user);
}

static void freeOnDevice(memref::DeallocOp end) {
  ImplicitLocOpBuilder host(end.getLoc(), end);
  Value buffer = end.getMemref();
  // gpu.dealloc needs a rank, and takes only the pointer.
  if (auto type = dyn_cast<UnrankedMemRefType>(buffer.getType()))
    buffer = memref::ReinterpretCastOp::create(
        host, MemRefType::get({}, type.getElementType()), buffer, 0,
        ArrayRef<int64_t>(), ArrayRef<int64_t>());
  writeAndWait(host, [&](Value &token) {
    token = gpu::DeallocOp::create(host, token.getType(), token, buffer)
                .getAsyncToken();
  });
  end.erase();
}

static void moveToDevice(memref::AllocOp buffer, bool isSharedWithHost) {
  ImplicitLocOpBuilder host(buffer.getLoc(), buffer);
  auto allocate = [&](Value token) {
    return gpu::AllocOp::create(
        host, buffer.getType(), token ? token.getType() : Type(),
        token ? ValueRange(token) : ValueRange(), buffer.getDynamicSizes(),
        ValueRange(), isSharedWithHost);
  };
  gpu::AllocOp moved;
  // Shared memory has no asynchronous allocation.
  if (isSharedWithHost)
    moved = allocate({});
  else
    writeAndWait(host, [&](Value &token) {
      moved = allocate(token);
      token = moved.getAsyncToken();
    });
  buffer.replaceAllUsesWith(moved.getMemref());
  buffer.erase();
  for (Operation *user : llvm::to_vector(moved.getMemref().getUsers()))
    if (auto end = dyn_cast<memref::DeallocOp>(user))
      freeOnDevice(end);
}

void loopmap::placeNewBuffers(func::FuncOp function, bool onDevice,
                              function_ref<bool(Operation *)> isInKernel) {
  SmallVector<memref::AllocOp> buffers;
  function.walk([&](memref::AllocOp buffer) {
    if (buffer->removeAttr(newBufferAttrName) && onDevice &&
        !isInKernel(buffer) && buffer.getType().getLayout().isIdentity() &&
        !buffer.getType().getMemorySpace())
      buffers.push_back(buffer);
  });
  for (memref::AllocOp buffer : buffers) {
    bool isForKernels = false, isForOthers = false;
    for (OpOperand *use : traceUses(buffer.getResult()).uses) {
      Operation *user = use->getOwner();
      if (isInKernel(user))
        isForKernels = true;
      else if (touchesElements(user))
        isForOthers = true;
      // A callee may have kernels. The buffers that one value may own are freed
      // in one place, and so must all be on the device.
      isForKernels |= isa<CallOpInterface, func::ReturnOp>(user) ||
                      user->hasAttr(newBufferAttrName);
    }
    if (isForKernels)
      moveToDevice(buffer, isForOthers);
  }
  function.walk([&](memref::DeallocOp end) {
    if (end->removeAttr(newBufferAttrName) && onDevice && !isInKernel(end))
      freeOnDevice(end);
  });
}
