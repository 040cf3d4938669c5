//===- SyntaxErrors.h - MLIR's own errors as findings ---------------------===//

#ifndef LOOPMAP_CORE_SOURCE_SYNTAXERRORS_H
#define LOOPMAP_CORE_SOURCE_SYNTAXERRORS_H

#include "core/source/ParsedUnit.h"

namespace loopmap {

/// An error from MLIR's parser or verifier.
struct SyntaxError {
  size_t offset = 0;
  std::string message;
  std::vector<Note> notes;
  /// The op that failed to verify. Null for an error of the parser.
  Operation *op = nullptr;
};

/// Tells a mistake from another project's dialect, and improves on the message
/// where MLIR's does not name the cause.
Finding describeSyntaxError(const SyntaxError &error, StringRef text,
                            MLIRContext &context);

Finding describeExcess(Excess excess, TextRange range);

} // namespace loopmap

#endif // LOOPMAP_CORE_SOURCE_SYNTAXERRORS_H
