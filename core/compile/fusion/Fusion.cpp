//===- Fusion.cpp - The linalg ops that share a kernel --------------------===//

#include "core/compile/fusion/Fusion.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <map>

using namespace loopmap;
using linalg::LinalgOp;

/// The most scalar ops of one kernel, and the most buffers that it reads.
static constexpr size_t maxFusedScalarOps = 400, maxFusedInputs = 24;

int64_t FusedOps::getSize(ArrayRef<unsigned> some) const {
  int64_t size = 1;
  for (unsigned dim : some) {
    if (dims[dim].isDynamic())
      return ShapedType::kDynamic;
    size = int64_t(std::min<uint64_t>(
        llvm::SaturatingMultiply<uint64_t>(size, dims[dim].size),
        INT64_MAX / 2));
  }
  return size;
}

DimList FusedOps::getCountable(ArrayRef<unsigned> some) const {
  size_t count = 0;
  for (unsigned dim : llvm::reverse(some)) {
    ++count;
    if (dims[dim].isDynamic())
      break;
  }
  return DimList(some.take_back(count));
}

bool FusedOps::isContraction(LinalgOp op) const {
  return reusesOperands(op) || (contraction && contraction->placed.op == op) ||
         (attention && attention->scores.placed.op == op);
}

Operation *FusedOps::getHead() const {
  return reductions.size() == 1 && isContraction(reductions.front().op)
             ? reductions.front().op
             : root;
}

Stretches::Stretches(Block &block) {
  unsigned number = 0;
  for (Operation &op : block) {
    number += !isMemoryEffectFree(&op) && !isa<cf::AssertOp>(op);
    numbers[&op] = number;
  }
}

PlacedOp loopmap::placeReduction(FusedOps &fused, LinalgOp op,
                                 Subscripts loops) {
  PlacedOp placed{op, std::move(loops)};
  for (auto [loop, subscript] : llvm::enumerate(placed.loops)) {
    if (subscript)
      continue;
    placed.reduced.push_back(fused.dims.size());
    subscript = getAffineDimExpr(fused.dims.size(), op.getContext());
    fused.dims.push_back(getLoopExtent(op, loop));
  }
  return placed;
}

static size_t countScalarOps(LinalgOp op) {
  return op.getBlock()->getOperations().size() - 1;
}

/// Whether it may be computed again for each tile that reads it.
static bool isCheap(LinalgOp op) {
  return countScalarOps(op) <= 4 &&
         llvm::none_of(*op.getBlock(), [](Operation &inner) {
           return inner.getNumRegions() != 0 ||
                  isa_and_present<math::MathDialect>(inner.getDialect()) ||
                  isa<arith::DivFOp, arith::DivSIOp, arith::DivUIOp,
                      arith::RemFOp, arith::RemSIOp, arith::RemUIOp>(inner);
         });
}

/// Whether a short chain of elementwise ops leads to `op` from a reduction.
/// With `isEpilogue`, that is a contraction, and nothing else uses the chain.
static bool followsReduction(LinalgOp op, bool isEpilogue) {
  constexpr size_t maxVisited = 32;
  llvm::SmallSetVector<Operation *, 8> reached;
  reached.insert(op);
  for (size_t next = 0; next < std::min(reached.size(), maxVisited); ++next) {
    auto user = cast<LinalgOp>(reached[next]);
    for (OpOperand &operand : user->getOpOperands()) {
      LinalgOp producer = getProducer(operand.get());
      if (!producer ||
          (isEpilogue &&
           (!user.getMatchingIndexingMap(&operand).isPermutation() ||
            !llvm::all_equal(producer->getUsers()))))
        continue;
      if (producer.getNumReductionLoops() == 0)
        reached.insert(producer);
      else if (!isEpilogue || reusesOperands(producer))
        return true;
    }
  }
  return false;
}

namespace {
/// Decides on the producers from the last to the first, so that all of an op's
/// users in the kernel are known when its turn comes.
class Grower {
public:
  Grower(LinalgOp root, const Stretches &stretches, const PlanOptions &options)
      : stretches(stretches), options(options) {
    fused.root = root;
  }

