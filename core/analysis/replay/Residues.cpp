//===- Residues.cpp - Rings that start at a slot which is not known -------===//
//
// In `for k = lo to hi`, the slot `k mod 3` depends on a value that no replay
// knows. Written with `lo = 3 * q + r`, it depends only on `r`, which has three
// values.
//
//===----------------------------------------------------------------------===//

#include "core/analysis/facts/Valuation.h"
#include "core/analysis/replay/BlockProgram.h"

#include <numeric>

using namespace loopmap;

Interval BlockProgram::getKnownRange(Var var) const {
  const VarTable &vars = kernel.model.vars;
  Interval range = vars[var].range;
  for (auto [fixed, value] : findFixedValues(vars, Linear::of(var)))
    if (fixed == var)
      range = Interval::point(value);
  for (const Linear &fact : facts) {
    int64_t factor = fact.getTerms().size() == 1 ? fact.getFactor(var) : 0;
    if (factor > 0)
      range =
          range.meet({.lo = llvm::divideCeilSigned(-fact.getOffset(), factor)});
    if (factor < 0)
      range = range.meet(
          {.hi = llvm::divideFloorSigned(fact.getOffset(), -factor)});
  }
  return range.isEmpty() ? vars[var].range : range;
}

/// A fixed variable that `form` divides, with the least number whose multiples
/// leave that division. Outer divisions come first, and the variables that are
/// `seen` are not looked into.
std::optional<Linear::Term>
BlockProgram::findDivided(const Linear &form, DenseSet<Var> &seen) const {
  const VarTable &vars = kernel.model.vars;
  auto isResidue = [&](Var var) { return llvm::is_contained(residues, var); };
  for (const Linear::Term &term : form.getTerms()) {
    const VarInfo &info = vars[term.var];
    if (!seen.insert(term.var).second)
      continue;
    if (info.kind == VarInfo::Kind::Quotient &&
        info.operands[1].getConstant() > 1)
      for (auto [var, factor] : info.operands[0].getTerms())
        if (int64_t divisor = info.operands[1].getOffset();
            isFixed(var) && factor % divisor != 0 &&
            !llvm::all_of(makeOperand(Linear::of(var)).unknowns, isResidue))
          return Linear::Term{var, divisor / std::gcd(factor, divisor)};
    for (const Linear &operand : info.operands)
      if (std::optional<Linear::Term> found = findDivided(operand, seen))
        return found;
  }
  return std::nullopt;
}

void BlockProgram::splitResidues() {
  constexpr int64_t maxCases = 32;
  VarTable &vars = kernel.model.vars;
  // The solver decides other kernels, at less cost.
  if (llvm::none_of(kernel.accesses, std::mem_fn(&Access::isAsync)))
    return;
  DenseSet<Var> made;
  for (int64_t cases = 1;;) {
    DenseSet<Var> seen = made;
    std::optional<Linear::Term> divided;
    auto visit = [&](const Operand &operand) {
      if (!divided &&
          llvm::any_of(vars.collectVars(operand.form),
                       [&](Var var) { return regionOfCounter.contains(var); }))
        divided = findDivided(operand.form, seen);
    };
    for (const Touch &touch : touches)
      if (touch.offset && buffers[touch.buffer].kind == Buffer::Kind::Workgroup)
        visit(*touch.offset);
    for (const Action &action : actions)
      for (const Operand *operand : action.getOperands())
        visit(*operand);
    if (!divided || divided->factor > maxCases / cases)
      return;
    auto [var, modulus] = *divided;
    cases *= modulus;
    // These have ranges that hold only under the facts, so no form shares them.
    Valuation known(vars, [&](Var leaf) { return getKnownRange(leaf); });
    Linear whole = Linear::of(var);
    VarInfo quotient{.kind = VarInfo::Kind::Quotient,
                     .depth = vars[var].depth,
                     .operands = {whole, modulus}};
    quotient.range =
        quotient.apply({known.evaluate(whole).meet(getKnownRange(var)),
                        Interval::point(modulus)});
    Linear multiple = Linear::of(vars.add(quotient)) * modulus;
    Var residue = vars.add({.kind = VarInfo::Kind::Quotient,
                            .range = {0, modulus - 1},
                            .depth = quotient.depth,
                            .operands = {whole - multiple, 1}});
    DenseMap<Var, Linear> replacements = {
        {var, multiple + Linear::of(residue)}};
    for (Var earlier : residues)
      replacements[earlier] = Linear::of(earlier);
    made.insert(residue);
    made.insert(multiple.getTerms().front().var);
    residues.push_back(residue);
    parameters.push_back(residue);
    forEachOperand([&](Operand &operand) {
      operand.form = vars.rewrite(operand.form, replacements);
    });
  }
}
