//===- Program.h - A function as scalar instructions ----------------------===//
//
// Both provers read this form, so that each op of MLIR is given a meaning once.
// Calls are inlined, and a vector is a register for each lane. A memref is the
// registers of `ViewLayout`.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_EQUIVALENCE_PROGRAM_H
#define LOOPMAP_CORE_ANALYSIS_EQUIVALENCE_PROGRAM_H

#include "core/analysis/equivalence/Equivalence.h"
#include "core/analysis/equivalence/Operators.h"

namespace loopmap::equivalence {

using Register = uint32_t;
using Registers = SmallVector<Register, 4>;

/// The registers of a memref. Its offset and strides count elements from the
/// byte `Start` of its buffer.
struct ViewLayout {
  enum { Buffer, Start, Offset, FirstSize };

  static size_t getCount(size_t rank) { return FirstSize + 2 * rank; }
};

/// `in` and `out` are the registers that an instruction reads and writes.
/// `target` is the position of the instruction that closes or opens it.
enum class Code : uint8_t {
  /// `out[0] = operator(in...)`
  Compute,
  /// `out = in`, all at once.
  Move,
  /// In: a memref and its indices, and for a store then the value. `number` is
  /// the lane, if the elements are vectors. An atomic update has an operator.
  Load,
  Store,
  Update,
  /// In: the sizes. Out: the buffer.
  Allocate,
  Free,
  Global,
  /// These copy the buffer `in[0]` to `out[0]`, and say how the subscripts of a
  /// view become those of its source. A slice has offsets and strides, and
  /// `number` has a bit for each dimension that it drops. A reshape has the
  /// sizes of the side with more dimensions. A view of bytes has its shift.
  Slice,
  Reshape,
  ViewBytes,
  Reinterpret,
  Assert,
  /// Each has the condition. Only `Compute` joins the values of both branches.
  If,
  Else,
  EndIf,
  /// In: the lower and upper bound, the step and the first carried values. Out:
  /// the counter and the carried values, which are also the loop's results.
  /// `number` is a `LoopKind`.
  For,
  /// In: the next carried values.
  EndFor,
  /// Unless `in[0]` holds, if there is one.
  Jump,
  /// In: the sizes of the grid and the block. Loops over the blocks follow.
  Launch,
  /// In: three sizes, then all that the body takes from outside. Out: the ids.
  Threads,
  EndThreads,
  /// `number` is set if it orders only workgroup memory.
  Barrier,
  /// In: the offset, the width and the values. Out: the values, and whether
  /// they
  /// are valid. `number` is the mode.
  Shuffle,
  /// Combines `in[0]` over the block, or over each cluster of a warp.
  ReduceBlock,
  ReduceWarp,
  /// In: the row that the lane has read.
  LoadMatrix,
  /// In: the lane's parts of A, B and C.
  MultiplyMatrices,
  /// A warp meets, and its first lane runs up to `EndWarp` for all. They must
  /// agree on `in`.
  Warp,
  EndWarp,
  /// Like a store, but it lands only when it is awaited. A load just before it
  /// is the other half of the copy.
  StoreLater,
  Commit,
  /// `number` groups may stay in flight.
  Await,
  /// An op that has no meaning here. `number` indexes `Program::obstacles`.
  Stop,
  Return,
};

enum class LoopKind { Sequential, Parallel, MappedToThreads, MappedToBlocks };

struct Instruction {
  Code code;
  Registers in, out;
  Operation *op = nullptr;
  /// Of an access or an allocation: the memref's.
  MemRefType memref;
  OperatorId id = 0;
  int64_t number = 0;
  size_t target = 0;
  /// Of an access: its rank, the lanes of an element, and their type and bytes.
  unsigned rank = 0, lanes = 1, bytes = 0;
  Type scalar;
  /// Of an allocation.
  std::string name;
};

struct Program {
  std::vector<Instruction> instructions;
  size_t registerCount = 0;
  /// No instruction writes these. A null attribute is a value that is not
  /// defined.
  std::vector<std::pair<Register, TypedAttr>> constants;
  std::vector<Registers> arguments, results;
  func::FuncOp function;
  std::vector<std::string> obstacles;
};

/// The type and number of the scalars that a value or an element is made of.
std::pair<Type, unsigned> getScalars(Type type);

/// How many registers hold a value of this type.
size_t countRegisters(Type type);
unsigned getScalarBytes(Type scalar);
/// If not, as for `i1`, a memref pads each and a vector packs them.
bool fillsItsBytes(Type scalar);
bool isWorkgroupMemory(MemRefType type);
/// Whether it is a memref whose strides do not follow from its type and sizes.
bool hasOpenStrides(Type type);

/// Rewrites the function's module into the ops that `translate` knows. It gives
/// the obstacle if it fails.
std::optional<std::string> prepareForProof(func::FuncOp function);

Program translate(func::FuncOp function, OperatorTable &operators,
                  const ProofOptions &options);

} // namespace loopmap::equivalence

#endif // LOOPMAP_CORE_ANALYSIS_EQUIVALENCE_PROGRAM_H
