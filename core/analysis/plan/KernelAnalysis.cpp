//===- KernelAnalysis.cpp - All that is known of one kernel ---------------===//

#include "core/analysis/plan/KernelAnalysis.h"
#include "core/analysis/facts/Buffers.h"
#include "core/analysis/facts/CallRecords.h"
#include "core/analysis/plan/Planner.h"

using namespace loopmap;

/// Tells the kernel where workers take turns, so that a witness names a worker
/// that the launch has.
static void noteSpreads(const LaunchPlan &plan, Kernel &kernel) {
  for (const auto &loop : plan.nest->loops) {
    for (const Axis &axis : plan[*loop].axes) {
      if (axis.level == Level::Sequential ||
          (!axis.repeats() && axis.dims.size() == 1))
        continue;
      // A dynamic size is at its limit before anyone takes a second turn.
      unsigned hardwareDim = loop->dims[axis.dims.front()].entry.processor.dim;
      int64_t count = axis.count.getConstant().value_or(
          (axis.isInBlock() ? plan.target->maxBlock
                            : plan.target->maxGrid)[std::min(hardwareDim, 2U)]);
      Expr weight = 1;
      const Scope &scope = kernel.model.getScope(loop->getBody());
      for (unsigned dim : axis.dims) {
        if (weight.getConstant() > 0 && count > 0)
          kernel.spreads[scope.counters[dim].var] = {count,
                                                     *weight.getConstant()};
        weight = weight * loop->dims[dim].getTrips();
      }
    }
  }
}

/// Tells the kernel which iterations share a warp, where each has a thread.
static void noteThreadWeights(const LaunchPlan &plan, Kernel &kernel) {
  for (const auto &loop : plan.nest->loops) {
    for (const Axis &axis : plan[*loop].axes) {
      Processor processor = loop->dims[axis.dims.front()].entry.processor;
      if (axis.level < Level::Thread || !axis.isInBlock() || axis.repeats() ||
          loop->mapping->mask)
        continue;
      Expr weight = 1;
      for (unsigned dim : llvm::seq(processor.isLinear ? 0 : processor.dim))
        weight = weight * plan.block[dim].size;
      for (unsigned dim : axis.dims) {
        if (weight.getConstant() && !loop->dims[dim].entry.map)
          kernel.threadWeights
              [kernel.model.getScope(loop->getBody()).counters[dim].var] =
              *weight.getConstant();
        weight = weight * loop->dims[dim].getTrips();
      }
    }
  }
}

static Budget makeBudget(const SolverControl &solver) {
  return Budget(solver.defers ? Budget::Effort::Proof : Budget::Effort::Full,
                solver.isCancelled);
}

KernelAnalysis::KernelAnalysis(const LoopNest &nest, const PlanOptions &options,
                               ValueNames names, ProgramFacts &program,
                               const MemoryLedger *memory)
    : kernel(nest, *options.target), program(program), names(std::move(names)),
      budget(makeBudget(options.solver)),
      plan(std::in_place, nest, *options.target,
           memory ? *memory : MemoryLedger(*options.target, nest.getCode())) {
  program.markArguments();
  Planner(*plan, kernel, options, this->names, program).run();
  noteSpreads(*plan, kernel);
  if (!kernel.warpOps.empty())
    noteThreadWeights(*plan, kernel);
}

KernelAnalysis::KernelAnalysis(gpu::LaunchOp launch, ArrayRef<LoopNest> nests,
                               const PlanOptions &options, ValueNames names,
                               ProgramFacts &program,
                               const MemoryLedger *memory)
    : kernel(launch, nests, *options.target), program(program),
      names(std::move(names)), budget(makeBudget(options.solver)),
      memory(memory ? *memory : MemoryLedger(*options.target, launch)) {
  program.markArguments();
}

/// The loops of a for nest have an order, so any dependence is a race.
static RaceReport reportDependences(const LaunchPlan &plan) {
  RaceReport report;
  for (const auto &[loop, dependence] : plan.dependences) {
    if (dependence.verdict == Verdict::Unknown && !report.doubt)
      report.doubt = dependence.reason;
    if (dependence.verdict == Verdict::Found &&
        !llvm::is_contained(
            llvm::map_range(report.races, std::mem_fn(&Race::write)),
            dependence.write))
      report.races.push_back(
          {dependence.write, dependence.other, dependence.explanation, loop});
  }
  return report;
}

const RaceReport &KernelAnalysis::getRaces() {
  if (races)
    return *races;
  if (plan && plan->nest->getRoot().kind == LoopKind::For)
    return *(races = reportDependences(*plan));
  bool isReplayed = needsReplay(kernel);
  bool skipsWorkgroup = isReplayed && getSync().isOrdered;
  // That asks for the races if it has a fault.
  if (races)
    return *races;
  races = findRaces(kernel, names, budget, skipsWorkgroup);
  // A replay also follows buffers that take turns, and knows that an op of one
  // warp does not order it with the others.
  using enum UnknownCause;
  if (isReplayed || !races->races.empty() ||
      !llvm::is_contained({MaybeOrdered, MayOverlap, UnknownMemory},
                          races->doubt.cause))
    return *races;
  Verdict replayed = getReplays().tryWithout({});
  if (replayed == Verdict::Absent)
    races = findRaces(kernel, names, budget, /*skipsWorkgroup=*/true);
  // Only the solver can tell whether two stores have the same value.
  else if (std::optional<SyncFault> found = getReplays().findRace();
           found && !found->isOfTwoStores)
    races->races.push_back({.write = found->op,
                            .other = found->other,
                            .witness = found->witness,
                            .loop = getReplays().getProgram().body->getOp()});
  return *races;
}

