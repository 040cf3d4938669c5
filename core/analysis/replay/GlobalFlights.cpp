//===- GlobalFlights.cpp - Copies in flight, and their global memory ------===//
//
// A replay does not follow the addresses of global memory. A kernel that works
// in place still needs them: it stores one tile while it fetches a later one.
// So each copy keeps the iteration that began it, and the solver compares the
// two.
//
//===----------------------------------------------------------------------===//

#include "core/analysis/proof/Conflicts.h"
#include "core/analysis/replay/Replayer.h"

using namespace loopmap;

/// Gives the event for this run of `id`.
unsigned Replayer::beginFlight(unsigned id) {
  constexpr unsigned maxTwins = 8;
  const BlockProgram::Touch &touch = *events[id].touch;
  unsigned twin = id;
  for (unsigned number = 1; number != maxTwins && state.live.has(twin);
       ++number)
    twin = events.getTwin(id, number);
  ReplayState::Flight &flight = state.flights[twin] = {};
  // If all are taken, the last also stands for earlier runs.
  if (state.live.has(twin))
    return twin;
  flight.turn = touch.loop ? self().counters[*touch.loop] : 0;
  if (std::optional<unsigned> period =
          touch.loop ? program.regions[*touch.loop].period : std::nullopt)
    flight.isSetBack = state.shifted >> *period & 1;
  return twin;
}

void Replayer::setFlightsBack(unsigned period) {
  constexpr int64_t earliestTurn = -16;
  for (auto &[id, flight] : state.flights) {
    std::optional<unsigned> loop = events[id].touch->loop;
    if (!flight.turn || !loop || program.regions[*loop].period != period)
      continue;
    flight = {*flight.turn - program.periods[period].turns, true};
    if (flight.turn < earliestTurn)
      flight = {};
  }
}

/// Another loop of the period starts, and counts from 0.
void Replayer::forgetFlightTurns(unsigned period) {
  for (auto &[id, flight] : state.flights)
    if (flight.isSetBack &&
        program.regions[*events[id].touch->loop].period == period)
      flight = {};
}

namespace {
/// Two runs of one block that touch one element of global memory.
class GlobalMeeting {
public:
  GlobalMeeting(const BlockProgram &program, const Access &a, const Access &b);

  /// Of the first run or the second.
  Linear getTurn(unsigned run, unsigned region) {
    return in(run, Linear::of(program.regions[region].counter->var));
  }
  Linear getThread(unsigned run);
  void requireWithin(const Linear &form, Interval range) {
    runs.require(form - range.lo);
    if (range.hi < Interval::infinity)
      runs.require(-form + range.hi);
  }

  const BlockProgram &program;
  TwoRuns runs;

private:
  Linear in(unsigned run, const Linear &form) {
    return run == 0 ? form : runs.inSecond(form);
  }
};
} // namespace

static unsigned getOuterDepth(const BlockProgram &program) {
  return program.kernel.model.getScope(program.kernel.getRoot()->getBlock())
      .depth;
}

static SmallVector<Var> getBlockCounters(const BlockProgram &program) {
  SmallVector<Var> blocks;
  for (const Scope *scope = program.body; scope; scope = scope->parent)
    for (auto [dim, counter] : llvm::enumerate(scope->counters))
      if (program.kernel.getProcessor(*scope, dim).isBlock())
        blocks.push_back(counter.var);
  return blocks;
}

GlobalMeeting::GlobalMeeting(const BlockProgram &program, const Access &a,
                             const Access &b)
    : program(program), runs(program.kernel.model, getOuterDepth(program),
                             getBlockCounters(program)) {
  runs.requireMeeting(a, b);
}

Linear GlobalMeeting::getThread(unsigned run) {
  Linear number;
  for (auto [var, size] : llvm::reverse(program.threadIds))
    number = number * size + Linear::of(var);
  return in(run, number);
}

