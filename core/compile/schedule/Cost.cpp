//===- Cost.cpp - What a configuration costs ------------------------------===//

#include "core/analysis/facts/MemoryTypes.h"
#include "core/base/target/Occupancy.h"
#include "core/compile/schedule/TileConfig.h"

using namespace loopmap;

// Time is counted in the instructions that a GPU issues meanwhile. Its second
// level cache gives a sector in about four, and loads and stores have a pipe
// that is half as wide as the others.
static constexpr double sectorTime = 4, accessTime = 1, barrierTime = 4;
/// Memory works in lines of four sectors, and starting a block takes time too.
static constexpr double lineTime = 2, blockTime = 32;
static constexpr int64_t lineBytes = 4 * sectorBytes;
/// The instructions that every thread spends on its ids, parameters and return,
/// and on the address of each buffer.
static constexpr double startInstructions = 6, bufferInstructions = 3;
/// A multiprocessor with fewer warps than this cannot hide memory's latency.
static constexpr double leastResidentWarps = 16;

int64_t TileConfig::getThreads() const {
  return lanes *
         llvm::product_of(llvm::map_range(dims, std::mem_fn(&Dim::threads)),
                          int64_t(1));
}

int64_t TileConfig::getElements() const {
  return llvm::product_of(llvm::map_range(dims, std::mem_fn(&Dim::elements)),
                          int64_t(1));
}

Box::Box(const TileSource &source, const BandSummary &summary,
         const TileConfig &config) {
  bool lanesCrossRows = false;
  for (const TileSource::Dim &reach : source.dims) {
    Dim &dim = dims.emplace_back(reach.low, reach.high - reach.low + 1,
                                 source.isConditional, source.isConditional);
    auto extend = [&](int64_t factor, int64_t count, bool isRagged) {
      dim.first += std::min<int64_t>(factor * (count - 1), 0);
      dim.size += std::abs(factor) * (count - 1);
      dim.mayUnderrun |= isRagged && factor < 0;
      dim.mayOverrun |= isRagged && factor > 0;
    };
    for (auto [index, factor, tile] :
         llvm::enumerate(reach.ofBand, config.dims))
      extend(factor, tile.getTile(), summary.isRagged(index, tile.getTile()));
    if (source.strip)
      extend(
          reach.ofStrip, config.strip,
          !(getLoopDims(source.strip).front().getTrips() % config.strip).is(0));
    if (dim.size > 1)
      order.push_back(dims.size() - 1);
    elements = std::min<int64_t>(elements * dim.size, 1 << 24);
  }
  llvm::stable_sort(order, [&](unsigned a, unsigned b) {
    return std::abs(source.dims[a].stride) > std::abs(source.dims[b].stride);
  });
  for (unsigned dim : order) {
    sizes.push_back(dims[dim].size);
    for (auto [factor, tile] : llvm::zip(source.dims[dim].ofBand, config.dims))
      lanesCrossRows |= dim != order.back() && factor != 0 &&
                        tile.thread == Processor{Level::Thread, 0};
  }
  if (!lanesCrossRows)
    return;
  // A row takes an odd number of words, or of wider elements.
  int64_t inWord = std::max<int64_t>(
      1, bankBytes / *getSizeInBytes(getElementTypeOrSelf(source.memref)));
  sizes.back() = (llvm::divideCeilSigned(sizes.back(), inWord) | 1) * inWord;
}

namespace {
/// What one warp executes, touches and waits for.
struct Counts {
  double instructions = 0, sectors = 0, waiting = 0;

  double getTime() const {
    return instructions + sectors * sectorTime + waiting;
  }
  void add(const Counts &other, double times = 1) {
    instructions += other.instructions * times;
    sectors += other.sectors * times;
    waiting += other.waiting * times;
  }
};

class CostModel {
public:
  CostModel(const BandSummary &summary, const TileConfig &config,
            const Target &target);

