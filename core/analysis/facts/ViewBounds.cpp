//===- ViewBounds.cpp - Whether a view lies within its buffer -------------===//

#include "core/analysis/facts/ViewBounds.h"
#include "core/analysis/facts/Buffers.h"
#include "core/analysis/facts/MemoryTypes.h"
#include "core/analysis/facts/Sizes.h"
#include "core/analysis/facts/Views.h"

#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/CallInterfaces.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace loopmap;

/// Conditions that together keep a view within its source. Nothing if they are
/// not known.
using ViewNeeds = std::optional<SmallVector<Linear>>;

static Linear multiplyAll(VarTable &vars, ArrayRef<Linear> factors) {
  Linear product = 1;
  for (const Linear &factor : factors)
    product = vars.multiply(product, factor);
  return product;
}

static ViewNeeds getViewNeeds(IndexModel &model, memref::SubViewOp view) {
  SmallVector<Linear> needs;
  for (auto [dim, offset, size, stride] :
       llvm::enumerate(view.getMixedOffsets(), view.getMixedSizes(),
                       view.getMixedStrides())) {
    Linear first = model.get(offset), step = model.get(stride),
           last = first + model.vars.multiply(model.get(size) - 1, step);
    if (model.vars.getRange(step).lo < 0)
      std::swap(first, last);
    needs.append({first, model.getSize(view.getSource(), dim) - 1 - last});
    if (!step.getConstant())
      needs.push_back(step);
  }
  return needs;
}

/// Its offset counts from the start of the allocation.
static ViewNeeds getViewNeeds(IndexModel &model,
                              memref::ReinterpretCastOp view) {
  Value buffer = getUnderlyingBuffer(view);
  auto type = dyn_cast<MemRefType>(buffer.getType());
  // The type of an argument may only stand for a pointer.
  BufferKind kind = getBufferKind(buffer);
  if (!type || !type.getLayout().isIdentity() || kind == BufferKind::Unknown ||
      type.getElementType() != view.getType().getElementType())
    return std::nullopt;
  Linear first = model.get(view.getMixedOffsets().front()), last = first;
  for (auto [size, stride] :
       llvm::zip(view.getMixedSizes(), view.getMixedStrides())) {
    Linear span = model.vars.multiply(model.get(size) - 1, model.get(stride));
    if (!model.get(stride).getConstant())
      return std::nullopt;
    (model.get(stride).getOffset() < 0 ? first : last).add(span);
  }
  Linear room = multiplyAll(model.vars, getSizes(model, buffer)) - 1 - last;
  if (kind == BufferKind::Argument && model.vars.getRange(room).lo < 0)
    return std::nullopt;
  return {{first, room}};
}

static ViewNeeds getViewNeeds(IndexModel &model, memref::ViewOp view) {
  std::optional<int64_t> unit = getSizeInBytes(view.getType().getElementType());
  if (!unit)
    return std::nullopt;
  Linear first = model.get(Value(view.getByteShift()));
  return {{first, model.getSize(view.getSource(), 0) - first -
                      multiplyAll(model.vars, getSizes(model, view)) * *unit}};
}

static ViewNeeds getViewNeeds(IndexModel &model, memref::ExpandShapeOp view) {
  SmallVector<Linear> sizes = getSizes(model, view), needs;
  for (auto [dim, group] : llvm::enumerate(view.getReassociationIndices()))
    needs.push_back(model.getSize(view.getSrc(), dim) -
                    multiplyAll(model.vars, ArrayRef(sizes).slice(
                                                group.front(), group.size())));
  return needs;
}

static ViewNeeds getViewNeeds(IndexModel &, memref::CollapseShapeOp view) {
  if (!memref::CollapseShapeOp::isGuaranteedCollapsible(
          view.getSrcType(), view.getReassociationIndices()))
    return std::nullopt;
  return SmallVector<Linear>();
}

static ViewNeeds getViewNeeds(IndexModel &model, memref::ReshapeOp view) {
  if (!isa<MemRefType>(view.getSource().getType()) ||
      !isa<MemRefType>(view.getType()))
    return std::nullopt;
  return {{multiplyAll(model.vars, getSizes(model, view.getSource())) -
           multiplyAll(model.vars, getSizes(model, view))}};
}

