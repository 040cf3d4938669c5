//===- BulkCopies.cpp - mbarriers, and the copies that complete on them ---===//
//
// A load lands only when a thread tests its mbarrier, and nothing but bytes is
// pending there. Until then garbage stands in its place. A store lands at once.
//
//===----------------------------------------------------------------------===//

#include "core/run/ptx/Block.h"
#include "core/run/ptx/Decoder.h"
#include "core/run/ptx/TensorMap.h"

#include <bit>
#include <cstring>

using namespace loopmap;
using namespace loopmap::ptx;

//===----------------------------------------------------------------------===//
// Decoding
//===----------------------------------------------------------------------===//

/// The `inputs` become the address, and the count, the bytes or the phase.
bool ptx::decodeMBarrierOp(Mnemonic &mnemonic, Instruction &op) {
  op.space = takeSpace(mnemonic);
  ignoreOrderingAndCaches(mnemonic);
  mnemonic.ignore({"noComplete"});
  if (mnemonic.take("test_wait") || mnemonic.take("try_wait")) {
    op.opcode = Opcode::TestPhase;
    op.variant = mnemonic.take("parity") ? Variant::Parity : Variant::None;
    return takeResultAndInputs(op, 2);
  }
  op.opcode = Opcode::UpdateMBarrier;
  op.variant = mnemonic
                   .takeOne<Variant>({{"init", Variant::Initialize},
                                      {"inval", Variant::Invalidate},
                                      {"arrive", Variant::Arrive},
                                      {"arrive_drop", Variant::Drop},
                                      {"complete_tx", Variant::Subtract}})
                   .value_or(Variant::None);
  op.expectsBytes = mnemonic.take("expect_tx");
  if (op.variant != Variant::Arrive && op.variant != Variant::Drop)
    return (op.variant != Variant::None || op.expectsBytes) &&
           takeInputs(op, 0, op.variant == Variant::Invalidate ? 1 : 2);
  op.inputs[1].constant = 1;
  return takeResultAndInputs(op, 1);
}

/// The `operands` become the shared address, the global one or the tensor map,
/// the coordinates or the size, and for a load the mbarrier and maybe a mask of
/// blocks.
bool ptx::decodeBulkCopy(Mnemonic &mnemonic, Instruction &op) {
  if (mnemonic.take("commit_group") || mnemonic.take("wait_group") ||
      mnemonic.take("prefetch")) {
    mnemonic.modifiers.clear();
    op.opcode = Opcode::Nothing;
    return true;
  }
  bool isLoad = mnemonic.take("mbarrier::complete_tx::bytes");
  op.opcode = isLoad ? Opcode::LoadBulk : Opcode::StoreBulk;
  op.variant = mnemonic.take("tensor") ? Variant::Tensor : Variant::None;
  if (mnemonic.take("L2::cache_hint") && !op.operands.empty())
    op.operands.pop_back();
  if (!mnemonic.take("global") ||
      op.operands.size() != 3U + isLoad + mnemonic.take("multicast::cluster") ||
      std::ranges::any_of(op.operands, &OperandList::empty))
    return false;
  mnemonic.ignore({"shared::cluster", "shared::cta", "bulk_group", "tile", "1d",
                   "2d", "3d", "4d", "5d"});
  if (!isLoad)
    std::rotate(op.operands.begin(),
                op.operands.begin() + (op.variant == Variant::Tensor ? 2 : 1),
                op.operands.begin() + (op.variant == Variant::Tensor ? 3 : 2));
  return true;
}

//===----------------------------------------------------------------------===//
// mbarriers
//===----------------------------------------------------------------------===//

MBarrierState *BlockRunner::findMBarrier(Thread &thread, const Instruction &op,
                                         Space space, uint64_t address) {
  char *data = locate(thread, op, space, address, sizeof(uint64_t),
                      sizeof(uint64_t), Access::Write);
  if (!data)
    return nullptr;
  MBarrierState &barrier = cluster.mbarriers[data];
  if (barrier.isValid || op.variant == Variant::Initialize)
    return &barrier;
  fail(Fault::Kind::Uninitialized, thread, op,
       "uses an mbarrier that nothing has initialised");
  return nullptr;
}

/// Lands the loads that the phase waits for, if it waits for nothing else.
static void landLoads(MBarrierState &barrier) {
  for (; barrier.counts.pending == 0 && !barrier.loads.empty();
       barrier.loads.pop_front()) {
    for (const PendingCopy &chunk : barrier.loads.front())
      std::memcpy(chunk.target, chunk.data.data(), chunk.bytes);
    barrier.counts.take(0, int64_t(barrier.loads.front().size() * chunkBytes));
  }
}

bool BlockRunner::updateMBarrier(Thread &thread, const Instruction &op) {
  MBarrierState *barrier =
      findMBarrier(thread, op, op.space, readAddress(thread, op.inputs[0]));
  if (!barrier)
    return false;
  cluster.fruitlessPolls = 0;
  int64_t number = uint32_t(thread.read(op.inputs[1]));
  if (op.variant == Variant::Initialize || op.variant == Variant::Invalidate) {
    *barrier = {MBarrier(number), op.variant == Variant::Initialize};
    return true;
  }
  MBarrier &counts = barrier->counts;
  bool arrives = op.variant == Variant::Arrive || op.variant == Variant::Drop;
  int64_t arrivals = !arrives ? 0 : op.expectsBytes ? 1 : number;
  if (arrivals > counts.pending)
    return fail(Fault::Kind::Deadlock, thread, op,
                "arrives at an mbarrier whose phase has all its arrivals");
  if (op.variant == Variant::Drop)
    counts.expected -= arrivals;
  thread.registers[op.result] = counts.phase;
  counts.take(arrivals, op.expectsBytes ? -number : arrives ? 0 : number);
  return true;
}

