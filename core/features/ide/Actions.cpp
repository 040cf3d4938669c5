//===- Actions.cpp - Changes on offer at the cursor -----------------------===//

#include "core/features/ide/Actions.h"

#include "core/compile/schedule/Coalescing.h"
#include "core/features/check/CheckDocument.h"
#include "core/features/commands/MapDocument.h"
#include "core/features/commands/Reread.h"
#include "core/features/edits/Tiling.h"
#include "core/features/ide/Scheduling.h"
#include "core/text/source/Insertion.h"

using namespace loopmap;

TextRange loopmap::widenToLines(const Document &document, TextRange range) {
  const LineIndex &lines = document.getLines();
  return {lines.getLineRange(lines.getLine(range.begin)).begin,
          lines.getLineRange(lines.getLine(range.end)).end};
}

/// The units whose own text meets `range`, or the first few of them.
static SmallVector<const Unit *> findUnitsIn(const Document &document,
                                             TextRange range) {
  constexpr size_t maxUnits = 50;
  llvm::SetVector<const Unit *> units;
  ArrayRef<Item> items = document.getItems();
  for (uint32_t i = document.findItem(range.begin).value_or(0);
       i < items.size() && items[i].range.begin <= range.end &&
       units.size() < maxUnits;
       ++i)
    if (const Unit *unit = document.getUnitTable().getOwner(i))
      units.insert(unit);
  return SmallVector<const Unit *>(units.getArrayRef());
}

std::vector<Finding> loopmap::getFindingsWithFixes(Analysis &analysis,
                                                   TextRange range,
                                                   CheckOptions options) {
  const Document &document = analysis.getDocument();
  range = widenToLines(document, range);
  options.offerRewrites = true;
  std::vector<Finding> findings;
  for (const Unit *unit : findUnitsIn(document, range)) {
    UnitView view = analysis.getView(analysis.link(*unit, options.plan));
    // In a long function, the nest at the cursor is enough.
    SmallVector<Operation *, 1> scope;
    if (Operation *op = view.findOp(range.begin); op && view.parsed->isValid())
      if (Operation *loop = getOutermostLoop(op);
          loop && !isDeviceCode(loop) &&
          view.layout.toDocument(view.parsed->getRange(loop))
              .touches(range.end))
        scope.push_back(loop);
    for (Finding &finding :
         checkContained(*view.parsed, options, scope).findings) {
      moveToDocument(finding, view.layout, document);
      // What a proof needs is also offered where it stops.
      if (meet(finding.range, range) ||
          (finding.rule == "not-proven" && !finding.notes.empty() &&
           meet(finding.notes.front().range, range)))
        findings.push_back(std::move(finding));
    }
  }
  return findings;
}

/// Inserts a line above the one that holds `offset`, with its indentation.
static TextEdit insertLineAbove(const Document &document, size_t offset,
                                const Twine &line) {
  const LineIndex &lines = document.getLines();
  TextRange below = lines.getLineRange(lines.getLine(offset));
  below.begin = std::max(below.begin, getByteOrderMarkSize(document.getText()));
  StringRef indentation = below.in(document.getText()).take_while([](char c) {
    return c == ' ' || c == '\t';
  });
  return {{below.begin, below.begin},
          (indentation + line + lines.getLineEnding()).str()};
}

Fix loopmap::getIgnoreFix(const Document &document, const Finding &finding) {
  const LineIndex &lines = document.getLines();
  TextRange line = lines.getLineRange(lines.getLine(finding.range.begin));
  size_t code = line.end - line.in(document.getText()).ltrim().size();
  return {
      "Ignore " + finding.rule + " on this line",
      /*safe=*/false,
      {insertLineAbove(document, findLeadingComments(document.getText(), code),
                       "// loopmap: ignore[" + finding.rule + "]")}};
}

