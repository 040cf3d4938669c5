//===- Ptx.h - PTX as the stand-in driver reads and runs it ---------------===//

#ifndef LOOPMAP_TEST_DRIVER_PTX_H
#define LOOPMAP_TEST_DRIVER_PTX_H

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace standin {

/// Thrown with the status that the driver then gives.
struct Fault {
  int status;
  std::string why;
};
enum Status {
  InvalidValue = 1,
  InvalidPtx = 218,
  IllegalAddress = 700,
  MisalignedAddress = 716,
  LaunchFailed = 719,
  NotSupported = 801
};

/// The device's buffers, whose addresses the host cannot follow.
class Memory {
public:
  uint64_t allocate(size_t bytes);
  uint64_t allocateOnHost(size_t bytes);
  bool release(uint64_t address) { return buffers.erase(address); }
  /// Null unless one buffer holds all of the range.
  char *find(uint64_t address, size_t bytes);
  static bool isOnDevice(uint64_t address) { return address >> 60 == 1; }

private:
  std::map<uint64_t, std::vector<char>> buffers;
  uint64_t next = uint64_t(1) << 60;
};

struct Type {
  /// One of b, u, s and f, or `h` for bf16.
  char kind = 'b';
  unsigned bits = 0;
};

/// A register plus a constant. Register 0 holds zero.
struct Operand {
  unsigned reg = 0;
  uint64_t constant = 0;
};

struct Instruction {
  std::string name, text;
  std::vector<std::string> modifiers;
  std::vector<Type> types;
  /// Each is a list, as `{a, b}` and `a|b` are.
  std::vector<std::vector<Operand>> operands;
  unsigned guard = 0;
  bool isGuardNegated = false;

  bool has(std::string_view modifier) const;
};

/// They take the registers from 1 up.
inline constexpr std::array specialRegisters = {
    "%tid.x",    "%tid.y",    "%tid.z",   "%ntid.x",  "%ntid.y",
    "%ntid.z",   "%ctaid.x",  "%ctaid.y", "%ctaid.z", "%nctaid.x",
    "%nctaid.y", "%nctaid.z", "%laneid"};

struct Kernel {
  std::string name;
  /// The offset and the size of each.
  std::vector<std::pair<size_t, size_t>> parameters;
  std::vector<Instruction> code;
  size_t registers = 0, parameterBytes = 0, sharedBytes = 0, localBytes = 0;
  size_t maxThreads = 1024, dynamicSharedLimit = 0;
};

struct Program {
  /// 80 for sm_80.
  int target = 0;
  std::map<std::string, Kernel> kernels;
  std::vector<uint64_t> globals;
};

Program parsePtx(const std::string &text, Memory &memory);

/// Dynamic shared memory starts here, far from the static.
inline constexpr uint64_t dynamicSharedStart = 1 << 20;

struct Launch {
  const Kernel *kernel;
  std::array<unsigned, 3> grid, block;
  size_t dynamicSharedBytes;
  std::vector<char> parameters;
};

void runLaunch(Launch &launch, Memory &memory);

/// The result of an instruction that depends only on its operands.
uint64_t compute(const Instruction &op, std::array<uint64_t, 4> inputs);

/// The value of `type` in the low bits, with its sign if it has one.
uint64_t extend(uint64_t value, Type type);

} // namespace standin

#endif // LOOPMAP_TEST_DRIVER_PTX_H
