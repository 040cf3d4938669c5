//===- Replay.cpp - Runs a block's program, for all unknown values --------===//

#include "core/analysis/replay/Replayer.h"

using namespace loopmap;

Replayer::Replayer(const BlockProgram &program, EventTable &events,
                   const ReplayOptions &options)
    : program(program), events(events), options(options),
      stepsLeft(options.maxSteps), firstWork(events.work),
      heldBy(program.roles.size()) {
  const VarTable &vars = program.kernel.model.vars;
  state.roles.resize(program.roles.size());
  for (ReplayState::Role &who : state.roles) {
    who.counters.assign(program.regions.size(), -1);
    who.lapTurns.resize(program.laps.size());
  }
  state.contents.resize(program.buffers.size());
  for (const BlockProgram::Action &action : program.actions)
    if (action.sync->kind == SyncOp::Kind::WaitGroups)
      maxGroups = std::max<size_t>(maxGroups, action.count.form.getOffset());
  if (options.pins) {
    state.ranges = *options.pins;
    return;
  }
  for (Var var : program.parameters)
    state.ranges.emplace_back(var, program.getKnownRange(var));
  for (Var residue : program.residues) {
    size_t number =
        llvm::find(program.parameters, residue) - program.parameters.begin();
    std::vector<ReplayState> earlier(forks.begin(), forks.end());
    earlier.push_back(state);
    forks.clear();
    for (int64_t value = vars[residue].range.hi; value >= 0; --value)
      for (const ReplayState &each : earlier)
        forks.emplace_back(each).ranges[number].second = Interval::point(value);
    state = std::move(forks.back());
    forks.pop_back();
  }
}

void Replayer::suspect(UnknownCause cause, Operation *op) {
  result.doubt.add({cause, op});
}

Replayer::Outcome Replayer::giveUp(UnknownCause cause, Operation *op) {
  suspect(cause, op);
  result.isComplete = false;
  return Outcome::Over;
}

Replayer::Outcome Replayer::report(ReplayFault fault) {
  bool isOfContents = fault.kind == ReplayFault::Kind::Unwritten;
  std::optional<ReplayFault> &kept =
      isOfContents ? result.unwritten : result.fault;
  fault.isSure &= !program.hasOtherOrder;
  if (!kept || (fault.isSure && !kept->isSure)) {
    fault.step = self().step;
    fault.counters = self().counters;
    fault.ranges = state.ranges;
    fault.restsOnBranch = !state.assumed.empty();
    kept = std::move(fault);
  }
  if (!kept->isSure || (isOfContents && options.checksOrder) ||
      (isOfContents && !options.pins))
    return Outcome::Moved;
  isFinished = true;
  result.isComplete = false;
  return Outcome::Over;
}

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

Valuation Replayer::makeValuation(bool isOfOneThread) const {
  const VarTable &vars = program.kernel.model.vars;
  Valuation valuation(vars, [this, &vars](Var var) {
    auto found = program.regionOfCounter.find(var);
    int64_t turn = found == program.regionOfCounter.end()
                       ? -1
                       : state.roles[role].counters[found->second];
    if (turn < 0)
      return vars[var].range;
    return turn != 0 && program.regions[found->second].isBlurred
               ? Interval{1, vars[var].range.hi}
               : Interval::point(turn);
  });
  for (auto [var, range] : state.ranges)
    valuation.set(var, Valuation::Lanes{range});
  if (isOfOneThread)
    for (auto [id, entry] : llvm::enumerate(program.threadIds))
      valuation.set(entry.first,
                    program.getCoordinate(program.roles[role].front(), id));
  return valuation;
}

Valuation &Replayer::getValues(bool isOfOneThread) {
  std::optional<Valuation> &known = values[isOfOneThread];
  if (!known)
    known = makeValuation(isOfOneThread);
  return *known;
}

static bool isSettled(const BlockProgram::Operand &operand, Interval value) {
  return operand.isCondition ? value.lo >= 0 || value.hi < 0 : value.isPoint();
}

/// Whether no launch has a parameter in the range that it has now.
bool Replayer::breaksFacts() {
  return state.shifted == 0 &&
         llvm::any_of(program.facts, [&](const Linear &fact) {
           return getValues(/*isOfOneThread=*/false).evaluate(fact).hi < 0;
         });
}

