//===- Executor.h - Runs a function of known sizes on symbols -------------===//
//
// Indices are numbers and data are terms. Each thread runs until it must wait
// for others. The method is that of the Volta equivalence checker for PTX.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_EQUIVALENCE_EXECUTOR_H
#define LOOPMAP_CORE_ANALYSIS_EQUIVALENCE_EXECUTOR_H

#include "core/analysis/equivalence/Program.h"
#include "core/analysis/equivalence/RaceDetector.h"
#include "core/analysis/equivalence/Terms.h"

#include "llvm/ADT/MapVector.h"

#include <set>

namespace loopmap::equivalence {

/// A buffer or a result after the run, in row-major order.
struct SymbolicOutput {
  std::string label;
  SmallVector<int64_t> shape;
  std::vector<TermId> scalars;
  /// A returned buffer may have elements that were never written.
  bool mayHaveGaps = false;
  /// Of a returned memref that is not a buffer of its own: whose it is, and
  /// which part.
  SmallVector<int64_t> alias;
};

struct Execution {
  /// What stopped it, if anything did.
  std::string obstacle;
  /// Whether that was an integer whose value is open, or the cost. A proof for
  /// all sizes has neither problem.
  bool needsSizes = false, isTooLarge = false;
  bool hasEmptyLaunch = false;
  std::vector<SymbolicOutput> outputs;
  /// What must hold of the data for the run to be defined, each with the
  /// condition under which it was needed, if there was one.
  std::set<std::pair<TermId, TermId>> requirements;
};

/// Numbers the globals of both functions, by name and first value.
using GlobalNumbers = DenseMap<std::pair<Attribute, Attribute>, uint32_t>;

class Executor {
public:
  Executor(const Program &program, TermTable &terms, GlobalNumbers &globals,
           const ProofOptions &options)
      : program(program), terms(terms), globalNumbers(globals),
        options(options) {}

  /// `layouts` are the types of the first function's arguments.
  Execution run(TypeRange layouts);

private:
  /// A known integer, unless it has a term.
  struct Scalar {
    int64_t number = 0;
    TermId term = noTerm;

    bool operator==(const Scalar &) const = default;
  };

  struct Buffer {
    std::string name;
    Type scalar;
    unsigned scalarBytes = 0;
    /// An element with no term still holds what `input` says.
    std::vector<TermId> cells;
    std::optional<uint32_t> input;
    std::vector<RaceDetector::History> histories;
    bool isWorkgroup = false, isOnStack = false, isFreed = false,
         isWritten = false;
    /// Whether it is constant, or was read at an index that depends on data.
    bool isReadOnly = false;
  };

  /// The cells of one scalar.
  struct Place {
    size_t buffer = 0;
    int64_t first = 0, count = 0;
  };

  struct LateStore {
    Place place;
    TermId value;
    /// Where the value was read. It has no cells if nothing was.
    Place source;
  };

  struct Thread {
    std::vector<Scalar> registers;
    size_t next = 0;
    RaceDetector::Actor id = 0;
    /// The conditions on data of the branches that it is in, and whether each
    /// holds.
    SmallVector<std::pair<TermId, bool>> path;
    /// The last group is not yet committed.
    std::deque<std::vector<LateStore>> copies = {{}};
    Place lastRead;
    bool isWaiting = false;
  };

  // Executor.cpp
  bool fail(const Twine &obstacle);
  bool failOnData(Scalar value, const Twine &what);
  TermId toTerm(Scalar value, Type type) {
    return value.term ? value.term : terms.getConstant(type, value.number);
  }
  Scalar toScalar(TermId term) const;
  void require(const Thread &thread, TermId condition);
  bool compute(Thread &thread, const Instruction &op);
  bool beginLoop(Thread &thread, const Instruction &op);
  void repeatLoop(Thread &thread, const Instruction &op);
  bool checkLaunch(Thread &thread, const Instruction &op);
  bool step(Thread &thread, const Instruction &op);
  /// Until the thread waits or ends. Returns false if the run must stop.
  bool resume(Thread &thread);
  bool bindArgument(size_t number, Type layout);
  SmallVector<int64_t> describeAlias(size_t number) const;
  bool readOutput(std::string label, Type type, ArrayRef<Register> registers);

  // ExecutorMemory.cpp
  std::optional<size_t> addBuffer(std::string name, MemRefType type,
                                  uint64_t elements);
  bool allocate(Thread &thread, const Instruction &op);
  bool findGlobal(Thread &thread, const Instruction &op);
  bool release(Thread &thread, const Instruction &op);
  bool locate(const Thread &thread, const Instruction &op, Place &place);
  bool watch(Place place, bool isWrite, OperatorId update = 0);
  TermId readCells(Place place, Type type);
  void writeCells(Place place, TermId value);
  bool gather(Thread &thread, const Instruction &op);
  bool load(Thread &thread, const Instruction &op);
  bool store(Thread &thread, const Instruction &op);
  bool awaitCopies(Thread &thread, size_t groupsLeft);

  // ExecutorThreads.cpp
  bool runThreads(const Instruction &op);
  bool runWarp(MutableArrayRef<Thread> lanes);
  bool meetInWarp(MutableArrayRef<Thread> lanes, size_t at);
  bool shuffle(MutableArrayRef<Thread> lanes, size_t at);
  void reduce(ArrayRef<Thread *> members, const Instruction &op);
  void loadMatrix(MutableArrayRef<Thread> lanes, const Instruction &op);
  void multiplyMatrices(MutableArrayRef<Thread> lanes, const Instruction &op);

  const Program &program;
  TermTable &terms;
  GlobalNumbers &globalNumbers;
  const ProofOptions &options;
  Execution result;
  Thread host;
  std::vector<Thread> threads;
  std::deque<Buffer> buffers;
  llvm::MapVector<Operation *, size_t> globals, blockGlobals;
  RaceDetector races;
  SmallVector<Scalar> moved;
  /// While a block runs: its threads, the blocks of its launch, and the
  /// parallel loops around it.
  int64_t blockThreads = 0, launchBlocks = 0;
  size_t blockDepth = 0;
  /// Even an empty buffer takes this much room.
  static constexpr int64_t leastCells = 8;
  int64_t stepsLeft = 400'000'000, cellsLeft = 1 << 24;
};

} // namespace loopmap::equivalence

#endif // LOOPMAP_CORE_ANALYSIS_EQUIVALENCE_EXECUTOR_H