SyncProof &KernelAnalysis::getReplays() {
  if (!replays)
    replays = std::make_unique<SyncProof>(kernel, names);
  return *replays;
}

UnknownReason KernelAnalysis::getWritten(UnknownReason reason) const {
  if (reason.op)
    reason.op = getWritten(reason.op);
  return reason;
}

bool KernelAnalysis::isWholeKernel() const {
  Operation *written = getWritten(kernel.getRoot());
  auto function = dyn_cast<gpu::GPUFuncOp>(written);
  return !isa<FunctionOpInterface>(written) || copy->getSite() ||
         (function && function.isKernel()) || written->hasAttr("gpu.kernel") ||
         written->hasAttr("nvvm.kernel") || written->hasAttr("rocdl.kernel");
}

const SyncReport &KernelAnalysis::getSync() {
  if (sync)
    return *sync;
  // Most kernels have no memory of their own, and pay nothing.
  bool hasOwnMemory =
      llvm::any_of(kernel.getAllAccesses(), [](const Access &access) {
        return access.reads && access.buffer &&
               isa<BaseMemRefType>(access.buffer.getType()) &&
               (getBufferKind(access.buffer) > BufferKind::Global ||
                access.isWorkgroup());
      });
  bool isReplayed = needsReplay(kernel);
  auto getNeeds = [&]() -> ArrayRef<Linear> { return getBounds().doubt.needs; };
  sync = hasOwnMemory || isReplayed
             ? getReplays().prove(isWholeKernel(), budget, getNeeds)
             : SyncReport();
  // What seems unwritten or unordered may be what a race has found already.
  if (!sync->faults.empty() && !getRaces().races.empty())
    llvm::erase_if(sync->faults, [&](const SyncFault &fault) {
      return llvm::any_of(races->races, [&](const Race &race) {
        return fault.kind == SyncFault::Kind::Uninitialized
                   ? !race.storesSameValue
                   : std::minmax(race.write, race.other) ==
                         std::minmax(fault.op, fault.other);
      });
    });
  return *sync;
}

const AlignmentReport &KernelAnalysis::getAlignment() {
  if (!alignment)
    alignment = findMisalignments(kernel, names, budget);
  return *alignment;
}

KernelAnalysis::Outcome KernelAnalysis::getOutcome(Claim claim) {
  using Kind = SyncFault::Kind;
  auto join = [&](const auto &faults, UnknownReason doubt,
                  std::initializer_list<Kind> kinds,
                  const UnknownReason &more) -> Outcome {
    const SyncFault *fault = getSync().find(kinds);
    // The replay knows better what may order two accesses.
    if (more.isFinal() && doubt.cause == UnknownCause::MaybeOrdered)
      doubt = {};
    doubt.add(more);
    return {!faults.empty() ? StringRef(faults.front().witness)
            : fault         ? StringRef(fault->witness)
                            : StringRef(),
            doubts[unsigned(claim)] = std::move(doubt)};
  };
  if (claim == Claim::RaceFree)
    return join(getRaces().races, getRaces().doubt,
                {Kind::Race, Kind::MissingWait}, getSync().raceDoubt);
  if (claim == Claim::BarriersPass)
    return join(getBarriers().divergent, getBarriers().doubt, {Kind::Deadlock},
                getSync().waitDoubt);
  const AlignmentReport &aligned = getAlignment();
  if (getBounds().faults.empty() && !aligned.faults.empty())
    return {aligned.faults.front().witness, getBounds().doubt};
  UnknownReason doubt = getBounds().doubt;
  doubt.add(aligned.doubt);
  // What is read out of bounds has not been written either.
  return join(
      getBounds().faults, doubt, {Kind::Uninitialized, Kind::OutOfBounds},
      getBounds().faults.empty() ? getSync().readDoubt : UnknownReason());
}

const BoundsReport &KernelAnalysis::getBounds() {
  auto findFit = [&](Value origin) -> ViewFit {
    if (getBufferKind(origin) != BufferKind::Unknown ||
        isDeclaredBuffer(origin))
      return getPassedFit(origin);
    if (Value written = copy ? copy->getOriginal(origin) : origin)
      return findFitOfOrigin(written, program);
    // The slice of a launch does not say where such an operand comes from.
    return {ViewFit::AssumedInside};
  };
  if (!bounds)
    bounds = findOutOfBounds(kernel, names, budget, findFit);
  return *bounds;
}

const BarrierReport &KernelAnalysis::getBarriers() {
  if (!barriers)
    barriers = findDivergentBarriers(kernel, names, budget);
  return *barriers;
}
