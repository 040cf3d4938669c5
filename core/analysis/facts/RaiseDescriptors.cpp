//===- RaiseDescriptors.cpp - A box and a tensor for each TMA descriptor --===//
//
//   llvm.store %rows, %box
//   llvm.store %columns, %box[1]          %map = nvgpu.tma.create.descriptor
//   %map = llvm.call                  =>      %tensor box[%rows, %columns]
//       @mgpuTensorMapEncodeTiledMemref
//
//===----------------------------------------------------------------------===//

#include "core/analysis/facts/Addresses.h"
#include "core/analysis/facts/Raising.h"
#include "core/analysis/facts/SyncOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/MapVector.h"

using namespace loopmap;

namespace {
/// The operands of `mgpuTensorMapEncodeTiledMemref`.
enum EncodingOperand : unsigned {
  TensorOperand = 1,
  ElementOperand,
  InterleaveOperand,
  SwizzleOperand,
  BoxOperand = 7
};

struct RaisedDescriptor {
  SmallVector<int64_t> box;
  Type element;
  nvgpu::TensorMapSwizzleKind swizzle =
      nvgpu::TensorMapSwizzleKind::SWIZZLE_NONE;
  /// Null if it is out of sight.
  Value tensor;
  bool isGuessed = false;
};
} // namespace

bool loopmap::isDescriptorEncoding(Operation *op) {
  auto call = dyn_cast_if_present<LLVM::CallOp>(op);
  return call && call.getCallee() == "mgpuTensorMapEncodeTiledMemref" &&
         call->getNumOperands() == BoxOperand + 1 && call->getNumResults() == 1;
}

SmallVector<Operation *> loopmap::findBoxWriters(Operation *encoding) {
  auto array = encoding->getOperand(BoxOperand).getDefiningOp<LLVM::AllocaOp>();
  if (!array)
    return {};
  SmallVector<Operation *> writers = {array};
  for (size_t next = 0; next != writers.size(); ++next)
    for (Operation *user : writers[next]->getUsers()) {
      if (user == encoding)
        continue;
      if (!isa<LLVM::GEPOp, LLVM::StoreOp>(user) ||
          user->getBlock() != encoding->getBlock() ||
          !user->isBeforeInBlock(encoding))
        return {};
      writers.push_back(user);
    }
  return writers;
}

static std::optional<int64_t> getCastConstant(Value value) {
  if (auto cast = value.getDefiningOp<arith::IndexCastOp>())
    value = cast.getIn();
  return getConstantIntValue(value);
}

/// In bytes from the base of `step`, if that has one constant index.
static std::optional<int64_t> getConstantStep(LLVM::GEPOp step) {
  if (step.getIndices().size() != 1)
    return std::nullopt;
  std::optional<int64_t> size = getAllocatedBytes(step.getElemType());
  std::optional<int64_t> index = step.getDynamicIndices().empty()
                                     ? step.getRawConstantIndices().front()
                                     : getCastConstant(step->getOperand(1));
  if (!size || !index || !llvm::isInt<24>(*size) || !llvm::isInt<32>(*index))
    return std::nullopt;
  return *size * *index;
}

/// What `descriptor` comes from, and how many bytes after that it lies.
static std::pair<Value, int64_t> findDescriptorSource(Value descriptor) {
  int64_t offset = 0;
  constexpr unsigned maxSteps = 32;
  for (unsigned count = 0; count != maxSteps; ++count) {
    Operation *op = descriptor.getDefiningOp();
    auto step = dyn_cast_if_present<LLVM::GEPOp>(op);
    if (std::optional<int64_t> bytes =
            step ? getConstantStep(step) : std::nullopt)
      offset += *bytes;
    else if (!isa_and_present<UnrealizedConversionCastOp,
                              LLVM::AddrSpaceCastOp>(op) ||
             op->getNumOperands() != 1)
      break;
    descriptor = op->getOperand(0);
  }
  return {descriptor, offset};
}

static std::optional<RaisedDescriptor> readEncoding(Operation *call) {
  // In the order of `CUtensorMapDataType`.
  constexpr std::array<unsigned, 13> elementBits = {8,  16, 32, 32, 64, 64, 16,
                                                    32, 64, 16, 32, 32, 32};
  constexpr int64_t wordBytes = 8, maxRank = 5;
  auto getNumber = [&](unsigned operand) {
    return uint64_t(getCastConstant(call->getOperand(operand)).value_or(-1));
  };
  auto swizzle =
      nvgpu::symbolizeTensorMapSwizzleKind(getNumber(SwizzleOperand));
  if (!swizzle || getNumber(ElementOperand) >= elementBits.size() ||
      getNumber(InterleaveOperand) != 0)
    return std::nullopt;
  RaisedDescriptor raised{
      .element = IntegerType::get(call->getContext(),
                                  elementBits[getNumber(ElementOperand)]),
      .swizzle = *swizzle};
  for (Operation *writer : findBoxWriters(call)) {
    auto store = dyn_cast<LLVM::StoreOp>(writer);
    if (!store)
      continue;
    auto [array, offset] = findDescriptorSource(store.getAddr());
    int64_t dim = offset / wordBytes;
    if (array != call->getOperand(BoxOperand) || dim < 0 || dim >= maxRank)
      return std::nullopt;
    raised.box.resize(std::max<size_t>(raised.box.size(), dim + 1));
    if (std::exchange(raised.box[dim],
                      getCastConstant(store.getValue()).value_or(-1)) != 0)
      return std::nullopt;
  }
  if (raised.box.empty() || *llvm::min_element(raised.box) < 1)
    return std::nullopt;
  if (auto field =
          call->getOperand(TensorOperand).getDefiningOp<LLVM::ExtractValueOp>())
    if (auto cast = findDescriptorSource(field.getContainer())
                        .first.getDefiningOp<memref::CastOp>();
        cast && isa<MemRefType>(cast.getSource().getType()))
      raised.tensor = cast.getSource();
  return raised;
}

