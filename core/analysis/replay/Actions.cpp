//===- Actions.cpp - What waits and barriers do in a replay ---------------===//

#include "core/analysis/replay/Replayer.h"

using namespace loopmap;

void Replayer::waitForGroups(const SyncOp &sync, int64_t count) {
  auto &groups = self().queues[size_t(sync.queue)].groups;
  size_t ending = groups.size() - std::min<size_t>(groups.size(), count);
  for (EventSet &group : MutableArrayRef(groups).take_front(ending)) {
    EventSet ended = group;
    if (sync.awaitsOnlyReads)
      ended.reset(state.liveWrites);
    observeLandings(ended);
    self().done |= ended;
    group.reset(ended);
  }
  while (!groups.empty() && groups.front().none())
    groups.erase(groups.begin());
}

Replayer::Outcome Replayer::useProduct(const SyncOp &sync) {
  const ReplayState::Queue &queue =
      self().queues[size_t(Access::Queue::Matrices)];
  EventSet running = queue.open;
  for (const EventSet &group : queue.groups)
    running |= group;
  for (unsigned id : running.set_bits()) {
    if (events[id].touch->access->op != sync.arrival)
      continue;
    if (sync.mayUseEarlierRun)
      suspect(UnknownCause::SumsInFlight, sync.op);
    else if (report({.kind = ReplayFault::Kind::SumsInFlight,
                     .op = sync.op,
                     .other = sync.arrival,
                     .thread = program.roles[role].front(),
                     .otherTouch = events[id].touch}) == Outcome::Over)
      return Outcome::Over;
  }
  ++self().step;
  return Outcome::Moved;
}

/// The hardware counts warps, and not threads.
bool Replayer::hasWholeWarps(const ReplayState::Gate &gate) const {
  llvm::SmallDenseMap<int64_t, int64_t, 32> lanes;
  for (unsigned each : gate.roles.set_bits())
    for (unsigned thread : program.roles[each])
      ++lanes[thread / program.warpSize];
  return llvm::all_of(llvm::make_second_range(lanes),
                      [&](int64_t count) { return count == program.warpSize; });
}

bool Replayer::takesPart(int64_t gate, unsigned who) const {
  unsigned thread = program.roles[who].front();
  if (gate < clusterGate)
    return program.getBlock(thread) == gate / gatesOfBlock;
  return gate == clusterGate ||
         thread / program.warpSize == gate - clusterGate - 1;
}

void Replayer::openGates() {
  for (auto &[number, gate] : state.gates) {
    if (gate.arrived == 0)
      continue;
    if (gate.needed != 0 ? gate.arrived < gate.needed
                         : llvm::any_of(
                               llvm::seq(state.roles.size()),
                               [&](unsigned each) {
                                 return takesPart(number, each) &&
                                        !gate.roles.has(each) &&
                                        !hasEnded(state.roles[each]);
                               }))
      continue;
    for (auto [each, who] : llvm::enumerate(state.roles))
      if (gate.needed == 0 && hasEnded(who) && takesPart(number, each))
        gate.gathered |= who.done;
    EventSet gathered = std::move(gate.gathered);
    state.unawaited |= gate.unawaited;
    gate = {.hasOpened = true};
    unsigned mark = events.getMark({GateMark, number});
    marks.add(mark);
    forget(mark);
    gathered.add(mark);
    // The solver takes each barrier of the block to meet only itself.
    llvm::SmallSetVector<Operation *, 2> met;
    for (const ReplayState::Role &who : state.roles)
      if (who.gate == number)
        met.insert(program.steps[who.step].op);
    for (Operation *op : met)
      if (met.size() > 1 && llvm::is_contained(program.kernel.barriers, op))
        suspect(UnknownCause::UnknownPhase, op);
    bool isFirst = true;
    for (ReplayState::Role &who : state.roles) {
      if (who.gate != number)
        continue;
      if (options.observe && std::exchange(isFirst, false) &&
          (number < gatesOfBlock || number == clusterGate))
        options.observe({ReplayMoment::Kind::Barrier,
                         program.steps[who.step].op, nullptr, who.counters});
      learn(who, gathered);
      who.gate.reset();
      ++who.step;
    }
  }
}

