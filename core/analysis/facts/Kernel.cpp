//===- Kernel.cpp - One model of mapped nests and hand-written launches ---===//

#include "core/analysis/facts/Kernel.h"
#include "core/analysis/facts/Addresses.h"
#include "core/analysis/facts/Effects.h"
#include "core/base/ir/DeclaredOps.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace loopmap;

std::string Worker::Position::str(bool asTuple) const {
  auto [x, y, z] = coordinates;
  std::string text = !asTuple && y == 0 && z == 0
                         ? std::to_string(x)
                         : llvm::formatv("({0},{1},{2})", x, y, z).str();
  return turn.empty() ? text : text + " (at " + turn + ")";
}

std::string Worker::str() const {
  auto describe = [](const Position &position) {
    return levelNames[unsigned(position.level)].str() + " " + position.str();
  };
  return llvm::join(llvm::map_range(positions, describe), ", ");
}

Kernel::Kernel(const LoopNest &nest, const Target &target)
    : uniformity(nest.getCode(), &nest),
      model(nest.getRoot().op, target, &uniformity), nest(&nest),
      launch(nest.launch) {
  // Whether a for nest may be lowered at all rests on its dependences.
  model.assumesNoOverflow = nest.getRoot().kind != LoopKind::For;
  add(getRoot());
  settleMakers();
}

Kernel::Kernel(gpu::LaunchOp launch, ArrayRef<LoopNest> nests,
               const Target &target)
    : uniformity(launch, nullptr), model(launch, target), launch(launch) {
  for (const LoopNest &inner : nests)
    if (inner.launch == launch)
      innerNests.push_back(&inner);
  model.assumesNoOverflow = true;
  add(launch);
  settleMakers();
  if (!holdsNests())
    return;
  withNests = accesses;
  for (const LoopNest *inner : innerNests)
    addNestAccesses(*inner);
  DenseMap<Operation *, size_t> order;
  launch->walk<WalkOrder::PreOrder>(
      [&](Operation *op) { order.try_emplace(op, order.size()); });
  llvm::stable_sort(withNests, [&](const Access &a, const Access &b) {
    return order.at(a.op) < order.at(b.op);
  });
}

/// Whether `op` is an atomic that also orders other accesses, as a fence does.
static bool isOrderedAtomic(Operation *op) {
  return llvm::TypeSwitch<Operation *, LLVM::AtomicOrdering>(op)
             .Case<LLVM::LoadOp, LLVM::StoreOp, LLVM::AtomicRMWOp>(
                 [](auto access) { return access.getOrdering(); })
             .Case([](LLVM::AtomicCmpXchgOp access) {
               return access.getSuccessOrdering();
             })
             .Default(LLVM::AtomicOrdering::not_atomic) >
         LLVM::AtomicOrdering::monotonic;
}

/// Names the buffer as the task that allocated it does. That name is not in
/// scope at the access, so only the proofs may use it, and no rewrite.
static void lookBehindAwait(Access &access) {
  Value made = access.buffer ? findAwaitedValue(access.buffer) : Value();
  if (!made || getBufferKind(made) != BufferKind::Allocation)
    return;
  if (access.resolved.memref == access.buffer)
    access.resolved.memref = made;
  access.buffer = made;
}

void Kernel::add(Operation *op) {
  if (op->getNumRegions() != 0 && getInnerNest(op) == op)
    return noteSync(op, Sync::Maybe);
  size_t first = accesses.size(), firstSync = syncOps.size();
  bool isSyncOp = collectSyncOps(model, op, syncOps, accesses);
  if (!isSyncOp)
    collectOwnAccesses(model, op, accesses);
  else if (syncOps.size() > firstSync && syncOps.back().isOnMbarrier())
    noteSync(op, Sync::Maybe);
  if (isSyncOp)
    collectProductUses(op, syncOps);
  if (op != getRoot())
    collectUnsharedAccesses(model, op, unshared);
  for (Access &access : llvm::drop_begin(accesses, first)) {
    lookBehindAwait(access);
    // Another project's op that updates a buffer may take a lock in it.
    if (!access.buffer || (access.reads && access.writes &&
                           isDeclaredAs(op, DeclaredOp::Kind::Effects)))
      noteSync(op, Sync::Maybe);
    if (access.isAtomic && !op->use_empty()) {
      readsFlag = true;
      hasSpinLoop |= bool(op->getParentOfType<scf::WhileOp>());
    }
    hasFence |= isOrderedAtomic(op);
  }
  if (!tensorOp && op != getRoot() &&
      llvm::any_of(op->getOperandTypes(), llvm::IsaPred<TensorType>))
    tensorOp = op;
  GpuOp facts = getGpuOp(op);
  hasFence |= facts.isFence;
  if (facts.isBarrier || isWorkgroupBarrier(op) || isa<gpu::AllReduceOp>(op))
    barriers.push_back(op);
  else if (facts.crew == GpuOp::ConvergenceScope::Block)
    partialBarriers.push_back(op);
  else if (facts.isWarpWide())
    warpOps.push_back(op);
  if (facts.isCollective())
    noteSync(op, facts.isBarrier          ? Sync::Always
                 : isWorkgroupBarrier(op) ? Sync::Workgroup
                                          : Sync::Maybe);
  if (isSyncOp)
    return;
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      add(&inner);
}

/// Whether the block runs at least once whenever its op does.
static bool isAlwaysEntered(IndexModel &model, Block *block) {
  const Scope &scope = model.getScope(block);
  return llvm::all_of(scope.conditions, [&](Linear condition) {
    for (const Counter &counter : scope.counters)
      condition = condition.substitute(counter.var, 0);
    return model.vars.getRange(condition).lo >= 0;
  });
}

