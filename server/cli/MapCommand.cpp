//===- MapCommand.cpp - loopmap map ---------------------------------------===//

#include "core/driver/MapDocument.h"
#include "server/cli/Files.h"
#include "server/config/Names.h"

using namespace loopmap;

int loopmap::runMap(CommandLine &line) {
  cl::opt<std::string> path(cl::Positional, cl::Required, line.sub(),
                            cl::desc("FILE"));
  PlanFlags planFlags(line, PlanFlags::TargetOnly);
  cl::opt<std::string> policyName(
      "policy", line.sub(), cl::value_desc("policy"),
      cl::desc("Which dimension of a loop gets x: outermost-first (default) "
               "or innermost-first"));
  cl::opt<bool> inPlace("i", line.sub(),
                        cl::desc("Change the file, and print nothing"));
  if (failed(line.parse()))
    return ExitUsage;

  llvm::Expected<Input> input = Input::load(path, planFlags);
  if (!input)
    return reportError(input.takeError());
  MappingPolicy policy =
      input->options.map.value_or(MappingPolicy::OutermostFirst);
  if (policyName.getNumOccurrences())
    if (llvm::Error error =
            parseEnum<MappingPolicy>("policy", policyName, policyNames)
                .moveInto(policy))
      return reportError(std::move(error));
  if (inPlace && path == "-")
    return reportError("-i needs a file, not standard input");

  Parser parser(line.getRegistry());
  MappedDocument mapped = mapDocument(parser, *input->document, policy);
  if (int status = input->report(mapped.findings))
    return status;
  if (inPlace && mapped.edits.empty())
    return ExitClean;

  Document result(applyEdits(input->document->getText(), mapped.edits));
  if (std::vector<Finding> faults =
          mapDocument(parser, result, policy).findings;
      !faults.empty()) {
    reportError("MLIR would reject the mapped text, so it is not written: " +
                faults.front().message);
    return ExitErrors;
  }
  if (llvm::Error error =
          writeFile(inPlace ? path.c_str() : "-", result.getText()))
    return reportError(std::move(error));
  return ExitClean;
}
