//===- IndexModel.h - Integer values and control flow as linear forms -----===//
//
// Overflow.cpp says when arithmetic is modelled as wrapping around.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_FACTS_INDEXMODEL_H
#define LOOPMAP_CORE_ANALYSIS_FACTS_INDEXMODEL_H

#include "core/analysis/facts/Linear.h"
#include "core/analysis/facts/Uniformity.h"
#include "core/analysis/nest/Expr.h"

namespace loopmap {

/// Gives the launch in the copy of a function the size of its clusters.
inline constexpr StringLiteral clusterSizeAttrName = "loopmap.cluster_size";

/// One dimension of a loop, or one hardware id of a launch.
struct Counter {
  Var var;
  /// Null where the op repeats its region in a way that is not modelled.
  Value iv;
  Linear index;
  /// The conditions that this iteration exists, and that the next one does.
  Linear exists, hasNext;
  /// The condition that there are at most two iterations.
  Linear isShort;
};

/// A block, and what holds whenever it runs.
struct Scope {
  Block *block;
  const Scope *parent = nullptr;
  unsigned depth = 0;
  /// A launch has block x, y and z, then thread x, y and z.
  SmallVector<Counter, 0> counters;
  /// Its own, without those of its parents.
  SmallVector<Linear, 0> conditions;

  Operation *getOp() const { return block->getParentOp(); }
  bool holds(const Scope &other) const;
  /// Appends the conditions of this scope and of all around it.
  void collectConditions(SmallVectorImpl<Linear> &all) const;
};

/// Models values on demand.
class IndexModel {
public:
  /// `root` is the loop or launch in question. It is taken to be reached. For a
  /// nest, `uniformity` tells the values on which its threads do not agree.
  explicit IndexModel(Operation *root,
                      const Target &target = getDefaultTarget(),
                      const Uniformity *uniformity = nullptr)
      : root(root), target(target), uniformity(uniformity) {}

  VarTable vars;
  /// Whether arithmetic of 32 bits may be taken not to overflow. Only a proof,
  /// which lists what it assumes, may set it.
  bool assumesNoOverflow = false;

  /// The values of less than 64 bits that were taken not to overflow so far.
  ArrayRef<Value> getAssumedToFit() const { return assumedToFit; }
  /// Whether a value of 64 bits was.
  bool assumesIndexFits() const { return isIndexAssumedToFit; }
  /// Appends what assertions and the host's branches establish before `op`.
  void collectFacts(Operation *op, SmallVectorImpl<Linear> &facts);

  Operation *getRoot() const { return root; }
  const Target &getTarget() const { return target; }
  const Scope &getScope(Block *block);
  /// A value that is no integer gets an opaque variable.
  Linear get(Value value);
  Linear get(OpFoldResult value);
  Linear get(const Expr &expr);
  Linear get(AffineExpr expr, unsigned numDims, ValueRange operands);
  /// The variable that stands for a hardware id or size in an `Expr`.
  Var getHardware(Expr::Kind kind, unsigned dim);
  Linear getCondition(Value value);
  /// `predicate` is spelled as in arith.cmpi.
  Linear compare(StringRef predicate, Linear a, Linear b);
  /// The condition that a lane of a vector of i1 is set, if that is known.
  std::optional<Linear> getMaskLane(Value mask, ArrayRef<Linear> lane);
  /// A lane of a vector of integers. It may be an opaque variable.
  Linear getLane(Value vector, ArrayRef<Linear> lane);
  /// Of a memref or a tensor.
  Linear getSize(Value memref, unsigned dim);
  /// The target's, unless the code is written for Intel's subgroups.
  int64_t getWarpSize();
  /// Counts the threads of a block, x fastest.
  Linear getLinearThreadId(gpu::LaunchOp launch);
  /// The blocks of a cluster, if the root is a launch with constant clusters.
  std::optional<Dim3> getClusterSize();
  /// What `form` is in the first lane of the warp, if that is known.
  std::optional<Linear> getInFirstLane(const Linear &form);
  /// `value` is carried by a loop, or is a result of an scf.for. Gives a form
  /// that is `first` at the start, and then the `next` of the iteration before.
  std::optional<Linear> getDelayed(Value value, const Linear &first,
                                   const Linear &next);
  /// How many iterations of its loop lie before such a value.
  std::optional<Linear> countTurnsBefore(Value value);
  /// A constant that the trip count of `dim` never exceeds.
  std::optional<int64_t> getMaxTrips(const LoopDim &dim);
  /// The trip count of `dim`, as a constant wherever it is always the same.
  Expr getTrips(const LoopDim &dim);

