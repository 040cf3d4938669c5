//===- Block.h - The threads of one block, while they run -----------------===//

#ifndef LOOPMAP_CORE_RUN_PTX_BLOCK_H
#define LOOPMAP_CORE_RUN_PTX_BLOCK_H

#include "core/run/ptx/Launch.h"
#include "core/run/ptx/MBarrier.h"
#include "core/run/ptx/TensorMap.h"

#include <deque>
#include <span>

namespace loopmap::ptx {

/// What a register holds before it is written, or after it reads a lane that
/// takes no part.
inline constexpr uint64_t unwrittenRegister = 0x7e7e7e7e7e7e7e7e;

/// A call that has not returned.
struct Frame {
  const Function *function;
  /// Null for the kernel.
  const Instruction *call;
  size_t firstRegister, firstStackRange;
};

/// A `cp.async` that its thread has not yet waited for.
struct PendingCopy {
  char *target;
  std::array<char, 16> data;
  size_t bytes;
  /// The number of groups that were committed before it.
  size_t group;
};

struct MBarrierState {
  MBarrier counts;
  bool isValid = false;
  /// The bulk loads that have not landed, each in chunks.
  std::deque<std::vector<PendingCopy>> loads;
};

struct Thread {
  enum class State {
    Ready,
    AtWarpOp,
    AtWarpgroupOp,
    AtBarrier,
    AtClusterWait,
    /// It has tested an mbarrier in vain, and lets the others run first.
    Polling,
    Done
  };

  uint64_t read(Operand operand) const {
    return registers[operand.reg] + operand.constant;
  }

  State state = State::Ready;
  /// While it waits, the instruction at which it does.
  const Instruction *next = nullptr;
  /// The last test of an mbarrier that failed.
  const Instruction *polled = nullptr;
  /// Those of the innermost frame.
  uint64_t *registers = nullptr;
  unsigned id = 0;
  bool carry = false;

  std::vector<uint64_t> registerFile;
  std::vector<Frame> frames;
  /// The local space, and the start and the end of each part that is in use.
  std::vector<char> stack;
  std::vector<std::pair<size_t, size_t>> stackRanges;
  std::vector<PendingCopy> copies;
  size_t committedGroups = 0;
  /// How often it has arrived at the cluster's barrier, and waited there.
  size_t clusterArrivals = 0, clusterWaits = 0;
};

using Warp = std::span<Thread>;

class BlockRunner;

/// What the blocks that run together share.
struct Cluster {
  /// By rank.
  std::deque<BlockRunner> &blocks;
  /// Marks what this launch writes. It is 0 if no load needs to know.
  uint8_t stamp = 0;
  /// By their place in the shared memory of a block.
  std::map<const char *, MBarrierState> mbarriers;
  /// How often threads have polled since an mbarrier last changed.
  size_t fruitlessPolls = 0;
};

/// Runs one block of each cluster of a launch. Each thread runs until it meets
/// others, or until its turn ends, so one that spins lets the others go on.
///
/// A member that faults sets `fault`, and returns null or false.
class BlockRunner {
public:
  BlockRunner(const Launch &launch, Memory &memory, uint64_t &stepsLeft,
              Cluster &cluster);

  static std::optional<Fault> run(Cluster &cluster,
                                  std::array<unsigned, 3> clusterId);

private:
  enum class Access { Read, Write };

  // Threads.cpp
  bool fail(Fault::Kind kind, const Thread &thread, const Instruction &op,
            const std::string &what);
  bool spend(uint64_t steps);
  void start(std::array<unsigned, 3> clusterId);
  /// Returns whether some thread can go on without the other blocks.
  bool runRound();
  void takeTurn(Thread &thread);
  bool runRareOp(Thread &thread, const Instruction &op);
  uint64_t readSpecial(const Thread &thread, SpecialRegister which) const;

  // Calls.cpp
  /// Gives an address in the local space, or 0.
  uint64_t growStack(Thread &thread, const Instruction &op, size_t bytes,
                     size_t alignment);
  bool enter(Thread &thread, const Function &function, const Instruction *call);
  bool call(Thread &thread, const Instruction &op);
  bool callDriver(Thread &thread, const Instruction &op, std::string_view name);
  void leave(Thread &thread);
  std::string readString(uint64_t address);

  // Accesses.cpp
  char *findGlobal(const Instruction &op, uint64_t address, size_t bytes,
                   Access access, bool &isStale);
  char *findShared(uint64_t address, size_t bytes);
  /// The bytes at an address, if the space has them and they are aligned.
  char *locate(Thread &thread, const Instruction &op, Space space,
               uint64_t address, size_t bytes, size_t alignment, Access access);
  bool accessPartOfWord(Thread &thread, const Instruction &op);
  bool load(Thread &thread, const Instruction &op);
  bool store(Thread &thread, const Instruction &op);
  bool runAtomic(Thread &thread, const Instruction &op);
  bool startCopy(Thread &thread, const Instruction &op);
  static void awaitCopies(Thread &thread, const Instruction &op);

  // BulkCopies.cpp
  MBarrierState *findMBarrier(Thread &thread, const Instruction &op,
                              Space space, uint64_t address);
  bool updateMBarrier(Thread &thread, const Instruction &op);
  bool testPhase(Thread &thread, const Instruction &op);
  bool arriveAfterCopies(Thread &thread, const Instruction &op);
  bool moveChunks(Thread &thread, const Instruction &op,
                  std::span<const TensorMap::Chunk> chunks, uint16_t fill,
                  std::optional<unsigned> block);
  bool startBulkCopy(Thread &thread, const Instruction &op);

  // Meetings.cpp. These return whether some thread can go on.
  bool releaseLanes(Warp warp);
  bool releaseBarriers();
  bool releaseWarpgroups();
  bool releasePolls();
  static bool releaseClusterWaits(Cluster &cluster);
  bool runWarpOp(Warp warp, uint32_t lanes);
  bool checkAlignedBarriers(Warp warp);

  // Matrices.cpp
  bool runMatrixOp(Warp warp, const Instruction &op);

  // WarpMatrices.cpp
  bool runRowsOp(Warp warp, const Instruction &op);
  bool runWarpProduct(Warp warp, const Instruction &op);
  bool runWarpgroupProduct(Warp warp, const Instruction &op);
  uint64_t widenSharedAddress(uint32_t address) const;

  const Launch &launch;
  Memory &memory;
  uint64_t &stepsLeft;
  Cluster &cluster;
  unsigned rank;
  std::optional<Fault> fault;

  std::array<unsigned, 3> blockId{};
  std::vector<Thread> threads;
  /// By slot. A variable is empty until the block touches it.
  std::vector<std::vector<char>> shared;
  std::vector<size_t> touchedSlots;
  /// For each barrier, the threads that have arrived and gone on.
  std::array<size_t, 16> arrivals{};
  /// The buffer that an instruction last reached, by a hash of the instruction.
  std::array<Buffer *, 64> recentBuffers{};
};

/// The address that an operand gives. A register of 32 bits has no more.
inline uint64_t readAddress(const Thread &thread, Operand operand) {
  uint64_t address = thread.read(operand);
  return operand.bytes == 4 ? uint32_t(address) : address;
}

} // namespace loopmap::ptx

#endif // LOOPMAP_CORE_RUN_PTX_BLOCK_H
