//===- Factor.cpp - How one side of a contraction is copied ---------------===//

#include "core/compile/fusion/Factor.h"
#include "core/compile/transforms/Draft.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/StringExtras.h"

#include <numeric>

using namespace loopmap;

/// The fewest bytes that cp.async copies.
static constexpr int64_t narrowestCopy = 4;

/// The first element that `term` reads from memory, and that varies with `dim`.
static std::optional<Element> findLoad(const FusedOps &fused, const Term &term,
                                       unsigned dim) {
  for (const Element &element : getReadElements(term)) {
    if (!usesDim(element.subscripts, dim))
      continue;
    auto producer = element.tensor.getDefiningOp<linalg::LinalgOp>();
    if (!fused.isInlined(producer))
      return peelSlices(element);
    if (auto found = findLoad(
            fused,
            getYielded(producer,
                       cast<OpResult>(element.tensor).getResultNumber(),
                       getLoopsFor(element)),
            dim))
      return found;
  }
  return std::nullopt;
}

/// Reads the source of a border of zeros.
static SmallVector<bool, 4> peelPadding(const FusedOps &fused,
                                        Element &element) {
  SmallVector<bool, 4> isPadded(element.subscripts.size());
  auto pad = element.tensor.getDefiningOp<tensor::PadOp>();
  Value border =
      fused.pads.contains(pad) ? pad.getConstantPaddingValue() : Value();
  if (!border || pad->getNumOperands() > 1 ||
      (!matchPattern(border, m_PosZeroFloat()) &&
       !matchPattern(border, m_Zero())))
    return isPadded;
  for (auto [dim, size] : llvm::enumerate(pad.getSourceType().getShape()))
    if (pad.getPaddedDims().test(dim) &&
        (ShapedType::isDynamic(size) || size == 0))
      return isPadded;
  element.tensor = pad.getSource();
  for (auto [subscript, low, high, flag] :
       llvm::zip(element.subscripts, pad.getStaticLow(), pad.getStaticHigh(),
                 isPadded)) {
    subscript = subscript - low;
    flag = low != 0 || high != 0;
  }
  return isPadded;
}

Factor::Factor(const Alignments &alignments, const Contraction &contraction,
               bool isRight)
    : term(isRight ? contraction.rhs : contraction.lhs),
      shape(*contraction.shape), isRight(isRight),
      outer(isRight ? contraction.n : contraction.m), depth(contraction.k) {
  chooseCopies(alignments);
  // The scores of an attention are not stored.
  if (isRight && &contraction == &*alignments.fused.contraction)
    chooseNeighbours(alignments);
}

bool Factor::isAsync() const {
  return source && getReadWidth() * getBytes() >= narrowestCopy;
}

void Factor::chooseCopies(const Alignments &alignments) {
  const FusedOps &fused = alignments.fused;
  std::optional<Element> load = findLoad(fused, term, outer.back());
  if (!load)
    load = findLoad(fused, term, depth.back());
  if (!load)
    return;
  std::optional<Element> element = followTerm(term, [&](linalg::LinalgOp op) {
                                     return fused.isInlined(op);
                                   }).getElement();
  if (element && peelSlices(*element) == *load) {
    isPadded = peelPadding(fused, *load);
    source = load;
  }
  isDepthMinor = !load->subscripts.back().isFunctionOfDim(outer.back());
  if (!isDepthMinor && getBytes() == 1 && !isRight) {
    isDepthMinor = true;
    isGathered = source.has_value();
  }
  width = isGathered ? widestVector
                     : std::min(alignments.getWidth(*load, getMinor().back()),
                                widestVector / getBytes());
  if (!source || isGathered)
    return;
  // A copy must lie all in the border, or not at all.
  if (isPadded.back())
    width = std::gcd(
        width, cast<ShapedType>(source->tensor.getType()).getShape().back());
  joinDims(alignments);
}

/// The rows of 3×3 filters are too short for vectors, but those of all channels
/// follow one another.
void Factor::joinDims(const Alignments &alignments) {
  auto type = dyn_cast<RankedTensorType>(source->tensor.getType());
  if (!type || !alignments.areTensorsAligned)
    return;
  ArrayRef<AffineExpr> before = source->subscripts;
  int64_t length = 1;
  for (auto [count, dim] : llvm::enumerate(llvm::reverse(getMinor()))) {
    const Extent &extent = alignments.fused.dims[dim];
    if (before.empty() || extent.isDynamic() ||
        before.back() != getAffineDimExpr(dim, type.getContext()))
      return;
    before = before.drop_back();
    if (usesDim(before, dim) || isPadded[before.size()] ||
        type.getDimSize(before.size()) != extent.size)
      return;
    length *= extent.size;
    if (int64_t wider = std::gcd(length, widestVector / getBytes());
        count > 0 && wider > width) {
      width = wider;
      joinedDims = count + 1;
    }
  }
}

void Factor::chooseNeighbours(const Alignments &alignments) {
  bool areNarrow =
      llvm::all_of(alignments.fused.outputs, [&](const Element &output) {
        return getElementBytes(output.tensor.getType()) <= 2 &&
               alignments.getWidth(output, outer.back()) >= 4;
      });
  neighbours = (isInterleaved() ? 4 : 2) * (areNarrow ? 2 : 1);
}

std::string loopmap::describeCopies(const Factor &factor) {
  std::optional<Element> element =
      factor.source ? factor.source : factor.term.getElement();
  StringRef stem = element ? getStem(element->tensor) : "";
  std::string name = !stem.empty()    ? "%" + stem.str()
                     : factor.isRight ? "The right factor"
                                      : "The left factor";
  int64_t bytes = factor.getReadWidth() * factor.getBytes();
  if (factor.isAsync())
    return llvm::formatv("{0} comes by asynchronous copies of {1} bytes, into "
                         "a swizzled tile.",
                         name, bytes);
  return llvm::formatv(
      "{0} goes through registers, {1} at a time, into a swizzled tile, as "
      "{2}.",
      name, bytes == 1 ? "a byte" : llvm::utostr(bytes) + " bytes",
      !factor.source      ? "it is computed on the way"
      : factor.isGathered ? "it must be transposed"
                          : "its rows are not known to be aligned");
}