/// `needed` is 0 for all threads that have not ended.
Replayer::Outcome Replayer::enterGate(int64_t number, int64_t needed,
                                      bool waits, SyncOp::Release release) {
  ReplayState::Gate &gate = state.gates[number];
  // In another order, it may count for the round before.
  if ((gate.arrived != 0 && gate.needed != needed) || gate.roles.has(role) ||
      (gate.hasOpened && !knows(events.getMark({GateMark, number}))))
    return giveUp(UnknownCause::UnknownPhase, getOp());
  gate.needed = needed;
  gate.arrived += countThreads();
  gate.roles.add(role);
  EventSet ended = self().done;
  if (release == SyncOp::Release::All)
    self().stored.clear();
  if (release == SyncOp::Release::AwaitedStores) {
    ended.reset(self().stored);
    gate.unawaited |= self().stored;
  }
  ended |= self().known;
  if (release == SyncOp::Release::MbarrierInits)
    ended &= initMarks;
  gate.gathered |= ended;
  if (needed != 0 && gate.arrived >= needed &&
      (gate.arrived != needed || !hasWholeWarps(gate)))
    return giveUp(UnknownCause::UnknownPhase, getOp());
  if (waits)
    self().gate = number;
  else
    ++self().step;
  openGates();
  return Outcome::Moved;
}

Replayer::Outcome Replayer::act(const BlockProgram::Action &action) {
  using Kind = SyncOp::Kind;
  const SyncOp &sync = *action.sync;
  size_t forked = forks.size();
  Interval index = evaluate(action.index), count = evaluate(action.count),
           bytes = evaluate(action.bytes), odd = evaluate(action.isOdd),
           block = evaluate(action.block);
  if (forks.size() != forked && breaksFacts())
    return Outcome::Over;
  if (!index.isPoint() || !count.isPoint() || !bytes.isPoint() ||
      (odd.lo < 0 && odd.hi >= 0) || count.lo < 0 || !block.isPoint() ||
      block.lo >= program.countBlocks() || (block.lo < 0 && sync.block) ||
      !llvm::isUInt<32>(count.lo) || !llvm::isUInt<32>(bytes.lo))
    return giveUp(UnknownCause::UnknownPhase, sync.op);
  if (options.repair && llvm::is_contained(options.repair->ops, sync.op) &&
      options.repair->kind != SyncRepair::Kind::AddBarrier)
    (options.repair->kind == SyncRepair::Kind::SetBytes ? bytes : count).lo =
        options.repair->value;

  if (sync.isOnMbarrier())
    return actOnMbarrier(sync,
                         getMbarrierKey(sync.memory,
                                        block.lo < 0 ? getOwnBlock() : block.lo,
                                        index.lo),
                         count.lo, bytes.lo, odd.lo >= 0);
  if (sync.kind == Kind::UseProduct)
    return useProduct(sync);
  if (llvm::is_contained(options.ignoredBarriers, sync.op)) {
    ++self().step;
    return Outcome::Moved;
  }
  if (sync.kind == Kind::WarpBarrier)
    return enterGate(clusterGate + 1 +
                         program.roles[role].front() / program.warpSize,
                     0, /*waits=*/true);
  if (sync.kind == Kind::Barrier || sync.kind == Kind::Signal)
    return index.lo < 0 || index.lo >= gatesOfBlock
               ? giveUp(UnknownCause::UnknownPhase, sync.op)
               : enterGate(sync.spansCluster
                               ? clusterGate
                               : getOwnBlock() * gatesOfBlock + index.lo,
                           count.lo, sync.kind == Kind::Barrier, sync.release);

  ReplayState::Queue &queue = self().queues[size_t(sync.queue)];
  if (sync.kind == Kind::WaitStores) {
    if (count.lo == 0)
      self().stored.clear();
  } else if (sync.kind == Kind::WaitGroups) {
    waitForGroups(sync, count.lo);
  } else if (queue.open.any() || !queue.groups.empty()) {
    queue.groups.push_back(std::exchange(queue.open, {}));
    // No wait can tell the oldest apart.
    if (queue.groups.size() > maxGroups + 1) {
      queue.groups[1] |= queue.groups[0];
      queue.groups.erase(queue.groups.begin());
    }
  }
  ++self().step;
  return Outcome::Moved;
}

