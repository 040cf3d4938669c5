//===- CheckCallees.h - What a unit cannot see of its callees -------------===//

#ifndef LOOPMAP_CORE_DRIVER_CHECKCALLEES_H
#define LOOPMAP_CORE_DRIVER_CHECKCALLEES_H

#include "core/nest/Options.h"
#include "core/source/Parser.h"

namespace loopmap {

/// A unit holds only declarations of its callees. Where those of `callers` have
/// GPU ops, this reads the whole chunk, as `lower` does, and adds the refusals
/// that `findings` lacks.
void checkCallees(Parser &parser, const Document &document,
                  ArrayRef<const Unit *> callers, const PlanOptions &options,
                  std::vector<Finding> &findings);

} // namespace loopmap

#endif // LOOPMAP_CORE_DRIVER_CHECKCALLEES_H
