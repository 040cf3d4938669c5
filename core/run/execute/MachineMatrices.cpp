//===- MachineMatrices.cpp - The ops whose lanes each hold a fragment -----===//

#include "core/run/execute/MachineState.h"
#include "core/run/execute/MatrixCores.h"

#include "llvm/Support/FormatVariadic.h"

#include <cstring>

using namespace loopmap;
using namespace loopmap::execute;
using llvm::formatv;

template <typename Brought>
static Brought &getBrought(const Fibre *lane) {
  return *reinterpret_cast<Brought *>(lane->meeting.value);
}

/// The result replaces `c`.
static void onProduct(int64_t site, const char *a, const char *b, char *c,
                      int64_t metadata, int64_t selector) {
  ptx::LaneOperands own{a, b, c, c, uint32_t(metadata), uint32_t(selector)};
  meetInWarp(
      site, machine->target.warpSize, &own, [&](ArrayRef<Fibre *> lanes) {
        auto operands =
            llvm::map_to_vector<64>(lanes, getBrought<ptx::LaneOperands>);
        const std::any &detail = machine->sites[site].detail;
        if (const auto *product = std::any_cast<WaveProduct>(&detail))
          multiplyInWave(*product, operands);
        else if (const auto *opaque = std::any_cast<OpaqueProduct>(&detail))
          multiplyOpaque(*opaque, operands);
        else
          ptx::multiplyInWarp(std::any_cast<ptx::MatrixProduct>(detail),
                              operands);
      });
}

/// `ldmatrix` and `stmatrix`. Lane 8m + r gives row r of matrix m, and each
/// lane has two elements of each matrix.
static void onMoveRows(uint16_t *elements, int64_t matrices,
                       int64_t isTransposed, int64_t stores) {
  struct Request {
    WatchedAccess row;
    uint16_t *elements;
  } own{takePlaces<1>()[0], elements};
  own.row.bytes = ptx::chunkBytes;
  meetInWarp(own.row.site, ptx::warpLanes, &own, [&](ArrayRef<Fibre *> lanes) {
    std::array<std::array<uint16_t, 8>, ptx::warpLanes> rows{};
    auto exchange = [&] {
      for (auto [lane, fibre] : llvm::enumerate(lanes))
        for (int64_t index : llvm::seq(2 * matrices)) {
          auto [row, column] =
              ptx::getCellOfLane(lane, index % 2, isTransposed);
          uint16_t &cell = rows[index / 2 * 8 + row][column];
          uint16_t &element = getBrought<Request>(fibre).elements[index];
          (stores ? cell : element) = stores ? element : cell;
        }
    };
    if (stores)
      exchange();
    for (auto [fibre, row] : llvm::zip(lanes.take_front(8 * matrices), rows)) {
      Scheduler::ActingAs acting(machine->scheduler, *fibre);
      const WatchedAccess &place = getBrought<Request>(fibre).row;
      checkAlignment(place, ptx::chunkBytes);
      if (stores) {
        watchWrite(place, reinterpret_cast<const char *>(row.data()));
        std::memcpy(const_cast<char *>(place.address), row.data(), place.bytes);
      } else {
        watchRead(place);
        std::memcpy(row.data(), place.address, place.bytes);
      }
    }
    if (!stores)
      exchange();
  });
}

/// `wmma.load` and `wmma.store`. The lines lie `stride` elements apart.
static void onMoveFragment(char *elements, int64_t stride) {
  WatchedAccess start = takePlaces<1>()[0];
  auto shape = std::any_cast<OpaqueFragment>(machine->sites[start.site].detail);
  WatchedAccess second = start;
  second.address += stride * shape.elementBytes;
  checkAlignment(start, ptx::chunkBytes);
  checkAlignment(second, ptx::chunkBytes);
  auto move = [&](ArrayRef<Fibre *> lanes) {
    for (auto [lane, fibre] : llvm::enumerate(lanes)) {
      Scheduler::ActingAs acting(machine->scheduler, *fibre);
      for (int64_t index : llvm::seq(shape.inLane)) {
        int64_t cell = (int64_t(lane) * shape.inLane + index) %
                       (shape.rows * shape.columns);
        int64_t line = cell / shape.columns, along = cell % shape.columns;
        if (shape.isByColumns)
          std::swap(line, along);
        WatchedAccess place = start;
        place.address += (line * stride + along) * shape.elementBytes;
        place.bytes = shape.elementBytes;
        char *own = fibre->meeting.value + index * place.bytes;
        if (shape.stores) {
          watchWrite(place, own);
          std::memcpy(const_cast<char *>(place.address), own, place.bytes);
        } else {
          watchRead(place);
          std::memcpy(own, place.address, place.bytes);
        }
      }
    }
  };
  meetInWarp(start.site, ptx::warpLanes, elements, move);
}

