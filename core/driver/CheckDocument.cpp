//===- CheckDocument.cpp - Runs the rules on a whole document -------------===//

#include "core/driver/CheckDocument.h"

#include "core/driver/CheckCallees.h"
#include "core/driver/Contained.h"
#include "core/support/Containment.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/Support/Threading.h"

#include <atomic>

using namespace loopmap;

/// Starting a thread, and perhaps a context, pays only for this many units.
static constexpr size_t unitsPerThread = 8;

static UnitReport checkContainedWith(const ParsedUnit &unit,
                                     const CheckOptions &options,
                                     function_ref<UnitReport()> checkValid) {
  if (!unit.isValid()) {
    UnitReport report{unit.getFindings()};
    // The IR is not verified, and MLIR's own findings stand if it cannot be
    // read.
    if (!unit.hasCrashed())
      (void)unit.runContained(
          [&] { report.findings = checkInvalidUnit(unit, options); });
    sortBySource(report.findings);
    return report;
  }
  if (unit.getOps().empty())
    return {};
  UnitReport report;
  if (auto crash = runContained(unit, "the analysis", getFirstPlace(unit),
                                [&] { report = checkValid(); }))
    return {{*crash}};
  llvm::append_range(report.findings, unit.getFindings());
  return report;
}

UnitReport loopmap::checkContained(const ParsedUnit &unit,
                                   const CheckOptions &options,
                                   ArrayRef<Operation *> scope) {
  return checkContainedWith(unit, options,
                            [&] { return checkUnit(unit, options, scope); });
}

void loopmap::moveToDocument(TextEdit &edit, const UnitLayout &layout,
                             const Document &document) {
  edit.range = layout.toDocument(edit.range);
  SmallVector<StringRef> lines;
  StringRef(edit.text).split(lines, '\n');
  for (StringRef &line : llvm::drop_end(lines))
    line.consume_back("\r");
  edit.text = llvm::join(lines, document.getLines().getLineEnding());
}

void loopmap::moveToDocument(Finding &finding, const UnitLayout &layout,
                             const Document &document) {
  finding.range = layout.toDocument(finding.range);
  for (Note &note : finding.notes)
    note.range = layout.toDocument(note.range);
  for (Fix &fix : finding.fixes)
    for (TextEdit &edit : fix.edits)
      moveToDocument(edit, layout, document);
}

Checker::Checker(const DialectRegistry &registry, unsigned threads) {
  threads = llvm::hardware_concurrency(threads).compute_thread_count();
  while (parsers.size() < threads)
    parsers.emplace_back(registry);
}

/// Nothing if it was cancelled half-way.
static std::optional<UnitReport>
checkEditedUnit(Parser &parser, const Document &document, const Unit &written,
                CheckCache &cache, function_ref<bool()> isObsolete) {
  if (auto report =
          cache.loops.checkEdit(parser, document, written, cache.options))
    return report;
  ParsedUnit unit = parser.parseUnit(document, written);
  bool isCut = false;
  UnitReport report = checkContainedWith(unit, cache.options, [&] {
    return cache.loops.check(unit, cache.options,
                             [&] { return isCut = isObsolete(); });
  });
  cache.edited.emplace(written.key, std::move(unit));
  return isCut ? std::nullopt : std::optional(std::move(report));
}

bool Checker::fillCache(const Document &document, CheckCache &cache,
                        function_ref<Urgency()> poll) {
  std::vector<const Unit *> pending;
  DenseSet<uint64_t> pendingKeys;
  for (const Unit &unit : document.getUnits()) {
    if (cache.reports.contains(unit.key))
      continue;
    if (unit.isPlainlyValid)
      cache.reports.try_emplace(unit.key);
    else if (pendingKeys.insert(unit.key).second)
      pending.push_back(&unit);
  }

  std::vector<std::optional<UnitReport>> reports(pending.size());
  std::atomic<size_t> next = 0;
  auto work = [&](Parser &parser) {
    for (size_t i; poll() == Urgency::None && (i = next++) < pending.size();) {
      // One unit alone is most likely being edited.
      if (pending.size() == 1) {
        reports[i] = checkEditedUnit(parser, document, *pending[i], cache, [&] {
          return poll() == Urgency::Obsolete;
        });
        continue;
      }
      ParsedUnit unit = parser.parseUnit(document, *pending[i]);
      reports[i] = checkContainedWith(unit, cache.options, [&] {
        return checkWithBackEnd(unit, cache.options);
      });
    }
  };
  runOnWorkers(
      std::min(parsers.size(), countWorkers(pending.size(), unitsPerThread)),
      [&](size_t index) { work(parsers[index]); });

  for (auto [unit, report] : llvm::zip_equal(pending, reports))
    if (report)
      cache.reports[unit->key] = std::move(*report);
  return llvm::all_of(reports,
                      [](const auto &report) { return report.has_value(); });
}

