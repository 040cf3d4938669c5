//===- ThreadsForTiles.cpp - Shares a block's tile among its threads ------===//

#include "core/compile/schedule/ThreadsForTiles.h"
#include "core/compile/transforms/LinalgLoops.h"
#include "core/compile/transforms/LoopForms.h"
#include "core/compile/transforms/Reductions.h"
#include "core/compile/transforms/ScalarReplacement.h"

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

Operation *loopmap::giveThreadsToTiles(Draft &draft, const PlanOptions &options,
                                       ProgramFacts &program,
                                       Reasons &reasons) {
  Operation *written = *draft.getBody().getOps<scf::ForallOp>().begin();
  Mapping blocks = *readMapping(written, written->removeAttr(mappingAttrName));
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
