//===- LowerDocument.cpp - From text to lowered text ----------------------===//

#include "core/driver/LowerDocument.h"

#include "core/backend/KernelModule.h"
#include "core/driver/CheckDocument.h"
#include "core/driver/Contained.h"
#include "core/driver/Launchers.h"
#include "core/driver/StockLowering.h"
#include "core/lowering/LowerNests.h"
#include "core/lowering/Outline.h"
#include "core/nest/LoopNest.h"
#include "core/plan/KernelSet.h"
#include "core/schedule/GreedyMapper.h"

#include "core/edits/Rewrite.h"
#include "core/source/Foreign.h"
#include "core/source/Releases.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"

using namespace loopmap;

/// Of a larger chunk, the preview of one nest parses only its function.
static constexpr size_t maxPreviewedChunk = 64 << 10;

//===----------------------------------------------------------------------===//
// Lowering a chunk
//===----------------------------------------------------------------------===//

static void refuseStandIns(const ParsedUnit &unit, const DeviceCode &code,
                           std::vector<Finding> &findings) {
  for (const KernelAnalysis &nest : code.nests)
    if (Operation *standIn = findStandIn(nest.kernel.getNest()->getCode()))
      findings.push_back(
          {"cannot-lower", Severity::Error, unit.getNameRange(standIn),
           "Loopmap cannot read this op, and so cannot copy it into a kernel; "
           "print it in the generic form, or load its dialect"});
}

static LogicalResult replaceNests(DeviceCode &code, const PlanOptions &options,
                                  const ValueNames &names,
                                  NestRewrites *rewrites, Callees &callees) {
  if (!rewrites)
    return lowerNests(code, options, names);
  llvm::SetVector<Operation *> targets;
  for (const KernelAnalysis &nest : code.nests)
    targets.insert(nest.kernel.getNest()->getCode());
  return success(llvm::all_of(targets, [&](Operation *target) {
    return succeeded(rewrites->add(target, target, &callees));
  }));
}

/// Checks and lowers one op of `scope` after the other, so that each nest is
/// analysed once, and only one function's analyses are held at a time. With
/// `rewrites`, it is the text that changes, and not the IR.
static UnitReport lowerUnit(const ParsedUnit &unit, const PlanOptions &options,
                            ArrayRef<Operation *> scope, Scrutiny scrutiny,
                            NestRewrites *rewrites) {
  Finding refusal{.rule = "cannot-lower", .range = getFirstPlace(unit, scope)};
  ScopedDiagnosticHandler handler(
      unit.getModule().getContext(), [&](Diagnostic &diagnostic) {
        refusal.range =
            unit.findRange(diagnostic.getLocation()).value_or(refusal.range);
        refusal.message = diagnostic.str();
        return success();
      });
  Surroundings surroundings;
  SmallVector<Operation *> copies =
      copyCalleesForDevice(scope, options, surroundings.callees);
  if (rewrites && !copies.empty())
    return {
        {{"cannot-lower", Severity::Error, unit.getNameRange(copies.front()),
          "a kernel calls this function, which has a parallel loop; it would "
          "need a copy "
          "for the device, and the text around the nests is to be kept"}}};
  ValueNames names = getWrittenNames(unit);
  UnitReport report;
  bool isRefused = false;
  for (Operation *op : scope) {
    KernelSet code(op, findNests(op, options), options, names, surroundings);
    // A kernel of no known shape is compiled for whoever knows how to launch
    // it.
    llvm::erase_if(code.kernels, [&](const DeviceKernel &kernel) {
      if (!kernel.written)
        return scrutiny == Scrutiny::Nests ||
               kernel.instances.front()->copy->hasOpenShape();
      return scrutiny == Scrutiny::Nests && !kernel.getPlan() &&
             !kernel.written->kernel.holdsNests();
    });
    UnitReport own = checkCode(unit, {options, Lowering::Loopmap}, code);
    refuseStandIns(unit, code.code, own.findings);
    report.append(own);
    isRefused |= hasError(own.findings);
    if (isRefused || succeeded(replaceNests(code.code, options, names, rewrites,
                                            surroundings.callees)))
      continue;
    refusal.message.insert(0, "the kernel that was written fails its check: ");
    report.findings.push_back(refusal);
    isRefused = true;
  }
  return report;
}

