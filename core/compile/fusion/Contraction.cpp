//===- Contraction.cpp - Finds the work for tensor cores ------------------===//
//
// Both patterns are found by what the scalars compute, whichever ops hold them.
//
//===----------------------------------------------------------------------===//

#include "core/compile/fusion/Fusion.h"
#include "core/compile/fusion/ScheduleAttr.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace loopmap;
using linalg::LinalgOp;

static std::optional<FactorType> getFactorType(Type type) {
  if (type.isF16())
    return FactorType::F16;
  if (type.isBF16())
    return FactorType::BF16;
  return type.isSignlessInteger(8) ? std::optional(FactorType::I8)
                                   : std::nullopt;
}

/// Whether `term` may vary with `dim`. It does not look into producers, whose
/// elements vary only with their subscripts.
static bool variesWith(const Term &term, unsigned dim) {
  bool readsIndex = !term.op.getBlock()->getOps<linalg::IndexOp>().empty() &&
                    term.getDefiningOp();
  return (readsIndex && usesDim(term.loops, dim)) ||
         llvm::any_of(getReadElements(term), [&](const Element &element) {
           return usesDim(element.subscripts, dim);
         });
}

static bool isLastSubscript(const Term &term, unsigned dim) {
  return llvm::any_of(getReadElements(term), [&](const Element &element) {
    return !element.subscripts.empty() &&
           element.subscripts.back() ==
               getAffineDimExpr(dim, term.value.getContext());
  });
}

namespace {
struct ContractionMatcher {
  FusedOps &fused;
  const Stretches &stretches;
  const PlanOptions &options;
  bool needsReassociation = false;

  /// Finds the factors, but not the classes of the dimensions.
  std::optional<Contraction> match(const PlacedOp &placed);
  bool orderDepth(Contraction &found);
  Term narrow(Term factor) const;
};
} // namespace

Term ContractionMatcher::narrow(Term factor) const {
  auto mayEnter = [&](LinalgOp op) {
    return isFree(op) && !isa<linalg::FillOp>(op) &&
           stretches.areJoined(op, fused.root);
  };
  for (;; factor = factor.getOperand(0)) {
    factor = followTerm(factor, mayEnter);
    if (getFactorType(factor.value.getType()) ||
        !isa_and_present<arith::ExtFOp, arith::ExtSIOp>(factor.getDefiningOp()))
      return factor;
  }
}

/// The dimension that a factor is dense in goes last.
bool ContractionMatcher::orderDepth(Contraction &found) {
  found.k = found.placed.reduced;
  for (const Term &factor : {found.rhs, found.lhs})
    std::ranges::stable_partition(
        found.k, [&](unsigned dim) { return !isLastSubscript(factor, dim); });
  std::ranges::stable_partition(
      found.k, [&](unsigned dim) { return fused.dims[dim].isDynamic(); });
  return fused.getCountable(found.k).size() == found.k.size();
}

std::optional<Contraction> ContractionMatcher::match(const PlacedOp &placed) {
  LinalgOp op = placed.op;
  std::optional<Accumulation> sum =
      op.getNumDpsInits() == 1 ? matchAccumulation(op, 0) : std::nullopt;
  Term product{sum ? sum->term : Value(), op, placed.loops};
  if (!sum || !isa<arith::AddFOp, arith::AddIOp>(sum->combiner) ||
      !isa_and_present<arith::MulFOp, arith::MulIOp>(product.getDefiningOp()))
    return std::nullopt;

  Contraction found{placed, narrow(product.getOperand(0)),
                    narrow(product.getOperand(1))};
  Type factor = found.lhs.value.getType(), total = product.value.getType();
  std::optional<FactorType> type = getFactorType(factor);
  if (!type || factor != found.rhs.value.getType())
    return std::nullopt;
  if (*type == FactorType::I8 ? !total.isSignlessInteger(32)
                              : !total.isF32() && total != factor)
    return std::nullopt;
  found.shape = findMmaShape(*options.target, *type);
  if (!found.shape || !orderDepth(found))
    return std::nullopt;
  // A product of the narrow type would be rounded before it is added.
  auto multiply = product.getDefiningOp<arith::MulFOp>();
  needsReassociation = !sum->mayBeReordered(options.reassociates) ||
                       (!options.reassociates && total == factor &&
                        !bitEnumContainsAll(multiply.getFastmath(),
                                            arith::FastMathFlags::contract));
  return found;
}

/// A vector fills one of an instruction's 16 rows, and still takes fewer
/// instructions than scalars do. A matrix that is computed had better be summed
/// on the way, and that of a depthwise convolution has no rows to copy.
static bool isWorthPadding(const FusedOps &fused, const Contraction &found) {
  auto fillsInstruction = [&](ArrayRef<unsigned> dims) {
    int64_t size = fused.getSize(dims);
    return ShapedType::isDynamic(size) || size >= found.shape->m;
  };
  std::optional<Element> matrix = found.rhs.getElement();
  return matrix && !getProducer(matrix->tensor) &&
         (isLastSubscript(found.rhs, found.n.back()) ||
          isLastSubscript(found.rhs, found.k.back())) &&
         fillsInstruction(found.n) && fillsInstruction(found.k);
}

