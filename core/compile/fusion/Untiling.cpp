//===- Untiling.cpp - Takes a tiled scf.forall as the ops that it tiles ---===//

#include "core/compile/fusion/Untiling.h"
#include "core/analysis/facts/Buffers.h"
#include "core/analysis/facts/GpuOps.h"
#include "core/analysis/nest/LoopNest.h"
#include "core/analysis/nest/Mapping.h"
#include "core/compile/fusion/ScheduleAttr.h"
#include "core/compile/fusion/Terms.h"
#include "core/compile/fusion/TileIndices.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace loopmap;

namespace {
/// Where a tile lies along one dimension of its whole.
struct Cut {
  /// Null if the tile has all of the dimension.
  AffineExpr offset;
  /// Null for the window of a convolution, which may overlap the next.
  AffineExpr whole;

  bool operator==(const Cut &) const = default;
};
using Cuts = SmallVector<Cut, 4>;

/// Goes backwards from what the loop writes. It puts the whole ops into a block
/// of their own, so that an attempt that fails leaves nothing.
class TileJoiner {
public:
  explicit TileJoiner(LoopLikeOpInterface loop)
      : loop(loop), indices(loop), builder(loop.getContext()) {
    builder.setInsertionPointToEnd(&joined);
  }

  LogicalResult joinForall();
  LogicalResult joinSum();

private:
  bool isOutside(Value value) { return loop.isDefinedOutsideOfLoop(value); }
  /// What `value` starts from, if the loop carries it. Otherwise itself.
  Value getStart(Value value);
  bool require(AffineExpr a, AffineExpr b);
  std::optional<Cuts> readWrittenCuts(OffsetSizeAndStrideOpInterface slice);
  bool hasCuts(OffsetSizeAndStrideOpInterface slice, Value source,
               const Cuts &cuts);
  /// What `tile` is the part of that `cuts` give to an iteration. Null if there
  /// is nothing.
  Value getWhole(Value tile, const Cuts &cuts);
  Value writeWhole(Value tile, const Cuts &cuts);
  Value writeEmpty(tensor::EmptyOp tile, const Cuts &cuts);
  /// `depth` is the cut of its outermost reduction loop.
  Operation *writeStructured(linalg::LinalgOp op, const Cuts &cuts,
                             Cut depth = {});
  std::optional<Cut> readDepth(linalg::LinalgOp op);
  Operation *cloneWith(Operation *op, ValueRange operands);
  LogicalResult joinWrite(Operation *op);
  bool areWritesApart() const;
  void replaceLoop(ValueRange results);

  LoopLikeOpInterface loop;
  TileIndices indices;
  Block joined;
  OpBuilder builder;
  DenseMap<Value, std::pair<Cuts, Value>> wholes;
  /// The sizes that must turn out to be equal. One that stands alone must be
  /// positive.
  SetVector<std::pair<AffineExpr, AffineExpr>> conditions;
  SmallVector<std::pair<Value, Cuts>> usedMemrefs;
  SetVector<Value> writtenMemrefs;
};
} // namespace

Value TileJoiner::getStart(Value value) {
  for (auto [carried, start] :
       llvm::zip(loop.getRegionIterArgs(), loop.getInitsMutable()))
    if (carried == value)
      return start.get();
  return value;
}

bool TileJoiner::require(AffineExpr a, AffineExpr b) {
  if (indices.areEqual(a, b))
    return true;
  conditions.insert({a, b});
  return !isa<AffineConstantExpr>(a - b) && indices.isInvariant(a - b);
}

/// Nothing unless each iteration writes a tile of its own.
std::optional<Cuts>
TileJoiner::readWrittenCuts(OffsetSizeAndStrideOpInterface slice) {
  Cuts cuts;
  llvm::SmallBitVector used(loop.getLoopInductionVars()->size());
  for (auto [offset, size] :
       llvm::zip(slice.getMixedOffsets(), slice.getMixedSizes())) {
    if (indices.get(offset) == 0) {
      cuts.emplace_back();
      continue;
    }
    std::optional<TileIndices::Tiling> tiling =
        indices.readTiling(offset, size);
    if (!tiling || used.test(tiling->counter))
      return std::nullopt;
    used.set(tiling->counter);
    cuts.push_back({indices.get(offset), tiling->whole});
  }
  for (unsigned counter : llvm::seq<unsigned>(used.size()))
    if (!used.test(counter) && indices.varies(counter))
      return std::nullopt;
  return cuts;
}

