//===- LowerUnit.h - Replaces nests with launches -------------------------===//

#ifndef LOOPMAP_CORE_LOWERING_LOWERUNIT_H
#define LOOPMAP_CORE_LOWERING_LOWERUNIT_H

#include "core/rules/Check.h"

namespace loopmap {
struct LoopNest;

/// Lowers the nests in `scope`, or else in all of a valid unit. If the report
/// has an error, the lowering was refused and the module is of no use.
/// Afterwards the unit's ranges and names no longer describe its module.
///
/// A copied op keeps its location. What stands for an induction variable takes
/// that variable's location, and all else that of the loop or op it serves.
UnitReport lowerUnit(const ParsedUnit &unit, const PlanOptions &options,
                     ArrayRef<Operation *> scope = {});

/// Lowers the nests in `scope` without running the rules, for IR that has no
/// text and has been checked. Emits an error if it fails.
LogicalResult lowerNests(ArrayRef<Operation *> scope,
                         const PlanOptions &options);

/// The edits that replace one checked nest with its kernel.
std::optional<Fix> rewriteNest(const ParsedUnit &unit, const LoopNest &nest,
                               const PlanOptions &options);

} // namespace loopmap

#endif // LOOPMAP_CORE_LOWERING_LOWERUNIT_H
