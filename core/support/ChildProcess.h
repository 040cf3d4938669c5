//===- ChildProcess.h - Work that may crash or never end ------------------===//
//
// A child never outlives this process, however that ends.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_SUPPORT_CHILDPROCESS_H
#define LOOPMAP_CORE_SUPPORT_CHILDPROCESS_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/raw_ostream.h"

#include <chrono>
#include <functional>
#include <string>

namespace loopmap {

struct ChildLimits {
  std::chrono::seconds time{60};
  /// Polled while the child runs. May be empty.
  std::function<bool()> isCancelled;
};

struct ChildResult {
  enum class Ending { Returned, Crashed, TimedOut, Cancelled };

  Ending ending = Ending::Returned;
  /// What the job wrote, however it ended.
  std::string output;
  /// For a crash: the signal, or the first line of LLVM's fatal error.
  std::string cause;
};

/// Runs `job` in a copy of this process, in which every address keeps its
/// meaning. Only the calling thread is copied, so no other thread may be using
/// the MLIR context that the job uses. The stream is unbuffered.
ChildResult runInChild(llvm::function_ref<void(llvm::raw_ostream &)> job,
                       const ChildLimits &limits);

/// Runs the program at the path `command[0]`, which reads `input` on standard
/// input or as the file `/dev/stdin`. Its output includes its standard error.
/// A status other than 0 counts as a crash.
ChildResult runProgram(llvm::ArrayRef<llvm::StringRef> command,
                       llvm::StringRef input, const ChildLimits &limits);

} // namespace loopmap

#endif // LOOPMAP_CORE_SUPPORT_CHILDPROCESS_H
