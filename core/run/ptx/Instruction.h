//===- Instruction.h - One instruction of PTX, decoded --------------------===//
//
// A register holds 64 raw bits, and each instruction reads as many of the low
// ones as its type has. A predicate is the lowest bit.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_RUN_PTX_INSTRUCTION_H
#define LOOPMAP_CORE_RUN_PTX_INSTRUCTION_H

#include "core/run/ptx/TensorCores.h"

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace loopmap::ptx {

/// Every function has these registers before its own.
enum FixedRegister : uint32_t {
  ZeroRegister,
  /// What `_` names.
  SinkRegister,
  /// The address of the function's local variables.
  FrameRegister,
  FirstFreeRegister
};

/// A register plus a constant, which covers immediates, addresses and `!p`.
struct Operand {
  enum Kind : uint8_t {
    Value,
    /// A `.param` of a call or of a function that is no kernel. Its bytes lie
    /// in the registers from `reg` on, and `constant` is an offset into them.
    CallParameter,
    /// `constant` is a `SpecialRegister`.
    Special,
  };

  uint32_t reg = ZeroRegister;
  /// Of the register or the parameter, as declared.
  uint32_t bytes : 24 = 0;
  Kind kind : 8 = Value;
  uint64_t constant = 0;
};
/// What `{a, b}`, `(a, b)` and `p|q` are. Any other operand is a list of one.
using OperandList = std::vector<Operand>;

/// Those that have dimensions are followed by their y and z.
enum class SpecialRegister : uint8_t {
  ThreadId = 0,
  BlockSize = 3,
  BlockId = 6,
  GridSize = 9,
  LaneId = 12,
  WarpId,
  LanesEqual,
  LanesBelow,
  LanesUpTo,
  LanesAbove,
  LanesFrom,
  DynamicSharedBytes,
  Timer,
  ClusterId = 21,
  ClusterCount = 24,
  BlockInCluster = 27,
  ClusterSize = 30,
  RankInCluster = 33,
  BlocksInCluster,
};

enum class Opcode : uint8_t {
  /// It faults, but only if it runs.
  Unsupported,
  Nothing,

  /// Gives `result` what `compute` makes of `inputs`.
  Compute,
  /// The same, with the two low bits going to two predicates.
  ComputePredicates,
  /// An addition, a subtraction or a `mad` that takes or gives a carry.
  Carry,
  /// A move that packs or unpacks registers.
  Repack,
  ReadSpecial,

  Load,
  Store,
  LoadParameter,
  StoreParameter,
  Atomic,
  CopyAsync,
  CommitCopies,
  AwaitCopies,
  ArriveAfterCopies,
  LoadBulk,
  StoreBulk,
  UpdateMBarrier,
  TestPhase,
  Alloca,
  SaveStack,
  RestoreStack,

  Branch,
  BranchByIndex,
  Call,
  Return,
  Exit,
  Trap,

  // The lanes of a warp meet at these.
  ActiveMask,
  WarpBarrier,
  Shuffle,
  Vote,
  Match,
  WarpReduce,
  Elect,
  // These need all its lanes.
  LoadMatrix,
  StoreMatrix,
  MultiplyMatrices,
  LoadRows,
  StoreRows,
  TransposeRows,
  MultiplyInWarp,
  MultiplyInWarpgroup,

  // The threads of a block meet at these.
  Barrier,
  Arrive,
  /// Only those of a warpgroup do.
  AwaitWarpgroup,

  ArriveInCluster,
  AwaitCluster,
};

enum class Space : uint8_t {
  Generic,
  Global,
  Shared,
  Local,
  Constant,
  Parameter
};

enum class Rounding : uint8_t { NearestEven, Zero, Down, Up, NearestAway };

/// What a modifier makes of an opcode.
enum class Variant : uint8_t {
  None,
  // Of `Carry`.
  Add,
  Subtract,
  MultiplyLow,
  MultiplyHigh,
  // Of `Shuffle`.
  Up,
  Down,
  Butterfly,
  Index,
  // Of `Vote`, `Match`, `Barrier` and `setp`.
  All,
  Any,
  Uniform,
  Ballot,
  Count,
  Odd,
  // Of the ops on an mbarrier, where `Subtract` completes bytes.
  Initialize,
  Invalidate,
  Arrive,
  Drop,
  Parity,
  // Of a bulk copy.
  Tensor,
};

/// The outcomes of a comparison. `setp` holds a set of them.
enum Ordering : uint8_t { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };

/// A matrix whose elements are spread over the registers of a warp.
struct Fragment {
  ScalarType type;
  unsigned rows = 0, columns = 0;
};

struct Instruction;
using Compute = uint64_t (*)(const Instruction &, uint64_t, uint64_t, uint64_t);

struct Instruction {
  Opcode opcode = Opcode::Unsupported;
  /// The lowest bit that `guard` must have.
  uint8_t runsIf = 0;
  Space space = Space::Generic;
  Variant variant = Variant::None;
  uint32_t guard = ZeroRegister;
  uint32_t result = SinkRegister;
  Compute compute = nullptr;
  /// The operands that are read. An address comes first.
  std::array<Operand, 4> inputs;

  ScalarType type, sourceType;
  Rounding rounding = Rounding::NearestEven;
  uint8_t orderings = 0;
  bool flushesSubnormals = false, saturates = false, clampsAtZero = false;
  bool roundsToInteger = false, takesCarry = false, givesCarry = false;
  /// Of a load: it goes through the read-only cache.
  bool isNonCoherent = false;
  /// Of a compare-and-swap of 32 bits, and of the load that comes before it.
  bool mayWidenAtomic = false;
  /// Of a barrier: the lanes of a warp must come to this same instruction.
  bool isAligned = false;
  bool isColumnMajor = false;
  bool expectsBytes = false;
  /// What `compute` builds on, as for each half of a pair.
  Compute computePart = nullptr;
  /// One for each list of registers that a `wmma` has.
  std::vector<Fragment> fragments;
  /// Of an `mma` or a `wgmma`.
  MatrixProduct product;

  /// All operands, as they are written.
  std::vector<OperandList> operands;
  /// As in `ld.global.v2.f32`.
  std::string mnemonic;
};

/// Fills in all that follows from `mnemonic` and `operands`. What has a name, a
/// modifier or an operand that is not known stays `Unsupported`.
void decode(Instruction &op);

} // namespace loopmap::ptx

#endif // LOOPMAP_CORE_RUN_PTX_INSTRUCTION_H
