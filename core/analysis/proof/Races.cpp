//===- Races.cpp - Data races and divergent barriers in a kernel ----------===//
//
// A race is between two iterations of one parallel loop, within one iteration
// of the loops around it. A launch counts as one loop over its six ids.
//
//===----------------------------------------------------------------------===//

#include "core/analysis/proof/Races.h"
#include "core/analysis/facts/Addresses.h"
#include "core/analysis/facts/Arguments.h"
#include "core/analysis/facts/Buffers.h"
#include "core/analysis/proof/AnyLaunch.h"
#include "core/analysis/proof/Conflicts.h"
#include "core/analysis/proof/EqualDigits.h"
#include "core/analysis/proof/HiddenControl.h"
#include "core/analysis/proof/Needs.h"
#include "core/analysis/proof/Phases.h"
#include "core/analysis/proof/Pigeonhole.h"
#include "core/analysis/proof/Sources.h"
#include "core/analysis/proof/SplitCounters.h"
#include "core/analysis/proof/Witnesses.h"
#include "core/base/ir/DeclaredOps.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/Support/FormatVariadic.h"

using namespace loopmap;

/// The condition that the runs differ in one of `forms`.
static Linear differInAny(VarTable &vars, TwoRuns &runs,
                          ArrayRef<Linear> forms) {
  Linear any = -1;
  for (const Linear &form : forms)
    any = vars.max(any, negateCondition(vars.isEqual(runs.getChange(form), 0)));
  return any;
}

namespace {
/// Two accesses, the first a write, in different iterations of a loop.
struct Suspect {
  const Access &write, &other;
  const Scope &loop;
  unsigned dim = 0;
  SmallVector<Var> equal;
  /// If set, the first form in one run must differ from the second in the
  /// other.
  std::optional<std::pair<Linear, Linear>> unequal;
};

class RaceFinder {
public:
  RaceFinder(Kernel &kernel, const ValueNames &names, Budget budget,
             bool skipsWorkgroup)
      : kernel(kernel), model(kernel.model), names(names), budget(budget),
        skipsWorkgroup(skipsWorkgroup) {}

  RaceReport run();

private:
  ArrayRef<const Access *> findRivals(const Access &write);
  void checkWrite(const Access &write);
  void checkPair(const Access &write, const Access &other);
  SmallVector<unsigned, 6> orderDims(const Scope &loop) const;
  void checkLoop(Suspect suspect);
  void checkDim(const Suspect &suspect);
  void checkInBlock(Suspect suspect, Phase phase);
  void checkPhase(const Suspect &suspect, const Phase &phase,
                  ArrayRef<Linear> threadIds);
  std::optional<SmallVector<Linear, 0>>
  findStoredSources(const Suspect &suspect);
  Operation *findBarrierPlace(const Suspect &suspect, const Phase &phase);
  UnknownReason findWiderMeaning(const Suspect &suspect) const;
  UnknownReason findExcuse(const Suspect &suspect, const Phase &phase);
  Value findSparingArgument(const FaultQuery &query, bool isForAnyCaller);
  void recordRace(const Suspect &suspect, const Phase &phase, TwoRuns &runs,
                  Solution solution);
  void checkCrowding(const Access &write);
  bool isLeftOut(const Access &access) const {
    return kernel.isThreadPrivate(access) ||
           ((skipsWorkgroup || access.isAsync()) && access.isWorkgroup());
  }
  bool isSettled() const {
    return budget.isSpent() || (found && !found->storesSameValue);
  }

  Kernel &kernel;
  IndexModel &model;
  const ValueNames &names;
  Budget budget;
  bool skipsWorkgroup;
  RaceReport report;
  OpenQuestions open{kernel, budget, report.doubt};
  SplitCounters digits{kernel};
  /// Whether the elements of the write in hand depend on what is not modelled.
  bool isScattered = false;
  /// The worst race so far of the write in hand.
  std::optional<Race> found;
  /// By buffer, the shared accesses that may be to it.
  DenseMap<Value, SmallVector<const Access *, 0>> rivals;
};
} // namespace

