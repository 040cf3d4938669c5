//===- Needs.cpp - Conditions that would settle a proof -------------------===//

#include "core/analysis/proof/Needs.h"
#include "core/analysis/facts/Arguments.h"
#include "core/analysis/facts/PassedValues.h"

#include "llvm/ADT/StringExtras.h"

#include <numeric>

using namespace loopmap;

OpenQuestions::OpenQuestions(Kernel &kernel, Budget &proofBudget,
                             UnknownReason &reason)
    : kernel(kernel), vars(kernel.model.vars), proofBudget(proofBudget),
      reason(reason) {
  budget.spend(budget.getLeft() / 2);
}

/// Whether `var` is a number that the kernel is given, and that the code
/// before the kernel could test.
bool OpenQuestions::isGiven(Var var) const {
  const VarInfo &info = vars[var];
  return info.value && info.depth != VarInfo::anyDepth &&
         (info.dim || (info.value.getType().isIntOrIndex() &&
                       !info.value.getType().isInteger(1))) &&
         Value(info.value)
             .getParentRegion()
             ->isAncestor(kernel.getRoot()->getParentRegion());
}

Verdict OpenQuestions::solveWith(ArrayRef<Linear> conditions,
                                 ArrayRef<Linear> more) {
  SmallVector<Linear, 0> all(conditions);
  llvm::append_range(all, more);
  return solve(vars, all, budget).verdict;
}

bool OpenQuestions::rulesOut(const FaultQuery &query, ArrayRef<Linear> needs) {
  return solveWith(query.fault, needs) == Verdict::Absent;
}

/// `%n <= 0` settles any proof, and helps nobody.
bool OpenQuestions::staysReached(const FaultQuery &query,
                                 ArrayRef<Linear> needs) {
  return solveWith(query.reach, needs) != Verdict::Absent;
}

/// Whether `need` holds only for negative values of a number that `conditions`
/// extend with zeros. It would reject all small counts.
static bool asksForSignBit(const VarTable &vars, ArrayRef<Linear> conditions,
                           const Linear &need) {
  ArrayRef<Linear::Term> terms = need.getTerms();
  return terms.size() == 1 && terms[0].factor < 0 && need.getOffset() < 0 &&
         llvm::any_of(
             vars.collectVars(conditions),
             [&](Var each) {
               return vars[each].kind == VarInfo::Kind::Select &&
                      vars[each].operands[0] == Linear::of(terms[0].var);
             });
}

/// Asks that the largest value of a subscript be in bounds.
OpenQuestions::Needs OpenQuestions::deriveFromExcess(const FaultQuery &query,
                                                     const Linear &excess) {
  auto isKept = [&](Var var) { return isGiven(var); };
  // An unsigned `%i < %n` also holds if `%n` is negative, so ask that it is
  // not.
  Needs conditions = query.reach, needs;
  for (Linear &condition : conditions) {
    ArrayRef<Linear::Term> terms = condition.getTerms();
    if (terms.size() != 1 || terms[0].factor > 0 ||
        vars[terms[0].var].kind != VarInfo::Kind::Min)
      continue;
    auto getSide = [&](unsigned side) {
      return condition.substitute(terms[0].var,
                                  vars[terms[0].var].operands[side]);
    };
    if (llvm::all_of(vars.collectVars(getSide(0)), isKept)) {
      needs.push_back(negateCondition(getSide(0)));
      condition = getSide(1);
    }
  }
  auto found =
      BoundProver(vars, conditions)
          .findSufficient(Polynomial::expand(vars, negateCondition(excess)),
                          isKept);
  if (!found)
    return {};
  for (const Polynomial &need : *found)
    if (asksForSignBit(vars, query.fault,
                       needs.emplace_back(need.toLinear(vars))))
      return {};
  for (size_t index = 0; needs.size() > 1 && index < needs.size();) {
    Needs others = needs;
    others.erase(others.begin() + index);
    if (rulesOut(query, others))
      needs = std::move(others);
    else
      ++index;
  }
  return staysReached(query, needs) ? needs : Needs();
}

/// The largest number in `range` such that the fault cannot happen while `form`
/// is at most that.
std::optional<int64_t> OpenQuestions::findLimit(const FaultQuery &query,
                                                const Linear &form,
                                                Interval range) {
  if (range.isEmpty() || !rulesOut(query, -form + range.lo))
    return std::nullopt;
  while (range.lo < range.hi) {
    int64_t middle = std::midpoint(range.hi, range.lo);
    if (rulesOut(query, -form + middle))
      range.lo = middle;
    else
      range.hi = middle - 1;
  }
  // A limit that only marks where the solver gives up would mislead.
  SmallVector<Linear, 0> next = query.fault;
  next.push_back(-form + range.lo + 1);
  Solution past = solve(vars, next, budget);
  if ((past.verdict == Verdict::Unknown &&
       past.limit != Solution::Limit::Model) ||
      !staysReached(query, -form + range.lo))
    return std::nullopt;
  return range.lo;
}

