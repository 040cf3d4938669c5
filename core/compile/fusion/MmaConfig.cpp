//===- MmaConfig.cpp - The tiles, warps and stages of a contraction -------===//

#include "core/compile/fusion/MmaConfig.h"
#include "core/compile/fusion/Factor.h"

using namespace loopmap;
using llvm::createStringError;
using llvm::formatv;

namespace {
/// For attention, the tile is that of its second contraction, so k is the keys.
class MmaCosts {
public:
  MmaCosts(const Alignments &alignments, const Target &target);

  /// Why a kernel cannot have `config`, or empty.
  std::string findObstacle(const MmaConfig &config) const;
  /// Whether the choice should consider it, where the user has no wish.
  bool isUsualTile(const MmaConfig &config) const;
  bool isUsualWarps(const MmaConfig &config) const;
  bool isUsualStages(const MmaConfig &config) const;
  MmaCandidate estimate(const MmaConfig &config) const;

private:
  bool hasRoomForAddresses(const MmaConfig &config) const;
  int64_t countSharedBytes(const MmaConfig &config) const;
  int64_t countSums(const MmaConfig &config) const;
  int64_t countSteps(const MmaConfig &config) const {
    return llvm::divideCeilSigned(sizes[2], config.tile[2]);
  }

  const FusedOps &fused;
  const Target &target;
  /// What each step copies. For attention, those are the keys and the values.
  Factor left, right;
  /// Of m, n and k. One that is not known is taken to be large.
  std::array<int64_t, 3> sizes;
  double batches = 1;
  /// The depth of the queries' tile, or 0.
  int64_t headTile = 0;
};
} // namespace

MmaCosts::MmaCosts(const Alignments &alignments, const Target &target)
    : fused(alignments.fused), target(target),
      left(alignments,
           fused.attention ? fused.attention->scores : *fused.contraction,
           /*isRight=*/fused.attention.has_value()),
      right(alignments, *fused.contraction, /*isRight=*/true) {
  auto guess = [&](ArrayRef<unsigned> dims, int64_t unknown) {
    int64_t size = fused.getSize(dims);
    return ShapedType::isDynamic(size) ? unknown : size;
  };
  const Contraction &contraction = *fused.contraction;
  sizes = {guess(contraction.m, 1024), guess(contraction.n, 1024),
           guess(contraction.k, 1024)};
  batches = double(guess(contraction.batch, 8));
  if (fused.attention)
    headTile = std::max<int64_t>(
        16, int64_t(llvm::PowerOf2Ceil(guess(fused.attention->scores.k, 0))));
}

int64_t MmaCosts::countSharedBytes(const MmaConfig &config) const {
  auto [m, n, k] = config.tile;
  return left.getBytes() *
         (headTile ? m * headTile + config.stages * k * (headTile + n)
                   : config.stages * k * (m + n));
}

/// Of one thread.
int64_t MmaCosts::countSums(const MmaConfig &config) const {
  auto [m, n, k] = config.tile;
  return m * (n + (headTile ? k : 0)) / config.getThreads();
}

std::string MmaCosts::findObstacle(const MmaConfig &config) const {
  auto [m, n, k] = config.tile;
  int64_t leastColumns = right.isInterleaved() ? 32 : 16;
  if (k < left.shape.k)
    return formatv("one instruction takes {0} elements of k", left.shape.k);
  if (m < 16 * config.warps[0] || n < leastColumns * config.warps[1])
    return formatv("each warp needs at least 16×{0} elements of the tile",
                   leastColumns);
  if (headTile && (config.warps[1] != 1 || n < sizes[1]))
    return formatv("with a softmax before it, each warp must hold all {0} "
                   "elements of n",
                   sizes[1]);
  // A block's threads share 65,536 registers, and the sums may take half. The
  // longest rows of an attention need some more, for their scores.
  if (int64_t most = std::min<int64_t>(headTile && n == maxTile ? 144 : 128,
                                       32768 / config.getThreads());
      countSums(config) > most)
    return formatv("each thread would hold {0} sums, and has registers for {1}",
                   countSums(config), most);
  if (countSharedBytes(config) > target.maxSharedMemory)
    return formatv(
        "it needs {0} bytes of workgroup memory, and a block has {1}",
        countSharedBytes(config), target.maxSharedMemory);
  return "";
}

