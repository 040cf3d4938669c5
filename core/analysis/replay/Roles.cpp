//===- Roles.cpp - The threads that synchronise alike ---------------------===//
//
// Most kernels have one role. One in which thread 0 starts the copies has two,
// and one with a warp that only produces has three.
//
//===----------------------------------------------------------------------===//

#include "core/analysis/replay/BlockProgram.h"

#include <map>

using namespace loopmap;

/// A block's place in its cluster becomes part of the number of its threads, if
/// any of them reaches into another block.
bool BlockProgram::addCluster() {
  constexpr int64_t maxClusterThreads = 4096;
  if (llvm::none_of(kernel.syncOps, [](const SyncOp &sync) {
        return sync.block || sync.multicast;
      }))
    return true;
  VarTable &vars = kernel.model.vars;
  Dim3 sizes = *kernel.model.getClusterSize();
  for (auto [size, counter] : llvm::zip(sizes, body->counters)) {
    if (size == 1)
      continue;
    VarInfo place = vars[counter.var], cluster = place;
    place.range.hi = size - 1;
    if (cluster.range.isBounded())
      cluster.range.hi /= size;
    threadIds.emplace_back(vars.add(place), size);
    threads *= size;
    Linear id = Linear::of(threadIds.back().first);
    if (cluster.range.hi != 0)
      id.add(Linear::of(vars.add(cluster)), size);
    substitutions.emplace_back(counter.var, id);
  }
  return blockThreads % warpSize == 0 && threads <= maxClusterThreads;
}

bool BlockProgram::findThreads(ArrayRef<Operation *> ops) {
  IndexModel &model = kernel.model;
  auto fail = [&](UnknownCause cause) {
    obstacle = {cause, ops.front()};
    return false;
  };
  if (kernel.holdsNests() || !kernel.getRoot()->getRegion(0).hasOneBlock())
    return fail(UnknownCause::UnknownTurns);
  auto dividesBlock = [&](const Scope &scope) {
    return llvm::any_of(llvm::seq(scope.counters.size()), [&](unsigned dim) {
      return kernel.getProcessor(scope, dim).isInBlock();
    });
  };
  for (Operation *op : ops) {
    const Scope *scope = &model.getScope(op->getBlock());
    while (scope && !dividesBlock(*scope))
      scope = scope->parent;
    if (!scope || (body && body != scope))
      return fail(UnknownCause::UnknownTurns);
    body = scope;
  }

  // By their weight in a thread's number, if the plan has given them one.
  SmallVector<std::tuple<int64_t, Var, int64_t>, 3> ids;
  SmallVector<Linear> conditions;
  for (const Scope *scope = body; kernel.getRoot()->isAncestor(scope->getOp());
       scope = scope->parent) {
    conditions.append(scope->conditions);
    for (auto [dim, counter] : llvm::enumerate(scope->counters)) {
      Processor processor = kernel.getProcessor(*scope, dim);
      Interval range = model.vars[counter.var].range;
      if (processor.isSequential() && !range.isPoint())
        return fail(UnknownCause::UnknownTurns);
      if (!processor.isInBlock())
        continue;
      Linear exists = substitute(counter.exists);
      if (exists != counter.exists)
        range = range.meet(
            {.hi = model.vars.getRange(exists + Linear::of(counter.var)).hi});
      if (model.vars.getRange(exists.substitute(counter.var, range.hi)).lo < 0)
        return fail(UnknownCause::LaunchSize);
      llvm::erase(conditions, counter.exists);
      threads *= range.hi + 1;
      if (threads > model.getTarget().maxThreads)
        return fail(UnknownCause::LaunchSize);
      threadDepth = scope->depth;
      hasOtherOrder |= kernel.getNest() && !kernel.warpOps.empty() &&
                       !kernel.threadWeights.contains(counter.var);
      ids.emplace_back(kernel.threadWeights.lookup(counter.var), counter.var,
                       range.hi + 1);
    }
  }
  llvm::sort(ids);
  for (auto [weight, var, size] : ids)
    threadIds.emplace_back(var, size);
  warpSize = model.getWarpSize();
  blockThreads = threads;
  if (!addCluster())
    return fail(UnknownCause::UnknownTurns);
  for (const Linear &condition : conditions)
    if (model.vars.getRange(condition).lo < 0 &&
        makeOperand(condition).usesThread)
      return fail(UnknownCause::UnknownTurns);
  body->collectConditions(facts);
  model.collectFacts(body->block->findAncestorOpInBlock(*ops.front()), facts);
  for (Linear &fact : facts)
    fact = substitute(fact);
  llvm::erase_if(
      facts, [&](const Linear &fact) { return makeOperand(fact).usesThread; });
  return true;
}

