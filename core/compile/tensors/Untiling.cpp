//===- Untiling.cpp - Takes a tiled scf.forall as the ops that it tiles ---===//
//
// A loop without a mapping leaves the schedule to `auto`, whose kernels choose
// their own tiles:
//
//   %c = scf.forall (%i) = (0) to (128) step (64) shared_outs(%o = %e) {
//     %rows = tensor.extract_slice %a[%i, 0] [64, 32] [1, 1]
//     %part = tensor.extract_slice %o[%i, 0] [64, 16] [1, 1]
//     %p = linalg.matmul ins(%rows, %b) outs(%part)
//     scf.forall.in_parallel { tensor.parallel_insert_slice %p into %o[%i, 0] }
//   }
//
// becomes
//
//   %c = linalg.matmul ins(%a, %b) outs(%e)
//
//===----------------------------------------------------------------------===//

#include "core/analysis/nest/LoopNest.h"
#include "core/analysis/nest/Mapping.h"
#include "core/compile/fusion/ScheduleAttr.h"
#include "core/compile/fusion/Terms.h"
#include "core/compile/tensors/Bufferization.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace loopmap;

namespace {
/// How the loop over `iv` cuts a dimension. Without `iv`, it is not cut.
struct Cut {
  Value iv;
  int64_t tile = 0, whole = 0;

  bool operator==(const Cut &) const = default;
};
using Cuts = SmallVector<Cut, 4>;

/// Goes backwards from the slices that the loop inserts. What a failed attempt
/// has written is dead.
class TileJoiner {
public:
  explicit TileJoiner(scf::ForallOp loop) : loop(loop), builder(loop) {}

  void run();

private:
  bool isOutside(Value value) { return loop.isDefinedOutsideOfLoop(value); }
  std::optional<Cut> readCut(OpFoldResult offset, OpFoldResult size,
                             int64_t whole);
  std::optional<Cuts> readCuts(OffsetSizeAndStrideOpInterface slice,
                               RankedTensorType whole);
  /// The tensor of which `tile` is the part that `cuts` give to an iteration.
  /// Null if there is none.
  Value getWhole(Value tile, const Cuts &cuts);
  Value writeWhole(Value tile, const Cuts &cuts);
  Value writeStructured(OpResult tile, const Cuts &cuts);
  Value cloneWith(OpResult tile, ValueRange operands);

  scf::ForallOp loop;
  OpBuilder builder;
  DenseMap<Value, std::pair<Cuts, Value>> wholes;
};
} // namespace

/// The value of `index` where `iv` is `at`, if nothing else goes into it.
static std::optional<int64_t> evaluateIndex(OpFoldResult index, Value iv,
                                            int64_t at, int depth = 0) {
  constexpr int maxDepth = 4;
  if (std::optional<int64_t> number = getConstantIntValue(index))
    return number;
  if (cast<Value>(index) == iv)
    return at;
  Operation *op = cast<Value>(index).getDefiningOp();
  if (!isa_and_present<affine::AffineApplyOp, affine::AffineMinOp,
                       arith::MulIOp>(op) ||
      depth == maxDepth)
    return std::nullopt;
  SmallVector<Expr> operands;
  for (Value operand : op->getOperands()) {
    std::optional<int64_t> number = evaluateIndex(operand, iv, at, depth + 1);
    if (!number)
      return std::nullopt;
    operands.emplace_back(*number);
  }
  if (auto apply = dyn_cast<affine::AffineApplyOp>(op))
    return Expr::apply(apply.getMap(), operands).getConstant();
  if (auto least = dyn_cast<affine::AffineMinOp>(op))
    return Expr::apply(least.getMap(), operands).getConstant();
  return (operands[0] * operands[1]).getConstant();
}

/// Nothing unless the tiles follow one another, and cover the dimension.
std::optional<Cut> TileJoiner::readCut(OpFoldResult offset, OpFoldResult size,
                                       int64_t whole) {
  constexpr int64_t maxTrips = 1 << 20;
  for (const LoopDim &dim : getLoopDims(loop)) {
    int64_t first = *dim.lower.getConstant(), step = *dim.step.getConstant(),
            trips = *dim.getTrips().getConstant();
    int64_t tile = evaluateIndex(size, dim.iv, first).value_or(0);
    bool isFixed = getConstantIntValue(offset) && getConstantIntValue(size);
    if (isFixed)
      trips = 1;
    if (tile <= 0 || trips > maxTrips ||
        trips != llvm::divideCeilSigned(whole, tile))
      continue;
    if (llvm::all_of(llvm::seq(trips), [&](int64_t trip) {
          int64_t at = first + trip * step;
          return evaluateIndex(offset, dim.iv, at) == trip * tile &&
                 evaluateIndex(size, dim.iv, at) ==
                     std::min(tile, whole - trip * tile);
        }))
      return trips == 1 ? Cut() : Cut{dim.iv, tile, whole};
  }
  return std::nullopt;
}

std::optional<Cuts> TileJoiner::readCuts(OffsetSizeAndStrideOpInterface slice,
                                         RankedTensorType whole) {
  if (!whole.hasStaticShape() || !slice.hasUnitStride())
    return std::nullopt;
  Cuts cuts;
  for (auto [offset, size, length] : llvm::zip(
           slice.getMixedOffsets(), slice.getMixedSizes(), whole.getShape())) {
    std::optional<Cut> cut = readCut(offset, size, length);
    if (!cut ||
        (cut->iv && llvm::is_contained(
                        llvm::map_range(cuts, std::mem_fn(&Cut::iv)), cut->iv)))
      return std::nullopt;
    cuts.push_back(*cut);
  }
  return cuts;
}

