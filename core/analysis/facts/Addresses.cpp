//===- Addresses.cpp - Where pointers and descriptors lead ----------------===//

#include "core/analysis/facts/Addresses.h"
#include "core/analysis/facts/Buffers.h"
#include "core/analysis/facts/IndexModel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Async/IR/Async.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/XeGPU/IR/XeGPU.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace loopmap;

//===----------------------------------------------------------------------===//
// LLVM's types in memory
//===----------------------------------------------------------------------===//

static int64_t getLLVMAlignment(Type type) {
  if (auto array = dyn_cast<LLVM::LLVMArrayType>(type))
    return getLLVMAlignment(array.getElementType());
  auto record = dyn_cast<LLVM::LLVMStructType>(type);
  if (!record)
    return getAlignmentInBytes(type);
  int64_t alignment = 1;
  if (!record.isPacked())
    for (Type field : record.getBody())
      alignment = std::max(alignment, getLLVMAlignment(field));
  return alignment;
}

static std::optional<int64_t> measureType(Type type, unsigned depth);

/// Where field number `count` starts, or for the last, where the struct ends.
static std::optional<int64_t> getFieldOffset(LLVM::LLVMStructType record,
                                             size_t count, unsigned depth = 0) {
  int64_t offset = 0;
  for (auto [index, field] : llvm::enumerate(record.getBody())) {
    std::optional<int64_t> size = measureType(field, depth + 1);
    if (!size || !llvm::isInt<48>(*size))
      return std::nullopt;
    if (!record.isPacked())
      offset = llvm::alignTo(offset, getLLVMAlignment(field));
    if (index == count)
      return offset;
    offset += *size;
  }
  return llvm::alignTo(offset, getLLVMAlignment(record));
}

static std::optional<int64_t> measureType(Type type, unsigned depth) {
  // A struct with a name may hold itself.
  constexpr unsigned maxDepth = 64;
  if (depth > maxDepth)
    return std::nullopt;
  if (auto array = dyn_cast<LLVM::LLVMArrayType>(type)) {
    std::optional<int64_t> element =
        measureType(array.getElementType(), depth + 1);
    return element ? llvm::checkedMul<int64_t>(*element, array.getNumElements())
                   : std::nullopt;
  }
  if (auto record = dyn_cast<LLVM::LLVMStructType>(type))
    return record.isOpaque()
               ? std::nullopt
               : getFieldOffset(record, record.getBody().size(), depth);
  // Targets differ on the size of a pointer into other memory.
  if (auto pointer = dyn_cast<LLVM::LLVMPointerType>(type))
    return pointer.getAddressSpace() <= 1 ? std::optional(8) : std::nullopt;
  return getSizeInBytes(type);
}

std::optional<int64_t> loopmap::getAllocatedBytes(Type type) {
  return measureType(type, /*depth=*/0);
}

std::optional<int64_t> loopmap::getStoredBytes(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  Type scalar = vector ? vector.getElementType() : type;
  if (!scalar.isIntOrFloat() || (vector && vector.isScalable()))
    return getAllocatedBytes(type);
  return llvm::divideCeil(scalar.getIntOrFloatBitWidth() *
                              (vector ? vector.getNumElements() : 1),
                          8);
}

//===----------------------------------------------------------------------===//
// Roots
//===----------------------------------------------------------------------===//

Value loopmap::getAddressOperand(Operation *op) {
  if (auto store = dyn_cast<LLVM::StoreOp>(op))
    return store.getAddr();
  // These may take an integer.
  if (auto load = dyn_cast<xegpu::LoadGatherOp>(op))
    return load.getSource();
  if (auto store = dyn_cast<xegpu::StoreScatterOp>(op))
    return store.getDest();
  auto found = llvm::find_if(op->getOperands(), [](Value operand) {
    return isa<BaseMemRefType, LLVM::LLVMPointerType, xegpu::TensorDescType,
               xegpu::MemDescType>(operand.getType());
  });
  return found == op->operand_end() ? Value() : *found;
}

static bool isIntegerCast(Operation *op) {
  return isa<arith::IndexCastOp, arith::IndexCastUIOp>(op) &&
         (op->getResult(0).getType().isInteger(64) ||
          op->getOperand(0).getType().isInteger(64));
}

/// Whether the integer `value` is the address of a memref, or a sum with one.
static bool holdsAddress(Value value, unsigned effort = 4) {
  Operation *op = value.getDefiningOp();
  if (!op || isa<memref::ExtractAlignedPointerAsIndexOp>(op))
    return op != nullptr;
  if (isa<LLVM::PtrToIntOp>(op))
    return value.getType().isInteger(64);
  return effort != 0 && (isIntegerCast(op) || isa<arith::AddIOp>(op)) &&
         llvm::any_of(op->getOperands(), [&](Value operand) {
           return holdsAddress(operand, effort - 1);
         });
}