static bool isNeverEntered(IndexModel &model, Block *block) {
  return llvm::any_of(model.getScope(block).conditions,
                      [&](const Linear &condition) {
                        return model.vars.getRange(condition).hi < 0;
                      });
}

void Kernel::noteSync(Operation *op, Sync sync) {
  syncNotes.emplace_back(op, sync);
  spreadSync(op, sync);
}

bool Kernel::mayOrderGlobalMemory() const {
  return llvm::any_of(llvm::make_second_range(syncNotes),
                      [](Sync sync) { return sync != Sync::Workgroup; });
}

void Kernel::ignoreBarriers(ArrayRef<Operation *> ignored) {
  syncOfOp.clear();
  syncOpsOfBlock.clear();
  for (auto [op, sync] : syncNotes)
    if (!llvm::is_contained(ignored, op))
      spreadSync(op, sync);
}

void Kernel::spreadSync(Operation *op, Sync sync) {
  for (; op != getRoot() && !isNeverEntered(model, op->getBlock());
       op = op->getParentOp()) {
    Sync &known = syncOfOp[op];
    if (known == Sync::None)
      syncOpsOfBlock[op->getBlock()].push_back(op);
    known = std::max(known, sync);
    if (!isAlwaysEntered(model, op->getBlock()))
      sync = Sync::Maybe;
  }
}

Sync Kernel::getSync(Block *block, Operation *after, Operation *before) const {
  auto found = syncOpsOfBlock.find(block);
  if (found == syncOpsOfBlock.end())
    return Sync::None;
  ArrayRef<Operation *> ops = found->second;
  if (after)
    ops = {llvm::partition_point(
               ops, [&](Operation *op) { return !after->isBeforeInBlock(op); }),
           ops.end()};
  Sync sync = Sync::None;
  for (Operation *op : ops) {
    if (sync == Sync::Always || (before && !op->isBeforeInBlock(before)))
      break;
    sync = std::max(sync, getSync(op));
  }
  return sync;
}

bool Kernel::isParallel(const Scope &scope) const {
  if (!scope.parent || !scope.block->isEntryBlock())
    return false;
  return scope.getOp() == launch || (nest && nest->lookup(scope.getOp()));
}

Processor Kernel::getProcessor(const Scope &scope, unsigned dim) const {
  if (!isParallel(scope))
    return {};
  if (scope.getOp() != launch)
    return nest->lookup(scope.getOp())->dims[dim].entry.processor;
  if (!nest)
    return {dim < 3 ? Level::Block : Level::Thread, dim % 3};
  // Every block of the launch runs a nest that is not divided among them.
  for (const auto &loop : nest->loops)
    for (const LoopDim &range : loop->dims)
      if (range.entry.processor.isBlock())
        return {};
  return dim < 3 ? Processor{Level::Block, dim} : Processor();
}

bool Kernel::isForeign(const Scope &scope) const {
  const Loop *loop =
      nest && isParallel(scope) ? nest->lookup(scope.getOp()) : nullptr;
  return loop && loop->isForeign;
}

bool Kernel::isDistributed(const Scope &scope) const {
  return llvm::any_of(llvm::seq(scope.counters.size()), [&](unsigned dim) {
    return !getProcessor(scope, dim).isSequential();
  });
}

bool Kernel::holdsDistributedLoop(Operation *op) const {
  auto distributes = [](const LoopDim &dim) {
    return !dim.entry.processor.isSequential();
  };
  return nest && llvm::any_of(nest->loops, [&](const auto &loop) {
           return op->isProperAncestor(loop->op) &&
                  llvm::any_of(loop->dims, distributes);
         });
}

bool Kernel::isThreadPrivate(const Access &access) const {
  return launch && access.buffer &&
         llvm::all_of(findOrigins(access.buffer), [&](Value origin) {
           return uniformity.isOfThread(origin);
         });
}

Worker Kernel::getWorker(const Scope &innermost,
                         function_ref<int64_t(const Linear &)> getValue,
                         const ValueNames &names) const {
  Worker worker;
  for (const Scope *scope = &innermost; scope; scope = scope->parent) {
    for (auto [dim, counter] : llvm::enumerate(scope->counters)) {
      Processor processor = getProcessor(*scope, dim);
      if (processor.isSequential())
        continue;
      auto *position = llvm::partition_point(
          worker.positions, [&](const Worker::Position &other) {
            return other.level < processor.level;
          });
      if (position == worker.positions.end() ||
          position->level != processor.level)
        position = worker.positions.insert(position, {processor.level});
      int64_t iteration = getValue(Linear::of(counter.var));
      auto spread = spreads.find(counter.var);
      if (spread == spreads.end()) {
        // Linear dimensions past the third are told apart in z.
        position->coordinates[std::min(processor.dim, 2U)] += iteration;
        continue;
      }
      int64_t &id =
          position->coordinates[processor.isLinear ? 0 : processor.dim];
      auto [count, weight] = spread->second;
      id += iteration % count * (weight % count);
      if (id >= count || iteration >= llvm::divideCeilSigned(count, weight))
        position->turn =
            llvm::formatv("iteration {0} of {1}", iteration, names(counter.iv));
      id %= count;
    }
  }
  return worker;
}

SmallVector<gpu::LaunchOp> loopmap::findLaunches(ArrayRef<Operation *> scope) {
  SmallVector<gpu::LaunchOp> launches;
  for (Operation *op : scope)
    op->walk([&](gpu::LaunchOp launch) { launches.push_back(launch); });
  return launches;
}
