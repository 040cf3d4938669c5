//===- Reprint.h - A draft as an edit of the user's text ------------------===//

#ifndef LOOPMAP_CORE_FEATURES_EDITS_REPRINT_H
#define LOOPMAP_CORE_FEATURES_EDITS_REPRINT_H

#include "core/compile/transforms/Draft.h"
#include "core/text/source/ParsedUnit.h"

#include "llvm/ADT/StringSet.h"

#include <map>

namespace loopmap {

/// Prints drafts to fit the text around what they replace: with the user's
/// names, comments and blank lines, and no name that is taken there. An op that
/// has not changed keeps its very text.
class Reprinter {
public:
  Reprinter(const ParsedUnit &unit, unsigned release)
      : unit(unit), release(release) {}

  /// Drafts must come in the order of the text. It fails if an op has changed
  /// whose text only the user can write, such as a stand-in.
  LogicalResult add(Draft draft);
  /// For a draft of new ops alone, which leaves its written op as it is.
  void insertBefore(Draft draft);
  /// They can all be applied together.
  std::vector<TextEdit> takeEdits();

private:
  class Namer;

  llvm::StringSet<> &getNamesIn(Region *region);
  llvm::StringSet<> &getNamesOfFunction(Operation *inner);

  const ParsedUnit &unit;
  unsigned release;
  std::vector<TextEdit> insertions, replacements;
  /// For the results of nests that could not keep their names.
  std::vector<TextEdit> uses;
  DenseMap<Value, std::string> newNames;
  /// The blocks of a region share one scope of names.
  std::map<Region *, llvm::StringSet<>> namesInRegions;
  std::map<Operation *, llvm::StringSet<>> namesOfFunctions;
};

/// Writes the body of `scheduled` in the place of that of `function`, in the
/// same way. Nothing if some of its text could not be printed again.
std::optional<TextEdit> replaceFunction(const ParsedUnit &unit,
                                        Operation *function,
                                        Operation *scheduled, unsigned release);

} // namespace loopmap

#endif // LOOPMAP_CORE_FEATURES_EDITS_REPRINT_H
