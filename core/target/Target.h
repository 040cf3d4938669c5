//===- Target.h - GPUs and their limits -----------------------------------===//

#ifndef LOOPMAP_CORE_TARGET_TARGET_H
#define LOOPMAP_CORE_TARGET_TARGET_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <array>

namespace loopmap {

using Dim3 = std::array<int64_t, 3>;

struct Target {
  llvm::StringRef name;
  bool isNvidia;
  int64_t warpSize;
  int64_t maxThreads;
  Dim3 maxBlock;
  Dim3 maxGrid;
  /// Static workgroup memory of one block, in bytes.
  int64_t maxSharedMemory;

  /// What one multiprocessor holds. Zero on AMD targets.
  int64_t warpsPerSM = 0;
  int64_t blocksPerSM = 0;
  int64_t sharedMemoryPerSM = 0;
};

llvm::ArrayRef<Target> getTargets();
const Target &getDefaultTarget();
/// Null if there is none of this name.
const Target *findTarget(llvm::StringRef name);

} // namespace loopmap

#endif // LOOPMAP_CORE_TARGET_TARGET_H
