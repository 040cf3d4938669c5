//===- Elements.cpp - The iterations that one thread takes of a tile ------===//

#include "core/compile/schedule/Tiles.h"
#include "core/compile/transforms/Draft.h"
#include "core/compile/transforms/UnrollAndJam.h"

using namespace loopmap;

using Values = IndexBuilder::Values;

namespace {
/// Jams the iterations of one thread, and has them read staged tiles in place
/// of global memory.
class ElementWriter : Jammer {
public:
  explicit ElementWriter(const TileThread &thread)
      : Jammer(thread.builder, thread.summary.band), thread(thread),
        summary(thread.summary), config(thread.config) {}

  void run();

private:
  void writeOp(Operation *op, BodyCopy &copy) override;
  Values writeSharedLoop(scf::ForOp loop, ArrayRef<BodyCopy> copies,
                         ValueRange inits, LoopBody writeBody) override;

  BodyCopy makeCopy(const Expr &number, bool staysInRange) const;
  Value writeExists(const BodyCopy &copy,
                    function_ref<bool(const TileConfig::Dim &)> isTested) const;
  void writeBehindOneGuard();
  Value readTile(unsigned index, ArrayRef<TileSource::Offset> offsets,
                 const BodyCopy &copy, Location name);
  /// Loads the tiles that move with the loop `strip`. If that is null, it loads
  /// those that move with no loop.
  void fillTiles(scf::ForOp strip, Value start);

  const TileThread &thread;
  const BandSummary &summary;
  const TileConfig &config;
  /// The iteration within the current strip.
  Expr inStrip;
};
} // namespace

/// With `staysInRange`, an iteration past the end stands for the last.
BodyCopy ElementWriter::makeCopy(const Expr &number, bool staysInRange) const {
  BodyCopy copy{builder.mapping};
  copy.offsets.resize(config.dims.size());
  if (number.getConstant() && config.getElements() > 1)
    copy.suffix = "_" + std::to_string(*number.getConstant());
  int64_t weight = 1;
  for (unsigned index :
       llvm::reverse(llvm::seq<unsigned>(config.dims.size()))) {
    const TileConfig::Dim &dim = config.dims[index];
    Expr element = floorDiv(number, weight);
    weight *= dim.elements;
    if (weight != config.getElements() || dim.elements == 1)
      element = element % dim.elements;
    int64_t threadStep = config.getThreadStep(index);
    int64_t elementStep = threadStep == dim.elements ? 1 : dim.threads;
    Expr first = thread.places[index] * threadStep;
    copy.offsets[index] = first + element * elementStep;
    // The copies differ by a constant, which goes into their addresses.
    Expr iteration = thread.origins[index] + first + element * elementStep;
    if (staysInRange && summary.isRagged(index, dim.getTile()))
      iteration = minOf(iteration, thread.trips[index] - 1);
    std::optional<int64_t> which = element.getConstant();
    copy.values.map(summary.dims[index].iv,
                    thread.writeIndex(index, iteration,
                                      which && dim.elements > 1
                                          ? "_" + std::to_string(*which)
                                          : ""));
  }
  return copy;
}

Value ElementWriter::writeExists(
    const BodyCopy &copy,
    function_ref<bool(const TileConfig::Dim &)> isTested) const {
  Value exists;
  for (auto [index, dim] : llvm::enumerate(config.dims))
    if (isTested(dim) && summary.isRagged(index, dim.getTile()))
      exists = builder.both(
          exists, builder.isLess(thread.origins[index] + copy.offsets[index],
                                 thread.trips[index]));
  return exists;
}

Value ElementWriter::readTile(unsigned index,
                              ArrayRef<TileSource::Offset> offsets,
                              const BodyCopy &copy, Location name) {
  const TileSource &source = *config.staged[index];
  Box box(source, summary, config);
  Values subscripts;
  for (unsigned dim : box.order) {
    Expr subscript = source.strip ? inStrip * source.dims[dim].ofStrip : 0;
    for (auto [offset, factor] :
         llvm::zip(copy.offsets, source.dims[dim].ofBand))
      subscript = subscript + offset * factor;
    for (auto [loop, factor] : offsets[dim].loops) {
      LoopDim range = getLoopDims(loop).front();
      subscript =
          subscript +
          (Expr::of(copy.values.lookup(range.iv)) - range.lower) * factor;
    }
    subscripts.push_back(builder.write(
        subscript + (offsets[dim].constant - box.dims[dim].first)));
  }
  return memref::LoadOp::create(builder, name, thread.tiles[index], subscripts);
}