/// No role can go on, and some have not ended.
void Replayer::reportStuck() {
  // The roles that wait for others are the least to blame.
  std::optional<std::pair<int, unsigned>> worst;
  for (auto [each, who] : llvm::enumerate(state.roles)) {
    if (hasEnded(who))
      continue;
    if (!who.gate && !heldBy[each]) {
      giveUp(UnknownCause::UnknownTurns, program.steps[who.step].op);
      return;
    }
    auto found =
        who.gate ? state.mbarriers.end() : state.mbarriers.find(*heldBy[each]);
    int blame = who.gate ? state.gates.at(*who.gate).needed != 0 ||
                               *who.gate % gatesOfBlock != 0
                : found == state.mbarriers.end()                     ? 5
                : found->second.announced != found->second.delivered ? 4
                : found->second.pending != found->second.count       ? 3
                                                                     : 2;
    if (!worst || blame > worst->first)
      worst = {blame, each};
  }
  role = worst->second;
  ReplayFault fault{.kind = ReplayFault::Kind::WrongArrivals,
                    .op = getOp(),
                    .thread = program.roles[role].front()};
  if (self().gate) {
    const ReplayState::Gate &gate = state.gates.at(*self().gate);
    fault.wanted = gate.needed != 0 ? gate.needed : program.blockThreads;
    fault.actual = gate.arrived;
    // Only a barrier with no count stops waiting for the threads that end. That
    // some miss the block's own barrier is for another proof to say.
    fault.isSure =
        worst->first != 0 && *self().gate < clusterGate && hasWholeWarps(gate);
  } else if (!state.mbarriers.contains(*heldBy[role])) {
    fault.kind = ReplayFault::Kind::NoInit;
  } else {
    const Mbarrier &mbarrier = state.mbarriers.at(*heldBy[role]);
    bool lacksBytes = mbarrier.announced != mbarrier.delivered &&
                      (mbarrier.pending == 0 || mbarrier.announced != 0);
    fault.kind = lacksBytes ? ReplayFault::Kind::WrongBytes : fault.kind;
    fault.other = lacksBytes ? mbarrier.announcer : nullptr;
    fault.init = mbarrier.init;
    fault.wanted = lacksBytes ? mbarrier.announced : mbarrier.count;
    fault.actual =
        lacksBytes ? mbarrier.delivered : mbarrier.count - mbarrier.pending;
  }
  report(fault);
  giveUp(UnknownCause::UnknownPhase, fault.op);
}

void Replayer::checkEnd() {
  // The next block may get this one's memory, and a bulk copy would go on.
  for (unsigned id : state.live.set_bits()) {
    const Access *access =
        events[id].touch ? events[id].touch->access : nullptr;
    if (access && access->isWorkgroup() &&
        (access->queue == Access::Queue::Bulk ||
         (access->queue == Access::Queue::Mbarrier && access->writes)) &&
        llvm::none_of(state.roles, [&](const ReplayState::Role &who) {
          return who.known.has(id) || who.done.has(id);
        }))
      result.doubt.add(
          {UnknownCause::OutlivesBlock, access->op, access->buffer});
  }
  for (auto [mark, visit] : visits) {
    bool isMade = false, isAwaited = false;
    for (auto [threads, who] : llvm::zip(program.roles, state.roles)) {
      isMade |= who.done.has(mark);
      isAwaited |= program.getBlock(threads.front()) == visit.first &&
                   who.known.has(mark);
    }
    if (isMade && !isAwaited)
      suspect(UnknownCause::OutlivesOtherBlock, visit.second);
  }
}
