//===- Dataflow.h - Where each value comes from, for all sizes ------------===//
//
// An instance of an instruction is a value for each counter of the loops around
// it, and for each id of its block and thread. The sizes are parameters. A
// graph with a node for each instruction then stands for the terms of every
// size.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_EQUIVALENCE_DATAFLOW_H
#define LOOPMAP_CORE_ANALYSIS_EQUIVALENCE_DATAFLOW_H

#include "core/analysis/equivalence/Isl.h"
#include "core/analysis/equivalence/Program.h"

namespace loopmap::equivalence {

struct FlowAccess;
struct FlowNode;

/// For the instances in the domain of `instances`, the value is that of an
/// instance of `node`.
struct Origin {
  FlowNode *node;
  Map instances;
};
using Origins = std::vector<Origin>;

struct FlowNode {
  enum Kind {
    /// An input, a constant or an integer. Two are equal if their keys and
    /// their
    /// instances are: the subscripts, or the integer itself.
    Leaf,
    Undefined,
    Operation,
    /// It passes a value on, as a load or a loop-carried value does.
    Copy
  };

  Kind kind;
  Set domain;
  const void *key = nullptr;
  OperatorId id = 0;
  /// A copy has one.
  SmallVector<Origins, 2> operands;
  /// Of a load whose origins have not been looked for yet.
  const FlowAccess *access = nullptr;
  bool isBeingResolved = false;
};

/// The instances of the instructions in one region.
struct FlowScope {
  /// One for each dimension.
  struct Level {
    enum Kind { Sequential, Parallel, Thread } kind;
    size_t position;

    bool operator==(const Level &) const = default;
  };

  Set domain;
  SmallVector<Level> levels;
};

struct FlowBuffer {
  std::string name;
  /// Each instance of this scope has a buffer of its own.
  const FlowScope *scope;
  SmallVector<Aff> sizes;
  /// What it holds at first.
  FlowNode *contents;
  bool isWorkgroup = false, isOnStack = false, isFreed = false,
       isConstant = false;
  /// Of a view of bytes: its buffer. Of that buffer: the ranges that are
  /// viewed.
  FlowBuffer *whole = nullptr;
  SmallVector<std::pair<int64_t, int64_t>> viewed;
  std::vector<const FlowAccess *> reads, writes;
};

struct FlowAccess {
  const FlowScope *scope;
  size_t position;
  FlowBuffer *buffer;
  /// To the instance of the buffer, and the subscripts.
  Map elements;
  /// Of a write.
  Origins value;
};

struct FlowBarrier {
  const FlowScope *scope;
  size_t position;
  bool isOnlyForWorkgroup;
};

struct FlowOutput {
  std::string label;
  SmallVector<Aff> sizes;
  /// From the subscripts.
  Origins value;
  bool mayHaveGaps = false;
  /// Of a returned memref that is not a buffer of its own: how it is read.
  const FlowAccess *alias = nullptr;
};

struct Dataflow {
  std::deque<FlowNode> nodes;
  std::deque<FlowScope> scopes;
  std::deque<FlowBuffer> buffers;
  std::deque<FlowAccess> accesses;
  std::vector<FlowBarrier> barriers;
  std::vector<FlowOutput> outputs;

  /// What stopped its making, if anything did.
  std::string obstacle;
  /// The sizes at which the function is not defined, and why not at the first.
  Set invalid;
  std::string fault;
  bool mayLaunchIllegally = false;
};

/// The open sizes and integers of the arguments, in order, as a set with no
/// dimension.
Set makeSizes(const IslContext &isl, TypeRange types,
              const ProofOptions &options);

/// With `isReference`, only what is sure to be undefined counts as invalid.
/// Otherwise all that may be does.
std::unique_ptr<Dataflow> buildDataflow(const Program &program,
                                        OperatorTable &operators,
                                        const ProofOptions &options,
                                        const Set &sizes, bool isReference);

/// Null if the order of threads and of parallel iterations cannot matter.
const FlowBuffer *findRace(const Dataflow &flow);

/// The same values, with no copy among their origins.
Origins resolveCopies(const Origins &origins);

} // namespace loopmap::equivalence

#endif // LOOPMAP_CORE_ANALYSIS_EQUIVALENCE_DATAFLOW_H
