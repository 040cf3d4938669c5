//===- Events.cpp - The bytes that the threads of a role touch in one step ===//

#include "core/analysis/replay/Events.h"

using namespace loopmap;

unsigned EventTable::getMark(ArrayRef<int64_t> key) {
  if (auto found = marks.find(key); found != marks.end())
    return found->second;
  events.emplace_back();
  return marks[key.copy(keys)] = events.size() - 1;
}

unsigned EventTable::getTwin(unsigned id, unsigned number) {
  auto [entry, isNew] = twins.try_emplace({id, number}, events.size());
  if (isNew)
    events.push_back(events[id]);
  return entry->second;
}

unsigned EventTable::intern(Event event) {
  SmallVector<int64_t, 0> key = {event.touch - program.touches.data(),
                                 event.role};
  for (const ByteSpan &span : event.spans) {
    key.push_back(span.begin);
    key.push_back((span.end - span.begin) << 16 | span.thread << 1 |
                  unsigned(span.isSure));
  }
  if (auto found = byContent.find(key); found != byContent.end())
    return found->second;
  events.push_back(std::move(event));
  return byContent[ArrayRef(key).copy(keys)] = events.size() - 1;
}

Event EventTable::evaluate(const BlockProgram::Touch &touch, unsigned role,
                           Valuation values, ArrayRef<const Linear *> guards,
                           bool hasOffset, bool isSure) {
  constexpr int64_t maxLanes = 1 << 15;
  const VarTable &vars = program.kernel.model.vars;
  const BlockProgram::Buffer &buffer = program.buffers[touch.buffer];
  // One lane stands for a warp that makes the access as a whole.
  SmallVector<unsigned, 0> threads;
  for (unsigned thread : program.roles[role])
    if (touch.access->maker == Access::Maker::Thread || threads.empty() ||
        buffer.kind == BlockProgram::Buffer::Kind::Private ||
        threads.back() / program.warpSize != thread / program.warpSize)
      threads.push_back(thread);

  // Each run of each thread gets a lane.
  auto count = int64_t(threads.size());
  SmallVector<std::pair<Var, int64_t>, 2> strides;
  for (Var var : touch.elements) {
    int64_t last = vars[var].range.hi;
    if (last >= maxLanes / count) {
      isSure = false;
      continue;
    }
    strides.emplace_back(var, count);
    count *= last + 1;
  }
  auto setLanes = [&](Var var, auto getValue) {
    Valuation::Lanes lanes;
    lanes.reserve(count);
    for (int64_t lane = 0; lane != count; ++lane)
      lanes.push_back(Interval::point(getValue(lane)));
    values.set(var, std::move(lanes));
  };
  for (auto [id, entry] : llvm::enumerate(program.threadIds))
    if (entry.second != 1)
      setLanes(entry.first, [&, id = id](int64_t lane) {
        return program.getCoordinate(threads[lane % threads.size()], id);
      });
  for (auto [var, stride] : strides)
    setLanes(var, [size = vars[var].range.hi + 1, stride = stride](
                      int64_t lane) { return lane / stride % size; });
  work += count;

  Valuation::Lanes offsets = {Interval()};
  if (hasOffset)
    offsets = values.evaluateLanes(touch.offset->form);
  auto truths = llvm::map_to_vector(guards, [&](const Linear *guard) {
    return values.evaluateLanes(*guard);
  });
  Event event{&touch, role};
  for (int64_t lane = 0; lane != count; ++lane) {
    Interval offset = offsets.in(lane);
    ByteSpan span{std::max<int64_t>(offset.lo, 0),
                  std::min(offset.hi + touch.length, buffer.bytes),
                  threads[lane % threads.size()], isSure && offset.isPoint()};
    for (const Valuation::Lanes &truth : truths) {
      span.isSure &= truth.in(lane).lo >= 0;
      if (truth.in(lane).hi < 0)
        span.end = 0;
    }
    if (span.begin >= span.end)
      continue;
    int64_t copy = buffer.kind == BlockProgram::Buffer::Kind::Private
                       ? span.thread
                       : touch.block.value_or(program.getBlock(span.thread));
    span.begin += copy * buffer.bytes;
    span.end += copy * buffer.bytes;
    event.spans.push_back(span);
  }

  llvm::sort(event.spans, [](const ByteSpan &a, const ByteSpan &b) {
    return std::tie(a.begin, a.thread, a.end, a.isSure) <
           std::tie(b.begin, b.thread, b.end, b.isSure);
  });
  size_t kept = 0;
  for (const ByteSpan &span : event.spans) {
    ByteSpan *last = kept == 0 ? nullptr : &event.spans[kept - 1];
    if (last && last->thread == span.thread && last->isSure == span.isSure &&
        last->end >= span.begin)
      last->end = std::max(last->end, span.end);
    else
      last = &(event.spans[kept++] = span);
    event.end = std::max(event.end, last->end);
    event.longest = std::max(event.longest, last->end - last->begin);
  }
  event.spans.resize(kept);
  return event;
}