UnitReport loopmap::lowerChunk(const ParsedUnit &chunk,
                               const PlanOptions &options, Lowering with,
                               ArrayRef<Operation *> scope, Scrutiny scrutiny,
                               NestRewrites *rewrites) {
  UnitReport report{.findings = chunk.getObstacles(options.release)};
  std::vector<Finding> failures;
  if (!chunk.isValid() || !report.findings.empty()) {
    if (report.findings.empty())
      failures.push_back({"cannot-lower",
                          Severity::Error,
                          {},
                          "text that this function needs has an error"});
  } else if (with == Lowering::Loopmap) {
    if (auto crash = runContained(
            chunk, "the lowering", getFirstPlace(chunk, scope), [&] {
              report = lowerUnit(chunk, options,
                                 scope.empty() ? chunk.getOps() : scope,
                                 scrutiny, rewrites);
            }))
      failures.push_back(*crash);
  } else {
    if (auto crash = runContained(
            chunk, "the analysis", getFirstPlace(chunk, scope), [&] {
              report = checkUnit(chunk, {options, Lowering::Upstream}, scope);
            }))
      return {{*crash}};
    llvm::append_range(report.findings, chunk.getFindings(options.release));
    failures = lowerWithUpstream(chunk, options, scope);
    if (failures.empty())
      for (Finding &finding : report.findings)
        finding.severity = std::max(finding.severity, Severity::Warning);
  }
  llvm::append_range(report.findings, failures);
  llvm::erase_if(report.findings, [](const Finding &finding) {
    return finding.severity == Severity::Info;
  });
  return report;
}

/// Takes lowered launches on to the form that `options` ask for.
static std::vector<Finding> emitChunk(const ParsedUnit &chunk,
                                      const LowerOptions &options,
                                      TextRange place) {
  if (options.emit == Emit::Launch)
    return {};
  return transformChunk(chunk, "outlining", place, [&] {
    const Target &target = *options.plan.target;
    if (failed(outlineLaunches(chunk.getModule(), target)))
      return failure();
    return options.emit == Emit::Ptx
               ? keepOnlyKernels(chunk.getModule(), target)
               : success();
  });
}

//===----------------------------------------------------------------------===//
// Printing
//===----------------------------------------------------------------------===//

namespace {
/// Carries the user's SSA names across a lowering, by where they are written.
class WrittenNames {
public:
  explicit WrittenNames(const ParsedUnit &chunk) {
    forEachValue(chunk.getModule(), [&](Value value) {
      std::string written = chunk.getName(value);
      StringRef name = StringRef(written).substr(1).split('#').first;
      // The printer numbers values itself.
      if (!name.empty() && !llvm::isDigit(name.front()))
        names.try_emplace(
            value.getLoc(),
            Written{StringAttr::get(value.getContext(), name), getKind(value)});
    });
  }

  /// Puts the names into locations, where the printer finds them.
  void restore(ModuleOp module) const {
    SmallVector<std::pair<Value, StringAttr>> named;
    forEachValue(module, [&](Value value) {
      auto found = names.find(value.getLoc());
      if (found != names.end() && standsFor(value, found->second))
        named.emplace_back(value, found->second.name);
    });
    for (auto [value, name] : named) {
      Location location = NameLoc::get(name, value.getLoc());
      if (Operation *op = value.getDefiningOp())
        op->setLoc(location);
      else
        value.setLoc(location);
    }
  }

private:
  /// The op that defines a value. Nothing for a block argument.
  using Kind = std::optional<OperationName>;
  struct Written {
    StringAttr name;
    Kind kind;
  };

  static Kind getKind(Value value) {
    Operation *op = value.getDefiningOp();
    return op ? Kind(op->getName()) : std::nullopt;
  }

