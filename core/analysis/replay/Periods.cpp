//===- Periods.cpp - After how many iterations a loop repeats itself ------===//
//
// In `for k < n: if k + 2 < n: copy to slot (k + 2) mod 3`, no operand changes
// if both k and n grow by 3. That is shown by rewriting each form, so it holds
// for all k and n from some value on.
//
//===----------------------------------------------------------------------===//

#include "core/analysis/replay/BlockProgram.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

#include <set>

using namespace loopmap;

void loopmap::collectAtoms(const VarTable &vars, const Linear &condition,
                           SmallVectorImpl<Linear> &atoms) {
  constexpr size_t maxAtoms = 32;
  const VarInfo *info = condition.getTerms().size() == 1
                            ? &vars[condition.getTerms().front().var]
                            : nullptr;
  if (!info || atoms.size() > maxAtoms ||
      (info->kind != VarInfo::Kind::Min && info->kind != VarInfo::Kind::Select))
    return atoms.push_back(condition);
  if (info->kind == VarInfo::Kind::Select)
    collectAtoms(vars, info->operands.front(), atoms);
  for (const Linear &side : ArrayRef(info->operands).take_back(2))
    collectAtoms(vars,
                 condition.substitute(condition.getTerms().front().var, side),
                 atoms);
}

namespace {
/// Compares forms at some late iteration, and one period after it.
class ShiftTest {
public:
  ShiftTest(VarTable &vars, ArrayRef<Var> counters,
            const BlockProgram::Period &period, ArrayRef<Var> parameters)
      : vars(vars) {
    // A replay gives each parameter a value of its own.
    for (Var var : parameters)
      before[var] = after[var] = Linear::of(var);
    auto addPair = [&](ArrayRef<Var> moved, int64_t first, int64_t step) {
      Linear any = Linear::of(
          vars.add({.kind = VarInfo::Kind::Counter, .range = {.lo = 0}}));
      for (Var var : moved) {
        before[var] = any + first;
        after[var] = any + first + step;
      }
    };
    addPair(counters, period.firstTurn, period.turns);
    if (period.parameter)
      addPair(*period.parameter, period.getFirstValue(), period.stride);
  }

  bool repeats(const BlockProgram::Operand &operand) {
    if (!operand.isCondition)
      return isSame(vars.rewrite(operand.form, before),
                    vars.rewrite(operand.form, after));
    return hasSameTruth(operand.form, /*effort=*/8);
  }

private:
  static bool isSame(const Linear &a, const Linear &b) {
    return a == b && !a.hasOverflowed();
  }

  bool hasSameTruth(const Linear &condition, unsigned effort) {
    Linear a = vars.rewrite(condition, before),
           b = vars.rewrite(condition, after);
    Interval both = vars.getRange(a).join(vars.getRange(b));
    if (isSame(a, b) || both.lo >= 0 || both.hi < 0)
      return true;
    if (effort == 0 || condition.getTerms().size() != 1)
      return false;
    // A parameter stands for itself, whatever it is derived from.
    Var var = condition.getTerms().front().var;
    VarInfo info = vars[var];
    if (!info.isDerived() || llvm::all_of(info.operands, [&](const Linear &in) {
          return vars.rewrite(in, before) == in;
        }))
      return false;
    auto sideRepeats = [&](const Linear &side) {
      return hasSameTruth(condition.substitute(var, side), effort - 1);
    };
    if (info.kind == VarInfo::Kind::Min)
      return llvm::all_of(info.operands, sideRepeats);
    if (info.kind != VarInfo::Kind::Select)
      return false;
    Interval choice = vars.getRange(vars.rewrite(info.operands[0], before));
    return hasSameTruth(info.operands[0], effort - 1) &&
           (choice.hi < 0 || sideRepeats(info.operands[1])) &&
           (choice.lo >= 0 || sideRepeats(info.operands[2]));
  }

  VarTable &vars;
  DenseMap<Var, Linear> before, after;
};
} // namespace

