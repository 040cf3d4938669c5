//===- Accesses.cpp - Loads, stores, atomics and async copies -------------===//

#include "core/run/ptx/Block.h"
#include "core/run/ptx/WarpCounter.h"

#include <algorithm>
#include <bit>
#include <cstring>

using namespace loopmap::ptx;

static_assert(std::endian::native == std::endian::little);

/// Null unless the `size` bytes from `start` on, which lie at `data`, hold the
/// range.
static char *findWithin(const char *data, uint64_t start, size_t size,
                        uint64_t address, size_t bytes) {
  uint64_t offset = address - start;
  return offset <= size && bytes <= size - offset
             ? const_cast<char *>(data) + offset
             : nullptr;
}

char *BlockRunner::findGlobal(const Instruction &op, uint64_t address,
                              size_t bytes, Access access, bool &isStale) {
  Buffer *&buffer = recentBuffers[reinterpret_cast<uintptr_t>(&op) /
                                  sizeof(Instruction) % recentBuffers.size()];
  if (!buffer || !buffer->holds(address, bytes))
    buffer = memory.findBuffer(address, bytes);
  if (!buffer)
    return nullptr;
  size_t offset = address - buffer->address;
  if (cluster.stamp && access == Access::Write) {
    if (buffer->writtenIn.empty()) {
      buffer->writtenIn.resize(buffer->size);
      spend(buffer->size / 256);
    }
    std::fill_n(buffer->writtenIn.data() + offset, bytes, cluster.stamp);
  } else if (op.isNonCoherent && !buffer->writtenIn.empty()) {
    isStale =
        std::memchr(buffer->writtenIn.data() + offset, cluster.stamp, bytes);
  }
  return buffer->data + offset;
}

char *BlockRunner::findShared(uint64_t address, size_t bytes) {
  if (uint64_t rank = (address >> SlotVariable::rankShift) - 1;
      rank < cluster.blocks.size() &&
      shared.size() <= SlotVariable::slotsBelowRank)
    return cluster.blocks[rank].findShared(address & ~SlotVariable::rankBits,
                                           bytes);
  size_t slot = address >> SlotVariable::slotShift;
  if (slot >= shared.size())
    return nullptr;
  const SlotVariable &variable = launch.module->shared[slot];
  std::vector<char> &data = shared[slot];
  if (data.empty()) {
    data.assign(slot == Module::dynamicSharedSlot ? launch.dynamicSharedBytes
                                                  : variable.size,
                unwrittenByte);
    touchedSlots.push_back(slot);
  }
  return findWithin(data.data(), variable.address, data.size(), address, bytes);
}

static char *findLocal(Thread &thread, uint64_t address, size_t bytes) {
  for (auto range = thread.stackRanges.rbegin();
       range != thread.stackRanges.rend(); ++range)
    if (auto [start, end] = *range; address >= start)
      return findWithin(thread.stack.data() + start, start, end - start,
                        address, bytes);
  return nullptr;
}

static char *findConstant(const Module &module, uint64_t address,
                          size_t bytes) {
  size_t slot = address >> SlotVariable::slotShift;
  if (slot >= module.constants.size())
    return nullptr;
  const SlotVariable &variable = module.constants[slot];
  return findWithin(variable.data.data(), variable.address, variable.size,
                    address, bytes);
}

/// Turns a generic address into one of the space that it lies in.
static Space resolveGeneric(uint64_t &address) {
  Window window = getWindow(address);
  if (window < Window::Shared || window > Window::Parameter)
    return Space::Global;
  address -= getStart(window);
  return window == Window::Shared     ? Space::Shared
         : window == Window::Local    ? Space::Local
         : window == Window::Constant ? Space::Constant
                                      : Space::Parameter;
}

static std::string describeBytes(bool writes, size_t bytes, Space space) {
  static constexpr const char *names[] = {"generic", "global",   "shared",
                                          "local",   "constant", "parameter"};
  return (writes ? "writes " : "reads ") + std::to_string(bytes) +
         (bytes == 1 ? " byte of " : " bytes of ") + names[size_t(space)] +
         " memory";
}

char *BlockRunner::locate(Thread &thread, const Instruction &op, Space space,
                          uint64_t address, size_t bytes, size_t alignment,
                          Access access) {
  if (space == Space::Generic)
    space = resolveGeneric(address);
  if (launch.counter && space == Space::Global) [[unlikely]]
    launch.counter->addGlobalAccess(thread.id, op, address, bytes);
  bool isStale = false, writes = access == Access::Write;
  char *data = nullptr;
  if (space == Space::Global)
    data = findGlobal(op, address, bytes, access, isStale);
  else if (space == Space::Shared)
    data = findShared(address, bytes);
  else if (space == Space::Local)
    data = findLocal(thread, address, bytes);
  else if (space == Space::Constant && !writes)
    data = findConstant(*launch.module, address, bytes);
  else if (!writes)
    data = findWithin(launch.parameters.data(), 0, launch.parameters.size(),
                      address, bytes);
  bool isAligned = (address & (alignment - 1)) == 0;
  if (data && isAligned && !isStale) [[likely]]
    return data;

  std::string what = describeBytes(writes, bytes, space);
  if (!data)
    fail(Fault::Kind::IllegalAddress, thread, op, what + " outside any buffer");
  else if (isStale)
    fail(Fault::Kind::StaleRead, thread, op,
         what + " through the read-only cache, after the launch wrote there");
  else
    fail(Fault::Kind::MisalignedAddress, thread, op,
         what + " at an address that is no multiple of " +
             std::to_string(alignment));
  return nullptr;
}

// A copy of a constant size is one instruction, and any other is a call.

template <typename Word>
static uint64_t readWord(const char *data) {
  Word word;
  std::memcpy(&word, data, sizeof word);
  return word;
}

