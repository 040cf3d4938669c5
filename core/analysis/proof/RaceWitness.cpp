//===- RaceWitness.cpp - Whether and how two runs that meet race ----------===//

#include "core/analysis/facts/Addresses.h"
#include "core/analysis/facts/Arguments.h"
#include "core/analysis/facts/Buffers.h"
#include "core/analysis/proof/HiddenControl.h"
#include "core/analysis/proof/Pigeonhole.h"
#include "core/analysis/proof/RaceFinder.h"
#include "core/analysis/proof/Sources.h"
#include "core/analysis/proof/Witnesses.h"
#include "core/base/ir/DeclaredOps.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/Support/FormatVariadic.h"

using namespace loopmap;

/// What the stored value comes from, if both accesses store the same thing.
std::optional<SmallVector<Linear, 0>>
RaceFinder::findStoredSources(const RaceSuspect &suspect) {
  auto getInputs = [](const Access &access) {
    // A store names its value before the memref, and its indices after it.
    return access.op->getOperands().take_front(
        llvm::find_if(access.op->getOperands(),
                      [&](Value operand) {
                        return operand == access.written.memref ||
                               findAddressedMemref(operand) ==
                                   access.written.memref;
                      }) -
        access.op->operand_begin());
  };
  const Access &a = suspect.write, &b = suspect.other;
  OperandRange inputs = getInputs(a);
  if (a.reads || b.reads || inputs.empty() ||
      getInputs(b).size() != inputs.size())
    return std::nullopt;
  bool isUniform = true;
  for (auto [x, y] : llvm::zip(inputs, getInputs(b))) {
    Attribute left, right;
    matchPattern(x, m_Constant(&left));
    matchPattern(y, m_Constant(&right));
    if (x != y && (!left || left != right))
      return std::nullopt;
    isUniform &= !isa<ShapedType, gpu::MMAMatrixType>(x.getType()) ||
                 x.getDefiningOp<gpu::SubgroupMmaConstantMatrixOp>() ||
                 isa_and_nonnull<SplatElementsAttr>(left);
  }
  // A body computes each element, and may use values from around it.
  SetVector<Value> used(inputs.begin(), inputs.end());
  for (Operation *op : {a.op, b.op}) {
    getUsedValuesDefinedAbove(op->getRegions(), used);
    isUniform &= op->getNumRegions() == 0 ||
                 op->getName().getStringRef() == "linalg.fill";
  }
  if (!isUniform && a.op != b.op)
    return std::nullopt;
  auto sources =
      findSources(kernel, used.getArrayRef(), MemoryTrust::SameElement, a.op);
  if (sources && !isUniform)
    sources->append(a.elements);
  return sources;
}

Operation *RaceFinder::findBarrierPlace(const RaceSuspect &suspect,
                                        const Phase &phase) {
  const Scope *home =
      &findCommonScope(*suspect.write.scope, *suspect.other.scope);
  if (!kernel.getProcessor(suspect.loop, suspect.dim).isInBlock() ||
      (suspect.other.writes && !phase.differing))
    return nullptr;
  // Between two turns of a loop, it goes into the body of that loop.
  while (phase.differing && home != &suspect.loop &&
         (home->counters.empty() ||
          home->counters.front().var != *phase.differing))
    home = home->parent;
  if (phase.differing && home == &suspect.loop)
    return nullptr;
  // All threads must reach it.
  for (const Scope *scope = home; scope != &suspect.loop; scope = scope->parent)
    for (Var var : model.vars.collectVars(scope->conditions))
      if (!model.vars[var].isDerived() &&
          model.vars[var].depth >= suspect.loop.depth &&
          (scope->counters.empty() || var != scope->counters.front().var))
        return nullptr;
  Operation *x = home->block->findAncestorOpInBlock(*suspect.write.op);
  Operation *y = home->block->findAncestorOpInBlock(*suspect.other.op);
  if (phase.differing)
    return x->isBeforeInBlock(y) ? x : y;
  return x == y ? nullptr : (x->isBeforeInBlock(y) ? y : x);
}

