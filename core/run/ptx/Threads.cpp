//===- Threads.cpp - Runs the threads of a launch, in turns ---------------===//

#include "core/run/ptx/Block.h"
#include "core/run/ptx/Computation.h"
#include "core/run/ptx/WarpCounter.h"

#include <cstring>

using namespace loopmap;
using namespace loopmap::ptx;

/// The most instructions that a thread runs before the others get a turn.
static constexpr uint64_t stepsInTurn = 1 << 12;

static std::array<unsigned, 3> splitId(uint64_t id,
                                       std::array<unsigned, 3> size) {
  return {unsigned(id % size[0]), unsigned(id / size[0] % size[1]),
          unsigned(id / size[0] / size[1])};
}

static std::string describeId(std::array<unsigned, 3> id) {
  return "(" + std::to_string(id[0]) + ", " + std::to_string(id[1]) + ", " +
         std::to_string(id[2]) + ")";
}

BlockRunner::BlockRunner(const Launch &launch, Memory &memory,
                         uint64_t &stepsLeft, Cluster &cluster)
    : launch(launch), memory(memory), stepsLeft(stepsLeft), cluster(cluster),
      rank(cluster.blocks.size()),
      threads(size_t(launch.block[0]) * launch.block[1] * launch.block[2]),
      shared(launch.module->shared.size()) {
  for (unsigned id = 0; id < threads.size(); ++id)
    threads[id].id = id;
}

bool BlockRunner::fail(Fault::Kind kind, const Thread &thread,
                       const Instruction &op, const std::string &what) {
  if (!fault)
    fault = {kind, "thread " + describeId(splitId(thread.id, launch.block)) +
                       " of block " + describeId(blockId) + " " + what + " (" +
                       op.mnemonic + " in " + launch.kernel->name + ")"};
  return false;
}

bool BlockRunner::spend(uint64_t steps) {
  if (steps > stepsLeft && !fault)
    fault = {Fault::Kind::Unfinished, "block " + describeId(blockId) + " of " +
                                          launch.kernel->name +
                                          " has not ended"};
  stepsLeft -= std::min(steps, stepsLeft);
  return !fault;
}

uint64_t BlockRunner::readSpecial(const Thread &thread,
                                  SpecialRegister which) const {
  using enum SpecialRegister;
  unsigned dim = unsigned(which) % 3;
  uint32_t own = 1U << thread.id % warpLanes, below = own - 1;
  switch (which) {
  case LaneId:
    return thread.id % warpLanes;
  case WarpId:
    return thread.id / warpLanes;
  case LanesEqual:
    return own;
  case LanesBelow:
    return below;
  case LanesUpTo:
    return below | own;
  case LanesAbove:
    return ~(below | own);
  case LanesFrom:
    return ~below;
  case DynamicSharedBytes:
    return launch.dynamicSharedBytes;
  case Timer:
    return ~stepsLeft;
  case RankInCluster:
    return rank;
  case BlocksInCluster:
    return cluster.blocks.size();
  default:
    if (unsigned size = launch.cluster[dim]; which >= ClusterId)
      return which < ClusterCount     ? blockId[dim] / size
             : which < BlockInCluster ? launch.grid[dim] / size
             : which < ClusterSize    ? blockId[dim] % size
                                      : size;
    return which < BlockSize  ? splitId(thread.id, launch.block)[dim]
           : which < BlockId  ? launch.block[dim]
           : which < GridSize ? blockId[dim]
                              : launch.grid[dim];
  }
}

