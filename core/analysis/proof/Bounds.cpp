//===- Bounds.cpp - Accesses outside their memrefs ------------------------===//

#include "core/analysis/proof/Bounds.h"
#include "core/analysis/facts/Buffers.h"
#include "core/analysis/facts/MemoryTypes.h"
#include "core/analysis/facts/PassedValues.h"
#include "core/analysis/proof/AnyLaunch.h"
#include "core/analysis/proof/Conflicts.h"
#include "core/analysis/proof/HiddenControl.h"
#include "core/analysis/proof/Needs.h"
#include "core/analysis/proof/SplitCounters.h"
#include "core/analysis/proof/Witnesses.h"
#include "core/base/ir/DeclaredOps.h"

#include "mlir/Dialect/LLVMIR/LLVMTypes.h"
#include "llvm/Support/FormatVariadic.h"

using namespace loopmap;

namespace {
/// A subscript, and the size that it must stay below.
struct Extent {
  Linear index, size;
  /// `row`, `byte`
  StringRef unit;
  Value memref;
  /// Set if the unit does not tell which dimension it is.
  std::optional<unsigned> dim;
  /// Whether an index past the end is a fault, and not only a doubt.
  bool isBinding = true;
  /// Whether the size is that of the part which one call puts in its buffer.
  bool isPassed = false;
};

/// Checks the subscripts of one access. An `excess` is the condition that a
/// subscript is out of bounds.
class BoundsCheck {
public:
  BoundsCheck(Kernel &kernel, const Access &access, Budget &budget,
              const ValueNames &names, OpenQuestions &open)
      : kernel(kernel), vars(kernel.model.vars), access(access), budget(budget),
        names(names), open(open) {}

  std::optional<OutOfBounds> run();

private:
  void addExtents(const Place &place);
  void addPassedExtent();
  void addExtentOfSource();
  std::optional<OutOfBounds> check(const Extent &extent, const Linear &excess);
  std::optional<OutOfBounds> checkExtents();
  bool isRefuted(const Linear &excess);
  bool dependsOn(ArrayRef<Linear> forms, VarInfo::Kind kind) const;
  UnknownReason explain(const Extent &extent, const Solution &solution);
  bool holdsAtCorner(const Linear &excess, ArrayRef<Linear> related) const;
  /// What it takes for an excess that can happen to happen.
  enum class Cause { Nothing, OwnSize, Caller };
  Cause findCause(const Extent &extent, const Linear &excess) const;
  bool isInFirstBlock(const Solution &solution) const;
  std::string describe(const Extent &extent, const Solution &solution);
  std::optional<OutOfBounds::RaggedTile> findRaggedTile(const Linear &excess);

  Kernel &kernel;
  VarTable &vars;
  const Access &access;
  Budget &budget;
  const ValueNames &names;
  OpenQuestions &open;
  /// Whether only the first element of a vector is being checked, or all.
  enum class Part { Whole, Start, Rest } part = Part::Whole;
  SmallVector<Extent, 4> extents;
  SmallVector<Linear, 8> conditions;
};
} // namespace

/// The cheap test: by ranges alone, or by one bound or guard.
bool BoundsCheck::isRefuted(const Linear &excess) {
  if (vars.getRange(excess).hi < 0)
    return true;
  if (conditions.empty()) {
    access.collectConditions(conditions);
    if (part == Part::Start)
      for (const Linear &element : access.elements)
        conditions.push_back(-element);
  }
  auto refutes = [&](const Linear &condition) {
    return vars.getRange(excess + condition).hi < 0;
  };
  return llvm::any_of(conditions, refutes);
}

/// The open sizes of a launch do not count as symbols here.
bool BoundsCheck::dependsOn(ArrayRef<Linear> forms, VarInfo::Kind kind) const {
  return llvm::any_of(vars.collectVars(forms), [&](Var var) {
    return vars[var].kind == kind && !vars[var].isLaunchSize;
  });
}

/// Whether the excess holds in a first or last iteration, for any sizes. Such
/// an iteration exists whenever any does, if the counters are independent.
bool BoundsCheck::holdsAtCorner(const Linear &excess,
                                ArrayRef<Linear> related) const {
  llvm::SmallDenseMap<Var, SmallVector<const Linear *, 1>> limits;
  for (const Linear &condition : related) {
    unsigned counters = 0;
    for (auto [var, factor] : condition.getTerms()) {
      if (vars[var].kind == VarInfo::Kind::Counter && factor < 0 &&
          ++counters == 1)
        limits[var].push_back(&condition);
      else if (dependsOn(Linear::of(var), VarInfo::Kind::Counter))
        return false;
    }
  }
  // A loop of unknown length may be at fault in its first iteration already.
  return llvm::any_of(std::array{true, false}, [&](bool followsSymbols) {
    Linear corner = excess;
    for (const auto &[var, own] : limits) {
      const Linear &room = *own.front();
      bool takesLast =
          excess.getFactor(var) > 0 && own.size() == 1 &&
          room.getFactor(var) == -1 &&
          (followsSymbols || !dependsOn(room, VarInfo::Kind::Symbol));
      corner = corner.substitute(var, takesLast ? room + Linear::of(var) : 0);
    }
    return vars.getRange(corner).lo >= 0;
  });
}

