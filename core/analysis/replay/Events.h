//===- Events.h - The bytes that the threads of a role touch in one step --===//
//
// A pipeline comes back to the same bytes again and again. So each event is
// worked out once, as is whether two of them meet.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_REPLAY_EVENTS_H
#define LOOPMAP_CORE_ANALYSIS_REPLAY_EVENTS_H

#include "core/analysis/replay/BlockProgram.h"

#include "llvm/Support/Allocator.h"

#include <deque>
#include <map>

namespace loopmap {

/// Bytes that one thread touches, or may touch.
struct ByteSpan {
  int64_t begin, end;
  unsigned thread;
  bool isSure;
};

struct Event {
  /// Null for a mark, which stands for something that a thread may know of.
  const BlockProgram::Touch *touch = nullptr;
  unsigned role = 0;
  /// By their first byte. The buffers of threads, or of blocks, lie one after
  /// another.
  std::vector<ByteSpan> spans;
  int64_t end = 0, longest = 0;
};

/// A byte that two events share, and a thread of each that touches it.
struct Meeting {
  int64_t byte;
  unsigned first, second;
  bool isSure;
};

struct Meetings {
  std::optional<Meeting> acrossWarps, inWarp, inThread;
};

class EventTable {
public:
  explicit EventTable(const BlockProgram &program) : program(program) {}

  const Event &operator[](unsigned id) const { return events[id]; }

  /// `values` has the ranges of the thread ids, and the role's counters.
  /// `getFresh` makes another like it. Operands that are aperiodic in one of
  /// `shifted` are not used. Nothing if no thread touches anything.
  std::optional<unsigned> getEvent(unsigned touch, unsigned role,
                                   Valuation &values,
                                   function_ref<Valuation()> getFresh,
                                   uint32_t shifted);
  /// Another like `id` for each `number`, so that several runs can be told
  /// apart.
  unsigned getTwin(unsigned id, unsigned number);
  /// One for each key.
  unsigned getMark(ArrayRef<int64_t> key);
  const Meetings &compare(unsigned first, unsigned second);

  /// The threads times the runs for which an event was worked out.
  int64_t work = 0;
  /// What the solver has said of whether two accesses to global memory meet.
  std::map<std::vector<int64_t>, bool> globalMeetings;

private:
  Event evaluate(const BlockProgram::Touch &touch, unsigned role,
                 Valuation values, ArrayRef<const Linear *> guards,
                 bool hasOffset, bool isSure);
  unsigned intern(Event event);

  const BlockProgram &program;
  std::deque<Event> events;
  llvm::BumpPtrAllocator keys;
  DenseMap<ArrayRef<int64_t>, std::optional<unsigned>> byOperands;
  DenseMap<ArrayRef<int64_t>, unsigned> byContent, marks;
  DenseMap<std::pair<unsigned, unsigned>, Meetings> meetings;
  DenseMap<std::pair<unsigned, unsigned>, unsigned> twins;
};

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_REPLAY_EVENTS_H