/// The one unknown value on which the length of a loop depends, with the stride
/// that adds one iteration. That is 0 if there is none.
std::optional<BlockProgram::Period>
BlockProgram::findParameter(const Region &region) {
  VarTable &vars = kernel.model.vars;
  auto forms = llvm::map_to_vector(
      region.guards, [](const Operand &guard) { return guard.form; });
  SmallVector<Var> used = vars.collectVars(forms);
  std::set<int64_t> steps = {1}, divisors = {1};
  auto addStep = [&](const Linear &form) {
    if (int64_t step = std::abs(form.getFactor(region.counter->var));
        step != 0 && llvm::isInt<24>(step))
      steps.insert(step);
  };
  llvm::for_each(forms, addStep);
  for (Var var : used) {
    llvm::for_each(vars[var].operands, addStep);
    if (vars[var].kind == VarInfo::Kind::Quotient)
      if (int64_t divisor = vars[var].operands[1].getConstant().value_or(0);
          divisor > 0 && llvm::isInt<24>(divisor))
        divisors.insert(divisor);
  }

  // Those that other loops have come first.
  std::stable_partition(used.begin(), used.end(), [&](Var var) {
    return llvm::is_contained(parameters, var);
  });
  std::optional<Period> found;
  for (Var var : used) {
    if (!isFixed(var))
      continue;
    parameters.push_back(var);
    bool suffices = llvm::all_of(forms, [&](const Linear &form) {
      return llvm::all_of(makeOperand(form).unknowns,
                          [&](Var unknown) { return unknown == var; });
    });
    parameters.pop_back();
    if (!suffices)
      continue;
    for (int64_t step : steps) {
      for (int64_t divisor : divisors) {
        Period period{.parameter = var, .stride = step * divisor};
        ShiftTest test(vars, region.counter->var, period, parameters);
        if (llvm::all_of(region.guards, [&](const Operand &guard) {
              return test.repeats(guard);
            }))
          return period;
      }
    }
    if (!found)
      found = {.parameter = var};
  }
  return found;
}

/// Takes the number of turns after which most operands repeat.
void BlockProgram::settlePeriod(Period &period, unsigned number,
                                std::optional<int64_t> onlyTurns) {
  VarTable &vars = kernel.model.vars;
  auto counters = llvm::map_to_vector(period.regions, [&](unsigned region) {
    return regions[region].counter->var;
  });
  SmallVector<Operand *> moved;
  forEachOperand([&](Operand &operand) {
    if (llvm::any_of(vars.collectVars(operand.form), [&](Var var) {
          return var == period.parameter || llvm::is_contained(counters, var);
        }))
      moved.push_back(&operand);
  });
  int64_t stride = period.stride;
  std::optional<SmallVector<Operand *>> fewest;
  for (int64_t turns : {1, 2, 3, 4, 6, 8, 5, 10, 7, 12, 14, 16}) {
    if (turns != onlyTurns.value_or(turns))
      continue;
    Period longer = period;
    longer.turns = turns;
    longer.stride = stride * turns;
    ShiftTest test(vars, counters, longer, parameters);
    auto rest = llvm::filter_to_vector(
        moved, [&](Operand *operand) { return !test.repeats(*operand); });
    if (fewest && rest.size() >= fewest->size())
      continue;
    period = longer;
    fewest = {rest.begin(), rest.end()};
    if (rest.empty())
      break;
  }
  // In a loop over tiles of the output, no turn tells more than the first.
  if (!period.parameter && fewest->size() == moved.size() &&
      llvm::all_of(moved, [](Operand *operand) {
        return operand->isCondition && !operand->unknowns.empty();
      }))
    period.firstTurn = 0;
  // Each turn of a loop over tiles is costly, so it should repeat early.
  if (Period early = period;
      period.parameter && llvm::any_of(regions, [&](const Region &inner) {
        return inner.period &&
               regions[period.regions.front()].op->isProperAncestor(inner.op);
      })) {
    early.firstTurn = 1;
    ShiftTest test(vars, counters, early, parameters);
    if (llvm::all_of(moved,
                     [&](Operand *operand) { return test.repeats(*operand); }))
      period = early;
  }
  for (Operand *operand : *fewest)
    operand->aperiodic |= 1U << number;
}