/// Other projects' compilers keep ops on whole tiles until late, beside ops
/// that each thread runs for itself.
static bool isOnTileOfOtherProject(Operation *op, Operation *kernel) {
  bool isOnTile =
      op->getName().getDialectNamespace() == "linalg" ||
      isa<memref::CopyOp>(op) || findDeclaredSlice(op) ||
      (isa<vector::TransferWriteOp>(op) &&
       holdsOp(kernel,
               llvm::IsaPred<vector::ContractionOp, vector::MultiDimReductionOp,
                             vector::ReductionOp>));
  return isOnTile && holdsOp(kernel, [](Operation *inner) {
           return findDeclaration(inner).has_value();
         });
}

/// Some hand-written code is meant for a warp or a block as a whole, and a
/// later pass shares it out. Gives the sign of that, for a write that all make
/// alike.
UnknownReason RaceFinder::findWiderMeaning(const RaceSuspect &suspect) const {
  Operation *write = suspect.write.op;
  if (getSpace(suspect.write.buffer.getType()) == Space::Private &&
      llvm::any_of(findOrigins(suspect.write.buffer), [](Value origin) {
        Operation *owner = origin.getDefiningOp();
        return !(owner ? owner : origin.getParentBlock()->getParentOp())
                    ->isRegistered();
      }))
    return {UnknownCause::OwnCopies, write, suspect.write.buffer};
  if (kernel.getNest() ||
      !kernel.getProcessor(suspect.loop, suspect.dim).isInBlock())
    return {};
  for (Operation *op : {write, suspect.other.op})
    if (isOnTileOfOtherProject(op, kernel.getRoot()))
      return {UnknownCause::MeantForWhom, op};
  if (any(kernel.uniformity.getOfOperands(write) & Variation::Lanes))
    return {};
  if (isa<vector::TransferWriteOp>(write) &&
      holdsOp(kernel.getRoot(), llvm::IsaPred<vector::ContractionOp>))
    return {UnknownCause::VectorsOfWarp, write};
  for (const Access &access : kernel.accesses)
    if (!access.buffer && access.op->getNumResults() != 0)
      return {UnknownCause::MeantForWhom, access.op};
  return {};
}

/// Why two runs that meet in an element may still not race.
UnknownReason RaceFinder::findExcuse(const RaceSuspect &suspect,
                                     const Phase &phase) {
  const Access &write = suspect.write, &other = suspect.other;
  if (!write.isExact || !other.isExact)
    return explainUnknownBuffers(write, other);
  // Slices of a tensor are joined after the loop, where nothing can order them.
  if (isa<tensor::ParallelInsertSliceOp>(write.op) &&
      isa<tensor::ParallelInsertSliceOp>(other.op))
    return {};
  if (Operation *unknown = findHiddenOrder(kernel, write.op, other.op))
    return {UnknownCause::HiddenControl, unknown};
  bool mayBeOrdered = phase.mayBeOrdered &&
                      (write.isWorkgroup() || kernel.mayOrderGlobalMemory() ||
                       kernel.getNest() || suspect.unequal);
  if (mayBeOrdered || kernel.mayLock())
    return {UnknownCause::MaybeOrdered, write.op};
  // A caller that launches a kernel which ignores y and z passes 1 for them.
  Var counter = suspect.loop.counters[suspect.dim].var;
  if (!kernel.getNest() && suspect.dim % 3 != 0 &&
      !model.vars[counter].range.isBounded() &&
      llvm::none_of(kernel.accesses, [&](const Access &access) {
        return llvm::is_contained(
            model.vars.collectVars(access.resolved.subscripts), counter);
      }))
    return {UnknownCause::LaunchSize, write.op};
  return findWiderMeaning(suspect);
}

/// It is not known which call passes one buffer twice. So a race between the
/// two must happen with what any call passes. Gives an argument with which it
/// may not, or null.
Value RaceFinder::findSparingArgument(const FaultQuery &query,
                                      bool isForAnyCaller) {
  VarTable &vars = model.vars;
  for (Var var : vars.collectVars(query.fault)) {
    if (!vars[var].isArgument() || vars[var].dim)
      continue;
    Value argument = vars[var].value;
    std::optional<Extremes> ends = getPassedExtremes(argument);
    if (std::optional<int64_t> constant = getPassedConstant(argument))
      ends = {*constant, *constant};
    else if (!isForAnyCaller)
      return argument;
    else if (argument.getType().isInteger(1))
      ends = {vars[var].range.lo, vars[var].range.hi};
    // A witness for one caller has the constants in it already.
    if (!ends || !isForAnyCaller)
      continue;
    for (int64_t end : {ends->first, ends->second})
      if (solve(vars, query.specialize(vars, {{var, end}}).fault, budget)
              .verdict != Verdict::Found)
        return argument;
  }
  return {};
}

