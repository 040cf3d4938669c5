//===- WrittenText.h - Carries the user's text over to printed code -------===//

#ifndef LOOPMAP_CORE_FEATURES_EDITS_WRITTENTEXT_H
#define LOOPMAP_CORE_FEATURES_EDITS_WRITTENTEXT_H

#include "core/features/edits/Origins.h"
#include "core/text/syntax/Lexer.h"

#include "mlir/IR/AsmState.h"

namespace loopmap {

/// An op with one region, as MLIR prints it, with its final names.
struct PrintedCode {
  Operation *holder;
  /// From the line that opens the op to the one that closes it.
  std::string text;
  /// Where each op starts, counted from 1.
  AsmState::LocationMap lines = AsmState::LocationMap();
  std::function<std::string(Value)> getName = nullptr;
};

/// A dialect's attribute or type counts as one token, with all of its `<...>`.
void forEachOuterToken(StringRef text, TextRange range,
                       function_ref<void(Token)> visit);

/// The lines as MLIR counts them: a line break within an attribute or a type of
/// an unknown dialect ends none.
SmallVector<StringRef> splitPrintedLines(StringRef printed);

/// Restates printed text in the syntax of the user's file.
std::string writeAsInUnit(const ParsedUnit &unit, StringRef printed,
                          unsigned release);

/// Whether each op is in the line that MLIR gives for it.
bool hasOpsAtTheirLines(const PrintedCode &printed);

/// The printed lines, with the comments and blank lines of `replaced`, and the
/// very text of each op that has not changed. The first `numOpening` and the
/// last `numClosing` are left out. It fails if an op has changed whose text
/// only the user can write.
FailureOr<SmallVector<std::string>>
mergeWithWritten(const ParsedUnit &unit, TextRange replaced,
                 const PrintedCode &printed, const Origins &origins,
                 size_t numOpening, size_t numClosing);

} // namespace loopmap

#endif // LOOPMAP_CORE_FEATURES_EDITS_WRITTENTEXT_H
