//===- Reread.cpp - Reads edited text before anybody gets it --------------===//

#include "core/features/commands/Reread.h"

using namespace loopmap;

std::optional<std::string> loopmap::findRejection(Parser &parser,
                                                  const ParsedUnit &unit,
                                                  ArrayRef<TextEdit> edits,
                                                  unsigned release) {
  // Out of its dump, a fragment would lack its symbols.
  if (edits.empty() || unit.getLayout().isFragment)
    return std::nullopt;
  auto findFaults = [&](const std::string &text) {
    Document document(text);
    return parser.parseChunk(document, {0, text.size()}).getObstacles(release);
  };
  std::vector<Finding> faults = findFaults(applyEdits(unit.getText(), edits));
  if (faults.empty() || !findFaults(unit.getText().str()).empty())
    return std::nullopt;
  return faults.front().message;
}