bool BlockRunner::testPhase(Thread &thread, const Instruction &op) {
  MBarrierState *barrier =
      findMBarrier(thread, op, op.space, readAddress(thread, op.inputs[0]));
  if (!barrier)
    return false;
  uint64_t awaited = thread.read(op.inputs[1]);
  auto isOver = [&] {
    return barrier->counts.isOver(awaited, op.variant == Variant::Parity);
  };
  if (!isOver())
    landLoads(*barrier);
  thread.registers[op.result] = isOver();
  if (!isOver()) {
    thread.state = Thread::State::Polling;
    thread.polled = &op;
  }
  return true;
}

/// `cp.async.mbarrier.arrive`, whose copies land at once.
bool BlockRunner::arriveAfterCopies(Thread &thread, const Instruction &op) {
  MBarrierState *barrier =
      findMBarrier(thread, op, op.space, readAddress(thread, op.inputs[0]));
  if (!barrier)
    return false;
  for (const PendingCopy &copy : thread.copies)
    std::memcpy(copy.target, copy.data.data(), copy.bytes);
  thread.copies.clear();
  if (op.variant == Variant::Arrive)
    barrier->counts.take(1, 0);
  cluster.fruitlessPolls = 0;
  return true;
}

//===----------------------------------------------------------------------===//
// Copies
//===----------------------------------------------------------------------===//

/// With a `block`, the shared addresses are moved into that one.
bool BlockRunner::moveChunks(Thread &thread, const Instruction &op,
                             std::span<const TensorMap::Chunk> chunks,
                             uint16_t fill, std::optional<unsigned> block) {
  auto place = [&](uint64_t address) {
    return block ? SlotVariable::mapToBlock(address, *block) : address;
  };
  bool isLoad = op.opcode == Opcode::LoadBulk;
  std::vector<PendingCopy> load;
  for (const TensorMap::Chunk &chunk : chunks) {
    char *near =
        locate(thread, op, Space::Shared, place(chunk.shared), chunkBytes,
               chunkBytes, isLoad ? Access::Write : Access::Read);
    char *far = chunk.bytesInTensor == 0
                    ? near
                    : locate(thread, op, Space::Global, chunk.global,
                             chunk.bytesInTensor, chunkBytes,
                             isLoad ? Access::Read : Access::Write);
    if (fault)
      return false;
    if (!isLoad) {
      std::memmove(far, near, chunk.bytesInTensor);
      continue;
    }
    PendingCopy &copy = load.emplace_back(near);
    copy.bytes = chunkBytes;
    for (size_t at = 0; at < chunkBytes; at += sizeof fill)
      std::memcpy(&copy.data[at], &fill, sizeof fill);
    std::memcpy(copy.data.data(), far, chunk.bytesInTensor);
    std::memset(near, unwrittenByte, chunkBytes);
  }
  if (isLoad)
    if (MBarrierState *barrier =
            findMBarrier(thread, op, Space::Shared,
                         place(readAddress(thread, op.operands[3][0]))))
      barrier->loads.push_back(std::move(load));
  return spend(4 * chunks.size());
}

bool BlockRunner::startBulkCopy(Thread &thread, const Instruction &op) {
  uint64_t place = readAddress(thread, op.operands[0][0]);
  uint64_t address = thread.read(op.operands[1][0]);
  auto failAlignment = [&](const std::string &what) {
    return fail(Fault::Kind::MisalignedAddress, thread, op, what);
  };
  constexpr size_t mostBytes = size_t(1) << SlotVariable::slotShift;
  std::vector<TensorMap::Chunk> chunks;
  TensorMap map;
  if (op.variant == Variant::Tensor) {
    const char *data = locate(thread, op, Space::Generic, address, sizeof map,
                              /*alignment=*/64, Access::Read);
    if (!data)
      return false;
    std::memcpy(static_cast<void *>(&map), data, sizeof map);
    if (map.mark != TensorMap::validMark || map.rank != op.operands[2].size() ||
        !map.findError().empty() || map.getBoxBytes() > mostBytes)
      return fail(Fault::Kind::IllegalAddress, thread, op,
                  "gives no tensor map that fits the copy");
    if (place % map.getBoxAlignment() != 0)
      return failAlignment("copies a box that is not aligned to 128 bytes, or "
                           "to the pattern of its swizzle");
    std::vector<int32_t> coordinates;
    for (const Operand &coordinate : op.operands[2])
      coordinates.push_back(int32_t(thread.read(coordinate)));
    chunks = map.getChunks(coordinates, place);
  } else {
    size_t bytes = uint32_t(thread.read(op.operands[2][0]));
    if (bytes % chunkBytes != 0)
      return failAlignment("copies a size that is no multiple of 16 bytes");
    for (size_t at = 0; at < std::min(bytes, mostBytes); at += chunkBytes)
      chunks.push_back({place + at, address + at, chunkBytes});
  }

  if (op.operands.size() < 5)
    return moveChunks(thread, op, chunks, map.fill, std::nullopt);
  auto blocks = uint16_t(thread.read(op.operands[4][0]));
  for (; blocks && !fault; blocks &= blocks - 1)
    moveChunks(thread, op, chunks, map.fill, std::countr_zero(blocks));
  return !fault;
}
