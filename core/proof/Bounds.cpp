//===- Bounds.cpp - Accesses outside their memrefs ------------------------===//

#include "core/proof/Bounds.h"
#include "core/proof/Conflicts.h"

#include "llvm/Support/FormatVariadic.h"

using namespace loopmap;

namespace {
/// Checks the subscripts of one access. An `excess` is the condition that a
/// subscript is out of bounds.
class BoundsCheck {
public:
  BoundsCheck(Kernel &kernel, const Access &access, Budget &budget,
              const ValueNames &names)
      : kernel(kernel), vars(kernel.model.vars), access(access), budget(budget),
        names(names) {}

  std::optional<OutOfBounds> checkPlace(const Place &place);

private:
  bool isRefuted(const Linear &excess);
  bool dependsOn(ArrayRef<Linear> forms, VarInfo::Kind kind) const;
  bool holdsAtCorner(Linear excess, ArrayRef<Linear> related) const;
  bool isIndependentOfCaller(const Linear &excess) const;
  std::string describe(const Place &place, unsigned dim,
                       const Solution &solution);
  std::optional<OutOfBounds::RaggedTile> findRaggedTile(const Linear &excess);

  Kernel &kernel;
  VarTable &vars;
  const Access &access;
  Budget &budget;
  const ValueNames &names;
  SmallVector<Linear, 8> conditions;
};
} // namespace

/// The cheap test: by ranges alone, or by one bound or guard.
bool BoundsCheck::isRefuted(const Linear &excess) {
  if (vars.getRange(excess).hi < 0)
    return true;
  if (conditions.empty()) {
    access.collectConditions(conditions);
    // What lies past the end is left to the target, so only the start counts.
    if (access.op->getName().getStringRef() == "vector.load")
      for (const Linear &element : access.elements)
        conditions.push_back(-element);
  }
  return llvm::any_of(conditions, [&](const Linear &condition) {
    return vars.getRange(excess + condition).hi < 0;
  });
}

bool BoundsCheck::dependsOn(ArrayRef<Linear> forms, VarInfo::Kind kind) const {
  return llvm::any_of(vars.collectVars(forms),
                      [&](Var var) { return vars[var].kind == kind; });
}

/// Whether the excess holds in a first or last iteration, for any sizes. Such
/// an iteration exists whenever any does, if the counters are independent.
bool BoundsCheck::holdsAtCorner(Linear excess, ArrayRef<Linear> related) const {
  llvm::SmallDenseMap<Var, SmallVector<const Linear *, 1>> limits;
  for (const Linear &condition : related) {
    unsigned counters = 0;
    for (auto [var, factor] : condition.getTerms()) {
      if (vars[var].kind == VarInfo::Kind::Counter && factor < 0 &&
          ++counters == 1)
        limits[var].push_back(&condition);
      else if (dependsOn(Linear::of(var), VarInfo::Kind::Counter))
        return false;
    }
  }
  for (auto [var, own] : limits) {
    bool takesLast = excess.getFactor(var) > 0 && own.size() == 1 &&
                     own.front()->getFactor(var) == -1;
    excess =
        excess.substitute(var, takesLast ? *own.front() + Linear::of(var) : 0);
  }
  return vars.getRange(excess).lo >= 0;
}

bool BoundsCheck::isIndependentOfCaller(const Linear &excess) const {
  // The conditions that share a counter with the excess, however indirectly.
  SmallVector<Linear, 8> related = {excess}, rest = conditions;
  for (size_t before = 0; before != related.size();) {
    before = related.size();
    SmallVector<Var> known = vars.collectVars(related);
    llvm::erase_if(rest, [&](const Linear &condition) {
      bool isRelated = llvm::any_of(vars.collectVars(condition), [&](Var var) {
        return vars[var].kind == VarInfo::Kind::Counter &&
               llvm::is_contained(known, var);
      });
      if (isRelated)
        related.push_back(condition);
      return isRelated;
    });
  }
  // With a test of its arguments alone, the caller switches the access off.
  for (const Linear &condition : rest)
    if (dependsOn(condition, VarInfo::Kind::Symbol) &&
        !dependsOn(condition, VarInfo::Kind::Counter))
      return false;
  return !dependsOn(related, VarInfo::Kind::Symbol) ||
         holdsAtCorner(excess, ArrayRef(related).drop_front());
}

