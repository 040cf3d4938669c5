//===- Tensors.h - The pipeline's first step, for code on tensors ---------===//

#ifndef LOOPMAP_CORE_FEATURES_PIPELINE_TENSORS_H
#define LOOPMAP_CORE_FEATURES_PIPELINE_TENSORS_H

#include "core/features/pipeline/Pipeline.h"

namespace loopmap {

/// Whether the function that is or holds `op` must be bufferized before the
/// options can make its kernels.
bool needsBufferization(Operation *op, const PlanOptions &options);

/// Bufferizes the functions of the run's scope that need it. Each keeps its op
/// and its arguments, and takes the place of its ops in the scope.
LogicalResult bufferizeScope(PipelineRun &run);

/// Reports each function of the scope that needs bufferization, where the run
/// has none.
LogicalResult reportKeptTensors(PipelineRun &run);

/// Decides where the buffers lie that have taken the place of tensors, once the
/// run knows its nests.
void placeBuffers(PipelineRun &run);

/// What the pipeline makes of some functions on tensors before it lowers them.
/// It works on a copy of their module, whose ops have the user's locations and
/// whose values have the user's names.
class ScheduledCopy {
public:
  /// `reporter` gets what stays on the CPU, and any failure.
  ScheduledCopy(ArrayRef<Operation *> functions, const PlanOptions &options,
                Reporter &reporter,
                Signatures signatures = Signatures::Converted);

  /// The copies of the functions. Empty after a failure.
  ArrayRef<Operation *> getScope() const { return scope; }
  /// It has no drafts, and its `left` may only be counted.
  const Schedule &getSchedule() const { return schedule; }
  ProgramFacts &getProgram() { return *program; }

private:
  OwningOpRef<Operation *> module;
  SmallVector<Operation *> scope;
  Schedule schedule;
  std::optional<ProgramFacts> program;
};

} // namespace loopmap

#endif // LOOPMAP_CORE_FEATURES_PIPELINE_TENSORS_H
