//===- Launch.h - Runs a kernel's PTX on the CPU --------------------------===//
//
// The interpreter gives a kernel no more than PTX promises. Address spaces are
// apart, each access is checked for bounds and alignment, fresh registers and
// memory hold garbage, and the lanes of a warp keep step only where they meet.
// Clusters of blocks run one after another, from the last to the first.
//
// It needs only the C++ library, since the tests' mock of the CUDA driver
// holds it too.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_RUN_PTX_LAUNCH_H
#define LOOPMAP_CORE_RUN_PTX_LAUNCH_H

#include "core/run/ptx/Module.h"

#include <functional>

namespace loopmap::ptx {

class WarpCounter;

struct Launch {
  const Module *module = nullptr;
  const Function *kernel = nullptr;
  /// No size is 0.
  std::array<unsigned, 3> grid{}, block{};
  size_t dynamicSharedBytes = 0;
  /// Laid out as the kernel's `parameters` say.
  std::vector<char> parameters;
  /// Gets the format of each `printf`. May be empty.
  std::function<void(std::string_view)> onPrint;
  /// May be null. Counting makes a run many times slower.
  WarpCounter *counter = nullptr;
  /// The blocks that run together. It divides the grid.
  std::array<unsigned, 3> cluster{1, 1, 1};
  /// A cluster that has not ended after so many steps is `Unfinished` when they
  /// run out, and not just one of too many.
  uint64_t longClusterSteps = UINT64_MAX;
};

/// Each instruction of each thread takes one from `stepsLeft`. A launch that is
/// on course to need more ends early, as `TooLarge`.
std::optional<Fault> runLaunch(const Launch &launch, Memory &memory,
                               uint64_t &stepsLeft);

} // namespace loopmap::ptx

#endif // LOOPMAP_CORE_RUN_PTX_LAUNCH_H