void RaceFinder::recordRace(const RaceSuspect &suspect, const Phase &phase,
                            TwoRuns &runs, Solution solution) {
  const Access &write = suspect.write, &other = suspect.other;
  const Counter &counter = suspect.loop.counters[suspect.dim];
  Race race{write.op, other.op, "", suspect.loop.getOp(), suspect.dim};
  Verdict valuesDiffer = Verdict::Found;
  if (auto sources = findStoredSources(suspect)) {
    Solution differing =
        runs.solve(budget, differInAny(model.vars, runs, *sources));
    valuesDiffer = differing.verdict;
    // Symbols that only the values depend on would clutter the witness.
    llvm::erase_if(differing.point, [&](auto entry) {
      return model.vars[entry.first].kind == VarInfo::Kind::Symbol &&
             !llvm::is_contained(llvm::make_first_range(solution.point),
                                 entry.first);
    });
    if (valuesDiffer == Verdict::Found)
      solution = differing;
  }
  auto [first, second] =
      getWorkers(kernel, runs, solution, *write.scope, *other.scope, names);
  Valuation valuation = solution.getValuation(model.vars);
  std::string element = describeElement(write.resolved, valuation, names);
  std::string one = describeWorker(first), another = describeWorker(second),
              both = describeBoth(first, second);
  if (kernel.isForeign(suspect.loop)) {
    auto describe = [&](const Linear &index) {
      return "the iteration with " + names(counter.iv) + " = " +
             std::to_string(valuation.getValue(index).value_or(0));
    };
    one = describe(counter.index);
    another = describe(runs.inSecond(counter.index));
    both = one + " and " + another;
  }
  race.witness = other.writes ? both + " both write " + element
                              : one + " writes " + element + " while " +
                                    another + " reads it";
  if (kernel.getProcessor(suspect.loop, suspect.dim).isSequential() &&
      !kernel.isForeign(suspect.loop))
    race.witness += ", in different iterations of " + names(counter.iv);
  race.witness += describeSymbols(model, solution, names);
  race.witness += describeAliasing(write, other, names);
  race.storesSameValue = valuesDiffer != Verdict::Found;
  if (race.storesSameValue)
    race.witness += valuesDiffer == Verdict::Absent
                        ? "; they store the same value"
                        : "; they may store the same value";
  race.spansBlocks =
      !kernel.getProcessor(suspect.loop, suspect.dim).isInBlock();
  race.barrierPlace = findBarrierPlace(suspect, phase);
  if (!found || !race.storesSameValue)
    found = std::move(race);
}

void RaceFinder::checkCrowding(const Access &write) {
  std::optional<Crowding> crowding = findCrowding(kernel, write);
  if (!crowding)
    return;
  RaceSuspect suspect{write, write, *crowding->loop, crowding->dim};
  if (findExcuse(suspect, {}))
    return;
  auto sources = findStoredSources(suspect);
  bool isSame = sources && llvm::all_of(*sources, [&](const Linear &form) {
                  return model.vars.getDepth(form) <=
                         model.getScope(kernel.getRoot()->getBlock()).depth;
                });
  found = {.write = write.op,
           .other = write.op,
           .witness = llvm::formatv(
               "more than {0} threads{1} write to at most {0} elements of {2}, "
               "so two of them write the same one{3}",
               crowding->elements, crowding->spansBlocks ? "" : " of a block",
               names(write.resolved.memref),
               isSame ? "; they store the same value" : ""),
           .loop = crowding->loop->getOp(),
           .dim = crowding->dim,
           .storesSameValue = isSame,
           .spansBlocks = crowding->spansBlocks};
}