/// The address or memref that `address` is a cast of, or a step away from.
static Value getPreviousAddress(Value address) {
  Operation *op = address.getDefiningOp();
  if (!op || op->getNumOperands() == 0 ||
      isa<BaseMemRefType, VectorType>(address.getType()))
    return {};
  Value first = op->getOperand(0);
  if (isa<arith::AddIOp>(op)) {
    bool isFirst = holdsAddress(first);
    if (isFirst == holdsAddress(op->getOperand(1)))
      return {};
    return op->getOperand(!isFirst);
  }
  if (isa<LLVM::PtrToIntOp, LLVM::IntToPtrOp>(op))
    return holdsAddress(isa<LLVM::PtrToIntOp>(op) ? address : first) ? first
                                                                     : Value();
  if (isa<UnrealizedConversionCastOp>(op))
    return op->getNumOperands() == 1 &&
                   (isa<MemRefType>(first.getType()) || holdsAddress(first)) &&
                   isa<LLVM::LLVMPointerType>(address.getType())
               ? first
               : Value();
  return isIntegerCast(op) ||
                 isa<LLVM::GEPOp, LLVM::AddrSpaceCastOp, LLVM::BitcastOp,
                     memref::ExtractAlignedPointerAsIndexOp,
                     xegpu::UpdateNdOffsetOp>(op)
             ? first
             : Value();
}

Value loopmap::findAddressRoot(Value address) {
  Value root;
  llvm::SmallSetVector<Value, 8> reached;
  reached.insert(address);
  for (size_t next = 0; next < reached.size(); ++next) {
    Value value = reached[next];
    Operation *op = value.getDefiningOp();
    SmallVector<Value> sources;
    if (Value previous = getPreviousAddress(value))
      sources = {previous};
    else if (isa_and_present<xegpu::CreateNdDescOp, xegpu::CreateDescOp,
                             xegpu::CreateMemDescOp, xegpu::UpdateOffsetOp>(op))
      sources = {op->getOperand(0)};
    else if (!isa<BaseMemRefType>(value.getType()))
      sources = getIncoming(value);
    // No access may go through poison.
    if (sources.empty() && !isa_and_present<ub::PoisonOp>(op) &&
        std::exchange(root, value))
      return {};
    reached.insert_range(sources);
  }
  return root;
}

Value loopmap::findAddressedMemref(Value address) {
  Type type = address.getType();
  if (isa<BaseMemRefType>(type))
    return address;
  if (!isa<LLVM::LLVMPointerType, xegpu::TensorDescType, xegpu::MemDescType>(
          type) &&
      !type.isInteger(64))
    return {};
  Value root = findAddressRoot(address);
  return root && isa<BaseMemRefType>(root.getType()) ? root : Value();
}

Value loopmap::findAwaitedValue(Value value) {
  Value promise;
  if (auto await = value.getDefiningOp<async::AwaitOp>())
    promise = await.getOperand();
  else if (auto argument = dyn_cast<BlockArgument>(value))
    if (auto task =
            dyn_cast<async::ExecuteOp>(argument.getOwner()->getParentOp()))
      promise = task.getBodyOperands()[argument.getArgNumber()];
  auto task = promise ? promise.getDefiningOp<async::ExecuteOp>() : nullptr;
  // The first result is the task's token.
  return task ? task.getBody()->back().getOperand(
                    cast<OpResult>(promise).getResultNumber() - 1)
              : Value();
}

//===----------------------------------------------------------------------===//
// Offsets
//===----------------------------------------------------------------------===//

static std::optional<Linear> getByteOffset(IndexModel &model, LLVM::GEPOp gep) {
  Linear bytes;
  Type type;
  for (auto index : gep.getIndices()) {
    auto constant = dyn_cast<IntegerAttr>(index);
    Linear position =
        constant ? constant.getInt() : model.get(cast<Value>(index));
    if (auto record = dyn_cast_if_present<LLVM::LLVMStructType>(type)) {
      std::optional<int64_t> offset = getFieldOffset(record, constant.getInt());
      if (!offset)
        return std::nullopt;
      bytes.add(*offset);
      type = record.getBody()[constant.getInt()];
      continue;
    }
    if (!type)
      type = gep.getElemType();
    else if (auto array = dyn_cast<LLVM::LLVMArrayType>(type))
      type = array.getElementType();
    else
      type = getElementTypeOrSelf(type);
    std::optional<int64_t> size = getAllocatedBytes(type);
    if (!size)
      return std::nullopt;
    bytes.add(position, *size);
  }
  return bytes;
}

