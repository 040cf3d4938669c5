//===- RaisePointers.cpp - A memref behind each of LLVM's pointers --------===//
//
// The loads and stores stay as they are. Only the pointer that they start from
// becomes a cast of a memref, of a kind that the alias test knows:
//
//   %p = llvm.mlir.addressof @tile   =>   %m = memref.get_global @tile
//                                         %p = unrealized_conversion_cast %m
//
//===----------------------------------------------------------------------===//

#include "core/analysis/facts/Addresses.h"
#include "core/analysis/facts/MemoryTypes.h"
#include "core/analysis/facts/Raising.h"
#include "core/analysis/facts/Slice.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace loopmap;

//===----------------------------------------------------------------------===//
// Descriptors
//===----------------------------------------------------------------------===//

namespace {
/// The fields of the struct that a ranked memref is lowered to.
enum DescriptorField : int64_t {
  AllocatedField,
  AlignedField,
  OffsetField,
  SizesField,
  StridesField
};
} // namespace

static Value castTo(OpBuilder &builder, Location location, Type type,
                    Value value) {
  if (value.getType() == type)
    return value;
  if (value.getType().isIndex())
    return arith::IndexCastOp::create(builder, location, type, value);
  return UnrealizedConversionCastOp::create(builder, location, type, value)
      .getResult(0);
}

/// Null unless `memref` has a descriptor whose field has that type.
static Value readDescriptor(OpBuilder &builder, Location location, Value memref,
                            int64_t field, int64_t dim, Type type) {
  auto shaped = dyn_cast<MemRefType>(memref.getType());
  SmallVector<int64_t> strides;
  int64_t offset = 0;
  if (!shaped || failed(shaped.getStridesAndOffset(strides, offset)) ||
      field > StridesField ||
      (field >= SizesField && dim >= shaped.getRank()) ||
      !(field < OffsetField ? isa<LLVM::LLVMPointerType>(type)
                            : type.isSignlessInteger()))
    return {};
  auto getSize = [&](int64_t each) -> Value {
    return memref::DimOp::create(builder, location, memref, each);
  };
  Value value = memref;
  if (field == SizesField) {
    value = getSize(dim);
  } else if (field >= OffsetField) {
    int64_t stated = field == OffsetField ? offset : strides[dim];
    if (ShapedType::isStatic(stated)) {
      value = arith::ConstantIndexOp::create(builder, location, stated);
    } else if (shaped.getLayout().isIdentity()) {
      value = getSize(shaped.getRank() - 1);
      for (int64_t inner = shaped.getRank() - 2; inner > dim; --inner)
        value = arith::MulIOp::create(builder, location, value, getSize(inner));
    } else {
      auto layout =
          memref::ExtractStridedMetadataOp::create(builder, location, memref);
      value = field == OffsetField ? Value(layout.getOffset())
                                   : Value(layout.getStrides()[dim]);
    }
  }
  return castTo(builder, location, type, value);
}

std::optional<SmallVector<Value>>
loopmap::unpackKernelOperands(OpBuilder &builder, ValueRange operands,
                              TypeRange types) {
  builder.getContext()->loadDialect<memref::MemRefDialect>();
  bool isBare = operands.size() == types.size();
  SmallVector<Value> unpacked;
  for (Value operand : operands) {
    Location location = builder.getUnknownLoc();
    auto add = [&](int64_t field, int64_t dim = 0) {
      unpacked.push_back(unpacked.size() < types.size()
                             ? readDescriptor(builder, location, operand, field,
                                              dim, types[unpacked.size()])
                             : Value());
    };
    if (unpacked.size() >= types.size())
      return std::nullopt;
    Type type = types[unpacked.size()];
    auto memref = dyn_cast<MemRefType>(operand.getType());
    if (operand.getType() == type ||
        (operand.getType().isIndex() && type.isSignlessInteger())) {
      unpacked.push_back(castTo(builder, location, type, operand));
    } else if (!memref) {
      return std::nullopt;
    } else if (isBare) {
      add(AlignedField);
    } else {
      for (int64_t field : {AllocatedField, AlignedField, OffsetField})
        add(field);
      for (int64_t field : {SizesField, StridesField})
        for (int64_t dim : llvm::seq(memref.getRank()))
          add(field, dim);
    }
  }
  if (unpacked.size() != types.size() || llvm::is_contained(unpacked, Value()))
    return std::nullopt;
  return unpacked;
}