BoundsCheck::Cause BoundsCheck::findCause(const Extent &extent,
                                          const Linear &excess) const {
  // The conditions that share a counter with the excess, however indirectly.
  SmallVector<Linear, 8> related = {excess}, rest = conditions;
  for (size_t before = 0; before != related.size();) {
    before = related.size();
    SmallVector<Var> known = vars.collectVars(related);
    llvm::erase_if(rest, [&](const Linear &condition) {
      bool isRelated = llvm::any_of(vars.collectVars(condition), [&](Var var) {
        return vars[var].kind == VarInfo::Kind::Counter &&
               llvm::is_contained(known, var);
      });
      if (isRelated)
        related.push_back(condition);
      return isRelated;
    });
  }
  // With a test of its arguments alone, the caller switches the access off. The
  // host's tests only decide whether the kernel runs.
  SmallVector<Linear> onHost;
  kernel.model.getScope(kernel.getRoot()->getBlock()).collectConditions(onHost);
  for (const Linear &condition : rest)
    if (dependsOn(condition, VarInfo::Kind::Symbol) &&
        !dependsOn(condition, VarInfo::Kind::Counter) &&
        !llvm::is_contained(onHost, condition))
      return Cause::Caller;
  ArrayRef<Linear> limits = ArrayRef(related).drop_front();
  if (!dependsOn(related, VarInfo::Kind::Symbol) ||
      holdsAtCorner(excess, limits))
    return Cause::Nothing;

  SmallVector<Var> ofSize = vars.collectVars(extent.size);
  bool isOwn = llvm::all_of(vars.collectVars(related), [&](Var var) {
    return !vars[var].isArgument() || llvm::is_contained(ofSize, var);
  });
  return isOwn && dependsOn(limits, VarInfo::Kind::Symbol) ? Cause::OwnSize
                                                           : Cause::Caller;
}

std::string BoundsCheck::describe(const Extent &extent,
                                  const Solution &solution) {
  Valuation valuation = solution.getValuation(vars);
  auto print = [&](const Linear &form) {
    std::optional<int64_t> value = valuation.getValue(form);
    return value ? std::to_string(*value) : "?";
  };
  std::string worker =
      getWorkerAt(kernel, *access.scope, valuation, names).str();
  StringRef unit = extent.unit;
  std::string memref = names(extent.memref);
  if (extent.dim)
    memref = llvm::formatv("dimension {0} of {1}", *extent.dim, memref);
  std::string text = llvm::formatv(
      "{0} {1} {2} {3} of {4}", worker.empty() ? "the kernel" : worker,
      access.writes ? "writes" : "reads", unit, print(extent.index), memref);
  // The size matters only past the end.
  std::string size = print(extent.size);
  if (extent.isPassed)
    return text + ", and a call passes a view whose buffer ends before " +
           unit.str() + " " + size;
  if (size == "?" || valuation.evaluate(extent.index).hi < 0)
    return text + describeSymbols(kernel.model, solution, names);
  text += ", which has " +
          (extent.dim ? "size " + size
                      : size + " " + unit.str() + (size == "1" ? "" : "s"));
  std::string symbols = describeSymbols(kernel.model, solution, names);
  return symbols.empty() ? text : text + "," + symbols;
}

bool BoundsCheck::isInFirstBlock(const Solution &solution) const {
  Valuation valuation = solution.getValuation(vars);
  Worker worker = getWorkerAt(kernel, *access.scope, valuation, names);
  return llvm::all_of(worker.positions, [](const Worker::Position &position) {
    return position.level != Level::Block || position.str() == "0";
  });
}

