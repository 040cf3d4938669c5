//===- MapNests.cpp - The commands that map one nest, or all --------------===//

#include "core/features/ide/MapNests.h"
#include "core/compile/schedule/GreedyMapper.h"
#include "core/features/check/CheckDocument.h"
#include "core/features/check/CheckUnit.h"
#include "core/features/commands/Reread.h"
#include "core/features/ide/NearestNest.h"
#include "core/features/pipeline/Scheduling.h"
#include "core/features/pipeline/Tensors.h"
#include "core/text/source/OpSyntax.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace loopmap;

/// Adds `own`, which indexes the text of a unit, at its place in the document.
static void addMapped(MappedDocument &all, MappedDocument own,
                      const UnitLayout &layout, const Document &document) {
  for (TextEdit &edit : own.edits)
    moveToDocument(all.edits.emplace_back(std::move(edit)), layout, document);
  for (Finding &finding : own.findings)
    moveToDocument(all.findings.emplace_back(std::move(finding)), layout,
                   document);
  all.nestsForLoopmap += own.nestsForLoopmap;
}

static PlanOptions withPolicy(PlanOptions options, MappingPolicy policy) {
  options.map = policy;
  return options;
}

/// Leaves the code as it is, and says so, if its schedule would not be valid.
static MappedDocument rereadSchedule(MappedDocument own, Parser &parser,
                                     const ParsedUnit &unit, unsigned release) {
  std::optional<std::string> fault =
      findRejection(parser, unit, own.edits, release);
  if (!fault)
    return own;
  size_t place = own.edits.back().range.begin;
  own.findings.push_back(
      {leftOnCpuRule.str(),
       Severity::Info,
       {place, place},
       "this stays as it is, as MLIR would reject the mapped text: " + *fault});
  return {.findings = std::move(own.findings)};
}

/// The ops on tensors of one function are scheduled together.
static MappedDocument scheduleNest(const ParsedUnit &unit, Operation *root,
                                   const PlanOptions &options) {
  if (auto function = root->getParentOfType<func::FuncOp>();
      function && needsBufferization(root, options))
    root = function;
  return scheduleLoops(unit, root, options);
}

/// Of the nests that `chosen` would map.
static unsigned countNewNestsForLoopmap(const ParsedUnit &unit,
                                        const ChosenMappings &chosen,
                                        const IdeOptions &options) {
  SmallVector<Operation *> roots;
  for (auto [loop, mapping] : chosen)
    if (getOutermostLoop(loop) == loop)
      roots.push_back(loop);
  ProgramFacts program = getProgramFacts(unit);
  return countNestsForLoopmap(roots, withPolicy(options.plan, options.policy),
                              program);
}

MappedDocument loopmap::mapNearestNest(Analysis &analysis, size_t offset,
                                       const IdeOptions &options) {
  const Document &document = analysis.getDocument();
  std::optional<NearestNest> nest =
      findNearestNest(analysis, offset, options, Sought::AnyLoops);
  if (!nest) {
    const Unit *unit = document.findUnit(offset);
    if (!unit || !isCalledFromKernel(document, *unit))
      return {};
    return {.findings = {{leftOnCpuRule.str(),
                          Severity::Info,
                          {offset, offset},
                          "a kernel calls this function, so its loops run in "
                          "that kernel's threads"}}};
  }
  const ParsedUnit &unit = *nest->view.parsed;
  MappedDocument own, mapped;
  if (!nest->root) {
    own.findings = unit.getObstacles(options.plan.release);
  } else if (nest->needsSchedule) {
    own = rereadSchedule(
        scheduleNest(unit, nest->root,
                     withPolicy(options.plan, MappingPolicy::Auto)),
        analysis.getParser(), unit, options.plan.release);
  } else if (!options.schedules()) {
    Operation *root = getOutermostLoop(nest->root);
    own.edits = mapLoops(unit, root, options.policy);
    own.nestsForLoopmap = countNewNestsForLoopmap(
        unit, mapGreedily(root, options.policy), options);
  }
  addMapped(mapped, std::move(own), nest->view.layout, document);
  return mapped;
}

/// The loops get their mappings in the IR too, so that a schedule passes them.
static MappedDocument mapParallelLoops(const ParsedUnit &unit,
                                       const IdeOptions &options) {
  MappedDocument mapped;
  for (Operation *op : unit.getOps()) {
    ChosenMappings chosen = mapGreedily(op, options.policy);
    mapped.nestsForLoopmap += countNewNestsForLoopmap(unit, chosen, options);
    for (auto [loop, mapping] : chosen)
      llvm::append_range(mapped.edits, setMapping(unit, loop, mapping));
    for (auto [loop, mapping] : chosen)
      loop->setAttr(mappingAttrName, mapping);
  }
  return mapped;
}

MappedDocument loopmap::mapAllNests(Analysis &analysis,
                                    const IdeOptions &options) {
  const Document &document = analysis.getDocument();
  if (document.getRejection())
    return {.findings = {*document.getRejection()}};
  MappedDocument mapped;
  DenseSet<uint32_t> inKernels = findCalledFromKernels(document);
  for (const Unit &written : document.getUnits()) {
    if (written.isPlainlyValid)
      continue;
    // This changes the IR, so it cannot take the one that features share.
    ParsedUnit unit = analysis.getParser().parseUnit(
        document, analysis.link(written, options.plan, Linker::Bodies::All));
    auto add = [&](MappedDocument own) {
      addMapped(mapped, std::move(own), unit.getLayout(), document);
    };
    if (!unit.isValid()) {
      add({.findings = unit.getObstacles(options.plan.release)});
      continue;
    }
    if (!options.schedules())
      add(mapParallelLoops(unit, options));
    if (!inKernels.contains(written.ownItems.front()))
      add(rereadSchedule(
          scheduleLoops(unit, unit.getOps(),
                        withPolicy(options.plan, MappingPolicy::Auto)),
          analysis.getParser(), unit, options.plan.release));
  }
  return mapped;
}
