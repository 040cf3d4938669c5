//===- SyncProof.cpp - What replays say of a kernel -----------------------===//

#include "core/analysis/replay/SyncProof.h"
#include "core/analysis/facts/Buffers.h"
#include "core/analysis/facts/PassedValues.h"
#include "core/analysis/proof/Barriers.h"
#include "core/analysis/proof/Initialization.h"

using namespace loopmap;

/// What a kernel that needs no replay may spend on one.
static constexpr int64_t maxExtraSteps = 40'000;
/// Arguments of this size fill a few whole tiles.
static constexpr int64_t roomySize = 512;

const SyncFault *
SyncReport::find(std::initializer_list<SyncFault::Kind> kinds) const {
  const auto *found = llvm::find_if(faults, [&](const SyncFault &fault) {
    return llvm::is_contained(kinds, fault.kind);
  });
  return found == faults.end() ? nullptr : found;
}

bool loopmap::needsReplay(const Kernel &kernel) {
  return llvm::any_of(kernel.accesses, std::mem_fn(&Access::isAsync)) ||
         llvm::any_of(kernel.syncOps, [](const SyncOp &sync) {
           return sync.mayHang() || sync.meetsOtherOps ||
                  sync.kind == SyncOp::Kind::WarpBarrier;
         });
}

SyncProof::SyncProof(Kernel &kernel, const ValueNames &names,
                     const SymbolValues &sizes)
    : kernel(kernel), names(names),
      program(kernel, /*maxTurns=*/needsReplay(kernel) ? 2048 : 32, sizes),
      events(program) {}

ReplayResult SyncProof::replay(ReplayOptions options) {
  if (program.obstacle)
    return {.doubt = program.obstacle, .isComplete = false};
  if (!needsReplay(kernel))
    options.maxSteps = maxExtraSteps;
  return replayBlock(program, events, options);
}

//===----------------------------------------------------------------------===//
// Witnesses
//===----------------------------------------------------------------------===//

/// The arguments and the block ids on which the program depends.
SmallVector<Var> SyncProof::findInputs() const {
  const VarTable &vars = kernel.model.vars;
  SmallVector<Linear> forms;
  auto add = [&](const BlockProgram::Operand &operand) {
    llvm::append_range(forms, llvm::map_range(operand.unknowns, Linear::of));
  };
  for (const BlockProgram::Touch &touch : program.touches) {
    llvm::for_each(touch.guards, add);
    if (touch.offset)
      add(*touch.offset);
  }
  for (const BlockProgram::Region &region : program.regions)
    llvm::for_each(region.guards, add);
  for (const BlockProgram::Action &action : program.actions)
    for (const BlockProgram::Operand *operand : action.getOperands())
      add(*operand);
  return llvm::filter_to_vector(vars.collectVars(forms), [&](Var var) {
    return vars[var].kind <= VarInfo::Kind::Symbol && program.isFixed(var);
  });
}

/// Values of the inputs with which the block runs, and `wishes` hold.
std::optional<VarRanges> SyncProof::findPins(ArrayRef<Linear> wishes) {
  const VarTable &vars = kernel.model.vars;
  SmallVector<Linear> conditions(wishes);
  for (Var var : findInputs()) {
    Interval range = vars[var].range;
    conditions.push_back(Linear::of(var) - std::max<int64_t>(range.lo, 0));
  }
  addRelatedFacts(vars, program.facts, conditions);
  for (auto [var, value] : findFixedValues(vars, conditions))
    conditions.append({Linear::of(var) - value, -Linear::of(var) + value});
  Budget budget;
  Solution solution = solve(vars, conditions, budget);
  if (solution.verdict != Verdict::Found)
    return std::nullopt;
  VarRanges pins;
  for (auto [var, value] : solution.point)
    pins.emplace_back(var, Interval::point(value));
  return pins;
}

/// Wishes that each argument is large, save those from which `spared` come.
static SmallVector<Linear> wishForRoom(const VarTable &vars,
                                       ArrayRef<Var> inputs,
                                       ArrayRef<Linear> spared = {}) {
  SmallVector<Linear> wishes;
  SmallVector<Var> used = vars.collectVars(spared);
  for (Var var : inputs)
    if (vars[var].isArgument() && vars[var].range.hi >= roomySize &&
        !llvm::is_contained(used, var))
      wishes.push_back(Linear::of(var) - roomySize);
  return wishes;
}

