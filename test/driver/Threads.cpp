//===- Threads.cpp - Runs the threads of a launch, one after another ------===//

#include "test/driver/Ptx.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

using namespace standin;
using namespace std::string_view_literals;

/// Memory that nobody has written holds this, which is a large float.
static constexpr char unwritten = 0x7e;
/// Where these spaces lie among generic addresses.
static constexpr uint64_t sharedWindow = uint64_t(2) << 60,
                          localWindow = uint64_t(3) << 60;

uint64_t Memory::allocate(size_t bytes) {
  buffers[next].assign(bytes, unwritten);
  return std::exchange(next, next + (bytes / 256 + 2) * 256);
}

uint64_t Memory::allocateOnHost(size_t bytes) {
  std::vector<char> data(bytes, unwritten);
  auto address = reinterpret_cast<uint64_t>(data.data());
  buffers[address] = std::move(data);
  return address;
}

static char *findIn(std::vector<char> &data, uint64_t offset, size_t bytes) {
  return offset <= data.size() && bytes <= data.size() - offset
             ? data.data() + offset
             : nullptr;
}

char *Memory::find(uint64_t address, size_t bytes) {
  auto after = buffers.upper_bound(address);
  if (after == buffers.begin())
    return nullptr;
  auto &[start, data] = *std::prev(after);
  return findIn(data, address - start, bytes);
}

namespace {
struct Thread {
  std::vector<uint64_t> registers;
  std::vector<char> local;
  size_t next = 0;
  /// The barrier or the shuffle that it has come to.
  const Instruction *waitsAt = nullptr;
  bool isDone = false;

  uint64_t read(Operand operand) const {
    return registers[operand.reg] + operand.constant;
  }
  uint64_t input(const Instruction &op, size_t index) const {
    return index < op.operands.size() ? read(op.operands[index][0]) : 0;
  }
  uint64_t &result(const Instruction &op, size_t index = 0) {
    return registers[op.operands[0][index].reg];
  }
};

class Block {
public:
  Block(Launch &launch, Memory &memory, std::array<unsigned, 3> place)
      : launch(launch), memory(memory),
        shared(launch.kernel->sharedBytes, unwritten),
        dynamicShared(launch.dynamicSharedBytes, unwritten) {
    auto [x, y, z] = launch.block;
    for (unsigned id = 0; id < x * y * z; ++id) {
      Thread &thread = threads.emplace_back();
      thread.registers = {0,
                          id % x,
                          id / x % y,
                          id / x / y,
                          x,
                          y,
                          z,
                          place[0],
                          place[1],
                          place[2],
                          launch.grid[0],
                          launch.grid[1],
                          launch.grid[2],
                          id % 32};
      thread.registers.resize(launch.kernel->registers, 0x7e7e7e7e7e7e7e7e);
      thread.local.assign(launch.kernel->localBytes, unwritten);
    }
  }

  void run() {
    while (!std::ranges::all_of(threads, &Thread::isDone)) {
      for (size_t first = 0; first < threads.size(); first += 32)
        runWarp(std::span(threads).subspan(
            first, std::min<size_t>(32, threads.size() - first)));
      for (Thread &thread : threads)
        thread.waitsAt = nullptr;
    }
  }

private:
  static bool isShuffling(const Thread &thread) {
    return thread.waitsAt && thread.waitsAt->name == "shfl"sv;
  }

  /// Until each lane is at a barrier, or done.
  void runWarp(std::span<Thread> warp) {
    while (true) {
      for (Thread &thread : warp)
        while (!thread.isDone && !thread.waitsAt)
          step(thread);
      if (std::ranges::none_of(warp, isShuffling))
        return;
      shuffle(warp);
    }
  }

  static void shuffle(std::span<Thread> warp) {
    std::array<uint64_t, 32> values = {};
    uint32_t present = 0, done = ~uint64_t(0) << warp.size();
    for (size_t lane = 0; lane < warp.size(); ++lane) {
      done |= uint32_t(warp[lane].isDone) << lane;
      if (isShuffling(warp[lane])) {
        present |= 1U << lane;
        values[lane] = warp[lane].input(*warp[lane].waitsAt, 1);
      }
    }
    for (int lane = 0; lane < int(warp.size()); ++lane) {
      Thread &thread = warp[lane];
      if (!isShuffling(thread))
        continue;
      const Instruction &op = *std::exchange(thread.waitsAt, nullptr);
      if (uint32_t(thread.input(op, 4)) & ~(present | done))
        throw Fault{LaunchFailed, "a lane in a shuffle's mask is elsewhere"};
      int by = int(thread.input(op, 2) & 31), clamp = int(thread.input(op, 3));
      int segment = clamp >> 8 & 31;
      int last = (lane & segment) | (clamp & 31 & ~segment);
      int from = op.has("up")     ? lane - by
                 : op.has("down") ? lane + by
                 : op.has("bfly") ? lane ^ by
                                  : (lane & segment) | (by & ~segment);
      bool isValid = op.has("up") ? from >= last : from <= last;
      from = isValid ? from : lane;
      thread.result(op) = present >> from & 1 ? values[from] : 0x7e7e7e7e;
      if (op.operands[0].size() == 2)
        thread.result(op, 1) = isValid;
    }
  }