Value TileJoiner::cloneWith(OpResult tile, ValueRange operands) {
  if (llvm::is_contained(operands, Value()))
    return {};
  auto copy =
      cast<DestinationStyleOpInterface>(builder.clone(*tile.getOwner()));
  copy->setOperands(operands);
  for (OpResult result : copy->getResults())
    result.setType(copy.getTiedOpOperand(result)->get().getType());
  return copy->getResult(tile.getResultNumber());
}

Value TileJoiner::writeStructured(OpResult tile, const Cuts &cuts) {
  auto op = cast<linalg::LinalgOp>(tile.getOwner());
  Cuts ofLoops(op.getNumLoops());
  AffineMap written = op.getIndexingMapMatchingResult(tile);
  for (auto [dim, cut] : llvm::enumerate(cuts))
    ofLoops[written.getDimPosition(dim)] = cut;
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(op->getRegions(), captured);
  if (!llvm::all_of(captured, [&](Value value) { return isOutside(value); }) ||
      llvm::any_of(op.getBlock()->getOps<linalg::IndexOp>(),
                   [&](linalg::IndexOp index) {
                     return bool(ofLoops[index.getDim()].iv);
                   }))
    return {};
  SmallVector<Value> operands;
  for (OpOperand &operand : op->getOpOperands()) {
    Cuts ofOperand;
    for (AffineExpr subscript :
         op.getMatchingIndexingMap(&operand).getResults()) {
      Cut &own = ofOperand.emplace_back();
      for (auto [number, cut] : llvm::enumerate(ofLoops)) {
        if (!cut.iv || !subscript.isFunctionOfDim(number))
          continue;
        if (!isa<AffineDimExpr>(subscript))
          return {};
        own = cut;
      }
    }
    operands.push_back(getWhole(operand.get(), ofOperand));
  }
  return cloneWith(tile, operands);
}

Value TileJoiner::writeWhole(Value tile, const Cuts &cuts) {
  if (isOutside(tile) &&
      llvm::none_of(cuts, [](const Cut &cut) { return bool(cut.iv); }))
    return tile;
  auto type = dyn_cast<RankedTensorType>(tile.getType());
  Operation *op = tile.getDefiningOp();
  if (!type || !op || type.getRank() != int64_t(cuts.size()))
    return {};
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op)) {
    Value source = slice.getSource();
    if (auto shared = dyn_cast<BlockArgument>(source);
        shared && shared.getOwner() == loop.getBody())
      source = loop.getTiedOpOperand(shared)->get();
    return isOutside(source) && readCuts(slice, slice.getSourceType()) == cuts
               ? source
               : Value();
  }
  if (isa<tensor::CastOp>(op))
    return getWhole(op->getOperand(0), cuts);
  if (isa<tensor::EmptyOp>(op)) {
    SmallVector<int64_t> shape;
    for (auto [cut, size] : llvm::zip(cuts, type.getShape()))
      shape.push_back(cut.iv ? cut.whole : size);
    if (ShapedType::isDynamicShape(shape))
      return {};
    return tensor::EmptyOp::create(builder, op->getLoc(), shape,
                                   type.getElementType());
  }
  if (auto softmax = dyn_cast<linalg::SoftmaxOp>(op);
      softmax && !cuts[softmax.getDimension()].iv)
    return cloneWith(cast<OpResult>(tile),
                     SmallVector{getWhole(softmax.getInput(), cuts),
                                 getWhole(softmax.getOutput(), cuts)});
  return isFusable(op) ? writeStructured(cast<OpResult>(tile), cuts) : Value();
}

Value TileJoiner::getWhole(Value tile, const Cuts &cuts) {
  if (auto known = wholes.find(tile);
      known != wholes.end() && known->second.first == cuts)
    return known->second.second;
  Value whole = writeWhole(tile, cuts);
  wholes[tile] = {cuts, whole};
  return whole;
}

void TileJoiner::run() {
  if (!llvm::all_of(getLoopDims(loop),
                    [](const LoopDim &dim) {
                      return dim.lower.getConstant() &&
                             dim.step.getConstant() &&
                             dim.getTrips().getConstant() > 0;
                    }) ||
      !llvm::all_of(loop.getBody()->without_terminator(),
                    [](Operation &op) { return isMemoryEffectFree(&op); }))
    return;
  SmallVector<Value> results;
  for (BlockArgument shared : loop.getRegionIterArgs()) {
    SmallVector<Operation *> writes = loop.getCombiningOps(shared);
    auto slice = writes.size() == 1
                     ? dyn_cast<tensor::ParallelInsertSliceOp>(writes.front())
                     : nullptr;
    std::optional<Cuts> cuts =
        slice ? readCuts(slice, slice.getDestType()) : std::nullopt;
    Value whole = cuts ? getWhole(slice.getSource(), *cuts) : Value();
    if (!whole || whole.getType() != shared.getType())
      return;
    results.push_back(whole);
  }
  loop.replaceAllUsesWith(results);
  loop.erase();
}

void loopmap::joinTiles(func::FuncOp function) {
  function.walk([](scf::ForallOp loop) {
    for (Operation *op = loop; op; op = op->getParentOp())
      if (op->hasAttr(mappingAttrName) || op->hasAttr(scheduleAttrName))
        return;
    if (loop.getNumResults() != 0 && !isDeviceCode(loop))
      TileJoiner(loop).run();
  });
}
