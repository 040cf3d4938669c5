//===- MachineCopies.cpp - Async copies, gathers and bulk copies ----------===//

#include "core/run/execute/MachineState.h"

#include "llvm/Support/FormatVariadic.h"

#include <cstring>

using namespace loopmap;
using namespace loopmap::execute;
using llvm::formatv;

//===----------------------------------------------------------------------===//
// Issuing and landing
//===----------------------------------------------------------------------===//

/// The copies of loops land at once.
static bool landsLate(int64_t site) {
  return machine->sites[site].isOfKernel && isInLaunch();
}

std::shared_ptr<AsyncCopy> execute::issueCopy(WatchedAccess to,
                                              WatchedAccess from,
                                              ArrayRef<AsyncCopy::Piece> pieces,
                                              uint16_t fill) {
  auto copy = std::make_shared<AsyncCopy>();
  copy->pieces.assign(pieces);
  copy->issuedAt = machine->scheduler.advanceTime();
  bool isLate = landsLate(from.site);
  if (!isLate)
    copy->landedAt = copy->issuedAt;
  bool holdsBack = isLate && !machine->settings.watchesAccesses;
  for (const AsyncCopy::Piece &piece : pieces) {
    from.address = piece.source;
    from.bytes = piece.sourceBytes;
    if (from.bytes != 0)
      watchRead(from, /*isInFlight=*/isLate);
    if (!piece.destination || piece.bytes == 0)
      continue;
    SmallString<16> bytes(StringRef(piece.source, piece.sourceBytes));
    while (int64_t(bytes.size()) < piece.bytes)
      bytes.push_back(char(fill >> bytes.size() % 2 * 8));
    to.address = piece.destination;
    to.bytes = piece.bytes;
    watchWrite(to, bytes.data(), /*isInFlight=*/isLate);
    if (holdsBack) {
      copy->data += bytes;
      fillWithGarbage(piece.destination, piece.bytes);
    } else {
      llvm::copy(bytes, piece.destination);
    }
  }
  return copy;
}

/// The source is free from now on, and with `isWritten` the destination too.
static void settleCopy(const AsyncCopy &copy, bool isWritten) {
  if (!machine->settings.watchesAccesses)
    return;
  uint32_t now = machine->scheduler.getTime();
  for (const AsyncCopy::Piece &piece : copy.pieces) {
    machine->watch.settle(piece.source, piece.sourceBytes, copy.issuedAt, now,
                          copy.agent);
    if (isWritten && piece.destination)
      machine->watch.settle(piece.destination, piece.bytes, copy.issuedAt, now,
                            copy.agent);
  }
}

void execute::landCopy(AsyncCopy &copy) {
  if (copy.landedAt)
    return;
  copy.landedAt = machine->scheduler.advanceTime();
  settleCopy(copy, /*isWritten=*/true);
  StringRef rest = copy.data;
  for (const AsyncCopy::Piece &piece : copy.pieces) {
    llvm::copy(rest.take_front(piece.bytes), piece.destination);
    rest = rest.substr(piece.bytes);
  }
}

/// A wave has one counter for the gathers of all its lanes.
static CopiesInFlight &getCopiesOf(CopyKind kind, int64_t agent,
                                   int64_t thread) {
  if (kind == CopyKind::Gather)
    agent -= thread % machine->target.warpSize;
  return machine->cluster.copies[{kind, agent}];
}

CopiesInFlight &execute::getOwnCopies(CopyKind kind) {
  const Fibre *fibre = machine->scheduler.getCurrent();
  return isInLaunch() ? getCopiesOf(kind, getAgent(*fibre), *fibre->thread)
                      : getCopiesOf(kind, -1, 0);
}

void execute::landAllCopies() {
  for (auto &[owner, copies] : machine->cluster.copies)
    for (const CopiesInFlight::Entry &entry : copies.entries)
      landCopy(*entry.copy);
}

static void onCommitCopies(CopyKind kind) {
  ++getOwnCopies(kind).committedGroups;
}

