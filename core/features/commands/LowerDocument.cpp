//===- LowerDocument.cpp - From text to lowered text ----------------------===//

#include "core/features/commands/LowerDocument.h"
#include "core/features/pipeline/Rewrite.h"
#include "core/text/source/Foreign.h"
#include "core/text/syntax/Lexer.h"

#include "core/analysis/nest/LoopNest.h"

#include "core/compile/codegen/KernelModule.h"
#include "core/compile/schedule/GreedyMapper.h"
#include "core/features/check/CheckDocument.h"
#include "core/features/check/Contained.h"
#include "core/features/commands/ChunkPipeline.h"
#include "core/features/commands/Launchers.h"
#include "core/features/commands/PrintChunk.h"
#include "core/features/commands/Reread.h"
#include "core/features/pipeline/Scheduling.h"

#include "llvm/ADT/StringExtras.h"

using namespace loopmap;

/// Of a larger chunk, the preview of one nest parses only its function.
static constexpr size_t maxPreviewedChunk = 64 << 10;

std::optional<CodeForm> loopmap::getCodeForm(Emit emit) {
  switch (emit) {
  case Emit::Llvm:
    return CodeForm::Llvm;
  case Emit::Ptx:
    return CodeForm::Ptx;
  case Emit::Sass:
    return CodeForm::Sass;
  case Emit::Amdgcn:
    return CodeForm::Amdgcn;
  default:
    return std::nullopt;
  }
}

/// Whether printing the IR would lose or change what the user wrote.
static bool hasOwnText(const ParsedUnit &chunk) {
  return chunk.hasForeignText() ||
         (chunk.isValid() && findStandIn(chunk.getModule()));
}

/// Gives the chunk with its nests replaced, or else an error.
static std::vector<Finding>
printRewritten(Parser &parser, const ParsedUnit &chunk,
               const Document &document, const PlanOptions &options,
               Reprinter &rewrites, TextRange place, LoweredDocument &lowered) {
  std::vector<TextEdit> edits = rewrites.takeEdits();
  for (TextEdit &edit : edits) {
    TextRange range = edit.range;
    moveToDocument(edit, chunk.getLayout(), document);
    edit.range = range;
  }
  if (auto fault = findRejection(parser, chunk, edits, options.release))
    return {{"cannot-lower", Severity::Error, place,
             "MLIR would reject the lowered text: " + *fault}};
  lowered.text += applyEdits(chunk.getText(), edits);
  return {};
}

/// Adds a chunk's output, or its findings, to `lowered`.
static void appendChunk(Parser &parser, const ParsedUnit &chunk,
                        const Document &document, const LowerOptions &options,
                        ArrayRef<Operation *> scope, LoweredDocument &lowered) {
  bool isCompiled = getCodeForm(options.emit).has_value();
  std::optional<WrittenNames> names;
  TextRange place = getFirstPlace(chunk, scope);
  std::optional<Finding> crash;
  if (chunk.isValid())
    crash = runContained(chunk, "the analysis", place, [&] {
      names.emplace(chunk);
      lowered.left.count(chunk, scope.empty() ? chunk.getOps() : scope,
                         options.plan);
      if (isCompiled && scope.empty())
        addLaunchers(chunk, options.plan, LauncherUse::Compiling);
    });
  std::optional<Reprinter> rewrites;
  if (options.with == Lowering::Loopmap && options.emit == Emit::Launch &&
      (options.keepsText || document.hasParts() || chunk.isPatched() ||
       chunk.getLayout().isFragment || options.plan.release != ownRelease))
    rewrites.emplace(chunk, options.plan.release);
  else if (!crash && !isCompiled && hasOwnText(chunk) &&
           chunk.getObstacles(options.plan.release).empty())
    crash = Finding{"cannot-lower", Severity::Error, place,
                    "this chunk has text that Loopmap cannot print again, so "
                    "only its own lowering to gpu.launch, "
                    "which keeps the text, can take it"};
  ChunkPipeline pipeline(options.plan, options.emit == Emit::Launch
                                           ? PipelineStep::Copy
                                           : PipelineStep::Outline);
  pipeline.options.check.lowering = options.with;
  pipeline.options.memrefs = options.memrefs;
  pipeline.scope = scope;
  pipeline.rewrites = rewrites ? &*rewrites : nullptr;
  UnitReport report = crash ? UnitReport{{*crash}} : pipeline.run(chunk);
  lowered.left.mappedNests += report.scheduledNests;
  if (!hasError(report.findings) && isCompiled)
    llvm::append_range(
        report.findings, transformChunk(chunk, "outlining", place, [&] {
          return keepOnlyKernels(chunk.getModule(), *options.plan.target);
        }));
  if (!hasError(report.findings) && isCompiled) {
    llvm::append_range(
        report.findings,
        printCode(chunk, chunk.getModule(), document, options, place, lowered));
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
  if (options.plan.schedules() && !root)
    unit->getModule().walk([&](Operation *op) {
      if (mayBeScheduled(op) && holdsOffset(op))
        root = op;
    });
  for (Operation *loop : nests.unmapped) {
    if (root || !holdsOffset(loop))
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
  bool keepsGaps = options.emit == Emit::Launch &&
                   (options.keepsText || document.hasParts() ||
                    document.findDump(chunks.back().begin));
  // Around the parts in other languages stand chunks with no ops.
  if (document.hasParts())
    llvm::erase_if(chunks, [&](TextRange range) {
      return Lexer(document.getText().take_front(range.end), range.begin)
                 .next()
                 .kind == Token::End;
    });
  size_t done = 0;
  for (auto [index, range] : llvm::enumerate(chunks)) {
    if (keepsGaps)
      lowered.text +=
          document.getText().slice(std::exchange(done, range.end), range.begin);
    else if (index > 0)
      lowered.text += options.emit == Emit::Llvm ? "; -----\n" : "// -----\n";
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
