//===- Tiling.cpp - Tiles loops, as edits to their text -------------------===//

#include "core/features/edits/Tiling.h"
#include "core/analysis/facts/Effects.h"
#include "core/analysis/nest/AffineExpansion.h"
#include "core/base/ir/Tidy.h"
#include "core/compile/schedule/Coalescing.h"
#include "core/compile/schedule/GreedyMapper.h"
#include "core/compile/schedule/Tiles.h"
#include "core/text/source/Insertion.h"
#include "core/text/source/OpSyntax.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Transforms.h"
#include "llvm/Support/FormatVariadic.h"

using namespace loopmap;
using llvm::formatv;

bool loopmap::isFlatLoop(Operation *op) {
  if (getOutermostLoop(op) != op || isDeviceCode(op) ||
      holdsOp(op, [&](Operation *inner) {
        return inner != op &&
               (isParallelLoop(inner) || isa<gpu::LaunchOp>(inner));
      }))
    return false;
  Attribute written = op->getAttr(mappingAttrName);
  std::optional<Mapping> mapping = readMapping(op, written);
  auto isPlainBlock = [](const MappingEntry &entry) {
    return entry.form == MappingEntry::Form::Valid &&
           entry.processor.isBlock() && !entry.map && !entry.bound;
  };
  return !written || (mapping && !mapping->mask &&
                      llvm::all_of(mapping->entries, isPlainBlock));
}

static bool isWrittenGeneric(const ParsedUnit &unit, Operation *op) {
  return unit.getNameRange(op).in(unit.getText()).starts_with('"');
}

/// The dimensions that get a place in the loop over threads.
static SmallVector<unsigned> getTiledDims(ArrayRef<int64_t> sizes,
                                          size_t rank) {
  SmallVector<unsigned> dims;
  for (auto [dim, size] : llvm::enumerate(sizes.take_front(rank)))
    if (size > 1)
      dims.push_back(dim);
  return dims;
}

std::optional<std::string>
loopmap::findTilingObstacle(Operation *loop, ArrayRef<int64_t> sizes) {
  SmallVector<LoopDim, 3> dims = getLoopDims(loop);
  if (loop->getNumResults() != 0)
    return "it has results";
  if (holdsOp(loop, [](Operation *op) {
        return getGpuOp(op).isCollective() ||
               llvm::any_of(op->getOperandTypes(), isWorkgroupMemory);
      }))
    return "each iteration relies on having a block to itself";
  if (getTiledDims(sizes, dims.size()).empty())
    return "the tile has one iteration";
  for (auto [dim, size] : llvm::zip(dims, sizes))
    if (int64_t step = dim.step.getConstant().value_or(1);
        step < 1 || step > INT64_MAX / size)
      return "a step is out of range";
  return std::nullopt;
}

/// The tiled dimensions that take thread x, y and z.
static SmallVector<unsigned>
orderThreads(Operation *loop, ArrayRef<int64_t> sizes, MappingPolicy policy) {
  SmallVector<unsigned> order = getTiledDims(sizes, sizes.size());
  order.truncate(std::min<size_t>(order.size(), 3));
  if (policy == MappingPolicy::InnermostFirst)
    std::reverse(order.begin(), order.end());
  if (policy != MappingPolicy::Coalesced)
    return order;
  const Target &target = getDefaultTarget();
  SmallVector<unsigned> best;
  int64_t least = INT64_MAX;
  do {
    int64_t sectors = countSectorsOfTile(loop, sizes, order, target);
    if (sectors < least) {
      least = sectors;
      best = order;
    }
  } while (std::next_permutation(order.begin(), order.end()));
  return best;
}

Draft loopmap::tileAndMap(const ParsedUnit &unit, Operation *loop,
                          ArrayRef<int64_t> given, MappingPolicy policy,
                          ConstantTable &constants) {
  SmallVector<int64_t> sizes(given);
  sizes.resize(getLoopDims(loop).size(), 1);
  TileConfig config{.dims = SmallVector<TileConfig::Dim, 3>(sizes.size())};
  Attribute written = loop->getAttr(mappingAttrName);
  Mapping blocks = *readMapping(
      loop, written ? written : mapToLevel(loop, Level::Block, policy));
  for (auto [dim, size, entry] : llvm::zip(config.dims, sizes, blocks.entries))
    dim = {.threads = size, .block = entry.processor};
  for (auto [axis, dim] : llvm::enumerate(orderThreads(loop, sizes, policy)))
    config.dims[dim].thread = {Level::Thread, unsigned(axis)};

  ValueNames names = [&](Value value) { return unit.getName(value); };
  Draft draft(loop, names);
  Operation *copy = &draft.getBody().front();
  IRRewriter rewriter(copy);
  // An affine op could not take the new variables.
  if (auto forall = dyn_cast<scf::ForallOp>(copy))
    (void)scf::forallToParallelLoop(rewriter, forall);
  if (!isa<scf::ParallelOp>(loop))
    (void)expandAffineOps(*draft.code);
  scf::ParallelOp band = *draft.getBody().getOps<scf::ParallelOp>().begin();
  band->setDiscardableAttrs(loop->getDiscardableAttrDictionary());
  writeTiles(BandSummary(band, getDefaultTarget()), config, names,
             isa<scf::ForallOp>(loop));
  band.erase();

  // The constants of the body stay where the user has put them.
  for (Operation &op :
       llvm::make_early_inc_range(llvm::reverse(draft.getBody()))) {
    auto constant = dyn_cast<arith::ConstantOp>(op);
    if (Value known =
            constant ? constants.find(loop, constant.getValue()) : Value())
      constant.replaceAllUsesWith(known);
    if (op.use_empty() && isPlainComputation(&op))
      op.erase();
  }
  return draft;
}

