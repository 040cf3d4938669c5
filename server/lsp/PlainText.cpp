//===- PlainText.cpp - Hovers for an editor without Markdown --------------===//

#include "server/lsp/PlainText.h"

using namespace loopmap;

std::string loopmap::convertToPlainText(StringRef markdown) {
  std::string text;
  while (!markdown.empty()) {
    StringRef fence = markdown.take_while([](char c) { return c == '`'; });
    if (!fence.empty()) {
      StringRef code;
      std::tie(code, markdown) = markdown.drop_front(fence.size()).split(fence);
      // A block starts with its language, and a span may be padded.
      if (code.contains('\n'))
        code = code.split('\n').second.rtrim('\n');
      else if (fence.size() > 1)
        code = code.trim(' ');
      text += code;
    } else if (!markdown.consume_front("**")) {
      markdown.consume_front("\\");
      text += markdown.take_front();
      markdown = markdown.substr(1);
    }
  }
  return text;
}