std::optional<unsigned> EventTable::getEvent(unsigned number, unsigned role,
                                             Valuation &values,
                                             function_ref<Valuation()> getFresh,
                                             uint32_t shifted) {
  const BlockProgram::Touch &touch = program.touches[number];
  SmallVector<int64_t, 16> key = {number, role};
  SmallVector<const Linear *, 4> guards;
  bool isSure = touch.access->isExact;
  for (auto [position, guard] : llvm::enumerate(touch.guards)) {
    Interval truth =
        guard.aperiodic & shifted ? Interval() : values.evaluate(guard.form);
    if (truth.hi < 0)
      return std::nullopt;
    if (truth.lo >= 0)
      continue;
    size_t size = key.size();
    key.push_back(int64_t(position));
    if (!(guard.aperiodic & shifted) &&
        llvm::all_of(guard.uniformParts, [&](const Linear &part) {
          std::optional<int64_t> value = values.getValue(part);
          key.push_back(value.value_or(0));
          return value.has_value();
        })) {
      guards.push_back(&guard.form);
    } else {
      key.truncate(size);
      isSure = false;
    }
  }
  key.push_back(isSure);
  bool hasOffset = touch.offset && !(touch.offset->aperiodic & shifted);
  if (hasOffset)
    for (const Linear &part : touch.offset->uniformParts) {
      Interval value = values.evaluate(part);
      key.append({value.lo, value.hi});
    }
  key.push_back(hasOffset);
  key.push_back(int64_t(guards.size()));

  if (auto found = byOperands.find(key); found != byOperands.end())
    return found->second;
  Event event = evaluate(touch, role, getFresh(), guards, hasOffset, isSure);
  std::optional<unsigned> id;
  if (!event.spans.empty())
    id = intern(std::move(event));
  return byOperands[ArrayRef(key).copy(keys)] = id;
}

const Meetings &EventTable::compare(unsigned first, unsigned second) {
  static const Meetings none;
  const Event &a = events[first], &b = events[second];
  if (a.spans.front().begin >= b.end || b.spans.front().begin >= a.end)
    return none;
  auto [entry, isNew] = meetings.try_emplace({first, second});
  Meetings &found = entry->second;
  if (!isNew)
    return found;
  auto from = b.spans.begin();
  for (const ByteSpan &x : a.spans) {
    while (from != b.spans.end() && from->begin + b.longest <= x.begin)
      ++from;
    for (auto y = from; y != b.spans.end() && y->begin < x.end; ++y) {
      ++work;
      if (y->end <= x.begin)
        continue;
      std::optional<Meeting> &kind =
          x.thread == y->thread ? found.inThread
          : x.thread / program.warpSize == y->thread / program.warpSize
              ? found.inWarp
              : found.acrossWarps;
      bool isSure = x.isSure && y->isSure;
      if (!kind || (isSure && !kind->isSure))
        kind = {std::max(x.begin, y->begin), x.thread, y->thread, isSure};
    }
    // No other meeting would count for more.
    if (found.acrossWarps && found.acrossWarps->isSure)
      break;
  }
  return found;
}