bool TileJoiner::hasCuts(OffsetSizeAndStrideOpInterface slice, Value source,
                         const Cuts &cuts) {
  if (!slice.hasUnitStride() || slice.getMixedSizes().size() != cuts.size())
    return false;
  for (auto [dim, cut, offset, size] :
       llvm::enumerate(cuts, slice.getMixedOffsets(), slice.getMixedSizes())) {
    AffineExpr whole = indices.get(size);
    if (!indices.areEqual(indices.get(offset),
                          cut.offset ? cut.offset
                                     : builder.getAffineConstantExpr(0)))
      return false;
    if (cut.offset && !cut.whole)
      continue;
    if (cut.offset) {
      std::optional<TileIndices::Tiling> own = indices.readTiling(offset, size);
      if (!own || !indices.areEqual(own->whole, cut.whole))
        return false;
      if (auto fixed = dyn_cast<AffineConstantExpr>(own->divisor);
          !fixed || fixed.getValue() <= 0)
        conditions.insert({own->divisor, {}});
      whole = cut.whole;
    }
    if (!require(whole, indices.getExtent(source, int64_t(dim))))
      return false;
  }
  return true;
}

Operation *TileJoiner::cloneWith(Operation *op, ValueRange operands) {
  if (llvm::is_contained(operands, Value()))
    return nullptr;
  auto copy = cast<DestinationStyleOpInterface>(builder.clone(*op));
  copy->setOperands(operands);
  for (OpResult result : copy->getResults())
    result.setType(copy.getTiedOpOperand(result)->get().getType());
  return copy;
}

/// Where an operand with `subscript` is read. Nothing unless that moves with
/// the tile.
static std::optional<Cut> getCutOfSubscript(AffineExpr subscript,
                                            const Cuts &ofLoops) {
  if (auto dim = dyn_cast<AffineDimExpr>(subscript))
    return ofLoops[dim.getPosition()];
  AffineExpr zero = getAffineConstantExpr(0, subscript.getContext());
  SmallVector<AffineExpr> zeros(ofLoops.size(), zero);
  AffineExpr offset = subscript.replaceDims(llvm::map_to_vector(
      ofLoops, [&](const Cut &cut) { return cut.offset ? cut.offset : zero; }));
  bool isLinear = subscript.replaceDims(zeros) == 0;
  subscript.walk([&](AffineExpr part) {
    isLinear &=
        !isa<AffineBinaryOpExpr>(part) || part.getKind() <= AffineExprKind::Mul;
  });
  if (isLinear)
    return Cut{offset, {}};
  for (auto [number, cut] : llvm::enumerate(ofLoops))
    if (cut.offset && subscript.isFunctionOfDim(number))
      return std::nullopt;
  return Cut();
}

static unsigned getOutermostReduction(linalg::LinalgOp op) {
  SmallVector<unsigned> reduced;
  op.getReductionDims(reduced);
  return reduced.front();
}