std::optional<OutOfBounds::RaggedTile>
BoundsCheck::findRaggedTile(const Linear &excess) {
  SmallVector<std::pair<const Scope *, unsigned>> involved;
  for (const Scope *scope = access.scope; scope; scope = scope->parent)
    for (auto [dim, counter] : llvm::enumerate(scope->counters))
      if (counter.iv && !isa<scf::WhileOp>(scope->getOp()) &&
          excess.getFactor(counter.var) > 0)
        involved.emplace_back(scope, dim);
  if (involved.size() != 2 || involved[0].first == involved[1].first)
    return std::nullopt;
  auto [inner, innerDim] = involved[0];
  auto [outer, outerDim] = involved[1];
  // `exists` is what is left of the outer range after the start of the tile.
  Linear isInRange =
      outer->counters[outerDim].exists - inner->counters[innerDim].index;
  if (vars.getRange(excess + isInRange).hi >= 0)
    return std::nullopt;
  return OutOfBounds::RaggedTile{outer->getOp(), inner->getOp(), outerDim,
                                 innerDim};
}

static UnknownReason explainUnknownExtent(const Access &access, Value memref) {
  using enum UnknownCause;
  bool isThroughPointer = llvm::any_of(access.op->getOperandTypes(),
                                       llvm::IsaPred<LLVM::LLVMPointerType>);
  return {memref.getDefiningOp<memref::CollapseShapeOp>() ? MaybeGaps
          : isThroughPointer && getBufferKind(memref) == BufferKind::Argument
              ? BarePointer
              : UnknownExtent,
          access.op, memref};
}

/// Why an excess that was not ruled out is not a fault either.
UnknownReason BoundsCheck::explain(const Extent &extent,
                                   const Solution &solution) {
  if (solution.verdict == Verdict::Unknown)
    return explainUnknown(kernel.model, solution, access.op);
  if (!access.isExact && isa<VectorType>(extent.memref.getType()))
    return {UnknownCause::PastVector, access.op, extent.memref};
  if (!access.isExact && !dependsOn(extent.size, VarInfo::Kind::Symbol))
    return explainUnknownBuffers(access, access);
  if (part == Part::Rest)
    return {UnknownCause::ReadsPastEnd, access.op, extent.memref};
  SmallVector<Var> used = vars.collectVars({extent.index, extent.size});
  llvm::append_range(used, llvm::make_first_range(solution.point));
  for (Var var : used)
    if (vars[var].isArgument())
      return {UnknownCause::Argument, access.op, vars[var].value, Value(),
              vars[var].dim};
  return explainUnknownExtent(access, extent.memref);
}

std::optional<OutOfBounds> BoundsCheck::check(const Extent &extent,
                                              const Linear &excess) {
  if (isRefuted(excess))
    return std::nullopt;
  bool isBinding = access.isExact && extent.isBinding && part != Part::Rest;
  Cause cause = isBinding ? findCause(extent, excess) : Cause::Caller;
  // Other calls may pass other views, with the arguments that suit them.
  if (extent.isPassed && cause != Cause::Nothing)
    return std::nullopt;
  if (budget.onlySearches()
          ? cause != Cause::Nothing
          : cause == Cause::Caller && open.getReason().isFinal() &&
                findPassedValues(vars, conditions).empty() &&
                findPassedValues(vars, excess).empty())
    return std::nullopt;
  if (getRangeByDigits(vars, excess).hi < 0)
    return std::nullopt;
  SmallVector<Linear> facts;
  kernel.model.collectFacts(access.op, facts);
  if (cause == Cause::Caller && facts.empty() &&
      open.addPlainNeed(conditions, excess))
    return std::nullopt;
  FaultQuery query{.fault = {conditions.begin(), conditions.end()}};
  query.fault.push_back(excess);
  addRelatedFacts(vars, facts, query.fault);
  query.reach = query.fault;
  query.reach.erase(query.reach.begin() + conditions.size());
  if (dependsOn(excess, VarInfo::Kind::Product) &&
      BoundProver(vars, query.reach)
          .prove(Polynomial::expand(vars, negateCondition(excess))))
    return std::nullopt;

  // An empty buffer makes a poor witness.
  FaultQuery plain = query;
  if (cause == Cause::OwnSize)
    plain.require(extent.size - 1);
  Solution solution = solve(vars, plain.fault, budget);
  if (cause == Cause::OwnSize && solution.verdict == Verdict::Absent) {
    cause = Cause::Caller;
    plain.fault.back() = vars.isEqual(extent.size, 0);
    solution = solve(vars, plain.fault, budget);
  }
  if (solution.verdict == Verdict::Absent)
    return std::nullopt;
  if (cause != Cause::Caller)
    solution = solveForAnyLaunch(kernel, plain, std::move(solution), budget);
  // A compiler that tiles reads a block's id also where one tile covers all.
  if (solution.verdict == Verdict::Found && findDeclaredSlice(access.op) &&
      !isInFirstBlock(solution))
    if (auto sizes = getSmallestLaunch(kernel, plain.fault); !sizes.empty())
      solution = {.verdict = Verdict::Unknown, .obstacle = sizes.back().first};
  bool isOpen = solution.verdict == Verdict::Unknown || cause == Cause::Caller;
  if (isOpen && extent.isPassed)
    return std::nullopt;
  std::optional<Solution> called = isOpen && isBinding
                                       ? solveForCallers(kernel, query, budget)
                                       : std::nullopt;
  if (isOpen && !called)
    open.add(explain(extent, solution), query, excess);
  else if (Operation *unknown = findHiddenExit(kernel, access.op))
    open.add({UnknownCause::HiddenControl, unknown});
  else if (called)
    return OutOfBounds{access.op,
                       describe(extent, *called) + ", as a call passes",
                       findRaggedTile(excess), /*dependsOnSize=*/false,
                       isInFirstBlock(*called)};
  else
    return OutOfBounds{access.op, describe(extent, solution),
                       findRaggedTile(excess), cause == Cause::OwnSize,
                       isInFirstBlock(solution)};
  return std::nullopt;
}

