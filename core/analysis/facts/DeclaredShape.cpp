//===- DeclaredShape.cpp - The launch that a function expects -------------===//

#include "core/analysis/facts/DeclaredShape.h"
#include "core/analysis/facts/GpuOps.h"
#include "core/base/ir/DeclaredOps.h"
#include "core/base/ir/ExportedShape.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/SPIRV/IR/TargetAndABI.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace loopmap;

static constexpr unsigned firstThreadId = 3;

PartialShape loopmap::getKnownShape(Operation *function) {
  PartialShape shape;
  auto read = [&](unsigned first, ArrayRef<StringRef> names) {
    for (StringRef name : names)
      if (auto sizes = function->getAttrOfType<DenseI32ArrayAttr>(name);
          sizes && sizes.size() <= 3)
        for (unsigned dim : llvm::seq(3u))
          shape[first + dim] = dim < sizes.size() ? sizes[dim] : 1;
  };
  read(0, {"gpu.known_grid_size", "known_grid_size"});
  read(firstThreadId, {"nvvm.reqntid", "rocdl.reqd_work_group_size",
                       "gpu.known_block_size", "known_block_size"});
  return shape;
}

std::array<bool, 6> loopmap::findReadIds(Operation *code) {
  using enum GpuOp::Result;
  std::array<bool, 6> isRead = {};
  code->walk([&](Operation *op) {
    GpuOp::Result result = op->use_empty() ? Operands : getGpuOp(op).result;
    if (result == BlockId || result == GlobalId)
      isRead[getRegisterDim(op)] = true;
    if (result == ThreadId || result == GlobalId)
      isRead[firstThreadId + getRegisterDim(op)] = true;
    isRead[firstThreadId] |= result == LaneId;
  });
  return isRead;
}

std::array<bool, 6> loopmap::findMeantDims(Operation *code) {
  using enum GpuOp::Result;
  std::array<bool, 6> isMeant = findReadIds(code);
  code->walk([&](Operation *op) {
    GpuOp facts = getGpuOp(op);
    isMeant[firstThreadId] |= facts.isCollective();
    // Another project's op that makes an integer of nothing may read an id.
    if (findDeclaration(op) && facts.result == Unstable) {
      if (op->getNumOperands() == 0 && !op->use_empty() &&
          op->getResult(0).getType().isIntOrIndex())
        isMeant.fill(true);
      return;
    }
    // An op that is not known may read any id.
    if (facts.touch == GpuOp::Touch::Declared &&
        (!op->isRegistered() || isa<CallOpInterface, LLVM::InlineAsmOp>(op)))
      isMeant.fill(true);
    if (op->use_empty())
      return;
    if (facts.result == BlockSize || facts.result == GridSize)
      isMeant[(facts.result == BlockSize ? firstThreadId : 0) +
              getRegisterDim(op)] = true;
    else if (facts.result == WarpId || facts.result == WarpCount ||
             facts.result == PerLane)
      isMeant[firstThreadId] = true;
    else if (facts.result == OfCluster || facts.result == Unstable)
      isMeant.fill(true);
  });
  return isMeant;
}

/// A bound that only restates the hardware's limits says nothing of a launch.
static PartialShape readUpperBounds(Operation *code, const Target &target) {
  PartialShape bounds;
  code->walk([&](Operation *op) {
    auto bound = op->getAttrOfType<IntegerAttr>("upper_bound");
    GpuOp::Result result = getGpuOp(op).result;
    if (!bound || !bound.getType().isIndex() || bound.getInt() < 1)
      return;
    if (result == GpuOp::Result::BlockId && bound.getInt() < target.maxGrid[2])
      bounds[getRegisterDim(op)] = bound.getInt();
    if (result == GpuOp::Result::ThreadId && bound.getInt() < target.maxThreads)
      bounds[firstThreadId + getRegisterDim(op)] = bound.getInt();
  });
  auto block = MutableArrayRef(bounds).drop_front(firstThreadId);
  if (block[0].value_or(1) * block[1].value_or(1) * block[2].value_or(1) >
      target.maxThreads)
    llvm::fill(block, std::nullopt);
  return bounds;
}

static spirv::EntryPointABIAttr getSpirvAbi(Operation *function) {
  return function->getAttrOfType<spirv::EntryPointABIAttr>(
      spirv::getEntryPointABIAttrName());
}

/// What follows `key =` in IREE's `#iree_codegen.translation_info`.
static StringRef findTranslationInfo(Operation *function, StringRef key) {
  auto info = function->getAttrOfType<OpaqueAttr>("translation_info");
  return info ? info.getAttrData().split(key).second.ltrim(" =\t\r\n") : "";
}

/// From gfx10 on, AMD's chips have waves of 32 unless they are told otherwise.
static int64_t getWarpSizeOf(Attribute target) {
  if (auto amd = dyn_cast<ROCDL::ROCDLTargetAttr>(target))
    return amd.getChip().starts_with("gfx1") &&
                   !amd.getFeatures().contains("+wavefrontsize64")
               ? 32
               : 64;
  // Its default of 32 cannot be told from a size that is stated.
  if (auto env = dyn_cast<spirv::TargetEnvAttr>(target))
    if (int size = env.getResourceLimits().getSubgroupSize();
        size > 0 && size != 32)
      return size;
  return isa<NVVM::NVVMTargetAttr>(target) ? 32 : 0;
}