/// A ring that goes on from one tile to the next has its slot in `tile * n +
/// k`. No period fits that product, so the replay counts it as it goes.
void BlockProgram::findLaps() {
  VarTable &vars = kernel.model.vars;
  auto isCounted = [&](unsigned region) {
    return regions[region].counter && !regions[region].guards.empty();
  };
  unsigned count = regions.size();
  for (unsigned outer : llvm::make_filter_range(llvm::seq(count), isCounted)) {
    for (unsigned inner :
         llvm::make_filter_range(llvm::seq(count), isCounted)) {
      const Counter &counter = *regions[inner].counter;
      Linear exists = substitute(counter.exists);
      int64_t step = -exists.getFactor(counter.var);
      if (regions[inner].op->getParentOp() != regions[outer].op ||
          !isa<scf::ForOp>(regions[inner].op) || step < 1)
        continue;
      Linear trips = vars.ceilDiv(exists.substitute(counter.var, 0) + 1, step);
      if (trips.getConstant() ||
          !llvm::all_of(vars.collectVars(trips),
                        [&](Var var) { return isFixed(var); }))
        continue;
      Var total = vars.add({.kind = VarInfo::Kind::Counter,
                            .range = {.lo = 0},
                            .depth = VarInfo::anyDepth});
      bool isUsed = false;
      auto replace = [&](const Linear &length, const Region &within) {
        Linear product =
            vars.multiply(Linear::of(regions[outer].counter->var), length);
        if (product.getTerms().size() != 1)
          return;
        DenseMap<Var, Linear> replacements = {
            {product.getTerms().front().var, Linear::of(total)}};
        forEachOperand(
            [&](Operand &operand) {
              Linear form = vars.rewrite(operand.form, replacements);
              isUsed |= std::exchange(operand.form, form) != form;
            },
            &within);
      };
      replace(vars.max(0, trips), regions[outer]);
      // Where the inner loop runs, its length is not negative.
      replace(trips, regions[inner]);
      if (!isUsed)
        continue;
      regionOfCounter[total] = regions.size();
      laps.push_back({outer, inner, unsigned(regions.size())});
      regions.push_back({.op = regions[outer].op,
                         .counter = &lapCounters.emplace_back(Counter{total})});
    }
  }
}

/// In `for i = block to n step blocks`, several values give the length. This
/// makes one variable of them, which can then be a parameter.
void BlockProgram::nameLength(Region &region) {
  VarTable &vars = kernel.model.vars;
  Var counter = region.counter->var;
  if (region.guards.empty())
    return;
  Operand &bound = region.guards.front();
  Linear fixed, step;
  for (auto [var, factor] : bound.form.getTerms()) {
    const VarInfo &info = vars[var];
    if (isFixed(var))
      fixed.add(Linear::of(var), factor);
    else if (var == counter)
      step.add(-factor);
    else if (info.kind == VarInfo::Kind::Product &&
             info.operands[0] == Linear::of(counter))
      step.add(info.operands[1], -factor);
    else if (info.kind == VarInfo::Kind::Product &&
             info.operands[1] == Linear::of(counter))
      step.add(info.operands[0], -factor);
    else
      return;
  }
  if (vars.getRange(step).lo < 1 || fixed == 0 ||
      !llvm::all_of(
          vars.collectVars(step), [&](Var var) { return isFixed(var); }))
    return;
  Linear length =
      vars.derive(VarInfo::Kind::Quotient,
                  {step.getConstant() ? fixed : fixed + bound.form.getOffset(),
                   step.getConstant() ? 1 : step});
  if (length.getConstant())
    return;
  SmallVector<std::pair<Operand *, Linear>> changes;
  if (!step.getConstant()) {
    changes.emplace_back(&bound, length - Linear::of(counter));
  } else {
    Linear::Term lead = fixed.getTerms().front();
    forEachOperand([&](Operand &operand) {
      int64_t times = operand.form.getFactor(lead.var) / lead.factor;
      Linear rest = operand.form - fixed * times;
      if (times != 0 && makeOperand(rest).unknowns.empty())
        changes.emplace_back(&operand, rest + length * times);
    });
  }
  // All roles can choose together when a uniform loop ends.
  if (region.isUniform && changes.size() < 2)
    return;
  for (auto &[operand, form] : changes)
    operand->form = form;
  if (Var var = length.getTerms().front().var;
      !llvm::is_contained(parameters, var))
    parameters.push_back(var);
}