void BoundsCheck::addExtents(const Place &place) {
  size_t rank = place.subscripts.size();
  for (auto [dim, index] : llvm::enumerate(place.subscripts))
    extents.push_back({index, kernel.model.getSize(place.memref, dim),
                       rank == 1  ? "element"
                       : rank > 2 ? "index"
                       : dim == 0 ? "row"
                                  : "column",
                       place.memref,
                       rank > 2 ? std::optional<unsigned>(dim) : std::nullopt});
}

/// Follows the extents of the resolved place.
void BoundsCheck::addPassedExtent() {
  const Place &place = access.resolved;
  auto end = getPassedFit(place.memref).end;
  // What is compiled serves all callers.
  if (!end || end->first >= place.subscripts.size() || budget.onlySearches())
    return;
  Extent extent =
      ArrayRef(extents).take_back(place.subscripts.size())[end->first];
  extent.size = end->second;
  extent.isPassed = true;
  extents.push_back(std::move(extent));
}

/// An empty global in workgroup memory names the bytes that the launch adds.
static std::optional<Linear> getAddedBytes(Kernel &kernel, Value memref) {
  gpu::LaunchOp launch = kernel.getLaunch();
  if (!launch || !launch.getDynamicSharedMemorySize() ||
      getBufferKind(memref) != BufferKind::Global ||
      !isWorkgroupMemory(memref.getType()) ||
      getSizeInBytes(memref.getType()) != 0)
    return std::nullopt;
  return kernel.model.get(Value(launch.getDynamicSharedMemorySize()));
}

/// For a view that gives its memory another shape or type.
void BoundsCheck::addExtentOfSource() {
  IndexModel &model = kernel.model;
  const Place &place = access.resolved;
  auto type = cast<MemRefType>(place.memref.getType());
  auto view = place.memref.getDefiningOp<memref::ViewOp>();
  std::optional<int64_t> bytes = getSizeInBytes(type.getElementType());
  if (place.isFlat && !view
          ? !type.getLayout().isIdentity() || getViewSource(place.memref)
          : !view || !bytes) {
    open.add(explainUnknownExtent(access, place.memref));
  } else if (!view) {
    Linear count = 1;
    for (unsigned dim : llvm::seq(type.getRank()))
      count = vars.multiply(count, model.getSize(place.memref, dim));
    // The type of an argument may only stand for a pointer.
    BufferKind kind = getBufferKind(place.memref);
    if (std::optional<Linear> added = getAddedBytes(kernel, place.memref);
        added && bytes > 0)
      count = vars.floorDiv(*added, *bytes);
    extents.push_back(
        {place.subscripts.front(), count, bytes == 1 ? "byte" : "element",
         place.memref, std::nullopt,
         kind != BufferKind::Argument && kind != BufferKind::Unknown});
  } else {
    Linear element;
    for (auto [dim, index] : llvm::enumerate(place.subscripts))
      element = dim == 0
                    ? index
                    : vars.multiply(element, model.getSize(view, dim)) + index;
    Linear first = element * *bytes + model.get(Value(view.getByteShift()));
    for (const Linear &byte : {first + (*bytes - 1), first})
      extents.push_back({byte,
                         getAddedBytes(kernel, view.getSource())
                             .value_or(model.getSize(view.getSource(), 0)),
                         "byte", view.getSource()});
  }
}