void execute::awaitCopies(CopyKind kind, int64_t groupsLeft) {
  CopiesInFlight &own = getOwnCopies(kind);
  own.awaitedGroups =
      std::max(own.awaitedGroups, own.committedGroups - groupsLeft);
  for (; !own.entries.empty() && own.entries.front().group < own.awaitedGroups;
       own.entries.pop_front()) {
    AsyncCopy &copy = *own.entries.front().copy;
    landCopy(copy);
    if (copy.agent && machine->settings.watchesAccesses)
      machine->scheduler.getCurrent()->clock.raise(*copy.agent, 1,
                                                   *copy.landedAt + 1);
  }
}

bool execute::hasAwaitedGroupOf(const ShadowMemory::Mark &mark) {
  for (CopyKind kind : {CopyKind::Async, CopyKind::Gather})
    for (const CopiesInFlight::Entry &entry :
         getCopiesOf(kind, mark.agent, mark.thread).entries)
      if (entry.copy->issuedAt == mark.time)
        return entry.group < getOwnCopies(kind).awaitedGroups;
  return false;
}

/// Waits only until the bulk stores have read their sources.
static void onAwaitSources(int64_t groupsLeft) {
  CopiesInFlight &own = getOwnCopies(CopyKind::BulkStore);
  for (const CopiesInFlight::Entry &entry : own.entries)
    if (entry.group < own.committedGroups - groupsLeft)
      settleCopy(*entry.copy, /*isWritten=*/false);
}

static char *getMutable(const WatchedAccess &place) {
  return const_cast<char *>(place.address);
}

//===----------------------------------------------------------------------===//
// The copies of one thread, and of a wave
//===----------------------------------------------------------------------===//

static void onCopyAsync(int64_t bytes, uint64_t sourceBytes) {
  auto [to, from] = takePlaces<2>();
  if (sourceBytes > uint64_t(bytes) && landsLate(to.site))
    raiseFault(VerifyVerdict::OutOfBounds, to.site,
               formatv("{0} copies {1} bytes, and has room for {2}",
                       describeActor(machine->scheduler.getCurrent()),
                       int64_t(sourceBytes), bytes));
  sourceBytes = std::min<uint64_t>(sourceBytes, bytes);
  checkAlignment(to, bytes);
  if (sourceBytes != 0)
    checkAlignment(from, bytes);
  getOwnCopies(CopyKind::Async)
      .add(issueCopy(
          to, from,
          {{getMutable(to), bytes, from.address, int64_t(sourceBytes)}}));
}

/// The lanes write side by side, from the destination of the first. That has
/// `room` bytes.
static void onGather(int64_t bytes, int64_t sourceBytes, int64_t room) {
  struct Request {
    std::array<WatchedAccess, 2> places;
    int64_t sourceBytes;
  } request{takePlaces<2>(), sourceBytes};
  int64_t site = request.places[0].site;
  // A lane's slot is one word, or four.
  int64_t slotBytes = bytes <= 4 ? 4 : 16;
  meetInWarp(site, /*neededLanes=*/0, &request, [&](ArrayRef<Fibre *> lanes) {
    for (Fibre *lane : lanes) {
      Scheduler::ActingAs acting(machine->scheduler, *lane);
      const auto &own = *reinterpret_cast<Request *>(lane->meeting.value);
      int64_t offset = lane->position % machine->target.warpSize * slotBytes;
      if (offset + slotBytes > room)
        raiseFault(VerifyVerdict::OutOfBounds, site,
                   formatv("{0} at {1} bytes from there, and {2} are left",
                           describeAccess(request.places[0]), offset, room));
      getOwnCopies(CopyKind::Gather)
          .add(issueCopy(request.places[0], own.places[1],
                         {{getMutable(request.places[0]) + offset, slotBytes,
                           own.places[1].address, own.sourceBytes}}));
    }
    Scheduler::ActingAs acting(machine->scheduler, *lanes.front());
    onCommitCopies(CopyKind::Gather);
  });
}