/// Tiles line up at their last dimensions.
static void addOffsets(Address &address, ArrayRef<Linear> offsets) {
  SmallVectorImpl<Linear> &sum = address.offsets;
  if (sum.size() < offsets.size())
    sum.insert(sum.begin(), offsets.size() - sum.size(), Linear());
  for (auto [total, part] :
       llvm::zip(llvm::reverse(sum), llvm::reverse(offsets)))
    total.add(part);
}

/// Goes back over casts and steps, up to anything else.
static std::optional<Address> followSteps(IndexModel &model, Value value) {
  constexpr unsigned maxSteps = 1024;
  Address address{value, {0}};
  for (unsigned steps = 0; steps < maxSteps; ++steps) {
    Value &current = address.origin;
    // The second region of an scf.while gets what the first hands on.
    if (auto argument = dyn_cast<BlockArgument>(current)) {
      auto loop = dyn_cast<scf::WhileOp>(argument.getOwner()->getParentOp());
      if (!loop || argument.getOwner() != loop.getAfterBody())
        return address;
      current = loop.getConditionOp().getArgs()[argument.getArgNumber()];
      continue;
    }
    Value previous = getPreviousAddress(current);
    if (!previous)
      return address;
    Operation *op = current.getDefiningOp();
    if (auto gep = dyn_cast<LLVM::GEPOp>(op)) {
      std::optional<Linear> bytes = getByteOffset(model, gep);
      if (!bytes)
        return std::nullopt;
      addOffsets(address, *bytes);
    } else if (isa<arith::AddIOp>(op)) {
      addOffsets(address,
                 model.get(op->getOperand(op->getOperand(0) == previous)));
    } else if (auto update = dyn_cast<xegpu::UpdateNdOffsetOp>(op)) {
      addOffsets(address, llvm::map_to_vector(update.getMixedOffsets(),
                                              [&](OpFoldResult offset) {
                                                return model.get(offset);
                                              }));
    }
    current = previous;
  }
  return std::nullopt;
}

static std::optional<Address> modelAddressWithin(IndexModel &model, Value value,
                                                 unsigned effort) {
  std::optional<Address> address = followSteps(model, value);
  if (!address)
    return std::nullopt;
  Value origin = address->origin;
  if (isa<MemRefType>(origin.getType()) ||
      isa_and_present<xegpu::CreateNdDescOp, xegpu::CreateDescOp,
                      xegpu::CreateMemDescOp>(origin.getDefiningOp()))
    return address;
  if (effort == 0)
    return std::nullopt;

  std::optional<Address> start;
  if (Operation *choice = origin.getDefiningOp();
      isa_and_present<arith::SelectOp, scf::IfOp>(choice)) {
    auto getSide = [&](unsigned side) {
      return modelAddressWithin(
          model,
          isa<arith::SelectOp>(choice)
              ? choice->getOperand(1 + side)
              : choice->getRegion(side).front().back().getOperand(
                    cast<OpResult>(origin).getResultNumber()),
          effort - 1);
    };
    start = getSide(0);
    std::optional<Address> other = getSide(1);
    if (!start || !other || start->origin != other->origin ||
        start->offsets.size() != other->offsets.size())
      return std::nullopt;
    for (auto [taken, passed] : llvm::zip(start->offsets, other->offsets))
      taken = model.vars.select(model.getCondition(choice->getOperand(0)),
                                taken, passed);
  } else {
    // A loop carries it, and moves it by the same step each time.
    auto carried = dyn_cast<BlockArgument>(origin);
    auto loop =
        dyn_cast<LoopLikeOpInterface>(origin.getParentBlock()->getParentOp());
    OpOperand *next =
        carried && loop ? loop.getTiedLoopYieldedValue(carried) : nullptr;
    if (!next)
      return std::nullopt;
    const Scope &scope = model.getScope(carried.getOwner());
    std::optional<Address> step = followSteps(model, next->get());
    start = modelAddressWithin(model, loop.getTiedLoopInit(carried)->get(),
                               effort - 1);
    if (!step || !start || step->origin != carried ||
        scope.counters.size() != 1 || !scope.counters.front().iv)
      return std::nullopt;
    for (Linear &offset : step->offsets) {
      if (model.vars.getDepth(offset) >= scope.depth)
        return std::nullopt;
      offset =
          model.vars.multiply(Linear::of(scope.counters.front().var), offset);
    }
    addOffsets(*start, step->offsets);
  }
  addOffsets(*start, address->offsets);
  return start;
}

std::optional<Address> loopmap::modelAddress(IndexModel &model, Value address) {
  return modelAddressWithin(model, address, /*effort=*/6);
}