std::optional<OutOfBounds> BoundsCheck::checkExtents() {
  conditions.clear();
  for (const Extent &extent : extents)
    for (const Linear &excess :
         {extent.index - extent.size, negateCondition(extent.index)})
      if (std::optional<OutOfBounds> found = check(extent, excess))
        return found;
  return std::nullopt;
}

std::optional<OutOfBounds> BoundsCheck::run() {
  if (!access.isLocated()) {
    open.add(explainUnknownBuffers(access, access));
    return std::nullopt;
  }
  const Place &resolved = access.resolved;
  if (!access.written.isFlat)
    addExtents(access.written);
  if (!resolved.isFlat && resolved.memref != access.written.memref)
    addExtents(resolved);
  if (!resolved.isFlat)
    addPassedExtent();
  if (resolved.isFlat || resolved.memref != access.buffer)
    addExtentOfSource();
  if (access.op->getName().getStringRef() != "vector.load")
    return checkExtents();
  // MLIR leaves it to the target what a vector.load past the end does. So that
  // is no fault, and it is not in bounds either.
  part = Part::Start;
  if (std::optional<OutOfBounds> found = checkExtents())
    return found;
  part = Part::Rest;
  return checkExtents();
}

/// A loop or a select hides which view an access goes through. It is in bounds
/// if each view that may come that way lies within its own buffer.
static void checkIncomingViews(Kernel &kernel, const Access &access,
                               DenseSet<Value> &checked, Budget &budget,
                               const ValueNames &names, OpenQuestions &open) {
  SmallVector<Value> worklist = {access.buffer};
  while (!worklist.empty()) {
    Value memref = worklist.pop_back_val();
    if (!checked.insert(memref).second)
      continue;
    if (!getViewSource(memref)) {
      worklist.append(getIncoming(memref));
      continue;
    }
    Access whole = getWholeAccess(kernel.model, memref.getDefiningOp(), memref);
    UnknownReason inner;
    OpenQuestions ofView(kernel, budget, inner);
    if (BoundsCheck(kernel, whole, budget, names, ofView).run())
      inner = {UnknownCause::ViewPastEnd};
    if (inner)
      open.add({.cause = UnknownCause::ViewPastEnd,
                .op = access.op,
                .value = memref,
                .other = whole.buffer,
                .needs = inner.needs,
                .awaitsSolver = inner.awaitsSolver});
    worklist.push_back(whole.buffer);
  }
}

/// The type of a memref from another function does not show that it may be a
/// view which leaves its buffer.
static void checkOrigins(const Kernel &kernel,
                         function_ref<ViewFit(Value)> findFit,
                         BoundsReport &report) {
  DenseSet<Value> buffers, origins;
  for (const Access &access : kernel.accesses) {
    if (!access.buffer || !isa<BaseMemRefType>(access.buffer.getType()) ||
        !buffers.insert(access.buffer).second)
      continue;
    for (Value origin : findOrigins(access.buffer)) {
      ViewFit::Kind kind = origins.insert(origin).second ? findFit(origin).kind
                                                         : ViewFit::Inside;
      if (kind == ViewFit::MayOverrun)
        report.doubt.add({UnknownCause::GivenPastEnd, access.op, origin});
      else if (kind == ViewFit::MayBeShifted)
        report.doubt.add({UnknownCause::MaybeMisaligned, access.op, origin});
      else if (kind == ViewFit::AssumedInside)
        report.assumedInside.push_back(origin);
    }
  }
}

BoundsReport loopmap::findOutOfBounds(Kernel &kernel, const ValueNames &names,
                                      Budget budget,
                                      function_ref<ViewFit(Value)> findFit) {
  constexpr size_t maxFindings = 8;
  BoundsReport report;
  OpenQuestions open(kernel, budget, report.doubt);
  std::vector<OutOfBounds> &faults = report.faults;
  DenseSet<Value> checked;
  for (const Access &access :
       llvm::concat<const Access>(kernel.accesses, kernel.unshared)) {
    if (budget.isSpent())
      open.add({UnknownCause::TooLarge});
    if (faults.size() == maxFindings || budget.isSpent())
      break;
    if (faults.empty() || faults.back().op != access.op)
      if (auto found = BoundsCheck(kernel, access, budget, names, open).run())
        faults.push_back(std::move(*found));
    if (access.buffer && isa<BaseMemRefType>(access.buffer.getType()) &&
        getBufferKind(access.buffer) == BufferKind::Unknown &&
        !budget.onlySearches() && !report.doubt.isFinal())
      checkIncomingViews(kernel, access, checked, budget, names, open);
  }
  if (!budget.onlySearches())
    checkOrigins(kernel, findFit, report);
  return report;
}