/// Much code is right for blocks up to some size, and some only for one size.
OpenQuestions::Needs OpenQuestions::searchBlockSize(const FaultQuery &query,
                                                    Var var) {
  Linear size = Linear::of(var);
  int64_t largest = vars[var].range.hi;
  std::optional<int64_t> limit = findLimit(query, size, {2, largest});
  if (limit >= kernel.model.getTarget().warpSize)
    return {-size + *limit};
  for (int64_t usual : {256, 128, 64, 32, 512, 1024}) {
    FaultQuery fixed = query.specialize(vars, {{var, usual}});
    if (usual <= largest && rulesOut(fixed, {}) && staysReached(fixed, {}))
      return {size - usual, -size + usual};
  }
  return limit ? Needs{-size + *limit} : Needs();
}

/// Such a comparison has the form "`var` is negative, or else ...".
static bool isComparedAsUnsigned(const VarTable &vars,
                                 ArrayRef<Linear> conditions, Var var) {
  return llvm::any_of(vars.collectVars(conditions), [&](Var each) {
    return vars[each].kind == VarInfo::Kind::Min &&
           vars[each].operands[0] == Linear::of(var) + 1;
  });
}

/// Tries simple conditions on one given number, or on two.
OpenQuestions::Needs OpenQuestions::search(const FaultQuery &query) {
  constexpr size_t maxGiven = 6;
  constexpr int64_t maxLimit = 1 << 24;
  SmallVector<Var> given = llvm::filter_to_vector(
      vars.collectVars(query.fault), [&](Var var) { return isGiven(var); });
  if (given.size() > maxGiven)
    return {};
  // A condition on the launch is the last resort.
  Var *sizes = std::stable_partition(given.begin(), given.end(), [&](Var var) {
    return !vars[var].isLaunchSize;
  });
  ArrayRef<Var> arguments(given.begin(), sizes);
  // An unsigned comparison with a negative number lets every index pass.
  Needs signs;
  for (Var var : arguments)
    if (vars[var].range.lo < 0 && isComparedAsUnsigned(vars, query.fault, var))
      signs.push_back(Linear::of(var));
  if (!signs.empty()) {
    SmallVector<Linear, 0> all = query.fault;
    all.append(signs);
    if (solve(vars, all, proofBudget).verdict == Verdict::Absent &&
        staysReached(query, signs))
      return signs;
  }
  for (Var low : given)
    for (Var high : arguments)
      if (Linear room = Linear::of(high) - Linear::of(low);
          low != high && rulesOut(query, room) && staysReached(query, room))
        return {room};
  for (Var var : given) {
    Linear form = Linear::of(var);
    Interval range = vars[var].getLimits();
    if (vars[var].isLaunchSize && range.isBounded()) {
      if (Needs needs = searchBlockSize(query, var); !needs.empty())
        return needs;
    } else if (auto most = findLimit(query, form, range.meet({2, maxLimit}))) {
      return {-form + *most};
    } else if (auto least = findLimit(query, -form,
                                      -range.meet({-maxLimit, maxLimit}))) {
      return {form + *least};
    }
  }
  return {};
}

bool OpenQuestions::addPlainNeed(ArrayRef<Linear> conditions,
                                 const Linear &excess) {
  if (reason.needs.empty())
    return false;
  auto hasOnlyGiven = [&](const Linear &form, std::optional<Var> but) {
    return llvm::all_of(form.getTerms(), [&](Linear::Term term) {
      return term.var == but ||
             (isGiven(term.var) && !getPassedExtremes(vars[term.var].value));
    });
  };
  Linear largest = excess;
  for (auto [var, factor] : excess.getTerms()) {
    if (vars[var].kind != VarInfo::Kind::Counter)
      continue;
    // What the counter still lacks of its last value.
    Linear room = -Linear::of(var) + vars[var].range.hi;
    unsigned bounds = 0;
    for (const Linear &condition : conditions) {
      if (condition.getFactor(var) == 0)
        continue;
      if (++bounds > 1 || condition.getFactor(var) != -1 ||
          !hasOnlyGiven(condition, var))
        return false;
      room = condition;
    }
    largest.add(factor > 0 ? room : -Linear::of(var), factor);
  }
  // Only a size is sure to be able to meet the need, and to break it.
  auto isFreeSize = [&](Linear::Term term) {
    return term.factor < 0 && vars[term.var].dim &&
           vars[term.var].kind == VarInfo::Kind::Symbol;
  };
  if (largest.hasOverflowed() || !hasOnlyGiven(largest, std::nullopt) ||
      llvm::none_of(largest.getTerms(), isFreeSize))
    return false;
  if (Linear need = negateCondition(largest);
      !llvm::is_contained(reason.needs, need))
    reason.needs.push_back(need);
  return true;
}