/// `thread.next` is already the instruction after `op`.
bool BlockRunner::runRareOp(Thread &thread, const Instruction &op) {
  auto input = [&](size_t index) { return thread.read(op.inputs[index]); };
  uint64_t &result = thread.registers[op.result];
  switch (op.opcode) {
  case Opcode::Unsupported:
    fault = {Fault::Kind::Unsupported, "the instruction " + op.mnemonic};
    return false;
  case Opcode::Nothing:
    return true;
  case Opcode::ComputePredicates:
  case Opcode::Carry:
  case Opcode::Repack:
    computeInRegisters(op, thread.registers, thread.carry);
    return true;
  case Opcode::ReadSpecial:
    result = readSpecial(thread, SpecialRegister(op.inputs[0].constant));
    return true;
  case Opcode::Atomic:
    return runAtomic(thread, op);
  case Opcode::CopyAsync:
    return startCopy(thread, op);
  case Opcode::CommitCopies:
    ++thread.committedGroups;
    return true;
  case Opcode::AwaitCopies:
    awaitCopies(thread, op);
    return true;
  case Opcode::ArriveAfterCopies:
    return arriveAfterCopies(thread, op);
  case Opcode::LoadBulk:
  case Opcode::StoreBulk:
    return startBulkCopy(thread, op);
  case Opcode::UpdateMBarrier:
    return updateMBarrier(thread, op);
  case Opcode::TestPhase:
    return testPhase(thread, op);
  case Opcode::Alloca:
    result = growStack(thread, op, op.type.extend(input(0)),
                       std::clamp<uint64_t>(input(1), 8, 1 << 16));
    return result != 0;
  case Opcode::SaveStack:
    result = thread.stackRanges.size();
    return true;
  case Opcode::RestoreStack:
    thread.stackRanges.resize(
        std::min<size_t>(uint32_t(input(0)), thread.stackRanges.size()));
    return true;
  case Opcode::BranchByIndex:
    if (uint32_t index = thread.read(op.operands[0][0]);
        index < op.operands[1].size()) {
      thread.next = &op + int64_t(op.operands[1][index].constant);
      return true;
    }
    return fail(Fault::Kind::Trap, thread, op, "jumps past its table");
  case Opcode::Call:
    return call(thread, op);
  case Opcode::Return:
    leave(thread);
    return true;
  case Opcode::Exit:
    thread.state = Thread::State::Done;
    return true;
  case Opcode::Trap:
    return fail(Fault::Kind::Trap, thread, op, "traps");
  case Opcode::ArriveInCluster:
    ++thread.clusterArrivals;
    return true;
  case Opcode::Arrive:
    ++arrivals[input(0) % arrivals.size()];
    return true;
  default:
    thread.state =
        op.opcode == Opcode::Barrier          ? Thread::State::AtBarrier
        : op.opcode == Opcode::AwaitCluster   ? Thread::State::AtClusterWait
        : op.opcode == Opcode::AwaitWarpgroup ? Thread::State::AtWarpgroupOp
                                              : Thread::State::AtWarpOp;
    thread.next = &op;
    return true;
  }
}

void BlockRunner::takeTurn(Thread &thread) {
  const Instruction *next = thread.next;
  uint64_t *registers = thread.registers;
  auto read = [&](const Operand &operand) {
    return registers[operand.reg] + operand.constant;
  };
  uint64_t steps = 0;
  for (bool goesOn = true; goesOn && steps < stepsInTurn; ++steps) {
    const Instruction &op = *next++;
    if (launch.counter) [[unlikely]]
      launch.counter->addInstruction(thread.id, op);
    if ((registers[op.guard] & 1) != op.runsIf)
      continue;
    switch (op.opcode) {
    case Opcode::Compute:
      registers[op.result] = op.compute(op, read(op.inputs[0]),
                                        read(op.inputs[1]), read(op.inputs[2]));
      break;
    case Opcode::Branch:
      next = &op + int64_t(op.operands[0][0].constant);
      break;
    case Opcode::Load:
    case Opcode::LoadParameter:
      goesOn = load(thread, op);
      break;
    case Opcode::Store:
    case Opcode::StoreParameter:
      goesOn = store(thread, op);
      break;
    default:
      thread.next = next;
      goesOn = runRareOp(thread, op) && thread.state == Thread::State::Ready;
      next = thread.next;
      registers = thread.registers;
    }
  }
  thread.next = next;
  spend(steps);
}

void BlockRunner::start(std::array<unsigned, 3> clusterId) {
  blockId = splitId(rank, launch.cluster);
  for (size_t dim = 0; dim < blockId.size(); ++dim)
    blockId[dim] += clusterId[dim] * launch.cluster[dim];
  arrivals = {};
  if (launch.counter)
    launch.counter->startBlock();
  for (size_t slot : touchedSlots)
    shared[slot].clear();
  touchedSlots.clear();
  for (Thread &thread : threads) {
    thread.state = Thread::State::Ready;
    thread.frames.clear();
    thread.stackRanges.clear();
    thread.copies.clear();
    thread.committedGroups = thread.clusterArrivals = thread.clusterWaits = 0;
    if (!enter(thread, *launch.kernel, nullptr))
      return;
  }
}

