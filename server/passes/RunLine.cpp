//===- RunLine.cpp - The pipeline of a test's RUN line --------------------===//

#include "server/passes/RunLine.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/StringSaver.h"

using namespace loopmap;

StringRef loopmap::stripAnchor(StringRef pipeline) {
  StringRef inner = pipeline = pipeline.trim();
  if (!(inner.consume_front("builtin.module(") ||
        inner.consume_front("any(")) ||
      !inner.consume_back(")"))
    return pipeline;
  int depth = 0;
  return llvm::all_of(inner,
                      [&](char c) {
                        depth += (c == '(') - (c == ')');
                        return depth >= 0;
                      })
             ? inner
             : pipeline;
}

/// The flags of mlir-opt itself. Every other is a pass.
static bool isDriverFlag(StringRef name) {
  return llvm::any_of(
      ArrayRef<StringRef>{"mlir-", "verify-", "load-", "debug", "emit-bytecode",
                          "split-input-file", "output-split-marker",
                          "allow-unregistered-dialect", "no-implicit-module",
                          "dump-pass-pipeline"},
      [&](StringRef start) { return name.starts_with(start); });
}

/// Those of the calls of mlir-opt with which a command starts.
static SmallVector<std::string> findPasses(StringRef command) {
  llvm::BumpPtrAllocator allocator;
  llvm::StringSaver saver(allocator);
  SmallVector<const char *> tokens;
  llvm::cl::TokenizeGNUCommandLine(command, saver, tokens);
  SmallVector<std::string> passes;
  for (ArrayRef<const char *> rest = tokens;
       !rest.empty() && rest.consume_front() == StringRef("mlir-opt");) {
    while (!rest.empty()) {
      StringRef token = rest.consume_front();
      if (token == "|")
        break;
      if (token == "&&" || token == "||" || token == ";")
        return passes;
      auto [name, value] = token.ltrim('-').split('=');
      if (!token.starts_with('-') || name.empty() || name == "o" ||
          isDriverFlag(name))
        continue;
      if (name != "pass-pipeline" && name != "p")
        passes.push_back(value.empty() ? name.str()
                                       : (name + "{" + value + "}").str());
      else if (!value.empty() || !rest.empty())
        passes.push_back(
            stripAnchor(value.empty() ? rest.consume_front() : value).str());
    }
  }
  return passes;
}

llvm::Expected<std::string> loopmap::readRunLine(const Document &document,
                                                 std::optional<size_t> wanted) {
  const LineIndex &lines = document.getLines();
  std::string command;
  size_t first = 0;
  for (size_t line : llvm::seq(lines.getLineCount())) {
    StringRef text = lines.getLineRange(line).in(document.getText());
    text.consume_front("\xEF\xBB\xBF");
    text = text.trim();
    if (!text.consume_front("//") || !text.ltrim().starts_with("RUN:"))
      continue;
    first = command.empty() ? line + 1 : first;
    bool goesOn = text.consume_back("\\");
    command += " " + text.split(':').second.str();
    if (goesOn)
      continue;
    SmallVector<std::string> passes = findPasses(std::exchange(command, ""));
    if (!passes.empty() && wanted.value_or(first) == first)
      return llvm::join(passes, ",");
  }
  return llvm::createStringError(
      "it has no header of an IR dump at the start of a line, and no RUN line "
      "that is a plain call of mlir-opt with passes; give them with "
      "--pass-pipeline");
}