/// What the stored value comes from, if both accesses store the same thing.
std::optional<SmallVector<Linear, 0>>
RaceFinder::findStoredSources(const Suspect &suspect) {
  auto getInputs = [](const Access &access) {
    // A store names its value before the memref, and its indices after it.
    return access.op->getOperands().take_front(
        llvm::find_if(access.op->getOperands(),
                      [&](Value operand) {
                        return operand == access.written.memref ||
                               findAddressedMemref(operand) ==
                                   access.written.memref;
                      }) -
        access.op->operand_begin());
  };
  const Access &a = suspect.write, &b = suspect.other;
  OperandRange inputs = getInputs(a);
  if (a.reads || b.reads || inputs.empty() ||
      getInputs(b).size() != inputs.size())
    return std::nullopt;
  bool isUniform = true;
  for (auto [x, y] : llvm::zip(inputs, getInputs(b))) {
    Attribute left, right;
    matchPattern(x, m_Constant(&left));
    matchPattern(y, m_Constant(&right));
    if (x != y && (!left || left != right))
      return std::nullopt;
    isUniform &= !isa<ShapedType>(x.getType()) ||
                 isa_and_nonnull<SplatElementsAttr>(left);
  }
  // A body computes each element, and may use values from around it.
  SetVector<Value> used(inputs.begin(), inputs.end());
  for (Operation *op : {a.op, b.op}) {
    getUsedValuesDefinedAbove(op->getRegions(), used);
    isUniform &= op->getNumRegions() == 0 ||
                 op->getName().getStringRef() == "linalg.fill";
  }
  if (!isUniform && a.op != b.op)
    return std::nullopt;
  auto sources =
      findSources(kernel, used.getArrayRef(), MemoryTrust::SameElement, a.op);
  if (sources && !isUniform)
    sources->append(a.elements);
  return sources;
}

Operation *RaceFinder::findBarrierPlace(const Suspect &suspect,
                                        const Phase &phase) {
  const Scope *home =
      &findCommonScope(*suspect.write.scope, *suspect.other.scope);
  if (!kernel.getProcessor(suspect.loop, suspect.dim).isInBlock() ||
      (suspect.other.writes && !phase.differing))
    return nullptr;
  // Between two turns of a loop, it goes into the body of that loop.
  while (phase.differing && home != &suspect.loop &&
         (home->counters.empty() ||
          home->counters.front().var != *phase.differing))
    home = home->parent;
  if (phase.differing && home == &suspect.loop)
    return nullptr;
  // All threads must reach it.
  for (const Scope *scope = home; scope != &suspect.loop; scope = scope->parent)
    for (Var var : model.vars.collectVars(scope->conditions))
      if (!model.vars[var].isDerived() &&
          model.vars[var].depth >= suspect.loop.depth &&
          (scope->counters.empty() || var != scope->counters.front().var))
        return nullptr;
  Operation *x = home->block->findAncestorOpInBlock(*suspect.write.op);
  Operation *y = home->block->findAncestorOpInBlock(*suspect.other.op);
  if (phase.differing)
    return x->isBeforeInBlock(y) ? x : y;
  return x == y ? nullptr : (x->isBeforeInBlock(y) ? y : x);
}

/// Other projects' compilers keep ops on whole tiles until late, beside ops
/// that each thread runs for itself.
static bool isOnTileOfOtherProject(Operation *op, Operation *kernel) {
  bool isOnTile =
      op->getName().getDialectNamespace() == "linalg" ||
      isa<memref::CopyOp>(op) || findDeclaredSlice(op) ||
      (isa<vector::TransferWriteOp>(op) &&
       holdsOp(kernel,
               llvm::IsaPred<vector::ContractionOp, vector::MultiDimReductionOp,
                             vector::ReductionOp>));
  return isOnTile && holdsOp(kernel, [](Operation *inner) {
           return findDeclaration(inner).has_value();
         });
}

