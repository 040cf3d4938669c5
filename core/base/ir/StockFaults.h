//===- StockFaults.h - Ways around the miscompiles of MLIR 22 -------------===//

#ifndef LOOPMAP_CORE_BASE_IR_STOCKFAULTS_H
#define LOOPMAP_CORE_BASE_IR_STOCKFAULTS_H

#include "core/base/support/LLVM.h"

#include "mlir/IR/Operation.h"

namespace loopmap {

/// What `--canonicalize` does, without the patterns that change a result. Use
/// this in place of that pass, wherever the user's own ops may still stand.
void canonicalizeSoundly(Operation *root);

/// MLIR counts the trips of an scf.for in the counter's own type, and deletes
/// or unrolls the loop by that count. Where it may overflow, this counts in
/// `index`:
///
///   scf.for %i = %a to %b step %s : i8  =>  scf.for %wide = %a' to %b' step
///   %s'
///                                             %i = arith.index_cast %wide
void widenNarrowLoops(Operation *root);

/// MLIR lowers an scf.index_switch by the low 32 bits of its argument and its
/// cases. This makes the cases 0, 1, ..., and selects among them first.
void renumberSwitchCases(Operation *root);

/// MLIR's lowering takes a masked lane of a `maximumf` or `minimumf` for the
/// float next to zero. This puts an infinity there, and drops the mask.
void unmaskFloatExtremes(Operation *root);

/// MLIR's lowering says that no address computation wraps as unsigned, which
/// makes a negative stride poison. Ask before it, and mend after it.
bool mayHaveNegativeStrides(Operation *root);
void allowNegativeStrides(Operation *root);

} // namespace loopmap

#endif // LOOPMAP_CORE_BASE_IR_STOCKFAULTS_H
