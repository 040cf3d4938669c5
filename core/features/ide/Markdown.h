//===- Markdown.h - Any text, as Markdown that shows it -------------------===//

#ifndef LOOPMAP_CORE_FEATURES_IDE_MARKDOWN_H
#define LOOPMAP_CORE_FEATURES_IDE_MARKDOWN_H

#include "llvm/ADT/StringRef.h"

#include <string>

namespace loopmap {

/// Code that is too long for a hover is cut.
std::string codeBlock(llvm::StringRef text, llvm::StringRef language = "mlir");
std::string codeSpan(llvm::StringRef text);

/// One line, in which no character has a meaning.
std::string escapeMarkdown(llvm::StringRef prose);

} // namespace loopmap

#endif // LOOPMAP_CORE_FEATURES_IDE_MARKDOWN_H