SmallVector<int64_t, 2> loopmap::getDeclaredWarpSizes(Operation *function) {
  // In such a function, each thread is a whole subgroup.
  if (function->hasAttr("VectorComputeFunctionINTEL"))
    return {1};
  int64_t size = 0;
  if (auto intel =
          function->getAttrOfType<IntegerAttr>("intel_reqd_sub_group_size"))
    size = intel.getValue().getLimitedValue(INT32_MAX);
  else if (spirv::EntryPointABIAttr abi = getSpirvAbi(function))
    size = abi.getSubgroupSize().value_or(0);
  else
    findTranslationInfo(function, "subgroup_size").consumeInteger(10, size);
  if (size > 0 && size < INT32_MAX)
    return {size};
  if (auto own =
          function->getAttrOfType<LLVM::TargetFeaturesAttr>("target_features"))
    for (int64_t lanes : {32, 64})
      if (own.contains("+wavefrontsize" + std::to_string(lanes)))
        return {lanes};
  auto module = function->getParentOfType<gpu::GPUModuleOp>();
  ArrayAttr targets = module ? module.getTargetsAttr() : nullptr;
  if (!targets || targets.empty())
    return {0};
  llvm::SmallSetVector<int64_t, 2> sizes;
  sizes.insert_range(llvm::map_range(targets, getWarpSizeOf));
  return sizes.takeVector();
}

/// Without the sizes that the target cannot launch, as it may be meant for a
/// CPU. Along an id that is not read, two stand for any number.
static PartialShape readExportedShape(Operation *function,
                                      ArrayRef<bool> isRead,
                                      const Target &target) {
  PartialShape shape;
  auto sizes =
      function->getAttrOfType<DenseI64ArrayAttr>(exportedShapeAttrName);
  if (!sizes || size_t(sizes.size()) != shape.size())
    return shape;
  for (auto [id, size] : llvm::enumerate(sizes.asArrayRef()))
    if (size > 0 &&
        size <= (id < firstThreadId ? target.maxGrid[id] : target.maxThreads))
      shape[id] = size;
    else if (size > 0 && !isRead[id])
      shape[id] = 2;
  return shape;
}

/// From `#spirv.entry_point_abi<workgroup_size = [64, 2, 1]>`, or the same in
/// IREE's `#iree_codegen.translation_info`.
static SmallVector<int64_t, 3> readWorkgroupSize(Operation *function) {
  if (spirv::EntryPointABIAttr abi = getSpirvAbi(function);
      abi && abi.getWorkgroupSize() &&
      llvm::all_of(abi.getWorkgroupSize().asArrayRef(),
                   [](int32_t size) { return size > 0; }))
    return SmallVector<int64_t, 3>(abi.getWorkgroupSize().asArrayRef());
  StringRef rest = findTranslationInfo(function, "workgroup_size");
  SmallVector<int64_t, 3> sizes;
  if (rest.consume_front("["))
    for (StringRef size : llvm::split(rest.split(']').first, ','))
      if (!llvm::to_integer(size.trim(), sizes.emplace_back()) ||
          sizes.back() < 1)
        return {};
  return sizes;
}

PartialShape loopmap::getDeclaredShape(Operation *function, Operation *code,
                                       const PlanOptions &options) {
  PartialShape shape = getKnownShape(function);
  PartialShape bounds = readUpperBounds(code, *options.target);
  std::array<bool, 6> isRead = findReadIds(code);
  // Code that reads no thread's id is still that of the block as a whole.
  bool readsThread =
      llvm::is_contained(ArrayRef(isRead).drop_front(firstThreadId), true);
  for (auto [id, size] :
       llvm::enumerate(readExportedShape(function, isRead, *options.target)))
    if (!shape[id] && (id < firstThreadId || readsThread))
      shape[id] = size;
  if (SmallVector<int64_t, 3> sizes = readWorkgroupSize(function);
      !sizes.empty() && readsThread)
    for (unsigned dim : llvm::seq(3u))
      if (!shape[firstThreadId + dim])
        shape[firstThreadId + dim] = dim < sizes.size() ? sizes[dim] : 1;
  for (unsigned first : {0u, firstThreadId}) {
    ArrayRef<int64_t> given = first == 0 ? options.grid : options.block;
    bool isBounded = bounds[first] || bounds[first + 1] || bounds[first + 2];
    for (unsigned dim : llvm::seq(3u)) {
      std::optional<int64_t> &size = shape[first + dim];
      if (!size)
        size = bounds[first + dim];
      if (!size && !given.empty())
        size = dim < given.size() ? given[dim] : 1;
      if (!size && isBounded && !isRead[first + dim])
        size = 1;
    }
  }
  return shape;
}
