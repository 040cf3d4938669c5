//===- Insertion.h - New lines of IR in a user's text ---------------------===//

#ifndef LOOPMAP_CORE_SOURCE_INSERTION_H
#define LOOPMAP_CORE_SOURCE_INSERTION_H

#include "core/source/ParsedUnit.h"

#include "llvm/ADT/StringSet.h"

namespace loopmap {

/// How the lines around an offset are laid out.
struct LineStyle {
  StringRef indent, ending;
  /// Whether only blanks stand before the offset on its line.
  bool startsLine;

  static LineStyle at(StringRef text, size_t offset);
};

/// Puts `lines` before `op`, with its indentation.
TextEdit insertBefore(const ParsedUnit &unit, Operation *op,
                      ArrayRef<std::string> lines);

/// Makes names for new values that no value of the same function has.
class NameMaker {
public:
  explicit NameMaker(const ParsedUnit &unit) : unit(unit) {}

  /// `%i_tile` for `%i` and `tile`, or `%c8` for no value and `c8`.
  std::string make(Operation *near, Value base, StringRef suffix);

private:
  const ParsedUnit &unit;
  DenseMap<Operation *, llvm::StringSet<>> takenByFunction;
};

} // namespace loopmap

#endif // LOOPMAP_CORE_SOURCE_INSERTION_H