Operation *TileJoiner::writeStructured(linalg::LinalgOp op, const Cuts &cuts,
                                       Cut depth) {
  Cuts ofLoops(op.getNumLoops());
  if (depth.offset)
    ofLoops[getOutermostReduction(op)] = depth;
  AffineMap written = op.getMatchingIndexingMap(op.getDpsInitOperand(0));
  if (cuts.size() != written.getNumResults())
    return nullptr;
  for (auto [dim, cut] : llvm::enumerate(cuts)) {
    if (cut.offset && !cut.whole)
      return nullptr;
    ofLoops[written.getDimPosition(dim)] = cut;
  }
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(op->getRegions(), captured);
  if (!llvm::all_of(captured, [&](Value value) { return isOutside(value); }) ||
      llvm::any_of(op.getBlock()->getOps<linalg::IndexOp>(),
                   [&](linalg::IndexOp index) {
                     return bool(ofLoops[index.getDim()].offset);
                   }))
    return nullptr;
  SmallVector<Value> operands;
  for (OpOperand &operand : op->getOpOperands()) {
    Cuts ofOperand;
    for (AffineExpr subscript :
         op.getMatchingIndexingMap(&operand).getResults()) {
      std::optional<Cut> cut = getCutOfSubscript(subscript, ofLoops);
      if (!cut)
        return nullptr;
      ofOperand.push_back(*cut);
    }
    operands.push_back(getWhole(operand.get(), ofOperand));
    if (operands.back() && isa<MemRefType>(operand.get().getType())) {
      usedMemrefs.emplace_back(operands.back(), ofOperand);
      if (op.isDpsInit(&operand))
        writtenMemrefs.insert(operands.back());
    }
  }
  return cloneWith(op, operands);
}

static bool isWholeDimension(const Cut &cut) {
  return !cut.offset || (cut.offset == 0 && !cut.whole);
}

Value TileJoiner::writeEmpty(tensor::EmptyOp tile, const Cuts &cuts) {
  SmallVector<OpFoldResult> sizes;
  for (auto [cut, size] : llvm::zip(cuts, tile.getMixedSizes())) {
    AffineExpr whole = isWholeDimension(cut) ? indices.get(size) : cut.whole;
    if (!whole || !indices.isInvariant(whole))
      return {};
    sizes.push_back(indices.write(builder, whole));
  }
  return tensor::EmptyOp::create(builder, tile.getLoc(), sizes,
                                 tile.getType().getElementType());
}

Value TileJoiner::writeWhole(Value tile, const Cuts &cuts) {
  if (isa<scf::ForOp>(loop))
    tile = getStart(tile);
  if (isOutside(tile) && llvm::all_of(cuts, isWholeDimension))
    return tile;
  auto type = dyn_cast<ShapedType>(tile.getType());
  Operation *op = tile.getDefiningOp();
  if (!type || !op || isOutside(tile) || !type.hasRank() ||
      type.getRank() != int64_t(cuts.size()))
    return {};
  if (isa<tensor::ExtractSliceOp, memref::SubViewOp>(op)) {
    Value source = getStart(op->getOperand(0));
    return isOutside(source) &&
                   hasCuts(cast<OffsetSizeAndStrideOpInterface>(op), source,
                           cuts)
               ? source
               : Value();
  }
  if (isa<tensor::CastOp, memref::CastOp>(op))
    return getWhole(op->getOperand(0), cuts);
  if (auto empty = dyn_cast<tensor::EmptyOp>(op))
    return writeEmpty(empty, cuts);
  Operation *whole = nullptr;
  if (auto softmax = dyn_cast<linalg::SoftmaxOp>(op);
      softmax && !cuts[softmax.getDimension()].offset &&
      llvm::all_of(cuts,
                   [](const Cut &cut) { return !cut.offset || cut.whole; }))
    whole = cloneWith(op, SmallVector{getWhole(softmax.getInput(), cuts),
                                      getWhole(softmax.getOutput(), cuts)});
  else if (isFusable(op))
    whole = writeStructured(cast<linalg::LinalgOp>(op), cuts);
  return whole ? whole->getResult(cast<OpResult>(tile).getResultNumber())
               : Value();
}

Value TileJoiner::getWhole(Value tile, const Cuts &cuts) {
  if (auto known = wholes.find(tile);
      known != wholes.end() && known->second.first == cuts)
    return known->second.second;
  Value whole = writeWhole(tile, cuts);
  wholes[tile] = {cuts, whole};
  return whole;
}

/// Takes an op of the body that has effects.
LogicalResult TileJoiner::joinWrite(Operation *op) {
  if (!isFusable(op))
    return failure();
  auto structured = cast<linalg::LinalgOp>(op);
  auto part = structured.getDpsInits()[0].getDefiningOp<memref::SubViewOp>();
  std::optional<Cuts> cuts = part ? readWrittenCuts(part) : std::nullopt;
  return success(cuts && writeStructured(structured, *cuts));
}

