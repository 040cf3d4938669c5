//===- Atomics.cpp - Atomics that PTX has no instruction for --------------===//

#include "core/compile/nvptx/NvvmRewrites.h"

#include "core/analysis/facts/Buffers.h"
#include "core/analysis/facts/ProgramFacts.h"
#include "core/compile/codegen/Atomic.h"

#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"

using namespace loopmap;

/// No other thread sees the stack, so a load and a store will do.
static Value updateInPlace(ImplicitLocOpBuilder &b, const Atomic &atomic) {
  Value old = memref::LoadOp::create(b, atomic.buffer, atomic.indices);
  memref::StoreOp::create(b, atomic.update(b, old), atomic.buffer,
                          atomic.indices);
  return old;
}

static SmallVector<Value> findStackBuffers(gpu::GPUModuleOp module) {
  SmallVector<Value> buffers;
  module.walk([&](Operation *op) {
    if (isa<memref::AllocaOp>(op))
      buffers.push_back(op->getResult(0));
    if (auto function = dyn_cast<gpu::GPUFuncOp>(op))
      llvm::append_range(buffers, function.getPrivateAttributions());
  });
  return buffers;
}

void loopmap::lowerAtomics(gpu::GPUModuleOp module) {
  SmallVector<Operation *> ops =
      collectOps<memref::AtomicRMWOp, memref::GenericAtomicRMWOp>(module);
  if (ops.empty())
    return;
  LLVMTypeConverter converter(module.getContext());
  configureGpuToNVVMTypeConverter(converter);
  SmallVector<Value> stack = findStackBuffers(module);
  ProgramFacts program(module);
  llvm::SetVector<Value> mayBeOnStack = findDerivedMemrefs(stack, program);
  auto isOnStack = [&](Value buffer) {
    while (auto view = buffer.getDefiningOp<ViewLikeOpInterface>())
      buffer = view.getViewSource();
    return llvm::is_contained(stack, buffer);
  };

  for (Operation *op : ops) {
    Atomic atomic(op);
    ImplicitLocOpBuilder b(op->getLoc(), op);
    Value old;
    if (isOnStack(atomic.buffer)) {
      old = updateInPlace(b, atomic);
    } else if (!mayBeOnStack.contains(atomic.buffer)) {
      old = atomic.write(b, converter);
    } else {
      // LLVM folds the test wherever inlining settles it.
      Value pointer = b.createOrFold<LLVM::AddrSpaceCastOp>(
          b.getType<LLVM::LLVMPointerType>(),
          atomic.getElementPointer(b, converter));
      auto isLocal = LLVM::CallIntrinsicOp::create(
          b, b.getI1Type(), b.getStringAttr("llvm.nvvm.isspacep.local"),
          pointer);
      auto choice = scf::IfOp::create(b, atomic.getType(), isLocal.getResult(0),
                                      /*withElseRegion=*/true);
      b.setInsertionPointToStart(choice.thenBlock());
      scf::YieldOp::create(b, updateInPlace(b, atomic));
      b.setInsertionPointToStart(choice.elseBlock());
      scf::YieldOp::create(b, atomic.write(b, converter));
      old = choice.getResult(0);
    }
    op->getResult(0).replaceAllUsesWith(old);
    op->erase();
  }
}
