//===- SplitCounters.cpp - Subscripts in the digits of their ids ----------===//

#include "core/analysis/proof/SplitCounters.h"
#include "core/analysis/proof/Conflicts.h"
#include "core/analysis/proof/EqualDigits.h"
#include "core/analysis/proof/Phases.h"

using namespace loopmap;

/// A counter in `forms` that a quotient cuts in two, and how many values its
/// low part has.
static std::optional<std::pair<Var, int64_t>>
findCut(const VarTable &vars, ArrayRef<Linear> forms,
        function_ref<bool(Var)> mayCut) {
  for (Var var : vars.collectVars(forms)) {
    const VarInfo &info = vars[var];
    int64_t divisor = info.kind == VarInfo::Kind::Quotient
                          ? info.operands[1].getConstant().value_or(0)
                          : 0;
    if (divisor < 2)
      continue;
    for (auto [counter, factor] : info.operands[0].getTerms())
      if (vars[counter].kind == VarInfo::Kind::Counter &&
          (!mayCut || mayCut(counter)) && vars[counter].range.lo == 0 &&
          factor > 0 && factor < divisor && divisor % factor == 0 &&
          vars[counter].range.hi >= divisor / factor)
        return std::pair(counter, divisor / factor);
  }
  return std::nullopt;
}

DenseMap<Var, Linear> loopmap::cutCounters(VarTable &vars,
                                           MutableArrayRef<Linear> forms,
                                           function_ref<bool(Var)> mayCut) {
  constexpr int maxCuts = 12;
  DenseMap<Var, Linear> sums;
  for (int count = 0; count < maxCuts; ++count) {
    std::optional<std::pair<Var, int64_t>> cut = findCut(vars, forms, mayCut);
    if (!cut)
      break;
    auto [counter, size] = *cut;
    VarInfo low = vars[counter], high = low;
    low.range.hi = size - 1;
    if (high.range.isBounded())
      high.range.hi /= size;
    Linear sum = Linear::of(vars.add(low));
    sum.add(Linear::of(vars.add(high)), size);
    DenseMap<Var, Linear> one = {{counter, sum}};
    for (Linear &form : forms)
      form = vars.rewrite(form, one);
    for (Linear &earlier : llvm::make_second_range(sums))
      earlier = earlier.substitute(counter, sum);
    sums[counter] = sum;
  }
  return sums;
}

Interval loopmap::getRangeByDigits(VarTable &vars, Linear form) {
  cutCounters(vars, form);
  return vars.getRange(form);
}

SplitCounters::Splitting &SplitCounters::getSplitting(const Access &write) {
  std::unique_ptr<Splitting> &splitting = splittings[write.buffer];
  if (!splitting) {
    SmallVector<Linear, 2> forms = write.resolved.subscripts;
    splitting = std::make_unique<Splitting>();
    splitting->replacements = cutCounters(kernel.model.vars, forms);
    splitting->splitsAny = !splitting->replacements.empty();
  }
  return *splitting;
}

bool SplitCounters::keepsThreadsApart(const Access &write,
                                      const Access &other) {
  IndexModel &model = kernel.model;
  if (!write.isLocated() || !other.isLocated())
    return false;
  Splitting &splitting = getSplitting(write);
  // A launch around a nest is a parallel scope too.
  Operation *outermost =
      kernel.getLaunch() ? kernel.getLaunch() : kernel.getRoot();
  unsigned depth = model.getScope(outermost->getBlock()).depth;
  if (!splitting.splitsAny ||
      relateBuffers(model, write, other, depth) != BufferRelation::Comparable)
    return false;
  auto getSplit = [&](const Access &access) -> const Access & {
    auto [entry, isNew] = splitting.accesses.try_emplace(&access, access);
    if (isNew)
      for (Linear &subscript : entry->second.resolved.subscripts)
        subscript = model.vars.rewrite(subscript, splitting.replacements);
    return entry->second;
  };

  SmallVector<Var> equal, needed;
  const Scope &common = findCommonScope(*write.scope, *other.scope);
  for (const Scope *scope = &common; scope->depth > depth;
       scope = scope->parent) {
    if (!kernel.isParallel(*scope))
      continue;
    for (auto [dim, counter] : llvm::enumerate(scope->counters)) {
      bool isShared =
          write.isWorkgroup() && kernel.getProcessor(*scope, dim).isBlock();
      Linear digits =
          model.vars.rewrite(Linear::of(counter.var), splitting.replacements);
      for (const Linear::Term &digit : digits.getTerms())
        if (!model.vars[digit.var].range.isPoint())
          (isShared ? equal : needed).push_back(digit.var);
    }
  }
  // A loop over threads that holds only one of the two is not among those.
  for (const Access *access : {&write, &other})
    for (const Scope *scope = access->scope; scope != &common;
         scope = scope->parent)
      if (kernel.isParallel(*scope) || kernel.getInnerNest(scope->getOp()))
        return false;
  return !deduceEqualVars(model.vars, getSplit(write), getSplit(other), depth,
                          equal) ||
         llvm::all_of(needed,
                      [&](Var var) { return llvm::is_contained(equal, var); });
}
