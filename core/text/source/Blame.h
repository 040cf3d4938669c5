//===- Blame.h - Which op an error of MLIR is about -----------------------===//
//
// MLIR parses a text with stand-ins and guessed types, so not each of its
// errors is the user's.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_TEXT_SOURCE_BLAME_H
#define LOOPMAP_CORE_TEXT_SOURCE_BLAME_H

#include "core/text/recovery/StandIns.h"
#include "core/text/source/Attempt.h"

namespace loopmap {

class Blame {
public:
  /// A fragment is a part of a module, as a dump of one function is.
  Blame(const SyntaxTree &tree, const StandIns &standIns, bool isFragment)
      : tree(tree), standIns(standIns), isFragment(isFragment) {}

  /// An unfinished op takes in the start of the next, so the error's own place
  /// may mislead. It is the first op that the parser did not get past.
  const Statement *findCulprit(const Attempt &attempt,
                               const SyntaxError &error) const;
  /// Whether MLIR took what is plainly the next op for the rest of `statement`.
  bool isPastEnd(const Statement &statement, size_t offset) const;
  /// A fault in a signature or a module leaves too little to go on with.
  bool isInFunction(const Statement &statement) const;

  /// Whether the op can stay as it is, since the verifier only misses something
  /// that is out of its sight.
  bool isTolerated(const SyntaxError &error) const;
  /// Whether an error in a known op may be there only because something else
  /// was not understood. `op` is null for an error of the parser.
  bool restsOnGuess(const Statement &statement, Operation *op) const;
  /// Whether an unknown op around `user` mentions the value that is named at
  /// `offset`.
  bool mayBeDefinedAround(const Statement &user, size_t offset) const;
  /// The op that defines the value at `offset`, if it would give that the type
  /// `wanted` once it is typed to its end.
  const Statement *findUnfinishedDefinition(size_t offset,
                                            StringRef wanted) const;

private:
  const SyntaxTree &tree;
  const StandIns &standIns;
  bool isFragment;
};

} // namespace loopmap

#endif // LOOPMAP_CORE_TEXT_SOURCE_BLAME_H
