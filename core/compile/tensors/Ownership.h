//===- Ownership.h - Which value must free each new buffer ----------------===//
//
// At any time, each new buffer has one owner, and all other names of it borrow
// from that. Its allocation is the first owner. A value that control flow
// passes on is one if it could outlive an owner that it would borrow from, and
// so is the result of a call whose callee may return a new buffer. Such a value
// owns a buffer on all paths, so no flag or address is tested at run time.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_COMPILE_TENSORS_OWNERSHIP_H
#define LOOPMAP_CORE_COMPILE_TENSORS_OWNERSHIP_H

#include "core/base/support/LLVM.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Dominance.h"
#include "llvm/ADT/SetVector.h"

namespace loopmap {

/// On a cast through which the user's code takes a tensor's buffer further than
/// its owner can be followed. No buffer behind it is freed.
inline constexpr StringLiteral givenAwayAttrName = "loopmap.given_away";

class Ownership {
public:
  /// `functions` have bodies, and must not change while this is asked.
  explicit Ownership(ArrayRef<func::FuncOp> functions);

  bool isOwner(Value buffer);
  /// Whether `use` passes a buffer to an owner, or to a caller that is one.
  bool isHandOver(OpOperand &use);
  /// The uses of `owner` and of all that borrow from it. Nothing if it may
  /// outlive them, or if the user frees it.
  std::optional<SmallVector<OpOperand *>> findUses(Value owner);
  /// Whether `use` passes on a new buffer without its rank, so that no value
  /// could own it.
  bool losesTrack(OpOperand &use);

private:
  struct Result {
    bool isOwned = false;
    /// If it is not, the numbers of the arguments that it may be a view of.
    llvm::SmallSetVector<unsigned, 2> lenders;
  };

  void addEdge(OpOperand &use, ArrayRef<Value> values);
  void addEdges(Operation *op);
  /// Null unless `value` comes from a call of one of the functions.
  Result *findResult(Value value);
  /// What `value` may be a view of, one step back.
  SmallVector<Value> getLenders(Value value);
  /// The same, all the way back to owners, arguments and foreign buffers.
  SmallVector<Value> findSources(Value value);
  bool mayEscape(OpOperand &use);
  void makeOwner(Value merge);
  bool decideMerge(Value merge);
  bool decideResult(OpOperand &returned);

  SymbolTableCollection symbols;
  DominanceInfo dominance;
  /// The operands that control flow passes on, and the values that they become.
  DenseMap<OpOperand *, SmallVector<Value, 2>> targets;
  llvm::MapVector<Value, SmallVector<OpOperand *, 2>> merges;
  DenseSet<Value> owningMerges;
  DenseMap<Operation *, SmallVector<Result, 1>> results;
};

/// The buffer behind the views that keep its pointer, so that freeing them
/// frees it.
Value peelFreeableViews(Value view);

} // namespace loopmap

#endif // LOOPMAP_CORE_COMPILE_TENSORS_OWNERSHIP_H
