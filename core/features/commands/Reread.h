//===- Reread.h - Reads edited text before anybody gets it ----------------===//

#ifndef LOOPMAP_CORE_FEATURES_COMMANDS_REREAD_H
#define LOOPMAP_CORE_FEATURES_COMMANDS_REREAD_H

#include "core/text/source/Parser.h"

namespace loopmap {

/// Why MLIR would reject the text of `unit` after `edits`, which index it.
/// Nothing if it would not, or if that text cannot be judged alone.
std::optional<std::string> findRejection(Parser &parser, const ParsedUnit &unit,
                                         ArrayRef<TextEdit> edits,
                                         unsigned release);

} // namespace loopmap

#endif // LOOPMAP_CORE_FEATURES_COMMANDS_REREAD_H
