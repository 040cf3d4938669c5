//===- Command.cpp - What every subcommand is given -----------------------===//

#include "server/cli/Command.h"

#include "server/cli/Report.h"
#include "server/config/Names.h"

#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Regex.h"

#include <dlfcn.h>

using namespace loopmap;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;

int loopmap::reportError(const Twine &message) {
  llvm::outs().flush();
  llvm::errs() << "loopmap: ";
  printLabel(llvm::errs(), "error", raw_ostream::RED);
  llvm::errs() << ": " << makePrintable(message.str()) << "\n";
  return ExitUsage;
}

int loopmap::reportError(Error error) {
  return reportError(toString(std::move(error)));
}

//===----------------------------------------------------------------------===//
// CommandLine
//===----------------------------------------------------------------------===//

CommandLine::CommandLine(StringRef name, StringRef summary,
                         ArrayRef<const char *> args, DialectRegistry &registry)
    : args(args), registry(registry), subCommand(name, summary),
      color("color", sub(), cl::value_desc("when"), cl::init("auto"),
            cl::desc("Use colour: auto (on a terminal), always or never")),
      dialectPlugins("load-dialect-plugin", sub(), cl::value_desc("library"),
                     cl::desc("Load dialects from an mlir-opt plugin")) {}

/// A plugin links the shared libMLIR, whose types a static copy does not know.
static bool usesSharedMLIR() {
  Dl_info ours, mlirs;
  return dladdr(reinterpret_cast<void *>(&usesSharedMLIR), &ours) &&
         dladdr(reinterpret_cast<void *>(&DialectPlugin::load), &mlirs) &&
         ours.dli_fbase != mlirs.dli_fbase;
}

Error CommandLine::applyCommonFlags() {
  Expected<size_t> when =
      findName("--color value", color, {"auto", "always", "never"});
  if (!when)
    return when.takeError();
  if (color != "auto")
    for (raw_ostream *stream : {&llvm::outs(), &llvm::errs()})
      stream->enable_colors(color == "always");

  for (const std::string &path : dialectPlugins) {
    if (!usesSharedMLIR())
      return createStringError(
          "--load-dialect-plugin needs a loopmap that is linked to the shared "
          "libMLIR; build one with -DLOOPMAP_STATIC=OFF");
    Expected<DialectPlugin> plugin = DialectPlugin::load(path);
    if (!plugin)
      return plugin.takeError();
    plugin->registerDialectRegistryCallbacks(registry);
  }
  return Error::success();
}

LogicalResult CommandLine::parse() {
  std::string problems;
  llvm::raw_string_ostream stream(problems);
  if (!cl::ParseCommandLineOptions(args.size(), args.data(), "", &stream)) {
    // LLVM's words for the usual mistake differ from all our other messages.
    SmallVector<StringRef> unknown;
    if (llvm::Regex("Unknown command line argument '([^=']*)")
            .match(problems, &unknown)) {
      SmallVector<std::string> flags;
      for (const auto &[name, option] : subCommand.OptionsMap)
        if (option->getOptionHiddenFlag() == cl::NotHidden)
          flags.push_back((name.size() == 1 ? "-" : "--") + name.str());
      llvm::sort(flags);
      reportError(
          findName("flag", unknown[1], llvm::to_vector_of<StringRef>(flags))
              .takeError());
    } else if (StringRef(problems).contains("positional")) {
      reportError("wrong number of arguments; see 'loopmap " +
                  subCommand.getName() + " --help'");
    } else {
      llvm::errs() << problems;
    }
    return failure();
  }
  if (Error error = applyCommonFlags()) {
    reportError(std::move(error));
    return failure();
  }
  return success();
}

//===----------------------------------------------------------------------===//
// Shared flags
//===----------------------------------------------------------------------===//

PlanFlags::PlanFlags(CommandLine &line, Set set)
    : target("target", line.sub(), cl::value_desc("gpu"),
             cl::desc("The GPU whose limits apply (default: sm_80)")) {
  if (set == All)
    nest.emplace(line);
}