/// Gives the factors of a `wgmma`, which it reads until a wait.
static std::shared_ptr<AsyncCopy>
readFactors(int64_t site, const WarpgroupProduct &product, uint64_t descriptorA,
            uint64_t descriptorB, std::vector<double> &a,
            std::vector<double> &b) {
  SmallVector<AsyncCopy::Piece> pieces;
  auto fetch = [&](uint32_t offset) {
    const char *chunk = getWorkgroupAddress(offset);
    checkWorkgroupBounds({site, chunk, ptx::chunkBytes});
    pieces.push_back({nullptr, 0, chunk, ptx::chunkBytes});
    return chunk;
  };
  a = ptx::readSharedMatrix(descriptorA, product.transposesA, product.m,
                            product.k, product.a, fetch);
  b = ptx::readSharedMatrix(descriptorB, product.transposesB, product.n,
                            product.k, product.b, fetch);
  return issueCopy({site}, {site}, pieces);
}

/// The last thread to come does the work. This orders no other accesses.
static void onWarpgroupProduct(int64_t site, char *accumulator,
                               uint64_t descriptorA, uint64_t descriptorB) {
  Fibre &fibre = getMeetingFibre(site);
  if (!fibre.thread || fibre.width > 1)
    raiseFault(VerifyVerdict::CannotRun, site,
               "a warpgroup's product runs only in the threads of a launch");
  Warpgroup &group =
      machine->cluster
          .warpgroups[{fibre.rank, fibre.position / ptx::warpgroupThreads}];
  group.accumulators[fibre.position % ptx::warpgroupThreads] = accumulator;
  int64_t round = group.arrivals++ / ptx::warpgroupThreads;
  auto isOver = [&] { return group.arrivals / ptx::warpgroupThreads > round; };
  if (isOver()) {
    auto product = std::any_cast<WarpgroupProduct>(machine->sites[site].detail);
    std::vector<double> a, b;
    group.lastReads =
        readFactors(site, product, descriptorA, descriptorB, a, b);
    if (round == 0)
      group.agent = addAgent();
    group.lastReads->agent = group.agent;
    for (auto [thread, own] : llvm::enumerate(group.accumulators))
      ptx::multiplyInWarpgroup(product, a, b, product.scale,
                               product.accumulates, thread, own);
  }
  auto explain = [&] {
    return formatv("{0} waits for ever for its warpgroup, of whose 128 threads "
                   "{1} come",
                   describeActor(&fibre),
                   group.arrivals % ptx::warpgroupThreads)
        .str();
  };
  waitUntil(site, {isOver, explain});
  getOwnCopies(CopyKind::WarpgroupProduct).add(group.lastReads);
}

/// Gives the lanes' votes as bits. The lanes that come are in `active`.
static int64_t onBallot(int64_t site, int64_t vote, int64_t *active) {
  std::pair<int64_t, int64_t *> own{vote, active};
  meetInWarp(site, 0, &own, [&](ArrayRef<Fibre *> lanes) {
    uint64_t votes = 0, present = 0;
    for (Fibre *lane : lanes) {
      uint64_t bit = uint64_t(1) << lane->position % machine->target.warpSize;
      present |= bit;
      votes |= getBrought<decltype(own)>(lane).first ? bit : 0;
    }
    for (Fibre *lane : lanes) {
      getBrought<decltype(own)>(lane).first = int64_t(votes);
      *getBrought<decltype(own)>(lane).second = int64_t(present);
    }
  });
  return own.first;
}

Functions execute::getFragmentFunctions() {
  return {provide("loopmap.product", onProduct),
          provide("loopmap.move_rows", onMoveRows),
          provide("loopmap.move_fragment", onMoveFragment),
          provide("loopmap.warpgroup_product", onWarpgroupProduct),
          provide("loopmap.ballot", onBallot)};
}
