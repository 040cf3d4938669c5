//===- Replayer.h - The state of a replay ---------------------------------===//
//
// Private to Replay.cpp, which moves the roles through the steps, and to the
// files that say what accesses and actions do.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_REPLAY_REPLAYER_H
#define LOOPMAP_CORE_ANALYSIS_REPLAY_REPLAYER_H

#include "core/analysis/replay/Replay.h"

#include "llvm/ADT/BitVector.h"

#include <map>
#include <set>

namespace loopmap {

/// Numbers of an `EventTable`. Each stands for the latest run of its event.
struct EventSet : llvm::BitVector {
  bool has(unsigned id) const { return id < size() && test(id); }
  void add(unsigned id) {
    if (id >= size())
      resize(id + 1);
    set(id);
  }
  void remove(unsigned id) {
    if (id < size())
      reset(id);
  }
};

struct ReplayState {
  struct Queue {
    EventSet open;
    /// The oldest comes first.
    SmallVector<EventSet, 0> groups;
  };
  struct Role {
    unsigned step = 0;
    /// By region, and -1 outside it.
    SmallVector<int64_t> counters;
    /// What all its threads know to have ended.
    EventSet known;
    /// Its own events, of which each thread knows its own part to have ended.
    EventSet done;
    /// Its stores to workgroup memory that no wait has covered.
    EventSet stored;
    /// By lap, the turns of the last run of its inner loop.
    SmallVector<int64_t, 0> lapTurns;
    std::array<Queue, size_t(Access::Queue::Mbarrier) + 1> queues;
    /// The barrier at which it waits.
    std::optional<int64_t> gate;
    /// By op, whether the phase of its last arrival is odd.
    std::map<Operation *, bool> arrivals;
  };
  /// A barrier that some threads have reached.
  struct Gate {
    int64_t needed = 0, arrived = 0;
    EventSet gathered, roles, unawaited;
    bool hasOpened = false;
  };
  struct Mbarrier {
    int64_t count = 0, pending = 0, announced = 0, delivered = 0;
    /// Whether the phase that is under way is odd, and how many have ended,
    /// counted up to 2.
    bool isOdd = false;
    int64_t ended = 0;
    /// What this phase will make known, and what the last did.
    EventSet gathered, released;
    /// Marks of its inits, and of the waits that must come before this phase
    /// can end.
    EventSet inits, uses;
    /// For messages.
    Operation *init = nullptr, *announcer = nullptr;
    int64_t lastAnnounced = 0;
  };
  struct Contents {
    llvm::BitVector sure, maybe;
  };

  /// When an async access to global memory began.
  struct Flight {
    /// Of its loop, and set back with that. Nothing for any.
    std::optional<int64_t> turn;
    bool isSetBack = false;
  };

  SmallVector<Role, 0> roles;
  /// The accesses that some role does not know to have ended.
  EventSet live, liveWrites;
  /// The stores that a barrier has let pass, and so are ordered only in a warp.
  EventSet unawaited;
  std::map<unsigned, Flight> flights;
  std::map<int64_t, Gate> gates;
  /// By the number of its memory and its block, and by its index there.
  std::map<std::pair<int64_t, int64_t>, Mbarrier> mbarriers;
  /// By buffer, what has been written. It follows from `writes`.
  SmallVector<Contents, 0> contents;
  EventSet writes, checkedReads;

  VarRanges ranges;
  /// Conditions on fixed values that are taken to hold.
  SmallVector<Linear, 0> assumed;
  /// A bit for each period by which the run has been set back.
  uint32_t shifted = 0;
};

class Replayer {
public:
  Replayer(const BlockProgram &program, EventTable &events,
           const ReplayOptions &options);
  ReplayResult run();

private:
  using Operand = BlockProgram::Operand;
  using Mbarrier = ReplayState::Mbarrier;
  using MbarrierKey = std::pair<int64_t, int64_t>;
  enum MarkKind : int64_t { PhaseMark, InitMark, UseMark, GateMark, VisitMark };
  /// The barriers of the blocks come first, then the cluster's, then those of
  /// the warps.
  static constexpr int64_t gatesOfBlock = 16, clusterGate = 256;
  /// What came of a step. A run that is `Over` needs no more of them.
  enum class Outcome { Moved, Yields, Blocked, Over };

