//===- KernelAnalysis.h - All that is known of one kernel -----------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_PLAN_KERNELANALYSIS_H
#define LOOPMAP_CORE_ANALYSIS_PLAN_KERNELANALYSIS_H

#include "core/analysis/facts/InlinedKernel.h"
#include "core/analysis/facts/Kernel.h"
#include "core/analysis/facts/ProgramFacts.h"
#include "core/analysis/plan/LaunchPlan.h"
#include "core/analysis/proof/Alignment.h"
#include "core/analysis/proof/Barriers.h"
#include "core/analysis/proof/Bounds.h"
#include "core/analysis/proof/Races.h"
#include "core/analysis/replay/SyncProof.h"

namespace loopmap {

/// The facts, the plan and the proofs of a nest or a launch. Rules, hovers and
/// the lowering all read this one account. The nests and the program's facts
/// must outlive it.
class KernelAnalysis {
public:
  /// Plans any nest. Entries that the mapping rules reject count as sequential.
  /// `memory` is what the nests before it in its launch have taken.
  KernelAnalysis(const LoopNest &nest, const PlanOptions &options,
                 ValueNames names, ProgramFacts &program,
                 const MemoryLedger *memory = nullptr);
  /// A launch without the `nests` in it, but with their `memory`.
  KernelAnalysis(gpu::LaunchOp launch, ArrayRef<LoopNest> nests,
                 const PlanOptions &options, ValueNames names,
                 ProgramFacts &program, const MemoryLedger *memory = nullptr);

  Kernel kernel;
  ProgramFacts &program;
  /// Set if the kernel's ops are not the user's own, but this copy's.
  const InlinedKernel *copy = nullptr;

  /// Null for a launch.
  const LaunchPlan *getPlan() const { return plan ? &*plan : nullptr; }
  const MemoryLedger &getMemory() const {
    return plan ? plan->memory : *memory;
  }
  const RaceReport &getRaces();
  const BoundsReport &getBounds();
  const BarrierReport &getBarriers();
  const AlignmentReport &getAlignment();
  const SyncReport &getSync();
  SyncProof &getReplays();

  /// What all that bears on one of the three proofs comes to.
  enum class Claim { RaceFree, InBounds, BarriersPass };
  struct Outcome {
    /// Of the first fault. Empty if none is found.
    StringRef witness;
    /// Why there may be others.
    const UnknownReason &doubt;
  };
  Outcome getOutcome(Claim claim);
  /// False for a function that a kernel out of sight may call.
  bool isWholeKernel() const;
  const ValueNames &getNames() const { return names; }
  /// The user's op that one of the kernel's is, or stands for.
  Operation *getWritten(Operation *op) const {
    return copy ? copy->getOriginal(op) : op;
  }
  /// `reason`, about the user's op, for its words.
  UnknownReason getWritten(UnknownReason reason) const;

private:
  ValueNames names;
  /// Each proof gets a copy.
  Budget budget;
  std::optional<LaunchPlan> plan;
  std::optional<MemoryLedger> memory;
  std::optional<RaceReport> races;
  std::optional<BoundsReport> bounds;
  std::optional<BarrierReport> barriers;
  std::optional<AlignmentReport> alignment;
  std::unique_ptr<SyncProof> replays;
  std::optional<SyncReport> sync;
  /// By claim.
  std::array<UnknownReason, 3> doubts;
};

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_PLAN_KERNELANALYSIS_H
