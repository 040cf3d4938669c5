//===- Conflicts.cpp - Whether two runs of accesses meet in an element ----===//

#include "core/analysis/proof/Conflicts.h"
#include "core/analysis/facts/AlignedView.h"
#include "core/analysis/facts/Arguments.h"
#include "core/analysis/facts/Effects.h"
#include "core/analysis/facts/Slice.h"
#include "core/analysis/proof/Phases.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace loopmap;

TwoRuns::TwoRuns(IndexModel &model, unsigned sharedDepth, ArrayRef<Var> equal,
                 SourceFinder findSources)
    : model(model), sharedDepth(sharedDepth),
      findSources(std::move(findSources)) {
  for (Var var : equal)
    if (model.vars[var].kind == VarInfo::Kind::Counter)
      copies[var] = Linear::of(var);
  // That a quotient is the same splits the problem: its dividend is then asked
  // about apart from the other digits of a subscript.
  SmallVector<Var> quotients = llvm::filter_to_vector(equal, [&](Var var) {
    const VarInfo &info = model.vars[var];
    return info.kind == VarInfo::Kind::Quotient && info.depth > sharedDepth &&
           info.operands[1].getConstant();
  });
  llvm::sort(quotients);
  for (Var var : quotients) {
    Linear self = Linear::of(var), gap = getChange(self);
    copies[var] = self;
    if (gap == 0)
      continue;
    requireZero(gap);
    gaps.push_back(gap);
    subscripts.push_back(self);
  }
}

Linear TwoRuns::copyVar(Var var) {
  VarTable &vars = model.vars;
  VarInfo info = vars[var];
  Linear self = Linear::of(var);
  if (info.isDerived()) {
    for (Linear &operand : info.operands)
      operand = inSecond(operand);
    return vars.derive(info.kind, info.operands, info.range);
  }
  if (info.kind == VarInfo::Kind::Counter) {
    // As a distance from the first run's, it cancels in most subscripts.
    int64_t last = info.range.hi;
    info.range.lo = -last;
    Linear copy = last == 0 ? self : self + Linear::of(vars.add(info));
    require(copy);
    if (last < Interval::infinity)
      require(-copy + last);
    return copy;
  }
  // The fresh copy stands in while the sources, which may lead back here, are
  // looked at.
  Linear fresh = copies[var] = Linear::of(vars.add(info));
  if (!findSources || !info.value || info.depth == VarInfo::anyDepth)
    return fresh;
  std::optional<SmallVector<Linear, 0>> sources = findSources(info.value);
  auto isShared = [&](const Linear &form) { return inSecond(form) == form; };
  return sources && llvm::all_of(*sources, isShared) ? self : fresh;
}

Linear TwoRuns::inSecond(const Linear &form) {
  Linear result = form;
  for (auto [var, factor] : form.getTerms()) {
    if (model.vars[var].depth <= sharedDepth)
      continue;
    if (!copies.contains(var)) {
      Linear copy = copyVar(var);
      copies[var] = std::move(copy);
    }
    result.add(copies[var] - Linear::of(var), factor);
  }
  return result;
}

void TwoRuns::requireMeeting(const Access &a, const Access &b) {
  a.collectConditions(conditions);
  SmallVector<Linear> second;
  b.collectConditions(second);
  for (const Linear &condition : second)
    if (Linear copy = inSecond(condition);
        !llvm::is_contained(conditions, copy))
      require(copy);
  for (auto [x, y] : llvm::zip(a.resolved.subscripts, b.resolved.subscripts)) {
    Linear gap = inSecond(y) - x;
    if (gap == 0)
      continue;
    requireZero(gap);
    gaps.push_back(gap);
    subscripts.append({x, y});
  }
  scopes = {a.scope, b.scope};
  addFacts(a.op, b.op);
}