/// Whether no iteration touches what another one writes.
bool TileJoiner::areWritesApart() const {
  for (const auto &[written, cuts] : usedMemrefs)
    if (writtenMemrefs.contains(written))
      for (const auto &[other, otherCuts] : usedMemrefs)
        if (other == written ? otherCuts != cuts
                             : mayAlias(written, other, ArgumentAliasing::None))
          return false;
  return llvm::all_of(writtenMemrefs, [](Value memref) {
    return cast<MemRefType>(memref.getType()).getLayout().isIdentity();
  });
}

void TileJoiner::replaceLoop(ValueRange results) {
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  auto write = [&](AffineExpr size) {
    return getValueOrCreateConstantIndexOp(b, b.getLoc(),
                                           indices.write(b, size));
  };
  Value covers;
  for (auto [first, second] : conditions) {
    Value size = write(first);
    Value holds = arith::CmpIOp::create(
        b, second ? arith::CmpIPredicate::eq : arith::CmpIPredicate::sgt, size,
        write(second ? second : b.getAffineConstantExpr(0)));
    covers = covers ? arith::AndIOp::create(b, covers, holds) : holds;
  }
  if (!covers) {
    loop->getBlock()->getOperations().splice(loop->getIterator(),
                                             joined.getOperations());
    loop->replaceAllUsesWith(results);
    return loop.erase();
  }
  auto choice = scf::IfOp::create(b, loop->getResultTypes(), covers);
  loop->replaceAllUsesWith(choice.getResults());
  Block *then = b.createBlock(&choice.getThenRegion());
  then->getOperations().splice(then->end(), joined.getOperations());
  scf::YieldOp::create(b, results);
  b.createBlock(&choice.getElseRegion());
  loop->moveBefore(scf::YieldOp::create(b, loop->getResults()));
  loop->setAttr(otherSizesAttrName, b.getUnitAttr());
}

LogicalResult TileJoiner::joinForall() {
  auto forall = cast<scf::ForallOp>(loop);
  for (Operation &op : forall.getBody()->without_terminator())
    if (!isMemoryEffectFree(&op) &&
        (loop->getNumResults() != 0 || failed(joinWrite(&op))))
      return failure();
  SmallVector<Value> results;
  for (BlockArgument shared : loop.getRegionIterArgs()) {
    SmallVector<Operation *> writes = forall.getCombiningOps(shared);
    auto slice = writes.size() == 1
                     ? dyn_cast<tensor::ParallelInsertSliceOp>(writes.front())
                     : nullptr;
    std::optional<Cuts> cuts = slice ? readWrittenCuts(slice) : std::nullopt;
    Value whole = cuts && hasCuts(slice, getStart(shared), *cuts)
                      ? getWhole(slice.getSource(), *cuts)
                      : Value();
    if (!whole || whole.getType() != shared.getType())
      return failure();
    results.push_back(whole);
  }
  if (joined.empty() || !areWritesApart())
    return failure();
  replaceLoop(results);
  return success();
}

/// How the loop cuts the outermost reduction loop of `op`. Cuts of an inner one
/// would change the order of the terms.
std::optional<Cut> TileJoiner::readDepth(linalg::LinalgOp op) {
  Value operand;
  unsigned dim = 0;
  if (failed(op.mapIterationSpaceDimToOperandDim(getOutermostReduction(op),
                                                 operand, dim)) ||
      !isa_and_present<tensor::ExtractSliceOp, memref::SubViewOp>(
          operand.getDefiningOp()))
    return std::nullopt;
  auto slice = operand.getDefiningOp<OffsetSizeAndStrideOpInterface>();
  OpFoldResult offset = slice.getMixedOffsets()[dim];
  auto tiling = indices.readTiling(offset, slice.getMixedSizes()[dim]);
  return tiling ? std::optional(Cut{indices.get(offset), tiling->whole})
                : std::nullopt;
}