/// Some hand-written code is meant for a warp or a block as a whole, and a
/// later pass shares it out. Gives the sign of that, for a write that all make
/// alike.
UnknownReason RaceFinder::findWiderMeaning(const Suspect &suspect) const {
  Operation *write = suspect.write.op;
  if (getSpace(suspect.write.buffer.getType()) == Space::Private &&
      llvm::any_of(findOrigins(suspect.write.buffer), [](Value origin) {
        Operation *owner = origin.getDefiningOp();
        return !(owner ? owner : origin.getParentBlock()->getParentOp())
                    ->isRegistered();
      }))
    return {UnknownCause::OwnCopies, write, suspect.write.buffer};
  if (kernel.getNest() ||
      !kernel.getProcessor(suspect.loop, suspect.dim).isInBlock())
    return {};
  for (Operation *op : {write, suspect.other.op})
    if (isOnTileOfOtherProject(op, kernel.getRoot()))
      return {UnknownCause::MeantForWhom, op};
  if (any(kernel.uniformity.getOfOperands(write) & Variation::Lanes))
    return {};
  if (isa<vector::TransferWriteOp>(write) &&
      holdsOp(kernel.getRoot(), llvm::IsaPred<vector::ContractionOp>))
    return {UnknownCause::VectorsOfWarp, write};
  for (const Access &access : kernel.accesses)
    if (!access.buffer && access.op->getNumResults() != 0)
      return {UnknownCause::MeantForWhom, access.op};
  return {};
}

/// Why two runs that meet in an element may still not race.
UnknownReason RaceFinder::findExcuse(const Suspect &suspect,
                                     const Phase &phase) {
  const Access &write = suspect.write, &other = suspect.other;
  if (!write.isExact || !other.isExact)
    return explainUnknownBuffers(write, other);
  // Slices of a tensor are joined after the loop, where nothing can order them.
  if (isa<tensor::ParallelInsertSliceOp>(write.op) &&
      isa<tensor::ParallelInsertSliceOp>(other.op))
    return {};
  if (Operation *unknown = findHiddenOrder(kernel, write.op, other.op))
    return {UnknownCause::HiddenControl, unknown};
  if (phase.mayBeOrdered || kernel.mayLock())
    return {UnknownCause::MaybeOrdered, write.op};
  // A caller that launches a kernel which ignores y and z passes 1 for them.
  Var counter = suspect.loop.counters[suspect.dim].var;
  if (!kernel.getNest() && suspect.dim % 3 != 0 &&
      !model.vars[counter].range.isBounded() &&
      llvm::none_of(kernel.accesses, [&](const Access &access) {
        return llvm::is_contained(
            model.vars.collectVars(access.resolved.subscripts), counter);
      }))
    return {UnknownCause::LaunchSize, write.op};
  return findWiderMeaning(suspect);
}

/// It is not known which call passes one buffer twice. So a race between the
/// two must happen with what any call passes. Gives an argument with which it
/// may not, or null.
Value RaceFinder::findSparingArgument(const FaultQuery &query,
                                      bool isForAnyCaller) {
  VarTable &vars = model.vars;
  for (Var var : vars.collectVars(query.fault)) {
    if (!vars[var].isArgument() || vars[var].dim)
      continue;
    Value argument = vars[var].value;
    std::optional<Extremes> ends = getPassedExtremes(argument);
    if (std::optional<int64_t> constant = getPassedConstant(argument))
      ends = {*constant, *constant};
    else if (!isForAnyCaller)
      return argument;
    else if (argument.getType().isInteger(1))
      ends = {vars[var].range.lo, vars[var].range.hi};
    // A witness for one caller has the constants in it already.
    if (!ends || !isForAnyCaller)
      continue;
    for (int64_t end : {ends->first, ends->second})
      if (solve(vars, query.specialize(vars, {{var, end}}).fault, budget)
              .verdict != Verdict::Found)
        return argument;
  }
  return {};
}