void TwoRuns::addFacts(Operation *a, Operation *b) {
  model.collectFacts(a, facts);
  SmallVector<Linear> second;
  model.collectFacts(b, second);
  for (const Linear &fact : second)
    facts.push_back(inSecond(fact));
}

FaultQuery TwoRuns::getQuery() const {
  FaultQuery query{conditions};
  addRelatedFacts(model.vars, facts, query.fault);
  llvm::copy_if(query.fault, std::back_inserter(query.reach),
                [&](const Linear &condition) {
                  return !llvm::is_contained(gaps, condition) &&
                         !llvm::is_contained(gaps, -condition);
                });
  return query;
}

Solution TwoRuns::solve(Budget &budget, ArrayRef<Linear> more) {
  size_t count = conditions.size();
  conditions.append(more.begin(), more.end());
  addRelatedFacts(model.vars, facts, conditions);
  Solution solution = loopmap::solve(model.vars, conditions, budget);
  conditions.truncate(count);
  return solution;
}

/// A symbol in the gaps that is a factor, or that is not the size of a loop.
std::optional<Var>
TwoRuns::findSteeringSymbol(ArrayRef<Linear> loopSizes) const {
  const VarTable &vars = model.vars;
  SmallVector<Var> sizes = vars.collectVars(loopSizes);
  auto isSymbol = [&](Var var) { return vars[var].isArgument(); };
  for (Var var : vars.collectVars(gaps)) {
    if (isSymbol(var) && !llvm::is_contained(sizes, var))
      return var;
    if (vars[var].kind == VarInfo::Kind::Product)
      for (Var factor : vars.collectVars(vars[var].operands))
        if (isSymbol(factor))
          return factor;
  }
  return std::nullopt;
}

/// Whether the caller, and not the launch alone, decides how far it counts.
static bool hasUnknownLength(const VarTable &vars, const Counter &counter) {
  SmallVector<Var> used = vars.collectVars(counter.isShort);
  auto isOpen = [&](Var var) {
    return vars[var].isArgument() || vars[var].kind == VarInfo::Kind::Opaque;
  };
  // A length that was cut to 32 bits has a bound, which says nothing.
  return vars[counter.var].range.hi >= INT32_MAX / 2 &&
         llvm::any_of(used, isOpen);
}

// `%a[%i * 32 + %j]` races if `%j` may pass 32, but its caller knows better. So
// a loop of unknown length that feeds a subscript gets only two iterations.
Solution TwoRuns::solveForAnyCaller(Budget &budget) {
  Solution solution = solve(budget);
  if (solution.verdict != Verdict::Found)
    return solution;
  const VarTable &vars = model.vars;
  SmallVector<Var> used = vars.collectVars(subscripts);
  SmallVector<Linear> areShort;
  for (auto [run, innermost] : llvm::enumerate(scopes))
    for (const Scope *scope = innermost; scope; scope = scope->parent)
      for (const Counter &counter : scope->counters)
        if (llvm::is_contained(used, counter.var) &&
            hasUnknownLength(vars, counter))
          areShort.push_back(run == 0 ? counter.isShort
                                      : inSecond(counter.isShort));
  if (std::optional<Var> symbol = findSteeringSymbol(areShort))
    return {.verdict = Verdict::Unknown, .obstacle = symbol};
  if (areShort.empty())
    return solution;
  solution = solve(budget, areShort);
  if (solution.verdict == Verdict::Found)
    conditions.append(areShort);
  if (solution.verdict != Verdict::Absent)
    return solution;
  solution = {.verdict = Verdict::Unknown};
  for (Var var : vars.collectVars(areShort))
    if (vars[var].value)
      solution.obstacle = var;
  return solution;
}

/// Whether `buffer` is memory of its own, and not just a name for some.
static bool isDistinctBuffer(Value buffer) {
  return getBufferKind(buffer) != BufferKind::Unknown;
}

/// Whether two origins are one memref, or are wherever they share memory.
static bool haveSameSubscripts(Value a, Value b) {
  return isSameBuffer(a, b) || getOverlap(a, b) == Overlap::SameOrApart;
}

