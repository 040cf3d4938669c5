//===- Sources.cpp - What two runs must agree on --------------------------===//

#include "core/analysis/proof/Sources.h"
#include "core/analysis/facts/Effects.h"
#include "core/analysis/proof/Conflicts.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/SetVector.h"

using namespace loopmap;

namespace {
/// Follows values backwards to the counters that they come from.
class SourceSlice {
public:
  SourceSlice(Kernel &kernel, MemoryTrust trust)
      : kernel(kernel), model(kernel.model), trust(trust),
        code(kernel.getLaunch() ? kernel.getLaunch() : kernel.getRoot()) {}

  std::optional<SmallVector<Linear, 0>> run(ValueRange values,
                                            Operation *reader);

private:
  bool addValue(Value value);
  bool addCarried(BlockArgument argument);
  bool addOp(Operation *op);
  bool addAccess(const Access &access);
  void addCounters(Block *block, bool onlyBlocks);

  Kernel &kernel;
  IndexModel &model;
  MemoryTrust trust;
  Operation *code;
  llvm::SetVector<Value> values;
  SmallPtrSet<Operation *, 4> carryingLoops;
  SmallVector<Linear, 0> sources;
  size_t steps = 0;
};
} // namespace

void SourceSlice::addCounters(Block *block, bool onlyBlocks) {
  for (const Scope *scope = &model.getScope(block); scope;
       scope = scope->parent)
    for (auto [dim, counter] : llvm::enumerate(scope->counters))
      if (!onlyBlocks || kernel.getProcessor(*scope, dim).isBlock())
        sources.push_back(Linear::of(counter.var));
}

bool SourceSlice::addAccess(const Access &access) {
  if (!access.buffer || access.isAtomic)
    return false;
  if (trust == MemoryTrust::None)
    return code == kernel.getRoot() && !kernel.holdsNests() &&
           llvm::none_of(kernel.accesses, [&](const Access &other) {
             return other.writes &&
                    relateBuffers(model, access, other, VarInfo::anyDepth) !=
                        BufferRelation::Apart;
           });
  if (kernel.isThreadPrivate(access))
    addCounters(access.op->getBlock(), /*onlyBlocks=*/false);
  else if (isAllocation(access.buffer))
    addCounters(Value(access.buffer).getParentBlock(), /*onlyBlocks=*/false);
  else if (access.isWorkgroup())
    addCounters(access.op->getBlock(), /*onlyBlocks=*/true);
  return true;
}

bool SourceSlice::addOp(Operation *op) {
  GpuOp facts = getGpuOp(op);
  if (facts.isCollective()) {
    addCounters(op->getBlock(), /*onlyBlocks=*/true);
    // Each warp has a matrix of its own.
    if (llvm::any_of(op->getResultTypes(), llvm::IsaPred<gpu::MMAMatrixType>))
      values.insert_range(op->getOperands());
    return trust != MemoryTrust::None;
  }
  if (facts.result != GpuOp::Result::Operands)
    return facts.isOfLaunch();
  op->walk([&](Operation *inner) {
    if (getGpuOp(inner).result != GpuOp::Result::Operands)
      values.insert_range(inner->getResults());
    for (Value operand : inner->getOperands())
      if (!op->isAncestor(operand.getParentBlock()->getParentOp()))
        values.insert(operand);
  });
  std::vector<Access> accesses;
  collectAccesses(model, op, accesses);
  return llvm::all_of(accesses,
                      [&](const Access &access) { return addAccess(access); });
}

bool SourceSlice::addCarried(BlockArgument argument) {
  Block *body = argument.getOwner();
  Operation *op = body->getParentOp();
  if (isa<gpu::LaunchOp>(op))
    return isa<MemRefType>(argument.getType());
  // Both regions of an scf.while count the same iterations.
  if (carryingLoops.insert(op).second)
    for (const Counter &counter : model.getScope(body).counters)
      sources.push_back(Linear::of(counter.var));
  if (auto loop = dyn_cast<scf::WhileOp>(op);
      loop && body == loop.getAfterBody()) {
    values.insert(loop.getConditionOp().getArgs()[argument.getArgNumber()]);
    return true;
  }
  auto loop = dyn_cast<LoopLikeOpInterface>(op);
  OpOperand *next = loop ? loop.getTiedLoopYieldedValue(argument) : nullptr;
  if (!next)
    return false;
  values.insert(next->get());
  values.insert(loop.getTiedLoopInit(argument)->get());
  return true;
}

bool SourceSlice::addValue(Value value) {
  if (value.getType().isIntOrIndex()) {
    Linear form = model.get(value);
    // Each variable comes after those that it is derived from.
    llvm::SmallDenseSet<Var> unknown;
    auto isUnknown = [&](const Linear &part) {
      return llvm::any_of(part.getTerms(), [&](Linear::Term term) {
        return unknown.contains(term.var);
      });
    };
    SmallVector<Var> used = model.vars.collectVars(form);
    steps += used.size();
    for (Var var : used)
      if (model.vars[var].kind == VarInfo::Kind::Opaque ||
          llvm::any_of(model.vars[var].operands, isUnknown))
        unknown.insert(var);
    Linear rest;
    for (auto [var, factor] : form.getTerms())
      if (unknown.contains(var))
        rest.add(Linear::of(var), factor);
    sources.push_back(form - rest);
    bool isOwnLeaf = false;
    for (Var var : model.vars.collectVars(rest)) {
      const VarInfo &info = model.vars[var];
      if (info.kind == VarInfo::Kind::Counter)
        sources.push_back(Linear::of(var));
      if (info.kind != VarInfo::Kind::Opaque)
        continue;
      if (!info.value || info.depth == VarInfo::anyDepth)
        return false;
      isOwnLeaf |= info.value == value;
      values.insert(info.value);
    }
    if (!isOwnLeaf)
      return true;
  }
  if (!code->isAncestor(value.getParentBlock()->getParentOp()))
    return true;
  if (auto argument = dyn_cast<BlockArgument>(value))
    return addCarried(argument);
  return addOp(value.getDefiningOp());
}

std::optional<SmallVector<Linear, 0>> SourceSlice::run(ValueRange start,
                                                       Operation *reader) {
  constexpr size_t maxValues = 512, maxSteps = 2048;
  values.insert_range(start);
  if (reader)
    for (const Access &access : kernel.accesses)
      if (access.op == reader && access.reads && !addAccess(access))
        return std::nullopt;
  for (size_t next = 0; next < values.size(); ++next)
    if (next == maxValues || steps > maxSteps || !addValue(values[next]))
      return std::nullopt;
  return sources;
}

std::optional<SmallVector<Linear, 0>> loopmap::findSources(Kernel &kernel,
                                                           ValueRange values,
                                                           MemoryTrust trust,
                                                           Operation *reader) {
  return SourceSlice(kernel, trust).run(values, reader);
}
