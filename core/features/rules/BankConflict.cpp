//===- BankConflict.cpp - The rule bank-conflict --------------------------===//
//
// A new layout is suggested only after each access to the tile has been tried
// in it.
//
//===----------------------------------------------------------------------===//

#include "core/analysis/facts/ByteAddress.h"
#include "core/analysis/facts/Effects.h"
#include "core/features/rules/KernelRule.h"

#include "mlir/Interfaces/VectorInterfaces.h"

using namespace loopmap;

namespace {
/// Column `c` of row `r` moves to `c xor (r / rowsAlike mod turns * chunk)`.
struct TileLayout {
  int64_t columns;
  int64_t chunk = 1, rowsAlike = 1, turns = 1;
};

/// All that touches one tile.
struct TileUses {
  MemRefType type;
  int64_t elementBytes;
  std::vector<WarpAccess> warps;
  /// The bytes that must stay together and aligned.
  int64_t grain = 1;
  /// Whether an op counts on rows with no gaps, or on their order within.
  bool needsDenseRows = false, needsPlainRows = false;

  int64_t countWays(const TileLayout &layout) const;
};
} // namespace

/// Of the worst access.
int64_t TileUses::countWays(const TileLayout &layout) const {
  int64_t worst = 1;
  for (const WarpAccess &warp : warps) {
    auto addresses = llvm::map_to_vector(warp.lanes, [&](const LaneAccess &at) {
      int64_t row = 0;
      for (auto [index, size] :
           llvm::zip(ArrayRef(at.subscripts).drop_back(), type.getShape()))
        row = row * size + index;
      int64_t flip = at.subscripts.end()[-2] / layout.rowsAlike % layout.turns;
      return (row * layout.columns +
              (at.subscripts.back() ^ flip * layout.chunk)) *
             elementBytes;
    });
    worst = std::max(worst, countBankWays(addresses, warp.width));
  }
  return worst;
}

/// Whether the `length` elements of an access start at a multiple of that, in
/// each thread and turn.
static bool startsAtChunk(VarTable &vars, const Access &access,
                          int64_t length) {
  Linear column = access.resolved.subscripts.back();
  for (const Linear &element : access.elements)
    for (const Linear::Term &term : element.getTerms())
      column = column.substitute(term.var, 0);
  return vars.mod(column, length) == 0;
}

/// Whether an op would do something else if the rows of its tile were longer.
static bool readsRowLength(const Access &access) {
  if (auto transfer = dyn_cast<VectorTransferOpInterface>(access.op))
    return transfer.hasOutOfBoundsDim();
  // An op with no subscripts takes the tile as a whole.
  return access.op->getName().getDialectNamespace() == "linalg" ||
         (!access.elements.empty() &&
          llvm::none_of(access.op->getOperandTypes(),
                        llvm::IsaPred<IndexType>));
}