namespace {
/// Gives each thread numbers on which two threads of one role must agree.
class RoleFinder {
public:
  explicit RoleFinder(const BlockProgram &program)
      : signatures(program.threads), program(program),
        vars(program.kernel.model.vars) {}

  void add(const BlockProgram::Operand &operand);

  std::vector<std::vector<int64_t>> signatures;

private:
  bool isThreadId(Var var) const {
    return llvm::is_contained(llvm::make_first_range(program.threadIds), var);
  }
  SmallVector<Var> getOtherInputs(const Linear &form) const;
  void addValues(const Linear &form, bool isCondition,
                 std::optional<std::pair<Var, int64_t>> counter = {});
  void addForm(const Linear &form, bool isCondition);

  const BlockProgram &program;
  const VarTable &vars;
};
} // namespace

SmallVector<Var> RoleFinder::getOtherInputs(const Linear &form) const {
  SmallVector<Var> inputs = vars.collectVars(form);
  llvm::erase_if(inputs, [&](Var var) {
    return vars[var].isDerived() || isThreadId(var);
  });
  return inputs;
}

void RoleFinder::addValues(const Linear &form, bool isCondition,
                           std::optional<std::pair<Var, int64_t>> counter) {
  Valuation valuation(vars);
  for (auto [id, entry] : llvm::enumerate(program.threadIds)) {
    Valuation::Lanes lanes;
    for (unsigned thread : llvm::seq(program.threads))
      lanes.push_back(Interval::point(program.getCoordinate(thread, id)));
    valuation.set(entry.first, std::move(lanes));
  }
  if (counter)
    valuation.set(counter->first, counter->second);
  Valuation::Lanes values = valuation.evaluateLanes(form);
  for (auto [thread, signature] : llvm::enumerate(signatures)) {
    Interval value = values.in(thread);
    signature.push_back(isCondition ? (value.lo >= 0) - (value.hi < 0)
                                    : value.lo);
  }
}

void RoleFinder::addForm(const Linear &form, bool isCondition) {
  constexpr int64_t maxTurns = 32;
  if (llvm::none_of(vars.collectVars(form),
                    [&](Var var) { return isThreadId(var); }))
    return;
  SmallVector<Var> others = getOtherInputs(form);
  if (others.empty())
    return addValues(form, isCondition);
  if (Var var = others.front(); others.size() == 1 &&
                                program.regionOfCounter.contains(var) &&
                                vars[var].range.hi < maxTurns) {
    for (int64_t turn : llvm::seq_inclusive<int64_t>(0, vars[var].range.hi))
      addValues(form, isCondition, {{var, turn}});
    return;
  }
  // Two threads agree on the whole if they do on each part that only ids give.
  Linear ofIds;
  for (auto [var, factor] : form.getTerms()) {
    if (getOtherInputs(Linear::of(var)).empty())
      ofIds.add(Linear::of(var), factor);
    else
      for (auto [position, input] : llvm::enumerate(vars[var].operands))
        addForm(input,
                position == 0 && vars[var].kind == VarInfo::Kind::Select);
  }
  addForm(ofIds, /*isCondition=*/false);
}

void RoleFinder::add(const BlockProgram::Operand &operand) {
  if (!operand.usesThread)
    return;
  SmallVector<Linear> atoms;
  if (operand.isCondition)
    collectAtoms(vars, operand.form, atoms);
  else
    atoms.push_back(operand.form);
  for (const Linear &atom : atoms)
    addForm(atom, operand.isCondition);
}

/// False if there are too many.
bool BlockProgram::findRoles() {
  constexpr size_t maxRoles = 96;
  RoleFinder finder(*this);
  for (const Region &region : regions)
    for (const Operand &guard : region.guards)
      finder.add(guard);
  bool splitsWarps = false;
  for (const Action &action : actions) {
    splitsWarps |= action.sync->kind == SyncOp::Kind::WarpBarrier;
    for (const Operand *operand : action.getOperands())
      finder.add(*operand);
  }
  std::map<std::vector<int64_t>, unsigned> numbers;
  for (auto [thread, signature] : llvm::enumerate(finder.signatures)) {
    signature.push_back(int64_t(thread) /
                        (splitsWarps ? warpSize : blockThreads));
    auto [entry, isNew] = numbers.try_emplace(signature, roles.size());
    if (isNew)
      roles.emplace_back();
    roles[entry->second].push_back(thread);
  }
  return roles.size() <= maxRoles;
}