std::optional<Fix> loopmap::suggestTiling(const ParsedUnit &unit,
                                          Operation *loop, unsigned release) {
  if (!isFlatLoop(loop))
    return std::nullopt;
  constexpr int64_t blockThreads = 256;
  const Target &target = getDefaultTarget();
  SmallVector<LoopDim, 3> dims = getLoopDims(loop);
  // Sort the dimensions by the sectors that a warp along each would touch.
  SmallVector<std::pair<double, int>> ranked;
  SmallVector<int64_t> trips, sizes(dims.size(), 1);
  for (auto [dim, range] : llvm::enumerate(dims)) {
    trips.push_back(range.getTrips().getConstant().value_or(INT64_MAX));
    if (trips.back() < 2)
      continue;
    int64_t lanes = sizes[dim] = std::min(target.warpSize, trips.back());
    int64_t sectors = countSectorsOfTile(loop, sizes, unsigned(dim), target);
    ranked.emplace_back(double(sectors) / double(lanes), -int(dim));
    sizes[dim] = 1;
  }
  llvm::sort(ranked);
  ranked.truncate(std::min<size_t>(ranked.size(), 3));
  // The best dimension gets a warp's worth of threads, and each of the others
  // as
  // many as the block has left.
  int64_t room = blockThreads;
  auto grow = [&](unsigned dim, int64_t most) {
    room *= sizes[dim];
    sizes[dim] = std::min({most, room, trips[dim]});
    room /= sizes[dim];
  };
  for (int64_t most : {target.warpSize, blockThreads})
    for (auto [cost, negatedDim] : ranked)
      grow(-negatedDim, most);
  if (findTilingObstacle(loop, sizes))
    return std::nullopt;
  ConstantTable constants;
  Reprinter reprinter(unit, release);
  if (failed(reprinter.add(
          tileAndMap(unit, loop, sizes, MappingPolicy::Coalesced, constants))))
    return std::nullopt;
  return Fix{formatv("Tile and map ({0:$[×]})",
                     llvm::make_range(sizes.begin(), sizes.end())),
             false, reprinter.takeEdits()};
}

std::vector<TextEdit> loopmap::clampTile(const ParsedUnit &unit,
                                         Operation *outer, unsigned outerDim,
                                         Operation *inner, unsigned innerDim) {
  auto isScfLoop = llvm::IsaPred<scf::ParallelOp, scf::ForallOp, scf::ForOp>;
  if (!isScfLoop(outer) || !isScfLoop(inner) ||
      (isa<scf::ForallOp>(inner) && isWrittenGeneric(unit, inner)))
    return {};
  Value tile = getLoopDims(outer)[outerDim].iv;
  LoopDim within = getLoopDims(inner)[innerDim];
  std::optional<int64_t> size = within.upper.getConstant();
  // From another start, a variable need not be the offset in the tile.
  if (!size || !tile.getType().isIndex() || !within.iv.getType().isIndex() ||
      !within.lower.is(0))
    return {};
  std::string count = NameMaker(unit).make(inner, within.iv, "count");
  OpFoldResult upper =
      (*cast<LoopLikeOpInterface>(outer).getLoopUpperBounds())[outerDim];
  std::optional<int64_t> end = getConstantIntValue(upper);
  std::string line =
      end ? formatv("{0} = affine.min affine_map<(d0) -> ({1}, {2} - d0)>({3})",
                    count, *size, *end, unit.getName(tile))
                .str()
          : formatv("{0} = affine.min affine_map<(d0)[s0] -> ({1}, s0 - "
                    "d0)>({2})[{3}]",
                    count, *size, unit.getName(tile),
                    unit.getName(cast<Value>(upper)))
                .str();
  return {insertBefore(unit, inner, line),
          {getBoundRange(unit, inner, innerDim, BoundKind::Upper), count}};
}