std::optional<SyncFault> SyncProof::confirm(const ReplayFault &fault) {
  const VarTable &vars = kernel.model.vars;
  SmallVector<Var> inputs = findInputs();
  SmallVector<Linear> within, atEnd;
  for (auto [var, range] : fault.ranges) {
    if (range.lo > -Interval::infinity)
      within.push_back(Linear::of(var) - range.lo);
    if (range.hi < Interval::infinity) {
      within.push_back(-Linear::of(var) + range.hi);
      atEnd.append({within.back(), -within.back()});
    }
  }
  // Ragged tiles hide faults, so whole ones come first.
  SmallVector<Linear> whole = wishForRoom(vars, inputs, within);
  whole.append(within);
  whole.append(atEnd);
  SmallVector<VarRanges> tried;
  for (const SmallVector<Linear> &wishes :
       {whole, wishForRoom(vars, inputs), within}) {
    std::optional<VarRanges> pins = findPins(wishes);
    if (!pins || llvm::any_of(tried, [&](const VarRanges &earlier) {
          return llvm::equal(earlier, *pins, [](auto a, auto b) {
            return a.first == b.first && a.second.lo == b.second.lo;
          });
        }))
      continue;
    tried.push_back(*pins);
    ReplayResult one = replay({.pins = pins});
    if (!one.fault || !one.fault->isSure)
      continue;
    faultyPins = pins;
    SyncFault found = describe(*one.fault);
    found.repair = findRepair(*one.fault);
    return found;
  }
  return std::nullopt;
}

/// In the first block and in the last. One that takes special arguments is the
/// caller's to avoid.
std::optional<SyncFault> SyncProof::findUnwritten(const ReplayResult &all) {
  const VarTable &vars = kernel.model.vars;
  SmallVector<Var> inputs = findInputs();
  SmallVector<Linear> first = wishForRoom(vars, inputs), last = first;
  for (Var var : inputs)
    if (vars[var].kind == VarInfo::Kind::Counter && vars[var].range.isBounded())
      last.push_back(Linear::of(var) - vars[var].range.hi);
  bool hasArguments = llvm::any_of(
      inputs, [&](Var var) { return vars[var].kind == VarInfo::Kind::Symbol; });
  if (hasArguments && all.neverWritten.empty())
    return std::nullopt;
  for (const SmallVector<Linear> *wishes : {&first, &last}) {
    std::optional<VarRanges> pins = findPins(*wishes);
    if (!pins || (wishes == &last && last == first))
      continue;
    ReplayResult one = replay({.checksOrder = false, .pins = pins});
    if (one.unwritten && one.unwritten->isSure &&
        (!hasArguments || all.neverWritten.contains(one.unwritten->op)))
      return describe(*one.unwritten);
  }
  return std::nullopt;
}

//===----------------------------------------------------------------------===//
// Repairs
//===----------------------------------------------------------------------===//

