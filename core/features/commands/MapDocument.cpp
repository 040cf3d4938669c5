//===- MapDocument.cpp - Greedy mappings as text edits --------------------===//

#include "core/features/commands/MapDocument.h"
#include "core/features/check/Linker.h"

#include "core/analysis/plan/KernelAnalysis.h"
#include "core/compile/schedule/GreedyMapper.h"
#include "core/features/check/CheckDocument.h"
#include "core/features/check/CheckUnit.h"
#include "core/features/check/Contained.h"
#include "core/features/check/TextReporter.h"
#include "core/features/edits/Reprint.h"
#include "core/features/edits/Tiling.h"
#include "core/features/pipeline/Scheduling.h"
#include "core/features/pipeline/Tensors.h"
#include "core/text/source/Insertion.h"
#include "core/text/source/OpSyntax.h"

using namespace loopmap;

unsigned loopmap::countNestsForLoopmap(ArrayRef<Operation *> code,
                                       const PlanOptions &options,
                                       ProgramFacts &program) {
  FoundNests found = findNests(code, options);
  return llvm::count_if(found.mapped, [&](const LoopNest &nest) {
    KernelAnalysis analysis(
        nest, options, [](Value) { return std::string(); }, program);
    return findUpstreamFault(options, analysis).has_value();
  });
}

static void reportUnprintable(Reporter &reporter, Operation *op,
                              StringRef what) {
  reporter.add(OpFinding{
      leftOnCpuRule, Severity::Info, Anchor(op),
      "this " + what.str() +
          " stays as it is: it has text that Loopmap cannot print again"});
}

MappedDocument loopmap::scheduleTensors(const ParsedUnit &unit,
                                        ArrayRef<Operation *> functions,
                                        const PlanOptions &options) {
  MappedDocument mapped;
  TextReporter reporter(unit);
  ScheduledCopy copy(functions, options, reporter, Signatures::Kept);
  for (auto [function, scheduled] : llvm::zip(functions, copy.getScope())) {
    size_t nests = llvm::count_if(copy.getSchedule().nests,
                                  [&, root = scheduled](const auto &nest) {
                                    return root->isAncestor(nest.root);
                                  });
    if (nests == 0)
      continue;
    if (auto edit =
            replaceFunction(unit, function, scheduled, options.release)) {
      mapped.edits.push_back(std::move(*edit));
      mapped.nestsForLoopmap += nests;
    } else {
      reportUnprintable(reporter, function, "function");
    }
  }
  mapped.findings = reporter.take().findings;
  return mapped;
}

MappedDocument loopmap::scheduleLoops(const ParsedUnit &unit,
                                      ArrayRef<Operation *> all,
                                      const PlanOptions &options) {
  SmallVector<Operation *> scope, onTensors;
  for (Operation *op : all)
    (isa<func::FuncOp>(op) && needsBufferization(op, options) ? onTensors
                                                              : scope)
        .push_back(op);
  ProgramFacts program = getProgramFacts(unit);
  Schedule schedule =
      scheduleForTarget(scope, options, getWrittenNames(unit), program);
  TextReporter reporter(unit);
  reportLeftNests(schedule, reporter);
  MappedDocument mapped;
  mapped.nestsForLoopmap =
      countNestsForLoopmap(schedule.getCode(), options, program);
  Reprinter reprinter(unit, options.release);
  for (Draft &draft : schedule.drafts)
    if (Operation *nest = draft.written;
        failed(reprinter.add(std::move(draft))))
      reportUnprintable(reporter, nest, "nest");
  mapped.findings = reporter.take().findings;
  mapped.edits = reprinter.takeEdits();
  if (onTensors.empty())
    return mapped;
  MappedDocument rest = scheduleTensors(unit, onTensors, options);
  llvm::append_range(mapped.edits, rest.edits);
  llvm::append_range(mapped.findings, rest.findings);
  mapped.nestsForLoopmap += rest.nestsForLoopmap;
  return mapped;
}

std::vector<TextEdit> loopmap::mapLoops(const ParsedUnit &unit,
                                        Operation *scope,
                                        MappingPolicy policy) {
  assert(policy != MappingPolicy::Auto && "a schedule is more than mappings");
  std::vector<TextEdit> edits;
  for (auto [loop, mapping] : mapGreedily(scope, policy))
    llvm::append_range(edits, setMapping(unit, loop, mapping));
  return edits;
}

static MappedDocument tileLoops(const ParsedUnit &chunk,
                                const PlanOptions &options,
                                ArrayRef<int64_t> tile) {
  MappedDocument mapped;
  ConstantTable constants;
  Reprinter reprinter(chunk, options.release);
  for (auto [loop, mapping] : mapGreedily(chunk.getModule(), *options.map)) {
    if (!tile.empty() && isFlatLoop(loop)) {
      std::optional<std::string> obstacle = findTilingObstacle(loop, tile);
      if (!obstacle && succeeded(reprinter.add(tileAndMap(
                           chunk, loop, tile, *options.map, constants))))
        continue;
      mapped.untiled.push_back(
          {chunk.getLayout().toDocument(chunk.getNameRange(loop)),
           obstacle.value_or(
               "an op that Loopmap cannot read would have to change")});
    }
    llvm::append_range(mapped.edits, setMapping(chunk, loop, mapping));
  }
  llvm::append_range(mapped.edits, reprinter.takeEdits());
  return mapped;
}

static void mapChunk(const ParsedUnit &chunk, const Document &document,
                     const PlanOptions &options, ArrayRef<int64_t> tile,
                     MappedDocument &mapped) {
  bool isScheduled = options.schedules();
  if (!isScheduled)
    mapped.left.count(chunk, chunk.getOps(), {});
  MappedDocument own = isScheduled
                           ? scheduleLoops(chunk, chunk.getOps(), options)
                           : tileLoops(chunk, options, tile);
  for (TextEdit &edit : own.edits)
    moveToDocument(mapped.edits.emplace_back(std::move(edit)),
                   chunk.getLayout(), document);
  for (Finding &finding : own.findings)
    moveToDocument(mapped.findings.emplace_back(std::move(finding)),
                   chunk.getLayout(), document);
  llvm::append_range(mapped.untiled, own.untiled);
  mapped.nestsForLoopmap += own.nestsForLoopmap;
}

MappedDocument loopmap::mapDocument(Parser &parser, const Document &document,
                                    const PlanOptions &options,
                                    ArrayRef<int64_t> tile) {
  MappedDocument mapped;
  for (TextRange range : document.getChunks()) {
    ParsedUnit chunk = parser.parseChunk(document, range);
    std::vector<Finding> obstacles = chunk.getObstacles(options.release);
    for (Finding &finding : obstacles)
      moveToDocument(mapped.findings.emplace_back(finding), chunk.getLayout(),
                     document);
    if (!chunk.isValid() || !obstacles.empty())
      continue;
    if (auto crash =
            runContained(chunk, "the mapping", getFirstPlace(chunk), [&] {
              mapChunk(chunk, document, options, tile, mapped);
            })) {
      moveToDocument(*crash, chunk.getLayout(), document);
      mapped.findings.push_back(std::move(*crash));
    }
  }
  return mapped;
}