  // In Replay.cpp.
  void runState();
  Outcome runStep();
  Outcome start(unsigned region);
  Outcome test(unsigned region);
  Outcome choose(unsigned region);
  Outcome repeat(unsigned region);
  void leave(ReplayState::Role &who, unsigned region);
  void endLap(const BlockProgram::Lap &lap, int64_t turns);
  void checkEnd();
  Valuation makeValuation(bool isOfOneThread) const;
  Valuation &getValues(bool isOfOneThread);
  void forgetValues() { values = {}; }
  Interval evaluate(const Operand &operand);
  bool split(const Operand &operand);
  bool breaksFacts();
  bool isInside(const BlockProgram::Period &period) const;
  void setBack(unsigned period);
  std::vector<int64_t> serialize() const;
  Outcome giveUp(UnknownCause cause, Operation *op);
  void suspect(UnknownCause cause, Operation *op);
  Outcome report(ReplayFault fault);
  bool hasEnded(const ReplayState::Role &who) const {
    return who.step == program.steps.size();
  }
  ReplayState::Role &self() { return state.roles[role]; }
  int64_t countThreads() const { return program.roles[role].size(); }

  unsigned getOwnBlock() const {
    return program.getBlock(program.roles[role].front());
  }

  // In Ordering.cpp.
  Outcome touch(unsigned number);
  Outcome checkMeetings(unsigned earlier, unsigned later);
  void checkContents(unsigned id);
  void forget(unsigned id);
  void learn(ReplayState::Role &who, const EventSet &ended);
  void observeLandings(const EventSet &landed);
  bool knows(unsigned mark);

  // In GlobalFlights.cpp.
  unsigned beginFlight(unsigned id);
  void setFlightsBack(unsigned period);
  void forgetFlightTurns(unsigned period);
  Outcome checkGlobalMeeting(unsigned earlier, unsigned later);

  // In Actions.cpp.
  Outcome act(const BlockProgram::Action &action);
  void waitForGroups(const SyncOp &sync, int64_t count);
  Outcome useProduct(const SyncOp &sync);
  Outcome enterGate(int64_t number, int64_t needed, bool waits,
                    SyncOp::Release release = SyncOp::Release::All);
  bool takesPart(int64_t gate, unsigned who) const;
  bool hasWholeWarps(const ReplayState::Gate &gate) const;
  void openGates();
  void reportStuck();

  // In Mbarriers.cpp.
  MbarrierKey getMbarrierKey(Value memory, int64_t block, int64_t index);
  void overwriteMbarriers(const Event &event);
  void endMbarrier(MbarrierKey key);
  Outcome actOnMbarrier(const SyncOp &sync, MbarrierKey key, int64_t count,
                        int64_t bytes, bool isOdd);
  Outcome arrive(const SyncOp &sync, MbarrierKey key, int64_t count,
                 int64_t bytes);
  Outcome waitForPhase(MbarrierKey key, bool isOdd);
  unsigned getPhaseMark(MbarrierKey key, bool isOdd);
  unsigned renewOwnMark(MbarrierKey key, MarkKind kind);
  Operation *getOp() { return program.steps[self().step].op; }

  const BlockProgram &program;
  EventTable &events;
  const ReplayOptions &options;
  ReplayResult result;
  ReplayState state;
  std::vector<ReplayState> forks;
  std::set<std::vector<int64_t>> seen;
  /// The role that runs.
  unsigned role = 0;
  /// For its threads as a whole, and for its first.
  std::array<std::optional<Valuation>, 2> values;
  int64_t stepsLeft, firstWork;
  bool isFinished = false;
  /// The most groups that any wait leaves in flight.
  size_t maxGroups = 0;
  EventSet marks, initMarks;
  /// The mark of each arrival in another block, with that block and the op.
  std::map<unsigned, std::pair<unsigned, Operation *>> visits;
  SmallVector<std::pair<Value, int64_t>> mbarrierMemories;
  /// By role, the mbarrier that held it up in its last step, if one did.
  SmallVector<std::optional<MbarrierKey>> heldBy;
};

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_REPLAY_REPLAYER_H
