//===- Witnesses.cpp - Naming the threads of two runs ---------------------===//

#include "core/analysis/proof/Witnesses.h"
#include "core/analysis/proof/Sources.h"

using namespace loopmap;

TwoRuns::SourceFinder loopmap::getSourceFinder(Kernel &kernel) {
  return [&kernel](Value value) {
    if (!kernel.sources.contains(value)) {
      auto found = findSources(kernel, value, MemoryTrust::None);
      kernel.sources[value] = std::move(found);
    }
    return kernel.sources[value];
  };
}

std::pair<Worker, Worker> loopmap::getWorkers(Kernel &kernel, TwoRuns &runs,
                                              const Solution &solution,
                                              const Scope &a, const Scope &b,
                                              const ValueNames &names) {
  Valuation valuation = solution.getValuation(kernel.model.vars);
  auto inFirst = [&](const Linear &form) {
    return valuation.getValue(form).value_or(0);
  };
  auto inSecond = [&](const Linear &form) {
    return inFirst(runs.inSecond(form));
  };
  return {kernel.getWorker(a, inFirst, names),
          kernel.getWorker(b, inSecond, names)};
}

std::string loopmap::getLevelName(const Worker::Position &position) {
  return levelNames[unsigned(position.level)].str();
}

/// ` of warp 1 of block 0`, for all positions but the finest.
static std::string describeGroup(const Worker &worker) {
  std::string text;
  for (const auto &position : llvm::drop_begin(llvm::reverse(worker.positions)))
    text += " of " + getLevelName(position) + " " + position.str();
  return text;
}

std::string loopmap::describeFinest(const Worker &worker) {
  const Worker::Position &finest = worker.positions.back();
  return finest.str(/*asTuple=*/finest.level == Level::Thread);
}

std::string loopmap::describeWorker(const Worker &worker) {
  if (worker.positions.empty())
    return "the first thread";
  return getLevelName(worker.positions.back()) + " " + describeFinest(worker) +
         describeGroup(worker);
}

std::string loopmap::describeBoth(const Worker &a, const Worker &b) {
  if (a.positions.empty() || b.positions.empty() ||
      a.positions.back().level != b.positions.back().level ||
      describeGroup(a) != describeGroup(b))
    return describeWorker(a) + " and " + describeWorker(b);
  std::string first = describeFinest(a), second = describeFinest(b);
  if (first.starts_with('(') != second.starts_with('(')) {
    first = a.positions.back().str(/*asTuple=*/true);
    second = b.positions.back().str(/*asTuple=*/true);
  }
  return getLevelName(a.positions.back()) + "s " + first + " and " + second +
         describeGroup(a);
}

Worker loopmap::getWorkerAt(Kernel &kernel, const Scope &scope,
                            Valuation &point, const ValueNames &names) {
  return kernel.getWorker(
      scope,
      [&](const Linear &form) { return point.getValue(form).value_or(0); },
      names);
}
