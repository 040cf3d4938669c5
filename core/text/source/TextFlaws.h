//===- TextFlaws.h - Faults that show without a parse ---------------------===//

#ifndef LOOPMAP_CORE_TEXT_SOURCE_TEXTFLAWS_H
#define LOOPMAP_CORE_TEXT_SOURCE_TEXTFLAWS_H

#include "core/text/source/Blame.h"

#include "llvm/ADT/StringSet.h"

namespace loopmap {

/// Finds the faults that MLIR would not see or not survive, and gives their ops
/// stand-ins. Each undeclared value is reported once, and joins `undeclared`.
std::vector<Flaw> findTextFlaws(const SyntaxTree &tree,
                                const UnitLayout &layout, const Blame &blame,
                                StandIns &standIns,
                                llvm::StringSet<> &undeclared);

} // namespace loopmap

#endif // LOOPMAP_CORE_TEXT_SOURCE_TEXTFLAWS_H