  FusedOps run() &&;

private:
  struct Demand {
    SmallVector<Element, 1> elements;
    /// Whether a contraction or a window reads them.
    bool isReused = false;
  };
  struct IsLater {
    bool operator()(Operation *a, Operation *b) const {
      return b->isBeforeInBlock(a);
    }
  };

  void demand(const Element &element, bool isReused);
  void demand(const Term &term, bool isReused);
  void addInput(const Element &element);
  void addElementwise(LinalgOp op, ArrayRef<Subscripts> places, bool isReused);
  void addReduction(const PlacedOp &placed);
  void addAttention(const SetVector<Operation *> &ops);
  bool takeElementwise(LinalgOp op, ArrayRef<Subscripts> places, bool isReused);
  bool takeReduction(LinalgOp op, Subscripts loops);
  bool isWorthSharing(const DimList &rows, const DimList &columns) const;
  bool isOwned(Operation *op) const;
  bool mayStore(Operation *op, const Subscripts &subscripts) const;
  void addOutputs(LinalgOp op, const Subscripts &loops);

  const Stretches &stretches;
  const PlanOptions &options;
  FusedOps fused;
  DimList rootDims;
  std::map<Operation *, Demand, IsLater> pending;
  /// The ops that the kernel replaces. A free op may stay for its other users.
  DenseSet<Operation *> owned;
  size_t scalarOps = 0;
  /// Whether it has a contraction or a window, and so room for no more
  /// reductions.
  bool isClosed = false;
};
} // namespace

void Grower::addInput(const Element &element) {
  Element input = peelSlices(element);
  if (auto pad = input.tensor.getDefiningOp<tensor::PadOp>();
      pad && stretches.areJoined(pad, fused.root))
    fused.pads.insert(pad);
  if (!llvm::is_contained(fused.inputs, input) &&
      !input.tensor.getDefiningOp<tensor::EmptyOp>())
    fused.inputs.push_back(std::move(input));
}

void Grower::demand(const Element &element, bool isReused) {
  LinalgOp producer = getProducer(element.tensor);
  if (isa_and_present<linalg::FillOp>(producer.getOperation())) {
    fused.inlined.insert(producer);
  } else if (producer && stretches.areJoined(producer, fused.root)) {
    Demand &wanted = pending[producer];
    wanted.elements.push_back(element);
    wanted.isReused |= isReused;
  } else {
    addInput(element);
  }
}

void Grower::demand(const Term &term, bool isReused) {
  for (const Element &element : getReadElements(term))
    demand(element, isReused);
}

void Grower::addElementwise(LinalgOp op, ArrayRef<Subscripts> places,
                            bool isReused) {
  fused.inlined.insert(op);
  for (const Subscripts &loops : places) {
    scalarOps += countScalarOps(op);
    for (unsigned index : llvm::seq<unsigned>(op.getNumDpsInits()))
      demand(getYielded(op, index, loops), isReused);
  }
}

void Grower::addAttention(const SetVector<Operation *> &ops) {
  owned.insert_range(ops);
  const Attention &attention = *fused.attention;
  SmallVector<Term> terms{attention.score};
  while (!terms.empty())
    for (const Element &element : getReadElements(terms.pop_back_val())) {
      Operation *producer = element.tensor.getDefiningOp();
      if (producer == attention.scores.placed.op)
        continue;
      if (!ops.contains(producer)) {
        demand(element, /*isReused=*/true);
        continue;
      }
      fused.inlined.insert(producer);
      terms.push_back(
          getYielded(cast<LinalgOp>(producer),
                     cast<OpResult>(element.tensor).getResultNumber(),
                     getLoopsFor(element)));
    }
  demand(attention.floor, /*isReused=*/true);
  demand(attention.scores.placed.getInit(), /*isReused=*/true);
  for (const Term &factor :
       {attention.scores.lhs, attention.scores.rhs, fused.contraction->rhs})
    demand(factor, /*isReused=*/true);
}

