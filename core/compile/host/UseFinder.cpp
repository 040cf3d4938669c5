//===- UseFinder.cpp - What code does through each memref that it gets ----===//

#include "core/compile/host/UseFinder.h"
#include "core/analysis/nest/LoopNest.h"
#include "core/compile/host/TensorMaps.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace loopmap;

static constexpr MemoryUse anyUse{true, true};

static bool holdsMemref(Value value) {
  return isa<BaseMemRefType>(value.getType());
}

bool loopmap::isConstantGlobal(Value buffer) {
  memref::GlobalOp global = findGlobal(buffer);
  return global && global.getConstant();
}

bool loopmap::isLaunchOp(Operation *op) {
  return isa<gpu::LaunchOp, gpu::LaunchFuncOp>(op);
}

SmallVector<Value> loopmap::findLaunchOperands(Operation *launch) {
  if (auto call = dyn_cast<gpu::LaunchFuncOp>(launch))
    return call.getKernelOperands();
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(launch->getRegions(), captured);
  return llvm::to_vector(captured);
}

bool loopmap::onlyHandsOn(OpOperand &use) {
  Operation *op = use.getOwner();
  if (op->getNumResults() != 0 && getViewSource(op->getResult(0)) == use.get())
    return true;
  if (isa<arith::SelectOp, BranchOpInterface>(op))
    return true;
  return isa<scf::ForOp, scf::IfOp, scf::WhileOp, scf::IndexSwitchOp,
             scf::ExecuteRegionOp, affine::AffineForOp, affine::AffineIfOp,
             memref::AllocaScopeOp>(
      op->hasTrait<OpTrait::IsTerminator>() ? op->getParentOp() : op);
}

MemoryUse UseFinder::classifyPassed(Operation *call, unsigned index) {
  constexpr unsigned maxDepth = 200;
  auto function =
      dyn_cast_if_present<FunctionOpInterface>(program.resolve(call));
  if (!function || function.isExternal() || depth > maxDepth ||
      index >= function.getNumArguments())
    return anyUse;
  return findArgumentUses(function)[index];
}

MemoryUse UseFinder::classify(OpOperand &use) {
  Operation *op = use.getOwner();
  unsigned index = use.getOperandNumber();
  if (onlyHandsOn(use) || isa<func::ReturnOp>(op) || op->hasAttr(guardAttrName))
    return {};
  if (isa<func::CallOp>(op))
    return classifyPassed(op, index);
  if (auto launch = dyn_cast<gpu::LaunchFuncOp>(op))
    return classifyPassed(
        op, index - launch.getKernelOperands().getBeginOperandIndex());
  if (isa<nvgpu::TmaCreateDescriptorOp>(op))
    return findTensorUse(op->getResult(0), program);
  // Whoever loads a stored memref may do anything to it.
  if (isa<memref::StoreOp, affine::AffineStoreOp>(op) && index == 0)
    return anyUse;
  MemoryUse found;
  for (const BufferEffect &effect : getOwnEffects(op).effects) {
    if (!effect.buffer)
      return anyUse;
    if (effect.memref == use.get())
      found.add({!effect.writes, effect.writes});
  }
  return found.any() || keepsNothing(op) ? found : anyUse;
}

void UseFinder::forEachUse(Operation *code, Visitor visit) {
  auto visitSources = [&](Operation *user, Value memref, MemoryUse use) {
    llvm::SmallSetVector<Value, 4> reached;
    reached.insert(memref);
    for (size_t next = 0; next < reached.size(); ++next) {
      Value value = reached[next];
      if (!code->isAncestor(value.getParentBlock()->getParentOp())) {
        visit(user, value, use);
      } else if (Value source = getViewSource(value)) {
        reached.insert(source);
      } else if (SmallVector<Value> incoming = getIncoming(value);
                 !incoming.empty()) {
        reached.insert_range(incoming);
      } else {
        visit(user, value, use);
        // A callee may return what it gets.
        if (auto call = value.getDefiningOp<func::CallOp>())
          reached.insert_range(
              llvm::make_filter_range(call.getOperands(), holdsMemref));
      }
    }
  };
  code->walk([&](Operation *op) {
    for (OpOperand &operand : op->getOpOperands())
      if (MemoryUse use =
              holdsMemref(operand.get()) ? classify(operand) : MemoryUse();
          use.any())
        visitSources(op, operand.get(), use);
  });
}

SmallVector<MemoryUse>
UseFinder::findArgumentUses(FunctionOpInterface function) {
  unsigned count = function.getNumArguments();
  // A recursive call sees the worst case.
  if (auto [known, isNew] = byFunction.try_emplace(function, count, anyUse);
      !isNew)
    return known->second;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  SmallVector<MemoryUse> uses(count);
  forEachUse(function, [&](Operation *, Value memref, MemoryUse use) {
    auto argument = dyn_cast<BlockArgument>(memref);
    if (argument && argument.getOwner() == &function.front() &&
        argument.getArgNumber() < count)
      uses[argument.getArgNumber()].add(use);
  });
  return byFunction[function] = uses;
}

SmallVector<std::pair<Value, MemoryUse>>
UseFinder::findLaunchUses(Operation *launch) {
  SmallVector<std::pair<Value, MemoryUse>> found;
  if (isa<gpu::LaunchFuncOp>(launch)) {
    for (OpOperand &operand : launch->getOpOperands())
      if (holdsMemref(operand.get()))
        found.emplace_back(operand.get(), classify(operand));
    return found;
  }
  DenseMap<Value, MemoryUse> uses;
  forEachUse(launch, [&](Operation *, Value memref, MemoryUse use) {
    uses[memref].add(use);
  });
  for (Value operand : findLaunchOperands(launch))
    if (holdsMemref(operand))
      found.emplace_back(operand, uses.lookup(operand));
  return found;
}