void OpenQuestions::add(UnknownReason next) {
  reason.add(std::move(next));
  if (reason.isFinal())
    proofBudget.giveUpCostlyTiers();
}

void OpenQuestions::add(UnknownReason next, const FaultQuery &query,
                        std::optional<Linear> excess) {
  // Conditions are shown only with the answer of all tiers.
  if (reason.isFinal() || !proofBudget.isFull())
    return add(std::move(next));
  if (SymbolValues fixed = findFixedValues(vars, query.fault);
      !fixed.empty() && rulesOut(query.specialize(vars, fixed), {}))
    return;
  FaultQuery rest = query;
  for (const Linear &need : reason.needs)
    rest.require(need);
  if (reason && rulesOut(rest, {}) && staysReached(rest, {})) {
    reason.awaitsSolver |= next.awaitsSolver;
    return;
  }
  if (excess)
    next.needs = deriveFromExcess(rest, *excess);
  if (next.needs.empty())
    next.needs = search(rest);
  add(std::move(next));
}

void loopmap::dropImpliedNeeds(const VarTable &vars,
                               SmallVectorImpl<Linear> &needs) {
  for (size_t index = needs.size(); index-- != 0;)
    if (llvm::any_of(needs, [&](const Linear &other) {
          return &other != &needs[index] &&
                 vars.getRange(needs[index] - other, /*effort=*/0).lo >= 0;
        }))
      needs.erase(needs.begin() + index);
}

Comparison loopmap::toComparison(const VarTable &vars, const Linear &need) {
  Polynomial sum = Polynomial::expand(vars, need);
  int64_t common = 0, offset = 0;
  for (const auto &[monomial, factor] : sum.getTerms())
    if (monomial.empty())
      offset = factor;
    else
      common = std::gcd(common, factor);
  Comparison result;
  for (const auto &[monomial, factor] : sum.getTerms())
    if (!monomial.empty()) {
      Polynomial &side = factor < 0 ? result.less : result.more;
      side = side + Polynomial(std::abs(factor) / common, monomial);
    }
  offset = llvm::divideFloorSigned(offset, std::max<int64_t>(common, 1));
  if (result.more.isZero() || (offset > 0 && !result.less.isZero()))
    result.more = result.more + offset;
  else
    result.less = result.less - offset;
  return result;
}

std::optional<Linear::Term> loopmap::matchMultiple(const VarTable &vars,
                                                   const Linear &need) {
  ArrayRef<Linear::Term> terms = need.getTerms();
  if (terms.size() != 2 || need.getOffset() != 0 || terms[0].factor != -1)
    return std::nullopt;
  const VarInfo &quotient = vars[terms[1].var];
  if (quotient.kind != VarInfo::Kind::Quotient ||
      quotient.operands[0] != Linear::of(terms[0].var) ||
      quotient.operands[1] != terms[1].factor)
    return std::nullopt;
  return Linear::Term{terms[0].var, terms[1].factor};
}

std::string loopmap::describeNeeds(const IndexModel &model,
                                   ArrayRef<Linear> needs,
                                   const ValueNames &names) {
  bool isNamed = true;
  auto print = [&](const Polynomial &sum) {
    SmallVector<std::string> terms;
    for (const auto &[monomial, factor] : sum.getTerms()) {
      SmallVector<std::string> factors;
      if (factor != 1 || monomial.empty())
        factors.push_back(std::to_string(factor));
      for (Var var : monomial)
        isNamed &= !factors.emplace_back(model.describe(var, names)).empty();
      terms.push_back(llvm::join(factors, " * "));
    }
    // A constant comes first among the terms, and reads best last.
    if (sum.getTerms().contains({}))
      std::rotate(terms.begin(), terms.begin() + 1, terms.end());
    return terms.empty() ? "0" : llvm::join(terms, " + ");
  };
  SmallVector<std::string> parts;
  for (const Linear &need : needs) {
    if (auto multiple = matchMultiple(model.vars, need)) {
      parts.push_back(print(Polynomial(1, {multiple->var})) +
                      " is a multiple of " + std::to_string(multiple->factor));
      continue;
    }
    const Linear *opposite = llvm::find(needs, -need);
    if (opposite < &need)
      continue;
    auto [less, more] = toComparison(model.vars, need);
    bool isEqual = opposite != needs.end();
    bool startsWithNumber = less.getTerms().size() == less.getTerms().count({});
    parts.push_back(
        startsWithNumber
            ? print(more) + (isEqual ? " == " : " >= ") + print(less)
            : print(less) + (isEqual ? " == " : " <= ") + print(more));
  }
  return isNamed ? llvm::join(parts, " and ") : "";
}