/// Takes an scf.for whose turns each add a part of the terms of one op.
LogicalResult TileJoiner::joinSum() {
  Block *body = cast<scf::ForOp>(loop).getBody();
  auto ops = llvm::to_vector(body->getOps<linalg::LinalgOp>());
  if (ops.size() != 1 || !isFusable(ops[0]) || ops[0].getNumDpsInits() != 1 ||
      ops[0].getNumReductionLoops() == 0 ||
      ops[0]->getNumResults() != loop->getNumResults() ||
      !llvm::all_of(body->without_terminator(), [&](Operation &op) {
        return &op == ops[0] || isMemoryEffectFree(&op);
      }))
    return failure();
  linalg::LinalgOp op = ops[0];
  Cuts uncut(op.getRank(op.getDpsInitOperand(0)));
  if (op->getNumResults() != 0) {
    // Each turn must go on from all that the last has left, and only read that.
    Value carried = loop.getRegionIterArgs().front(),
          next = loop.getYieldedValues().front(), soFar = op.getDpsInits()[0];
    auto taken = soFar.getDefiningOp<tensor::ExtractSliceOp>();
    auto put = next.getDefiningOp<tensor::InsertSliceOp>();
    if (put &&
        (put.getDest() != carried || !hasCuts(put, getStart(carried), uncut)))
      return failure();
    if ((put ? put.getSource() : next) != op->getResult(0) ||
        (taken ? taken.getSource() : soFar) != carried ||
        (taken && !taken->hasOneUse()) ||
        carried.getNumUses() != (put ? 2U : 1U))
      return failure();
  }
  std::optional<Cut> depth = readDepth(op);
  Operation *whole = depth ? writeStructured(op, uncut, *depth) : nullptr;
  if (!whole || !conditions.empty() ||
      whole->getResultTypes() != loop->getResultTypes() ||
      llvm::any_of(whole->getOperands().drop_back(), [&](Value input) {
        return isa<MemRefType>(input.getType()) &&
               mayAlias(input, whole->getOperands().back(),
                        ArgumentAliasing::None);
      }))
    return failure();
  replaceLoop(whole->getResults());
  return success();
}

bool loopmap::leavesThreadsOpen(Operation *op) {
  auto loop = dyn_cast_if_present<scf::ForallOp>(op);
  std::optional<Mapping> mapping =
      loop ? readMapping(op, op->getAttr(mappingAttrName)) : std::nullopt;
  if (!mapping || mapping->mask || getOutermostLoop(op) != op ||
      isDeviceCode(op) || int64_t(mapping->entries.size()) != loop.getRank())
    return false;
  // A fault of the mapping must stay where the rules find it.
  llvm::SmallDenseSet<unsigned> taken;
  for (const MappingEntry &entry : mapping->entries)
    if (entry.form != MappingEntry::Form::Valid || !entry.processor.isBlock() ||
        entry.processor.isLinear != mapping->entries[0].processor.isLinear ||
        !taken.insert(entry.processor.dim).second)
      return false;
  return holdsOp(op, llvm::IsaPred<linalg::LinalgOp, linalg::SoftmaxOp>) &&
         !holdsOp(op, [&](Operation *inner) {
           return inner != op && (inner->hasAttr(mappingAttrName) ||
                                  isa<CallOpInterface>(inner) ||
                                  isGpuOpName(inner->getName().getStringRef()));
         });
}

LogicalResult loopmap::joinTiles(scf::ForallOp loop) {
  if (loop->hasAttr(otherSizesAttrName) || isDeviceCode(loop))
    return failure();
  for (Operation *op = loop; op; op = op->getParentOp())
    if (op->hasAttr(scheduleAttrName) ||
        (op->hasAttr(mappingAttrName) && !leavesThreadsOpen(op)))
      return failure();
  loop.getContext()->loadDialect<arith::ArithDialect>();
  loop.walk([&](arith::ConstantOp constant) {
    if (!isa<linalg::LinalgOp>(constant->getParentOp()))
      constant->moveBefore(loop);
  });
  loop.walk([](scf::ForOp sum) {
    if (sum.getInductionVar().getType().isIndex() && !sum.getUnsignedCmp())
      (void)TileJoiner(sum).joinSum();
  });
  return TileJoiner(loop).joinForall();
}