void RaceFinder::checkPhase(const Suspect &suspect, const Phase &phase,
                            ArrayRef<Linear> threadIds) {
  const Access &write = suspect.write, &other = suspect.other;
  const Counter &counter = suspect.loop.counters[suspect.dim];
  unsigned depth = suspect.loop.depth - 1;
  SmallVector<Var> equal = suspect.equal;
  equal.append(phase.equal);
  if (!deduceEqualVars(model.vars, write, other, depth, equal) ||
      llvm::is_contained(equal, counter.var) ||
      (phase.differing && llvm::is_contained(equal, *phase.differing)))
    return;

  TwoRuns runs(model, depth, equal, getSourceFinder(kernel));
  runs.requireMeeting(write, other);
  for (const Linear &condition : phase.conditions[0])
    runs.require(condition);
  for (const Linear &condition : phase.conditions[1])
    runs.require(runs.inSecond(condition));
  if (phase.differing) {
    Linear lead = runs.getChange(Linear::of(*phase.differing));
    if (phase.lead.lo > -Interval::infinity)
      runs.require(lead - phase.lead.lo);
    if (phase.lead.hi < Interval::infinity)
      runs.require(-lead + phase.lead.hi);
  }
  if (!threadIds.empty())
    runs.require(differInAny(model.vars, runs, threadIds));
  if (suspect.unequal)
    runs.require(negateCondition(model.vars.isEqual(
        suspect.unequal->first, runs.inSecond(suspect.unequal->second))));
  // For one access against itself, the order of the threads is immaterial.
  Linear distance = runs.getChange(Linear::of(counter.var));
  runs.require(&write == &other ? distance - 1
                                : model.vars.max(distance - 1, -distance - 1));

  // The search below keeps loops short, and the calls need not.
  std::optional<FaultQuery> ofTwoNames;
  if (!isSameBuffer(write.buffer, other.buffer))
    ofTwoNames = runs.getQuery();
  Solution solution = runs.solveForAnyCaller(budget);
  if (solution.verdict == Verdict::Absent)
    return;
  FaultQuery query = runs.getQuery();
  solution = solveForAnyLaunch(kernel, query, std::move(solution), budget);
  bool isForAnyCaller = solution.verdict == Verdict::Found;
  if (!isForAnyCaller) {
    if (std::optional<Solution> called =
            solveForCallers(kernel, query, budget)) {
      solution = *called;
      for (auto [var, value] : solution.point)
        if (model.vars[var].isArgument())
          runs.requireZero(Linear::of(var) - value);
    }
  }
  UnknownReason reason = solution.verdict == Verdict::Unknown
                             ? explainUnknown(model, solution, write.op)
                             : findExcuse(suspect, phase);
  if (!reason && ofTwoNames)
    if (Value argument = findSparingArgument(*ofTwoNames, isForAnyCaller))
      reason = {UnknownCause::Argument, write.op, argument};
  isScattered |= solution.verdict == Verdict::Unknown && solution.obstacle &&
                 model.vars[*solution.obstacle].kind == VarInfo::Kind::Opaque;
  if (reason.cause == UnknownCause::LoadedValue)
    reason.cause = UnknownCause::LoadedTarget;
  if (reason)
    return open.add(std::move(reason), query);
  for (auto [var, size] : getSmallestLaunch(kernel, query.fault))
    runs.requireZero(Linear::of(var) - size);
  recordRace(suspect, phase, runs, std::move(solution));
}

void RaceFinder::recordRace(const Suspect &suspect, const Phase &phase,
                            TwoRuns &runs, Solution solution) {
  const Access &write = suspect.write, &other = suspect.other;
  const Counter &counter = suspect.loop.counters[suspect.dim];
  Race race{write.op, other.op, "", suspect.loop.getOp(), suspect.dim};
  Verdict valuesDiffer = Verdict::Found;
  if (auto sources = findStoredSources(suspect)) {
    Solution differing =
        runs.solve(budget, differInAny(model.vars, runs, *sources));
    valuesDiffer = differing.verdict;
    // Symbols that only the values depend on would clutter the witness.
    llvm::erase_if(differing.point, [&](auto entry) {
      return model.vars[entry.first].kind == VarInfo::Kind::Symbol &&
             !llvm::is_contained(llvm::make_first_range(solution.point),
                                 entry.first);
    });
    if (valuesDiffer == Verdict::Found)
      solution = differing;
  }
  auto [first, second] =
      getWorkers(kernel, runs, solution, *write.scope, *other.scope, names);
  Valuation valuation = solution.getValuation(model.vars);
  std::string element = describeElement(write.resolved, valuation, names);
  std::string one = describeWorker(first), another = describeWorker(second),
              both = describeBoth(first, second);
  if (kernel.isForeign(suspect.loop)) {
    auto describe = [&](const Linear &index) {
      return "the iteration with " + names(counter.iv) + " = " +
             std::to_string(valuation.getValue(index).value_or(0));
    };
    one = describe(counter.index);
    another = describe(runs.inSecond(counter.index));
    both = one + " and " + another;
  }
  race.witness = other.writes ? both + " both write " + element
                              : one + " writes " + element + " while " +
                                    another + " reads it";
  if (kernel.getProcessor(suspect.loop, suspect.dim).isSequential() &&
      !kernel.isForeign(suspect.loop))
    race.witness += ", in different iterations of " + names(counter.iv);
  race.witness += describeSymbols(model, solution, names);
  race.witness += describeAliasing(write, other, names);
  race.storesSameValue = valuesDiffer != Verdict::Found;
  if (race.storesSameValue)
    race.witness += valuesDiffer == Verdict::Absent
                        ? "; they store the same value"
                        : "; they may store the same value";
  race.spansBlocks =
      !kernel.getProcessor(suspect.loop, suspect.dim).isInBlock();
  race.barrierPlace = findBarrierPlace(suspect, phase);
  if (!found || !race.storesSameValue)
    found = std::move(race);
}