static uint64_t readBytes(const char *data, size_t bytes) {
  return bytes == 4   ? readWord<uint32_t>(data)
         : bytes == 8 ? readWord<uint64_t>(data)
         : bytes == 2 ? readWord<uint16_t>(data)
                      : readWord<uint8_t>(data);
}

static void writeBytes(char *data, uint64_t value, size_t bytes) {
  if (bytes == 4)
    std::memcpy(data, &value, 4);
  else
    std::memcpy(data, &value, bytes);
}

static char *findCallParameter(Thread &thread, Operand parameter) {
  return reinterpret_cast<char *>(thread.registers + parameter.reg) +
         parameter.constant;
}

/// LLVM makes an atomic on a byte or two one on the aligned word around it, so
/// that word may leave its buffer, as long as no byte outside changes. Returns
/// whether this is such an access, and has run it.
bool BlockRunner::accessPartOfWord(Thread &thread, const Instruction &op) {
  uint64_t address = readAddress(thread, op.inputs[0]);
  Space space = op.space == Space::Generic ? resolveGeneric(address) : op.space;
  bool swaps = op.opcode == Opcode::Atomic, isStale = false;
  std::array<char *, 4> places{};
  std::array<char, 4> word{};
  for (size_t byte = 0; byte < places.size(); ++byte) {
    if (space == Space::Global)
      places[byte] = findGlobal(op, address + byte, 1,
                                swaps ? Access::Write : Access::Read, isStale);
    else if (space == Space::Shared)
      places[byte] = findShared(address + byte, 1);
    word[byte] = places[byte] ? *places[byte] : unwrittenByte;
  }
  if (address % word.size() != 0 ||
      std::ranges::count(places, nullptr) % places.size() == 0)
    return false;
  uint64_t old = readBytes(word.data(), word.size());
  if (swaps)
    writeBytes(word.data(),
               op.compute(op, old, thread.read(op.inputs[1]),
                          thread.read(op.inputs[2])),
               word.size());
  for (size_t byte = 0; byte < places.size(); ++byte)
    if (!places[byte] && word[byte] != unwrittenByte)
      return false;
  for (size_t byte = 0; byte < places.size(); ++byte)
    if (places[byte])
      *places[byte] = word[byte];
  thread.registers[op.operands[0][0].reg] = old;
  return true;
}

bool BlockRunner::load(Thread &thread, const Instruction &op) {
  if (op.mayWidenAtomic && accessPartOfWord(thread, op)) [[unlikely]]
    return true;
  const OperandList &targets = op.operands[0];
  size_t each = op.type.getBytes(), bytes = each * targets.size();
  const char *data =
      op.opcode == Opcode::LoadParameter
          ? findCallParameter(thread, op.inputs[0])
          : locate(thread, op, op.space, readAddress(thread, op.inputs[0]),
                   bytes, bytes, Access::Read);
  if (!data)
    return false;
  for (const Operand &target : targets) {
    thread.registers[target.reg] = op.type.extend(readBytes(data, each));
    data += each;
  }
  return true;
}

bool BlockRunner::store(Thread &thread, const Instruction &op) {
  const OperandList &sources = op.operands[1];
  size_t each = op.type.getBytes(), bytes = each * sources.size();
  char *data =
      op.opcode == Opcode::StoreParameter
          ? findCallParameter(thread, op.inputs[0])
          : locate(thread, op, op.space, readAddress(thread, op.inputs[0]),
                   bytes, bytes, Access::Write);
  if (!data)
    return false;
  for (const Operand &source : sources) {
    writeBytes(data, thread.read(source), each);
    data += each;
  }
  return true;
}

bool BlockRunner::runAtomic(Thread &thread, const Instruction &op) {
  size_t bytes = op.type.getBytes();
  uint64_t address = readAddress(thread, op.inputs[0]);
  if (op.space == Space::Generic && getWindow(address) == Window::Local)
    return fail(Fault::Kind::IllegalAddress, thread, op,
                "runs an atomic on local memory");
  if (op.mayWidenAtomic && accessPartOfWord(thread, op))
    return true;
  char *data =
      locate(thread, op, op.space, address, bytes, bytes, Access::Write);
  if (!data)
    return false;
  uint64_t old = readBytes(data, bytes);
  writeBytes(
      data,
      op.compute(op, old, thread.read(op.inputs[1]), thread.read(op.inputs[2])),
      bytes);
  thread.registers[op.result] = old;
  return true;
}

/// The copy may land at any time, so garbage stands there until the wait.
bool BlockRunner::startCopy(Thread &thread, const Instruction &op) {
  size_t bytes = op.inputs[2].constant;
  size_t given = std::min<size_t>(uint32_t(thread.read(op.inputs[3])), bytes);
  PendingCopy copy{locate(thread, op, Space::Shared,
                          readAddress(thread, op.inputs[0]), bytes, bytes,
                          Access::Write),
                   {},
                   bytes,
                   thread.committedGroups};
  if (!copy.target)
    return false;
  if (given != 0) {
    const char *source =
        locate(thread, op, Space::Global, readAddress(thread, op.inputs[1]),
               given, bytes, Access::Read);
    if (!source)
      return false;
    std::memcpy(copy.data.data(), source, given);
  }
  std::memset(copy.target, unwrittenByte, bytes);
  thread.copies.push_back(copy);
  return true;
}

void BlockRunner::awaitCopies(Thread &thread, const Instruction &op) {
  thread.committedGroups += op.variant == Variant::All;
  std::erase_if(thread.copies, [&](const PendingCopy &copy) {
    bool lands = copy.group + op.inputs[0].constant < thread.committedGroups;
    if (lands)
      std::memcpy(copy.target, copy.data.data(), copy.bytes);
    return lands;
  });
}