/// If a few ranges of a parameter each settle `operand`, keeps the lowest, and
/// forks for the rest.
bool Replayer::split(const Operand &operand) {
  auto *entry = llvm::find_if(state.ranges, [&](const auto &each) {
    return operand.unknowns.size() == 1 && each.first == operand.unknowns[0];
  });
  if (options.pins || entry == state.ranges.end() ||
      (operand.aperiodic & state.shifted))
    return false;
  const Interval whole = entry->second;
  auto settles = [&](Interval range) {
    entry->second = range;
    --stepsLeft;
    return isSettled(operand, makeValuation(true).evaluate(operand.form));
  };
  // The end of the longest range from `lo` on that settles it.
  auto findEnd = [&](int64_t lo) -> std::optional<int64_t> {
    constexpr int64_t far = int64_t(1) << 20;
    if (settles({lo, whole.hi}))
      return whole.hi;
    int64_t good = lo > -Interval::infinity ? lo : std::min(whole.hi, -far);
    if (!settles({lo, good}))
      return std::nullopt;
    if (good < 0 && whole.hi > 0 && settles({lo, -1}))
      good = -1;
    int64_t step = 1;
    for (; good + step < whole.hi && settles({lo, good + step}); step *= 2)
      good += step;
    while ((step /= 2) != 0)
      if (good + step < whole.hi && settles({lo, good + step}))
        good += step;
    return good;
  };
  std::optional<int64_t> first = findEnd(whole.lo), last = first;
  for (int pieces = whole.isBounded() ? 16 : 4;
       last && *last != whole.hi && --pieces != 0;)
    last = findEnd(*last + 1);
  entry->second = whole;
  if (last != whole.hi || first == whole.hi)
    return false;
  entry->second = {*first + 1, whole.hi};
  forks.push_back(state);
  entry->second = {whole.lo, *first};
  forgetValues();
  return true;
}

/// For the role that runs.
Interval Replayer::evaluate(const Operand &operand) {
  if (std::optional<int64_t> constant = operand.form.getConstant())
    return Interval::point(*constant);
  Interval value;
  if (!(operand.aperiodic & state.shifted))
    value = getValues(/*isOfOneThread=*/true).evaluate(operand.form);
  if (!isSettled(operand, value) && split(operand))
    value = getValues(/*isOfOneThread=*/true).evaluate(operand.form);
  if (isSettled(operand, value) || !operand.isCondition)
    return value;
  // These speak of the true values, however far the run has been set back.
  for (const Linear &condition : state.assumed)
    if (condition == operand.form || condition == negateCondition(operand.form))
      return Interval::point(condition == operand.form ? 0 : -1);
  return value;
}

//===----------------------------------------------------------------------===//
// Loops and branches
//===----------------------------------------------------------------------===//

bool Replayer::isInside(const BlockProgram::Period &period) const {
  return llvm::any_of(state.roles, [&](const ReplayState::Role &who) {
    return llvm::any_of(period.regions, [&](unsigned region) {
      return who.counters[region] >= 0;
    });
  });
}

Replayer::Outcome Replayer::start(unsigned region) {
  if (std::optional<unsigned> number = program.regions[region].period;
      number && (state.shifted >> *number & 1)) {
    // How far the run was set back is not kept, so the parameter may be larger.
    const BlockProgram::Period &period = program.periods[*number];
    if (isInside(period))
      return Outcome::Blocked;
    for (auto &[var, range] : state.ranges)
      if (var == period.parameter)
        range.hi = Interval::infinity;
    state.shifted &= ~(1U << *number);
    forgetFlightTurns(*number);
  }
  self().counters[region] = 0;
  for (const BlockProgram::Lap &lap : program.laps)
    if (lap.outer == region)
      self().counters[lap.total] = 0;
  ++self().step;
  forgetValues();
  return Outcome::Moved;
}

void Replayer::leave(ReplayState::Role &who, unsigned region) {
  for (auto [lap, turns] : llvm::zip(program.laps, who.lapTurns)) {
    if (lap.inner == region)
      turns = who.counters[region];
    if (lap.outer == region)
      who.counters[lap.total] = -1;
  }
  who.counters[region] = -1;
  who.step = program.regions[region].end;
  if (std::optional<unsigned> number = program.regions[region].period;
      number && !program.periods[*number].parameter &&
      !isInside(program.periods[*number]))
    state.shifted &= ~(1U << *number);
}

/// All roles take one way, and the run forks for the other.
Replayer::Outcome Replayer::choose(unsigned region) {
  if (llvm::any_of(state.roles, [&](const ReplayState::Role &who) {
        return who.step != self().step || who.counters != self().counters;
      }))
    return Outcome::Blocked;
  forks.push_back(state);
  for (ReplayState::Role &who : forks.back().roles)
    ++who.step;
  for (ReplayState::Role &who : state.roles)
    leave(who, region);
  forgetValues();
  return Outcome::Moved;
}