  Counts countDirect(const Touch &touch) const;
  Counts countDirect(const TileSource &source) const;
  Counts countStaged(const TileSource &source) const;
  int64_t getSharedBytes(const TileSource &source) const;
  Estimate estimate() const;

private:
  double getRuns(const Work &work) const;
  Counts countJoin(int64_t lanes, bool isAlongX) const;
  double getOccupancyFactor() const;

  const BandSummary &summary;
  const TileConfig &config;
  const Target &target;
  /// For thread x, y and z: the axis, and how many threads lie along it.
  std::array<std::pair<unsigned, int64_t>, 3> layout;
  double warpsOfBlock;
};
} // namespace

CostModel::CostModel(const BandSummary &summary, const TileConfig &config,
                     const Target &target)
    : summary(summary), config(config), target(target),
      warpsOfBlock(
          double(llvm::divideCeil(config.getThreads(), target.warpSize))) {
  layout.fill({summary.getLaneAxis(), 1});
  if (config.lanes != 1)
    layout[config.laneDim].second = config.lanes;
  for (auto [axis, dim] : llvm::enumerate(config.dims))
    if (!dim.thread.isSequential())
      layout[dim.thread.dim] = {axis, dim.threads};
}

/// How often one thread runs an op. Copies with the same operands are one.
double CostModel::getRuns(const Work &work) const {
  double runs =
      work.runs * double(llvm::divideCeil(std::max<int64_t>(work.laneTrips, 1),
                                          config.lanes));
  for (auto [axis, dim] : llvm::enumerate(config.dims))
    if (work.axes >> axis & 1)
      runs *= double(dim.elements);
  return runs;
}

Counts CostModel::countDirect(const Touch &touch) const {
  unsigned xAxis = layout[0].first;
  int64_t width = config.hasVectors && touch.strides[xAxis] != 0
                      ? config.dims[xAxis].elements
                      : 1;
  SmallVector<int64_t, 64> sectors;
  for (int64_t lane :
       llvm::seq(std::min(target.warpSize, config.getThreads()))) {
    int64_t address = touch.address;
    for (auto [axis, count] : layout) {
      int64_t step =
          axis == summary.getLaneAxis() ? 1 : config.getThreadStep(axis);
      address += lane % count * step * touch.strides[axis];
      lane /= count;
    }
    int64_t sector = llvm::divideFloorSigned(address, sectorBytes);
    if (sectors.empty() || sectors.back() != sector)
      sectors.push_back(sector);
  }
  llvm::sort(sectors);
  auto distinct = double(llvm::unique(sectors) - sectors.begin());
  auto lines =
      double(std::unique(sectors.begin(), sectors.begin() + int64_t(distinct),
                         [](int64_t a, int64_t b) {
                           return a * sectorBytes / lineBytes ==
                                  b * sectorBytes / lineBytes;
                         }) -
             sectors.begin());
  Counts counts;
  // The load or store itself is counted with the other work.
  double runs = getRuns(touch);
  counts.add({0, distinct * double(llvm::divideCeil(touch.bytes, sectorBytes)),
              accessTime + lines * lineTime},
             runs / double(width));
  counts.instructions -= runs - runs / double(width);
  return counts;
}

static bool serves(const TileSource &source, const Touch &touch) {
  return llvm::is_contained(llvm::make_first_range(source.loads), touch.op);
}

Counts CostModel::countDirect(const TileSource &source) const {
  Counts counts;
  for (const Touch &touch : summary.touches)
    if (serves(source, touch))
      counts.add(countDirect(touch));
  return counts;
}

int64_t CostModel::getSharedBytes(const TileSource &source) const {
  Box box(source, summary, config);
  if (box.order.empty())
    return INT32_MAX;
  int64_t row = box.dims[box.order.back()].size;
  return llvm::divideCeilSigned(box.elements, row) * box.sizes.back() *
         *getSizeInBytes(getElementTypeOrSelf(source.memref));
}