  /// Ops that only serve a value have its location too.
  static bool standsFor(Value value, const Written &written) {
    if (written.kind)
      return written.kind == getKind(value);
    return llvm::none_of(value.getUsers(), [&](Operation *user) {
      return user->getLoc() == value.getLoc() && user->getNumResults() == 1 &&
             user->getResult(0).getType() == value.getType();
    });
  }

  /// An op's results share one location, so only its first is visited.
  static void forEachValue(ModuleOp module, function_ref<void(Value)> visit) {
    module.walk([&](Block *block) {
      llvm::for_each(block->getArguments(), visit);
      for (Operation &op : *block)
        if (op.getNumResults())
          visit(op.getResult(0));
    });
  }

  DenseMap<Location, Written> names;
};
} // namespace

static TextRange getTrimmedLine(StringRef text, const LineIndex &lines,
                                size_t line) {
  StringRef code = lines.getLineRange(line).in(text).trim();
  return {size_t(code.begin() - text.begin()),
          size_t(code.end() - text.begin())};
}

static void printChunk(const ParsedUnit &chunk, const Document &document,
                       unsigned release, bool wantsLinks,
                       LoweredDocument &lowered) {
  ModuleOp module = chunk.getModule();
  AsmState::LocationMap places;
  auto print = [&](OpPrintingFlags flags) {
    AsmState state(module, flags.printNameLocAsPrefix().assumeVerified(),
                   wantsLinks ? &places : nullptr);
    std::string text;
    llvm::raw_string_ostream os(text);
    module->print(os, state);
    return text;
  };
  // Some ops that verify have no custom form that can be read again.
  std::string output = print(OpPrintingFlags());
  if (!parseSourceString(output,
                         {module.getContext(), /*verifyAfterParse=*/false}))
    output = print(OpPrintingFlags().printGenericOpForm());
  output = writeForRelease(output, release);
  size_t start = lowered.text.size();
  lowered.text += output;
  if (!wantsLinks)
    return;

  LineIndex outputLines(output);
  const LineIndex &sourceLines = document.getLines();
  module.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    auto place = places.find(op);
    std::optional<TextRange> written = chunk.findRange(op->getLoc());
    if (place == places.end() || !written)
      return;
    size_t offset = chunk.getLayout().toDocument(*written).begin;
    TextRange line =
        getTrimmedLine(output, outputLines, place->second.first - 1);
    lowered.links.push_back({getTrimmedLine(document.getText(), sourceLines,
                                            sourceLines.getLine(offset)),
                             {start + line.begin, start + line.end}});
  });
}

/// Gives errors, which are at `fallback` if no op is to blame.
static std::vector<Finding> printPtx(const ParsedUnit &chunk,
                                     const Document &document,
                                     const LowerOptions &options,
                                     TextRange fallback,
                                     LoweredDocument &lowered) {
  ModuleOp module = chunk.getModule();
  const LineIndex &lines = document.getLines();
  // PTX and its errors keep only a line and a column, counted from 1.
  std::map<std::pair<size_t, size_t>, TextRange> places;
  module.walk([&](Operation *op) {
    size_t line = 0, column = 0;
    if (std::optional<TextRange> written = chunk.findRange(op->getLoc())) {
      size_t offset = chunk.getLayout().toDocument(*written).begin;
      line = lines.getLine(offset) + 1;
      column = offset - lines.getLineRange(line - 1).begin + 1;
      places[{line, column}] = *written;
    }
    op->setLoc(FileLineColLoc::get(op->getContext(), "source", line, column));
    for (Region &region : op->getRegions())
      for (Block &block : region)
        for (BlockArgument argument : block.getArguments())
          argument.setLoc(UnknownLoc::get(op->getContext()));
  });
  llvm::Expected<std::string> ptx =
      emitPtx(module, *options.plan.target, options.toolkit, options.limits,
              options.wantsLinks ? PtxLines::Mark : PtxLines::Omit);
  if (!ptx) {
    std::vector<Finding> errors;
    auto add = [&](TextRange range, std::string message) {
      // Each kernel has its own copy of a callee.
      Finding error{"cannot-lower", Severity::Error, range, std::move(message)};
      if (!llvm::is_contained(errors, error))
        errors.push_back(std::move(error));
    };
    handleAllErrors(
        ptx.takeError(),
        [&](const PtxError &error) {
          auto place = places.find({error.line, error.column});
          add(place == places.end() ? fallback : place->second,
              error.message());
        },
        [&](const llvm::ErrorInfoBase &error) {
          add(fallback, error.message());
        });
    return errors;
  }
  if (!options.wantsLinks)
    lowered.text += *ptx;
  else
    appendUnmarkedPtx(*ptx, lowered.text, [&](TextRange output, size_t line) {
      lowered.links.push_back(
          {getTrimmedLine(document.getText(), lines, line - 1), output});
    });
  return {};
}

