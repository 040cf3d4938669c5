//===- Inversion.cpp - The iteration that touches a given element ---------===//

#include "core/analysis/proof/Inversion.h"
#include "core/analysis/proof/SplitCounters.h"

#include "llvm/ADT/SetVector.h"

using namespace loopmap;

namespace {
class Inverter {
public:
  explicit Inverter(VarTable &vars) : vars(vars) {}

  bool isOpen(const Linear &form) const;
  Linear fillIn(const Linear &form) const;
  bool solve(Linear gap);
  void settleRest(ArrayRef<Linear> conditions);

  llvm::SmallSetVector<Var, 8> open;

private:
  /// A counter, times a constant or a positive form.
  struct Digit {
    Var counter;
    Linear weight;
  };
  std::optional<Digit> readDigit(Linear::Term term) const;
  void set(Var counter, const Linear &value) {
    values[counter] = value;
    open.remove(counter);
  }

  VarTable &vars;
  DenseMap<Var, Linear> values;
};
} // namespace

bool Inverter::isOpen(const Linear &form) const {
  return llvm::any_of(vars.collectVars(form),
                      [&](Var var) { return open.contains(var); });
}

Linear Inverter::fillIn(const Linear &form) const {
  DenseMap<Var, Linear> replacements = values;
  return vars.rewrite(form, replacements);
}

std::optional<Inverter::Digit> Inverter::readDigit(Linear::Term term) const {
  if (open.contains(term.var))
    return Digit{term.var, term.factor};
  const VarInfo &info = vars[term.var];
  if (info.kind != VarInfo::Kind::Product || term.factor < 0)
    return std::nullopt;
  for (unsigned side : {0, 1}) {
    const Linear &own = info.operands[side], &other = info.operands[1 - side];
    if (own.getTerms().size() == 1 && open.contains(own.getTerms()[0].var) &&
        own == Linear::of(own.getTerms()[0].var) && !isOpen(other))
      return Digit{own.getTerms()[0].var, other * term.factor};
  }
  return std::nullopt;
}

/// False if `gap` is no sum of digits.
bool Inverter::solve(Linear gap) {
  gap = fillIn(gap);
  SmallVector<Digit> digits;
  Linear rest = -gap;
  for (Linear::Term term : llvm::reverse(gap.getTerms())) {
    if (!isOpen(Linear::of(term.var)))
      continue;
    std::optional<Digit> digit = readDigit(term);
    if (!digit)
      return false;
    digits.push_back(*digit);
    rest.add(Linear::of(term.var), term.factor);
  }
  auto getSize = [](const Digit &digit) {
    return std::abs(digit.weight.getConstant().value_or(Interval::infinity));
  };
  llvm::stable_sort(digits, [&](const Digit &a, const Digit &b) {
    return getSize(a) > getSize(b);
  });
  // One with a negative weight is counted from its end.
  auto getEnd = [&](const Digit &digit) {
    Interval range = vars[digit.counter].range;
    return range.isBounded() ? range.hi : 0;
  };
  auto runsBack = [](const Digit &digit) {
    return digit.weight.getConstant().value_or(0) < 0;
  };
  for (const Digit &digit : llvm::make_filter_range(digits, runsBack))
    rest.add(digit.weight, -getEnd(digit));
  for (auto [position, digit] : llvm::enumerate(digits)) {
    Linear weight = runsBack(digit) ? -digit.weight : digit.weight;
    Linear value = vars.floorDiv(rest, weight);
    // In `thread + j`, the lower digit also takes what the higher cannot.
    if (position + 1 != digits.size() && weight.getConstant() &&
        getEnd(digit) != 0 &&
        getEnd(digits[position + 1]) >=
            llvm::divideCeilSigned(getSize(digit),
                                   getSize(digits[position + 1])))
      value = vars.min(value, getEnd(digit));
    rest.add(vars.multiply(value, weight), -1);
    set(digit.counter, runsBack(digit) ? -value + getEnd(digit) : value);
  }
  return true;
}

/// A counter that no equation gives is its first, unless a guard wants more.
void Inverter::settleRest(ArrayRef<Linear> conditions) {
  for (Var counter : llvm::to_vector(open)) {
    Interval range = vars[counter].range;
    bool wantsMore = llvm::any_of(conditions, [&](const Linear &condition) {
      return condition.getFactor(counter) > 0 &&
             vars.getRange(condition.substitute(counter, 0)).hi < 0;
    });
    set(counter, wantsMore && range.isBounded() ? range.hi : 0);
  }
}

DenseMap<Var, Linear> loopmap::guessCounters(VarTable &vars,
                                             ArrayRef<Var> counters,
                                             ArrayRef<Linear> gaps,
                                             ArrayRef<Linear> conditions) {
  SmallVector<Linear> forms(gaps);
  llvm::append_range(forms, conditions);
  Var firstDigit = vars.size();
  DenseMap<Var, Linear> sums = cutCounters(vars, forms, [&](Var var) {
    return var >= firstDigit || llvm::is_contained(counters, var);
  });
  Inverter inverter(vars);
  for (Var counter : counters)
    for (const Linear::Term &digit :
         sums.try_emplace(counter, Linear::of(counter))
             .first->second.getTerms())
      inverter.open.insert(digit.var);

  ArrayRef<Linear> guards = ArrayRef(forms).drop_front(gaps.size());
  SmallVector<Linear> pending(ArrayRef(forms).take_front(gaps.size()));
  for (const Linear &guard : guards)
    if (llvm::is_contained(guards, -guard))
      pending.push_back(guard);
  for (size_t before = 0; before != pending.size();) {
    before = pending.size();
    llvm::erase_if(pending,
                   [&](const Linear &gap) { return inverter.solve(gap); });
  }
  inverter.settleRest(guards);
  DenseMap<Var, Linear> values;
  for (Var counter : counters)
    values[counter] = inverter.fillIn(sums[counter]);
  return values;
}
