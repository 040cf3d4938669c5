//===- TestParts.h - How the RUN lines of a test cut it up ----------------===//
//
// LLVM's `split-file` makes several files of one test. Not all need be MLIR:
//
//   // RUN: split-file %s %t
//   //--- kernel.mlir
//   func.func @f() { ... }
//   //--- main.c
//   int main() { ... }
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_TEXT_SYNTAX_TESTPARTS_H
#define LOOPMAP_CORE_TEXT_SYNTAX_TESTPARTS_H

#include "core/text/syntax/Text.h"

#include <vector>

namespace loopmap {

/// `.mlir`, and Triton's `.ttir` and `.ttgir`.
inline bool hasMlirExtension(StringRef path) {
  return path.ends_with(".mlir") || path.ends_with(".ttir") ||
         path.ends_with(".ttgir");
}

/// What the RUN lines before the first token say.
struct TestHeader {
  /// Whether one calls `split-file`.
  bool hasParts = false;
  /// Whether there are some, and none has its tool split at `// -----`.
  bool ignoresChunkMarkers = false;

  static TestHeader read(StringRef text);
};

/// A file that `split-file` makes, or the text before the first.
struct TestPart {
  /// The line `//--- name` or `#--- name`, without its ending. Empty for the
  /// first part.
  TextRange separator;
  TextRange body;
  bool isMlir = true;
};

std::vector<TestPart> findTestParts(StringRef text);

} // namespace loopmap

#endif // LOOPMAP_CORE_TEXT_SYNTAX_TESTPARTS_H
