//===- Ordering.cpp - What accesses do in a replay ------------------------===//

#include "core/analysis/proof/Initialization.h"
#include "core/analysis/replay/Replayer.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace loopmap;

/// A new run of an event begins, of which nobody knows yet.
void Replayer::forget(unsigned id) {
  for (ReplayState::Role &who : state.roles) {
    who.known.remove(id);
    who.done.remove(id);
  }
  self().stored.remove(id);
  state.unawaited.remove(id);
  for (ReplayState::Queue &queue : self().queues) {
    queue.open.remove(id);
    for (EventSet &group : queue.groups)
      group.remove(id);
  }
  for (auto &[number, gate] : state.gates) {
    gate.gathered.remove(id);
    gate.unawaited.remove(id);
  }
  for (auto &[key, mbarrier] : state.mbarriers) {
    mbarrier.gathered.remove(id);
    mbarrier.released.remove(id);
  }
}

void Replayer::learn(ReplayState::Role &who, const EventSet &ended) {
  who.known |= ended;
  llvm::BitVector common = state.live;
  for (const ReplayState::Role &each : state.roles)
    if (!hasEnded(each))
      common &= each.known;
  state.live.reset(common);
  state.liveWrites.reset(common);
}

void Replayer::observeLandings(const EventSet &landed) {
  if (!options.observe)
    return;
  for (unsigned id : landed.set_bits())
    if (events[id].touch && events[id].touch->access->isAsync() &&
        !self().known.has(id) && !self().done.has(id))
      options.observe(
          {ReplayMoment::Kind::Landing, getOp(), &events[id], self().counters});
}

/// A role of one thread also knows what it has done itself.
bool Replayer::knows(unsigned mark) {
  return self().known.has(mark) ||
         (countThreads() == 1 && self().done.has(mark));
}

/// The role that runs `later` does not know that `earlier` has ended. If they
/// are one event, this is about the threads of one run of it.
Replayer::Outcome Replayer::checkMeetings(unsigned earlier, unsigned later) {
  const Event &a = events[earlier], &b = events[later];
  const Access &first = *a.touch->access, &second = *b.touch->access;
  if (a.touch->buffer != b.touch->buffer || (first.isAtomic && second.isAtomic))
    return Outcome::Moved;
  bool isDone = state.roles[a.role].done.has(earlier);
  if (program.buffers[a.touch->buffer].kind ==
      BlockProgram::Buffer::Kind::Global)
    return state.live.has(earlier) && !knows(earlier) &&
                   program.globalRivals.contains({&first, &second})
               ? checkGlobalMeeting(earlier, later)
               : Outcome::Moved;

  bool isOneRun = earlier == later && !state.live.has(earlier);
  const Meetings &found = events.compare(earlier, later);
  std::optional<Meeting> meeting = found.acrossWarps;
  auto consider = [&](std::optional<Meeting> other, bool isSure) {
    if (other && (!meeting || (isSure && other->isSure && !meeting->isSure))) {
      meeting = other;
      meeting->isSure &= isSure;
    }
  };
  auto isOfWarp = [](const Access &access) {
    return access.maker != Access::Maker::Thread;
  };
  // NOLINTBEGIN(bugprone-branch-clone): each case has a reason of its own.
  if (isOneRun) {
    if (!isOfWarp(first))
      consider(found.inWarp, true);
  } else if (first.queue == Access::Queue::Gathers &&
             second.queue == Access::Queue::Gathers) {
    // A wave's gathers land in order.
  } else if (state.unawaited.has(earlier)) {
    // A wave's accesses to workgroup memory run in order.
  } else if (!isDone) {
    consider(found.inWarp, true);
    consider(found.inThread, true);
  } else if (first.queue == Access::Queue::Gathers ||
             second.queue == Access::Queue::Gathers ||
             (isOfWarp(first) && isOfWarp(second))) {
    // A warp runs these in order.
  } else if (isOfWarp(first) || isOfWarp(second)) {
    consider(found.inWarp, false);
    consider(found.inThread, false);
  } else {
    // An op of the whole warp may order its lanes.
    consider(found.inWarp, program.kernel.warpOps.empty());
  }
  // NOLINTEND(bugprone-branch-clone)
  if (!meeting)
    return Outcome::Moved;
  bool isInFlight =
      !isOneRun && !isDone && llvm::none_of(state.roles, [&](const auto &who) {
        return who.known.has(earlier);
      });
  // The load counter also counts plain loads, so a wait may cover more.
  if (isInFlight && first.queue == Access::Queue::Gathers && maxGroups != 0 &&
      llvm::any_of(program.kernel.accesses, [](const Access &access) {
        return access.reads && !access.isAsync() && !access.isWorkgroup();
      }))
    meeting->isSure = false;
  return report({.kind = isInFlight ? ReplayFault::Kind::InFlight
                                    : ReplayFault::Kind::Race,
                 .op = second.op,
                 .other = first.op,
                 .thread = meeting->second,
                 .otherThread = meeting->first,
                 .touch = b.touch,
                 .otherTouch = a.touch,
                 .byte = meeting->byte % program.buffers[b.touch->buffer].bytes,
                 .isSure = meeting->isSure &&
                           first.maker != Access::Maker::Block &&
                           second.maker != Access::Maker::Block,
                 .isUnawaitedStore = state.unawaited.has(earlier)});
}