/// Whether both runs see the same memory in two values.
static bool isSameMemref(IndexModel &model, Value a, Value b,
                         unsigned sharedDepth) {
  if (a == b && model.getScope(a.getParentBlock()).depth <= sharedDepth)
    return true;
  if (a == b && getAlignmentOfView(a))
    return isSameMemref(model, getViewSource(a), getViewSource(a), sharedDepth);
  Operation *x = a.getDefiningOp(), *y = b.getDefiningOp();
  if (!x || !y)
    return isDistinctBuffer(a) && haveSameSubscripts(a, b);
  if (x->getName() != y->getName() || a.getType() != b.getType())
    return false;
  bool isDeclared = isDeclaredBuffer(a) && isSameBuffer(a, b);
  if (!isa<memref::ViewOp>(x) && !isDeclared)
    return getBufferKind(a) != BufferKind::Allocation && isDistinctBuffer(a) &&
           isSameBuffer(a, b);
  for (auto [left, right] : llvm::drop_begin(
           llvm::zip(x->getOperands(), y->getOperands()), isDeclared ? 0 : 1))
    if (Linear form = model.get(left);
        form != model.get(right) || model.vars.getDepth(form) > sharedDepth)
      return false;
  return isDeclared ||
         isSameMemref(model, x->getOperand(0), y->getOperand(0), sharedDepth);
}

/// The bytes that a memref.view takes of its source.
static std::optional<Interval> getViewedBytes(IndexModel &model, Value memref) {
  auto view = memref.getDefiningOp<memref::ViewOp>();
  std::optional<int64_t> size = getSizeInBytes(memref.getType());
  if (!view || !size || !isDistinctBuffer(view.getSource()))
    return std::nullopt;
  return model.vars.getRange(model.get(view.getByteShift())) +
         Interval{0, std::min(*size - 1, Interval::infinity)};
}

/// Whether each run of `access` that agrees down to `sharedDepth` has allocated
/// the buffer for itself.
static bool isOfOneRun(const Access &access, unsigned sharedDepth) {
  const Scope *own = access.scope;
  if (!access.buffer || own->depth <= sharedDepth)
    return false;
  while (own->depth > sharedDepth + 1)
    own = own->parent;
  return llvm::all_of(findOrigins(access.buffer), [&](Value origin) {
    return getBufferKind(origin) == BufferKind::Allocation &&
           own->getOp()->isProperAncestor(origin.getDefiningOp());
  });
}

/// Whether a loop or a branch may hand what `own` has allocated on to `other`.
static bool isHandedOn(const Access &own, const Access &other,
                       unsigned sharedDepth) {
  return other.buffer && !isOfOneRun(other, sharedDepth) &&
         llvm::any_of(findOrigins(other.buffer), [&](Value origin) {
           return llvm::is_contained(findOrigins(own.buffer), origin);
         });
}

BufferRelation loopmap::relateBuffers(IndexModel &model, const Access &a,
                                      const Access &b, unsigned sharedDepth) {
  // Each run of an scf.forall fills tensors of its own.
  for (Value buffer : {a.buffer, b.buffer})
    if (buffer && isa<TensorType>(buffer.getType()))
      return a.buffer == b.buffer &&
                     model.getScope(buffer.getParentBlock()).depth <=
                         std::max(sharedDepth, sharedDepth + 1)
                 ? BufferRelation::Comparable
                 : BufferRelation::Apart;
  for (auto [own, other] : {std::pair(&a, &b), std::pair(&b, &a)})
    if (isOfOneRun(*own, sharedDepth) && !isHandedOn(*own, *other, sharedDepth))
      return BufferRelation::Apart;
  if (!mayAlias(a.buffer, b.buffer, ArgumentAliasing::None))
    return BufferRelation::Apart;
  // No guard tests this, so it is only for loops that are written as parallel.
  if (model.assumesNoOverflow && areDeclaredApart(a.buffer, b.buffer))
    return BufferRelation::Apart;
  if (!a.buffer || !b.buffer || !haveSameSubscripts(a.buffer, b.buffer))
    return BufferRelation::Unknown;
  if (!a.isLocated() || !b.isLocated())
    return BufferRelation::Unknown;
  if (a.resolved.isFlat == b.resolved.isFlat &&
      isSameMemref(model, a.resolved.memref, b.resolved.memref, sharedDepth))
    return BufferRelation::Comparable;
  std::optional<Interval> x = getViewedBytes(model, a.resolved.memref);
  std::optional<Interval> y = getViewedBytes(model, b.resolved.memref);
  return x && y && x->meet(*y).isEmpty() ? BufferRelation::Apart
                                         : BufferRelation::Unknown;
}