  static uint64_t findWindow(const Instruction &op) {
    return op.has("shared") ? sharedWindow : op.has("local") ? localWindow : 0;
  }

  char *locate(Thread &thread, const Instruction &op, Operand operand,
               size_t bytes) {
    uint64_t address = thread.read(operand), window = findWindow(op);
    if (window)
      address = window + uint32_t(address);
    uint64_t offset = address << 4 >> 4;
    window = address - offset;
    char *data =
        op.has("param")          ? findIn(launch.parameters, address, bytes)
        : window == localWindow  ? findIn(thread.local, offset, bytes)
        : window != sharedWindow ? memory.find(address, bytes)
        : offset < dynamicSharedStart
            ? findIn(shared, offset, bytes)
            : findIn(dynamicShared, offset - dynamicSharedStart, bytes);
    if (!data || address % bytes != 0)
      throw Fault{data ? MisalignedAddress : IllegalAddress,
                  op.text + " in " + launch.kernel->name};
    return data;
  }

  void loadOrStore(Thread &thread, const Instruction &op, bool isLoad) {
    if (!isLoad && op.has("param"))
      throw Fault{NotSupported, "the stand-in makes no calls"};
    const std::vector<Operand> &values = op.operands[!isLoad];
    size_t bytes = op.types.at(0).bits / 8;
    char *data =
        locate(thread, op, op.operands[isLoad][0], bytes * values.size());
    for (Operand operand : values) {
      uint64_t value = isLoad ? 0 : thread.read(operand);
      if (isLoad) {
        std::memcpy(&value, data, bytes);
        thread.registers[operand.reg] = extend(value, op.types[0]);
      } else {
        std::memcpy(data, &value, bytes);
      }
      data += bytes;
    }
  }

  void runAtomic(Thread &thread, const Instruction &op) {
    size_t first = op.name == "atom"sv, bytes = op.types.at(0).bits / 8;
    char *data = locate(thread, op, op.operands[first][0], bytes);
    uint64_t old = 0, value = thread.input(op, first + 1);
    std::memcpy(&old, data, bytes);
    if (op.has("cas")) {
      value = old == extend(value, op.types[0]) ? thread.input(op, 3) : old;
    } else if (!op.has("exch")) {
      Instruction update{
          .name = op.modifiers[op.modifiers.size() - 1 - op.has("noftz")],
          .text = op.text,
          .types = op.types};
      value = compute(update, {old, value});
    }
    std::memcpy(data, &value, bytes);
    if (first)
      thread.result(op) = old;
  }

  /// It may pack registers, or unpack one.
  static void move(Thread &thread, const Instruction &op) {
    unsigned bits = op.types.at(0).bits;
    size_t targets = op.operands[0].size(), sources = op.operands[1].size();
    uint64_t value = 0;
    for (size_t index = 0; index < sources; ++index)
      value |= extend(thread.read(op.operands[1][index]),
                      {'b', unsigned(bits / sources)})
               << index * bits / sources;
    for (size_t index = 0; index < targets; ++index)
      thread.result(op, index) = value >> index * bits / targets;
  }

  void step(Thread &thread) {
    const Instruction &op = launch.kernel->code.at(thread.next++);
    if (op.guard && (thread.registers[op.guard] & 1) == op.isGuardNegated)
      return;
    std::string_view name = op.name;
    if (name == "ld" || name == "st")
      loadOrStore(thread, op, name == "ld");
    else if (name == "mov")
      move(thread, op);
    else if (name == "bra")
      thread.next = thread.input(op, 0);
    else if (name == "ret" || name == "exit")
      thread.isDone = true;
    else if (name == "bar" || name == "barrier" || name == "shfl")
      thread.waitsAt = &op;
    else if (name == "atom" || name == "red")
      runAtomic(thread, op);
    else if (name == "cvta")
      thread.result(op) = thread.input(op, 1) +
                          (op.has("to") ? -findWindow(op) : findWindow(op));
    else if (name == "trap")
      throw Fault{LaunchFailed, "a trap in " + launch.kernel->name};
    else if (name != "fence" && name != "membar")
      computeInto(thread, op);
  }

  static void computeInto(Thread &thread, const Instruction &op) {
    uint64_t value = compute(op, {thread.input(op, 1), thread.input(op, 2),
                                  thread.input(op, 3), thread.input(op, 4)});
    thread.result(op) = value;
  }

  Launch &launch;
  Memory &memory;
  std::vector<char> shared, dynamicShared;
  std::vector<Thread> threads;
};
} // namespace

void standin::runLaunch(Launch &launch, Memory &memory) {
  // Backwards, so that a kernel cannot count on the order of the loops.
  for (unsigned z = launch.grid[2]; z-- > 0;)
    for (unsigned y = launch.grid[1]; y-- > 0;)
      for (unsigned x = launch.grid[0]; x-- > 0;)
        Block(launch, memory, {x, y, z}).run();
}