std::vector<Fix> loopmap::getExpectations(Analysis &analysis, TextRange range) {
  const Document &document = analysis.getDocument();
  range = widenToLines(document, range);
  std::vector<Fix> fixes;
  for (const Unit *unit : findUnitsIn(document, range)) {
    UnitView view = analysis.getView(*unit);
    for (const SyntaxError &error : view.parsed->getErrors()) {
      auto place = [&](size_t offset) {
        return view.layout.toDocument({offset, offset}).begin;
      };
      if (!range.touches(place(error.offset)))
        continue;
      Fix &fix = fixes.emplace_back(Fix{"Add expected-* diagnostic checks"});
      auto expect = [&](StringRef kind, size_t offset, StringRef message) {
        fix.edits.push_back(
            insertLineAbove(document, place(offset),
                            "// expected-" + kind + " @below {{" +
                                message.split('\n').first + "}}"));
      };
      expect("error", error.offset, error.message);
      for (const Note &note : error.notes)
        expect("note", note.range.begin, note.message);
    }
  }
  return fixes;
}

/// That of `coalesced` says what it gains over the user's usual policy.
static std::string getMappingTitle(Operation *loop, PlanOptions options,
                                   MappingPolicy policy, MappingPolicy usual) {
  std::string title =
      "Map to GPU (" + policyNames[llvm::to_underlying(policy)].str();
  if (policy != MappingPolicy::Coalesced)
    return title + ")";
  options.map = usual == policy ? MappingPolicy::OutermostFirst : usual;
  int64_t before = countSectors(loop, options);
  options.map = policy;
  return llvm::formatv("{0}: {1} → {2} sectors a warp)", title, before,
                       countSectors(loop, options));
}

std::optional<LoopActions> loopmap::getLoopActions(Analysis &analysis,
                                                   size_t offset,
                                                   const IdeOptions &ide) {
  const PlanOptions &options = ide.plan;
  MappingPolicy usual = ide.getGreedyPolicy();
  const Document &document = analysis.getDocument();
  // The indentation before a loop counts as the loop.
  offset = std::min(document.getText().find_first_not_of(" \t", offset),
                    document.getText().size());
  std::optional<UnitView> view = analysis.findLinkedView(offset, options);
  Operation *op = view ? view->findOp(offset) : nullptr;
  if (!op || !view->parsed->isValid())
    return std::nullopt;
  auto placeFrom = [&](const UnitView &origin, Fix fix) {
    for (TextEdit &edit : fix.edits)
      moveToDocument(edit, origin.layout, document);
    return fix;
  };
  auto place = [&](Fix fix) { return placeFrom(*view, std::move(fix)); };
  auto isReadable = [&](const UnitView &origin, const std::optional<Fix> &fix) {
    return fix && !findRejection(analysis.getParser(), *origin.parsed,
                                 fix->edits, options.release);
  };
  LoopActions actions{offset};
  if (auto whole = findViewToSchedule(analysis, offset, options)) {
    if (std::optional<Fix> fix = suggestSchedule(
            *whole->parsed, whole->findOp(offset), options, ide.lowering);
        isReadable(*whole, fix))
      actions.mappings.push_back(placeFrom(*whole, *fix));
    if (std::optional<Fix> fix =
            suggestScheduleAttr(*whole->parsed, whole->findOp(offset), options))
      actions.mappings.push_back(placeFrom(*whole, *fix));
  }
  Operation *loop = getOutermostLoop(op);
  actions.hasPreview = loop || ide.schedules();
  if (!loop)
    return actions.mappings.empty() ? std::nullopt : std::optional(actions);

  llvm::SmallSetVector<MappingPolicy, 3> policies;
  if (usual != MappingPolicy::OutermostFirst)
    policies.insert(usual);
  policies.insert_range(std::array{MappingPolicy::Coalesced,
                                   MappingPolicy::OutermostFirst,
                                   MappingPolicy::InnermostFirst});
  for (MappingPolicy policy : policies) {
    std::vector<TextEdit> edits = mapLoops(*view->parsed, loop, policy);
    if (edits.empty())
      continue;
    bool isChosen =
        policy == ide.policy && policy != MappingPolicy::OutermostFirst;
    actions.mappings.insert(
        isChosen ? actions.mappings.begin() : actions.mappings.end(),
        place({getMappingTitle(loop, options, policy, usual), false, edits}));
  }
  if (std::optional<Fix> fix =
          suggestTiling(*view->parsed, loop, options.release);
      isReadable(*view, fix))
    actions.tiling = place(*fix);
  if (std::optional<Fix> fix = rewriteAsLaunch(*view->parsed, op, options);
      isReadable(*view, fix))
    actions.rewrite = place(*fix);
  return actions;
}
