//===- Accesses.cpp - The elements that ops read and write ----------------===//

#include "core/analysis/facts/Accesses.h"
#include "core/analysis/facts/Buffers.h"
#include "core/analysis/facts/ByteAddress.h"
#include "core/analysis/facts/Effects.h"
#include "core/analysis/facts/Locator.h"
#include "core/analysis/facts/MemoryTypes.h"
#include "core/analysis/facts/Views.h"
#include "core/base/ir/DeclaredOps.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/VectorInterfaces.h"

using namespace loopmap;

bool Access::isWorkgroup() const {
  return buffer && isWorkgroupBuffer(isLocated() ? written.memref : buffer);
}

void Access::collectConditions(SmallVectorImpl<Linear> &all) const {
  scope->collectConditions(all);
  llvm::append_range(all, conditions);
}

static bool isFatBufferCast(Operation *op) {
  return op->getName().getStringRef() == "amdgpu.fat_raw_buffer_cast";
}

/// Restates `place` in the memref that its own is a view of, if it can.
static bool lookThroughView(IndexModel &model, Place &place) {
  Operation *op = place.memref.getDefiningOp();
  if (!op || op->getNumOperands() == 0 || place.memref != op->getResult(0) ||
      !isa<MemRefType>(op->getOperand(0).getType()))
    return false;
  Value source = op->getOperand(0);
  VarTable &vars = model.vars;
  ArrayRef<Linear> inner = place.subscripts;
  SmallVector<Linear, 2> outer;

  if (auto view = dyn_cast<memref::ReinterpretCastOp>(op);
      view && !place.isFlat) {
    Linear &address = outer.emplace_back(model.get(view.getMixedOffsets()[0]));
    for (auto [index, stride] : llvm::zip(inner, view.getMixedStrides()))
      address.add(vars.multiply(index, model.get(stride)));
    place.isFlat = true;
  } else if (isa<memref::CastOp, memref::MemorySpaceCastOp,
                 memref::AssumeAlignmentOp>(op) ||
             getIdentitySource(place.memref) ||
             (isFatBufferCast(op) && !place.isFlat)) {
    outer.assign(inner);
  } else if (place.isFlat) {
    if (!isa<memref::SubViewOp, memref::ReinterpretCastOp,
             memref::ExtractStridedMetadataOp, memref::ExpandShapeOp,
             memref::CollapseShapeOp>(op))
      return false;
    outer.assign(inner);
  } else if (auto view = dyn_cast<memref::SubViewOp>(op)) {
    llvm::SmallBitVector dropped = view.getDroppedDims();
    for (auto [dim, offset, stride] :
         llvm::enumerate(view.getMixedOffsets(), view.getMixedStrides())) {
      outer.push_back(model.get(offset));
      if (!dropped[dim])
        outer.back().add(
            vars.multiply(inner.consume_front(), model.get(stride)));
    }
  } else if (auto view = dyn_cast<memref::TransposeOp>(op)) {
    outer.resize(inner.size());
    for (auto [dim, index] : llvm::enumerate(inner))
      outer[view.getPermutation().getDimPosition(dim)] = index;
  } else if (auto view = dyn_cast<memref::ExpandShapeOp>(op)) {
    for (const ReassociationIndices &group : view.getReassociationIndices()) {
      Linear &sum = outer.emplace_back();
      for (int64_t dim : group)
        sum = vars.multiply(sum, model.getSize(place.memref, dim)) + inner[dim];
    }
  } else if (auto view = dyn_cast<memref::CollapseShapeOp>(op)) {
    // The verifier lets dynamic sizes pass, though their rows may have gaps.
    if (!memref::CollapseShapeOp::isGuaranteedCollapsible(
            view.getSrcType(), view.getReassociationIndices()))
      return false;
    outer.resize(view.getSrcType().getRank());
    for (auto [index, group] :
         llvm::zip(inner, view.getReassociationIndices())) {
      Linear rest = index;
      for (int64_t dim : llvm::reverse(llvm::drop_begin(group))) {
        outer[dim] = vars.mod(rest, model.getSize(source, dim));
        rest = vars.floorDiv(rest, model.getSize(source, dim));
      }
      outer[group.front()] = rest;
    }
  } else {
    return false;
  }
  place.memref = source;
  place.subscripts = std::move(outer);
  return true;
}

bool loopmap::mayWrapInBuffer(const VarTable &vars, const Linear &element,
                              ShapedType type) {
  int64_t count = (int64_t(1) << 32) / getElementBytes(type).value_or(1);
  Interval range = vars.getRange(element);
  return (range.lo < -count / 2 || range.hi >= count) &&
         llvm::all_of(vars.collectVars(element), [&](Var var) {
           return vars[var].isDerived() ||
                  (vars[var].kind == VarInfo::Kind::Counter &&
                   vars[var].range.hi < INT32_MAX / 2);
         });
}