static void onAwaitGathers(int64_t site, int64_t gathersLeft) {
  if (!isInLaunch())
    return;
  meetInWarp(site, /*neededLanes=*/0, nullptr, [&](ArrayRef<Fibre *> lanes) {
    Scheduler::ActingAs acting(machine->scheduler, *lanes.front());
    awaitCopies(CopyKind::Gather, gathersLeft);
  });
}

//===----------------------------------------------------------------------===//
// Bulk copies
//===----------------------------------------------------------------------===//

/// `tensor` is an unranked memref: its rank, and a pointer to its descriptor.
static const void *onTensorMap(int64_t site, const int64_t *tensor,
                               const int64_t *box, int64_t boxRank) {
  auto map = std::any_cast<ptx::TensorMap>(machine->sites[site].detail);
  int64_t rank = tensor[0];
  const int64_t *words = reinterpret_cast<const int64_t *const *>(tensor)[1];
  map.address = words[1] + words[2] * map.elementBytes;
  map.rank = rank <= int64_t(map.maxRank) ? rank : 0;
  for (int64_t dim = 0; dim < map.rank && rank == boxRank; ++dim) {
    int64_t outer = rank - 1 - dim;
    map.sizes[dim] = words[3 + outer];
    map.strides[dim] = words[3 + rank + outer] * map.elementBytes;
    map.box[dim] = std::clamp<int64_t>(box[outer], 0, INT32_MAX);
  }
  std::string error = rank == boxRank ? map.findError()
                                      : "the box and the tensor differ in rank";
  if (!error.empty())
    raiseFault(VerifyVerdict::IllegalLaunch, site,
               "the driver refuses this descriptor: " + error);
  void *place = machine->allocator.Allocate(sizeof map, /*Alignment=*/64);
  machine->tensorMaps.insert(place);
  return new (place) ptx::TensorMap(map);
}

/// The chunks of the box that a copy names, which has `room` bytes at `tile`.
static std::vector<ptx::TensorMap::Chunk>
findBox(const WatchedAccess &tile, int64_t room, const ptx::TensorMap *map,
        ArrayRef<int64_t> coordinates) {
  if (!machine->tensorMaps.contains(map))
    raiseFault(VerifyVerdict::CannotRun, tile.site,
               "only a descriptor that the host makes in this run can be used");
  if (coordinates.size() != map->rank)
    raiseFault(VerifyVerdict::OutOfBounds, tile.site,
               formatv("the copy has {0} coordinates, and its tensor has {1} "
                       "dimensions",
                       coordinates.size(), int(map->rank)));
  if (map->getBoxBytes() > uint64_t(room))
    raiseFault(VerifyVerdict::OutOfBounds, tile.site,
               formatv("{0}, which has {1} bytes, and the box has {2}",
                       describeAccess(tile), room, map->getBoxBytes()));
  checkAlignment(tile, int64_t(map->getBoxAlignment()));
  if (coordinates[0] * map->elementBytes % ptx::chunkBytes != 0)
    raiseFault(VerifyVerdict::MisalignedAccess, tile.site,
               formatv("{0} copies a box from column {1}, which is no multiple "
                       "of 16 bytes",
                       describeActor(machine->scheduler.getCurrent()),
                       coordinates[0]));
  return map->getChunks(SmallVector<int32_t>(coordinates),
                        reinterpret_cast<uint64_t>(tile.address));
}

