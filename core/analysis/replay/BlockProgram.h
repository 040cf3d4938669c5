//===- BlockProgram.h - What a block does to its own memory, as steps -----===//
//
// Of a kernel's code this keeps the accesses to workgroup and private memory,
// the ops that synchronise, and the loops and branches around them. All
// operands are forms, so a step has no state but the counters of its loops.
//
// Where a kernel reaches into other blocks, the program is that of a cluster.
// Its threads are numbered block by block, and each block has its own memory.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_REPLAY_BLOCKPROGRAM_H
#define LOOPMAP_CORE_ANALYSIS_REPLAY_BLOCKPROGRAM_H

#include "core/analysis/facts/Kernel.h"
#include "core/analysis/facts/PassedValues.h"
#include "core/analysis/proof/UnknownReason.h"

#include "llvm/ADT/DenseSet.h"

#include <deque>

namespace loopmap {

class BlockProgram {
public:
  /// More workgroup memory than any GPU has.
  static constexpr int64_t maxBufferBytes = 1 << 18;

  /// A form, and what it depends on.
  struct Operand {
    Linear form;
    bool isCondition = false;
    bool usesThread = false, usesElement = false, usesCounter = false;
    /// The parameters and the other unknown values.
    SmallVector<Var, 1> unknowns;
    /// A bit for each of the `periods` under which it does not repeat.
    uint32_t aperiodic = 0;
    /// If these agree in two runs, so does the form, in each thread.
    SmallVector<Linear, 0> uniformParts;
  };

  struct Buffer {
    Value origin;
    enum class Kind { Workgroup, Private, Global } kind;
    int64_t bytes = 0;
    /// Whether it holds nothing at first, and has a read that is in question.
    bool startsUnwritten = false;
    /// Whether a loop allocates it again and again.
    bool isRenewed = false;
    /// Whether its accesses are left out, as only private ones may be.
    bool isTooLarge = false;
  };

  /// An access, as runs of bytes.
  struct Touch {
    const Access *access;
    unsigned buffer;
    /// Without it, the access may be to any part of the buffer.
    std::optional<Operand> offset;
    int64_t length = 1;
    /// The counters of the runs that one thread touches.
    SmallVector<Var, 2> elements;
    /// The conditions that no `Test` step has settled.
    SmallVector<Operand, 0> guards;
    /// It is made whenever this runs, but for the conditions of the access.
    const Scope *scope = nullptr;
    /// Whether it only says that both sides of a branch write these bytes.
    bool onlyFills = false;
    /// The block whose memory it is, unless that is the thread's own.
    std::optional<unsigned> block;
    /// The outermost loop around it, if that has actions, and how many there
    /// are in all.
    std::optional<unsigned> loop;
    unsigned loops = 0;
  };

  struct Action {
    const SyncOp *sync;
    Operand index, count, bytes, isOdd;
    /// The block that has the mbarrier, or -1 for the thread's own.
    Operand block;

    std::array<const Operand *, 5> getOperands() const {
      return {&index, &count, &bytes, &isOdd, &block};
    }
  };

  /// A branch or a loop.
  struct Region {
    Operation *op;
    /// Empty if it holds no action. Its touches then have the conditions.
    SmallVector<Operand, 0> guards;
    /// A loop runs at most as far as `last`.
    bool isLoop = false;
    int64_t last = 0;
    const Counter *counter = nullptr;
    /// Whether each iteration after the first stands for all of those.
    bool isBlurred = false;
    /// Whether all threads get to it, and then take the same way.
    bool isUniform = false;
    /// Whether it is uniform, and only its own guards depend on its counter.
    bool hasEqualTurns = false;
    std::optional<unsigned> period;
    /// Its `Test`, and the step after its last.
    unsigned test = 0, end = 0;
  };

  struct Step {
    enum class Kind : uint8_t {
      /// These have the `index` of a region.
      Start,
      Test,
      Repeat,
      Touch,
      Act,
      /// All threads pass here, so a barrier could stand before `op`.
      Place
    } kind;
    unsigned index = 0;
    Operation *op = nullptr;
  };

  /// Loops that may run for long. From iteration `firstTurn` on, a run in which
  /// `parameter` is larger by `stride` does `turns` iterations later what this
  /// one does now, save in the operands that are `aperiodic`.
  struct Period {
    std::optional<Var> parameter;
    int64_t firstTurn = 8, turns = 1, stride = 0;
    SmallVector<unsigned, 1> regions;

    /// The least value of the parameter for which that holds.
    int64_t getFirstValue() const { return firstTurn * (stride / turns); }
  };

  /// The turns of an inner loop in all earlier turns of the outer. It is the
  /// counter of the region `total`, which has no steps.
  struct Lap {
    unsigned outer, inner, total;
  };

  /// Threads that take the same actions, with the same operands.
  using Role = SmallVector<unsigned, 0>;