void loopmap::matchContraction(FusedOps &fused, const Stretches &stretches,
                               const PlanOptions &options) {
  ContractionMatcher matcher{fused, stretches, options};
  std::optional<Contraction> found = matcher.match(fused.reductions.front());
  if (!found)
    return;
  DimList m, n;
  for (unsigned dim : fused.rows) {
    bool isLeft = variesWith(found->lhs, dim);
    if (isLeft != variesWith(found->rhs, dim))
      (isLeft ? m : n).push_back(dim);
  }
  if (m.empty() && n.empty())
    return;
  // A thread holds neighbours along n, so that is where the result is dense.
  if (n.empty() || (!m.empty() && m.back() > n.back())) {
    std::swap(m, n);
    std::swap(found->lhs, found->rhs);
  }
  found->m = fused.getCountable(m);
  found->n = fused.getCountable(n);
  for (unsigned dim : fused.rows)
    if (!llvm::is_contained(found->m, dim) &&
        !llvm::is_contained(found->n, dim))
      found->batch.push_back(dim);
  if (matcher.needsReassociation) {
    fused.needsReassociation = !m.empty();
    return;
  }
  if (m.empty()) {
    if (!isWorthPadding(fused, *found))
      return;
    found->m.push_back(fused.dims.size());
    fused.dims.push_back({1});
  }
  fused.contraction = std::move(found);
}

namespace {
/// Matches `exp(x - max(x)) / sum(exp(x - max(x)))`, in the weights' type or
/// rounded to that from f32.
struct SoftmaxMatcher {
  const FusedOps &fused;
  const Stretches &stretches;
  /// What the match has looked into.
  SetVector<Operation *> ops = {};

  bool mayEnter(LinalgOp op) const {
    return op && !isa<linalg::FillOp>(op) &&
           stretches.areJoined(op, fused.root);
  }
  Term follow(Term term) {
    return followTerm(std::move(term), [&](LinalgOp op) {
      return mayEnter(op) && (ops.insert(op), true);
    });
  }
  /// What a reduction takes in, what it starts from, and how it combines them.
  struct Total {
    Term term;
    Element init;
    CombinerKind kind;
  };
  std::optional<Total> matchTotal(const Term &total,
                                  ArrayRef<CombinerKind> kinds);
  std::optional<Attention> match(const Term &weight);
  bool findScores(const Term &term, std::optional<Element> &scores);
};
} // namespace

std::optional<SoftmaxMatcher::Total>
SoftmaxMatcher::matchTotal(const Term &total, ArrayRef<CombinerKind> kinds) {
  const DimList &keys = fused.contraction->k;
  std::optional<Element> element = total.getElement();
  LinalgOp op = element ? getProducer(element->tensor) : LinalgOp();
  if (!mayEnter(op) || op.getNumDpsInits() != 1 || keys.size() != 1 ||
      op.getNumReductionLoops() != 1 || usesDim(element->subscripts, keys[0]))
    return std::nullopt;
  std::optional<Accumulation> accumulation = matchAccumulation(op, 0);
  Subscripts loops = getLoopsFor(*element);
  AffineExpr *reduced = llvm::find(loops, AffineExpr());
  if (!accumulation || !llvm::is_contained(kinds, accumulation->kind) ||
      getLoopExtent(op, reduced - loops.begin()) != fused.dims[keys[0]])
    return std::nullopt;
  *reduced = getAffineDimExpr(keys[0], op.getContext());
  ops.insert(op);
  return Total{follow({accumulation->term, op, loops}),
               Element{op.getDpsInits()[0], element->subscripts},
               accumulation->kind};
}

/// Two bodies that read one element have the same scalar.
static bool isSameScalar(const Term &a, const Term &b) {
  return a == b || (a.getElement() && a.getElement() == b.getElement());
}

static bool isFilledWithZero(Value tensor) {
  auto fill = tensor.getDefiningOp<linalg::FillOp>();
  return matchPattern(fill ? fill.getInputs()[0] : tensor, m_AnyZeroFloat());
}

/// A maximum that starts higher may lie far above all scores. Their powers are
/// then too small to be rounded before the division.
static bool isFilledWithLowest(Value tensor) {
  auto fill = tensor.getDefiningOp<linalg::FillOp>();
  APFloat start(0.0);
  return matchPattern(fill ? fill.getInputs()[0] : tensor,
                      m_ConstantFloat(&start)) &&
         (start.isNaN() ||
          (start.isNegative() && (start.isInfinity() || start.isLargest())));
}