/// The hardware drops what leaves the buffer of `cast`, and code counts on
/// that. Adds that as conditions, and says whether it could.
static bool dropOutside(IndexModel &model, Operation *cast, Access &access) {
  VarTable &vars = model.vars;
  const Place &place = access.resolved;
  auto isTested = cast->getAttrOfType<BoolAttr>("boundsCheck");
  auto type = llvm::cast<MemRefType>(place.memref.getType());
  if ((isTested && !isTested.getValue()) || type.getRank() == 0 ||
      !type.isStrided())
    return false;
  // Without a reset, the hardware counts from the start of the allocation.
  auto [strides, offset] = type.getStridesAndOffset();
  if (offset != 0 && !cast->hasAttr("resetOffset"))
    return false;
  // It tests only the offset into the whole, so the rows must be kept to.
  Linear element, span = 1;
  for (unsigned dim : llvm::reverse(llvm::seq(type.getRank()))) {
    const Linear &index = place.subscripts[dim];
    Linear size = model.getSize(place.memref, dim),
           stride = type.getLayout().isIdentity() ? span : strides[dim];
    if ((!type.getLayout().isIdentity() &&
         (ShapedType::isDynamic(strides[dim]) ||
          vars.getRange(stride - span).lo < 0)) ||
        (dim != 0 &&
         (vars.getRange(index).lo < 0 || vars.getRange(index - size).hi >= 0)))
      return false;
    element.add(vars.multiply(index, stride));
    span = vars.multiply(size, stride);
  }
  if (mayWrapInBuffer(vars, element, type))
    return false;
  const Linear &row = place.subscripts.front();
  auto valid = llvm::find_if(cast->getOperands(), [](Value operand) {
    return operand.getType().isInteger(64);
  });
  if (valid == cast->operand_end()) {
    // MLIR takes the largest span of a dimension, so one row is always valid.
    Linear rows = model.getSize(place.memref, 0);
    access.conditions.append(
        {row, (type.getRank() == 1 ? rows : vars.max(rows, 1)) - 1 - row});
    return true;
  }
  std::optional<int64_t> unit = getElementBytes(type);
  if (!unit)
    return false;
  // The hardware has 32 bits for it, and reads a negative count as a large one.
  Linear bytes = model.get(*valid);
  if (std::optional<int64_t> stated = bytes.getConstant())
    bytes = int64_t(uint32_t(*stated));
  vars.splitCondition(vars.max(vars.min(row, bytes - (element + 1) * *unit),
                               negateCondition(bytes)),
                      access.conditions);
  return true;
}

void loopmap::resolveAccess(IndexModel &model, Access &access, bool isLocated) {
  if (isLocated) {
    Place &place = access.resolved = access.written;
    // Only the cast that gives the access its memory space tests it.
    bool isInOwnSpace = true;
    // In a graph region, views may form a circle.
    for (Value view = place.memref;
         view != access.buffer && lookThroughView(model, place);
         view = place.memref) {
      Operation *op = view.getDefiningOp();
      if (isInOwnSpace && isFatBufferCast(op))
        access.isExact &= dropOutside(model, op, access);
      isInOwnSpace &=
          !isFatBufferCast(op) && !isa<memref::MemorySpaceCastOp>(op);
    }
    auto type = dyn_cast<MemRefType>(place.memref.getType());
    if (place.isFlat || !type || !hasOverlappingLayout(type))
      return;
  }
  access.written = access.resolved = {};
  access.conditions.clear();
  access.isExact = false;
}

/// Whether `op` is a copy that gives each element the value that it has.
static bool copiesOntoItself(Operation *op, ArrayRef<Access> own) {
  if (own.empty() || !(isa<memref::CopyOp>(op) ||
                       op->getName().getStringRef() == "linalg.copy"))
    return false;
  const Access &a = own.front(), &b = own.back();
  if (own.size() == 1)
    return a.reads && a.writes;
  if (!a.isLocated() || a.resolved.memref != b.resolved.memref ||
      a.resolved.isFlat != b.resolved.isFlat)
    return false;
  for (auto [x, y] : llvm::zip(a.resolved.subscripts, b.resolved.subscripts)) {
    Linear same = y;
    for (auto [mine, theirs] : llvm::zip(a.elements, b.elements))
      for (const Linear::Term &term : theirs.getTerms())
        same = same.substitute(term.var, mine);
    if (same != x)
      return false;
  }
  return true;
}

Access loopmap::getWholeAccess(IndexModel &model, Operation *op, Value memref) {
  Access access{.op = op,
                .scope = &model.getScope(op->getBlock()),
                .buffer = getUnderlyingBuffer(memref)};
  resolveAccess(model, access,
                isa<MemRefType>(memref.getType()) &&
                    Locator(model, access, memref).spreadWhole());
  return access;
}