/// The value that was put where `read` reads, or null.
static Value findField(LLVM::ExtractValueOp read) {
  Value whole = read.getContainer();
  ArrayRef<int64_t> position = read.getPosition();
  while (auto write = whole.getDefiningOp<LLVM::InsertValueOp>()) {
    ArrayRef<int64_t> written = write.getPosition();
    size_t common = std::min(written.size(), position.size());
    if (written.take_front(common) != position.take_front(common)) {
      whole = write.getContainer();
      continue;
    }
    if (written.size() > position.size())
      return {};
    whole = write.getValue();
    position = position.drop_front(common);
    if (position.empty())
      return whole;
  }
  auto cast = whole.getDefiningOp<UnrealizedConversionCastOp>();
  if (!cast || cast->getNumOperands() != 1 || position.empty())
    return {};
  OpBuilder builder(read);
  return readDescriptor(builder, read.getLoc(), cast->getOperand(0),
                        position.front(), position.back(), read.getType());
}

//===----------------------------------------------------------------------===//
// Roots
//===----------------------------------------------------------------------===//

/// The narrowest number that `op` loads or stores, or else a byte.
static Type getAccessedNumber(Operation *op) {
  Type type;
  if (isa<LLVM::LoadOp, LLVM::AtomicRMWOp, LLVM::MaskedLoadOp>(op))
    type = getElementTypeOrSelf(op->getResult(0));
  else if (isa<LLVM::StoreOp, LLVM::MaskedStoreOp>(op))
    type = getElementTypeOrSelf(op->getOperand(0));
  else if (auto exchange = dyn_cast<LLVM::AtomicCmpXchgOp>(op))
    type = exchange.getVal().getType();
  return type && type.isIntOrFloat() &&
                 getStoredBytes(type) == getAllocatedBytes(type) &&
                 type.getIntOrFloatBitWidth() % 8 == 0
             ? type
             : IntegerType::get(op->getContext(), 8);
}

/// Without `bytes`, the pointer may lead anywhere into memory of any size.
static MemRefType getTypeBehind(Value pointer, Type element,
                                std::optional<int64_t> bytes) {
  Builder builder(pointer.getContext());
  unsigned number =
      cast<LLVM::LLVMPointerType>(pointer.getType()).getAddressSpace();
  Attribute space = number ? builder.getI64IntegerAttr(number) : Attribute();
  if (!bytes)
    return MemRefType::get(ShapedType::kDynamic, element,
                           builder.getAttr<StridedLayoutAttr>(
                               ShapedType::kDynamic, ArrayRef<int64_t>(1)),
                           space);
  if (*bytes % *getAllocatedBytes(element) != 0)
    element = builder.getI8Type();
  return MemRefType::get(*bytes / *getAllocatedBytes(element), element,
                         AffineMap(), space);
}

namespace {
class RootRaiser {
public:
  explicit RootRaiser(const RaisedCopy &copy)
      : copy(copy), builder(copy.root->getContext()) {}
  void run();

private:
  void noteAccess(Operation *op, Value pointer);
  Value createGlobal(LLVM::AddressOfOp address, Type element);
  Value createMemref(Value pointer, Type element);

  const RaisedCopy &copy;
  OpBuilder builder;
  /// The unit in which the memory behind each root is counted. A global is
  /// known by its name, since many ops may take its address.
  DenseMap<const void *, Type> elements;
  llvm::SetVector<Value> roots;
  SymbolTableCollection symbols;
};
} // namespace

static const void *getRootKey(Value root) {
  if (auto address = root.getDefiningOp<LLVM::AddressOfOp>())
    return address.getGlobalNameAttr().getAsOpaquePointer();
  return root.getAsOpaquePointer();
}

void RootRaiser::noteAccess(Operation *op, Value pointer) {
  Value root = findAddressRoot(pointer);
  if (!root || !isa<LLVM::LLVMPointerType>(root.getType()))
    return;
  roots.insert(root);
  Type &element = elements[getRootKey(root)], accessed = getAccessedNumber(op);
  if (!element ||
      accessed.getIntOrFloatBitWidth() < element.getIntOrFloatBitWidth())
    element = accessed;
}

