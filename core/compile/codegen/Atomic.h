//===- Atomic.h - An atomic update of any kind and width ------------------===//

#ifndef LOOPMAP_CORE_COMPILE_CODEGEN_ATOMIC_H
#define LOOPMAP_CORE_COMPILE_CODEGEN_ATOMIC_H

#include "core/base/support/LLVM.h"

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"

namespace loopmap {

/// A `memref.atomic_rmw` or a `memref.generic_atomic_rmw`.
struct Atomic {
  explicit Atomic(Operation *op);

  Type getType() const { return buffer.getType().getElementType(); }
  /// Computes the value that replaces `old`.
  Value update(ImplicitLocOpBuilder &b, Value old) const;
  Value getElementPointer(ImplicitLocOpBuilder &b,
                          const LLVMTypeConverter &converter) const;
  /// The op itself if LLVM has an instruction for it, or else a loop that
  /// compares and swaps. Gives the old value.
  Value write(ImplicitLocOpBuilder &b,
              const LLVMTypeConverter &converter) const;

  Operation *op;
  TypedValue<MemRefType> buffer;
  ValueRange indices;
};

} // namespace loopmap

#endif // LOOPMAP_CORE_COMPILE_CODEGEN_ATOMIC_H