Replayer::Outcome Replayer::test(unsigned number) {
  const BlockProgram::Region &region = program.regions[number];
  bool passes = !region.isLoop || self().counters[number] <= region.last;
  const Operand *open = nullptr;
  for (const Operand &guard : region.guards) {
    if (!passes)
      break;
    size_t forked = forks.size();
    Interval truth = evaluate(guard);
    if (forks.size() != forked && breaksFacts())
      return Outcome::Over;
    passes = truth.hi >= 0;
    if (truth.lo < 0)
      open = &guard;
  }
  if (!passes) {
    leave(self(), number);
    return Outcome::Moved;
  }
  if (!open) {
    ++self().step;
    return Outcome::Moved;
  }
  constexpr size_t maxAssumed = 16;
  if (options.pins || open->usesThread || state.assumed.size() == maxAssumed)
    return giveUp(UnknownCause::UnknownTurns, region.op);
  auto isFixed = [&](Var var) { return program.isFixed(var); };
  if (!open->usesCounter && llvm::all_of(open->unknowns, isFixed)) {
    forks.push_back(state);
    forks.back().assumed.push_back(negateCondition(open->form));
    state.assumed.push_back(open->form);
    return Outcome::Moved;
  }
  return region.isUniform && (program.countBlocks() == 1 ||
                              llvm::all_of(open->unknowns, isFixed))
             ? choose(number)
             : giveUp(UnknownCause::UnknownTurns, region.op);
}

/// Replaces the state by one that is a period earlier and has the same future.
void Replayer::setBack(unsigned number) {
  const BlockProgram::Period &period = program.periods[number];
  for (const ReplayState::Role &who : state.roles) {
    for (unsigned region : period.regions)
      if (int64_t turn = who.counters[region];
          turn >= 0 && turn < period.firstTurn + period.turns)
        return;
    // The roles will have to choose together when the loop ends.
    if (unsigned region = period.regions.front();
        !period.parameter && program.regions[region].isUniform &&
        (who.step != self().step ||
         who.counters[region] != self().counters[region]))
      return;
  }
  for (auto &[var, range] : state.ranges) {
    if (var != period.parameter)
      continue;
    if (range.lo < period.getFirstValue() + period.stride)
      return;
    constexpr int64_t maxPeriods = 8;
    range = {range.lo - period.stride,
             (range.hi - range.lo) / maxPeriods > period.stride
                 ? Interval::infinity
                 : range.hi - period.stride};
  }
  for (ReplayState::Role &who : state.roles)
    for (unsigned region : period.regions)
      if (who.counters[region] >= 0)
        who.counters[region] -= period.turns;
  state.shifted |= 1U << number;
  setFlightsBack(number);
}

/// `turns` may have been set back, and so may the total from now on.
void Replayer::endLap(const BlockProgram::Lap &lap, int64_t turns) {
  int64_t &total = self().counters[lap.total];
  total += turns;
  if (options.pins)
    return;
  unsigned number = *program.regions[lap.total].period;
  const BlockProgram::Period &period = program.periods[number];
  if (total < period.firstTurn)
    return;
  total = period.firstTurn + (total - period.firstTurn) % period.turns;
  state.shifted |= 1U << number;
}

Replayer::Outcome Replayer::repeat(unsigned number) {
  const BlockProgram::Region &region = program.regions[number];
  // A later turn reads the same, and finds no less written.
  if (region.hasEqualTurns && !options.checksOrder && !options.pins) {
    leave(self(), number);
    forgetValues();
    return Outcome::Yields;
  }
  ++self().counters[number];
  self().step = region.test;
  for (auto [lap, turns] : llvm::zip(program.laps, self().lapTurns))
    if (lap.outer == number)
      endLap(lap, std::exchange(turns, 0));
  forgetValues();
  if (!options.pins && !region.guards.empty() &&
      (region.period || !forks.empty() || !seen.empty())) {
    if (region.period)
      setBack(*region.period);
    std::vector<int64_t> key = serialize();
    stepsLeft -= int64_t(key.size()) / 64;
    if (!seen.insert(std::move(key)).second)
      return Outcome::Over;
  }
  // The roles of a pipeline stay close together.
  return region.guards.empty() ? Outcome::Moved : Outcome::Yields;
}