/// Those of a bulk copy that has no tensor map.
static std::vector<ptx::TensorMap::Chunk>
findRange(const WatchedAccess &tile, const WatchedAccess &far, int64_t bytes) {
  checkAlignment(tile, ptx::chunkBytes);
  checkAlignment(far, ptx::chunkBytes);
  if (bytes % ptx::chunkBytes != 0)
    raiseFault(VerifyVerdict::MisalignedAccess, tile.site,
               formatv("{0} copies {1} bytes, which is no multiple of 16",
                       describeActor(machine->scheduler.getCurrent()), bytes));
  checkWorkgroupBounds({tile.site, tile.address, bytes});
  std::vector<ptx::TensorMap::Chunk> chunks;
  for (int64_t at = 0; at < bytes; at += ptx::chunkBytes)
    chunks.push_back({reinterpret_cast<uint64_t>(tile.address + at),
                      reinterpret_cast<uint64_t>(far.address + at),
                      ptx::chunkBytes});
  return chunks;
}

/// With a `map`, `count` is that of the `coordinates`. Without, it is of bytes.
static std::vector<ptx::TensorMap::Chunk>
findChunks(const WatchedAccess &tile, const WatchedAccess &far, int64_t room,
           const ptx::TensorMap *map, const int64_t *coordinates,
           int64_t count) {
  return coordinates ? findBox(tile, room, map, ArrayRef(coordinates, count))
                     : findRange(tile, far, count);
}

/// Each bit of `blocks` names a block of the cluster that gets the data. If it
/// is negative, only the block that the tile is in does.
static void onLoadBulk(int64_t room, const int64_t *coordinates, int64_t count,
                       int64_t blocks) {
  auto [tile, far, barrier] = takePlaces<3>();
  const auto *map = reinterpret_cast<const ptx::TensorMap *>(far.address);
  auto chunks = findChunks(tile, far, room, map, coordinates, count);
  for (int64_t rank = 0; rank < (blocks < 0 ? 1 : maxClusterBlocks); ++rank) {
    if (!(blocks >> rank & 1))
      continue;
    int64_t shift =
        blocks < 0 ? 0
                   : mapToBlock(tile.site, tile.address, rank) - tile.address;
    SmallVector<AsyncCopy::Piece> pieces;
    for (const ptx::TensorMap::Chunk &chunk : chunks)
      pieces.push_back({llvm::bit_cast<char *>(chunk.shared) + shift,
                        ptx::chunkBytes,
                        llvm::bit_cast<const char *>(chunk.global),
                        int64_t(chunk.bytesInTensor)});
    WatchedAccess own = barrier;
    own.address += shift;
    completeOnMBarrier(
        own, issueCopy(tile, far, pieces, coordinates ? map->fill : 0),
        int64_t(chunks.size() * ptx::chunkBytes));
  }
}

static void onStoreBulk(int64_t room, const int64_t *coordinates,
                        int64_t count) {
  auto [tile, far] = takePlaces<2>();
  if (coordinates && *std::min_element(coordinates, coordinates + count) < 0)
    raiseFault(VerifyVerdict::OutOfBounds, tile.site,
               describeActor(machine->scheduler.getCurrent()) +
                   " stores a box that starts before its tensor");
  SmallVector<AsyncCopy::Piece> pieces;
  for (const ptx::TensorMap::Chunk &chunk :
       findChunks(tile, far, room,
                  reinterpret_cast<const ptx::TensorMap *>(far.address),
                  coordinates, count))
    pieces.push_back({llvm::bit_cast<char *>(chunk.global),
                      int64_t(chunk.bytesInTensor),
                      llvm::bit_cast<const char *>(chunk.shared),
                      int64_t(chunk.bytesInTensor)});
  getOwnCopies(CopyKind::BulkStore).add(issueCopy(far, tile, pieces));
}

Functions execute::getCopyFunctions() {
  return {provide("loopmap.copy_async", onCopyAsync),
          provide("loopmap.commit_copies", onCommitCopies),
          provide("loopmap.await_copies", awaitCopies),
          provide("loopmap.await_sources", onAwaitSources),
          provide("loopmap.gather", onGather),
          provide("loopmap.await_gathers", onAwaitGathers),
          provide("loopmap.tensor_map", onTensorMap),
          provide("loopmap.load_bulk", onLoadBulk),
          provide("loopmap.store_bulk", onStoreBulk)};
}
