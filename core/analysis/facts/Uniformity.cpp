//===- Uniformity.cpp - Values that differ among threads ------------------===//

#include "core/analysis/facts/Uniformity.h"
#include "core/analysis/facts/Addresses.h"
#include "core/analysis/facts/Effects.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace loopmap;

/// The values that decide which regions of `op` run, and how often. For an op
/// without regions, all its operands.
static SmallVector<Value> getControlOperands(Operation *op) {
  auto loop = dyn_cast<LoopLikeOpInterface>(op);
  if (loop && loop.getLoopInductionVars())
    return op->getOperands().drop_back(loop.getInits().size());
  SmallVector<Value> operands(op->getOperands());
  for (Region &region : op->getRegions())
    for (Block &block : region)
      if (!block.empty() && (loop || block.getNumSuccessors() > 1) &&
          !block.back().hasTrait<OpTrait::ReturnLike>())
        llvm::append_range(operands, block.back().getOperands().take_front());
  return operands;
}

static Variation getOwnVariation(GpuOp::Result result) {
  switch (result) {
  case GpuOp::Result::ThreadId:
  case GpuOp::Result::GlobalId:
  case GpuOp::Result::LaneId:
    return Variation::Lanes | Variation::Warps;
  case GpuOp::Result::WarpId:
    return Variation::Warps;
  case GpuOp::Result::PerLane:
    return Variation::Lanes;
  // The last warp may have fewer lanes.
  case GpuOp::Result::PerWarp:
  case GpuOp::Result::Unstable:
    return Variation::Chance;
  default:
    return Variation::None;
  }
}

/// An atomic, a call or a load through a pointer may give each thread another
/// result from equal operands.
static bool givesEachItsOwn(Operation *op) {
  // Other threads may write between the loads of two lanes.
  if (auto load = dyn_cast<LLVM::LoadOp>(op);
      load && (load.getVolatile_() || isAtomicAccess(op)))
    return true;
  return llvm::any_of(
      getOwnEffects(op).effects, [&](const BufferEffect &effect) {
        return !effect.buffer || (effect.writes && op->getNumResults() != 0);
      });
}

Uniformity::Uniformity(Operation *code, const LoopNest *nest)
    : code(code), nest(nest) {
  auto launch = dyn_cast<gpu::LaunchOp>(code);
  if (launch) {
    gpu::KernelDim3 ids = launch.getThreadIds();
    addSource({ids.x, ids.y, ids.z}, getOwnVariation(GpuOp::Result::ThreadId));
  }
  code->walk([&](Operation *op) {
    if (op->getNumResults() != 0)
      addSource(op->getResults(), getOwnVariation(getGpuOp(op).result));
    if (isa<gpu::LaunchOp, gpu::GPUFuncOp>(code) &&
        !(nest && nest->getRoot().op->isAncestor(op)) && givesEachItsOwn(op)) {
      addSource(op->getResults(), Variation::Chance);
      addWrites(op, Variation::Chance);
    }
  });
  propagate();
}

void Uniformity::addSource(ValueRange sources, Variation variation) {
  hasSources |= variation != Variation::None;
  add(sources, variation);
}

void Uniformity::addIterations() {
  for (const auto &loop : nest->loops) {
    if (!loop->dividesBlock())
      continue;
    for (const LoopDim &dim : loop->dims)
      if (dim.entry.processor.isInBlock() && !dim.getTrips().is(1))
        add(dim.iv, Variation::Iterations);
    loop->getBody()->walk([&](Operation *op) {
      if (givesEachItsOwn(op))
        add(op->getResults(), Variation::Iterations);
      // Which threads run an iteration is up to the loop.
      if (op->getNumRegions() == 0 && nest->launch)
        for (const BufferEffect &effect : getOwnEffects(op).effects)
          if (effect.writes && effect.buffer && isOfThread(effect.buffer))
            add(effect.buffer, Variation::Iterations);
    });
  }
  propagate();
}

void Uniformity::add(ValueRange reached, Variation variation) {
  if (variation == Variation::None)
    return;
  for (Value value : reached)
    if (Variation &known = values[value]; (known | variation) != known) {
      known |= variation;
      worklist.push_back(value);
    }
}

void Uniformity::propagate() {
  while (!worklist.empty()) {
    Value value = worklist.pop_back_val();
    for (Operation *user : value.getUsers())
      visitUse(user, value, values.lookup(value));
  }
}