std::string BoundsCheck::describe(const Place &place, unsigned dim,
                                  const Solution &solution) {
  Linear sizeForm = kernel.model.getSize(place.memref, dim);
  Valuation valuation = solution.getValuation(vars);
  auto print = [&](const Linear &form) {
    std::optional<int64_t> value = valuation.getValue(form);
    return value ? std::to_string(*value) : "?";
  };
  std::string worker = kernel
                           .getWorker(
                               *access.scope,
                               [&](const Linear &form) {
                                 return valuation.getValue(form).value_or(0);
                               },
                               names)
                           .str();
  size_t rank = place.subscripts.size();
  StringRef unit = rank == 1  ? "element"
                   : rank > 2 ? "index"
                   : dim == 0 ? "row"
                              : "column";
  std::string memref = names(place.memref);
  if (rank > 2)
    memref = llvm::formatv("dimension {0} of {1}", dim, memref);
  std::string text = llvm::formatv("{0} {1} {2} {3} of {4}",
                                   worker.empty() ? "the kernel" : worker,
                                   access.writes ? "writes" : "reads", unit,
                                   print(place.subscripts[dim]), memref);
  // The size matters only past the end.
  std::string size = print(sizeForm);
  if (size == "?" || valuation.evaluate(place.subscripts[dim]).hi < 0)
    return text + describeSymbols(kernel.model, solution, names);
  text += ", which has " +
          (rank > 2 ? "size " + size
                    : size + " " + unit.str() + (size == "1" ? "" : "s"));
  std::string symbols = describeSymbols(kernel.model, solution, names);
  return symbols.empty() ? text : text + "," + symbols;
}

std::optional<OutOfBounds::RaggedTile>
BoundsCheck::findRaggedTile(const Linear &excess) {
  SmallVector<std::pair<const Scope *, unsigned>> involved;
  for (const Scope *scope = access.scope; scope; scope = scope->parent)
    for (auto [dim, counter] : llvm::enumerate(scope->counters))
      if (counter.iv && excess.getFactor(counter.var) > 0)
        involved.emplace_back(scope, dim);
  if (involved.size() != 2 || involved[0].first == involved[1].first)
    return std::nullopt;
  auto [inner, innerDim] = involved[0];
  auto [outer, outerDim] = involved[1];
  // `exists` is what is left of the outer range after the start of the tile.
  Linear isInRange =
      outer->counters[outerDim].exists - inner->counters[innerDim].index;
  if (vars.getRange(excess + isInRange).hi >= 0)
    return std::nullopt;
  return OutOfBounds::RaggedTile{outer->getOp(), inner->getOp(), outerDim,
                                 innerDim};
}

std::optional<OutOfBounds> BoundsCheck::checkPlace(const Place &place) {
  for (auto [dim, index] : llvm::enumerate(place.subscripts)) {
    for (const Linear &excess :
         {index - kernel.model.getSize(place.memref, dim),
          negateCondition(index)}) {
      if (isRefuted(excess) || !isIndependentOfCaller(excess))
        continue;
      conditions.push_back(excess);
      Solution solution = solve(vars, conditions, budget);
      conditions.pop_back();
      if (solution.verdict == Verdict::Proven)
        return OutOfBounds{access.op, describe(place, dim, solution),
                           findRaggedTile(excess)};
    }
  }
  return std::nullopt;
}

std::vector<OutOfBounds> loopmap::findOutOfBounds(Kernel &kernel,
                                                  const ValueNames &names,
                                                  Budget budget) {
  constexpr size_t maxFindings = 8;
  std::vector<OutOfBounds> all;
  for (const Access &access : kernel.accesses) {
    if (all.size() == maxFindings || budget.isSpent())
      break;
    if (!access.isExact || (!all.empty() && all.back().op == access.op))
      continue;
    BoundsCheck check(kernel, access, budget, names);
    std::optional<OutOfBounds> found = check.checkPlace(access.written);
    if (!found && !access.resolved.isFlat &&
        access.resolved.memref != access.written.memref)
      found = check.checkPlace(access.resolved);
    if (found)
      all.push_back(std::move(*found));
  }
  return all;
}
