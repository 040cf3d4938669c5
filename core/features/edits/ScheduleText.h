//===- ScheduleText.h - Schedules of ops on tensors, as edits -------------===//

#ifndef LOOPMAP_CORE_FEATURES_EDITS_SCHEDULETEXT_H
#define LOOPMAP_CORE_FEATURES_EDITS_SCHEDULETEXT_H

#include "core/text/source/ParsedUnit.h"

namespace loopmap {

/// Gives the linalg op a `loopmap.schedule` of this value, below a comment with
/// the reasons. Empty if the op is written in the generic form.
std::vector<TextEdit> setScheduleAttr(const ParsedUnit &unit, Operation *op,
                                      StringRef value,
                                      ArrayRef<std::string> reasons);

} // namespace loopmap

#endif // LOOPMAP_CORE_FEATURES_EDITS_SCHEDULETEXT_H
