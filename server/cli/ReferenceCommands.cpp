//===- ReferenceCommands.cpp - loopmap rule and loopmap schema ------------===//

#include "server/cli/Command.h"
#include "server/config/Names.h"

#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

using namespace loopmap;

static void listRules(raw_ostream &os) {
  size_t width = 0;
  for (const RulePage &page : getRulePages())
    width = std::max(width, page.id.size());
  for (const RulePage &page : getRulePages())
    os << llvm::left_justify(page.id, width + 2) << page.getSummary() << "\n";
}

int loopmap::runRule(CommandLine &line) {
  cl::opt<std::string> id(cl::Positional, line.sub(), cl::desc("[ID]"));
  if (failed(line.parse()))
    return ExitUsage;
  if (!id.getNumOccurrences()) {
    listRules(llvm::outs());
    return ExitClean;
  }
  llvm::Expected<const RulePage *> page = parseRule(id);
  if (!page)
    return reportError(page.takeError());
  llvm::outs() << (*page)->markdown;
  return ExitClean;
}

int loopmap::runSchema(CommandLine &line) {
  if (failed(line.parse()))
    return ExitUsage;
  llvm::outs() << llvm::formatv("{0:2}\n", getSettingsSchema());
  return ExitClean;
}