bool Uniformity::isOfThread(Value origin) const {
  if (getBufferKind(origin) == BufferKind::PrivateAttribution)
    return true;
  return isAllocation(origin) && !isWorkgroupMemory(origin.getType()) &&
         code->isProperAncestor(origin.getDefiningOp()) &&
         (!nest || nest->isDefinedOutside(origin));
}

/// Whether threads can do without sharing `origin`.
bool Uniformity::isUnshared(Value origin) {
  if (isOfThread(origin))
    return true;
  if (!nest || !isAllocation(origin) || nest->isDefinedOutside(origin))
    return false;
  auto [entry, isNew] = unshared.try_emplace(origin);
  if (!isNew)
    return entry->second;
  const Loop *home = nest->getEnclosingLoop(origin.getDefiningOp());
  auto isDivided = [&](const Loop *loop, const Loop *end) {
    while (loop && loop != end && !loop->dividesBlock())
      loop = loop->parent;
    return loop && loop != end;
  };
  if (isWorkgroupMemory(origin.getType()) && !isDivided(home, nullptr))
    return false;
  return entry->second =
             llvm::none_of(traceUses(origin).uses, [&](OpOperand *use) {
               return isDivided(nest->getEnclosingLoop(use->getOwner()), home);
             });
}

/// Threads that read shared memory at one address agree, so only their own
/// buffers carry a variation.
void Uniformity::addWrites(Operation *op, Variation variation) {
  Variation &known = writers[op];
  if ((known | variation) == known)
    return;
  known |= variation;
  auto addTo = [&](Value address) {
    if (Value memref = findAddressedMemref(address))
      for (Value origin : findOrigins(memref))
        if (isUnshared(origin))
          add(origin, variation);
  };
  op->walk([&](Operation *inner) {
    for (const BufferEffect &effect : getOwnEffects(inner).effects) {
      if (effect.writes && effect.buffer)
        addTo(effect.buffer);
      else if (effect.writes)
        llvm::for_each(inner->getOperands(), addTo);
    }
  });
}

void Uniformity::visitUse(Operation *user, Value value, Variation variation) {
  bool isYielded = user->hasTrait<OpTrait::IsTerminator>();
  Operation *reached = isYielded ? user->getParentOp() : user;
  if (user->getNumSuccessors() != 0) {
    for (Block &block : llvm::drop_begin(*user->getParentRegion()))
      add(block.getArguments(), variation);
    if (user->getNumSuccessors() > 1) {
      add(reached->getResults(), variation);
      addWrites(reached, variation);
    }
    return;
  }
  GpuOp::Result result = getGpuOp(reached).result;
  if (result == GpuOp::Result::PerBlock || isa<gpu::LaunchOp>(reached))
    return;
  if (result == GpuOp::Result::PerWarp)
    variation &= ~Variation::Lanes;
  // The threads that share a loop all get what it reduces to.
  if (const Loop *shared = nest ? nest->lookup(reached) : nullptr;
      shared && shared->dividesBlock() && isYielded)
    return add(reached->getResults(), Variation::Iterations);
  add(reached->getResults(), variation);

  auto loop = dyn_cast<LoopLikeOpInterface>(reached);
  bool steers = llvm::is_contained(getControlOperands(reached), value);
  if (steers || (!loop && !isa<RegionBranchOpInterface>(reached)))
    addWrites(reached, variation);
  // What a loop carries does not change how it counts.
  if (loop && loop.getLoopInductionVars() && (isYielded || !steers))
    return add(loop.getRegionIterArgs(), variation);
  for (Region &region : reached->getRegions())
    for (Block &block : region)
      add(block.getArguments(), variation);
}

Variation Uniformity::get(Value value) const {
  return hasSources ? values.lookup(value) & ~Variation::Iterations
                    : Variation::None;
}

Variation Uniformity::getOfOperands(Operation *op) const {
  Variation all = Variation::None;
  for (Value operand : op->getOperands())
    all |= get(operand);
  return all;
}

Variation Uniformity::getOfControl(Operation *op) const {
  Variation all = Variation::None;
  if (hasSources)
    for (Value operand : getControlOperands(op))
      all |= get(operand);
  return all;
}

bool Uniformity::mayDivert(Operation *op) {
  // Most nests never ask, so the iterations are followed only now.
  if (nest && !std::exchange(hasIterations, true))
    addIterations();
  return llvm::any_of(getControlOperands(op),
                      [&](Value operand) { return values.contains(operand); });
}