bool BlockRunner::runRound() {
  for (size_t first = 0; first < threads.size(); first += warpLanes) {
    Warp warp = Warp(threads).subspan(
        first, std::min<size_t>(warpLanes, threads.size() - first));
    // A warp that polls through shuffles must let the others run too.
    int rounds = 256;
    do {
      for (Thread &thread : warp)
        if (thread.state == Thread::State::Ready && !fault)
          takeTurn(thread);
    } while (!fault && releaseLanes(warp) && --rounds > 0);
    if (fault || !checkAlignedBarriers(warp))
      return false;
  }
  return releaseBarriers() || releaseWarpgroups() ||
         std::ranges::count(threads, Thread::State::Ready, &Thread::state) != 0;
}

std::optional<Fault> BlockRunner::run(Cluster &cluster,
                                      std::array<unsigned, 3> clusterId) {
  cluster.mbarriers.clear();
  cluster.fruitlessPolls = 0;
  for (BlockRunner &block : cluster.blocks)
    block.start(clusterId);
  // Gives whether the step let some thread go on, in any block.
  auto runInAll = [&](bool (BlockRunner::*step)()) {
    bool goesOn = false;
    for (BlockRunner &block : cluster.blocks)
      goesOn |= !block.fault && (block.*step)();
    return goesOn;
  };
  auto hasFault = [](BlockRunner &block) { return block.fault.has_value(); };
  for (bool goesOn = true;
       goesOn && std::ranges::none_of(cluster.blocks, hasFault);)
    goesOn = runInAll(&BlockRunner::runRound) || releaseClusterWaits(cluster) ||
             runInAll(&BlockRunner::releasePolls);
  if (auto faulty = std::ranges::find_if(cluster.blocks, hasFault);
      faulty != cluster.blocks.end())
    return faulty->fault;
  for (BlockRunner &block : cluster.blocks)
    for (Thread &thread : block.threads)
      if (thread.state != Thread::State::Done) {
        block.fail(Fault::Kind::Divergence, thread, *thread.next,
                   "waits for threads that never come");
        return block.fault;
      }
  return std::nullopt;
}

std::optional<Fault> ptx::runLaunch(const Launch &launch, Memory &memory,
                                    uint64_t &stepsLeft) {
  if (launch.kernel->code.empty())
    return Fault{Fault::Kind::InvalidText,
                 launch.kernel->name + " has no body"};
  std::deque<BlockRunner> runners;
  Cluster cluster{runners};
  if (launch.module->hasNonCoherentLoads)
    cluster.stamp = memory.takeStamp();
  auto [x, y, z] = launch.cluster;
  while (runners.size() < size_t(x) * y * z)
    runners.emplace_back(launch, memory, stepsLeft, cluster);
  if (runners.size() > 1 &&
      launch.module->shared.size() > SlotVariable::slotsBelowRank)
    return Fault{Fault::Kind::TooLarge,
                 "it has too many shared variables for a cluster"};
  std::array grid{launch.grid[0] / x, launch.grid[1] / y, launch.grid[2] / z};
  uint64_t clusters = uint64_t(grid[0]) * grid[1] * grid[2];
  uint64_t budget = stepsLeft;
  for (uint64_t left = clusters; left-- > 0;) {
    auto giveUp = [&](uint64_t ended) {
      return Fault{Fault::Kind::TooLarge,
                   "it takes too many instructions, and ran " +
                       std::to_string(ended * runners.size()) + " of the " +
                       std::to_string(clusters * runners.size()) +
                       " blocks of " + launch.kernel->name};
    };
    uint64_t before = stepsLeft;
    if (std::optional<Fault> fault =
            BlockRunner::run(cluster, splitId(left, grid)))
      return fault->kind == Fault::Kind::Unfinished &&
                     before < launch.longClusterSteps
                 ? giveUp(clusters - left - 1)
                 : fault;
    // Blocks may differ in length, so only a fair sample of them is believed.
    uint64_t spent = budget - stepsLeft;
    if (spent > budget / 32 &&
        double(spent) / double(clusters - left) * double(left) >
            double(stepsLeft))
      return giveUp(clusters - left);
  }
  return std::nullopt;
}