void ElementWriter::writeOp(Operation *op, BodyCopy &copy) {
  // A store is skipped past the end, and its races are easier to rule out
  // without the clamp.
  SmallVector<std::pair<Value, Value>> clamped;
  if (copy.exists && isa<memref::StoreOp>(op))
    for (auto [index, dim] : llvm::enumerate(summary.dims))
      if (summary.isRagged(index, config.dims[index].getTile()) &&
          llvm::is_contained(op->getOperands(), dim.iv)) {
        clamped.emplace_back(dim.iv, copy.values.lookup(dim.iv));
        copy.values.map(
            dim.iv,
            thread.writeIndex(index,
                              thread.origins[index] + copy.offsets[index], ""));
      }
  Jammer::writeOp(op, copy);
  for (auto [iv, value] : clamped)
    copy.values.map(iv, value);
  OpBuilder::InsertionGuard guard(builder);
  for (auto [index, source] : llvm::enumerate(config.staged)) {
    for (auto [load, offsets] : source->loads) {
      if (!op->isAncestor(load))
        continue;
      Operation *direct = copy.values.lookup(load.getOperation());
      builder.setInsertionPoint(direct);
      Value staged = readTile(index, offsets, copy, direct->getLoc());
      direct->replaceAllUsesWith(ValueRange(staged));
      copy.values.map(load.getResult(), staged);
      direct->erase();
    }
  }
}

void ElementWriter::fillTiles(scf::ForOp strip, Value start) {
  bool isFilled = false;
  for (auto [index, source] : llvm::enumerate(config.staged)) {
    if (source->strip != strip)
      continue;
    writeFill(thread, index, start);
    isFilled = true;
  }
  if (isFilled)
    gpu::BarrierOp::create(builder);
}

/// A loop that tiles move with is strip-mined, and each strip loads them anew.
Values ElementWriter::writeSharedLoop(scf::ForOp loop,
                                      ArrayRef<BodyCopy> copies,
                                      ValueRange inits, LoopBody writeBody) {
  if (llvm::none_of(config.staged, [&](const TileSource *source) {
        return source->strip == loop;
      }))
    return Jammer::writeSharedLoop(loop, copies, inits, writeBody);
  LoopDim range = getLoopDims(loop).front();
  auto name = [&](StringRef suffix) {
    return nameAfter(getStem(range.iv), suffix, range.iv.getLoc());
  };
  auto writeStrip = [&](Value start, ValueRange sofar) {
    start.setLoc(name("_first"));
    nameCarried(loop, copies, sofar, "_before");
    fillTiles(loop, start);
    Expr count = (range.getTrips() % config.strip).is(0)
                     ? config.strip
                     : minOf(range.upper - Expr::of(start), config.strip);
    Values results = builder.writeFor(
        0, count, 1, sofar, [&](Value within, ValueRange carried) {
          within.setLoc(name("_in"));
          inStrip = Expr::of(within);
          return writeBody(
              builder.writeAt(Expr::of(start) + inStrip, range.iv.getLoc()),
              carried);
        });
    gpu::BarrierOp::create(builder);
    return results;
  };
  return builder.writeFor(range.lower, range.upper, config.strip, inits,
                          writeStrip);
}

/// With no barrier ahead, a thread can tell at once that it has all its
/// elements. The few at an edge take theirs one by one.
void ElementWriter::writeBehindOneGuard() {
  auto hasSeveral = [](const TileConfig::Dim &dim) { return dim.elements > 1; };
  Block &body = *scf::ParallelOp(summary.band).getBody();
  SmallVector<BodyCopy> copies;
  for (int64_t number : llvm::seq(config.getElements()))
    copies.push_back(makeCopy(number, /*staysInRange=*/false));
  builder.writeIf(writeExists(copies.back(), std::not_fn(hasSeveral)), [&] {
    Value hasAll = writeExists(copies.back(), hasSeveral);
    if (!hasAll)
      return writeOps(body, copies);
    auto branch = scf::IfOp::create(builder, hasAll, /*withElseRegion=*/true);
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPoint(branch.thenYield());
    writeOps(body, copies);
    builder.setInsertionPoint(branch.elseYield());
    builder.writeFor(
        0, config.getElements() - 1, 1, {}, [&](Value number, ValueRange) {
          number.setLoc(nameAfter("element", "", builder.getLoc()));
          BodyCopy copy = makeCopy(Expr::of(number), /*staysInRange=*/false);
          builder.writeIf(writeExists(copy, hasSeveral),
                          [&] { writeOps(body, copy); });
          return Values();
        });
  });
}

void ElementWriter::run() {
  fillTiles({}, {});
  bool sharesLoops =
      config.getElements() > 1 &&
      llvm::any_of(summary.sharedLoops, [](Operation *loop) {
        return getLoopDims(loop).front().getTrips().getConstant().value_or(
                   INT64_MAX) > 16;
      });
  if (!sharesLoops &&
      llvm::none_of(config.staged,
                    [](const TileSource *source) { return source->strip; }))
    return writeBehindOneGuard();
  SmallVector<BodyCopy> copies;
  for (int64_t number : llvm::seq(config.getElements())) {
    BodyCopy &copy =
        copies.emplace_back(makeCopy(number, /*staysInRange=*/true));
    copy.exists =
        writeExists(copy, [](const TileConfig::Dim &) { return true; });
  }
  writeOps(*scf::ParallelOp(summary.band).getBody(), copies);
}

void loopmap::writeElements(const TileThread &thread) {
  ElementWriter(thread).run();
}
