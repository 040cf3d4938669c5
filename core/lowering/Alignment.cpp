//===- Alignment.cpp - The alignment of a kernel's own buffers ------------===//

#include "core/lowering/Alignment.h"

#include "core/facts/MemoryTypes.h"

#include "mlir/Interfaces/AlignmentAttrInterface.h"

using namespace loopmap;

/// The widest access of one thread, and what `malloc` aligns to.
static constexpr uint64_t widestAccess = 16;

llvm::SetVector<Value> loopmap::findDerivedMemrefs(ArrayRef<Value> buffers) {
  llvm::SetVector<Value> found(llvm::from_range, buffers);
  auto add = [&](ValueRange values) {
    for (Value value : values)
      if (isa<BaseMemRefType>(value.getType()))
        found.insert(value);
  };
  auto addReturned = [&](Operation *function) {
    function->getParentOp()->walk([&](CallOpInterface call) {
      if (call.resolveCallable() == function)
        add(call->getResults());
    });
  };
  for (size_t next = 0; next < found.size(); ++next) {
    for (OpOperand &use : found[next].getUses()) {
      Operation *op = use.getOwner();
      if (auto call = dyn_cast<CallOpInterface>(op))
        if (auto callee =
                dyn_cast_or_null<FunctionOpInterface>(call.resolveCallable());
            callee && use.getOperandNumber() < callee.getArguments().size()) {
          add(callee.getArgument(use.getOperandNumber()));
          continue;
        }
      for (Block *successor : op->getSuccessors())
        add(successor->getArguments());
      if (op->hasTrait<OpTrait::IsTerminator>() && !op->hasSuccessors())
        op = op->getParentOp();
      if (isa<FunctionOpInterface>(op)) {
        addReturned(op);
        continue;
      }
      add(op->getResults());
      for (Region &region : op->getRegions())
        add(region.getArguments());
    }
  }
  return found;
}

/// More than any limit, if the size is not known.
static uint64_t getBoundedSize(Type type) {
  return std::min<int64_t>(getSizeInBytes(type).value_or(INT32_MAX), INT32_MAX);
}

static uint64_t getAlignmentCountedOn(Operation *user) {
  if (auto assumption = dyn_cast<memref::AssumeAlignmentOp>(user))
    return assumption.getAlignment();
  if (auto access = dyn_cast<AlignmentAttrOpInterface>(user))
    return access.getMaybeAlign().valueOrOne().value();
  return llvm::StringSwitch<uint64_t>(user->getName().getStringRef())
      // A narrower atomic works on the word around it.
      .EndsWith("atomic_rmw", 4)
      .StartsWith("gpu.subgroup_mma", 32)
      .StartsWith("nvgpu.tma", 128)
      .StartsWith("nvgpu.warpgroup", 128)
      .StartsWith("nvgpu.", widestAccess)
      .Case("memref.extract_aligned_pointer_as_index", widestAccess)
      .Default(1);
}

uint64_t loopmap::getNeededAlignment(ArrayRef<Value> buffers) {
  uint64_t needed = 1;
  for (Value view : findDerivedMemrefs(buffers)) {
    needed = std::max<uint64_t>(needed, getAlignmentInBytes(view.getType()));
    for (Operation *user : view.getUsers())
      needed = std::max(needed, getAlignmentCountedOn(user));
  }
  return needed;
}

using GlobalUses = DenseMap<StringRef, SmallVector<Value>>;

static uint64_t getGlobalAlignment(memref::GlobalOp global,
                                   const GlobalUses &uses) {
  return std::max({global.getAlignment().value_or(1),
                   uint64_t(getAlignmentInBytes(global.getType())),
                   getNeededAlignment(uses.lookup(global.getSymName()))});
}

/// Whether every kernel's workgroup memory fits, in any order, when it is all
/// aligned for the widest access.
static bool hasRoomToPad(gpu::GPUModuleOp module, const GlobalUses &uses,
                         const Target &target) {
  uint64_t unit = widestAccess;
  SmallVector<uint64_t> common;
  bool hasDynamicMemory = false;
  module.walk([&](Operation *op) {
    hasDynamicMemory |= isa<gpu::DynamicSharedMemoryOp>(op);
    if (auto reduce = dyn_cast<gpu::AllReduceOp>(op))
      common.push_back(target.maxThreads / target.warpSize *
                       getBoundedSize(reduce.getType()));
    if (auto global = dyn_cast<memref::GlobalOp>(op);
        global && isWorkgroupMemory(global.getType())) {
      common.push_back(getBoundedSize(global.getType()));
      unit = std::max(unit, getGlobalAlignment(global, uses));
    }
  });
  auto fits = [&](gpu::GPUFuncOp function) {
    SmallVector<uint64_t> sizes = common;
    uint64_t ownUnit = unit, total = 0;
    for (Value buffer : function.getWorkgroupAttributions()) {
      sizes.push_back(getBoundedSize(buffer.getType()));
      ownUnit = std::max(ownUnit, getNeededAlignment(buffer));
    }
    for (uint64_t size : sizes)
      total += llvm::alignTo(size, ownUnit);
    return total <= uint64_t(target.maxSharedMemory);
  };
  return !hasDynamicMemory &&
         llvm::all_of(module.getOps<gpu::GPUFuncOp>(), fits);
}

void loopmap::alignBuffers(gpu::GPUModuleOp module, const Target &target) {
  GlobalUses uses;
  module.walk([&](memref::GetGlobalOp use) {
    uses[use.getName()].push_back(use.getResult());
  });
  bool mayPad = hasRoomToPad(module, uses, target);
  // More than is needed lets LLVM merge neighbouring accesses.
  auto getWanted = [&](Type type) -> uint64_t {
    return getBoundedSize(type) >= widestAccess &&
                   (mayPad || !isWorkgroupMemory(type))
               ? widestAccess
               : 1;
  };
  Builder builder(module.getContext());
  auto choose = [&](Value buffer, Attribute declared) {
    auto number = dyn_cast_or_null<IntegerAttr>(declared);
    return builder.getI64IntegerAttr(
        std::max({number ? number.getValue().getLimitedValue() : 1,
                  getNeededAlignment(buffer), getWanted(buffer.getType())}));
  };

  StringRef key = LLVM::LLVMDialect::getAlignAttrName();
  module.walk([&](Operation *op) {
    if (auto global = dyn_cast<memref::GlobalOp>(op)) {
      global.setAlignment(std::max(getGlobalAlignment(global, uses),
                                   getWanted(global.getType())));
    } else if (auto alloca = dyn_cast<memref::AllocaOp>(op)) {
      alloca.setAlignmentAttr(choose(alloca, alloca.getAlignmentAttr()));
    } else if (auto alloc = dyn_cast<memref::AllocOp>(op)) {
      if (getNeededAlignment(alloc.getResult()) > widestAccess)
        alloc.setAlignmentAttr(choose(alloc, alloc.getAlignmentAttr()));
    } else if (auto function = dyn_cast<gpu::GPUFuncOp>(op)) {
      for (auto [i, buffer] :
           llvm::enumerate(function.getWorkgroupAttributions()))
        function.setWorkgroupAttributionAttr(
            i, key,
            choose(buffer, function.getWorkgroupAttributionAttr(i, key)));
      for (auto [i, buffer] :
           llvm::enumerate(function.getPrivateAttributions()))
        function.setPrivateAttributionAttr(
            i, key, choose(buffer, function.getPrivateAttributionAttr(i, key)));
    }
  });
}