/// `earlier` is async, and the role that runs `later` does not know that it has
/// ended. The solver says whether these two iterations touch the same element.
Replayer::Outcome Replayer::checkGlobalMeeting(unsigned earlier,
                                               unsigned later) {
  const Event &a = events[earlier], &b = events[later];
  const Access &first = *a.touch->access, &second = *b.touch->access;
  IndexModel &model = program.kernel.model;
  UnknownReason doubt{UnknownCause::StillInFlight, second.op, first.buffer};
  if (program.countBlocks() != 1 ||
      relateBuffers(model, first, second, getOuterDepth(program)) !=
          BufferRelation::Comparable) {
    result.doubt.add(doubt);
    return Outcome::Moved;
  }

  const ReplayState::Flight &flight = state.flights.at(earlier);
  std::optional<unsigned> firstLoop =
                              flight.turn ? a.touch->loop : std::nullopt,
                          secondLoop = b.touch->loop;
  Interval firstTurn{0}, secondTurn{0};
  std::optional<int64_t> lead;
  if (firstLoop && secondLoop && !options.pins &&
      program.regions[*firstLoop].period ==
          program.regions[*secondLoop].period) {
    lead = self().counters[*secondLoop] - *flight.turn;
  } else {
    if (firstLoop)
      firstTurn = {*flight.turn,
                   flight.isSetBack ? Interval::infinity : *flight.turn};
    if (secondLoop) {
      std::optional<unsigned> period = program.regions[*secondLoop].period;
      int64_t turn = self().counters[*secondLoop];
      secondTurn = {turn, period && (state.shifted >> *period & 1)
                              ? Interval::infinity
                              : turn};
    }
  }
  // Each thread knows that its own part has ended.
  bool isOwn = self().done.has(earlier);
  auto [entry, isNew] = events.globalMeetings.try_emplace(
      {a.touch - program.touches.data(), b.touch - program.touches.data(),
       lead.value_or(INT64_MIN), firstTurn.lo, firstTurn.hi, secondTurn.lo,
       secondTurn.hi, isOwn});
  if (!isNew && !(entry->second && options.pins)) {
    if (entry->second)
      result.doubt.add(doubt);
    return Outcome::Moved;
  }

  constexpr int64_t stepsPerQuery = 64;
  stepsLeft -= stepsPerQuery;
  GlobalMeeting meeting(program, first, second);
  if (lead)
    meeting.runs.requireZero(meeting.getTurn(1, *secondLoop) -
                             meeting.getTurn(0, *firstLoop) - *lead);
  if (firstLoop)
    meeting.requireWithin(meeting.getTurn(0, *firstLoop), firstTurn);
  if (secondLoop)
    meeting.requireWithin(meeting.getTurn(1, *secondLoop), secondTurn);
  if (isOwn && program.substitutions.empty())
    meeting.runs.require(negateCondition(
        model.vars.isEqual(meeting.getThread(0), meeting.getThread(1))));
  Budget budget;
  entry->second = meeting.runs.solve(budget).verdict != Verdict::Absent;
  if (!entry->second)
    return Outcome::Moved;
  result.doubt.add(doubt);

  // It is sure if these very runs meet, and nobody has waited.
  auto isPlaced = [&](const Event &event) {
    const BlockProgram::Role &threads = program.roles[event.role];
    return event.touch->access->isExact &&
           event.touch->loops == unsigned(event.touch->loop.has_value()) &&
           threads.back() - threads.front() + 1 == threads.size();
  };
  if (!options.pins || !flight.turn || !isPlaced(a) || !isPlaced(b) ||
      llvm::any_of(state.roles, [&](const ReplayState::Role &who) {
        return who.known.has(earlier) || who.done.has(earlier);
      }))
    return Outcome::Moved;
  for (auto [var, value] : *options.pins)
    meeting.requireWithin(Linear::of(var), value);
  for (auto [run, event] : llvm::enumerate(std::array{&a, &b}))
    meeting.requireWithin(meeting.getThread(run),
                          {program.roles[event->role].front(),
                           program.roles[event->role].back()});
  Solution solution = meeting.runs.solveForAnyCaller(budget);
  if (solution.verdict != Verdict::Found)
    return Outcome::Moved;
  Valuation point = solution.getValuation(model.vars);
  return report(
      {.kind = ReplayFault::Kind::InFlight,
       .op = second.op,
       .other = first.op,
       .thread = unsigned(point.evaluate(meeting.getThread(1)).lo),
       .otherThread = unsigned(point.evaluate(meeting.getThread(0)).lo),
       .touch = b.touch,
       .otherTouch = a.touch});
}
