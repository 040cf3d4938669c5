//===- Effects.cpp - What ops do to memory, buffer by buffer --------------===//

#include "core/facts/Effects.h"

#include "mlir/Analysis/AliasAnalysis/LocalAliasAnalysis.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace loopmap;

bool EffectSummary::mustRunOnce() const {
  return hasOtherEffects ||
         llvm::any_of(effects, [](const BufferEffect &e) { return e.writes; });
}

Value loopmap::getUnderlyingBuffer(Value view) {
  while (auto op = view.getDefiningOp<ViewLikeOpInterface>())
    view = op.getViewSource();
  return view;
}

bool loopmap::isAllocation(Value buffer) {
  return isa_and_nonnull<memref::AllocOp, memref::AllocaOp>(
      buffer.getDefiningOp());
}

bool loopmap::needsHostsGlobal(Operation *op) {
  auto use = dyn_cast<memref::GetGlobalOp>(op);
  if (!use || isWorkgroupMemory(use.getType()))
    return false;
  auto global = SymbolTable::lookupNearestSymbolFrom<memref::GlobalOp>(
      use, use.getNameAttr());
  return !global || !global.getConstant();
}

/// These declare a write to no value only to keep their place in the program.
static bool onlyReports(Operation *op) {
  return llvm::is_contained({"gpu.printf", "vector.print", "cf.assert"},
                            op->getName().getStringRef());
}

/// These declare no effects only so that no pass moves them.
static bool onlyExchangesValues(Operation *op) {
  return isa<gpu::BarrierOp, gpu::AllReduceOp, gpu::SubgroupReduceOp,
             gpu::ShuffleOp, gpu::RotateOp, gpu::SubgroupBroadcastOp>(op);
}

static void addEffects(Operation *op, Operation *outer,
                       EffectSummary &summary) {
  auto declared = dyn_cast<MemoryEffectOpInterface>(op);
  if (declared && declared.hasNoEffect())
    return;
  if (onlyReports(op)) {
    summary.hasOtherEffects = true;
    return;
  }
  if (!declared) {
    if (!op->hasTrait<OpTrait::HasRecursiveMemoryEffects>() &&
        !onlyExchangesValues(op))
      summary.effects.push_back({op, Value(), /*writes=*/true});
    return;
  }
  SmallVector<MemoryEffects::EffectInstance, 2> instances;
  declared.getEffects(instances);
  for (const MemoryEffects::EffectInstance &instance : instances) {
    if (isa<MemoryEffects::Allocate>(instance.getEffect())) {
      summary.hasOtherEffects |=
          llvm::any_of(outer->getResultTypes(), llvm::IsaPred<BaseMemRefType>);
      continue;
    }
    // Warp-wide loads and stores do not say that they keep to their one memref.
    Value buffer = instance.getValue();
    auto memrefs =
        llvm::make_filter_range(op->getOperands(), [](Value operand) {
          return isa<BaseMemRefType>(operand.getType());
        });
    if (!buffer && llvm::hasSingleElement(memrefs) &&
        getCollective(op) == Collective::Warp)
      buffer = *memrefs.begin();
    // A pointer may have been made from any buffer.
    buffer = buffer && isa<BaseMemRefType>(buffer.getType())
                 ? getUnderlyingBuffer(buffer)
                 : Value();
    if (buffer && isAllocation(buffer) &&
        outer->isProperAncestor(buffer.getDefiningOp()))
      continue;
    summary.effects.push_back(
        {op, buffer, !isa<MemoryEffects::Read>(instance.getEffect())});
  }
}

EffectSummary loopmap::summarizeEffects(Operation *op) {
  EffectSummary summary;
  op->walk([&](Operation *inner) { addEffects(inner, op, summary); });
  return summary;
}

static bool isFunctionArgument(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  return argument && argument.getOwner()->isEntryBlock() &&
         isa<FunctionOpInterface>(argument.getOwner()->getParentOp());
}