//===----------------------------------------------------------------------===//
// Lowering a document
//===----------------------------------------------------------------------===//

/// Whether printing the IR would lose or change what the user wrote.
static bool hasOwnText(const ParsedUnit &chunk) {
  return llvm::any_of(chunk.getFindings(),
                      [](const Finding &finding) {
                        return finding.rule == "unknown-dialect";
                      }) ||
         (chunk.isValid() && findStandIn(chunk.getModule()));
}

/// Gives the chunk with its nests replaced, or else an error.
static std::vector<Finding>
printRewritten(Parser &parser, const ParsedUnit &chunk,
               const Document &document, const PlanOptions &options,
               NestRewrites &rewrites, TextRange place,
               LoweredDocument &lowered) {
  std::vector<TextEdit> edits = rewrites.takeEdits();
  for (TextEdit &edit : edits) {
    TextRange range = edit.range;
    moveToDocument(edit, chunk.getLayout(), document);
    edit.range = range;
  }
  std::string text = applyEdits(chunk.getText(), edits);
  // Out of its dump, a fragment would lack its symbols.
  if (!edits.empty() && !chunk.getLayout().isFragment) {
    Document result(text);
    for (const Finding &fault : parser.parseChunk(result, {0, text.size()})
                                    .getObstacles(options.release))
      return {{"cannot-lower", Severity::Error, place,
               "MLIR would reject the lowered text: " + fault.message}};
  }
  lowered.text += text;
  return {};
}

/// Adds a chunk's output, or its findings, to `lowered`.
static void appendChunk(Parser &parser, const ParsedUnit &chunk,
                        const Document &document, const LowerOptions &options,
                        ArrayRef<Operation *> scope, LoweredDocument &lowered) {
  std::optional<WrittenNames> names;
  TextRange place = getFirstPlace(chunk, scope);
  std::optional<Finding> crash;
  if (chunk.isValid())
    crash = runContained(chunk, "the analysis", place, [&] {
      names.emplace(chunk);
      lowered.left.count(scope.empty() ? chunk.getOps() : scope, options.plan);
      if (options.emit == Emit::Ptx && scope.empty())
        addLaunchers(chunk, options.plan, LauncherUse::Compiling);
    });
  std::optional<NestRewrites> rewrites;
  if (options.with == Lowering::Loopmap && options.emit == Emit::Launch &&
      (options.keepsText || chunk.isPatched() || chunk.getLayout().isFragment ||
       options.plan.release != ownRelease))
    rewrites.emplace(chunk, options.plan);
  else if (!crash && options.emit != Emit::Ptx && hasOwnText(chunk) &&
           chunk.getObstacles(options.plan.release).empty())
    crash = Finding{"cannot-lower", Severity::Error, place,
                    "this chunk has text that Loopmap cannot print again, so "
                    "only its own lowering to gpu.launch, "
                    "which keeps the text, can take it"};
  UnitReport report =
      crash ? UnitReport{{*crash}}
            : lowerChunk(chunk, options.plan, options.with, scope,
                         Scrutiny::AllKernels, rewrites ? &*rewrites : nullptr);
  if (!hasError(report.findings))
    llvm::append_range(report.findings, emitChunk(chunk, options, place));
  if (!hasError(report.findings) && options.emit == Emit::Ptx) {
    llvm::append_range(report.findings,
                       printPtx(chunk, document, options, place, lowered));
  } else if (!hasError(report.findings) && rewrites) {
    llvm::append_range(report.findings,
                       printRewritten(parser, chunk, document, options.plan,
                                      *rewrites, place, lowered));
  } else if (!hasError(report.findings)) {
    crash = runContained(chunk, "printing", place, [&] {
      names->restore(chunk.getModule());
      printChunk(chunk, document, options.plan.release, options.wantsLinks,
                 lowered);
    });
    if (crash)
      report.findings.push_back(*crash);
  }

  for (Finding &finding : report.findings) {
    moveToDocument(finding, chunk.getLayout(), document);
    lowered.findings.push_back(std::move(finding));
  }
}