/// Any other view is known to fit only if it has the elements of its source.
static ViewNeeds getViewNeeds(Value view) {
  auto type = dyn_cast<BaseMemRefType>(view.getType());
  auto given = dyn_cast<BaseMemRefType>(getViewSource(view).getType());
  if (isa<memref::TransposeOp, memref::ExtractStridedMetadataOp>(
          view.getDefiningOp()) ||
      (type && given && type.getElementType() == given.getElementType() &&
       succeeded(verifyCompatibleShape(type, given))))
    return SmallVector<Linear>();
  return std::nullopt;
}

/// Whether `view` is a cast that states a stride which its source leaves open.
static bool claimsStride(Value view) {
  auto type = dyn_cast<MemRefType>(view.getType());
  auto given = dyn_cast<MemRefType>(stripCasts(view).getType());
  if (!view.getDefiningOp<memref::CastOp>() || !type || !given ||
      given.getLayout().isIdentity() || !type.isStrided() || !given.isStrided())
    return false;
  return llvm::any_of(llvm::zip(type.getStridesAndOffset().first,
                                given.getStridesAndOffset().first),
                      [&](auto strides) {
                        auto [stated, known] = strides;
                        return ShapedType::isDynamic(known) &&
                               (ShapedType::isStatic(stated) ||
                                type.getLayout().isIdentity());
                      });
}

/// A cast may give a dynamic size a number that it does not have.
static ViewNeeds getViewNeeds(IndexModel &model, memref::CastOp view) {
  SmallVector<Linear> needs;
  auto type = dyn_cast<MemRefType>(view.getType());
  if (!type)
    return needs;
  Value source = stripCasts(view);
  auto given = dyn_cast<MemRefType>(source.getType());
  if (!given || given.getRank() != type.getRank())
    return type.getNumDynamicDims() == size_t(type.getRank()) ? ViewNeeds(needs)
                                                              : std::nullopt;
  for (auto [dim, size] : llvm::enumerate(type.getShape()))
    if (ShapedType::isStatic(size))
      needs.push_back(model.getSize(source, dim) - size);
  if (auto made = source.getDefiningOp<memref::ReinterpretCastOp>();
      made && type.isStrided())
    for (auto [stated, stride] :
         llvm::zip(type.getStridesAndOffset().first, made.getMixedStrides()))
      if (ShapedType::isStatic(stated))
        needs.append({model.get(stride) - stated, -model.get(stride) + stated});
  return needs;
}

static ViewFit::Kind checkView(IndexModel &model, Value view, Operation *at) {
  ViewNeeds needs =
      llvm::TypeSwitch<Operation *, ViewNeeds>(view.getDefiningOp())
          .Case<memref::SubViewOp, memref::ReinterpretCastOp, memref::ViewOp,
                memref::ExpandShapeOp, memref::CollapseShapeOp,
                memref::ReshapeOp, memref::CastOp>(
              [&](auto op) { return getViewNeeds(model, op); })
          .Default([&](Operation *) { return getViewNeeds(view); });
  if (!needs)
    return ViewFit::AssumedInside;
  const VarTable &vars = model.vars;
  llvm::erase_if(
      *needs, [&](const Linear &need) { return vars.getRange(need).lo >= 0; });
  ViewFit::Kind kind =
      claimsStride(view) ? ViewFit::AssumedInside : ViewFit::Inside;
  if (needs->empty())
    return kind;
  SmallVector<Linear> known;
  model.getScope(at->getBlock()).collectConditions(known);
  model.collectFacts(at, known);
  for (const Linear &need : *needs) {
    if (llvm::any_of(known, [&](const Linear &condition) {
          return vars.getRange(need - condition).lo >= 0;
        }))
      continue;
    bool isOpen = llvm::any_of(vars.collectVars(need), [&](Var var) {
      return !vars[var].isDerived() &&
             (vars[var].kind != VarInfo::Kind::Counter ||
              !vars[var].range.isBounded());
    });
    kind = std::max(kind, isOpen && vars.getRange(need).hi >= 0
                              ? ViewFit::AssumedInside
                              : ViewFit::MayOverrun);
  }
  return kind;
}

