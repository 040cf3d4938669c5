//===- CheckByLoop.cpp - Checks a long function loop by loop --------------===//

#include "core/driver/CheckByLoop.h"

#include "core/nest/LoopNest.h"

using namespace loopmap;

/// With fewer loops, checking them all is quick enough.
static constexpr size_t minLoops = 8;

/// The unit's outermost loops, if none can bear on the findings of another.
/// They can through a result, a launch that they share or a transform script.
static SmallVector<Operation *> findIndependentLoops(const ParsedUnit &unit) {
  SmallVector<Operation *> loops;
  auto visit = [&](Operation *op) {
    if (isa<gpu::LaunchOp, gpu::GPUFuncOp>(op))
      return WalkResult::interrupt();
    if (!isParallelLoop(op))
      return WalkResult::advance();
    loops.push_back(op);
    return op->getNumResults() ? WalkResult::interrupt() : WalkResult::skip();
  };
  for (Operation *op : unit.getOps())
    if (op->walk<WalkOrder::PreOrder>(visit).wasInterrupted())
      return {};
  auto isWrittenBefore = [&](Operation *a, Operation *b) {
    return unit.getRange(a) < unit.getRange(b);
  };
  if (loops.size() < minLoops || !llvm::is_sorted(loops, isWrittenBefore) ||
      unit.getText().contains("transform.gpu."))
    return {};
  return loops;
}

size_t LoopReports::moveOffset(size_t offset, ArrayRef<Entry> now) const {
  auto after = llvm::partition_point(
      entries, [&](const Entry &entry) { return entry.range.begin <= offset; });
  if (after == entries.begin())
    return offset;
  TextRange from = after[-1].range, to = now[after - entries.begin() - 1].range;
  return offset < from.end ? to.begin + (offset - from.begin)
                           : to.end + (offset - from.end);
}

UnitReport LoopReports::check(const ParsedUnit &unit,
                              const CheckOptions &options) {
  SmallVector<Operation *> loops = findIndependentLoops(unit);
  if (loops.empty() || options.plan.forDims)
    return checkUnit(unit, options);

  StringRef text = unit.getText();
  std::vector<Entry> now;
  llvm::hash_code outside = llvm::hash_value(loops.size());
  size_t end = 0;
  for (Operation *loop : loops) {
    TextRange range = unit.getRange(loop);
    outside = llvm::hash_combine(outside, text.slice(end, range.begin));
    now.push_back({range, llvm::hash_value(range.in(text))});
    end = range.end;
  }
  outside = llvm::hash_combine(outside, text.substr(end));

  auto move = [&](TextRange &range) {
    range = {moveOffset(range.begin, now), moveOffset(range.end, now)};
  };
  UnitReport all;
  for (auto [index, entry] : llvm::enumerate(now)) {
    if (outside != outsideHash || entries[index].hash != entry.hash) {
      entry.report = checkUnit(unit, options, loops[index]);
    } else {
      entry.report = entries[index].report;
      for (Finding &finding : entry.report.findings) {
        move(finding.range);
        for (Note &note : finding.notes)
          move(note.range);
        for (Fix &fix : finding.fixes)
          for (TextEdit &edit : fix.edits)
            move(edit.range);
      }
    }
    all.append(entry.report);
  }
  outsideHash = outside;
  entries = std::move(now);
  return all;
}