void BlockProgram::markEqualTurns() {
  for (auto [counter, number] : regionOfCounter)
    regions[number].hasEqualTurns =
        regions[number].isUniform && !regions[number].guards.empty();
  for (const Lap &lap : laps)
    regions[lap.outer].hasEqualTurns = regions[lap.inner].hasEqualTurns = false;
  forEachOperand([&](Operand &operand) {
    for (Var var : kernel.model.vars.collectVars(operand.form))
      if (auto found = regionOfCounter.find(var);
          found != regionOfCounter.end())
        regions[found->second].hasEqualTurns &= llvm::is_contained(
            llvm::make_pointer_range(regions[found->second].guards), &operand);
  });
}

void BlockProgram::findPeriods(int64_t maxTurns) {
  constexpr int64_t maxShortTurns = 32;
  constexpr size_t maxPeriods = 32;
  auto isOpen = [&](const Region &region) {
    return region.counter &&
           llvm::any_of(region.guards, [&](const Operand &in) {
             return !makeOperand(in.form).unknowns.empty();
           });
  };
  auto isLong = [&](const Region &region) {
    return region.counter && !region.guards.empty() &&
           region.last >= (isOpen(region) ? maxShortTurns : maxTurns);
  };
  auto addParameter = [&](Var var) {
    if (!llvm::is_contained(parameters, var))
      parameters.push_back(var);
  };
  for (auto [number, region] : llvm::enumerate(regions)) {
    if (!isLong(region))
      continue;
    bool holdsLongLoop = llvm::any_of(regions, [&](const Region &inner) {
      return region.op->isProperAncestor(inner.op) && isLong(inner) &&
             isOpen(inner);
    });
    auto findOwn = [&] {
      return (holdsLongLoop && region.isUniform) || !isOpen(region)
                 ? Period()
                 : findParameter(region).value_or(Period());
    };
    Period own = findOwn();
    if (own.stride == 0 && isOpen(region) &&
        !(holdsLongLoop && region.isUniform)) {
      nameLength(region);
      own = findOwn();
    }
    auto *shared = llvm::find_if(periods, [&](const Period &period) {
      return own.parameter && period.parameter == own.parameter;
    });
    auto holdsIt = [&](unsigned other) {
      return regions[other].op->isAncestor(region.op);
    };
    if (own.stride == 0 ||
        (shared != periods.end() && (shared->stride != own.stride ||
                                     llvm::any_of(shared->regions, holdsIt)))) {
      own = {};
      shared = periods.end();
    }
    if (shared == periods.end()) {
      if (periods.size() == maxPeriods)
        continue;
      periods.push_back(own);
      shared = &periods.back();
    }
    if (own.parameter)
      addParameter(*own.parameter);
    shared->regions.push_back(number);
    region.period = shared - periods.begin();
  }
  // A short loop needs no period, and its bound is still worth following.
  for (const Region &region : regions)
    if (isOpen(region) && !isLong(region))
      if (std::optional<Period> found = findParameter(region))
        addParameter(*found->parameter);

  forEachOperand([&](Operand &operand) { classify(operand); });
  markEqualTurns();
  for (auto [number, period] : llvm::enumerate(periods))
    settlePeriod(period, number);
  // A lap takes the turns of its inner loop as that has counted them.
  for (const Lap &lap : laps) {
    if (periods.size() == maxPeriods) {
      obstacle = {UnknownCause::TooLarge};
      return;
    }
    std::optional<int64_t> turns;
    if (std::optional<unsigned> inner = regions[lap.inner].period)
      turns = periods[*inner].turns;
    regions[lap.total].period = periods.size();
    periods.push_back({.regions = {lap.total}});
    settlePeriod(periods.back(), periods.size() - 1, turns);
  }
}