Counts CostModel::countStaged(const TileSource &source) const {
  Box box(source, summary, config);
  const TileSource::Dim &dense = source.dims[box.order.back()];
  int64_t row = box.dims[box.order.back()].size, threads = config.getThreads();
  int64_t bytes = *getSizeInBytes(getElementTypeOrSelf(source.memref));
  int64_t rowSectors = std::min<int64_t>(
      row, llvm::divideCeilSigned(row * bytes * std::abs(dense.stride),
                                  sectorBytes) +
               (dense.low != dense.high));
  // Columns that do not fill the threads along x cost a division.
  int64_t width = box.order.size() == 1 ? threads : layout[0].second,
          rest = row % width;
  int64_t rows = box.elements / row;
  auto restRounds = double(llvm::divideCeil(rows * rest, threads));
  int64_t wholeRounds =
      llvm::divideCeilSigned(rows, threads / width) * (row / width);
  double rounds = double(wholeRounds) + restRounds;
  double dividing = rest == 0             ? 0
                    : threads % rest == 0 ? 8
                                          : 12 * restRounds,
         ofRound = 2;
  for (const Box::Dim &dim : box.dims)
    ofRound += 2 * (dim.mayUnderrun + dim.mayOverrun);

  Counts counts{2 * bufferInstructions};
  double rowsOfWarp = double(box.elements) / double(row) / warpsOfBlock;
  auto rowLines = double(llvm::divideCeil(rowSectors * sectorBytes, lineBytes));
  counts.add({rounds * ofRound + dividing + 2, rowsOfWarp * double(rowSectors),
              2 * rounds * accessTime + rowsOfWarp * rowLines * lineTime +
                  barrierTime},
             double(source.strip
                        ? llvm::divideCeil(source.stripTrips, config.strip)
                        : 1));
  for (const Touch &touch : summary.touches) {
    if (!serves(source, touch))
      continue;
    // What all lanes read along a strip comes in vectors.
    bool isVector = dense.ofStrip == 1 && touch.strides[layout[0].first] == 0;
    double runs = getRuns(touch),
           loads = isVector ? runs * double(bytes) / 16 : runs;
    counts.add({loads - runs, 0, loads * accessTime});
  }
  return counts;
}

Counts CostModel::countJoin(int64_t lanes, bool isAlongX) const {
  int64_t shuffled = isAlongX ? std::min(lanes, target.warpSize) : 1;
  Counts counts{2.0 * llvm::Log2_64_Ceil(shuffled)};
  if (lanes > shuffled)
    counts.add(
        {8 + 1.5 * double(lanes) / double(shuffled), 0, 2 * barrierTime});
  return counts;
}

double CostModel::getOccupancyFactor() const {
  BlockResources block{config.getThreads(), 24};
  for (const TileSource *source : config.staged)
    block.sharedMemory += getSharedBytes(*source);
  int64_t carriedWords = 0;
  for (Operation *loop : summary.sharedLoops) {
    int64_t words = 0;
    for (Type type : loop->getResultTypes())
      words += llvm::divideCeilSigned(getSizeInBytes(type).value_or(4), 4);
    carriedWords = std::max(carriedWords, words);
  }
  block.registersPerThread += 2 * carriedWords * config.getElements();
  std::optional<Occupancy> occupancy = computeOccupancy(target, block);
  return occupancy
             ? std::max(1.0, leastResidentWarps /
                                 double(std::max<int64_t>(occupancy->warps, 1)))
             : 1;
}

