//===- ByteAddress.cpp - Where an access goes, in bytes -------------------===//

#include "core/analysis/facts/ByteAddress.h"
#include "core/analysis/facts/Addresses.h"
#include "core/analysis/facts/AlignedView.h"
#include "core/analysis/facts/Buffers.h"
#include "core/analysis/facts/Locator.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

using namespace loopmap;

std::optional<int64_t> loopmap::getElementBytes(ShapedType type) {
  Type scalar = getElementTypeOrSelf(type.getElementType());
  if (scalar.isIntOrFloat() && scalar.getIntOrFloatBitWidth() % 8 != 0 &&
      !type.getElementType().isInteger(1))
    return std::nullopt;
  return getSizeInBytes(type.getElementType());
}

namespace {
class ByteFinder {
public:
  /// An offset into the origin with this number.
  struct Byte {
    Linear number, offset;
  };

  explicit ByteFinder(IndexModel &model) : model(model) {}
  std::optional<Byte> find(const Place &place);

  SmallVector<Value, 2> origins;

private:
  std::optional<Byte> findFirst(Value memref);
  std::optional<Byte> findStart(Value memref);
  std::optional<Byte> findCarried(scf::ForOp loop, Value memref);
  std::optional<Byte> choose(const Linear &condition, std::optional<Byte> a,
                             std::optional<Byte> b);

  IndexModel &model;
  int effort = 32;
};
} // namespace

/// Of the first element of `memref`.
std::optional<ByteFinder::Byte> ByteFinder::findFirst(Value memref) {
  auto type = dyn_cast<MemRefType>(memref.getType());
  if (!type || --effort < 0)
    return std::nullopt;
  Access first{.buffer = getUnderlyingBuffer(memref),
               .written = {memref, SmallVector<Linear, 2>(type.getRank())}};
  resolveAccess(model, first, /*isLocated=*/true);
  return first.isLocated() ? find(first.resolved) : std::nullopt;
}

std::optional<ByteFinder::Byte> ByteFinder::choose(const Linear &condition,
                                                   std::optional<Byte> a,
                                                   std::optional<Byte> b) {
  if (!a || !b)
    return std::nullopt;
  return Byte{model.vars.select(condition, a->number, b->number),
              model.vars.select(condition, a->offset, b->offset)};
}

/// `memref` is carried by `loop`, or is one of its results.
std::optional<ByteFinder::Byte> ByteFinder::findCarried(scf::ForOp loop,
                                                        Value memref) {
  auto carried = dyn_cast<BlockArgument>(memref);
  if (!carried)
    carried = loop.getRegionIterArg(cast<OpResult>(memref).getResultNumber());
  auto getFirst = [&](BlockArgument each) {
    return findFirst(loop.getTiedLoopInit(each)->get());
  };
  auto getNext = [&](BlockArgument each) {
    return loop.getTiedLoopYieldedValue(each)->get();
  };
  // The loop may pass a few buffers around.
  SmallVector<BlockArgument> ring = {carried};
  Value next;
  while (llvm::is_contained(loop.getRegionIterArgs(),
                            next = getNext(ring.back())) &&
         !llvm::is_contained(ring, next))
    ring.push_back(cast<BlockArgument>(next));
  if (next == carried) {
    std::optional<Linear> turn = model.countTurnsBefore(memref);
    if (!turn)
      return std::nullopt;
    Linear position = model.vars.mod(*turn, int64_t(ring.size()));
    std::optional<Byte> byte = getFirst(ring.pop_back_val());
    while (!ring.empty()) {
      std::optional<Byte> earlier = getFirst(ring.pop_back_val());
      byte = choose(-position + int64_t(ring.size()), earlier, byte);
    }
    return byte;
  }

  std::optional<Byte> first = getFirst(carried),
                      later = findFirst(getNext(carried));
  if (!first || !later)
    return std::nullopt;
  std::optional<Linear> number = model.getDelayed(memref, first->number,
                                                  later->number),
                        offset = model.getDelayed(memref, first->offset,
                                                  later->offset);
  if (!number || !offset)
    return std::nullopt;
  return Byte{*number, *offset};
}

/// Whether `view` skips to an aligned byte of a buffer that nothing else uses.
/// It may then stand for the start of that buffer.
static bool onlyAligns(memref::ViewOp view) {
  return getAlignmentOfView(view) != 0 &&
         getBufferKind(view.getSource()) >= BufferKind::Allocation &&
         getBufferKind(view.getSource()) <= BufferKind::PrivateAttribution &&
         llvm::all_of(view.getSource().getUsers(),
                      [&](Operation *user) {
                        return user == view ||
                               (isa<memref::MemorySpaceCastOp>(user) &&
                                user->hasOneUse());
                      }) &&
         view.getSource().getNumUses() == 2;
}