/// Nothing if some use of `tile` may not survive another layout.
static std::optional<TileUses> findTileUses(const KernelContext &context,
                                            Value tile) {
  auto type = cast<MemRefType>(tile.getType());
  std::optional<int64_t> bytes = getElementBytes(type);
  if (type.getRank() < 2 || !type.hasStaticShape() ||
      !type.getLayout().isIdentity() || !bytes)
    return std::nullopt;
  const Target &target = *context.options.plan.target;
  TileUses uses{type, *bytes, {}, *bytes};
  WarpModel warps(context.analysis, target);
  bool isMeasured = holdsOp(context.kernel.getRoot(), [&](Operation *op) {
    return isa<memref::DimOp, memref::ExtractStridedMetadataOp>(op) &&
           mayAlias(op->getOperand(0), tile, ArgumentAliasing::None);
  });
  for (const Access &access : context.kernel.accesses) {
    if (!mayAlias(access.buffer, tile, ArgumentAliasing::None))
      continue;
    if (!access.isLocated() || access.resolved.isFlat)
      return std::nullopt;
    if (access.resolved.memref != tile) {
      // The views that divide one buffer each have a place of their own.
      if (tile.getDefiningOp<memref::ViewOp>())
        continue;
      return std::nullopt;
    }
    for (Value view = access.written.memref; view != tile;
         view = getViewSource(view))
      if (isa<memref::CollapseShapeOp, memref::ExpandShapeOp>(
              view.getDefiningOp()))
        uses.needsDenseRows = true;
    // A matrix names its stride, and bulk copies know none.
    uses.needsDenseRows |=
        access.maker != Access::Maker::Thread ||
        (access.isAsync() && access.queue != Access::Queue::Copies);
    uses.grain = std::max(uses.grain, getRequiredAlignment(access, target));
    std::optional<WarpAccess> warp =
        warps.trace(access, WarpModel::Detail::Lanes);
    uses.needsPlainRows |=
        uses.needsDenseRows || (!access.elements.empty() &&
                                (!warp || !llvm::isPowerOf2_64(warp->width) ||
                                 !startsAtChunk(context.kernel.model.vars,
                                                access, warp->width / *bytes)));
    isMeasured |= readsRowLength(access);
    if (!warp)
      continue;
    if (llvm::isPowerOf2_64(warp->width))
      uses.grain = std::max(uses.grain, warp->width);
    uses.warps.push_back(std::move(*warp));
  }
  // The neighbour of a view in its buffer would have to move.
  uses.needsDenseRows |= isMeasured || tile.getDefiningOp<memref::ViewOp>();
  return uses;
}

static std::string suggestLayout(const KernelContext &context, Value tile) {
  std::optional<TileUses> uses = findTileUses(context, tile);
  if (!uses || uses->grain % uses->elementBytes != 0)
    return "";
  int64_t columns = uses->type.getShape().back();
  int64_t least = uses->countWays({columns});
  std::optional<TileLayout> best;
  auto consider = [&](TileLayout layout) {
    if (int64_t ways = uses->countWays(layout); ways < least)
      std::tie(least, best) = std::pair(ways, layout);
  };

  int64_t step = std::max<int64_t>(uses->grain / uses->elementBytes, 1);
  int64_t room = context.options.plan.target->maxSharedMemory -
                 context.analysis.getMemory().getStaticBytes();
  int64_t rowBytes = bankCount * bankBytes;
  for (int64_t more = 1; more * uses->elementBytes <= rowBytes; ++more)
    if (!uses->needsDenseRows && (columns + more) % step == 0 &&
        uses->type.getNumElements() / columns * more * uses->elementBytes <=
            room)
      consider({columns + more});
  int64_t chunk = std::max(uses->grain, bankBytes) / uses->elementBytes;
  if (!uses->needsPlainRows && llvm::isPowerOf2_64(chunk) && least > 1)
    for (int64_t turns = 2;
         columns % (turns * chunk) == 0 && turns <= bankCount; turns *= 2)
      for (int64_t rowsAlike : {1, 2, 4, 8, 16})
        consider({columns, chunk, rowsAlike, turns});
  if (!best)
    return "";

  std::string name = context.names(tile);
  std::string rest =
      least == 1 ? "" : formatv(", which leaves {0} ways", least).str();
  if (best->turns == 1)
    return formatv("; pad the rows of {0} to {1} elements{2}", name,
                   best->columns, rest);
  return formatv(
      "; in each access to {0}, swizzle the column to column xor (row{1} mod "
      "{2}{3}){4}",
      name,
      best->rowsAlike == 1 ? "" : formatv(" / {0}", best->rowsAlike).str(),
      best->turns, best->chunk == 1 ? "" : formatv(" * {0}", best->chunk).str(),
      rest);
}

void loopmap::checkBankConflict(const KernelContext &context) {
  const WarpAccess *worst = llvm::max_element(
      context.warpAccesses, [](const WarpAccess &a, const WarpAccess &b) {
        return a.bankWays < b.bankWays;
      });
  if (context.warpAccesses.empty() || worst->bankWays == 1)
    return;
  context.report(
      Severity::Info, worst->op,
      formatv("{0} has a {1}-way bank conflict, so a warp takes {1} turns; its "
              "first lanes are {2} bytes apart{3}",
              context.describe(worst->op), worst->bankWays,
              std::abs(worst->stride), suggestLayout(context, worst->memref)));
}