void Grower::addReduction(const PlacedOp &placed) {
  LinalgOp op = placed.op;
  scalarOps += countScalarOps(op);
  fused.reductions.insert(fused.reductions.begin(), placed);
  for (unsigned index : llvm::seq<unsigned>(op.getNumDpsInits()))
    demand(placed.getInit(index), /*isReused=*/false);
  if (reusesAnOperand(op) && fused.reductions.size() == 1 &&
      fused.rows == rootDims)
    matchContraction(fused, stretches, options);
  isClosed = fused.isContraction(op);
  if (fused.contraction)
    if (SetVector<Operation *> ops = matchAttention(fused, stretches, options);
        !ops.empty())
      return addAttention(ops);
  for (OpOperand *input : op.getDpsInputOperands())
    if (op.payloadUsesValueFromOperand(input))
      demand(Term{op.getMatchingBlockArgument(input), op, placed.loops},
             isClosed);
}

bool Grower::isOwned(Operation *op) const {
  return llvm::all_of(op->getUsers(),
                      [&](Operation *user) { return owned.contains(user); });
}

/// Whether the kernel can leave all of the results of `op` for its other users.
bool Grower::mayStore(Operation *op, const Subscripts &subscripts) const {
  std::optional<DimList> dims = getDistinctDims(subscripts);
  DimList all = fused.rows;
  if (!isClosed)
    llvm::append_range(all, fused.columns);
  return dims &&
         (std::ranges::is_permutation(*dims, fused.rows) ||
          std::ranges::is_permutation(*dims, all)) &&
         llvm::all_of(op->getUsers(), [&](Operation *user) {
           Operation *place = op->getBlock()->findAncestorOpInBlock(*user);
           return owned.contains(user) || !place ||
                  fused.root->isBeforeInBlock(place);
         });
}

void Grower::addOutputs(LinalgOp op, const Subscripts &loops) {
  for (unsigned index : llvm::seq<unsigned>(op.getNumDpsInits()))
    if (op->getNumResults() == 0 ||
        llvm::any_of(op->getResult(index).getUsers(),
                     [&](Operation *user) { return !owned.contains(user); }))
      fused.outputs.push_back(getOutput(op, index, loops));
  owned.insert(op);
}

bool Grower::takeElementwise(LinalgOp op, ArrayRef<Subscripts> places,
                             bool isReused) {
  constexpr size_t maxPlaces = 4;
  if (places.size() > maxPlaces)
    return false;
  if (isFree(op) && (!isOwned(op) || isReused)) {
    if (isOwned(op))
      owned.insert(op);
    addElementwise(op, places, isReused);
    return true;
  }
  std::optional<DimList> dims = getDistinctDims(places.front());
  bool mayBeEpilogue = fused.reductions.empty() && places.size() == 1 && dims &&
                       std::ranges::is_permutation(*dims, rootDims);
  // What can join the kernel of the reduction before it costs nothing there.
  if (!isFree(op) &&
      (isReused ? !isCheap(op) || followsReduction(op, /*isEpilogue=*/false)
                : !mayBeEpilogue && followsReduction(op, /*isEpilogue=*/true)))
    return false;
  if (places.size() > 1 && !isCheap(op))
    return false;
  if (!isOwned(op) && (isReused || !mayStore(op, places.front())))
    return false;
  addOutputs(op, places.front());
  addElementwise(op, places, isReused);
  return true;
}

/// A kernel with a row for each thread group has only as much parallelism as it
/// has rows, unless the lanes can spread along a row that is dense in memory.
bool Grower::isWorthSharing(const DimList &rows, const DimList &columns) const {
  constexpr int64_t manyRows = 64, rowsForAllThreads = 4096, longRow = 1 << 15;
  int64_t count = fused.getSize(rows), length = fused.getSize(columns);
  if (rows.empty())
    return ShapedType::isStatic(length) && length <= longRow;
  if (ShapedType::isDynamic(count) || ShapedType::isDynamic(length))
    return true;
  return columns.back() == rootDims.back()
             ? count >= manyRows || length <= longRow
             : count >= rowsForAllThreads || count * length <= 8 * longRow;
}

