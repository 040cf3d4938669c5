//===- TraceCommand.cpp - loopmap trace -----------------------------------===//

#include "server/cli/Files.h"
#include "server/cli/Report.h"
#include "server/cli/TraceReports.h"
#include "server/passes/Pipeline.h"
#include "server/passes/RunLine.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace loopmap;

using llvm::Expected;

/// Joins the files of `--mlir-print-ir-tree-dir`. Each name starts with a count
/// for each op around the one that it shows, and for that op: `2_0_cse.mlir`.
static Expected<std::unique_ptr<Document>>
readDumpTree(StringRef folder, const DialectRegistry &registry) {
  std::vector<std::pair<std::vector<size_t>, std::string>> files;
  std::error_code code;
  for (llvm::sys::fs::recursive_directory_iterator
           entry(folder, code, /*follow_symlinks=*/false),
       end;
       !code && entry != end; entry.increment(code)) {
    StringRef name = llvm::sys::path::filename(entry->path());
    std::vector<size_t> counts;
    for (size_t count = 0;
         !name.consumeInteger(10, count) && name.consume_front("_");)
      counts.push_back(count);
    // What is inside an op comes before that op's next dump.
    counts.push_back(SIZE_MAX);
    if (counts.size() > 1 && name.ends_with(".mlir"))
      files.emplace_back(std::move(counts), entry->path());
  }
  if (code)
    return llvm::createStringError("cannot read '" + folder +
                                   "': " + code.message());
  llvm::sort(files);
  std::string text;
  for (const std::string &path : llvm::make_second_range(files)) {
    Expected<std::unique_ptr<Document>> dump = readDocument(path, registry);
    if (!dump)
      return dump.takeError();
    if (const std::optional<Finding> &rejection = (*dump)->getRejection())
      return llvm::createStringError(path + ": " + rejection->message);
    text += (*dump)->getText().str() + "\n";
  }
  return std::make_unique<Document>(std::move(text));
}

int loopmap::runTrace(CommandLine &line) {
  cl::opt<std::string> path(line.sub(), cl::Positional, cl::Required,
                            cl::desc("FILE"));
  PlanFlags flags(line, PlanFlags::TargetOnly);
  cl::opt<std::string> pipeline(
      "pass-pipeline", line.sub(), cl::value_desc("PASSES"),
      cl::desc("As for mlir-opt (default: those of the file's RUN line)"));
  cl::opt<unsigned> runLine(
      "run-line", line.sub(), cl::value_desc("N"),
      cl::desc("Take the RUN line that starts on this line"));
  cl::opt<bool> verifies(
      "verify", line.sub(),
      cl::desc("Also run each step on the CPU, and compare it with the first"));
  cl::opt<std::string> function(
      "function", line.sub(), cl::value_desc("NAME"),
      cl::desc("Follow only this function, and what it names"));
  cl::opt<unsigned> timeout(
      "timeout", line.sub(), cl::init(600), cl::value_desc("SECONDS"),
      cl::desc("The time limit for the pipeline (default: 600)"));
  cl::opt<std::string> format("format", line.sub(), cl::init("text"),
                              cl::value_desc("text|json"),
                              cl::desc("How the trace is printed"));
  cl::opt<bool> withTexts("with-ir", line.sub(),
                          cl::desc("Put the IR of each step into the JSON"));
  if (failed(line.parse()))
    return ExitUsage;
  if (format != "text" && format != "json")
    return reportError("--format takes text or json, not '" + format + "'");
  if (timeout == 0)
    return reportError("--timeout must be at least 1");

  SettingsFinder finder(flags);
  Expected<const Settings &> settings = finder.find(path);
  if (!settings)
    return reportError(settings.takeError());
  bool isFolder = llvm::sys::fs::is_directory(path);
  auto document =
      (isFolder ? readDumpTree : readDocument)(path, line.getRegistry());
  if (!document)
    return reportError(document.takeError());
  StringRef name = getDisplayName(path);
  auto refuse = [&](const Twine &why) {
    return reportError("cannot trace " + name + ": " + why);
  };

  if (const std::optional<Finding> &rejection = (*document)->getRejection())
    return refuse(rejection->message);
  std::vector<Snapshot> snapshots = readDumps(**document);
  if (snapshots.empty() && isFolder)
    return refuse("it holds no dumps of --mlir-print-ir-tree-dir");
  if (!snapshots.empty() && pipeline.getNumOccurrences())
    return refuse("it is an IR dump, which takes no --pass-pipeline");
  if (snapshots.empty()) {
    std::string passes = pipeline;
    if (!pipeline.getNumOccurrences())
      if (llvm::Error error =
              readRunLine(**document, runLine ? std::optional<size_t>(runLine)
                                              : std::nullopt)
                  .moveInto(passes))
        return refuse(toString(std::move(error)));
    if (llvm::Error error = runPipeline(**document, name, passes,
                                        {std::chrono::seconds(timeout)})
                                .moveInto(snapshots))
      return refuse(toString(std::move(error)));
  }

  TraceOptions options{.check = settings->check,
                       .function = StringRef(function).ltrim('@').str()};
  if (verifies)
    options.verify.emplace();
  options.adjust = [&](const Document &text, std::vector<Finding> &findings) {
    applySettings(*settings, text, findings);
  };
  Trace trace =
      traceSnapshots(line.getRegistry(), std::move(snapshots), options);
  if (!options.function.empty() && trace.functionCount == 0)
    return refuse("it has no function @" + options.function);
  if (format == "json")
    printTraceAsJson(llvm::outs(), trace, withTexts);
  else
    printTrace(llvm::outs(), trace);
  return trace.culprit ? ExitErrors : ExitClean;
}
