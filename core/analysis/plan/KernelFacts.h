//===- KernelFacts.h - Kernels of every form ------------------------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_PLAN_KERNELFACTS_H
#define LOOPMAP_CORE_ANALYSIS_PLAN_KERNELFACTS_H

#include "core/analysis/facts/ProgramFacts.h"
#include "core/analysis/plan/KernelAnalyses.h"

namespace loopmap {

/// A nest, a gpu.launch or a function, as the user wrote it.
struct SourceKernel {
  Operation *root;
  /// Of those very ops. Null for a function.
  KernelAnalysis *written = nullptr;
  /// What the proofs read: one for each launch, with the callees inlined. They
  /// repeat for each further size of warp that its targets have.
  SmallVector<KernelAnalysis *, 1> instances;
  /// Whether it is launched in more ways than are looked at.
  bool hasMoreSites = false;
  size_t launches = 1;

  /// Null unless it is a nest.
  const LaunchPlan *getPlan() const {
    return written ? written->getPlan() : nullptr;
  }
};

class KernelFacts {
public:
  /// A function that is launched from more places is not proven.
  static constexpr size_t maxSites = 64;

  /// Of the nests that were `found` in `scope`, the launches there, and the
  /// functions of `scope` that are kernels.
  KernelFacts(ArrayRef<Operation *> scope, FoundNests found,
              const PlanOptions &options, const ValueNames &names,
              ProgramFacts &program);

  /// The innermost kernel that is or holds `op`, or null.
  const SourceKernel *findAround(Operation *op) const;

  /// Set by a caller that keeps these facts for longer than the program's.
  std::unique_ptr<ProgramFacts> ownedProgram;
  KernelAnalyses analyses;
  /// The nests, then the launches, then the functions.
  std::vector<SourceKernel> kernels;

private:
  struct Copied {
    std::unique_ptr<InlinedKernel> copy;
    std::unique_ptr<KernelAnalyses> code;
  };

  KernelAnalyses &analyzeCopy(std::unique_ptr<InlinedKernel> copy,
                              const PlanOptions &options,
                              const ValueNames &names, ProgramFacts &program);

  std::vector<Copied> copies;
  ChosenMappings chosen;
};

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_PLAN_KERNELFACTS_H