bool Grower::takeReduction(LinalgOp op, Subscripts loops) {
  Subscripts parallel = llvm::filter_to_vector<4>(
      loops, [](AffineExpr loop) { return bool(loop); });
  std::optional<DimList> rows = getDistinctDims(parallel);
  if (isClosed || !rows ||
      llvm::any_of(*rows, [&](unsigned dim) { return dim >= rootDims.size(); }))
    return false;
  llvm::sort(*rows);
  bool isFirst = fused.reductions.empty();
  if (isFirst && *rows == rootDims) {
    if (!isOwned(op) && !mayStore(op, parallel))
      return false;
    PlacedOp placed = placeReduction(fused, op, loops);
    fused.columns = placed.reduced;
    addOutputs(op, placed.loops);
    addReduction(placed);
    return true;
  }

  DimList columns = fused.columns;
  if (isFirst)
    llvm::copy_if(rootDims, std::back_inserter(columns), [&](unsigned dim) {
      return !llvm::is_contained(*rows, dim);
    });
  if (reusesOperands(op) || op.getNumReductionLoops() != columns.size() ||
      (isFirst ? !isWorthSharing(*rows, columns) : *rows != fused.rows) ||
      (!isOwned(op) && (isFirst || !mayStore(op, parallel))))
    return false;
  const unsigned *column = columns.begin();
  for (auto [loop, subscript] : llvm::enumerate(loops)) {
    if (subscript)
      continue;
    if (getLoopExtent(op, loop) != fused.dims[*column])
      return false;
    subscript = getAffineDimExpr(*column++, op.getContext());
  }
  fused.rows = *rows;
  fused.columns = columns;
  addOutputs(op, loops);
  addReduction({op, std::move(loops), std::move(columns)});
  return true;
}

FusedOps Grower::run() && {
  LinalgOp root = fused.root;
  AffineMap written = root.getMatchingIndexingMap(root.getDpsInitOperand(0));
  Subscripts loops(root.getNumLoops());
  for (unsigned dim : llvm::seq(written.getNumResults())) {
    loops[written.getDimPosition(dim)] =
        getAffineDimExpr(dim, root.getContext());
    fused.dims.push_back(getLoopExtent(root, written.getDimPosition(dim)));
    rootDims.push_back(dim);
  }
  fused.rows = rootDims;
  PlacedOp placed = placeReduction(fused, root, loops);
  fused.columns = placed.reduced;
  addOutputs(root, placed.loops);
  if (placed.reduced.empty())
    addElementwise(root, placed.loops, /*isReused=*/false);
  else
    addReduction(placed);

  while (!pending.empty()) {
    auto entry = pending.extract(pending.begin());
    auto op = cast<LinalgOp>(entry.key());
    const Demand &wanted = entry.mapped();
    SmallVector<Subscripts, 1> places;
    for (const Element &element : wanted.elements)
      if (Subscripts place = getLoopsFor(element);
          !llvm::is_contained(places, place))
        places.push_back(std::move(place));
    // The factors of a contraction were found through the free ops.
    bool hasRoom = (wanted.isReused && isFree(op)) ||
                   (scalarOps + countScalarOps(op) <= maxFusedScalarOps &&
                    fused.inputs.size() < maxFusedInputs);
    if (!hasRoom || !(op.getNumReductionLoops() == 0
                          ? takeElementwise(op, places, wanted.isReused)
                          : places.size() == 1 && !wanted.isReused &&
                                takeReduction(op, places.front())))
      for (const Element &element : wanted.elements)
        addInput(element);
  }

  SetVector<Operation *> all(llvm::from_range, owned);
  for (Operation *op : fused.inlined)
    if (op->getBlock() == root->getBlock())
      all.insert(op);
  fused.ops = llvm::to_vector(all);
  llvm::sort(fused.ops,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return std::move(fused);
}

FusedOps loopmap::fuseInto(LinalgOp root, const Stretches &stretches,
                           const PlanOptions &options) {
  return Grower(root, stretches, options).run();
}
