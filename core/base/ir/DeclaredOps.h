//===- DeclaredOps.h - What is known of an unregistered op ----------------===//
//
// An op of another project's dialect stays unregistered. What its TableGen or
// the user says of it is a mark on the op, so that each copy of it has that
// too.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_BASE_IR_DECLAREDOPS_H
#define LOOPMAP_CORE_BASE_IR_DECLAREDOPS_H

#include "core/base/support/LLVM.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/OpDefinition.h"

namespace loopmap {

/// It holds a `DeclaredOp`. On an upstream op that stands for one which acts
/// like it, it is the name of that one.
inline constexpr StringLiteral declaredAttrName = "loopmap.declared";

/// On a `gpu.barrier` of a later release whose `memfence` leaves out global or
/// workgroup memory. It says whether workgroup memory is still ordered.
inline constexpr StringLiteral narrowFenceAttrName = "loopmap.fences_workgroup";

struct DeclaredOp {
  enum class Kind : uint8_t {
    /// It touches no memory, and equal operands give all threads the same.
    Uniform,
    /// It touches no memory. It may still read a thread's id, as MLIR's pure
    /// ops may.
    Pure,
    /// Each result is the operand at its place.
    Identity,
    /// Its result is memory that the caller provides.
    Buffer,
    /// It reads an id or a size, as the upstream op `name` does.
    Register,
    /// It does to memory what `effects` say, and no more.
    Effects
  };
  enum Effect : int64_t { Reads = 1, Writes = 2 };

  /// What an identity promises of a result.
  struct Bounds {
    int64_t min = INT64_MIN, max = INT64_MAX, divisor = 1;
  };

  Kind kind = Kind::Pure;
  /// Of a buffer: the form of its text, a line break, and its name. Two of one
  /// op are apart if they have the same form and differ in name.
  StringRef name;
  /// Of a buffer: all that it says, but for its operands.
  StringRef text;
  /// By kind:
  ///   Pure      the operand that its result is a view of, if it is one
  ///   Identity  the fields of `Bounds` for each result, if it promises any
  ///   Buffer    its first operand that is a dynamic size, if it has them
  ///   Register  the dimension
  ///   Effects   those on each operand, and last those on any memory
  ArrayRef<int64_t> numbers;
  /// If its effect is on a slice: the operand that is the buffer, and then the
  /// offsets, sizes and strides. The next operands give the dynamic ones.
  ArrayRef<int64_t> slice;

  bool touchesNothing() const { return kind != Kind::Effects; }
  Bounds getBounds(unsigned result) const;
  void attachTo(Operation *op) const;
};

/// Nothing for a registered op, and for one of which nothing is known.
std::optional<DeclaredOp> findDeclaration(Operation *op);

inline bool isDeclaredAs(Operation *op, DeclaredOp::Kind kind) {
  std::optional<DeclaredOp> declared = findDeclaration(op);
  return declared && declared->kind == kind;
}

/// Whether `op` is declared to touch no memory, and makes numbers from numbers.
/// Outside a kernel it has no id to read, so loops around it may be rewritten.
bool isDeclaredArithmetic(Operation *op);

/// The operand that `value` is declared to be, or null.
Value getIdentitySource(Value value);

/// An op that loads a slice of a buffer as a tensor, or stores one.
struct DeclaredSlice {
  Value buffer, tensor;
  SmallVector<OpFoldResult> offsets, sizes, strides;
  /// The sizes, without the ones of 1 that the tensor drops.
  SmallVector<OpFoldResult> tensorSizes;
};
std::optional<DeclaredSlice> findDeclaredSlice(Operation *op);

/// Gives the result of `op` a type that the analyses know. `getWrittenType`
/// still has the one of its text.
void replaceWrittenType(Operation *op, Type type);
Type getWrittenType(Value value);

/// Takes the marks off IR that is to be printed.
void forgetDeclarations(Operation *root);

} // namespace loopmap

#endif // LOOPMAP_CORE_BASE_IR_DECLAREDOPS_H