Value RootRaiser::createGlobal(LLVM::AddressOfOp address, Type element) {
  auto global = symbols.lookupNearestSymbolFrom<LLVM::GlobalOp>(
      copy.getOriginal(address), address.getGlobalNameAttr());
  if (!global)
    return {};
  Location location =
      NameLoc::get(builder.getStringAttr("@" + global.getSymName()));
  std::optional<int64_t> bytes = getAllocatedBytes(global.getType());
  // All empty arrays in workgroup memory name what the launch adds to it.
  if (bytes == 0 && isWorkgroupMemory(address.getType()))
    return gpu::DynamicSharedMemoryOp::create(
        builder, location,
        getWorkgroupType(ShapedType::kDynamic, builder.getI8Type()));
  return memref::GetGlobalOp::create(
      builder, location,
      getTypeBehind(address, element, bytes == 0 ? std::nullopt : bytes),
      global.getSymName());
}

/// Null if nothing is known of the memory behind `pointer`.
Value RootRaiser::createMemref(Value pointer, Type element) {
  Location location = pointer.getLoc();
  if (auto address = pointer.getDefiningOp<LLVM::AddressOfOp>())
    return createGlobal(address, element);
  if (auto stack = pointer.getDefiningOp<LLVM::AllocaOp>()) {
    std::optional<int64_t> count = getConstantIntValue(stack.getArraySize()),
                           size = getAllocatedBytes(stack.getElemType());
    return memref::AllocaOp::create(
        builder, location,
        getTypeBehind(pointer, element,
                      count >= 0 && size ? llvm::checkedMul(*count, *size)
                                         : std::nullopt));
  }
  if (copy.root->isAncestor(pointer.getParentBlock()->getParentOp()))
    return {};
  MemRefType type = getTypeBehind(pointer, element, std::nullopt);
  auto function = cast<FunctionOpInterface>(copy.holder);
  if (!llvm::is_contained(function.getArguments(), pointer)) {
    Operation *unknown = createUnknownOp(builder, type);
    unknown->setLoc(location);
    return unknown->getResult(0);
  }
  (void)function.insertArgument(function.getNumArguments(), type, {}, location);
  return function.getArguments().back();
}

void RootRaiser::run() {
  copy.root->walk([&](Operation *op) {
    if (op->getNumRegions() == 0 && !isMemoryEffectFree(op))
      for (Value operand : op->getOperands())
        if (isa<LLVM::LLVMPointerType>(operand.getType()))
          noteAccess(op, operand);
  });
  for (Value root : roots) {
    builder.setInsertionPointAfterValue(root);
    Value memref = createMemref(root, elements.at(getRootKey(root)));
    if (!memref)
      continue;
    root.replaceAllUsesWith(
        castTo(builder, root.getLoc(), root.getType(), memref));
    if (!copy.root->isAncestor(root.getParentBlock()->getParentOp()))
      copy.onReplace(root, memref);
  }
}

static bool isOnlyLoaded(Value pointer) {
  SmallVector<Operation *> pending(pointer.getUsers());
  while (!pending.empty()) {
    Operation *user = pending.pop_back_val();
    if (isa<LLVM::GEPOp, LLVM::AddrSpaceCastOp>(user))
      llvm::append_range(pending, user->getUsers());
    else if (!isa<LLVM::LoadOp>(user))
      return false;
  }
  return true;
}

SmallVector<Value> loopmap::hideCopiedArguments(OpBuilder &builder,
                                                Operation *function,
                                                ValueRange arguments) {
  SmallVector<Value> passed(arguments);
  auto callee = cast<FunctionOpInterface>(function);
  for (unsigned number : llvm::seq(callee.getNumArguments()))
    if (callee.getArgAttr(number, LLVM::LLVMDialect::getByValAttrName()) &&
        !isOnlyLoaded(callee.getArgument(number)))
      passed[number] =
          createUnknownOp(builder, passed[number].getType())->getResult(0);
  return passed;
}

void loopmap::raiseFields(const RaisedCopy &copy) {
  copy.holder->walk([&](LLVM::ExtractValueOp read) {
    if (Value raised = findField(read))
      read.replaceAllUsesWith(raised);
  });
}

void loopmap::raisePointers(const RaisedCopy &copy) { RootRaiser(copy).run(); }