  /// Loops that run more often than `maxTurns` get a period.
  /// `sizes` has values for the open sizes of the block.
  BlockProgram(Kernel &kernel, int64_t maxTurns,
               const SymbolValues &sizes = {});

  Kernel &kernel;
  /// If set, there is no program, and only `buffers` is filled in.
  UnknownReason obstacle;
  /// The scope that each thread runs once.
  const Scope *body = nullptr;
  /// The counters that number the threads, fastest first, and their sizes.
  SmallVector<std::pair<Var, int64_t>, 3> threadIds;
  int64_t threads = 1, blockThreads = 1, warpSize = 1;
  /// What stands for these variables in all forms.
  SmallVector<std::pair<Var, Linear>, 0> substitutions;
  /// Whether some barrier does not wait for stores.
  bool tracksStores = false;
  /// Whether the actions may not be all that orders the threads, so that no
  /// fault is sure.
  bool hasOtherOrder = false;

  std::vector<Step> steps;
  std::vector<Region> regions;
  std::vector<Touch> touches;
  std::vector<Action> actions;
  SmallVector<Buffer> buffers;
  SmallVector<Role> roles;
  SmallVector<Period, 1> periods;
  SmallVector<Lap, 0> laps;
  /// The unknown values on which the lengths of loops depend.
  SmallVector<Var, 1> parameters;
  /// The parameters that are remainders. A replay takes each value in turn.
  SmallVector<Var, 0> residues;
  /// What holds before the block starts.
  SmallVector<Linear, 0> facts;
  /// An async access to global memory, and one that may meet it.
  DenseSet<std::pair<const Access *, const Access *>> globalRivals;
  DenseMap<Var, unsigned> regionOfCounter;

  /// Whether all threads of a block have one value for it, all the time.
  bool isFixed(Var var) const;
  /// Of such a variable, as far as the `facts` on it alone say.
  Interval getKnownRange(Var var) const;
  int64_t getCoordinate(unsigned thread, unsigned id) const;
  int64_t countBlocks() const { return threads / blockThreads; }
  unsigned getBlock(unsigned thread) const { return thread / blockThreads; }
  /// Whether a complete replay sees all that `read` may find.
  bool follows(const Access &read) const;

private:
  void addBlock(Block &block, const Scope &settled, bool isUniform);
  void addRegions(Operation *op, const Scope &settled, bool isUniform);
  void addOp(Operation *op, const Scope &settled,
             std::optional<unsigned> block);
  void addMulticast(const SyncOp &sync, const Scope &settled);
  Touch &addTouch(const Access &access, unsigned buffer, const Scope &scope,
                  const Scope &settled);
  void addCommonWrites(size_t first, const Scope &taken, const Scope &passed,
                       const Scope &settled);
  unsigned openBranch(Operation *op, const Linear &condition);
  unsigned open(Region region);
  void close(unsigned region);
  /// `within` may be null, for the whole program.
  void forEachOperand(function_ref<void(Operand &)> visit,
                      const Region *within = nullptr);
  Linear substitute(const Linear &form) const;
  void classify(Operand &operand) const;
  Operand makeOperand(const Linear &form, bool isCondition = false) const;

  // In BlockMemory.cpp.
  void findGlobalRivals();
  unsigned addBuffer(const Access &access, Value origin, Buffer::Kind kind);
  bool addBuffers(SmallVectorImpl<Operation *> &ops);
  void settleBuffers(Operation *firstOp);
  // In Periods.cpp.
  void findLaps();
  void markEqualTurns();
  void nameLength(Region &region);
  void findPeriods(int64_t maxTurns);
  std::optional<Period> findParameter(const Region &region);
  void settlePeriod(Period &period, unsigned number,
                    std::optional<int64_t> onlyTurns = {});
  // In Residues.cpp.
  std::optional<Linear::Term> findDivided(const Linear &form,
                                          DenseSet<Var> &seen) const;
  void splitResidues();
  // In Roles.cpp.
  bool findThreads(ArrayRef<Operation *> ops);
  bool addCluster();
  bool findRoles();

  DenseMap<const Access *, SmallVector<unsigned, 1>> buffersOfAccess;
  DenseMap<Operation *, SmallVector<const Access *, 1>> accessesOfOp;
  DenseMap<Operation *, SmallVector<const SyncOp *, 1>> syncsOfOp;
  /// The ops and blocks that are or hold a step, and those that hold an action.
  DenseSet<const void *> busy, acting;
  DenseSet<Var> elementCounters;
  unsigned threadDepth = 0;
  /// The regions of the loops around the step that is being added.
  SmallVector<unsigned> openLoops;
  std::deque<Counter> lapCounters;
};

/// The conditions from which `condition` is made by "and", "or" and selects.
void collectAtoms(const VarTable &vars, const Linear &condition,
                  SmallVectorImpl<Linear> &atoms);

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_REPLAY_BLOCKPROGRAM_H
