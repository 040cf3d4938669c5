//===- ThreadsForTiles.cpp - Shares a block's tile among its threads ------===//

#include "core/compile/schedule/ThreadsForTiles.h"
#include "core/compile/transforms/LinalgLoops.h"
#include "core/compile/transforms/LoopForms.h"
#include "core/compile/transforms/Reductions.h"
#include "core/compile/transforms/ScalarReplacement.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/ValueBoundsOpInterface.h"

using namespace loopmap;

/// The outermost parallel loops inside `loop`.
static SmallVector<scf::ParallelOp> findInnerBands(scf::ParallelOp loop) {
  SmallVector<scf::ParallelOp> bands;
  loop.getBody()->walk<WalkOrder::PreOrder>([&](scf::ParallelOp inner) {
    bands.push_back(inner);
    return WalkResult::skip();
  });
  return bands;
}

/// Whether it has too few iterations for a warp, as the rows of a sum may.
static bool isShorterThanWarp(scf::ParallelOp loop, const Target &target) {
  Expr trips = 1;
  for (const LoopDim &dim : getLoopDims(loop))
    trips = trips * dim.getTrips();
  return trips.getConstant().value_or(INT64_MAX) < target.warpSize;
}

/// The last three dimensions of `loop` get the processors of `level`.
static void mapLastDims(scf::ParallelOp loop, Level level) {
  SmallVector<MappingEntry> entries(loop.getNumLoops());
  for (auto [dim, entry] : llvm::enumerate(llvm::reverse(entries)))
    if (dim < 3)
      entry.processor = {level, unsigned(dim)};
  loop->setAttr(mappingAttrName, getMappingAttr(loop, entries));
}

static void mapToThreads(scf::ParallelOp band, const Target &target) {
  SmallVector<scf::ParallelOp> inner = findInnerBands(band);
  if (!inner.empty() && isShorterThanWarp(band, target)) {
    for (scf::ParallelOp each : inner)
      mapToThreads(each, target);
    return makeSequential(band);
  }
  inner.clear();
  band.getBody()->walk([&](scf::ParallelOp each) { inner.push_back(each); });
  llvm::for_each(inner, makeSequential);
  mapLastDims(band, Level::Thread);
}

/// Whether the uses of `view` still hold if it gets other strides.
static bool takesAnyLayout(Value view) {
  return llvm::all_of(view.getUsers(), [](Operation *user) {
    return isa<memref::SubViewOp>(user)
               ? takesAnyLayout(user->getResult(0))
               : isa<memref::LoadOp, memref::StoreOp, memref::DimOp,
                     memref::DeallocOp, memref::CopyOp, linalg::LinalgOp>(user);
  });
}

static void inferViewTypes(Value source) {
  for (Operation *user : source.getUsers())
    if (auto view = dyn_cast<memref::SubViewOp>(user)) {
      view.getResult().setType(memref::SubViewOp::inferRankReducedResultType(
          view.getType().getShape(), view.getSourceType(),
          view.getMixedOffsets(), view.getMixedSizes(),
          view.getMixedStrides()));
      inferViewTypes(view);
    }
}

/// Threads can share only a buffer of a static size, so that of a ragged tile
/// becomes a part of one for a full tile.
static void allocateFullTile(memref::AllocOp buffer) {
  MemRefType type = buffer.getType();
  if (type.hasStaticShape() || !type.getLayout().isIdentity() ||
      !takesAnyLayout(buffer))
    return;
  SmallVector<int64_t> shape;
  for (OpFoldResult size : buffer.getMixedSizes()) {
    FailureOr<int64_t> most = ValueBoundsConstraintSet::computeConstantBound(
        presburger::BoundType::UB, size, nullptr, /*closedUB=*/true);
    if (failed(most) || *most <= 0)
      return;
    shape.push_back(*most);
  }
  ImplicitLocOpBuilder b(buffer.getLoc(), buffer);
  Value full = memref::AllocOp::create(
      b, MemRefType(MemRefType::Builder(type).setShape(shape)),
      buffer.getAlignmentAttr());
  Value part = memref::SubViewOp::create(
      b, full, SmallVector<OpFoldResult>(shape.size(), b.getIndexAttr(0)),
      buffer.getMixedSizes(),
      SmallVector<OpFoldResult>(shape.size(), b.getIndexAttr(1)));
  for (OpOperand &use : llvm::make_early_inc_range(buffer->getUses()))
    use.set(isa<memref::DeallocOp>(use.getOwner()) ? full : part);
  buffer.erase();
  inferViewTypes(part);
}

Operation *loopmap::giveThreadsToTiles(Draft &draft, const PlanOptions &options,
                                       ProgramFacts &program,
                                       Reasons &reasons) {
  Operation *written = *draft.getBody().getOps<scf::ForallOp>().begin();
  Mapping blocks = *readMapping(written, written->removeAttr(mappingAttrName));
  written->walk(allocateFullTile);
  draft.restateCopies();
  if (failed(expandOverlappingOps(*draft.code, program)) ||
      failed(draft.normalize()))
    return nullptr;
  promoteAccumulators(*draft.code, reasons);
  findReductions(draft, options, reasons);
  scf::ParallelOp root = *draft.getBody().getOps<scf::ParallelOp>().begin();
  SmallVector<scf::ParallelOp> bands = findInnerBands(root);
  if (bands.empty())
    return nullptr;
  for (scf::ParallelOp band : bands)
    mapToThreads(mergeIntoBand(band), *options.target);
  if (blocks.entries.front().processor.isLinear)
    mapLastDims(root, Level::Block);
  else
    root->setAttr(mappingAttrName, getMappingAttr(root, blocks.entries));
  root->setAttr(distinctAttrName, UnitAttr::get(root.getContext()));
  reasons.add("The scf.forall is mapped only to blocks. It keeps those, and "
              "their threads share the elements of each op on a tile.");
  reasons.add("It assumes that no argument which it writes overlaps another.");
  return root;
}
