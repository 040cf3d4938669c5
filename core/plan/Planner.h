//===- Planner.h - The state shared by the steps of planning --------------===//

#ifndef LOOPMAP_CORE_PLAN_PLANNER_H
#define LOOPMAP_CORE_PLAN_PLANNER_H

#include "core/facts/Divergence.h"
#include "core/facts/Effects.h"
#include "core/facts/Ranges.h"
#include "core/plan/Team.h"

namespace loopmap {

/// Why a team cannot run something. The planner answers by running loops
/// sequentially, which needs no cooperation, and tries again.
struct Setback {
  Operation *op;
  /// Completes "runs sequentially, since ...".
  std::string reason;
  /// The loop to give up first. If null, those in the body being planned.
  const Loop *loop = nullptr;
  /// Whether it may be enough to stop spreading over blocks.
  bool isAcrossBlocks = false;
};
using Outcome = std::optional<Setback>;

/// An effect, and which threads of a team have it.
struct TeamEffect : BufferEffect {
  enum class Who { Leader, AllAlike, EachItsOwn };
  Who who;
};

/// The effects of some code: all of them, and those after its last barrier.
struct TeamEffects {
  SmallVector<TeamEffect> all, pending;

  void add(ArrayRef<BufferEffect> effects, TeamEffect::Who who);
  void addInner(const TeamEffects &inner);
};

class Planner {
public:
  Planner(LaunchPlan &plan, const PlanOptions &options,
          const ValueNames &names);
  void run();

private:
  // Loops, in LaunchPlan.cpp.
  Outcome planLoop(const Loop &loop, const Team &outer, TeamEffects &effects);
  void planAlone(Operation *op);
  void setCoverage(const Loop &loop, Axis &axis);
  void narrowTeam(const Loop &loop, LoopPlan &loopPlan, Team &team);
  void checkCollectives(const Loop &loop, const LoopPlan &loopPlan,
                        const Team &team);
  void checkKeptLoops();
  Processor getProcessor(const Loop &loop, unsigned dim) const;
  bool demote(const Loop &within, const Setback &setback);
  void findTeamOps();
  Team getWholeTeam() const;
  bool keepsUniform(Operation *op, const Team &team);

  // In ReductionPlan.cpp and ExistingLaunch.cpp.
  Outcome planReduction(const Loop &loop, const Team &outer,
                        LoopPlan &loopPlan);
  void planExistingLaunch();

  // In WorkgroupMemory.cpp.
  /// The attribution that would stand for an allocation.
  static SharedBuffer getAttribution(Operation *allocation);
  void planWorkgroupMemory();
  void planPrivateBuffer(Operation *allocation);
  void planOuterBuffer(Value view, Operation *user);

  // Bodies, in BodyPlan.cpp.
  class BodyPlanner;
  Outcome planBody(Block &block, const Team &team, TeamEffects &effects);
  /// Workgroup memory of `slots` values. Nothing if they do not fit there.
  std::optional<MemRefType> getScratchType(Type element, int64_t slots) const;
  bool fitsSharedMemory(int64_t bytes) const;
  int64_t getMaxThreads() const;
  bool needsBarrierBetweenIterations(const TeamEffects &effects) const;

  LaunchPlan &plan;
  const LoopNest &nest;
  const PlanOptions &options;
  const ValueNames &names;
  RangeAnalysis ranges;
  /// Values by which the user's own code tells the lanes of a warp apart.
  Divergence laneValues;
  std::optional<Divergence> threadValues;
  /// Ops that are or hold a distributed loop, and those that are or hold code
  /// written for all lanes. A leader cannot run either alone.
  DenseSet<Operation *> distributing, perLane;
  DenseMap<std::pair<const Loop *, unsigned>, std::string> demotions;
};

} // namespace loopmap

#endif // LOOPMAP_CORE_PLAN_PLANNER_H