std::optional<SyncRepair> SyncProof::findRepair(const ReplayFault &fault) {
  using Kind = ReplayFault::Kind;
  constexpr size_t maxTries = 8;
  SmallVector<SyncRepair> candidates;
  auto findAction = [&](Operation *op) {
    return llvm::find_if(program.actions, [&](const auto &action) {
      return action.sync->op == op;
    });
  };
  // A prologue and its loop share their counts, as do the slots of a ring.
  auto findAlike = [&](Operation *op) {
    const SyncOp &own = *findAction(op)->sync;
    SmallVector<Operation *, 1> ops;
    for (const SyncOp &sync : kernel.syncOps)
      if (sync.kind == own.kind && isSameBuffer(sync.memory, own.memory) &&
          sync.count == own.count && sync.bytes == own.bytes)
        ops.push_back(sync.op);
    return ops;
  };
  // The steps before the fault, nearest first, and then those after it.
  auto count = unsigned(program.steps.size());
  for (unsigned back : llvm::seq(count)) {
    const BlockProgram::Step &step =
        program.steps[(fault.step + count - back) % count];
    if (step.kind == BlockProgram::Step::Kind::Place &&
        (fault.kind == Kind::Race || fault.kind == Kind::RaceWithInit))
      candidates.push_back({SyncRepair::Kind::AddBarrier, {step.op}});
    if (step.kind != BlockProgram::Step::Kind::Act ||
        (fault.kind != Kind::InFlight && fault.kind != Kind::SumsInFlight))
      continue;
    const SyncOp &sync = *program.actions[step.index].sync;
    if (sync.kind == SyncOp::Kind::WaitGroups &&
        sync.queue == fault.otherTouch->access->queue)
      for (int64_t groups = std::min<int64_t>(sync.count.getOffset(), maxTries);
           groups-- > 0;)
        candidates.push_back(
            {SyncRepair::Kind::SetWaitCount, {sync.op}, groups});
  }
  if (fault.kind == Kind::WrongBytes && fault.other && fault.actual != 0) {
    std::optional<int64_t> bytes =
        findAction(fault.other)->bytes.form.getConstant();
    // The phase may have ended before several of its copies began.
    int64_t most = 0;
    for (const BlockProgram::Action &action : program.actions)
      if (action.sync->kind == SyncOp::Kind::Transfer &&
          action.sync->op->getBlock() == fault.other->getBlock() &&
          action.index.form == findAction(fault.other)->index.form)
        most += action.bytes.form.getConstant().value_or(0);
    for (int64_t total : {fault.actual, most})
      if (int64_t own = bytes.value_or(0) + total - fault.wanted;
          bytes && own > 0)
        candidates.push_back(
            {SyncRepair::Kind::SetBytes, findAlike(fault.other), own});
  }
  if (fault.kind == Kind::WrongArrivals && fault.init && fault.actual != 0)
    for (int64_t arrivals : {fault.actual, program.blockThreads})
      candidates.push_back(
          {SyncRepair::Kind::SetArrivals, findAlike(fault.init), arrivals});

  // Failing all else, a wait that leaves only a barrier to be added will do.
  std::optional<SyncRepair> partial;
  for (const SyncRepair &repair : ArrayRef(candidates).take_front(maxTries)) {
    ReplayResult after = replay({.repair = repair});
    if (after.isClean())
      return repair;
    if (fault.kind == Kind::InFlight && !partial && after.fault &&
        after.fault->kind == Kind::Race)
      partial = repair;
  }
  return partial;
}

//===----------------------------------------------------------------------===//
// Answers
//===----------------------------------------------------------------------===//

/// Takes what the replay shows to be written out of the open reads.
ReplayResult SyncProof::replayWith(InitializationProof &contents,
                                   bool checksOrder) {
  for (BlockProgram::Buffer &buffer : program.buffers)
    buffer.startsUnwritten =
        buffer.origin && contents.startsUnwritten(buffer.origin) &&
        llvm::any_of(contents.open, [&](const Access *read) {
          return mayAlias(read->buffer, buffer.origin, ArgumentAliasing::None);
        });
  ReplayResult all = replay({.checksOrder = checksOrder});
  if (all.isComplete)
    llvm::erase_if(contents.open, [&](const Access *read) {
      return program.follows(*read) && !all.maybeUnwritten.contains(read);
    });
  return all;
}

/// Whether some waves may take more barriers than others, so that those of the
/// whole block may not meet themselves.
static bool mayRunOutOfStep(Kernel &kernel) {
  return !kernel.barriers.empty() &&
         llvm::any_of(kernel.syncOps, [&](const SyncOp &sync) {
           return sync.meetsOtherOps && mayBeDiverted(kernel, sync.op);
         });
}

void SyncProof::explainOrder(const ReplayResult &all, SyncReport &report) {
  // A run that stopped early may have a fault with some values.
  std::optional<SyncFault> found =
      program.obstacle ? std::nullopt
                       : confirm(all.fault.value_or(ReplayFault{}));
  UnknownReason doubt = all.doubt;
  if (all.fault && !doubt)
    doubt = {UnknownCause::MayMeetInPipeline, all.fault->op};
  // The run ends at its fault, and that is the reason to show.
  if (found) {
    doubt = {UnknownCause::AfterFault, found->op};
    report.faults.push_back(std::move(*found));
  }
  if (llvm::any_of(kernel.accesses, std::mem_fn(&Access::isAsync)))
    report.raceDoubt = doubt;
  if (llvm::any_of(kernel.syncOps, std::mem_fn(&SyncOp::mayHang)) ||
      mayRunOutOfStep(kernel))
    report.waitDoubt = doubt;
}

