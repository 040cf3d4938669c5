//===- Mbarriers.cpp - What mbarriers do in a replay ----------------------===//
//
// One order of the roles stands for all only if each arrival and each wait
// belongs to the same phase in all of them. That is checked with marks: the end
// of a phase, and a wait, are things that a role may or may not know of.
//
//===----------------------------------------------------------------------===//

#include "core/analysis/facts/Buffers.h"
#include "core/analysis/replay/Replayer.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"

using namespace loopmap;

Replayer::MbarrierKey Replayer::getMbarrierKey(Value memory, int64_t block,
                                               int64_t index) {
  auto *known = llvm::find_if(mbarrierMemories, [&](const auto &each) {
    return each.second == block && isSameBuffer(each.first, memory);
  });
  if (known == mbarrierMemories.end())
    known = &mbarrierMemories.emplace_back(memory, block);
  return {known - mbarrierMemories.begin(), index};
}

/// A later use of it will find no init.
void Replayer::endMbarrier(MbarrierKey key) {
  const Mbarrier &mbarrier = state.mbarriers.at(key);
  if (mbarrier.announced != mbarrier.delivered ||
      llvm::any_of(mbarrier.uses.set_bits(),
                   [&](unsigned mark) { return !knows(mark); }))
    suspect(UnknownCause::UnknownPhase, getOp());
  state.mbarriers.erase(key);
}

void Replayer::overwriteMbarriers(const Event &event) {
  constexpr int64_t mbarrierBytes = 8;
  const BlockProgram::Buffer &buffer = program.buffers[event.touch->buffer];
  SmallVector<MbarrierKey> hit;
  for (MbarrierKey key : llvm::make_first_range(state.mbarriers)) {
    auto [memory, block] = mbarrierMemories[key.first];
    int64_t byte = block * buffer.bytes + key.second;
    if (!buffer.origin || byte >= event.end ||
        !isSameBuffer(memory, buffer.origin))
      continue;
    const auto span = llvm::find_if(event.spans, [&](const ByteSpan &each) {
      return each.begin < byte + mbarrierBytes && byte < each.end;
    });
    if (span != event.spans.end() && span->isSure)
      hit.push_back(key);
    else if (span != event.spans.end())
      suspect(UnknownCause::MayMeetInPipeline, getOp());
  }
  for (MbarrierKey key : hit)
    endMbarrier(key);
}

unsigned Replayer::getPhaseMark(MbarrierKey key, bool isOdd) {
  unsigned mark = events.getMark({PhaseMark, key.first, key.second, isOdd});
  marks.add(mark);
  return mark;
}

unsigned Replayer::renewOwnMark(MbarrierKey key, MarkKind kind) {
  unsigned mark = events.getMark({kind, key.first, key.second, role});
  marks.add(mark);
  if (kind == InitMark)
    initMarks.add(mark);
  forget(mark);
  self().done.add(mark);
  return mark;
}

Replayer::Outcome Replayer::arrive(const SyncOp &sync, MbarrierKey key,
                                   int64_t count, int64_t bytes) {
  Mbarrier &mbarrier = state.mbarriers.at(key);
  ReplayFault fault{.kind = ReplayFault::Kind::WrongBytes,
                    .op = sync.op,
                    .other = mbarrier.announcer,
                    .thread = program.roles[role].front(),
                    .init = mbarrier.init};
  count *= countThreads();
  bytes *= countThreads();
  bool isTransfer = sync.kind == SyncOp::Kind::Transfer;
  if (mbarrier.ended != 0 && !knows(getPhaseMark(key, !mbarrier.isOdd))) {
    // The phase that it was meant for has ended without it.
    if (isTransfer && mbarrier.pending == mbarrier.count &&
        mbarrier.announced == 0 && mbarrier.uses.none()) {
      fault.wanted = mbarrier.lastAnnounced;
      fault.actual = mbarrier.lastAnnounced + bytes;
      report(fault);
      return giveUp(UnknownCause::UnknownPhase, sync.op);
    }
    suspect(UnknownCause::UnknownPhase, sync.op);
  }
  if (count > mbarrier.pending) {
    fault.kind = ReplayFault::Kind::WrongArrivals;
    fault.wanted = mbarrier.count;
    fault.actual = mbarrier.count - mbarrier.pending + count;
    report(fault);
    return giveUp(UnknownCause::UnknownPhase, sync.op);
  }

  if (auto block = unsigned(mbarrierMemories[key.first].second);
      !isTransfer && block != getOwnBlock())
    visits[renewOwnMark(key, VisitMark)] = {block, sync.op};
  if (isTransfer) {
    mbarrier.delivered += bytes;
    // It orders no other access, but the phases before its issue have ended.
    EventSet before = self().known;
    before &= marks;
    mbarrier.gathered |= before.reset(initMarks);
    mbarrier.gathered |=
        std::exchange(self().queues[size_t(Access::Queue::Mbarrier)].open, {});
  } else if (sync.kind == SyncOp::Kind::ArriveAfterCopies) {
    const ReplayState::Queue &copies =
        self().queues[size_t(Access::Queue::Copies)];
    mbarrier.gathered |= copies.open;
    for (const EventSet &group : copies.groups)
      mbarrier.gathered |= group;
    for (unsigned id : self().done.set_bits())
      if (events[id].touch &&
          events[id].touch->access->queue == Access::Queue::Copies)
        mbarrier.gathered.add(id);
  } else {
    mbarrier.announced += bytes;
    if (bytes != 0)
      mbarrier.announcer = sync.op;
    if (count != 0) {
      mbarrier.gathered |= self().known;
      mbarrier.gathered |= self().done;
    }
    self().arrivals[sync.op] = mbarrier.isOdd;
  }
  // Nothing else keeps the phase from ending before this.
  if (count == 0 && !isTransfer)
    mbarrier.uses.add(renewOwnMark(key, UseMark));
  mbarrier.pending -= count;
  ++self().step;
  if (mbarrier.pending != 0 || mbarrier.announced != mbarrier.delivered)
    return Outcome::Moved;

  if (mbarrier.uses.test(mbarrier.gathered) ||
      sync.op->getName().getStringRef().ends_with(".nocomplete"))
    suspect(UnknownCause::UnknownPhase, sync.op);
  unsigned mark = getPhaseMark(key, mbarrier.isOdd);
  forget(mark);
  mbarrier.released = std::exchange(mbarrier.gathered, {});
  mbarrier.released.add(mark);
  mbarrier.uses = {};
  mbarrier.isOdd = !mbarrier.isOdd;
  mbarrier.ended = std::min<int64_t>(mbarrier.ended + 1, 2);
  mbarrier.pending = mbarrier.count;
  mbarrier.lastAnnounced = std::exchange(mbarrier.announced, 0);
  mbarrier.delivered = 0;
  return Outcome::Moved;
}

