//===- Markdown.cpp - Any text, as Markdown that shows it -----------------===//

#include "core/features/ide/Markdown.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Twine.h"

using namespace loopmap;
using llvm::StringRef;

static constexpr size_t maxCodeSize = 4000;

/// A run of backticks that is longer than any in `code`.
static std::string getFence(StringRef code, size_t minimum) {
  std::string fence(minimum, '`');
  while (code.contains(fence))
    fence += '`';
  return fence;
}

static std::string shorten(StringRef code) {
  return code.size() > maxCodeSize ? code.take_front(maxCodeSize).str() + "…"
                                   : code.str();
}

std::string loopmap::codeBlock(StringRef text, StringRef language) {
  std::string code = shorten(text.rtrim()), fence = getFence(code, 3);
  return fence + language.str() + "\n" + code + "\n" + fence;
}

std::string loopmap::codeSpan(StringRef text) {
  std::string code = shorten(text), fence = getFence(code, 1);
  llvm::replace(code, '\n', ' ');
  llvm::replace(code, '\r', ' ');
  StringRef padding = fence.size() > 1 ? " " : "";
  return (fence + padding + code + padding + fence).str();
}

std::string loopmap::escapeMarkdown(StringRef prose) {
  std::string escaped;
  for (char c : prose) {
    if (StringRef("\\`*[]<>&!#|~$_").contains(c))
      escaped += '\\';
    escaped += c == '\n' || c == '\r' ? ' ' : c;
  }
  return escaped;
}