/// A tile under 64×64 wastes more on its copies than the idle multiprocessors
/// of a small problem could win back.
bool MmaCosts::isUsualTile(const MmaConfig &config) const {
  std::array<int64_t, 3> least = {16, right.isInterleaved() ? 32 : 16,
                                  left.shape.k},
                         low = {64, 64, 2 * left.shape.k},
                         high = {128, 128, 4 * left.shape.k};
  // Copies of single elements are unrolled, and a larger tile has too many. A
  // larger tile of the other factor makes each serve more products.
  for (auto [dim, factor] : llvm::enumerate(std::array{&left, &right}))
    if (factor->getReadWidth() == 1) {
      high[dim] = low[dim];
      high[2] = low[2];
    }
  if (headTile && high[2] == low[2])
    high = low;
  if (headTile)
    low[1] = high[1] = maxTile;
  // With so few rows, the copies of the right factor are all that counts.
  else if (sizes[0] <= least[0])
    low[1] = 32;
  if (headTile == maxTile || (headTile && sizes[1] > maxTile / 2))
    low = {32, maxTile, least[2]};
  return llvm::all_of(llvm::seq(3), [&](int dim) {
    int64_t whole =
        std::max(least[dim], int64_t(llvm::PowerOf2Ceil(sizes[dim])));
    return config.tile[dim] >= std::min(low[dim], whole) &&
           config.tile[dim] <= std::min(high[dim], whole);
  });
}

/// A thread keeps the address of each element that it copies alone. Those take
/// more registers where they come from a window, or from dynamic sizes.
bool MmaCosts::hasRoomForAddresses(const MmaConfig &config) const {
  auto [m, n, k] = config.tile;
  int64_t copies = 0, most = 32;
  for (auto [factor, size] : {std::pair(&left, m), {&right, n}}) {
    if (factor->getReadWidth() != 1)
      continue;
    copies += size * k / config.getThreads();
    if (ShapedType::isDynamic(fused.getSize(factor->outer)) ||
        ShapedType::isDynamic(fused.getSize(factor->depth)))
      most = 8;
    else if (factor->depth.size() > 1)
      most = std::min<int64_t>(most, 16);
  }
  int64_t mostWarps = m / 16 * (n / (right.isInterleaved() ? 32 : 16));
  return copies <= most ||
         config.getThreads() >= 32 * std::min<int64_t>(mostWarps, 8);
}

bool MmaCosts::isUsualWarps(const MmaConfig &config) const {
  // Copies through registers, and a softmax, need their share of those.
  bool isPlain = left.isAsync() && right.isAsync() && !headTile;
  return config.getThreads() <= 256 &&
         (headTile || hasRoomForAddresses(config)) &&
         (config.tile[1] == maxTile && headTile
              ? config.tile[0] == 16 * config.warps[0]
              : countSums(config) <= (isPlain ? 128 : 96));
}

bool MmaCosts::isUsualStages(const MmaConfig &config) const {
  // A copy through registers is not in flight for more than a step.
  int64_t mostStages = left.isAsync() || right.isAsync() ? 4 : 2;
  // A second stage then saves only a barrier, and for a dynamic number of steps
  // its races are hard to rule out.
  if (mostStages == 2 &&
      ShapedType::isDynamic(fused.getSize(fused.contraction->k)))
    return config.stages == 1;
  return countSteps(config) == 1
             ? config.stages == 1
             : config.stages >= 2 &&
                   config.stages <=
                       std::min<int64_t>(countSteps(config), mostStages);
}

