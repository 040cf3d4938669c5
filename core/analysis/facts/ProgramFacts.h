//===- ProgramFacts.h - What is known across functions --------------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_FACTS_PROGRAMFACTS_H
#define LOOPMAP_CORE_ANALYSIS_FACTS_PROGRAMFACTS_H

#include "core/analysis/facts/FunctionSummary.h"
#include "core/analysis/facts/LaunchSlice.h"

#include "mlir/IR/SymbolTable.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringMap.h"

#include <unordered_map>

namespace loopmap {

/// What a unit is told of the rest of its document. It holds no IR, so any
/// thread may read it.
struct LinkedFacts {
  struct Launch {
    std::shared_ptr<const PackedLaunch> slice;
    /// What is passed to the function that holds it.
    PassedArguments host;
  };

  /// The functions that it names, and whose bodies it lacks.
  std::vector<std::shared_ptr<const LinkedFunction>> functions;
  /// The rest is about the unit's own function, which has this path.
  std::string path;
  PassedArguments arguments;
  std::vector<Launch> launches;
  bool isCalled = false;
  /// Whether another unit registers memory.
  bool hasRegistrations = false;
};

/// Who calls and launches what, what callees do, and what callers pass. Each
/// answer is worked out when it is first asked for, from the IR as it is then.
/// What is out of sight is unknown.
class ProgramFacts {
public:
  /// Only what `sight` holds is looked at: a module, or in a function pass that
  /// function, since other threads may be rewriting the rest.
  explicit ProgramFacts(Operation *sight) : sight(sight) {}
  /// For the module of a unit. `locate` says where a linked launch is written.
  ProgramFacts(Operation *sight, std::shared_ptr<const LinkedFacts> linked,
               function_ref<Location(size_t)> locate);
  ProgramFacts(const ProgramFacts &) = delete;
  ~ProgramFacts();

  Operation *getSight() const { return sight; }
  /// The symbol that `user` names. Null if it is not in sight.
  Operation *lookUp(Operation *user, SymbolRefAttr name);
  /// Null if `op` is no call or launch of a function in sight.
  Operation *resolve(Operation *op);
  /// The calls of `function` that are in sight. They are found once, so code
  /// that erases calls must not ask.
  ArrayRef<Operation *> getCalls(Operation *function);
  /// The functions that the code in `roots` calls, directly or not.
  SetVector<Operation *> findReachable(ArrayRef<Operation *> roots);
  /// Adds a copy of `original` after it, and renames it if its name is taken.
  void insertAfter(Operation *original, Operation *copy);

  /// Of what `op` calls. Empty if it is no call.
  const CalleeSummary &summarize(Operation *op);
  const CalleeSummary &summarizeFunction(Operation *function);
  /// Null unless the body of `function` is in another unit, and could be read.
  const LinkedFunction *findLinked(Operation *function);
  /// Whether `use` is an operand of a call whose callees deallocate it.
  bool frees(OpOperand &use);

  /// Puts what callers pass on the arguments of the functions in sight, for as
  /// long as this object lives. `mayAlias` and `getOverlap` read it there, also
  /// in drafts and slices, so call this before anything asks them.
  void markArguments();

  /// Whether `op` is a function that is checked as a kernel: one that is
  /// launched or marked so, or that needs a kernel and is never called.
  bool isKernel(Operation *op);
  /// Whether it is a `gpu.func`, or reads ids outside all nests and launches.
  bool needsKernel(Operation *function);
  /// The launches of `kernel`. Those of other units belong to this object. One
  /// that cannot be read is null, and says nothing of the kernel.
  SmallVector<Operation *, 1> getSites(Operation *kernel);
  /// A copy of one of those, with what its operands come from.
  SlicedLaunch sliceSite(Operation *site, const ValueNames &names);
  /// Whether code outside `function` may register memory.
  bool registersElsewhere(Operation *function);

private:
  bool seesSymbols() const { return sight->hasTrait<OpTrait::SymbolTable>(); }
  bool isLinkedTo(Operation *function) const;
  void survey();
  void addUnreadSites();
  void summarizeAll();

  Operation *sight;
  SymbolTableCollection symbols;
  std::unordered_map<Operation *, CalleeSummary> summaries;
  bool isSummarizing = false, isSurveyed = false, isMarked = false;
  /// The functions whose marks this object has to take off.
  DenseSet<Operation *> marked;
  /// The functions that another calls.
  DenseSet<Operation *> called;
  /// By the function that they name.
  DenseMap<Operation *, SmallVector<Operation *, 1>> calls, sites;
  SmallVector<Operation *> registrations;

  std::shared_ptr<const LinkedFacts> linked;
  llvm::StringMap<const LinkedFunction *> linkedFunctions;
  SmallVector<Location, 0> linkedPlaces;
  std::vector<SlicedLaunch> linkedSites;
};

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_FACTS_PROGRAMFACTS_H