/// From the type of the descriptor, or else from the tile of a store.
static std::optional<RaisedDescriptor> readUses(ArrayRef<OpOperand *> uses) {
  for (OpOperand *use : uses) {
    Value descriptor = use->get();
    if (auto cast = descriptor.getDefiningOp<UnrealizedConversionCastOp>();
        cast && cast->getNumOperands() == 1)
      descriptor = cast->getOperand(0);
    auto type = dyn_cast<nvgpu::TensorMapDescriptorType>(descriptor.getType());
    if (!type)
      continue;
    if (!type.getTensor().hasStaticShape() ||
        type.getInterleave() != nvgpu::TensorMapInterleaveKind::INTERLEAVE_NONE)
      return std::nullopt;
    return RaisedDescriptor{llvm::to_vector(type.getTensor().getShape()),
                            type.getTensor().getElementType(),
                            type.getSwizzle()};
  }
  for (OpOperand *use : uses) {
    auto store =
        dyn_cast<NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp>(use->getOwner());
    Value tile = store ? findAddressedMemref(store.getSrcMem()) : Value();
    auto type = tile ? dyn_cast<MemRefType>(tile.getType()) : nullptr;
    if (type && type.hasStaticShape())
      return RaisedDescriptor{.box = llvm::to_vector(type.getShape()),
                              .element = type.getElementType(),
                              .isGuessed = true};
  }
  return std::nullopt;
}

static Value createDescriptor(OpBuilder &builder, Location location,
                              const RaisedDescriptor &raised) {
  auto tensor = cast<MemRefType>(raised.tensor.getType());
  Value any = memref::CastOp::create(
      builder, location,
      UnrankedMemRefType::get(tensor.getElementType(), tensor.getMemorySpace()),
      raised.tensor);
  auto sizes = llvm::map_to_vector(raised.box, [&](int64_t size) -> Value {
    return arith::ConstantIndexOp::create(builder, location, size);
  });
  auto type = builder.getType<nvgpu::TensorMapDescriptorType>(
      MemRefType::get(raised.box, tensor.getElementType()), raised.swizzle,
      nvgpu::TensorMapL2PromoKind::L2PROMO_NONE,
      nvgpu::TensorMapOOBKind::OOB_ZERO,
      nvgpu::TensorMapInterleaveKind::INTERLEAVE_NONE);
  return nvgpu::TmaCreateDescriptorOp::create(builder, location, type, any,
                                              sizes);
}

void loopmap::raiseDescriptors(const RaisedCopy &copy) {
  llvm::MapVector<std::pair<Value, int64_t>, SmallVector<OpOperand *>> sources;
  copy.root->walk([&](Operation *op) {
    if (OpOperand *use = getTmaDescriptor(op))
      sources[findDescriptorSource(use->get())].push_back(use);
  });
  for (auto &[place, uses] : sources) {
    Value source = place.first;
    Operation *maker = source.getDefiningOp();
    if (isa_and_present<nvgpu::TmaCreateDescriptorOp>(maker) ||
        copy.root->isAncestor(source.getParentBlock()->getParentOp()))
      continue;
    std::optional<RaisedDescriptor> raised =
        isDescriptorEncoding(maker) && place.second == 0 ? readEncoding(maker)
                                                         : readUses(uses);
    if (!raised)
      continue;
    OpBuilder builder(copy.root);
    builder.getContext()->loadDialect<nvgpu::NVGPUDialect>();
    bool isOutOfSight = !raised->tensor;
    if (isOutOfSight) {
      auto function = cast<FunctionOpInterface>(copy.holder);
      SmallVector<int64_t> shape(raised->box.size(), ShapedType::kDynamic);
      (void)function.insertArgument(function.getNumArguments(),
                                    MemRefType::get(shape, raised->element), {},
                                    source.getLoc());
      raised->tensor = function.getArguments().back();
      copy.onRename(source, raised->tensor);
    }
    Value descriptor = createDescriptor(builder, source.getLoc(), *raised);
    for (OpOperand *use : uses) {
      builder.setInsertionPoint(use->getOwner());
      Type type = use->get().getType();
      use->set(isa<LLVM::LLVMPointerType>(type)
                   ? UnrealizedConversionCastOp::create(
                         builder, source.getLoc(), type, descriptor)
                         .getResult(0)
                   : descriptor);
      if (isOutOfSight)
        use->getOwner()->setAttr(ownTensorAttrName, builder.getUnitAttr());
      if (raised->isGuessed)
        use->getOwner()->setAttr(guessedBoxAttrName, builder.getUnitAttr());
    }
  }
}
