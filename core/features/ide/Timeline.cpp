//===- Timeline.cpp - What happens to each slot of a ring, in order -------===//

#include "core/features/ide/Timeline.h"

#include "llvm/Support/FormatVariadic.h"

#include <map>

using namespace loopmap;

namespace {
struct RingSlot {
  unsigned buffer;
  int64_t begin, end;

  bool isTouchedBy(const Event &event) const {
    return event.touch->buffer == buffer && event.spans.front().begin < end &&
           begin < event.end;
  }
};

struct SeenMoment {
  Timeline::Step::Kind kind;
  Operation *op;
  const Event *event;
  std::string turn;
};
} // namespace

/// The slices of the buffer along its first dimension, if each access keeps to
/// one of a few. Otherwise the parts of it that no access joins.
static bool addRingSlots(const BlockProgram::Buffer &buffer, unsigned number,
                         ArrayRef<SeenMoment> moments, const ValueNames &names,
                         std::vector<RingSlot> &slots, Timeline &timeline) {
  constexpr int64_t maxSlots = 8;
  std::map<int64_t, int64_t> parts;
  for (const SeenMoment &moment : moments)
    if (moment.event && moment.event->touch->buffer == number) {
      int64_t &end = parts[moment.event->spans.front().begin];
      end = std::max(end, moment.event->end);
    }
  if (parts.empty())
    return false;
  std::string name = names(buffer.origin);
  auto type = cast<MemRefType>(buffer.origin.getType());
  int64_t count =
      type.hasStaticShape() && type.getRank() > 1 ? type.getDimSize(0) : 0;
  if (int64_t size = count > 1 ? buffer.bytes / count : 0;
      size > 0 && count <= maxSlots && llvm::all_of(parts, [&](auto part) {
        return part.first / size == (part.second - 1) / size;
      })) {
    for (int64_t slot : llvm::seq(count)) {
      slots.push_back({number, slot * size, (slot + 1) * size});
      timeline.slots.push_back(llvm::formatv("{0}[{1}]", name, slot));
    }
    return true;
  }
  SmallVector<RingSlot> joined;
  for (auto [begin, end] : parts)
    if (!joined.empty() && begin < joined.back().end)
      joined.back().end = std::max(joined.back().end, end);
    else
      joined.push_back({number, begin, end});
  if (joined.size() > 2 * maxSlots)
    joined = {{number, joined.front().begin, joined.back().end}};
  for (const RingSlot &slot : joined) {
    slots.push_back(slot);
    timeline.slots.push_back(
        joined.size() == 1 ? name
                           : llvm::formatv("{0}+{1}", name, slot.begin).str());
  }
  return false;
}

static std::optional<SeenMoment> noteMoment(const BlockProgram &program,
                                            const ValueNames &names,
                                            const ReplayMoment &moment) {
  using Kind = Timeline::Step::Kind;
  SeenMoment seen{Kind::Barrier, moment.op, moment.event};
  if (moment.event) {
    const Access &access = *moment.event->touch->access;
    bool isLanding = moment.kind == ReplayMoment::Kind::Landing;
    // Of a cluster, it shows the memory of the first block.
    const BlockProgram::Buffer &buffer =
        program.buffers[moment.event->touch->buffer];
    if (buffer.kind != BlockProgram::Buffer::Kind::Workgroup ||
        moment.event->end > buffer.bytes || (isLanding && !access.writes))
      return std::nullopt;
    seen.kind = isLanding          ? Kind::Wait
                : !access.writes   ? Kind::Read
                : access.isAsync() ? Kind::Copy
                                   : Kind::Store;
  }
  for (auto [region, turn] : llvm::zip(program.regions, moment.counters))
    if (turn >= 0 && !region.guards.empty())
      seen.turn = llvm::formatv("{0} {1}", names(region.counter->iv), turn);
  return seen;
}

std::optional<Timeline>
loopmap::drawTimeline(KernelAnalysis &analysis,
                      function_ref<TextRange(Operation *)> locate) {
  constexpr size_t maxSteps = 48;
  if (analysis.kernel.syncOps.empty())
    return std::nullopt;
  const ValueNames &names = analysis.getNames();
  const BlockProgram &program = analysis.getReplays().getProgram();
  // This finds the values with which a fault shows.
  analysis.getSync();
  std::vector<SeenMoment> moments;
  std::optional<SyncProof::Ending> ending =
      analysis.getReplays().watch([&](const ReplayMoment &moment) {
        if (std::optional<SeenMoment> seen = noteMoment(program, names, moment))
          moments.push_back(std::move(*seen));
      });

  Timeline timeline;
  std::vector<RingSlot> slots;
  bool hasStages = llvm::any_of(moments, [](const SeenMoment &moment) {
    return moment.kind == Timeline::Step::Kind::Copy;
  });
  for (auto [number, buffer] : llvm::enumerate(program.buffers))
    hasStages |=
        addRingSlots(buffer, number, moments, names, slots, timeline) &&
        llvm::any_of(moments, [](const SeenMoment &moment) {
          return !moment.turn.empty();
        });
  if (!hasStages)
    return std::nullopt;

  const ReplayFault *fault = ending ? &ending->fault : nullptr;
  if (ending)
    timeline.conflict = {ending->witness};
  for (auto [number, slot] : llvm::enumerate(slots))
    if (fault && fault->touch && fault->touch->buffer == slot.buffer &&
        slot.begin <= fault->byte && fault->byte < slot.end)
      timeline.conflict->slot = number;
  std::vector<Timeline::Step> &steps = timeline.steps;
  const SeenMoment *last = nullptr;
  for (const SeenMoment &moment : moments) {
    // Outside a loop, each slot of a ring gets a step of its own.
    bool isNew =
        !last || last->kind != moment.kind || last->turn != moment.turn;
    if (!isNew && moment.event && moment.turn.empty())
      isNew = llvm::any_of(steps.back().slots, [&](unsigned slot) {
        return slots[slot].buffer == moment.event->touch->buffer &&
               !slots[slot].isTouchedBy(*moment.event);
      });
    if (isNew && !fault && steps.size() == maxSteps) {
      timeline.isCut = true;
      break;
    }
    if (isNew)
      steps.push_back({moment.kind, locate(moment.op), moment.turn});
    last = &moment;
    for (auto [number, slot] : llvm::enumerate(slots)) {
      if (!moment.event || !slot.isTouchedBy(*moment.event))
        continue;
      if (!llvm::is_contained(steps.back().slots, number))
        steps.back().slots.push_back(number);
      if (fault && timeline.conflict->slot == number &&
          moment.event->touch == fault->otherTouch &&
          moment.kind != Timeline::Step::Kind::Wait && last != &moments.back())
        timeline.conflict->otherStep = steps.size() - 1;
    }
  }
  if (size_t excess = steps.size() - std::min(steps.size(), maxSteps)) {
    timeline.isCut = true;
    steps.erase(steps.begin(), steps.begin() + ptrdiff_t(excess));
    std::optional<unsigned> &other = timeline.conflict->otherStep;
    other = other >= excess ? std::optional<unsigned>(*other - excess)
                            : std::nullopt;
  }
  return timeline;
}