void Checker::rest() {
  for (Parser &parser : parsers)
    parser.releaseContext();
}

/// Drops the reports of units that are gone, once they are many. A few stay,
/// for an edit that is undone.
static void pruneCache(CheckCache &cache, const Document &document) {
  size_t unitCount = document.getUnits().size();
  if (cache.reports.size() <= unitCount + unitCount / 8 + 32)
    return;
  DenseMap<uint64_t, UnitReport> kept;
  for (const Unit &unit : document.getUnits())
    if (auto found = cache.reports.find(unit.key); found != cache.reports.end())
      kept.try_emplace(unit.key, std::move(found->second));
  cache.reports = std::move(kept);
}

/// The units around the window's offset that hold enough advice to fill it
/// from either side.
static std::pair<size_t, size_t> findAdvisedUnits(const Document &document,
                                                  const CheckCache &cache,
                                                  AdviceWindow window) {
  ArrayRef<Unit> units = document.getUnits();
  auto countAdvice = [&](size_t index) {
    return llvm::count_if(
        cache.reports.at(units[index].key).findings,
        [&](const Finding &finding) { return window.limits(finding); });
  };
  size_t first =
      llvm::partition_point(units,
                            [&](const Unit &unit) {
                              const Item &item =
                                  document.getItems()[unit.ownItems[0]];
                              return item.range.begin <= window.offset;
                            }) -
      units.begin();
  size_t last = first;
  for (size_t count = 0; first > 0 && count < window.count;)
    count += countAdvice(--first);
  for (size_t count = 0; last < units.size() && count < window.count;)
    count += countAdvice(last++);
  return {first, last};
}

static void keepNearestAdvice(std::vector<Finding> &findings,
                              AdviceWindow window) {
  auto advice = std::stable_partition(
      findings.begin(), findings.end(),
      [&](const Finding &finding) { return !window.limits(finding); });
  if (static_cast<size_t>(findings.end() - advice) <= window.count)
    return;
  auto getDistance = [&](const Finding &finding) {
    return llvm::AbsoluteDifference(finding.range.begin, window.offset);
  };
  std::stable_sort(advice, findings.end(),
                   [&](const Finding &a, const Finding &b) {
                     return getDistance(a) < getDistance(b);
                   });
  findings.erase(advice + window.count, findings.end());
}

std::optional<DocumentReport> Checker::check(const Document &document,
                                             const CheckOptions &options,
                                             CheckCache &cache,
                                             std::optional<AdviceWindow> window,
                                             function_ref<Urgency()> poll) {
  if (const std::optional<Finding> &rejection = document.getRejection())
    return DocumentReport{{*rejection}};
  if (cache.options != options)
    cache = CheckCache(options);
  pruneCache(cache, document);
  if (!fillCache(document, cache, poll))
    return std::nullopt;

  ArrayRef<Unit> units = document.getUnits();
  auto [firstAdvised, lastAdvised] =
      window ? findAdvisedUnits(document, cache, *window)
             : std::pair<size_t, size_t>(0, units.size());
  DocumentReport result;
  SmallVector<const Unit *> callers;
  for (auto [index, unit] : llvm::enumerate(units)) {
    const UnitReport &report = cache.reports.at(unit.key);
    result.unmappedNests += report.unmappedNests;
    if (report.hasDeviceCalls && options.lowering == Lowering::Loopmap)
      callers.push_back(&unit);
    std::optional<UnitLayout> layout;
    for (const Finding &finding : report.findings) {
      if (window && window->limits(finding) &&
          (index < firstAdvised || index >= lastAdvised))
        continue;
      if (!layout)
        layout = document.getUnitTable().getLayout(unit);
      moveToDocument(result.findings.emplace_back(finding), *layout, document);
    }
  }

  checkCallees(getParser(), document, callers, options.plan, result.findings);
  if (window)
    keepNearestAdvice(result.findings, *window);
  sortBySource(result.findings);
  // Several units may report on text that they all borrow.
  result.findings.erase(llvm::unique(result.findings), result.findings.end());
  return result;
}

DocumentReport Checker::check(const Document &document,
                              const CheckOptions &options) {
  CheckCache cache(options);
  return *check(document, options, cache, std::nullopt,
                [] { return Urgency::None; });
}