/// The iterations of an scf.forall share the memory of its `shared_outs`. An
/// insertion writes it. Whether another op does is up to bufferization.
static void collectSharedOutAccesses(IndexModel &model, Operation *op,
                                     std::vector<Access> &accesses) {
  for (OpOperand &operand : op->getOpOperands()) {
    auto tensor = dyn_cast<BlockArgument>(operand.get());
    if (!tensor || !isa<TensorType>(tensor.getType()) ||
        !isa<scf::ForallOp>(tensor.getOwner()->getParentOp()) ||
        isa<tensor::DimOp, tensor::RankOp>(op))
      continue;
    auto insertion = dyn_cast<tensor::ParallelInsertSliceOp>(op);
    bool inserts = insertion && &operand == &insertion.getDestMutable();
    bool onlyReads =
        isa<tensor::ExtractOp, vector::TransferReadOp, vector::GatherOp>(op);
    Access access{.op = op,
                  .scope = &model.getScope(op->getBlock()),
                  .reads = !inserts,
                  .writes = !onlyReads,
                  .buffer = tensor,
                  .isExact = inserts};
    // What an op takes for a destination lives on in its result, all of it.
    bool isPart = inserts || onlyReads || isa<tensor::ExtractSliceOp>(op);
    Locator locator(model, access, tensor);
    resolveAccess(model, access,
                  isa<RankedTensorType>(tensor.getType()) &&
                      (isPart ? locator.locate() : locator.spreadWhole()));
    accesses.push_back(std::move(access));
  }
}

/// Whether bufferization may let some op write the memory of `tensor`.
static bool mayBeWrittenInPlace(Value tensor, unsigned effort = 8) {
  return llvm::any_of(tensor.getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (auto filler = dyn_cast<DestinationStyleOpInterface>(user))
      return filler.isDpsInit(&use);
    if (isa<tensor::ExtractSliceOp, tensor::CastOp, tensor::ExpandShapeOp,
            tensor::CollapseShapeOp>(user))
      return effort == 0 || mayBeWrittenInPlace(user->getResult(0), effort - 1);
    return !isa<tensor::ExtractOp, tensor::DimOp, tensor::ParallelInsertSliceOp,
                vector::TransferReadOp, vector::GatherOp>(user);
  });
}

/// Whether `op` may be atomic for only some of the threads that share `buffer`.
static bool hasTooNarrowScope(Operation *op, Value buffer) {
  auto written = op->getAttrOfType<StringAttr>("syncscope");
  StringRef scope = written ? written.getValue() : "";
  if (scope.consume_back("one-as"))
    scope.consume_back("-");
  if (llvm::is_contained({"block", "workgroup", "cluster"}, scope))
    return !buffer || !isWorkgroupBuffer(buffer);
  return !llvm::is_contained({"", "device", "agent"}, scope);
}

void loopmap::collectOwnAccesses(IndexModel &model, Operation *op,
                                 std::vector<Access> &accesses) {
  collectSharedOutAccesses(model, op, accesses);
  if (isa<tensor::ParallelInsertSliceOp>(op))
    return;
  size_t first = accesses.size();
  SmallVector<Value, 4> memrefs;
  for (const BufferEffect &effect : getOwnEffects(op).effects) {
    size_t index = llvm::find(memrefs, effect.memref) - memrefs.begin();
    if (index == memrefs.size()) {
      memrefs.push_back(effect.memref);
      accesses.push_back({.op = op,
                          .scope = &model.getScope(op->getBlock()),
                          .buffer = effect.buffer});
    }
    Access &access = accesses[first + index];
    (effect.writes ? access.writes : access.reads) = true;
  }

  for (auto [index, memref] : llvm::enumerate(memrefs)) {
    Access &access = accesses[first + index];
    access.isAtomic = isAtomicAccess(op);
    access.writes |=
        op->getName().getStringRef() == "bufferization.to_tensor" &&
        op->hasAttr("writable") && mayBeWrittenInPlace(op->getResult(0));
    access.isExact = memref && (!isa<vector::MaskOp>(op->getParentOp()) ||
                                isa<VectorTransferOpInterface>(op));
    if (access.isAtomic && hasTooNarrowScope(op, access.buffer))
      access.isAtomic = access.isExact = false;
    if (memref)
      resolveAccess(model, access,
                    isa<MemRefType>(memref.getType()) &&
                        Locator(model, access, memref).locate());
  }
  if (copiesOntoItself(op, ArrayRef(accesses).drop_front(first)))
    accesses.erase(accesses.begin() + first, accesses.end());
}

void loopmap::collectAccesses(IndexModel &model, Operation *op,
                              std::vector<Access> &accesses) {
  op->walk<WalkOrder::PreOrder>(
      [&](Operation *inner) { collectOwnAccesses(model, inner, accesses); });
}

std::string loopmap::describeElement(const Place &place, Valuation &valuation,
                                     const ValueNames &names) {
  std::string name = names(place.memref);
  if (name.empty())
    name = "buffer";
  SmallVector<std::string> indices;
  for (const Linear &subscript : place.subscripts) {
    std::optional<int64_t> index = valuation.getValue(subscript);
    indices.push_back(index ? std::to_string(*index) : "?");
  }
  if (place.isFlat)
    return (getElementTypeOrSelf(place.memref).isInteger(8) ? "byte "
                                                            : "element ") +
           indices.front() + " of " + name;
  return name + "[" + llvm::join(indices, ", ") + "]";
}