/// The least value that `form` is sure to take while `user` runs: it must be
/// made of the counters of loops with constant bounds.
static std::optional<int64_t> findLeast(IndexModel &model, const Linear &form,
                                        Operation *user) {
  Linear rest = form;
  for (const Scope *scope = &model.getScope(user->getBlock()); scope;
       scope = scope->parent)
    for (const Counter &counter : scope->counters) {
      if (counter.exists.substitute(counter.var, 0).getConstant())
        rest = rest.substitute(counter.var, 0);
      // The length of such a loop may keep the counter of another from its end.
      else if (!form.getConstant())
        return std::nullopt;
    }
  if (!rest.getConstant())
    return std::nullopt;
  return model.vars.getRange(form, /*effort=*/0).lo;
}

/// Where `memref` leaves a buffer that it is one subview of, or a cast of.
static std::optional<std::pair<unsigned, int64_t>>
findEnd(IndexModel &model, Value memref, Operation *user) {
  Value base = stripCasts(memref);
  auto view = base.getDefiningOp<memref::SubViewOp>();
  Value buffer = view ? stripCasts(view.getSource()) : base;
  auto type = dyn_cast<MemRefType>(memref.getType());
  if (!type || getViewSource(buffer) || !isa<MemRefType>(buffer.getType()) ||
      cast<MemRefType>(base.getType()).getRank() != type.getRank() ||
      (view && cast<MemRefType>(buffer.getType()).getRank() !=
                   view.getSourceType().getRank()))
    return std::nullopt;
  unsigned own = 0;
  for (unsigned dim : llvm::seq(cast<MemRefType>(buffer.getType()).getRank())) {
    if (view && view.getDroppedDims()[dim])
      continue;
    Linear room = model.getSize(buffer, dim), step = 1;
    if (view) {
      room.add(model.get(view.getMixedOffsets()[dim]), -1);
      step = model.get(view.getMixedStrides()[dim]);
    }
    std::optional<int64_t> least = findLeast(model, room, user),
                           size = model.getSize(memref, own).getConstant();
    if (least && size && step.getConstant() > 0)
      if (int64_t end = llvm::divideCeilSigned(std::max<int64_t>(*least, 0),
                                               step.getOffset());
          end < *size)
        return std::pair(own, end);
    ++own;
  }
  return std::nullopt;
}

/// Whether `value` is loaded, or made of a memref in a way that is not known.
static bool isMadeOfMemref(Value value) {
  Operation *op = value.getDefiningOp();
  return op && !isa<CallOpInterface>(op) &&
         !hasEffect<MemoryEffects::Allocate>(op, value) &&
         llvm::any_of(op->getOperandTypes(), llvm::IsaPred<BaseMemRefType>);
}

bool loopmap::mayBeShifted(IndexModel &model, Value memref) {
  llvm::SmallSetVector<Value, 4> reached;
  reached.insert(memref);
  for (size_t next = 0; next < reached.size(); ++next) {
    Value value = reached[next];
    if (auto view = value.getDefiningOp<memref::ViewOp>();
        view && getElementBytes(view.getType()) &&
        model.vars.mod(model.get(Value(view.getByteShift())),
                       getAlignmentInBytes(view.getType())) != 0)
      return true;
    if (Value source = getViewSource(value))
      reached.insert(source);
    else if (getBufferKind(value) == BufferKind::Unknown)
      reached.insert_range(getIncoming(value));
  }
  return false;
}

ViewFit loopmap::findViewFit(IndexModel &model, Value memref, Operation *user) {
  ViewFit fit;
  llvm::SmallSetVector<Value, 4> reached;
  reached.insert(memref);
  // What a loop hands on was made in another turn than the one of `user`.
  bool isHandedOn = !user;
  for (size_t next = 0; next < reached.size(); ++next) {
    Value view = reached[next];
    if (Value source = getViewSource(view)) {
      fit.join(
          {checkView(model, view, isHandedOn ? view.getDefiningOp() : user)});
      reached.insert(source);
    } else if (getBufferKind(view) == BufferKind::Unknown) {
      isHandedOn = true;
      SmallVector<Value> incoming = getIncoming(view);
      reached.insert_range(incoming);
      if (incoming.empty() && isMadeOfMemref(view))
        fit.join({ViewFit::AssumedInside});
    }
  }
  if (mayBeShifted(model, memref))
    fit.join({ViewFit::MayBeShifted});
  if (user && fit.kind == ViewFit::MayOverrun)
    fit.end = findEnd(model, memref, user);
  return fit;
}
