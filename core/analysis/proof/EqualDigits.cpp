//===- EqualDigits.cpp - The cheap test on two subscripts -----------------===//

#include "core/analysis/proof/EqualDigits.h"
#include "core/analysis/proof/Polynomial.h"

using namespace loopmap;

namespace {
/// Finds the digits of a subscript whose weights are not constants, as in a
/// grid-stride loop: `(turn * gridDim + blockIdx) * blockDim + threadIdx`.
struct DigitSplitter {
  const VarTable &vars;
  std::array<const Access *, 2> accesses;
  function_ref<bool(Var)> differs;
  SmallVectorImpl<Var> &equal;
  /// One for what holds in each run.
  SmallVector<BoundProver, 0> provers;

  /// Both take something that has one value in the two runs.
  void split(const Linear &subscript);
  void split(const Polynomial &number);
  bool splitOffTurn(const Linear &subscript);
  bool holdsInBoth(const Polynomial &goal) {
    return llvm::all_of(provers,
                        [&](BoundProver &each) { return each.prove(goal); });
  }
};
} // namespace

void DigitSplitter::split(const Polynomial &number) {
  // What the runs share does not tell them apart.
  Polynomial own;
  SmallVector<Var> digits;
  SmallVector<std::pair<int64_t, Polynomial::Monomial>> weights;
  for (const auto &[monomial, factor] : number.getTerms()) {
    if (llvm::none_of(monomial, differs))
      continue;
    own = own + Polynomial(factor, monomial);
    for (Var var : monomial)
      if (differs(var) && !llvm::is_contained(digits, var))
        digits.push_back(var);
    std::pair weight(std::abs(factor), monomial);
    llvm::erase_if(weight.second, differs);
    // A maximum is kept as the negative of a minimum.
    if (Polynomial(1, weight.second).getRange(vars).hi <= 0)
      weight.first = -weight.first;
    if ((weight.first != 1 || !weight.second.empty()) &&
        !llvm::is_contained(weights, weight))
      weights.push_back(std::move(weight));
  }
  auto staysBelow = [&](const Polynomial &low, const Polynomial &weight) {
    return holdsInBoth(low) && holdsInBoth(weight - 1 - low);
  };
  // One variable is the highest digit, with any weight that the runs share.
  for (Var digit : llvm::reverse(digits)) {
    auto [weight, low] = own.divide(1, {digit});
    if (llvm::none_of(weight.getTerms(),
                      [&](const auto &term) {
                        return llvm::any_of(term.first, differs);
                      }) &&
        (staysBelow(low, weight) || staysBelow(low, weight * -1))) {
      equal.push_back(digit);
      return split(low);
    }
  }
  // Or a sum is, as the row in `(blockIdx * blockDim + threadIdx) * n +
  // column`.
  for (const auto &[factor, monomial] : weights) {
    auto [high, low] = own.divide(factor, monomial);
    if (staysBelow(low, Polynomial(factor, monomial))) {
      split(high);
      return split(low);
    }
  }
}

/// The commonest case, which needs no polynomials: in `id + turn * count`, an
/// id that one condition keeps below the count cannot make up for another turn.
bool DigitSplitter::splitOffTurn(const Linear &subscript) {
  std::optional<Linear::Term> product;
  Linear id;
  for (Linear::Term term : subscript.getTerms()) {
    if (!differs(term.var))
      continue;
    if (vars[term.var].kind != VarInfo::Kind::Product)
      id.add(Linear::of(term.var), term.factor);
    else if (std::exchange(product, term))
      return false;
  }
  if (!product || product->factor < 0 || id.getTerms().empty() ||
      vars.getRange(id).lo < 0)
    return false;
  for (unsigned side : {0, 1}) {
    const Linear &count = vars[product->var].operands[side];
    ArrayRef<Linear::Term> turn =
        vars[product->var].operands[1 - side].getTerms();
    if (turn.size() != 1 ||
        vars[turn.front().var].kind != VarInfo::Kind::Counter ||
        llvm::any_of(count.getTerms(),
                     [&](Linear::Term term) { return differs(term.var); }))
      continue;
    Linear room = count * product->factor - 1 - id;
    auto showsRoom = [&](const Linear &condition) {
      return llvm::any_of(id.getTerms(), [&](Linear::Term term) {
        return term.factor > 0 && condition.getFactor(term.var) == -1 &&
               vars.getRange(room - condition * term.factor).lo >= 0;
      });
    };
    if (llvm::all_of(accesses, [&](const Access *access) {
          SmallVector<Linear> conditions;
          access->collectConditions(conditions);
          return llvm::any_of(conditions, showsRoom);
        })) {
      equal.append({product->var, turn.front().var});
      return true;
    }
  }
  return false;
}

void DigitSplitter::split(const Linear &subscript) {
  if (splitOffTurn(subscript))
    return;
  if (provers.empty())
    for (const Access *access :
         ArrayRef(accesses).drop_back(accesses[0] == accesses[1] ? 1 : 0)) {
      SmallVector<Linear> conditions;
      access->collectConditions(conditions);
      provers.emplace_back(vars, conditions);
    }
  split(Polynomial::expand(vars, subscript));
}

/// Follows `equal` through the derived variables of `subscript`: forwards, and
/// backwards through an xor with a shared value, which loses nothing. Appends
/// the forms that it finds to be equal in that way.
static void spreadEquality(const VarTable &vars, const Linear &subscript,
                           function_ref<bool(Var)> differs,
                           SmallVectorImpl<Var> &equal,
                           SmallVectorImpl<Linear> &equalForms) {
  auto isShared = [&](const Linear &form) {
    return llvm::none_of(form.getTerms(),
                         [&](Linear::Term term) { return differs(term.var); });
  };
  for (Var var : vars.collectVars(subscript)) {
    const VarInfo &info = vars[var];
    if (info.isDerived() && differs(var) &&
        llvm::all_of(info.operands, isShared))
      equal.push_back(var);
    if (info.kind != VarInfo::Kind::BitXor || differs(var))
      continue;
    for (unsigned side : {0, 1})
      if (isShared(info.operands[side]) &&
          !llvm::is_contained(equalForms, info.operands[1 - side]))
        equalForms.push_back(info.operands[1 - side]);
  }
}