std::optional<Attention> SoftmaxMatcher::match(const Term &weight) {
  Term share = follow(weight);
  if (auto rounding = share.getDefiningOp<arith::TruncFOp>()) {
    if (rounding.getRoundingmode() || !rounding.getIn().getType().isF32())
      return std::nullopt;
    share = follow(share.getOperand(0));
  }
  if (!isa_and_present<arith::DivFOp, arith::MulFOp>(share.getDefiningOp()))
    return std::nullopt;
  Term power = follow(share.getOperand(0)), total = follow(share.getOperand(1));
  if (share.getDefiningOp<arith::MulFOp>()) {
    if (power.getDefiningOp<arith::DivFOp>())
      std::swap(power, total);
    if (!total.getDefiningOp<arith::DivFOp>() ||
        !matchPattern(total.getOperand(0).value, m_OneFloat()))
      return std::nullopt;
    total = follow(total.getOperand(1));
  }
  auto summed = matchTotal(total, CombinerKind::addf);
  if (!summed || !isFilledWithZero(summed->init.tensor) ||
      summed->term != power || !power.getDefiningOp<math::ExpOp>())
    return std::nullopt;
  Term shifted = follow(power.getOperand(0));
  if (!shifted.getDefiningOp<arith::SubFOp>())
    return std::nullopt;
  Term score = follow(shifted.getOperand(0));
  auto greatest = matchTotal(follow(shifted.getOperand(1)),
                             {CombinerKind::maximumf, CombinerKind::maxnumf});
  if (!greatest || !isSameScalar(greatest->term, score) ||
      !isFilledWithLowest(greatest->init.tensor))
    return std::nullopt;
  return Attention{
      .score = score, .floor = greatest->init, .maximum = greatest->kind};
}

/// Whether `term` comes, by elementwise ops, from one element of a contraction.
/// Adds those ops.
bool SoftmaxMatcher::findScores(const Term &term,
                                std::optional<Element> &scores) {
  constexpr size_t maxOps = 24;
  bool isFound = false;
  for (const Element &element : getReadElements(term)) {
    LinalgOp op = getProducer(element.tensor);
    if (!mayEnter(op) || ops.size() > maxOps)
      continue;
    if (op.getNumReductionLoops() != 0) {
      if (!reusesAnOperand(op) || (scores && scores->tensor != element.tensor))
        continue;
      // A second place in the same contraction is no longer one element.
      scores =
          !scores || *scores == element ? element : Element{element.tensor, {}};
      ops.insert(op);
      isFound = true;
      continue;
    }
    bool isNew = ops.insert(op);
    if (findScores(getYielded(op,
                              cast<OpResult>(element.tensor).getResultNumber(),
                              getLoopsFor(element)),
                   scores))
      isFound = true;
    else if (isNew)
      ops.remove(op);
  }
  return isFound;
}

SetVector<Operation *> loopmap::matchAttention(FusedOps &fused,
                                               const Stretches &stretches,
                                               const PlanOptions &options) {
  // A row of the queries and one of the result must each fit in a tile.
  auto fits = [&](ArrayRef<unsigned> dims) {
    return fused.getSize(dims) > 0 && fused.getSize(dims) <= maxTile;
  };
  const Contraction &second = *fused.contraction;
  if (!options.reassociates || !fits(second.n))
    return {};
  SoftmaxMatcher softmax{fused, stretches};
  LinalgOp last = second.placed.op;
  // The factor may have been found through free ops, which go with the rest.
  for (OpOperand *input : last.getDpsInputOperands())
    if (Term read{last.getMatchingBlockArgument(input), last,
                  second.placed.loops};
        variesWith(read, second.m.back()) || !variesWith(read, second.n.back()))
      softmax.follow(read);
  std::optional<Attention> found = softmax.match(second.lhs);
  std::optional<Element> scores;
  if (!found || !softmax.findScores(found->score, scores) ||
      scores->subscripts.empty() || !getDistinctDims(scores->subscripts))
    return {};
  for (Operation *op : softmax.ops)
    for (Operation *user : op->getUsers())
      if (user != last && !softmax.ops.contains(user))
        return {};

  size_t dimCount = fused.dims.size();
  ContractionMatcher matcher{fused, stretches, options};
  std::optional<Contraction> first = matcher.match(
      placeReduction(fused, getProducer(scores->tensor), getLoopsFor(*scores)));
  auto variesWithAny = [](const Term &term, ArrayRef<unsigned> dims) {
    return llvm::any_of(dims,
                        [&](unsigned dim) { return variesWith(term, dim); });
  };
  if (first && variesWithAny(first->lhs, second.k))
    std::swap(first->lhs, first->rhs);
  if (!first || first->shape->type == FactorType::I8 || !fits(first->k) ||
      variesWithAny(first->lhs, second.k) ||
      variesWithAny(first->rhs, second.m)) {
    fused.dims.truncate(dimCount);
    return {};
  }
  first->batch = second.batch;
  first->m = second.m;
  first->n = second.k;
  found->scores = std::move(*first);
  fused.attention = std::move(found);
  return std::move(softmax.ops);
}