PlanFlags::NestFlags::NestFlags(CommandLine &line)
    : map("map", line.sub(), cl::ValueOptional, cl::value_desc("policy"),
          cl::desc("Treat unmapped nests as mapped: outermost-first, "
                   "innermost-first, coalesced or off")),
      forDims("for-dims", line.sub(), cl::value_desc("B,T"),
              cl::desc("Map the outer B loops of a for nest to blocks, and "
                       "the next T to threads")),
      grid("grid", line.sub(), cl::value_desc("X,Y,Z"),
           cl::desc("The blocks to launch for scf.forall and for nests")),
      block("block", line.sub(), cl::value_desc("X,Y,Z"),
            cl::desc("The threads of a block for scf.forall and for nests")),
      levels("levels", line.sub(), cl::value_desc("block,warp,thread"),
             cl::desc("Distribute only these levels of scf.forall")),
      assumeParallel(
          "assume-parallel", line.sub(),
          cl::desc("Map for loops whose independence cannot be shown")) {}

/// Reads `minCount` to `maxCount` numbers from `least` to `most`.
std::optional<SmallVector<int64_t, 3>>
loopmap::parseNumbers(StringRef text, size_t minCount, size_t maxCount,
                      int64_t least, int64_t most) {
  SmallVector<int64_t, 3> numbers;
  for (StringRef part : llvm::split(text, ',')) {
    int64_t &number = numbers.emplace_back();
    if (part.trim().getAsInteger(10, number) || number < least || number > most)
      return std::nullopt;
  }
  if (numbers.size() < minCount || numbers.size() > maxCount)
    return std::nullopt;
  return numbers;
}

static Error readSizes(const cl::opt<std::string> &flag,
                       SmallVector<int64_t, 3> &sizes) {
  if (!flag.getNumOccurrences())
    return Error::success();
  auto numbers = parseNumbers(flag, 1, 3, 1, INT32_MAX);
  if (!numbers)
    return createStringError("--" + flag.ArgStr +
                             " takes one to three sizes from 1 to " +
                             Twine(INT32_MAX) + ", not '" + flag + "'");
  sizes = *numbers;
  return Error::success();
}

Error PlanFlags::NestFlags::applyTo(PlanOptions &options) const {
  if (!map.empty()) {
    if (Error error = parseMapChoice(map).moveInto(options.map))
      return error;
  } else if (map.getNumOccurrences() && !options.map) {
    options.map = MappingPolicy::OutermostFirst;
  }

  if (forDims.getNumOccurrences()) {
    auto counts = parseNumbers(forDims, 2, 2, 0, 3);
    if (!counts || (*counts)[0] + (*counts)[1] == 0)
      return createStringError("--for-dims takes two counts from 0 to 3, not "
                               "both 0, such as 1,1; not '" +
                               forDims + "'");
    options.forDims = ForDims{unsigned((*counts)[0]), unsigned((*counts)[1])};
  }
  if (Error error = readSizes(grid, options.grid))
    return error;
  if (Error error = readSizes(block, options.block))
    return error;

  if (levels.getNumOccurrences()) {
    // The last level is `sequential`, which is never distributed.
    auto names = ArrayRef<StringLiteral>(levelNames).drop_back();
    for (StringRef name : llvm::split(levels, ','))
      if (Error error = parseEnum<Level>("level", name.trim(), names)
                            .moveInto(options.levels.emplace_back()))
        return error;
  }
  options.assumeParallel = assumeParallel;
  return Error::success();
}

Error PlanFlags::applyTo(PlanOptions &options) const {
  if (target.getNumOccurrences())
    if (Error error = parseTarget(target).moveInto(options.target))
      return error;
  return nest ? nest->applyTo(options) : Error::success();
}

WithFlag::WithFlag(CommandLine &line)
    : with("with", line.sub(), cl::value_desc("lowering"), cl::init("loopmap"),
           cl::desc("loopmap (default), or upstream for MLIR's own passes")) {}

Expected<Lowering> WithFlag::get(const PlanOptions &options) const {
  Expected<Lowering> lowering =
      parseEnum<Lowering>("lowering", with, loweringNames);
  if (lowering && *lowering == Lowering::Upstream &&
      (options.forDims || !options.levels.empty()))
    return createStringError("--for-dims and --levels need --with loopmap");
  return lowering;
}
