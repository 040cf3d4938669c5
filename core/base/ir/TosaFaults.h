//===- TosaFaults.h - Ways around the faults of MLIR 22's TOSA ------------===//

#ifndef LOOPMAP_CORE_BASE_IR_TOSAFAULTS_H
#define LOOPMAP_CORE_BASE_IR_TOSAFAULTS_H

#include "core/base/support/LLVM.h"

#include "mlir/IR/Operation.h"

namespace loopmap {

/// Runs `convert`, which takes the TOSA ops in `root` to linalg by MLIR's
/// passes, and mends where those part from TOSA's specification:
///
/// - Casts, sums and products of constants are folded wrongly, as is a negation
/// of a negation.
/// - A maximum starts from the lowest finite float, and so never is -infinity
/// or, where NaNs are ignored, NaN.
/// - An integer `tosa.resize` rounds a negative position up.
/// - `tosa.rescale` takes an unsigned zero point for signed, unless it is a
/// constant.
/// - Some tiles and reductions of dynamic size become invalid ops.
LogicalResult convertTosaSoundly(Operation *root,
                                 function_ref<LogicalResult()> convert);

} // namespace loopmap

#endif // LOOPMAP_CORE_BASE_IR_TOSAFAULTS_H