/// All that bears on what the run will find.
std::vector<int64_t> Replayer::serialize() const {
  std::vector<int64_t> key = {state.shifted, role};
  auto add = [&](std::initializer_list<int64_t> numbers) {
    key.insert(key.end(), numbers);
  };
  auto addAll = [&](const llvm::BitVector &set) {
    for (unsigned id : set.set_bits())
      key.push_back(id);
    key.push_back(-1);
  };
  llvm::BitVector current = state.live;
  current |= marks;
  auto addSet = [&](const EventSet &set) {
    llvm::BitVector part = set;
    addAll(part &= current);
  };
  for (auto [var, range] : state.ranges)
    add({range.lo, range.hi});
  add({int64_t(state.assumed.size())});
  for (const Linear &condition : state.assumed) {
    add({condition.getOffset(), int64_t(condition.getTerms().size())});
    for (auto [var, factor] : condition.getTerms())
      add({var, factor});
  }
  addAll(state.live);
  addAll(state.writes);
  addSet(state.unawaited);
  for (const auto &[id, flight] : state.flights)
    if (state.live.has(id))
      add({flight.turn.value_or(INT64_MIN), flight.isSetBack});
  for (const ReplayState::Role &who : state.roles) {
    add({who.step, who.gate.value_or(-1), int64_t(who.arrivals.size())});
    llvm::append_range(key, who.counters);
    for (auto [op, isOdd] : who.arrivals)
      add({int64_t(reinterpret_cast<intptr_t>(op)), isOdd});
    addSet(who.known);
    addSet(who.done);
    addSet(who.stored);
    llvm::append_range(key, who.lapTurns);
    for (const ReplayState::Queue &queue : who.queues) {
      addSet(queue.open);
      add({int64_t(queue.groups.size())});
      llvm::for_each(queue.groups, addSet);
    }
  }
  add({int64_t(state.gates.size())});
  for (const auto &[number, gate] : state.gates) {
    add({number, gate.needed, gate.arrived, gate.hasOpened});
    addSet(gate.gathered);
    addSet(gate.unawaited);
    addAll(gate.roles);
  }
  for (const auto &[where, each] : state.mbarriers) {
    add({where.first, where.second, each.count, each.pending, each.announced,
         each.delivered, each.isOdd, each.ended});
    for (const EventSet *set :
         {&each.gathered, &each.released, &each.inits, &each.uses})
      addSet(*set);
  }
  return key;
}

//===----------------------------------------------------------------------===//
// Turns
//===----------------------------------------------------------------------===//

Replayer::Outcome Replayer::runStep() {
  using Kind = BlockProgram::Step::Kind;
  constexpr int64_t workPerStep = 16;
  const BlockProgram::Step &step = program.steps[self().step];
  if (--stepsLeft < (events.work - firstWork) / workPerStep) {
    isFinished = true;
    return giveUp(UnknownCause::TooLarge, nullptr);
  }
  heldBy[role].reset();
  switch (step.kind) {
  case Kind::Start:
    return start(step.index);
  case Kind::Test:
    return test(step.index);
  case Kind::Repeat:
    return repeat(step.index);
  case Kind::Touch:
    return touch(step.index);
  case Kind::Act:
    return act(program.actions[step.index]);
  case Kind::Place:
    if (options.repair && options.repair->ops.front() == step.op &&
        options.repair->kind == SyncRepair::Kind::AddBarrier)
      return enterGate(getOwnBlock() * gatesOfBlock, 0, /*waits=*/true);
    ++self().step;
    return Outcome::Moved;
  }
  llvm_unreachable("unknown step");
}

void Replayer::runState() {
  size_t count = state.roles.size();
  role = 0;
  for (size_t idle = 0; idle != count; role = (role + 1) % count) {
    ++idle;
    forgetValues();
    for (Outcome outcome = Outcome::Moved;
         outcome == Outcome::Moved && !hasEnded(self()) && !self().gate;) {
      outcome = runStep();
      if (outcome == Outcome::Over)
        return;
      if (outcome != Outcome::Blocked)
        idle = 0;
      // Nothing waits for a thread that has ended.
      if (hasEnded(self()))
        openGates();
    }
  }
  if (llvm::all_of(state.roles,
                   [&](const ReplayState::Role &who) { return hasEnded(who); }))
    checkEnd();
  else
    reportStuck();
}

ReplayResult Replayer::run() {
  runState();
  while (!forks.empty() && !isFinished) {
    constexpr int64_t stepsPerFork = 16;
    stepsLeft -= stepsPerFork;
    state = std::move(forks.back());
    forks.pop_back();
    forgetValues();
    if (!breaksFacts())
      runState();
  }
  return std::move(result);
}

ReplayResult loopmap::replayBlock(const BlockProgram &program,
                                  EventTable &events,
                                  const ReplayOptions &options) {
  return Replayer(program, events, options).run();
}