Estimate CostModel::estimate() const {
  double blocks = 1, turns = 1, filled = 1;
  Counts counts{startInstructions};
  for (auto [axis, dim, trips] : llvm::enumerate(config.dims, summary.trips)) {
    auto tiles = double(llvm::divideCeil(trips, dim.getTile()));
    (dim.block.isSequential() ? turns : blocks) *= tiles;
    filled *= double(trips) / (tiles * double(dim.getTile()));
    counts.instructions += (tiles > 1) + (dim.threads > 1) +
                           3 * summary.isRagged(axis, dim.getTile());
  }
  for (const Work &work : summary.work)
    counts.instructions += work.instructions * getRuns(work);
  SmallPtrSet<Value, 4> buffers;
  for (const Touch &touch : summary.touches) {
    counts.instructions +=
        buffers.insert(touch.buffer).second ? bufferInstructions : 0;
    if (llvm::none_of(config.staged, [&](const TileSource *source) {
          return serves(*source, touch);
        }))
      counts.add(countDirect(touch));
  }
  for (const TileSource *source : config.staged)
    counts.add(countStaged(*source));
  for (const LaneLoop &lanes : summary.laneLoops)
    counts.add(countJoin(config.lanes, config.laneDim == 0),
               lanes.runs * lanes.loop->getNumResults());
  counts.add(countJoin(config.getThreads(), /*isAlongX=*/true),
             summary.band->getNumResults());

  double warps = blocks * turns * warpsOfBlock;
  counts.sectors *= filled;
  return {warps * counts.instructions, warps * counts.sectors,
          (warps * counts.getTime() + blocks * blockTime) *
              getOccupancyFactor()};
}

Estimate loopmap::estimateCost(const BandSummary &summary,
                               const TileConfig &config, const Target &target) {
  return CostModel(summary, config, target).estimate();
}

void loopmap::chooseStaged(const BandSummary &summary, TileConfig &config,
                           const Target &target) {
  CostModel model(summary, config, target);
  int64_t room = target.maxSharedMemory * 3 / 4;
  config.staged.clear();
  for (const TileSource &source : summary.sources) {
    int64_t bytes = model.getSharedBytes(source);
    if (bytes > room || model.countStaged(source).getTime() >=
                            model.countDirect(source).getTime())
      continue;
    room -= bytes;
    config.staged.push_back(&source);
  }
}

double loopmap::getWantedThreads(const BandSummary &summary,
                                 const Target &target) {
  // Up to this many elements a thread cost a small launch no time, as their
  // loads overlap. A reduction has its join to pay for too.
  constexpr double elements = 4, reducedElements = 16, threadsToFill = 512;
  double iterations = 1;
  for (int64_t trips : summary.trips)
    iterations *= double(trips);
  bool reduces = llvm::any_of(summary.laneLoops, [](const LaneLoop &lanes) {
    return lanes.loop->getNumResults() != 0;
  });
  auto streams = [&](Operation *loop) {
    return llvm::any_of(summary.touches, [&](const Touch &touch) {
      return loop->isAncestor(touch.op) &&
             llvm::all_of(llvm::enumerate(touch.strides), [&](auto stride) {
               return stride.value() != 0 ||
                      (stride.index() < summary.trips.size() &&
                       summary.trips[stride.index()] == 1);
             });
    });
  };
  // Smaller tiles of a contraction lose more than idle multiprocessors win.
  bool isContraction =
      summary.trips.size() > 1 &&
      (reduces ? llvm::none_of(
                     summary.laneLoops,
                     [&](const LaneLoop &lanes) { return streams(lanes.loop); })
               : llvm::count_if(summary.sources, [](const TileSource &source) {
                   return bool(source.strip);
                 }) > 1);
  double wanted = iterations / (summary.band->getNumResults() || isContraction
                                    ? reducedElements
                                    : elements);
  for (const LaneLoop &lanes : summary.laneLoops) {
    // Where iterations share all that they read, tiles serve better than lanes.
    if (!reduces || streams(lanes.loop))
      wanted = std::max(wanted, iterations * double(lanes.trips) /
                                    (reduces ? reducedElements : elements));
  }
  return std::min(wanted, double(target.multiprocessors) * threadsToFill);
}