void RaceFinder::checkCrowding(const Access &write) {
  std::optional<Crowding> crowding = findCrowding(kernel, write);
  if (!crowding)
    return;
  Suspect suspect{write, write, *crowding->loop, crowding->dim};
  if (findExcuse(suspect, {}))
    return;
  auto sources = findStoredSources(suspect);
  bool isSame = sources && llvm::all_of(*sources, [&](const Linear &form) {
                  return model.vars.getDepth(form) <=
                         model.getScope(kernel.getRoot()->getBlock()).depth;
                });
  found = {.write = write.op,
           .other = write.op,
           .witness = llvm::formatv(
               "more than {0} threads{1} write to at most {0} elements of {2}, "
               "so two of them write the same one{3}",
               crowding->elements, crowding->spansBlocks ? "" : " of a block",
               names(write.resolved.memref),
               isSame ? "; they store the same value" : ""),
           .loop = crowding->loop->getOp(),
           .dim = crowding->dim,
           .storesSameValue = isSame,
           .spansBlocks = crowding->spansBlocks};
}

/// Whether the grid is one cluster, whose barrier stands between `a` and `b`.
static bool isPartedByCluster(Kernel &kernel, const Access &a,
                              const Access &b) {
  gpu::LaunchOp launch = kernel.getLaunch();
  if (kernel.getNest() || !launch.hasClusterSize())
    return false;
  auto getSizes = [&](gpu::KernelDim3 sizes) {
    return std::array{kernel.model.get(sizes.x), kernel.model.get(sizes.y),
                      kernel.model.get(sizes.z)};
  };
  Block &body = launch.getBody().front();
  return getSizes(*launch.getClusterSizeOperandValues()) ==
             getSizes(launch.getGridSizeOperandValues()) &&
         llvm::any_of(kernel.barriers, [&](Operation *barrier) {
           auto isBefore = [&](const Access &access) {
             return body.findAncestorOpInBlock(*access.op)
                 ->isBeforeInBlock(barrier);
           };
           return barrier->getName().getStringRef() == "nvvm.cluster.wait" &&
                  barrier->getBlock() == &body && isBefore(a) != isBefore(b);
         });
}

void RaceFinder::checkDim(const Suspect &suspect) {
  const Scope &loop = suspect.loop;
  // The distributed counters inside the loop, for each of the accesses.
  std::array<SmallVector<Linear, 0>, 2> ids;
  bool spansBlocks = false;
  for (auto [access, own] :
       llvm::zip(std::array{&suspect.write, &suspect.other}, ids))
    for (const Scope *scope = access->scope; scope != &loop;
         scope = scope->parent)
      for (auto [dim, counter] : llvm::enumerate(scope->counters))
        if (Processor inner = kernel.getProcessor(*scope, dim);
            !inner.isSequential()) {
          own.push_back(Linear::of(counter.var));
          spansBlocks |= inner.isBlock();
        }

  Processor processor = kernel.getProcessor(loop, suspect.dim);
  bool hasSync = kernel.getSync(loop.block, {}, {}) != Sync::None;
  if (kernel.isForeign(loop)) {
    // Nothing says whether its iterations share a barrier, or workgroup memory.
    checkPhase(suspect,
               {.mayBeOrdered = hasSync || suspect.write.isWorkgroup()}, {});
  } else if (processor.isSequential()) {
    // One thread runs its own iterations in order.
    if (ids[0] != ids[1])
      checkPhase(suspect, {.mayBeOrdered = hasSync}, {});
    else if (!ids[0].empty())
      checkPhase(suspect, {.mayBeOrdered = hasSync}, ids[0]);
  } else if (processor.isBlock() || spansBlocks) {
    if (isPartedByCluster(kernel, suspect.write, suspect.other))
      return;
    checkPhase(suspect, {.mayBeOrdered = hasSync && !processor.isBlock()}, {});
  } else {
    for (const Phase &phase :
         findSharedPhases(kernel, loop, suspect.write, suspect.other))
      if (!isSettled())
        checkInBlock(suspect, phase);
  }
}