bool loopmap::mayAlias(Value a, Value b, ArgumentAliasing arguments) {
  if (!a || !b || a == b)
    return true;
  auto globalA = a.getDefiningOp<memref::GetGlobalOp>();
  auto globalB = b.getDefiningOp<memref::GetGlobalOp>();
  if (globalA && globalB)
    return globalA.getName() == globalB.getName();
  auto isNamed = [](Value buffer) {
    return isFunctionArgument(buffer) || isAllocation(buffer) ||
           buffer.getDefiningOp<memref::GetGlobalOp>();
  };
  if (!isNamed(a) || !isNamed(b))
    return !LocalAliasAnalysis().alias(a, b).isNo();
  return !isAllocation(a) && !isAllocation(b) &&
         isWorkgroupMemory(a.getType()) == isWorkgroupMemory(b.getType()) &&
         arguments == ArgumentAliasing::Possible;
}

bool loopmap::isWorkgroupMemory(Type type) {
  // Both NVVM and ROCDL number this address space 3.
  constexpr int64_t workgroupNumber = 3;
  auto memref = dyn_cast<BaseMemRefType>(type);
  Attribute space = memref ? memref.getMemorySpace() : Attribute();
  if (auto number = dyn_cast_or_null<IntegerAttr>(space))
    return number.getValue() == workgroupNumber;
  return gpu::GPUDialect::isWorkgroupMemoryAddressSpace(space);
}

MemRefType loopmap::getWorkgroupType(ArrayRef<int64_t> shape, Type element) {
  MLIRContext *context = element.getContext();
  context->loadDialect<gpu::GPUDialect>();
  return MemRefType::get(
      shape, element, AffineMap(),
      gpu::AddressSpaceAttr::get(context, gpu::AddressSpace::Workgroup));
}

std::optional<int64_t> loopmap::getSizeInBytes(Type type) {
  if (type.isIndex())
    return 8;
  if (type.isIntOrFloat())
    return llvm::PowerOf2Ceil(
        llvm::divideCeil(type.getIntOrFloatBitWidth(), 8));
  if (auto complex = dyn_cast<ComplexType>(type))
    return 2 * *getSizeInBytes(complex.getElementType());

  auto vector = dyn_cast<VectorType>(type);
  auto shaped = dyn_cast<ShapedType>(type);
  if (!isa<VectorType, MemRefType>(type) || !shaped.hasStaticShape() ||
      (vector && vector.isScalable()) ||
      isa<BaseMemRefType>(shaped.getElementType()))
    return std::nullopt;
  std::optional<int64_t> size = getSizeInBytes(shaped.getElementType());
  for (auto [index, extent] : llvm::enumerate(shaped.getShape())) {
    // LLVM pads the last dimension of a vector to a power of two.
    bool isPadded = vector && int64_t(index) + 1 == vector.getRank();
    if (size)
      size = llvm::checkedMul<int64_t>(
                 *size, isPadded ? llvm::PowerOf2Ceil(extent) : extent)
                 .value_or(INT64_MAX);
  }
  return size;
}

Collective loopmap::getCollective(Operation *op) {
  static constexpr llvm::StringLiteral blockWide[] = {
      "gpu.barrier",        "gpu.all_reduce", "nvvm.barrier",
      "amdgpu.lds_barrier", "rocdl.barrier",  "rocdl.s.barrier"};
  static constexpr llvm::StringLiteral warpWide[] = {
      "gpu.subgroup_mma",   "gpu.subgroup_reduce", "gpu.subgroup_broadcast",
      "gpu.shuffle",        "gpu.rotate",          "gpu.warp_execute_on_lane_0",
      "nvgpu.mma",          "nvgpu.ldmatrix",      "nvgpu.warpgroup",
      "nvvm.mma",           "nvvm.wmma",           "nvvm.wgmma",
      "nvvm.shfl",          "nvvm.vote",           "nvvm.match",
      "nvvm.redux",         "nvvm.ldmatrix",       "nvvm.stmatrix",
      "nvvm.bar.warp",      "amdgpu.mfma",         "amdgpu.wmma",
      "amdgpu.scaled_mfma", "amdgpu.dpp",          "amdgpu.swizzle",
      "amdgpu.permlane"};
  StringRef name = op->getName().getStringRef();
  if (!name.starts_with("gpu.") && !name.starts_with("nv") &&
      !name.starts_with("amdgpu.") && !name.starts_with("rocdl."))
    return Collective::None;
  auto matches = [&](StringRef prefix) { return name.starts_with(prefix); };
  return llvm::any_of(blockWide, matches)  ? Collective::Block
         : llvm::any_of(warpWide, matches) ? Collective::Warp
                                           : Collective::None;
}
