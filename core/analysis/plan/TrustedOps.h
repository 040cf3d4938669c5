//===- TrustedOps.h - The declared meanings behind a proof ----------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_PLAN_TRUSTEDOPS_H
#define LOOPMAP_CORE_ANALYSIS_PLAN_TRUSTEDOPS_H

#include "core/base/support/LLVM.h"

#include "mlir/IR/Operation.h"

#include <string>

namespace loopmap {

/// What is taken on trust of other projects' ops in `kernel`, and of those that
/// give it values. One op may be named several times.
SmallVector<std::string> describeTrustedOps(Operation *kernel);

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_PLAN_TRUSTEDOPS_H
