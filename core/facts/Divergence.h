//===- Divergence.h - Values that differ among threads --------------------===//

#ifndef LOOPMAP_CORE_FACTS_DIVERGENCE_H
#define LOOPMAP_CORE_FACTS_DIVERGENCE_H

#include "mlir/IR/Operation.h"

namespace loopmap {
using namespace mlir;

/// The values computed from a thread's identity, or from values added later.
class Divergence {
public:
  enum class Scope { Warp, Block };

  /// Starts from the ops in `code` whose results differ within `scope`, and
  /// from the thread ids of `code` if it is a launch.
  Divergence(Operation *code, Scope scope);

  void add(Value value);
  bool differs(Value value) const { return values.contains(value); }
  bool hasDifferingOperand(Operation *op) const;
  /// Whether threads may take different ways through `op`.
  bool divertsControl(Operation *op) const;
  bool empty() const { return values.empty(); }

private:
  Scope scope;
  DenseSet<Value> values;
};

/// The values that decide which regions of `op` run, and how often. For an op
/// without regions, all its operands.
SmallVector<Value> getControlOperands(Operation *op);

} // namespace loopmap

#endif // LOOPMAP_CORE_FACTS_DIVERGENCE_H