void RaceFinder::checkInBlock(Suspect suspect, Phase phase) {
  std::optional<Kernel::Cooperation> together =
      kernel.getCooperation(suspect.write, suspect.other);
  if (!together)
    return checkPhase(suspect, phase, {});
  if (together->warp)
    checkPhase(suspect, phase, *together->warp);
  if (!together->positions)
    return;
  // The two positions may belong to one thread, which runs them in order.
  suspect.unequal = together->positions;
  phase.mayBeOrdered = true;
  checkPhase(suspect, phase, {});
}

/// The dimensions whose iterations may run at the same time, finest first.
SmallVector<unsigned, 6> RaceFinder::orderDims(const Scope &loop) const {
  bool isOrdered =
      loop.getOp() == kernel.getLaunch() ||
      (!kernel.holdsDistributedLoop(loop.getOp()) && !kernel.isForeign(loop));
  SmallVector<std::tuple<int, unsigned, unsigned>, 6> ranked;
  for (auto [dim, counter] : llvm::enumerate(loop.counters)) {
    Processor processor = kernel.getProcessor(loop, dim);
    if (!model.vars[counter.var].range.isPoint() &&
        !(processor.isSequential() && isOrdered))
      ranked.emplace_back(processor.isInBlock() ? 0 : 1 + processor.isBlock(),
                          processor.dim, dim);
  }
  llvm::sort(ranked);
  return llvm::map_to_vector<6>(ranked,
                                [](auto entry) { return std::get<2>(entry); });
}

void RaceFinder::checkLoop(Suspect suspect) {
  const Access &write = suspect.write, &other = suspect.other;
  const Scope &loop = suspect.loop;
  BufferRelation relation = relateBuffers(model, write, other, loop.depth - 1);
  if (relation == BufferRelation::Apart)
    return;
  if (write.isWorkgroup() || other.isWorkgroup())
    for (const Scope *scope = &findCommonScope(*write.scope, *other.scope);
         scope != loop.parent; scope = scope->parent)
      for (auto [dim, counter] : llvm::enumerate(scope->counters))
        if (kernel.getProcessor(*scope, dim).isBlock())
          suspect.equal.push_back(counter.var);
  if (relation == BufferRelation::Comparable &&
      !deduceEqualVars(model.vars, write, other, loop.depth - 1, suspect.equal))
    return;

  SmallVector<unsigned, 6> dims = orderDims(loop);
  llvm::erase_if(dims, [&](unsigned dim) {
    return llvm::is_contained(suspect.equal, loop.counters[dim].var);
  });
  if (relation == BufferRelation::Unknown) {
    auto mayMeet = [&](unsigned dim) {
      return !kernel.getProcessor(loop, dim).isInBlock() ||
             kernel.holdsDistributedLoop(loop.getOp()) ||
             !findSharedPhases(kernel, loop, write, other).empty();
    };
    if (!report.doubt.isFinal() && llvm::any_of(dims, mayMeet))
      open.add(explainUnknownBuffers(write, other));
    return;
  }
  // Each case fixes the coarsest dimension in which the iterations differ.
  for (unsigned dim : llvm::reverse(dims))
    suspect.equal.push_back(loop.counters[dim].var);
  for (unsigned dim : dims) {
    suspect.equal.pop_back();
    suspect.dim = dim;
    if (!isSettled())
      checkDim(suspect);
  }
}

void RaceFinder::checkPair(const Access &write, const Access &other) {
  if (!budget.spend(1) || (write.isAtomic && other.isAtomic) ||
      relateBuffers(model, write, other, VarInfo::anyDepth) ==
          BufferRelation::Apart)
    return;
  // A mapped loop in a launch is a kernel of its own.
  if (Operation *nest = kernel.getInnerNest(write.op);
      nest && nest->isAncestor(other.op))
    return;
  if (digits.keepsThreadsApart(write, other))
    return;
  // Where all store one value, a thread that has stored it reads it back.
  if (found && !other.writes && write.scope->holds(*other.scope) &&
      write.op->isBeforeInBlock(
          write.scope->block->findAncestorOpInBlock(*other.op)) &&
      (!write.elements.empty() ||
       write.resolved.subscripts == other.resolved.subscripts))
    return;
  for (const Scope *scope = &findCommonScope(*write.scope, *other.scope);
       scope && !isSettled(); scope = scope->parent)
    if (kernel.isParallel(*scope))
      checkLoop({write, other, *scope});
}