MmaCandidate MmaCosts::estimate(const MmaConfig &config) const {
  auto m = double(config.tile[0]), n = double(config.tile[1]),
       k = double(config.tile[2]), head = double(headTile);
  auto threads = double(config.getThreads()), bytes = double(left.getBytes());
  double warps = threads / 32, steps = double(countSteps(config));
  double blocks = batches * std::ceil(double(sizes[0]) / m) *
                  std::ceil(double(sizes[1]) / n);

  // For one block, in one step.
  auto countCopies = [&](const Factor &factor, double elements) {
    return elements / double(32 * factor.getReadWidth()) *
           (factor.isAsync()               ? 3
            : factor.getMinor().size() > 1 ? 9
                                           : 6);
  };
  double leftElements = k * (headTile ? head : m);
  double products = m * (n + head) * k / double(16 * 8 * left.shape.k);
  double reads =
      warps *
      (m / double(config.warps[0]) + head + n / double(config.warps[1])) * k /
      double(16 * left.shape.k);
  double copied = (leftElements + k * n) * bytes;
  double instructions =
      products + 2 * reads + 12 * warps + countCopies(left, leftElements) +
      countCopies(right, k * n) + (headTile ? 8 * m * k / 32 : 0);
  double results =
      m * n * double(getElementBytes(fused.outputs.front().tensor.getType()));
  double once = 80 * warps + 3 * m * n / 32;

  // In cycles of a multiprocessor, whose blocks hide each other's waits.
  double rounds = std::ceil(blocks / double(target.multiprocessors));
  double resident = std::max(
      1.0,
      std::min({rounds,
                std::floor(double(target.sharedMemoryPerSM) /
                           double(countSharedBytes(config) + 1024)),
                std::floor(65536 / threads / double(countSums(config) + 72))}));
  constexpr double latency = 500, bytesFromCache = 40, barrier = 40;
  double idleSchedulers = std::max(1.0, 4 / (warps * resident));
  double step = std::max({2 * products * idleSchedulers,
                          4 * reads + copied / 128, copied / bytesFromCache,
                          latency / resident /
                              std::max(double(config.stages) - 1, 0.5)}) +
                instructions * idleSchedulers / 8 + barrier / resident;
  return {config, blocks * (steps * instructions + once),
          blocks * (steps * copied + results) / double(sectorBytes),
          rounds * (steps * step + once * idleSchedulers / 4 +
                    results / bytesFromCache + latency / resident)};
}

llvm::Expected<std::vector<MmaCandidate>>
loopmap::proposeMmaConfigs(const Alignments &alignments,
                           const MmaConfig &wanted, const Target &target) {
  MmaCosts costs(alignments, target);
  auto choices = [](int64_t wish, int64_t least, int64_t most) {
    SmallVector<int64_t> all;
    for (int64_t each = least; each <= most; each *= 2)
      if (wish == 0 || wish == each)
        all.push_back(each);
    return all;
  };
  std::vector<MmaConfig> tiles, configs;
  for (int64_t m : choices(wanted.tile[0], 16, maxTile))
    for (int64_t n : choices(wanted.tile[1], 16, maxTile))
      for (int64_t k : choices(wanted.tile[2], 16, maxTile))
        tiles.push_back({{m, n, k}});

  // A wish may rule out all that is usual, so a second round takes the rest.
  std::vector<MmaCandidate> candidates;
  std::string obstacle;
  for (bool isPicky : {true, false}) {
    for (MmaConfig config : tiles) {
      if (isPicky && !wanted.tile[0] && !costs.isUsualTile(config))
        continue;
      for (int64_t rows : choices(wanted.warps[0], 1, maxWarps))
        for (int64_t columns : choices(wanted.warps[1], 1, maxWarps / rows))
          for (config.stages = wanted.stages ? wanted.stages : 4;
               config.stages >= std::max<int64_t>(wanted.stages, 1);
               --config.stages) {
            config.warps = {rows, columns};
            if (isPicky && ((!wanted.warps[0] && !costs.isUsualWarps(config)) ||
                            (!wanted.stages && !costs.isUsualStages(config))))
              continue;
            std::string why = costs.findObstacle(config);
            if (why.empty())
              candidates.push_back(costs.estimate(config));
            else if (isPicky || obstacle.empty())
              obstacle = std::move(why);
          }
    }
    if (!candidates.empty())
      break;
  }
  if (candidates.empty())
    return createStringError(obstacle);
  llvm::stable_sort(candidates,
                    [](const MmaCandidate &a, const MmaCandidate &b) {
                      return a.time < b.time;
                    });
  return candidates;
}