/// How much `var` can differ between the runs. If they agree on `a / 64`, then
/// `a` differs by less than 64, and `a / 16` by less than 4.
static Interval getChangeRange(const VarTable &vars, Var var,
                               ArrayRef<Var> equal) {
  const VarInfo &info = vars[var];
  Interval change = info.range + -info.range;
  bool isQuotient = info.kind == VarInfo::Kind::Quotient;
  int64_t own = isQuotient ? info.operands[1].getConstant().value_or(0) : 1;
  for (Var other : equal) {
    if (vars[other].kind != VarInfo::Kind::Quotient || own < 1 ||
        vars[other].operands[0] !=
            (isQuotient ? info.operands[0] : Linear::of(var)))
      continue;
    if (int64_t divisor = vars[other].operands[1].getConstant().value_or(0);
        divisor > 0 && divisor % own == 0)
      change = change.meet({1 - divisor / own, divisor / own - 1});
  }
  return change;
}

/// For two subscripts with constant weights. Returns false if they cannot be
/// equal.
static bool deduceEqualDigits(const VarTable &vars, const Linear &x,
                              const Linear &y, function_ref<bool(Var)> differs,
                              SmallVectorImpl<Var> &equal) {
  // The two differ by the sum of each digit's change, plus a rest.
  SmallVector<Linear::Term, 4> digits;
  Linear restOfFirst = x - y, restOfSecond;
  for (auto [var, factor] : y.getTerms()) {
    if (!differs(var))
      continue;
    if (factor == x.getFactor(var)) {
      digits.push_back({var, std::abs(factor)});
    } else {
      restOfFirst.add(Linear::of(var), factor);
      restOfSecond.add(Linear::of(var), factor);
    }
  }
  Interval reach = vars.getRange(restOfFirst) + -vars.getRange(restOfSecond);
  llvm::sort(digits, [](Linear::Term left, Linear::Term right) {
    return std::pair(left.factor, left.var) <
           std::pair(right.factor, right.var);
  });
  // A digit that outweighs all below it cannot change, unless a higher one
  // makes up for it.
  size_t firstFixed = 0;
  for (auto [index, digit] : llvm::enumerate(digits)) {
    if (digit.factor <= std::max(reach.hi, -reach.lo))
      firstFixed = index + 1;
    reach = reach + getChangeRange(vars, digit.var, equal) *
                        Interval::point(digit.factor);
  }
  if (!reach.contains(0))
    return false;
  for (Linear::Term digit : llvm::drop_begin(digits, firstFixed))
    equal.push_back(digit.var);
  return true;
}

/// The part of both subscripts that numbers a tile, if it has one value in the
/// two runs: the first term of `64 * (turn * gridDim + blockIdx) + row`, where
/// the two rows are less than 64 apart.
static std::optional<Linear> findCommonTile(const VarTable &vars,
                                            const Linear &x, const Linear &y) {
  for (auto [product, size] : x.getTerms()) {
    if (vars[product].kind != VarInfo::Kind::Product || size < 1 ||
        y.getFactor(product) != size)
      continue;
    Linear tile;
    for (auto [var, factor] : x.getTerms())
      if (factor % size == 0 && y.getFactor(var) == factor)
        tile.add(Linear::of(var), factor);
    Interval gap = vars.getRange(x - tile) + -vars.getRange(y - tile);
    if (gap.lo > -size && gap.hi < size)
      return tile;
  }
  return std::nullopt;
}

bool loopmap::deduceEqualVars(const VarTable &vars, const Access &a,
                              const Access &b, unsigned sharedDepth,
                              SmallVectorImpl<Var> &equal) {
  auto differs = [&](Var var) {
    return vars[var].depth > sharedDepth && !llvm::is_contained(equal, var);
  };
  auto holds = [&](const Linear &form, VarInfo::Kind kind) {
    return llvm::any_of(form.getTerms(), [&](Linear::Term term) {
      return vars[term.var].kind == kind && vars[term.var].depth > sharedDepth;
    });
  };
  DigitSplitter splitter{vars, {&a, &b}, differs, equal};
  SmallVector<Linear, 0> equalForms;
  auto compare = [&](const Linear &x, const Linear &y) {
    if (x == y && llvm::any_of(x.getTerms(), [&](Linear::Term term) {
          return vars[term.var].kind == VarInfo::Kind::Product &&
                 differs(term.var);
        }))
      splitter.split(x);
    if (x == y &&
        (holds(x, VarInfo::Kind::Product) || holds(x, VarInfo::Kind::BitXor)))
      spreadEquality(vars, x, differs, equal, equalForms);
    return deduceEqualDigits(vars, x, y, differs, equal);
  };
  for (size_t before = -1; before != equal.size() + equalForms.size();) {
    before = equal.size() + equalForms.size();
    for (auto [x, y] :
         llvm::zip(a.resolved.subscripts, b.resolved.subscripts)) {
      std::optional<Linear> tile =
          x == y ? std::nullopt : findCommonTile(vars, x, y);
      if (tile ? !compare(*tile, *tile) || !compare(x - *tile, y - *tile)
               : !compare(x, y))
        return false;
    }
    for (const Linear &form : SmallVector<Linear, 0>(equalForms))
      compare(form, form);
  }
  return true;
}
