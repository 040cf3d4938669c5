//===- InlinedKernel.h - Any kernel, with its callees inlined -------------===//
//
// The analyses read a nest or a gpu.launch that holds all its code. A kernel of
// another form is copied into that one. The user's IR does not change.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_FACTS_INLINEDKERNEL_H
#define LOOPMAP_CORE_ANALYSIS_FACTS_INLINEDKERNEL_H

#include "core/analysis/facts/ProgramFacts.h"
#include "core/analysis/nest/LoopNest.h"

namespace loopmap {

class InlinedKernel {
public:
  /// Of a nest or a launch, with what its operands come from.
  InlinedKernel(Operation *root, ProgramFacts &program);
  /// Of a function, as a gpu.launch. Its sizes and arguments are those of
  /// `site`, which `ProgramFacts` gave and may be null. `warpSize` is one of
  /// its `getDeclaredWarpSizes`.
  InlinedKernel(Operation *function, Operation *site, int64_t warpSize,
                const PlanOptions &options, const ValueNames &names,
                ProgramFacts &program);

  /// Whether a copy would show more than `root` does.
  static bool isNeeded(Operation *root, ProgramFacts &program);

  Operation *getRoot() const { return root; }
  /// Null unless it is of a function that is launched.
  Operation *getSite() const { return site; }
  /// What stands for the arguments of a function.
  ArrayRef<Value> getArguments() const { return passed; }
  /// Whether some size of the launch is said nowhere.
  bool hasOpenShape() const { return isOpen; }
  bool hasOpenGrid() const { return isGridOpen; }

  /// What comes from the site gives the site.
  Operation *getOriginal(Operation *op) const;
  /// Null for a value that is not written in sight.
  Value getOriginal(Value value) const;
  /// The written calls through which `op` is reached, innermost first.
  SmallVector<Operation *> getCalls(Operation *op) const;
  std::string getName(Value value, const ValueNames &written) const;

private:
  /// A copy's location holds the number of one of these.
  struct Origin {
    Operation *op;
    Value argument;
    /// The origin of the call that it was inlined at.
    std::optional<size_t> call;
  };

  Location addOrigin(Origin origin);
  std::optional<size_t> findOrigin(Location location) const;
  void addOrigins(const IRMapping &copies, std::optional<size_t> call);
  SmallVector<Value> inlineBody(OpBuilder &builder, Operation *function,
                                ValueRange arguments, TypeRange results,
                                std::optional<size_t> call);
  void inlineCalls(ProgramFacts &program);
  void raise(int64_t warpSize);
  SmallVector<Value> addLaunch(OpBuilder &builder, FunctionOpInterface function,
                               const ValueNames &names, ProgramFacts &program);
  void setShape(Operation *function, const PlanOptions &options);

  OwningOpRef<Operation *> holder;
  Operation *root = nullptr, *site = nullptr;
  bool isOpen = false, isGridOpen = false;
  std::vector<Origin> origins;
  SmallVector<Value> passed;
  /// Names that go before those of the originals.
  DenseMap<Value, std::string> aliases;
};

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_FACTS_INLINEDKERNEL_H