UnknownReason loopmap::explainUnknownBuffers(const Access &a, const Access &b) {
  using enum UnknownCause;
  // In a kernel, only the copy of an argument is such an op.
  for (const Access *access : {&a, &b})
    if (Operation *op = access->op; isUnknownOp(op) && op->getNumResults() == 1)
      return {WrittenByValue, op, op->getResult(0)};
  for (const Access *access : {&a, &b})
    if (Operation *op = access->op; !access->buffer)
      return {isa<CallOpInterface>(op) ? UnknownCallee
              : op->getName().getStringRef().starts_with("nvvm.tcgen05.")
                  ? TensorMemory
                  : UnknownEffects,
              op};
  for (const Access *access : {&a, &b})
    if (!access->isLocated() || !access->isExact)
      return {UnknownElements, access->op};
  return {a.resolved.memref == b.resolved.memref ? UnknownMemory : MayOverlap,
          a.op, a.resolved.memref, b.resolved.memref};
}

UnknownReason loopmap::explainUnknown(const IndexModel &model,
                                      const Solution &solution, Operation *op) {
  using enum UnknownCause;
  UnknownReason reason{.cause = HardArithmetic,
                       .op = op,
                       .awaitsSolver =
                           solution.limit == Solution::Limit::QuickTiers};
  if (solution.limit == Solution::Limit::SolverMissing) {
    reason.cause = SolverMissing;
  } else if (!solution.obstacle && solution.limit == Solution::Limit::Model) {
    reason.cause = UnknownDivisor;
  } else if (solution.obstacle) {
    const VarInfo &info = model.vars[*solution.obstacle];
    Operation *source = info.value ? info.value.getDefiningOp() : nullptr;
    bool isLoaded =
        source && !info.dim && hasEffect<MemoryEffects::Read>(source);
    reason.cause = info.isLaunchSize ? LaunchSize
                   : !info.value     ? UnknownControl
                   : isLoaded        ? LoadedValue
                                     : UnknownValue;
    reason.value = info.value;
    reason.dim = info.dim;
  }
  return reason;
}

std::string loopmap::describeAliasing(const Access &a, const Access &b,
                                      const ValueNames &names) {
  if (isSameBuffer(a.buffer, b.buffer))
    return "";
  return "; a call passes one buffer as both " + names(a.buffer) + " and " +
         names(b.buffer);
}

std::string loopmap::describeSymbols(const IndexModel &model,
                                     const Solution &solution,
                                     const ValueNames &names) {
  SmallVector<std::string> parts;
  for (auto [var, value] : solution.point) {
    const VarInfo &info = model.vars[var];
    std::string name = model.describe(var, names);
    if (info.kind != VarInfo::Kind::Symbol || name.empty())
      continue;
    if (info.value.getType().isInteger(1))
      parts.push_back(name + (value ? " is true" : " is false"));
    else
      parts.push_back(name + " is " + std::to_string(value));
  }
  return parts.empty() ? "" : " when " + llvm::join(parts, " and ");
}
