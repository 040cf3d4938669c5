//===- PtxLaunches.h - Launches that run as PTX ---------------------------===//
//
// The host code of an outlined function runs on the machine as any other does.
// Each of its `gpu.launch_func` ops hands the host's own buffers to the PTX
// interpreter, so the last stage of a comparison judges the code that ships.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_RUN_EXECUTE_PTXLAUNCHES_H
#define LOOPMAP_CORE_RUN_EXECUTE_PTXLAUNCHES_H

#include "core/run/execute/Emitter.h"
#include "core/run/ptx/Module.h"

namespace loopmap::execute {

/// The interpreter's side of one run.
struct PtxRun {
  ptx::Memory memory;
  ptx::Module module;
  uint64_t steps = 0, stepsLeft = steps;
  /// The threads and iterations that the launches had before they were PTX.
  /// None if their number may depend on the order of the threads.
  std::optional<uint64_t> work;
  /// If not, each argument has only the alignment of its elements.
  bool alignsArguments = false;
  /// Set if the run ended for a reason that is no fault of the kernel.
  std::optional<SkippedPtx> skipped;

  /// Returns whether the text can be run. If not, it sets `skipped`.
  bool load(StringRef text);
};

/// Whether the code in `module` asks more of its buffers than the alignment of
/// their elements, which then is its callers' duty.
bool asksForAlignment(ModuleOp module);

/// Whether the loops in `module` all say how often they run.
bool hasOnlyCountedLoops(ModuleOp module);

/// Has the machine run each `gpu.launch_func` as PTX.
void replaceKernelCalls(Emitter &emitter);

/// Those of `getMachineFunctions` that this needs.
Functions getPtxFunctions();

} // namespace loopmap::execute

#endif // LOOPMAP_CORE_RUN_EXECUTE_PTXLAUNCHES_H