Replayer::Outcome Replayer::waitForPhase(MbarrierKey key, bool isOdd) {
  Mbarrier &mbarrier = state.mbarriers.at(key);
  bool knowsLast =
      mbarrier.ended == 0 || knows(getPhaseMark(key, !mbarrier.isOdd));
  bool knowsEarlier = knowsLast || mbarrier.ended == 1 ||
                      knows(getPhaseMark(key, mbarrier.isOdd));
  if (isOdd == mbarrier.isOdd) {
    if (knowsLast || !knowsEarlier) {
      heldBy[role] = key;
      return Outcome::Blocked;
    }
    // It passes if it comes before the last phase has ended, as it may.
    suspect(UnknownCause::UnknownPhase, getOp());
  } else if (!knowsEarlier) {
    // It may pass two phases early, and then learns nothing.
    suspect(UnknownCause::UnknownPhase, getOp());
  } else {
    observeLandings(mbarrier.released);
    learn(self(), mbarrier.released);
  }
  mbarrier.uses.add(renewOwnMark(key, UseMark));
  ++self().step;
  return Outcome::Moved;
}

Replayer::Outcome Replayer::actOnMbarrier(const SyncOp &sync, MbarrierKey key,
                                          int64_t count, int64_t bytes,
                                          bool isOdd) {
  unsigned thread = program.roles[role].front();
  if (auto group = dyn_cast<nvgpu::MBarrierGroupType>(sync.memory.getType());
      group && (key.second < 0 || key.second >= group.getNumBarriers())) {
    report({.kind = ReplayFault::Kind::NoSuchMbarrier,
            .op = sync.op,
            .thread = thread,
            .wanted = group.getNumBarriers(),
            .actual = key.second});
    return giveUp(UnknownCause::UnknownPhase, sync.op);
  }
  auto found = state.mbarriers.find(key);
  if (sync.kind == SyncOp::Kind::Init) {
    Mbarrier &mbarrier = state.mbarriers[key];
    bool isUnused = mbarrier.ended == 0 && mbarrier.uses.none() &&
                    mbarrier.pending == mbarrier.count &&
                    mbarrier.announced == 0 && mbarrier.delivered == 0;
    // All that went on before must be over, unless it only says the same again.
    if (count == 0 || !llvm::isUInt<20>(count) ||
        mbarrier.pending != mbarrier.count || mbarrier.announced != 0 ||
        mbarrier.delivered != 0 ||
        (isUnused && mbarrier.init && mbarrier.count != count) ||
        (mbarrier.ended != 0 && !knows(getPhaseMark(key, !mbarrier.isOdd))) ||
        llvm::any_of(mbarrier.uses.set_bits(),
                     [&](unsigned mark) { return !knows(mark); }))
      return giveUp(UnknownCause::UnknownPhase, sync.op);
    mbarrier = {.count = count,
                .pending = count,
                .inits = isUnused ? mbarrier.inits : EventSet(),
                .init = sync.op};
    mbarrier.inits.add(renewOwnMark(key, InitMark));
    ++self().step;
    return Outcome::Moved;
  }

  if (found == state.mbarriers.end()) {
    heldBy[role] = key;
    return Outcome::Blocked;
  }
  if (llvm::any_of(found->second.inits.set_bits(),
                   [&](unsigned mark) { return !knows(mark); })) {
    report({.kind = ReplayFault::Kind::RaceWithInit,
            .op = sync.op,
            .other = found->second.init,
            .thread = thread});
    return giveUp(UnknownCause::UnknownPhase, sync.op);
  }
  if (isa<NVVM::MBarrierInvalOp>(sync.op)) {
    endMbarrier(key);
    ++self().step;
    return Outcome::Moved;
  }
  if (sync.kind == SyncOp::Kind::WaitParity)
    return waitForPhase(key, isOdd);
  if (sync.kind != SyncOp::Kind::WaitArrival)
    return arrive(sync, key, count, bytes);
  auto arrival = self().arrivals.find(sync.arrival);
  return arrival == self().arrivals.end()
             ? giveUp(UnknownCause::UnknownPhase, sync.op)
             : waitForPhase(key, arrival->second);
}