/// The accesses that may meet `write`, in source order.
ArrayRef<const Access *> RaceFinder::findRivals(const Access &write) {
  auto [entry, isNew] = rivals.try_emplace(write.buffer);
  if (isNew && budget.spend(kernel.getAllAccesses().size()))
    for (const Access &other : kernel.getAllAccesses())
      if (mayAlias(write.buffer, other.buffer, ArgumentAliasing::None) &&
          !isLeftOut(other))
        entry->second.push_back(&other);
  ArrayRef<const Access *> all = entry->second;

  // Only threads of one block share workgroup memory. So in a body that each
  // runs once, a barrier parts all before it from all after it.
  const Scope *body = write.scope;
  while (body->parent &&
         !(kernel.isParallel(*body) && !body->counters.empty() &&
           kernel.getProcessor(*body, body->counters.size() - 1).isInBlock()))
    body = body->parent;
  auto isInBody = [&](const Access *access) {
    return body->holds(*access->scope);
  };
  auto repeats = [&](const Scope *scope) {
    for (; scope && kernel.getRoot()->isAncestor(scope->getOp());
         scope = scope->parent)
      for (unsigned dim : llvm::seq(scope->counters.size()))
        if (Processor processor = kernel.getProcessor(*scope, dim);
            processor.isSequential() || (scope != body && !processor.isBlock()))
          return true;
    return false;
  };
  if (!write.isWorkgroup() || all.empty() || !body->parent ||
      !isInBody(all.front()) || !isInBody(all.back()) || repeats(body))
    return all;
  Operation *own = body->block->findAncestorOpInBlock(*write.op);
  auto isParted = [&](const Access *access, bool isBefore) {
    Operation *op = body->block->findAncestorOpInBlock(*access->op);
    Operation *first = isBefore ? op : own, *second = isBefore ? own : op;
    return first->isBeforeInBlock(second) &&
           kernel.getSync(body->block, first, second) >= Sync::Workgroup;
  };
  return {llvm::partition_point(all,
                                [&](const Access *access) {
                                  return isParted(access, /*isBefore=*/true);
                                }),
          llvm::partition_point(all, [&](const Access *access) {
            return !isParted(access, /*isBefore=*/false);
          })};
}

void RaceFinder::checkWrite(const Access &write) {
  // MLIR gives each thread its own, and other compilers give each block one.
  if (!kernel.getNest() && write.isWorkgroup() && isAllocation(write.buffer))
    open.add({UnknownCause::SharedByWhom, write.op, write.buffer});

  // Writes come first, as "both write" is the plainer witness.
  ArrayRef<const Access *> near = findRivals(write);
  for (bool isWrite : {true, false})
    for (const Access *other : near)
      if (other->writes == isWrite && (!isWrite || other >= &write) &&
          !isSettled())
        checkPair(write, *other);
  if (std::exchange(isScattered, false) && !found && !budget.onlySearches())
    checkCrowding(write);
  if (found)
    report.races.push_back(*std::exchange(found, std::nullopt));
}

RaceReport RaceFinder::run() {
  if (!kernel.getRoot()->getRegion(0).hasOneBlock())
    return {.doubt = {UnknownCause::Unstructured}};
  constexpr size_t maxRaces = 8;
  for (const Access &write : kernel.getAllAccesses())
    if (write.writes && !isLeftOut(write) && report.races.size() < maxRaces &&
        !budget.isSpent())
      checkWrite(write);
  if (budget.isSpent())
    open.add({UnknownCause::TooLarge});
  if (kernel.repeatedGridLoop)
    open.add({UnknownCause::RepeatedGridLoop, kernel.repeatedGridLoop});
  return report;
}

RaceReport loopmap::findRaces(Kernel &kernel, const ValueNames &names,
                              Budget budget, bool skipsWorkgroup) {
  return RaceFinder(kernel, names, budget, skipsWorkgroup).run();
}