/// The chunk or the function that holds a document offset.
static std::optional<ParsedUnit> parseAround(Parser &parser,
                                             const Document &document,
                                             size_t offset, unsigned release) {
  const Unit *unit = document.findUnit(offset);
  if (!unit)
    return std::nullopt;
  TextRange range = document.getChunks()[unit->chunk];
  bool standsAlone = llvm::none_of(
      unit->pieces, [](const Unit::Piece &piece) { return piece.isElided; });
  if (range.end - range.begin <= maxPreviewedChunk || !standsAlone)
    if (ParsedUnit chunk = parser.parseChunk(document, range);
        chunk.isValid() &&
        (!chunk.isPatched() ||
         (!standsAlone && chunk.getObstacles(release).empty())))
      return chunk;
  return parser.parseUnit(document, *unit);
}

/// Lowers only the nest at the options' offset. Fails if there is none.
static LogicalResult appendNest(Parser &parser, const Document &document,
                                LowerOptions options,
                                LoweredDocument &lowered) {
  std::optional<ParsedUnit> unit =
      parseAround(parser, document, *options.offset, options.plan.release);
  if (!unit || !unit->isValid())
    return failure();
  auto holdsOffset = [&](Operation *op) {
    return unit->getLayout()
        .toDocument(unit->getRange(op))
        .touches(*options.offset);
  };
  FoundNests nests = findNests(unit->getOps(), options.plan);
  Operation *root = nullptr;
  for (const LoopNest &nest : nests.mapped)
    if (holdsOffset(nest.getRoot().op))
      root = nest.getRoot().op;
  for (Operation *loop : nests.unmapped) {
    if (!holdsOffset(loop))
      continue;
    root = loop;
    options.plan.map = MappingPolicy::OutermostFirst;
  }
  if (root)
    appendChunk(parser, *unit, document, options, root, lowered);
  return success(root != nullptr);
}

static void appendChunks(Parser &parser, const Document &document,
                         const LowerOptions &options,
                         LoweredDocument &lowered) {
  std::vector<TextRange> chunks = document.getChunks();
  // What stands between chunks is the user's text too.
  bool keepsGaps =
      options.emit == Emit::Launch &&
      (options.keepsText || document.findDump(chunks.back().begin));
  size_t done = 0;
  for (auto [index, range] : llvm::enumerate(chunks)) {
    if (keepsGaps)
      lowered.text +=
          document.getText().slice(std::exchange(done, range.end), range.begin);
    else if (index > 0)
      lowered.text += "// -----\n";
    if (!keepsGaps || range.begin < range.end)
      appendChunk(parser, parser.parseChunk(document, range), document, options,
                  {}, lowered);
  }
  if (keepsGaps)
    lowered.text += document.getText().substr(done);
}

LoweredDocument loopmap::lowerDocument(Parser &parser, const Document &document,
                                       const LowerOptions &options) {
  LoweredDocument lowered;
  if (!options.offset || failed(appendNest(parser, document, options, lowered)))
    appendChunks(parser, document, options, lowered);
  if (hasError(lowered.findings)) {
    lowered.text.clear();
    lowered.links.clear();
  }
  return lowered;
}