/// Of the first element of a memref that no subscripts lead behind.
std::optional<ByteFinder::Byte> ByteFinder::findStart(Value memref) {
  if (auto view = memref.getDefiningOp<memref::ViewOp>()) {
    std::optional<Byte> source = findFirst(view.getSource());
    if (source && !onlyAligns(view))
      source->offset.add(model.get(Value(view.getByteShift())));
    return source;
  }
  if (getBufferKind(memref) != BufferKind::Unknown) {
    auto *known = llvm::find_if(
        origins, [&](Value origin) { return isSameBuffer(origin, memref); });
    if (known == origins.end())
      known = &origins.emplace_back(memref);
    return Byte{known - origins.begin(), 0};
  }
  Operation *op = memref.getDefiningOp();
  if (auto loop = dyn_cast<scf::ForOp>(
          op ? op : memref.getParentBlock()->getParentOp()))
    return findCarried(loop, memref);
  if (!isa_and_present<arith::SelectOp, scf::IfOp>(op))
    return std::nullopt;
  auto findSide = [&](unsigned side) {
    return findFirst(isa<arith::SelectOp>(op)
                         ? op->getOperand(1 + side)
                         : op->getRegion(side).front().back().getOperand(
                               cast<OpResult>(memref).getResultNumber()));
  };
  std::optional<Byte> taken = findSide(0), passed = findSide(1);
  return choose(model.getCondition(op->getOperand(0)), taken, passed);
}

std::optional<ByteFinder::Byte> ByteFinder::find(const Place &place) {
  auto type = dyn_cast<MemRefType>(place.memref.getType());
  std::optional<int64_t> unit = type ? getElementBytes(type) : std::nullopt;
  SmallVector<int64_t> strides;
  int64_t offset = 0;
  if (!unit || failed(type.getStridesAndOffset(strides, offset)))
    return std::nullopt;
  std::optional<Byte> byte = findStart(place.memref);
  if (!byte)
    return std::nullopt;
  bool isOrigin = getBufferKind(place.memref) != BufferKind::Unknown;
  Linear element;
  if (place.isFlat) {
    // It counts from the allocation, which a view that is handed on may hide.
    if (!isOrigin && offset != 0)
      return std::nullopt;
    element = place.subscripts.front();
  } else if (type.getLayout().isIdentity()) {
    for (auto [dim, index] : llvm::enumerate(place.subscripts))
      element = model.vars.multiply(element, model.getSize(place.memref, dim)) +
                index;
  } else {
    if (ShapedType::isDynamicShape(strides) ||
        (isOrigin && ShapedType::isDynamic(offset)))
      return std::nullopt;
    element = isOrigin ? offset : 0;
    for (auto [index, stride] : llvm::zip(place.subscripts, strides))
      element.add(index, stride);
  }
  byte->offset.add(element, *unit);
  return byte;
}

SmallVector<ByteAddress, 1> loopmap::getByteAddresses(IndexModel &model,
                                                      const Place &place) {
  ByteFinder finder(model);
  SmallVector<ByteAddress, 1> addresses;
  if (std::optional<ByteFinder::Byte> byte = finder.find(place))
    for (auto [number, origin] : llvm::enumerate(finder.origins))
      addresses.push_back({origin, byte->offset,
                           model.vars.isEqual(byte->number, int64_t(number))});
  return addresses;
}

std::optional<ByteAddress> loopmap::getByteAddress(IndexModel &model,
                                                   Value pointer) {
  std::optional<Address> address = modelAddress(model, pointer);
  if (!address || !isa<MemRefType>(address->origin.getType()))
    return std::nullopt;
  Access first{.buffer = getUnderlyingBuffer(address->origin),
               .written = {address->origin, {0}, /*isFlat=*/true}};
  resolveAccess(model, first, /*isLocated=*/true);
  SmallVector<ByteAddress, 1> bytes = getByteAddresses(model, first.resolved);
  if (bytes.size() != 1)
    return std::nullopt;
  bytes.front().offset.add(address->offsets.front());
  return bytes.front();
}

std::optional<Linear> loopmap::getElementOffset(IndexModel &model,
                                                Value memref) {
  auto type = cast<MemRefType>(memref.getType());
  Access first{.buffer = getUnderlyingBuffer(memref),
               .written = {memref, SmallVector<Linear, 2>(type.getRank())}};
  resolveAccess(model, first, /*isLocated=*/true);
  if (!first.isLocated())
    return std::nullopt;
  // Any other view may move the pointer instead.
  for (Value view = memref; view != first.resolved.memref;
       view = view.getDefiningOp()->getOperand(0))
    if (!isa_and_present<memref::MemRefDialect>(
            view.getDefiningOp()->getDialect()))
      return std::nullopt;
  if (first.resolved.isFlat)
    return first.resolved.subscripts.front();
  SmallVector<int64_t> strides;
  int64_t offset = 0;
  if (failed(cast<MemRefType>(first.resolved.memref.getType())
                 .getStridesAndOffset(strides, offset)) ||
      ShapedType::isDynamicShape(strides) || ShapedType::isDynamic(offset))
    return std::nullopt;
  Linear sum = offset;
  for (auto [index, stride] : llvm::zip(first.resolved.subscripts, strides))
    sum.add(index, stride);
  return sum;
}