  /// A counter over `size` elements that belongs to no loop.
  Linear addElementCounter(const Linear &size,
                           SmallVectorImpl<Linear> &conditions);

  /// `%n`, or `dimension 0 of %a`. Empty if the variable has no name.
  std::string describe(Var var, const ValueNames &names) const;

private:
  void addCounter(Scope &scope, Value iv, const Linear &lower,
                  const Linear &upper, const Linear &step);
  bool addLoop(Scope &scope);
  bool addWhileLoop(Scope &scope);
  bool addElementLoop(Scope &scope);
  bool addGuard(Scope &scope);
  bool isBesideRoot(const Linear &form);
  Linear addLeaf(Value value, std::optional<unsigned> dim = std::nullopt);
  std::optional<Linear> modelArgument(BlockArgument argument);
  std::optional<Linear> modelCarried(BlockArgument argument,
                                     const Linear &iteration,
                                     int64_t lastIteration);
  std::optional<Linear> modelLastValue(OpResult result);
  std::optional<Linear> modelRing(Value value);
  std::optional<Linear> modelNestedRing(Value value);
  std::optional<Linear> modelCluster(Value value);
  std::optional<Linear> modelWarpOp(OpResult result);
  std::optional<Linear> modelLane(Value vector, ArrayRef<Linear> lane,
                                  unsigned &steps);
  std::optional<Linear> modelMaskLane(Value mask, ArrayRef<Linear> lane,
                                      unsigned &steps);
  std::optional<Linear> modelArithmetic(OpResult result);
  std::optional<Linear> modelDivision(OpResult result);
  std::optional<Linear> modelAffine(OpResult result);
  std::optional<Linear> modelQuery(OpResult result);
  std::optional<Linear> modelHardware(OpResult result);
  std::optional<Linear> modelCondition(Operation *op);
  std::optional<Linear> modelSize(Value memref, unsigned dim);
  std::optional<Linear> modelShiftedOut(Operation *shift);
  std::optional<Linear> modelLaunchSize(OpResult result);
  std::optional<Linear> fitToType(const Linear &form, Type type,
                                  Value value = {});
  bool staysWithin(Interval allowed, const Linear &form, Value value);
  void collectAssertions(Block *block, Operation *before,
                         SmallVectorImpl<Linear> &facts);
  Linear wrapAround(const Linear &form, unsigned width, bool isSigned);
  Linear isUnsignedLess(const Linear &a, const Linear &b);
  Linear getCommonBits(const Linear &a, const Linear &b);

  Operation *root;
  const Target &target;
  const Uniformity *uniformity;
  std::array<std::optional<Var>, 12> hardware;
  std::optional<int64_t> warpSize;
  DenseMap<Block *, std::unique_ptr<Scope>> scopes;
  DenseMap<Value, Linear> values, conditions;
  DenseMap<std::pair<Value, unsigned>, Linear> sizes;
  DenseMap<Block *, SmallVector<Operation *, 0>> assertions;
  SmallVector<Value, 0> assumedToFit;
  bool isIndexAssumedToFit = false;
  /// A chain of definitions is followed only so far.
  static constexpr unsigned maxNesting = 256;
  unsigned nesting = 0;
};

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_FACTS_INDEXMODEL_H