void Replayer::checkContents(unsigned id) {
  const Event &event = events[id];
  const Access &access = *event.touch->access;
  unsigned buffer = event.touch->buffer;
  ReplayState::Contents &contents = state.contents[buffer];
  if (contents.sure.size() < event.end) {
    contents.sure.resize(event.end);
    contents.maybe.resize(event.end);
  }
  if (access.reads && !event.touch->onlyFills && !state.checkedReads.has(id)) {
    state.checkedReads.add(id);
    events.work += int64_t(event.spans.size()) / 4;
    for (const ByteSpan &span : event.spans) {
      if (contents.sure.find_first_unset_in(span.begin, span.end) < 0)
        continue;
      result.maybeUnwritten.insert(&access);
      if (!usesWhatItReads(access))
        break;
      int byte = contents.maybe.find_first_unset_in(span.begin, span.end);
      if (byte < 0)
        continue;
      if (span.isSure ||
          (event.touch->offset && event.touch->offset->unknowns.empty()))
        result.neverWritten.insert(access.op);
      if (!span.isSure)
        continue;
      report({.kind = ReplayFault::Kind::Unwritten,
              .op = access.op,
              .thread = span.thread,
              .touch = event.touch,
              .byte = byte % program.buffers[buffer].bytes});
      break;
    }
  }
  if (!access.writes || state.writes.has(id))
    return;
  state.writes.add(id);
  events.work += int64_t(event.spans.size()) / 4;
  for (const ByteSpan &span : event.spans) {
    contents.maybe.set(span.begin, span.end);
    if (span.isSure)
      contents.sure.set(span.begin, span.end);
  }
}

Replayer::Outcome Replayer::touch(unsigned number) {
  const BlockProgram::Touch &touch = program.touches[number];
  const BlockProgram::Buffer &buffer = program.buffers[touch.buffer];
  const Access &access = *touch.access;
  bool isOrdered = options.checksOrder && !touch.onlyFills &&
                   buffer.kind != BlockProgram::Buffer::Kind::Private;
  std::optional<unsigned> id;
  if (isOrdered || buffer.startsUnwritten) {
    // The length of a loop decides whether its last copies are made.
    size_t forked = forks.size();
    for (const Operand &guard : touch.guards)
      if (!guard.unknowns.empty() && !guard.usesThread && !guard.usesElement &&
          evaluate(guard).hi < 0)
        break;
    if (touch.offset && !touch.offset->unknowns.empty())
      evaluate(*touch.offset);
    if (forks.size() != forked && breaksFacts())
      return Outcome::Over;
    id = events.getEvent(
        number, role, getValues(/*isOfOneThread=*/false),
        [&] { return makeValuation(/*isOfOneThread=*/false); }, state.shifted);
  }
  if (id && options.observe && !touch.onlyFills)
    options.observe(
        {ReplayMoment::Kind::Access, access.op, &events[*id], self().counters});
  if (id && isOrdered) {
    llvm::BitVector unknown = access.writes ? state.live : state.liveWrites;
    unknown.reset(self().known);
    events.work += unknown.count();
    for (unsigned earlier : unknown.set_bits())
      if (checkMeetings(earlier, *id) == Outcome::Over)
        return Outcome::Over;
    if (buffer.kind == BlockProgram::Buffer::Kind::Global && access.isAsync())
      id = beginFlight(*id);
    state.live.remove(*id);
    if (access.writes && checkMeetings(*id, *id) == Outcome::Over)
      return Outcome::Over;
    if (access.writes && !isa<NVVM::MBarrierInitOp>(access.op))
      overwriteMbarriers(events[*id]);
    forget(*id);
    state.live.add(*id);
    if (access.writes)
      state.liveWrites.add(*id);
    (access.isAsync() ? self().queues[size_t(access.queue)].open : self().done)
        .add(*id);
    if (program.tracksStores && access.writes && !access.isAsync())
      self().stored.add(*id);
  }
  if (id && buffer.startsUnwritten)
    checkContents(*id);
  ++self().step;
  return isFinished ? Outcome::Over : Outcome::Moved;
}
