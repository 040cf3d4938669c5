//===- Effects.h - What ops do to memory, buffer by buffer ----------------===//

#ifndef LOOPMAP_CORE_FACTS_EFFECTS_H
#define LOOPMAP_CORE_FACTS_EFFECTS_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Operation.h"

namespace loopmap {
using namespace mlir;

/// A read or a write of some part of a buffer.
struct BufferEffect {
  Operation *op;
  /// The buffer behind all views. Null if it may be any.
  Value buffer;
  bool writes;
};

struct EffectSummary {
  /// Those of buffers that the op allocates and keeps to itself are left out.
  SmallVector<BufferEffect, 2> effects;
  /// Whether running the op twice differs from running it once for a reason
  /// other than `effects`: it prints, asserts or gives out an allocation.
  bool hasOtherEffects = false;

  bool mustRunOnce() const;
};

/// The effects of `op` and of all that it holds. An op whose effects are not
/// declared reads and writes everything. Barriers count as no effect.
EffectSummary summarizeEffects(Operation *op);

Value getUnderlyingBuffer(Value view);
/// Whether `buffer` is the result of a memref.alloc or memref.alloca.
bool isAllocation(Value buffer);

/// Whether `op` names a global of which host and kernel must see one copy.
/// Outlining makes another, which suits only constants and workgroup memory.
bool needsHostsGlobal(Operation *op);

enum class ArgumentAliasing { Possible, None };

/// Either buffer may be null, for any buffer.
bool mayAlias(Value a, Value b, ArgumentAliasing arguments);

bool isWorkgroupMemory(Type type);
MemRefType getWorkgroupType(ArrayRef<int64_t> shape, Type element);

/// The bytes that a value takes in device memory; for a memref, the bytes of
/// its elements. Nothing if that is dynamic or unknown.
std::optional<int64_t> getSizeInBytes(Type type);

/// The threads that must all run an op together.
enum class Collective { None, Warp, Block };
Collective getCollective(Operation *op);

} // namespace loopmap

#endif // LOOPMAP_CORE_FACTS_EFFECTS_H