/// Tries the usual sizes for a block whose size is open. If one leaves no
/// doubt, it is what the proofs need.
bool SyncProof::findBlockSize(InitializationProof &contents,
                              ArrayRef<Linear> needs, SyncReport &report) {
  IndexModel &model = kernel.model;
  SymbolValues sizes;
  auto [x, y, z] = kernel.getLaunch().getBlockSizeOperandValues();
  for (Value size : {x, y, z}) {
    Linear form = model.get(size);
    if (form.getConstant())
      continue;
    Var var = form.getTerms().front().var;
    if (form != Linear::of(var) ||
        model.vars[var].kind != VarInfo::Kind::Symbol)
      return false;
    sizes.emplace_back(var, 1);
  }
  if (sizes.empty())
    return false;
  SmallVector<const Access *> open = contents.open;
  for (int64_t size : {128, 256, 64, 32, 512, 1024, 384, 160, 96, 288, 192}) {
    sizes.front().second = size;
    UnknownReason doubt{UnknownCause::LaunchSize, kernel.getRoot()};
    for (auto [var, value] : sizes)
      doubt.needs.append({Linear::of(var) - value, -Linear::of(var) + value});
    SmallVector<Linear> all(needs);
    all.append(doubt.needs);
    model.collectFacts(kernel.getRoot(), all);
    if (Budget search(Budget::Effort::Search);
        solve(model.vars, all, search).verdict == Verdict::Absent)
      continue;
    if (SyncProof(kernel, names, sizes)
            .replayWith(contents, /*checksOrder=*/true)
            .isClean() &&
        contents.open.empty()) {
      report.isOrdered = true;
      report.raceDoubt = report.waitDoubt = doubt;
      if (!open.empty())
        report.readDoubt = doubt;
      return true;
    }
    contents.open = open;
  }
  return false;
}

SyncReport SyncProof::prove(bool isWholeKernel, Budget budget,
                            function_ref<ArrayRef<Linear>()> getNeeds) {
  SyncReport report;
  InitializationProof contents(kernel, isWholeKernel);
  bool checksOrder = needsReplay(kernel);
  // The solver is quicker on loops, and the replay on unrolled code.
  constexpr int64_t firstSteps = 20'000;
  if (Budget first; !checksOrder && first.spend(first.getLeft() - firstSteps))
    contents.settle(first);
  if (!checksOrder && contents.open.empty())
    return report;
  if (checksOrder && program.obstacle.cause == UnknownCause::LaunchSize &&
      !kernel.getNest()) {
    contents.settle(budget);
    if (budget.isFull() && findBlockSize(contents, getNeeds(), report))
      return report;
    program.obstacle.awaitsSolver = !budget.isFull();
  }

  ReplayResult all = replayWith(contents, checksOrder);
  report.isOrdered = checksOrder && all.isClean();
  if (checksOrder && !report.isOrdered)
    explainOrder(all, report);
  if (report.faults.empty() && !program.obstacle && !contents.open.empty())
    if (std::optional<SyncFault> found = findUnwritten(all))
      report.faults.push_back(std::move(*found));
  if (!report.faults.empty()) {
    contents.settle(Budget(Budget::Effort::Search));
    if (!contents.open.empty())
      report.readDoubt = {UnknownCause::AfterFault, report.faults.front().op};
    return report;
  }
  contents.settle(budget);
  if (std::optional<InitializationProof::Fault> found =
          contents.findFault(names))
    report.faults.push_back(
        {SyncFault::Kind::Uninitialized, found->op, found->witness});
  report.readDoubt = contents.explain(
      report.faults.empty() ? budget : Budget(Budget::Effort::Search));
  return report;
}

std::optional<SyncFault> SyncProof::findRace() {
  ReplayResult all = replay({});
  std::optional<SyncFault> found = all.fault && !all.fault->restsOnBranch
                                       ? confirm(*all.fault)
                                       : std::nullopt;
  return found && found->kind == SyncFault::Kind::Race ? found : std::nullopt;
}

Verdict SyncProof::tryWithout(ArrayRef<Operation *> barriers) {
  ReplayResult all = replay({.ignoredBarriers = barriers});
  return all.isClean()                    ? Verdict::Absent
         : all.fault && all.fault->isSure ? Verdict::Found
                                          : Verdict::Unknown;
}

std::optional<SyncProof::Ending>
SyncProof::watch(function_ref<void(const ReplayMoment &)> observe) {
  std::optional<VarRanges> pins = faultyPins;
  if (!program.obstacle && !pins)
    pins = findPins(wishForRoom(kernel.model.vars, findInputs()));
  if (!program.obstacle && !pins)
    pins = findPins({});
  if (!pins)
    return std::nullopt;
  std::optional<ReplayFault> fault =
      replay({.pins = pins,
              .maxSteps = faultyPins ? ReplayOptions().maxSteps : maxExtraSteps,
              .observe = observe})
          .fault;
  if (!fault || !fault->isSure)
    return std::nullopt;
  return Ending{*fault, describe(*fault).witness};
}
